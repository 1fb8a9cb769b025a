"""The least and greatest number that a node can take, given the inputs' bounds."""

import math

from sheetevolve.graph.nodes import ONE, Node, WholeInput, after, post_order
from sheetevolve.graph.primitives import Op

Interval = tuple[float, float]

ANYTHING = (-math.inf, math.inf)
_NOTHING = (math.inf, -math.inf)
_FIXED = {
    **dict.fromkeys((Op.BELOW, Op.SAME, Op.LESS, Op.EQUAL, Op.FAILED), (0.0, 1.0)),
    **dict.fromkeys((Op.SIN, Op.COS, Op.TANH), (-1.0, 1.0)),
    **dict.fromkeys((Op.SQRT, Op.EXP), (0.0, math.inf)),
}
_CHOOSE = frozenset({Op.SELECT, Op.AFTER, Op.GATHER, Op.NTH})
_ADDING, _SUBTRACTING = frozenset({Op.ADD, Op.FINAL_ADD}), frozenset({Op.SUBTRACT, Op.FINAL_SUBTRACT})
_ARITHMETIC = _ADDING | _SUBTRACTING | {Op.MULTIPLY, Op.DIVIDE, Op.ABS, Op.MIN, Op.MAX, Op.FLOOR, Op.INT}
_KEEP_WHOLE = _CHOOSE | _ADDING | _SUBTRACTING | {Op.LIST, Op.MULTIPLY, Op.MIN, Op.MAX, Op.ABS}
_ALWAYS_WHOLE = frozenset({Op.FLOOR, Op.INT, Op.FIND, Op.BISECT, Op.COUNT_BELOW, Op.GCD})
_ALWAYS_WHOLE |= {Op.BELOW, Op.SAME, Op.LESS, Op.EQUAL, Op.FAILED}


def interval(x: Node) -> Interval:
    """Errors do not count, so a node that always fails has low above high."""
    for item in post_order([x], skip=lambda item: item.interval is not None):
        item.interval = _from_operands(item, [arg.interval or ANYTHING for arg in item.args])
    return x.interval or ANYTHING


def within(x: Node, low: float, high: float) -> Node:
    """1 where low <= x <= high, with no test at run time of an end that the bounds settle."""
    least, most = interval(x)
    return after(x, (ONE if least >= low else x >= low) & (ONE if most <= high else x <= high))


def is_whole(x: Node) -> bool:
    """Whether every number that x can be is whole."""
    stack, seen = [x], {x}
    while stack:
        item = stack.pop()
        if item.op in _KEEP_WHOLE:
            fresh = [arg for arg in item.args[item.op in _CHOOSE :] if arg not in seen]
            seen.update(fresh)
            stack += fresh
        elif not (item.op in _ALWAYS_WHOLE or isinstance(item, WholeInput) or _is_whole_constant(item)):
            return False
    return True


def _is_whole_constant(x: Node) -> bool:
    return x.constant and (not x.safe or x.value.is_integer())


def _around(parts: list[Interval]) -> Interval:
    return min((low for low, _ in parts), default=math.inf), max((high for _, high in parts), default=-math.inf)


def _whole(x: float, up: bool) -> float:
    return x if math.isinf(x) else math.floor(x + up * 1e-14 * abs(x))


def _from_operands(x: Node, parts: list[Interval]) -> Interval:
    op = x.op
    if x.constant:
        return (x.value, x.value) if x.safe else _NOTHING
    if op in _FIXED or not parts:
        return _FIXED.get(op, ANYTHING)
    if op in _CHOOSE:
        return _around(parts[1:])
    if op in _ARITHMETIC:
        (a, b), (c, d) = parts[0], parts[-1]
        return _NOTHING if a > b or c > d else _arithmetic(x, a, b, c, d)
    if op is Op.LIST:
        return _around(parts)
    if op in (Op.FIND, Op.BISECT):
        return -1.0, len(x.args[1].args) - 1.0
    if op is Op.COUNT_BELOW:
        return 0.0, len(x.args[1].args)
    return _NOTHING if any(low > high for low, high in parts) else ANYTHING


def _arithmetic(x: Node, a: float, b: float, c: float, d: float) -> Interval:
    """Of a..b and c..d."""
    op = x.op
    if op in _ADDING or op in _SUBTRACTING:
        low, high = (a + c, b + d) if op in _ADDING else (a - d, b - c)
        return (low, high) if low <= high else ANYTHING
    if op is Op.MULTIPLY or (op is Op.DIVIDE and (c > 0 or d < 0)):
        c, d = (c, d) if op is Op.MULTIPLY else (1 / d * (1 - 1e-15), 1 / c * (1 + 1e-15))
        corners = [p * q if p and q else 0.0 for p in (a, b) for q in (c, d)]
        is_square = op is Op.MULTIPLY and x.args[0] is x.args[1]
        return max(0.0, min(corners)) if is_square else min(corners), max(corners)
    if op is Op.ABS:
        return max(a, -b, 0.0), max(-a, b)
    if op is Op.MIN:
        return min(a, c), min(b, d)
    if op is Op.MAX:
        return max(a, c), max(b, d)
    if op in (Op.FLOOR, Op.INT):
        return _whole(a, up=False), _whole(b, up=True)
    return ANYTHING
