"""Self-adapting differential evolution (jDE: Brest and others, 2006) on independent islands.

The islands are restarts that run side by side, so that one call of the evaluator serves them all.
Even islands explore (rand/1); odd ones close in (current-to-pbest/1, Zhang and Sanderson, 2009).
Enumerated chromosomes evolve beside the numbers: groups by uniform crossover, orders by reversals
that copy a neighbouring pair from another member (inver-over: Tao and Michalewicz, 1998).
"""

import numpy as np
from numba import typeof, types

from sheetevolve.formulation.space import Floats, Kind, Space, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.methods.evolution.parameters import PARAMETERS, EvolutionParameters
from sheetevolve.search.protocol import Point, Scores, Steps
from sheetevolve.search.repair import Repair

_REAL, _WHOLE, _GROUP, _ORDER = range(4)
_VIOLATION, _COST = range(2)
"""The columns of `results`, which has a row for each member."""
_WEIGHT, _CROSSOVER = range(2)
"""The columns of `controls`, likewise: the differential weight F, and the crossover rate CR."""
_DRAWS = 14
_NEW_WEIGHT, _NEW_CROSSOVER, _BASE, _PLUS, _MINUS, _RIVALS = range(6)
_FORCED, _STRAY, _NUDGE, _TO_EDGE, _VARY_ORDER = range(9, _DRAWS)
"""What each of a trial's random numbers decides. Those from _RIVALS up to _FORCED each pick a rival for the base."""


def evolve(
    space: Space,
    islands: Floats,
    generations: int,
    repair: Repair,
    lenient: bool,
    floor: float,
    rng: np.random.Generator,
) -> Steps[list[Point]]:
    """From (islands, size, genes) to each island's best.

    `lenient` at first lets small violations pass (Takahama and Sakai, 2006), or the first member to
    meet an equality would take over its island.
    """
    count, size, _ = islands.shape
    population = repair(islands.reshape(count * size, -1), rng)
    scores = yield population.copy()
    results = np.column_stack((scores.violation, scores.cost))
    controls = np.column_stack((rng.uniform(*PARAMETERS.first_weights, count * size), rng.random(count * size)))
    trial_controls = np.empty_like(controls)
    allowance = _first_allowance(scores.violation.reshape(count, size)) if lenient else np.zeros(count)
    kinds = np.select(
        [space.real, space.of_kind(Kind.GROUP), space.of_kind(Kind.ORDER)], [_REAL, _GROUP, _ORDER], _WHOLE
    )
    orders = np.array([(part.first, part.end) for part in space.parts(Kind.ORDER)], np.int64).reshape(-1, 2)
    for generation, seed in enumerate(rng.integers(2**31, size=generations).tolist()):
        lenience = max(0.0, 1 - generation / (PARAMETERS.lenient_share * generations))
        level = allowance * lenience**PARAMETERS.lenient_power
        trials = _trials(
            population, results, controls, trial_controls, kinds, orders, *space.box, level, seed, PARAMETERS
        )
        scores = yield repair(trials, rng)
        _select(population, results, controls, trials, scores.violation, scores.cost, trial_controls, level)
        if _has_ended(results, size, floor, PARAMETERS.converged):
            break
    finals = Scores(results[:, [_COST]], results[:, _VIOLATION])
    rows = np.arange(count * size).reshape(count, size)
    return [finals.take(island).best(population[island]) for island in rows]


def _first_allowance(violations: Floats) -> Floats:
    """From (islands, size) to the violation that each island lets pass."""
    rank = violations.shape[1] // PARAMETERS.lenient_divisor
    return np.nan_to_num(np.sort(violations)[:, rank], posinf=0.0)


@jit(inline="always")
def _no_worse(violation: float, cost: float, other_violation: float, other_cost: float, level: float) -> bool:
    """Violations up to `level` count as none."""
    alike = (violation == other_violation) | (max(violation, other_violation) <= level)
    return cost <= other_cost if alike else violation < other_violation


@jit(inline="always")
def _uniform(counter: np.uint64) -> float:
    """SplitMix64 (Steele, Lea and Flood, 2014). It has no state, so a loop of draws vectorises."""
    z = counter * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@jit()
def _vary_order(child: Floats, guide: Floats, swap_chance: float, guided_chance: float) -> None:
    size = len(child)
    i, j = np.random.randint(size), np.random.randint(size)
    move = np.random.random()
    if move < swap_chance:
        child[i], child[j] = child[j], child[i]
        return
    if move < swap_chance + guided_chance:
        wanted = guide[(np.argmax(guide == child[i]) + 1) % size]
        j = int(np.argmax(child == wanted))
    first, last = (i + 1, j) if i < j else (j, i - 1)
    while first < last:
        child[first], child[last] = child[last], child[first]
        first, last = first + 1, last - 1


@jit(inline="always")
def _renewed(value: float, least: float, draw: float, chance: float) -> float:
    """By this chance, a new value between `least` and 1. The one draw decides both whether and which."""
    return least + (1 - least) / chance * draw if draw < chance else value


