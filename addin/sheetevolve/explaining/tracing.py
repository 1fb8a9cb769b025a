"""The model's formulas lowered once more, with a record of every difference that they take.

The mirror folds away what a fit's statistics need: an observation of 0 vanishes from its difference, and a row that
no parameter moves becomes a part of one constant. Here each sum or difference is wrapped in a node that cannot fold.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sheetevolve.calculation.slice import SliceLowering
from sheetevolve.errors import UserError
from sheetevolve.evaluators.mirror import Mirror, numeric
from sheetevolve.formula.syntax import Call, Chain, Expression, Literal, Reference
from sheetevolve.graph.nodes import ZERO, Node, input_node, total, where
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.borrowing import FINAL
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.expressions import lower_expression
from sheetevolve.lowering.functions.sums import Pair, over_pairs
from sheetevolve.lowering.operands import Operand, broadcast, narrowed
from sheetevolve.lowering.registry import FUNCTIONS
from sheetevolve.lowering.scalar import BLANK, EMPTY, Scalar, number, to_number
from sheetevolve.workbook.address import Cell

_AROUND_RESIDUALS = {
    *("SUM", "SUMSQ", "SUMPRODUCT", "AVERAGE", "AGGREGATE", "SQRT", "POWER", "ABS", "N", "SINGLE"),
    *("IF", "IFS", "IFERROR", "IFNA", "CHOOSE", "SWITCH", "LET", "LAMBDA", "MAP", "BYROW", "BYCOL"),
    *("FILTER", "TRANSPOSE", "MMULT", "VSTACK", "HSTACK", "TOCOL"),
}
"""The functions that can stand between a residual and the fitness. Others may need constants, and so are not traced."""
_UNFOLDABLE = input_node(0)
"""Any input will do: a node that reads one is never folded into a constant."""
_Line = tuple[str, str, int]
"""A sheet, "row" or "column", and its number."""


class Addend(NamedTuple):
    place: tuple[int, int]
    """Which operand of which written sum it is. That is the same in all the cells that a formula was filled into."""
    sign: int
    value: Node
    is_blank: Node = ZERO
    is_typed: bool = False
    """Whether it is a number in the formula itself."""


class Trace(NamedTuple):
    fitness: Node
    sums: dict[Node, Sequence[Addend]]
    passes_cells_on: bool
    """Whether an IF may give a cell of its own row as it is, as when left-out rows are fitted by their own data."""


def trace(mirror: Mirror, fitness: Cell) -> Trace | None:
    """None if a formula needs one of these sums to be constant."""
    tracer = _Tracer(mirror)
    try:
        [found] = tracer.lower([fitness])
    except UserError:
        return None
    return Trace(numeric(found), tracer.sums, tracer.passes_cells_on)


class _Tracer(SliceLowering):
    def __init__(self, mirror: Mirror) -> None:
        super().__init__(mirror.slice, mirror.slice.dependencies, mirror.inputs)
        self.lower_part = self._traced
        self.sums: dict[Node, Sequence[Addend]] = {}
        self.passes_cells_on = False
        self._evolving_formulas: dict[_Line, set[int]] = {}
        """For each row and column, the ids of the trees that evolve in it. Formulas that were filled share one tree."""
        for band in mirror.compiled:
            cell = band.block.cells[0]
            if cell not in self.book.formulas:
                continue
            for line in _row_and_column(cell):
                self._evolving_formulas.setdefault(line, set()).add(id(self.resolver.tree(cell)))

    def cannot_keep(self, cell: Cell) -> bool:
        """A formula that was filled in beside evolving ones is a row of the fit, even if it reads no parameter."""
        beside = [self._evolving_formulas[line] for line in _row_and_column(cell) if line in self._evolving_formulas]
        return super().cannot_keep(cell) or any(id(self.resolver.tree(cell)) in trees for trees in beside)

    def _traced(self, context: Context, expression: Expression) -> Operand:
        if isinstance(expression, Chain):
            if expression.operators[0].removeprefix(FINAL) in ("+", "-"):
                return self._sum(context, expression)
            is_traced = expression.operators[0] in ("*", "/", "^")
        elif isinstance(expression, Call):
            if expression.name == "SUMXMY2" and len(expression.arguments) == 2:
                return self._squared_differences(context, expression)
            if expression.name == "IF":
                self.passes_cells_on |= any(map(_is_of_own_row, expression.arguments[1:]))
            is_a_lambda = not expression.name or expression.name not in FUNCTIONS  # one called in place has no name
            is_traced = is_a_lambda or expression.name in _AROUND_RESIDUALS
        else:
            is_traced = True
        return lower_expression(context if is_traced else replace(context, lower=lower_expression), expression)

    def _sum(self, context: Context, chain: Chain) -> Operand:
        signs = [1, *(-1 if operator.endswith("-") else 1 for operator in chain.operators)]

        def added(*items: Scalar) -> Scalar:
            addends = [
                Addend((id(chain.operands), k), sign, to_number(item), item.is_kind(BLANK), isinstance(part, Literal))
                for k, (sign, item, part) in enumerate(zip(signs, items, chain.operands))
            ]
            is_all_data = all(item.fixed for item in items) and any(item.rows for item in items)
            is_unused = all(item is EMPTY for item in items)  # as the end of a whole column is
            return number(_total(addends) if is_all_data or is_unused else self._recorded(addends))

        return broadcast(added, [context.value(context.operand(part)) for part in chain.operands])

    def _squared_differences(self, context: Context, call: Call) -> Operand:
        def square(pair: Pair) -> Node:
            site = id(call.arguments)
            difference = self._recorded([Addend((site, 0), 1, pair.x), Addend((site, 1), -1, pair.y)])
            return where(pair.counts, difference * difference, 0)

        first, second = (context.array(narrowed(context.with_arrays().operand(x))) for x in call.arguments)
        return number(over_pairs(first, second, square))

    def _recorded(self, addends: Sequence[Addend]) -> Node:
        value = _total(addends)
        wrapped = Node(Op.AFTER, (_UNFOLDABLE, value), 0.0, value.safe, value.rows)
        self.sums[wrapped] = addends
        return wrapped


def _total(addends: Sequence[Addend]) -> Node:
    return total(x.value * x.sign for x in addends)


def _row_and_column(cell: Cell) -> list[_Line]:
    return [(cell.sheet, "row", cell.row), (cell.sheet, "column", cell.column)]


def _is_of_own_row(part: Expression) -> bool:
    """A reference that moves along as its formula is filled down."""
    return isinstance(part, Reference) and not all(part.fixed)
