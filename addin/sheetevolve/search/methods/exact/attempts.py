"""What is asked of an exact solver, in order, until the mirror bears out its bound.

A solver's tolerances are not Excel's. So each answer is scored, and mended if need be, before it counts.
"""

import math
from collections.abc import Callable, Generator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from sheetevolve.formulation.constraints import Row, other_than
from sheetevolve.formulation.definitions import Balance
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.space import Floats, Space
from sheetevolve.formulation.tangent import Values, size_of, term_sizes
from sheetevolve.search.board import Board
from sheetevolve.search.improving import BY_KEY, refined, restored
from sheetevolve.search.methods.exact.parameters import PARAMETERS
from sheetevolve.search.neighbours import creep, descend_wholes
from sheetevolve.search.protocol import Conclusion, Point, Steps, Stop
from sheetevolve.solvers.choosing import nearest_point
from sheetevolve.solvers.exact import Request, Solution, Status

T = TypeVar("T")
Script: TypeAlias = Generator[Floats | Callable[[], Solution], Any, T]
"""It yields candidates and is sent their scores, or yields a call of the solver and is sent the solution."""


def roundings(space: Space, x: Floats) -> Floats:
    """A solver's answer, and the same without its last digits: an IF takes 1e-15 for more than 0."""
    x = np.where(space.real, x, np.rint(x))
    return np.asarray(np.clip([x.round(9), x.round(12), x], *space.box))


def _with_rows(formulation: Formulation, rows: Sequence[Row]) -> Formulation:
    return replace(formulation, constraints=[*formulation.constraints, *rows])


