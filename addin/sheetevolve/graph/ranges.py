"""Interval arithmetic: the least and greatest result, from those of the operands. Errors do not count."""

import math
from collections.abc import Callable

Interval = tuple[float, float]

ANYTHING = (-math.inf, math.inf)
NOTHING = (math.inf, -math.inf)
"""Of a value that is always an error."""
_OUTWARD = 1e-15  # covers the rounding error of a bound


def always(low: float, high: float) -> Callable[..., Interval]:
    return lambda *_: (low, high)


def around(*parts: Interval) -> Interval:
    return min((low for low, _ in parts), default=math.inf), max((high for _, high in parts), default=-math.inf)


def around_others(_: Interval, *parts: Interval) -> Interval:
    return around(*parts)


def add(x: Interval, y: Interval) -> Interval:
    low, high = x[0] + y[0], x[1] + y[1]
    return (low, high) if low <= high else ANYTHING


def subtract(x: Interval, y: Interval) -> Interval:
    return add(x, (-y[1], -y[0]))


def multiply(x: Interval, y: Interval) -> Interval:
    corners = [p * q if p and q else 0.0 for p in x for q in y]
    return min(corners), max(corners)


def divide(x: Interval, y: Interval) -> Interval:
    if y[0] <= 0 <= y[1]:
        return (0.0, math.inf) if x[0] >= 0 and y[0] >= 0 else ANYTHING
    return multiply(x, _widened(1 / y[1], 1 / y[0]))


def absolute(x: Interval) -> Interval:
    return max(x[0], -x[1], 0.0), max(-x[0], x[1])


def least(x: Interval, y: Interval) -> Interval:
    return min(x[0], y[0]), min(x[1], y[1])


def greatest(x: Interval, y: Interval) -> Interval:
    return max(x[0], y[0]), max(x[1], y[1])


def rounded_down(x: Interval) -> Interval:
    """INT may round up a number that is whole in its first 15 digits."""
    low, high = x[0], x[1] + 1e-14 * abs(x[1])
    return low if math.isinf(low) else math.floor(low), high if math.isinf(high) else math.floor(high)


def root(x: Interval) -> Interval:
    return _widened(math.sqrt(max(x[0], 0.0)), math.sqrt(max(x[1], 0.0)))


def exponential(x: Interval) -> Interval:
    return _widened(math.exp(min(x[0], 700.0)), math.exp(x[1]) if x[1] < 700 else math.inf)


def logarithm(x: Interval) -> Interval:
    return _widened(*(math.log(end) if end > 0 else -math.inf for end in x)) if x[1] > 0 else NOTHING


def power(x: Interval, y: Interval, _: Interval) -> Interval:
    if x[0] < 0:
        return (0.0, math.inf) if y[0] == y[1] and y[0] % 2 == 0 else ANYTHING
    low, high = exponential(multiply(logarithm(x), y)) if x[1] > 0 else (0.0, 0.0)
    return low * (1 - 1e-12), high * (1 + 1e-12)


def _widened(low: float, high: float) -> Interval:
    return low - _OUTWARD * abs(low), high + _OUTWARD * abs(high)
