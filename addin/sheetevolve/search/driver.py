"""The one driver: it owns the budget, the best so far, the history and cancellation."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import ThreadpoolController

from sheetevolve.formulation.knowledge import Knowledge
from sheetevolve.formulation.space import Chromosome, Floats, Kind, Space
from sheetevolve.search.choice import choose_method
from sheetevolve.search.fronts import balanced
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.protocol import (
    Conclusion,
    Front,
    Memory,
    Method,
    Objective,
    Point,
    Scores,
    Services,
    Stopped,
)
from sheetevolve.search.repair import Repair
from sheetevolve.search.routing import Route
from sheetevolve.search.stopping import Budget, History, Moment
from sheetevolve.solvers.local import Details

_CALL_EFFORT = 4e-5  # nominal seconds of Python around each batch
_GENE_EFFORT = 5e-9  # and of making each gene of a candidate
_DENSE_ENTRIES_FOR_A_CALL = 20_000
_SECONDS_AT_A_TIME = 0.2
_REPORT_EVERY = 0.1


_LIBRARIES = ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Our matrices are small, and BLAS's idle threads spin: on a busy machine they made a search five times slower."""
    limit: AbstractContextManager[object] = _LIBRARIES.limit(limits=1)
    return limit


@dataclass(frozen=True)
class Progress:
    seconds: float
    evaluations: int
    best: Point
    history: tuple[Moment, ...]


