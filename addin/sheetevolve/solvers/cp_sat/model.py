"""CP-SAT's model, written from linear expressions. It knows only whole numbers, so decimals are scaled up."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from sheetevolve.formulation.linear import Linear, variable

_NEARLY_WHOLE = 1e-14
_SLACK = 1e-13
"""The share by which a limit may have been rounded the wrong way."""
_LARGEST_DENOMINATOR, _LARGEST_SCALE = 10**6, 10**9
_ROUGH_WEIGHT = 1e7
"""Weights that no scale makes whole are rounded, once the largest has this size."""
_LARGEST = 2**53


class Scaled(NamedTuple):
    """An expression's terms, times `scale`."""

    variables: list[int]
    weights: list[int]
    scale: float


class IntegerModel:
    """Its expressions are over its own variables. A flag is an expression that is 0 or 1."""

    def __init__(self) -> None:
        from ortools.sat.python.cp_model_helper import CpModelProto

        self.proto: Any = CpModelProto()
        self.add = self.proto.constraints.add
        self.low: list[float] = []
        self.high: list[float] = []
        self.hints: list[float] = []
        """The value of each variable in a known candidate."""
        self.is_exact = True
        """Whether no weight had to be rounded. Only then does a bound hold."""
        self._add_variable = self.proto.variables.add
        self._singles: dict[Linear, Linear] = {}

    def new_variable(self, low: float, high: float, hint: float) -> Linear:
        low, high = _round_up(low), _round_down(high)
        self._add_variable().domain.extend((low, max(low, high)))
        self.low.append(low)
        self.high.append(max(low, high))
        self.hints.append(round(min(max(hint, low), high)))
        if low > high:
            self.require_any([])
        return variable(len(self.low) - 1)

    def new_amount(self, low: float, high: float, hint: float, scale: float) -> Linear:
        """One that moves in steps of 1 / scale."""
        if low == high:
            return Linear({}, low)
        return self.new_variable(low * scale, high * scale, hint * scale) * (1 / scale)

    def span(self, linear: Linear) -> tuple[float, float]:
        low = high = linear.constant
        for j, weight in linear.terms.items():
            least, most = (self.low[j], self.high[j]) if weight > 0 else (self.high[j], self.low[j])
            low, high = low + weight * least, high + weight * most
        return low, high

    def scale_of(self, numbers: Sequence[float]) -> float:
        """The least whole factor that makes them all whole."""
        scale = 1
        for number in numbers:
            if number % 1 and not _is_nearly_whole(number * scale):
                scale *= Fraction(number * scale).limit_denominator(_LARGEST_DENOMINATOR).denominator
                if scale > _LARGEST_SCALE or not _is_nearly_whole(number * scale):
                    self.is_exact = False
                    return max(1, round(_ROUGH_WEIGHT / max(map(abs, numbers))))
        return scale

    def common_scale(self, expressions: Iterable[Linear]) -> float:
        return self.scale_of([number for x in expressions for number in (*x.terms.values(), x.constant)])

    def scaled(self, linear: Linear) -> Scaled:
        weights = [*linear.terms.values()]
        scale = self.scale_of(weights)
        return Scaled([*linear.terms], [round(weight * scale) for weight in weights], scale)

    def write(self, target: Any, linear: Linear, scale: float = 1) -> None:
        """Into one of CP-SAT's expressions."""
        target.vars.extend([*linear.terms])
        target.coeffs.extend([round(weight * scale) for weight in linear.terms.values()])
        target.offset = round(linear.constant * scale)

    def require(self, linear: Linear, low: float, high: float, when: Sequence[int] = ()) -> None:
        """That it lies within these limits, where all the literals in `when` hold."""
        scaled = self.scaled(linear)
        size = max([abs(linear.constant), *(abs(x) for x in (low, high) if math.isfinite(x))]) * scaled.scale
        low, high = ((limit - linear.constant) * scaled.scale for limit in (low, high))
        self._add_row(scaled, [_round_up(low - _SLACK * size), _round_down(high + _SLACK * size)], when)

    def _add_row(self, scaled: Scaled, domain: list[int], when: Sequence[int]) -> None:
        if domain[0] > domain[-1]:
            self.require_any([~literal for literal in when])
            return
        constraint = self.add()
        if when:
            constraint.enforcement_literal.extend(when)
        row = constraint.linear
        row.vars.extend(scaled.variables)
        row.coeffs.extend(scaled.weights)
        row.domain.extend(domain)

    def require_any(self, literals: Sequence[int]) -> None:
        self.add().bool_or.literals.extend(literals)

    def is_positive(self, linear: Linear) -> Linear:
        scaled = self.scaled(linear)
        most_if_not = _round_down(-linear.constant * scaled.scale)
        hint = sum(weight * self.hints[j] for j, weight in zip(scaled.variables, scaled.weights)) > most_if_not
        flag = self.new_variable(0, 1, hint)
        self._add_row(scaled, [most_if_not + 1, _LARGEST], [self.literal(flag)])
        self._add_row(scaled, [-_LARGEST, most_if_not], [~self.literal(flag)])
        return flag

    def literal(self, flag: Linear) -> int:
        """CP-SAT's number for a flag. That of its negation is the complement of its bits."""
        if len(flag.terms) == 1:
            [(j, weight)] = flag.terms.items()
            if self.low[j] == 0 and self.high[j] == 1 and (weight, flag.constant) in ((1, 0), (-1, 1)):
                return j if weight == 1 else ~j
        if flag not in self._singles or self.span(self._singles[flag]) != (0, 1):
            self._singles[flag] = self.new_variable(0, 1, flag.value(self.hints))
            self.require(flag - self._singles[flag], 0, 0)
        return self.literal(self._singles[flag])

    def single(self, linear: Linear) -> Linear:
        """The same value in at most one term."""
        if len(linear.terms) > 1 and linear not in self._singles:
            scale = self.common_scale([linear])
            self._singles[linear] = self.new_amount(*self.span(linear), linear.value(self.hints), scale)
            self.require(linear - self._singles[linear], 0, 0)
        return self._singles.get(linear, linear)


def _is_nearly_whole(x: float) -> bool:
    return abs(x - round(x)) <= _NEARLY_WHOLE * abs(x)


def _round_down(x: float) -> int:
    x = min(max(x, -_LARGEST), _LARGEST)
    return round(x) if _is_nearly_whole(x) else math.floor(x)


def _round_up(x: float) -> int:
    return -_round_down(-x)
