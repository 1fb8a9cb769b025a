"""The operations that a graph is made of, and what each gives for constant operands."""

import ctypes
import math
import operator
from collections.abc import Callable
from enum import IntEnum, auto

from sheetevolve.graph import arithmetic
from sheetevolve.graph.arithmetic import LOWEST, SPAN_UNIT, Floats, fifteen_digits, nearly


class Op(IntEnum):
    """a, b, c are the operands; k is the node's own number."""

    CONSTANT = auto()
    INPUT = auto()
    OUTPUT = auto()
    LIST = auto()  # no instruction: it groups the operands of the list operations
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    FINAL_ADD = auto()  # a formula's last + or -: Excel makes a result within 7 ulps of a exactly 0
    FINAL_SUBTRACT = auto()
    POWER = auto()  # a ^ b, with c the block's EXPONENT_SPAN
    EXPONENT_SPAN = auto()  # in lane 0: the largest a, or 99 unless all are whole and not negative
    MIN = auto()
    MAX = auto()
    ABS = auto()
    FLOOR = auto()
    SQRT = auto()
    BELOW = auto()  # exact comparisons
    SAME = auto()
    LESS = auto()  # Excel's comparisons and INT, which see 15 significant digits
    EQUAL = auto()
    INT = auto()
    SELECT = auto()  # b if a else c
    FAILED = auto()  # 1 if a is an error
    AFTER = auto()  # b, unless a is an error
    EXP = auto()
    LN = auto()
    SIN = auto()
    COS = auto()
    TAN = auto()
    TANH = auto()
    ATAN2 = auto()
    GCD = auto()  # of whole numbers that are not negative
    CALL1 = auto()  # the scipy.special function at address k
    CALL2 = auto()
    CALL3 = auto()
    GATHER = auto()  # list operations: b is the list, and positions count from 0
    FIND = auto()  # the first item that is a, or -1. This and the next two skip items that are NaN
    BISECT = auto()  # Excel's binary search for the last item at most a, or -1
    NTH = auto()  # the a-th smallest
    IRR = auto()  # the rate nearest the guess a at which the items' present value is 0
    COUNT_BELOW = auto()  # how many items are less than a
    SPAN_SUM = auto()  # of a stretch of the items, with a = start + length * SPAN_UNIT
    SPAN_MAX = auto()  # LOWEST if the stretch is empty
    SPAN_FIRST = auto()  # the first item that is not 0, or 0


def _final(result: float, first: float) -> float:
    return result if abs(result) > 1e-14 * abs(first) else arithmetic.snap(result, first)


def _equal(x: float, y: float) -> bool:
    return x == y or (nearly(x, y) and fifteen_digits(x) == fifteen_digits(y))


def _int(x: float) -> float:
    above = float(math.ceil(x))
    return above if nearly(x, above) and above - x < 0.5 and fifteen_digits(x) == above else math.floor(x)


def _present(items: Floats) -> tuple[Floats, int]:
    present = items[items == items]
    return present, len(present)


def _stretch(place: float, items: Floats) -> list[float]:
    length, start = divmod(int(place), SPAN_UNIT)
    stretch: list[float] = items[start : start + length].tolist()
    return stretch


def _first_equal(key: float, items: Floats) -> float:
    hits = items == key
    return int(hits.argmax()) if hits.any() else -1


def call_special(address: float, *arguments: float) -> float:
    signature = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * len(arguments), ctypes.c_int)
    return float(signature(int(address))(*arguments, 0))


FOLDS: dict[Op, Callable[..., float]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.DIVIDE: operator.truediv,
    Op.FINAL_ADD: lambda x, y: _final(x + y, x),
    Op.FINAL_SUBTRACT: lambda x, y: _final(x - y, x),
    Op.POWER: lambda x, y, _: arithmetic.power(x, y),
    Op.EXPONENT_SPAN: lambda x: x if x % 1 == 0 and 0 <= x < 99 else 99,
    Op.MIN: min,
    Op.MAX: max,
    Op.ABS: abs,
    Op.FLOOR: math.floor,
    Op.SQRT: math.sqrt,
    Op.BELOW: operator.lt,
    Op.SAME: operator.eq,
    Op.LESS: lambda x, y: x < y and not _equal(x, y),
    Op.EQUAL: _equal,
    Op.INT: _int,
    Op.AFTER: lambda _, y: y,
    Op.EXP: math.exp,
    Op.LN: math.log,
    Op.SIN: math.sin,
    Op.COS: math.cos,
    Op.TAN: math.tan,
    Op.TANH: math.tanh,
    Op.ATAN2: lambda y, x: math.atan2(y + 0.0, x + 0.0),
    Op.GCD: arithmetic.gcd,
    Op.FIND: _first_equal,
    Op.BISECT: lambda key, items: arithmetic.bisect(items, len(items), key),
    Op.NTH: lambda rank, items: arithmetic.nth(*_present(items), rank),
    Op.IRR: lambda guess, items: arithmetic.irr(*_present(items), guess),
    Op.COUNT_BELOW: lambda x, items: (items < x).sum(),
    Op.SPAN_SUM: lambda place, items: sum(_stretch(place, items)),
    Op.SPAN_MAX: lambda place, items: max(found := [LOWEST, *_stretch(place, items)]) + sum(x - x for x in found),
    Op.SPAN_FIRST: lambda place, items: next(filter(None, _stretch(place, items)), 0.0),
}
