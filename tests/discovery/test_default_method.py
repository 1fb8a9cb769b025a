import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import sheetevolve
from benchmarks.discovery_seeds import POLYNOM, polynom, terms
from benchmarks.laws import Law
from sheetevolve.discovery.algebra import simplify
from sheetevolve.discovery.features import Feature, Inputs
from sheetevolve.discovery.kernel import Symbol, ramped
from sheetevolve.discovery.printing import readable, sympy_text
from sheetevolve.discovery.tree import FUNCTIONS, tokens, unflatten
from sheetevolve.errors import CellError
from sheetevolve.output.stops import stop_reason
from tests.lowering.scratch import by_ironcalc
from workbooks.polynom import observations

RNG = np.random.default_rng(0)
X = np.arange(-10, 11) / 10


def inputs_called(names):
    return Inputs(tuple(names), ("",) * len(names), tuple(map(Feature, range(len(names)))))


@pytest.mark.parametrize(
    ("inputs", "law", "formula"),
    [
        (X, lambda x: x**2 + x + 1, "x^2+x+1"),
        (X, lambda x: (1 + x) ** 3, "(x+1)^3"),
        (np.linspace(-1, 0.97, 200), lambda x: x**5 + x**4 + x**3 + x**2 + x, "x^5+x^4+x^3+x^2+x"),
        (observations(1), polynom, POLYNOM),
        (RNG.uniform(1, 5, (60, 3)), lambda x: 0.25 * x[:, 0] * x[:, 1] / x[:, 2] ** 2, "0.25*a*b/c^2"),
        (RNG.uniform(0, 2, 40), lambda x: np.log(x + 1) + np.log(x**2 + 1), "LN(x^2+1)+LN(x+1)"),
    ],
)
def test_an_exact_law_comes_back_clean_and_ends_the_search(inputs, law, formula):
    found = sheetevolve.discover(inputs, law(inputs), names="abcde"[: inputs.shape[1]] if inputs.ndim > 1 else None)
    assert (found.formula, found.exact, stop_reason(found.conclusion)) == (formula, True, "a formula fits exactly")


@pytest.mark.parametrize("sample", range(4))
@pytest.mark.parametrize(
    ("law", "formula"),
    [
        (lambda x: np.log(x + 1) + np.log(x**2 + 1), "LN(x^2+1)+LN(x+1)"),
        (lambda x: np.sin(x**2) * np.cos(x) - 1, "SIN(x^2)*COS(x)-1"),
    ],
)
def test_rounding_does_not_choose_among_ways_to_write_one_law(law, formula, sample):
    x = np.random.default_rng(sample).uniform(0, 2, 40)
    assert sheetevolve.discover(x, law(x)).formula == formula


def test_noise_leaves_polynoms_terms():
    y = polynom(inputs := observations(1))
    found = sheetevolve.discover(
        inputs, y * (1 + 0.01 * np.random.default_rng(1).standard_normal(50)), names="abcde", generations=5
    )
    assert terms(found.expression) == terms(POLYNOM) and found.beats_line
    assert found.accuracy.held_out_rmse == pytest.approx(found.front[-1].held_out_rmse, rel=1)


def test_a_noisy_line_is_said_to_be_one():
    x = np.linspace(0, 10, 80)
    assert not sheetevolve.discover(
        x, 2 * x + 1 + np.random.default_rng(2).normal(0, 0.5, 80), generations=5
    ).beats_line


def test_an_inexact_formula_has_no_pole_between_the_rows():
    x = np.concatenate((np.linspace(0, 0.9, 20), np.linspace(1.1, 2, 20)))
    found = sheetevolve.discover(x, 1 / (x - 1) + np.random.default_rng(3).normal(0, 0.05, 40), generations=5)
    assert np.abs(found.predict(np.linspace(0, 2, 200_001))).max() < 1e3


def test_only_the_chosen_functions_are_used():
    x = np.linspace(0.1, 3, 40)
    found = sheetevolve.discover(x, np.exp(x) * np.sin(x), functions="+ - *", generations=3)
    assert {node.symbol for node in found.tree.nodes()} <= {
        Symbol.CONSTANT,
        Symbol.INPUT,
        Symbol.ADD,
        Symbol.SUBTRACT,
        Symbol.MULTIPLY,
    }
    assert found.accuracy.held_out_r2 > 0.99


ALL = frozenset({*FUNCTIONS.values(), Symbol.SAFE_DIVIDE})


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_simplifying_and_printing_keep_a_trees_values(seed):
    tree = unflatten(ramped(2, 3, 3, tokens({*ALL, Symbol.SQUARE} - {Symbol.POWER}), 2, np.array([-3.0, 3.0]), seed)[1])
    points = np.random.default_rng(seed).uniform(-2, 2, (2, 4))
    plain = simplify(tree, ALL)
    sound = np.abs(tree(points)) < 1e6
    if not any(node.symbol is Symbol.SAFE_DIVIDE for node in tree.nodes()):  # which turns any error into 1
        np.testing.assert_allclose(plain(points)[sound], tree(points)[sound], rtol=1e-6, atol=1e-9)
        for point, value in zip(points.T[sound], plain(points)[sound]):
            assert complex(
                sympy.sympify(sympy_text(plain, inputs_called("xy"))).subs(zip("xy", point))
            ) == pytest.approx(value, rel=1e-6, abs=1e-9)
    if {Symbol.ASIN, Symbol.ACOS} & (
        symbols := {node.symbol for node in tree.nodes()}
    ) and Symbol.SAFE_DIVIDE in symbols:
        return  # IronCalc's IFERROR does not catch ASIN(2)
    for theirs, ours in zip(by_ironcalc(readable(plain, inputs_called(["A1", "A2"])), *points.T), plain(points)):
        assert np.isnan(ours) or (isinstance(theirs, CellError) is False and theirs == pytest.approx(ours, rel=1e-6))


@pytest.mark.parametrize(
    "law",
    [
        "a*b*tanh(c*d/(a*e))",
        "a*b/sqrt((c-d)**2+e**2)",
        "a*b**2/(exp(0.37*c*d/e)-1)",
        "atan(a*b/(c*d))",
    ],
)
def test_groups_of_variables_are_found_with_no_units(law):
    inputs, values = Law("", law, "").sample(np.random.default_rng(0), 400)
    assert sheetevolve.discover(inputs, values, generations=5).exact
