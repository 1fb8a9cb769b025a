"""One step of simulated annealing: a batch of changes to one candidate, and the choice of which to take.

A chain's whole state is in arrays, so the steps serve both a caller in Python and a loop in Numba.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import typeof, types

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.graph.flat import Indices
from sheetevolve.jit import jit
from sheetevolve.search.chance import below, chance
from sheetevolve.search.methods.annealing.parameters import PARAMETERS, AnnealingParameters

STATE_SIZE = 11
COST, VIOLATION, BEST_COST, BEST_VIOLATION, BEST_SLOPE, HEAT, COOLING, PRICE, COST_STEP, MISS_STEP, LAST_GAIN = range(
    STATE_SIZE
)
"""The places in `state`. PRICE is the cost of a unit of violation, and LAST_GAIN the heat at the last new best.

The two steps are typical changes. While COOLING is 0, the heat is being adjusted to the problem.
"""
SLOPE = 2
"""The last column of a step's results. A chain walks on the cost plus this. For its best, it only breaks ties."""
SORTS = 12
REVERSE, MOVE_ONE, MOVE_SOME, SWAP, SWAP_SOME, TRADE, TRADE_SOME, STEP, REDRAW, GIVE, SHIFT_BOTH, COPY = range(SORTS)
"""The sorts of move: five for an order and, from TRADE on, seven for numbers."""
ORDER, NUMBERS, LABELS = range(3)
"""The kinds of part."""
_KIND, _FIRST, _END, _WIDTH = range(4)
"""The columns of `parts`."""
_PART, _EARLIER, _LATER = range(3)
"""The columns of `precedence`."""
_TINY_WEIGHT = 1e-12
"""Makes the sorts equally likely while none has succeeded."""

# The helpers allocate nothing, so they need no reference counts. Inlined, they copy no arguments either.
_inlined = jit(_nrt=False, forceinline=True)


class Landscape(NamedTuple):
    """What the chains know of the problem."""

    parts: Wholes
    """(chromosomes, 4): the kind, first gene, end and width."""
    low: Floats
    high: Floats
    precedence: Wholes
    """(pairs, 3): a part, and two of its items that must stay in this order."""
    table: Floats = np.empty((0, 0))
    """As in `Legs`, if the genes are one order that has legs."""
    near: Wholes = np.empty((0, 0), np.int64)
    """(items, neighbours): by those legs, nearest first."""
    is_closed: bool = False
    is_priced: bool = False
    """Whether `table` gives the whole cost, so that a change can be judged without a trial."""


class Chain(NamedTuple):
    current: Floats
    best: Floats
    state: Floats
    weights: Floats
    """(SORTS,): the share of each sort's recent trials that were worth taking."""
    seed: Wholes
    """(1,): the state of the random numbers."""
    places: Wholes
    """(genes,): for each order in `current`, its inverse."""
    candidates: Floats
    """(lanes, genes): the changes that are proposed."""
    allowances: Floats
    """(lanes,): the loss below which each would be taken."""
    sorts: Wholes
    """(lanes,): the sort of move that made each."""


class _Exchange(NamedTuple):
    """Two stretches a:b and c:d that change places, and whether each is reversed. Either may be empty."""

    a: int
    b: int
    c: int
    d: int
    turns_first: bool
    turns_second: bool


@_inlined
def _biased_below(seed: Wholes, count: int, bias: int) -> int:
    """The higher the bias, the likelier are small numbers."""
    return int(chance(seed) ** bias * count)


@_inlined
def _heads(seed: Wholes) -> bool:
    return chance(seed) < 0.5


@_inlined
def _copy(source: Floats, target: Floats) -> None:
    """Numba's own assignment to a slice is slower."""
    for i in range(len(source)):
        target[i] = source[i]


