"""Tabu search on a job shop (Mastrolilli and Gambardella, 2000).

Only an operation on the longest path can shorten a schedule. Each step moves one of those, to the place on any of its
machines where the longest path through it would be shortest. That is judged from heads and tails, without a trial.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.chance import below, chance

_CLOSE = 1e-9
_helper = jit(_nrt=False)


class Operations(NamedTuple):
    """The number after the last operation stands for none. It has no duration, head or tail."""

    before: Wholes
    after: Wholes
    """In its job."""
    machines: Wholes
    durations: Floats
    """(operations, options)"""


class Walk(NamedTuple):
    options: Wholes
    queues: Wholes
    """(machines, operations + 1): each machine's operations in their order, ended by none."""
    barred_until: Wholes
    """(operations, options): the step before which it may not be moved onto that machine."""
    best_options: Wholes
    best_order: Wholes
    best_length: Floats
    """(1,)"""
    steps: Wholes
    """(2,): those made, and those made up to the best."""
    seed: Wholes


class _Times(NamedTuple):
    durations: Floats
    heads: Floats
    """The earliest start."""
    tails: Floats
    """The longest path from the start to the end of the schedule."""
    earlier: Wholes
    later: Wholes
    """On its machine."""
    order: Wholes
    waits: Wholes
    finishes_without: Floats
    tails_without: Floats
    """By the place in a queue, once the moving operation has left it."""


class _Move(NamedTuple):
    length: float
    operation: int
    option: int
    place: int


@_helper
def _time(operations: Operations, walk: Walk, times: _Times) -> float:
    """Fills in the times, and gives the last finish."""
    none = len(walk.options)
    for machine in range(len(walk.queues)):
        place, last = 0, none
        while walk.queues[machine, place] != none:
            v = walk.queues[machine, place]
            times.earlier[v], times.later[v] = last, walk.queues[machine, place + 1]
            place, last = place + 1, v
    count, length = 0, 0.0
    for v in range(none):
        times.durations[v] = operations.durations[v, walk.options[v]]
        times.waits[v] = int(operations.before[v] != none) + int(times.earlier[v] != none)
        if not times.waits[v]:
            times.order[count] = v
            count += 1
    for k in range(none):
        v = times.order[k]
        times.heads[v] = max(_finish(times, operations.before[v]), _finish(times, times.earlier[v]))
        length = max(length, _finish(times, v))
        for w in (operations.after[v], times.later[v]):
            times.waits[w] -= 1
            if w != none and not times.waits[w]:
                times.order[count] = w
                count += 1
    for k in range(none - 1, -1, -1):
        v = times.order[k]
        times.tails[v] = times.durations[v] + max(times.tails[operations.after[v]], times.tails[times.later[v]])
    return length


@_helper
def _finish(times: _Times, v: int) -> float:
    return float(times.heads[v] + times.durations[v])


@_helper
def _may_lead_to(times: _Times, u: int, w: int) -> bool:
    """False only if no path leads from u to w."""
    leaves_room = times.tails[u] - times.durations[u] >= times.tails[w] - _CLOSE
    return bool(u == w or (_finish(times, u) <= times.heads[w] + _CLOSE and leaves_room))


@_helper
def _best_place(operations: Operations, walk: Walk, times: _Times, v: int, option: int) -> _Move:
    """Places are counted without v. None is taken that could close a loop."""
    none, queue = len(walk.options), walk.queues[operations.machines[v, option]]
    count, own = 0, none
    while queue[count] != none:
        own = count if queue[count] == v else own
        count += 1
    count -= own != none
    times.finishes_without[0], times.tails_without[count] = 0.0, 0.0
    for place in range(count):
        u, back = queue[place + (place >= own)], count - 1 - place
        w = queue[back + (back >= own)]
        start = max(times.finishes_without[place], _finish(times, operations.before[u]))
        times.finishes_without[place + 1] = start + times.durations[u]
        tail = max(times.tails_without[back + 1], times.tails[operations.after[w]])
        times.tails_without[back] = tail + times.durations[w]
    before, after, best = operations.before[v], operations.after[v], _Move(np.inf, v, option, 0)
    for place in range(count + 1):
        if place and after != none and _may_lead_to(times, after, queue[place - 1 + (place > own)]):
            break
        if before != none and place < count and _may_lead_to(times, queue[place + (place >= own)], before):
            continue
        head = max(_finish(times, before), times.finishes_without[place])
        length = head + operations.durations[v, option] + max(times.tails[after], times.tails_without[place])
        if place != own and length <= best.length:
            length *= 1 + _CLOSE * chance(walk.seed)  # to break ties
            best = _Move(length, v, option, place) if length < best.length else best
    return best


