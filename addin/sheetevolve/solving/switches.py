"""The columns and rows that state IF, MIN, MAX, INT, tables and curves to a solver.

Each such value gets a column. Its defining rows are added last, and only on the side from which the rest
of the program pushes it, so a MAX that is minimised needs no binary (Williams, Model Building in
Mathematical Programming).
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sheetevolve.formulation.space import Chromosome, Floats, Kind, Space
from sheetevolve.graph.primitives import PRIMITIVES, Op
from sheetevolve.graph.ranges import ANYTHING, always
from sheetevolve.search.protocol import Curve, Row

MOST_VALUES = 256
"""A whole number with at most so many values may have a binary for each."""
_SAFE_SPAN = 1e6  # beyond this, a switch that is off within the solver's tolerance still lets an amount through
_STRICT = 1e-6  # by how much a real must exceed another to be greater


class Unsuited(Exception):
    """The model has something that no solver takes, or is too large for this to pay."""


class NeedsBounds(Exception):
    """A switch governs an amount that has no limit."""


@dataclass(frozen=True)
class Sum:
    terms: dict[int, float]
    constant: float = 0.0

    def __add__(self, other: "Sum | float") -> "Sum":
        if not isinstance(other, Sum):
            return Sum(self.terms, self.constant + other)
        terms = dict(self.terms)
        for column, weight in other.terms.items():
            terms[column] = terms.get(column, 0.0) + weight
            if not terms[column]:
                del terms[column]
        return Sum(terms, self.constant + other.constant)

    def __mul__(self, factor: float) -> "Sum":
        return Sum({j: weight * factor for j, weight in self.terms.items() if factor}, self.constant * factor)

    def __neg__(self) -> "Sum":
        return self * -1.0

    def __sub__(self, other: "Sum | float") -> "Sum":
        return self + -other

    def multiple_of(self, other: "Sum") -> float:
        """The factor that turns the other into this, or 0."""
        if self.terms.keys() != other.terms.keys():
            return 0.0
        pairs = [(weight, other.terms[j]) for j, weight in self.terms.items()] + [(self.constant, other.constant)]
        factor = pairs[0][0] / pairs[0][1]
        return factor * all(math.isclose(mine, factor * theirs, rel_tol=1e-12) for mine, theirs in pairs)


def weighted(sums: Sequence[Sum], weights: Iterable[float]) -> Sum:
    terms: dict[int, float] = {}
    constant = 0.0
    for part, factor in zip(sums, map(float, weights)):
        constant += part.constant * factor
        for column, weight in part.terms.items():
            terms[column] = terms.get(column, 0.0) + weight * factor
    return Sum({column: weight for column, weight in terms.items() if weight}, constant)


_Definition = Callable[[], Iterable[Sum]]
"""Gives sums that must be at most 0."""


class Columns:
    def __init__(self, space: Space, low: Floats, high: Floats) -> None:
        self._space = space
        self._low: list[float] = low.tolist()
        self._high: list[float] = high.tolist()
        self._whole: list[bool] = (~space.real).tolist()
        self._kinds: list[Kind] = []
        self._definitions: list[tuple[int, _Definition, _Definition]] = []
        """A column, what holds it up, and what holds it down."""
        self._flags: dict[tuple[frozenset[tuple[int, float]], float], Sum] = {}
        self._tested: dict[int, Sum] = {}
        """By a flag's column, the sum that it says is positive."""
        self._widest = 0.0
        self._equations: list[Sum] = []
        self._choices: dict[tuple[frozenset[tuple[int, float]], float], dict[int, Sum]] = {}
        self._families: dict[int, int] = {}
        """By a flag's column, a number that it shares with the flags for the other values of its sum."""
        self.choice_count = 0
        self.curves: dict[int, Curve] = {}
        self.is_exact = True

    @property
    def switch_count(self) -> int:
        return self._kinds.count(Kind.INTEGER) - self.choice_count

    @property
    def is_well_scaled(self) -> bool:
        return self._widest <= _SAFE_SPAN

    def rows_for(self, cost: Sum, gaps: Iterable[tuple[Sum, bool]]) -> list[Row]:
        """Those of the gaps, each with whether it must be just 0, and then those that define the columns."""
        rows: list[Row] = []
        pushes = {(j, weight > 0) for j, weight in cost.terms.items()}

        def require(gap: Sum, equality: bool = False) -> None:
            rows.append((gap.terms, -gap.constant if equality else -math.inf, -gap.constant, math.inf))
            pushes.update((j, down) for j, w in gap.terms.items() for down in (w > 0, (w > 0) != equality))

        for gap, is_equality in (*gaps, *((gap, True) for gap in self._equations)):
            require(gap, is_equality)
        for column, from_below, from_above in reversed(self._definitions):
            if column in self.curves and not pushes.isdisjoint({(column, True), (column, False)}):
                pushes.update(
                    (j, down) for terms, _ in self.curves[column].operands for j in terms for down in (True, False)
                )
            for define in [from_below] * ((column, True) in pushes) + [from_above] * ((column, False) in pushes):
                for gap in define():
                    require(gap)
        return rows

    def space(self) -> Space:
        low, high = np.array(self._low), np.array(self._high)
        added = (Chromosome(kind, j, j + 1) for j, kind in enumerate(self._kinds, self._space.size))
        return Space((*self._space.chromosomes, *added), low, high, np.clip(0.0, low, high))

    def choices(self, a: Sum) -> dict[int, Sum]:
        """For each value of a whole sum, 1 where it has that value."""
        key, (least, most) = (frozenset(a.terms.items()), a.constant), self.span(a)
        if not (self._is_whole(a) and most - least < MOST_VALUES):
            raise Unsuited
        if key not in self._choices:
            values = range(math.ceil(least), math.floor(most) + 1)
            flags = [-a + most, a - least] if len(values) == 2 else [self._column(Kind.INTEGER, 0, 1) for _ in values]
            if len(values) != 2:
                self._equations += [weighted(flags, [1.0] * len(flags)) - 1, weighted(flags, values) - a]
                self.choice_count += len(flags)
                self._families.update({min(flag.terms): len(self._choices) for flag in flags})
            self._choices[key] = dict(zip(values, flags))
        return self._choices[key]

    def of_pair(self, first: list[Sum], second: list[Sum], table: Floats) -> Sum:
        """The table's entry, by the flags of its row and its column."""
        least, most = float(table.min()), float(table.max())
        y = self._column(Kind.REAL, least, most, not (table % 1).any())

        def beyond(sign: int, edge: float) -> list[Sum]:
            reaches = ((flag, sign * (row - edge)) for flag, row in zip(first, table))
            return [
                weighted(second, x) + (flag - 1) * float(x.max()) - (y - edge) * sign for flag, x in reaches if x.any()
            ]

        return self._define(y, lambda: beyond(1, least), lambda: beyond(-1, most))

    def curve(self, op: Op, *operands: Sum) -> Sum:
        ranges = [*map(self.span, operands), *[ANYTHING] * (op is Op.POWER)]
        low, high = (PRIMITIVES[op].interval or always(*ANYTHING))(*ranges)
        y = self._column(
            Kind.REAL,
            *((low, high) if low <= high else ANYTHING),
            whole=op is Op.MULTIPLY and all(map(self._is_whole, operands)),
        )
        self.curves[min(y.terms)] = Curve(op, tuple((x.terms, x.constant) for x in operands))
        return self._define(y, list, list)

    def span(self, a: Sum) -> tuple[float, float]:
        families: dict[int, list[float]] = {}
        for j in a.terms.keys() & self._families.keys():
            families.setdefault(self._families[j], [0.0]).append(a.terms[j])
        ends = [sorted((w * self._low[j], w * self._high[j])) for j, w in a.terms.items() if j not in self._families]
        ends += [[min(weights), max(weights)] for weights in families.values()]  # only one flag of each is 1
        return a.constant + sum(low for low, _ in ends), a.constant + sum(high for _, high in ends)

    def _most(self, a: Sum) -> float:
        """The big M of a row that a switch turns off."""
        if math.isinf(most := self.span(a)[1]):
            raise NeedsBounds
        self._widest = max(self._widest, abs(most))
        return most

    def _is_whole(self, a: Sum) -> bool:
        return a.constant % 1 == 0 and all(self._whole[j] and weight % 1 == 0 for j, weight in a.terms.items())

    def _column(self, kind: Kind, low: float, high: float, whole: bool = True) -> Sum:
        self._kinds.append(kind)
        self._low.append(low)
        self._high.append(high)
        self._whole.append(whole)
        return Sum({len(self._low) - 1: 1.0})

    def _define(self, column: Sum, from_below: _Definition, from_above: _Definition) -> Sum:
        self._definitions.append((min(column.terms), from_below, from_above))
        return column

    def greater(self, a: Sum, b: Sum) -> Sum:
        least, most = self.span(a - b)
        if least >= 0 or most <= 0:
            return a if least >= 0 else b
        low, high = map(max, self.span(a), self.span(b))
        y = self._column(Kind.REAL, low, high, self._is_whole(a) and self._is_whole(b))

        def from_above() -> list[Sum]:
            takes_b = self._column(Kind.INTEGER, 0, 1)
            return [y - a - takes_b * self._most(b - a), y - b + (takes_b - 1) * self._most(a - b)]

        return self._define(y, lambda: [a - y, b - y], from_above)

    def is_positive(self, a: Sum) -> Sum:
        (least, most), whole = self.span(a), self._is_whole(a)
        if least > 0 or most <= 0:
            return Sum({}, float(least > 0))
        if whole and (least, most) == (0, 1):
            return a
        key, step = (
            (frozenset(a.terms.items()), a.constant),
            1.0 if whole else _STRICT * max(min(1.0, most - least), abs(a.constant)),
        )
        if key not in self._flags:
            y = self._flags[key] = self._column(Kind.INTEGER, 0, 1)
            self._tested[min(y.terms)] = a

            def from_above() -> list[Sum]:
                self.is_exact &= whole
                return [-a + step + (y - 1) * self._most(-a + step)]

            self._define(y, lambda: [a - y * self._most(a)], from_above)
        return self._flags[key]

    def is_not_zero(self, a: Sum) -> Sum:
        return self.is_positive(a) + self.is_positive(-a)

    def switched(self, flag: Sum, a: Sum) -> Sum:
        """`a` where the flag is 1, and 0 where it is 0 (McCormick, 1976)."""
        if not flag.terms or not a.terms:
            return flag * a.constant if flag.terms else a * flag.constant
        (column, weight), *others = flag.terms.items()
        if not others and column in self._tested and (slope := a.multiple_of(self._tested[column])):
            # The branches meet, as in IF(stock>0, 2*stock, -7*stock), so this is a MAX.
            return a * flag.constant + self.greater(self._tested[column], Sum({})) * (slope * weight)
        least, most = self.span(a)
        y = self._column(Kind.REAL, min(least, 0.0), max(most, 0.0), self._is_whole(a))
        return self._define(
            y,
            lambda: [-y - flag * self._most(-a), a - y + (flag - 1) * self._most(a)],
            lambda: [y - flag * self._most(a), y - a + (flag - 1) * self._most(-a)],
        )

    def product(self, a: Sum, b: Sum) -> Sum:
        """It is linear if one factor is a constant, or is made of a few columns that are 0 or 1."""
        if not (a.terms and b.terms):
            return a * b.constant if a.terms else b * a.constant
        if a is b:
            return self.curve(Op.POWER, a, Sum({}, 2.0))
        for factor, other in sorted(((a, b), (b, a)), key=lambda pair: len(pair[0].terms)):
            are_flags = all(self._whole[j] and self._low[j] >= 0 and self._high[j] <= 1 for j in factor.terms)
            is_bounded = max(map(abs, self.span(other))) <= _SAFE_SPAN
            if (
                len(factor.terms) <= 4
                and are_flags
                and (is_bounded or not self.curves)
                and self.curves.keys().isdisjoint(other.terms)
            ):
                parts = (self.switched(Sum({j: 1.0}), other) * weight for j, weight in factor.terms.items())
                return sum(parts, other * factor.constant)
        return self.curve(Op.MULTIPLY, a, b)

    def rounded_down(self, a: Sum) -> Sum:
        if self._is_whole(a):
            return a
        # A whole number divided by another cannot come nearer to the next whole number than one part.
        parts = round(1 / min(map(abs, a.terms.values()), default=1.0))
        scaled = a * parts
        is_fraction = 0 < parts < 1 / _STRICT and self._is_whole(
            Sum({j: round(w, 12) for j, w in scaled.terms.items()}, round(scaled.constant, 12))
        )
        self.is_exact &= is_fraction
        margin = 0.5 / parts if is_fraction else _STRICT
        y = self._column(Kind.INTEGER, *np.floor(np.add(self.span(a), (0.0, 1e-9))).tolist())
        return self._define(y, lambda: [a - y - (1 - margin)], lambda: [y - a])
