"""Chained Lin-Kernighan for a symmetric round trip (Lin and Kernighan, 1973; Martin, Otto and Felten, 1991).

`tour` lists the items and `place` is its inverse. A step reverses one stretch, and a chain of steps is kept
up to the point where closing the tour gained most.
"""

import numpy as np
from numba import typeof, types

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.methods.tours.parameters import PARAMETERS, TourParameters

_END, _JOINED, _TRIED = range(3)
"""The columns of `steps`, which has a row for each level of a chain: the loose end, the item that it was joined to,
and how many alternatives have been tried."""
_GAIN, _LAST_SCORE = range(2)
"""The columns of `sums`, likewise: the gain so far, and the score of the last alternative."""


@jit(_nrt=False)
def _follows(place: Wholes, item: int, other: int) -> bool:
    return bool(place[other] == place[item] + 1 or place[other] == place[item] + 1 - len(place))


@jit(_nrt=False)
def _reverse(tour: Wholes, place: Wholes, anchor: int, near: int, far: int) -> None:
    """Reverses the stretch from `near`, which lies beside `anchor`, to `far`; or the rest, if that is shorter."""
    size = len(tour)
    is_forward = _follows(place, anchor, near)
    i, j = (place[near], place[far]) if is_forward else (place[far], place[near])
    length = j - i + 1
    if j < i:
        length += size
    if 2 * length > size:
        i, j, length = j + 1, i - 1, size - length
    for _ in range(length // 2):
        if i == size:
            i = 0
        if j < 0:
            j = size - 1
        tour[i], tour[j] = tour[j], tour[i]
        place[tour[i]], place[tour[j]] = i, j
        i, j = i + 1, j - 1


@jit(_nrt=False, forceinline=True)
def _has_joined(steps: Wholes, level: int, item: int, other: int) -> bool:
    """Whether the chain made this link before `level`. If so it is not cut again."""
    for earlier in range(level):
        a, b = steps[earlier, _END], steps[earlier, _JOINED]
        if (a == item and b == other) or (a == other and b == item):
            return True
    return False


@jit(_nrt=False, forceinline=True)
def _next_step(
    table: Floats,
    near: Wholes,
    tour: Wholes,
    place: Wholes,
    first: int,
    steps: Wholes,
    sums: Floats,
    level: int,
    best: float,
) -> tuple[int, int, float]:
    """The best untried step: the item to join to the loose end or -1, the item to cut from that, and the score."""
    end = steps[level, _END]
    back = -1 if _follows(place, first, end) else 1
    choice, cut, score = -1, -1, -np.inf
    for other in near[end]:
        if table[end, other] >= sums[level, _GAIN] - best:  # Lin and Kernighan's gain criterion
            break
        spot = place[other] + back
        beside = tour[spot if spot < len(tour) else 0]
        value = table[other, beside] - table[end, other]
        is_open = other != first and beside != end and score < value < sums[level, _LAST_SCORE]
        if is_open and not _has_joined(steps, level, other, beside):
            choice, cut, score = other, beside, value
    return choice, cut, score


@jit(_nrt=False)
def _chain(
    table: Floats,
    near: Wholes,
    tour: Wholes,
    place: Wholes,
    first: int,
    steps: Wholes,
    sums: Floats,
    parameters: TourParameters,
) -> tuple[float, int]:
    """Takes the best chain that begins by cutting `first` from steps[0, _END]. Returns its gain and its length."""
    level, best_level, breadth = 0, 0, parameters.breadth
    steps[0, _TRIED], sums[0, _GAIN], sums[0, _LAST_SCORE] = 0, table[first, steps[0, _END]], np.inf
    best = parameters.margin * abs(sums[0, _GAIN])
    while True:
        end = steps[level, _END]
        choice, cut, score = -1, -1, -np.inf
        if level < parameters.depth and steps[level, _TRIED] < breadth[min(level, len(breadth) - 1)]:
            choice, cut, score = _next_step(table, near, tour, place, first, steps, sums, level, best)
        if choice >= 0:  # go a step deeper
            _reverse(tour, place, first, end, cut)
            steps[level, _JOINED], sums[level, _LAST_SCORE] = choice, score
            steps[level, _TRIED] += 1
            gain = sums[level, _GAIN] + score
            level += 1
            steps[level, _END], steps[level, _TRIED] = cut, 0
            sums[level, _GAIN], sums[level, _LAST_SCORE] = gain, np.inf
            if gain - table[cut, first] > best:
                best, best_level = gain - table[cut, first], level
        elif level == best_level:
            return (best if level else 0.0), level
        else:  # undo a step
            level -= 1
            _reverse(tour, place, first, end, steps[level, _END])
            if best_level:  # alternatives are tried only until there is a gain
                steps[level, _TRIED] = breadth[0]


@jit()
def _descend(
    table: Floats, near: Wholes, tour: Wholes, place: Wholes, waiting: list[int], parameters: TourParameters
) -> float:
    """Tries chains from the waiting items, and from those that each gain disturbs. Returns the gain."""
    steps, sums = np.empty((parameters.depth + 1, 3), np.int64), np.empty((parameters.depth + 1, 2))
    gain, is_waiting = 0.0, np.zeros(len(tour), np.bool_)
    while waiting:
        first = waiting.pop()
        is_waiting[first] = False
        for side in (-1, 1):
            steps[0, _END] = tour[(place[first] + side) % len(tour)]
            found, length = _chain(table, near, tour, place, first, steps, sums, parameters)
            if found > 0:
                gain += found
                steps[length, _JOINED] = first  # the link that closes the tour
                for level in range(length + 1):
                    for item in (steps[level, _END], steps[level, _JOINED]):
                        if not is_waiting[item]:
                            is_waiting[item] = True
                            waiting.append(item)
                break
    return gain


@jit()
def _double_bridge(table: Floats, kept: Wholes, tour: Wholes, place: Wholes, longest: int) -> tuple[float, list[int]]:
    """In `tour`, a copy of `kept`, the outer two of three stretches in a row change places.

    Returns the gain, and the items on either side of each of the four cuts.
    """
    size = len(tour)
    start, reach = np.random.randint(size), min(longest, (size - 1) // 3)
    a = start + 1 + np.random.randint(reach)
    b = a + 1 + np.random.randint(reach)
    c = b + 1 + np.random.randint(reach)
    gain = 0.0
    for cut, joined in ((start, b), (c, a), (b, start), (a, c)):
        before = kept[(cut - 1) % size]
        gain += table[before, kept[cut % size]] - table[before, kept[joined % size]]
    spot = start
    for begin, end in ((b, c), (a, b), (start, a)):
        for i in range(begin, end):
            tour[spot % size], place[kept[i % size]] = kept[i % size], spot % size
            spot += 1
    return gain, [kept[(cut + side) % size] for cut in (start, a, b, c) for side in (-1, 0)]


@jit(types.void(types.f8[:, ::1], types.i8[:, ::1], types.i8[::1], types.i8, types.b1, types.i8, typeof(PARAMETERS)))
def shorten(
    table: Floats, near: Wholes, tour: Wholes, kicks: int, is_fresh: bool, seed: int, parameters: TourParameters
) -> None:
    """In place. `near` has each item's nearest others, nearest first. A kick is kept unless it leads to a loss."""
    np.random.seed(seed)
    size, place = len(tour), np.empty_like(tour)
    for i in range(size):
        place[tour[i]] = i
    if is_fresh:
        _descend(table, near, tour, place, [tour[i] for i in range(size)], parameters)
    kept = tour.copy()
    for _ in range(kicks):
        gain, disturbed = _double_bridge(table, kept, tour, place, parameters.longest_kick)
        gain += _descend(table, near, tour, place, disturbed, parameters)
        if gain >= 0:
            for i in range(size):
                kept[i] = tour[i]
        else:
            for i in range(size):
                tour[i], place[kept[i]] = kept[i], i
