"""From the values of the model's cells to costs and a violation, as nodes, so that it joins the tape.

cost       the fitness without its constant part, made a minimum, plus the penalties of soft constraints
penalty    weight x the fitness's typical spread x (miss beyond the tolerance) / max(1, |limit|)
violation  the sum of miss / typical size, over the hard constraints that are missed by more than their allowance
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from sheetevolve.evaluators.protocol import Readings
from sheetevolve.formulation.knowledge import Statement
from sheetevolve.formulation.space import Space
from sheetevolve.formulation.translation import Limit
from sheetevolve.graph.columns import join, reduced, spread
from sheetevolve.graph.intervals import interval
from sheetevolve.graph.magnitude import magnitudes, without_constant
from sheetevolve.graph.nodes import ZERO, Node, after, data, greatest, least, make, node, numbers_of, total, where
from sheetevolve.graph.primitives import Op
from sheetevolve.model.definition import Constraint, Goal, Model, Priority, Sense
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
    is_plain = _is_plain(limit)
    exact = least(size * NO_ROOM, abs(limit) * _MOST_OF_A_LIMIT) if is_plain else size * NO_ROOM
    return greatest(exact, (abs(limit) if is_plain else size) * tolerance) if tolerance else exact


def _is_plain(limit: Node) -> bool:
    """Whether a limit is a constant other than 0, and so shows the size of its constraint."""
    return limit.fixed and limit.safe and bool(np.all(numbers_of(limit)))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Neighbouring rules of one constraint that are scored alike, with each side as one column."""

    rules: Sequence[Rule]
    left: Node
    right: Node
    is_continuous: bool
    """Whether a real gene can move a side by a little."""

    @property
    def constraint(self) -> Constraint:
        return self.rules[0].constraint

    @property
    def is_equality(self) -> bool:
        return self.constraint.relation == "="

    @cached_property
    def excess(self) -> Node:
        return self.right - self.left if self.constraint.relation == ">=" else self.left - self.right

    @cached_property
    def miss(self) -> Node:
        return abs(self.excess) if self.is_equality else greatest(self.excess, 0)

    @property
    def fails_in_sheet(self) -> Node:
        """1 where the user's own IF(left<=right, ...) would be false."""
        if self.is_equality:
            return ~make(Op.EQUAL, self.left, self.right)
        return make(
            Op.LESS, *((self.left, self.right) if self.constraint.relation == ">=" else (self.right, self.left))
        )

    def total(self, column: Node) -> Node:
        return reduced(Op.ADD, column, len(self.rules))

    def output(self, column: Node) -> Node:
        return spread(column, len(self.rules))


def comparisons(rules: Sequence[Rule], readings: Readings) -> list[Comparison]:
    nodes, continuous = readings.nodes, readings.continuous

    def manner(rule: Rule) -> tuple[int, bool, bool]:
        left, right = nodes[rule.left], nodes[rule.right]
        return id(rule.constraint), bool(right.number), left in continuous or right in continuous

    runs = [([*run], key[2]) for key, run in groupby(rules, manner)]
    return [
        Comparison(run, join([nodes[x.left] for x in run]), join([nodes[x.right] for x in run]), is_continuous)
        for run, is_continuous in runs
    ]


def goal_cost(goal: Goal, fitness: Node) -> Node:
    if goal.sense is Sense.TARGET:
        return abs(fitness - goal.target)
    return -fitness if goal.sense is Sense.MAXIMIZE else fitness


