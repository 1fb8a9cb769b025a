"""For a least-squares fit with whole genes. The reals are solved for, so a whole gene is judged by what is left.

Each change of one whole gene moves the residuals in some direction. Only the part of that which the reals
cannot make up for matters (variable projection: Golub and Pereyra, 1973).
"""

import math
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.board import SAME, Member
from sheetevolve.search.improving import refined
from sheetevolve.search.neighbours import single_steps
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.solvers.differences import jacobian_at


class WholeFitParameters(NamedTuple):
    steps: tuple[float, ...] = 1.0, -1.0, 2.0, -2.0, 3.0, -3.0
    single_changes: int = 4
    """The best so many are tried, after the changes that explain the residuals best together."""
    least_share: float = 1e-3
    """Of the largest, for a change to be one of those."""
    made_up_for: float = 1e-7
    """A change of which a smaller share is left makes no difference."""
    iterations: int = 20
    most_genes: int = 400
    most_seconds: float = 3.0
    """Nominal, to try every step of every gene. Its matrices are dense."""


PARAMETERS = WholeFitParameters()
_WHOLE = Kind.INTEGER, Kind.BINARY, Kind.GROUP


class WholeFit(Member):
    def suits(self) -> bool:
        board, space = self.board, self.board.space
        is_mixed = board.has_free_reals and space.of_kind(*_WHOLE).any()
        is_free = not (board.is_constrained or space.parts(Kind.BUDGET))
        seconds = space.size * len(PARAMETERS.steps) / board.objective.pace
        is_small = space.size <= PARAMETERS.most_genes and seconds < PARAMETERS.most_seconds
        return bool(is_mixed and is_free and is_small and board.knowledge.residuals)

    def turn(self) -> Steps[None]:
        board = self.board
        start = board.space.sample(board.rng, 1)[0] if self.turns else board.best.genes
        point = yield from self._refitted(start)
        while not board.at_floor(point):
            for x in self._promising(point.genes):
                if (found := (yield from self._refitted(x))).beats(point, SAME):
                    point = found
                    break
            else:
                break
        board.note_restart((yield from refined(board, point)))

    def _refitted(self, x: Floats) -> Steps[Point]:
        return (yield from refined(self.board, Point(math.inf, math.inf, x), PARAMETERS.iterations, repeats=1))

    def _promising(self, x: Floats) -> list[Floats]:
        """First the changes that together explain the residuals best, and then the best single ones."""
        space, residuals = self.board.space, self.board.knowledge.residuals
        moves = single_steps(space, x, np.flatnonzero(space.of_kind(*_WHOLE)), np.array(PARAMETERS.steps))
        if residuals is None or not len(moves):
            return []
        here, jacobian = jacobian_at(space, residuals.evaluate, x)
        shifts = np.nan_to_num(residuals.evaluate(moves) - here, posinf=0.0, neginf=0.0).T
        self.board.add_work(len(moves) + 2 * len(space.free_reals) + 1, 0.0)
        sizes = np.abs(shifts).max(axis=0)
        if not np.isfinite(here).all() or not sizes.any():
            return []
        shifts, basis = shifts / np.where(sizes > 0, sizes, 1.0), np.linalg.qr(jacobian)[0]
        shifts -= basis @ (basis.T @ shifts)
        lengths = np.linalg.norm(shifts, axis=0)
        shifts *= np.where(lengths > PARAMETERS.made_up_for, 1 / np.maximum(lengths, PARAMETERS.made_up_for), 0.0)
        shares = np.abs(np.linalg.lstsq(shifts, here, rcond=1e-9)[0])
        together = x.copy()
        for move in moves[[i for i in shares.argsort() if shares[i] > PARAMETERS.least_share * shares.max()]]:
            together = np.where(move != x, move, together)
        return [together, *moves[np.abs(here @ shifts).argsort()[::-1][: PARAMETERS.single_changes]]]
