"""The stage `write`: an answer goes into a copy of the workbook's parts. Each saved value is right or absent."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.readers import possible_readers
from sheetevolve.lowering.cells import NotCompilable
from sheetevolve.model.storage import PREFIX
from sheetevolve.output.record import RUN_NAME, record_key
from sheetevolve.solving.calculation import Calculation, establish_baseline, witnessed
from sheetevolve.solving.choosing import as_obstacle
from sheetevolve.solving.outcome import Outcome
from sheetevolve.solving.slice import Slice
from sheetevolve.solving.verdict import Disagrees, worst
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.attachment import read_attachments, write_attachments
from sheetevolve.workbook.package import Package
from sheetevolve.workbook.patching import replace_names, request_recalculation, write_values
from sheetevolve.workbook.values import Value


class Changes(NamedTuple):
    constants: dict[Cell, Value]
    results: dict[Cell, Value]
    """The new saved values of formulas."""
    left_for_excel: list[Cell]
    """The formulas whose new value we cannot be sure of."""


def _differing(values: Mapping[Cell, Value], saved: Mapping[Cell, Value]) -> dict[Cell, Value]:
    return {cell: x for cell, x in values.items() if x != saved.get(cell) or type(x) is not type(saved.get(cell))}


def changes_for(outcome: Outcome) -> Changes:
    of, calculation = outcome.problem.slice, outcome.calculation
    constants = _differing({gene.cell: gene.after for gene in outcome.answer.genes}, of.book.values)
    known = {**of.baseline.values, **calculation.values}
    if isinstance(outcome.verdict, Disagrees):
        return Changes(constants, {}, _in_file(of, [*known, *possible_readers(of.resolver, [*constants, *known])]))
    for cell in calculation.failures:
        known.pop(cell, None)
    unsure = [*calculation.failures, *of.baseline.failures]
    changed = [*constants, *_differing(known, of.book.values), *of.book.changed]
    # A value in the slice that is not new was settled by the baseline, and needs no second look.
    settled = {cell: of.value(cell) for cell in of.formulas.keys() - unsure} | known | constants
    readers = [cell for cell in possible_readers(of.resolver, changed) if cell not in settled]
    rest = _calculate_readers(of, readers, changed, settled)
    resized = {**of.baseline.resized, **calculation.resized, **rest.resized}
    # A spill of a new size cannot be written without changing its formula's range.
    spills = [cell for anchor in resized for cell in (of.book.formulas[anchor].area or anchor.area).cells()]
    left = _in_file(of, [*(cell for cell in readers if cell in rest.failures), *spills])
    results = _differing({**known, **rest.values}, of.book.values)
    return Changes(constants, {cell: results[cell] for cell in _in_file(of, results.keys() - left)}, left)


def _in_file(of: Slice, cells: Iterable[Cell]) -> list[Cell]:
    return sorted({cell for cell in cells if cell in of.book.formulas})


def _calculate_readers(of: Slice, readers: list[Cell], changed: list[Cell], settled: dict[Cell, Value]) -> Calculation:
    """By our own functions alone. A figure that only IronCalc can give would have no witness."""
    dependencies = Dependencies(of.resolver, changed)
    moved = [*filter(dependencies.evolves, readers)]
    found = establish_baseline(of.resolver, dependencies, moved, settled, borrows=False)
    verdict = worst(witnessed(of.resolver, dependencies, found, beside=settled).values())
    if isinstance(verdict, Disagrees):
        return Calculation({}, dict.fromkeys(moved, NotCompilable(*as_obstacle(verdict))), {}, {})
    return found


def solved_package(outcome: Outcome, changes: Changes, names: dict[str, str], record: tuple[str, str]) -> Package:
    book, sheet = outcome.problem.book, outcome.problem.model.sheet
    package = book.package.copy()
    write_values(package, book, changes.constants | changes.results | dict.fromkeys(changes.left_for_excel))
    key, text = record
    replace_names(package, sheet, PREFIX, names | {RUN_NAME: f'"{key}"'})
    in_use = {record_key(book, other) for other in book.sheets if other != sheet}
    write_attachments(package, {k: v for k, v in read_attachments(package).items() if k in in_use} | {key: text})
    request_recalculation(package)
    return package
