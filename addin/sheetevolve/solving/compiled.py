"""The stage `compile`: a problem and an evaluator become the functions that the search calls."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from sheetevolve.calculation.verdict import Disagrees
from sheetevolve.evaluators.protocol import Evaluator, Function, Readings, Scorer
from sheetevolve.evaluators.verification import Check
from sheetevolve.formulation.knowledge import Knowledge
from sheetevolve.formulation.space import Floats
from sheetevolve.graph.nodes import Node, node, total
from sheetevolve.model.definition import Sense
from sheetevolve.search.protocol import Objective
from sheetevolve.solvers.local import Details, LocalProblem
from sheetevolve.solving.notes import Note
from sheetevolve.solving.problem import Problem
from sheetevolve.solving.scoring import Comparison, Scoring, Units, allowance, goal_cost

_QUICK_TO_COMPILE, _QUICK_TO_SAMPLE = 1e6, 5e4  # trials a second
_SAMPLE, _SMALL_SAMPLE = 128, 8


class Assessment(NamedTuple):
    """One candidate, in more detail than the search needs."""

    costs: Floats
    """(goals,), without any charge."""
    rounding_error: float
    """Of the first cost."""
    violation: float
    failing: tuple[float, float]
    """How many hard inequalities, and how many equalities, would fail a test in the sheet."""
    outputs: Floats
    sizes: Floats
    """(rules,): the magnitude of each one's terms."""
    allowances: Floats
    """(rules,)"""
    target_allowances: Floats
    """(goals,)"""


