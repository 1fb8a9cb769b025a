"""A median or a percentile is a level that only so many items may pass. Each item gets a switch that lets it."""

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.definitions import Ranked
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import total
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.replacing import Defined, replace_kind


def _state(builder: Builder, y: Defined, ranked: Ranked) -> None:
    for side in y.sides:
        may_pass = [builder.new_switch() for _ in ranked.operands]
        builder.require(total(may_pass) - (len(may_pass) - 1 - ranked.rank if side > 0 else ranked.rank))
        for flag, item in zip(may_pass, ranked.operands):
            builder.require((item - y.value) * side, 1 - flag)


def apply(formulation: Formulation) -> Formulation:
    return replace_kind(formulation, Ranked, _state)


REDUCTION = Reduction(Stage.LISTS, {Ranked}, apply)
