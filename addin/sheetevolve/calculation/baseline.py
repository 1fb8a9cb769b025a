"""Whose value a formula's cell gets. This is the one place where that is decided.

1. Excel's saved value stands.
2. Our own functions fill in one that is missing, or whose formula reads a cell that has changed.
3. They overrule a saved value as stale only if IronCalc, given the same operands, comes to ours too.
4. IronCalc lends a function that we lack. On its word alone, a saved value is overruled only in a file that
   is known to be out of date.
5. A formula that neither can calculate keeps Excel's value if what it reads is unchanged. Otherwise it has none.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sheetevolve.calculation.verdict import Disagrees, Unchecked, Verdict, worst
from sheetevolve.calculation.witness import Witness, formulas_to_witness
from sheetevolve.engines.defects import Step, can_be_lent, depends_on_country, spoils_a_loan
from sheetevolve.engines.ironcalc import EngineFailed, IronCalc, knows_function
from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.blocks import Block
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.resolver import Resolver
from sheetevolve.formula.syntax import Call, Expression, walk
from sheetevolve.lowering.cells import Band, Lender, Lowering
from sheetevolve.lowering.columns import fixed_values
from sheetevolve.lowering.failures import CircularReference
from sheetevolve.lowering.registry import FUNCTIONS
from sheetevolve.lowering.scalar import Scalar
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.values import Rows, Value, agree, differing_places, is_close


@dataclass(frozen=True)
class Calculation:
    values: Mapping[Cell, Value]
    """The cells that do not keep the book's value, each after those that it reads."""
    failures: Mapping[Cell, UserError]
    """The formulas that have no value, and why not."""
    borrowed: Mapping[Cell, str]
    """The formulas whose value rests on a function that IronCalc lent, with its name."""
    resized: Mapping[Cell, Area]
    """The spills whose size has changed, by their first cell."""

    @classmethod
    def of(cls, cells: Lowering) -> "Calculation":
        values: dict[Cell, Value] = {}
        for x in cells.lowered:
            if isinstance(x, Band):
                values.update(zip(x.block.cells, fixed_values(x.column, len(x.block.cells))))
            else:
                values[x] = cells.scalars[x].value
        borrowed = {cell: name for cell, name in cells.borrowed.items() if cell in values}
        return cls(values, cells.failures, borrowed, cells.resized)


@dataclass(frozen=True)
class Baseline(Calculation):
    """The true values before a run."""

    stale: tuple[Cell, ...]
    """Where a saved value was shown to be out of date."""
    contested: Mapping[Cell, Value]
    """Where Excel's value stands although we calculate another, which this holds."""


def lender() -> Lender:
    """IronCalc, for one calculation. It declines what it is known to get wrong."""
    engine = IronCalc()

    def lend(operation: Expression, home: Cell, cells: Lowering) -> Rows | None:
        name = operation.name if isinstance(operation, Call) else ""
        if not can_be_lent(name) or (name and not knows_function(name)) or spoils_a_loan(Step(operation, cells), home):
            return None
        try:
            rows = engine.operate(operation, home, cells)
        except EngineFailed:
            return None
        return None if any(x in (CellError.NAME, CellError.UNKNOWN) for row in rows for x in row) else rows

    return lend


class KnownCells(Lowering):
    """Nothing is calculated: every cell has the value that it is given, or else the book's."""

    def must_lower(self, cell: Cell) -> bool:
        return False


def witnessed(
    resolver: Resolver,
    dependencies: Dependencies,
    calculation: Calculation,
    beside: Mapping[Cell, Value],
    turn: int = 0,
    also: Iterable[Cell] = (),
) -> dict[Cell, Verdict]:
    """IronCalc's verdicts on a sample of these values, and on those in `also`. The formulas read `beside` too."""
    values = calculation.values
    cells = KnownCells(resolver, dependencies, known={**beside, **values}, lender=lender())
    cells.resized.update(calculation.resized)
    homes = dict.fromkeys([*formulas_to_witness(resolver, values, turn), *formulas_to_witness(resolver, also)])
    return Witness(cells).examine([*homes], values)


def verdict_on(borrowed: Mapping[Cell, str], verdicts: Mapping[Cell, Verdict]) -> Verdict:
    """An engine never confirms its own figure."""
    lent = (Unchecked(cell, borrowed=name) for cell, name in borrowed.items())
    return worst([*lent, *verdicts.values()])


def establish_baseline(
    resolver: Resolver,
    dependencies: Dependencies,
    roots: Iterable[Cell],
    known: Mapping[Cell, Value] | None = None,
    borrows: bool = True,
) -> Baseline:
    """For the roots and all that they read. The inputs of `dependencies` are the cells that have changed."""
    referee = _Referee(resolver, dependencies, known, lender() if borrows else None)
    referee.work_out(roots)
    return Baseline(**vars(Calculation.of(referee)), stale=tuple(referee.stale), contested=referee.contested)


