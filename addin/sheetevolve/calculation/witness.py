"""IronCalc as a witness to our values, one formula at a time.

It is given our values for all that a formula reads, so rounding cannot pile up from cell to cell. Where
its result differs, the formula is gone through again one operation at a time. That gets around most of
IronCalc's defects, and shows exactly which operands a remaining difference is about.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from operator import itemgetter

from sheetevolve.calculation.verdict import Confirmed, Disagrees, Unchecked, Verdict, worst
from sheetevolve.engines.defects import Defect, Step, known_defect
from sheetevolve.engines.ironcalc import IronCalc, knows_function
from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.blocks import runs_of
from sheetevolve.formula.dependencies import cells_of
from sheetevolve.formula.resolver import Resolver
from sheetevolve.formula.signatures import CHOOSERS
from sheetevolve.formula.syntax import ArrayLiteral, Call, Chain, Expression, Literal, Unary, map_children
from sheetevolve.graph.arithmetic import fifteen_digits
from sheetevolve.lowering.borrowing import Operation, rows_of
from sheetevolve.lowering.cells import Lowering
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.expressions import formula_context, lower_expression, lower_formula
from sheetevolve.lowering.operands import Array, Operand
from sheetevolve.lowering.registry import FUNCTIONS
from sheetevolve.lowering.scalar import Unsupported, filled
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.values import Rows, Value, is_close

_EVERY_FORMULA_UP_TO = 400
_ROWS_FOR_A_BLOCK = 5
_MOST_ITEMS_IN_A_STEP = 100_000
_ROUNDING = 1e-13
"""The error of a sum, as a share of its largest term."""
_FEW_DIGITS = 1e-6
"""How closely two engines agree on functions that are found by iteration or by series."""
_SERIES_NEAR_ZERO = 1e-10
_ADDS_UP = re.compile(
    r"[-+]|SUM\w*|AVERAGE\w*|MOD|MMULT|MDETERM|MINVERSE|NPV|XNPV|DEVSQ|AVEDEV|VAR\S*|STDEV\S*|COVAR\S*"
)
_BY_SERIES = re.compile(r"A?(?:SIN|COS|TAN|COT)H|FISHER|GAMMA\S*|ERF\S*|BESSEL.")
_ONLY_PASS_ON = frozenset({"LET", "SINGLE", "ANCHORARRAY"})


def formulas_to_witness(resolver: Resolver, cells: Iterable[Cell], turn: int = 0) -> list[Cell]:
    """All of a few formulas. Of many, some rows stand for each block; another `turn` takes other rows."""
    formulas = resolver.book.formulas
    given = dict.fromkeys(filter(formulas.__contains__, cells))
    blocks: list[Area] = []
    loose = [*given]
    if len(given) > _EVERY_FORMULA_UP_TO:
        tall = [x for column in set(map(itemgetter(0, 2), given)) for x in resolver.column(*column).blocks]
        whole = [block for block in tall if all(map(given.__contains__, block.cells))]
        blocks, loose = [block.area for block in whole], [*filterfalse(set(cells_of(whole)).__contains__, given)]
    homes = [x for x in loose if formulas[x].area is None or formulas[x].origin == x]
    if len(homes) > _EVERY_FORMULA_UP_TO:
        blocks, homes = blocks + runs_of(homes, lambda cell: id(resolver.tree(cell))), []
    chosen = set(homes)
    for block in blocks:
        stride = max(1, block.height // (_ROWS_FOR_A_BLOCK - 2))
        rows = block.top, block.bottom, *range(block.top + (turn * 7 + 1) % stride, block.bottom, stride)
        chosen.update(Cell(block.sheet, row, block.left) for row in rows)
    return [*filter(chosen.__contains__, given)]


def _same(ours: Value, theirs: Value) -> bool:
    """Which error it is shows in the formulas that ask. A blank result is shown as 0."""
    if isinstance(ours, CellError) and isinstance(theirs, CellError):
        return True
    return is_close(0.0 if ours is None else ours, 0.0 if theirs is None else theirs)


def _within(ours: Value, theirs: Value, error: float) -> bool:
    return _same(ours, theirs) or (
        isinstance(ours, float) and isinstance(theirs, float) and abs(ours - theirs) <= error
    )


class Witness:
    def __init__(self, cells: Lowering) -> None:
        """`cells` gives the values that the formulas read."""
        self._cells, self._engine = cells, IronCalc()

    def examine(self, homes: Sequence[Cell], ours: Mapping[Cell, Value]) -> dict[Cell, Verdict]:
        try:
            theirs = self._engine.witness(homes, self._cells)
        except UserError:
            theirs, self._engine = {}, IronCalc()
        verdicts: dict[Cell, Verdict] = {}
        for home in homes:
            area = self._cells.spill_of(home) or home.area
            differing = [x for x in area.cells() if x in ours and not (x in theirs and _same(ours[x], theirs[x]))]
            verdicts[home] = self._step_by_step(home, area, differing[0], ours, theirs) if differing else Confirmed()
        return verdicts

    def _step_by_step(
        self, home: Cell, area: Area, cell: Cell, ours: Mapping[Cell, Value], theirs: Mapping[Cell, Value]
    ) -> Verdict:
        steps: list[tuple[Context, Call | Chain | Unary, Operand]] = []

        def recording(context: Context, expression: Expression) -> Operand:
            result = lower_expression(context, expression)
            if isinstance(expression, Call | Chain | Unary):
                steps.append((replace(context, lower=lower_expression), expression, result))
            return result

        try:
            result = lower_formula(replace(formula_context(self._cells, home), lower=recording))
        except (Unsupported, UserError):
            return Unchecked(home)
        findings = [finding for step in steps for finding in self._replay(*step)]
        array = result if isinstance(result, Array) else Array([result], 1, 1)
        stepwise = filled(array.stretched(cell.row - area.top, cell.column - area.left)).value
        # The steps speak only for the value that they lead to, and the kernel may have come to another.
        error = max((rounding for _, rounding in findings), default=0.0)
        verdict = worst(verdict for verdict, _ in findings)
        if isinstance(verdict, Disagrees) or not _within(ours[cell], stepwise, error):
            return Disagrees(cell, ours[cell], theirs.get(cell, stepwise))
        return verdict

    def _replay(
        self, context: Context, expression: Call | Chain | Unary, result: Operand
    ) -> Iterator[tuple[Verdict, float]]:
        """The verdict on one operation, and the rounding error that it may have."""
        if _does_no_arithmetic(expression):
            return
        name = expression.name if isinstance(expression, Call) else ""
        try:
            operation = Operation(context, expression, lazily=name in CHOOSERS)
            shown = context.array(context.value(result) if name in CHOOSERS else result)
            if isinstance(result, Area) and result.size > _MOST_ITEMS_IN_A_STEP:
                return  # it only points to cells, and the step that reads them is replayed
            step, ours = Step(operation.tree, self._cells), rows_of(shown)
            points_to = result if isinstance(result, Area) else None
            theirs = self._engine.operate(operation.tree, context.home, self._cells, points_to)
        except (Unsupported, UserError):
            self._engine = IronCalc()
            yield Unchecked(context.home), 0.0
            return
        is_unknown = theirs[0][0] is CellError.UNKNOWN or (name and name in FUNCTIONS and not knows_function(name))
        if is_unknown:  # IronCalc lacks the function, or this form of it
            yield Unchecked(context.home), 0.0
            return
        error = _ROUNDING * max(map(abs, step.numbers), default=0.0) if _ADDS_UP.fullmatch(step.name) else 0.0
        if _all_within(ours, theirs, error) or self._agrees_but_for_digits(step, context.home, ours, theirs, points_to):
            yield Confirmed(), error
        elif defect := Defect.LONG_ARRAY if operation.lost_rows else known_defect(step, _fails(ours) != _fails(theirs)):
            yield Unchecked(context.home, defect), error
        else:
            yield Disagrees(context.home, ours[0][0], theirs[0][0]), error

    def _agrees_but_for_digits(self, step: Step, home: Cell, ours: Rows, theirs: Rows, points_to: Area | None) -> bool:
        """Excel rounds and compares what it sees, which is 15 digits. And no two engines' series end alike."""
        category = FUNCTIONS[step.name].category if step.name in FUNCTIONS else ""
        largest = max((abs(x) for row in ours for x in row if isinstance(x, float)), default=0.0)
        is_approximate = category in ("distributions", "finance", "yields", "regression") or _BY_SERIES.fullmatch(
            step.name
        )
        if is_approximate and _all_within(ours, theirs, max(_FEW_DIGITS * largest, _SERIES_NEAR_ZERO)):
            return True
        as_seen = map_children(step.tree, _to_fifteen_digits)
        # A new engine, because IronCalc takes formulas that are alike in 15 digits for the same one.
        return _all_within(ours, IronCalc().operate(as_seen, home, self._cells, points_to), 0.0)


def _does_no_arithmetic(expression: Call | Chain | Unary) -> bool:
    if isinstance(expression, Call):
        return expression.name in _ONLY_PASS_ON or (expression.name in ("ROW", "COLUMN") and not expression.arguments)
    return expression.operator in "(+" if isinstance(expression, Unary) else expression.operators[0] in (":", " ", ",")


def _fails(rows: Rows) -> bool:
    return any(isinstance(value, CellError) for row in rows for value in row)


def _all_within(ours: Rows, theirs: Rows, error: float) -> bool:
    """A long array is compared as far as both were written out; and a formula may show only its first item."""
    return all(_within(a, b, error) for mine, other in zip(ours, theirs) for a, b in zip(mine, other))


def _to_fifteen_digits(operand: Expression) -> Expression:
    def rounded(value: Value) -> Value:
        return fifteen_digits(value) if isinstance(value, float) else value

    if isinstance(operand, ArrayLiteral):
        return ArrayLiteral(tuple(tuple(map(rounded, row)) for row in operand.rows))
    return Literal(rounded(operand.value)) if isinstance(operand, Literal) else operand
