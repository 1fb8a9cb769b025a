"""What would change the answer of a linear program: the range in which each price holds, and the cost of each bound."""

import math
from dataclasses import replace

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear, weighted_sum
from sheetevolve.formulation.pushes import net_goal
from sheetevolve.solvers.choosing import solve_exactly
from sheetevolve.solvers.exact import Request, Status
from sheetevolve.solving.model_cells import Rule
from sheetevolve.solving.outcome import Outcome
from sheetevolve.solving.prices import loosening, sign_of_prices
from sheetevolve.workbook.address import Cell

_MOST_FOR_RANGES = 300, 500_000
"""Rules, and rules times coefficients. Each range takes two more solves."""
_SECONDS = 5.0
_SAME_COST = 1e-12
_NOTICEABLE = 1e-8


def _priced(outcome: Outcome) -> tuple[Formulation, dict[int, float]] | None:
    if (prices := outcome.conclusion.prices) is None or not sign_of_prices(outcome.compiled):
        return None
    linear = outcome.compiled.knowledge.linear_part
    return (linear, dict(prices)) if linear else None


def price_ranges(outcome: Outcome) -> dict[Rule, tuple[float, float]]:
    """The lowest and highest limit at which the best fitness is still what the price predicts."""
    if outcome.status != "optimal" or (priced := _priced(outcome)) is None:
        return {}
    (linear, prices), rules, request = priced, outcome.problem.cells.rules, Request(lambda: _SECONDS)
    terms = sum(len(row.expression.terms) for row in (*linear.constraints, *linear.balance_rows()))
    if len(rules) > _MOST_FOR_RANGES[0] or len(rules) * terms > _MOST_FOR_RANGES[1] or linear.penalties:
        return {}
    linear = linear.with_gene_bounds(*outcome.problem.layout.own_bounds)
    if not (best := solve_exactly(linear, request)) or best.status is not Status.OPTIMAL:
        return {}
    goal, builder = net_goal(linear), Builder(linear)
    size = sum(abs(weight * best.points[0][j]) for j, weight in goal.terms.items())
    shift = builder.new_variable(-math.inf, math.inf)  # how far the limit moves
    limits, found = {x.rule: x.limit for x in outcome.answer.constraints}, {}
    for i, row in enumerate(linear.constraints):
        if row.rule < 0 or (rule := rules[row.rule]) not in limits:
            continue
        rows = [*linear.constraints]
        rows[i] = replace(row, expression=row.expression - shift * loosening(rule))
        rows.append(
            Row(linear.goal - shift * (loosening(rule) * prices[row.rule]), high=best.bound + _SAME_COST * size)
        )
        ends = []
        for direction in (-1.0, 1.0):
            moved = replace(linear, variables=builder.variables, constraints=rows, goal=shift * -direction)
            solution = solve_exactly(moved, request)
            if solution and solution.status is Status.UNBOUNDED:
                ends.append(direction * math.inf)
            elif solution and solution.status is Status.OPTIMAL:
                move = -direction * solution.bound
                ends.append(float(f"{limits[rule] + move * (abs(move) > _NOTICEABLE * abs(limits[rule])):.8g}"))
        if len(ends) == 2:
            found[rule] = ends[0], ends[1]
    return found


def reduced_costs(outcome: Outcome) -> dict[Cell, float]:
    """For a cell that one of its own bounds holds back: how much the fitness rises if the cell is made to rise by 1."""
    problem = outcome.problem
    if (priced := _priced(outcome)) is None or any(part.total for part in problem.space.chromosomes):
        return {}
    linear, prices = priced
    parts = [
        (linear.goal, 1.0),
        *((row.expression, -prices[row.rule]) for row in linear.constraints if prices.get(row.rule)),
    ]
    sizes = weighted_sum((Linear({j: abs(w) for j, w in part.terms.items()}), abs(factor)) for part, factor in parts)
    costs, sizes = (net_goal(replace(linear, goal=x)) for x in (weighted_sum(parts), sizes))
    on_bounds = {
        j for j, gene in enumerate(outcome.answer.genes) if gene.bound or problem.space.low[j] == problem.space.high[j]
    }
    return {
        problem.layout.cells[j]: sign_of_prices(outcome.compiled) * cost
        for j, cost in sorted(costs.terms.items())
        if j in on_bounds and abs(cost) > _NOTICEABLE * abs(sizes.terms.get(j, 0.0))
    }
