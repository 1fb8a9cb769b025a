"""The operations that a graph is made of. One record holds all that the passes know of each."""

import ctypes
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Any

import numpy as np

from sheetevolve.graph import arithmetic, ranges
from sheetevolve.graph.arithmetic import LOWEST, SPAN_UNIT, Floats, fifteen_digits, nearly
from sheetevolve.graph.ranges import Interval


class Op(IntEnum):
    """a, b, c are the operands; k is the node's own number. Numba's cache holds these numbers, so add at the end."""

    CONSTANT = auto()
    INPUT = auto()
    LIST = auto()  # groups the items of a list operation
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    FINAL_ADD = auto()  # a formula's last + or -: Excel makes a result within 7 ulps of a exactly 0
    FINAL_SUBTRACT = auto()
    POWER = auto()  # a ^ b, with c the EXPONENT_SPAN of b
    EXPONENT_SPAN = auto()  # over a block of candidates: the largest a, or 99 unless all are whole and not negative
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
    NORMAL = auto()  # the standard normal distribution function
    ATAN2 = auto()
    GCD = auto()  # of whole numbers that are not negative
    CALL1 = auto()  # the scipy.special function at address k
    CALL2 = auto()
    CALL3 = auto()
    GATHER = auto()  # the item of the list b at position a, from 0
    FIND = auto()  # the first item that is a, or -1. This and the next three skip items that are NaN
    BISECT = auto()  # Excel's binary search for the last item at most a, or -1
    NTH = auto()  # the a-th smallest
    IRR = auto()  # the rate nearest the guess a at which the items' present value is 0
    COUNT_BELOW = auto()  # how many items are less than a
    SPAN_SUM = auto()  # of a stretch of the items, with a = start + length * SPAN_UNIT
    SPAN_MAX = auto()  # LOWEST if the stretch is empty
    SPAN_FIRST = auto()  # the first item that is not 0, or 0
    NEW_TALLY = auto()  # a small table of running results by key, all equal to a: see tallies.py
    TALLY_ADD = auto()  # after a, add c to the entry for the key b
    TALLY_MAX = auto()
    TALLY_READ = auto()  # after a, the entry for the key b
    DATA = auto()  # the rest stand for a column of rows, and are gone from a flat graph: see columns.py
    JOIN = auto()
    SLICE = auto()
    RUNNING = auto()
    SCAN = auto()
    CARRY = auto()


class Fails(Enum):
    """Whether the result can be an error although no operand is."""

    NEVER = auto()
    BY_OVERFLOW = auto()
    SOMETIMES = auto()


class Whole(Enum):
    """Whether the result is a whole number."""

    ALWAYS = auto()
    IF_OPERANDS_ARE = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class Primitive:
    arity: int
    fold: Callable[..., float] | None = None
    """On numbers. A list is given as an array."""
    fold_columns: Callable[..., Any] | None = None
    """The same on arrays of rows, where NumPy can do it."""
    interval: Callable[..., Interval] | None = None
    """From the operands' intervals."""
    fails: Fails = Fails.SOMETIMES
    whole: Whole = Whole.UNKNOWN
    is_smooth: bool = False
    picks: bool = False
    """Whether the first operand only decides which of the others is the result."""
    takes_list: bool = False
    cost: int = 1
    """On the tape, in additions. That of a list operation is for each item, unless it picks."""


def _final(result: float, first: float) -> float:
    return result if abs(result) > 1e-14 * abs(first) else arithmetic.snap(result, first)


def _final_columns(result: Floats, first: Floats) -> Floats:
    return np.where((np.abs(result) < np.ldexp(1.0, np.frexp(first)[1] - 50)) & (first != 0), 0.0, result)


def _equal(x: float, y: float) -> bool:
    return x == y or (nearly(x, y) and fifteen_digits(x) == fifteen_digits(y))


def _equal_columns(x: Floats, y: Floats) -> Any:
    equal = x == y
    for row in np.flatnonzero(nearly(x, y)):  # type: ignore[arg-type]
        equal[row] = _equal(x[row], y[row])
    return equal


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


