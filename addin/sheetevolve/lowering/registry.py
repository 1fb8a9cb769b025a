"""Worksheet functions: each is one Python function whose annotations say what its arguments are.

    Node        a number; text is read as one; applied item by item over arrays
    Strict      the same, but a boolean or a range is #VALUE!, as in the old Analysis ToolPak
    Flag        the same, but TRUE or FALSE, which text may spell
    Place       a row or column number in a table; an array of them is not compiled, since versions of Excel differ
    Scalar      any one value; applied item by item over arrays
    Array       a range or array, always evaluated whole
    Table       the same, but a reference stays one, so that only the part in use is lowered
    Numbers     the numbers in a range or array, or one typed value, as SUM reads its arguments
    Operand     whatever was given, so that a reference stays one
    Expression  not lowered yet, for branches that may never be taken
    Context     first, and not an argument: the formula in hand

An error in a Node argument becomes the result, the first such error winning.
"""

import inspect
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, TypeAlias, TypeVar

import numpy as np

from sheetevolve.errors import CellError
from sheetevolve.formula.syntax import Call, Expression, Literal
from sheetevolve.graph.nodes import ONE, Node, after, failed, marked, node, numbers_of, require, where
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.operands import (
    Areas,
    Array,
    Choice,
    Operand,
    Window,
    broadcast,
    check_each_row,
    fault_of,
    narrowed,
)
from sheetevolve.lowering.scalar import (
    BLANK,
    BOOLEAN,
    NUMBER,
    Scalar,
    Unsupported,
    constant,
    number,
    to_condition,
    to_number,
)
from sheetevolve.workbook.address import Area

Strict: TypeAlias = Annotated[Node, "strict"]
Flag: TypeAlias = Annotated[Node, "flag"]
Place: TypeAlias = Annotated[Node, "place"]
Table: TypeAlias = Annotated[Operand, "table"]


class Item(NamedTuple):
    value: Node
    """0 where the cell is not counted, and an error where it holds one."""
    counted: Node


Numbers: TypeAlias = list[Item]

Shortcut: TypeAlias = Callable[[Context, Sequence[Expression]], Node | None]

F = TypeVar("F", bound=Callable[..., object])


class _Parameter(NamedTuple):
    kind: object
    default: object


