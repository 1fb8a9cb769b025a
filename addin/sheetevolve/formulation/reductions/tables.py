"""Tables and lookups become sums over switches, one for each value of their position."""

from functools import cache

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.definitions import Balance, Definition, Lookup, Table
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ZERO, Linear, total, weighted_sum
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.replacing import Defined, replace_kind
from sheetevolve.formulation.space import Floats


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
        if count == 2:
            return [1 - position, position]
        flags = builder.one_of(count)
        builder.require_zero(weighted_sum(zip(flags, range(count))) - position)
        return flags

    def state(builder: Builder, y: Defined, definition: Definition) -> None:
        if isinstance(definition, Table):
            flags = [flags_of(builder, *pair) for pair in zip(definition.operands, definition.entries.shape)]
            if len(flags) == 2:
                _of_pair(builder, y, flags[0], flags[1], definition.entries)
                return
            value = weighted_sum(zip(flags[0], definition.entries.tolist()))
        else:
            position, *items = definition.operands
            value = total(builder.choice(*pair, ZERO) for pair in zip(flags_of(builder, position, len(items)), items))
        builder.definitions[y.number] = Balance((value,))

    for kind in (x for x in (Table, Lookup) if x in formulation.kinds):
        formulation = replace_kind(formulation, kind, state)
    return formulation


REDUCTION = Reduction(Stage.LISTS, {Table, Lookup}, apply)
