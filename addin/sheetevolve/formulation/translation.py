"""From a flat graph to a formulation. Its first output is the goal, and each other one a constraint's excess.

An error is ignored, which can only let more candidates in, unless the model catches it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.constraints import Penalty, Row
from sheetevolve.formulation.definitions import Count, Curve, Ranked, Special, Table, Unknown
from sheetevolve.formulation.extraction import NONLINEAR, SHARED_SUM, SHORT, extract
from sheetevolve.formulation.formulation import NO_NODE, Domain, Formulation, Variables
from sheetevolve.formulation.jumps import Jumps, jumps_in, no_jumps
from sheetevolve.formulation.linear import ONE, ZERO, Linear, as_linear, total, variable
from sheetevolve.formulation.space import Floats, Kind, Space, Wholes
from sheetevolve.formulation.steps import Steps
from sheetevolve.formulation.tightening import tightened
from sheetevolve.graph.flat import Flat
from sheetevolve.graph.primitives import PRIMITIVES, Fails, Op
from sheetevolve.graph.ranges import Interval
from sheetevolve.graph.simplifying import NONE
from sheetevolve.graph.supports import pass_upward

_SENTINEL = 1e300
"""MIN and MAX use a number beyond this for a cell that does not count."""
_ALREADY_ROUND = 1e9
"""ROUND leaves a number alone from some size on, at least this, where rounding would change nothing anyway."""
_DOUBTFUL = (
    "has arguments for which only a recalculation can tell Excel's result. Keep them to the function's usual range"
)
_BENDS = (Op.MIN, Op.MAX, Op.ABS, Op.FLOOR, Op.INT, Op.BELOW, Op.SAME, Op.LESS, Op.EQUAL, Op.SELECT, Op.GATHER, Op.NTH)


class Limit(NamedTuple):
    """What a constraint allows of its excess."""

    low: float
    high: float
    price: float
    """Of each unit by which it is missed; infinite if it is hard."""


def budget_rows(space: Space) -> list[Row]:
    return [
        Row(Linear(dict.fromkeys(range(part.first, part.end), 1.0), -part.total), 0.0, 0.0)
        for part in space.parts(Kind.BUDGET)
    ]


def of_genes(space: Space) -> Formulation:
    """With no goal, and no constraints but the budgets."""
    domains = [Domain.REAL if is_real else Domain.INTEGER for is_real in space.real.tolist()]
    variables = Variables(space.low.tolist(), space.high.tolist(), domains, [NO_NODE] * space.size)
    return Formulation(space.size, variables, {}, budget_rows(space), ZERO)


def linear_part(flat: Flat, space: Space, limits: Sequence[Limit]) -> Formulation:
    """The constraints that are linear, and the goal if it is."""
    return _Translator(flat, of_genes(space), limits, no_jumps(flat), only_linear=True).linear_part()


def formulate(flat: Flat, space: Space, limits: Sequence[Limit], trusts_rows: bool = True) -> Formulation:
    """With `trusts_rows`, a test or a kink is folded away where the linear constraints settle it."""
    start = of_genes(space)
    translator = _Translator(flat, start, limits, no_jumps(flat))
    linear = translator.linear_part()
    if translator.is_linear:
        return linear
    if trusts_rows and (np.isin(flat.ops, _BENDS).any() or not space.real.all()):
        translator.adopt_bounds(tightened(linear).variables)
    if space.real.all():
        return translator.whole()
    low, high = (x[: space.size] for x in (translator.builder.low, translator.builder.high))
    start = replace(start, variables=replace(start.variables, low=low, high=high))

    def with_tables(of_curves: bool) -> Formulation:
        jumps = jumps_in(flat, np.array(low), np.array(high), space.real, of_curves)
        again = _Translator(flat, start, limits, jumps)
        rows = again.linear_part()
        again.adopt_bounds((tightened(rows) if trusts_rows else rows).variables)
        return again.whole()

    # Tables of curves pay if they leave nothing curved. Otherwise a solver does better with the curves themselves.
    formulation = with_tables(of_curves=True)
    has_tables = not formulation.kinds.isdisjoint({Count, Table})
    return with_tables(of_curves=False) if formulation.has_curves and has_tables else formulation


class _Entries(NamedTuple):
    """A table, with its least entry in place of each error."""

    values: Floats
    span: Interval
    slopes: list[float]
    """Along each side, if it is linear."""
    is_whole: bool

    @classmethod
    def of(cls, entries: Floats) -> "_Entries":
        entries = np.where(np.isnan(entries), np.nan_to_num(np.fmin.reduce(entries, axis=None)), entries)
        steps = [np.diff(entries, axis=axis) for axis in range(entries.ndim)]
        slopes = [float(step.flat[0]) for step in steps] if all(np.ptp(step) == 0 for step in steps) else []
        return cls(entries, (float(entries.min()), float(entries.max())), slopes, not (entries % 1).any())


class _Translator:
    def __init__(
        self,
        flat: Flat,
        start: Formulation,
        limits: Sequence[Limit],
        jumps: Jumps,
        only_linear: bool = False,
    ) -> None:
        self._flat, self._start, self._limits, self._jumps, self._tables = flat, start, limits, jumps, jumps.tables
        self._is_tabulated, self._steps = jumps.nodes, jumps.steps.without_errors()
        self._has_steps = np.concatenate((np.zeros(start.genes, bool), jumps.steps.ends > jumps.steps.starts))
        """By the numbers in the extraction."""
        self._high = np.array(start.variables.high, float)
        self._extraction = extract(flat, start.genes, self._is_tabulated, only_linear)
        self.builder = Builder(start)
        self.builder.constraints += start.constraints
        self._values: dict[int, Linear] = {}
        """Of the shared sums and the nonlinear nodes, by their numbers in the extraction."""
        self._lists: dict[int, tuple[Linear, ...] | None] = {}
        self._sorted_bounds: dict[int, list[Interval]] = {}
        """For each list of items, the interval of each rank."""
        self._merged: set[int] = set()
        self._known_tables: dict[tuple[tuple[int, ...], bytes], _Entries] = {}

    @property
    def is_linear(self) -> bool:
        return bool(self._extraction.is_linear[self._flat.outputs].all())

    def linear_part(self) -> Formulation:
        found, top = self._extraction, int(self._flat.outputs[0])
        self._translate(np.flatnonzero((found.roles == SHARED_SUM) & found.is_linear).tolist())
        self._add_rows(are_linear=True)
        goal = self._linear(top) if found.is_linear[top] else ZERO
        variables, definitions, rows = self.builder.variables, self.builder.definitions, self.builder.constraints
        return replace(self._start, variables=variables, definitions=definitions, constraints=rows, goal=goal)

    def adopt_bounds(self, variables: Variables) -> None:
        self.builder.low[:], self.builder.high[:] = variables.low, variables.high

    def whole(self) -> Formulation:
        """After `linear_part`."""
        found, (ops, operands) = self._extraction, self._flat[:2]
        # A MAX over a range is a chain of MAXes, of which only the last needs a variable.
        chains = np.flatnonzero((found.roles == NONLINEAR) & np.isin(ops, (Op.MIN, Op.MAX)))
        for links in operands[chains, :2].T:
            is_link = (ops[links] == ops[chains]) & (found.readers[links] == 1) & ~self._is_tabulated[links]
            self._merged.update(links[is_link].tolist())
        is_due = np.isin(found.roles, (SHARED_SUM, NONLINEAR)) & ~found.is_linear & (ops != Op.LIST)
        is_due &= ~self._has_steps[self._start.genes :]  # these are taken a whole sum at a time
        self._translate([x for x in np.flatnonzero(is_due).tolist() if x not in self._merged])
        self._add_rows(are_linear=False)
        return self.builder.finish(self._linear(int(self._flat.outputs[0])))

    def _add_rows(self, are_linear: bool) -> None:
        outputs = self._flat.outputs[1:]
        for rule in np.flatnonzero(self._extraction.is_linear[outputs] == are_linear).tolist():
            excess, (low, high, price) = self._linear(outputs[rule]), self._limits[rule]
            row = Row(excess, low, high, rule) if price == math.inf else Penalty(excess, low, high, rule, price=price)
            self.builder.constraints.append(row)

    def _linear(self, x: int) -> Linear:
        genes, found = self._start.genes, self._extraction
        if (value := self._values.get(genes + x)) is not None:
            return value
        if not len(self._steps.levels):
            return found.sum_at(x).substituted(self._values)
        if self._has_steps[genes + x]:
            self._values[genes + x] = self._count(self._steps, np.array([x]), np.ones(1))
            return self._values[genes + x]
        terms = slice(found.starts[x], found.ends[x])
        columns, weights = found.columns[terms], found.weights[terms]
        stepped = self._has_steps[columns]
        if not stepped.any():
            return found.sum_at(x).substituted(self._values)
        rest = Linear(dict(zip(columns[~stepped].tolist(), weights[~stepped].tolist())), found.constants.item(x))
        return rest.substituted(self._values) + self._count(self._steps, columns[stepped] - genes, weights[stepped])

    def _count(self, steps: Steps, nodes: Wholes, weights: Floats) -> Linear:
        """The sum of these functions of one gene. One that is taken away is counted as it stands, and then negated."""
        sign = math.copysign(1.0, weights.sum())
        runs = steps.total(nodes, weights * sign, self._high)
        if max(abs(runs.constant), runs.weights.max(initial=0.0)) > _SENTINEL:
            return self._unknown(Op.SELECT)
        return self.builder.count(runs) * sign

    def _translate(self, nodes: list[int]) -> None:
        builder, roles = self.builder, self._extraction.roles
        for x in nodes:
            builder.origin = x
            value = builder.named(self._linear(x)) if roles[x] == SHARED_SUM else self._of_node(x)
            self._values[self._start.genes + x] = builder.named(value) if len(value.terms) > 2 * SHORT else value

    def _operands(self, x: int) -> list[int]:
        return [y for y in self._flat.operands[x].tolist() if y != NONE]

    def _is_error(self, x: int) -> bool:
        return bool(self._flat.ops[x] == Op.CONSTANT and math.isnan(self._flat.numbers[x]))

    def _of_node(self, x: int) -> Linear:
        builder, op = self.builder, _OPS[self._flat.ops[x]]
        if x in self._tables:
            return self._table(x, self._tables[x])
        if op in (Op.MIN, Op.MAX):
            return self._extreme(x, op)
        if PRIMITIVES[op].takes_list:
            return self._of_list(x, op)
        nodes = self._operands(x)
        if op is Op.FAILED:
            return self._failure(nodes[0])
        operands = [*map(self._linear, nodes)]
        match op, operands:
            case Op.CONSTANT | Op.EXPONENT_SPAN, _:  # an error, and a hint for the tape
                return ZERO
            case Op.MULTIPLY, [a, b]:
                return builder.product(a, b)
            case Op.DIVIDE, [a, b]:
                return builder.quotient(a, b)
            case Op.ABS, [a]:
                return builder.greatest(a, -a)
            case Op.FLOOR | Op.INT, [a]:
                return builder.floor(a)
            case Op.BELOW, [_, b] if (
                self._flat.ops[nodes[0]] == Op.ABS and not b.terms and b.constant >= _ALREADY_ROUND
            ):
                return ONE
            case Op.BELOW | Op.LESS, [a, b]:
                return self._is_positive(b - a)
            case Op.SAME | Op.EQUAL, [a, b]:
                return 1 - builder.greatest(self._is_positive(a - b), self._is_positive(b - a))
            case Op.SELECT, [condition, a, b]:
                return self._selected(nodes, condition, a, b)
            case Op.AFTER, [doubt, value]:
                if doubt != ZERO:
                    builder.warn(_DOUBTFUL)
                return value
        if op in Curve.OPS:
            return builder.curve(op, *operands[:2])
        if PRIMITIVES[op].is_smooth:
            return builder.define(Special(tuple(operands), op, float(self._flat.numbers[x])))
        return self._unknown(op)

    def _unknown(self, op: Op) -> Linear:
        return self.builder.define(Unknown((), op, self.builder.origin))

    def _is_positive(self, a: Linear) -> Linear:
        return as_linear(float(a.constant > 0)) if abs(a.constant) > _SENTINEL else self.builder.is_positive(a)

    def _selected(self, nodes: list[int], condition: Linear, chosen: Linear, otherwise: Linear) -> Linear:
        if self._is_error(nodes[1]) or self._is_error(nodes[2]):
            return otherwise if self._is_error(nodes[1]) else chosen
        flag = self.builder.is_not_zero(condition)
        if flag.terms and max(abs(chosen.constant), abs(otherwise.constant)) > _SENTINEL:
            return self._unknown(Op.SELECT)
        return self.builder.choice(flag, chosen, otherwise)

    def _extreme(self, x: int, op: Op) -> Linear:
        nodes, items, sign = self._operands(x), [], 1.0 if op is Op.MAX else -1.0
        for y in nodes:
            if y in self._merged:
                nodes += self._operands(y)
            else:
                items.append(self._linear(y) if op is Op.MAX else -self._linear(y))
        return self.builder.greatest(*([item for item in items if item.constant > -_SENTINEL] or items)) * sign

    def _table(self, x: int, entries: Floats) -> Linear:
        key = entries.shape, entries.tobytes()
        if key not in self._known_tables:  # a table that is filled down comes many times
            self._known_tables[key] = _Entries.of(entries)
        entries, span, slopes, is_whole = self._known_tables[key]
        if max(map(abs, span)) > _SENTINEL:
            return self._unknown(Op.SELECT)
        genes = [variable(j) - self._start.variables.low[j] for j in self._jumps.supports[x].tolist()]
        if slopes:
            return total(gene * slope for gene, slope in zip(genes, slopes)) + float(entries.flat[0])
        return self.builder.define(Table(tuple(genes), entries), span, is_whole)

    def _items(self, x: int) -> list[Linear | None]:
        """Of a list, with None for an error, which marks an item as absent."""
        start, count, is_table = self._flat.operands[x].tolist()
        if is_table:
            return [None if math.isnan(y) else as_linear(y) for y in self._flat.tables[start : start + count].tolist()]
        return [None if self._is_error(y) else self._linear(y) for y in self._entries(x)]

    def _entries(self, x: int) -> list[int]:
        start, count, is_table = self._flat.operands[x].tolist()
        return [] if is_table else self._flat.entries[start : start + count].tolist()

    def _present(self, x: int) -> tuple[Linear, ...] | None:
        """A list's items that count. None if that depends on the candidate."""
        if x not in self._lists:
            choices = (self._operands(y) for y in self._entries(x) if self._flat.ops[y] == Op.SELECT)
            varies = any(self._is_error(a) or self._is_error(b) for _, a, b in choices)
            self._lists[x] = None if varies else tuple(item for item in self._items(x) if item is not None)
        return self._lists[x]

    def _of_list(self, x: int, op: Op) -> Linear:
        builder, (first, listed) = self.builder, self._operands(x)
        key = self._linear(first)
        if op is Op.GATHER:
            items = self._items(listed)
            spare = next((item for item in items if item is not None), ZERO)
            return builder.lookup(key, [item or spare for item in items])
        if not (present := self._present(listed)):
            return self._unknown(op)
        has_gaps = len(present) < self._flat.operands[listed, 1]
        numbers = None if has_gaps or any(item.terms for item in present) else [item.constant for item in present]
        if op is Op.NTH and not key.terms and 0 <= key.constant < len(present):
            return self._ranked(present, int(key.constant))
        if op is Op.COUNT_BELOW:
            return total(builder.is_positive(key - item) for item in present)
        if op is Op.BISECT and numbers is not None and numbers == sorted(numbers):
            return total(1 - builder.is_positive(item - key) for item in present) - 1
        if op is Op.FIND and numbers is not None:
            places = {number: place for place, number in reversed([*enumerate(numbers)])}
            return total((1 - builder.is_not_zero(key - number)) * (i + 1) for number, i in places.items()) - 1
        return builder.define(Special((key, *present), op)) if op is Op.IRR else self._unknown(op)

    def _ranked(self, items: tuple[Linear, ...], rank: int) -> Linear:
        if len(items) == 1:
            return items[0]
        if id(items) not in self._sorted_bounds:
            lows, highs = zip(*map(self.builder.span, items))
            self._sorted_bounds[id(items)] = [*zip(sorted(lows), sorted(highs))]
        return self.builder.define(Ranked(items, rank), self._sorted_bounds[id(items)][rank])

    @cached_property
    def _failures(self) -> dict[int, Linear]:
        """Those found so far. Most nodes have no error beneath them, and are settled at once."""
        flat = self._flat
        risky = {op for op in Op if PRIMITIVES[op].fails is Fails.SOMETIMES} - {Op.CONSTANT, Op.INPUT}
        may_fail = np.isin(flat.ops, [Op.LIST, *risky]) | ((flat.ops == Op.CONSTANT) & np.isnan(flat.numbers))
        may_fail[[x for x, table in self._tables.items() if np.isnan(table).any()]] = True
        steps, errors = self._jumps.steps, np.append(0, np.isnan(self._jumps.steps.levels).cumsum())
        may_fail |= errors[steps.ends] > errors[steps.starts]
        pass_upward(flat.ops, flat.operands, flat.entries, may_fail, np.zeros(len(may_fail), bool))
        return dict.fromkeys(np.flatnonzero(~may_fail).tolist(), ZERO)

    @cached_property
    def _step_failures(self) -> Steps:
        return self._jumps.steps.failures()

    def _failure(self, top: int) -> Linear:
        """1 where the node is an error. Overflow is set aside."""
        waiting = [top]
        while waiting:
            x = waiting[-1]
            is_list = self._flat.ops[x] == Op.LIST
            read = [] if self._is_tabulated[x] else self._entries(x) if is_list else self._operands(x)
            if missing := [y for y in read if y not in self._failures and self._flat.ops[x] != Op.FAILED]:
                waiting += missing
            elif waiting.pop() not in self._failures:
                self._failures[x] = ZERO if is_list else self._own_failure(x, read)
        return self._failures[top]

    def _own_failure(self, x: int, nodes: list[int]) -> Linear:
        builder, op = self.builder, _OPS[self._flat.ops[x]]
        if x in self._tables:
            return self._table(x, np.isnan(self._tables[x]) * 1.0)
        if self._is_tabulated[x]:
            return self._count(self._step_failures, np.array([x]), np.ones(1))
        if op in (Op.CONSTANT, Op.INPUT, Op.FAILED, Op.EXPONENT_SPAN):
            return as_linear(float(self._is_error(x)))
        failures = [self._failures[y] for y in nodes]
        if op is Op.SELECT:
            taken = builder.choice(builder.is_not_zero(self._linear(nodes[0])), failures[1], failures[2])
            return builder.greatest(failures[0], taken)
        if self._extraction.roles[x] != NONLINEAR and op is Op.DIVIDE:  # its divisor is a constant other than 0
            return failures[0]
        if PRIMITIVES[op].fails is not Fails.SOMETIMES:
            return builder.greatest(*failures)
        return builder.greatest(*failures, self._leaves_its_domain(x, op, nodes))

    def _leaves_its_domain(self, x: int, op: Op, nodes: list[int]) -> Linear:
        builder, first = self.builder, self._linear(nodes[0])
        if op is Op.GATHER:
            own = [self._failures[y] for y in self._entries(nodes[1])]
            own = own or [ZERO if item else ONE for item in self._items(nodes[1])]
            return builder.lookup(first + 1, [ONE, *own, ONE])
        if op is Op.DIVIDE:
            return 1 - builder.is_not_zero(self._linear(nodes[1]))
        if op in (Op.LN, Op.SQRT):
            return 1 - builder.is_positive(first) if op is Op.LN else builder.is_positive(-first)
        if op is Op.POWER:
            power = Curve((first, self._linear(nodes[1])), op)
            if not power.may_fail(builder.variables.spans(power)):
                return ZERO
        if op is Op.NTH and not first.terms and 0 <= first.constant < len(self._present(nodes[1]) or ()):
            return ZERO
        return builder.define(Unknown((), Op.FAILED, x), (0.0, 1.0), is_whole=True)


_OPS = {int(op): op for op in Op}  # an enum's members are slow to look up
