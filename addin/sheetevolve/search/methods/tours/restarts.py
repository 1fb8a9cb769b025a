"""An order whose cost is just the sum of its legs is a travelling salesman's tour, and needs no trials to price."""

import numpy as np

from sheetevolve.formulation.order_costs import Legs
from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.search.board import Board, Member
from sheetevolve.search.methods.tours.lin_kernighan import shorten
from sheetevolve.search.methods.tours.parameters import PARAMETERS
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.search.side_by_side import for_each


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
        near = nearest(table, PARAMETERS.neighbours)
        tours = [board.rng.permutation(len(table)) for _ in range(PARAMETERS.restarts_at_a_time)]
        if self.turns == 0:
            tours[0] = np.append(board.best.genes, size)[: len(table)].astype(np.int64)
        points: list[Point] = []
        stale, patience = 0, PARAMETERS.kicks_for_an_item * size * (self.turns + 1)
        while stale <= patience:
            self._shorten(table, near, tours, is_fresh=not points)
            orders = self._orders(tours, legs)
            scores = yield orders
            earlier, points = points, [scores.point(orders, i) for i in range(len(tours))]
            has_gained = any(new.beats(old, PARAMETERS.margin) for new, old in zip(points, earlier))
            stale = 0 if has_gained else stale + PARAMETERS.kicks_at_a_time
        for point in points:
            board.note_restart(point)

    def _shorten(self, table: Floats, near: Wholes, tours: list[Wholes], is_fresh: bool) -> None:
        board, kicks = self.board, PARAMETERS.kicks_at_a_time
        jobs = [(table, near, tour, kicks, is_fresh, int(board.rng.integers(2**31)), PARAMETERS) for tour in tours]
        for_each(lambda job: shorten(*job), jobs, board.objective.threads)
        board.add_work(0, kicks * PARAMETERS.seconds_a_kick)

    def _orders(self, tours: list[Wholes], legs: Legs) -> Floats:
        """A round trip keeps the start that it had. A path is cut at the extra item that stands for its two ends."""
        board, size = self.board, self.board.space.size
        first = board.space.start[0] if legs.is_closed else size
        return np.array([np.roll(tour, -int(np.argmax(tour == first)))[-size:] for tour in tours], float)
