"""Rebuilds a graph with some nodes replaced, folding again wherever that makes an operand constant."""

import operator
from collections.abc import Callable, Mapping, Sequence

from sheetevolve.graph.nodes import Items, Node, after, failed, gather, is_mark, list_operation, make, post_order, where
from sheetevolve.graph.primitives import Op


def substituted(roots: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    nodes = dict(replacements)
    for x in post_order(roots, skip=nodes.__contains__):
        args = tuple(nodes[arg] for arg in x.args)
        nodes[x] = x if args == x.args else _rebuilt(x, args)
    return [nodes[x] for x in roots]


def _rebuilt(x: Node, args: tuple[Node, ...]) -> Node:
    if x.op is Op.LIST:
        return Items(args)
    if isinstance(items := args[-1], Items):
        return gather(args[0], items) if x.op is Op.GATHER else list_operation(x.op, args[0], items)
    if x.op in _BUILDERS and not is_mark(x):
        return _BUILDERS[x.op](*args)
    if is_mark(x):
        return args[1] if args[0].number == 0 else Node(x.op, args, x.value, x.safe)
    return make(x.op, *args, value=x.value)


_BUILDERS: dict[Op, Callable[..., Node]] = {
    Op.SELECT: where,
    Op.FAILED: failed,
    Op.AFTER: after,
    Op.MULTIPLY: operator.mul,
}
_BUILDERS[Op.POWER] = lambda base, exponent, _: base**exponent
