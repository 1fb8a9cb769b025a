"""Running results by key, as in a filled-down COUNTIF(B$4:B9,B9) whose keys evolve.

Comparing each row with all the rows above takes time in their square. A tally instead is a small table
for each candidate, which the kernel changes in place. So each step names the step before it as its first
operand, and a tally must be one chain of steps that never forks.
"""

import itertools
from collections.abc import Sequence
from functools import reduce
from operator import or_

from sheetevolve.graph.nodes import ZERO, Node, failed, node, post_order
from sheetevolve.graph.primitives import Op

MOST_KEYS = 4096
_numbers = itertools.count(1)


class Tally:
    """Keys are whole numbers from 0. A key that is negative or an error matches nothing, and reads as an error."""

    def __init__(self, op: Op, start: float) -> None:
        """`op` is TALLY_ADD or TALLY_MAX."""
        self._op, self._number = op, next(_numbers)
        self._last = Node(Op.NEW_TALLY, (node(start),), self._label(0), True)

    def _label(self, largest_key: int) -> float:
        """Tells the assembler which table this is, and how large it must be."""
        return self._number * MOST_KEYS + largest_key

    def put(self, key: Node, largest_key: int, value: Node) -> None:
        self._last = Node(self._op, (self._last, key, value), self._label(largest_key), False)

    def read(self, key: Node, largest_key: int) -> Node:
        self._last = Node(Op.TALLY_READ, (self._last, key), self._label(largest_key), False)
        return self._last


def any_unsure_read(outputs: Sequence[Node]) -> Node:
    """1 where a tally was asked for an error. Excel would match that with errors of its own kind."""
    return reduce(or_, (failed(x.args[1]) for x in post_order(outputs) if x.op is Op.TALLY_READ), ZERO)
