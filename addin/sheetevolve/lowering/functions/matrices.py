"""Matrices."""

from operator import mul

from sheetevolve.errors import CellError
from sheetevolve.graph.columns import join, row_of
from sheetevolve.graph.nodes import ONE, ZERO, Node, after, node, require, total, where
from sheetevolve.lowering.operands import Array, Operand, check_size
from sheetevolve.lowering.registry import function, known
from sheetevolve.lowering.scalar import NUMBER, constant, number

Rows = list[list[Node]]


_WORTH_COLUMNS = 32
"""With so many rows, all of them are multiplied at once."""


def _numbers(array: Array) -> tuple[Rows, Node]:
    """The rows, and a 0 that is an error if any item is not a number."""
    items = [
        after(x.data, require(x.is_kind(NUMBER), x.data, CellError.VALUE)) if x.kinds != NUMBER else x.data
        for x in array.every_item()
    ]
    rows = [items[first : first + array.width] for first in range(0, len(items), array.width)]
    return rows, total(item * 0 for item in items)


@function("TRANSPOSE")
def transpose(array: Array) -> Operand:
    return array.transposed


@function("MMULT")
def matrix_product(first: Array, second: Array) -> Operand:
    if first.width != second.height:
        return constant(CellError.VALUE)
    check_size(first.count * second.width)
    (rows, first_error), (columns, second_error) = _numbers(first), _numbers(second.transposed)
    sound = first_error + second_error
    is_tall = len(rows) >= len(columns)
    many, few = (rows, columns) if is_tall else (columns, rows)
    if len(many) < _WORTH_COLUMNS or first.rows or second.rows:
        products = [[total(map(mul, line, other)) for line in many] for other in few]
    else:
        across = [*map(join, zip(*many))]
        sums = (total(map(mul, across, other)) for other in few)
        products = [[row_of(column, i) for i in range(len(many))] for column in sums]
    return Array.build(
        len(rows), len(columns), lambda i, j: number(after(sound, products[j][i] if is_tall else products[i][j]))
    )


def _eliminate(rows: Rows) -> Node:
    """Gauss-Jordan in place, each candidate choosing its own pivots. Returns the determinant."""
    check_size(len(rows) ** 3 * 4)
    determinant = ONE
    for k in range(len(rows)):
        for i in range(k + 1, len(rows)):
            swap = abs(rows[i][k]) > abs(rows[k][k])
            rows[k], rows[i] = ([where(swap, b, a) for a, b in zip(rows[p], rows[q])] for p, q in ((k, i), (i, k)))
            determinant = where(swap, -determinant, determinant)
        pivot = rows[k][k]
        determinant *= pivot
        rows[k] = [x / where(pivot, pivot, 1) for x in rows[k]]
        for i, row in enumerate(rows):
            if i != k:
                rows[i] = [x - row[k] * y for x, y in zip(row, rows[k])]
    return determinant


@function("MDETERM")
def determinant_of(array: Array) -> Operand:
    if array.height != array.width:
        return constant(CellError.VALUE)
    rows, sound = _numbers(array)
    return number(after(sound, _eliminate(rows)))


@function("MINVERSE")
def inverse(array: Array) -> Operand:
    size = array.height
    if size != array.width:
        return constant(CellError.VALUE)
    rows, sound = _numbers(array)
    rows = [row + [node(i == j) for j in range(size)] for i, row in enumerate(rows)]
    determinant = after(sound, _eliminate(rows))
    return Array.build(size, size, lambda i, j: number(require(determinant, rows[i][size + j])))


@function("MUNIT")
def identity(size: Node) -> Operand:
    count = int(known(size, "size"))
    if count < 1:
        return constant(CellError.VALUE)
    return Array.build(count, count, lambda i, j: number(ONE if i == j else ZERO))
