"""The default method's search for a law. It goes from the cheap and simple to the dear, and ends at an exact fit."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from sheetevolve.discovery.judge import Judge, Sample
from sheetevolve.discovery.kernel import Symbol
from sheetevolve.discovery.memetic import Memetic
from sheetevolve.discovery.polishing import prune
from sheetevolve.discovery.proposals import proposals
from sheetevolve.discovery.request import Request, drive
from sheetevolve.discovery.surrogate import estimate_slopes
from sheetevolve.discovery.symmetry import Reduced, reductions
from sheetevolve.discovery.tree import Tree
from sheetevolve.search.driver import Driver
from sheetevolve.search.stopping import Budget

_SEARCH_ROWS, _SLOPE_ROWS = 128, 500
_MOST_VARIABLES, _MOST_REDUCTIONS = 12, 2
_POLISHING_SHARE = 0.1
_SHARE_OF_A_REDUCTION = 0.7
_CHEAP_ROUNDS = 2
_SECONDS_TO_WEIGH = 0.2


class _Attempt:
    """The law in some variables: the inputs themselves, or groups of them. What it finds goes to the main judge."""

    def __init__(self, main: Judge, reduced: Reduced | None = None) -> None:
        self._main, self.judge, self._reduced = main, main, reduced
        if reduced:
            samples = [_in_groups(sample, reduced) for sample in (main.training, main.held_out)]
            self.judge = Judge(samples[0], samples[1], samples[0].inputs, main.functions)
        self.rounds = proposals(*self.judge.training, main.functions)

    @property
    def is_sound(self) -> bool:
        return all(np.isfinite(part).all() for part in self.judge.training) and self.judge.floor < np.inf

    def consider(self, trees: list[Tree], budget: Budget) -> None:
        self.judge.consider_all(trees, lambda: budget.reason() is not None)
        if self._reduced:
            best = self.judge.ranked()[:2]
            if self.judge.solved:
                best = [prune(best[0], self.judge, lambda: budget.reason() is not None)]
            self._main.consider_all((self._reduced.whole(x.tree) for x in best), lambda: budget.reason() is not None)

    def evolve(self, request: Request, share: float, budget: Budget) -> Driver:
        options, judge = request.options(), self.judge
        seeds = [x.tree for x in judge.ranked()]
        method = Memetic(judge.training.first(_SEARCH_ROWS), judge.functions, judge.floor, seeds, options.seed)
        limits = replace(options, time_limit=max(1e-3, share * budget.seconds_left()))
        driver = drive(method, method.evaluate, limits, request)
        self.consider(method.finds(), Budget(budget.seconds_left() + _SECONDS_TO_WEIGH, 0, 0, lambda: False))
        return driver


def _in_groups(sample: Sample, reduced: Reduced) -> Sample:
    return Sample(
        np.array([group(sample.inputs) for group in reduced.groups]), sample.target / reduced.factor(sample.inputs)
    )


class LawSearch:
    def __init__(self, judge: Judge, request: Request, started: float) -> None:
        self._judge, self._request, self._plain = judge, request, _Attempt(judge)
        self._deadline = started + request.options().time_limit
        seconds = self._deadline - time.monotonic() - request.options().time_limit * _POLISHING_SHARE
        self.budget = Budget(seconds, 0, 0, request.cancelled)
        self.driver: Driver | None = None
        self._attempts: list[_Attempt] = []

    @property
    def is_over(self) -> bool:
        return self._judge.solved or self.budget.reason() is not None

    def try_simple_forms(self) -> None:
        for trees in islice(self._plain.rounds, _CHEAP_ROUNDS):
            self._plain.consider(trees, self.budget)
            if self._judge.solved:
                break

    def is_half_over(self) -> bool:
        return self.budget.seconds_left() < self.budget.elapsed()

    def try_fewer_variables(self) -> None:
        """Each attempt has its cheap rounds before any has its dear ones."""
        self._attempts = [*islice(self._reduced_attempts(), _MOST_REDUCTIONS)]
        for attempt in self._attempts:
            self._propose(attempt, _CHEAP_ROUNDS + 2)
        self._propose(self._plain, 1)

    def go_on(self) -> None:
        attempts = self._attempts
        for attempt in attempts[:1]:
            self._propose(attempt, None)
            self._evolve(attempt, _SHARE_OF_A_REDUCTION / 2)
        self._propose(self._plain, None)
        for attempt in attempts[:1]:
            self._evolve(attempt, _SHARE_OF_A_REDUCTION)
        self._evolve(self._plain, 1.0)

    def _propose(self, attempt: _Attempt, count: int | None) -> None:
        rounds = islice(attempt.rounds, count)
        while not self.is_over and (trees := next(rounds, None)) is not None:
            attempt.consider(trees, self.budget)

    def _evolve(self, attempt: _Attempt, share: float) -> None:
        if not self.is_over:
            self.driver = attempt.evolve(self._request, share, self.budget)

    def _reduced_attempts(self) -> Iterator[_Attempt]:
        judge = self._judge
        inputs, target = judge.training.first(_SLOPE_ROWS)
        is_suited = 1 < len(inputs) <= _MOST_VARIABLES and {Symbol.DIVIDE, Symbol.POWER} <= judge.functions
        if (
            is_suited
            and not self.is_over
            and (slopes := estimate_slopes(inputs, target, self._request.seed, lambda: self.is_over))
        ):
            attempts = (_Attempt(judge, reduced) for reduced in reductions(inputs, target, slopes))
            yield from (attempt for attempt in attempts if attempt.is_sound)

    def prune(self) -> None:
        def is_out_of_time() -> bool:
            return time.monotonic() > self._deadline or self._request.cancelled()

        for candidate in self._judge.ranked()[:3]:
            if not is_out_of_time():
                self._judge.consider(prune(candidate, self._judge, is_out_of_time).tree)
