"""Every function, with errors, blanks and texts in each argument. It may fail or be refused, but never raise."""

import random
from contextlib import suppress

import numpy as np
import pytest

from sheetevolve.calculation.baseline import establish_baseline, witnessed
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.lowering.columns import full_values
from sheetevolve.lowering.failures import NotCompilable
from sheetevolve.lowering.registry import FUNCTIONS
from tests.lowering.scratch import HOME, INPUTS, lower, scratch_book

# A1:A3 evolve. B holds numbers and C texts. D1:D5 hold TRUE, a text, #N/A, a blank and a number. E is empty.
ORDINARY = ["1", "2", "0.5", "B1", "A1", "A1:A3", "B1:B3", "A1:A3>0", "A1:B3", "TRUE"]
ERRORS = ["D3", "1/0", "1/A1", "D2:D4", "1/A1:A3", "1/(B1:B3-20)", "IF(A1>0,D3,B1)", "OFFSET(B1,A1-1,0,3)"]
BLANKS = ["", "E1", "E1:E3", "E:E", "IF(A1>0,E1,B1)", "INDEX(D1:D5,A1+3)", "OFFSET(E1,0,0,A1+1)"]
TEXTS = ["C1", '""', '"3"', "C1:C3", '{"a",1}', 'IF(A1>0,"a",2)', "D1:D5", "IF(A1>0,C1:C3,B1:B3)"]
ODD = [*ERRORS, *BLANKS, *TEXTS]
LAMBDAS = ["LAMBDA(x,x)", "LAMBDA(x,y,x+y)"]
POINTS = np.array([[0.0, 2.0, 1.0], [1.0, 0.0, 3.0]])


def calls(name, rng, samples=2):
    """Errors, blanks and texts in each place, beside arguments that are mostly ordinary."""
    function = FUNCTIONS[name]
    most = len(function.parameters) + 2 * function.repeats
    others = ORDINARY * 6 + ODD + (LAMBDAS * 20 if function.category == "lambdas" else [])
    for place in range(most):
        for odd in (x for kind in (ERRORS, BLANKS, TEXTS) for x in rng.sample(kind, samples)):
            arguments = rng.choices(others, k=rng.randint(max(place + 1, function.required), most))
            arguments[place] = odd
            yield f"{name}({','.join(arguments)})" if name else f"LAMBDA(x,x+1)({','.join(arguments)})"


def calculate(formula, is_array):
    """As a saved value is worked out and witnessed, and then compiled."""
    resolver = scratch_book(formula, array=is_array)
    known, dependencies = dict(zip(INPUTS, POINTS[0].tolist())), Dependencies(resolver, ())
    witnessed(resolver, dependencies, establish_baseline(resolver, dependencies, [HOME], known), known)
    with suppress(NotCompilable):
        full_values([lower(formula, array=is_array)], POINTS)


@pytest.mark.parametrize("category", sorted({function.category for function in FUNCTIONS.values()}))
def test_no_function_raises(category):
    raised = {}
    for name in (name for name, function in FUNCTIONS.items() if function.category == category):
        rng = random.Random(name)
        for formula in calls(name, rng):
            try:
                calculate(formula, is_array=rng.random() < 0.7)
            except Exception as error:
                raised[formula] = repr(error)
    assert raised == {}
