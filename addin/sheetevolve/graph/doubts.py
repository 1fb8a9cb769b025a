"""Arguments for which we cannot promise Excel's answer, found candidate by candidate.

A function marks its result with a flag. A second graph carries the flags to the outputs, through
the branches that are taken, and a candidate that arrives flagged is recalculated instead.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from sheetevolve.graph.columns import reduced, row_of
from sheetevolve.graph.nodes import ZERO, Items, Node, Shaped, failed, gather, is_mark, make, where
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.rewriting import rewrite


def doubts_about(outputs: Sequence[Node]) -> list[Node]:
    """For each output, 1 for the candidates whose value of it rests on a doubtful result."""
    return rewrite(outputs, _doubt)


def any_doubt(outputs: Sequence[Node]) -> Node:
    """1 for the candidates with a doubt about any row of any output."""
    return reduce(or_, map(_in_any_row, doubts_about(outputs)), ZERO)


def _doubt(x: Node, flags: tuple[Node, ...]) -> Node:
    if flags.count(ZERO) == len(flags) and not is_mark(x):
        return ZERO
    if x.op is Op.LIST:
        return Items(flags)
    if isinstance(x, Shaped):
        if x.op in (Op.JOIN, Op.SLICE):
            return x.rebuilt(flags)
        # A running total or a scan carries a doubt on to other rows. The flags may read the scan's carries,
        # so the scan itself must stay in the graph.
        return make(Op.AFTER, failed(row_of(x, 0)), reduce(or_, map(_in_any_row, flags)))
    if is_mark(x):
        flags = x.args[0], *flags
    elif x.op is Op.SELECT:
        flags = flags[0], _or_zero(where(x.args[0], flags[1], flags[2]))
    elif isinstance(items := flags[-1], Items):
        flags = flags[0], *([_or_zero(gather(x.args[0], items))] if x.op is Op.GATHER else items.entries)
    return reduce(or_, flags)


def _in_any_row(flag: Node) -> Node:
    return reduced(Op.MAX, flag, flag.rows) if flag.rows else flag


def _or_zero(flag: Node) -> Node:
    return where(failed(flag), 0, flag)
