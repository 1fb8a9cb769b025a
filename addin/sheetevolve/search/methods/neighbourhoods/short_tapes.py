"""Neighbourhoods that need no solver. The graph is folded to a short tape, on which a brief annealing runs.

That makes tens of times as many trials as the whole tape would, for any formulas at all.
"""

import math
import os
import sys
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.board import Board, Member
from sheetevolve.search.methods.annealing import steps
from sheetevolve.search.methods.annealing.chains import advance, new_chain
from sheetevolve.search.methods.annealing.steps import Landscape
from sheetevolve.search.methods.neighbourhoods.shapes import Shapes
from sheetevolve.search.protocol import Steps
from sheetevolve.search.side_by_side import for_each
from sheetevolve.tape.assembly import assemble_flat
from sheetevolve.tape.shortening import Shortener


class ShortTapeParameters(NamedTuple):
    fewest_genes: int = 60
    at_a_time: int = 2
    sizes: tuple[int, int] = 12, 48
    steps_for_a_gene: int = 12
    heat_decades: tuple[float, float] = -4.0, -1.0
    cooling: float = 30.0
    turn_seconds: float = 0.5
    seconds_a_node: float = 8e-8
    seconds_an_addition: float = 1.5e-10
    seconds_a_step: float = 1e-5
    least_share: float = 0.1
    regroup: float = 0.7


PARAMETERS = ShortTapeParameters(**eval(os.environ.get("ST", "{}")))


class _Part(NamedTuple):
    free: list[int]
    allowed: list[float]
    seed: int


class ShortTapes(Member):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self._shapes, self._x = Shapes(board.space, board.rng), board.space.start
        self._key = math.inf, math.inf, math.inf

    def suits(self) -> bool:
        board, space = self.board, self.board.space
        self.suffices = board.route.has_neighbourhoods
        is_discrete = space.of_kind(Kind.INTEGER, Kind.BINARY, Kind.GROUP).all() and space.bounded.all()
        return bool(is_discrete and space.size >= PARAMETERS.fewest_genes and board.objective.graph and not os.environ.get("NS"))

    def turn(self) -> Steps[None]:
        board = self.board
        flat = board.objective.graph()
        if not self.turns:
            self._shortener, self._tape = Shortener(flat), assemble_flat(flat)
        until, before = board.total_effort() + PARAMETERS.turn_seconds, None
        if board.best.key < self._key[:2]:
            self._take_best(board.best.genes[None].copy())
        before = self._key
        while board.total_effort() < until and not board.at_floor(board.best):
            parts = [self._part() for _ in range(PARAMETERS.at_a_time)]
            found = for_each(self._annealed, parts, board.objective.threads)
            board.add_work(0, sum(work for _, work in found) / len(parts) + PARAMETERS.seconds_a_node * len(flat.ops))
            together = self._x.copy()
            for part, (x, _) in zip(parts, found):
                together[part.free] = x[part.free]
            candidates = np.array([together, *(x for x, _ in found)])
            board.note((yield candidates).best(candidates))
            self._take_best(candidates)
        if os.environ.get("V"): print("tape", round(board.seconds_left(),1), self._key, file=sys.stderr)
        self.share = 1.0 if self._key < before else max(self.share / 2, PARAMETERS.least_share)

    def _take_best(self, candidates: Floats) -> None:
        for x, (cost, violation, slope) in zip(candidates, np.nan_to_num(self._tape(candidates), nan=math.inf).tolist()):
            if (violation, cost, slope) <= self._key:
                self._x, self._key = x, (violation, cost, slope)

    def _part(self) -> _Part:
        rng, space, shapes = self.board.rng, self.board.space, self._shapes
        size, seed = round(math.exp(rng.uniform(*np.log(PARAMETERS.sizes)))), int(rng.integers(2**62))
        if shapes.has_many_values and not shapes.has_tables and rng.random() < PARAMETERS.regroup:
            free = [*shapes.alike(self._x, range(space.size), size)]
            allowed = np.unique(self._x[free])
            if len(allowed) > 1 and (space.low[free] <= allowed[0]).all() and (space.high[free] >= allowed[-1]).all():
                return _Part(free, allowed.tolist(), seed)
        every = shapes.every()
        return _Part(sorted({*every[rng.integers(len(every))](self._x, range(space.size), size)}), [], seed)

    def _annealed(self, part: _Part) -> tuple[Floats, float]:
        space, (free, allowed, seed), x = self.board.space, part, self._x.copy()
        tape, rng = self._shortener.tape(x, free, allowed), np.random.default_rng(seed)
        low, high = (np.zeros(len(free)), np.full(len(free), len(allowed) - 1.0)) if allowed else (space.low[free], space.high[free])
        kind = steps.LABELS if allowed or space.of_kind(Kind.GROUP)[free].all() else steps.NUMBERS
        landscape = Landscape(np.array([[kind, 0, len(free), 1]]), low, high, np.empty((0, 3), np.int64))
        start = np.searchsorted(allowed, x[free]).astype(float) if allowed else x[free]
        chain = new_chain(start, self.board.objective.spread * 10 ** rng.uniform(*PARAMETERS.heat_decades), seed)
        count = PARAMETERS.steps_for_a_gene * len(free)
        chain.state[steps.COOLING] = PARAMETERS.cooling ** (-1 / count)
        advance(tape, landscape, chain, count)
        x[free] = np.take(allowed, chain.best.astype(int)) if allowed else chain.best
        return x, count * (PARAMETERS.seconds_a_step + PARAMETERS.seconds_an_addition * tape.work * len(chain.candidates))
