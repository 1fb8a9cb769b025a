"""A formulation as CP-SAT's model. Lookups, tables, implications and shared resources stay what they are."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from sheetevolve.formulation.constraints import Implication, Penalty, Row
from sheetevolve.formulation.definitions import (
    Balance,
    Choice,
    Count,
    Definition,
    Floor,
    Greatest,
    Lookup,
    Peak,
    Positive,
    Product,
    Table,
)
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ONE, ZERO, Linear, as_linear, total, weighted_sum
from sheetevolve.formulation.space import Floats
from sheetevolve.formulation.tangent import Values
from sheetevolve.solvers.cp_sat.model import IntegerModel

KINDS = frozenset({Row, Implication, Penalty, Balance, Greatest, Positive, Floor, Choice, Lookup})
KINDS |= {Table, Count, Peak, Product}
_LONGEST_WRITTEN_OUT = 200
"""A balance with more terms gets a variable."""


class Writer:
    def __init__(self, formulation: Formulation, known: Floats | None) -> None:
        """`known` is a candidate for the solver to start from."""
        self.model, self._formulation = IntegerModel(), formulation
        self._low, self._high = _bounds_with_rows(formulation)
        self._known = Values.at(formulation, np.empty(0) if known is None else known).values
        self._values: dict[int, Linear] = {}
        """Each variable of the formulation, in CP-SAT's."""
        self._edges = _edges_of(formulation)
        self._flags_of = cache(self._new_flags)
        self._lies_within = cache(self._new_test)
        for j in range(formulation.genes):
            self._values[j] = self.model.new_variable(self._low[j], self._high[j], self._known[j])
        for j, definition in formulation.definitions.items():
            self._values[j] = self._state(j, definition)
        self.goal = total([self._of(formulation.goal), *map(self._add, formulation.constraints)])

    def _of(self, linear: Linear) -> Linear:
        if (j := linear.sole_variable) is not None:
            return self._values[j]
        return weighted_sum([(ONE, linear.constant), *((self._values[j], w) for j, w in linear.terms.items())])

    def _add(self, row: Row) -> Linear:
        """Gives what the row adds to the goal."""
        model, expression = self.model, self._of(row.expression)
        if isinstance(row, Penalty):
            sides = (expression - row.high, row.low - expression)
            misses = [ZERO, *(side for side in sides if math.isfinite(side.constant))]
            return self._greatest(misses, 0.0, math.inf) * row.price
        low, high = model.span(expression)
        if low < row.low or high > row.high - row.margin:
            when = [model.literal(self._of(row.flag))] if isinstance(row, Implication) else []
            model.require(expression, row.low, row.high - row.margin, when)
        return ZERO

    def _state(self, j: int, definition: Definition) -> Linear:
        model, low, high, hint = self.model, self._low[j], self._high[j], self._known[j]
        if isinstance(definition, Count):
            flags = map(self._lies_within, definition.genes, definition.lows, definition.highs)
            return weighted_sum(zip(flags, definition.weights))
        if isinstance(definition, Table):
            return self._table(definition, low, high, hint)
        operands = [*map(self._of, definition.operands)]
        match definition, operands:
            case Balance(), [value]:
                return value if len(value.terms) <= _LONGEST_WRITTEN_OUT else model.single(value)
            case Greatest(), _:
                return self._greatest(operands, low, high)
            case Positive(), [tested]:
                return model.is_positive(tested)
            case Floor(), [value]:
                least, most = map(math.floor, model.span(value))
                result = model.new_amount(least, most, hint, 1)
                model.require(value - result, 0, 1 - 1 / model.common_scale([value]))
                return result
            case Choice(), [flag, chosen, otherwise]:
                result = self._one_of([chosen, otherwise], low, high, hint)
                model.require(result - chosen, 0, 0, [model.literal(flag)])
                model.require(result - otherwise, 0, 0, [~model.literal(flag)])
                return result
            case Lookup(), [position, *items]:
                return self._lookup(position, items, self._one_of(items, low, high, hint))
            case Product(), [a, b]:
                return self._product(model.single(a), model.single(b), hint)
            case Peak(), _:
                return self._peak(definition, operands, high, hint)
        raise TypeError(f"CP-SAT takes no {type(definition).__name__}")

    def _new_flags(self, j: int) -> list[Linear]:
        """One for each stretch of a gene's values between two of its edges."""
        model, edges, gene = self.model, self._edges[j], self._values[j]
        stretches = [(first, following - 1) for first, following in pairwise(edges)]
        if edges[-1] - edges[0] == len(stretches) == 2:
            return [edges[1] - gene, gene - edges[0]]
        flags = [model.new_variable(0, 1, first <= self._known[j] <= last) for first, last in stretches]
        model.add().exactly_one.literals.extend([*map(model.literal, flags)])
        least, most = (weighted_sum(zip(flags, ends)) for ends in zip(*stretches))
        model.require(gene - least, 0, 0 if least == most else math.inf)
        if least != most:
            model.require(most - gene, 0, math.inf)
        return flags

    def _new_test(self, j: int, low: float, high: float) -> Linear:
        """Whether a gene lies within a run."""
        flags, start, end = self._flags_of(j), bisect_left(self._edges[j], low), bisect_right(self._edges[j], high)
        inside, outside = flags[start:end], flags[:start] + flags[end:]
        return total(inside) if len(inside) <= len(outside) else 1 - total(outside)

    def _one_of(self, items: Sequence[Linear], low: float, high: float, hint: float) -> Linear:
        """A variable that can take the value of any of these, within the bounds."""
        lows, highs = zip(*map(self.model.span, items))
        return self.model.new_amount(max(low, min(lows)), min(high, max(highs)), hint, self.model.common_scale(items))

    def _greatest(self, items: list[Linear], low: float, high: float) -> Linear:
        model = self.model
        result = self._one_of(items, low, high, max(item.value(model.hints) for item in items))
        greatest, scale = model.add().lin_max, model.common_scale([*items, result])
        model.write(greatest.target, result, scale)
        for item in items:
            model.write(greatest.exprs.add(), item, scale)
        return result

    def _lookup(self, position: Linear, items: list[Linear], result: Linear) -> Linear:
        model = self.model
        position, items = model.single(position), [*map(model.single, items)]
        element, scale = model.add().element, model.common_scale([*items, result])
        model.write(element.linear_index, position)
        model.write(element.linear_target, result, scale)
        for item in items:
            model.write(element.exprs.add(), item, scale)
        return result

    def _product(self, a: Linear, b: Linear, hint: float) -> Linear:
        model = self.model
        corners, scales = np.outer(model.span(a), model.span(b)), [model.common_scale([x]) for x in (a, b)]
        result = model.new_amount(float(corners.min()), float(corners.max()), hint, math.prod(scales))
        product = model.add().int_prod
        model.write(product.target, result, math.prod(scales))
        for factor, scale in zip((a, b), scales):
            model.write(product.exprs.add(), factor, scale)
        return result

    def _table(self, table: Table, low: float, high: float, hint: float) -> Linear:
        """Whichever row is chosen, the value is its entry in the chosen column."""
        model, entries = self.model, table.entries
        rows, columns = (self._flags_of(min(operand.terms)) for operand in table.operands)
        result = model.new_amount(low, high, hint, model.scale_of(np.unique(entries).tolist()))
        for flag, row in zip(rows, entries.tolist()):
            value = weighted_sum(zip(columns, (entry - row[0] for entry in row))) + row[0]
            model.require(result - value, 0, 0, [model.literal(flag)])
        return result

    def _peak(self, peak: Peak, starts: list[Linear], high: float, hint: float) -> Linear:
        """Only as a value at or above the peak. A period whose base load is higher gets a task that fills the gap."""
        model, spans = self.model, [*map(self.model.span, starts)]
        first = min(0, *(round(low) for low, _ in spans))
        end = max(len(peak.base_loads), *(round(last) + duration for (_, last), duration in zip(spans, peak.durations)))
        base_loads, most = np.full(end - first, -np.inf), np.zeros(end - first)
        base_loads[-first : len(peak.base_loads) - first] = peak.base_loads
        for (low, last), duration, demand in zip(spans, peak.durations, peak.demands):
            most[round(low) - first : round(last) + duration - first] += demand
        usual = float(base_loads[most > 0].max(initial=-np.inf))
        # Where even the most that can run stays below `least`, any base load up to that says the same.
        base_loads = np.maximum(base_loads, np.minimum(usual, peak.least - most))
        least, floor = max(peak.least, float(np.max(peak.base_loads))), float(base_loads[most > 0].min())
        if math.isinf(floor):
            return as_linear(least)
        tasks = [*zip(starts, peak.durations, peak.demands)]
        extra = np.where(most > 0, base_loads - floor, 0.0)
        edges = np.flatnonzero(np.diff(extra, prepend=0.0, append=0.0)).tolist()
        tasks += [(as_linear(a + first), b - a, float(extra[a])) for a, b in pairwise(edges) if extra[a]]
        scale = model.scale_of([least, floor, *(demand for _, _, demand in tasks)])
        result = model.new_amount(least, min(high, max(least, float((base_loads + most).max()))), hint, scale)
        intervals = [self._interval(start, duration) for start, duration, _ in tasks]
        cumulative = model.add().cumulative
        cumulative.intervals.extend(intervals)
        model.write(cumulative.capacity, result - floor, scale)
        for _, _, demand in tasks:
            cumulative.demands.add().offset = round(demand * scale)
        return result

    def _interval(self, start: Linear, duration: int) -> int:
        interval = self.model.add().interval
        self.model.write(interval.start, start)
        self.model.write(interval.end, start + duration)
        interval.size.offset = duration
        return len(self.model.proto.constraints) - 1


