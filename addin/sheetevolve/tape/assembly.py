"""A graph as a tape that scores many candidates at once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import numpy as np

from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.flat import Flat, Indices, flatten
from sheetevolve.graph.nodes import Node
from sheetevolve.graph.primitives import PRIMITIVES, Op
from sheetevolve.tape.allocation import allocate
from sheetevolve.tape.kernel import Instruction, run

_WIDEST, _NARROWEST = 256, 32
_FIRST_CACHE, _SECOND_CACHE = 32_000, 512_000  # bytes of registers that stay in L1 and L2
_WORTH_A_THREAD = 1_500_000  # instructions times candidates: about 0.15 ms, several times the hand-over
INSTRUCTIONS = {op: Instruction[op.name] for op in Op if op.name in Instruction.__members__}


@dataclass(frozen=True)
class Tape:
    code: Indices
    numbers: Floats
    lists: Indices
    table: Floats
    registers: int
    outputs: int
    work: int
    """Roughly what a candidate costs, in vectorised additions of about 0.1 ns."""

    @property
    def width(self) -> int:
        """Candidates in a block: many to spread the cost of dispatch, few enough to stay in cache."""
        if self.registers * _WIDEST * 8 <= _FIRST_CACHE:
            return _WIDEST
        return max(_NARROWEST, min(_WIDEST // 2, _SECOND_CACHE // (8 * self.registers) // 32 * 32))

    @property
    def program(self) -> tuple[Indices, Floats, Indices, Floats, int]:
        """The kernel's first arguments."""
        return self.code, self.numbers, self.lists, self.table, self.registers

    def __call__(self, candidates: Floats, threads: int = 1) -> Floats:
        """(n, inputs) finite numbers, C-ordered, to (n, outputs); NaN where an output is an error."""
        results = np.empty((len(candidates), self.outputs))
        width = min(self.width, -(-len(candidates) // 8) * 8 if len(candidates) > 1 else 1)
        program = *self.program, width
        threads = min(threads, len(candidates) * len(self.code) // _WORTH_A_THREAD)
        if threads <= 1:
            run(*program, candidates, results)
            return results
        share = -(-len(candidates) // (threads * 8)) * 8
        others = [
            _pool().submit(run, *program, candidates[first : first + share], results[first : first + share])
            for first in range(share, len(candidates), share)
        ]
        run(*program, candidates[:share], results[:share])
        for other in others:
            other.result()
        return results


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(64, "mirror")


def assemble(outputs: Sequence[Node]) -> Tape:
    """An output that is a column gives one result for each of its rows."""
    return assemble_flat(flatten(outputs))


def assemble_flat(flat: Flat) -> Tape:
    instructions = np.array([INSTRUCTIONS.get(op, 0) for op in (None, *Op)], np.int32)  # type: ignore[arg-type]
    code, numbers, lists, table, registers = allocate(instructions[flat.ops], *flat[1:])
    return Tape(code, numbers, lists, table, registers, len(flat.outputs), _work(flat))


_COSTS = np.array([0, *(0 if op is Op.CONSTANT else PRIMITIVES[op].cost for op in Op)])
_SCAN_A_LIST = [op for op in Op if PRIMITIVES[op].takes_list and not PRIMITIVES[op].picks]


def _work(flat: Flat) -> int:
    scans = np.flatnonzero(np.isin(flat.ops, _SCAN_A_LIST))
    _, lengths, is_table = flat.operands[flat.operands[scans, 1]].T
    lengths = np.where((flat.ops[scans] == Op.BISECT) & (is_table == 1), np.log2(lengths + 1) * 2, lengths)
    plain = np.bincount(flat.ops, minlength=len(_COSTS)) @ _COSTS
    return int(plain + _COSTS[flat.ops[scans]] @ lengths + _COSTS[Op.INPUT] * len(flat.outputs))
