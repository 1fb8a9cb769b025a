"""One step of simulated annealing: a batch of changes to one candidate, and the choice of which to take.

A chain's whole state is in arrays, so the steps serve both a caller in Python and a loop in Numba.
"""

import math
from collections.abc import Callable

import numpy as np
from numba import types
from numba.core import sigutils

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.jit import jit

LANES = 32
COST, VIOLATION, BEST_COST, BEST_VIOLATION, HEAT, COOLING, PRICE, COST_STEP, MISS_STEP, LAST_GAIN = range(10)
"""The places in `state`. PRICE is the cost of a unit of violation, and LAST_GAIN the heat at the last new best.

The two steps are typical changes. While COOLING is 0, the heat is being adjusted to the problem.
"""
WEIGHTS = 10
"""From here on `state` holds, for each sort of move, the share of its recent trials that were worth taking."""
REVERSE, MOVE_ONE, MOVE_SOME, SWAP, SWAP_SOME, TRADE, TRADE_SOME, STEP, REDRAW, GIVE, SHIFT_BOTH, COPY = range(12)
"""The sorts of move: five for an order, and seven for numbers."""
STATE_SIZE = WEIGHTS + 12
ORDER, NUMBERS, LABELS = range(3)
"""The kinds of part. A row of `parts` has its kind, first gene, end and width."""

_UPHILL_AT_FIRST = 0.42
_LEAST_WEIGHT = 0.04
"""Of the best sort's, so that a sort can come back into favour."""
_TRIES_FOR_A_LANE = 40
_PRICE_RATE = 1.002


@jit(_nrt=False)
def _chance(seed: Wholes) -> float:
    """Between 0 and 1, by a linear congruence (Knuth's constants), whose top bits are good."""
    seed[0] = seed[0] * 6364136223846793005 + 1442695040888963407
    return float(((seed[0] >> 12) & (2**52 - 1)) + 0.5) * 2.0**-52


@jit(_nrt=False)
def _below(seed: Wholes, count: int) -> int:
    return int(_chance(seed) * count)


@jit(_nrt=False)
def _draw_sort(weights: Floats, seed: Wholes) -> int:
    least, whole = 1e-12, 0.0
    for weight in weights:
        least = max(least, weight * _LEAST_WEIGHT)
    for weight in weights:
        whole += weight + least
    left = _chance(seed) * whole
    for sort in range(len(weights)):
        left -= weights[sort] + least
        if left <= 0:
            return sort
    return 0


@jit(_nrt=False)
def _leg(table: Floats, is_closed: bool, x: Floats, i: int, j: int) -> float:
    """From the item at place i to that at j. Either may lie just beyond an end."""
    size = len(x)
    before = int(x[i]) if 0 <= i < size else int(x[i % size]) if is_closed else size
    after = int(x[j]) if 0 <= j < size else int(x[j % size]) if is_closed else size
    return float(table[before, after])


