"""Parts of a graph that read only one or two genes, and their values for every value of those genes."""

import math
from collections.abc import Sequence

import numpy as np

from sheetevolve.formulation.space import Floats, Space
from sheetevolve.graph.editing import Additions
from sheetevolve.graph.flat import Flat
from sheetevolve.graph.primitives import PRIMITIVES, Op
from sheetevolve.graph.simplifying import NONE
from sheetevolve.graph.supports import MANY, supports_of
from sheetevolve.tape.assembly import assemble_flat

Support = tuple[int, ...] | None
"""The genes that a node reads, in order; None if they are more than two."""

SIGNS = {Op.ADD: 1.0, Op.FINAL_ADD: 1.0, Op.SUBTRACT: -1.0, Op.FINAL_SUBTRACT: -1.0}
MOST_NODES = 300_000
_MOST_VALUES = 3000
_LOOKUP_COST = 5
_WORTH_A_TABLE = [Op.GATHER, Op.FIND, Op.BISECT]
_LARGEST_TABLE, _MOST_ENTRIES = 70_000, 2e7
"""A larger table would not stay in the cache. More entries in all would take too long to work out."""


class Parts:
    """A flat graph as Python lists."""

    def __init__(self, flat: Flat) -> None:
        self.flat, self.ops, self.numbers = flat, flat.ops.tolist(), flat.numbers.tolist()
        self.operands: list[list[int]] = []
        for op, (a, b, c) in zip(self.ops, flat.operands.tolist()):
            if op == Op.LIST:
                self.operands.append([] if c else flat.entries[a : a + b].tolist())
            else:
                self.operands.append([x for x in (a, b, c) if x != NONE])
        self.supports: list[Support] = [
            None if first == MANY else () if first == NONE else (first,) if first == last else (first, last)
            for first, last in supports_of(flat).tolist()
        ]

    def weighted_operands(self, x: int) -> list[tuple[int, float]] | None:
        """If the node is a sum of these, each times its constant."""
        op, operands = self.ops[x], self.operands[x]
        if op in SIGNS:
            return [(operands[0], 1.0), (operands[1], SIGNS[op])]
        if (
            op in (Op.MULTIPLY, Op.DIVIDE)
            and self.ops[operands[1]] == Op.CONSTANT
            and abs(factor := self.numbers[operands[1]]) > 0
        ):
            return [(operands[0], factor if op == Op.MULTIPLY else 1 / factor)]
        return [(operands[1], 1.0)] if op == Op.AFTER else None

    def items_of_a_max(self, top: int) -> list[int]:
        """Just the node itself, unless it is a MAX."""
        waiting, seen = [top], {top}
        for x in waiting:
            if self.ops[x] == Op.MAX:
                waiting += [y for y in self.operands[x] if y not in seen]
                seen.update(self.operands[x])
        return [x for x in waiting if self.ops[x] != Op.MAX]

    def terms(self, top: int) -> dict[int, float]:
        """A sum's terms, each with its weight."""
        weights, found = {top: 1.0}, {}
        for x in range(top, -1, -1):
            if x in weights:
                operands = self.weighted_operands(x)
                for operand, factor in operands or ():
                    weights[operand] = weights.get(operand, 0.0) + weights[x] * factor
                if operands is None:
                    found[x] = weights[x]
        return found


def values_of(flat: Flat, nodes: Sequence[int], candidates: Floats, columns: np.ndarray | None = None) -> Floats:
    """(candidates, nodes). `columns` gives each gene another column of the candidates."""
    numbers = flat.numbers.copy()
    if columns is not None:
        numbers[flat.ops == Op.INPUT] = columns[numbers[flat.ops == Op.INPUT].astype(int)]
    tape = assemble_flat(flat._replace(numbers=numbers, outputs=np.array(nodes, np.int32)))
    return tape(np.ascontiguousarray(candidates, float))


def tables_of(flat: Flat, supports: dict[int, list[int]], low: Floats, counts: np.ndarray) -> dict[int, Floats]:
    """Each of these nodes by the values of its genes. Those start at `low`, and `counts` says how many there are."""
    # One run serves all nodes whose two genes differ in the same bit of their number.
    by_bit: dict[int, list[int]] = {}
    for x, genes in supports.items():
        by_bit.setdefault((genes[0] ^ genes[-1]).bit_length() - 1, []).append(x)
    found, sizes = {}, counts.astype(int).tolist()
    for bit, some in by_bit.items():
        most = max(sizes[j] for x in some for j in supports[x])
        rows, columns = np.indices((most, most if bit >= 0 else 1)).reshape(2, -1, 1)
        is_second = (np.arange(len(low)) >> max(bit, 0) & 1) * (bit >= 0)
        candidates = low + np.minimum(np.where(is_second, columns, rows), counts - 1)
        for x, values in zip(some, values_of(flat, some, np.nan_to_num(candidates, neginf=0.0)).T):
            found[x] = values.reshape(most, -1)[tuple(slice(sizes[j]) for j in supports[x])]
    return found


def with_tables(flat: Flat, space: Space) -> Flat:
    """Costly parts that read one or two whole genes become lookups. Candidates must then lie within the bounds."""
    counts = np.where(~space.real & (space.low >= 0) & (space.high < _MOST_VALUES), space.high + 1, 0)
    if len(flat.ops) > MOST_NODES / 3 or not counts.any() or not np.isin(flat.ops, _WORTH_A_TABLE).any():
        return flat
    parts, chosen, entries = Parts(flat), list[int](), 0.0
    sizes = [math.prod(counts[j] for j in genes) if genes else 0 for genes in parts.supports]
    costs = [0.0] * len(sizes)
    for x, (op, operands) in enumerate(zip(parts.ops, parts.operands)):
        if sizes[x] and op not in (Op.INPUT, Op.EXPONENT_SPAN):
            own = _LOOKUP_COST if op == Op.GATHER else 1 if op == Op.POWER else PRIMITIVES[Op(op)].cost
            costs[x] = own + sum(costs[y] for y in operands if parts.supports[y] == parts.supports[x])
    is_read = np.isin(np.arange(len(sizes)), flat.outputs).tolist()
    for x in reversed(range(len(sizes))):
        is_worth_it = (
            costs[x] > _LOOKUP_COST * (1 if len(parts.supports[x] or ()) == 1 else 2) + 1 and parts.ops[x] != Op.LIST
        )
        if is_read[x] and is_worth_it and entries + sizes[x] <= _MOST_ENTRIES and sizes[x] <= _LARGEST_TABLE:
            chosen.append(x)
            entries += sizes[x]
        elif is_read[x]:
            for y in parts.operands[x]:
                is_read[y] = True
    supports = {x: [*(parts.supports[x] or ())] for x in chosen}
    tables = tables_of(flat, supports, np.zeros(len(counts)), np.maximum(counts, 1))
    return _looking_up(flat, parts, tables) if chosen else flat


def _looking_up(flat: Flat, parts: Parts, tables: dict[int, Floats]) -> Flat:
    graph, lists = Additions(flat), dict[bytes, int]()
    for x, table in tables.items():
        if (key := table.tobytes()) not in lists:
            lists[key] = graph.table(table)
        position, *second = (graph.add(Op.INPUT, number=gene) for gene in parts.supports[x] or ())
        if second:
            position = graph.add(Op.ADD, graph.times(position, table.shape[1]), second[0])
        graph.replace(x, Op.GATHER, position, lists[key])
    return graph.finish(flat.outputs.tolist())
