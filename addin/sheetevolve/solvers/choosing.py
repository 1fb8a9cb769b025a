"""Which solver gets a model."""

import importlib
import math
import pkgutil
from dataclasses import replace
from functools import cache
from typing import Any

from sheetevolve.formulation.builder import rewrite
from sheetevolve.formulation.constraints import Penalty, Row
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ZERO
from sheetevolve.formulation.obstacles import obstacles_in
from sheetevolve.formulation.reducing import can_reduce, reduced
from sheetevolve.formulation.space import Floats
from sheetevolve.solvers.exact import ExactSolver, Request, Solution
from sheetevolve.solvers.local import LocalProblem, LocalSolver

_NODES_FOR_THE_NEAREST = 1000


@cache
def _declared(name: str) -> list[Any]:
    """What this package's modules declare under that name, by rank."""
    package = importlib.import_module("sheetevolve.solvers")
    modules = (importlib.import_module(f"{package.__name__}.{x.name}") for x in pkgutil.iter_modules(package.__path__))
    return sorted((getattr(module, name) for module in modules if hasattr(module, name)), key=lambda x: x.rank)


def solver_titles() -> dict[str, str]:
    return {solver.name: solver.title for solver in (*_declared("SOLVER"), *_declared("LOCAL_SOLVER"))}


def exact_solver_for(formulation: Formulation) -> ExactSolver | None:
    solvers: list[ExactSolver] = _declared("SOLVER")
    return next(
        (solver for solver in solvers if can_reduce(formulation, solver.takes) and solver.suits(formulation)), None
    )


def local_solver_for(problem: LocalProblem) -> LocalSolver | None:
    if not len(problem.space.free_reals):
        return None
    solvers: list[type[LocalSolver]] = _declared("LOCAL_SOLVER")
    return next((solver for kind in solvers if (solver := kind(problem)).suits()), None)


def solve_exactly(formulation: Formulation, request: Request, clears_tests: bool = False) -> Solution | None:
    """None if no solver takes it, or if what it found would prove nothing."""
    formulation = rewrite(formulation)  # without the definitions that it no longer reads
    if (solver := exact_solver_for(formulation)) is None:
        return None
    final = reduced(formulation, solver.takes)
    if obstacles_in(formulation) or final.caveats or solver.caveats(final, math.inf):
        return None
    return solver.solve(final.with_margins() if clears_tests else final, request)


def nearest_point(formulation: Formulation, request: Request) -> Floats | None:
    """The candidate that misses the hard rules by least, each in proportion to its limit or else to its weights."""

    def softened(row: Row) -> Row:
        return Penalty(row.expression, row.low, row.high, price=1 / row.size) if row.rule >= 0 else row

    rows = [softened(row) for row in formulation.constraints if not isinstance(row, Penalty)]
    request = replace(request, most_nodes=min(request.most_nodes, _NODES_FOR_THE_NEAREST))
    solution = solve_exactly(replace(formulation, goal=ZERO, root=None, constraints=rows), request)
    return solution.points[0] if solution and solution.points else None
