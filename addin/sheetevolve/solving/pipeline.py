"""A run, stage by stage. Each stage is a function from frozen values to a frozen value.

    read      workbook/reading.py           a file to a Workbook
    bind      problem.py                    a Workbook and a Model to a Problem
    compile   compiled.py                   a Problem to a Compiled; choosing.py picks its evaluator
    verify    evaluators/verification.py    the mirror against the saved values and IronCalc
    search    searching.py                  a Compiled to a Found
    confirm   confirmation.py               a Found to an Answer with a Verdict
    write     output/writing.py             an Outcome to a file

Falling back to a slower evaluator builds a new Compiled, and the search goes on with that.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from sheetevolve.calculation.numbers import as_number
from sheetevolve.calculation.verdict import Disagrees
from sheetevolve.formulation.space import Floats
from sheetevolve.graph.memory import without_collection
from sheetevolve.search.driver import Progress
from sheetevolve.search.protocol import Conclusion, Memory, Stop
from sheetevolve.solving.cautions import cautions
from sheetevolve.solving.choosing import Setup, after_dispute, choose_evaluator
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.confirmation import Confirmation, confirm
from sheetevolve.solving.notes import ON_THE_ANSWER, Note, Topic
from sheetevolve.solving.outcome import Alternative, Answer, Outcome, in_sheet_terms
from sheetevolve.solving.polishing import inside_limits
from sheetevolve.solving.prices import shadow_prices
from sheetevolve.solving.problem import Problem
from sheetevolve.solving.runaways import runaways
from sheetevolve.solving.searching import Found, search, with_idle_cells_kept, with_rounded_equalities, with_time_left

SomeOutcome = TypeVar("SomeOutcome", bound=Outcome)


def prepare(problem: Problem, setup: Setup) -> Compiled:
    """Compiles and verifies, so that none of that counts against the search's time."""
    with without_collection():
        compiled = choose_evaluator(problem, setup)
        _ = compiled.objective, compiled.knowledge.gene_rows
    return compiled


def run(
    compiled: Compiled,
    setup: Setup,
    memory: Memory | None = None,
    cancelled: Callable[[], bool] = lambda: False,
    on_progress: Callable[[Compiled, Progress], None] | None = None,
) -> Outcome:
    options = compiled.problem.model.options
    while True:
        found = search(compiled, options, memory, cancelled, on_progress)
        conclusion = found.driver.conclusion or Conclusion(Stop.INTERRUPTED)
        if conclusion.stop is Stop.TIME_LIMIT:  # a search that began again had only a part of the time
            conclusion = replace(conclusion, limit=compiled.problem.model.options.time_limit)
        if conclusion.stop is Stop.ALL_TRIED and found.compiled.evaluator.has_failed_to_score:
            conclusion = replace(conclusion, stop=Stop.SOME_UNSCORED)
        if conclusion.stop.shows_unbounded:
            found = replace(found, winner=None)
        with without_collection():
            found = found if conclusion.stop.is_proof else with_rounded_equalities(found)
            confirmation = confirm(
                found.compiled, found.winner, shadow_prices(found.compiled, conclusion, found.winner)
            )
            slower = _fallback(
                found.compiled, setup, confirmation, found.driver.best.violation == 0 and not cancelled()
            )
            if slower is None:
                return _outcome(found, conclusion, confirmation)
        compiled, memory, options = slower, found.driver.memory(), with_time_left(options, found.driver)


def _fallback(compiled: Compiled, setup: Setup, confirmation: Confirmation, found_feasible: bool) -> Compiled | None:
    """The evaluator to search again with, if this one was wrong at the winner."""
    problem, evaluator, verdict = compiled.problem, compiled.evaluator, confirmation.verdict
    if confirmation.uncertainty:
        is_short = any(x.state == "missed" for x in confirmation.answer.constraints)
        has_chances = any(rule.chance for rule in problem.model.constraints)
        cautious = evaluator.more_cautious() if is_short and has_chances and found_feasible else None
        return replace(compiled, evaluator=cautious) if cautious else None
    if isinstance(verdict, Disagrees):
        can_do_better = evaluator.mirror or (setup.live and not evaluator.is_live)
        return after_dispute(problem, setup, verdict) if can_do_better else None
    backup = evaluator.backup() if confirmation.search_was_misled else None
    return Compiled(problem, backup, compiled.notes) if backup else None


