"""EXP, LN, powers, SIN, COS, TANH and the normal distribution, within 2 units in the last place.

The C library takes one number at a time. These have no branches or calls, so LLVM spreads a loop over them
across the lanes of AVX2, AVX-512 or NEON. They use only operations that IEEE 754 defines exactly, so every
processor gives the same bits. A name that ends in `_low` is the rounding error of the number beside it.

An argument that is not finite, or is outside the domain, gives NaN. Numba's cache does not notice edits to
this file: touch the kernels that call it.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from sheetevolve.jit import jit

_inline = jit(_nrt=False, forceinline=True)

_ROUNDER = 1.5 * 2.0**52
"""Adding it rounds to a whole number, and leaves that number in the lowest bits."""
_LN2, _LN2_LOW = 0.6931471805599453, 2.3190468138462996e-17
_HALF_PI, _HALF_PI_LOW, _HALF_PI_LOWER = 1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33
_TWO_THIRDS_LOW = 3.700743415417188e-17
_LARGEST_ANGLE = 2.0**27  # Excel's limit

# Taylor series, highest power first.
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, 1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(25, 4, -2))
_SIN_SERIES = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(17, 2, -2))
_COS_SERIES = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(16, 3, -2))
# A Chebyshev fit, by mpmath, of (a + 0.8) exp(a^2 / 2) Q(a) in t = (a - 4) / (a + 4), for a from 0 to 39.
_TAIL_FIT = (
    *(-2.86026165941043e-10, -1.417271941988417e-09, -7.164571771884072e-10, 8.924771127793085e-09),
    *(1.694631636331107e-08, -2.6128721113754254e-08, -1.1300238593656877e-07, 1.5741422174676333e-08),
    *(5.71498638772279e-07, 3.6101289257717517e-07, -2.7457742137184296e-06, -3.2654028657811366e-06),
    *(1.4487834622332604e-05, 2.032349388444117e-05, -9.35829202858479e-05, -8.531923272436386e-05),
    *(0.0007323339692437115, -0.0004133858728716475, -0.005103891007025921, 0.019634516576372905),
    *(-0.03837079824930521, 0.04294184552109032, -0.010876216343428042, -0.06262393301683467),
)
_TAIL_CONSTANT, _TAIL_CONSTANT_LOW = 0.4531710782494509, -9.367507799256374e-18


@intrinsic  # type: ignore[untyped-decorator]
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return types.float64(*[types.float64] * 3), lambda _, builder, __, values: builder.fma(*values)


@_inline
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    result = coefficients[0]
    for coefficient in coefficients[1:]:
        result = _fma(result, x, coefficient)
    return result


@_inline
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """A sum and its rounding error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@_inline
def _two_to(whole: float) -> float:
    return float(np.int64((np.float64(whole + (_ROUNDER + 1023)).view(np.int64)) << 52).view(np.float64))


@_inline
def _times_two_to(x: float, whole: float) -> float:
    """In two steps, because the power alone may overflow or underflow."""
    half = np.floor(whole * 0.5)
    return x * _two_to(half) * _two_to(whole - half)


@_inline
def _exp_parts(x: float, x_low: float) -> tuple[float, float, float]:
    """k, r and r_low such that exp(x) is 2^k (1 + r + r_low): the reduction of Cody and Waite."""
    x = -760.0 if x < -760.0 else 712.0 if x > 712.0 else x
    k = np.rint(x * (1 / _LN2))
    r, r_low = _fma(k, -_LN2, x), _fma(k, -_LN2_LOW, x_low)
    rest = r * r * _polynomial(_EXP_SERIES, r)
    return k, r, _fma(r_low, 1.0 + (r + rest), rest)


@_inline
def _exp_of_sum(x: float, x_low: float) -> float:
    k, r, r_low = _exp_parts(x, x_low)
    return _times_two_to(1.0 + (r + r_low), k)


@_inline
def exp(x: float) -> float:
    return _exp_of_sum(x, x - x)


@_inline
def _split(x: float) -> tuple[float, float]:
    """k and f such that x is 2^k (1 + f), with 1 + f between the roots of 1/2 and 2."""
    is_tiny = x < 2.0**-1000
    bits = np.float64(x * 2.0**100 if is_tiny else x).view(np.int64) + (0x3FF0000000000000 - 0x3FE6A09E667F3BCD)
    k = np.int64((bits >> 52) & 0x7FF | 0x4330000000000000).view(np.float64) - (2.0**52 + 1023)
    f = np.int64((bits & 0x000FFFFFFFFFFFFF) + 0x3FE6A09E667F3BCD).view(np.float64) - 1.0
    return float(k - 100.0 if is_tiny else k), float(f)


