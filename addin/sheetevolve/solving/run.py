"""One run: search, choose between the winner and the start, and confirm."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sheetevolve.errors import CellError, UserError
from sheetevolve.model.definition import Sense
from sheetevolve.search.driver import Driver, Progress
from sheetevolve.search.protocol import Memory, Point, Verdict
from sheetevolve.search.space import Floats, Kind
from sheetevolve.solving.layout import Rule, as_number
from sheetevolve.solving.outcome import Alternative, Answer, Outcome, describe_answer, in_sheet_terms
from sheetevolve.solving.problem import Problem
from sheetevolve.solving.tidying import tidy
from sheetevolve.workbook.values import Value

_FAR = 1e12


def run(
    problem: Problem,
    memory: Memory | None = None,
    cancelled: Callable[[], bool] = lambda: False,
    on_progress: Callable[[Progress], None] | None = None,
) -> tuple[Outcome, Memory]:
    options, goals = problem.model.options, max(1, len(problem.model.goals))
    if options.method == "classic" and not problem.space.bounded.all():
        cell = problem.layout.cells[int(problem.space.bounded.argmin())]
        raise UserError(
            f"The classic method needs two bounds for {cell}. "
            f"Give them, as in {cell.address}=0..100, or use --method auto."
        )
    continued = memory is not None
    while True:
        driver = Driver(problem.space, options, goals, problem.structure, memory, cancelled, on_progress)
        driver.run(problem.score)
        winner = _winner(problem, driver, continued)
        difference = None if winner is None else problem.difference_at(winner)
        if difference is None:
            return _outcome(problem, driver, winner), driver.memory()
        problem.abandon_mirror(difference.describe("IronCalc"))
        memory = driver.memory()
        options = replace(options, time_limit=max(1.0, options.time_limit - driver.budget.elapsed()))


def _winner(problem: Problem, driver: Driver, continued: bool) -> Floats | None:
    """None if the cells should stay as they are."""
    space, options, best = problem.space, problem.model.options, driver.best
    scores = problem.recalculating.of_values(lambda nodes: problem.scoring(nodes).score_nodes())([problem.saved])[0]
    valid = problem.layout.start_is_valid and np.isfinite(scores).all()
    start = Point(scores[-1], scores[0], space.start) if valid else Point(math.inf, math.inf, space.start)
    if best.violation == math.inf:
        if valid or (driver.budget.seconds_left() <= 0 and not driver.failures):
            return None
        raise problem.total_failure()
    # MIN and AVERAGE pass over blanks, so empty cells may score what no numbers can.
    if None in problem.layout.originals and not np.allclose(problem.score(space.start[None].copy())[0], scores):
        start = Point(math.inf, math.inf, space.start)
    if len(problem.model.goals) > 1:
        costs = problem.score(best.genes[None].copy())[0, :-1]
        outdone = best.violation == start.violation and (scores[:-1] <= costs).all()
        return None if outdone or best.violation > start.violation else _with_idle_cells_kept(problem, best.genes)
    if not best.beats(start, 0.0 if continued else options.tolerance) or (
        start.violation == 0 and start.cost <= driver.floor
    ):
        return None
    if options.method != "classic" and space.real.any():
        best = tidy(best, space, problem.score, driver.floor)
    return _with_idle_cells_kept(problem, best.genes)


def _with_idle_cells_kept(problem: Problem, candidates: Floats) -> Floats:
    free = problem.space.of_kind(Kind.REAL, Kind.INTEGER, Kind.BINARY, Kind.GROUP)
    return np.where(problem.unread & free, problem.space.start, candidates)


def answer_at(problem: Problem, candidate: Floats, prices: dict[Rule, float] | None = None) -> Answer:
    """By IronCalc, unless it is known to be wrong about this model."""
    values = problem.layout.values(candidate)
    if problem.calculator_is_trusted:
        return describe_answer(problem, values, problem.baseline.recalculate(values, problem.cells.outputs), prices)
    return describe_answer(problem, values, as_values(problem.outputs(candidate[None].copy())[0]), prices)


def as_values(numbers: Floats) -> list[Value]:
    return [CellError.NUM if math.isnan(x) else x for x in numbers.tolist()]


def _outcome(problem: Problem, driver: Driver, winner: Floats | None) -> Outcome:
    verdict, options = driver.verdict or Verdict(""), problem.model.options
    prices = _shadow_prices(problem, verdict)
    checks = list(problem.checks)
    if winner is None or verdict.proof == "unbounded":
        answer = describe_answer(problem, problem.layout.originals, problem.saved, prices)
        feasible = answer.feasible and problem.layout.start_is_valid
    else:
        answer = answer_at(problem, winner, prices)
        feasible = answer.feasible
        checks += ["IronCalc confirms the answer"] if problem.comparison and problem.calculator_is_trusted else []
    proved = verdict.proof == "optimal"
    front = driver.front()
    return Outcome(
        status="unbounded"
        if verdict.proof == "unbounded"
        else "infeasible"
        if not feasible
        else "optimal"
        if proved
        else "feasible",
        answer=answer,
        improved=answer.values != problem.layout.originals,
        method=options.method,
        evaluator=problem.evaluator.name,
        evaluations=driver.evaluations,
        failures=driver.failures,
        stop_reason=verdict.reason,
        seed=options.seed,
        gap=verdict.gap,
        restarts=driver.restarts(),
        history=in_sheet_terms(driver.history.moments, problem.model.goals),
        best=_runners_up(problem, driver, answer),
        front=_alternatives(problem, front.candidates, [feasible] * len(front.candidates)) if front else (),
        checks=tuple(checks),
        notes=(*problem.notes, *_unread_note(problem), *_far_note(problem, verdict, winner)),
    )


def _unread_note(problem: Problem) -> list[str]:
    idle = [str(cell) for cell, unread in zip(problem.layout.cells, problem.unread) if unread]
    listed = ", ".join(idle[:4]) + (f" and {len(idle) - 4} more" if len(idle) > 4 else "")
    return [f"Neither the fitness nor a constraint depends on {listed}."] if idle else []


def _far_note(problem: Problem, verdict: Verdict, winner: Floats | None) -> list[str]:
    space = problem.space
    if winner is None or verdict.proof:
        return []
    no_bound = np.isinf(np.where(winner > 0, space.high, space.low))
    far = np.flatnonzero(no_bound & (np.abs(winner) > _FAR * max(1.0, np.abs(space.start).max())))
    return [
        f"{problem.layout.cells[j]} went as far as {winner[j]:.3g}. If that makes no sense, give it a bound."
        for j in far[:1]
    ]


def _shadow_prices(problem: Problem, verdict: Verdict) -> dict[Rule, float]:
    goals = problem.model.goals
    if verdict.prices is None or problem.analysis is None or not goals or goals[0].sense is Sense.TARGET:
        return {}
    sign = -1.0 if goals[0].sense is Sense.MAXIMIZE else 1.0
    return {rule: sign * float(verdict.prices[row]) + 0.0 for rule, row in problem.analysis.row_of.items()}


def _runners_up(problem: Problem, driver: Driver, answer: Answer) -> tuple[Alternative, ...]:
    """The answer itself comes first, in place of its untidied twin."""
    points = [point for point in driver.runners_up if point.violation == 0 or not answer.feasible]
    if not driver.runners_up or len(answer.goals) > 1:
        return ()
    others = (
        _alternatives(problem, np.array([x.genes for x in points]), [x.violation == 0 for x in points])
        if points
        else ()
    )
    first = Alternative(answer.values, [as_number(goal.after) for goal in answer.goals], answer.feasible)
    rest = [other for other in others if other.values != answer.values]
    return first, *(rest if len(rest) < len(others) else rest[1:])


def _alternatives(problem: Problem, candidates: Floats, feasible: Sequence[bool]) -> tuple[Alternative, ...]:
    columns = [problem.cells.outputs.index(goal.cell) for goal in problem.model.goals]
    candidates = _with_idle_cells_kept(problem, candidates)
    fitness = problem.outputs(candidates.copy())[:, columns].tolist()
    return tuple(map(Alternative, map(problem.layout.values, candidates), fitness, feasible))
