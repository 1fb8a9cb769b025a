"""The constraints that keep their meaning. Each defines one variable as a function of linear operands."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from typing import ClassVar

import numpy as np

from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.space import Floats
from sheetevolve.graph import ranges
from sheetevolve.graph.primitives import PRIMITIVES, Op, call_special
from sheetevolve.graph.ranges import ANYTHING, Interval

RISES, FALLS, EITHER = 1, -1, 0
"""How a value moves as one of its operands rises."""
_DIFFERENCE_STEP = 6e-6  # the cube root of the rounding error, which is best for central differences


class Curvature(Flag):
    NEITHER = 0
    CONVEX = auto()
    CONCAVE = auto()


@dataclass(frozen=True, slots=True)
class Definition(ABC):
    """The methods take one number, or one interval, for each operand."""

    operands: tuple[Linear, ...]
    jumps: ClassVar[bool] = False
    """Whether it is constant between its jumps."""

    @abstractmethod
    def value(self, values: Sequence[float]) -> float:
        """NaN for an error."""

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return ranges.around(*spans)

    def slopes(self, values: Sequence[float]) -> Mapping[int, float]:
        """The derivatives that are not 0, by the operand's place."""
        return {}

    def directions(self, spans: Sequence[Interval]) -> Sequence[int]:
        return [RISES] * len(spans)

    def curvature(self, spans: Sequence[Interval]) -> Curvature:
        return Curvature.NEITHER


def _sign(span: Interval) -> int:
    return RISES if span[0] >= 0 else FALLS if span[1] <= 0 else EITHER


@dataclass(frozen=True, slots=True)
class Balance(Definition):
    """Its one operand. A sum that several formulas read has a variable, so that a running balance stays sparse."""

    def value(self, values: Sequence[float]) -> float:
        return values[0]

    def slopes(self, values: Sequence[float]) -> Mapping[int, float]:
        return {0: 1.0}

    def curvature(self, spans: Sequence[Interval]) -> Curvature:
        return Curvature.CONVEX | Curvature.CONCAVE


@dataclass(frozen=True, slots=True)
class Greatest(Definition):
    """MAX; and, with signs changed, MIN, ABS, AND and OR."""

    def value(self, values: Sequence[float]) -> float:
        return max(values)

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return max(low for low, _ in spans), max(high for _, high in spans)

    def slopes(self, values: Sequence[float]) -> Mapping[int, float]:
        return {max(range(len(values)), key=values.__getitem__): 1.0}

    def curvature(self, spans: Sequence[Interval]) -> Curvature:
        return Curvature.CONVEX


@dataclass(frozen=True, slots=True)
class Positive(Definition):
    """A flag: 1 if its operand is above 0, and otherwise 0."""

    jumps: ClassVar[bool] = True

    def value(self, values: Sequence[float]) -> float:
        return float(values[0] > 0)

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return 0.0, 1.0


@dataclass(frozen=True, slots=True)
class Floor(Definition):
    jumps: ClassVar[bool] = True

    def value(self, values: Sequence[float]) -> float:
        return _folded(Op.INT, values[0])

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return ranges.rounded_down(spans[0])


@dataclass(frozen=True, slots=True)
class Choice(Definition):
    """Its operands are a flag, the value where that is 1, and the value where it is 0."""

    def value(self, values: Sequence[float]) -> float:
        return values[1] if values[0] > 0.5 else values[2]

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return ranges.around_others(*spans)

    def slopes(self, values: Sequence[float]) -> Mapping[int, float]:
        return {1 if values[0] > 0.5 else 2: 1.0}

    def directions(self, spans: Sequence[Interval]) -> Sequence[int]:
        return _sign(ranges.subtract(spans[1], spans[2])), RISES, RISES