@jit(inline="always")
def _tournament(results: Floats, base: int, first: int, size: int, luck: Floats, level: float) -> int:
    """The best of `base` and some random rivals from the island that begins at `first`."""
    for draw in range(_RIVALS, _FORCED):
        rival = first + int(luck[draw] * size)
        violation, cost = results[rival, _VIOLATION], results[rival, _COST]
        if _no_worse(violation, cost, results[base, _VIOLATION], results[base, _COST], level):
            base = rival
    return base


_REALS, _TABLE = types.float64[::1], types.float64[:, ::1]
_GENES = (types.int64[::1], types.int64[:, ::1], _REALS, _REALS)


@jit(_TABLE(_TABLE, _TABLE, _TABLE, _TABLE, *_GENES, _REALS, types.int64, typeof(PARAMETERS)))
def _trials(
    population: Floats,
    results: Floats,
    controls: Floats,
    trial_controls: Floats,
    kinds: Wholes,
    orders: Wholes,
    low: Floats,
    high: Floats,
    level: Floats,
    seed: int,
    parameters: EvolutionParameters,
) -> Floats:
    """One trial for each member. `trial_controls` receives their F and CR. `level` is each island's allowance."""
    np.random.seed(seed)
    count, genes = population.shape
    size, trials = count // len(level), population.copy()
    key, draws = np.uint64(seed) << np.uint64(32), np.empty(2 * genes + _DRAWS)
    crossing, rounding, luck = draws[:genes], draws[genes : 2 * genes], draws[2 * genes :]
    for i in range(count):
        for j in range(len(draws)):
            draws[j] = _uniform(key + np.uint64(i * len(draws) + j))
        weight = _renewed(controls[i, _WEIGHT], parameters.least_weight, luck[_NEW_WEIGHT], parameters.renewal_chance)
        crossover = _renewed(controls[i, _CROSSOVER], 0.0, luck[_NEW_CROSSOVER], parameters.renewal_chance)
        trial_controls[i, _WEIGHT], trial_controls[i, _CROSSOVER] = weight, crossover

        # The parents
        island = i // size
        first = island * size
        base, pull = first + int(luck[_BASE] * size), 1.0
        if island % 2:
            base, pull = _tournament(results, base, first, size, luck, level[island]), weight
        plus, minus = first + int(luck[_PLUS] * size), first + int(luck[_MINUS] * (size - 1))
        if minus >= plus:
            minus += 1

        # Mutation and binomial crossover. The tests use | and &, which do not branch, so the loop vectorises.
        forced, stray = int(luck[_FORCED] * genes), int(luck[_STRAY] * genes / parameters.stray_chance)
        nudge, to_edge = (1.0 if luck[_NUDGE] < 0.5 else -1.0), luck[_TO_EDGE] < parameters.edge_chance
        for j in range(genes):
            old, kind, draw = population[i, j], kinds[j], rounding[j]
            new = old + pull * (population[base, j] - old) + weight * (population[plus, j] - population[minus, j])
            if kind == _WHOLE:
                new = np.floor(new + draw) + (nudge if j == stray else 0.0)
            elif kind == _GROUP:
                is_fresh = (j == stray) | ((j == forced) & (nudge > 0))
                new = np.floor(low[j] + draw * (high[j] - low[j] + 1)) if is_fresh else population[base, j]
            edge = min(max(new, low[j]), high[j])
            new = edge if (edge == new) | (kind == _WHOLE) | to_edge else (edge + old) / 2
            is_crossed = (kind != _ORDER) & ((crossing[j] < crossover) | (j == forced) | (j == stray))
            trials[i, j] = new if is_crossed else old
        for begin, end in orders:
            if begin <= forced < end or luck[_VARY_ORDER] < parameters.order_chance:
                child, guide = trials[i, begin:end], population[base, begin:end]
                _vary_order(child, guide, parameters.swap_chance, parameters.guided_chance)
    return trials


@jit("void(f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:], f8[:], f8[:, ::1], f8[::1])")
def _select(
    population: Floats,
    results: Floats,
    controls: Floats,
    trials: Floats,
    violation: Floats,
    cost: Floats,
    trial_controls: Floats,
    level: Floats,
) -> None:
    """In place: a trial that is no worse than its member replaces it."""
    size = len(population) // len(level)
    for i in range(len(population)):
        if _no_worse(violation[i], cost[i], results[i, _VIOLATION], results[i, _COST], level[i // size]):
            for j in range(population.shape[1]):
                population[i, j] = trials[i, j]
            results[i, _VIOLATION], results[i, _COST] = violation[i], cost[i]
            controls[i, _WEIGHT], controls[i, _CROSSOVER] = trial_controls[i, _WEIGHT], trial_controls[i, _CROSSOVER]


@jit("b1(f8[:, ::1], i8, f8, f8)")
def _has_ended(results: Floats, size: int, floor: float, margin: float) -> bool:
    """Whether there is nothing left to gain: the floor is reached or every island has converged."""
    converged, at_floor = True, False
    for i in range(len(results)):
        first = i - i % size
        for column in (_VIOLATION, _COST):
            converged &= abs(results[i, column] - results[first, column]) <= margin * abs(results[i, column])
        at_floor |= results[i, _VIOLATION] == 0 and results[i, _COST] <= floor
    return converged or at_floor
