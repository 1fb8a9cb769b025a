"""The slice: the formulas that some output cells read, and their true values before a run."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse

from sheetevolve.calculation.baseline import Baseline, Calculation, establish_baseline, lender, verdict_on, witnessed
from sheetevolve.calculation.verdict import Verdict
from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.blocks import Block
from sheetevolve.formula.dependencies import Dependencies, cells_of
from sheetevolve.formula.draws import Draws
from sheetevolve.formula.pinning import Pinning
from sheetevolve.formula.resolver import Resolver
from sheetevolve.lowering.cells import Lowering
from sheetevolve.lowering.inputs import Input
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.snapshot import Formula, Workbook
from sheetevolve.workbook.values import Value


@dataclass(frozen=True)
class Slice:
    book: Workbook
    """As it was read."""
    resolver: Resolver
    """Its book has the baseline's values, and the model's own formulas."""
    inputs: Sequence[Cell]
    outputs: Sequence[Cell]
    formulas: Mapping[Cell, None]
    """All that the baseline covers, each after those that it reads."""
    dependencies: Dependencies
    """Which of them follow the inputs."""
    baseline: Baseline
    draws: Draws | None = None
    """Given if they are to vary. Otherwise each keeps its one value."""

    @cached_property
    def draws_read(self) -> list[Cell]:
        """If any output depends on one."""
        return sorted(self._by_draws.inputs) if any(map(self.is_random, self.outputs)) else []

    @cached_property
    def _by_draws(self) -> Dependencies:
        owners = self.draws.cells.items() if self.draws else ()
        return Dependencies(self.resolver, [draw for cell, own in owners if cell in self.formulas for draw in own])

    def is_random(self, cell: Cell) -> bool:
        return bool(self._by_draws.inputs) and self._by_draws.evolves(cell)

    def varies(self, cell: Cell) -> bool:
        """From trial to trial, or from draw to draw."""
        return self.dependencies.evolves(cell) or self.is_random(cell)

    def value(self, cell: Cell) -> Value:
        """Before the run."""
        return self.resolver.book.values.get(cell)

    @cached_property
    def evolving(self) -> list[Cell]:
        return [cell for cell in self.formulas if self.dependencies.evolves(cell)]

    def verdict_on_baseline(self, recalculated: Container[Cell] = ()) -> Verdict:
        """On the values that we filled in. Excel's own need no witness, and nor do those since replaced."""
        baseline = self.baseline
        values = {x: baseline.values[x] for x in filterfalse(recalculated.__contains__, baseline.values)}
        borrowed = {cell: name for cell, name in baseline.borrowed.items() if cell in values}
        return verdict_on(borrowed, witnessed(self.resolver, self.dependencies, replace(baseline, values=values), {}))

    @cached_property
    def start_fails(self) -> bool:
        """Whether our own functions give an error in some output, with the inputs as they stand."""
        found = self.calculate([*map(self.value, self.inputs)]).values
        return any(isinstance(found.get(cell), CellError) for cell in self.outputs)

    def calculate(self, values: Sequence[Value]) -> Calculation:
        """By our own functions, one formula at a time, with these values in the inputs."""
        cells = SliceLowering(self, self.dependencies, known=dict(zip(self.inputs, values)))
        cells.work_out(self.outputs)
        return Calculation.of(cells)

    def outputs_in(self, calculation: Calculation, values: Sequence[Value]) -> list[Value]:
        """Raises the failure of an output that has no value."""
        given = dict(zip(self.inputs, values))
        for cell in self.outputs:
            if cell in calculation.failures:
                raise calculation.failures[cell]
        return [given[x] if x in given else calculation.values.get(x, self.value(x)) for x in self.outputs]


def cut_slice(
    book: Workbook,
    inputs: Sequence[Cell],
    outputs: Sequence[Cell],
    also_read: Iterable[Cell] = (),
    extra: Mapping[Cell, str | float] | None = None,
    seed: int = 1,
    simulates: bool = False,
) -> Slice:
    """`extra` holds the model's own formulas and constants, on a sheet that the file does not have."""
    formulas = {cell: Formula(x, cell, cell.area) for cell, x in (extra or {}).items() if isinstance(x, str)}
    constants = {cell: x for cell, x in (extra or {}).items() if not isinstance(x, str)}
    whole = (
        replace(book, formulas={**book.formulas, **formulas}, values={**book.values, **constants}) if extra else book
    )
    pinning = Pinning(whole, seed)
    resolver = Resolver(pinning.book, pinning)
    since_saving = Dependencies(resolver, book.changed)
    baseline = establish_baseline(resolver, since_saving, [*outputs, *also_read])
    resolver = resolver.with_values(baseline.values)
    dependencies = Dependencies(resolver, inputs)
    dependencies.explore(covered := since_saving.formulas())
    return Slice(
        book,
        resolver,
        inputs,
        outputs,
        dict.fromkeys(covered),
        dependencies,
        baseline,
        pinning.draws if simulates else None,
    )


def random_cells(of: Slice) -> list[Cell]:
    return [*filter(of.resolver.is_random, of.baseline.values)]


class SliceLowering(Lowering):
    """Lowers what follows the inputs, and takes the rest from the baseline."""

    def __init__(
        self,
        of: Slice,
        dependencies: Dependencies,
        inputs: Iterable[Input] = (),
        known: Mapping[Cell, Value] | None = None,
    ) -> None:
        failures = {cell: why for cell, why in of.baseline.failures.items() if not dependencies.evolves(cell)}
        super().__init__(of.resolver, dependencies, inputs, known, failures, lender())
        self._slice = of

    def cannot_keep(self, cell: Cell) -> bool:
        """Whether the baseline lacks its value. An OFFSET can lead to formulas that it did not reach at the start."""
        return cell not in self._slice.formulas or cell in self._slice.baseline.failures

    def must_lower(self, cell: Cell) -> bool:
        return cell in self.book.formulas and (self.dependencies.evolves(cell) or self.cannot_keep(cell))

    def lower_blocks(self, members: Sequence[Block]) -> bool:
        baseline, cells = self._slice.baseline, cells_of(members)
        if any(not found.keys().isdisjoint(cells) for found in (baseline.contested, baseline.failures) if found):
            return False
        if self.cannot_keep(cells[0]) or self.blocks_read_moved_cells(members):
            return super().lower_blocks(members)
        for block in members:
            self.keep_block(block)
        return True

    def lower_loop(self, cells: list[Cell]) -> None:
        if any(self.cannot_keep(x) or self.dependencies.surely_evolves(x) or self.reads_moved_cells(x) for x in cells):
            super().lower_loop(cells)
        else:
            for cell in cells:
                self.keep(cell.area)

    def lower_cell(self, home: Cell, area: Area) -> None:
        may_keep = not self.dependencies.surely_evolves(home) and not self.reads_moved_cells(home)
        if may_keep and not self.cannot_keep(home):
            self.keep(area)
        elif not isinstance(results := self.results_of(home), UserError):
            self.store(home, results)
        elif may_keep and home in self.book.values and home not in self._slice.baseline.failures:
            self.keep(area)
        else:
            self.fail(area, results)
