"""The flag of a test becomes a switch. A set-up by IF(x>0) needs one implication: no switch, no amount."""

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.definitions import Positive
from sheetevolve.formulation.formulation import Domain, Formulation
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.replacing import Defined, replace_kind


def _state(builder: Builder, y: Defined, positive: Positive) -> None:
    builder.domains[y.number], [tested] = Domain.INTEGER, positive.operands
    if y.is_pushed_down:
        builder.require(tested, 1 - y.value)
    if y.is_pushed_up:
        row = builder.below_zero(-tested)
        builder.require(row.expression, y.value, margin=row.margin)


def apply(formulation: Formulation) -> Formulation:
    return replace_kind(formulation, Positive, _state)


REDUCTION = Reduction(Stage.TESTS, {Positive}, apply)