@_helper
def _next_on_a_longest_path(operations: Operations, walk: Walk, times: _Times, v: int) -> int:
    a, b = operations.after[v], times.later[v]
    are_level = abs(times.tails[a] - times.tails[b]) <= _CLOSE
    return int(a if (chance(walk.seed) < 0.5 if are_level else times.tails[a] > times.tails[b]) else b)


@_helper
def _step(operations: Operations, walk: Walk, times: _Times, length: float) -> None:
    none, v, ties = len(walk.options), 0, 0
    for u in range(none):
        if times.heads[u] == 0 and times.tails[u] >= length - _CLOSE:
            ties += 1
            v = u if below(walk.seed, ties) == 0 else v
    best = oldest = _Move(np.inf, none, 0, 0)
    on_the_path, oldest_bar = 0, np.inf
    while v != none:
        for option in range(operations.machines.shape[1]):
            if operations.machines[v, option] >= 0:
                move, bar = _best_place(operations, walk, times, v, option), walk.barred_until[v, option]
                if move.length < best.length and (bar <= walk.steps[0] or move.length < walk.best_length[0] - _CLOSE):
                    best = move
                if move.length < np.inf and bar < oldest_bar:
                    oldest, oldest_bar = move, bar
        v, on_the_path = _next_on_a_longest_path(operations, walk, times, v), on_the_path + 1
    _, v, option, place = best if best.operation != none else oldest
    if v != none:
        walk.barred_until[v, walk.options[v]] = walk.steps[0] + 2 + below(walk.seed, 2 * on_the_path)
        _move(
            walk.queues[operations.machines[v, walk.options[v]]], walk.queues[operations.machines[v, option]], v, place
        )
        walk.options[v] = option


@_helper
def _move(source: Wholes, target: Wholes, v: int, place: int) -> None:
    none, k, has_passed = len(source) - 1, 0, False
    while source[k] != none:
        has_passed |= source[k] == v
        source[k] = source[k + has_passed]
        k += 1
    while v != none:
        target[place], v = v, target[place]
        place += 1


_WHOLES, _WHOLE_TABLE = types.int64[::1], types.int64[:, ::1]
_OPERATIONS = types.NamedTuple((_WHOLES, _WHOLES, _WHOLE_TABLE, types.float64[:, ::1]), Operations)
_WALK = types.NamedTuple(
    (_WHOLES, _WHOLE_TABLE, _WHOLE_TABLE, _WHOLES, _WHOLES, types.float64[::1], _WHOLES, _WHOLES), Walk
)


@jit(types.void(_OPERATIONS, _WALK, types.int64))
def walk_on(operations: Operations, walk: Walk, steps: int) -> None:
    size = len(walk.options) + 1
    reals, wholes = np.zeros((5, size)), np.zeros((4, size), np.int64)
    times = _Times(reals[0], reals[1], reals[2], wholes[0], wholes[1], wholes[2], wholes[3], reals[3], reals[4])
    for _ in range(steps):
        length = _time(operations, walk, times)
        if length < walk.best_length[0] - _CLOSE:
            walk.best_length[0], walk.steps[1] = length, walk.steps[0]
            for k in range(size - 1):
                walk.best_options[k], walk.best_order[k] = walk.options[k], times.order[k]
        _step(operations, walk, times, length)
        walk.steps[0] += 1
