"""The one compiled routine: it runs a tape over blocks of candidates.

Each instruction is a plain loop over a block's lanes, which LLVM vectorises. Any value that is not
finite is an error, so + - * need no checks; an instruction that could swallow an infinity adds
`x - x`, which is 0 for a number and NaN otherwise. Numba's cache notices edits to this file only, so
the instructions are numbered here, and an edit to the arithmetic that it imports needs this file to be touched too.
"""

import math
from enum import IntEnum, auto
from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, types, uint64
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from sheetevolve.graph.arithmetic import (
    LOWEST,
    SPAN_UNIT,
    Floats,
    bisect,
    drop_absent,
    fifteen_digits,
    find,
    gcd,
    irr,
    nearly,
    nth,
    power,
    snap,
)
from sheetevolve.graph.tallies import MOST_KEYS
from sheetevolve.jit import jit
from sheetevolve.tape import vector_maths

Indices = NDArray[np.int32]


class Instruction(IntEnum):
    """Each primitive has the instruction of its name. a, b, c are registers; k is the instruction's own number."""

    CONSTANT = auto()
    INPUT = auto()
    OUTPUT = auto()
    LIST = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    FINAL_ADD = auto()
    FINAL_SUBTRACT = auto()
    POWER = auto()
    EXPONENT_SPAN = auto()
    MIN = auto()
    MAX = auto()
    ABS = auto()
    FLOOR = auto()
    SQRT = auto()
    BELOW = auto()
    SAME = auto()
    LESS = auto()
    EQUAL = auto()
    INT = auto()
    SELECT = auto()
    FAILED = auto()
    AFTER = auto()
    EXP = auto()
    LN = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    TANH = auto()
    NORMAL = auto()
    ATAN2 = auto()
    GCD = auto()
    CALL1 = auto()
    CALL2 = auto()
    CALL3 = auto()
    GATHER = auto()
    FIND = auto()
    BISECT = auto()
    NTH = auto()
    IRR = auto()
    COUNT_BELOW = auto()
    SPAN_SUM = auto()
    SPAN_MAX = auto()
    SPAN_FIRST = auto()
    NEW_TALLY = auto()
    TALLY_ADD = auto()
    TALLY_MAX = auto()
    TALLY_READ = auto()
    ADD_K = auto()  # the rest are fused forms that only the tape builder makes
    K_SUBTRACT = auto()
    MULTIPLY_K = auto()
    DIVIDE_K = auto()
    K_POWER = auto()
    MULTIPLY_ADD = auto()
    MULTIPLY_K_ADD = auto()
    LOOK_UP = auto()  # GATHER from a list of constants


_TALLY_BITS = MOST_KEYS.bit_length()
_helper = jit(_nrt=False)
for _shared in (snap, fifteen_digits, nearly, power, find, bisect, drop_absent, nth, irr, gcd):
    register_jitable(_nrt=False, error_model="numpy")(_shared)