class Attempts:
    def __init__(self, board: Board, seconds_left: Callable[[], float], interrupts: list[Callable[[], None]]) -> None:
        self._shared, self._route, self._space = board, board.route, board.space
        self._board = copy(board)
        """Its own, because when it is used depends on timing."""
        self._board.rng, self._board.finalists = np.random.default_rng(0), []
        self.best, self.bound = board.best, -math.inf
        self._precision = 0.0
        is_brief = board.counts_generations or self._route.is_a_simulation
        self._request = Request(
            seconds_left, known=None if board.best.violation else board.best.genes, interrupts=interrupts
        )
        if not board.knowledge.is_linear:
            most_nodes = PARAMETERS.brief_nodes if is_brief else PARAMETERS.most_nodes
            self._request = replace(
                self._request, first_nodes=PARAMETERS.first_nodes, most_nodes=most_nodes, most_work=PARAMETERS.most_work
            )

    def run(self) -> Script[Conclusion | None]:
        final, is_linear = self._route.final, self._board.knowledge.is_linear
        if final is None:
            return None
        if self._route.is_linearised and self._route.switches and self._space.real.all():
            # Many a kink that bends the wrong way does no harm, as when a battery never gains by wasting its charge.
            yield from self._attempt(final.without_branching())
            if self._is_proved():
                return self._proof(None)
        is_whole_model = True
        for _ in range(PARAMETERS.most_cuts):
            solution = yield from self._attempt(final, is_whole_model)
            if solution.status is Status.UNBOUNDED and is_linear and self.best.violation == 0:
                return Conclusion(Stop.PROVED_UNBOUNDED)
            if self.bound == math.inf:
                return (yield from self._infeasible())
            if self._is_proved():
                yield from self._show_runners_up(final)
                return self._proof(solution)
            if solution.status is not Status.OPTIMAL or not self._route.is_linearised:
                return None
            caveats = self._route.caveats(self.best.cost)
            if (caveats or not is_whole_model) and self._reaches(self.best, final.cost_of(solution.bound)):
                stop = Stop.SHORT_OF_PROOF if is_linear else Stop.RESTATED
                return Conclusion(stop, point=self.best) if all(x.is_slight for x in caveats) else None
            narrower, loses_nothing = self._without(final, solution.points[-1])
            if narrower is None:
                return None
            final, is_whole_model = narrower, is_whole_model and loses_nothing
        return None

    def _attempt(self, formulation: Formulation, is_whole_model: bool = True) -> Script[Solution]:
        """`is_whole_model` says that it leaves out no candidate that the sheet allows, so that its bound holds."""
        solver, cost = self._route.exact, self.best.cost
        typical = abs(formulation.goal_of(cost)) if math.isfinite(cost) and cost else self._board.objective.spread
        solution: Solution = (
            yield lambda: (
                solver.solve(formulation, replace(self._request, typical=typical))
                if solver
                else Solution(Status.STOPPED)
            )
        )
        self._shared.failure, self._precision = self._shared.failure or solution.failure, solution.precision
        bound = formulation.cost_of(solution.bound)
        for x in solution.points:
            if self.best.violation or not self._reaches(self.best, bound):
                self.best = min(self.best, (yield from self._polished(x, formulation)), key=BY_KEY)
        if (
            is_whole_model
            and bound > self.bound
            and not self._route.caveats(math.inf if self.best.violation else self.best.cost)
        ):
            self.bound = bound
        return solution

    def _polished(self, x: Floats, formulation: Formulation) -> Steps[Point]:
        board, candidates = self._board, roundings(self._space, x)
        found = (yield candidates).best(candidates)
        if found.violation:
            found = min(found, (yield from restored(board, candidates[-1])), key=BY_KEY)
        if not self._route.is_linearised:
            found = yield from refined(board, found, PARAMETERS.polishing_steps, is_near=True)
        has_strict_tests = any(row.margin for row in formulation.constraints)
        if has_strict_tests and len(self._space.free_reals) <= PARAMETERS.many_genes:
            found = yield from creep(self._space, found, board.batch, board.repair, board.rng)  # up to their edges
        return found

    def _reaches(self, point: Point, bound: float) -> bool:
        """A bound that the mirror undercuts is as little use as one that it does not reach."""
        if point.violation or not math.isfinite(bound):
            return False
        if self._precision and np.abs(point.genes).max() > PARAMETERS.farthest_proof:
            return False
        distance, tolerance = max(abs(point.cost - bound), self._precision), self._board.proof_tolerance(point)
        return distance <= tolerance or distance <= tolerance + PARAMETERS.rounding * self._terms_at(point.genes)

    def _terms_at(self, x: Floats) -> float:
        """The size of the terms of a cost that has no curves. Near 0, it is these that a tolerance is a share of."""
        formulation = self._board.knowledge.formulation
        if formulation is None or not self._route.is_linearised:
            return 0.0
        sizes = term_sizes(formulation, Values.at(formulation, x))
        penalties = (row.price * size_of(row.expression, sizes) for row in formulation.penalties)
        return max([size_of(formulation.goal.varying, sizes), *penalties])

    def _is_proved(self) -> bool:
        rival = self._shared.best
        is_refuted = rival.violation == 0 and rival.cost < self.bound and not self._reaches(rival, self.bound)
        return not is_refuted and self._reaches(self.best, self.bound)

    def proof_of(self, rival: Point) -> Conclusion | None:
        """The solver's bound may prove an answer that another member found."""
        if not self._reaches(rival, self.bound) or self._route.caveats(rival.cost):
            return None
        self.best = rival
        return self._proof(None)

    def _proof(self, solution: Solution | None) -> Conclusion:
        prices = solution.prices if solution and self._board.knowledge.is_linear else None
        distance = abs(self.best.cost - self.bound)
        is_tight = distance <= PARAMETERS.rounding * (abs(self.bound) + self._terms_at(self.best.genes))
        is_a_linear_solver = self._route.exact is not None and self._route.exact.takes <= {Row, Balance}
        stop = Stop.PROVED_BEST if is_a_linear_solver and is_tight else Stop.PROVED_BY_BOUND
        return Conclusion(stop, prices=prices, point=self.best)

    def _infeasible(self) -> Script[Conclusion | None]:
        """Under curves, the other members go on to find the candidate that misses by least."""
        formulation = self._board.knowledge.formulation
        x = nearest_point(formulation, self._request) if formulation and self._route.is_linearised else None
        if x is None:
            return None
        self.best = min(self.best, (yield from self._board.score(roundings(self._space, x)[-1])), key=BY_KEY)
        is_borne_out = self.best.violation and self._shared.best.violation
        return Conclusion(Stop.PROVED_INFEASIBLE, point=self.best) if is_borne_out else None

    def _without(self, formulation: Formulation, x: Floats) -> tuple[Formulation | None, bool]:
        """The formulation without an answer that the mirror did not bear out; and whether it loses no other."""
        values, cuts, loses_nothing = x.tolist(), [], True
        for row in self._board.knowledge.gene_rows:
            genes, value = np.array([*row.expression.terms], np.int64), row.expression.value(values)
            if row.low == row.high or not len(genes) or row.low <= value <= row.high or self._space.real[genes].any():
                continue
            if self._space.binary[genes].all():
                cuts.append(other_than(x, genes))
            else:
                inset = PARAMETERS.pull_in * size_of(row.expression.varying, [*map(abs, values)])
                cuts.append(Row(row.expression, row.low + inset, row.high - inset))
                loses_nothing = False
        if cuts:
            return _with_rows(formulation, cuts), loses_nothing
        return formulation.with_margins() if any(row.margin for row in formulation.constraints) else None, False

    def _show_runners_up(self, formulation: Formulation) -> Script[None]:
        """A solver gives one answer, so the driver is shown others if it is to keep several."""
        board, space, x = self._board, self._space, self.best.genes
        if board.keep_best <= 1 or not self._route.is_linearised or (solver := self._route.exact) is None:
            return
        switches = np.flatnonzero(self._space.binary & ~board.knowledge.unread)
        request = Request(board.seconds_left, most_nodes=PARAMETERS.nodes_for_a_runner_up)
        for _ in range(board.keep_best - 1 if len(switches) else 0):
            formulation = _with_rows(formulation, [other_than(x, switches)])
            if not (points := solver.solve(formulation, request).points):
                break
            x = points[0]
            yield from board.score(roundings(space, x)[0])
        yield from descend_wholes(space, self.best, board.batch * 2, board.repair, board.rng)
        yield from creep(space, self.best, board.batch, board.repair, board.rng)
