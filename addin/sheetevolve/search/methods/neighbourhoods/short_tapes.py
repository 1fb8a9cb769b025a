"""Neighbourhoods that need no solver. The graph is folded to a short tape, on which a brief annealing runs.

That makes tens of times as many trials as the whole tape would, for any formulas at all.
"""

import math
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.graph.flat import Flat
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
    """Times are nominal seconds."""

    fewest_genes: int = 60
    at_a_time: int = 2
    sizes: tuple[int, int] = 12, 48
    """The fewest and the most genes that are set free."""
    regroup_chance: float = 0.7
    """That they are all the genes with a few values, and may take only those."""
    steps_for_a_gene: int = 12
    heat_decades: tuple[float, float] = -4.0, -1.5
    """The first heat is the cost's spread times 10 to a power within this range."""
    cooling: float = 30.0
    """The factor by which the heat falls."""
    turn_seconds: float = 0.5
    seconds_a_node: float = 4e-7
    """Of the whole graph, to fold it."""
    seconds_an_addition: float = 1.5e-10
    seconds_a_step: float = 2e-5
    shares: tuple[float, float] = 0.05, 0.3
    """The least and the most of the effort, beside the other members. It halves after each turn without a gain."""


PARAMETERS = ShortTapeParameters()


class _Part(NamedTuple):
    free: list[int]
    allowed: list[float]
    """The values that they may take; empty if they may take any."""
    seed: int


class ShortTapes(Member):
    share = PARAMETERS.shares[1]

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.suffices = board.route.has_neighbourhoods
        self._walk: _Walk | None = None

    def suits(self) -> bool:
        space = self.board.space
        is_discrete = space.of_kind(Kind.INTEGER, Kind.BINARY, Kind.GROUP).all() and space.bounded.all()
        return bool(is_discrete and space.size >= PARAMETERS.fewest_genes and self.board.objective.graph)

    def turn(self) -> Steps[None]:
        board = self.board
        if (graph := board.objective.graph) is None:
            return
        walk = self._walk = self._walk or _Walk(board, graph())
        if board.best.key < walk.key[:2]:
            walk.take_best(board.best.genes[None].copy())
        until, before = board.total_effort() + PARAMETERS.turn_seconds, walk.key
        while board.total_effort() < until and not board.at_floor(board.best):
            candidates = walk.candidates()
            board.note((yield candidates).best(candidates))
            walk.take_best(candidates)
        least, most = PARAMETERS.shares
        self.share = most if walk.key < before else max(self.share / 2, least)


class _Walk:
    """It keeps a candidate of its own, because it also gains by the slope, which the board does not see."""

    def __init__(self, board: Board, flat: Flat) -> None:
        self._board, self._shapes, self._x = board, Shapes(board.space, board.rng), board.space.start
        self._shortener, self._tape, self._nodes = Shortener(flat), assemble_flat(flat), len(flat.ops)
        self.key = math.inf, math.inf, math.inf
        """The violation, the cost and the slope."""

    def candidates(self) -> Floats:
        """With all the parts' changes together, and with each alone."""
        board, together = self._board, self._x.copy()
        parts = [self._part() for _ in range(PARAMETERS.at_a_time)]
        found, work = zip(*for_each(self._annealed, parts, board.free_threads))
        board.add_work(0, sum(work) / len(parts) + PARAMETERS.seconds_a_node * self._nodes)
        for part, x in zip(parts, found):
            together[part.free] = x[part.free]
        return np.array([together, *found])

    def take_best(self, candidates: Floats) -> None:
        results = np.nan_to_num(self._tape(candidates), nan=math.inf).tolist()
        for x, (cost, violation, slope) in zip(candidates, results):
            if (violation, cost, slope) <= self.key:
                self._x, self.key = x, (violation, cost, slope)

    def _part(self) -> _Part:
        rng, space, shapes = self._board.rng, self._board.space, self._shapes
        size, seed = round(math.exp(rng.uniform(*np.log(PARAMETERS.sizes)))), int(rng.integers(2**62))
        if shapes.has_many_values and not shapes.has_tables and rng.random() < PARAMETERS.regroup_chance:
            free = [*shapes.alike(self._x, range(space.size), size)]
            allowed = np.unique(self._x[free])
            if len(allowed) > 1 and space.low[free].max() <= allowed[0] and allowed[-1] <= space.high[free].min():
                return _Part(free, allowed.tolist(), seed)
        every = shapes.every()
        return _Part(sorted({*every[rng.integers(len(every))](self._x, range(space.size), size)}), [], seed)

    def _annealed(self, part: _Part) -> tuple[Floats, float]:
        """The best candidate that it saw, and the work."""
        space, (free, allowed, seed), x = self._board.space, part, self._x.copy()
        tape, rng = self._shortener.tape(x, free, allowed), np.random.default_rng(seed)
        start, low, high = x[free], space.low[free], space.high[free]
        if allowed:  # the tape then takes places in that list
            start = np.searchsorted(allowed, start).astype(float)
            low, high = np.zeros_like(low), np.full_like(high, len(allowed) - 1)
        kind = steps.LABELS if allowed or space.of_kind(Kind.GROUP)[free].all() else steps.NUMBERS
        landscape = Landscape(np.array([[kind, 0, len(free), 1]]), low, high, np.empty((0, 3), np.int64))
        chain = new_chain(start, self._board.objective.spread * 10 ** rng.uniform(*PARAMETERS.heat_decades), seed)
        count = PARAMETERS.steps_for_a_gene * len(free)
        chain.state[steps.COOLING] = PARAMETERS.cooling ** (-1 / count)
        advance(tape, landscape, chain, count)
        x[free] = np.take(allowed, chain.best.astype(int)) if allowed else chain.best
        seconds_a_step = PARAMETERS.seconds_a_step + PARAMETERS.seconds_an_addition * tape.work * len(chain.candidates)
        return x, count * seconds_a_step
