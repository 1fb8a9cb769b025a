"""The tightest bounds that the constraints give each variable (Savelsbergh, 1994), always rounded outward."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sheetevolve.formulation.constraints import Matrix, Row
from sheetevolve.formulation.definitions import Balance, Curve, Definition, Greatest, Product
from sheetevolve.formulation.formulation import Formulation, Variables
from sheetevolve.formulation.linear import Linear, variable
from sheetevolve.formulation.space import Flags, Floats, Wholes
from sheetevolve.graph import ranges
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.ranges import Interval
from sheetevolve.jit import jit

_ROUNDS = 3
"""Through the definitions. Each has several sweeps through the rows."""
_SWEEPS = 8
_OUTWARD = 1e-13
_WORTH_ANOTHER_SWEEP = 1e-3


def tightened(formulation: Formulation, also: Sequence[Row] = ()) -> Formulation:
    """`also` are rows that may be assumed, but are not added."""
    variables = formulation.variables
    low, high, is_whole = np.array(variables.low), np.array(variables.high), np.array(variables.domains) > 0
    _narrow_balances(formulation, low, high)
    rows = [*(row for row in formulation.constraints if type(row) is Row), *formulation.balance_rows(), *also]
    nonlinear = {j: x for j, x in formulation.definitions.items() if type(x) is not Balance}
    matrix = Matrix.of(rows)
    for _ in range(_ROUNDS if nonlinear else 0):
        propagate(*matrix, low, high, is_whole)
        variables = replace(variables, low=low.tolist(), high=high.tolist())
        limits = [row for j, definition in nonlinear.items() for row in _limits(variables, j, definition)]
        propagate(*Matrix.of(limits), low, high, is_whole)
    propagate(*matrix, low, high, is_whole)
    return replace(formulation, variables=replace(variables, low=low.tolist(), high=high.tolist()))


def _limits(variables: Variables, j: int, definition: Definition) -> Iterator[Row]:
    """What a definition's operands show of its value, and its value of its operands."""
    spans, own, first = variables.spans(definition), (variables.low[j], variables.high[j]), definition.operands[:1]
    yield Row(variable(j), *definition.interval(spans))
    if isinstance(definition, Greatest):
        yield from (Row(item - variable(j)) for item in definition.operands if item.terms)
    elif isinstance(definition, Product) and definition.is_square:
        reach = ranges.root(own)[1]
        yield Row(first[0], -reach, reach)
    elif isinstance(definition, Product):
        for factor, other in zip(definition.operands, reversed(spans)):
            if other[0] > 0 or other[1] < 0:
                yield Row(factor, *ranges.divide(own, other))
    elif isinstance(definition, Curve) and (span := _preimage(definition, own, spans)):
        yield Row(first[0], *span)


def _preimage(curve: Curve, own: Interval, spans: Sequence[Interval]) -> Interval | None:
    """Only for a curve that is defined throughout: one behind an IF says nothing of its operand."""
    if curve.may_fail(spans):
        return None
    if curve.op is Op.EXP and own[1] > 0:
        return ranges.logarithm(own)
    if curve.op is Op.LN:
        return ranges.exponential(own)
    power = 0.5 if curve.op is Op.SQRT else curve.exponent
    if power and spans[0][0] >= 0 and own[1] > 0:
        return ranges.power((max(own[0], 0.0), own[1]), (1 / power, 1 / power), ranges.ANYTHING)
    return None


def _narrow_balances(formulation: Formulation, low: Floats, high: Floats) -> None:
    """A debt less its repayments is never below 0, but that shows only once the balance is written out."""
    balances = {j: x.operands[0] for j, x in formulation.definitions.items() if type(x) is Balance}
    chains: dict[int, int] = {}
    signs: dict[tuple[int, int], set[bool]] = defaultdict(set)
    for j, linear in balances.items():
        chains[j] = next((chains[k] for k in linear.terms if k in chains), j)
        for k, weight in linear.terms.items():
            signs[chains[j], k].add(weight > 0)
    if any(len(found) > 1 for found in signs.values()):  # or nothing can cancel, and this would be time lost
        matrix = Matrix.of([Row(linear) for linear in balances.values()])
        defined = np.array([*balances], np.int64)
        _write_out(matrix.starts, matrix.columns, matrix.weights, -matrix.high, defined, low, high)


