"""A tape for a few genes, with all the others held and folded away."""

from collections.abc import Sequence

import numpy as np

from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.editing import Additions
from sheetevolve.graph.flat import Flat
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.simplifying import NONE
from sheetevolve.graph.supports import pass_upward, supports_of
from sheetevolve.tape.assembly import Tape, assemble_flat

_IN_PLACE = (Op.NEW_TALLY, Op.TALLY_ADD, Op.TALLY_MAX, Op.TALLY_READ)
_NO_VALUE = (Op.LIST, Op.EXPONENT_SPAN, Op.CONSTANT, *_IN_PLACE)


class Shortener:
    def __init__(self, flat: Flat) -> None:
        self._flat, self._valued = flat, np.flatnonzero(~np.isin(flat.ops, _NO_VALUE))
        self._every_value = assemble_flat(flat._replace(outputs=self._valued.astype(np.int32)))
        first, last = supports_of(flat).T
        self._has_one_gene = (first == last) & (first >= 0)
        self._inputs, self._is_in_place = np.flatnonzero(flat.ops == Op.INPUT), np.isin(flat.ops, _IN_PLACE)

    def tape(self, x: Floats, free: Sequence[int], allowed: Sequence[float] = ()) -> Tape:
        """Its inputs are the free genes. If only some values are `allowed`, they are places in that list."""
        flat, lanes = self._flat, np.repeat(x[None], 1 + len(allowed), axis=0)
        lanes[1:, free] = np.reshape(allowed, (-1, 1))
        values, is_level = self._every_value(lanes), np.zeros(len(flat.ops), bool)
        if allowed:
            is_level[self._valued] = (values == values[0]).all(axis=0) & self._has_one_gene[self._valued]
        places = np.full(len(x), NONE)
        places[free] = range(len(free))
        inputs = self._inputs[places[flat.numbers[self._inputs].astype(int)] != NONE]
        moves = self._is_in_place.copy()
        moves[inputs] = True
        pass_upward(flat.ops, flat.operands, flat.entries, moves, is_level)
        is_held = ~moves[self._valued]
        ops, operands, numbers, held = flat.ops.copy(), flat.operands.copy(), flat.numbers.copy(), self._valued[is_held]
        ops[held], operands[held], numbers[held] = Op.CONSTANT, NONE, values[0, is_held]
        graph = Additions(flat._replace(ops=ops, operands=operands, numbers=numbers))
        table = graph.table(np.array(allowed, float))
        for node, place in zip(inputs.tolist(), places[flat.numbers[inputs].astype(int)].tolist()):
            if allowed:
                graph.replace(node, Op.GATHER, graph.add(Op.INPUT, number=place), table)
            else:
                graph.replace(node, Op.INPUT, number=place)
        return assemble_flat(graph.finish(flat.outputs.tolist()))
