"""Puts an answer into a copy of the workbook's parts."""

from collections.abc import Iterable, Sequence

import numpy as np

from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.model.storage import PREFIX
from sheetevolve.output.record import RUN_NAME, record_key
from sheetevolve.solving.problem import Problem
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.attachment import read_attachments, write_attachments
from sheetevolve.workbook.package import Package
from sheetevolve.workbook.patching import editing_sheets, replace_names, request_recalculation, set_value
from sheetevolve.workbook.values import Value, agree


def refreshed_values(problem: Problem, values: Sequence[Value]) -> dict[Cell, Value]:
    """The formulas whose saved values must change. One that only Excel can compute keeps its old one."""
    baseline = problem.baseline
    baseline.recalculate(values, ())
    changed = {
        cell: now
        for cell, before in baseline.calculated.items()
        if (now := baseline.calculator.value(cell)) != before or type(now) is not type(before)
    }
    results = {cell: changed.get(cell, baseline.book.values.get(cell)) for cell in baseline.original.formulas}
    if values != problem.layout.originals:
        ours = _mended_values(problem, values, changed)
        if problem.comparison and not problem.calculator_is_trusted:
            ours |= problem.comparison.slice_values(np.array(problem.layout.genes_of(values), float))
        results.update((cell, value) for cell, value in ours.items() if cell in results)
    saved = baseline.original.values
    return {cell: x for cell, x in results.items() if x != saved.get(cell) or type(x) is not type(saved.get(cell))}


def _mended_values(problem: Problem, values: Sequence[Value], changed: Iterable[Cell]) -> dict[Cell, Value]:
    """A second opinion on the formulas that no check has confirmed. The calculator already holds `values`."""
    baseline = problem.baseline
    misreadings, calculator = baseline.misreadings, baseline.calculator
    # An OFFSET might read any cell, but one that IronCalc had right and leaves as it was needs no second opinion.
    moved = [*baseline.inputs, *changed, *baseline.distrusted]
    evolves = Dependencies(baseline.resolver, moved, lenient=True).surely_evolves
    checked = set(baseline.dependencies.upstream(problem.cells.outputs) if problem.calculator_is_trusted else ())
    unchecked = (x for x in baseline.original.formulas if x not in checked)
    doubted = [x for x in unchecked if (x in baseline.distrusted or misreadings.is_suspect(x)) and evolves(x)]
    ours = misreadings.by_mirror(doubted, dict(zip(baseline.inputs, values)), evolves)
    # IronCalc can be wrong at the start and right now, with a value that has not changed.
    agreed = {x: value for x, value in ours.items() if x in baseline.distrusted and agree(value, calculator.value(x))}
    mended = misreadings.corrections(misreadings.misread(ours, calculator), calculator)
    return agreed | {x: value for x, value in mended.items() if evolves(x)}


def solved_package(
    problem: Problem, values: Sequence[Value], names: dict[str, str], record: tuple[str, str]
) -> Package:
    book, layout, sheet = problem.baseline.original, problem.layout, problem.model.sheet
    package = book.package.copy()
    with editing_sheets(package, book.sheets) as editors:
        for cell, old, new in zip(layout.cells, layout.originals, values):
            if new != old or type(new) is not type(old):
                set_value(editors[cell.sheet].cell(cell), new, computed=False)
        for cell, value in refreshed_values(problem, values).items():
            set_value(editors[cell.sheet].cell(cell), value, computed=True)
    key, text = record
    replace_names(package, sheet, PREFIX, names | {RUN_NAME: f'"{key}"'})
    in_use = {record_key(book, other) for other in book.sheets if other != sheet}
    write_attachments(package, {k: v for k, v in read_attachments(package).items() if k in in_use} | {key: text})
    request_recalculation(package)
    return package
