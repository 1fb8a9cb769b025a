"""The sum of the k greatest items is the least of k*t + SUM(MAX(item-t,0)) (Rockafellar and Uryasev, 2000)."""

import math

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.definitions import Balance, Definition, Tail
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ZERO, Linear, total
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.replacing import Defined, replace_kind


def _state(builder: Builder, y: Defined, tail: Tail) -> None:
    if y.is_pushed_down:
        threshold = builder.new_variable(-math.inf, math.inf)
        excesses = [builder.new_variable(0.0, math.inf) for _ in tail.operands]
        for item, excess in zip(tail.operands, excesses):
            builder.require(item - threshold - excess)
        builder.require(threshold * tail.count + total(excesses) - y.value)
    if y.is_pushed_up:
        flags = [builder.new_switch() for _ in tail.operands]
        builder.require_zero(total(flags) - tail.count)
        builder.require(y.value - total(builder.choice(flag, x, ZERO) for flag, x in zip(flags, tail.operands)))


def _with_items_written_out(formulation: Formulation) -> Formulation:
    """A scenario that is a sum of genes needs no variable of its own. With one, HiGHS probes it for seconds."""
    definitions = formulation.definitions
    items = {j for tail in definitions.values() if isinstance(tail, Tail) for x in tail.operands for j in x.terms}

    def for_definition(_: Builder, j: int, definition: Definition) -> Linear | None:
        is_plain = (
            j in items
            and type(definition) is Balance
            and all(k < formulation.genes for k in definitions[j].operands[0].terms)
        )
        return definition.operands[0] if is_plain else None

    return rewrite(formulation, for_definition) if items else formulation


def apply(formulation: Formulation, only_convex: bool = False) -> Formulation:
    return replace_kind(_with_items_written_out(formulation), Tail, _state, only_convex)


REDUCTION = Reduction(Stage.LISTS, {Tail}, apply)
