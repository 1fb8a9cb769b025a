"""Finds the linear parts of a flat graph: each as a sum of genes, shared sums, and nodes that are not linear.

A running balance reads every earlier period, so written out it would fill a triangle. Instead a long sum that
several nodes read stands for itself, and each expression stays short.
"""

from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.linear import CANCELS, Linear
from sheetevolve.formulation.space import Flags, Floats, Wholes
from sheetevolve.graph.flat import Flat, Indices
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.simplifying import NONE
from sheetevolve.jit import jit

SHORT = 4
"""A shared sum of at most so many terms is written out for each reader."""
UNUSED, CONSTANT, SUM, SHARED_SUM, NONLINEAR = range(5)
"""The roles of a node. A gene is a sum of one term."""


class Extraction(NamedTuple):
    """Each array but the last two has an item for each node. In a sum, node k has the number genes + k."""

    roles: Indices
    readers: Indices
    is_linear: Flags
    """Whether nothing beneath it is nonlinear."""
    constants: Floats
    starts: Wholes
    ends: Wholes
    columns: Wholes
    weights: Floats

    def sum_at(self, x: int) -> Linear:
        """For an output, a shared sum, or an operand of a nonlinear node."""
        start, end = self.starts.item(x), self.ends.item(x)
        terms = dict(zip(self.columns[start:end].tolist(), self.weights[start:end].tolist()))
        return Linear(terms, self.constants.item(x))


def extract(flat: Flat, genes: int, leaves: Flags, only_linear: bool = False) -> Extraction:
    """Nothing beneath `leaves` is looked at. With `only_linear`, nor are the outputs that are not linear."""
    roles, is_linear, constants, factors = _classify(flat.ops, flat.operands, flat.numbers, leaves)
    outputs = flat.outputs[is_linear[flat.outputs]] if only_linear else flat.outputs
    readers, is_wanted = _count_readers(flat.ops, flat.operands, flat.entries, outputs, roles, factors, leaves)
    starts, ends, columns, weights = _sums(
        flat.operands, flat.numbers, roles, readers, is_wanted, factors, constants, genes
    )
    return Extraction(roles, readers, is_linear, constants, starts, ends, columns, weights)


@jit("Tuple((i4[::1], b1[::1], f8[::1], f8[:, ::1]))(i4[::1], i4[:, ::1], f8[::1], b1[::1])")
def _classify(ops: Indices, operands: Indices, numbers: Floats, leaves: Flags) -> tuple[Indices, Flags, Floats, Floats]:
    """Each node's role; whether it is linear throughout; its value if constant; and a sum's two factors."""
    count = len(ops)
    roles, is_linear = np.full(count, NONLINEAR, np.int32), np.zeros(count, np.bool_)
    constants, factors = np.zeros(count), np.zeros((count, 2))
    for x in range(count):
        op, a, b = ops[x], operands[x, 0], operands[x, 1]
        if op == Op.INPUT:
            roles[x], is_linear[x] = SUM, True
            continue
        if op == Op.CONSTANT and np.isfinite(numbers[x]):
            roles[x], is_linear[x], constants[x] = CONSTANT, True, numbers[x]
            continue
        if leaves[x]:
            continue
        if op == Op.ADD or op == Op.FINAL_ADD:
            first, second = 1.0, 1.0
        elif op == Op.SUBTRACT or op == Op.FINAL_SUBTRACT:
            first, second = 1.0, -1.0
        elif op == Op.MULTIPLY and roles[b] == CONSTANT:
            first, second = constants[b], 0.0
        elif op == Op.MULTIPLY and roles[a] == CONSTANT:
            first, second = 0.0, constants[a]
        elif op == Op.DIVIDE and roles[b] == CONSTANT and constants[b] != 0:
            first, second = 1 / constants[b], 0.0
        elif op == Op.AFTER and numbers[x] == 0:  # with another number it marks a doubt
            first, second = 0.0, 1.0
        else:
            continue
        factors[x, 0], factors[x, 1], is_linear[x] = first, second, is_linear[a] and is_linear[b]
        if (first == 0 or roles[a] == CONSTANT) and (second == 0 or roles[b] == CONSTANT):
            roles[x], constants[x] = CONSTANT, first * constants[a] + second * constants[b]
        else:
            roles[x] = SUM
    return roles, is_linear, constants, factors


