"""A model's cells laid out for the search: genes in one row, and every value that it reads in another."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import Expression, Literal, Reference
from sheetevolve.lowering.cells import Input
from sheetevolve.lowering.scalar import plain_number
from sheetevolve.model.definition import Constraint, Genes, Model, Priority
from sheetevolve.model.validation import reversed_bounds
from sheetevolve.search.space import Chromosome, Floats, Kind, Space
from sheetevolve.solving.baseline import Baseline
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value, display

_MODEL_SHEET = "the model's own formulas"
_MOST_GROUPS = 100_000
_NO_LIMIT = 1e30  # how Solver's users write infinity

Choices = tuple[Value, ...]


class Rule(NamedTuple):
    """One cell's worth of a constraint."""

    left: Cell
    right: Cell
    constraint: Constraint
    left_text: str
    right_text: str

    @property
    def hard(self) -> bool:
        return self.constraint.priority is Priority.HARD


class ModelCells:
    """Gives every side of a constraint, and every bound, a cell: its own, or one on a sheet of ours."""

    def __init__(self, model: Model, references: References) -> None:
        self._references = references
        self._made: dict[Expression, Cell] = {}
        self.extra: dict[Cell, str | float] = {}
        self.inputs = [cell for genes in model.genes for cell in genes.area.cells()]
        self.bounds = [
            [self._cells(bound, genes.area.size) for bound in (genes.low, genes.high)] for genes in model.genes
        ]
        self.rules: list[Rule] = []
        for constraint in model.constraints:
            left, right = references.items(constraint.left), references.items(constraint.right)
            for a, b in zip(
                left * len(right) if len(left) == 1 else left, right * len(left) if len(right) == 1 else right
            ):
                self.rules.append(
                    Rule(self._cell(a), self._cell(b), constraint, references.show(a), references.show(b))
                )
        sides = (side for rule in self.rules for side in (rule.left, rule.right))
        self.outputs = list(dict.fromkeys([*(goal.cell for goal in model.goals), *sides]))

    def no_number(self, cell: Cell, value: Value) -> UserError:
        """For a cell of ours, which the user knows only by what was typed."""
        typed = next(self._references.show(item) for item, made in self._made.items() if made == cell)
        if isinstance(value, str):
            return UserError(f"The model compares the text {typed}. Compare numbers, as in IF(B5={typed},1,0)=1.")
        return UserError(f"{typed} in the model gives {display(value)}. Check its spelling, or put it in a cell.")

    def _cells(self, bound: Expression | None, count: int) -> list[Cell]:
        cells = [] if bound is None else [self._cell(item) for item in self._references.items(bound)]
        return cells * count if len(cells) == 1 else cells

    def _cell(self, item: Expression) -> Cell:
        if isinstance(item, Reference):
            return item.area(item.sheet or "", self._references.home).first
        if item not in self._made:
            cell = self._made[item] = Cell(_MODEL_SHEET, len(self._made) + 1, 1)
            self.extra[cell] = (
                item.value if isinstance(item, Literal) and type(item.value) is float else formula_text(item)
            )
        return self._made[item]


def as_number(value: Value) -> float:
    """As a goal or constraint reads a cell: blank is 0, TRUE is 1, and errors and words are NaN."""
    if isinstance(value, str):
        return math.nan if (number := plain_number(value)) is None else number
    return math.nan if isinstance(value, CellError) else float(value or 0)


