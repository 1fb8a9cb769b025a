"""Maths and trigonometry."""

import math
from collections.abc import Callable
from functools import partial, reduce

from sheetevolve.errors import CellError
from sheetevolve.graph.intervals import interval, is_whole
from sheetevolve.graph.nodes import ONE, ZERO, Node, floor, greatest, make, node, require, truncate, where
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.special import exp, ln, special, sqrt
from sheetevolve.lowering.operands import Array
from sheetevolve.lowering.registry import Strict, doubting, function, refuse
from sheetevolve.lowering.scalar import BLANK, NUMBER

TEN = node(10)


@function("ABS")
def absolute(x: Node) -> Node:
    return abs(x)


@function("SIGN")
def sign(x: Node) -> Node:
    return (x > 0) - (x < 0)


@function("SQRTPI")
def root_of_pi_times(x: Strict) -> Node:
    return sqrt(x * math.pi)


@function("LOG")
def logarithm(x: Node, base: Node = TEN) -> Node:
    return ln(x) / ln(base)


@function("LOG10")
def common_logarithm(x: Node) -> Node:
    return logarithm(x)


@function("POWER")
def power(base: Node, exponent: Node) -> Node:
    return base**exponent


@function("PI")
def pi() -> Node:
    return node(math.pi)


_LARGEST_QUOTIENT = 1_125_900_000_000


@function("MOD")
def remainder(x: Node, divisor: Node) -> Node:
    """Takes the divisor's sign."""
    quotient = x / divisor
    result = x - divisor * floor(quotient)
    is_small = max(map(abs, interval(quotient))) < _LARGEST_QUOTIENT
    if is_small and not result.fixed and (divisor.number or 0) > 0 and is_whole(result):
        result.interval = 0.0, divisor.value - 1
    return result if is_small else require(abs(quotient) < _LARGEST_QUOTIENT, result)


@function("QUOTIENT")
def quotient(x: Strict, divisor: Strict) -> Node:
    return truncate(x / divisor)


def _whole_numbers(given: tuple[Array, ...]) -> list[Node]:
    """An argument that is one empty cell is left out."""
    arrays = [x for x in given if x is None or x.count > 1 or x.at(0, 0).kinds != BLANK]
    if not arrays or any(x is None or any(item.kinds != NUMBER for item in x.every_item()) for x in arrays):
        refuse("on anything but numbers")
    items = [item.data for array in arrays for item in array.every_item()]
    return [require((x >= 0) & (x < 2**53), floor(x)) for x in items]


@function("GCD")
def greatest_common_divisor(*arrays: Array) -> Node:
    return reduce(partial(make, Op.GCD), _whole_numbers(arrays))


@function("LCM")
def least_common_multiple(*arrays: Array) -> Node:
    def of_two(x: Node, y: Node) -> Node:
        multiple = x / greatest(make(Op.GCD, x, y), 1) * y
        return doubting(multiple >= 2**53, multiple, "on very large numbers")

    return reduce(of_two, _whole_numbers(arrays))


def _to_whole(x: Node) -> Node:
    return floor(x + 0.5)


@function("FACT")
def factorial(x: Node) -> Node:
    return require(x >= 0, _to_whole(special("gamma", floor(x) + 1)))


@function("COMBIN")
def combinations(count: Node, chosen: Node) -> Node:
    count, chosen = floor(count), floor(chosen)
    return require((chosen >= 0) & (count >= chosen), _to_whole(special("binom", count, chosen)))


@function("COMBINA")
def combinations_with_repeats(count: Node, chosen: Node) -> Node:
    count, chosen = floor(count), floor(chosen)
    return require(count >= 0, where(chosen, combinations(count + chosen - 1, chosen), 1))


@function("PERMUT")
def permutations(count: Node, chosen: Node) -> Node:
    return combinations(count, chosen) * factorial(chosen)


@function("PERMUTATIONA")
def permutations_with_repeats(count: Node, chosen: Node) -> Node:
    return require((count >= 0) & (chosen >= 0), where(floor(chosen), floor(count) ** floor(chosen), 1))


@function("GAMMA")
def gamma(x: Node) -> Node:
    return special("gamma", x)


@function("GAMMALN", "GAMMALN.PRECISE")
def log_gamma(x: Node) -> Node:
    return require(x > 0, special("gammaln", x))


