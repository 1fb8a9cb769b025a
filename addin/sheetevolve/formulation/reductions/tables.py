"""Counts, tables and lookups become sums over switches, one for each value of their position."""

from collections import Counter
from functools import cache

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.definitions import Balance, Count, Definition, Lookup, Table
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ZERO, Linear, total, variable, weighted_sum
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.replacing import Defined, replace_kind
from sheetevolve.formulation.space import Floats

_MOST_SWITCHES = 256
"""A gene with more values gets a test for each end of a run instead."""


def _of_pair(builder: Builder, y: Defined, rows: list[Linear], columns: list[Linear], entries: Floats) -> None:
    """Whichever row is chosen, the value reaches its entry in the chosen column."""
    for side in y.sides:
        edge = float(entries.min() if side > 0 else entries.max())
        for flag, reaches in zip(rows, (side * (entries - edge)).tolist()):
            if any(reaches):
                reached = weighted_sum([*zip(columns, reaches), (flag - 1, max(reaches))])
                builder.require(reached - (y.value - edge) * side)


def apply(formulation: Formulation) -> Formulation:
    @cache
    def flags_of(builder: Builder, position: Linear, count: int) -> list[Linear]:
        if count <= 2:
            return [1 - position, position][:count]
        flags = builder.one_of(count)
        builder.require_zero(weighted_sum(zip(flags, range(count))) - position)
        return flags

    def lies_within(builder: Builder, j: int, low: float, high: float) -> Linear:
        first, last = formulation.variables.low[j], formulation.variables.high[j]
        if last - first >= _MOST_SWITCHES:
            return builder.is_positive(variable(j) + 1 - low) - builder.is_positive(variable(j) - high)
        flags = flags_of(builder, variable(j) - first, round(last - first) + 1)
        return total(flags[max(round(low - first), 0) : max(round(high - first) + 1, 0)])

    def state(builder: Builder, y: Defined, definition: Definition) -> None:
        if isinstance(definition, Table):
            rows, columns = (flags_of(builder, *pair) for pair in zip(definition.operands, definition.entries.shape))
            _of_pair(builder, y, rows, columns, definition.entries)
            return
        if isinstance(definition, Count):
            runs = zip(definition.genes, definition.lows, definition.highs)
            value = weighted_sum(zip((lies_within(builder, *run) for run in runs), definition.weights))
        else:
            position, *items = definition.operands
            value = total(builder.choice(*pair, ZERO) for pair in zip(flags_of(builder, position, len(items)), items))
        builder.definitions[y.number] = Balance((value,))

    lone_counts = _read_once(formulation, Count)
    for kind in (x for x in (Count, Table, Lookup) if x in formulation.kinds):
        formulation = replace_kind(formulation, kind, state)
    if not lone_counts:
        return formulation
    # A variable of its own would hide from the solver that a row is a knapsack, or that the goal is whole.
    return rewrite(formulation, lambda _, j, x: x.operands[0] if j in lone_counts else None)


def _read_once(formulation: Formulation, kind: type) -> set[int]:
    operands = (operand for definition in formulation.definitions.values() for operand in definition.operands)
    expressions = (formulation.goal, *(row.expression for row in formulation.constraints), *operands)
    readers = Counter(j for linear in expressions for j in linear.terms)
    return {j for j, definition in formulation.definitions.items() if type(definition) is kind and readers[j] == 1}


REDUCTION = Reduction(Stage.LISTS, {Count, Table, Lookup}, apply)
