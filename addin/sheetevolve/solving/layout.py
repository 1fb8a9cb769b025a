"""The adjustable cells laid out for the search, as one row of genes with their kinds and bounds."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np

from sheetevolve.calculation.numbers import as_number
from sheetevolve.calculation.slice import Slice
from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.syntax import ArrayLiteral
from sheetevolve.formulation.space import Chromosome, Flags, Floats, Kind, Space
from sheetevolve.lowering.inputs import Input
from sheetevolve.model.definition import Genes, Model
from sheetevolve.model.validation import reversed_bounds
from sheetevolve.solving.model_cells import MODEL_SHEET, Adjustable, ModelCells, Rule
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.cell_formats import CellFormats
from sheetevolve.workbook.number_formats import precisions_between
from sheetevolve.workbook.values import Value, display

_MOST_DECIMALS = 9
_MOST_GROUPS = 100_000
_NO_LIMIT = 1e30  # how Solver's users write infinity

_WHOLE_WITHIN = 1e-9  # a bound such as 0.3/0.1 is meant to be whole

Choices = tuple[Value, ...]


class Layout:
    """In an order or a group a gene is a position among the chromosome's choices, so they may be text."""

    def __init__(self, model: Model, cells: ModelCells, of: Slice, earlier_choices: Mapping[int, Choices]) -> None:
        self._slice, self._model_cells = of, cells
        self.cells = cells.inputs
        self.originals = [*map(of.value, self.cells)]
        count = len(self.cells)
        self._low, self._high = np.full(count, -np.inf), np.full(count, np.inf)
        self._decimals, self._steps, self._firsts = np.zeros(count, int), np.ones(count, int), np.zeros(count, int)
        self._start = np.nan_to_num([as_number(value) for value in self.originals])
        self._start_is_valid = not any(isinstance(value, CellError) for value in self.originals)
        self.choices: dict[int, Choices] = {}
        """By the number of the model's range."""
        formats = CellFormats(of.book) if of.book.precision_as_displayed else None
        parts: list[Chromosome] = []
        choices: list[Choices] = []
        for number, (genes, adjustable) in enumerate(zip(model.genes, cells.ranges)):
            first, size = len(choices), len(adjustable.cells)
            part = Chromosome(genes.kind, first, first + size, width=genes.area.width if size == genes.area.size else 1)
            is_listed = genes.kind is Kind.GROUP and genes.low is not None and genes.high is None
            self._declare_bounds(genes, part, adjustable._replace(lows=[]) if is_listed else adjustable)
            if genes.kind in (Kind.ORDER, Kind.GROUP):
                listed = self._list(genes, adjustable) if is_listed else ()
                self.choices[number] = self._enumerate(genes, part, earlier_choices.get(number), listed)
            if genes.precedence:
                part = self._with_precedence(genes, part, adjustable, self.choices[number])
            part = self._on_grid(genes, part) if genes.step else part
            choices += [self.choices.get(number, ())] * size
            part = self._with_total(genes, part) if genes.kind is Kind.BUDGET else part
            parts += self._as_displayed(part, formats) if formats and not genes.step else [part]
        self.declared = np.array([self._low, self._high])
        self.open_rules = self._tighten(model, parts, cells.rules)
        """The rules that did not become bounds."""
        space = Space(tuple(parts), self._low, self._high, self._start)
        start = np.clip(np.where(space.real, self._start, np.rint(self._start)), space.low, space.high)
        self.space = Space(tuple(parts), self._low, self._high, start)
        bounds = self._low.tolist(), self._high.tolist()
        grid = self._decimals.tolist(), self._steps.tolist(), self._firsts.tolist()
        self.inputs = [*map(Input, self.cells, *bounds, choices, (~space.real).tolist(), *grid)]
        slack = np.where(self._is_on_grid, _WHOLE_WITHIN, model.options.tolerance * np.abs(start))
        self.start_is_valid = self._start_is_valid and bool((np.abs(start - self._start) <= slack).all())
        """Whether the cells as they stand are within their bounds, whole where they must be, and so on."""

    def values(self, candidate: Floats) -> list[Value]:
        """What a candidate puts in the cells."""
        return [item.value(x) for item, x in zip(self.inputs, candidate.tolist())]

    def candidate(self, values: Sequence[Value]) -> Floats:
        """The one that puts these values in the cells."""
        found = [item.choices.index(x) if item.choices else as_number(x) for item, x in zip(self.inputs, values)]
        return np.where(self._is_on_grid, np.rint(self._in_steps(np.array(found), slice(None))), found)

    @property
    def _is_on_grid(self) -> Flags:
        return np.asarray((self._decimals != 0) | (self._steps != 1) | (self._firsts != 0))

    def _in_steps(self, values: Any, genes: slice | int) -> Any:
        return (values * 10.0 ** self._decimals[genes] - self._firsts[genes]) / self._steps[genes]

    def _on_grid(self, genes: Genes, part: Chromosome) -> Chromosome:
        """Counted in whole units of a decimal place, each value is just what typing it would give."""
        own, lows = part.genes, self._low[part.genes].copy()
        numbers = np.append(lows, genes.step)
        fits = (d for d in range(_MOST_DECIMALS + 1) if np.allclose(numbers, numbers.round(d), rtol=1e-13, atol=0))
        decimals = next(fits, None)
        if decimals is None or not np.abs(numbers).max() * 10.0**decimals < 2**53:
            raise UserError(
                f"The step and lower bound of {genes.area} must be numbers of at most {_MOST_DECIMALS} decimals."
            )
        if genes.kind is Kind.INTEGER and decimals:
            raise UserError(f"{genes.area} is integer, so its step must be whole. Make it real instead.")
        self._decimals[own] = decimals
        self._firsts[own], self._steps[own] = np.rint(lows * 10.0**decimals), round(genes.step * 10**decimals)
        self._start[own] = self._in_steps(self._start[own], own)
        self._low[own], self._high[own] = _whole_between(0.0, self._in_steps(self._high[own], own))
        return part._replace(kind=Kind.INTEGER)

    def _list(self, genes: Genes, adjustable: Adjustable) -> list[Value]:
        typed = [x for row in genes.low.rows for x in row] if isinstance(genes.low, ArrayLiteral) else []
        for cell in adjustable.lows:
            if isinstance(self._slice.value(cell), CellError) or not self._is_constant(cell):
                raise UserError(
                    f"{cell}, in the list for {genes.area}, is an error or is adjusted. Make it a fixed value."
                )
        values = {_key(x): x for x in (*typed, *map(self._slice.value, adjustable.lows)) if x is not None and x != ""}
        if len(values) < 2:
            where = self._model_cells.as_typed(adjustable.lows[0]) if adjustable.lows else "it"
            raise UserError(
                f"The list for {genes.area}, from {where}, has no two different values. "
                f"Fill it in, or type it as in {genes.area.address}=E,L,N."
            )
        return [*values.values()]

    def _with_precedence(self, genes: Genes, part: Chromosome, adjustable: Adjustable, choices: Choices) -> Chromosome:
        places = {str(x).lower(): i for i, x in enumerate(choices)}
        cells, pairs = adjustable.precedence, {}
        for row in zip(cells[::2], cells[1::2]):
            names = [str(self._slice.value(cell)).lower() for cell in row if self._slice.value(cell) not in (None, "")]
            for cell, name in zip(row, names if len(names) == 2 else ()):
                if name not in places or len(places) < len(choices):
                    raise UserError(
                        f"{cell} must name just one item of {genes.area}. Check its spelling, and that no item repeats."
                    )
            if len(names) == 2:
                pairs[places[names[0]], places[names[1]]] = row[0]
        try:
            TopologicalSorter({b: [a for a, other in pairs if other == b] for _, b in pairs}).prepare()
        except CycleError as error:
            ring = error.args[1]
            rows = ", ".join(str(pairs[pair]) for pair in pairwise(ring))
            items = " before ".join(display(choices[i]) for i in ring)
            raise UserError(
                f"The precedence goes round in a ring ({rows}): {items}. Take out one of these rows."
            ) from None
        part = part._replace(precedence=tuple(pairs))
        self._start_is_valid &= bool(part.keeps_precedence(self._start[None])[0])
        part.mend(self._start[None])
        return part

    def _as_displayed(self, part: Chromosome, formats: CellFormats) -> list[Chromosome]:
        """With precision as displayed, Excel rounds what is typed. So such a gene counts in its cell's last digit."""
        pieces = []
        for j in range(part.first, part.end) if part.kind in (Kind.REAL, Kind.INTEGER, Kind.BUDGET) else ():
            found = precisions_between(formats.sections(self.cells[j]), self._low[j], self._high[j])
            if part.kind is Kind.INTEGER:  # a whole number is shown as it is, except in thousands or with an exponent
                found = {x if x and (x.decimals < 0 or x.exponent_step) else None for x in found}
            shown = found.pop()
            if found or (shown and (shown.exponent_step or part.kind is Kind.BUDGET)):
                raise UserError(
                    f"Excel would round {self.cells[j]} in a way that the search cannot follow, because the workbook "
                    "sets precision as displayed. Give that cell the General format."
                )
            if shown:
                self._decimals[j], scale = shown.decimals, 10.0**shown.decimals
                self._start[j] *= scale
                self._low[j], self._high[j] = _whole_between(self._low[j] * scale, self._high[j] * scale)
                if self._low[j] > self._high[j]:
                    raise UserError(f"{self.cells[j]} can show no number between its bounds. Give it more decimals.")
            pieces.append(Chromosome(Kind.INTEGER if shown else part.kind, j, j + 1))
        kinds = {piece.kind for piece in pieces}
        return pieces if len(kinds) > 1 else [part._replace(kind=kinds.pop() if kinds else part.kind)]

    def _bound(self, cell: Cell, genes: Genes, absent: float) -> float:
        value = self._slice.value(cell)
        name = f"A bound of {genes.area}" if cell.sheet == MODEL_SHEET else f"{cell}, a bound of {genes.area},"
        if self._slice.dependencies.evolves(cell) and self._slice.dependencies.by_cell.surely_evolves(cell):
            raise UserError(f"{name} depends on adjustable cells. Make it a constraint instead.")
        if cell in self._slice.baseline.failures:
            raise UserError(f"{name} has no value that we can calculate. Open the workbook in Excel, and save it.")
        if math.isnan(number := as_number(value)):
            raise UserError(f"{name} is {display(value)}. Make it a number.")
        return absent if value is None or number * math.copysign(1, absent) >= _NO_LIMIT else number

    def _declare_bounds(self, genes: Genes, part: Chromosome, adjustable: Adjustable) -> None:
        lows, highs = adjustable.lows, adjustable.highs
        low, high = self._low[part.genes], self._high[part.genes]
        bound = cache(lambda cell, absent: self._bound(cell, genes, absent))
        low[:] = [bound(cell, -math.inf) for cell in lows] or (
            0 if genes.kind in (Kind.BINARY, Kind.BUDGET) else -math.inf
        )
        high[:] = [bound(cell, math.inf) for cell in highs] or (1 if genes.kind is Kind.BINARY else math.inf)
        for cell, least, most in zip(self.cells[part.genes], low, high):
            if least > most:
                raise UserError(reversed_bounds(str(cell), least, most))
        if genes.kind not in (Kind.REAL, Kind.BUDGET):
            low[:], high[:] = _whole_between(low, high)
            if (low > high).any():
                cell = self.cells[part.first + int((low > high).argmax())]
                raise UserError(f"No whole number lies between the bounds of {cell}. Widen them, or make it real.")

    def _enumerate(self, genes: Genes, part: Chromosome, earlier: Choices | None, listed: Sequence[Value]) -> Choices:
        found = self.originals[part.genes]
        choices: list[Value]
        if listed:
            choices = [*listed]
        elif genes.low is not None:
            low, high = self._low[part.first], self._high[part.first]
            if not high - low < _MOST_GROUPS or (genes.kind is Kind.ORDER and high - low + 1 != part.size):
                raise UserError(
                    f"{genes.area} has {part.size} cells, so the numbers {low:g} to {high:g} do not suit it. "
                    "Change its bounds."
                )
            choices = np.arange(low, high + 1).tolist()
        else:
            for cell, value in zip(self.cells[part.genes], found):
                if isinstance(value, CellError) or (value is None and genes.kind is Kind.ORDER):
                    raise UserError(
                        f"{cell} is {display(value)}. "
                        f"Put the values to arrange in {genes.area}, or give bounds such as =1..{part.size}."
                    )
            # A run may leave a value unused, and that must not take it away from the next run.
            distinct = {_key(x): x for x in earlier or (*genes.choices, *found) if x is not None}
            choices = sorted(found if genes.kind is Kind.ORDER else distinct.values(), key=_key)
            if len(set(map(_key, choices))) < 2:
                raise UserError(
                    f"{genes.area} holds no two different values. "
                    "Type in each value that a cell may take, or give bounds such as =1..6."
                )
        places: dict[object, list[int]] = {}
        for place, value in reversed(list(enumerate(choices))):
            places.setdefault(_key(value), []).append(place)
        spots = [places.get(_key(value), []) for value in found]
        start = [(spot.pop() if genes.kind is Kind.ORDER else spot[0]) if spot else -1 for spot in spots]
        if -1 in start:
            self._start_is_valid = False
            start = list(range(part.size)) if genes.kind is Kind.ORDER else [max(0, place) for place in start]
        self._start[part.genes], self._low[part.genes], self._high[part.genes] = start, 0, len(choices) - 1
        return tuple(choices)

    def _with_total(self, genes: Genes, part: Chromosome) -> Chromosome:
        total = float(f"{self._start[part.genes].sum():.12g}")
        low, high = self._low[part.genes], self._high[part.genes]
        if not low.sum() < total <= high.sum() + 1e-12 * abs(total):
            raise UserError(
                f"{genes.area} is a budget, so it keeps its present sum of {total:g}, and its bounds leave no room "
                "for that. "
                "Type in values that have the sum you want."
            )
        if np.isfinite(low).all():
            high[:] = np.where(np.isinf(high), total - (low.sum() - low), high)
        return part._replace(total=total)

    def _tighten(self, model: Model, parts: Sequence[Chromosome], rules: Sequence[Rule]) -> list[Rule]:
        """A hard constraint between a gene and a constant is a bound."""
        kinds = [part.kind for part in parts for _ in range(part.size)]
        column = {cell: j for j, cell in enumerate(self.cells) if kinds[j] in (Kind.REAL, Kind.INTEGER, Kind.BINARY)}
        bounds = {rule: bound for rule in rules if (bound := self._as_bound(rule, column))}
        # Solver keeps a cell at 0 or more, unless it stands on the left with a plain number or cell as its floor.
        has_floor = {
            j
            for rule, (j, low, _) in bounds.items()
            if low > -math.inf and rule.left == self.cells[j] and self._model_cells.is_plain(rule.right)
        }
        non_negative = [x.non_negative for x, found in zip(model.genes, self._model_cells.ranges) for _ in found.cells]
        for j in np.flatnonzero(non_negative).tolist():
            if j not in has_floor and self._low[j] == -math.inf and self._high[j] >= 0:
                self._low[j] = 0.0
        self.own_bounds = self._low.copy(), self._high.copy()
        """Without those that stand for a constraint."""
        absorbed = set()
        for rule, (j, low, high) in bounds.items():
            if kinds[j] is not Kind.REAL:
                low, high = _whole_between(low, high)
            low, high = max(low, self._low[j]), min(high, self._high[j])
            if low <= high:  # else it stays a constraint, and is reported as missed
                self._low[j], self._high[j] = low, high
                absorbed.add(rule)
        return [rule for rule in rules if rule not in absorbed]

    def _is_constant(self, cell: Cell) -> bool:
        return not self._slice.varies(cell) and cell not in self._slice.baseline.failures

    def _as_bound(self, rule: Rule, column: Mapping[Cell, int]) -> tuple[int, float, float] | None:
        relation = rule.constraint.relation
        for gene, other, upper in ((rule.left, rule.right, "<="), (rule.right, rule.left, ">=")):
            if rule.hard and gene in column and self._is_constant(other):
                limit = self._in_steps(as_number(self._slice.value(other)), column[gene])
                if not math.isnan(limit):
                    return (
                        column[gene],
                        -math.inf if relation == upper else limit,
                        limit if relation in (upper, "=") else math.inf,
                    )
        return None


def _whole_between(low: Any, high: Any) -> tuple[Any, Any]:
    """For numbers or arrays."""
    return np.ceil(low - _WHOLE_WITHIN), np.floor(high + _WHOLE_WITHIN)


def _key(value: Value) -> tuple[str, float | str]:
    return type(value).__name__, value if isinstance(value, float | str) else str(value)
