"""For a least-squares fit with whole genes. The reals are solved for, so a whole gene is judged by what is left.

Each change of one whole gene moves the residuals in some direction. Only the part of that which the reals
cannot make up for matters (variable projection: Golub and Pereyra, 1973).
"""

import math

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.board import SAME, Member
from sheetevolve.search.improving import refined
from sheetevolve.search.neighbours import single_steps
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.search.refinement import residual_slopes

_STEPS = np.array([1.0, -1.0, 2.0, -2.0, 3.0, -3.0])
_SINGLE_CHANGES = 4
_MOST_GENES = 400
_MOST_NUMBERS = 3e7


class Projection(Member):
    def suits(self) -> bool:
        space, structure = self.board.space, self.board.structure
        is_mixed = self.board.has_free_reals and space.of_kind(Kind.INTEGER, Kind.BINARY, Kind.GROUP).any()
        is_free = not (structure.prices or space.parts(Kind.BUDGET))
        is_small = space.size <= _MOST_GENES and space.size * len(_STEPS) * 1e9 / structure.pace < _MOST_NUMBERS * 100
        return bool(structure.residuals and is_mixed and is_free and is_small)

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
        board.note_restart((yield from refined(board, point, 200)))

    def _refitted(self, x: Floats) -> Steps[Point]:
        return (yield from refined(self.board, Point(math.inf, math.inf, x), 20))

    def _promising(self, x: Floats) -> list[Floats]:
        """First the changes that together explain the residuals best, and then the best single ones."""
        space, residuals = self.board.space, self.board.structure.residuals
        moves = single_steps(space, x, np.flatnonzero(space.of_kind(Kind.INTEGER, Kind.BINARY, Kind.GROUP)), _STEPS)
        if residuals is None or not len(moves):
            return []
        here, slopes = residual_slopes(space, residuals, x)
        shifts = np.nan_to_num(residuals(moves) - here, posinf=0.0, neginf=0.0).T
        sizes = np.abs(shifts).max(axis=0)
        if not np.isfinite(here).all() or not sizes.any():
            return []
        shifts, basis = shifts / np.where(sizes > 0, sizes, 1.0), np.linalg.qr(slopes)[0]
        shifts -= basis @ (basis.T @ shifts)
        lengths = np.linalg.norm(shifts, axis=0)
        shifts *= np.where(lengths > 1e-7, 1 / np.maximum(lengths, 1e-7), 0.0)
        shares = np.abs(np.linalg.lstsq(shifts, here, rcond=1e-9)[0])
        together = x.copy()
        for move in moves[[i for i in shares.argsort() if shares[i] > 1e-3 * shares.max()]]:
            together = np.where(move != x, move, together)
        return [together, *moves[np.abs(here @ shifts).argsort()[::-1][:_SINGLE_CHANGES]]]
