"""Puts a flat graph in order, depth first so that few values are live at once, and drops all needless work.

It merges common subexpressions. It also folds what only shows row by row: a branch that a row's own data
rules out, a position that is fixed for that row, a product with 0 or 1.
"""

import numpy as np
from numpy.typing import NDArray

from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.primitives import Op
from sheetevolve.jit import jit

Indices = NDArray[np.int32]

NONE = -1
ALIAS = 0
"""An operation that only stands for its first operand."""


@jit(_nrt=False)
def _is_constant(ops: Indices, numbers: Floats, place: int, number: float) -> bool:
    return bool(ops[place] == Op.CONSTANT and numbers[place] == number)


@jit(_nrt=False)
def _are_alike(ops: Indices, operands: Indices, bits: NDArray[np.int64], x: int, y: int) -> bool:
    for side in range(3):
        if operands[x, side] != operands[y, side]:
            return False
    return bool(ops[x] == ops[y] and bits[x] == bits[y])


@jit(_nrt=False)
def _hash(op: int, a: int, b: int, c: int, bits: int) -> int:
    key = np.uint64(bits ^ (bits >> 32)) + np.uint64(op)
    for part in (np.uint64(a), np.uint64(b), np.uint64(c)):
        key = (key ^ part) * np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(29)
    return int(np.int64(key))


@jit("Tuple((i4[::1], i4[:, ::1], f8[::1], i4[::1], i4[::1]))(i4[::1], i4[:, ::1], f8[::1], i4[::1], i4[::1])")
def simplify(
    old_ops: Indices, old_operands: Indices, old_numbers: Floats, old_entries: Indices, roots: Indices
) -> tuple[Indices, Indices, Floats, Indices, Indices]:
    """The arrays are those of `Flat`. The old ones are used up."""
    size = len(old_ops)
    ops, operands, numbers = np.empty(size, np.int32), np.empty((size, 3), np.int32), np.empty(size)
    entries, bits = np.empty(len(old_entries), np.int32), numbers.view(np.int64)
    new_place, visited = np.full(size, NONE, np.int32), np.zeros(size, np.int32)
    slots = 16
    while slots < 1.1 * size:
        slots *= 2
    seen, stack = np.full(slots + size, NONE, np.int32), np.empty(size + 1, np.int32)
    count = entry_count = 0
    for root in roots:
        stack[0], depth = root, 1
        while depth:
            x = stack[depth - 1]
            if new_place[x] != NONE:
                depth -= 1
                continue
            op, a, b, c, step = old_ops[x], old_operands[x, 0], old_operands[x, 1], old_operands[x, 2], visited[x]
            if step == 1 and (op == Op.SELECT or op == Op.GATHER) and ops[new_place[a]] == Op.CONSTANT:
                choice, target = numbers[new_place[a]], NONE
                if op == Op.SELECT:
                    target = a if choice != choice else b if choice != 0 else c
                elif not old_operands[b, 2] and 0 <= choice < old_operands[b, 1]:
                    target = old_entries[old_operands[b, 0] + int(choice)]
                if target != NONE:
                    old_ops[x], old_operands[x, 0], old_operands[x, 1], old_operands[x, 2] = ALIAS, target, NONE, NONE
                    visited[x] = 0
                    continue
            if op == Op.LIST:
                following = old_entries[a + step] if step < b and not c else NONE
            else:
                following = old_operands[x, step] if step < 3 else NONE
            if following != NONE:
                visited[x] += 1
                if new_place[following] == NONE:
                    if visited[following]:
                        raise ValueError("a row of a scan reads itself")
                    stack[depth] = following
                    depth += 1
                continue

            number, same_as = old_numbers[x], NONE
            if op != Op.LIST:
                a, b, c = new_place[a] if a >= 0 else a, new_place[b] if b >= 0 else b, new_place[c] if c >= 0 else c
            elif not c:
                for i in range(b):
                    entries[entry_count + i] = new_place[old_entries[a + i]]
                a = entry_count
                entry_count += b
            is_sum, is_difference = op == Op.ADD or op == Op.FINAL_ADD, op == Op.SUBTRACT or op == Op.FINAL_SUBTRACT
            if op == ALIAS or ((is_sum or is_difference) and _is_constant(ops, numbers, b, 0.0)):
                same_as = a
            elif is_sum and _is_constant(ops, numbers, a, 0.0):
                same_as = b
            elif op == Op.AFTER and (ops[a] == Op.INPUT or (ops[a] == Op.CONSTANT and numbers[a] == numbers[a])):
                same_as = b if number == 0 else NONE  # a mark stays
            elif op == Op.MULTIPLY:
                a, b = (b, a) if ops[a] == Op.CONSTANT else (a, b)
                if _is_constant(ops, numbers, b, 1.0):
                    same_as = a
                elif ops[a] == Op.INPUT and _is_constant(ops, numbers, b, 0.0):
                    same_as = b
            if same_as == NONE:
                ops[count], numbers[count] = op, number + 0.0
                operands[count, 0], operands[count, 1], operands[count, 2] = a, b, c
                # Most nodes are the first to read their youngest operand. Its own slot is near, and so in the cache.
                youngest = NONE if op == Op.LIST else max(a, b, c)
                slot = slots + youngest
                if youngest == NONE or (seen[slot] != NONE and not _are_alike(ops, operands, bits, seen[slot], count)):
                    slot = _hash(op, a, b, c, bits[count]) & (slots - 1)
                    while seen[slot] != NONE and not _are_alike(ops, operands, bits, seen[slot], count):
                        slot = (slot + 1) & (slots - 1)
                if seen[slot] == NONE:
                    seen[slot] = count
                    count += 1
                same_as = seen[slot]
            new_place[x] = same_as
    return ops[:count], operands[:count], numbers[:count], entries[:entry_count], new_place[roots]
