"""A graph written out in arrays, one entry for each row of each column, for the passes that run in Numba."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.nodes import Data, Items, Node, Shaped, post_order
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.simplifying import ALIAS, NONE, simplify

Indices = NDArray[np.int32]


class Flat(NamedTuple):
    """Each node comes after its operands, and no computation is there twice."""

    ops: Indices
    operands: Indices
    """(nodes, 3), with NONE for those that an operation lacks. A LIST has its start, its length, and 1 for a table."""
    numbers: Floats
    entries: Indices
    """The nodes in the lists."""
    tables: Floats
    """The numbers in the lists that are constant, each list followed by a NaN."""
    outputs: Indices


def flatten(outputs: Sequence[Node]) -> Flat:
    """An output that is a column gives one output for each of its rows."""
    writer = _Writer()
    places = writer.places
    for x in post_order(outputs):
        places[x] = writer.write(x)
    roots = _concatenated([places[x] for x in outputs])
    ops, operands, numbers, entries = writer.arrays()
    ops, operands, numbers, entries, roots = simplify(ops, operands, numbers, entries, roots)
    return Flat(ops, operands, numbers, entries, np.concatenate([np.empty(0), *writer.tables]), roots)


def _concatenated(places: Sequence[Any], lengths: Sequence[int] = ()) -> Indices:
    """A place is a number or, for a column, an array of them."""
    if all(type(place) is int for place in places):
        return np.repeat(np.array(places, np.int32), lengths or 1)
    columns = [np.broadcast_to(x, n) for x, n in zip(places, lengths)] if lengths else map(np.atleast_1d, places)
    return np.concatenate([*columns], dtype=np.int32)


class _Writer:
    def __init__(self) -> None:
        self.places: dict[Node, Any] = {}
        self.tables: list[Floats] = []
        self._count = self._entry_count = self._table_size = 0
        self._singles: list[tuple[int, ...]] = []
        self._single_numbers: list[float] = []
        self._columns: list[tuple[Indices, int, Sequence[Any], Any]] = []
        self._entries: list[Indices] = []
        self._carries: dict[tuple[int, ...], Indices] = {}
        self._scans: dict[tuple[int, ...], Any] = {}
        self._known_tables: dict[bytes, int] = {}

    def write(self, x: Node) -> Any:
        operands = [*map(self.places.__getitem__, x.args)]
        if type(x) is Items:
            return self._list(x, operands)
        if type(x) is Shaped:
            return self._moved(x, operands)
        if type(x) is Data:
            return self._column(Op.CONSTANT, x.rows, (), x.numbers)
        if not x.rows:
            return self._single(x.op, operands, x.value)
        return self._column(x.op, x.rows, operands, x.value + np.arange(x.rows) if x.op is Op.INPUT else x.value)

    def _single(self, op: int, operands: Sequence[int], number: float) -> int:
        self._singles.append((self._count, op, *operands, NONE, NONE, NONE)[:5])
        self._single_numbers.append(number)
        self._count += 1
        return self._count - 1

    def _column(self, op: int, rows: int, operands: Sequence[Any], numbers: Any) -> Indices:
        places = np.arange(self._count, self._count + rows, dtype=np.int32)
        self._columns.append((places, op, operands, numbers))
        self._count += rows
        return places

    def _list(self, x: Items, operands: list[Any]) -> Any:
        length, start = len(x.entries), self._entry_count
        if x.table is not None:
            if (key := x.table.tobytes()) not in self._known_tables:
                self._known_tables[key] = self._single(Op.LIST, (self._table_size, length, 1), 0.0)
                self.tables.append(np.append(x.table, np.nan))
                self._table_size += length + 1
            return self._known_tables[key]
        if not x.rows:
            self._entries.append(np.array(operands, np.int32))
            self._entry_count += length
            return self._single(Op.LIST, (start, length, 0), 0.0)
        self._entries.append(np.column_stack([np.broadcast_to(place, x.rows) for place in operands]).ravel())
        self._entry_count += length * x.rows
        return self._column(Op.LIST, x.rows, (start + length * np.arange(x.rows), length, 0), 0.0)

    def _moved(self, x: Shaped, operands: list[Any]) -> Any:
        if x.op is Op.JOIN:
            return _concatenated(operands, x.shape)
        if x.op is Op.SLICE:
            start, count = x.shape
            return operands[0][start : start + count] if x.rows else int(operands[0][start])
        if x.op is Op.RUNNING:
            terms = np.broadcast_to(operands[0], x.rows)
            places = np.append(terms[0], np.arange(self._count, self._count + x.rows - 1)).astype(np.int32)
            self._column(x.shape[0], x.rows - 1, (places[:-1], terms[1:]), 0.0)
            return places
        if x.op is Op.CARRY:
            self._carries[x.shape] = self._column(ALIAS, x.rows, (), 0.0)
            return self._carries[x.shape]
        self._scans.update(((x.shape[0], k), column) for k, column in enumerate(operands))
        return np.broadcast_to(operands[x.shape[1]], x.rows)

    def arrays(self) -> tuple[Indices, Indices, Floats, Indices]:
        ops, operands = np.empty(self._count, np.int32), np.full((self._count, 3), NONE, np.int32)
        numbers, singles = np.empty(self._count), np.array(self._singles, np.int32).reshape(-1, 5)
        ops[singles[:, 0]], operands[singles[:, 0]], numbers[singles[:, 0]] = (
            singles[:, 1],
            singles[:, 2:],
            self._single_numbers,
        )
        for places, op, columns, values in self._columns:
            rows = slice(places[0], places[-1] + 1)
            ops[rows], numbers[rows] = op, values
            for i, column in enumerate(columns):
                operands[rows, i] = column
        for key, places in self._carries.items():
            operands[places, 0] = self._scans[key]
        return ops, operands, numbers, np.concatenate([np.empty(0, np.int32), *self._entries], dtype=np.int32)
