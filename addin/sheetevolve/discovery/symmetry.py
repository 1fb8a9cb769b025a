"""Rewrites a law in fewer variables, from its slopes (after Udrescu and Tegmark's AI Feynman, 2020).

Two inputs with equal or opposite slopes enter only through their sum or difference. An input whose elasticity is a
combination of others' enters only through products with those, and as a power that can be divided out of the target.
That finds the groups that dimensional analysis would, with no units.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sheetevolve.discovery.kernel import Symbol
from sheetevolve.discovery.surrogate import Slopes
from sheetevolve.discovery.terms import product_of
from sheetevolve.discovery.tree import Tree, apply, variable
from sheetevolve.formulation.space import Floats

_TOLERANCES = 0.03, 0.1, 0.008, 0.25
"""The slopes are only estimates, so several are tried. A wrong guess costs time, and cannot give a wrong formula."""
_MOST_PARTNERS, _HIGHEST_POWER = 3, 12


class Reduced(NamedTuple):
    """The target is `factor` times some function of the `groups`. Both are trees of the original inputs."""

    groups: tuple[Tree, ...]
    factor: Tree

    def whole(self, tree: Tree) -> Tree:
        return apply(Symbol.MULTIPLY, self.factor, tree.of(self.groups))


class _Group(NamedTuple):
    tree: Tree
    values: Floats
    slope: Floats
    """Of the target, as a share of its scale."""

    @property
    def elasticity(self) -> Floats:
        return self.values * self.slope


def reductions(inputs: Floats, target: Floats, slopes: Slopes) -> Iterator[Reduced]:
    """Each has fewer variables than the inputs."""
    seen = set()
    for tolerance in _TOLERANCES:
        groups = [_Group(variable(j), *pair) for j, pair in enumerate(zip(inputs, slopes.values / slopes.scales))]
        powers: list[tuple[Tree, float]] = []
        while _join_a_pair(groups, tolerance) or _divide_out(groups, powers, target / slopes.scales, tolerance):
            pass
        found = Reduced(tuple(group.tree for group in groups), product_of(powers))
        if 0 < len(groups) < len(inputs) and found not in seen:
            seen.add(found)
            yield found


def _size(values: Floats) -> float:
    """The estimates are poor on a few rows at the edges, so those do not count."""
    return float(np.percentile(np.abs(values), 70))


def _join_a_pair(groups: list[_Group], tolerance: float) -> bool:
    options = [
        (_size(groups[i].slope - sign * groups[j].slope) / (_size(groups[i].slope) + 1e-300), i, j, sign)
        for i, j in combinations(range(len(groups)), 2)
        for sign in (1, -1)
    ]
    miss, i, j, sign = min(options, default=(1.0, 0, 0, 0))
    if not miss < tolerance:
        return False
    first, second = (
        (groups[i], groups[j]) if groups[i].values.mean() >= groups[j].values.mean() else (groups[j], groups[i])
    )
    tree = apply(Symbol.ADD if sign > 0 else Symbol.SUBTRACT, first.tree, second.tree)
    groups[i] = _Group(tree, first.values + sign * second.values, (first.slope + sign * second.slope) / 2)
    del groups[j]
    return True


def _divide_out(groups: list[_Group], powers: list[tuple[Tree, float]], level: Floats, tolerance: float) -> bool:
    """`level` is the target as a share of its scale. The highest power goes first, so that the others stay whole."""

    def variation(values: Floats) -> float:
        return _size(values - level * (values @ level) / (level @ level))

    largest = max((variation(group.elasticity) for group in groups), default=0.0)
    order = sorted(range(len(groups)), key=lambda i: -variation(groups[i].elasticity))
    for count in range(_MOST_PARTNERS + 1):
        for i in (i for i in order if (groups[i].values > 0).all()):
            own = groups[i].elasticity
            allowed = tolerance * (variation(own) if count else min(largest, _size(level)) if len(groups) > 1 else 0.0)
            for partners in combinations((j for j in reversed(order) if j != i), count):
                columns = np.array([level, *(groups[j].elasticity for j in partners)])
                exponents = (2 * np.linalg.lstsq(columns.T, own, rcond=None)[0]).round() / 2
                if _size(own - exponents @ columns) < allowed and np.abs(exponents).max() <= _HIGHEST_POWER:
                    powers.append((groups[i].tree, float(exponents[0])))
                    for j, exponent in zip(partners, exponents[1:].tolist()):
                        scale = groups[i].values ** exponent
                        tree = product_of([(groups[j].tree, 1.0), (groups[i].tree, exponent)])
                        groups[j] = _Group(tree, groups[j].values * scale, groups[j].slope / scale)
                    del groups[i]
                    return True
    return False
