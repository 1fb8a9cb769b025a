"""A sparse local solver, from random starts and from kicks around the best (basin hopping: Wales and Doye, 1997)."""

import math
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats
from sheetevolve.search.board import Board, Member
from sheetevolve.search.improving import refined
from sheetevolve.search.protocol import Point, Steps


class MultistartParameters(NamedTuple):
    share: float = 4.0
    share_with_whole_genes: float = 1.5
    kicks: int = 5
    """After each random start."""
    reaches: tuple[float, ...] = 1.0, 10.0, 0.3, 100.0
    """Of the random starts in turn, for genes that have no bounds: times their starting size."""
    kick_sizes: tuple[float, float] = 0.02, 0.5
    """The least and the most, as a share of a gene's own size."""
    iterations: int = 100
    many_genes: int = 200
    """See `needs_derivatives`."""


PARAMETERS = MultistartParameters()


def needs_derivatives(board: Board) -> bool:
    """Whether other methods would add nothing: it is smooth, and large, or hemmed in by its constraints."""
    space, details = board.space, board.objective.details
    is_hemmed_in = board.has_equalities or (details is not None and len(details.prices) > space.size)
    is_beyond_others = is_hemmed_in or space.size > PARAMETERS.many_genes
    has_a_chooser = space.real.all() or (
        board.is_constrained and (space.real | space.binary | (space.low == space.high)).all()
    )
    return bool(is_beyond_others and has_a_chooser and board.knowledge.is_smooth)


class Multistart(Member):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.share = PARAMETERS.share if board.space.real.all() else PARAMETERS.share_with_whole_genes
        self.suffices = needs_derivatives(board)

    def suits(self) -> bool:
        local = self.board.route.local
        return bool(local and local.is_sparse and not self.board.pieces)

    def turn(self) -> Steps[None]:
        board = self.board
        reach = PARAMETERS.reaches[self.turns % len(PARAMETERS.reaches)]
        start = board.space.sample(board.rng, 1, reach, near=bool(board.space.wide.any()) and self.turns % 3 == 1)[0]
        # From afar an interior-point method is surer, but is drawn to the same few optima from everywhere.
        found = yield from self._descend(start, is_near=self.turns % 2 == 0)
        if board.space.real.all():
            board.note_restart(found)
        board.note(found)
        # On a large model a descent is dear. While every restart agrees, it is better spent on another.
        has_one_basin = board.agreeing(board.best) == len(board.finalists) and board.space.real.all()
        for _ in range(0 if has_one_basin and board.space.size > PARAMETERS.many_genes else PARAMETERS.kicks):
            if not board.at_floor(board.best):
                board.note((yield from self._descend(self._kicked(board.best.genes), is_near=True)))

    def _descend(self, x: Floats, is_near: bool) -> Steps[Point]:
        """The whole genes stay as they are in the best."""
        board = self.board
        x = board.repair(np.where(board.space.real, x, board.best.genes)[None], board.rng)[0]
        start = Point(math.inf, math.inf, np.where(board.space.real, x, board.best.genes))
        return (yield from refined(board, start, PARAMETERS.iterations, 1, is_near))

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
