"""For amounts of which only a few may be above 0, as with a cap on the holdings of a portfolio.

It chooses which are held, by swaps, and has the local solver find the amounts.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats, Space
from sheetevolve.search.board import SAME, Member
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.search.repair import Repair
from sheetevolve.solvers.differences import multipliers_at


class HoldingsParameters(NamedTuple):
    fewest_amounts: int = 6
    most_starts: int = 100
    """Random ones, holding 1, 2, 3 and so on. It goes on from the best."""
    shares: tuple[float, ...] = 1.0, 0.3
    """Of a holding, that a move gives to an amount that is 0."""
    most_moves: int = 4000
    most_numbers: int = 2_000_000
    """In all the moves that are priced at one time."""
    refits: int = 12
    """The most promising moves that are tried, before the holdings count as settled."""
    iterations: int = 40
    dust: float = 1e-9
    """An amount below this share of the largest is taken for 0."""


PARAMETERS = HoldingsParameters()


class Holdings(Member):
    share = 3.0

    def suits(self) -> bool:
        return len(self.board.knowledge.counted) >= PARAMETERS.fewest_amounts and self.board.route.local is not None

    def turn(self) -> Steps[None]:
        board = self.board
        counts = range(1, min(len(board.knowledge.counted), PARAMETERS.most_starts) + 1)
        starts = np.array([*map(self._random_start, counts)])
        point = yield from self._refitted((yield starts).best(starts).genes)
        while not board.at_floor(point):
            for x in self._promising(point.genes):
                if (found := (yield from self._refitted(x))).beats(point, SAME):
                    point = found
                    break
            else:
                break
        board.note_restart(point)

    def _only_held(self, x: Floats) -> Space:
        space, counted = self.board.space, np.array(self.board.knowledge.counted)
        high = space.high.copy()
        high[counted[x[counted] == 0]] = 0.0
        return replace(space, high=high)

    def _random_start(self, count: int) -> Floats:
        board = self.board
        x = board.space.sample(board.rng, 1)[0]
        x[board.rng.permutation(board.knowledge.counted)[count:]] = 0.0
        return Repair(self._only_held(x), board.knowledge.gene_rows)(x[None], board.rng).ravel()

    def _refitted(self, x: Floats) -> Steps[Point]:
        space, local, projection = self._only_held(x), self.board.route.local, self.board.projection
        candidates = x[None].copy()
        if local and projection and len(space.free_reals):
            x = next(local.improve(x, space, PARAMETERS.iterations))
            without_dust = np.where(np.abs(x) < PARAMETERS.dust * np.abs(x).max(), 0.0, x)
            candidates = np.array([x, projection.restore(without_dust, self._only_held(without_dust))])
        return (yield candidates).best(candidates)

    def _moves(self, x: Floats) -> Floats:
        """All of a holding, or a part, goes to an amount that is 0."""
        board, counted = self.board, np.array(self.board.knowledge.counted)
        held, idle = counted[x[counted] > 0], counted[x[counted] == 0]
        shape = len(held), len(idle), len(PARAMETERS.shares)
        count = min(int(np.prod(shape)), PARAMETERS.most_moves, 1 + PARAMETERS.most_numbers // len(x))
        if not count:
            return np.empty((0, len(x)))
        givers, takers, shares = np.unravel_index(board.rng.choice(np.prod(shape), count, replace=False), shape)
        givers, takers, rows = held[givers], idle[takers], np.arange(count)
        moves, amounts = np.tile(x, (count, 1)), x[givers] * np.array(PARAMETERS.shares)[shares]
        moves[rows, givers] -= amounts
        moves[rows, takers] = np.minimum(amounts, board.space.high[takers])
        return moves

    def _promising(self, x: Floats) -> Floats:
        """The constraints count at their present prices."""
        moves, details = self._moves(x), self.board.objective.details
        if details is None or not len(moves):
            return moves[:0]
        prices, is_rigid, _ = multipliers_at(self._only_held(x), details, x)
        here, moved = details(x[None].copy()), details(moves)
        is_allowed = (moved.gaps <= np.maximum(here.gaps, 0))[:, is_rigid].all(axis=1)
        merits = np.nan_to_num(moved.steering + moved.gaps @ prices, nan=np.inf)
        return moves[is_allowed][merits[is_allowed].argsort()[: PARAMETERS.refits]]
