"""Arguments for which we cannot promise Excel's answer, found candidate by candidate.

A function marks its result with a flag. A second graph carries the flags to the outputs, through
the branches that are taken, and a candidate that arrives flagged is recalculated instead.
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from sheetevolve.graph.nodes import ZERO, Items, Node, failed, gather, is_mark, post_order, where
from sheetevolve.graph.primitives import Op


def doubts_about(outputs: Sequence[Node]) -> list[Node]:
    """For each output, 1 for the candidates whose value of it rests on a doubtful result."""
    flags: dict[Node, Node] = {}
    for x in post_order(outputs):
        if not is_mark(x) and (not flags or flags.keys().isdisjoint(x.args)):
            continue
        parts = [flags.get(arg, ZERO) for arg in x.args]
        if x.op is Op.LIST:
            flags[x] = Items(parts)
            continue
        if is_mark(x):
            parts = [x.args[0], *parts]
        elif x.op is Op.SELECT:
            parts = [parts[0], _or_zero(where(x.args[0], parts[1], parts[2]))]
        elif isinstance(parts[-1], Items):
            parts = [
                parts[0],
                *([_or_zero(gather(x.args[0], parts[-1]))] if x.op is Op.GATHER else parts[-1].args),
            ]
        flags[x] = reduce(or_, parts)
    return [flags.get(x, ZERO) for x in outputs]


def _or_zero(flag: Node) -> Node:
    return where(failed(flag), 0, flag)
