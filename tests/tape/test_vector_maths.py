"""Against mpmath, which computes with 40 digits."""

import math

import mpmath
import numba
import numpy as np
import pytest

from sheetevolve.tape import vector_maths

RNG = np.random.default_rng(0)
COUNT = 1500


def spread(low, high, signed=True):
    """Evenly in the logarithm, and evenly near 1."""
    sizes = np.concatenate((10 ** RNG.uniform(low, high, COUNT), RNG.uniform(0, 4, COUNT)))
    return sizes * RNG.choice((-1, 1), len(sizes)) if signed else sizes


def in_a_loop(function):
    @numba.njit(error_model="numpy")
    def loop(xs):
        results = np.empty(len(xs))
        for i in range(len(xs)):
            results[i] = function(xs[i])
        return results

    return loop


def ulps(found, exact):
    return float(abs(found - exact) / math.ulp(float(exact)))


@pytest.mark.parametrize(
    ("name", "exact", "xs"),
    [
        ("exp", mpmath.exp, np.append(spread(-20, 2.85), [-745, -740, 709.7])),
        ("ln", mpmath.log, np.append(spread(-320, 308, signed=False), 1 + spread(-15, -1)[:COUNT])),
        ("sin", mpmath.sin, np.append(spread(-20, 8.1), np.pi * np.arange(1, 200))),
        ("cos", mpmath.cos, np.append(spread(-20, 8.1), np.pi * np.arange(0.5, 200))),
        ("tanh", mpmath.tanh, spread(-20, 3)),
        ("normal_cdf", mpmath.ncdf, spread(-10, 1.58)),
    ],
)
def test_within_two_units_in_the_last_place(name, exact, xs):
    function = getattr(vector_maths, name)
    loop = in_a_loop(function)
    found = loop(xs).tolist()
    with mpmath.workdps(40):
        assert max(ulps(y, exact(mpmath.mpf(x))) for x, y in zip(xs.tolist(), found)) <= 2
    assert found == [*map(function, xs.tolist())], "a lane of a vector must equal the number computed alone"
    assert np.isnan(loop(np.array([np.nan, np.inf, -np.inf]))).all()


def test_powers_too():
    bases = np.append(spread(-300, 300, signed=False), 1 + spread(-12, -0.4)[:COUNT])
    exponents = RNG.uniform(-700, 700, len(bases)) * RNG.choice((1, 1e-2), len(bases)) / np.log(bases)
    with mpmath.workdps(40):
        pairs = zip(bases.tolist(), exponents.tolist())
        assert max(ulps(vector_maths.power(x, y), mpmath.power(x, y)) for x, y in pairs) <= 2


def test_exact_values_and_overflow():
    maths = vector_maths
    assert [maths.exp(0.0), maths.ln(1.0), maths.cos(0.0), maths.sin(0.0), maths.power(4.0, 1.5)] == [1, 0, 1, 0, 8]
    assert [maths.exp(710.0), maths.exp(-800.0), maths.tanh(99.0), maths.normal_cdf(0.0)] == [math.inf, 0, 1, 0.5]
    assert [maths.power(10.0, 400.5), maths.power(10.0, -1e300)] == [math.inf, 0] and math.isnan(maths.ln(0.0))