def _greatest_in_stretch(place: float, items: Floats) -> float:
    return float(np.max([LOWEST, *_stretch(place, items)]))


def _first_equal(key: float, items: Floats) -> float:
    hits = items == key
    return int(hits.argmax()) if hits.any() else -1


def call_special(address: float, *arguments: float) -> float:
    signature = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_double] * len(arguments), ctypes.c_int)
    return float(signature(int(address))(*arguments, 0))


def _arithmetic(
    fold: Callable[..., float], columns: Callable[..., Any], interval: Callable[..., Interval]
) -> Primitive:
    return Primitive(2, fold, columns, interval, Fails.BY_OVERFLOW, Whole.IF_OPERANDS_ARE, is_smooth=True)


def _kink(
    arity: int, fold: Callable[..., float], columns: Callable[..., Any], interval: Callable[..., Interval]
) -> Primitive:
    return Primitive(arity, fold, columns, interval, Fails.NEVER, Whole.IF_OPERANDS_ARE)


def _test(arity: int, fold: Callable[..., float] | None, columns: Callable[..., Any] | None) -> Primitive:
    return Primitive(arity, fold, columns, ranges.always(0, 1), Fails.NEVER, Whole.ALWAYS)


def _curve(
    fold: Callable[..., float], columns: Any, interval: Callable[..., Interval] | None, fails: Fails, cost: int = 10
) -> Primitive:
    return Primitive(1, fold, columns, interval, fails, is_smooth=True, cost=cost)


def _of_list(fold: Callable[..., float], fails: Fails = Fails.SOMETIMES, cost: int = 8, **more: Any) -> Primitive:
    return Primitive(2, fold, fails=fails, takes_list=True, cost=cost, **more)


def _passing_on(picks: bool = False, arity: int = 1, **more: Any) -> Primitive:
    interval = ranges.around_others if picks else ranges.around
    return Primitive(arity, interval=interval, fails=Fails.NEVER, whole=Whole.IF_OPERANDS_ARE, picks=picks, **more)


_POSITION: dict[str, Any] = {"whole": Whole.ALWAYS, "fails": Fails.NEVER}

