"""A formulation without the curved terms of its goal, such as a measure of fairness beside a roster's costs."""

from dataclasses import replace

from sheetevolve.formulation.builder import rewrite
from sheetevolve.formulation.definitions import Curve, Product
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear


def without_curved_terms(formulation: Formulation) -> Formulation | None:
    """It has the same feasible candidates, but proves nothing. None if a constraint is curved too."""
    curved, span = set[int](), formulation.variables.span
    for j, x in formulation.definitions.items():
        is_a_curve = isinstance(x, Curve) or (isinstance(x, Product) and (0, 1) not in map(span, x.operands))
        if is_a_curve or any(not curved.isdisjoint(operand.terms) for operand in x.operands):
            curved.add(j)
    if any(not curved.isdisjoint(row.expression.terms) for row in formulation.constraints):
        return None
    goal = Linear({j: weight for j, weight in formulation.goal.terms.items() if j not in curved})
    return rewrite(replace(formulation, goal=goal, root=None))
