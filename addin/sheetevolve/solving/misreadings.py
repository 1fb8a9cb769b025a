"""The kinds of formula that IronCalc is known to get wrong. In these, and only these, the mirror outranks it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from sheetevolve.engines.calculator import Calculator
from sheetevolve.errors import UserError
from sheetevolve.formula.inlining import named_formula
from sheetevolve.formula.resolver import Resolver
from sheetevolve.formula.syntax import (
    ArrayLiteral,
    Call,
    Chain,
    Expression,
    Name,
    Reference,
    TableReference,
    Unary,
    children,
    walk,
)
from sheetevolve.lowering.cells import Lowering
from sheetevolve.lowering.registry import FUNCTIONS
from sheetevolve.lowering.scalar import constant
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value, agree

_MISREAD = re.compile(r"(?:COUNT|SUM|AVERAGE|MAX|MIN)IFS?|[VH]?LOOKUP|MATCH|SUMX\w+|COVAR[\w.]*|OFFSET|INT")
"""For blanks among criteria, keys and pairs; ranges of unequal size; a negative height; and INT(4.35*100)."""
_CHOOSE_RANGES = {"IF", "IFS", "SWITCH", "IFERROR", "IFNA"}
_SOUND_ON_ARRAYS = {"SUMPRODUCT", "MMULT", "TRANSPOSE", "MINVERSE", "MDETERM"}


class Misreadings:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._by_tree: dict[tuple[int, str, bool], bool] = {}

    def is_suspect(self, cell: Cell) -> bool:
        if cell not in self._resolver.book.formulas:
            return False
        try:
            tree = self._resolver.tree(cell)
        except UserError:
            return False
        key = id(tree), cell.sheet, self._resolver.book.formulas[cell].area is not None  # the resolver keeps its trees
        if key not in self._by_tree:
            self._by_tree[key] = self._misleads([*self._parts(tree, cell.sheet)], *key[1:])
        return self._by_tree[key]

    def _parts(self, tree: Expression, sheet: str) -> Iterator[Expression]:
        trees, seen = [tree], set()
        for part in (part for tree in trees for part in walk(tree)):
            yield part
            if isinstance(part, Name) and part not in seen:
                seen.add(part)
                trees += filter(None, [self._resolver.definition(part, sheet)])

    def _misleads(self, parts: list[Expression], sheet: str, is_array: bool) -> bool:
        calls = {part.name for part in parts if isinstance(part, Call)}
        if any(map(_MISREAD.fullmatch, calls)):
            return True
        if any(self._is_odd_reference(part, sheet) for part in parts):
            return True
        # Other functions go wrong on arrays: AVERAGE(IF(...)) counts each FALSE, and ISNUMBER reads one cell.
        makes_array = is_array or "SUMPRODUCT" in calls or any(self._makes_array(part, sheet) for part in parts)
        return makes_array and not calls <= _SOUND_ON_ARRAYS

    def _is_odd_reference(self, part: Expression, sheet: str) -> bool:
        """A1:INDEX(...), Jan:Dec!A1, or a name for anything but a fixed address or a table."""
        if isinstance(part, Name):
            return named_formula(part, sheet, self._resolver) is not None
        if isinstance(part, Reference):
            return ":" in (part.sheet or "")
        return isinstance(part, Chain) and ":" in part.operators

    def _makes_array(self, part: Expression, sheet: str) -> bool:
        operands = children(part) if isinstance(part, Chain | Unary) else ()
        if isinstance(part, Call) and part.name in _CHOOSE_RANGES:
            operands = part.arguments
        elif isinstance(part, Call) and part.name in FUNCTIONS:
            operands = tuple(x for i, x in enumerate(part.arguments) if FUNCTIONS[part.name].takes_one_value(i))
        named = (self._resolver.definition(x, sheet) if isinstance(x, Name) else x for x in operands)
        return isinstance(part, ArrayLiteral) or any(map(_is_range, named))

    def by_mirror(
        self, cells: Sequence[Cell], inputs: Mapping[Cell, Value], is_open: Callable[[Cell], bool]
    ) -> dict[Cell, Value]:
        """The mirror's values, with these inputs, of the cells and of the open formulas behind them.

        Formulas that are not open keep the book's values, which may be ones that only Excel can compute.
        """
        if not cells:
            return {}
        lowering = Lowering(self._resolver.with_values(inputs), ())
        lowering.dependencies.treat_all_as_evolving()
        with suppress(UserError):
            lowering.dependencies.explore(cells)
            settled = [x for x in lowering.dependencies.order if not is_open(x)]
            lowering.scalars.update((x, constant(lowering.book.values.get(x))) for x in settled)
            lowering.lower(cells)  # it raises for the first that fails, but has lowered all the others
        return {cell: lowering.cell(cell).value for cell in lowering.lowered if is_open(cell)}

    def misread(self, ours: Mapping[Cell, Value], other: Calculator) -> dict[Cell, Value]:
        """Those of the mirror's values that outrank `other`, which holds the same inputs."""
        return {cell: x for cell, x in ours.items() if self.is_suspect(cell) and not agree(x, other.value(cell))}

    def corrections(self, ours: Mapping[Cell, Value], other: Calculator) -> dict[Cell, Value]:
        """These values, put in place of `other`'s, and all that change with them."""
        if not ours:
            return {}
        book, mended = self._resolver.book, other.copy()
        whole = {x: other.value(x) for cell in ours for x in (book.formulas[cell].area or cell.area).cells()}
        mended.freeze(ours, book.with_values({**whole, **ours}))
        mended.recalculate()
        return {cell: x for cell in book.formulas if not agree(x := mended.value(cell), other.value(cell))}


def _is_range(tree: Expression | None) -> bool:
    if isinstance(tree, TableReference):
        return "#this row" not in tree.selector.lower() and not tree.selector.startswith("@")
    return isinstance(tree, Reference) and (tree.edges[:2], tree.fixed[:2]) != (tree.edges[2:], tree.fixed[2:])
