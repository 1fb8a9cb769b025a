"""Nodes: one number for each candidate, built from primitives and folded wherever the operands are fixed.

A node may also stand for a whole column of rows, so that a filled-down formula is built once (columns.py).
An error is NaN. Which error is never computed unless a formula asks: see `error_code`.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from sheetevolve.errors import ERRORS, CellError
from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.primitives import PRIMITIVES, Fails, Op, call_special

Term: TypeAlias = "Node | float"

_CONSTANT, _EXPONENT_SPAN = Op.CONSTANT, Op.EXPONENT_SPAN  # an enum's members are slow to look up
_MARK = 1.0
_NEVER_FAIL = frozenset(op for op, primitive in PRIMITIVES.items() if primitive.fails is Fails.NEVER)
_WORTH_AN_INDEX = 24
"""A constant list of more items than this is searched through a sorted copy."""


class Node:
    """`<` and `>` compare exactly and give 1 or 0; `&`, `|` and `~` work on such flags."""

    __slots__ = ("args", "code", "constant", "fixed", "interval", "number", "op", "rows", "safe", "value", "whole")

    def __init__(self, op: Op, args: tuple["Node", ...], value: float, safe: bool, rows: int = 0) -> None:
        self.op = op
        self.args = args
        self.value = value  # a constant's number, an input's column, a call's address
        self.safe = safe  # known never to be an error
        self.rows = rows  # 0 unless it stands for a column
        self.code: Node | None = None  # remembered by error_code
        self.interval: tuple[float, float] | None = None  # remembered by intervals.interval
        self.whole: bool | None = None  # remembered by intervals.is_whole
        self.constant = self.fixed = constant = op is _CONSTANT  # a fixed node is a constant, or a column of them
        self.number = value if constant and safe else None  # if it is the same number for every candidate

    def __add__(self, other: Term) -> "Node":
        other = node(other)
        return self if other.number == 0 else other if self.number == 0 else make(Op.ADD, self, other)

    def __sub__(self, other: Term) -> "Node":
        other = node(other)
        return self if other.number == 0 else make(Op.SUBTRACT, self, other)

    def __mul__(self, other: Term) -> "Node":
        other = node(other)
        for factor, rest in ((self.number, other), (other.number, self)):
            if factor == 1:
                return rest
            if factor == 0:
                return after(rest, ZERO)
        return make(Op.MULTIPLY, self, other)

    def __truediv__(self, other: Term) -> "Node":
        other = node(other)
        return self if other.number == 1 else make(Op.DIVIDE, self, other)

    def __pow__(self, other: Term) -> "Node":
        exponent = node(other)
        if (whole := exponent.number) in (1, 2, 3, 4):
            square = self * self
            return self if whole == 1 else square if whole == 2 else (self if whole == 3 else square) * square
        if exponent.number == 0.5:
            return make(Op.SQRT, self)
        return make(Op.POWER, self, exponent, make(Op.EXPONENT_SPAN, exponent))

    def __radd__(self, other: float) -> "Node":
        return node(other) + self

    def __rsub__(self, other: float) -> "Node":
        return node(other) - self

    def __rmul__(self, other: float) -> "Node":
        return node(other) * self

    def __rtruediv__(self, other: float) -> "Node":
        return node(other) / self

    def __rpow__(self, other: float) -> "Node":
        return node(other) ** self

    def __neg__(self) -> "Node":
        return self * -1.0

    def __abs__(self) -> "Node":
        return make(Op.ABS, self)

    def __lt__(self, other: Term) -> "Node":
        return make(Op.BELOW, self, node(other))

    def __gt__(self, other: Term) -> "Node":
        return make(Op.BELOW, node(other), self)

    def __le__(self, other: Term) -> "Node":
        return ~(self > other)

    def __ge__(self, other: Term) -> "Node":
        return ~(self < other)

    def equals(self, other: Term) -> "Node":
        return make(Op.SAME, self, node(other))

    def __invert__(self) -> "Node":
        if self.op is Op.SAME and self.args[1] is ZERO and self.args[0].op in _FLAGS:
            return self.args[0]
        return self.equals(ZERO)

    def __and__(self, other: "Node") -> "Node":
        return self * other if self.number is not None or other.number is not None else least(self, other)

    def __or__(self, other: "Node") -> "Node":
        return self if other.number == 0 else other if self.number == 0 else greatest(self, other)

    def __bool__(self) -> bool:
        raise TypeError("a node has a value for each candidate: use where()")


_FLAGS = frozenset({Op.BELOW, Op.SAME, Op.LESS, Op.EQUAL, Op.FAILED})


class Data(Node):
    """A column of constants that are not all the same. `data` makes one."""

    __slots__ = ("numbers",)

    def __init__(self, numbers: Floats, safe: bool) -> None:
        super().__init__(Op.DATA, (), 0.0, safe, len(numbers))
        self.numbers, self.fixed = numbers, True


class Items(Node):
    """The operands of a list operation. If all are constant, `table` holds them and the passes need not walk them."""

    __slots__ = ("_in_order", "_index", "entries", "table")

    def __init__(self, items: Iterable[Term]) -> None:
        self.entries = entries = tuple(map(node, items))
        is_table = all(item.constant for item in entries)
        safe, rows = all(item.safe for item in entries), 0 if is_table else _rows(entries)
        super().__init__(Op.LIST, () if is_table else entries, 0.0, safe, rows)
        self.table: Floats | None = np.array([item.value for item in entries], float) if is_table else None
        self.fixed = is_table or all(item.fixed for item in entries)
        self._index: tuple[Items, Items, Items] | None = None
        self._in_order: Floats | None = None

    def in_order(self) -> Floats:
        """Of a table: its numbers, sorted once for all the ranks that are asked of it."""
        if self._in_order is None:
            numbers = np.asarray(self.table)
            self._in_order = np.sort(numbers[numbers == numbers])
        return self._in_order

    def index(self) -> tuple["Items", "Items", "Items"]:
        """Of a table: its distinct numbers in order; and, after a dummy for "below all", each with its first place."""
        if self._index is None:
            keys, places = np.unique(np.asarray(self.table), return_index=True)
            keys, places = keys[keys == keys].tolist(), places[keys == keys].tolist()
            ordered = Items(keys)
            self._index = ordered, Items([*ordered.entries[:1], *ordered.entries] or [ZERO]), Items([-1, *places])
        return self._index


def _rows(args: Sequence[Node]) -> int:
    return max([arg.rows for arg in args], default=0)


def node(term: Term) -> Node:
    if isinstance(term, Node):
        return term
    return Node(_CONSTANT, (), float(term), True) if math.isfinite(term) else error(CellError.NUM)


def _error_constant(kind: CellError) -> Node:
    constant = Node(Op.CONSTANT, (), math.nan, False)
    constant.code = node(kind.code)
    return constant


ZERO, ONE = node(0.0), node(1.0)
_ERRORS = {kind: _error_constant(kind) for kind in CellError}
ABSENT = _ERRORS[CellError.NA]
"""An item that FIND, BISECT, NTH and IRR pass over."""


def error(kind: CellError) -> Node:
    return _ERRORS[kind]


def data(numbers: Floats, codes: Callable[[], Floats | float] = lambda: CellError.NUM.code) -> Node:
    """A column of constants. `codes` gives the ERROR.TYPE of the rows that are not finite."""
    sound = np.isfinite(numbers)
    if sound.all():
        if (numbers == numbers[0]).all():
            return ONE if numbers[0] == 1 else ZERO if numbers[0] == 0 else node(numbers[0])
        return Data(numbers, True)
    code = data(np.where(sound, 0.0, codes()))
    if code.constant:
        return error(ERRORS[int(code.value) - 1])
    column = Data(np.where(sound, numbers, math.nan), False)
    column.code = code
    return column


def numbers_of(fixed: Node) -> Floats | float:
    return fixed.numbers if isinstance(fixed, Data) else fixed.value


def input_node(column: int, low: float = -math.inf, high: float = math.inf, whole: bool = False, rows: int = 0) -> Node:
    """With `rows`, so many inputs in a run."""
    result = Node(Op.INPUT, (), column, True, rows)
    result.interval, result.whole = (low, high), whole
    return result


def make(op: Op, *args: Node, value: float = 0.0) -> Node:
    """A primitive that fails whenever one of its operands does, the first such error winning."""
    fixed = safe = True
    rows = 0
    for arg in args:
        if not arg.constant:
            fixed = fixed and arg.fixed
            rows = rows or arg.rows
        elif safe and not arg.safe:
            return arg
        safe = safe and arg.safe
    if fixed:
        return _fold_columns(op, args, value, rows) if rows else _fold(op, args, value)
    return Node(op, args, value, (safe and op in _NEVER_FAIL) or op is _EXPONENT_SPAN, rows)


def list_operation(op: Op, operand: Node, items: Items) -> Node:
    if operand.constant and not operand.safe:
        return operand
    if op is Op.FIND and items.table is not None and len(items.table) > _WORTH_AN_INDEX:
        ordered, keys, places = items.index()
        place = list_operation(Op.BISECT, operand, ordered) + 1
        return where(gather(place, keys).equals(operand), gather(place, places), -1)
    if op is Op.NTH and operand.constant and items.table is not None and 0 <= operand.value < len(items.in_order()):
        return node(items.in_order()[int(operand.value)])
    if operand.constant and items.table is not None:
        return _fold(op, (operand,), 0.0, items.table)
    rows = operand.rows or items.rows
    if operand.fixed and items.fixed:
        return _fold_columns(op, (operand, items), 0.0, rows)
    return Node(op, (operand, items), 0.0, operand.safe and op in _NEVER_FAIL, rows)


def _result(op: Op, value: float, *operands: object) -> float:
    try:
        fold = PRIMITIVES[op].fold
        return fold(*operands) if fold else call_special(value, *operands)  # type: ignore[arg-type]
    except (ArithmeticError, ValueError):  # Python raises where the kernel gives NaN
        return math.nan


def _fold(op: Op, args: Sequence[Node], value: float, table: Floats | None = None) -> Node:
    if table is None:
        result = _result(op, value, *[arg.value for arg in args])
    else:
        with np.errstate(all="ignore"):
            result = _result(op, value, args[0].value, table)
    if math.isfinite(result):
        return Node(_CONSTANT, (), float(result), True)
    by_zero = _own_code(op, args).number == CellError.DIV0.code
    return error(CellError.DIV0 if by_zero else CellError.NUM)


def _fold_columns(op: Op, args: Sequence[Node], value: float, rows: int) -> Node:
    def column(x: Node) -> Floats:
        if not isinstance(x, Items):
            return np.broadcast_to(numbers_of(x), rows)
        return (
            np.column_stack([*map(column, x.entries)])
            if x.table is None
            else np.broadcast_to(x.table, (rows, len(x.table)))
        )

    operands, fold = [*map(column, args)], PRIMITIVES[op].fold_columns
    with np.errstate(all="ignore"):
        if op is Op.SELECT:
            results = np.where(operands[0] != 0, *operands[1:])
        elif fold:
            results = fold(*operands)
        else:
            lists = (x.tolist() if x.ndim == 1 else x for x in operands)
            results = np.array([_result(op, value, *row) for row in zip(*lists)], float)
        for operand in operands[:1] if op is Op.SELECT else operands:
            results = results + (operand - operand if operand.ndim == 1 else 0.0)

    def codes() -> Floats | float:
        unfolded = Node(op, tuple(args), value, False, rows)
        failures = data(1.0 - np.isfinite(results))
        return numbers_of(_code_from_operands(unfolded, [*map(error_code, args)], failures))

    return data(results, codes)


def where(condition: Node, chosen: Term, otherwise: Term) -> Node:
    """An error in the branch that is not taken vanishes."""
    chosen, otherwise = node(chosen), node(otherwise)
    if condition.constant:
        return condition if not condition.safe else chosen if condition.value else otherwise
    if chosen is otherwise or (chosen.number is not None and chosen.number == otherwise.number):
        return after(condition, chosen)
    if condition.op is Op.SAME and condition.args[1] is ZERO:
        return where(condition.args[0], otherwise, chosen)
    if chosen.number == 1 and otherwise.number == 0 and condition.op in _FLAGS:
        return condition
    args, rows = (condition, chosen, otherwise), condition.rows or chosen.rows or otherwise.rows
    if condition.fixed and chosen.fixed and otherwise.fixed:
        return _fold_columns(Op.SELECT, args, 0.0, rows)
    return Node(Op.SELECT, args, 0.0, condition.safe and chosen.safe and otherwise.safe, rows)


def require(condition: Node, value: Term, otherwise: CellError = CellError.NUM) -> Node:
    return where(condition, value, error(otherwise))


def after(first: Node, value: Node) -> Node:
    """`value`, unless `first` is an error."""
    return value if first.safe else first if first is value else make(Op.AFTER, first, value)


def marked(flag: Node, value: Node) -> Node:
    """`value`, marked as doubtful wherever `flag` is 1: see doubts.py."""
    flag = where(failed(flag), 0, flag)
    return value if flag.number == 0 else Node(Op.AFTER, (flag, value), _MARK, False, flag.rows or value.rows)


def is_mark(x: Node) -> bool:
    return x.value == _MARK and x.op is Op.AFTER


def failed(x: Node) -> Node:
    if x.safe or x.fixed:
        return ZERO if x.safe else data(np.isnan(x.numbers) * 1.0) if isinstance(x, Data) else ONE
    return Node(Op.FAILED, (x,), 0.0, True, x.rows)


def gather(position: Node, items: Items) -> Node:
    """The item at a position that counts from 0; #REF! outside the list."""
    if position.constant:
        inside = 0 <= position.value < len(items.entries)
        return after(position, items.entries[int(position.value)] if inside else error(CellError.REF))
    return list_operation(Op.GATHER, position, items)


