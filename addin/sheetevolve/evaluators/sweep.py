"""One model under many scenarios, with its formulas compiled once."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from sheetevolve.calculation.numbers import as_number
from sheetevolve.calculation.slice import Slice, random_cells
from sheetevolve.evaluators.mirror import Mirror, compile_slice
from sheetevolve.lowering.failures import NotCompilable
from sheetevolve.lowering.inputs import Input
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.patching import write_values
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

Ranges = Mapping[Cell, tuple[float, float]]


def with_inputs(book: Workbook, values: Mapping[Cell, Value]) -> Workbook:
    package = book.package.copy()
    write_values(package, book, values)
    return replace(book.with_values(values), package=package, changed=(*book.changed, *values))


class Sweep:
    """`ranges` has the least and greatest value of each scenario cell. It is compiled again only for a
    scenario that changes the genes' bounds, or where a function needs one of the cells to be constant."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._general: Mirror | None = None
        self._made_for: object = None

    def mirror(self, of: Slice, genes: Sequence[Input], seed: int) -> Mirror | None:
        varied = {cell: span for cell, span in self._ranges.items() if cell not in of.inputs}
        if (key := (genes, seed if random_cells(of) else None)) != self._made_for:
            self._made_for, self._general = key, None
            with suppress(NotCompilable):
                self._general = compile_slice(of, [*genes, *(Input(cell, *span) for cell, span in varied.items())])
        if self._general is None:
            return None
        return self._general.with_constants(of, {cell: as_number(of.value(cell)) for cell in varied})
