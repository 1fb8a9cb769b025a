"""Correlation and regression lines."""

from sheetevolve.errors import CellError
from sheetevolve.graph.nodes import ZERO, Node, after, failed, greatest, node, require, total
from sheetevolve.graph.special import sqrt
from sheetevolve.lowering.functions.sums import pairs
from sheetevolve.lowering.operands import Array, Operand, broadcast
from sheetevolve.lowering.registry import doubting, function, refuse
from sheetevolve.lowering.scalar import NUMBER, number


class _Moments:
    """Means, and sums of products of deviations, over the pairs in which both are numbers."""

    def __init__(self, ys: Array, xs: Array) -> None:
        found = pairs(ys, xs)
        self.size = total(both for _, _, both in found)
        first_error = total(y * 0 + x * 0 for y, x, _ in found)
        self.mean_y = after(first_error, total(y for y, _, _ in found) / self.size)
        self.mean_x = after(first_error, total(x for _, x, _ in found) / self.size)
        deviations = [((y - self.mean_y) * both, (x - self.mean_x) * both) for y, x, both in found]
        self.xy = after(self.mean_y, total(y * x for y, x in deviations))
        self.xx = total(x * x for _, x in deviations)
        self.yy = total(y * y for y, _ in deviations)


@function("COVAR", "COVARIANCE.P", evolving_size=True)
def covariance(ys: Array, xs: Array) -> Node:
    moments = _Moments(ys, xs)
    return moments.xy / moments.size


@function("COVARIANCE.S", evolving_size=True)
def sample_covariance(ys: Array, xs: Array) -> Node:
    moments = _Moments(ys, xs)
    return moments.xy / (moments.size - 1)


@function("CORREL", "PEARSON", evolving_size=True)
def correlation(ys: Array, xs: Array) -> Node:
    moments = _Moments(ys, xs)
    return moments.xy / (sqrt(moments.xx) * sqrt(moments.yy))


@function("RSQ", evolving_size=True)
def r_squared(ys: Array, xs: Array) -> Node:
    return correlation(ys, xs) ** 2


@function("SLOPE", evolving_size=True)
def slope(ys: Array, xs: Array) -> Node:
    moments = _Moments(ys, xs)
    return moments.xy / moments.xx


@function("FORECAST", "FORECAST.LINEAR", evolving_size=True)
def forecast(x: Node, ys: Array, xs: Array) -> Node:
    moments = _Moments(ys, xs)
    return moments.mean_y + moments.xy / moments.xx * (x - moments.mean_x)


@function("TREND")
def trend(ys: Array, xs: Array | None = None, new_xs: Array | None = None) -> Operand:
    """For one variable and a fitted intercept."""
    xs = xs or Array.build(*ys.shape, lambda i, j: number(node(i * ys.width + j + 1)))
    new_xs = new_xs or xs
    if xs.shape != ys.shape or any(item.kinds != NUMBER for x in (ys, xs, new_xs) for item in x.every_item()):
        refuse("with several variables, or on anything but numbers")
    moments = _Moments(ys, xs)
    gradient = moments.xy / moments.xx
    errors = total(item.data * 0 for item in new_xs.every_item())
    gradient = doubting(failed(gradient + errors), gradient, "where no line can be fitted")
    return broadcast(lambda x: number(moments.mean_y + gradient * (x.data - moments.mean_x)), [new_xs])


@function("INTERCEPT", evolving_size=True)
def intercept(ys: Array, xs: Array) -> Node:
    return forecast(ZERO, ys, xs)


@function("STEYX", evolving_size=True)
def standard_error(ys: Array, xs: Array) -> Node:
    moments = _Moments(ys, xs)
    unexplained = greatest(moments.yy - moments.xy**2 / moments.xx, 0)
    return sqrt(unexplained / require(moments.size > 2, moments.size - 2, CellError.DIV0))
