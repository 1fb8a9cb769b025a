"""Chained Lin-Kernighan for a symmetric round trip (Lin and Kernighan, 1973; Martin, Otto and Felten, 1991).

`tour` lists the items and `place` is its inverse. A step reverses one stretch, and a chain of steps is kept
up to the point where closing the tour gained most.
"""

import numpy as np

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.jit import jit

_DEPTH = 25
_BREADTH = (5, 3, 2, 1)
"""The alternatives that are tried for the first steps of a chain, and then for all the rest."""
_LONGEST_KICK = 50


@jit(_nrt=False)
def _follows(place: Wholes, item: int, other: int) -> bool:
    return bool(place[other] == place[item] + 1 or place[other] == place[item] + 1 - len(place))


@jit(_nrt=False)
def _reverse(tour: Wholes, place: Wholes, anchor: int, near: int, far: int) -> None:
    """Reverses the stretch from `near`, which lies beside `anchor`, to `far`; or the rest, if that is shorter."""
    size = len(tour)
    is_forward = _follows(place, anchor, near)
    i, j = (place[near], place[far]) if is_forward else (place[far], place[near])
    length = j - i + 1 + size * (j < i)
    if 2 * length > size:
        i, j, length = j + 1, i - 1, size - length
    for _ in range(length // 2):
        i, j = i - size * (i == size), j + size * (j < 0)
        tour[i], tour[j] = tour[j], tour[i]
        place[tour[i]], place[tour[j]] = i, j
        i, j = i + 1, j - 1


@jit(_nrt=False)
def _chain(table: Floats, near: Wholes, tour: Wholes, place: Wholes, first: int, steps: Wholes, sums: Floats) -> float:
    """Takes the best chain that begins by cutting `first` from steps[0, 0], and returns its gain.

    A row of `steps` holds the loose end, the item that it was joined to, and the alternatives tried. One of `sums`
    holds the gain so far and the score of the last alternative. steps[-1, 0] receives the chain's length.
    """
    size, level, best_level = len(tour), 0, 0
    sums[0, 0], sums[0, 1], steps[0, 2] = table[first, steps[0, 0]], np.inf, 0
    best = 1e-12 * abs(sums[0, 0])
    while True:
        end = steps[level, 0]
        choice, cut, score = -1, -1, -np.inf
        if level < _DEPTH and steps[level, 2] < _BREADTH[min(level, len(_BREADTH) - 1)]:
            back = -1 if _follows(place, first, end) else 1
            for other in near[end]:
                if table[end, other] >= sums[level, 0] - best:
                    break
                spot = place[other] + back
                beside = tour[spot if spot < size else 0]
                value = table[other, beside] - table[end, other]
                is_open = other != first and beside != end and score < value < sums[level, 1]
                for earlier in range(level if is_open else 0):  # a link that this chain made is not cut again
                    a, b = steps[earlier, 0], steps[earlier, 1]
                    is_open &= not ((a == other and b == beside) or (a == beside and b == other))
                if is_open:
                    choice, cut, score = other, beside, value
        if choice >= 0:
            _reverse(tour, place, first, end, cut)
            steps[level, 1], steps[level, 2], sums[level, 1] = choice, steps[level, 2] + 1, score
            level += 1
            steps[level, 0], steps[level, 2] = cut, 0
            sums[level, 0], sums[level, 1] = sums[level - 1, 0] + score, np.inf
            if sums[level, 0] - table[cut, first] > best:
                best, best_level = sums[level, 0] - table[cut, first], level
        elif level == best_level:
            steps[-1, 0] = level
            return best if level else 0.0
        else:
            level -= 1
            _reverse(tour, place, first, end, steps[level, 0])
            if best_level:
                steps[level, 2] = _BREADTH[0]


@jit()
def _descend(table: Floats, near: Wholes, tour: Wholes, place: Wholes, waiting: list[int]) -> float:
    """Tries chains from the waiting items, and from those that each gain disturbs. Returns the gain."""
    steps, sums, gain = np.empty((_DEPTH + 2, 3), np.int64), np.empty((_DEPTH + 1, 2)), 0.0
    is_waiting = np.zeros(len(tour), np.bool_)
    while waiting:
        first = waiting.pop()
        is_waiting[first] = False
        for side in (-1, 1):
            steps[0, 0] = tour[(place[first] + side) % len(tour)]
            found = _chain(table, near, tour, place, first, steps, sums)
            if found > 0:
                gain += found
                steps[steps[-1, 0], 1] = first
                for level in range(steps[-1, 0] + 1):
                    for item in steps[level, :2]:
                        if not is_waiting[item]:
                            is_waiting[item] = True
                            waiting.append(item)
                break
    return gain


@jit("void(f8[:, ::1], i8[:, ::1], i8[::1], i8, b1, i8)")
def shorten(table: Floats, near: Wholes, tour: Wholes, kicks: int, is_fresh: bool, seed: int) -> None:
    """In place. `near` has each item's nearest others, nearest first. A kick is kept unless it leads to a loss."""
    np.random.seed(seed)
    size, place = len(tour), np.empty_like(tour)
    for i in range(size):
        place[tour[i]] = i
    if is_fresh:
        _descend(table, near, tour, place, [tour[i] for i in range(size)])
    kept = tour.copy()
    for _ in range(kicks):
        # A double bridge: of three stretches in a row, the outer two change places.
        start, reach = np.random.randint(size), min(_LONGEST_KICK, (size - 1) // 3)
        a = start + 1 + np.random.randint(reach)
        b = a + 1 + np.random.randint(reach)
        c = b + 1 + np.random.randint(reach)
        ends = [kept[(i + side) % size] for i in (start, a, b, c) for side in (-1, 0)]
        gain = 0.0
        for i, j in ((0, 5), (6, 3), (4, 1), (2, 7)):
            gain += table[ends[i], ends[i + 1]] - table[ends[i], ends[j]]
        spot = start
        for begin, end in ((b, c), (a, b), (start, a)):
            for i in range(begin, end):
                tour[spot % size], place[kept[i % size]] = kept[i % size], spot % size
                spot += 1
        is_kept = gain + _descend(table, near, tour, place, ends) >= 0
        for i in range(size):
            kept[i] = tour[i] = tour[i] if is_kept else kept[i]
            place[tour[i]] = i
