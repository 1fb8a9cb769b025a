"""Self-adapting differential evolution (jDE: Brest and others, 2006) on independent islands.

The islands are restarts that run side by side, so that one call of the evaluator serves them all.
Even islands explore (rand/1); odd ones close in (current-to-pbest/1, Zhang and Sanderson, 2009).
Enumerated chromosomes evolve beside the numbers: groups by uniform crossover, orders by reversals
that copy a neighbouring pair from another member (inver-over: Tao and Michalewicz, 1998).
"""

import numpy as np

from sheetevolve.formulation.space import Floats, Kind, Space, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.protocol import Point, Scores, Steps
from sheetevolve.search.repair import Repair

_REAL, _WHOLE, _GROUP, _ORDER = range(4)
_CONVERGED = 1e-10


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
    state = np.column_stack(
        (scores.violation, scores.cost, rng.uniform(0.3, 0.9, count * size), rng.random(count * size))
    )
    allowance = np.nan_to_num(np.sort(scores.violation.reshape(count, size))[:, size // 5], posinf=0.0) * lenient
    kinds = np.select(
        [space.real, space.of_kind(Kind.GROUP), space.of_kind(Kind.ORDER)], [_REAL, _GROUP, _ORDER], _WHOLE
    )
    orders = np.array([(part.first, part.end) for part in space.parts(Kind.ORDER)], np.int64).reshape(-1, 2)
    settings = np.empty((count * size, 2))
    for generation, seed in enumerate(rng.integers(2**31, size=generations).tolist()):
        level = allowance * max(0.0, 1 - generation / (0.7 * generations)) ** 6
        trials = _trials(population, state, settings, size, kinds, orders, *space.box, level, seed)
        scores = yield repair(trials, rng)
        if _select(population, state, trials, settings, scores.cost, scores.violation, size, level, floor):
            break
    finals = Scores(state[:, 1:2], state[:, 0])
    rows = np.arange(count * size).reshape(count, size)
    return [finals.take(island).best(population[island]) for island in rows]


@jit(inline="always")
def _no_worse(violation: float, cost: float, other_violation: float, other_cost: float, level: float) -> bool:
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
def _vary_order(child: Floats, guide: Floats) -> None:
    size = len(child)
    i, j = np.random.randint(size), np.random.randint(size)
    move = np.random.random()
    if move < 0.25:
        child[i], child[j] = child[j], child[i]
        return
    if move < 0.7:
        wanted = guide[(np.argmax(guide == child[i]) + 1) % size]
        j = int(np.argmax(child == wanted))
    first, last = (i + 1, j) if i < j else (j, i - 1)
    while first < last:
        child[first], child[last] = child[last], child[first]
        first, last = first + 1, last - 1


@jit(
    "f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[:, ::1], i8, i8[::1], i8[:, ::1], f8[::1], f8[::1], f8[::1], i8)",
)
def _trials(
    population: Floats,
    state: Floats,
    settings: Floats,
    size: int,
    kinds: Wholes,
    orders: Wholes,
    low: Floats,
    high: Floats,
    level: Floats,
    seed: int,
) -> Floats:
    """One trial for each member. state is violation, cost, F, CR; settings receives the trials' F and CR."""
    np.random.seed(seed)
    count, genes = population.shape
    trials = population.copy()
    key, draws = np.uint64(seed) << np.uint64(32), np.empty(2 * genes + 14)
    for i in range(count):
        for j in range(len(draws)):
            draws[j] = _uniform(key + np.uint64(i * len(draws) + j))
        island, luck = i // size, draws[2 * genes :]
        first = island * size
        weight = 0.1 + 9 * luck[0] if luck[0] < 0.1 else state[i, 2]
        share = 10 * luck[1] if luck[1] < 0.1 else state[i, 3]
        settings[i, 0], settings[i, 1] = weight, share
        base, b, c = first + int(luck[2] * size), first + int(luck[3] * size), first + int(luck[4] * (size - 1))
        c += c >= b
        pull = weight if island % 2 else 1.0
        for j in range(5, 9 if island % 2 else 5):
            rival = first + int(luck[j] * size)
            wins = _no_worse(state[rival, 0], state[rival, 1], state[base, 0], state[base, 1], level[island])
            base = rival if wins else base
        forced, stray = int(luck[9] * genes), int(luck[10] * genes * 4)
        nudge, to_edge = (1.0 if luck[11] < 0.5 else -1.0), luck[12] < 0.25
        for j in range(genes):
            old, kind, draw = population[i, j], kinds[j], draws[genes + j]
            new = old + pull * (population[base, j] - old) + weight * (population[b, j] - population[c, j])
            if kind == _WHOLE:
                new = np.floor(new + draw) + nudge * (j == stray)
            elif kind == _GROUP:
                fresh = (j == stray) | (j == forced) & (nudge > 0)
                new = np.floor(low[j] + draw * (high[j] - low[j] + 1)) if fresh else population[base, j]
            edge = min(max(new, low[j]), high[j])
            new = edge if (edge == new) | (kind == _WHOLE) | to_edge else (edge + old) / 2
            trials[i, j] = new if (kind != _ORDER) & ((draws[j] < share) | (j == forced) | (j == stray)) else old
        for begin, end in orders:
            if begin <= forced < end or luck[13] < 0.2:
                _vary_order(trials[i, begin:end], population[base, begin:end])
    return trials


@jit(
    "b1(f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:], f8[:], i8, f8[::1], f8)",
)
def _select(
    population: Floats,
    state: Floats,
    trials: Floats,
    settings: Floats,
    cost: Floats,
    violation: Floats,
    size: int,
    level: Floats,
    floor: float,
) -> bool:
    """Returns whether there is nothing left to gain: the floor is reached or every island has converged."""
    converged, at_floor = True, False
    for i in range(len(population)):
        if _no_worse(violation[i], cost[i], state[i, 0], state[i, 1], level[i // size]):
            for j in range(population.shape[1]):
                population[i, j] = trials[i, j]
            state[i, 0], state[i, 1], state[i, 2], state[i, 3] = (
                violation[i],
                cost[i],
                settings[i, 0],
                settings[i, 1],
            )
        leader = i - i % size
        for column in range(2):
            converged &= abs(state[i, column] - state[leader, column]) <= _CONVERGED * abs(state[i, column])
        at_floor |= state[i, 0] == 0 and state[i, 1] <= floor
    return converged or at_floor
