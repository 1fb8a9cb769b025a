"""A goal that counts things in use is level almost everywhere. A part gets a slope towards the next step down."""

from dataclasses import replace

from sheetevolve.formulation.definitions import Positive
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import total
from sheetevolve.formulation.space import Floats
from sheetevolve.formulation.tangent import Values
from sheetevolve.search.methods.neighbourhoods.parameters import PARAMETERS


def guided(part: Formulation, x: Floats) -> Formulation:
    """Each amount that is paid for as soon as it is above 0 is charged the more, the less of it is left.

    That empties what is nearly empty (the reweighting of Candès, Wakin and Boyd, 2008).
    """
    tests = [(test, weight) for j, weight in part.goal.terms.items() if isinstance(test := part.definitions.get(j), Positive)]
    values = Values.at(part, x).values if tests else []
    amounts = [(test.operands[0], weight) for test, weight in tests if weight > 0]
    slopes = [amount * (weight * PARAMETERS.guide / left) for amount, weight in amounts if (left := amount.value(values)) > 0]
    return replace(part, goal=total([part.goal, *slopes]))