class _Referee(Lowering):
    """Calculates every formula from the values that have been settled so far, and settles its own."""

    def __init__(
        self, resolver: Resolver, dependencies: Dependencies, known: Mapping[Cell, Value] | None, lender: Lender | None
    ) -> None:
        super().__init__(resolver, dependencies, known=known, lender=lender)
        self.stale: list[Cell] = []
        self.contested: dict[Cell, Value] = {}
        self._outvoted: set[int] = set()
        """The formulas, by their trees, that were found stale in one cell. Their other cells need no witness."""

    def must_lower(self, cell: Cell) -> bool:
        return cell in self.book.formulas and cell not in self.known

    def lower_cell(self, home: Cell, area: Area) -> None:
        results = self.results_of(home)
        if isinstance(results, UserError):
            self.keep(area) if self._stands_unchecked(home, results) else self.fail(area, results)
        elif home not in self.resized and all(self._is_saved(cell, x.value) for cell, x in results.items()):
            self.keep(area)
        elif self._overrules(home, results):
            self.store(home, results)
        else:
            if not all(_is_near(x.value, self.book.values.get(cell)) for cell, x in results.items()):
                self.contested[home] = results[home].value
            self.resized.pop(home, None)
            self.keep(area)

    def lower_blocks(self, members: Sequence[Block]) -> bool:
        """Only where no cell needs a decision of its own."""
        book, verdicts = self.book, []
        has_changed = self.blocks_read_moved_cells(members) or self.resolver.is_volatile(members[0].cells[0])
        bands = self.results_of_blocks(members)
        for block, column in bands:
            ours, saved = fixed_values(column, len(block.cells)), [*map(book.values.get, block.cells)]
            is_missing = set(saved) <= ({None, 0} if book.asks_recalculation else {None})
            differing = [] if is_missing else differing_places(ours, saved)
            if not has_changed and not all(saved[i] is None or _is_near(ours[i], saved[i]) for i in differing):
                return False
            verdicts.append(not is_missing and not differing)
        for band in bands:
            self.keep_block(band.block) if all(verdicts) else self.store_band(band)
        return bool(bands)

    def lower_loop(self, cells: list[Cell]) -> None:
        """Excel stops iterating early, so its values are only near the fixed point."""
        results = self.results_of_loop(cells)
        for cell in cells:
            if not isinstance(results, UserError):
                self.store(cell, {cell: results[cell]})
            elif all(self._stands_unchecked(x, results) for x in cells):
                self.keep(cell.area)
            else:
                self.fail(cell.area, results)

    def _is_saved(self, cell: Cell, ours: Value) -> bool:
        return cell in self.book.values and is_close(ours, self.book.values[cell])

    def _stands_unchecked(self, home: Cell, failure: UserError) -> bool:
        if isinstance(failure, CircularReference):
            return False
        if home not in self.book.values or (self.book.values[home] == 0 and self._has_only_placeholders):
            return False
        return not self.dependencies.surely_evolves(home) and not self.reads_moved_cells(home)

    @cached_property
    def _has_only_placeholders(self) -> bool:
        """Programs that cannot calculate save 0 for every formula, and ask Excel to recalculate."""
        return self.book.asks_recalculation and not any(map(self.book.values.get, self.book.formulas))

    def _overrules(self, home: Cell, results: Mapping[Cell, Scalar]) -> bool:
        book, ours = self.book, {cell: result.value for cell, result in results.items()}
        saved, tree = book.values.get(home), self.resolver.tree(home)
        is_missing = saved is None or (saved == 0 and book.asks_recalculation)
        if is_missing or self.resolver.is_volatile(home) or self.dependencies.surely_evolves(home):
            return True
        if home not in self.borrowed and all(_is_near(x, book.values.get(cell)) for cell, x in ours.items()):
            return True  # too near to tell a stale value from rounding, and ours is as good in either case
        if id(tree) in self._outvoted or self.reads_moved_cells(home):
            return True
        if home in self.borrowed:
            is_stale = (book.manual_calculation or bool(self.stale)) and _is_plain_loan(tree, ours[home])
        else:
            verdict = Witness(self).examine([home], ours)[home]
            # Where IronCalc cannot speak, ours is the better guess only in a file that is known to be out of date.
            is_stale = not isinstance(verdict, Disagrees | Unchecked) or (
                isinstance(verdict, Unchecked) and (book.manual_calculation or bool(self.stale))
            )
            self._outvoted.update([id(tree)] if is_stale else [])
        self.stale += [home] if is_stale else []
        return is_stale


def _is_near(ours: Value, saved: Value) -> bool:
    """Excel ends an iteration, as for IRR, at about seven digits."""
    return agree(ours, saved) or is_close(ours, saved, 1e-6)


def _is_plain_loan(tree: Expression, value: Value) -> bool:
    """IronCalc is borrowed for our own functions too, in just those cases where Excel's result is uncertain."""
    names = [part.name for part in walk(tree) if isinstance(part, Call)]
    lacking = any(name not in FUNCTIONS for name in names)
    return lacking and not isinstance(value, CellError) and not any(map(depends_on_country, names))