@_inlined
def _draw_sort(weights: Floats, seed: Wholes, parameters: AnnealingParameters) -> int:
    """By roulette."""
    least, whole = _TINY_WEIGHT, 0.0
    for weight in weights:
        least = max(least, weight * parameters.least_weight)
    for weight in weights:
        whole += weight + least
    left = chance(seed) * whole
    for sort in range(len(weights)):
        left -= weights[sort] + least
        if left <= 0:
            return sort
    return 0


@_inlined
def _draw_places(
    x: Floats, place: Wholes, near: Wholes, seed: Wholes, parameters: AnnealingParameters
) -> tuple[int, int]:
    """Of two items that a move is to bring together."""
    size = len(x)
    i = below(seed, size)
    if len(near) and chance(seed) < parameters.neighbour_chance:
        return i, place[near[int(x[i]), _biased_below(seed, near.shape[1], parameters.neighbour_bias)]]
    farthest = size if chance(seed) < parameters.far_chance else 1 + size // parameters.close_divisor
    reach = 1 + below(seed, farthest)
    return i, (i + (reach if _heads(seed) else size - reach % size)) % size


@_inlined
def _draw_lengths(sort: int, size: int, seed: Wholes, parameters: AnnealingParameters) -> tuple[int, int]:
    """Of the stretch that moves, and of the one that it displaces."""
    if sort in (MOVE_ONE, SWAP):
        longest = 1
    elif chance(seed) < parameters.short_chance:
        longest = parameters.short_stretch
    else:
        longest = size // parameters.long_divisor
    length = 1 + below(seed, longest)
    if sort == MOVE_ONE:
        return length, 0
    if sort == MOVE_SOME:
        return length + 1, 0
    return length, 1 + below(seed, longest)


@_inlined
def _draw_exchange(
    sort: int, x: Floats, place: Wholes, near: Wholes, seed: Wholes, parameters: AnnealingParameters
) -> _Exchange:
    i, j = _draw_places(x, place, near, seed, parameters)
    side = below(seed, 2)
    if sort == REVERSE:  # a reversal, after which the two items are neighbours
        end = max(i, j) + side
        return _Exchange(min(i, j) + side, end, end, end, True, False)
    length, other = _draw_lengths(sort, len(x), seed, parameters)
    # The stretch at i goes beside j, with i next to it, in place of the `other` items there.
    starts_at_i = _heads(seed)
    a = i if starts_at_i else i + 1 - length
    c = j + 1 if side else j - other
    is_turned = starts_at_i != (side == 1)
    is_other_turned = is_turned if chance(seed) < parameters.turn_alike_chance else not is_turned
    if a < c:
        return _Exchange(a, a + length, c, c + other, is_turned, is_other_turned)
    return _Exchange(c, c + other, a, a + length, is_other_turned, is_turned)


@_inlined
def _is_a_change(move: _Exchange, size: int) -> bool:
    """Whether the stretches lie within the order, do not overlap, and would leave it different."""
    a, b, c, d, turns_first, turns_second = move
    stays = b == c and (a == b or c == d) and not (turns_first or turns_second)
    return 0 <= a <= b <= c <= d <= size and d - a >= 2 and not stays


@_inlined
def _item(x: Floats, i: int, is_closed: bool) -> int:
    """Place i may lie just beyond an end. A round trip then goes round, and a path gives its table's last row."""
    size = len(x)
    if 0 <= i < size:
        return int(x[i])
    return int(x[i % size]) if is_closed else size


@_inlined
def _leg(table: Floats, is_closed: bool, x: Floats, i: int, j: int) -> float:
    """From the item at place i to that at j."""
    return float(table[_item(x, i, is_closed), _item(x, j, is_closed)])