@dataclass(frozen=True, slots=True)
class Lookup(Definition):
    """Its operands are a whole position from 0, which lies within the list, and then the list's items."""

    def value(self, values: Sequence[float]) -> float:
        return values[self._place(values)]

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return ranges.around_others(*spans)

    def slopes(self, values: Sequence[float]) -> Mapping[int, float]:
        return {self._place(values): 1.0}

    def directions(self, spans: Sequence[Interval]) -> Sequence[int]:
        return EITHER, *[RISES] * (len(spans) - 1)

    def _place(self, values: Sequence[float]) -> int:
        return 1 + round(min(max(0.0, values[0]), len(values) - 2))


@dataclass(frozen=True, slots=True, eq=False)
class Table(Definition):
    """Any function of two whole operands that have few values. Each counts from 0."""

    entries: Floats
    jumps: ClassVar[bool] = True

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Table) and self.operands == other.operands and np.array_equal(self.entries, other.entries)
        )

    def __hash__(self) -> int:
        return hash((self.operands, self.entries.tobytes()))

    def value(self, values: Sequence[float]) -> float:
        return float(self.entries[tuple(round(min(max(0.0, x), n - 1)) for x, n in zip(values, self.entries.shape))])

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return float(self.entries.min()), float(self.entries.max())

    def directions(self, spans: Sequence[Interval]) -> Sequence[int]:
        return [EITHER] * len(spans)


@dataclass(frozen=True, slots=True)
class Count(Definition):
    """COUNTIF and SUMIFS over whole genes: the sum of the weights of the operands that lie within their runs.

    Each operand is one gene, and each weight is above 0. A gene may come several times, with runs that are disjoint.
    So this is also any function of one gene, less its least value.
    """

    lows: tuple[float, ...]
    highs: tuple[float, ...]
    weights: tuple[float, ...]
    jumps: ClassVar[bool] = True

    @property
    def genes(self) -> list[int]:
        return [j for operand in self.operands for j in operand.terms]

    def value(self, values: Sequence[float]) -> float:
        runs = zip(values, self.lows, self.highs, self.weights)
        return sum((weight for x, low, high, weight in runs if low - 0.5 <= x < high + 0.5), 0.0)

    def interval(self, spans: Sequence[Interval]) -> Interval:
        least, most = 0.0, dict[int, float]()
        for j, (first, last), low, high, weight in zip(self.genes, spans, self.lows, self.highs, self.weights):
            if low <= last and first <= high:
                most[j] = max(most.get(j, 0.0), weight)
                least += weight if low <= first and last <= high else 0.0
        return least, sum(most.values(), 0.0)

    def directions(self, spans: Sequence[Interval]) -> Sequence[int]:
        return [EITHER] * len(spans)


@dataclass(frozen=True, slots=True)
class Peak(Definition):
    """A shared resource: the greatest load in any period, or `least` if that is more.

    Each operand is the whole period in which a task starts. It adds its demand to the load for its duration.
    """

    durations: tuple[int, ...]
    demands: tuple[float, ...]
    base_loads: tuple[float, ...]
    """Of each period from 0, with no task. It is minus the capacity, or minus infinity if that has no limit."""
    least: float
    jumps: ClassVar[bool] = True

    def most_loads(self, spans: Sequence[Interval]) -> Floats:
        """Of the tasks alone in each period, if they may start anywhere within these intervals."""
        loads = np.zeros(len(self.base_loads))
        for (first, last), duration, demand in zip(spans, self.durations, self.demands):
            loads[max(round(first), 0) : max(round(last) + duration, 0)] += demand
        return loads

    def value(self, values: Sequence[float]) -> float:
        return self.interval([(x, x) for x in values])[1]

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return self.least, max(self.least, float((self.most_loads(spans) + self.base_loads).max()))

    def directions(self, spans: Sequence[Interval]) -> Sequence[int]:
        return [EITHER] * len(spans)


@dataclass(frozen=True, slots=True)
class Ranked(Definition):
    """One of its operands in rising order, as SMALL, LARGE and PERCENTILE take them."""

    rank: int
    """From 0."""

    def value(self, values: Sequence[float]) -> float:
        return sorted(values)[self.rank]

    def slopes(self, values: Sequence[float]) -> Mapping[int, float]:
        return {int(np.argsort(values)[self.rank]): 1.0}


