"""Kinks and jumps in one and the same argument become one piecewise-linear function, which is judged as a whole.

Every such function of u is a line plus multiples of MAX(u-k,0), of u>k and of u<k. Written in those terms,
MAX(x,0)*buy-MAX(-x,0)*sell has a single kink, whose weight shows it convex. A tariff in tiers loses its IFs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import combinations, pairwise
from typing import NamedTuple

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.definitions import Choice, Definition, Greatest, Lookup, Positive, Product
from sheetevolve.formulation.extraction import SHORT
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ZERO, Linear, weighted_sum
from sheetevolve.formulation.reducing import Reduction, Stage

_ROUNDING = 1e-13
_MOST_RIVALS = 4
"""The items of a MAX, each pair of which may cross."""


class _Shape(Enum):
    KINK = auto()
    ABOVE = auto()
    BELOW = auto()


class _Basic(NamedTuple):
    argument: Linear
    shape: _Shape
    place: float


@dataclass
class _Function:
    """A line, and the weights of the basic functions at each place."""

    slope: float
    constant: float
    bends: dict[float, dict[_Shape, float]] = field(default_factory=dict)

    def along(self, points: Sequence[float]) -> list[tuple[float, float]]:
        """Its value at each point, in rising order, and its slope just above."""
        slope, constant, found = self.slope, self.constant, []
        constant += sum(weights.get(_Shape.BELOW, 0.0) for weights in self.bends.values())
        size, places = abs(constant), sorted(self.bends, reverse=True)
        for x in points:
            only_above = 0.0
            while places and places[-1] <= x:
                place = places.pop()
                kink, above, below = (self.bends[place].get(shape, 0.0) for shape in _Shape)
                slope, constant = slope + kink, constant - kink * place + above - below
                size, only_above = size + abs(kink * place) + abs(above), above if place == x else 0.0
            value = slope * x + constant - only_above
            found.append((_unless_rounding(value, size + abs(slope * x)), slope))
        return found


def _unless_rounding(value: float, size: float) -> float:
    return 0.0 if abs(value) <= _ROUNDING * size else value


def _between(places: Sequence[float]) -> list[float]:
    """The places, with a point before, between and after them."""
    if not places:
        return [0.0]
    points = [places[0] - max(1.0, abs(places[0]))]
    for place, following in pairwise([*places, places[-1] + 2 * max(1.0, abs(places[-1]))]):
        points += place, (place + following) / 2
    return points


class _Merger:
    def __init__(self) -> None:
        self._basics: dict[int, _Basic] = {}
        self._arguments: dict[frozenset[tuple[int, float]], Linear] = {}
        """The first one of each direction. All its multiples are measured in it."""

    def __call__(self, builder: Builder, _: int, definition: Definition) -> Linear | None:
        is_few = isinstance(definition, Greatest) and len(definition.operands) <= _MOST_RIVALS
        if not (is_few or isinstance(definition, Positive | Choice | Lookup | Product)):
            return None
        varying = {place: operand for place, operand in enumerate(definition.operands) if operand.terms}
        for argument in self._arguments_to_try([*varying.values()]):
            functions = {place: x for place, operand in varying.items() if (x := self._as_function(operand, argument))}
            if len(functions) == len(varying):
                result = _greater_line(definition, functions) or _composed(definition, functions)
                return self._as_linear(builder, result, argument) if result else None
        return None

    def _arguments_to_try(self, operands: list[Linear]) -> list[Linear]:
        if not operands:
            return []
        newest = max((j for operand in operands for j in operand.terms if j in self._basics), default=None)
        first = operands[0].varying
        scale = first.terms[min(first.terms)]
        direction = frozenset((j, round(weight / scale, 12)) for j, weight in first.terms.items())
        own = self._arguments.setdefault(direction, first)
        return [own] if newest is None else [self._basics[newest].argument, own]

    def _as_function(self, operand: Linear, argument: Linear) -> _Function | None:
        function, rest = _Function(0.0, operand.constant), {}
        for j, weight in operand.terms.items():
            if (basic := self._basics.get(j)) and basic.argument is argument:
                function.bends.setdefault(basic.place, {})[basic.shape] = weight
            else:
                rest[j] = weight
        function.slope = Linear(rest).multiple_of(argument)
        return function if function.slope or not rest else None

    def _as_linear(self, builder: Builder, function: _Function, argument: Linear) -> Linear:
        line = builder.named(argument) if function.slope and len(argument.terms) > 2 * SHORT else argument
        parts = [(line, function.slope), (ZERO + function.constant, 1.0)]
        for place, weights in function.bends.items():
            for shape, weight in weights.items():
                known = len(builder.low)
                if shape is _Shape.KINK:
                    basic = builder.greatest(argument - place, ZERO)
                else:
                    basic = builder.is_positive(argument - place if shape is _Shape.ABOVE else place - argument)
                if basic.sole_variable == known:
                    self._basics[known] = _Basic(argument, shape, place)
                parts.append((basic, weight))
        return weighted_sum(parts)


def _as_typed(crossing: float) -> float:
    """Excel sees 15 digits, so a crossing is rounded to the threshold that was typed."""
    return float(f"{crossing:.15g}")


def _greater_line(definition: Definition, functions: dict[int, _Function]) -> _Function | None:
    """A short cut for the commonest case: a MAX of two straight lines."""
    if (
        not isinstance(definition, Greatest)
        or len(definition.operands) != 2
        or any(x.bends for x in functions.values())
    ):
        return None
    lines = [(functions[i].slope if i in functions else 0.0, x.constant) for i, x in enumerate(definition.operands)]
    (slope, constant), (steeper, other_constant) = sorted(lines)
    if not (kink := _unless_rounding(steeper - slope, abs(steeper))):
        return None
    return _Function(slope, constant, {_as_typed((constant - other_constant) / kink): {_Shape.KINK: kink}})


def _crossings(definition: Definition, functions: dict[int, _Function], places: list[float]) -> list[float]:
    """Where a test changes its outcome, or a MAX its leader, between the places."""
    if not isinstance(definition, Greatest | Positive):
        return []
    middles, found = _between(places)[::2], []
    lines = [
        functions[i].along(middles) if i in functions else [(operand.constant, 0.0)] * len(middles)
        for i, operand in enumerate(
            (*definition.operands, ZERO) if isinstance(definition, Positive) else definition.operands
        )
    ]
    for first, second in combinations(lines, 2):
        for i, (middle, (a, a_slope), (b, b_slope)) in enumerate(zip(middles, first, second)):
            if slope := _unless_rounding(a_slope - b_slope, abs(a_slope) + abs(b_slope)):
                x = _as_typed(_unless_rounding(middle - (a - b) / slope, abs(middle)))
                if (i == 0 or x > places[i - 1]) and (i == len(places) or x < places[i]):
                    found.append(x)
    return found


def _composed(definition: Definition, functions: dict[int, _Function]) -> _Function | None:
    """The definition of these operands. None if it is curved somewhere, or if the argument itself is what chooses."""
    places = sorted({place for function in functions.values() for place in function.bends})
    for x in _crossings(definition, functions, places):
        if all(_unless_rounding(x - place, abs(x)) for place in places):
            places = sorted([*places, x])
    points = _between(places)
    columns = {i: function.along(points) for i, function in functions.items()}
    operands, values, slopes = [operand.constant for operand in definition.operands], [], []
    for k in range(len(points)):
        for i, column in columns.items():
            operands[i] = column[k][0]
        sloping = {i for i, column in columns.items() if column[k][1]}
        is_curved = isinstance(definition, Product) and len(sloping) == 2
        if is_curved or (isinstance(definition, Choice | Lookup) and 0 in sloping):
            return None
        values.append(definition.value(operands))
        slopes.append(sum(x * columns[i][k][1] for i, x in definition.slopes(operands).items() if i in columns))
    result = _Function(slopes[0], _unless_rounding(values[0] - slopes[0] * points[0], abs(values[0])))
    for k in range(1, len(points), 2):
        # The lines on either side, carried to this place. Where they miss its own value, the function jumps.
        left = values[k - 1] + slopes[k - 1] * (points[k] - points[k - 1])
        right = values[k + 1] + slopes[k + 1] * (points[k] - points[k + 1])
        size = max(abs(x) for i in (k - 1, k + 1) for x in (values[i], slopes[i] * points[i]))
        weights = {
            _Shape.KINK: _unless_rounding(slopes[k + 1] - slopes[k - 1], abs(slopes[k + 1]) + abs(slopes[k - 1])),
            _Shape.ABOVE: _unless_rounding(right - values[k], size),
            _Shape.BELOW: _unless_rounding(left - values[k], size),
        }
        result.constant -= weights[_Shape.BELOW]
        result.bends[points[k]] = {shape: weight for shape, weight in weights.items() if weight}
    return result


def apply(formulation: Formulation) -> Formulation:
    return rewrite(formulation, _Merger())


REDUCTION = Reduction(Stage.SHAPES, {Greatest, Positive}, apply)