class Scoring:
    def __init__(
        self, model: Model, rules: Sequence[Rule], open_rules: Sequence[Rule], readings: Readings, units: Units
    ) -> None:
        """`open_rules` are those of `rules` that did not become bounds."""
        self.model, self.nodes, self.readings, self._units = model, readings.nodes, readings, units
        self.comparisons = comparisons(open_rules, readings)
        self.every_comparison = self.comparisons if len(open_rules) == len(rules) else comparisons(rules, readings)
        self.hard = [x for x in self.comparisons if x.rules[0].hard]
        parts = [self._varying_part(goal, offset) for goal, offset in zip(model.goals, units.offsets)]
        self.fitness = [varying for varying, _ in parts]
        self.offsets = [constant for _, constant in parts]
        self._raw = [*map(goal_cost, model.goals, self.fitness)] or [ZERO]
        if model.objectives < len(model.goals):
            self._raw, self.offsets = [total(self._raw)], [sum(self.offsets)]
        self.gaps: list[Node] = []
        """What the local solver keeps at or below 0, as columns. The next three lists have an item for each row."""
        self.equalities: list[bool] = []
        self.prices: list[float] = []
        self.gap_rules: list[Rule] = []
        penalties = []
        for x in self.comparisons:
            if x.rules[0].hard:
                self._add_gaps(x, x.excess, x.is_equality)
                continue
            for side in (x.excess, -x.excess) if x.is_equality else (x.excess,):
                gap = side - x.constraint.tolerance
                self._add_gaps(x, gap, False)
                penalties.append(x.total(greatest(gap, 0) * data(np.divide(self.prices_of(x), units.spreads[0]))))
        self.exact_costs = [raw + total(penalties) * spread for raw, spread in zip(self._raw, units.spreads)]

    def _varying_part(self, goal: Goal, offset: float) -> tuple[Node, float]:
        if goal.sense is Sense.TARGET:
            return self.nodes[goal.cell], 0.0
        varying, constant = without_constant(self.nodes[goal.cell])
        return varying - offset, constant + offset

    def term_sizes(self, comparisons: Sequence[Comparison]) -> list[Node]:
        return magnitudes([x.excess for x in comparisons], self.readings.size_of_input)

    def _is_missed(self) -> list[Node]:
        """For each hard rule. An inequality that no real gene moves must hold exactly: no later step could mend it."""
        tolerance = self.model.options.tolerance
        flags, by_terms = {}, []
        for x in self.hard:
            if not (x.is_equality or tolerance or x.is_continuous):
                flags[x] = x.fails_in_sheet
            elif _is_plain(x.right) and not x.is_equality:  # the limit is a term too, and costs nothing to find
                flags[x] = x.miss > allowance(abs(x.right), x.right, tolerance) * 0.99
            else:
                by_terms.append(x)
        for x, size in zip(by_terms, self.term_sizes(by_terms)):
            # A little less than the final check allows, so that another engine's rounding cannot tip it over.
            flags[x] = x.miss > allowance(size, x.right, tolerance) * 0.99
        return [flags[x] for x in self.hard]

    @cached_property
    def _relative_misses(self) -> list[Node]:
        sizes = self._units.sizes

        def size_of(x: Comparison) -> Node:
            if _is_plain(x.right):
                return abs(x.right)
            return data(np.array([max(sizes[rule.left], sizes[rule.right]) or 1.0 for rule in x.rules]))

        return [x.miss / size_of(x) for x in self.hard]

    @cached_property
    def violation(self) -> Node:
        misses = zip(self.hard, self._is_missed(), self._relative_misses)
        return total(x.total(where(flag, miss, 0)) for x, flag, miss in misses)

    @cached_property
    def rounding_errors(self) -> list[Node]:
        """How much of each cost may be rounding error."""
        sizes = magnitudes(self._raw, abs, through_divisors=True)
        return [greatest(size, abs(offset)) * _ROUNDING_ERROR for size, offset in zip(sizes, [*self._units.offsets, 0])]

    def costs(self, charges_noise: bool) -> list[Node]:
        costs = self.exact_costs
        if charges_noise:
            costs = [cost + error * _NOISE_CHARGE for cost, error in zip(costs, self.rounding_errors)]
        if not self.hard:
            return costs
        # The allowance is there for rounding errors. A small charge keeps the search from living in it.
        charge = least(total(map(Comparison.total, self.hard, self._relative_misses)), 1e-4) * 10
        return [cost + abs(cost) * charge for cost in costs]

    def prices_of(self, x: Comparison) -> list[float]:
        """For each rule, the penalty for missing it by 1."""
        if x.rules[0].hard:
            return [math.inf] * len(x.rules)
        weight = WEIGHTS[x.constraint.priority] * self._units.spreads[0]
        return [weight / max(1.0, abs(self.nodes[rule.right].number or 0)) for rule in x.rules]

    def _add_gaps(self, x: Comparison, gaps: Node, equality: bool) -> None:
        self.gaps.append(x.output(gaps))
        self.equalities += [equality] * len(x.rules)
        self.prices += self.prices_of(x)
        self.gap_rules += x.rules

    def statement(self, space: Space) -> Statement:
        """Of all the rules, since one that became a bound has a price too, and can be part of a conflict."""
        goals, every = self.model.goals, self.every_comparison
        has_one_target = len(goals) == 1 and goals[0].sense is Sense.TARGET
        limits = [
            Limit(-x.constraint.tolerance if x.is_equality else -math.inf, x.constraint.tolerance, price)
            for x in every
            for price in self.prices_of(x)
        ]
        return Statement(
            space,
            self.exact_costs,
            goal=ZERO if has_one_target else self._raw[0],
            miss=self.fitness[0] - goals[0].target if has_one_target else None,
            excesses=[x.output(x.excess) for x in every],
            limits=limits,
            hard_gaps=None if any(self.equalities) else [x.output(x.excess) for x in self.hard],
        )

    def score_nodes(self, charges_noise: bool) -> list[Node]:
        return [*self.costs(charges_noise), self.violation]

    def detail_nodes(self, charges_noise: bool) -> list[Node]:
        """A target is steered by its square, which has no kink at the answer."""
        cost, goals = self.costs(charges_noise)[0], self.model.goals
        aims = goals and goals[0].sense is Sense.TARGET and all(price == math.inf for price in self.prices)
        return [cost, self.violation, after(cost, self._raw[0] ** 2 if aims else self._raw[0]), *self.gaps]

    def target_allowances(self) -> list[Node]:
        goals = self.model.goals
        sizes = magnitudes([self.nodes[x.cell] for x in goals if x.sense is Sense.TARGET], self.readings.size_of_input)
        return [
            allowance(greatest(sizes.pop(0), abs(goal.target)), node(goal.target), self.model.options.tolerance)
            if goal.sense is Sense.TARGET
            else ZERO
            for goal in goals
        ]

    def floor(self) -> float:
        goals = self.model.goals
        if goals and goals[0].sense is Sense.TARGET:
            return 1e-15 * abs(goals[0].target) * (len(goals) // self.model.objectives)
        low = interval(self.exact_costs[0])[0]
        return low if math.isfinite(low) else -math.inf