@intrinsic  # type: ignore[untyped-decorator]
def _call(_: Any, address: Any, arguments: Any) -> Any:
    """Calls a cython_special function. Its address is data, so the kernel can still be cached."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        shape = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * len(arguments) + [ir.IntType(32)])
        numbers = [builder.extract_value(values[1], i) for i in range(len(arguments))]
        return builder.call(builder.inttoptr(values[0], shape.as_pointer()), [*numbers, ir.IntType(32)(0)])

    return types.float64(types.int64, arguments), generate


@_helper
def _list_step(
    op: int, r: Floats, o: int, a: int, n: int, stride: int, entries: Indices, table: Floats, items: Floats
) -> None:
    """An entry is a register, or below 0 the complement of a place in the table of constants."""
    count = len(entries)
    for i in range(n):
        x = r[a + i]
        if op == Instruction.GATHER:
            if 0 <= x < count:
                entry = entries[int(x)]
                r[o + i] = r[entry * stride + i] if entry >= 0 else table[~entry]
            else:
                r[o + i] = math.nan
            continue
        for j in range(count):
            entry = entries[j]
            items[j] = r[entry * stride + i] if entry >= 0 else table[~entry]
        if op == Instruction.FIND:
            r[o + i] = find(items, count, x) + (x - x)
        elif op == Instruction.BISECT:
            r[o + i] = bisect(items, count, x) + (x - x)
        elif op == Instruction.NTH:
            r[o + i] = nth(items, drop_absent(items, count), x)
        else:
            r[o + i] = irr(items, drop_absent(items, count), x)


@_helper
def _count_below(r: Floats, o: int, a: int, n: int, stride: int, entries: Indices, table: Floats) -> None:
    for i in range(n):
        r[o + i] = r[a + i] - r[a + i]
    for entry in entries:
        if entry < 0:
            item = table[~entry]
            for i in range(n):
                r[o + i] += 1.0 if item < r[a + i] else 0.0
        else:
            b = uint64(entry * stride)
            for i in range(n):
                r[o + i] += 1.0 if r[b + i] < r[a + i] else 0.0


@_helper
def _span_step(op: int, r: Floats, o: int, a: int, n: int, stride: int, entries: Indices, table: Floats) -> None:
    for i in range(n):
        x = r[a + i]
        if not 0 <= x <= SPAN_UNIT * SPAN_UNIT:
            r[o + i] = math.nan
            continue
        length, start = divmod(int(x), SPAN_UNIT)
        result = LOWEST if op == Instruction.SPAN_MAX else 0.0
        for j in range(start, min(start + length, len(entries))):
            item = r[entries[j] * stride + i] if entries[j] >= 0 else table[~entries[j]]
            if op == Instruction.SPAN_SUM:
                result += item
            elif op == Instruction.SPAN_MAX:
                result = (item if item > result else result) + (item - item)
            elif result == 0:
                result = item
        r[o + i] = result


@_helper
def _search_table(op: int, r: Floats, o: int, a: int, n: int, items: Floats) -> None:
    for i in range(n):
        x = r[a + i]
        r[o + i] = (find(items, len(items), x) if op == Instruction.FIND else bisect(items, len(items), x)) + (x - x)


@_helper
def _curve_step(op: int, r: Floats, o: int, a: int, n: int) -> None:
    if op == Instruction.EXP:
        for i in range(n):
            r[o + i] = vector_maths.exp(r[a + i])
    elif op == Instruction.LN:
        for i in range(n):
            r[o + i] = vector_maths.ln(r[a + i])
    elif op == Instruction.SIN:
        for i in range(n):
            r[o + i] = vector_maths.sin(r[a + i])
    elif op == Instruction.COS:
        for i in range(n):
            r[o + i] = vector_maths.cos(r[a + i])
    elif op == Instruction.TANH:
        for i in range(n):
            r[o + i] = vector_maths.tanh(r[a + i])
    else:
        for i in range(n):
            r[o + i] = vector_maths.normal_cdf(r[a + i])


@_helper
def _powers(r: Floats, o: int, a: int, b: int, n: int, scratch: Floats) -> None:
    """Excel multiplies a small whole power out, and takes odd roots of negative numbers. Those lanes go singly."""
    special = 0
    for i in range(n):
        special += _is_special_power(r[a + i], r[b + i])
    for i in range(n if special < n else uint64(0)):
        scratch[i] = vector_maths.power(r[a + i], r[b + i])
    for i in range(n if special else uint64(0)):
        if _is_special_power(r[a + i], r[b + i]):
            scratch[i] = power(r[a + i], r[b + i])
    for i in range(n):
        r[o + i] = scratch[i]


@_helper
def _is_special_power(base: float, exponent: float) -> bool:
    return bool((base <= 0) | ((exponent == np.floor(exponent)) & (abs(exponent) <= 64)))


@_helper
def _tally_step(op: int, r: Floats, o: int, a: int, b: int, c: int, k: float, n: int, stride: int) -> None:
    """k holds the table's first register and its size. The register after its end takes the keys that match nothing."""
    first, size = uint64(uint64(k) >> uint64(_TALLY_BITS)), uint64(uint64(k) & uint64(2**_TALLY_BITS - 1))
    table, limit = first * stride, float(size)
    if op == Instruction.NEW_TALLY:
        for key in range(size + uint64(1)):
            for i in range(n):
                r[table + key * stride + i] = r[a + i] if key < size else math.nan
    elif op == Instruction.TALLY_READ:
        for i in range(n):
            key = r[b + i]
            r[o + i] = r[table + uint64(int64(key if (key >= 0) & (key < limit) else limit)) * stride + i]
    else:
        adds = op == Instruction.TALLY_ADD
        for i in range(n):
            key, x = r[b + i], r[c + i]
            place = table + uint64(int64(key if (key >= 0) & (key < limit) else limit)) * stride + i
            old = r[place]
            r[place] = old + x if adds else (x if x > old else old) + (x - x)


