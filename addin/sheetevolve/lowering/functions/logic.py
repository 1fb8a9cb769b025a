"""Logic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import and_, or_

from sheetevolve.errors import CellError
from sheetevolve.formula.syntax import Expression, Literal, Name
from sheetevolve.graph.nodes import ONE, ZERO, Node, after, error_code, failed, require, where
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.operands import Areas, Array, Choice, Operand, broadcast
from sheetevolve.lowering.registry import function, refuse
from sheetevolve.lowering.scalar import (
    BLANK,
    BOOLEAN,
    NUMBER,
    Scalar,
    boolean,
    by_text,
    compare,
    constant,
    filled,
    number,
    select,
    to_condition,
)

_FALSE, _LEFT_OUT = Literal(False), Literal(None)


def deciding_value(context: Context, expression: Expression) -> Scalar | Array:
    """IF and its kin take an array only in an array formula, even inside SUMPRODUCT."""
    if context.arrays != context.array_formula:
        context = context.with_arrays(context.array_formula)
    return context.value(context.operand(expression))


def branch(context: Context, expression: Expression) -> Operand:
    """An argument that was left out gives 0."""
    operand = context.operand(expression)
    return (
        filled(operand)
        if isinstance(operand, Scalar) and operand.kinds & BLANK and expression == _LEFT_OUT
        else operand
    )


def _either(context: Context, test: Scalar | Array, yes: Callable[[], Operand], no: Callable[[], Operand]) -> Operand:
    if isinstance(test, Array):
        whole = context.with_arrays()
        values = test, whole.value(yes()), whole.value(no())
        return broadcast(lambda item, a, b: select(to_condition(item), a, b), values)
    condition = to_condition(test)
    if condition.constant:
        return number(condition) if not condition.safe else yes() if condition.value else no()
    chosen, otherwise = yes(), no()
    if isinstance(chosen, Scalar) and isinstance(otherwise, Scalar):
        return select(condition, chosen, otherwise)
    return Choice(where(condition, 1, 0), (otherwise, chosen))


@function("IF")
def if_(context: Context, test: Expression, chosen: Expression, otherwise: Expression = _FALSE) -> Operand:
    value = deciding_value(context, test)
    return _either(context, value, lambda: branch(context, chosen), lambda: branch(context, otherwise))


def _first_that_holds(
    context: Context, cases: Sequence[Expression], test: Callable[[Scalar | Array], Scalar | Array]
) -> Operand:
    if len(cases) < 2:
        return branch(context, cases[0]) if cases else constant(CellError.NA)
    verdict = test(context.value(context.operand(cases[0])))
    return _either(
        context,
        verdict,
        lambda: branch(context, cases[1]),
        lambda: _first_that_holds(context, cases[2:], test),
    )


@function("IFS")
def ifs(context: Context, *cases: Expression) -> Operand:
    if len(cases) % 2:
        refuse("with a test that has no value")
    return _first_that_holds(context, cases, lambda verdict: verdict)


@function("SWITCH")
def switch(context: Context, subject: Expression, *cases: Expression) -> Operand:
    value = context.value(context.operand(subject))
    return _first_that_holds(context, cases, lambda case: broadcast(_is_case, (value, case)))


def _is_case(value: Scalar, case: Scalar) -> Scalar:
    """As =, except that a blank is not FALSE."""
    mixed = (value.is_kind(BLANK) & case.is_kind(BOOLEAN)) | (value.is_kind(BOOLEAN) & case.is_kind(BLANK))
    return boolean(compare("=", value, case) & ~mixed)


def _rescue(context: Context, tried: Expression, instead: Expression, caught: Callable[[Node], Node]) -> Operand:
    value = deciding_value(context, tried)
    if isinstance(value, Scalar) and caught(value.data).number == 0:
        return filled(value) if tried == Literal(None) else value
    other = context.value(branch(context, instead))
    if isinstance(value, Scalar) and isinstance(other, Array) and not value.constant:
        refuse("with an array in place of one value")
    return broadcast(lambda item, spare: select(caught(item.data), spare, item), (value, other))


@function("IFERROR")
def if_error(context: Context, tried: Expression, instead: Expression) -> Operand:
    return _rescue(context, tried, instead, failed)


@function("IFNA")
def if_not_available(context: Context, tried: Expression, instead: Expression) -> Operand:
    return _rescue(context, tried, instead, lambda x: error_code(x).equals(CellError.NA.code))


def _truths(context: Context, operand: Operand) -> Iterator[tuple[Node, Node]]:
    """Each value as 1 or 0, and whether it counts. Text in cells does not. Typed text must be TRUE, FALSE or empty."""
    if isinstance(operand, Areas):
        for area in operand.areas:
            yield from _truths(context, area)
    elif isinstance(operand, Scalar):
        counts = by_text(operand, bool, ONE)
        yield where(counts, where(to_condition(operand), 1, 0), 0), counts
    else:
        array = context.array(operand)
        for item in array.items if array.rest.data is ZERO and not array.rest.kinds & BOOLEAN else array.every_item():
            counts = item.is_kind(NUMBER | BOOLEAN)
            yield where(item.data, counts, 0), counts


def _combine(context: Context, operands: Sequence[Operand], rule: Callable[[list[tuple[Node, Node]]], Node]) -> Scalar:
    truths = [pair for operand in operands for pair in _truths(context, operand)]
    result, some = rule(truths), reduce(or_, (counts for _, counts in truths), ZERO)
    return boolean(after(result, require(some, result, CellError.VALUE)))


@function("AND")
def all_of(context: Context, *tests: Operand) -> Scalar:
    return _combine(context, tests, lambda truths: reduce(and_, (x | ~counts for x, counts in truths), ONE))


@function("OR")
def any_of(context: Context, *tests: Operand) -> Scalar:
    return _combine(context, tests, lambda truths: reduce(or_, (x for x, _ in truths), ZERO))


@function("XOR")
def odd_number_of(context: Context, *tests: Operand) -> Scalar:
    return _combine(context, tests, lambda truths: reduce(lambda odd, x: abs(odd - x[0]), truths, ZERO))


@function("NOT")
def opposite(test: Scalar) -> Scalar:
    return boolean(~to_condition(test))


@function("TRUE")
def true() -> Scalar:
    return constant(True)


@function("FALSE")
def false() -> Scalar:
    return constant(False)


@function("LET")
def let(context: Context, *parts: Expression) -> Operand:
    if len(parts) % 2 == 0:
        refuse("without a final calculation")
    for name, value in zip(parts[:-1:2], parts[1::2]):
        if not isinstance(name, Name):
            refuse("with something that is not a name")
        bound = context.with_arrays().operand(value)
        context = replace(context, variables={**context.variables, name.name.lower(): bound})
    return context.operand(parts[-1])
