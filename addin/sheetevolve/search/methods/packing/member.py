"""Packs the items into one bin fewer than before, for as long as that succeeds and the sheet gains by it."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.bins import ROUNDING, Bins
from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.search.board import Board, Member
from sheetevolve.search.methods.packing.fillings import Fillings
from sheetevolve.search.methods.packing.shuffling import Shuffle, shuffle_until_it_fits
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.search.side_by_side import for_each
from sheetevolve.solvers.exact import Request


class PackingParameters(NamedTuple):
    at_a_time: int = 2
    heats: tuple[float, float] = 3e-2, 2e-5
    """The first and the last, as shares of the largest bin."""
    stages: int = 20
    steps_for_an_item: int = 500
    """In a stage of the first try."""
    growth: float = 2.0
    """Each try after a failure is so many times as long."""
    most_steps: int = 2_000_000
    """In a stage, and between two reports."""
    short_steps_for_an_item: int = 40
    most_pooled_items: int = 150
    """Among more, the bins of different tries seldom fit together, and the solver is slow to see that."""
    most_nodes: int = 50
    seconds_a_step: float = 3e-8
    turn_seconds: float = 0.5
    """Both are nominal."""
    least_share: float = 0.25


PARAMETERS = PackingParameters()


class Packing(Member):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self._count, self._length = 0, 1.0
        """The bins to try next, and the length of that try beside the first."""
        self._fillings: Fillings | None = None
        self._latest = Point(math.inf, math.inf, board.space.start)

    def suits(self) -> bool:
        self.suffices = self.board.route.has_neighbourhoods
        return self.board.route.bins is not None

    def turn(self) -> Steps[None]:
        board, bins = self.board, self.board.route.bins
        if bins is None:
            return
        largest = bins.capacities.max(axis=0)
        sizes, capacities = bins.sizes / largest, bins.capacities / largest
        capacities = capacities[np.argsort(-capacities.sum(axis=1), kind="stable")]
        fewest = 1 + int((capacities.cumsum(axis=0) < sizes.sum(axis=0) - ROUNDING).any(axis=1).sum())
        self._count = self._count or len(capacities)
        until = board.total_effort() + PARAMETERS.turn_seconds
        while self._count >= fewest and board.total_effort() < until:
            if (groups := (yield from self._packed(sizes, capacities[: self._count]))) is None:
                self._length *= PARAMETERS.growth
            elif (yield from self._is_a_gain(bins, groups)):
                self._count, self._length, self._fillings = len(np.unique(groups)) - 1, 1.0, None
            else:
                self._count = -1  # fewer bins are of no use, so this member is finished
        self.is_finished = self._count < fewest
        self.share = max(self.share / 2, PARAMETERS.least_share)

    def _is_a_gain(self, bins: Bins, groups: Wholes) -> Steps[bool]:
        """Over its own last packing. If not, the sheet wants something else than few bins."""
        if (x := bins.candidate(groups, self.board.best.genes)) is None:
            return False
        before, self._latest = self._latest, (yield from self.board.score(x))
        self.board.note(self._latest)
        return not self._latest.violation and self._latest.beats(before)

    def _packed(self, sizes: Floats, capacities: Floats) -> Steps[Wholes | None]:
        """One long try. If that fails, as much work goes into short ones, whose best bins are then put together."""
        board, order = self.board, np.argsort(-sizes.sum(axis=1), kind="stable")
        sizes = np.ascontiguousarray(sizes[order])
        (start, excess), short = _first_fit(sizes, capacities), PARAMETERS.short_steps_for_an_item * len(sizes)
        long = int(min(PARAMETERS.steps_for_an_item * len(sizes) * self._length, PARAMETERS.most_steps))
        fillings = self._fillings = self._fillings or Fillings(sizes, capacities)
        is_pooled = len(sizes) <= PARAMETERS.most_pooled_items and not fillings.is_full
        short_tries = long // short if is_pooled else 0
        for steps in [long] + [short] * short_tries:
            seeds = board.rng.integers(2**62, size=(PARAMETERS.at_a_time, 1))
            shuffles = [Shuffle(sizes, start.copy(), excess.copy(), seed) for seed in seeds]
            if fitting := (yield from self._cooled(shuffles, steps)):
                return fitting.bins[order.argsort()]
            if is_pooled:
                for shuffle in shuffles:
                    fillings.add(shuffle)
        if not is_pooled:
            return None
        groups, work = fillings.cover(Request(board.seconds_left, most_nodes=PARAMETERS.most_nodes))
        board.add_work(0, work)
        return None if groups is None else groups[order.argsort()]

    def _cooled(self, shuffles: list[Shuffle], steps: int) -> Steps[Shuffle | None]:
        """The first that comes to fit. Each stage has so many steps."""
        board, heats = self.board, np.geomspace(*PARAMETERS.heats, PARAMETERS.stages)

        def cool(some: Floats, shuffle: Shuffle) -> bool:
            return any(shuffle_until_it_fits(shuffle, heat, steps) for heat in some)

        for some in np.array_split(heats, math.ceil(len(heats) * steps / PARAMETERS.most_steps)):
            fits = for_each(partial(cool, some), shuffles, board.free_threads)
            board.add_work(0, len(some) * steps * PARAMETERS.seconds_a_step)
            if any(fits):
                return shuffles[fits.index(True)]
            yield from board.score(board.best.genes)  # so that the driver may stop the run
        return None


def _first_fit(sizes: Floats, capacities: Floats) -> tuple[Wholes, Floats]:
    """Each item's bin, and each bin's excess. An item that fits nowhere goes where it overflows least."""
    bins, excess = np.zeros(len(sizes), np.int64), -capacities
    for item, size in enumerate(sizes):
        bins[item] = (excess + size - ROUNDING).clip(0).sum(axis=1).argmin()
        excess[bins[item]] += size
    return bins, excess
