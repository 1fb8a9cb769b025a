"""Robust tabu search over swaps (Taillard, 1991), for an order whose cost is flows times distances."""

import numpy as np

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.board import Member
from sheetevolve.search.protocol import Steps
from sheetevolve.search.side_by_side import for_each

_RESTARTS_AT_A_TIME = 2
_FIRST_SWAPS_FOR_AN_ITEM = 200
_SECONDS_AT_A_TIME = 0.03
_SECONDS_FOR_A_PAIR = 2.5e-9
_FORCED_AFTER = 5
"""Times the square of the size: a placing that has not been tried for so many swaps is made, whatever it costs."""


class Placement(Member):
    share = 4.0

    def suits(self) -> bool:
        return self.board.flows is not None

    def turn(self) -> Steps[None]:
        board, size = self.board, self.board.space.size
        if (flows := board.flows) is None:
            return
        searches = [
            (np.array([order, order]), -np.arange(size * size).reshape(size, size), np.zeros(2))
            for order in (board.rng.permutation(size) for _ in range(_RESTARTS_AT_A_TIME))
        ]
        at_a_time = 1 + int(_SECONDS_AT_A_TIME / _SECONDS_FOR_A_PAIR / size**2)
        for first in range(0, _FIRST_SWAPS_FOR_AN_ITEM * size << min(self.turns, 10), at_a_time):
            jobs = [(*flows, *search, first, at_a_time, int(board.rng.integers(2**31))) for search in searches]
            for_each(lambda job: _swap(*job), jobs, board.objective.threads)
            board.add_work(0, _SECONDS_AT_A_TIME)
            bests = np.array([orders[1] for orders, _, _ in searches], float)
            scores = yield bests
        for row in range(len(bests)):
            board.note_restart(scores.point(bests, row))


@jit(_nrt=False, fastmath=True)
def _change(flows: Floats, inflows: Floats, apart: Floats, back: Floats, r: int, s: int) -> float:
    """Of swapping places r and s. `apart` has the distances by place; `inflows` and `back` are the transposes."""
    change = 0.0
    for k in range(len(flows)):
        change += (flows[r, k] - flows[s, k]) * (apart[s, k] - apart[r, k])
        change += (inflows[r, k] - inflows[s, k]) * (back[s, k] - back[r, k])
    return float(change + (flows[r, s] + flows[s, r]) * (apart[r, s] + apart[s, r]))


@jit("void(f8[:, ::1], f8[:, ::1], f8[:, ::1], i8[:, ::1], i8[:, ::1], f8[::1], i8, i8, i8)")
def _swap(
    flows: Floats,
    distances: Floats,
    own: Floats,
    orders: Wholes,
    barred: Wholes,
    costs: Floats,
    first: int,
    count: int,
    seed: int,
) -> None:
    """`orders` and `costs` hold the present and the best. An item may not return to a place before `barred`."""
    np.random.seed(seed)
    x, size, inflows = orders[0], orders.shape[1], flows.T.copy()
    apart, back, changes = np.empty((size, size)), np.empty((size, size)), np.empty((size, size))
    a, b, c, d, r, s = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size), -1, -1
    for i in range(size):
        for j in range(size):
            apart[i, j] = back[j, i] = distances[x[i], x[j]]
    for step in range(first, first + count):
        least, chosen, is_urgent = np.inf, (0, 1), False
        for i in range(size - 1):
            for j in range(i + 1, size):
                if r < 0 or i == r or i == s or j == r or j == s:
                    changes[i, j] = _change(flows, inflows, apart, back, i, j)
                    changes[i, j] += own[i, x[j]] + own[j, x[i]] - own[i, x[i]] - own[j, x[j]]
                else:
                    changes[i, j] += (a[i] - a[j]) * (b[i] - b[j]) + (c[i] - c[j]) * (d[i] - d[j])
                since = min(barred[i, x[j]], barred[j, x[i]])
                urges = since < step - _FORCED_AFTER * size * size or costs[0] + changes[i, j] < costs[1] - 1e-9
                if (urges and not is_urgent) or (
                    changes[i, j] < least and urges == is_urgent and (urges or since <= step)
                ):
                    least, chosen, is_urgent = changes[i, j], (i, j), urges
        r, s = chosen
        costs[0] += changes[r, s]
        for place in chosen:
            barred[place, x[place]] = step + 1 + int(np.random.random() ** 3 * 8 * size)
        x[r], x[s] = x[s], x[r]
        for k in range(size):
            for place in chosen:
                apart[place, k] = back[k, place] = distances[x[place], x[k]]
                apart[k, place] = back[place, k] = distances[x[k], x[place]]
        for k in range(size):
            a[k], b[k] = flows[r, k] - flows[s, k], apart[s, k] - apart[r, k]
            c[k], d[k] = inflows[r, k] - inflows[s, k], back[s, k] - back[r, k]
        if costs[0] < costs[1]:
            costs[1] = costs[0]
            for k in range(size):
                orders[1, k] = x[k]