@_inlined
def _change_in_legs(table: Floats, is_closed: bool, x: Floats, move: _Exchange) -> float:
    """Leaves out that a reversed stretch may cost more one way than the other."""
    a, b, c, d, turns_first, turns_second = move
    change, old, new = 0.0, a - 1, a - 1
    for begin, end in ((a, b), (b, c), (c, d)):
        if begin < end:
            change -= _leg(table, is_closed, x, old, begin)
            old = end - 1
    for begin, end, is_turned in ((c, d, turns_second), (b, c, False), (a, b, turns_first)):
        if begin < end:
            change += _leg(table, is_closed, x, new, end - 1 if is_turned else begin)
            new = begin if is_turned else end - 1
    return change + _leg(table, is_closed, x, new, d) - _leg(table, is_closed, x, old, d)


@_inlined
def _keeps_precedence(pairs: Wholes, part: int, place: Wholes, move: _Exchange) -> bool:
    a, b, c, d, turns_first, turns_second = move
    for row in range(len(pairs)):
        if pairs[row, _PART] == part:
            i, j = place[pairs[row, _EARLIER]], place[pairs[row, _LATER]]
            # Two items that both move keep their order only within one stretch that is not reversed.
            keeps_order = (j < b and not turns_first) or (b <= i and j < c) or (c <= i and not turns_second)
            if a <= i and j < d and not keeps_order:
                return False
    return True


@_inlined
def _exchange(x: Floats, move: _Exchange, y: Floats) -> None:
    """Makes the move in y, which is a copy of x."""
    a, b, c, d, turns_first, turns_second = move
    spot = a
    for begin, end, is_turned in ((c, d, turns_second), (b, c, False), (a, b, turns_first)):
        for k in range(end - begin):
            y[spot + k] = x[end - 1 - k if is_turned else begin + k]
        spot += end - begin


@_inlined
def _change_order(landscape: Landscape, chain: Chain, part: int, lane: int, parameters: AnnealingParameters) -> None:
    """Makes the first exchange that is worth a trial, if one is drawn."""
    first, end, seed = landscape.parts[part, _FIRST], landscape.parts[part, _END], chain.seed
    x, place = chain.current[first:end], chain.places[first:end]
    most_loss = chain.allowances[lane] + parameters.hoped_repair * chain.state[PRICE] * chain.state[VIOLATION]
    for _ in range(parameters.tries_for_a_lane):
        move = _draw_exchange(chain.sorts[lane], x, place, landscape.near, seed, parameters)
        if not _is_a_change(move, len(x)):
            continue
        if landscape.is_priced:
            change = _change_in_legs(landscape.table, landscape.is_closed, x, move)
            if change > most_loss or (change == 0 and chance(seed) < parameters.skip_idle_chance):
                continue
        if _keeps_precedence(landscape.precedence, part, place, move):
            _exchange(x, move, chain.candidates[lane, first:end])
            return


@_inlined
def _draw_genes(size: int, width: int, seed: Wholes, parameters: AnnealingParameters) -> tuple[int, int]:
    """Neighbours often belong together, as periods or steps do. In a table, so do cells of one row or column."""
    i, j = below(seed, size), below(seed, size)
    if chance(seed) < parameters.adjacent_chance:
        beside = i - 1 if _heads(seed) else i + 1
        return i, min(max(beside, 0), size - 1)
    if 1 < width < size and chance(seed) < parameters.same_line_chance:
        in_its_row, in_its_column = i - i % width + j % width, j - j % width + i % width
        return i, in_its_row if _heads(seed) else in_its_column
    return i, j


@_inlined
def _draw_step(seed: Wholes, parameters: AnnealingParameters) -> int:
    length = 1 + _biased_below(seed, parameters.longest_step, parameters.step_bias)
    return length if _heads(seed) else -length


