"""One operation of a formula, with its operands worked out as values, for another engine to calculate.

That is how a function that we lack is borrowed, and how a witness checks a formula step by step.
"""

from dataclasses import replace

from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.signatures import CHOOSERS, takes_range
from sheetevolve.formula.syntax import (
    ArrayLiteral,
    Call,
    Chain,
    Expression,
    Literal,
    Name,
    Reference,
    TableReference,
    Unary,
    map_children,
)
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.operands import Areas, Array, Operand
from sheetevolve.lowering.scalar import BLANK, Scalar, Unsupported, constant
from sheetevolve.workbook.address import Area
from sheetevolve.workbook.values import Rows

FINAL = "final"
"""Marks a formula's last + or -, which Excel rounds to 0 when its operands nearly cancel."""
_LONGEST_WRITTEN_OUT = 5000
"""Rows. In a longer array, one row stands for all the unused rows at its end."""
_MOST_NAMES = 16


def rows_of(array: Array) -> Rows:
    if not array.constant:
        raise Unsupported
    height = min(array.height, array.block[0] + 1) if array.height > _LONGEST_WRITTEN_OUT else array.height
    width = min(array.width, array.block[1] + 1) if array.width > _LONGEST_WRITTEN_OUT else array.width
    return tuple(tuple(array.at(row, column).value for column in range(width)) for row in range(height))


class Operation:
    """Raises Unsupported if an operand evolves."""

    def __init__(self, context: Context, expression: Call | Chain | Unary, lazily: bool = False) -> None:
        """With `lazily`, an argument that cannot be worked out is #N/A, as for a branch that was not taken."""
        self._lazily = lazily
        self.full_height = 0
        """If an array that is taken item by item was shortened, its true height."""
        self.lost_rows = False
        """Whether an array that is read whole was shortened by rows that count."""
        self.tree: Expression
        if isinstance(expression, Call):
            arguments = enumerate(expression.arguments)
            parts = (part for place, x in arguments for part in self._argument(context, expression.name, place, x))
            self.tree = self._with_lambda(context, expression, tuple(parts))
            return
        self.tree = map_children(expression, lambda operand: self._one_value(context, operand))
        if isinstance(self.tree, Chain):
            self.tree = replace(self.tree, operators=tuple(x.removeprefix(FINAL) for x in self.tree.operators))

    def _with_lambda(self, context: Context, call: Call, arguments: tuple[Expression, ...]) -> Call:
        """A call of a LAMBDA that has a name is written out."""
        named = context.cells.resolver.definition(Name(None, call.name), context.home.sheet) if call.name else None
        return Call("", (self._closed(context, named), *arguments)) if named else Call(call.name, arguments)

    def _argument(self, context: Context, function: str, place: int, argument: Expression) -> list[Expression]:
        if argument == Literal(None):
            return [argument]
        resolver, sheet = context.cells.resolver, context.home.sheet
        meant = resolver.definition(argument, sheet) if isinstance(argument, Name) else argument
        if meant and isinstance(meant, Call) and meant.name == "LAMBDA":
            return [self._closed(context, meant)]
        calls_lambda = not function or resolver.definition(Name(None, function), sheet) is not None
        if calls_lambda or takes_range(function, place):
            return self._whole(context, context.with_arrays().operand(argument))
        if function in CHOOSERS and not place and function not in ("IFS", "SWITCH"):
            context = context.with_arrays(context.array_formula)
        try:
            return [self._one_value(context, argument)]
        except (Unsupported, UserError):
            if not self._lazily:
                raise
            return [Literal(CellError.NA)]

    def _one_value(self, context: Context, expression: Expression) -> Expression:
        value = context.value(context.operand(expression))
        if isinstance(value, Scalar):
            return _literal(value)
        rows = rows_of(value)
        if len(rows) < value.height:
            self.full_height = value.height
        return ArrayLiteral(rows)

    def _whole(self, context: Context, operand: Operand) -> list[Expression]:
        if isinstance(operand, Areas):
            return [part for area in operand.areas for part in self._whole(context, area)]
        if isinstance(operand, Scalar):
            return [_literal(operand)]
        array = context.array(operand)
        if isinstance(operand, Area) and array.constant:
            return [Reference.to(operand)]
        rows = rows_of(array)
        self.lost_rows |= len(rows) * len(rows[0]) < array.count and array.rest.kinds != BLANK
        return [ArrayLiteral(rows)]

    def _closed(self, context: Context, expression: Expression) -> Expression:
        """A LAMBDA is handed over as a formula. Whatever it reads from outside itself must be constant."""
        if isinstance(expression, Name) and expression.name.lower() not in context.variables:
            definition = context.cells.resolver.definition(expression, context.home.sheet)
            if definition is None:
                return expression  # one of its own parameters
            if len(context.open_names) > _MOST_NAMES:
                raise Unsupported
            inner = replace(context, open_names=(*context.open_names, expression.name))
            return Unary("(", self._closed(inner, definition))
        if isinstance(expression, Name | Reference | TableReference):
            return self._whole(context, context.operand(expression))[0]
        return map_children(expression, lambda child: self._closed(context, child))


def _literal(value: Scalar) -> Expression:
    if not value.constant:
        raise Unsupported
    return ArrayLiteral(((None,),)) if value.value is None else Literal(value.value)


def borrowed(context: Context, expression: Call | Chain) -> Operand | None:
    """The value of an operation that we cannot do, or None if it evolves or cannot be borrowed."""
    try:
        operation = Operation(context, expression)
    except Unsupported:
        return None
    rows = None if operation.lost_rows else context.cells.borrow(operation.tree, context.home)
    if rows is None:
        return None
    items = [constant(value) for row in rows for value in row]
    if len(items) == 1:
        return items[0]
    if operation.full_height:
        if len(rows[0]) > 1:
            return None
        return Array(items[:-1], operation.full_height, 1, (len(items) - 1, 1), items[-1])
    return Array(items, len(rows), len(rows[0]))