def _edges_of(formulation: Formulation) -> dict[int, list[float]]:
    """For each gene that is counted or looked up, the values at which any such function of it starts a new step."""
    low, high, edges = formulation.variables.low, formulation.variables.high, defaultdict[int, set[float]](set)
    for definition in formulation.definitions.values():
        if isinstance(definition, Count):
            for j, first, last in zip(definition.genes, definition.lows, definition.highs):
                edges[j].update((first, last + 1))
        elif isinstance(definition, Table):
            for j in (min(operand.terms) for operand in definition.operands):
                edges[j].update(range(round(low[j]), round(high[j]) + 1))
    return {j: [low[j], *sorted(x for x in own if low[j] < x <= high[j]), high[j] + 1] for j, own in edges.items()}


def _bounds_with_rows(formulation: Formulation) -> tuple[list[float], list[float]]:
    """A row on one variable is known before that is stated. So a resource gets a fixed capacity."""
    low, high = [*formulation.variables.low], [*formulation.variables.high]
    for row in formulation.constraints:
        if type(row) is Row and len(row.expression.terms) == 1:
            [(j, weight)] = row.expression.terms.items()
            if abs(weight) == 1 and row.expression.constant % 1 == 0:  # or the bound would be rounded
                least, most = sorted((limit - row.expression.constant) * weight for limit in (row.low, row.high))
                low[j], high[j] = max(low[j], least), min(high[j], most)
    return low, high