@_inlined
def _change_numbers(landscape: Landscape, chain: Chain, part: int, lane: int, parameters: AnnealingParameters) -> None:
    parts, sort, seed = landscape.parts, chain.sorts[lane], chain.seed
    first, end, are_labels = parts[part, _FIRST], parts[part, _END], parts[part, _KIND] == LABELS
    y, low, high = chain.candidates[lane, first:end], landscape.low[first:end], landscape.high[first:end]
    i, j = _draw_genes(len(y), parts[part, _WIDTH], seed, parameters)
    step, length = _draw_step(seed, parameters), 1
    if sort in (TRADE, TRADE_SOME):
        if sort == TRADE_SOME:
            length = min(2 + below(seed, parameters.longest_trade - 1), len(y) - max(i, j))
        for k in range(length):
            y[i + k], y[j + k] = y[j + k], y[i + k]
    else:
        if sort == COPY or (are_labels and sort in (GIVE, SHIFT_BOTH)):
            y[j] = y[i]
        elif sort == GIVE:
            y[j] -= step
        elif sort == SHIFT_BOTH:
            y[j] += step
        others = high[i] - low[i]
        if are_labels or (others < parameters.widest_redraw and sort in (REDRAW, COPY)):
            y[i] = low[i] + (y[i] - low[i] + 1 + below(seed, int(others))) % (others + 1)  # any value but its own
        else:
            y[i] += step
    for k in range(length):
        for changed in (i + k, j + k):
            y[changed] = min(max(y[changed], low[changed]), high[changed])


_REALS, _REAL_TABLE = types.float64[::1], types.float64[:, ::1]
_WHOLES, _WHOLE_TABLE = types.int64[::1], types.int64[:, ::1]
_LANDSCAPE = types.NamedTuple(
    (_WHOLE_TABLE, _REALS, _REALS, _WHOLE_TABLE, _REAL_TABLE, _WHOLE_TABLE, types.boolean, types.boolean), Landscape
)
_CHAIN = types.NamedTuple((_REALS, _REALS, _REALS, _REALS, _WHOLES, _WHOLES, _REAL_TABLE, _REALS, _WHOLES), Chain)


@jit(types.void(_LANDSCAPE, _CHAIN, typeof(PARAMETERS)), _nrt=False)
def propose(landscape: Landscape, chain: Chain, parameters: AnnealingParameters) -> None:
    """Fills each lane with a change to the current candidate, and with its allowance by Metropolis's rule."""
    x, parts, seed = chain.current, landscape.parts, chain.seed
    for part in range(len(parts)):
        if parts[part, _KIND] == ORDER:
            first = parts[part, _FIRST]
            for i in range(first, parts[part, _END]):
                chain.places[first + int(x[i])] = i - first
    for lane in range(len(chain.candidates)):
        _copy(x, chain.candidates[lane])
        gene, part = below(seed, len(x)), 0
        while parts[part, _END] <= gene:
            part += 1
        chain.allowances[lane] = -chain.state[HEAT] * math.log(chance(seed))
        if parts[part, _KIND] == ORDER:
            chain.sorts[lane] = _draw_sort(chain.weights[:TRADE], seed, parameters)
            _change_order(landscape, chain, part, lane, parameters)
        else:
            chain.sorts[lane] = TRADE + _draw_sort(chain.weights[TRADE:], seed, parameters)
            _change_numbers(landscape, chain, part, lane, parameters)


@_inlined
def _keep_if_best(chain: Chain, lane: int, cost: float, violation: float, slope: float) -> None:
    state = chain.state
    if (violation, cost, slope) < (state[BEST_VIOLATION], state[BEST_COST], state[BEST_SLOPE]):
        state[BEST_COST], state[BEST_VIOLATION], state[BEST_SLOPE] = cost, violation, slope
        state[LAST_GAIN] = state[HEAT]
        _copy(chain.candidates[lane], chain.best)


@_inlined
def _adjust_heat(state: Floats, went_uphill: bool, parameters: AnnealingParameters) -> None:
    if state[COOLING]:
        state[HEAT] *= state[COOLING]
    else:
        state[HEAT] *= math.exp(parameters.warming_rate * (parameters.uphill_share - went_uphill))


