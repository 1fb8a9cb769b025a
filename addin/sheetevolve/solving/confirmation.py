"""The stage `confirm`: the winner's formulas are calculated once more, and put to a second engine."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sheetevolve.calculation.baseline import Calculation, verdict_on, witnessed
from sheetevolve.calculation.numbers import as_values, same_outputs
from sheetevolve.calculation.verdict import Confirmed, Disagrees, Verdict, worst
from sheetevolve.evaluators.protocol import Fresh
from sheetevolve.evaluators.verification import PROBES
from sheetevolve.formulation.space import Floats
from sheetevolve.risk.simulation import Uncertainty
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.model_cells import Rule
from sheetevolve.solving.outcome import Answer, describe_answer

_STANDARD_ERRORS = 3
_NOTHING = Calculation({}, {}, {}, {})


class Confirmation(NamedTuple):
    answer: Answer
    calculation: Calculation
    verdict: Verdict
    search_was_misled: bool = False
    """Whether the evaluator scored this candidate by other figures than the confirmed ones."""
    uncertainty: Uncertainty | None = None


def confirm(compiled: Compiled, candidate: Floats | None, prices: Mapping[Rule, float] | None = None) -> Confirmation:
    """With no candidate, the cells stay as they are."""
    found = _confirm_formulas(compiled, candidate, prices)
    start, evaluator = compiled.problem.space.start, compiled.evaluator
    candidate = start if candidate is None else candidate
    fresh, before = evaluator.fresh(candidate), evaluator.fresh(start)
    return _on_fresh_draws(compiled, candidate, found, fresh, before) if fresh and before else found


def _on_fresh_draws(
    compiled: Compiled, candidate: Floats, found: Confirmation, fresh: Fresh, before: Fresh
) -> Confirmation:
    """A mean or percentile may miss its limit or target by what the search's own draws could not tell."""
    problem, rules = compiled.problem, compiled.problem.cells.rules
    by_set, draws = (dict(zip(problem.cells.outputs, table.T)) for table in fresh)
    [assessment] = compiled.assess(candidate)
    noise = [0.0 if x.constraint.chance else np.std(by_set[x.left] - by_set[x.right], ddof=1) for x in rules]
    target_noise = [np.std(by_set[goal.cell], ddof=1) for goal in problem.model.goals]
    assessment = assessment._replace(
        allowances=assessment.allowances + np.multiply(noise, _STANDARD_ERRORS),
        target_allowances=assessment.target_allowances + np.multiply(target_noise, _STANDARD_ERRORS),
    )
    tests: dict[str, Callable[..., Any]] = {"<=": np.less_equal, ">=": np.greater_equal, "=": np.isclose}
    holds = {x: float(tests[x.constraint.relation](draws[x.left], draws[x.right]).mean()) for x in rules}
    figures = (as_values(x.by_set.mean(axis=0)) for x in (fresh, before))
    answer = describe_answer(problem, found.answer.values, next(figures), assessment, None, next(figures), holds)
    goals = [goal.cell for goal in problem.model.goals]
    return found._replace(answer=answer, uncertainty=Uncertainty.of(goals, problem.cells.outputs, fresh))


def _confirm_formulas(
    compiled: Compiled, candidate: Floats | None, prices: Mapping[Rule, float] | None
) -> Confirmation:
    problem, evaluator, of = compiled.problem, compiled.evaluator, compiled.problem.slice
    [assessment] = compiled.assess(problem.space.start if candidate is None else candidate)
    if candidate is None:
        answer = describe_answer(problem, problem.layout.originals, problem.before, assessment, prices)
        return Confirmation(answer, _NOTHING, compiled.dispute or of.verdict_on_baseline())
    values, scored = problem.layout.values(candidate), as_values(assessment.outputs)
    if evaluator.is_live:
        return Confirmation(describe_answer(problem, values, scored, assessment), _NOTHING, Confirmed("Excel"))
    calculation = evaluator.calculate(candidate)
    verdicts = witnessed(of.resolver, of.dependencies, calculation, dict(zip(of.inputs, values)), PROBES + 1)
    verdict = worst(
        [
            verdict_on(calculation.borrowed, verdicts),
            of.verdict_on_baseline(calculation.values),
            compiled.dispute or Confirmed(),
        ]
    )
    if isinstance(verdict, Disagrees):
        return Confirmation(describe_answer(problem, values, scored, assessment), calculation, verdict)
    outputs = of.outputs_in(calculation, values)
    answer = describe_answer(problem, values, outputs, assessment, prices)
    return Confirmation(answer, calculation, verdict, not same_outputs(outputs, scored))
