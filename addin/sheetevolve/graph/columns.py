"""Nodes that stand for a column of rows, so that a filled-down formula costs every pass what one row costs.

Arithmetic on such nodes works row by row, and a node that is no column counts as the same in every row.
Only flattening (flat.py) writes the rows out. These functions move values between rows:

    join     several pieces, one below the other
    rows_of  some rows of a column; `row_of` gives one, as an ordinary node
    running  a running total, minimum or maximum; `reduced` is its last row
    scan     columns whose rows read each other's earlier rows, through `carry`
"""

import itertools
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from sheetevolve.graph.nodes import Data, Node, Shaped, data, error_code, input_node, numbers_of
from sheetevolve.graph.primitives import Op

_ACCUMULATE: dict[Op, Callable[..., np.ndarray]] = {
    Op.ADD: np.cumsum,
    Op.MIN: np.minimum.accumulate,
    Op.MAX: np.maximum.accumulate,
}
_scan_numbers = itertools.count(1)


def join(pieces: Sequence[Node], *lengths: int) -> Node:
    """With no lengths, each piece is one row."""
    merged: list[tuple[list[Node], list[int]]] = []
    for piece, length in zip(pieces, lengths or itertools.repeat(1)):
        if merged and piece is merged[-1][0][-1] and not piece.rows and (piece.fixed or len(merged[-1][0]) == 1):
            merged[-1][1][-1] += length
        elif merged and _continues(merged[-1][0][-1], merged[-1][1][-1], piece, length):
            merged[-1][0].append(piece)
            merged[-1][1].append(length)
        else:
            merged.append(([piece], [length]))
    parts, sizes = [_as_one(*run) for run in merged], tuple(sum(run[1]) for run in merged)
    if len(parts) == 1:
        return parts[0]
    return Shaped(Op.JOIN, parts, all(part.safe for part in parts), sum(sizes), sizes, join)


def spread(x: Node, rows: int) -> Node:
    """As a column of so many rows, even if it is the same in all: an output must have its full length."""
    return x if x.rows or rows == 1 else Shaped(Op.JOIN, [x], x.safe, rows, (rows,), join)


def stacked(nodes: Sequence[Node]) -> list[Node]:
    """Ordinary nodes as one output, which costs the passes less if they are rows of a few columns."""
    return [spread(join(nodes), len(nodes))] if nodes else []


def _continues(last: Node, last_length: int, piece: Node, length: int) -> bool:
    if isinstance(last, Shaped) and isinstance(piece, Shaped) and last.op is piece.op is Op.SLICE:
        are_whole = last_length == (last.rows or 1) and length == (piece.rows or 1)
        return are_whole and last.args == piece.args and last.shape[0] + last_length == piece.shape[0]
    if last.op is piece.op is Op.INPUT and last_length == length == 1:
        return last.safe and piece.safe and last.whole == piece.whole and last.value + 1 == piece.value
    return last.fixed and piece.fixed


def _as_one(pieces: list[Node], lengths: list[int]) -> Node:
    first = pieces[0]
    if len(pieces) == 1:
        return first
    if first.op is Op.INPUT:
        lows, highs = zip(*(piece.interval or (-np.inf, np.inf) for piece in pieces))
        return input_node(int(first.value), min(lows), max(highs), bool(first.whole), len(pieces))
    if isinstance(first, Shaped):
        return rows_of(first.args[0], first.shape[0], sum(lengths))

    def numbers(parts: Sequence[Node]) -> np.ndarray:
        if all(part.constant for part in parts):
            return np.repeat([part.value for part in parts], lengths)
        return np.concatenate([np.broadcast_to(numbers_of(part), length) for part, length in zip(parts, lengths)])

    return data(numbers(pieces), lambda: numbers([*map(error_code, pieces)]))


@lru_cache(maxsize=64)
def _starts(joined: Shaped) -> list[int]:
    return [0, *itertools.accumulate(joined.shape)]


def rows_of(column: Node, start: int, count: int) -> Node:
    """`count` rows from `start`, which counts from 0. One row is an ordinary node."""
    if not column.rows or count == column.rows:
        return column
    if isinstance(column, Data):
        rows = slice(start, start + count)
        return data(column.numbers[rows], lambda: np.broadcast_to(numbers_of(error_code(column)), column.rows)[rows])
    if column.op is Op.INPUT:
        low, high = column.interval or (-np.inf, np.inf)
        return input_node(int(column.value) + start, low, high, bool(column.whole), count * (count > 1))
    if isinstance(column, Shaped) and column.op is Op.SLICE:
        return rows_of(column.args[0], column.shape[0] + start, count)
    if isinstance(column, Shaped) and column.op is Op.JOIN:
        starts = _starts(column)
        part = bisect_right(starts, start) - 1
        if start + count <= starts[part + 1]:
            return rows_of(column.args[part], start - starts[part], count)
    return Shaped(Op.SLICE, [column], column.safe, count if count > 1 else 0, (start, count), _slice_of)


def _slice_of(args: Sequence[Node], start: int, count: int) -> Node:
    return rows_of(args[0], start, count)


def row_of(column: Node, row: int) -> Node:
    return rows_of(column, row, 1)


def running(op: Op, column: Node, rows: int) -> Node:
    """`op` is ADD, MIN or MAX. The rows are taken from the top, as Excel takes them."""
    if rows == 1 or (op is not Op.ADD and not column.rows):
        return column
    if not column.fixed:
        return Shaped(Op.RUNNING, [column], column.safe and op is not Op.ADD, rows, (op, rows), _running_of)

    def first_error() -> float:
        codes = np.atleast_1d(numbers_of(error_code(column)))
        return float(codes[codes != 0][0]) if codes.any() else 6.0  # an overflow is #NUM!

    with np.errstate(all="ignore"):
        return data(_ACCUMULATE[op](np.broadcast_to(numbers_of(column), rows)), first_error)


def _running_of(args: Sequence[Node], op: int, rows: int) -> Node:
    return running(Op(op), args[0], rows)


def reduced(op: Op, column: Node, rows: int) -> Node:
    return column if rows == 1 else row_of(running(op, column, rows), rows - 1)


def carries(count: int, rows: int) -> list[Node]:
    """Stand-ins for the columns of a scan, while their formulas are being built."""
    number = next(_scan_numbers)
    return [Shaped(Op.CARRY, (), False, rows, (number, k), _scan_of) for k in range(count)]


def scan(stand_ins: Sequence[Node], columns: Sequence[Node]) -> list[Node]:
    """The finished columns. No row may read itself, by any path."""
    return [_scan_of(columns, x.shape[0], x.shape[1], x.rows) for x in stand_ins if isinstance(x, Shaped)]


def _scan_of(columns: Sequence[Node], number: int, k: int, rows: int) -> Node:
    return Shaped(Op.SCAN, columns, False, rows, (number, k, rows), _scan_of)
