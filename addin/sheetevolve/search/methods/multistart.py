"""A sparse local solver, from random starts and from kicks around the best (basin hopping: Wales and Doye, 1997)."""

import math
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats
from sheetevolve.search.board import Board, Member
from sheetevolve.search.improving import refined
from sheetevolve.search.protocol import Point, Steps


class MultistartParameters(NamedTuple):
    kicks: int = 3
    """After each random start."""
    reaches: tuple[float, ...] = 1.0, 10.0, 0.3, 100.0
    """Of the random starts in turn, for genes that have no bounds: times their starting size."""
    kick_sizes: tuple[float, float] = 0.02, 0.5
    """The least and the most, as a share of a gene's own size."""
    iterations: int = 100
    many_genes: int = 200
    """With more, or with an equality to meet, a method without derivatives would add nothing."""


PARAMETERS = MultistartParameters()


class Multistart(Member):
    share = 3.0

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        is_beyond_others = board.has_equalities or board.space.size > PARAMETERS.many_genes
        self.suffices = is_beyond_others and board.knowledge.is_smooth

    def suits(self) -> bool:
        local = self.board.route.local
        return bool(self.board.space.real.all() and local and local.is_sparse and not self.board.pieces)

    def turn(self) -> Steps[None]:
        board = self.board
        reach = PARAMETERS.reaches[self.turns % len(PARAMETERS.reaches)]
        start = board.space.sample(board.rng, 1, reach, near=bool(board.space.wide.any()) and self.turns % 2 == 1)[0]
        board.note_restart((yield from self._descend(start)))
        for _ in range(PARAMETERS.kicks):
            if not board.at_floor(board.best):
                board.note((yield from self._descend(self._kicked(board.best.genes))))

    def _descend(self, x: Floats) -> Steps[Point]:
        return (yield from refined(self.board, Point(math.inf, math.inf, x), PARAMETERS.iterations, repeats=1))

    def _kicked(self, x: Floats) -> Floats:
        """Some genes, or all, move by a share of their size, or towards a random candidate."""
        space, rng = self.board.space, self.board.rng
        size = math.exp(rng.uniform(*np.log(PARAMETERS.kick_sizes)))
        is_moved = rng.random(space.size) < rng.choice((size, 1.0))
        if rng.random() < 0.5:
            return np.where(is_moved, x + (space.sample(rng, 1)[0] - x) * (size if is_moved.all() else 1.0), x)
        return np.asarray(
            np.clip(x + is_moved * size * space.scale_at(x) * rng.standard_normal(space.size), *space.box)
        )
