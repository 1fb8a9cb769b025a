"""The stage `confirm`: the winner's formulas are calculated once more, and put to a second engine."""

from collections.abc import Mapping
from typing import NamedTuple

from sheetevolve.search.space import Floats
from sheetevolve.solving.calculation import Calculation, verdict_on, witnessed
from sheetevolve.solving.choosing import same_outputs
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.evaluators import MirrorEvaluator
from sheetevolve.solving.model_cells import Rule
from sheetevolve.solving.outcome import Answer, as_values, describe_answer
from sheetevolve.solving.verdict import Confirmed, Disagrees, Verdict, worst
from sheetevolve.solving.verification import PROBES

_NOTHING = Calculation({}, {}, {}, {})


class Confirmation(NamedTuple):
    answer: Answer
    calculation: Calculation
    verdict: Verdict
    search_was_misled: bool = False
    """Whether the evaluator scored this candidate by other figures than the confirmed ones."""


def confirm(compiled: Compiled, candidate: Floats | None, prices: Mapping[Rule, float] | None = None) -> Confirmation:
    """With no candidate, the cells stay as they are."""
    problem, evaluator, of = compiled.problem, compiled.evaluator, compiled.problem.slice
    [assessment] = compiled.assess(problem.space.start if candidate is None else candidate)
    if candidate is None:
        answer = describe_answer(problem, problem.layout.originals, problem.before, assessment, prices)
        return Confirmation(answer, _NOTHING, compiled.dispute or of.verdict_on_baseline())
    values, scored = problem.layout.values(candidate), as_values(assessment.outputs)
    if evaluator.name == "excel":
        return Confirmation(describe_answer(problem, values, scored, assessment), _NOTHING, Confirmed("Excel"))
    if isinstance(evaluator, MirrorEvaluator):
        [calculation] = evaluator.mirror.calculate(candidate[None].copy())
    else:
        calculation = of.calculate(values)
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