def _outcome(found: Found, conclusion: Conclusion, confirmation: Confirmation) -> Outcome:
    compiled, driver, answer = found.compiled, found.driver, confirmation.answer
    problem, front = compiled.problem, driver.front()
    feasible = answer.feasible and (found.winner is not None or problem.layout.start_is_valid)
    is_best = (
        not confirmation.uncertainty
        and all(goal.met for goal in answer.goals)
        and not isinstance(confirmation.verdict, Disagrees)
    )
    if conclusion.stop.shows_unbounded:
        status = "unbounded"
    elif not feasible:
        status = "infeasible"
    else:
        status = "optimal" if conclusion.stop.proves_optimal and is_best else "feasible"
    noted = [*cautions(compiled, found.winner, confirmation, conclusion.stop.is_proof)]
    if conclusion.failure:
        noted.append(Note(Topic.SOLVER_FAILED, text=conclusion.failure))
    return Outcome(
        status=status,
        answer=answer,
        calculation=confirmation.calculation,
        verdict=confirmation.verdict,
        improved=answer.values != problem.layout.originals,
        evaluations=driver.evaluations,
        failures=driver.failures,
        conclusion=conclusion,
        restarts=driver.restarts(),
        history=in_sheet_terms(driver.history.moments, compiled),
        best=_runners_up(found, answer),
        front=_front(found, front.candidates, feasible) if front else (),
        noted=(*problem.notes, *compiled.notes, *noted),
        compiled=compiled,
        memory=driver.memory(),
        route=driver.route,
        least_cost=math.inf if driver.best.violation else driver.best.cost,
        uncertainty=confirmation.uncertainty,
        runaways=tuple(runaways(compiled, driver.best.genes)) if status == "unbounded" else (),
    )


def _front(found: Found, candidates: Floats, feasible: bool) -> tuple[Alternative, ...]:
    """The point that is in the cells is listed as it was polished."""
    if found.winner is not None:
        candidates = np.where((candidates == found.driver.best.genes).all(axis=1)[:, None], found.winner, candidates)
    return _alternatives(found.compiled, candidates, [feasible] * len(candidates))


def _runners_up(found: Found, answer: Answer) -> tuple[Alternative, ...]:
    """The answer itself comes first, in place of the candidate that it was polished from."""
    if not found.driver.runners_up or found.compiled.problem.model.objectives > 1:
        return ()
    points = [point for point in found.driver.runners_up if point.violation == 0 or not answer.feasible]
    candidates = np.array([point.genes for point in points]).reshape(len(points), len(answer.genes))
    others = _alternatives(found.compiled, candidates, [point.violation == 0 for point in points])
    first = Alternative(answer.values, [as_number(goal.after) for goal in answer.goals], answer.feasible)
    rest = [other for other in others if other.values != answer.values]
    return first, *(rest if len(rest) < len(others) else rest[1:])


def _alternatives(compiled: Compiled, candidates: Floats, feasible: Sequence[bool]) -> tuple[Alternative, ...]:
    problem = compiled.problem
    columns = [problem.cells.outputs.index(goal.cell) for goal in problem.model.goals]
    candidates = with_idle_cells_kept(compiled, candidates)
    fitness = compiled.outputs(candidates.copy())[:, columns].tolist()
    return tuple(map(Alternative, map(problem.layout.values, candidates), fitness, feasible))


def with_alternative(outcome: SomeOutcome, alternative: Alternative) -> SomeOutcome:
    """With one of its `front` or `best` as the answer. What was proved or noted of the search's own answer goes."""
    compiled = outcome.compiled
    candidate = inside_limits(compiled, compiled.problem.layout.candidate(alternative.values))
    found = confirm(compiled, candidate)
    notes = [note for note in outcome.noted if note.topic not in ON_THE_ANSWER]
    return replace(
        outcome,
        status="feasible" if found.answer.feasible else "infeasible",
        answer=found.answer,
        calculation=found.calculation,
        verdict=found.verdict,
        improved=found.answer.values != compiled.problem.layout.originals,
        conclusion=replace(outcome.conclusion, gap=None, prices=None),
        noted=(*notes, *cautions(compiled, candidate, found, is_proved=False)),
        uncertainty=found.uncertainty,
        picked=[x.values for x in outcome.alternatives].index(alternative.values),
    )
