"""A MAX becomes a row for each item. Only if something pushes it up do switches choose the item that it equals."""

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.definitions import Greatest
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import total
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.replacing import Defined, replace_kind


def _state(builder: Builder, y: Defined, greatest: Greatest) -> None:
    items, low, high = greatest.operands, builder.low[y.number], builder.high[y.number]
    if y.is_pushed_down:
        for item in items:
            if item.terms or item.constant > low:
                builder.require(item - y.value)
    if not y.is_pushed_up:
        return
    if high - low == 1 and all(builder.is_whole(item) and builder.span(item)[0] >= low for item in items):
        builder.require(y.value - low - total(item - low for item in items))  # an OR of flags
    elif len(items) == 2:
        takes_first = builder.new_switch()
        for flag, taken, other in ((takes_first, *items), (1 - takes_first, *items[::-1])):
            builder.require(y.value - taken, flag, most_excess=builder.span(other - taken)[1])
    else:
        flags = builder.one_of(len(items))
        for flag, item in zip(flags, items):
            builder.require(y.value - item, flag)


def apply(formulation: Formulation, only_convex: bool = False) -> Formulation:
    return replace_kind(formulation, Greatest, _state, only_convex)


REDUCTION = Reduction(Stage.KINKS, {Greatest}, apply)