def least(first: Term, second: Term) -> Node:
    return make(Op.MIN, node(first), node(second))


def greatest(first: Term, second: Term) -> Node:
    return make(Op.MAX, node(first), node(second))


def floor(x: Node) -> Node:
    return x if x.op in (Op.FLOOR, Op.INT, Op.FIND, Op.BISECT) else make(Op.FLOOR, x)


def truncate(x: Node) -> Node:
    return where(x < 0, -floor(-x), floor(x))


def total(terms: Iterable[Node]) -> Node:
    return reduce(operator.add, terms, ZERO)


def final_sum(op: Op, first: Node, second: Node) -> Node:
    """FINAL_ADD or FINAL_SUBTRACT, which are plain where nothing can cancel."""
    if first.number == 0 or second.number == 0:
        return first + second if op is Op.FINAL_ADD else first - second
    return make(op, first, second)


def error_code(x: Node) -> Node:
    """ERROR.TYPE of x, or 0 where it is a number: a second graph that follows the first."""
    for item in post_order([x], skip=lambda item: item.safe or item.code is not None):
        item.code = _code_from_operands(item, [*map(_known_code, item.args)])
    return _known_code(x)


def error_codes(roots: Sequence[Node], sound: set[Node]) -> list[Node]:
    """As `error_code`, for candidates on which the `sound` nodes are known not to fail."""
    codes: dict[Node, Node] = {}
    for x in post_order(roots, skip=lambda x: x.safe or x.code is not None or x in sound):
        codes[x] = _code_from_operands(x, [codes[arg] if arg in codes else _known_code(arg) for arg in x.args])
    return [codes[x] if x in codes else _known_code(x) for x in roots]


