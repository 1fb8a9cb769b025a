"""For amounts of which only a few may be above 0, as with a cap on the holdings of a portfolio.

It chooses which are held, by swaps, and has the local solver find the amounts.
"""

from dataclasses import replace

import numpy as np

from sheetevolve.formulation.space import Floats, Space
from sheetevolve.search.board import SAME, Member
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.search.refinement import multipliers_at, refine, restore
from sheetevolve.search.repair import Repair

_FEWEST_AMOUNTS = 6
_REFITS = 12
"""The most promising changes that are tried, before the holdings count as settled."""
_MOST_MOVES = 4000


class Holdings(Member):
    share = 3.0

    def suits(self) -> bool:
        return len(self.board.structure.counted) >= _FEWEST_AMOUNTS and self.board.structure.details is not None

    def turn(self) -> Steps[None]:
        board = self.board
        starts = np.array([self._random_start(count) for count in range(1, min(len(board.structure.counted), 100) + 1)])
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
        space, counted = self.board.space, np.array(self.board.structure.counted)
        high = space.high.copy()
        high[counted[x[counted] == 0]] = 0.0
        return replace(space, high=high)

    def _random_start(self, count: int) -> Floats:
        board = self.board
        x = board.space.sample(board.rng, 1)[0]
        x[board.rng.permutation(board.structure.counted)[count:]] = 0.0
        return Repair(self._only_held(x), board.structure.rows)(x[None], board.rng).ravel()

    def _refitted(self, x: Floats) -> Steps[Point]:
        space, structure = self._only_held(x), replace(self.board.structure, smooth=False)
        x = refine(space, structure, x, 40)
        twins = np.array([x, restore(space, structure, np.where(np.abs(x) < 1e-9 * np.abs(x).max(), 0.0, x))])
        return (yield twins).best(twins)

    def _promising(self, x: Floats) -> Floats:
        """All of a holding, or a part, goes to an amount that is 0. The constraints count at their present prices."""
        board, counted = self.board, np.array(self.board.structure.counted)
        pairs = np.array(np.meshgrid(counted[x[counted] > 0], counted[x[counted] == 0], (1.0, 0.3))).reshape(3, -1).T
        if board.structure.details is None or not len(pairs):
            return np.empty((0, len(x)))
        givers, takers, shares = board.rng.permutation(pairs)[:_MOST_MOVES].T
        moves, rows, amounts = np.tile(x, (len(shares), 1)), np.arange(len(shares)), x[givers.astype(int)] * shares
        moves[rows, givers.astype(int)] -= amounts
        moves[rows, takers.astype(int)] = np.minimum(amounts, board.space.high[takers.astype(int)])
        prices, is_rigid, _ = multipliers_at(self._only_held(x), board.structure, x)
        here, details = np.split(board.structure.details(np.vstack((x, moves))), [1])
        is_allowed = (details[:, 3:] <= np.maximum(here[:, 3:], 0))[:, is_rigid].all(axis=1)
        merits = np.nan_to_num(details[:, 2] + details[:, 3:] @ prices, nan=np.inf)
        return moves[is_allowed][merits[is_allowed].argsort()[:_REFITS]]