@dataclass(frozen=True)
class Function:
    body: Callable[..., Operand | Node]
    parameters: tuple[_Parameter, ...]
    repeats: bool
    wants_context: bool
    evolving_size: bool
    searches: bool
    shortcut: Shortcut | None

    @property
    def category(self) -> str:
        return self.body.__module__.rpartition(".")[2]

    @cached_property
    def required(self) -> int:
        return sum(parameter.default is inspect.Parameter.empty for parameter in self.parameters) - self.repeats

    @cached_property
    def _takes_no_ranges(self) -> bool:
        return not any(parameter.kind in (Array, Table, Numbers) for parameter in self.parameters)

    def apply(self, context: Context, call: Call) -> Operand:
        fixed = self.parameters[: len(self.parameters) - self.repeats]
        extra = len(call.arguments) - len(fixed)
        if len(call.arguments) < self.required or (extra > 0 and not self.repeats):
            raise Unsupported(f"gives {call.name} the wrong number of arguments")
        if self.shortcut and (found := self.shortcut(context, call.arguments)) is not None:
            return number(found)
        parameters = (*fixed, *self.parameters[-1:] * extra)
        given = [_lower_argument(context, p.kind, argument) for p, argument in zip(parameters, call.arguments)]
        given += [_default(parameter) for parameter in parameters[len(given) :]]
        kinds = [parameter.kind for parameter in parameters]
        try:
            if self._takes_no_ranges and _PLAIN.issuperset(map(type, given)):  # by far the most common
                return self._call(context, kinds, given, [])
            if not self._is_worth_remembering(kinds, given):
                return self._distribute(context, kinds, given)
            # A total that is repeated in every row is built once.
            key = self.body, *(x.identity if isinstance(x, Scalar) else x for x in given)
            if key not in context.cells.memo:
                context.cells.memo[key] = self._distribute(context, kinds, given)
            return typing.cast(Operand, context.cells.memo[key])
        except _Refused as refusal:
            raise Unsupported(f"uses {call.name or 'a call'} {refusal}") from None

    def _is_worth_remembering(self, kinds: list[object], given: list[object]) -> bool:
        """Whether it reads a large range, and its result cannot depend on the cell that holds the formula."""
        sizes = [x.size if isinstance(x, Area) else x.count for x in given if isinstance(x, (Area, Array))]
        if not sizes or max(sizes) <= _WORTH_REMEMBERING:
            return False
        if any(isinstance(x, Window | Choice) for x in given):  # what OFFSET may read differs from cell to cell
            return False
        return not self.wants_context or all(kind is Operand for kind in kinds)

    def _distribute(self, context: Context, kinds: list[object], given: list[typing.Any]) -> Operand:
        """A function of a choice of tables is the choice among its results."""
        for i, (kind, argument) in enumerate(zip(kinds, given)):
            if isinstance(argument, Choice) and (kind is Array or kind is Table):
                variants = ([*given[:i], option, *given[i + 1 :]] for option in argument.options)
                results = tuple(self._distribute(context, kinds, variant) for variant in variants)
                return Choice(argument.position, results)
        if any(x is None and kind in (Array, Table) for kind, x in zip(kinds[: self.required], given)):
            return constant(CellError.VALUE)
        faults = [fault_of(x) for kind, x in zip(kinds, given) if kind is Array and isinstance(x, Window)]
        given = [_read_whole(context, kind, x) for kind, x in zip(kinds, given)]
        if not self.evolving_size and any(kind is Array and x and x.size for kind, x in zip(kinds, given)):
            raise _Refused("on a range whose size evolves")
        single = [i for i, kind in enumerate(kinds) if kind in _ONE_VALUE and given[i] is not None]
        if not any(isinstance(given[i], Array) for i in single):
            return self._call(context, kinds, given, faults)
        if any(kinds[i] is Place and isinstance(given[i], Array) for i in single):
            raise _Refused("with an array of row or column numbers")

        def call(*items: Scalar) -> Scalar:
            arguments = list(given)
            for i, item in zip(single, items):
                arguments[i] = item
            return context.single(self._call(context, kinds, arguments, faults))

        return broadcast(call, [given[i] for i in single])

    def _call(self, context: Context, kinds: list[object], arguments: list[typing.Any], faults: list[Node]) -> Operand:
        """Turns the arguments that must be numbers into nodes, in place. An error in one is the result."""
        guards = []
        if not (self._takes_no_ranges or self.searches):
            check_each_row(max(map(_count, arguments), default=0), max(map(_rows, arguments), default=0))
        for i, kind in enumerate(kinds):
            if kind in _AS_NODE and arguments[i] is not None:
                arguments[i] = _as_number(arguments[i], kind)
                guards.append(arguments[i])
        result = self.body(context, *arguments) if self.wants_context else self.body(*arguments)
        return _guarded(number(result) if isinstance(result, Node) else result, guards + faults)


def _count(argument: object) -> int:
    if isinstance(argument, Array):
        return argument.block[0] * argument.block[1]
    return len(argument) if isinstance(argument, list) else 0


def _rows(argument: object) -> int:
    return argument.rows if isinstance(argument, Scalar | Array) else 0


def _read_whole(context: Context, kind: object, given: Operand | None) -> object:
    if given is None:
        return None
    if kind is Array:
        return context.array(narrowed(given))
    return numbers_in(context, given) if kind is Numbers else given


class _Refused(Unsupported):
    pass


def refuse(circumstance: str) -> typing.NoReturn:
    """Leave this use of a function to the fallback; the text completes "uses NAME ..."."""
    raise _Refused(circumstance)


def doubting(flag: Node, value: Node, circumstance: str) -> Node:
    """`value`, marked as doubtful wherever `flag` is 1. The text completes "uses NAME ..."."""
    return refuse(circumstance) if flag.fixed and np.nan_to_num(numbers_of(flag)).any() else marked(flag, value)


def known(x: Node, what: str) -> float:
    """The value of an argument that decides a result's shape or method, and so must not evolve."""
    return refuse(f"with an evolving {what}") if x.number is None else x.number


FUNCTIONS: dict[str, Function] = {}
_AS_NODE = (Node, Strict, Flag, Place)
_ONE_VALUE = (*_AS_NODE, Scalar)
_PLAIN = frozenset({Scalar, type(None), *typing.get_args(Expression)})
_WORTH_REMEMBERING = 16


