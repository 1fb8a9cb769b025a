"""For a model with no answer: constraints and bounds that cannot all hold, or the cells that run away."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats, Kind, Space
from sheetevolve.search.linear import is_feasible, solve_linear
from sheetevolve.search.protocol import Row
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.model_cells import Rule
from sheetevolve.solving.outcome import Outcome
from sheetevolve.solving.restating import restate
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import display

_SECONDS = 10.0
_MOST_MEASURED = 30
_FAR = 1e6


class Member(NamedTuple):
    text: str
    cell: Cell
    """The one whose label it takes."""
    move: float | None = None
    """How far its limit alone would have to give way; None if that would not be enough, or is not known."""


class Conflict(NamedTuple):
    members: list[Member]
    is_proved: bool
    """Whether they cannot all hold, and any one left out would let the others. If not, they are just those missed."""


class _Undecided(Exception):
    pass


def conflict_of(outcome: Outcome) -> Conflict:
    missed = [x.rule for x in outcome.answer.constraints if x.state == "missed" and x.rule.hard]
    cells = outcome.problem.cells
    unproved = Conflict([Member(rule.text, cells.source(rule.left)) for rule in missed], False)
    if (found := _as_rows(outcome.compiled)) is None:
        return unproved
    (space, fixed, members), deadline = found, time.monotonic() + _SECONDS
    rows = [*members.values()]

    def hold(chosen: Sequence[int]) -> bool:
        if (verdict := is_feasible(space, [*fixed, *(rows[i] for i in chosen)], deadline - time.monotonic())) is None:
            raise _Undecided
        return verdict

    def move(i: int) -> float | None:
        others = [*fixed, *rows[:i], *rows[i + 1 :], (*rows[i][:3], 1.0)]
        x, conclusion = solve_linear(space, np.zeros(space.size), others, lambda: deadline - time.monotonic())
        if x is None or conclusion is None or not conclusion.stop.proves_optimal:
            return None
        value = float(x[[*rows[i][0]]] @ np.array([*rows[i][0].values()]))
        return float(f"{max(rows[i][1] - value, value - rows[i][2]):.9g}")

    try:
        if hold(range(len(rows))) or not hold([]):
            return unproved
        chosen = sorted(_smallest(hold, [], [*range(len(rows))]))
    except _Undecided:
        return unproved
    moves = [move(i) if len(chosen) <= _MOST_MEASURED else None for i in chosen]
    named = [*members]
    return Conflict([named[i]._replace(move=x) for i, x in zip(chosen, moves)], True)


def _smallest(hold: Callable[[Sequence[int]], bool], kept: list[int], rest: list[int]) -> list[int]:
    """Those of `rest` that are needed to contradict `kept` (QuickXplain: Junker, 2004)."""
    if len(rest) == 1:
        return rest
    first, second = rest[: len(rest) // 2], rest[len(rest) // 2 :]
    needed = _smallest(hold, kept + first, second) if hold(kept + first) else []
    return needed + (_smallest(hold, kept + needed, first) if not needed or hold(kept + needed) else [])


def _as_rows(compiled: Compiled) -> tuple[Space, list[Row], dict[Member, Row]] | None:
    """The columns, the rows that only define them, and those that the user can change."""
    problem, analysis = compiled.problem, compiled.analysis
    if analysis is None or problem.space.parts(Kind.ORDER):
        return None

    def member(rule: Rule) -> Member:
        return Member(rule.text, problem.cells.source(rule.left))

    hard = [rule for rule in problem.cells.rules if rule.hard]
    if not all(rule in analysis.linear_rules for rule in hard):
        # Tables and switches are built for the bounds, so here those count as given.
        program = restate(compiled.scoring, problem.space, (), with_cost=False)
        if program is None or program.curves or not (program.complete and program.is_exact):
            return None
        rules = [rule for x in compiled.scoring.hard for rule in x.rules]
        return program.space, [*program.rows[len(rules) :]], dict(zip(map(member, rules), program.rows))
    members = {member(rule): analysis.linear_rules[rule] for rule in hard}
    low, high = (x.copy() for x in problem.layout.own_bounds)
    for j in np.flatnonzero(problem.space.of_kind(Kind.REAL, Kind.INTEGER, Kind.BUDGET)).tolist():
        item, name = problem.layout.inputs[j], problem.cells.as_typed(problem.layout.cells[j])
        for sign, edge, limits in ((">=", low[j], (low[j], math.inf)), ("<=", high[j], (-math.inf, high[j]))):
            if math.isfinite(edge):
                size = item.step / 10.0**item.decimals
                row = {j: size}, limits[0] * size, limits[1] * size, math.inf
                members.setdefault(Member(f"{name} {sign} {display(item.value(float(edge)))}", item.cell), row)
        low[j], high[j] = -math.inf, math.inf
    return (
        replace(problem.space, low=low, high=high).with_free_columns(len(analysis.definitions)),
        analysis.defining_rows,
        members,
    )


def runaways(compiled: Compiled, far: Floats) -> list[Cell]:
    """`far` is the search's best. For a linear model they are those of a direction in which it gains for ever."""
    problem, program = compiled.problem, compiled.structure.program
    heading = np.abs(far) * (np.abs(far) > _FAR * max(1.0, np.abs(problem.space.start).max()))
    if program:
        space = program.space
        box = replace(space, low=-1.0 * np.isinf(space.low), high=1.0 * np.isinf(space.high))
        box = replace(box, chromosomes=tuple(x._replace(kind=Kind.REAL) for x in space.chromosomes))
        rows = [(terms, _endless(low), _endless(high), price) for terms, low, high, price in program.rows]
        ray = solve_linear(box, program.objective, rows, lambda: _SECONDS)[0]
        heading = heading if ray is None else np.abs(ray[: problem.space.size])
    return [cell for cell, x in zip(problem.layout.cells, heading) if x > 1e-9 * heading.max()]


def _endless(limit: float) -> float:
    return limit if math.isinf(limit) else 0.0
