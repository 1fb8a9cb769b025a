"""Ranking for several goals: NSGA-II's sorting and crowding (Deb, Pratap, Agarwal and Meyarivan, 2002)."""

import numpy as np

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.protocol import Scores


@jit(
    "i8[::1](f8[:, ::1], f8[::1], i8[::1])",
)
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
    room = np.zeros(len(costs))
    for column in costs.T:
        order = column.argsort(kind="stable")
        values = column[order]
        room[order[[0, -1]]] = np.inf
        if values[0] < values[-1]:
            room[order[1:-1]] += (values[2:] - values[:-2]) / (values[-1] - values[0])
    return room


def best_first(scores: Scores, count: int) -> Wholes:
    """The rows of the `count` best, in order: by layer, then the least crowded first."""
    if scores.costs.shape[1] == 1:
        return scores.order()[:count]
    layer = layers(scores)
    order = layer.argsort(kind="stable")
    count = min(count, len(order))
    whole, last = (
        order[layer[order] < layer[order[count - 1]]],
        order[layer[order] == layer[order[count - 1]]],
    )
    # Thinning a little at a time spreads the front more evenly than cutting it at once.
    while (excess := len(whole) + len(last) - count) > 0:
        last = last[(-_crowding(scores.costs[last])).argsort(kind="stable")[: len(last) - max(1, excess // 4)]]
    kept = np.concatenate((whole, last))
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
    ideal, span = both.min(axis=0), np.ptp(both, axis=0) + 1e-9 * np.abs(both).max(axis=0) + 1e-300
    weights = np.random.default_rng(0).dirichlet(np.ones(both.shape[1]), 64)
    distances = (((both - ideal) / span).T[:, None] * weights.T[:, :, None]).max(axis=0)
    gain = distances[:, : len(earlier)].min(axis=1) - distances[:, len(earlier) :].min(axis=1)
    return bool(gain.mean() > 1e-4 or (now.min(axis=0) < earlier.min(axis=0) - 1e-3 * span).any())
