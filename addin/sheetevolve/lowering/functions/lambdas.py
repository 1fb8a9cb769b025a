"""LAMBDA, and the functions that apply one."""

from collections.abc import Sequence
from dataclasses import replace

from sheetevolve.errors import CellError
from sheetevolve.formula.syntax import Call, Expression, Literal, Name, Unary
from sheetevolve.graph.nodes import Node
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.operands import Array, Operand
from sheetevolve.lowering.registry import FUNCTIONS, function, known, refuse
from sheetevolve.lowering.scalar import Scalar, constant, filled

_DEEPEST = 16


def applied(context: Context, what: Expression, arguments: Sequence[Operand]) -> Operand:
    """`what` is a LAMBDA, a name that stands for one, or a function's bare name."""
    names, depth = context.variables, (*context.open_names, "")
    while not (isinstance(what, Call) and what.name == "LAMBDA") and len(depth) <= _DEEPEST:
        if isinstance(what, Unary) and what.operator == "(":
            what = what.operand
        elif isinstance(what, Name) and (meant := context.cells.resolver.definition(what, context.home.sheet)):
            what, names, depth = meant, {}, (*depth, "")
        elif isinstance(what, Name) and (bare := what.name.upper().removeprefix("_XLETA.")) in FUNCTIONS:
            own = tuple(Name(None, f"#{i}") for i in range(len(arguments)))
            what = Call("LAMBDA", (*own, Call(bare, own)))
        else:
            refuse("with something other than a LAMBDA")
    if not isinstance(what, Call) or len(depth) > _DEEPEST:
        refuse("with a LAMBDA that calls itself too often")
    parameters, body = what.arguments[:-1], what.arguments[-1]
    if len(parameters) != len(arguments) or not all(isinstance(x, Name) for x in parameters):
        refuse("with a LAMBDA that takes other arguments")
    bound = {name.name.lower(): value for name, value in zip(parameters, arguments) if isinstance(name, Name)}
    inner = replace(
        context, array_formula=True, arrays=True, first_only=False, variables={**names, **bound}, open_names=depth
    )
    return inner.operand(body)


def _one_value(context: Context, what: Expression, *arguments: Operand) -> Scalar:
    result = context.with_arrays().value(applied(context, what, arguments))
    return filled(result) if isinstance(result, Scalar) else refuse("with a LAMBDA that gives an array")


def _array(context: Context, expression: Expression) -> Array:
    array = context.array(context.with_arrays().operand(expression))
    return refuse("on a range whose size evolves") if array.size else array


@function("")
def call_lambda(context: Context, what: Expression, *arguments: Expression) -> Operand:
    if Literal(None) in arguments:
        refuse("a LAMBDA with an argument left out")
    return applied(context, what, [*map(context.with_arrays().operand, arguments)])


@function("MAP")
def map_over(context: Context, first: Expression, *others: Expression) -> Operand:
    arrays = [_array(context, x) for x in (first, *others)[:-1]]
    if len({array.shape for array in arrays}) != 1:
        refuse("on arrays of different sizes")
    return Array.build(*arrays[0].shape, lambda i, j: _one_value(context, others[-1], *(x.at(i, j) for x in arrays)))


@function("REDUCE")
def reduce_over(context: Context, start: Expression, values: Expression, step: Expression) -> Operand:
    if start == Literal(None):
        refuse("without a starting value")
    so_far = context.with_arrays().operand(start)
    for item in _array(context, values).every_item():
        so_far = applied(context, step, (so_far, item))
    return so_far


@function("SCAN")
def scan_over(context: Context, start: Expression, values: Expression, step: Expression) -> Operand:
    if start == Literal(None):
        refuse("without a starting value")
    array, results = _array(context, values), []
    so_far = context.with_arrays().operand(start)
    for item in array.every_item():
        results.append(so_far := _one_value(context, step, so_far, item))
    return Array(results, *array.shape)


@function("BYROW")
def by_row(context: Context, values: Expression, what: Expression) -> Operand:
    array = _array(context, values)
    return Array.build(array.height, 1, lambda i, _: _one_value(context, what, array.row(i)))


@function("BYCOL")
def by_column(context: Context, values: Expression, what: Expression) -> Operand:
    array = _array(context, values)
    return Array.build(1, array.width, lambda _, j: _one_value(context, what, array.column(j)))


@function("MAKEARRAY")
def make_array(context: Context, rows: Node, columns: Node, what: Expression) -> Operand:
    height, width = int(known(rows, "size")), int(known(columns, "size"))
    if height < 1 or width < 1:
        return constant(CellError.VALUE)
    return Array.build(height, width, lambda i, j: _one_value(context, what, constant(i + 1.0), constant(j + 1.0)))