@dataclass(frozen=True, slots=True)
class Tail(Definition):
    """The sum of the `count` greatest operands."""

    count: int

    def value(self, values: Sequence[float]) -> float:
        return sum(sorted(values)[-self.count :])

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return self.value([low for low, _ in spans]), self.value([high for _, high in spans])

    def slopes(self, values: Sequence[float]) -> Mapping[int, float]:
        return dict.fromkeys(np.argsort(values)[-self.count :].tolist(), 1.0)

    def curvature(self, spans: Sequence[Interval]) -> Curvature:
        return Curvature.CONVEX


@dataclass(frozen=True, slots=True)
class Product(Definition):
    @property
    def is_square(self) -> bool:
        return self.operands[0] == self.operands[1]

    def value(self, values: Sequence[float]) -> float:
        return values[0] * values[1]

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return ranges.multiply(*(map(ranges.absolute, spans) if self.is_square else spans))

    def slopes(self, values: Sequence[float]) -> Mapping[int, float]:
        return {0: values[1], 1: values[0]}

    def directions(self, spans: Sequence[Interval]) -> Sequence[int]:
        return _sign(spans[1]), _sign(spans[0])

    def curvature(self, spans: Sequence[Interval]) -> Curvature:
        return Curvature.CONVEX if self.is_square else Curvature.NEITHER


@dataclass(frozen=True, slots=True)
class Curve(Definition):
    """A smooth primitive of the graph that a global solver knows too."""

    op: Op
    OPS: ClassVar = frozenset({Op.DIVIDE, Op.POWER, Op.SQRT, Op.EXP, Op.LN, Op.SIN, Op.COS, Op.TAN, Op.TANH})

    @property
    def exponent(self) -> float | None:
        """Of a power, if it is constant."""
        return self.operands[1].constant if self.op is Op.POWER and not self.operands[1].terms else None

    def value(self, values: Sequence[float]) -> float:
        return _folded(self.op, *values, 0.0) if self.op is Op.POWER else _folded(self.op, *values)

    def interval(self, spans: Sequence[Interval]) -> Interval:
        if self.op is not Op.POWER:
            low, high = (PRIMITIVES[self.op].interval or ranges.always(*ANYTHING))(*spans)
            return (low, high) if low <= high else ANYTHING
        low, high = ranges.power(ranges.absolute(spans[0]), spans[1], ANYTHING)
        return (-high, high) if spans[0][0] < 0 and self._may_be_odd else (low, high)

    @property
    def _may_be_odd(self) -> bool:
        """Whether a negative base can give a negative power. Excel takes odd roots too."""
        power = self.exponent
        return power is None or power % 2 == 1 or (0 < abs(power) < 1 and round(1 / abs(power), 9) % 2 == 1)

    def may_fail(self, spans: Sequence[Interval]) -> bool:
        """Whether it is undefined somewhere within these intervals."""
        low, high = spans[-1 if self.op is Op.DIVIDE else 0]
        power = 0.5 if self.op is Op.SQRT else self.exponent
        if self.op is Op.DIVIDE or (power is not None and power <= 0 and power % 1 == 0):
            return low <= 0 <= high
        if power is not None and power > 0:
            return power % 1 != 0 and low < 0
        return self.op in (Op.LN, Op.POWER) and low <= 0

    def takes_negative_roots(self, spans: Sequence[Interval]) -> bool:
        """Whether Excel has values for a negative base that a solver's power lacks."""
        is_whole_power = self.exponent is not None and self.exponent % 1 == 0
        return self.op is Op.POWER and spans[0][0] < 0 and self._may_be_odd and not is_whole_power

    def slopes(self, values: Sequence[float]) -> Mapping[int, float]:
        x, y = np.float64(values[0]), np.float64(self.value(values))
        with np.errstate(all="ignore"):
            match self.op:
                case Op.DIVIDE:
                    slopes = [1 / np.float64(values[1]), -y / values[1]]
                case Op.POWER:
                    slopes = [values[1] * y / x if x else values[1] * x ** (values[1] - 1)]
                    slopes += [y * np.log(x)] if self.exponent is None else []
                case Op.SQRT:
                    slopes = [0.5 / y]
                case Op.EXP:
                    slopes = [y]
                case Op.LN:
                    slopes = [1 / x]
                case Op.SIN | Op.COS:
                    slopes = [np.cos(x) if self.op is Op.SIN else -np.sin(x)]
                case _:
                    slopes = [1 + y * y if self.op is Op.TAN else 1 - y * y]
        return dict(enumerate(map(float, slopes)))

    def directions(self, spans: Sequence[Interval]) -> Sequence[int]:
        if self.op is Op.DIVIDE:
            return _sign(spans[1]), -_sign(spans[0]) if _sign(spans[1]) else EITHER
        if self.op is not Op.POWER:
            return [RISES if self.op in (Op.SQRT, Op.EXP, Op.LN, Op.TANH) else EITHER]
        if self.exponent is None or not self._has_no_negative_base(spans):
            return EITHER, EITHER
        return RISES if self.exponent > 0 else FALLS, EITHER

    def _has_no_negative_base(self, spans: Sequence[Interval]) -> bool:
        """Either by its bounds, or because a negative one would be an error."""
        return spans[0][0] >= 0 or not (self._may_be_odd or (self.exponent or 0) % 1 == 0)

    def curvature(self, spans: Sequence[Interval]) -> Curvature:
        if self.op is Op.DIVIDE and not self.operands[0].terms and (sign := _sign(spans[0]) * _sign(spans[1])):
            return Curvature.CONVEX if sign > 0 else Curvature.CONCAVE
        if (power := self.exponent) is not None and (self._has_no_negative_base(spans) or power > 0 == power % 2):
            return Curvature.CONCAVE if 0 < power < 1 else Curvature.CONVEX
        if self.op in (Op.SQRT, Op.LN):
            return Curvature.CONCAVE
        return Curvature.CONVEX if self.op is Op.EXP else Curvature.NEITHER


