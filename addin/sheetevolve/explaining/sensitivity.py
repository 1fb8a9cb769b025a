"""What would change the answer: the worth of each limit, the range in which that holds, and the cost of each bound."""

import math
from dataclasses import replace

import numpy as np

from sheetevolve.formulation.space import Floats
from sheetevolve.model.definition import Sense
from sheetevolve.search.linear import solve_linear
from sheetevolve.search.protocol import Conclusion, Stop
from sheetevolve.search.refinement import multipliers_at
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.model_cells import Rule
from sheetevolve.solving.outcome import Outcome
from sheetevolve.workbook.address import Cell

_MOST_FOR_RANGES = 300, 500_000
"""Rules, and rules times coefficients. Each range takes two more solves."""
_MOST_FOR_MULTIPLIERS = 300
_SECONDS = 5.0


def _sign(compiled: Compiled) -> float:
    """From the cost to the fitness; 0 for a model whose limits have no one price."""
    model = compiled.problem.model
    if len(model.goals) != 1 or model.goals[0].sense is Sense.TARGET or not compiled.problem.space.real.all():
        return 0.0
    return -1.0 if model.goals[0].sense is Sense.MAXIMIZE else 1.0


def shadow_prices(compiled: Compiled, conclusion: Conclusion, winner: Floats | None) -> dict[Rule, float]:
    analysis, space, sign = compiled.analysis, compiled.problem.space, _sign(compiled)
    if analysis is None or not sign:
        return {}
    if conclusion.prices is not None:
        return {rule: sign * float(conclusion.prices[row]) + 0.0 for row, rule in enumerate(analysis.linear_rules)}
    rules = [rule for x in compiled.scoring.comparisons for rule in x.rules]
    is_suited = analysis.smooth and not analysis.linear and rules and all(rule.hard for rule in rules)
    if not is_suited or max(space.size, len(rules)) > _MOST_FOR_MULTIPLIERS:
        return {}
    multipliers, _, are_sure = multipliers_at(space, compiled.structure, space.start if winner is None else winner)
    sides = (1 if rule.constraint.relation == ">=" else -1 for rule in rules)
    return (
        {rule: sign * side * x + 0.0 for rule, side, x in zip(rules, sides, multipliers.tolist())} if are_sure else {}
    )


def price_ranges(outcome: Outcome) -> dict[Rule, tuple[float, float]]:
    """The lowest and highest limit at which the best fitness is still what the price predicts."""
    compiled, prices = outcome.compiled, outcome.conclusion.prices
    program, analysis = compiled.structure.program, compiled.analysis
    if program is None or analysis is None or prices is None or not _sign(compiled) or outcome.status != "optimal":
        return {}
    count, size = len(analysis.linear_rules), program.space.size
    is_small = count <= _MOST_FOR_RANGES[0] and count * sum(len(row[0]) for row in program.rows) <= _MOST_FOR_RANGES[1]
    if not is_small or any(row[3] < math.inf for row in program.rows):
        return {}
    low, high = outcome.problem.layout.own_bounds
    space = replace(outcome.problem.space, low=low, high=high).with_free_columns(len(analysis.definitions))
    best = solve_linear(space, program.objective, program.rows, lambda: _SECONDS)[0]
    if best is None:
        return {}
    space, costs = space.with_free_columns(1), {j: x for j, x in enumerate(program.objective.tolist()) if x}
    ceiling = float(program.objective @ best + 1e-12 * np.abs(program.objective * best).sum())
    limits, found = {x.rule: x.limit for x in outcome.answer.constraints}, {}
    for i, rule in enumerate(analysis.linear_rules):
        # The last column is how far the limit moves.
        rows = [*program.rows, (costs | ({size: -float(prices[i])} if prices[i] else {}), -math.inf, ceiling, math.inf)]
        rows[i] = rows[i][0] | {size: -1.0}, *rows[i][1:]
        ends = []
        for direction in (-1.0, 1.0):
            x, conclusion = solve_linear(space, np.append(np.zeros(size), -direction), rows, lambda: _SECONDS)
            if conclusion and conclusion.stop is Stop.PROVED_UNBOUNDED:
                ends.append(direction * math.inf)
            elif conclusion and conclusion.stop.proves_optimal and x is not None and rule in limits:
                ends.append(float(f"{limits[rule] + x[-1] * (abs(x[-1]) > 1e-8 * abs(limits[rule])):.8g}"))
        if len(ends) == 2:
            found[rule] = ends[0], ends[1]
    return found


def reduced_costs(outcome: Outcome) -> dict[Cell, float]:
    """For a cell that one of its own bounds holds back: how much the fitness rises if the cell is made to rise by 1."""
    compiled, prices, problem = outcome.compiled, outcome.conclusion.prices, outcome.problem
    program, sign = compiled.structure.program, _sign(compiled)
    if program is None or prices is None or not sign or any(x.total for x in problem.space.chromosomes):
        return {}
    costs, sizes = program.objective.copy(), np.abs(program.objective)
    for (terms, *_), price in zip(program.rows, prices.tolist()):
        costs[[*terms]] -= (pulls := price * np.array([*terms.values()]))
        sizes[[*terms]] += np.abs(pulls)
    return {
        cell: sign * x for cell, x, size in zip(problem.layout.cells, costs.tolist(), sizes) if abs(x) > 1e-8 * size
    }
