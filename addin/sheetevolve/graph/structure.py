"""What the graph proves about a model: that it is smooth, or a sum of squares. linear.py has the linear forms.

Overflow is set aside here, so IFERROR around a linear formula is still linear.
"""

from collections.abc import Sequence

import numpy as np

from sheetevolve.graph.columns import rows_of
from sheetevolve.graph.nodes import ZERO, Node, Shaped, is_mark, numbers_of, post_order
from sheetevolve.graph.primitives import PRIMITIVES, Fails, Op
from sheetevolve.graph.rewriting import rebuilt, rewrite
from sheetevolve.graph.special import sqrt

_KEEP_NUMBERS = frozenset(op for op, x in PRIMITIVES.items() if x.fails is not Fails.SOMETIMES and not x.takes_list)
_MOST_TERMS = 1_000_000


def without_needless_tests(outputs: Sequence[Node]) -> list[Node]:
    """Drops the tests for errors that cannot happen."""
    sure: set[Node] = set()

    def rule(x: Node, args: tuple[Node, ...]) -> Node:
        if x.op is Op.FAILED and args[0] in sure:
            return ZERO
        if x.op is Op.AFTER and args[0] in sure and not is_mark(x):
            return args[1]
        plain = rebuilt(x, args)
        has_divisor = plain.op is Op.DIVIDE and plain.args[1].fixed and bool(np.all(numbers_of(plain.args[1])))
        if plain.safe or ((plain.op in _KEEP_NUMBERS or has_divisor) and sure.issuperset(plain.args)):
            sure.add(plain)
        return plain

    return rewrite(outputs, rule)


def is_smooth(outputs: Sequence[Node], whole_inputs: Sequence[bool]) -> bool:
    """Whether no kink or jump depends on a real input. Tests that only guard against errors are none."""
    real: set[Node] = set()
    kinked: set[Node] = set()
    after, select, gene, carry = Op.AFTER, Op.SELECT, Op.INPUT, Op.CARRY  # an enum's members are slow to look up
    for x in post_order(outputs):
        guard = x.op is after or (x.op is select and x.args[2].constant and not x.args[2].safe)
        if not kinked.isdisjoint(args := x.args[guard:]):
            kinked.add(x)
        elif (x.op is gene and not whole_inputs[int(x.value)]) or x.op is carry or not real.isdisjoint(args):
            real.add(x)
            primitive = PRIMITIVES[Op(x.shape[0]) if x.op is Op.RUNNING and isinstance(x, Shaped) else x.op]
            if not primitive.is_smooth and not guard and (not primitive.picks or x.args[0] in real):
                kinked.add(x)
    return kinked.isdisjoint(outputs)


def residuals_of(top: Node) -> tuple[list[Node], bool] | None:
    """Residuals whose squares have their least sum where `top` is least; and whether it is that sum itself."""
    itself = True
    while top.op is Op.SQRT or (top.op is Op.MULTIPLY and top.args[0].op is Op.SQRT and (top.args[1].number or 0) > 0):
        top, itself = top.args[0], False
    residuals: list[Node] = []
    # A node, the weight of its terms, and which of its rows count.
    stack: list[tuple[Node, Node, int, int]] = [(top, ZERO + 1, 0, 1)]
    for _ in range(_MOST_TERMS):
        if not stack:
            return (residuals, itself) if residuals else None
        x, weight, start, count = stack.pop()
        a, b = (*x.args, x, x)[:2]
        a, b = (b, a) if x.op is Op.MULTIPLY and a.fixed else (a, b)
        if not x.rows and count > 1 and not weight.rows:
            stack.append((x, weight * count, 0, 1))
        elif x.op in (Op.ADD, Op.FINAL_ADD):
            stack += (a, weight, start, count), (b, weight, start, count)
        elif x.op is Op.MULTIPLY and a is b:
            residuals.append(rows_of(a, start, count) * sqrt(weight))
        elif x.op in (Op.MULTIPLY, Op.DIVIDE) and b.fixed and np.all(numbers_of(b) > 0):
            factor = rows_of(b, start, count)
            stack.append((a, weight * factor if x.op is Op.MULTIPLY else weight / factor, start, count))
        elif isinstance(x, Shaped) and (parts := _summed_rows(x, weight, start, count)):
            stack += parts
        elif not (x.fixed and x.safe):
            break
        elif x.number != 0:
            itself = False
    return None


def _summed_rows(x: Shaped, weight: Node, start: int, count: int) -> list[tuple[Node, Node, int, int]]:
    if x.op is Op.SLICE:
        return [(x.args[0], weight, x.shape[0] + (start if x.rows else 0), count)]
    if x.op is Op.RUNNING and x.shape[0] == Op.ADD and count == 1:
        return [(x.args[0], weight, 0, start + 1)]
    parts, first = [], 0
    for piece, length in zip(x.args, x.shape) if x.op is Op.JOIN else ():
        begin, end = max(start, first), min(start + count, first + length)
        if begin < end:
            parts.append((piece, rows_of(weight, begin - start, end - begin), begin - first, end - begin))
        first += length
    return parts
