"""A product is linear if one factor is made of a few flags: each flag chooses between the other factor and 0."""

import math

from sheetevolve.formulation.builder import Builder
from sheetevolve.formulation.definitions import Balance, Product
from sheetevolve.formulation.formulation import Formulation, Variables
from sheetevolve.formulation.linear import ZERO, Linear, variable, weighted_sum
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.replacing import Defined, replace_kind

_MOST_FLAGS = 4
"""With more, a global solver does better on the product itself."""


def _factor_of_flags(variables: Variables, product: Product) -> tuple[Linear, Linear] | None:
    """That factor first."""
    for factor, other in sorted((product.operands, product.operands[::-1]), key=lambda pair: len(pair[0].terms)):
        has_two_values = (variables.domains[j] and variables.high[j] - variables.low[j] <= 1 for j in factor.terms)
        if len(factor.terms) <= _MOST_FLAGS and all(has_two_values):
            return factor, other
    return None


def _state(builder: Builder, y: Defined, product: Product) -> None:
    factor, other = _factor_of_flags(builder.variables, product) or product.operands
    lows = {j: math.ceil(builder.low[j]) for j in factor.terms}
    parts = [(builder.choice(variable(j) - lows[j], other, ZERO), weight) for j, weight in factor.terms.items()]
    at_least = factor.constant + sum(weight * lows[j] for j, weight in factor.terms.items())
    builder.definitions[y.number] = Balance((weighted_sum([(other, at_least), *parts]),))


def removes(formulation: Formulation) -> bool:
    products = (x for x in formulation.definitions.values() if isinstance(x, Product))
    return all(_factor_of_flags(formulation.variables, product) for product in products)


def apply(formulation: Formulation) -> Formulation:
    return replace_kind(formulation, Product, _state)


REDUCTION = Reduction(Stage.LISTS, {Product}, apply, removes)
