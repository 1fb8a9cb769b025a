"""The stage `compile`: a problem and an evaluator become the functions that the search calls."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from sheetevolve.calculation.verdict import Disagrees
from sheetevolve.evaluators.recalculation import Evaluator, Function, MirrorEvaluator, Readings, RecalculatingEvaluator
from sheetevolve.formulation.order_costs import flows_of, legs_of
from sheetevolve.formulation.separating import pieces_of
from sheetevolve.formulation.space import Flags, Floats, Kind
from sheetevolve.graph.flat import flatten
from sheetevolve.graph.nodes import Node, node, total
from sheetevolve.model.definition import Sense
from sheetevolve.search.protocol import Kernel, Structure
from sheetevolve.solving.analysis import Analysis
from sheetevolve.solving.notes import Check, Note
from sheetevolve.solving.problem import Problem
from sheetevolve.solving.restating import restate
from sheetevolve.solving.scoring import Comparison, Scoring, Units, allowance, comparisons, goal_cost
from sheetevolve.tape.assembly import Tape
from sheetevolve.tape.kernel import run

_QUICK_TO_COMPILE = 1e6  # trials a second
_MANY_FORMULAS = 20_000
_MOSTLY_CONSTANT = 1e-3
"""A recalculated fitness that varies by less than this share of itself is searched without its typical value."""
_UNSEEN_TERMS = 1e-4
"""The terms of a recalculated cell count as at least this share of its typical size."""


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

    @cached_property
    def outputs(self) -> Function:
        """(n, genes) to the model's cells."""
        return self.evaluator.compile(lambda readings: readings.outputs)[0]

    @property
    def _is_quick(self) -> bool:
        return isinstance(self.evaluator, MirrorEvaluator) and len(self.evaluator.mirror.cells) < _MANY_FORMULAS

    @cached_property
    def sampled_outputs(self) -> Floats:
        return self.outputs(self.problem.sample(128 if self._is_quick else 8))

    @cached_property
    def _units(self) -> Units:
        model, outputs = self.problem.model, self.problem.cells.outputs
        is_recalculated, count = isinstance(self.evaluator, RecalculatingEvaluator), max(1, len(model.goals))
        spreads, offsets = [1.0] * count, [0.0] * len(model.goals)
        for i, goal in enumerate(model.goals):
            values = self.sampled_outputs[:, outputs.index(goal.cell)]
            if len(values := values[np.isfinite(values)]):
                spreads[i], middle = float(np.ptp(np.percentile(values, [10, 90]))) or 1.0, float(np.median(values))
                if is_recalculated and goal.sense is not Sense.TARGET and spreads[i] < _MOSTLY_CONSTANT * abs(middle):
                    offsets[i] = middle
        return Units(spreads, offsets, dict(zip(outputs, _typical(self.sampled_outputs).tolist())))

    @cached_property
    def _measuring(self) -> Evaluator:
        if isinstance(self.evaluator, MirrorEvaluator):
            return self.evaluator
        least_sizes = [size * _UNSEEN_TERMS for size in self._units.sizes.values()]
        return replace(self.evaluator, least_sizes=least_sizes, has_real_genes=bool(self.problem.space.real.any()))

    def _scoring_of(self, readings: Readings) -> Scoring:
        return Scoring(self.problem.model, self.problem.layout.open_rules, readings, self._units)

    @cached_property
    def scoring(self) -> Scoring:
        return self._scoring_of(self._measuring.readings)

    def function_of(
        self, recipe: Callable[[Scoring], Sequence[Node]], for_search: bool = False
    ) -> tuple[Function, float]:
        """(n, genes) to these nodes; and the nominal trials a second."""
        own = self._measuring.readings
        return self._measuring.compile(lambda x: recipe(self.scoring if x is own else self._scoring_of(x)), for_search)

    @cached_property
    def _score_and_pace(self) -> tuple[Function, float]:
        return self.function_of(lambda scoring: scoring.score_nodes(self.charges_noise), for_search=True)

    @property
    def score(self) -> Function:
        """(n, genes) to (n, goals + 1): the costs, then the violation."""
        return self._score_and_pace[0]

    @cached_property
    def analysis(self) -> Analysis | None:
        if not isinstance(self.evaluator, MirrorEvaluator):
            return None
        return Analysis(self.scoring, self.problem.cells.rules, self.problem.space)

    @cached_property
    def unread(self) -> Flags:
        """The genes that neither a goal nor a constraint reads."""
        unread = np.full(self.problem.space.size, self.analysis is not None)
        if self.analysis:
            unread[self.analysis.genes_read] = False
        return unread

    @cached_property
    def structure(self) -> Structure:
        scoring, analysis, evaluator, space = self.scoring, self.analysis, self.evaluator, self.problem.space
        goals = self.problem.model.goals
        structure = Structure(
            self._score_and_pace[1],
            scoring.floor(),
            details=self._on_demand(lambda: self.function_of(lambda x: x.detail_nodes(self.charges_noise))[0]),
            equalities=tuple(scoring.equalities),
            prices=tuple(scoring.prices),
            offset=sum(goal_cost(goal, node(x)).value for goal, x in zip(goals[:1], scoring.offsets) if x),
            spread=self._units.spreads[0],
        )
        if analysis is None or not isinstance(evaluator, MirrorEvaluator):
            return structure
        is_sure = evaluator.mirror.doubt.number == 0
        if analysis.residuals and is_sure:
            residuals = self._on_demand(partial(evaluator.compile_inner, analysis.residuals))
            structure = replace(structure, residuals=residuals)
        if is_sure and not analysis.program and not space.parts(Kind.ORDER):
            structure = replace(structure, restate=lambda: restate(scoring, space, analysis.rows))
        if is_sure and not analysis.program and not space.of_kind(Kind.ORDER, Kind.BUDGET).any():
            structure = replace(structure, pieces=lambda: pieces_of(scoring, space.size))
        if [(part.kind, part.precedence) for part in space.chromosomes] == [(Kind.ORDER, ())]:
            flat = flatten(scoring.exact_costs)
            structure = replace(
                structure, legs=partial(legs_of, flat, space.size), flows=partial(flows_of, flat, space.size)
            )
        if isinstance(self.score, partial) and isinstance(tape := self.score.func, Tape):
            structure = replace(structure, kernel=Kernel(run, tape.program))
        return replace(
            structure,
            rows=analysis.rows,
            counted=analysis.counted,
            threads=evaluator.threads,
            program=analysis.program,
            smooth=analysis.smooth,
            squares=analysis.squares,
            unread=tuple(np.flatnonzero(self.unread).tolist()),
        )

    def _on_demand(self, build: Callable[[], Function]) -> Function:
        """A large model's extra tapes wait until a local solver asks for them."""
        compiled = cache(build)
        if self._score_and_pace[1] > _QUICK_TO_COMPILE and self.problem.model.options.method == "auto":
            return compiled()
        return lambda candidates: compiled()(candidates)

    @cached_property
    def _assessing(self) -> Function:
        rules, tolerance = self.problem.cells.rules, self.problem.model.options.tolerance

        def nodes(scoring: Scoring) -> list[Node]:
            failing = [
                total(x.total(x.fails_in_sheet) for x in scoring.hard if x.is_equality == equalities)
                for equalities in (False, True)
            ]
            every = comparisons(rules, scoring.readings)
            sizes = scoring.term_sizes(every)
            allowances = [x.output(allowance(size, x.right, tolerance)) for x, size in zip(every, sizes)]
            single = scoring.rounding_errors[0], scoring.violation, *failing
            by_rule = [*map(Comparison.output, every, sizes), *allowances]
            lists = scoring.exact_costs, scoring.readings.outputs, by_rule, scoring.target_allowances()
            return [*single, *(x for part in lists for x in part)]

        return self.function_of(nodes)[0]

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
