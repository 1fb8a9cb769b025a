"""Chooses the fastest evaluator that is right about a model: the mirror, else recalculation, else Excel."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sheetevolve.calculation.numbers import as_number, same_outputs
from sheetevolve.calculation.verdict import Disagrees
from sheetevolve.engines.ironcalc import EngineFailed
from sheetevolve.engines.live import LiveSheet
from sheetevolve.errors import UserError
from sheetevolve.evaluators.mirror import compile_slice, refuse_contested
from sheetevolve.evaluators.on_mirror import MirrorEvaluator
from sheetevolve.evaluators.recalculation import by_excel, by_ironcalc, by_our_functions
from sheetevolve.evaluators.sweep import Sweep
from sheetevolve.evaluators.verification import PROBES, Check, probe_count, verify
from sheetevolve.lowering.failures import NotCompilable
from sheetevolve.risk.simulation import Plan, SimulatingEvaluator, Simulation
from sheetevolve.solving.compiled import Compiled, trials_a_second
from sheetevolve.solving.diagnosis import NeedsExcel, failure, foreign_part
from sheetevolve.solving.notes import Note, Obstacle, Topic
from sheetevolve.solving.problem import Problem
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value, display

EVALUATORS = ("auto", "mirror", "recalc")


@dataclass(frozen=True)
class Setup:
    """What a run may use to calculate its trials."""

    evaluator: str = "auto"
    threads: int | None = None
    live: LiveSheet | None = None
    sweep: Sweep | None = None
    is_verified: bool = False
    """Whether this model's mirror has passed already, with other inputs. Each winner is still confirmed."""

    def __post_init__(self) -> None:
        if self.evaluator not in EVALUATORS or (self.threads is not None and self.threads < 1):
            raise UserError(f"The evaluator must be one of {', '.join(EVALUATORS)}, and threads at least 1.")


def choose_evaluator(problem: Problem, setup: Setup) -> Compiled:
    if problem.slice.draws_read:
        return _by_simulation(problem, setup)
    if setup.live and (hidden := _hidden_reads(problem)):
        return in_excel(problem, setup, hidden)
    compiled = by_recalculation(problem, setup, None) if setup.evaluator == "recalc" else _on_mirror(problem, setup)
    if not compiled.evaluator.is_live:
        _refuse_fixed_goals(compiled)
        _refuse_certain_failure(compiled)
    return compiled


def _on_mirror(problem: Problem, setup: Setup) -> Compiled:
    layout, of = problem.layout, problem.slice
    try:
        shared = setup.sweep and setup.sweep.mirror(of, layout.inputs, problem.model.options.seed)
        mirror = shared or compile_slice(of, layout.inputs)
    except UserError as refusal:
        return by_recalculation(problem, setup, _obstacle(refusal, problem, setup))
    start = problem.space.start if layout.values(problem.space.start) == layout.originals else None
    checks: tuple[Check, ...] = ()
    if not (shared and setup.is_verified):
        verdict, checks = verify(mirror, problem.sample(probe_count(mirror)), start)
        if isinstance(verdict, Disagrees):
            return after_dispute(problem, setup, verdict)
    return Compiled(
        problem, MirrorEvaluator(mirror, setup.threads or os.cpu_count() or 1, problem.space), checks=checks
    )


def _by_simulation(problem: Problem, setup: Setup) -> Compiled:
    """Only the mirror can afford many draws for each trial."""
    of, remedy = problem.slice, "Write it in another way, or fix a single draw with --draws 1."
    if setup.evaluator == "recalc":
        raise UserError(
            "Random draws need the mirror. Leave out --evaluator recalc, or fix a single draw with --draws 1."
        )
    chances = {rule.left: rule.constraint.chance for rule in problem.cells.rules if rule.constraint.chance}
    options = problem.model.options
    plan = Plan(of, problem.layout.inputs, problem.cells.statistics, chances, options.draws, options.seed)
    try:
        simulation = Simulation(plan, setup.threads or os.cpu_count() or 1)
    except NotCompilable as refusal:
        raise UserError(f"{refusal.cell} {refusal.reason}, so the random draws cannot be simulated. {remedy}") from None
    draws = simulation.uniforms(PROBES, np.random.default_rng(0))
    summaries = np.ones((PROBES, len(simulation.mirror.inputs) - problem.space.size - draws.shape[1]))
    verdict, checks = verify(simulation.mirror, np.hstack((problem.sample(PROBES), summaries, draws)), None)
    if isinstance(verdict, Disagrees):
        raise UserError("{} {}, so the random draws cannot be simulated. {}".format(*as_obstacle(verdict), remedy))
    one_draw = by_our_functions(of, problem.layout.values)
    evaluator = SimulatingEvaluator(
        name="mirror",
        slice=of,
        cell_values=one_draw.cell_values,
        recalculate=one_draw.recalculate,
        pace=simulation.pace,
        is_ours=True,
        simulation=simulation,
    )
    compiled = Compiled(problem, evaluator, checks=checks)
    _refuse_fixed_goals(compiled)
    _refuse_certain_failure(compiled)
    return compiled


def _obstacle(refusal: UserError, problem: Problem, setup: Setup) -> Obstacle:
    """Raises the refusal itself if no slower evaluator could get past it."""
    if isinstance(refusal, NotCompilable):
        return Obstacle(refusal.cell, refusal.reason)
    raise refusal