@dataclass(frozen=True, slots=True)
class Special(Definition):
    """A smooth primitive that no global solver knows, such as IRR. Its derivatives are found by differences."""

    op: Op
    address: float = 0.0
    """Of SciPy's function, for a call."""

    def value(self, values: Sequence[float]) -> float:
        if PRIMITIVES[self.op].fold is None:
            return call_special(self.address, *values)
        if PRIMITIVES[self.op].takes_list:
            with np.errstate(all="ignore"):
                return _folded(self.op, values[0], np.array(values[1:]))
        return _folded(self.op, *values)

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return (0.0, 1.0) if self.op is Op.NORMAL else ANYTHING

    def slopes(self, values: Sequence[float]) -> Mapping[int, float]:
        slopes, least_size = {}, 1e-3 * max(map(abs, values)) or 1e-3
        for place, operand in enumerate(self.operands):
            if operand.terms:
                step, moved = _DIFFERENCE_STEP * max(abs(values[place]), least_size), [*values]
                moved[place] += step
                above = self.value(moved)
                moved[place] -= 2 * step
                slopes[place] = (above - self.value(moved)) / (2 * step)
        return slopes

    def directions(self, spans: Sequence[Interval]) -> Sequence[int]:
        return [EITHER] * len(spans)


@dataclass(frozen=True, slots=True)
class Unknown(Definition):
    """What the formulation cannot state. No solver takes it."""

    op: Op
    node: int
    """Of the graph, which tells it from the others."""

    def value(self, values: Sequence[float]) -> float:
        return math.nan

    def interval(self, spans: Sequence[Interval]) -> Interval:
        return ANYTHING


def _folded(op: Op, *operands: object) -> float:
    fold = PRIMITIVES[op].fold
    try:
        return float(fold(*operands)) if fold else math.nan
    except (ArithmeticError, ValueError):  # Python raises where Excel shows an error
        return math.nan
