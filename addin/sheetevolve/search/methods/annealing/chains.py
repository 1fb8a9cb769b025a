"""Simulated annealing, for orders, groups and whole numbers. It sets its own heat, and each turn cools more slowly."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats, Kind, Wholes
from sheetevolve.search.board import Member
from sheetevolve.search.methods.annealing import steps
from sheetevolve.search.methods.tours.restarts import nearest
from sheetevolve.search.protocol import Steps
from sheetevolve.search.side_by_side import for_each

_CHAINS = 2
_NEIGHBOURS = 16
_FIRST_STEPS_FOR_A_GENE, _GROWTH = 15, 3
_STEPS_TO_WARM = 400
_FIRST_COOLING = 300.0
"""By this factor the heat falls in the first turn, which shows where the problem freezes."""
_ABOVE_FREEZING, _BELOW_FREEZING = 6.0, 1.5
"""Later turns cool from so many times that heat, to so many times less."""
_SECONDS_AT_A_TIME = 0.03
_SECONDS_A_STEP = 1e-5
_RUN_STEPS: Callable[..., None] = steps.run_steps
_PROPOSE: Callable[..., None] = steps.propose
_KINDS = {Kind.ORDER: steps.ORDER, Kind.GROUP: steps.LABELS}


class _Chain(NamedTuple):
    points: Floats
    state: Floats
    seed: Wholes
    candidates: Floats
    allowances: Floats
    sorts: Wholes


class Annealing(Member):
    share = 2.0
    _freezing = _hottest = 0.0

    def suits(self) -> bool:
        board = self.board
        return not board.has_free_reals and board.space.size >= 6 and board.objective.pace > 2000

    def turn(self) -> Steps[None]:
        board = self.board
        problem, chains = (
            self._problem(),
            [*map(self._chain, (board.best.genes, *board.space.sample(board.rng, _CHAINS - 1)))],
        )
        started = time.monotonic()
        yield from self._advance(problem, chains, _STEPS_TO_WARM)
        seconds_a_step = (time.monotonic() - started) / _STEPS_TO_WARM
        left = _FIRST_STEPS_FOR_A_GENE * board.space.size * _GROWTH ** min(self.turns, 8)
        hot = float(np.mean([chain.state[steps.HEAT] for chain in chains]))
        self._hottest = max(self._hottest, hot)
        cold = self._freezing / _BELOW_FREEZING or hot / _FIRST_COOLING
        for chain in chains:
            chain.state[steps.HEAT] = min(self._hottest, self._freezing * _ABOVE_FREEZING) or hot
            chain.state[[steps.BEST_COST, steps.BEST_VIOLATION]] = math.inf  # a restart's result must be its own
        # If the time limit leaves no room for a further turn, this one cools by the clock, to end with it.
        is_last = self.turns > 0 and board.seconds_left() < left * seconds_a_step * (1 + _GROWTH / 2)
        at_a_time = 1 + int(_SECONDS_AT_A_TIME / (steps.LANES / board.objective.pace + _SECONDS_A_STEP))
        while left > 0 and not board.at_floor(board.best):
            left = max(1, int(board.seconds_left() / seconds_a_step)) if is_last else left
            for chain in chains:
                chain.state[steps.COOLING] = min(1.0, cold / chain.state[steps.HEAT]) ** (1 / left)
            started, count = time.monotonic(), min(left, at_a_time)
            yield from self._advance(problem, chains, count)
            seconds_a_step += ((time.monotonic() - started) / count - seconds_a_step) / 4
            left -= count
        self._freezing = math.exp(np.mean([math.log(max(cold, chain.state[steps.LAST_GAIN])) for chain in chains]))
        self._freezing = min(self._freezing, cold * _BELOW_FREEZING * 2) if self.turns else self._freezing
        for chain in chains:
            board.note_restart((yield from board.score(chain.points[1])))

    def _problem(self) -> tuple[Any, ...]:
        space, legs = self.board.space, self.board.legs
        parts = np.array(
            [(_KINDS.get(x.kind, steps.NUMBERS), x.first, x.end, x.width) for x in space.chromosomes], np.int64
        )
        pairs = [(number, *pair) for number, part in enumerate(space.chromosomes) for pair in part.precedence]
        precedence = np.array(pairs, np.int64).reshape(-1, 3)
        if legs is None:
            return parts, np.array(space.box), np.empty((0, 0)), False, False, np.empty((0, 0), np.int64), precedence
        near = nearest((legs.table + legs.table.T)[:-1, :-1], _NEIGHBOURS)
        return parts, np.array(space.box), legs.table, legs.is_closed, legs.is_whole_cost, near, precedence

    def _chain(self, start: Floats) -> _Chain:
        state, seed = np.zeros(steps.STATE_SIZE), self.board.rng.integers(2**62, size=1)
        state[[steps.COST, steps.BEST_COST, steps.BEST_VIOLATION]] = math.inf
        state[steps.HEAT] = state[steps.COST_STEP] = self.board.objective.spread / 10
        return _Chain(
            np.array([start, start]),
            state,
            seed,
            np.empty((steps.LANES, len(start))),
            np.empty(steps.LANES),
            np.zeros(steps.LANES, np.int64),
        )

    def _advance(self, problem: tuple[Any, ...], chains: list[_Chain], count: int) -> Steps[None]:
        board = self.board
        if kernel := board.objective.kernel:
            run = partial(_RUN_STEPS, kernel.run, *kernel.arguments, steps.LANES, *problem)
            for_each(lambda chain: run(*chain, count), chains, board.objective.threads)
            trials = count * steps.LANES * len(chains)
            board.add_work(trials, count * _SECONDS_A_STEP - trials / board.objective.pace / 2)
        propose = partial(_PROPOSE, *problem)
        for _ in range(0 if kernel else count):
            for chain in chains:
                propose(*chain)
            scores = yield np.vstack([chain.candidates for chain in chains])
            for chain, results in zip(chains, np.split(np.column_stack((scores.cost, scores.violation)), len(chains))):
                steps.accept(*chain, results)
        bests = np.array([chain.points[1] for chain in chains])
        board.note((yield bests).best(bests))