class Layout:
    """In an order or a group a gene is a position among the chromosome's choices, so they may be text."""

    def __init__(
        self, model: Model, cells: ModelCells, baseline: Baseline, earlier_choices: Mapping[int, Choices]
    ) -> None:
        self._baseline, self._tolerance = baseline, model.options.tolerance
        self.cells = cells.inputs
        self.originals = [baseline.book.values.get(cell) for cell in self.cells]
        count = len(self.cells)
        self._low, self._high = np.full(count, -np.inf), np.full(count, np.inf)
        self._start = np.nan_to_num([as_number(value) for value in self.originals])
        self._start_is_valid = not any(isinstance(value, CellError) for value in self.originals)
        self.choices: dict[int, Choices] = {}
        """By the chromosome's number."""
        parts: list[Chromosome] = []
        for number, (genes, (lows, highs)) in enumerate(zip(model.genes, cells.bounds)):
            first = parts[-1].end if parts else 0
            part = Chromosome(genes.kind, first, first + genes.area.size, width=genes.area.width)
            self._declare_bounds(genes, part, lows, highs)
            if genes.kind in (Kind.ORDER, Kind.GROUP):
                self.choices[number] = self._enumerate(genes, part, earlier_choices.get(number))
            parts.append(self._with_total(genes, part) if genes.kind is Kind.BUDGET else part)
        self.declared = np.array([self._low, self._high])
        self.open_rules = self._tighten(model, parts, cells.rules)
        """The rules that did not become bounds."""
        space = Space(tuple(parts), self._low, self._high, self._start)
        start = np.clip(np.where(space.real, self._start, np.rint(self._start)), space.low, space.high)
        slack = self._tolerance * np.maximum(1, np.abs(start))
        self.start_is_valid = self._start_is_valid and bool((np.abs(start - self._start) <= slack).all())
        """Whether the cells as they stand are within their bounds, whole where they must be, and so on."""
        self.space = Space(tuple(parts), self._low, self._high, start)
        self._choices = [self.choices.get(n, ()) for n, part in enumerate(parts) for _ in range(part.size)]

    def inputs(self) -> list[Input]:
        return [
            *map(
                Input,
                self.cells,
                self.space.low.tolist(),
                self.space.high.tolist(),
                self._choices,
                (~self.space.real).tolist(),
            )
        ]

    def values(self, candidate: Floats) -> list[Value]:
        """What a candidate puts in the cells."""
        return [choices[int(x)] if choices else x + 0.0 for x, choices in zip(candidate.tolist(), self._choices)]

    def genes_of(self, values: Sequence[Value]) -> list[float]:
        """A candidate that puts these values in the cells."""
        return [choices.index(x) if choices else as_number(x) for x, choices in zip(values, self._choices)]

    def _bound(self, cell: Cell, genes: Genes, absent: float) -> float:
        value = self._baseline.book.values.get(cell)
        name = f"A bound of {genes.area}" if cell.sheet == _MODEL_SHEET else f"{cell}, a bound of {genes.area},"
        if self._baseline.dependencies.surely_evolves(cell):
            raise UserError(f"{name} depends on adjustable cells. Make it a constraint instead.")
        if math.isnan(number := as_number(value)):
            raise UserError(f"{name} is {display(value)}. Make it a number.")
        return absent if value is None or number * math.copysign(1, absent) >= _NO_LIMIT else number

    def _declare_bounds(self, genes: Genes, part: Chromosome, lows: list[Cell], highs: list[Cell]) -> None:
        low, high = self._low[part.genes], self._high[part.genes]
        low[:] = [self._bound(cell, genes, -math.inf) for cell in lows] or (
            0 if genes.kind in (Kind.BINARY, Kind.BUDGET) else -math.inf
        )
        high[:] = [self._bound(cell, genes, math.inf) for cell in highs] or (
            1 if genes.kind is Kind.BINARY else math.inf
        )
        for cell, least, most in zip(self.cells[part.genes], low, high):
            if least > most:
                raise UserError(reversed_bounds(str(cell), least, most))
        if genes.kind not in (Kind.REAL, Kind.BUDGET):
            low[:], high[:] = np.ceil(low - 1e-9), np.floor(high + 1e-9)
            if (low > high).any():
                cell = self.cells[part.first + int((low > high).argmax())]
                raise UserError(f"No whole number lies between the bounds of {cell}. Widen them, or make it real.")

    def _enumerate(self, genes: Genes, part: Chromosome, earlier: Choices | None) -> Choices:
        found = self.originals[part.genes]
        choices: list[Value]
        if genes.low is not None:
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
            # A run may leave a group unused, and that must not take it away from the next run.
            pool = (
                found if genes.kind is Kind.ORDER else {_key(x): x for x in earlier or found if x is not None}.values()
            )
            choices = sorted(pool, key=_key)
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
        if not low.sum() - 1e-9 < total < high.sum() + 1e-9 or total == low.sum():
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
        has_floor = {j for j, low, _ in bounds.values() if low > -math.inf}
        for genes, part in zip(model.genes, parts):
            for j in range(part.first, part.end):
                if genes.non_negative and j not in has_floor and self._low[j] == -math.inf and self._high[j] >= 0:
                    self._low[j] = 0.0
        absorbed = set()
        for rule, (j, low, high) in bounds.items():
            if kinds[j] is not Kind.REAL:
                low, high = np.ceil(low - 1e-9), np.floor(high + 1e-9)
            low, high = max(low, self._low[j]), min(high, self._high[j])
            if low <= high:  # else it stays a constraint, and is reported as missed
                self._low[j], self._high[j] = low, high
                absorbed.add(rule)
        return [rule for rule in rules if rule not in absorbed]

    def _as_bound(self, rule: Rule, column: Mapping[Cell, int]) -> tuple[int, float, float] | None:
        relation = rule.constraint.relation
        for gene, other, upper in ((rule.left, rule.right, "<="), (rule.right, rule.left, ">=")):
            if rule.hard and gene in column and not self._baseline.dependencies.evolves(other):
                limit = as_number(self._baseline.book.values.get(other))
                if not math.isnan(limit):
                    return (
                        column[gene],
                        -math.inf if relation == upper else limit,
                        limit if relation in (upper, "=") else math.inf,
                    )
        return None


def _key(value: Value) -> tuple[str, float | str]:
    return type(value).__name__, value if isinstance(value, float | str) else str(value)
