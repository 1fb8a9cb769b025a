"""Local search from the cells as they stand, which is all that an easy model needs."""

import math
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Kind
from sheetevolve.search.board import Member
from sheetevolve.search.improving import improve
from sheetevolve.search.protocol import Steps


class DescentParameters(NamedTuple):
    """Within rounding error of the known floor, measured against a typical cost, is as good as at it."""

    sample: int = 32
    slow_sample: int = 4
    """Random candidates, whose lower quartile is that typical cost."""
    largest_typical: float = 1e4
    rounding: float = 1e-14
    largest_typical_square: float = 1e9
    squared_rounding: float = 1e-24
    """For a cost that is a sum of squares."""


PARAMETERS = DescentParameters()


class Descent(Member):
    def suits(self) -> bool:
        return True

    def turn(self) -> Steps[None]:
        board = self.board
        if math.isfinite(board.floor):
            yield from self._raise_floor()
        if (board.is_slow or board.space.real.any()) and not board.pieces:
            if board.best.violation and board.route.local and board.route.local.is_sparse:
                yield from self._try_corners()
            board.note_restart((yield from improve(board, board.best)))

    def _try_corners(self) -> Steps[None]:
        """Making everything as large as allowed, or as small, is often feasible, and a far better start."""
        space = self.board.space
        corners = np.where(np.isfinite([space.low, space.high]), [space.low, space.high], space.start)
        corners = np.where(space.of_kind(Kind.REAL), corners, space.start)
        if (corner := (yield corners).best(corners)).violation == 0:
            self.board.note(corner)

    def _raise_floor(self) -> Steps[None]:
        board, residuals = self.board, self.board.knowledge.residuals
        sample = board.space.sample(board.rng, PARAMETERS.slow_sample if board.is_slow else PARAMETERS.sample)
        costs = (yield board.repair(sample, board.rng)).cost
        typical = np.sort(costs)[len(costs) // 4] - board.floor
        if residuals and residuals.is_the_cost:
            error = min(typical, PARAMETERS.largest_typical_square) * PARAMETERS.squared_rounding
        else:
            error = min(typical, PARAMETERS.largest_typical) * PARAMETERS.rounding
        board.floor += PARAMETERS.rounding * abs(board.floor) + error
