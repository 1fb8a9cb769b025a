"""Ranking for several goals: NSGA-II's sorting and crowding (Deb, Pratap, Agarwal and Meyarivan, 2002)."""

from dataclasses import dataclass

import numpy as np

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.protocol import Scores


@dataclass(frozen=True)
class FrontParameters:
    thinning_divisor: int = 4
    """The excess of a layer over this is dropped before its crowding is worked out again."""
    directions: int = 64
    """In the fan over which two fronts are compared."""
    least_mean_gain: float = 1e-4
    """A front has advanced if it gains this share of the goals' ranges, on average over the fan."""
    least_end_gain: float = 1e-3
    """Or if the best of any one goal gains this share of its range."""
    least_span: float = 1e-9
    """The share of a goal's size that is added to its range, so that rounding is no advance."""


PARAMETERS = FrontParameters()

_TINY = 1e-300
"""Keeps a divisor above 0."""


@jit("i8[::1](f8[:, ::1], f8[::1], i8[::1])")
def _layers(costs: Floats, violation: Floats, order: Wholes) -> Wholes:
    """In lexical `order` only an earlier point can dominate a later one. A repeat counts as dominated."""
    layer = np.zeros(len(order), np.int64)
    for place, i in enumerate(order):
        for j in order[:place]:
            if layer[j] >= layer[i]:
                dominates = True
                if violation[j] == violation[i]:
                    for goal in range(costs.shape[1]):
                        dominates &= costs[j, goal] <= costs[i, goal]
                if dominates:
                    layer[i] = layer[j] + 1
    return layer


def layers(scores: Scores) -> Wholes:
    """0 for the Pareto front, 1 for the front of the rest, and so on; feasibility comes first."""
    order = np.lexsort((*scores.costs.T[::-1], scores.violation))
    return _layers(np.array(scores.costs, order="C"), np.array(scores.violation), order)


def _crowding(costs: Floats) -> Floats:
    """Each point's crowding distance: the more room around it, the larger."""
    room = np.zeros(len(costs))
    for column in costs.T:
        order = column.argsort(kind="stable")
        values = column[order]
        room[order[[0, -1]]] = np.inf
        if values[0] < values[-1]:
            room[order[1:-1]] += (values[2:] - values[:-2]) / (values[-1] - values[0])
    return room


def _thinned(rows: Wholes, costs: Floats, count: int) -> Wholes:
    """The `count` least crowded. Thinning a little at a time spreads them more evenly than cutting at once."""
    while len(rows) > count:
        dropped = max(1, (len(rows) - count) // PARAMETERS.thinning_divisor)
        rows = rows[(-_crowding(costs[rows])).argsort(kind="stable")[:-dropped]]
    return rows


def best_first(scores: Scores, count: int) -> Wholes:
    """The rows of the `count` best, in order: by layer, then the least crowded first."""
    if scores.costs.shape[1] == 1:
        return scores.order()[:count]
    layer = layers(scores)
    order = layer.argsort(kind="stable")
    count = min(count, len(order))
    last_layer = layer[order[count - 1]]
    whole, last = order[layer[order] < last_layer], order[layer[order] == last_layer]
    kept = np.concatenate((whole, _thinned(last, scores.costs, count - len(whole))))
    room = np.zeros(len(layer))
    front = kept[layer[kept] == 0]
    room[front] = _crowding(scores.costs[front])
    return kept[np.lexsort((-room[kept], layer[kept]))]


def balanced(costs: Floats) -> int:
    """The row nearest the ideal point, with each goal scaled to its range over the front."""
    span = np.ptp(costs, axis=0)
    return int(np.square((costs - costs.min(axis=0)) / np.where(span > 0, span, 1)).sum(axis=1).argmin())


def advanced(earlier: Floats, now: Floats) -> bool:
    """Whether a front has come nearer the ideal point, over a fixed fan of directions (the R2 indicator)."""
    both = np.vstack((earlier, now))
    ideal, span = both.min(axis=0), np.ptp(both, axis=0) + PARAMETERS.least_span * np.abs(both).max(axis=0) + _TINY
    weights = np.random.default_rng(0).dirichlet(np.ones(both.shape[1]), PARAMETERS.directions)
    distances = (((both - ideal) / span).T[:, None] * weights.T[:, :, None]).max(axis=0)  # (directions, points)
    gain = distances[:, : len(earlier)].min(axis=1) - distances[:, len(earlier) :].min(axis=1)
    has_longer_end = (now.min(axis=0) < earlier.min(axis=0) - PARAMETERS.least_end_gain * span).any()
    return bool(gain.mean() > PARAMETERS.least_mean_gain or has_longer_end)
