"""Formulations of whole genes with counts, tables or shared resources go to CP-SAT."""

import math
from typing import Any

import numpy as np

from sheetevolve.formulation.definitions import Lookup, Peak, Table
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import variable
from sheetevolve.solvers.cp_sat.writing import KINDS, Writer
from sheetevolve.solvers.exact import ExactSolver, Request, Solution, Status

_LARGEST_GENE = 1e9
_SECONDS_A_UNIT, _SECONDS_A_UNIT_WITH_TASKS = 2.0, 4.0
"""Nominal seconds for a unit of the work that CP-SAT counts."""
_SETTINGS = {
    "num_workers": 1,  # so that a run repeats; the search gives each core a problem of its own
    "linearization_level": 2,  # with less, it never learns how far a roster is from its bound
    "catch_sigint_signal": False,
    "absolute_gap_limit": 0.0,
}
_FOR_TASKS = {"linearization_level": 0}  # a linear program says almost nothing of a shared resource
_FOR_A_PART = {"symmetry_level": 0, "cp_model_probing_level": 0, "max_presolve_iterations": 1}
"""On a small model, a thorough presolve takes longer than the search."""


def can_take(formulation: Formulation) -> bool:
    """The reductions for any other kind would add variables that need not be whole."""
    variables, genes = formulation.variables, formulation.genes
    bounds = np.abs([*variables.low[:genes], *variables.high[:genes]])
    return bool(formulation.kinds <= KINDS and formulation.is_integer[:genes].all() and bounds.max() <= _LARGEST_GENE)


def suits(formulation: Formulation) -> bool:
    """Of a whole model, HiGHS gets the better bound, unless its linear form would be large and weak."""
    has_lists = not formulation.kinds.isdisjoint({Table, Lookup})
    parts = (*(row.expression for row in formulation.constraints), *map(variable, formulation.definitions))
    is_exact = has_lists and all(formulation.variables.is_whole(part.varying) for part in parts)
    return (Peak in formulation.kinds or is_exact) and can_take(formulation)


def solve(formulation: Formulation, request: Request) -> Solution:
    from ortools.sat.python import cp_model_helper as sat

    writer = Writer(formulation, request.known)
    model, goal = writer.model, writer.goal
    if goal.terms:
        objective = model.proto.floating_point_objective
        objective.vars.extend([*goal.terms])
        objective.coeffs.extend([*goal.terms.values()])
    if request.known is not None:
        model.proto.solution_hint.vars.extend(range(len(model.hints)))
        model.proto.solution_hint.values.extend([*map(int, model.hints)])
    parameters: Any = sat.SatParameters()
    has_tasks = Peak in formulation.kinds
    settings = _SETTINGS | (_FOR_TASKS if has_tasks else {}) | (_FOR_A_PART if request.is_rough else {})
    seconds_a_unit = _SECONDS_A_UNIT_WITH_TASKS if has_tasks else _SECONDS_A_UNIT
    for name, value in settings.items():
        setattr(parameters, name, value)
    parameters.max_deterministic_time, parameters.random_seed = request.most_work / seconds_a_unit, request.seed
    parameters.max_time_in_seconds = max(request.seconds_left(), 0.0)
    solver: Any = sat.SolveWrapper()
    solver.set_parameters(parameters)
    request.interrupts.append(solver.stop_search)
    response = solver.solve(model.proto)
    request.interrupts.remove(solver.stop_search)
    work, statuses = response.deterministic_time * seconds_a_unit, sat.CpSolverStatus
    if response.status == statuses.MODEL_INVALID:
        return Solution(Status.STOPPED, failure=response.solution_info, work=work)
    if response.status == statuses.INFEASIBLE and model.is_exact:
        return Solution(Status.INFEASIBLE, bound=math.inf, work=work)
    points = [np.array([*response.solution][: formulation.genes], float)] if len(response.solution) else []
    bound = response.best_objective_bound + goal.constant if points and model.is_exact else -math.inf
    return Solution(Status.OPTIMAL if response.status == statuses.OPTIMAL else Status.STOPPED, points, bound, work=work)


SOLVER = ExactSolver("cp_sat", "CP-SAT, for rosters, schedules and packings", -1, KINDS, solve, suits=suits)
