"""The outputs of a graph as sums of inputs times constants, where they are that.

A running balance reads every earlier period, so its forms would fill a triangle. Instead a long sum that
several others read becomes a variable of its own, and each form stays short.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.flat import Flat, Indices
from sheetevolve.graph.primitives import Op
from sheetevolve.jit import jit

_SHORT = 4
"""A shared sum of at most so many terms is written out for each reader."""
_MOST_WRITTEN_OUT = 200_000
"""Terms in all. Up to this, the extra variables are replaced by what they stand for."""
_CURVED = -1


class Affine(NamedTuple):
    terms: dict[int, float]
    """Variable to coefficient. The inputs come first, and then the extra variables."""
    constant: float


class LinearForms(NamedTuple):
    outputs: list[Affine | None]
    """None where an output is not linear."""
    definitions: list[Affine]
    """Of the extra variables, in order. Each reads only inputs and earlier ones."""


def linear_forms(flat: Flat, inputs: int) -> LinearForms:
    variables, starts, columns, weights, constants, is_linear, dense = _extract(*flat[:3], flat.outputs, inputs)
    bounds, columns_, weights_ = starts.tolist(), columns.tolist(), weights.tolist()
    forms = [
        Affine(dict(zip(columns_[first:end], weights_[first:end])), constant)
        for first, end, constant in zip(bounds, bounds[1:], constants.tolist())
    ]
    definitions, outputs = forms[:variables], forms[variables:]
    if variables and dense <= _MOST_WRITTEN_OUT:
        for i, form in enumerate(forms):
            forms[i] = _written_out(form, forms, inputs)
        definitions, outputs = [], forms[variables:]
    return LinearForms([form if linear else None for form, linear in zip(outputs, is_linear.tolist())], definitions)


def _written_out(form: Affine, definitions: list[Affine], inputs: int) -> Affine:
    terms, constant = {j: weight for j, weight in form.terms.items() if j < inputs}, form.constant
    for variable, weight in form.terms.items():
        if variable >= inputs:
            constant += weight * definitions[variable - inputs].constant
            for j, inner in definitions[variable - inputs].terms.items():
                terms[j] = terms.get(j, 0.0) + weight * inner
    return Affine({j: weight for j, weight in terms.items() if weight}, constant)


@jit(_nrt=False)
def _factors(op: int, a: int, b: int, sizes: Indices, values: Floats) -> tuple[float, float]:
    """What a linear node multiplies its two operands by. An operand with no terms is a constant."""
    if op == Op.MULTIPLY:
        return (values[b], 0.0) if sizes[b] == 0 else (0.0, values[a])
    if op == Op.DIVIDE:
        return 1 / values[b], 0.0
    if op == Op.AFTER:
        return 0.0, 1.0
    return 1.0, -1.0 if op == Op.SUBTRACT or op == Op.FINAL_SUBTRACT else 1.0


@jit(
    "Tuple((i8, i8[::1], i4[::1], f8[::1], f8[::1], b1[::1], i8))(i4[::1], i4[:, ::1], f8[::1], i4[::1], i8)",
)
def _extract(
    ops: Indices, operands: Indices, numbers: Floats, outputs: Indices, inputs: int
) -> tuple[int, NDArray[np.int64], Indices, Floats, Floats, NDArray[np.bool_], int]:
    """Sparse rows: those of the extra variables, then those of the outputs. And their terms if all were written out."""
    count = len(ops)
    sizes, values = np.full(count, _CURVED, np.int32), np.zeros(count)  # the terms at most; the value at 0
    for x in range(count):
        op, a, b = ops[x], operands[x, 0], operands[x, 1]
        if op == Op.INPUT or (op == Op.CONSTANT and np.isfinite(numbers[x])):
            sizes[x], values[x] = op == Op.INPUT, numbers[x] * (op == Op.CONSTANT)
        elif (Op.ADD <= op <= Op.FINAL_SUBTRACT or (op == Op.AFTER and not numbers[x])) and min(
            sizes[a], sizes[b]
        ) >= 0:
            is_curved = (
                min(sizes[a], sizes[b]) > 0 if op == Op.MULTIPLY else op == Op.DIVIDE and (sizes[b] or not values[b])
            )
            if not is_curved:
                first, second = _factors(op, a, b, sizes, values)
                sizes[x] = min(inputs, sizes[a] * (first != 0) + sizes[b] * (second != 0))
                values[x] = first * values[a] + second * values[b]

    readers = np.zeros(count, np.int32)
    for x in outputs:
        readers[x] += sizes[x] > 0
    for x in range(count - 1, -1, -1):
        if readers[x] and sizes[x] > 0 and ops[x] != Op.INPUT:
            readers[operands[x, 0]] += 1
            readers[operands[x, 1]] += 1
    variable, paths, roots = (
        np.full(count, -1, np.int32),
        np.zeros(count, np.int64),
        np.empty(count + len(outputs), np.int32),
    )
    extra = 0
    for x in range(count):
        if readers[x] and sizes[x] > 0:
            paths[x] = 1 if ops[x] == Op.INPUT else paths[operands[x, 0]] + paths[operands[x, 1]]
            if ops[x] == Op.INPUT:
                variable[x] = int(numbers[x])
            elif readers[x] > 1 and paths[x] > _SHORT:
                variable[x], roots[extra], paths[x] = inputs + extra, x, 1
                extra += 1
    roots[extra : extra + len(outputs)] = outputs
    rows = extra + len(outputs)

    starts, constants, dense = np.zeros(rows + 1, np.int64), np.zeros(rows), 0
    room = 2 * _SHORT * count + rows
    columns, weights, spot = np.empty(room, np.int32), np.empty(room), np.full(inputs + extra, -1, np.int64)
    stack, factors, end = np.empty(count + 1, np.int32), np.empty(count + 1), 0
    for row in range(rows):
        begin, root = end, roots[row]
        stack[0], factors[0], depth = root, 1.0, int(sizes[root] >= 0)
        dense += max(0, sizes[root])
        while depth:
            depth -= 1
            x, factor = stack[depth], factors[depth]
            if sizes[x] == 0:
                constants[row] += factor * values[x]
            elif variable[x] >= 0 and (x != root or row >= extra):
                if spot[variable[x]] < begin:
                    spot[variable[x]], columns[end], weights[end] = end, variable[x], 0.0
                    end += 1
                weights[spot[variable[x]]] += factor
            else:
                both = _factors(ops[x], operands[x, 0], operands[x, 1], sizes, values)
                for side in (1, 0):
                    if both[side]:
                        stack[depth], factors[depth] = operands[x, side], factor * both[side]
                        depth += 1
        written, end = end, begin
        for place in range(begin, written):  # terms that cancel are dropped
            spot[columns[place]] = -1
            if weights[place]:
                columns[end], weights[end] = columns[place], weights[place]
                end += 1
        starts[row + 1] = end
    return extra, starts, columns[:end], weights[:end], constants, sizes[outputs] >= 0, dense
