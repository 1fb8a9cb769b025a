"""Parts of a graph that read only one or two genes, and their values for every value of those genes."""

from collections.abc import Sequence

import numpy as np

from sheetevolve.graph.flat import Flat
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.simplifying import NONE
from sheetevolve.search.protocol import Legs
from sheetevolve.search.space import Floats
from sheetevolve.tape.assembly import assemble_flat

Support = tuple[int, ...] | None
"""The genes that a node reads, in order; None if they are more than two."""

SIGNS = {Op.ADD: 1.0, Op.FINAL_ADD: 1.0, Op.SUBTRACT: -1.0, Op.FINAL_SUBTRACT: -1.0}
MOST_NODES = 300_000
_LONGEST_ORDER = 3000


class Parts:
    """A flat graph as Python lists."""

    def __init__(self, flat: Flat) -> None:
        self.flat, self.ops, self.numbers = flat, flat.ops.tolist(), flat.numbers.tolist()
        self.operands: list[list[int]] = []
        self.supports: list[Support] = []
        for op, (a, b, c), number in zip(self.ops, flat.operands.tolist(), self.numbers):
            if op == Op.LIST:
                read = [] if c else flat.entries[a : a + b].tolist()
            else:
                read = [x for x in (a, b, c) if x != NONE]
            self.operands.append(read)
            self.supports.append((int(number),) if op == Op.INPUT else self._joined(read))

    def _joined(self, operands: list[int]) -> Support:
        genes: set[int] = set()
        for x in operands:
            if (support := self.supports[x]) is None:
                return None
            genes.update(support)
        return tuple(sorted(genes)) if len(genes) <= 2 else None

    def weighted_operands(self, x: int) -> list[tuple[int, float]] | None:
        """If the node is a sum of these, each times its constant."""
        op, operands = self.ops[x], self.operands[x]
        if op in SIGNS:
            return [(operands[0], 1.0), (operands[1], SIGNS[op])]
        if (
            op in (Op.MULTIPLY, Op.DIVIDE)
            and self.ops[operands[1]] == Op.CONSTANT
            and abs(factor := self.numbers[operands[1]]) > 0
        ):
            return [(operands[0], factor if op == Op.MULTIPLY else 1 / factor)]
        return [(operands[1], 1.0)] if op == Op.AFTER else None

    def values(self, nodes: Sequence[int], candidates: Floats, columns: np.ndarray | None = None) -> Floats:
        """(candidates, nodes). `columns` gives each gene another column of the candidates."""
        flat, numbers = self.flat, self.flat.numbers.copy()
        if columns is not None:
            numbers[flat.ops == Op.INPUT] = columns[numbers[flat.ops == Op.INPUT].astype(int)]
        tape = assemble_flat(flat._replace(numbers=numbers, outputs=np.array(nodes, np.int32)))
        return tape(np.ascontiguousarray(candidates, float))

    def tables(self, nodes: Sequence[int], low: Floats, counts: np.ndarray) -> dict[int, Floats]:
        """Each node by the values of its genes. Those start at `low`, and `counts` says how many there are."""
        # One run serves all nodes whose two genes differ in the same bit of their number.
        by_bit: dict[int, list[int]] = {}
        supports = {x: list(self.supports[x] or ()) for x in nodes}
        for x, genes in supports.items():
            by_bit.setdefault((genes[0] ^ genes[-1]).bit_length() - 1, []).append(x)
        found = {}
        for bit, some in by_bit.items():
            most = int(max(counts[supports[x]].max() for x in some))
            rows, columns = np.indices((most, most if bit >= 0 else 1)).reshape(2, -1, 1)
            is_second = (np.arange(len(low)) >> max(bit, 0) & 1) * (bit >= 0)
            candidates = low + np.minimum(np.where(is_second, columns, rows), counts - 1)
            for x, values in zip(some, self.values(some, np.nan_to_num(candidates, neginf=0.0)).T):
                found[x] = values.reshape(most, -1)[tuple(slice(int(n)) for n in counts[supports[x]])]
        return found


def legs_of(flat: Flat, size: int) -> Legs | None:
    """For a cost, the first output, whose genes are one order: the terms that read two neighbours in it."""
    if len(flat.ops) > MOST_NODES or not 5 <= size <= _LONGEST_ORDER:
        return None
    parts, top = Parts(flat), int(flat.outputs[0])
    weights, terms = {top: 1.0}, dict[Support, dict[int, float]]()
    for x in range(top, -1, -1):
        if x in weights:
            operands = parts.weighted_operands(x)
            for operand, factor in operands or ():
                weights[operand] = weights.get(operand, 0.0) + weights[x] * factor
            if operands is None:
                terms.setdefault(parts.supports[x], {})[x] = weights[x]
    middle = size // 2
    if (middle, middle + 1) not in terms:
        return None

    def values_of(support: Support, candidates: Floats) -> Floats:
        if not (some := terms.get(support)):
            return np.zeros(len(candidates))
        columns = ((np.arange(size) > middle) * (candidates.shape[1] - 1)).astype(int)
        return np.asarray(parts.values([*some], candidates, columns) @ np.array([*some.values()]))

    items, table = np.arange(size, dtype=float), np.zeros((size + 1, size + 1))
    table[:size, :size] = values_of((middle, middle + 1), np.indices((size, size), float).reshape(2, -1).T).reshape(
        size, size
    )
    is_closed = (0, size - 1) in terms
    if not is_closed:
        table[size, :size], table[:size, size] = (values_of((end,), items[:, None]) for end in (0, size - 1))
    np.fill_diagonal(table, 0.0)
    if not np.isfinite(table).all():
        return None
    # The table only guides a search whose answers the mirror scores, so a sample is test enough.
    orders = np.random.default_rng(0).random((8, size)).argsort(axis=1)
    trips = orders if is_closed else np.column_stack((orders, np.full(len(orders), size)))
    costs = parts.values([top], orders.astype(float))[:, 0]
    rest = costs - table[trips, np.roll(trips, -1, axis=1)].sum(axis=1)
    return Legs(table, is_closed, bool(np.ptp(rest) <= 1e-9 * np.abs(costs).max()))
