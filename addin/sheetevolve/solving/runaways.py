"""For an unbounded model: the cells that run away."""

import math
from dataclasses import replace

import numpy as np

from sheetevolve.formulation.space import Floats
from sheetevolve.solvers.choosing import solve_exactly
from sheetevolve.solvers.exact import Request
from sheetevolve.solving.compiled import Compiled
from sheetevolve.workbook.address import Cell

_SECONDS = 10.0
_FAR = 1e6
_NOTICEABLE = 1e-9


def runaways(compiled: Compiled, far: Floats) -> list[Cell]:
    """`far` is the search's best. For a linear model they are those of a direction in which it gains for ever."""
    space, knowledge = compiled.problem.space, compiled.knowledge
    heading = np.abs(far) * (np.abs(far) > _FAR * max(1.0, np.abs(space.start).max()))
    if knowledge.is_linear and (linear := knowledge.formulation):
        rows = [
            replace(row, expression=row.expression.varying, low=_endless(row.low), high=_endless(row.high))
            for row in (*linear.constraints, *linear.balance_rows())
        ]
        directions = replace(linear, definitions={}, constraints=rows).without_branching()
        directions = directions.with_gene_bounds(-1.0 * np.isinf(space.low), 1.0 * np.isinf(space.high))
        if (solution := solve_exactly(directions, Request(lambda: _SECONDS))) and solution.points:
            heading = np.abs(solution.points[0])
    return [cell for cell, x in zip(compiled.problem.layout.cells, heading) if x > _NOTICEABLE * heading.max()]


def _endless(limit: float) -> float:
    return limit if math.isinf(limit) else 0.0
