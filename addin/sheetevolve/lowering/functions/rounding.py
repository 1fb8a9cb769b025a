"""Rounding.

Excel rounds what it shows, 15 digits, so 2.675 goes up though its double is a little less.
"""

from collections.abc import Callable

from sheetevolve.errors import CellError
from sheetevolve.graph.nodes import ONE, ZERO, Node, floor, greatest, least, make, require, truncate, where
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.functions.maths import sign
from sheetevolve.lowering.registry import Strict, function


@function("INT")
def down(x: Node) -> Node:
    return make(Op.INT, x)


def up(x: Node) -> Node:
    return -down(-x)


def nearest(x: Node) -> Node:
    return down(x + 0.5)


def _away_from_zero(x: Node, size: Node) -> Node:
    return where(x < 0, -size, size)


def _to_digits(x: Node, digits: Node, rule: Callable[[Node], Node]) -> Node:
    digits = greatest(least(truncate(digits), 308), -308)
    finer, coarser = 10.0 ** greatest(digits, 0), 10.0 ** greatest(-digits, 0)
    rounded = _away_from_zero(x, rule(abs(x) * finer / coarser) * coarser / finer)
    return where(abs(x) < 1e15 / finer, rounded, where(digits < 0, rounded, x))


@function("ROUND")
def round_to(x: Node, digits: Node) -> Node:
    return _to_digits(x, digits, nearest)


@function("ROUNDUP")
def round_up(x: Node, digits: Node) -> Node:
    return _to_digits(x, digits, up)


@function("ROUNDDOWN", "TRUNC")
def round_down(x: Node, digits: Node = ZERO) -> Node:
    return _to_digits(x, digits, down)


@function("MROUND")
def to_multiple(x: Strict, step: Strict) -> Node:
    """Unlike ROUND, it sees every bit of the quotient: MROUND(6.05,0.1) is 6, and MROUND(7.05,0.1) is 7.1."""
    return where(step, require(sign(x) * sign(step) >= 0, floor(x / step + 0.5) * step), 0)


@function("EVEN")
def to_even(x: Node) -> Node:
    return _away_from_zero(x, up(abs(x) / 2) * 2)


@function("ODD")
def to_odd(x: Node) -> Node:
    return _away_from_zero(x, up((abs(x) + 1) / 2) * 2 - 1)


@function("CEILING")
def ceiling(x: Node, step: Node) -> Node:
    return where(step, require((x <= 0) | (step > 0), up(x / step) * step), 0)


@function("FLOOR")
def floor_to(x: Node, step: Node) -> Node:
    return where(x, require(step, require((x < 0) | (step > 0), down(x / step) * step), CellError.DIV0), 0)


@function("CEILING.MATH", "CEILING.PRECISE", "ISO.CEILING")
def ceiling_math(x: Node, step: Node = ONE, away_from_zero: Node = ZERO) -> Node:
    steps = x / abs(step)
    return where(step, where(away_from_zero, where(x < 0, down(steps), up(steps)), up(steps)) * abs(step), 0)


@function("FLOOR.MATH", "FLOOR.PRECISE")
def floor_math(x: Node, step: Node = ONE, towards_zero: Node = ZERO) -> Node:
    steps = x / abs(step)
    return where(step, where(towards_zero, where(x < 0, up(steps), down(steps)), down(steps)) * abs(step), 0)
