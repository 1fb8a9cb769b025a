"""Simple functions of one or two inputs, from which a regression's terms are multiplied together."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from sheetevolve.discovery.kernel import Symbol
from sheetevolve.discovery.tree import Tree, apply, number, variable
from sheetevolve.formulation.space import Floats

_KNOTS = np.linspace(0.1, 0.9, 9)
_MOST_IN_RATIOS = 12
_CURVED, _RATIO, _KINKED = 3.0, 6.0, 7.0
"""Prices, in units of the noise: what a factor must explain beyond a plain input, for being one of many."""


class Factor(NamedTuple):
    tree: Tree
    price: float = 0.0
    knot: tuple[int, float] | None = None
    """For a kink or a threshold: the input, and where."""


def factors_of(inputs: Floats, functions: frozenset[Symbol]) -> list[Factor]:
    found, positive = [Factor(variable(j)) for j in range(len(inputs))], []
    for j, values in enumerate(inputs):
        x, low, middle = variable(j), values.min(), np.median(values)
        if len(np.unique(values)) <= 2:
            continue
        # A new row must not fall where the function fails or soars, so the data has to stay clear of 0.
        is_clear = low > 0.01 * middle > 0
        positive += [x] if is_clear and low > 0.05 * middle else []
        curves = [apply(Symbol.POWER, x, number(2))]
        curves += [apply(Symbol.SQRT, x)] if low >= 0 else []
        curves += [apply(Symbol.LN, x), apply(Symbol.DIVIDE, number(1), x)] if is_clear else []
        curves += [apply(Symbol.LN, apply(Symbol.ADD, x, number(1)))] if low >= 0 and not is_clear else []
        found += [Factor(curve, _CURVED) for curve in curves if curve.symbol in functions]
        found += [
            x
            for knot in np.unique(np.quantile(values, _KNOTS, method="lower")).tolist()
            for x in _kinks(j, knot, functions)
        ]
    if Symbol.DIVIDE in functions and len(positive) <= _MOST_IN_RATIOS:
        found += [Factor(apply(Symbol.DIVIDE, *pair), _RATIO) for pair in permutations(positive, 2)]
    return found


def _kinks(column: int, knot: float, functions: frozenset[Symbol]) -> list[Factor]:
    x, k = variable(column), number(knot)
    hinges = (apply(Symbol.MAX, number(0), apply(Symbol.SUBTRACT, *pair)) for pair in ((x, k), (k, x)))
    trees = *hinges, apply(Symbol.ABOVE, x, k), apply(Symbol.MIN, x, k)
    return [Factor(tree, _KINKED, (column, knot)) for tree in trees if tree.symbol in functions]


def near(factor: Factor, inputs: Floats, functions: frozenset[Symbol]) -> list[Factor]:
    """The same kink or threshold, moved by 1, 2, 4, ... of the input's values."""
    if factor.knot is None:
        return []
    values = np.unique(inputs[factor.knot[0]])
    steps = 2 ** np.arange(max(1, int(np.log2(len(values) / 5 + 1)) + 1))
    places = np.clip(values.searchsorted(factor.knot[1]) + np.r_[steps, -steps], 0, len(values) - 1)
    moved = (x for knot in np.unique(values[places]).tolist() for x in _kinks(factor.knot[0], knot, functions))
    return [x for x in moved if x.tree.symbol is factor.tree.symbol]
