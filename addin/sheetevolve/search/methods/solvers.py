"""The model, restated, goes to HiGHS or SCIP. The solver works in a thread of its own beside the other members.

What it finds is taken up only at points that do not depend on timing: at once if that proves the optimum,
and otherwise when the others have settled or the time is nearly up.
"""

import atexit
import math
import time
from contextlib import suppress
from copy import copy
from functools import cache, cached_property
from multiprocessing.pool import AsyncResult, ThreadPool

import numpy as np

from sheetevolve.formulation.space import Floats
from sheetevolve.search.board import Board, Member
from sheetevolve.search.improving import BY_KEY, refined
from sheetevolve.search.linear import solve_linear
from sheetevolve.search.methods.linear_model import show_alternatives
from sheetevolve.search.neighbours import creep
from sheetevolve.search.protocol import Conclusion, Point, Program, Steps, Stop
from sheetevolve.search.quadratic import convex_form, solve_convex
from sheetevolve.search.refinement import restore
from sheetevolve.search.scip import Scip, Solved

PROOF_GAP = 1e-5
"""An answer is optimal if a solver's bound lies within this share of it. The solvers' own tolerance is a tenth."""
_NODES_WITH_SWITCHES, _NODES = 500, 20_000
_LEFT_TO_POLISH = 0.1, 1.0
"""The share of the time that the solver must leave, and the most seconds."""
_LEFT_ON_ONE_CORE = 0.35
_SECONDS_TO_STOP = 0.5
_ROUNDING = 1e-9
_FARTHEST_PROOF = 1e9
_LARGE = 2000
"""Columns. With more, the other members have a few turns first."""
_SOLVER_THREADS = 16


@cache
def _solver_threads() -> ThreadPool:
    """SCIP crashes the process once more than 64 different threads have used it, so the same few serve every run.

    These are daemons, so a solver that overruns does not hold up the exit.
    """
    pool = ThreadPool(_SOLVER_THREADS)
    atexit.register(pool.terminate)
    return pool


