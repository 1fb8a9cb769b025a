"""From the values of the model's cells to costs and a violation, as nodes, so that it joins the tape.

cost       the fitness, made a minimum, plus the penalties of soft constraints
penalty    weight x the fitness's typical spread x (miss beyond the tolerance) / max(1, |limit|)
violation  the sum of miss / max(1, |limit|) over the hard constraints missed by more than the tolerance
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sheetevolve.graph.intervals import interval
from sheetevolve.graph.nodes import ZERO, Node, after, greatest, least, total, where
from sheetevolve.graph.structure import Affine, Shape
from sheetevolve.model.definition import Goal, Model, Priority, Sense
from sheetevolve.search.protocol import Row
from sheetevolve.search.space import Floats
from sheetevolve.solving.layout import Rule
from sheetevolve.workbook.address import Cell

WEIGHTS = {Priority.LOW: 1.0, Priority.MEDIUM: 10.0, Priority.HIGH: 100.0}


def goal_cost(goal: Goal, fitness: Node) -> Node:
    if goal.sense is Sense.TARGET:
        return abs(fitness - goal.target)
    return -fitness if goal.sense is Sense.MAXIMIZE else fitness


class Scoring:
    def __init__(
        self, model: Model, rules: Sequence[Rule], nodes: Mapping[Cell, Node], spreads: Sequence[float]
    ) -> None:
        self.model, self.nodes, self._spreads = model, nodes, spreads
        self._raw = [goal_cost(goal, nodes[goal.cell]) for goal in model.goals] or [ZERO]
        self.gaps: list[Node] = []
        """What the local solver keeps at or below 0."""
        self.equalities: list[bool] = []
        self.prices: list[float] = []
        misses, penalties = [], []
        for rule in rules:
            excess, relation = self._excess(rule), rule.constraint.relation
            if rule.hard:
                self._add_gap(excess, relation == "=", math.inf)
                misses.append(
                    (abs(excess) if relation == "=" else greatest(excess, 0)) / greatest(abs(nodes[rule.right]), 1)
                )
            else:
                for side in (excess, -excess) if relation == "=" else (excess,):
                    self._add_gap(side - rule.constraint.tolerance, False, self.price(rule))
                    penalties.append(greatest(self.gaps[-1], 0) * (self.price(rule) / spreads[0]))
        tolerance = model.options.tolerance * 0.999  # so that another engine's rounding cannot tip it over
        self.violation = total(where(miss > tolerance, miss, 0) for miss in misses)
        self.exact_costs = [raw + total(penalties) * spread for raw, spread in zip(self._raw, spreads)]
        # The tolerance is there for rounding errors. A small charge keeps the search from living in it.
        leaning = least(total(misses), 1e-4) * 10
        self.costs = [cost + abs(cost) * leaning if misses else cost for cost in self.exact_costs]

    def _excess(self, rule: Rule) -> Node:
        left, right = self.nodes[rule.left], self.nodes[rule.right]
        return right - left if rule.constraint.relation == ">=" else left - right

    def price(self, rule: Rule) -> float:
        if rule.hard:
            return math.inf
        return WEIGHTS[rule.constraint.priority] * self._spreads[0] / max(1.0, abs(self.nodes[rule.right].number or 0))

    def _add_gap(self, gap: Node, equality: bool, price: float) -> None:
        self.gaps.append(gap)
        self.equalities.append(equality)
        self.prices.append(price)

    def score_nodes(self) -> list[Node]:
        return [*self.costs, self.violation]

    def detail_nodes(self) -> list[Node]:
        """A target is steered by its square, which has no kink at the answer."""
        return [self.costs[0], self.violation, after(self.costs[0], self._steering()), *self.gaps]

    def _steering(self) -> Node:
        goals = self.model.goals
        aims = goals and goals[0].sense is Sense.TARGET and all(price == math.inf for price in self.prices)
        return self._raw[0] ** 2 if aims else self._raw[0]

    def floor(self) -> float:
        goals = self.model.goals
        if goals and goals[0].sense is Sense.TARGET:
            return 1e-13 * abs(goals[0].target)
        low = interval(self.exact_costs[0])[0]
        return low if math.isfinite(low) else -math.inf


class Analysis:
    """What the graph shows of the model, in the terms of the search."""

    def __init__(self, scoring: Scoring, rules: Sequence[Rule], whole: Sequence[bool]) -> None:
        goals, nodes = scoring.model.goals, scoring.nodes
        fitness = [nodes[goal.cell] for goal in goals] or [ZERO]
        shape = Shape([*fitness, *(nodes[rule.left] - nodes[rule.right] for rule in rules)])
        forms = shape.affine()
        self.linear = all(forms)
        self.smooth = self.linear or shape.smooth(whole)
        self.rows: list[Row] = []
        self.row_of: dict[Rule, int] = {}
        for rule, form in zip(rules, forms[len(fitness) :]):
            if form:
                self.row_of[rule] = len(self.rows)
                self.rows.append(_row(form, rule.constraint.relation, rule.constraint.tolerance, scoring.price(rule)))
        self.objective: Floats | None = None
        self.residuals: list[Node] = []
        self.squares = False
        sense = goals[0].sense if goals else Sense.MINIMIZE
        if len(fitness) > 1:
            return
        if self.linear and (form := forms[0]):
            self.objective = np.zeros(len(whole))
            if sense is Sense.TARGET:
                self.rows.append(_row(form._replace(constant=form.constant - goals[0].target), "=", 0.0, 1.0))
            else:
                self.objective[list(form.terms)] = np.multiply(
                    list(form.terms.values()), -1 if sense is Sense.MAXIMIZE else 1
                )
        elif sense is not Sense.MAXIMIZE and (found := shape.squares(0)) and not (goals and goals[0].target):
            self.residuals, self.squares = found
        elif sense is Sense.TARGET:
            self.residuals = [fitness[0] - goals[0].target]


def _row(form: Affine, relation: str, tolerance: float, price: float) -> Row:
    low = -math.inf if relation == "<=" else -form.constant - tolerance
    return form.terms, low, math.inf if relation == ">=" else -form.constant + tolerance, price