@function("ERF", "ERF.PRECISE")
def error_function(x: Strict, upper: Strict | None = None) -> Node:
    return special("erf", x) if upper is None else special("erf", upper) - special("erf", x)


@function("ERFC", "ERFC.PRECISE")
def complementary_error_function(x: Strict) -> Node:
    return special("erfc", x)


@function("DELTA")
def delta(x: Strict, y: Strict = ZERO) -> Node:
    return x.equals(y)


@function("GESTEP")
def step(x: Strict, threshold: Strict = ZERO) -> Node:
    return x >= threshold


def _circular(op: Op, x: Node) -> Node:
    return require(abs(x) < 2**27, make(op, x))


def _off_pole(result: Node) -> Node:
    """Excel's pi has 66 bits, which shows beside a pole."""
    return doubting(abs(result) > 1e9, result, "at a pole")


def _sinh(x: Node) -> Node:
    return (special("expm1", x) - special("expm1", -x)) / 2


def _cosh(x: Node) -> Node:
    return (exp(x) + exp(-x)) / 2


def _angle(y: Node, x: Node) -> Node:
    return make(Op.ATAN2, y, x)


def _atanh(x: Node) -> Node:
    return (special("log1p", x) - special("log1p", -x)) / 2


_OF_ONE_NUMBER: dict[str, Callable[[Node], Node]] = {
    "SQRT": lambda x: sqrt(x),
    "EXP": lambda x: exp(x),
    "LN": lambda x: ln(x),
    "SIN": lambda x: _circular(Op.SIN, x),
    "COS": lambda x: _circular(Op.COS, x),
    "TAN": lambda x: _off_pole(_circular(Op.TAN, x)),
    "CSC": lambda x: _off_pole(1 / _circular(Op.SIN, x)),
    "SEC": lambda x: _off_pole(1 / _circular(Op.COS, x)),
    "COT": lambda x: _off_pole(1 / _circular(Op.TAN, x)),
    "ASIN": lambda x: _angle(x, sqrt((1 - x) * (1 + x))),
    "ACOS": lambda x: _angle(sqrt((1 - x) * (1 + x)), x),
    "ATAN": lambda x: _angle(x, ONE),
    "ACOT": lambda x: _angle(ONE, x),
    "SINH": _sinh,
    "COSH": _cosh,
    "TANH": lambda x: make(Op.TANH, x),
    "CSCH": lambda x: where(abs(x) > 700, 0, 1 / _sinh(x)),
    "SECH": lambda x: where(abs(x) > 700, 0, 1 / _cosh(x)),
    "COTH": lambda x: 1 / make(Op.TANH, x),
    "ASINH": lambda x: sign(x) * special("log1p", abs(x) + x * x / (1 + sqrt(x * x + 1))),
    "ACOSH": lambda x: ln(x + sqrt(x - 1) * sqrt(x + 1)),
    "ATANH": _atanh,
    "FISHER": _atanh,
    "FISHERINV": lambda x: make(Op.TANH, x),
    "ACOTH": lambda x: require(abs(x) > 1, _atanh(1 / x)),
    "DEGREES": lambda x: x * (180 / math.pi),
    "RADIANS": lambda x: x * (math.pi / 180),
}
for _name, _body in _OF_ONE_NUMBER.items():
    _body.__annotations__ = {"x": Node}
    function(_name)(_body)


@function("ATAN2")
def angle(x: Node, y: Node) -> Node:
    return require(abs(x) + abs(y), _angle(y, x), CellError.DIV0)


def _bessel(name: str, x: Node, order: Node, is_for_positives: bool) -> Node:
    value = require(order >= 0, special(name, floor(order), x))
    if name in ("jv", "yv"):
        value = doubting(abs(x) >= 8, value, "from 8 up, where Excel has only five digits right")
    return require(x > 0, value) if is_for_positives else value


@function("BESSELJ")
def bessel_j(x: Strict, order: Strict) -> Node:
    return _bessel("jv", x, order, is_for_positives=False)


@function("BESSELY")
def bessel_y(x: Strict, order: Strict) -> Node:
    return _bessel("yv", x, order, is_for_positives=True)


@function("BESSELI")
def bessel_i(x: Strict, order: Strict) -> Node:
    return _bessel("iv", x, order, is_for_positives=False)


@function("BESSELK")
def bessel_k(x: Strict, order: Strict) -> Node:
    return _bessel("kv", x, order, is_for_positives=True)
