"""From the values of the model's cells to costs and a violation, as nodes, so that it joins the tape.

cost       the fitness without its constant part, made a minimum, plus the penalties of soft constraints
penalty    weight x the fitness's typical spread x (miss beyond the tolerance) / max(1, |limit|)
violation  the sum of miss / typical size, over the hard constraints that are missed by more than their allowance
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sheetevolve.graph.intervals import interval
from sheetevolve.graph.magnitude import magnitudes, without_constant
from sheetevolve.graph.nodes import ZERO, Node, after, greatest, least, make, node, total, where
from sheetevolve.graph.primitives import Op
from sheetevolve.model.definition import Goal, Model, Priority, Sense
from sheetevolve.solving.evaluators import Readings
from sheetevolve.solving.model_cells import Rule
from sheetevolve.workbook.address import Cell

WEIGHTS = {Priority.LOW: 1.0, Priority.MEDIUM: 10.0, Priority.HIGH: 100.0}
NO_ROOM = 1e-9
"""Where a model has no room to meet a constraint exactly, it may be missed by this share of its terms."""
_MOST_OF_A_LIMIT = 1e-6
"""And never by more than this share of its limit, or the search could gain by inflating terms that cancel."""
_ROUNDING_ERROR = 16 * 2.0**-52
_NOISE_CHARGE = 8
"""Rounding errors, where a search must be kept from gaining by them."""


@dataclass(frozen=True)
class Units:
    """The sizes that are typical of a model, from a fixed sample of candidates."""

    spreads: Sequence[float]
    """How much each fitness varies, which is the unit of a soft constraint's penalty."""
    offsets: Sequence[float]
    """For each fitness, a constant part that the graph does not show."""
    sizes: Mapping[Cell, float]


def allowance(size: Node, limit: Node, tolerance: float) -> Node:
    """By how much a hard constraint or a target may be missed, given the magnitude of its terms."""
    exact = least(size * NO_ROOM, abs(limit.value) * _MOST_OF_A_LIMIT) if limit.number else size * NO_ROOM
    return greatest(exact, (abs(limit) if limit.number else size) * tolerance) if tolerance else exact


def goal_cost(goal: Goal, fitness: Node) -> Node:
    if goal.sense is Sense.TARGET:
        return abs(fitness - goal.target)
    return -fitness if goal.sense is Sense.MAXIMIZE else fitness