@jit(_nrt=False)
def _draw_exchange(
    sort: int, x: Floats, place: Wholes, near: Wholes, seed: Wholes
) -> tuple[int, int, int, int, bool, bool]:
    """Two stretches a:b and c:d that change places, and whether each is reversed. Either may be empty."""
    size = len(x)
    i = _below(seed, size)
    if len(near) and _chance(seed) < 0.95:
        j = place[near[int(x[i]), int(_chance(seed) ** 2 * near.shape[1])]]
    else:
        reach = 1 + _below(seed, size if _chance(seed) < 0.6 else 1 + size // 6)
        j = (i + (reach if _chance(seed) < 0.5 else size - reach % size)) % size
    side = _below(seed, 2)
    if sort == REVERSE:  # a reversal, after which the two items are neighbours
        end = max(i, j) + side
        return min(i, j) + side, end, end, end, True, False
    longest = 1 if sort in (MOVE_ONE, SWAP) else 3 if _chance(seed) < 0.6 else size // 4
    length, other = 1 + _below(seed, longest), 0 if sort < SWAP else 1 + _below(seed, longest)
    length += sort == MOVE_SOME
    # The stretch at i goes beside j, with i next to it, in place of the `other` items there.
    starts_at_i = _chance(seed) < 0.5
    a = i if starts_at_i else i + 1 - length
    c = j + 1 if side else j - other
    is_turned = starts_at_i != (side == 1)
    is_other_turned = is_turned if _chance(seed) < 0.7 else not is_turned
    if a < c:
        return a, a + length, c, c + other, is_turned, is_other_turned
    return c, c + other, a, a + length, is_other_turned, is_turned


@jit(_nrt=False)
def _change_in_legs(table: Floats, is_closed: bool, x: Floats, move: tuple[int, int, int, int, bool, bool]) -> float:
    """Leaves out that a reversed stretch may cost more one way than the other."""
    a, b, c, d, turns_first, turns_second = move
    change, old, new = 0.0, a - 1, a - 1
    for begin, end in ((a, b), (b, c), (c, d)):
        if begin < end:
            change, old = change - _leg(table, is_closed, x, old, begin), end - 1
    for begin, end, is_turned in ((c, d, turns_second), (b, c, False), (a, b, turns_first)):
        if begin < end:
            change += _leg(table, is_closed, x, new, end - 1 if is_turned else begin)
            new = begin if is_turned else end - 1
    return change + _leg(table, is_closed, x, new, d) - _leg(table, is_closed, x, old, d)


@jit(_nrt=False)
def _keeps_precedence(pairs: Wholes, part: int, place: Wholes, move: tuple[int, int, int, int, bool, bool]) -> bool:
    """A row of `pairs` has a part, and two of its items that must stay in this order."""
    a, b, c, d, turns_first, turns_second = move
    for row in range(len(pairs)):
        if pairs[row, 0] == part and a <= place[pairs[row, 1]] and place[pairs[row, 2]] < d:
            i, j = place[pairs[row, 1]], place[pairs[row, 2]]
            if not ((j < b and not turns_first) or (b <= i and j < c) or (c <= i and not turns_second)):
                return False
    return True


@jit(_nrt=False)
def _change_numbers(sort: int, y: Floats, kind: int, width: int, low: Floats, high: Floats, seed: Wholes) -> None:
    size = len(y)
    i, j = _below(seed, size), _below(seed, size)
    if _chance(seed) < 0.3:  # neighbours often belong together, as periods or steps do
        j = min(max(i + 2 * _below(seed, 2) - 1, 0), size - 1)
    elif 1 < width < size and _chance(seed) < 0.8:  # in a table, cells of one row or one column belong together
        j = i - i % width + j % width if _chance(seed) < 0.5 else j - j % width + i % width
    step, others = float(1 + int(_chance(seed) ** 4 * 5)) * (1 if _chance(seed) < 0.5 else -1), high[i] - low[i]
    if sort <= TRADE_SOME:
        for k in range(min(1 if sort == TRADE else 2 + _below(seed, 3), size - max(i, j))):
            y[i + k], y[j + k] = y[j + k], y[i + k]
    else:
        if sort >= GIVE:
            y[j] = y[i] if kind == LABELS or sort == COPY else y[j] + (step if sort == SHIFT_BOTH else -step)
        if kind == LABELS or (others < 1e6 and sort in (REDRAW, COPY)):
            y[i] = low[i] + (y[i] - low[i] + 1 + _below(seed, int(others))) % (others + 1)
        else:
            y[i] += step
    for k in range(5):
        for m in (min(i + k, size - 1), min(j + k, size - 1)):
            y[m] = min(max(y[m], low[m]), high[m])


_PROBLEM = "i8[:, ::1], f8[:, ::1], f8[:, ::1], b1, b1, i8[:, ::1], i8[:, ::1]"
_CHAIN = "f8[:, ::1], f8[::1], i8[::1], f8[:, ::1], f8[::1], i8[::1]"


@jit(f"void({_PROBLEM}, {_CHAIN})")
def propose(
    parts: Wholes,
    box: Floats,
    table: Floats,
    is_closed: bool,
    is_priced: bool,
    near: Wholes,
    precedence: Wholes,
    points: Floats,
    state: Floats,
    seed: Wholes,
    candidates: Floats,
    allowances: Floats,
    sorts: Wholes,
) -> None:
    """Fills `candidates` with changes to points[0], and `allowances` with the loss at which each would be taken.

    If `is_priced`, `table` gives the whole cost, and a change that loses more than that is not worth a trial.
    """
    x, places = points[0], np.zeros(len(points[0]), np.int64)
    for part in range(len(parts)):
        for i in range(parts[part, 1], parts[part, 2] if parts[part, 0] == ORDER else 0):
            places[parts[part, 1] + int(x[i])] = i - parts[part, 1]
    for lane in range(len(candidates)):
        y, gene, part = candidates[lane], _below(seed, len(x)), 0
        for i in range(len(x)):
            y[i] = x[i]
        while parts[part, 2] <= gene:
            part += 1
        kind, first, end, width = parts[part, 0], parts[part, 1], parts[part, 2], parts[part, 3]
        place = places[first:end]
        allowances[lane] = -state[HEAT] * math.log(_chance(seed))
        if kind != ORDER:
            sorts[lane] = TRADE + _draw_sort(state[WEIGHTS + TRADE :], seed)
            _change_numbers(sorts[lane], y[first:end], kind, width, box[0, first:end], box[1, first:end], seed)
            continue
        sorts[lane] = _draw_sort(state[WEIGHTS : WEIGHTS + TRADE], seed)
        for _ in range(_TRIES_FOR_A_LANE):
            move = _draw_exchange(sorts[lane], x[first:end], place, near, seed)
            a, b, c, d, turns_first, turns_second = move
            if (
                not (0 <= a <= b <= c <= d <= end - first)
                or d - a < 2
                or (b == c and (a == b or c == d) and not (turns_first or turns_second))
            ):
                continue
            if is_priced:
                change = _change_in_legs(table, is_closed, x, move)
                if change > allowances[lane] + 0.5 * state[PRICE] * state[VIOLATION] or (
                    change == 0 and _chance(seed) < 0.8
                ):
                    continue
            if not _keeps_precedence(precedence, part, place, move):
                continue
            spot = first + a
            for begin, stop, is_turned in ((c, d, turns_second), (b, c, False), (a, b, turns_first)):
                for k in range(stop - begin):
                    y[spot + k] = x[first + (stop - 1 - k if is_turned else begin + k)]
                spot += stop - begin
            break


@jit(f"void({_CHAIN}, f8[:, ::1])")
def accept(
    points: Floats, state: Floats, seed: Wholes, candidates: Floats, allowances: Floats, sorts: Wholes, results: Floats
) -> None:
    """Moves points[0] to the first candidate that loses less than its allowance, and keeps the best in points[1].

    A change that makes no difference is taken only if there is no other, or it would crowd out the rest.
    """
    taken, idle, taken_loss, least_miss = -1, -1, 0.0, np.inf
    for lane in range(len(candidates)):
        cost, violation = results[lane, 0], results[lane, 1]
        if not math.isfinite(cost + violation):
            continue
        if violation < state[BEST_VIOLATION] or (violation == state[BEST_VIOLATION] and cost < state[BEST_COST]):
            state[BEST_COST], state[BEST_VIOLATION], state[LAST_GAIN] = cost, violation, state[HEAT]
            for i in range(points.shape[1]):
                points[1, i] = candidates[lane, i]
        rise, miss = cost - state[COST], violation - state[VIOLATION]
        loss = rise + state[PRICE] * miss if math.isfinite(rise + miss) else -np.inf
        if math.isfinite(loss):
            state[COST_STEP] += (abs(rise) - state[COST_STEP]) * 1e-3
            least_miss = min(least_miss, abs(miss)) if abs(miss) > 1e-9 else least_miss
        is_idle, weight = abs(loss) <= 1e-12 * abs(cost), WEIGHTS + sorts[lane]
        state[weight] += ((not is_idle and loss < allowances[lane]) - state[weight]) * 2e-4
        if is_idle:
            idle = lane
        elif taken < 0 and loss < allowances[lane]:
            taken, taken_loss = lane, loss
    taken = idle if taken < 0 else taken
    if taken >= 0:
        state[COST], state[VIOLATION] = results[taken, 0], results[taken, 1]
        for i in range(points.shape[1]):
            points[0, i] = candidates[taken, i]
    state[HEAT] *= state[COOLING] or math.exp(0.1 * (_UPHILL_AT_FIRST - (taken_loss > 0)))
    if math.isfinite(least_miss):
        # The price is set so that the chain is feasible half of the time. Where it would stop the chain from
        # moving among infeasible candidates, it rises only slowly.
        state[MISS_STEP] += (least_miss - state[MISS_STEP]) * (0.01 if state[MISS_STEP] else 1.0)
        high = (8 * state[HEAT] + 3 * state[COST_STEP]) / state[MISS_STEP]
        rise = _PRICE_RATE if state[PRICE] < high else _PRICE_RATE**0.25
        price = state[PRICE] * rise if state[VIOLATION] else state[PRICE] / _PRICE_RATE
        state[PRICE] = min(max(price or high / 10, high * 1e-3), high * 1e3)


_TAPE = "i4[:, ::1], f8[::1], i4[::1], f8[::1], i8, i8"
_SCORER = types.FunctionType(types.void(*sigutils.normalize_signature(f"void({_TAPE}, f8[:, ::1], f8[:, ::1])")[0]))


@jit(types.void(_SCORER, *sigutils.normalize_signature(f"void({_TAPE}, {_PROBLEM}, {_CHAIN}, i8)")[0]))
def run_steps(
    score: Callable[..., None],
    code: Wholes,
    numbers: Floats,
    lists: Wholes,
    constants: Floats,
    registers: int,
    width: int,
    parts: Wholes,
    box: Floats,
    table: Floats,
    is_closed: bool,
    is_priced: bool,
    near: Wholes,
    precedence: Wholes,
    points: Floats,
    state: Floats,
    seed: Wholes,
    candidates: Floats,
    allowances: Floats,
    sorts: Wholes,
    steps: int,
) -> None:
    results = np.empty((len(candidates), 2))
    for _ in range(steps):
        propose(
            parts,
            box,
            table,
            is_closed,
            is_priced,
            near,
            precedence,
            points,
            state,
            seed,
            candidates,
            allowances,
            sorts,
        )
        score(code, numbers, lists, constants, registers, width, candidates, results)
        accept(points, state, seed, candidates, allowances, sorts, results)
