"""The least and greatest number that a node can take, given the inputs' bounds; and whether it is whole."""

import math

import numpy as np

from sheetevolve.graph import ranges
from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.nodes import ONE, Data, Items, Node, Shaped, after, post_order
from sheetevolve.graph.primitives import PRIMITIVES, Op, Whole
from sheetevolve.graph.ranges import ANYTHING, NOTHING, Interval


def interval(x: Node) -> Interval:
    """Over all rows, for a column. Errors do not count, so a node that always fails has low above high."""
    if x.interval is None:
        for item in post_order([x], skip=lambda item: item.interval is not None):
            item.interval = _from_operands(item, [arg.interval or ANYTHING for arg in item.args])
    return x.interval or ANYTHING


def within(x: Node, low: float, high: float) -> Node:
    """1 where low <= x <= high, with no test at run time of an end that the bounds settle."""
    least, most = interval(x)
    return after(x, (ONE if least >= low else x >= low) & (ONE if most <= high else x <= high))


def is_whole(x: Node) -> bool:
    """Whether every number that x can be is whole."""
    for item in post_order([x], skip=lambda item: item.whole is not None):
        primitive = PRIMITIVES[item.op]
        if (numbers := _numbers(item)) is not None:
            item.whole = not (numbers % 1).any()
        elif primitive.whole is Whole.IF_OPERANDS_ARE:
            item.whole = all(arg.whole for arg in item.args[primitive.picks :])
        else:
            item.whole = primitive.whole is Whole.ALWAYS
    return bool(x.whole)


def _numbers(x: Node) -> Floats | None:
    """Those of a constant, a column of them or a table, without the errors."""
    found = x.numbers if isinstance(x, Data) else x.table if isinstance(x, Items) else None
    if found is None:
        return np.array([x.value] if x.safe else []) if x.constant else None
    return np.asarray(found[found == found])


def _from_operands(x: Node, parts: list[Interval]) -> Interval:
    if x.constant:
        return (x.value, x.value) if x.safe else NOTHING
    if not parts:
        numbers = _numbers(x)
        return (
            ANYTHING
            if numbers is None
            else (float(numbers.min(initial=math.inf)), float(numbers.max(initial=-math.inf)))
        )
    primitive = PRIMITIVES[x.op]
    if isinstance(x, Shaped) and x.op is Op.SCAN:
        return parts[x.shape[1]]
    if isinstance(x, Shaped) and x.op is Op.RUNNING:
        return ranges.multiply(parts[0], (1, x.rows if x.shape[0] == Op.ADD else 1))
    if x.op in (Op.FIND, Op.BISECT, Op.COUNT_BELOW) and isinstance(items := x.args[1], Items):
        return (0.0, len(items.entries)) if x.op is Op.COUNT_BELOW else (-1.0, len(items.entries) - 1.0)
    if primitive.interval is None:
        return ANYTHING
    passes_on = primitive.interval in (ranges.around, ranges.around_others) or x.op is Op.FAILED
    if not passes_on and any(low > high for low, high in parts):
        return NOTHING
    low, high = primitive.interval(*parts)
    is_square = x.op is Op.MULTIPLY and x.args[0] is x.args[1]
    return max(low, 0.0) if is_square else low, high