def as_obstacle(dispute: Disagrees) -> Obstacle:
    ours, theirs = display(dispute.ours, 15), display(dispute.theirs, 15)
    return Obstacle(dispute.cell, f"is {ours} in sheetevolve but {theirs} in {dispute.other}")


def after_dispute(problem: Problem, setup: Setup, dispute: Disagrees) -> Compiled:
    """Nothing shows which engine is right. Excel can settle it; without Excel, IronCalc carries on."""
    if setup.live:
        return in_excel(problem, setup, as_obstacle(dispute))
    return by_recalculation(problem, setup, as_obstacle(dispute), dispute)


def by_recalculation(
    problem: Problem, setup: Setup, cause: Obstacle | None, dispute: Disagrees | None = None
) -> Compiled:
    """IronCalc is the quicker, but serves only if it gives what our own functions give."""
    of, layout, probes = problem.slice, problem.layout, problem.sample(PROBES)
    if cause and setup.evaluator == "mirror":
        raise UserError(f"{cause.cell} {cause.reason}, so the mirror cannot serve. Leave out --evaluator mirror.")
    points = [*map(layout.values, probes)]
    try:
        refuse_contested(of, of.dependencies)
        for cell in filter(of.dependencies.surely_evolves, of.evolving):
            if foreign := foreign_part(of.resolver, cell):
                raise NotCompilable(*foreign)
        ours = [of.outputs_in(of.calculate(values), values) for values in points]
    except UserError as refusal:
        obstacle = _obstacle(refusal, problem, setup)
        return in_excel(problem, setup, foreign_part(of.resolver, obstacle.cell) or obstacle)
    evaluator = by_ironcalc(of, layout.values)
    try:
        serves = dispute is not None or all(map(same_outputs, ours, map(evaluator.recalculate, points)))
    except EngineFailed:
        serves = False
    return with_speed_noted(
        Compiled(problem, evaluator if serves else by_our_functions(of, layout.values), dispute=dispute), cause
    )


def with_speed_noted(compiled: Compiled, cause: Obstacle | None) -> Compiled:
    if cause is None:
        return compiled
    rate = trials_a_second(compiled.outputs, compiled.problem.sample(1))
    return replace(compiled, notes=(Note(Topic.RECALCULATED, amount=rate, obstacle=cause),))


def in_excel(problem: Problem, setup: Setup, cause: Obstacle) -> Compiled:
    if (live := setup.live) is None:
        if cause.cell in problem.cells.extra:
            raise UserError(f"{problem.cells.as_typed(cause.cell)} in the model {cause.reason}. Check its spelling.")
        raise NeedsExcel(cause)
    evaluator = by_excel(problem.slice, problem.layout.values, lambda values: live_outputs(problem, live, values))
    return Compiled(problem, evaluator, (Note(Topic.IN_EXCEL, obstacle=cause),))


def live_outputs(problem: Problem, live: LiveSheet, values: Sequence[Value]) -> list[Value]:
    cells = problem.cells
    return live.calculate([*zip(cells.inputs, values)], [cells.extra.get(cell, cell) for cell in cells.outputs])


def _hidden_reads(problem: Problem) -> Obstacle | None:
    """A VBA function can read cells that are not its arguments, so it may depend on the genes unseen."""
    of = problem.slice
    fixed_goals = [goal.cell for goal in problem.model.goals if not of.dependencies.surely_evolves(goal.cell)]
    read = (cell for cell in of.dependencies.upstream(fixed_goals) if cell in of.resolver.book.formulas)
    return next(filter(None, (foreign_part(of.resolver, cell) for cell in read)), None)


def _refuse_fixed_goals(compiled: Compiled) -> None:
    model, dependencies = compiled.problem.model, compiled.problem.slice.dependencies
    for goal in model.goals:
        # What OFFSET or INDIRECT reads shows only once the cell is compiled.
        is_fixed = compiled.evaluator.readings.nodes[goal.cell].constant and not dependencies.surely_evolves(goal.cell)
        if is_fixed or not dependencies.evolves(goal.cell):
            raise UserError(
                f"The fitness cell {goal.cell} does not depend on the adjustable cells "
                f"({', '.join(str(genes.area) for genes in model.genes[:3])}). Choose cells that its formula reads."
            )


def _refuse_certain_failure(compiled: Compiled) -> None:
    """An error that begins in a cell which no gene reaches, and that no trial avoids."""
    problem = compiled.problem
    for column, (cell, value) in enumerate(zip(problem.cells.outputs, problem.before)):
        if math.isnan(as_number(value)) and np.isnan(compiled.sampled_outputs[:, column]).all():
            origin, message = failure(problem.slice, cell, problem.slice.value)
            if origin in problem.cells.extra:
                raise problem.cells.no_number(origin, value)
            if not problem.slice.dependencies.evolves(origin):
                raise message


def total_failure(problem: Problem) -> UserError:
    """The message for a run in which every trial failed."""
    of, values = problem.slice, problem.layout.values(problem.sample(1)[0])
    calculation = of.calculate(values)
    if calculation.failures:
        return next(iter(calculation.failures.values()))
    found = {**dict(zip(of.inputs, values)), **calculation.values}

    def value_of(cell: Cell) -> Value:
        return found.get(cell, of.value(cell))

    cell = next((cell for cell in of.outputs if math.isnan(as_number(value_of(cell)))), None)
    if cell is None:
        return UserError("Every trial that IronCalc recalculated ended in an error. Run the model from the add-in.")
    return failure(of, cell, value_of)[1]