@_helper
def _library_step(op: int, r: Floats, o: int, a: int, b: int, c: int, k: float, n: int) -> None:
    for i in range(n):
        x = r[a + i]
        if op == Instruction.TAN:
            y = np.tan(x)
        elif op == Instruction.ATAN2:
            y = math.atan2(x + 0.0, r[b + i] + 0.0) + (r[b + i] - r[b + i])
        elif op == Instruction.GCD:
            y = gcd(x, r[b + i])
        elif op == Instruction.CALL1:
            y = _call(int(k), (x,))
        elif op == Instruction.CALL2:
            y = _call(int(k), (x, r[b + i])) + (r[b + i] - r[b + i])
        else:
            y = _call(int(k), (x, r[b + i], r[c + i])) + (r[b + i] - r[b + i]) + (r[c + i] - r[c + i])
        r[o + i] = y + (x - x)


@jit(
    "void(i4[:, ::1], f8[::1], i4[::1], f8[::1], i8, i8, f8[:, ::1], f8[:, ::1])",
)
def run(
    code: Indices,
    numbers: Floats,
    lists: Indices,
    table: Floats,
    registers: int,
    width: int,
    candidates: Floats,
    results: Floats,
) -> None:
    """Fills results (n, outputs) from candidates (n, inputs), `width` candidates at a time.

    code is (steps, 5): operation, target, a, b, c. A target is never one of its own operands, or
    LLVM's overlap test would choose the scalar loop. Indices are unsigned to spare the wrap-around.
    """
    memory = np.empty(registers * width + 8)
    r = memory[-(memory.ctypes.data // 8) % 8 :]  # aligned to a cache line
    items, scratch = np.empty(len(lists)), np.empty(width)
    stride, inputs, flat = uint64(width), uint64(candidates.shape[1]), candidates.reshape(-1)
    for first in range(0, len(candidates), width):
        n = uint64(min(width, len(candidates) - first))
        for step in range(len(code)):
            op, k = code[step, 0], numbers[step]
            o, a = uint64(code[step, 1]) * stride, uint64(code[step, 2]) * stride
            b, c = uint64(code[step, 3]) * stride, uint64(code[step, 4]) * stride
            if op == Instruction.ADD:
                for i in range(n):
                    r[o + i] = r[a + i] + r[b + i]
            elif op == Instruction.SUBTRACT:
                for i in range(n):
                    r[o + i] = r[a + i] - r[b + i]
            elif op == Instruction.MULTIPLY:
                for i in range(n):
                    r[o + i] = r[a + i] * r[b + i]
            elif op == Instruction.DIVIDE:
                for i in range(n):
                    r[o + i] = r[a + i] / r[b + i] + (r[b + i] - r[b + i])
            elif op == Instruction.ADD_K:
                for i in range(n):
                    r[o + i] = r[a + i] + k
            elif op == Instruction.K_SUBTRACT:
                for i in range(n):
                    r[o + i] = k - r[a + i]
            elif op == Instruction.MULTIPLY_K:
                for i in range(n):
                    r[o + i] = r[a + i] * k
            elif op == Instruction.DIVIDE_K:
                for i in range(n):
                    r[o + i] = r[a + i] / k
            elif op == Instruction.MULTIPLY_ADD:
                for i in range(n):
                    r[o + i] = r[a + i] * r[b + i] + r[c + i]
            elif op == Instruction.MULTIPLY_K_ADD:
                for i in range(n):
                    r[o + i] = r[a + i] * k + r[b + i]
            elif op == Instruction.FINAL_ADD:
                for i in range(n):
                    r[o + i] = snap(r[a + i] + r[b + i], r[a + i])
            elif op == Instruction.FINAL_SUBTRACT:
                for i in range(n):
                    r[o + i] = snap(r[a + i] - r[b + i], r[a + i])
            elif op == Instruction.CONSTANT:
                for i in range(n):
                    r[o + i] = k
            elif op == Instruction.MIN:
                for i in range(n):
                    x, y = r[a + i], r[b + i]
                    r[o + i] = (x if x < y else y) + ((x - x) + (y - y))
            elif op == Instruction.MAX:
                for i in range(n):
                    x, y = r[a + i], r[b + i]
                    r[o + i] = (x if x > y else y) + ((x - x) + (y - y))
            elif op == Instruction.ABS:
                for i in range(n):
                    r[o + i] = abs(r[a + i])
            elif op == Instruction.FLOOR:
                for i in range(n):
                    r[o + i] = np.floor(r[a + i])
            elif op == Instruction.SQRT:
                for i in range(n):
                    r[o + i] = np.sqrt(r[a + i])
            elif op == Instruction.BELOW:
                for i in range(n):
                    x, y = r[a + i], r[b + i]
                    r[o + i] = (1.0 if x < y else 0.0) + ((x - x) + (y - y))
            elif op == Instruction.SAME:
                for i in range(n):
                    x, y = r[a + i], r[b + i]
                    r[o + i] = (1.0 if x == y else 0.0) + ((x - x) + (y - y))
            elif op == Instruction.LESS or op == Instruction.EQUAL:
                less, equal = (1.0, 0.0) if op == Instruction.LESS else (0.0, 1.0)
                close = False
                for i in range(n):
                    x, y = r[a + i], r[b + i]
                    r[o + i] = (less if x < y else equal if x == y else 0.0) + ((x - x) + (y - y))
                    close |= nearly(x, y)
                if close:
                    for i in range(n):
                        x, y = r[a + i], r[b + i]
                        if nearly(x, y) and fifteen_digits(x) == fifteen_digits(y):
                            r[o + i] = equal
            elif op == Instruction.INT:
                close = False
                for i in range(n):
                    x = r[a + i]
                    r[o + i] = np.floor(x)
                    close |= nearly(x, np.ceil(x))
                if close:
                    for i in range(n):
                        x = r[a + i]
                        if nearly(x, np.ceil(x)) and np.ceil(x) - x < 0.5 and fifteen_digits(x) == np.ceil(x):
                            r[o + i] = np.ceil(x)
            elif op == Instruction.SELECT:
                for i in range(n):
                    x, y, z = r[a + i], r[b + i], r[c + i]
                    r[o + i] = (y if x != 0 else z) + (x - x)
            elif op == Instruction.FAILED:
                for i in range(n):
                    r[o + i] = 0.0 if r[a + i] - r[a + i] == 0 else 1.0
            elif op == Instruction.AFTER:
                for i in range(n):
                    r[o + i] = r[b + i] + (r[a + i] - r[a + i])
            elif op == Instruction.EXPONENT_SPAN:
                span = 0
                for i in range(n):
                    x = r[a + i]
                    span = max(span, int(x if (x == np.floor(x)) & (x >= 0) & (x < 99) else 99.0))
                r[o] = span
            elif op == Instruction.K_POWER:
                if r[b] <= 3 and k != 0:
                    square, cube = k * k, k * (k * k)
                    for i in range(n):
                        x = r[a + i]
                        r[o + i] = (1.0 if x == 0 else k) if x < 2 else (square if x == 2 else cube)
                else:
                    for i in range(n):
                        r[o + i] = k
                    _powers(r, o, o, a, n, scratch)
            elif op == Instruction.POWER:
                if r[c] <= 7:
                    for i in range(n):
                        x, y = r[a + i], r[b + i]
                        low, square = (y - 4 if y >= 4 else y), x * x
                        z = (1.0 if low == 0 else x) if low < 2 else (square if low == 2 else x * square)
                        z *= square * square if y >= 4 else 1.0
                        r[o + i] = (math.nan if (x == 0) & (y == 0) else z) + (x - x)
                else:
                    _powers(r, o, a, b, n, scratch)
            elif Instruction.EXP <= op <= Instruction.NORMAL and op != Instruction.TAN:
                _curve_step(op, r, o, a, n)
            elif Instruction.NEW_TALLY <= op <= Instruction.TALLY_READ:
                _tally_step(op, r, o, a, b, c, k, n, stride)
            elif op == Instruction.INPUT:
                column = uint64(first) * inputs + uint64(code[step, 2])
                for i in range(n):
                    r[o + i] = flat[column + i * inputs]
            elif op == Instruction.OUTPUT:
                for i in range(n):
                    results[uint64(first) + i, uint64(code[step, 1])] = r[a + i] + (r[a + i] - r[a + i])
            elif op == Instruction.LOOK_UP:
                start, count = uint64(code[step, 3]), float(code[step, 4])
                for i in range(n):
                    x = r[a + i]
                    r[o + i] = table[start + uint64(x if (x >= 0) & (x < count) else count)]
            elif op < Instruction.GATHER:
                _library_step(op, r, int64(o), int64(a), int64(b), int64(c), k, int64(n))
            else:
                begin, end = code[step, 3], code[step, 3] + code[step, 4]
                is_table = k != 0  # every item is a constant, and they lie side by side in the table
                entries = lists[begin:end] if not is_table else lists[len(lists) - len(table) :][begin:end]
                if is_table and op <= Instruction.BISECT:
                    _search_table(op, r, int64(o), int64(a), int64(n), table[begin:end])
                elif op == Instruction.COUNT_BELOW:
                    _count_below(r, o, a, n, width, entries, table)
                elif op > Instruction.COUNT_BELOW:
                    _span_step(op, r, int64(o), int64(a), int64(n), width, entries, table)
                else:
                    _list_step(op, r, int64(o), int64(a), int64(n), width, entries, table, items)
