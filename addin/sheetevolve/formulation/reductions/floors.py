"""INT and its kin become a whole number that lies at most 1 below its operand."""

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.definitions import Floor
from sheetevolve.formulation.formulation import Domain, Formulation
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.replacing import Defined, replace_kind


def _state(builder: Builder, y: Defined, floor: Floor) -> None:
    builder.domains[y.number], [operand] = Domain.INTEGER, floor.operands
    if y.is_pushed_up:
        builder.require(y.value - operand)
    if y.is_pushed_down:
        builder.constraints.append(builder.below_zero(operand - y.value - 1))


def apply(formulation: Formulation) -> Formulation:
    return replace_kind(formulation, Floor, _state)


REDUCTION = Reduction(Stage.TESTS, {Floor}, apply)
