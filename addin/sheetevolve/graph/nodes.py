"""Nodes: one number per candidate, built from primitives and folded where constant.

An error is NaN. Which error is never computed unless a formula asks: see `error_code`.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from sheetevolve.errors import CellError
from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.primitives import FOLDS, Op, call_special

Term: TypeAlias = "Node | float"

_CONSTANT, _EXPONENT_SPAN = Op.CONSTANT, Op.EXPONENT_SPAN  # an enum's members are slow to look up
_MARK = 1.0
_KEEP_SAFE = frozenset(
    {Op.MIN, Op.MAX, Op.ABS, Op.FLOOR, Op.INT, Op.BELOW, Op.SAME, Op.LESS, Op.EQUAL, Op.SELECT, Op.AFTER}
    | {Op.SIN, Op.COS, Op.TANH, Op.ATAN2, Op.LIST}
)


class Node:
    """`<` and `>` compare exactly and give 1 or 0; `&`, `|` and `~` work on such flags."""

    __slots__ = ("args", "code", "constant", "interval", "number", "op", "safe", "value")

    def __init__(self, op: Op, args: tuple["Node", ...], value: float, safe: bool) -> None:
        self.op = op
        self.args = args
        self.value = value  # a constant's number, an input's column, a call's address
        self.safe = safe  # known never to be an error
        self.code: Node | None = None  # remembered by error_code
        self.interval: tuple[float, float] | None = None  # remembered by intervals.interval
        self.constant = constant = op is _CONSTANT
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


class Items(Node):
    """The operands of a list operation. `table` holds them if all are constant."""

    __slots__ = ("table",)

    def __init__(self, items: Iterable[Term]) -> None:
        args = tuple(map(node, items))
        super().__init__(Op.LIST, args, 0.0, all(item.safe for item in args))
        constant = all(item.constant for item in args)
        self.table: Floats | None = np.array([item.value for item in args]) if constant else None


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


class WholeInput(Node):
    __slots__ = ()


def input_node(column: int, low: float = -math.inf, high: float = math.inf, whole: bool = False) -> Node:
    result = (WholeInput if whole else Node)(Op.INPUT, (), column, True)
    result.interval = low, high
    return result


def make(op: Op, *args: Node, value: float = 0.0) -> Node:
    """A primitive that fails whenever one of its operands does, the first such error winning."""
    constant = safe = True
    for arg in args:
        if not arg.constant:
            constant = False
        elif safe and not arg.safe:
            return arg
        safe = safe and arg.safe
    if constant:
        return _fold(op, args, value)
    return Node(op, args, value, (safe and op in _KEEP_SAFE) or op is _EXPONENT_SPAN)


def list_operation(op: Op, operand: Node, items: Items) -> Node:
    if operand.constant and not operand.safe:
        return operand
    if operand.constant and items.table is not None:
        return _fold(op, (operand,), 0.0, items.table)
    return Node(op, (operand, items), 0.0, operand.safe and op in (Op.FIND, Op.BISECT, Op.COUNT_BELOW))


def _fold(op: Op, args: Sequence[Node], value: float, table: Floats | None = None) -> Node:
    numbers = [arg.value for arg in args]
    try:
        if table is not None:
            with np.errstate(all="ignore"):
                result = FOLDS[op](*numbers, table)
        else:
            result = FOLDS[op](*numbers) if op in FOLDS else call_special(value, *numbers)
    except (ArithmeticError, ValueError):  # Python raises where the kernel gives NaN
        result = math.nan
    if math.isfinite(result):
        return node(result)
    by_zero = _own_code(op, args).number == CellError.DIV0.code
    return error(CellError.DIV0 if by_zero else CellError.NUM)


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
    return Node(Op.SELECT, (condition, chosen, otherwise), 0.0, condition.safe and chosen.safe and otherwise.safe)


def require(condition: Node, value: Term, otherwise: CellError = CellError.NUM) -> Node:
    return where(condition, value, error(otherwise))


def after(first: Node, value: Node) -> Node:
    """`value`, unless `first` is an error."""
    return value if first.safe else first if first is value else make(Op.AFTER, first, value)


def marked(flag: Node, value: Node) -> Node:
    """`value`, marked as doubtful wherever `flag` is 1: see doubts.py."""
    flag = where(failed(flag), 0, flag)
    return value if flag.number == 0 else Node(Op.AFTER, (flag, value), _MARK, False)


def is_mark(x: Node) -> bool:
    return x.value == _MARK and x.op is Op.AFTER


def failed(x: Node) -> Node:
    return ZERO if x.safe else ONE if x.constant else Node(Op.FAILED, (x,), 0.0, True)


def gather(position: Node, items: Items) -> Node:
    """The item at a position that counts from 0; #REF! outside the list."""
    if position.constant:
        inside = 0 <= position.value < len(items.args)
        return after(position, items.args[int(position.value)] if inside else error(CellError.REF))
    return Node(Op.GATHER, (position, items), 0.0, False)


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


def _code_from_operands(x: Node, codes: list[Node]) -> Node:
    if x.op is Op.LIST:
        return Items(codes)
    if x.op is Op.SELECT:
        codes, own = codes[:1], where(x.args[0], codes[1], codes[2])
    elif x.op is Op.GATHER:
        found = gather(x.args[0], codes[1]) if isinstance(codes[1], Items) else after(x, ZERO)
        codes, own = codes[:1], where(failed(found), CellError.REF.code, found)
    elif x.op in (Op.SPAN_SUM, Op.SPAN_MAX) and isinstance(codes[1], Items):
        found = list_operation(Op.SPAN_FIRST, x.args[0], codes[1])
        codes, own = codes[:1], where(found, found, where(failed(x), CellError.NUM.code, 0))
    else:
        codes, own = codes[:1] if x.op > Op.GATHER else codes, where(failed(x), _own_code(x.op, x.args), 0)
    for code in reversed(codes):
        own = where(code, code, own)
    return Node(own.op, own.args, own.value, True)


def _own_code(op: Op, args: Sequence[Node]) -> Node:
    if op is Op.DIVIDE:
        by_zero = args[1].equals(0)
    elif op is Op.POWER:
        by_zero = args[0].equals(0) & (args[1] < 0)
    else:
        by_zero = ZERO
    return where(by_zero, CellError.DIV0.code, CellError.NUM.code)
