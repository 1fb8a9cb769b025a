"""An IF becomes an implication for each branch (McCormick, 1976)."""

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.definitions import Choice
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ONE
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.replacing import Defined, replace_kind


def _state(builder: Builder, y: Defined, choice: Choice) -> None:
    flag, chosen, otherwise = choice.operands
    for side in y.sides:
        for is_taken, branch, other in ((flag, chosen, otherwise), (1 - flag, otherwise, chosen)):
            most_excess = builder.span((branch - other) * side)[1]
            builder.require((branch - y.value) * side, is_taken if most_excess > 0 else ONE, most_excess)


def apply(formulation: Formulation) -> Formulation:
    return replace_kind(formulation, Choice, _state)


REDUCTION = Reduction(Stage.CHOICES, {Choice}, apply)
