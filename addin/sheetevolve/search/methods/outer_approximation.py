"""For curves with whole genes: HiGHS chooses the whole genes on the model's tangent, and Ipopt finds the reals.

This is outer approximation (Duran and Grossmann, 1986), used as a heuristic, since the curves may bend either way.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.constraints import Row, other_than
from sheetevolve.formulation.definitions import Greatest
from sheetevolve.formulation.space import Floats
from sheetevolve.formulation.tangent import Values, tangent
from sheetevolve.search.board import SAME, Board, Member
from sheetevolve.search.improving import refined
from sheetevolve.search.methods.multistart import needs_derivatives
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.solvers.choosing import nearest_point, solve_exactly
from sheetevolve.solvers.exact import Request


class OuterApproximationParameters(NamedTuple):
    share: float = 4.0
    longest_spell: float = 1.0
    stale_steps: int = 8
    """Choices in a row without gain that end a descent."""
    nodes: int = 100
    """Of branch and bound, for each choice."""
    changes: tuple[int, ...] = 2, 4, 1000, 3, 6
    """The most binary genes that a choice may change, in turn (local branching: Fischetti and Lodi, 2003)."""
    reach: float = 10.0
    """A tangent may gain for ever, so a gene moves by at most so many times its size, or the largest's in its range."""
    iterations: int = 40
    seconds_a_row: float = 1.5e-4
    """Nominal, for each choice."""


PARAMETERS = OuterApproximationParameters()


class OuterApproximation(Member):
    share, longest_spell = PARAMETERS.share, PARAMETERS.longest_spell

    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self.suffices = needs_derivatives(board)
        self._tried: list[Row] = []
        """Rows that rule out the choices of the present descent."""

    def suits(self) -> bool:
        board, local = self.board, self.board.route.local
        return bool(local and local.is_sparse and board.space.binary.any() and board.is_constrained)

    def turn(self) -> Steps[None]:
        """A descent from the best, or from a random candidate."""
        board, is_restart = self.board, self.turns % 2 == 1
        point = (yield from self._refitted(board.space.sample(board.rng, 1)[0])) if is_restart else board.best
        stale, around, switches = 0, point.genes, np.flatnonzero(board.space.binary)
        self._tried = [] if point.violation else [other_than(point.genes, switches)]
        while stale < PARAMETERS.stale_steps and not board.at_floor(point):
            changes = int(board.rng.choice(PARAMETERS.changes)) if point.violation == 0 else len(switches)
            if (x := self._choice(around, point.genes, changes)) is None:
                stale, around = stale + 1, point.genes
                continue
            self._tried.append(other_than(x, switches))
            found = yield from self._refitted(x)
            stale = 0 if found.beats(point, SAME) else stale + 1
            point = found if found.beats(point) else point
            around = found.genes if board.rng.random() < 0.5 else point.genes
            board.note(point)
        if is_restart:
            board.note_restart(point)

    def _refitted(self, x: Floats) -> Steps[Point]:
        return (yield from refined(self.board, Point(math.inf, math.inf, x), PARAMETERS.iterations, repeats=1))

    def _choice(self, around: Floats, best: Floats, changes: int) -> Floats | None:
        """The best candidate on the tangent at `around`, among those that differ from `best` in few switches."""
        board, space, formulation = self.board, self.board.space, self.board.knowledge.formulation
        if not formulation or not (linear := tangent(formulation, Values.at(formulation, around), keeps=(Greatest,))):
            return None
        room = PARAMETERS.reach * max(1.0, float(np.abs(around).max()))
        linear = linear.with_gene_bounds(np.maximum(space.low, around - room), np.minimum(space.high, around + room))
        distance = 1 - other_than(best, np.flatnonzero(space.binary)).expression
        rows = [*linear.constraints, *self._tried, Row(distance, high=changes)]
        domains = [*formulation.variables.domains[: space.size], *linear.variables.domains[space.size :]]
        linear = replace(linear, variables=replace(linear.variables, domains=domains), constraints=rows, caveats=())
        board.add_work(0, PARAMETERS.seconds_a_row * len(rows))
        request = Request(board.seconds_left, most_nodes=PARAMETERS.nodes, is_rough=True)
        solution = solve_exactly(linear, request)
        if solution and solution.points:
            return solution.points[0]
        return nearest_point(linear, request)
