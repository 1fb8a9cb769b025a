"""The stage `search`: the best candidate that the method finds, unless the cells as they stand are as good."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sheetevolve.calculation.numbers import as_values, same_outputs
from sheetevolve.errors import UserError
from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.model.options import Options
from sheetevolve.search.driver import Driver, Progress
from sheetevolve.search.protocol import Memory, Point
from sheetevolve.solving.choosing import total_failure
from sheetevolve.solving.compiled import Assessment, Compiled
from sheetevolve.solving.notes import Note, Topic
from sheetevolve.solving.polishing import polish
from sheetevolve.solving.prices import loosening

_NOISY = 1e-7
"""Rounding error above this share of both the cost and its gain may be what the search is gaining by."""
_LEAST_SECONDS = 1.0
_TYPED_PRECISION = 1e-6
"""As a share of a constraint's limit or terms. It is the precision of Excel's Solver."""


@dataclass(frozen=True)
class Found:
    compiled: Compiled
    driver: Driver
    """After its run."""
    winner: Floats | None
    """None if the cells should stay as they are."""


def search(
    compiled: Compiled,
    options: Options,
    memory: Memory | None,
    cancelled: Callable[[], bool],
    on_progress: Callable[[Compiled, Progress], None] | None,
) -> Found:
    problem = compiled.problem
    if options.method == "classic" and not problem.space.bounded.all():
        cell = problem.layout.cells[int(problem.space.bounded.argmin())]
        raise UserError(
            f"The classic method needs two bounds for {cell}. "
            f"Give them, as in {cell.address}=0..100, or use --method auto."
        )
    noise = _NoiseWatch(compiled)
    compiled.prepare_to_assess()

    def report(progress: Progress) -> None:
        noise.look_at(progress.best)
        if on_progress:
            on_progress(compiled, progress)

    goals = problem.model.objectives
    driver = Driver(
        problem.space, options, goals, compiled.objective, memory, lambda: cancelled() or noise.seen, report
    )
    driver.run(compiled.score)
    if driver.best.cost > driver.floor:
        noise.look_at(driver.best, is_last=True)
    if noise.seen and not cancelled():
        return search(
            replace(compiled, charges_noise=True), with_time_left(options, driver), memory, cancelled, on_progress
        )
    return Found(compiled, driver, None if noise.seen else _winner(compiled, driver))


def with_time_left(options: Options, driver: Driver) -> Options:
    least = min(_LEAST_SECONDS, options.time_limit)
    return replace(options, time_limit=max(least, options.time_limit - driver.budget.elapsed()))


def with_rounded_equalities(found: Found) -> Found:
    """Equations whose numbers were typed to eight digits may agree to no more. If nothing else is missed, they hold."""
    compiled, problem = found.compiled, found.compiled.problem
    if found.winner is None or found.driver.best.violation == 0 or not problem.space.real.any() or found.driver.front():
        return found
    [exact], values = (
        compiled.assess(found.winner),
        dict(zip(problem.cells.outputs, compiled.outputs(found.winner[None].copy())[0])),
    )
    missed = {}
    for rule, allowed in zip(problem.cells.rules, exact.allowances):
        excess = (values[rule.left] - values[rule.right]) * loosening(rule)
        if rule.hard and not (abs(excess) if rule.constraint.relation == "=" else excess) <= allowed:
            missed[rule] = abs(float(excess))
    if not missed or any(rule.constraint.relation != "=" for rule in missed):
        return found
    worst = max(missed, key=missed.__getitem__)
    note = Note(Topic.NEARLY_EQUAL, text=worst.text)
    lenient = replace(compiled, least_tolerance=_TYPED_PRECISION, notes=(*compiled.notes, note))
    finalists = np.vstack((found.winner, found.driver.memory().population))
    costs = [math.inf if x.violation else x.costs[0] for x in lenient.assess(finalists)]
    return Found(lenient, found.driver, finalists[np.argmin(costs)]) if costs[0] < math.inf else found


class _NoiseWatch:
    """Charging every trial for its rounding error would double the work, so the best is looked at now and then."""

    def __init__(self, compiled: Compiled) -> None:
        knowledge = compiled.knowledge
        can_be_noisy = knowledge.is_known and not knowledge.is_linear and compiled.problem.space.real.any()
        self._compiled = compiled if can_be_noisy and not compiled.charges_noise else None
        self._calls = 0
        self.seen = False

    def look_at(self, best: Point, is_last: bool = False) -> None:
        self._calls += 1
        is_due = is_last or (self._calls > 2 and self._calls.bit_count() == 1)
        if self._compiled and is_due and best.violation == 0:
            found, start = self._compiled.assess(np.vstack((best.genes, self._compiled.problem.space.start)))
            gain = np.nan_to_num(abs(start.costs[0] - found.costs[0]))
            self.seen |= bool(found.rounding_error > _NOISY * max(abs(found.costs[0]), gain))


def _start(compiled: Compiled) -> Assessment | None:
    """None if the cells as they stand are no rival."""
    problem = compiled.problem
    if not problem.layout.start_is_valid:
        return None
    [start] = compiled.assess(problem.space.start)
    # MIN and AVERAGE pass over blanks, so empty cells may score what no numbers can.
    has_blanks = None in problem.layout.originals and not same_outputs(problem.before, as_values(start.outputs))
    return None if has_blanks or start.violation == math.inf else start


def _winner(compiled: Compiled, driver: Driver) -> Floats | None:
    start = _start(compiled)
    if driver.best.violation == math.inf:
        if start or (driver.budget.seconds_left() <= 0 and not driver.failures):
            return None
        raise total_failure(compiled.problem)
    winner = with_idle_cells_kept(compiled, polish(compiled, driver.best.genes, driver.floor))
    return winner if start is None or _beats(compiled.assess(winner)[0], start, driver.floor) else None


def _beats(found: Assessment, start: Assessment, floor: float) -> bool:
    """A gain counts unless it is rounding error."""
    if found.violation != start.violation:
        return found.violation < start.violation
    if found.failing[0] < start.failing[0]:
        return True
    if len(found.costs) > 1:
        return not (start.costs <= found.costs).all()
    error = np.nan_to_num(max(found.rounding_error, start.rounding_error))
    return bool(start.costs[0] > floor and start.costs[0] - found.costs[0] > error)


def with_idle_cells_kept(compiled: Compiled, candidates: Floats) -> Floats:
    space = compiled.problem.space
    free = space.of_kind(Kind.REAL, Kind.INTEGER, Kind.BINARY, Kind.GROUP)
    return np.where(compiled.knowledge.unread & free, space.start, candidates)
