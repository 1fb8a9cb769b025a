"""What the window shows beside a model's rows: their labels, whether they hold now, and cells to adjust."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sheetevolve.calculation.numbers import as_number
from sheetevolve.calculation.slice import cut_slice
from sheetevolve.errors import UserError
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.references import References
from sheetevolve.formula.resolver import Resolver
from sheetevolve.formula.syntax import Reference, walk
from sheetevolve.model.definition import Constraint, Model
from sheetevolve.session.reading import Part, Place, Reading
from sheetevolve.solving.model_cells import ModelCells
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.labels import label_of_range
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import display

_MOST_CALCULATED = 20_000
_MOST_TRACED, _MOST_OFFERED, _LARGEST_OFFERED = 2000, 4, 10_000
_ROUNDING = 1e-9


class Holding(NamedTuple):
    holds: bool
    figures: str


@dataclass(frozen=True)
class Hints:
    labels: Mapping[Place, str] = field(default_factory=dict)
    holdings: Mapping[Place, Holding] = field(default_factory=dict)
    inputs: Sequence[tuple[str, str]] = ()
    """Ranges that feed the fitness and are not yet adjustable, the likeliest first, each with its label."""
    is_random: bool = False
    """Whether the fitness depends on random draws."""


def _reads_draws(model: Model, book: Workbook) -> bool:
    resolver = Resolver(book)
    texts = "\n".join({formula.text for formula in book.formulas.values()})
    if not model.goals or not resolver.volatility.random_calls.search(texts):
        return False
    return any(map(resolver.is_random, Dependencies(resolver, ()).upstream([goal.cell for goal in model.goals])))


def with_every_value(book: Workbook) -> Workbook:
    """A program that wrote the file may have saved no values for its formulas."""
    missing = [cell for cell in book.formulas if cell not in book.values]
    with suppress(UserError):
        if 0 < len(missing) <= _MOST_CALCULATED:
            return book.with_values(cut_slice(book, (), missing).baseline.values)
    return book


def hints_for(reading: Reading, book: Workbook) -> Hints:
    """`book` has the values that the user sees."""
    model, labels, holdings = reading.model, {}, {}
    references, adjustable = References(book, model.sheet), [genes.area for genes in model.genes]
    for place, parts in reading.parts.items():
        with suppress(UserError):
            if area := _area_of(parts[0], references):
                labels[place] = label_of_range(book, area, adjustable)
            rules = tuple(part for part in parts if isinstance(part, Constraint) and not part.chance)
            if rules and place not in reading.complaints:
                holdings[place] = _holding(Model(model.sheet, constraints=rules), references)
    inputs = [area for area in _inputs(model, book) if not any(map(area.overlap, adjustable))][:_MOST_OFFERED]
    return Hints(
        labels,
        holdings,
        [(references.show(area), label_of_range(book, area, [area])) for area in inputs],
        _reads_draws(model, book),
    )


def _area_of(part: Part, references: References) -> Area | None:
    if not isinstance(part, Constraint):
        return part.area
    return next((references.area(x) for x in walk(references.closed(part.left)) if isinstance(x, Reference)), None)


def _holding(model: Model, references: References) -> Holding:
    cells, book = ModelCells(model, references), references.book
    if all(map(cells.is_plain, cells.outputs)):
        values = {cell: cells.extra.get(cell, book.values.get(cell)) for cell in cells.outputs}
    else:
        own = cut_slice(replace(book, formulas={}), (), cells.outputs, extra=cells.extra)
        values = {cell: own.value(cell) for cell in cells.outputs}
    misses = []
    for rule in (rule for rule in cells.rules if not (rule.is_void and values[rule.is_void])):
        left, right, constraint = as_number(values[rule.left]), as_number(values[rule.right]), rule.constraint
        miss = {"<=": left - right, ">=": right - left, "=": abs(left - right)}[constraint.relation]
        if not miss <= constraint.tolerance + _ROUNDING * max(abs(left), abs(right), constraint.relation == "="):
            misses.append(f"{rule.text}, with {display(left)} against {display(right)}")
    more = f", and {len(misses) - 1:,} more" if len(misses) > 1 else ""
    return Holding(not misses, f"Missed now: {misses[0]}{more}" if misses else "It holds now")


def _inputs(model: Model, book: Workbook) -> list[Area]:
    """A decision is often still empty, or all the same, and is read by several formulas. Data seldom is."""
    resolver = Resolver(book)
    dependencies, goals = Dependencies(resolver, ()), [goal.cell for goal in model.goals]

    def areas_read(cell: Cell) -> Iterator[Area]:
        return (area for part in dependencies.cell_reads(cell)[0] for area in resolver.areas(part, cell))

    traced, read = [cell for cell in goals if cell in book.formulas], Counter[Area]()
    seen = set(traced)
    for cell in traced:
        for area in areas_read(cell):
            formulas = [x for x in book.formula_index.within(area)[:_MOST_TRACED] if x not in seen]
            traced += formulas[: _MOST_TRACED - len(traced)]
            seen.update(formulas)
            read[area] += 1
    areas = _joined(
        [area for area in read if area.size <= _LARGEST_OFFERED and not book.formula_index.within(area)], book
    )
    if len(traced) >= _MOST_TRACED:  # a block may then be only the start of a column of data
        areas = {area: parts for area, parts in areas.items() if len(parts) < _MOST_TRACED // 10}
    others = [*book.formulas][:_MOST_TRACED] if areas else []
    read.update(area for cell in others if cell not in seen for area in areas_read(cell))

    def likelihood(area: Area) -> tuple[bool, float]:
        values = {book.values.get(cell) or 0.0 for cell in area.cells()}
        return len(values) == 1 and (area.size > 1 or values <= {0, 1}), sum(read[x] for x in areas[area]) / len(
            areas[area]
        )

    return sorted([*areas][:_MOST_TRACED], key=likelihood, reverse=True)


def _joined(areas: list[Area], book: Workbook) -> dict[Area, list[Area]]:
    """Each block, with the areas that it was made of: single cells or lines that lie side by side."""
    blocks = {area: [area] for area in areas}

    def belong_together(first: list[Area], second: list[Area]) -> bool:
        """A range that a formula reads whole is a block already, unless it and its neighbour are still empty."""
        ends = first[-1], second[0]
        return all(x.size == 1 for x in ends) or not any(book.values.get(cell) for x in ends for cell in x.cells())

    for across in (True, False):
        joined: dict[Area, list[Area]] = {}
        for area in sorted(blocks, key=lambda x: (x.sheet, x.top, x.left) if across else (x.sheet, x.left, x.top)):
            last = next(reversed(joined), None)
            if last and _continues(last, area, across) and belong_together(joined[last], blocks[area]):
                joined[last.span(area)] = joined.pop(last) + blocks[area]
            else:
                joined[area] = blocks[area]
        blocks = joined
    return blocks


def _continues(block: Area, area: Area, across: bool) -> bool:
    if block.sheet != area.sheet:
        return False
    if across:
        return (block.top, block.bottom, block.right + 1) == (area.top, area.bottom, area.left)
    return (block.left, block.right, block.bottom + 1) == (area.left, area.right, area.top)
