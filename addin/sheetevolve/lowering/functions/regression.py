"""Correlation and regression lines."""

from operator import mul

from sheetevolve.errors import CellError
from sheetevolve.graph.nodes import ONE, ZERO, Node, after, failed, greatest, node, require, total, where
from sheetevolve.graph.special import sqrt
from sheetevolve.lowering.functions.sums import pairs
from sheetevolve.lowering.operands import Array, Operand, broadcast
from sheetevolve.lowering.registry import Flag, doubting, function, known, refuse
from sheetevolve.lowering.scalar import BLANK, NUMBER, Scalar, number, to_condition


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


@function("LINEST")
def line_estimate(
    ys: Array, xs: Array | None = None, has_intercept: Scalar | None = None, statistics: Flag = ZERO
) -> Operand:
    """By modified Gram-Schmidt, which keeps the digits that the normal equations would lose."""
    xs = xs or Array.build(*ys.shape, lambda i, j: number(node(i * ys.width + j + 1)))
    ys, xs = (ys.transposed, xs.transposed) if ys.height == 1 else (ys, xs)
    is_plain = all(item.kinds == NUMBER for x in (ys, xs) for item in x.every_item())
    if not is_plain or ys.shape != (xs.height, 1) or xs.height <= xs.width + 1 or known(statistics, "choice"):
        refuse("with statistics, too few rows, or on anything but numbers")
    is_fitted = has_intercept is None or has_intercept.kinds == BLANK or known(to_condition(has_intercept), "choice")
    columns = [[ONE] * xs.height] * bool(is_fitted) + [
        [x.data for x in xs.column(j).every_item()] for j in range(xs.width)
    ]
    columns.append([y.data for y in ys.every_item()])
    sizes, shares, is_dependent = [total(x * x for x in column) for column in columns], {}, ZERO
    for i, _ in enumerate(columns[:-1]):
        square = total(x * x for x in columns[i])
        is_dependent |= square <= sizes[i] * 1e-12
        for k in range(i + 1, len(columns)):
            shares[i, k] = total(map(mul, columns[i], columns[k])) / square
            columns[k] = [b - a * shares[i, k] for a, b in zip(columns[i], columns[k])]
    found: dict[int, Node] = {}
    for i in reversed(range(len(columns) - 1)):
        found[i] = shares[i, len(columns) - 1] - total(shares[i, k] * x for k, x in found.items())
    is_unsure = where(failed(found[0] + is_dependent), 1, is_dependent)
    weights = [doubting(is_unsure, x, "where columns repeat each other") for x in found.values()]
    return Array([*map(number, weights), *[number(ZERO)] * (not is_fitted)], 1, xs.width + 1)
