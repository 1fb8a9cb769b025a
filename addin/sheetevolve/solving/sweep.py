"""One model under many scenarios, with its formulas compiled once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sheetevolve.lowering.cells import Input, Lowering, NotCompilable
from sheetevolve.solving.baseline import Baseline
from sheetevolve.solving.layout import as_number
from sheetevolve.solving.specialising import Specialised
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.patching import editing_sheets, set_value
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

Ranges = Mapping[Cell, tuple[float, float]]


def with_inputs(book: Workbook, values: Mapping[Cell, Value]) -> Workbook:
    package = book.package.copy()
    with editing_sheets(package, book.sheets) as editors:
        for cell, value in values.items():
            set_value(editors[cell.sheet].cell(cell), value, computed=False)
    return replace(book.with_values(values), package=package, changed=tuple(values))


class Sweep:
    """`ranges` has the least and greatest value of each scenario cell. It is compiled again only for a
    scenario that changes the genes' bounds, or where a function needs one of the cells to be constant."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._general: Lowering | None = None
        self._made_for: object = None

    def specialised(self, baseline: Baseline, genes: Sequence[Input], outputs: Sequence[Cell]) -> Specialised | None:
        varied = {cell: span for cell, span in self._ranges.items() if cell not in baseline.inputs}
        if (key := (genes, [baseline.book.formulas[cell] for cell in baseline.random])) != self._made_for:
            self._made_for, self._general = (
                key,
                Lowering(baseline.resolver, [*genes, *(Input(cell, *span) for cell, span in varied.items())]),
            )
            try:
                self._general.lower(outputs)
            except NotCompilable:
                self._general = None
        if self._general is None:
            return None
        return Specialised(self._general, {cell: as_number(baseline.book.values[cell]) for cell in varied})