def _known_code(x: Node) -> Node:
    return ZERO if x.code is None else x.code


def _code_from_operands(x: Node, codes: list[Node], failures: Node | None = None) -> Node:
    """`failures` is given for a node that is being folded, and says where it fails."""
    if isinstance(x, Items):
        return Items(map(_known_code, x.entries) if x.table is not None else codes)
    if isinstance(x, Shaped) and x.op in (Op.JOIN, Op.SLICE):
        return x.rebuilt(codes)
    fails = failed(x) if failures is None else failures
    if x.op is Op.SELECT:
        codes, own = codes[:1], where(x.args[0], codes[1], codes[2])
    elif x.op is Op.GATHER:
        found = gather(x.args[0], codes[1]) if isinstance(codes[1], Items) else require(~fails, 0)
        codes, own = codes[:1], where(failed(found), CellError.REF.code, found)
    elif x.op in (Op.SPAN_SUM, Op.SPAN_MAX) and isinstance(codes[1], Items):
        found = list_operation(Op.SPAN_FIRST, x.args[0], codes[1])
        codes, own = codes[:1], where(found, found, where(fails, CellError.NUM.code, 0))
    elif isinstance(x, Shaped) and x.op is Op.RUNNING:
        # The first error down the rows is the least of row + code / 16.
        first = x.build([where(codes[0], data(np.arange(float(x.rows))) + codes[0] / 16, x.rows)], Op.MIN, x.rows)
        codes, own = [(first - floor(first)) * 16], where(fails, CellError.NUM.code, 0)
    elif x.op in _LOSE_TRACK:
        return marked(fails, where(fails, CellError.NUM.code, 0))
    else:
        codes, own = codes[:1] if PRIMITIVES[x.op].takes_list else codes, where(fails, _own_code(x.op, x.args), 0)
    for code in reversed(codes):
        own = where(code, code, own)
    return own if own.safe or own.op is not Op.SELECT else Node(own.op, own.args, own.value, True, own.rows)