@_inlined
def _adjust_price(state: Floats, least_miss: float, parameters: AnnealingParameters) -> None:
    """So that the chain is feasible half of the time.

    A high price would stop the chain from moving among infeasible candidates, so it rises only slowly.
    """
    if state[MISS_STEP]:
        state[MISS_STEP] += (least_miss - state[MISS_STEP]) * parameters.miss_step_rate
    else:
        state[MISS_STEP] = least_miss
    high_loss = parameters.high_price_heats * state[HEAT] + parameters.high_price_steps * state[COST_STEP]
    price, high = state[PRICE], high_loss / state[MISS_STEP]
    if not price:
        price = high / parameters.first_price_divisor
    elif not state[VIOLATION]:
        price /= parameters.price_rate
    elif price < high:
        price *= parameters.price_rate
    else:
        price *= parameters.price_rate**parameters.slow_rise
    state[PRICE] = min(max(price, high * parameters.least_price), high * parameters.most_price)


@jit(types.void(_CHAIN, _REAL_TABLE, typeof(PARAMETERS)), _nrt=False)
def accept(chain: Chain, results: Floats, parameters: AnnealingParameters) -> None:
    """Moves to the first candidate that loses less than its allowance. `results` is (lanes, 3): COST, VIOLATION, SLOPE.

    A change that makes no difference is taken only if there is no other, or it would crowd out the rest.
    """
    state = chain.state
    taken, idle, went_uphill, least_miss = -1, -1, False, np.inf
    for lane in range(len(results)):
        cost, violation = results[lane, COST], results[lane, VIOLATION]
        if not math.isfinite(cost + violation):
            continue
        slope = results[lane, SLOPE] if math.isfinite(results[lane, SLOPE]) else 0.0
        _keep_if_best(chain, lane, cost, violation, slope)
        cost += slope
        results[lane, COST] = cost
        rise, miss = cost - state[COST], violation - state[VIOLATION]
        loss = rise + state[PRICE] * miss if math.isfinite(rise + miss) else -np.inf
        if math.isfinite(loss):
            state[COST_STEP] += (abs(rise) - state[COST_STEP]) * parameters.cost_step_rate
            if abs(miss) > parameters.least_miss:
                least_miss = min(least_miss, abs(miss))
        is_idle = abs(loss) <= parameters.idle_margin * abs(cost)
        is_worth_taking, sort = not is_idle and loss < chain.allowances[lane], chain.sorts[lane]
        chain.weights[sort] += (is_worth_taking - chain.weights[sort]) * parameters.weight_rate
        if is_idle:
            idle = lane
        elif is_worth_taking and taken < 0:
            taken, went_uphill = lane, loss > 0
    if taken < 0:
        taken = idle
    if taken >= 0:
        state[COST], state[VIOLATION] = results[taken, COST], results[taken, VIOLATION]
        _copy(chain.candidates[taken], chain.current)
    _adjust_heat(state, went_uphill, parameters)
    if math.isfinite(least_miss):
        _adjust_price(state, least_miss, parameters)


_TAPE = (types.int32[:, ::1], _REALS, types.int32[::1], _REALS, types.int64)
_SCORER = types.FunctionType(types.void(*_TAPE, types.int64, _REAL_TABLE, _REAL_TABLE))


@jit(types.void(_SCORER, *_TAPE, _LANDSCAPE, _CHAIN, typeof(PARAMETERS), types.int64))
def run_steps(
    score: Callable[..., None],
    code: Indices,
    numbers: Floats,
    lists: Indices,
    constants: Floats,
    registers: int,
    landscape: Landscape,
    chain: Chain,
    parameters: AnnealingParameters,
    count: int,
) -> None:
    """The arguments up to `registers` are a tape's program."""
    results = np.empty((parameters.lanes, 3))
    for _ in range(count):
        propose(landscape, chain, parameters)
        score(code, numbers, lists, constants, registers, parameters.lanes, chain.candidates, results)
        accept(chain, results, parameters)