def function(
    *names: str, evolving_size: bool = False, searches: bool = False, shortcut: Shortcut | None = None
) -> Callable[[F], F]:
    """Register under Excel's names. `evolving_size`: blanks past the end of an Array do it no harm.

    `searches`: a large range costs it little for each further key.
    `shortcut`: is asked first, and gives None unless it knows a quicker way for these arguments.
    """

    def register(body: F) -> F:
        parameters = list(inspect.signature(body).parameters.values())
        wants_context = bool(parameters) and parameters[0].annotation is Context
        parameters = parameters[wants_context:]
        repeats = bool(parameters) and parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL
        described = tuple(_Parameter(_kind(item.annotation), item.default) for item in parameters)
        entry = Function(
            typing.cast(typing.Any, body), described, repeats, wants_context, evolving_size, searches, shortcut
        )
        FUNCTIONS.update(dict.fromkeys(names, entry))
        return body

    return register


def _kind(annotation: object) -> object:
    kinds = (Node, Strict, Flag, Place, Scalar, Array, Table, Numbers, Operand, Expression)
    return next(kind for kind in kinds if annotation in (kind, kind | None))


def _default(parameter: _Parameter) -> object:
    return number(parameter.default) if isinstance(parameter.default, Node) else parameter.default


def _lower_argument(context: Context, kind: object, argument: Expression) -> object:
    if kind is Expression:
        return argument
    if kind is Strict and argument == Literal(None):
        return constant(CellError.NA)
    if kind is Array or kind is Table:
        return None if argument == Literal(None) else context.with_arrays().operand(argument)
    operand = (context if kind in _ONE_VALUE else context.with_arrays(context.arrays)).operand(argument)
    if kind is Strict and isinstance(operand, Area) and operand.size > 1:
        return constant(CellError.VALUE)
    return context.value(operand) if kind in _ONE_VALUE else operand


def _as_number(item: Scalar, kind: object) -> Node:
    if kind is Strict and item.kinds & BOOLEAN:
        return after(item.data, require(~item.is_kind(BOOLEAN), to_number(item), CellError.VALUE))
    return to_condition(item) if kind is Flag else to_number(item)


def _guarded(result: Operand, guards: Sequence[Node]) -> Operand:
    guards = [guard for guard in guards if not guard.safe]
    if not guards:
        return result
    if isinstance(result, Array):
        return broadcast(lambda item: typing.cast(Scalar, _guarded(item, guards)), [result])
    if isinstance(result, Scalar):
        data = result.data
        if data.op in (Op.SELECT, Op.FAILED) or data.args[: len(guards)] != tuple(guards):
            for guard in reversed(guards):
                data = after(guard, data)
        return result._replace(data=data)
    return next((number(guard) for guard in guards if guard.constant), result)


def typed_number(value: Scalar) -> Node:
    """An argument that is left out is 0. Whether a blank that a lookup returns counts too is not documented."""
    return to_number(value) if value.kinds == BLANK else marked(value.holds(BLANK), to_number(value))


def numbers_in(context: Context, operand: Operand) -> Numbers:
    """In cells and arrays only numbers count; a value typed as an argument is read as a number."""
    if isinstance(operand, Scalar):
        return [Item(typed_number(operand), ONE)]
    if isinstance(operand, Areas):
        return [item for area in operand.areas for item in numbers_in(context, area)]
    if isinstance(operand, Choice):
        chosen = [operand.position.equals(i) for i in range(len(operand.options))]
        return [
            Item(where(flag, value, 0), where(failed(flag), 0, flag & counted))
            for flag, option in zip(chosen, operand.options)
            for value, counted in numbers_in(context, option)
        ]
    array = context.array(operand).loose
    return array.remember("numbers", lambda: numbers_among(array))


def numbers_with_rest(context: Context, operand: Operand, repeat: bool) -> Numbers:
    """As `numbers_in`, with one item for the unused end of a whole column. `repeat` makes that item its total."""
    if not isinstance(operand, Array) or operand.block == operand.shape:
        return numbers_in(context, operand)
    value, counted = as_item(operand.rest)
    times = operand.count - len(operand.items) if repeat else 1
    return [*map(as_item, operand.items), Item(value * times, counted * times)]


def numbers_among(array: Array) -> Numbers:
    rest = array.rest
    items = array.every_item() if rest.kinds & NUMBER or not rest.data.safe else array.items
    return [item for item in map(as_item, items) if item.counted.number != 0 or not item.value.safe]


def as_item(scalar: Scalar) -> Item:
    if scalar.kinds == NUMBER:
        return Item(scalar.data, ONE)
    counted = scalar.holds(NUMBER)
    return Item(where(counted, scalar.data, after(scalar.data, node(0))), counted)