class Driver:
    """Call `ask` and `tell` in turn until `ask` gives None, or let `run` do it."""

    def __init__(
        self,
        space: Space,
        options: SearchOptions,
        goals: int = 1,
        objective: Objective | None = None,
        memory: Memory | None = None,
        cancelled: Callable[[], bool] = lambda: False,
        on_progress: Callable[[Progress], None] | None = None,
        method: Method | None = None,
    ) -> None:
        self._space, self._options, self._goals, self._on_progress = space, options, goals, on_progress
        self._objective = objective = objective or Objective(Knowledge(space))
        self.best = Point(math.inf, math.inf, space.start)
        self.runners_up: list[Point] = []
        """The best distinct candidates, best first; `keep_best` of them."""
        self.evaluations = self.failures = self._calls = 0
        self.history = History()
        self.conclusion: Conclusion | None = None
        self._asked = np.empty((0, space.size))
        self._reported = 0.0
        self._evaluate: Callable[[Floats], Floats] | None = None
        self._has_budgets = bool(space.parts(Kind.BUDGET))
        self._with_precedence = [part for part in space.chromosomes if part.precedence]
        repair = Repair(space, objective.knowledge.gene_rows if options.method == "auto" else None)
        self._trial_effort = 1 / objective.pace + space.size * _GENE_EFFORT + repair.work
        self._chunk = max(1, int(objective.pace * _SECONDS_AT_A_TIME))
        self._other_effort = 0.0
        watched = replace(objective, details=objective.details and self._watched(objective.details))
        services = Services(self._effort, self._seconds_left, self._count)
        self._method = method or choose_method(watched, options, goals, memory, services)
        unchanged = self._method.patience if options.unchanged < 0 else options.unchanged
        self.budget = Budget(options.time_limit, options.generations, unchanged, cancelled)

    @classmethod
    def of_method(
        cls,
        method: Method,
        options: SearchOptions,
        cancelled: Callable[[], bool],
        on_progress: Callable[[Progress], None] | None,
    ) -> "Driver":
        """For a method whose candidates are not genes, such as trees."""
        nothing = np.empty(0)
        space = Space((Chromosome(Kind.REAL, 0, 0),), nothing, nothing, nothing)
        return cls(space, options, cancelled=cancelled, on_progress=on_progress, method=method)

    def ask(self) -> Floats | None:
        """(n, genes) to score, or None when the run is over and `conclusion` says why."""
        if self.conclusion is None:
            try:
                self.budget.check(between_generations=True)
                asked = self._method.ask()
            except Stopped as stop:
                asked = stop.conclusion
            if isinstance(asked, Conclusion):
                limit = None if asked.stop.is_proof else self.budget.reason()
                self._finish(replace(limit, gap=asked.gap) if limit else asked)
            else:
                self._asked = asked
        return self._asked if self.conclusion is None else None

    def tell(self, results: Floats) -> None:
        """(n, goals + 1): the costs, then the violation. NaN anywhere in a row is a failed trial."""
        earlier = self.best
        self._conclude(self._note(self._asked, results), earlier)

    def run(self, evaluate: Callable[[Floats], Floats]) -> None:
        """A slow evaluator gets a few candidates at a time, so that Stop never waits long."""
        self._evaluate = evaluate
        with one_blas_thread(), ExitStack() as on_failure:
            on_failure.callback(lambda: None if self.conclusion else self._method.stop())
            while (candidates := self.ask()) is not None:
                earlier = self.best
                try:
                    self._conclude(self._note_in_chunks(candidates, evaluate)[1], earlier)
                except Stopped as stop:
                    self._finish(stop.conclusion)

    @property
    def floor(self) -> float:
        """A cost at or below this cannot usefully be improved."""
        return max(self._method.floor, self._objective.floor)

    @property
    def route(self) -> Route | None:
        return self._method.route

    def memory(self) -> Memory:
        return self._method.memory()

    def front(self) -> Front | None:
        return self._method.front()

    def restarts(self) -> tuple[int, int]:
        return self._method.restarts(self.best)

    def _finish(self, conclusion: Conclusion) -> None:
        if (late := self._method.stop()) and self._evaluate and not conclusion.point:
            self._note(np.array(late), self._evaluate(np.array(late)))
        self.best = conclusion.point or self.best
        self.conclusion = self._method.finish(conclusion, self.best)
        self.history.close(self.budget.generation, self.best)
        if (front := self.front()) and self.best.violation == 0:
            middle = balanced(front.costs)
            self.best = Point(0.0, float(front.costs[middle, 0]), front.candidates[middle])

    def _effort(self) -> float:
        return self.evaluations * self._trial_effort + self._calls * _CALL_EFFORT + self._other_effort

    def _count(self, trials: int, seconds: float) -> None:
        self.evaluations += trials
        self._other_effort += seconds + trials * (1 / self._objective.pace - self._trial_effort)

    def _seconds_left(self) -> float:
        self._report()
        return self.budget.seconds_left()

    def _conclude(self, scores: Scores, earlier: Point) -> None:
        self._method.tell(scores)
        self.budget.count_generation(self._method.has_advanced() if self._goals > 1 else self.best is not earlier)
        self.history.record(self.budget.generation, self.best, scores)

    def _note_in_chunks(self, candidates: Floats, evaluate: Callable[[Floats], Floats]) -> tuple[Floats, Scores]:
        if len(candidates) <= self._chunk:
            results = evaluate(candidates)
            return results, self._note(candidates, results)
        parts = []
        for first in range(0, len(candidates), self._chunk):
            if first:
                self.budget.check()
            parts.append(self._note_in_chunks(candidates[first : first + self._chunk], evaluate))
        scores = Scores(
            np.vstack([part.costs for _, part in parts]),
            np.concatenate([part.violation for _, part in parts]),
        )
        return np.vstack([results for results, _ in parts]), scores

    def _note(self, candidates: Floats, results: Floats) -> Scores:
        self.evaluations += len(candidates)
        self._calls += 1
        table = results[:, : self._goals + 1]
        if not np.isfinite(table).all():
            sound = np.isfinite(table.sum(axis=1) * 0)
            self.failures += len(sound) - int(sound.sum())
            table = np.where(sound[:, None], table, np.inf)
        scores = Scores(table[:, :-1], table[:, -1])
        if self._has_budgets:  # a derivative is taken off the budget, and such a trial must not win
            scores = Scores(scores.costs, np.where(self._space.keeps_budgets(candidates), scores.violation, np.inf))
        for part in self._with_precedence:
            scores = Scores(scores.costs, np.where(part.keeps_precedence(candidates), scores.violation, np.inf))
        if (best := scores.best(candidates)).beats(self.best):
            self.best = best
        if self._options.keep_best:
            self._keep_runners_up(candidates, scores)
        self._report()
        return scores

    def _keep_runners_up(self, candidates: Floats, scores: Scores) -> None:
        """Candidates that agree to four digits in every real gene are one answer, and the better stays."""
        wanted, kept = self._options.keep_best, self.runners_up
        worst = kept[-1].key if len(kept) == wanted else (math.inf, math.inf)
        rows = np.flatnonzero((scores.violation < worst[0]) | (scores.violation == worst[0]) & (scores.cost < worst[1]))
        rows = rows[np.isfinite(scores.violation[rows])]
        if len(rows):
            read = np.flatnonzero(~self._objective.knowledge.unread)
            rows = rows[np.unique(candidates[rows][:, read], axis=0, return_index=True)[1]] if len(read) else rows
            rows = rows[scores.take(rows).order()[: 4 * wanted]]
            pool = sorted(
                [*kept, *(scores.point(candidates, row) for row in rows.tolist())], key=lambda point: point.key
            )
            genes = np.array([point.genes for point in pool])
            slack = np.where(
                self._space.real,
                1e-4 * np.maximum(np.abs(genes).max(axis=0), self._space.scale_at(self._space.start)),
                0,
            )
            distinct: list[int] = []
            for i in range(len(pool)):
                if len(distinct) < wanted and (np.abs(genes[distinct] - genes[i]) > slack)[:, read].any(axis=1).all():
                    distinct.append(i)
            self.runners_up = [pool[i] for i in distinct]

    def _watched(self, details: Details) -> Details:
        """A local solver calls the evaluator itself, but its trials count like any others."""

        def evaluate(candidates: Floats) -> Floats:
            self.budget.check()
            self._calls += (
                2 + min(len(candidates), candidates.shape[1]) ** 2 * len(details.prices) // _DENSE_ENTRIES_FOR_A_CALL
            )
            return self._note_in_chunks(candidates, details.evaluate)[0]

        return replace(details, evaluate=evaluate)

    def _report(self) -> None:
        if self._on_progress and (now := time.monotonic()) - self._reported >= _REPORT_EVERY:
            self._reported = now
            self._on_progress(Progress(self.budget.elapsed(), self.evaluations, self.best, tuple(self.history.moments)))