@jit("Tuple((i4[::1], b1[::1]))(i4[::1], i4[:, ::1], i4[::1], i4[::1], i4[::1], f8[:, ::1], b1[::1])")
def _count_readers(
    ops: Indices, operands: Indices, entries: Indices, outputs: Indices, roles: Indices, factors: Floats, leaves: Flags
) -> tuple[Indices, Flags]:
    """Also whether each node is wanted as an expression of its own. It marks the nodes that nothing needs."""
    readers, is_wanted = np.zeros(len(ops), np.int32), np.zeros(len(ops), np.bool_)
    errors_matter = np.zeros(len(ops), np.bool_)  # then even a factor of 0 does not hide what lies beneath
    for x in outputs:
        readers[x] += 1
        is_wanted[x] = True
    for x in range(len(ops) - 1, -1, -1):
        if not readers[x] and not errors_matter[x]:
            roles[x] = UNUSED
        elif ops[x] == Op.LIST:
            start, length, is_table = operands[x]
            for item in entries[start : start + (0 if is_table else length)]:
                readers[item] += 1
                is_wanted[item] = errors_matter[item] = True
        elif not leaves[x]:
            for side in range(3):
                y = operands[x, side]
                if y == NONE:
                    break
                errors_matter[y] |= errors_matter[x] or ops[x] == Op.FAILED
                if roles[x] == NONLINEAR:
                    readers[y] += side == 0 or y != operands[x, 0]  # a square reads its operand once
                    readers[y] += side == 1 and ops[x] == Op.DIVIDE  # a divisor's bounds matter, so it counts as shared
                    is_wanted[y] = True
                elif readers[x] and factors[x, side]:
                    readers[y] += 1
    return readers, is_wanted


@jit(
    "Tuple((i8[::1], i8[::1], i8[::1], f8[::1]))"
    "(i4[:, ::1], f8[::1], i4[::1], i4[::1], b1[::1], f8[:, ::1], f8[::1], i8)"
)
def _sums(
    operands: Indices,
    numbers: Floats,
    roles: Indices,
    readers: Indices,
    is_wanted: Flags,
    factors: Floats,
    constants: Floats,
    genes: int,
) -> tuple[Wholes, Wholes, Wholes, Floats]:
    """The terms of each sum that is wanted or shared. It fills in their constants, and marks the shared sums."""
    count = len(roles)
    starts, ends, is_done = np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count, np.bool_)
    room = (2 * SHORT + 1) * np.count_nonzero(readers) + 1
    columns, weights, sizes = np.empty(room, np.int64), np.empty(room), np.empty(room)
    places = np.full(genes + count, -1, np.int64)
    stack, multiples, end = np.empty(count + 1, np.int32), np.empty(count + 1), 0
    for top in range(count):
        is_gene = operands[top, 0] == NONE
        if roles[top] != SUM or not (is_wanted[top] or readers[top] > 1 or is_gene):
            continue
        start, depth, constant, constant_size = end, 0 if is_gene else 1, 0.0, 0.0
        stack[0], multiples[0] = top, 1.0
        if is_gene:
            columns[end], weights[end], sizes[end] = int(numbers[top]), 1.0, 1.0
            end += 1
        while depth:
            depth -= 1
            x, multiple = stack[depth], multiples[depth]
            if roles[x] == SUM and not is_done[x]:
                for side in (1, 0):
                    if factors[x, side]:
                        stack[depth], multiples[depth] = operands[x, side], multiple * factors[x, side]
                        depth += 1
                continue
            stands_alone = roles[x] == SHARED_SUM or roles[x] == NONLINEAR
            if not stands_alone:
                constant += multiple * constants[x]
                constant_size += abs(multiple * constants[x])
            for k in range(1 if stands_alone else ends[x] - starts[x]):
                column = genes + x if stands_alone else columns[starts[x] + k]
                weight = multiple if stands_alone else multiple * weights[starts[x] + k]
                if places[column] < 0:
                    places[column], columns[end], weights[end], sizes[end] = end, column, 0.0, 0.0
                    end += 1
                weights[places[column]] += weight
                sizes[places[column]] += abs(weight)
        written, end, goes_on = end, start, False
        for k in range(start, written):
            places[columns[k]] = -1
            if abs(weights[k]) > CANCELS * sizes[k]:
                goes_on |= columns[k] >= genes and roles[columns[k] - genes] == SHARED_SUM
                columns[end], weights[end] = columns[k], weights[k]
                end += 1
        starts[top], ends[top], is_done[top] = start, end, True
        constants[top] = 0.0 if abs(constant) < CANCELS * constant_size else constant
        # Once a balance has a variable, each later period has one too. A solver's cuts work best on that form.
        if readers[top] > 1 and end - start > (1 if goes_on else SHORT):
            roles[top] = SHARED_SUM
    return starts, ends, columns[:end], weights[:end]