@jit("void(i8[::1], i8[::1], f8[::1], f8[::1], i8[::1], f8[::1], f8[::1])")
def _write_out(
    starts: Wholes, columns: Wholes, weights: Floats, constants: Floats, defined: Wholes, low: Floats, high: Floats
) -> None:
    """Each balance is written out in turn, and only its bounds are kept."""
    net, sizes, row_of = np.zeros(len(low)), np.zeros(len(low)), np.full(len(low), -1, np.int64)
    row_of[defined] = np.arange(len(defined))
    touched = np.empty(len(low), np.int64)
    for top in range(len(defined)):
        net[defined[top]], sizes[defined[top]], touched[0], count, waiting = 1.0, 1.0, defined[top], 1, 1
        constant = constant_size = 0.0
        for row in range(top, -1, -1):
            if not waiting:
                break
            if sizes[defined[row]]:
                factor, net[defined[row]], waiting = net[defined[row]], 0.0, waiting - 1
                constant, constant_size = (
                    constant + factor * constants[row],
                    constant_size + abs(factor * constants[row]),
                )
                for k in range(starts[row], starts[row + 1]):
                    j, part = columns[k], factor * weights[k]
                    if part and not sizes[j]:
                        touched[count], count, waiting = j, count + 1, waiting + (row_of[j] >= 0)
                    net[j], sizes[j] = net[j] + part, sizes[j] + abs(part)
        least = most = constant
        least_size = most_size = constant_size
        for j in touched[:count]:
            if abs(net[j]) > _OUTWARD * sizes[j]:
                small, large = (
                    (net[j] * low[j], net[j] * high[j]) if net[j] > 0 else (net[j] * high[j], net[j] * low[j])
                )
                least, most, least_size, most_size = (
                    least + small,
                    most + large,
                    least_size + abs(small),
                    most_size + abs(large),
                )
            net[j] = sizes[j] = 0.0
        low[defined[top]] = max(low[defined[top]], least - _OUTWARD * least_size)
        high[defined[top]] = min(high[defined[top]], most + _OUTWARD * most_size)


@jit()
def _apply(
    columns: Wholes, weights: Floats, sign: float, limit: float, low: Floats, high: Floats, is_whole: Flags
) -> bool:
    """For the row sign * (weights . x) <= limit. Returns whether a bound moved much."""
    least, size, unbounded, is_exact = 0.0, abs(limit), 0, limit % 1 == 0
    for j, weight in zip(columns, weights):
        term = sign * weight * (low[j] if sign * weight > 0 else high[j])
        if math.isinf(term):
            unbounded += 1
        else:
            least, size, is_exact = least + term, size + abs(term), is_exact and term % 1 == 0
    has_moved = False
    for j, weight in zip(columns, weights):
        is_upper = sign * weight > 0
        term = sign * weight * (low[j] if is_upper else high[j])
        if unbounded > math.isinf(term):
            continue
        edge = (limit - least + (0.0 if math.isinf(term) else term)) / abs(weight)  # of x, or of -x
        if not (is_exact and edge % 1 == 0 and size < 2.0**53):
            edge += _OUTWARD * size / abs(weight)
        edge = np.floor(edge) if is_whole[j] else edge
        old, opposite = (high[j], low[j]) if is_upper else (-low[j], -high[j])
        if opposite <= edge < old:  # bounds that would cross are left for the solver to find
            has_moved |= old - edge > _WORTH_ANOTHER_SWEEP * abs(edge)
            if is_upper:
                high[j] = edge
            else:
                low[j] = -edge
    return has_moved


@jit("void(i8[::1], i8[::1], f8[::1], f8[::1], f8[::1], f8[::1], f8[::1], b1[::1])")
def propagate(
    starts: Wholes,
    columns: Wholes,
    weights: Floats,
    least: Floats,
    most: Floats,
    low: Floats,
    high: Floats,
    is_whole: Flags,
) -> None:
    """Sweeps down and up in turn, so that a bound travels either way along a chain of periods."""
    for sweep in range(_SWEEPS):
        has_moved = False
        for step in range(len(least)):
            row = len(least) - 1 - step if sweep % 2 else step
            terms = slice(starts[row], starts[row + 1])
            for sign, limit in ((1.0, most[row]), (-1.0, -least[row])):
                if math.isfinite(limit):
                    has_moved |= _apply(columns[terms], weights[terms], sign, limit, low, high, is_whole)
        if not has_moved:
            break


def unbounded_gene(formulation: Formulation, suspects: Linear) -> int | None:
    """A gene that lacks a bound, and if possible one that the expression reads."""
    low, high = formulation.variables.low, formulation.variables.high
    waiting, seen = [*suspects.terms], {*suspects.terms}
    for j in waiting:
        if j < formulation.genes and math.isinf(high[j] - low[j]):
            return j
        if j in formulation.definitions:
            fresh = {k for operand in formulation.definitions[j].operands for k in operand.terms} - seen
            seen |= fresh
            waiting += sorted(fresh)
    return next((j for j in range(formulation.genes) if math.isinf(high[j] - low[j])), None)
