"""For a model with no answer: constraints and bounds that cannot all hold."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.constraints import Penalty, Row
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ZERO, Linear
from sheetevolve.formulation.reducing import simplified
from sheetevolve.formulation.space import Kind
from sheetevolve.search.protocol import Stop
from sheetevolve.solvers.choosing import solve_exactly
from sheetevolve.solvers.exact import Request, Solution, Status
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.outcome import Outcome
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import display

_SECONDS, _HURRIED_SECONDS = 10.0, 1.0
_MOST_MEASURED = 30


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
    # A search that was cut short is no sign of a conflict, and its user is waiting.
    is_hurried = outcome.conclusion.stop in (Stop.TIME_LIMIT, Stop.INTERRUPTED)
    if (found := _as_rows(outcome.compiled, only_if_linear=is_hurried)) is None:
        return unproved
    (fixed, members), deadline = found, time.monotonic() + (_HURRIED_SECONDS if is_hurried else _SECONDS)
    rows = [*members.values()]

    def solve(chosen: Sequence[Row], clears_tests: bool = False) -> Solution | None:
        formulation = simplified(replace(fixed, constraints=[*fixed.constraints, *chosen]))
        return solve_exactly(formulation, Request(lambda: deadline - time.monotonic()), clears_tests)

    def hold(chosen: Sequence[int]) -> bool:
        """A point on the very edge of a strict test shows nothing, so only one that clears them all says yes."""
        if (solution := solve([rows[i] for i in chosen], clears_tests=True)) and solution.points:
            return True
        if (solution := solve([rows[i] for i in chosen])) and solution.status is Status.INFEASIBLE:
            return False
        raise _Undecided

    def move(i: int) -> float | None:
        solution = solve([*rows[:i], *rows[i + 1 :], Penalty(rows[i].expression, rows[i].low, rows[i].high, price=1.0)])
        return float(f"{solution.bound:.9g}") if solution and solution.status is Status.OPTIMAL else None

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


def _as_rows(compiled: Compiled, only_if_linear: bool) -> tuple[Formulation, dict[Member, Row]] | None:
    """The formulation without what the user can change, and a row for each such thing."""
    problem, knowledge, rules = compiled.problem, compiled.knowledge, compiled.problem.cells.rules
    if (linear := knowledge.linear_part) is None or problem.space.parts(Kind.ORDER):
        return None
    is_linear = sum(type(row) is Row and row.rule >= 0 for row in linear.constraints) == sum(
        rule.hard for rule in rules
    )
    if (whole := linear if is_linear else None if only_if_linear else knowledge.as_stated()) is None:
        return None
    hard = sorted((row for row in whole.constraints if type(row) is Row and row.rule >= 0), key=lambda row: row.rule)
    members = {Member(rules[row.rule].text, problem.cells.source(rules[row.rule].left)): row for row in hard}
    fixed = replace(whole, goal=ZERO, constraints=[row for row in whole.constraints if row.rule < 0])
    if not is_linear:  # tables and switches are built for the bounds, so here those count as given
        open_rules = set(problem.layout.open_rules)
        return fixed, {member: row for member, row in members.items() if rules[row.rule] in open_rules}
    low, high = (x.copy() for x in problem.layout.own_bounds)
    for j in np.flatnonzero(problem.space.of_kind(Kind.REAL, Kind.INTEGER, Kind.BUDGET)).tolist():
        item, name = problem.layout.inputs[j], problem.cells.as_typed(problem.layout.cells[j])
        size = item.step / 10.0**item.decimals
        for relation, edge, sign in ((">=", float(low[j]), -size), ("<=", float(high[j]), size)):
            if math.isfinite(edge):
                member = Member(f"{name} {relation} {display(item.value(edge))}", item.cell)
                members.setdefault(member, Row(Linear({j: sign}, -edge * sign)))
        low[j], high[j] = -math.inf, math.inf
    return fixed.with_gene_bounds(low, high), members
