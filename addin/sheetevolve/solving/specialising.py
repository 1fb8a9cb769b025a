"""One compiled graph serving many scenarios: some of its inputs become constants, and it folds again."""

import operator
from collections.abc import Callable, Iterable, Mapping

from sheetevolve.graph.nodes import (
    Items,
    Node,
    after,
    failed,
    gather,
    is_mark,
    list_operation,
    make,
    node,
    post_order,
    where,
)
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.cells import Lowering
from sheetevolve.lowering.scalar import Scalar
from sheetevolve.workbook.address import Cell


class Specialised:
    """Stands in for a Lowering whose last inputs have these values. Folding again lets a price times an
    amount be seen as linear once the price is known."""

    def __init__(self, general: Lowering, values: Mapping[Cell, float]) -> None:
        self._general, self.lowered = general, general.lowered
        self._nodes: dict[Node, Node] = {general.scalars[cell].data: node(value) for cell, value in values.items()}

    def lower(self, cells: Iterable[Cell]) -> list[Scalar]:
        scalars, nodes = [*map(self._general.cell, cells)], self._nodes
        for x in post_order((part for scalar in scalars for part in scalar[:2]), skip=nodes.__contains__):
            args = tuple(nodes[arg] for arg in x.args)
            nodes[x] = x if args == x.args else _rebuilt(x, args)
        return [scalar._replace(data=nodes[scalar.data], kind=nodes[scalar.kind]) for scalar in scalars]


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
