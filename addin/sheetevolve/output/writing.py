"""The stage `write`: an answer goes into a copy of the workbook's parts. Each saved value is right or absent."""

from collections.abc import Iterable, Mapping
from itertools import compress, filterfalse
from operator import is_not, ne, or_
from typing import NamedTuple

from sheetevolve.calculation.baseline import Calculation, establish_baseline, witnessed
from sheetevolve.calculation.slice import Slice, random_cells
from sheetevolve.calculation.verdict import Disagrees, worst
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.readers import possible_readers
from sheetevolve.lowering.failures import NotCompilable
from sheetevolve.model.storage import PREFIX
from sheetevolve.output.record import RUN_NAME, record_key
from sheetevolve.solving.choosing import as_obstacle
from sheetevolve.solving.outcome import Outcome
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
    new, old = [*values.values()], [*map(saved.get, values)]
    return dict(compress(values.items(), map(or_, map(ne, new, old), map(is_not, map(type, new), map(type, old)))))


def changes_for(outcome: Outcome) -> Changes:
    of, calculation = outcome.problem.slice, outcome.calculation
    constants = _differing({gene.cell: gene.after for gene in outcome.answer.genes}, of.book.values)
    known = {**of.baseline.values, **calculation.values}
    # What @RISK's functions show between simulations is a setting of @RISK's, which we cannot know.
    risk_calls = of.resolver.volatility.risk_calls
    uses_risk = any(risk_calls.search(of.book.formulas[x].text) for x in random_cells(of) if x in of.book.formulas)
    if isinstance(outcome.verdict, Disagrees) or uses_risk:
        return Changes(constants, {}, _in_file(of, [*known, *possible_readers(of.resolver, [*constants, *known])]))
    for cell in calculation.failures:
        known.pop(cell, None)
    unsure = [*calculation.failures, *of.baseline.failures]
    results = _differing(known, of.book.values)
    changed = [*constants, *results, *of.book.changed]
    # A value in the slice that is not new was settled by the baseline, and needs no second look.
    kept = [*filterfalse(known.__contains__, filterfalse(set(unsure).__contains__, of.formulas))]
    settled = dict(zip(kept, map(of.resolver.book.values.get, kept))) | known | constants
    readers = [*filterfalse(settled.__contains__, possible_readers(of.resolver, changed))]
    rest = _calculate_readers(of, readers, changed, settled)
    resized = {**of.baseline.resized, **calculation.resized, **rest.resized}
    # A spill of a new size cannot be written without changing its formula's range.
    spills = [cell for anchor in resized for cell in (of.book.formulas[anchor].area or anchor.area).cells()]
    left = _in_file(of, [*(cell for cell in readers if cell in rest.failures), *spills])
    results |= _differing(rest.values, of.book.values)
    for cell in [*left, *filterfalse(of.book.formulas.__contains__, results)]:
        results.pop(cell, None)
    return Changes(constants, results, left)


def _in_file(of: Slice, cells: Iterable[Cell]) -> list[Cell]:
    return sorted({cell for cell in cells if cell in of.book.formulas})


def _calculate_readers(of: Slice, readers: list[Cell], changed: list[Cell], settled: dict[Cell, Value]) -> Calculation:
    """By our own functions alone. A figure that only IronCalc can give would have no witness."""
    if not readers:
        return Calculation({}, {}, {}, {})
    dependencies = Dependencies(of.resolver, changed)
    dependencies.explore(readers)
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
