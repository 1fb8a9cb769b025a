"""Changes to a flat graph."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.flat import Flat
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.simplifying import NONE, simplify


class Additions:
    """Each method that makes a node gives its number. The graph itself stays as it is."""

    def __init__(self, flat: Flat) -> None:
        self._flat, self._count = flat, len(flat.ops)
        self._nodes: dict[int, tuple[int, int, int, int, float]] = {}
        self._tables, self._table_size = [flat.tables], len(flat.tables)

    def replace(self, x: int, op: Op, a: int = NONE, b: int = NONE, c: int = NONE, number: float = 0.0) -> None:
        self._nodes[x] = op, a, b, c, number

    def add(self, op: Op, a: int = NONE, b: int = NONE, c: int = NONE, number: float = 0.0) -> int:
        self.replace(self._count, op, a, b, c, number)
        self._count += 1
        return self._count - 1

    def constant(self, number: float) -> int:
        return self.add(Op.CONSTANT, number=number)

    def times(self, x: int, factor: float) -> int:
        return self.add(Op.MULTIPLY, x, self.constant(factor))

    def total(self, nodes: Sequence[int]) -> int:
        return reduce(lambda a, b: self.add(Op.ADD, a, b), nodes, self.constant(0.0))

    def table(self, numbers: Floats) -> int:
        start, self._table_size = self._table_size, self._table_size + numbers.size + 1
        self._tables.append(np.append(numbers, np.nan))
        return self.add(Op.LIST, start, numbers.size, 1)

    def finish(self, outputs: Sequence[int]) -> Flat:
        flat, added = self._flat, self._count - len(self._flat.ops)
        ops, numbers = np.pad(flat.ops, (0, added)), np.pad(flat.numbers, (0, added))
        operands, places = np.pad(flat.operands, ((0, added), (0, 0))), [*self._nodes]
        changes = np.array([*self._nodes.values()]).reshape(-1, 5)
        ops[places], operands[places], numbers[places] = changes[:, 0], changes[:, 1:4], changes[:, 4]
        ops, operands, numbers, entries, roots = simplify(
            ops, operands, numbers, flat.entries, np.array(outputs, np.int32)
        )
        return Flat(ops, operands, numbers, entries, np.concatenate(self._tables), roots)