class Solvers(Member):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self._work: AsyncResult[None] | None = None
        self._scip: Scip | None = None
        self._deadline = math.inf
        self._terms = 0.0
        """The size of the terms of a linear objective."""
        self._solved = Solved([], -math.inf)
        self._best: Point | None = None

    @cached_property
    def program(self) -> Program | None:
        structure = self.board.structure
        is_a_fit = structure.residuals and not structure.prices
        if is_a_fit and structure.squares and self.board.has_free_reals:
            return None  # it is sure to have curves, so restating it would be time lost
        program = structure.restate()
        if program and program.curves and self.board.pieces:
            return None  # its branches would multiply from part to part
        # Branching gets nowhere on a fit to data, where least squares does well.
        return None if program is None or (program.curves and is_a_fit) else program

    @cached_property
    def _convex(self) -> Floats | None:
        return convex_form(self.program) if self.program and self.program.curves else None

    def suits(self) -> bool:
        return self.program is not None

    @property
    def is_large(self) -> bool:
        return self.program is not None and self.program.space.size > _LARGE and not self.program.curves

    def start(self) -> None:
        board, left = self.board, self.board.seconds_left()
        is_alone = board.structure.threads == 1 or board.counts_generations
        reserve = left * _LEFT_ON_ONE_CORE if is_alone else min(left * _LEFT_TO_POLISH[0], _LEFT_TO_POLISH[1])
        self._deadline, self._best = time.monotonic() + left - reserve, board.best
        self._work = _solver_threads().apply_async(self._try, (self.program, self._convex, board.best))
        if is_alone or self._convex is not None:
            self.wait()

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _try(self, program: Program, convex: Floats | None, known: Point) -> None:
        with suppress(Exception):  # PySCIPOpt raises nothing more particular. The other members carry on
            self._solve(program, convex, known)

    def _solve(self, program: Program, convex: Floats | None, known: Point) -> None:
        if convex is not None and (found := solve_convex(program, convex, self._seconds_left)) and found[1] > -math.inf:
            self._solved = Solved([found[0]], found[1])
            return
        if program.curves:
            typical = abs(known.cost) if math.isfinite(known.cost) and known.cost else self.board.structure.spread
            typical = (typical / program.root) ** 2 if program.root else typical
            self._scip = Scip(program, self.board.space.size, None if known.violation else known.genes, typical)
            self._solved = self._scip.solve(self._seconds_left, is_brief=self.board.counts_generations)
            return
        nodes = _NODES_WITH_SWITCHES if program.has_switches else _NODES
        x, conclusion = solve_linear(program.space, program.objective, program.rows, self._seconds_left, nodes)
        bound = math.inf if conclusion and conclusion.stop is Stop.PROVED_INFEASIBLE else -math.inf
        if x is not None and conclusion and (conclusion.stop.proves_optimal or conclusion.gap is not None):
            value, self._terms = float(program.objective @ x), float(np.abs(program.objective * x).sum())
            bound = value - (conclusion.gap or 0.0) * abs(value)
        self._solved = Solved([] if x is None else [x], bound)

    @property
    def has_ended(self) -> bool:
        return self._work is not None and (self._work.ready() or self._seconds_left() < -_SECONDS_TO_STOP / 2)

    @property
    def is_out_of_time(self) -> bool:
        return self._seconds_left() <= 0

    def wait(self) -> None:
        while self._work and not self.has_ended and self.board.seconds_left() > 0:
            self._work.wait(0.05)

    def stop(self) -> None:
        self._deadline, waited = -math.inf, time.monotonic() + _SECONDS_TO_STOP
        while self._work and not self._work.ready() and time.monotonic() < waited:
            if self._scip:
                self._scip.interrupt()
            self._work.wait(0.02)

    def turn(self) -> Steps[Conclusion | None]:
        """Polishes what the solver found. It leaves the board as it is, because when this happens depends on timing."""
        board, program = copy(self.board), self.program
        if program is None or self._best is None:
            return None
        board.rng, best = np.random.default_rng(0), self._best
        bound = program.cost_of(self._solved.bound) if program.complete else -math.inf
        for x in self._solved.points:
            if best.violation or not self._is_near(best, bound):
                best = min(best, (yield from self._polished(board, x[: board.space.size], program)), key=BY_KEY)
        self._best = best
        if best.violation or not self._is_near(best, bound) or self._refutes(bound):
            return None
        if not program.curves and self._solved.points:
            board.best = best
            yield from show_alternatives(board, program.space, program.objective, program.rows, self._solved.points[0])
        stop = Stop.RESTATED if not program.is_exact else Stop.PROVED_BY_BOUND if program.curves else Stop.PROVED_BEST
        return Conclusion(stop, point=best)

    def _polished(self, board: Board, x: Floats, program: Program) -> Steps[Point]:
        space = board.space
        x = np.clip(np.where(space.real, x, np.rint(x)), *space.box)
        twins = np.clip([x.round(9), x.round(12), x], *space.box)  # an IF takes 1e-15 for more than 0
        if program.curves and self._convex is None:
            twins = np.vstack(
                (twins, *(restore(space, board.structure, twin) for twin in (x, np.clip(x.round(7), *space.box))))
            )
        found = (yield twins).best(twins)
        if program.curves and (found.violation or self._convex is None):
            found = yield from refined(board, found, 30)
        if not program.is_exact:
            found = yield from creep(
                space, found, board.batch, board.repair, board.rng
            )  # up to the edge of a strict test
        return found

    def _tolerance(self, point: Point) -> float:
        """The cost may leave out a constant, which must not make the gap look smaller in either direction."""
        size = min(abs(point.cost), abs(point.cost + self.board.structure.offset))
        return PROOF_GAP * size + _ROUNDING * self._terms

    def _is_near(self, point: Point, bound: float) -> bool:
        """A bound that the mirror undercuts is as little use as one that it does not reach."""
        if np.abs(point.genes).max() > _FARTHEST_PROOF and self._solved.precision:
            return False
        return max(abs(point.cost - bound), self._solved.precision) <= self._tolerance(point)

    def _refutes(self, bound: float) -> bool:
        return any(x and not x.violation and x.cost < bound - self._tolerance(x) for x in (self.board.best, self._best))

    def share_findings(self) -> None:
        """After its turn."""
        if self._best and (program := self.program):
            self.board.note(self._best)
            if program.complete and program.is_exact:
                self.board.bound = program.cost_of(self._solved.bound)
