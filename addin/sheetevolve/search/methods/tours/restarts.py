"""An order whose cost is just the sum of its legs is a travelling salesman's tour, and needs no trials to price."""

import numpy as np

from sheetevolve.formulation.order_costs import Legs
from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.search.board import Board, Member
from sheetevolve.search.methods.tours.lin_kernighan import shorten
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.search.side_by_side import for_each

_NEIGHBOURS = 10
_RESTARTS_AT_A_TIME = 2
_KICKS_AT_A_TIME = 200
_KICKS_FOR_AN_ITEM = 3
"""A restart ends after so many kicks for each item without a gain, times the number of the turn."""
_SECONDS_A_KICK = 1e-4


def nearest(table: Floats, count: int) -> Wholes:
    """For each item, the others that cost least after it."""
    others = table + np.diag(np.full(len(table), np.inf))
    return np.ascontiguousarray(others.argsort(axis=1, kind="stable")[:, : min(count, len(table) - 1)])


def is_tour(board: Board) -> bool:
    legs = board.legs
    return (
        legs is not None and legs.is_whole_cost and not board.is_constrained and np.allclose(legs.table, legs.table.T)
    )


class Tours(Member):
    suffices = True

    def suits(self) -> bool:
        return is_tour(self.board)

    def turn(self) -> Steps[None]:
        if self.board.legs:
            yield from self._restarts(self.board.legs)

    def _restarts(self, legs: Legs) -> Steps[None]:
        board, size = self.board, self.board.space.size
        table = legs.table[:size, :size] if legs.is_closed else legs.table
        table = np.minimum(table, table.T)  # the slightest difference between two ways could make chains go round
        near = nearest(table, _NEIGHBOURS)
        tours = [board.rng.permutation(len(table)) for _ in range(_RESTARTS_AT_A_TIME)]
        if self.turns == 0:
            tours[0] = np.append(board.best.genes, size)[: len(table)].astype(np.int64)
        points: list[Point] = []
        stale = 0
        while stale <= _KICKS_FOR_AN_ITEM * size * (self.turns + 1):
            jobs = [(table, near, x, _KICKS_AT_A_TIME, not points, int(board.rng.integers(2**31))) for x in tours]
            for_each(lambda job: shorten(*job), jobs, board.objective.threads)
            board.add_work(0, _KICKS_AT_A_TIME * _SECONDS_A_KICK)
            first = board.space.start[0] if legs.is_closed else size  # a round trip keeps the start that it had
            orders = np.array([np.roll(x, -int(np.argmax(x == first)))[-size:] for x in tours], float)
            scores = yield orders
            earlier, points = points, [scores.point(orders, i) for i in range(len(tours))]
            stale = 0 if any(new.beats(old, 1e-12) for new, old in zip(points, earlier)) else stale + _KICKS_AT_A_TIME
        for point in points:
            board.note_restart(point)
