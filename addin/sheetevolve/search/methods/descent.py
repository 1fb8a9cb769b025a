"""Local search from the cells as they stand, which is all that an easy model needs."""

import math

import numpy as np

from sheetevolve.search.board import Member
from sheetevolve.search.improving import improve
from sheetevolve.search.protocol import Steps

_SAMPLE, _SLOW_SAMPLE = 32, 4


class Descent(Member):
    def suits(self) -> bool:
        return True

    def turn(self) -> Steps[None]:
        board = self.board
        if math.isfinite(board.floor):
            yield from self._raise_floor()
        if (board.is_slow or board.space.real.any()) and not board.pieces:
            board.note_restart((yield from improve(board, board.best)))

    def _raise_floor(self) -> Steps[None]:
        """Within rounding error of the known floor, measured against a typical cost, is as good as at it."""
        board, squares = self.board, self.board.structure.squares
        sample = board.space.sample(board.rng, _SLOW_SAMPLE if board.is_slow else _SAMPLE)
        costs = (yield board.repair(sample, board.rng)).cost
        typical = min(np.sort(costs)[len(costs) // 4] - board.floor, 1e9 if squares else 1e4)
        board.floor += 1e-14 * abs(board.floor) + typical * (1e-24 if squares else 1e-14)
