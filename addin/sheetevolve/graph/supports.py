"""Walks over a flat graph: which genes each node reads, and which nodes lie above or below others."""

import numpy as np
from numpy.typing import NDArray

from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.flat import Flat, Indices
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.simplifying import NONE
from sheetevolve.jit import jit

Flags = NDArray[np.bool_]

MANY = -2


def supports_of(flat: Flat) -> Indices:
    """(nodes, 2): the lowest and the highest gene. Both are NONE for a constant, and MANY if there are more."""
    return _supports(flat.ops, flat.operands, flat.numbers, flat.entries)


@jit(inline="always")
def _read_by(ops: Indices, operands: Indices, entries: Indices, x: int) -> Indices:
    """The nodes that x reads. Those of a list are its items."""
    if ops[x] == Op.LIST:
        start, count, is_table = operands[x, 0], operands[x, 1], operands[x, 2]
        return entries[start : start + (0 if is_table else count)]
    count = 0
    while count < 3 and operands[x, count] != NONE:
        count += 1
    return operands[x, :count]


@jit("i4[:, ::1](i4[::1], i4[:, ::1], f8[::1], i4[::1])")
def _supports(ops: Indices, operands: Indices, numbers: Floats, entries: Indices) -> Indices:
    supports = np.full((len(ops), 2), NONE, np.int32)
    for x in range(len(ops)):
        first = last = int(numbers[x]) if ops[x] == Op.INPUT else MANY if ops[x] == Op.NEW_TALLY else NONE
        for y in _read_by(ops, operands, entries, x):
            for gene in supports[y]:
                if gene == NONE or gene == first or gene == last or first == MANY:
                    continue
                if gene == MANY or first != last:
                    first = last = MANY
                elif first == NONE:
                    first = last = gene
                else:
                    first, last = min(first, gene), max(first, gene)
        supports[x, 0], supports[x, 1] = first, last
    return supports


@jit("void(i4[::1], i4[:, ::1], i4[::1], b1[::1], b1[::1])")
def pass_upward(ops: Indices, operands: Indices, entries: Indices, marks: Flags, stops: Flags) -> None:
    """Marks each node that reads a marked one, unless it is one of the stops."""
    for x in range(len(ops)):
        for y in _read_by(ops, operands, entries, x):
            marks[x] |= marks[y] and not stops[x]


@jit("b1[::1](i4[::1], i4[:, ::1], i4[::1], i4[::1], b1[::1])")
def topmost(ops: Indices, operands: Indices, entries: Indices, outputs: Indices, is_suited: Flags) -> Flags:
    """The suited nodes that the outputs reach through no other suited node."""
    is_needed = np.zeros(len(ops), np.bool_)
    for x in outputs:
        is_needed[x] = True
    for x in range(len(ops) - 1, -1, -1):
        if is_needed[x] and not is_suited[x]:
            for y in _read_by(ops, operands, entries, x):
                is_needed[y] = True
    return is_needed & is_suited