PRIMITIVES = {
    Op.CONSTANT: Primitive(0, is_smooth=True),
    Op.INPUT: Primitive(0, is_smooth=True, cost=8),
    Op.LIST: _passing_on(is_smooth=True, cost=0),
    Op.ADD: _arithmetic(operator.add, np.add, ranges.add),
    Op.SUBTRACT: _arithmetic(operator.sub, np.subtract, ranges.subtract),
    Op.MULTIPLY: _arithmetic(operator.mul, np.multiply, ranges.multiply),
    Op.DIVIDE: Primitive(2, operator.truediv, np.divide, ranges.divide, is_smooth=True, cost=3),
    Op.FINAL_ADD: _arithmetic(lambda x, y: _final(x + y, x), lambda x, y: _final_columns(x + y, x), ranges.add),
    Op.FINAL_SUBTRACT: _arithmetic(
        lambda x, y: _final(x - y, x), lambda x, y: _final_columns(x - y, x), ranges.subtract
    ),
    Op.POWER: Primitive(3, lambda x, y, _: arithmetic.power(x, y), None, ranges.power, is_smooth=True, cost=20),
    Op.EXPONENT_SPAN: Primitive(1, lambda _: 99, lambda x: x * 0 + 99, fails=Fails.NEVER, is_smooth=True),
    Op.MIN: _kink(2, min, np.minimum, ranges.least),
    Op.MAX: _kink(2, max, np.maximum, ranges.greatest),
    Op.ABS: _kink(1, abs, np.abs, ranges.absolute),
    Op.FLOOR: Primitive(1, math.floor, np.floor, ranges.rounded_down, Fails.NEVER, Whole.ALWAYS),
    Op.INT: Primitive(1, _int, None, ranges.rounded_down, Fails.NEVER, Whole.ALWAYS, cost=2),
    Op.BELOW: _test(2, operator.lt, np.less),
    Op.SAME: _test(2, operator.eq, np.equal),
    Op.LESS: _test(2, lambda x, y: x < y and not _equal(x, y), lambda x, y: (x < y) & ~_equal_columns(x, y)),
    Op.EQUAL: _test(2, _equal, _equal_columns),
    Op.FAILED: _test(1, None, None),
    Op.SELECT: _passing_on(picks=True, arity=3),
    Op.AFTER: _passing_on(picks=True, arity=2, fold=lambda _, y: y, fold_columns=lambda _, y: y, is_smooth=True),
    Op.SQRT: _curve(math.sqrt, np.sqrt, ranges.root, Fails.SOMETIMES, cost=4),
    Op.EXP: _curve(math.exp, np.exp, ranges.exponential, Fails.BY_OVERFLOW),
    Op.LN: _curve(math.log, np.log, ranges.logarithm, Fails.SOMETIMES),
    Op.SIN: _curve(math.sin, np.sin, ranges.always(-1, 1), Fails.NEVER),
    Op.COS: _curve(math.cos, np.cos, ranges.always(-1, 1), Fails.NEVER),
    Op.TAN: _curve(math.tan, np.tan, None, Fails.SOMETIMES, cost=60),
    Op.TANH: _curve(math.tanh, np.tanh, ranges.always(-1, 1), Fails.NEVER),
    Op.NORMAL: _curve(lambda x: math.erfc(-x / math.sqrt(2)) / 2, None, ranges.always(0, 1), Fails.NEVER, cost=20),
    Op.ATAN2: Primitive(2, lambda y, x: math.atan2(y + 0.0, x + 0.0), fails=Fails.NEVER, is_smooth=True, cost=60),
    Op.GCD: Primitive(2, arithmetic.gcd, whole=Whole.ALWAYS, cost=60),
    Op.CALL1: Primitive(1, is_smooth=True, cost=100),
    Op.CALL2: Primitive(2, is_smooth=True, cost=200),
    Op.CALL3: Primitive(3, is_smooth=True, cost=300),
    Op.GATHER: _of_list(
        lambda place, items: items[int(place)] if 0 <= place < len(items) else math.nan,
        interval=ranges.around_others,
        whole=Whole.IF_OPERANDS_ARE,
        picks=True,
    ),
    Op.FIND: _of_list(_first_equal, **_POSITION),
    Op.BISECT: _of_list(lambda key, items: arithmetic.bisect(items, len(items), key), **_POSITION),
    Op.NTH: _of_list(
        lambda rank, items: arithmetic.nth(*_present(items), rank), interval=ranges.around_others, cost=20
    ),
    Op.IRR: _of_list(lambda guess, items: arithmetic.irr(*_present(items), guess), cost=60, is_smooth=True),
    Op.COUNT_BELOW: _of_list(lambda x, items: (items < x).sum(), cost=2, **_POSITION),
    Op.SPAN_SUM: _of_list(lambda place, items: sum(_stretch(place, items)), cost=2),
    Op.SPAN_MAX: _of_list(_greatest_in_stretch, cost=2),
    Op.SPAN_FIRST: _of_list(lambda place, items: next(filter(None, _stretch(place, items)), 0.0), cost=2),
    Op.NEW_TALLY: Primitive(1),
    Op.TALLY_ADD: Primitive(3, cost=8),
    Op.TALLY_MAX: Primitive(3, cost=8),
    Op.TALLY_READ: Primitive(2, cost=8),
    Op.DATA: Primitive(0, is_smooth=True),
    Op.JOIN: _passing_on(is_smooth=True),
    Op.SLICE: _passing_on(is_smooth=True),
    Op.RUNNING: Primitive(1, fails=Fails.BY_OVERFLOW, whole=Whole.IF_OPERANDS_ARE, is_smooth=True),
    Op.SCAN: Primitive(1, is_smooth=True),
    Op.CARRY: Primitive(0, is_smooth=True),
}
