"""The formulation goes to an exact solver, which works in a thread of its own beside the other members.

What it finds is taken up only at points that do not depend on timing: at once if that proves the optimum,
and otherwise when the others have settled or the time is nearly up.
"""

import math
import time
from collections.abc import Callable
from multiprocessing.pool import AsyncResult

from sheetevolve.formulation.space import Floats
from sheetevolve.search import solver_threads
from sheetevolve.search.board import Board, Member
from sheetevolve.search.methods.enumeration import Enumeration
from sheetevolve.search.methods.exact.attempts import Attempts, Script, roundings
from sheetevolve.search.methods.exact.parameters import PARAMETERS
from sheetevolve.search.protocol import Conclusion, Point, Scores, Steps
from sheetevolve.solvers.exact import Solution

_ROUNDING = 1e-12


class Exact(Member):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self._attempts: Attempts | None = None
        self._script: Script[Conclusion | None] | None = None
        """What is left of the attempts."""
        self._work: AsyncResult[Solution] | None = None
        self._interrupts: list[Callable[[], None]] = []
        self._deadline = math.inf
        self._has_shared = False
        self._rival: Point | None = None
        """The others' best answer, as it was when the bound was last held against it."""

    def suits(self) -> bool:
        return self.board.knowledge.can_be_formulated

    def turn(self) -> Steps[Conclusion | None]:
        """It starts now unless trying every candidate is quicker, or a local optimum would help it."""
        board, route = self.board, self.board.route
        if not board.knowledge.is_linear:
            if Enumeration(board).suits() or not route.is_due(0.0):
                return None
            # A run that counts generations may be over before a local search has even met the constraints.
            can_wait = not (board.counts_generations and board.best.violation) or route.is_convex
            is_helped = board.space.real.all() or board.space.size <= PARAMETERS.many_genes
            if not route.is_linearised and is_helped and can_wait:
                return None
        return (yield from self.break_in())

    def wants_to_break_in(self) -> bool:
        if self._attempts is None:
            return self.board.has_opened and self.board.route.is_due(self.board.total_effort())
        if self._script is None and self._is_at_bound(self._attempts.bound):
            return True
        return (self._work is not None and self._work.ready()) or (self._seconds_left() <= 0 and not self._has_shared)

    def break_in(self) -> Steps[Conclusion | None]:
        if self._attempts is None:
            return (yield from self._start())
        is_over = self._script is None or self._seconds_left() <= 0
        return (yield from self.last_word() if is_over else self._go_on(until=-math.inf))

    def last_word(self) -> Steps[Conclusion | None]:
        board, conclusion = self.board, None
        if self._attempts is None and board.at_floor(board.best) and board.route.has_neighbourhoods:
            conclusion = yield from self._start()  # from that answer, the proof is quick
        conclusion = conclusion or (yield from self._go_on(until=math.inf))
        self._share()
        self._rival = self.board.best
        return conclusion or (self._attempts.proof_of(self.board.best) if self._attempts else None)

    def stop(self) -> list[Floats]:
        self._deadline = -math.inf
        solver_threads.interrupt([self._work] if self._work else [], self._interrupts)
        self._share()
        points = self._work.get().points if self._work and self._work.ready() else ()
        return [candidate for x in points for candidate in roundings(self.board.space, x)]

    def _is_at_bound(self, bound: float) -> bool:
        """Whether the others have a new answer that nothing can beat. It is then the same whenever we look."""
        best = self.board.best
        return best is not self._rival and not best.violation and math.isclose(best.cost, bound, rel_tol=_ROUNDING)

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _start(self) -> Steps[Conclusion | None]:
        board, route, left = self.board, self.board.route, self.board.seconds_left()
        # Nothing that the others could find would help with a linear model, or with a linear program.
        has_no_rival = (board.knowledge.is_linear and not route.has_neighbourhoods) or (
            route.is_linearised and board.space.real.all() and not route.switches
        )
        is_alone = has_no_rival or board.objective.threads == 1 or board.counts_generations
        share, most = PARAMETERS.left_to_polish
        reserve = left * PARAMETERS.left_on_one_core if is_alone and not has_no_rival else min(left * share, most)
        self._deadline = time.monotonic() + left - reserve
        route.has_started = True
        board.solver_is_busy = lambda: self._work is not None and not self._work.ready()
        self._attempts = Attempts(board, self._seconds_left, self._interrupts)
        self._script = self._attempts.run()
        has_head_start = route.is_linearised and len(board.space.free_reals) > PARAMETERS.many_genes
        is_far_ahead = has_head_start and len(board.space.free_reals) > PARAMETERS.very_many_genes
        head_start = math.inf if is_alone or is_far_ahead else left * PARAMETERS.head_start * has_head_start
        conclusion = yield from self._go_on(until=time.monotonic() + head_start)
        if has_no_rival or board.counts_generations:
            self._share()
        return conclusion

    def _go_on(self, until: float) -> Steps[Conclusion | None]:
        """With the attempts, until they end or would have to wait for the solver beyond that time."""
        reply: Scores | Solution | None = None
        while self._script:
            if self._work:
                last = min(until, self._deadline + solver_threads.SECONDS_TO_STOP / 2)
                while not self._work.ready() and time.monotonic() < last and self.board.seconds_left() > 0:
                    self._work.wait(solver_threads.LOOK_EVERY)
                if not self._work.ready():
                    return None
                reply, self._work = self._work.get(), None
            try:
                asked = self._script.send(reply)
            except StopIteration as end:
                self._script = None
                conclusion: Conclusion | None = end.value
                return conclusion
            if callable(asked):
                self._work = solver_threads.start(asked)
            else:
                reply = yield asked
        return None

    def _share(self) -> None:
        if self._attempts:
            self._has_shared = True
            self.board.note(self._attempts.best)
            self.board.bound = max(self.board.bound, self._attempts.bound)
