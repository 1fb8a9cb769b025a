"""A formulation's values at one candidate, and its linear approximation there."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.definitions import Balance, Greatest
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear, weighted_sum
from sheetevolve.formulation.pushes import pushes_of
from sheetevolve.formulation.space import Floats


class Values(NamedTuple):
    """Each list has an item for every variable."""

    values: list[float]
    operands: dict[int, list[float]]
    """Of each definition."""

    @classmethod
    def at(cls, formulation: Formulation, genes: Floats) -> "Values":
        """`genes` may go on into other variables. Any that it leaves out, and that has no definition, is near 0."""
        variables = formulation.variables
        values = [min(max(0.0, low), high) for low, high in zip(variables.low, variables.high)]
        values[: len(genes)] = genes.tolist()
        operands = {}
        for j, definition in formulation.definitions.items():
            operands[j] = [operand.value(values) for operand in definition.operands]
            values[j] = definition.value(operands[j])
        return cls(values, operands)


def size_of(linear: Linear, sizes: list[float]) -> float:
    """Its largest term."""
    return max([abs(linear.constant), *(abs(weight) * sizes[j] for j, weight in linear.terms.items())])


def term_sizes(formulation: Formulation, at: Values) -> list[float]:
    """For each variable, the largest term that went into it. A balance of 0 may have large ones."""
    sizes = [*map(abs, at.values)]
    for j, definition in formulation.definitions.items():
        if isinstance(definition, Balance | Greatest):
            places = definition.slopes(at.operands[j])
            sizes[j] = max(size_of(definition.operands[place], sizes) for place in places)
    return sizes


def tangent(formulation: Formulation, at: Values, keeps: tuple[type, ...]) -> Formulation | None:
    """Each definition is replaced by its tangent. None if a value or a derivative is not finite.

    A convex kink of the kinds in `keeps` stays as it is if nothing pushes it up, because an optimum often lies just
    on it. For a convex formulation, the tangent's optimum is a bound.
    """
    up = set() if formulation.kinds.isdisjoint(keeps) else pushes_of(formulation).up
    definitions = dict(formulation.definitions)
    for j, definition in formulation.definitions.items():
        if type(definition) is Balance or (isinstance(definition, keeps) and j not in up):
            continue
        slopes = definition.slopes(at.operands[j])
        rise = weighted_sum((definition.operands[place].varying, slope) for place, slope in slopes.items())
        if not math.isfinite(constant := at.values[j] - rise.value(at.values)):
            return None
        definitions[j] = Balance((Linear(rise.terms, constant),))
    # A tangent may leave the interval of its curve, so only the genes keep their bounds.
    low, high = (np.array(x[: formulation.genes]) for x in (formulation.variables.low, formulation.variables.high))
    return replace(formulation, definitions=definitions).with_gene_bounds(low, high).without_branching()