class Scoring:
    def __init__(self, model: Model, rules: Sequence[Rule], readings: Readings, units: Units) -> None:
        self.model, self.nodes, self._readings, self._units = model, readings.nodes, readings, units
        self.hard_rules = [rule for rule in rules if rule.hard]
        parts = [self._varying_part(goal, offset) for goal, offset in zip(model.goals, units.offsets)]
        self.fitness = [varying for varying, _ in parts]
        self.offsets = [constant for _, constant in parts]
        self._raw = [*map(goal_cost, model.goals, self.fitness)] or [ZERO]
        self.gaps: list[Node] = []
        """What the local solver keeps at or below 0."""
        self.equalities: list[bool] = []
        self.prices: list[float] = []
        penalties = []
        for rule in rules:
            excess, is_equality = self.excess(rule), rule.constraint.relation == "="
            if rule.hard:
                self._add_gap(excess, is_equality, math.inf)
                continue
            for side in (excess, -excess) if is_equality else (excess,):
                self._add_gap(side - rule.constraint.tolerance, False, self.price(rule))
                penalties.append(greatest(self.gaps[-1], 0) * (self.price(rule) / units.spreads[0]))
        self.exact_costs = [raw + total(penalties) * spread for raw, spread in zip(self._raw, units.spreads)]

    def _varying_part(self, goal: Goal, offset: float) -> tuple[Node, float]:
        if goal.sense is Sense.TARGET:
            return self.nodes[goal.cell], 0.0
        varying, constant = without_constant(self.nodes[goal.cell])
        return varying - offset, constant + offset

    def excess(self, rule: Rule) -> Node:
        left, right = self.nodes[rule.left], self.nodes[rule.right]
        return right - left if rule.constraint.relation == ">=" else left - right

    def fails_in_sheet(self, rule: Rule) -> Node:
        """1 where the user's own IF(left<=right, ...) would be false."""
        left, right = self.nodes[rule.left], self.nodes[rule.right]
        if rule.constraint.relation == "=":
            return ~make(Op.EQUAL, left, right)
        return make(Op.LESS, left, right) if rule.constraint.relation == ">=" else make(Op.LESS, right, left)

    def term_sizes(self, rules: Sequence[Rule]) -> list[Node]:
        return magnitudes([*map(self.excess, rules)], self._readings.size_of_input)

    def _is_missed(self) -> list[Node]:
        """For each hard rule. An inequality that no real gene moves must hold exactly: no later step could mend it."""
        tolerance, continuous = self.model.options.tolerance, self._readings.continuous
        flags, by_terms = {}, []
        for rule in self.hard_rules:
            limit, is_equality = self.nodes[rule.right], rule.constraint.relation == "="
            if not (is_equality or tolerance or {self.nodes[rule.left], limit} & continuous):
                flags[rule] = self.fails_in_sheet(rule)
            elif limit.number and not is_equality:  # the limit is a term too, and costs nothing to find
                flags[rule] = self._miss(rule) > allowance(abs(limit), limit, tolerance) * 0.99
            else:
                by_terms.append(rule)
        for rule, size in zip(by_terms, self.term_sizes(by_terms)):
            # A little less than the final check allows, so that another engine's rounding cannot tip it over.
            flags[rule] = self._miss(rule) > allowance(size, self.nodes[rule.right], tolerance) * 0.99
        return [flags[rule] for rule in self.hard_rules]

    def _miss(self, rule: Rule) -> Node:
        return abs(self.excess(rule)) if rule.constraint.relation == "=" else greatest(self.excess(rule), 0)

    @cached_property
    def _relative_misses(self) -> list[Node]:
        sizes = self._units.sizes
        return [
            self._miss(rule)
            / (abs(self.nodes[rule.right].number or 0) or max(sizes[rule.left], sizes[rule.right]) or 1)
            for rule in self.hard_rules
        ]

    @cached_property
    def violation(self) -> Node:
        return total(where(flag, miss, 0) for flag, miss in zip(self._is_missed(), self._relative_misses))

    @cached_property
    def rounding_errors(self) -> list[Node]:
        """How much of each cost may be rounding error."""
        sizes = magnitudes(self._raw, abs, through_divisors=True)
        return [greatest(size, abs(offset)) * _ROUNDING_ERROR for size, offset in zip(sizes, [*self._units.offsets, 0])]

    def costs(self, charges_noise: bool) -> list[Node]:
        costs = self.exact_costs
        if charges_noise:
            costs = [cost + error * _NOISE_CHARGE for cost, error in zip(costs, self.rounding_errors)]
        if not self.hard_rules:
            return costs
        # The allowance is there for rounding errors. A small charge keeps the search from living in it.
        charge = least(total(self._relative_misses), 1e-4) * 10
        return [cost + abs(cost) * charge for cost in costs]

    def price(self, rule: Rule) -> float:
        if rule.hard:
            return math.inf
        limit = abs(self.nodes[rule.right].number or 0)
        return WEIGHTS[rule.constraint.priority] * self._units.spreads[0] / max(1.0, limit)

    def _add_gap(self, gap: Node, equality: bool, price: float) -> None:
        self.gaps.append(gap)
        self.equalities.append(equality)
        self.prices.append(price)

    def score_nodes(self, charges_noise: bool) -> list[Node]:
        return [*self.costs(charges_noise), self.violation]

    def detail_nodes(self, charges_noise: bool) -> list[Node]:
        """A target is steered by its square, which has no kink at the answer."""
        cost, goals = self.costs(charges_noise)[0], self.model.goals
        aims = goals and goals[0].sense is Sense.TARGET and all(price == math.inf for price in self.prices)
        return [cost, self.violation, after(cost, self._raw[0] ** 2 if aims else self._raw[0]), *self.gaps]

    def target_allowances(self) -> list[Node]:
        goals = self.model.goals
        sizes = magnitudes([self.nodes[x.cell] for x in goals if x.sense is Sense.TARGET], self._readings.size_of_input)
        return [
            allowance(greatest(sizes.pop(0), abs(goal.target)), node(goal.target), self.model.options.tolerance)
            if goal.sense is Sense.TARGET
            else ZERO
            for goal in goals
        ]

    def floor(self) -> float:
        goals = self.model.goals
        if goals and goals[0].sense is Sense.TARGET:
            return 1e-15 * abs(goals[0].target)
        low = interval(self.exact_costs[0])[0]
        return low if math.isfinite(low) else -math.inf