_LOSE_TRACK = frozenset({Op.SCAN, Op.CARRY, Op.TALLY_ADD, Op.TALLY_MAX, Op.TALLY_READ})
"""These do not keep which error it was, so a candidate that needs to know is in doubt."""


def _own_code(op: Op, args: Sequence[Node]) -> Node:
    if op is Op.DIVIDE:
        by_zero = args[1].equals(0)
    elif op is Op.POWER:
        by_zero = args[0].equals(0) & (args[1] < 0)
    else:
        by_zero = ZERO
    return where(failed(by_zero), CellError.NUM.code, where(by_zero, CellError.DIV0.code, CellError.NUM.code))


class Shaped(Node):
    """A node that moves values between rows. columns.py makes these, and says what `shape` holds for each."""

    __slots__ = ("build", "shape")

    def __init__(
        self, op: Op, args: Sequence[Node], safe: bool, rows: int, shape: tuple[int, ...], build: Callable[..., Node]
    ) -> None:
        super().__init__(op, tuple(args), 0.0, safe, rows)
        self.shape, self.build = shape, build

    def rebuilt(self, args: Sequence[Node]) -> Node:
        """The same move, of other values."""
        return self.build(args, *self.shape)


def post_order(roots: Iterable[Node], skip: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Every node once, operands first, without recursion: a chain may be a million deep."""
    seen: set[Node] = set()
    stack = [(_ROOT, iter(roots))]
    while stack:
        for child in stack[-1][1]:
            if child not in seen and not (skip and skip(child)):
                seen.add(child)
                if child.args:
                    stack.append((child, iter(child.args)))
                    break
                yield child
        else:
            if (finished := stack.pop()[0]) is not _ROOT:
                yield finished


_ROOT = Node(Op.LIST, (), 0.0, True)