@_inline
def ln(x: float) -> float:
    """By ln(1 + f) = 2 atanh(s), where s = f / (2 + f)."""
    k, f = _split(x)
    s = f / (2.0 + f)
    square, half_square = s * s, 0.5 * f * f
    series = square * _fma(square, _polynomial(_ATANH_SERIES, square), 2 / 3)
    result = _fma(k, _LN2, f - (half_square - _fma(s, half_square + series, k * _LN2_LOW)))
    return result + (x - x) if x > 0 else math.nan


@_inline
def power(x: float, y: float) -> float:
    """For x above 0. The logarithm is carried in two numbers, because y multiplies its error."""
    k, f = _split(x)
    divisor = 2.0 + f
    inverse = 1.0 / divisor
    s = f * inverse
    s_low = _fma(-s, (2.0 - divisor) + f, _fma(-s, divisor, f)) * inverse
    square = s * s
    cube = square * s
    cube_low = _fma(square, s, -cube) + _fma(_fma(s, s, -square), s, 3.0 * square * s_low)
    factor, factor_low = _two_sum(2 / 3, square * _polynomial(_ATANH_SERIES, square))
    term = cube * factor
    term_low = _fma(cube, factor, -term) + _fma(cube_low, factor, cube * (factor_low + _TWO_THIRDS_LOW))
    near, near_low = _two_sum(2.0 * s, term)
    whole = k * _LN2
    log, log_low = _two_sum(whole, near)
    log_low += (near_low + _fma(2.0, s_low, term_low)) + _fma(k, _LN2_LOW, _fma(k, _LN2, -whole))
    product = y * log
    product_low = _fma(y, log_low, _fma(y, log, -product)) if abs(product) < 800.0 else 0.0
    return _exp_of_sum(product, product_low) + ((x - x) + (y - y)) if x > 0 else math.nan


@_inline
def _sine(x: float, quarter_turns: float) -> float:
    """Of x plus so many quarter turns."""
    k = np.rint(x * (1 / _HALF_PI))
    correction = k * -_HALF_PI_LOW
    r, r_low = _two_sum(_fma(k, -_HALF_PI, x), correction)
    r_low += _fma(k, -_HALF_PI_LOWER, _fma(k, -_HALF_PI_LOW, -correction))
    square = r * r
    half = 0.5 * square
    sine = r + _fma(r * square, _polynomial(_SIN_SERIES, square), _fma(-half, r_low, r_low))
    rough = 1.0 - half
    cosine = rough + (((1.0 - rough) - half) + _fma(square * square, _polynomial(_COS_SERIES, square), -r * r_low))
    quadrant = np.float64(k + quarter_turns + _ROUNDER).view(np.int64)
    result = cosine if quadrant & 1 else sine
    return (-result if quadrant & 2 else result) if abs(x) < _LARGEST_ANGLE else math.nan


@_inline
def sin(x: float) -> float:
    return _sine(x, 0.0)


@_inline
def cos(x: float) -> float:
    return _sine(x, 1.0)


@_inline
def tanh(x: float) -> float:
    """As e / (e + 2), where e = exp(2x) - 1."""
    size = abs(x)
    k, r, r_low = _exp_parts(2.0 * (size if size < 20.0 else 20.0), 0.0)
    scale = _two_to(k)
    rough, rough_low = _two_sum(scale - 1.0, scale * r)
    e, e_low = _two_sum(rough, _fma(scale, r_low, rough_low))
    divisor, divisor_low = _two_sum(e, 2.0)
    inverse = 1.0 / divisor
    quotient = e * inverse
    result = _fma(_fma(-quotient, divisor_low + e_low, _fma(-quotient, divisor, e) + e_low), inverse, quotient)
    return math.copysign(result, x) + (x - x)


@_inline
def normal_cdf(x: float) -> float:
    """From the tail Q(|x|), which is exp(-x^2 / 2) times a function that a polynomial fits well."""
    a = abs(x) if abs(x) < 39.0 else 39.0
    t = _fma(2.0, a / (a + 4.0), -1.0)
    fit, fit_low = _two_sum(_TAIL_CONSTANT, _fma(t, _polynomial(_TAIL_FIT, t), _TAIL_CONSTANT_LOW))
    divisor, divisor_low = _two_sum(a, 0.8)
    inverse = 1.0 / divisor
    ratio = fit * inverse
    ratio_low = _fma(-ratio, divisor_low, _fma(-ratio, divisor, fit) + fit_low) * inverse
    square = a * a
    k, r, r_low = _exp_parts(-0.5 * square, -0.5 * _fma(a, a, -square))
    growth = r + r_low
    tail = _times_two_to(ratio + _fma(ratio, growth, _fma(ratio_low, growth, ratio_low)), k)
    return (tail if x < 0 else 1.0 - tail) + (x - x)
