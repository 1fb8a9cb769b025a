"""The kernels of a decision diagram. Its arrays are described in diagrams.py."""

import numpy as np
from numpy.typing import NDArray

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.jit import jit

_AS_CHEAP = 1e-9


@jit("Tuple((i8[::1], i8[::1]))(f8[:, ::1])")
def distinct_rows(table: Floats) -> tuple[Wholes, Wholes]:
    """The first row of each kind, and each row's kind. Rows are alike if their bits are."""
    bits, slots = table.view(np.uint64), 4
    while slots < 2 * len(table):
        slots *= 2
    seen, firsts, kinds, count = np.full(slots, -1), np.empty(len(table), np.int64), np.empty(len(table), np.int64), 0
    for row in range(len(table)):
        key = np.uint64(0)
        for column in range(table.shape[1]):
            key = (key ^ bits[row, column] ^ (bits[row, column] >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(key >> np.uint64(32)) & (slots - 1)
        while seen[slot] >= 0:
            column = 0
            while column < table.shape[1] and bits[row, column] == bits[firsts[seen[slot]], column]:
                column += 1
            if column == table.shape[1]:
                break
            slot = (slot + 1) & (slots - 1)
        if seen[slot] < 0:
            seen[slot], firsts[count] = count, row
            count += 1
        kinds[row] = seen[slot]
    return firsts[:count], kinds


@jit()
def _beam(
    targets: NDArray[np.int32],
    costs: Floats,
    steps: Floats,
    least: Floats,
    most: Floats,
    prices: Floats,
    to_go: Floats,
    width: int,
    below: float,
) -> tuple[Wholes, Floats, Floats]:
    """Layer by layer it keeps the partial paths that promise most. Gives the whole ones, with and without prices."""
    layers, values, checked = steps.shape
    parents, picks = np.empty((layers, width), np.int64), np.empty((layers, width), np.int64)
    nodes, paid, own = np.zeros((2, width), np.int64), np.zeros((2, width)), np.zeros((2, width))
    sums, promises, count = np.zeros((2, width, checked)), np.empty(width), 1
    for k in range(layers):
        old, new, kept = k % 2, 1 - k % 2, 0
        for label in range(count):
            for value in range(values):
                target = targets[nodes[old, label], value]
                if target < 0:
                    continue
                promise = paid[old, label] + costs[nodes[old, label], value] + prices[k, value] + to_go[target]
                is_kept = promise < (below if kept < width else promises[kept - 1])
                for c in range(checked if is_kept else 0):
                    is_kept &= least[k, c] <= sums[old, label, c] + steps[k, value, c] <= most[k, c]
                if is_kept:  # by insertion, so that the labels stay in order
                    kept = min(kept + 1, width)
                    place = kept - 1
                    while place and promises[place - 1] > promise:
                        promises[place] = promises[place - 1]
                        parents[k, place], picks[k, place] = parents[k, place - 1], picks[k, place - 1]
                        place -= 1
                    promises[place], parents[k, place], picks[k, place] = promise, label, value
        for label in range(kept):
            parent, value = parents[k, label], picks[k, label]
            nodes[new, label], cost = targets[nodes[old, parent], value], costs[nodes[old, parent], value]
            paid[new, label], own[new, label] = paid[old, parent] + cost + prices[k, value], own[old, parent] + cost
            for c in range(checked):
                sums[new, label, c] = sums[old, parent, c] + steps[k, value, c]
        count = kept
    paths = np.empty((count, layers), np.int64)
    for path in range(count):
        label = path
        for k in range(layers - 1, -1, -1):
            paths[path, k], label = picks[k, label], parents[k, label]
    return paths, paid[layers % 2, :count].copy(), own[layers % 2, :count].copy()


@jit(
    "Tuple((i8[:, ::1], f8[::1]))"
    "(i8[::1], i4[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], i8, i8, f8)"
)
def cheapest_paths(
    firsts: Wholes,
    targets: NDArray[np.int32],
    costs: Floats,
    steps: Floats,
    least: Floats,
    most: Floats,
    prices: Floats,
    count: int,
    widest: int,
    below: float,
) -> tuple[Wholes, Floats]:
    """The best is exact unless a checked sum rules it out. Then a wider beam looks for the next."""
    to_go = np.empty(firsts[-1] + 2)
    to_go[firsts[-1]], to_go[-1] = 0.0, np.inf  # the last item serves for a missing arc, whose target is -1
    for k in range(len(prices) - 1, -1, -1):
        for node in range(firsts[k], firsts[k + 1]):
            best = np.inf
            for value in range(prices.shape[1]):
                best = min(best, costs[node, value] + prices[k, value] + to_go[targets[node, value]])
            to_go[node] = best
    paths, paid, own = _beam(targets, costs, steps, least, most, prices, to_go, count, below)
    if to_go[0] < below and not (len(paid) and paid[0] <= to_go[0] + _AS_CHEAP * (1 + abs(to_go[0]))):
        paths, paid, own = _beam(targets, costs, steps, least, most, prices, to_go, widest, below)
    return paths[:count], own[:count]
