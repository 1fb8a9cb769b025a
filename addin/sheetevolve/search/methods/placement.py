"""Robust tabu search over swaps (Taillard, 1991), for an order whose cost is flows times distances."""

from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.board import Member
from sheetevolve.search.protocol import Steps
from sheetevolve.search.side_by_side import for_each


class PlacementParameters(NamedTuple):
    restarts_at_a_time: int = 2
    """Searches that run side by side."""
    share: float = 4.0
    """Of the effort, beside the other members."""
    first_swaps_for_an_item: int = 200
    """The length of the first turn. Each is twice as long as the last."""
    growing_turns: int = 10
    """After so many, the turns grow no longer."""
    seconds_at_a_time: float = 0.03
    """Nominal seconds between reports to the driver."""
    seconds_for_a_pair: float = 2.5e-9
    """Nominal seconds for a swap, over the square of the size."""
    longest_tenure: int = 8
    """Times the size: the most swaps for which an item may not return to a place."""
    tenure_bias: int = 3
    """The power of the draw of that tenure. A higher one favours short tenures."""
    forced_after: int = 5
    """Times the square of the size: a placing that has not been tried for so many swaps is made, whatever it costs."""
    least_gain: float = 1e-9
    """A tabu swap is allowed if it beats the best by this much."""


PARAMETERS = PlacementParameters()

_CURRENT, _BEST = range(2)
"""The places in `costs`."""


class _Search(NamedTuple):
    order: Wholes
    best: Wholes
    barred: Wholes
    """(places, items): the step before which the item may not return to the place."""
    costs: Floats
    """Of `order` and of `best`, less that of the first order."""


class Placement(Member):
    suffices = True

    share = PARAMETERS.share

    def suits(self) -> bool:
        return self.board.flows is not None

    def turn(self) -> Steps[None]:
        board, size = self.board, self.board.space.size
        if (flows := board.flows) is None:
            return
        searches = [_start(board.rng.permutation(size)) for _ in range(PARAMETERS.restarts_at_a_time)]
        swaps = PARAMETERS.first_swaps_for_an_item * size * 2 ** min(self.turns, PARAMETERS.growing_turns)
        at_a_time = 1 + int(PARAMETERS.seconds_at_a_time / PARAMETERS.seconds_for_a_pair / size**2)
        for first in range(0, swaps, at_a_time):
            jobs = [(*flows, *search, first, at_a_time, int(board.rng.integers(2**31))) for search in searches]
            for_each(lambda job: _tabu_search(*job), jobs, board.objective.threads)
            board.add_work(0, PARAMETERS.seconds_at_a_time)
            bests = np.array([search.best for search in searches], float)
            scores = yield bests
        for row in range(len(bests)):
            board.note_restart(scores.point(bests, row))


def _start(order: Wholes) -> _Search:
    """The placings begin with different ages, so that they are not all forced at once."""
    size = len(order)
    return _Search(order, order.copy(), barred=-np.arange(size * size).reshape(size, size), costs=np.zeros(2))


@jit(_nrt=False, fastmath=True)
def _change(flows: Floats, inflows: Floats, apart: Floats, back: Floats, r: int, s: int) -> float:
    """Of swapping places r and s. `apart` has the distances by place; `inflows` and `back` are the transposes."""
    change = 0.0
    for k in range(len(flows)):
        change += (flows[r, k] - flows[s, k]) * (apart[s, k] - apart[r, k])
        change += (inflows[r, k] - inflows[s, k]) * (back[s, k] - back[r, k])
    return float(change + (flows[r, s] + flows[s, r]) * (apart[r, s] + apart[s, r]))


@jit(_nrt=False, forceinline=True)
def _choose_swap(changes: Floats, x: Wholes, barred: Wholes, costs: Floats, step: int) -> tuple[int, int]:
    """The cheapest swap that is aspired to, or if there is none, the cheapest that is not tabu."""
    size = len(x)
    long_ago = step - PARAMETERS.forced_after * size * size
    cost, to_beat = costs[_CURRENT], costs[_BEST] - PARAMETERS.least_gain
    least, chosen, has_aspired = np.inf, (0, 1), False
    for i in range(size - 1):
        for j in range(i + 1, size):
            change, free_from = changes[i, j], min(barred[i, x[j]], barred[j, x[i]])
            if free_from < long_ago or cost + change < to_beat:
                if not has_aspired or change < least:
                    least, chosen, has_aspired = change, (i, j), True
            elif change < least and not has_aspired and free_from <= step:
                least, chosen = change, (i, j)
    return chosen


@jit(_nrt=False, forceinline=True)
def _measure_from(place: int, x: Wholes, distances: Floats, apart: Floats, back: Floats) -> None:
    """Brings up to date the distances from and to a place."""
    for k in range(len(x)):
        apart[place, k] = back[k, place] = distances[x[place], x[k]]
        apart[k, place] = back[place, k] = distances[x[k], x[place]]


@jit("void(f8[:, ::1], f8[:, ::1], f8[:, ::1], i8[::1], i8[::1], i8[:, ::1], f8[::1], i8, i8, i8)")
def _tabu_search(
    flows: Floats,
    distances: Floats,
    own: Floats,
    x: Wholes,
    best: Wholes,
    barred: Wholes,
    costs: Floats,
    first: int,
    count: int,
    seed: int,
) -> None:
    """Makes `count` swaps, numbered from `first`. The arrays are those of `Flows` and of `_Search`."""
    np.random.seed(seed)
    size, inflows = len(x), flows.T.copy()
    apart, back, changes = np.empty((size, size)), np.empty((size, size)), np.empty((size, size))
    for place in range(size):
        _measure_from(place, x, distances, apart, back)
    # After a swap of r and s, the change for a pair that shares neither is corrected in constant time, from the
    # differences between the rows r and s of the flows (a and c) and of the distances (b and d).
    a, b, c, d = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    r = s = -1
    for step in range(first, first + count):
        for i in range(size - 1):
            for j in range(i + 1, size):
                if step == first or i == r or i == s or j == r or j == s:
                    changes[i, j] = _change(flows, inflows, apart, back, i, j)
                    changes[i, j] += own[i, x[j]] + own[j, x[i]] - own[i, x[i]] - own[j, x[j]]
                else:
                    changes[i, j] += (a[i] - a[j]) * (b[i] - b[j]) + (c[i] - c[j]) * (d[i] - d[j])
        r, s = _choose_swap(changes, x, barred, costs, step)
        for place in (r, s):
            tenure = int(np.random.random() ** PARAMETERS.tenure_bias * PARAMETERS.longest_tenure * size)
            barred[place, x[place]] = step + 1 + tenure
        x[r], x[s] = x[s], x[r]
        costs[_CURRENT] += changes[r, s]
        for place in (r, s):
            _measure_from(place, x, distances, apart, back)
        for k in range(size):
            a[k], b[k] = flows[r, k] - flows[s, k], apart[s, k] - apart[r, k]
            c[k], d[k] = inflows[r, k] - inflows[s, k], back[s, k] - back[r, k]
        if costs[_CURRENT] < costs[_BEST]:
            costs[_BEST] = costs[_CURRENT]
            for k in range(size):
                best[k] = x[k]
