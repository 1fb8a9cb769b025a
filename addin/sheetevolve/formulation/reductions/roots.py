"""A standard deviation is least where the variance is, whose shape a solver can see."""

from dataclasses import replace

from sheetevolve.formulation.builder import rewrite
from sheetevolve.formulation.constraints import Penalty
from sheetevolve.formulation.definitions import Curve
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.graph.primitives import Op


def apply(formulation: Formulation) -> Formulation:
    goal = formulation.goal
    if len(goal.terms) != 1 or Penalty in formulation.kinds:
        return formulation
    [(j, weight)] = goal.terms.items()
    root = formulation.definitions.get(j)
    if not isinstance(root, Curve) or root.op is not Op.SQRT or weight < 0:
        return formulation
    return rewrite(replace(formulation, goal=root.operands[0], root=Linear({0: weight}, goal.constant)))


REDUCTION = Reduction(Stage.SHAPES, {Curve}, apply)