@dataclass(frozen=True)
class Compiled:
    problem: Problem
    evaluator: Evaluator
    notes: tuple[Note, ...] = ()
    checks: tuple[Check, ...] = ()
    dispute: Disagrees | None = None
    """Why the mirror was given up, if IronCalc contradicted it. The search may then be misled anywhere."""
    charges_noise: bool = False
    """Whether each cost includes its rounding error, because the search would otherwise gain by that."""
    least_tolerance: float = 0.0
    """For hard constraints, whatever the model's own."""

    @cached_property
    def _outputs(self) -> Scorer:
        return self.evaluator.compile(lambda readings: readings.outputs)

    @property
    def outputs(self) -> Function:
        """(n, genes) to the model's cells."""
        return self._outputs.evaluate

    @cached_property
    def sampled_outputs(self) -> Floats:
        return self.outputs(self.problem.sample(_SAMPLE if self._outputs.pace > _QUICK_TO_SAMPLE else _SMALL_SAMPLE))

    @cached_property
    def _units(self) -> Units:
        model, outputs = self.problem.model, self.problem.cells.outputs
        spreads, offsets = [1.0] * max(1, len(model.goals)), [0.0] * len(model.goals)
        for i, goal in enumerate(model.goals):
            values = self.sampled_outputs[:, outputs.index(goal.cell)]
            if len(values := values[np.isfinite(values)]):
                spreads[i] = float(np.ptp(np.percentile(values, [10, 90]))) or 1.0
                if goal.sense is not Sense.TARGET:
                    offsets[i] = self.evaluator.hidden_constant(float(np.median(values)), spreads[i])
        return Units(spreads, offsets, dict(zip(outputs, _typical(self.sampled_outputs).tolist())))

    @cached_property
    def _measuring(self) -> Evaluator:
        return self.evaluator.with_sizes([*self._units.sizes.values()], self.problem.space)

    def _scoring_of(self, readings: Readings) -> Scoring:
        options = self.problem.model.options
        model = replace(
            self.problem.model, options=replace(options, tolerance=max(options.tolerance, self.least_tolerance))
        )
        return Scoring(model, self.problem.cells.rules, self.problem.layout.open_rules, readings, self._units)

    @cached_property
    def scoring(self) -> Scoring:
        return self._scoring_of(self._measuring.readings)

    def _scorer_of(self, recipe: Callable[[Scoring], Sequence[Node]], for_search: bool = False) -> Scorer:
        own = self._measuring.readings
        return self._measuring.compile(lambda x: recipe(self.scoring if x is own else self._scoring_of(x)), for_search)

    @cached_property
    def _scorer(self) -> Scorer:
        return self._scorer_of(lambda scoring: scoring.score_nodes(self.charges_noise), for_search=True)

    @property
    def score(self) -> Function:
        """(n, genes) to (n, goals + 1): the costs, then the violation."""
        return self._scorer.evaluate

    @cached_property
    def knowledge(self) -> Knowledge:
        return self.evaluator.knowledge(self.problem.space, lambda: self.scoring.statement(self.problem.space))

    @cached_property
    def details(self) -> Details:
        """A large model's extra tape waits until a local solver asks for it."""
        scoring, numbers = self.scoring, {rule: i for i, rule in enumerate(self.problem.cells.rules)}
        scorer = cache(lambda: self._scorer_of(lambda x: x.detail_nodes(self.charges_noise)))
        if self._scorer.pace > _QUICK_TO_COMPILE and self.problem.model.options.method == "auto":
            scorer()
        return Details(
            lambda candidates: scorer().evaluate(candidates),
            np.array(scoring.equalities, bool),
            np.array(scoring.prices, float),
            np.array([numbers[rule] for rule in scoring.gap_rules], np.int64),
        )

    @cached_property
    def local_problem(self) -> LocalProblem:
        """For work outside the search."""
        return LocalProblem(self.knowledge, self.details)

    @cached_property
    def objective(self) -> Objective:
        scoring, goals = self.scoring, self.problem.model.goals
        return Objective(
            self.knowledge,
            self.details,
            self._scorer.graph,
            self._scorer.pace,
            scoring.floor(),
            offset=sum(goal_cost(goal, node(x)).value for goal, x in zip(goals[:1], scoring.offsets) if x),
            spread=self._units.spreads[0],
            threads=self.evaluator.threads,
        )

    @cached_property
    def _assessing(self) -> Function:
        def nodes(scoring: Scoring) -> list[Node]:
            failing = [
                total(x.total(x.fails_in_sheet) for x in scoring.hard if x.is_equality == equalities)
                for equalities in (False, True)
            ]
            every = scoring.every_comparison
            sizes = scoring.term_sizes(every)
            allowances = [
                x.output(allowance(size, x.right, scoring.model.options.tolerance)) for x, size in zip(every, sizes)
            ]
            single = scoring.rounding_errors[0], scoring.violation, *failing
            by_rule = [*map(Comparison.output, every, sizes), *allowances]
            lists = scoring.exact_costs, scoring.readings.outputs, by_rule, scoring.target_allowances()
            return [*single, *(x for part in lists for x in part)]

        return self._scorer_of(nodes).evaluate

    def prepare_to_assess(self) -> None:
        """It makes no trial. On a large model it takes seconds, which Stop should not have to wait for."""
        _ = self._assessing

    def assess(self, candidates: Floats) -> list[Assessment]:
        cells, rules = self.problem.cells, len(self.problem.cells.rules)
        ends = np.cumsum([4, self.problem.model.objectives, len(cells.outputs), rules, rules])
        found = []
        for row in self._assessing(np.array(candidates, order="C", ndmin=2)):
            (error, violation, inequalities, equalities), costs, *rest = np.split(row, ends)
            violation = violation if np.isfinite([violation, *costs]).all() else math.inf
            found.append(Assessment(costs, error, violation, (inequalities, equalities), *rest))
        return found


def _typical(sample: Floats) -> Floats:
    """The median size in each column, errors apart."""
    middles = np.isfinite(sample).sum(axis=0) // 2
    sizes: Floats = np.nan_to_num(np.sort(np.abs(sample), axis=0)[middles, np.arange(len(middles))])
    return sizes


def trials_a_second(function: Callable[[Floats], object], candidates: Floats) -> float:
    function(candidates[:1])
    started, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < 0.03:
        function(candidates)
        count += len(candidates)
    return count / elapsed
