"""The one pass that turns a graph into another. A rule says what each node becomes, given what its operands became."""

import operator
from collections.abc import Callable, Mapping, Sequence

from sheetevolve.graph.columns import join, row_of
from sheetevolve.graph.nodes import (
    Items,
    Node,
    Shaped,
    after,
    failed,
    gather,
    is_mark,
    list_operation,
    make,
    marked,
    node,
    post_order,
    where,
)
from sheetevolve.graph.primitives import PRIMITIVES, Op

Rule = Callable[[Node, tuple[Node, ...]], Node]

_BUILDERS: dict[Op, Callable[..., Node]] = {
    Op.SELECT: where,
    Op.FAILED: failed,
    Op.AFTER: after,
    Op.MULTIPLY: operator.mul,
    Op.POWER: lambda base, exponent, _: base**exponent,
}
_IN_PLACE = frozenset({Op.NEW_TALLY, Op.TALLY_ADD, Op.TALLY_MAX, Op.TALLY_READ})


def rewrite(roots: Sequence[Node], rule: Rule, shortcut: Callable[[Node], Node | None] | None = None) -> list[Node]:
    """Where `shortcut` gives a node's result, its operands are not visited."""
    results: dict[Node, Node] = {}

    def is_settled(x: Node) -> bool:
        if shortcut and (found := shortcut(x)) is not None:
            results[x] = found
        return x in results

    for x in post_order(roots, is_settled if shortcut else None):
        results[x] = rule(x, (*map(results.__getitem__, x.args),))
    return [results[x] for x in roots]


def rebuilt(x: Node, args: tuple[Node, ...]) -> Node:
    """The same operation on other operands, folded again wherever they allow."""
    if args == x.args:
        return x
    if x.op is Op.LIST:
        return Items(args)
    if isinstance(x, Shaped):
        return x.rebuilt(args)
    if PRIMITIVES[x.op].takes_list and isinstance(items := args[1], Items):
        return gather(args[0], items) if x.op is Op.GATHER else list_operation(x.op, args[0], items)
    if is_mark(x):
        return marked(*args)
    if x.op in _IN_PLACE:
        return Node(x.op, args, x.value, x.safe)
    return _BUILDERS[x.op](*args) if x.op in _BUILDERS else make(x.op, *args, value=x.value)


def with_constant_inputs(roots: Sequence[Node], numbers: Mapping[int, float]) -> list[Node]:
    """`numbers` holds a number for some of the inputs, by their column."""

    def replaced(x: Node) -> Node | None:
        columns = range(int(x.value), int(x.value) + (x.rows or 1)) if x.op is Op.INPUT else ()
        if numbers.keys().isdisjoint(columns):
            return None
        return join([node(numbers[j]) if j in numbers else row_of(x, row) for row, j in enumerate(columns)])

    return rewrite(roots, rebuilt, replaced)
