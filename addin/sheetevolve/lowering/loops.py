"""A circular group of formulas, iterated to its fixed point.

On constants that takes as many rounds as it takes. Otherwise the rounds are written out one after another in the
graph, and a candidate that has not settled by the last gets an error.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

from sheetevolve.graph.nodes import ZERO, Node, after, failed, greatest, require, where
from sheetevolve.lowering.scalar import Scalar

_MOST_ROUNDS = 1000
_ROUNDS_WRITTEN_OUT = 100
"""As many as Excel makes by default."""
_LEAST_ROUNDS, _MOST_FORMULAS_WRITTEN_OUT = 30, 3000
_SETTLED, _NEARLY_SETTLED = 1e-15, 1e-10
"""The change in a round, as a share of the loop's largest value, at which it ends; and which is good enough."""


def _moves(before: Sequence[Scalar], now: Sequence[Scalar], share: float) -> Node:
    """1 if any value has changed. An error that stays is no change."""
    sizes = (where(failed(x.data), 0, abs(x.data)) for x in now)
    margin = reduce(greatest, sizes) * share

    def differs(old: Node, new: Node) -> Node:
        return where(failed(new - old), ~(failed(new) & failed(old)), abs(new - old) > margin)

    return reduce(or_, (differs(old.data, new.data) for old, new in zip(before, now)), ZERO)


def fixed_point(go_round: Callable[[], list[Scalar]], size: int) -> list[Scalar] | None:
    """None if it is constant and does not settle."""
    written_out = min(_ROUNDS_WRITTEN_OUT, max(_LEAST_ROUNDS, _MOST_FORMULAS_WRITTEN_OUT // size // 8))
    now = before = go_round()
    for rounds in range(1, _MOST_ROUNDS):
        before, now = now, go_round()
        is_constant = all(x.constant for x in (*before, *now))
        if _moves(before, now, _SETTLED).number == 0 if is_constant else rounds >= written_out:
            break
    moves = _moves(before, now, _NEARLY_SETTLED)
    guard = require(~moves, ZERO)
    return None if moves.number else [x._replace(data=after(guard, x.data)) for x in now]
