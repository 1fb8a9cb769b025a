"""What the graph proves about a model: that it is smooth. squares.py finds its sums of squares.

Overflow is set aside here, so IFERROR around a linear formula is still linear.
"""

from collections.abc import Sequence

import numpy as np

from sheetevolve.graph.nodes import ZERO, Node, Shaped, is_mark, numbers_of, post_order
from sheetevolve.graph.primitives import PRIMITIVES, Fails, Op
from sheetevolve.graph.rewriting import rebuilt, rewrite

_KEEP_NUMBERS = frozenset(op for op, x in PRIMITIVES.items() if x.fails is not Fails.SOMETIMES and not x.takes_list)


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
