"""Graph to tape, in three passes: merge common subexpressions, fuse pairs of operations, hand out registers."""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np

from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.nodes import Items, Node, post_order
from sheetevolve.graph.primitives import Op
from sheetevolve.tape.kernel import Indices, Instruction, run

_WIDEST, _NARROWEST = 256, 32
_FIRST_CACHE, _SECOND_CACHE = 32_000, 512_000  # bytes of registers that stay in L1 and L2
_RESIDENT_CONSTANTS = 12
_WORTH_A_THREAD = 1_500_000  # instructions times candidates: about 0.15 ms, several times the hand-over
_CONSTANT, _INPUT, _OUTPUT, _LIST = (
    Instruction.CONSTANT,
    Instruction.INPUT,
    Instruction.OUTPUT,
    Instruction.LIST,
)  # an enum's members are slow to look up
INSTRUCTIONS = {op: Instruction[op.name] for op in Op}


@dataclass(frozen=True)
class Tape:
    code: Indices
    numbers: Floats
    lists: Indices
    table: Floats
    registers: int
    outputs: int

    @property
    def width(self) -> int:
        """Candidates in a block: many to spread the cost of dispatch, few enough to stay in cache."""
        if self.registers * _WIDEST * 8 <= _FIRST_CACHE:
            return _WIDEST
        return max(_NARROWEST, min(_WIDEST // 2, _SECOND_CACHE // (8 * self.registers) // 32 * 32))

    @property
    def work(self) -> int:
        """Roughly what a candidate costs, in vectorised instructions of about 0.1 ns."""
        ops = self.code[:, 0]
        library = (ops >= Instruction.EXP) & (ops <= Instruction.GATHER) | (ops == Instruction.POWER)
        scans = self.code[(ops >= Instruction.FIND) & (ops <= Instruction.IRR), 4]
        passes = self.code[(ops >= Instruction.COUNT_BELOW) & (ops <= Instruction.SPAN_FIRST), 4]
        scalar = np.isin(ops, _SCALAR_OPS).sum() + scans.sum()
        return int(len(ops) + 40 * library.sum() + 8 * scalar + 2 * passes.sum())

    def __call__(self, candidates: Floats, threads: int = 1) -> Floats:
        """(n, inputs) finite numbers, C-ordered, to (n, outputs); NaN where an output is an error."""
        results = np.empty((len(candidates), self.outputs))
        width = min(self.width, max(8, -(-len(candidates) // 8) * 8))
        program = self.code, self.numbers, self.lists, self.table, self.registers, width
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


_SCALAR_OPS = [Instruction.INPUT, Instruction.OUTPUT, Instruction.LOOK_UP]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(64, "mirror")


_Step = tuple[Instruction, tuple[int, ...], float]
"""The operation, the places of the earlier steps that it reads, and its own number. Plain, as there are millions."""


def assemble(outputs: Sequence[Node]) -> Tape:
    steps = _distinct_steps(outputs)
    _fuse(steps)
    return _Allocator(steps).tape(len(outputs))


def _distinct_steps(outputs: Sequence[Node]) -> list[_Step]:
    """One step for each distinct computation, depth first so that few values are live at once."""
    marks = [Node(Op.OUTPUT, (output,), column, True) for column, output in enumerate(outputs)]
    places: dict[Node, int] = {}
    steps: dict[_Step, int] = {}
    place_of = places.__getitem__
    for item in post_order(marks):
        number = item.value if item.value == item.value else math.nan  # one NaN object, which keys compare
        if isinstance(item, Items):
            number = item.table is not None
        places[item] = steps.setdefault((INSTRUCTIONS[item.op], (*map(place_of, item.args),), number), len(steps))
    return list(steps)


def _fuse(steps: list[_Step]) -> None:
    """Moves constants into their instructions, and a product into the sum that alone reads it."""
    uses = Counter(chain.from_iterable([operands for _, operands, _ in steps]))
    known = {i: number for i, (op, _, number) in enumerate(steps) if op is _CONSTANT and number == number}
    for place, (op, operands, _) in enumerate(steps):
        if op is Instruction.GATHER and steps[operands[1]][2]:
            steps[place] = Instruction.LOOK_UP, operands, 0.0
        if op not in _FUSABLE:
            continue
        a, b = operands[:2]
        if a in known and op in (Instruction.ADD, Instruction.MULTIPLY):
            a, b = b, a
        if b in known and op is not Instruction.POWER:
            fused = (
                Instruction.MULTIPLY_K
                if op is Instruction.MULTIPLY
                else Instruction.DIVIDE_K
                if op is Instruction.DIVIDE
                else Instruction.ADD_K
            )
            steps[place] = fused, (a,), -known[b] if op is Instruction.SUBTRACT else known[b]
        elif a in known and op in (Instruction.SUBTRACT, Instruction.POWER):
            steps[place] = (
                Instruction.K_POWER if op is Instruction.POWER else Instruction.K_SUBTRACT,
                operands[1:],
                known[a],
            )
        elif op is Instruction.ADD:
            for product, rest in ((b, a), (a, b)):
                inner, factors, number = steps[product]
                if inner in _WITH_ADDITION and uses[product] == 1:
                    steps[place] = _WITH_ADDITION[inner], (*factors, rest), number
                    break


_FUSABLE = frozenset(
    {Instruction.ADD, Instruction.SUBTRACT, Instruction.MULTIPLY, Instruction.DIVIDE, Instruction.POWER}
)
_WITH_ADDITION = {Instruction.MULTIPLY: Instruction.MULTIPLY_ADD, Instruction.MULTIPLY_K: Instruction.MULTIPLY_K_ADD}


class _Allocator:
    def __init__(self, steps: list[_Step]) -> None:
        self.steps = steps
        self.uses = [0] * len(steps)
        constants: Counter[int] = Counter()
        for place in reversed(range(len(steps))):
            op, operands, _ = steps[place]
            if self.uses[place] or op is _OUTPUT:
                for operand in operands:
                    self.uses[operand] += 1
                    if steps[operand][0] is _CONSTANT and op is not _LIST:
                        constants[operand] += 1
        # Other constants are filled in afresh at each use, which is cheaper than a cache miss.
        self.resident = {place for place, _ in constants.most_common(_RESIDENT_CONSTANTS)}
        self.register_of: dict[int, int] = {}
        self.free: list[int] = []
        self.registers = 0
        self.code: list[int] = []
        self.numbers: list[float] = []
        self.lists: list[int] = []
        self.table: list[float] = []
        self.list_starts: dict[tuple[int, bool], int] = {}

    def tape(self, outputs: int) -> Tape:
        for place, (op, operands, number) in enumerate(self.steps):
            if op is _OUTPUT or (self.uses[place] and op is not _CONSTANT and op is not _LIST):
                self._emit_step(place, op, operands, number)
        code = np.array(self.code, np.int32).reshape(-1, 5)
        lists = np.array(self.lists, np.int32)
        return Tape(code, np.array(self.numbers, float), lists, np.array(self.table, float), self.registers, outputs)

    def _emit_step(self, place: int, op: Instruction, operands: tuple[int, ...], number: float) -> None:
        if op is _INPUT:
            fields = [int(number)]
        elif operands and self.steps[operands[-1]][0] is _LIST:
            _, items, all_constant = self.steps[operands[1]]
            number = float(all_constant and op in (Instruction.LOOK_UP, Instruction.FIND, Instruction.BISECT))
            fields = [
                self._load(operands[0]),
                self._list_start(operands[1], bool(number)),
                len(items),
            ]
        else:
            fields = [self._load(operand) for operand in operands]
        self._emit(op, int(number) if op is _OUTPUT else self._take(place), fields, number)
        for operand in operands:
            self._release(operand)

    def _emit(self, op: Instruction, target: int, fields: list[int], number: float) -> None:
        self.code += (op, target, *fields, 0, 0, 0)[:5]
        self.numbers.append(number)

    def _take(self, place: int) -> int:
        if not self.free:
            self.free.append(self.registers)
            self.registers += 1
        return self.register_of.setdefault(place, self.free.pop())

    def _load(self, place: int) -> int:
        if place not in self.register_of:
            self._emit(_CONSTANT, self._take(place), [], self.steps[place][2])
        return self.register_of[place]

    def _release(self, place: int) -> None:
        left = self.uses[place] = self.uses[place] - 1
        op, operands, _ = self.steps[place]
        if op is _LIST and not left:
            for operand in operands:
                self._release(operand)
        passing = op is _CONSTANT and place not in self.resident
        if (passing or not left) and place in self.register_of:
            self.free.append(self.register_of.pop(place))

    def _list_start(self, place: int, in_table: bool) -> int:
        if (place, in_table) not in self.list_starts:
            self.list_starts[place, in_table] = len(self.table if in_table else self.lists)
            for operand in self.steps[place][1]:
                op, _, number = self.steps[operand]
                if not in_table:
                    self.lists.append(~len(self.table) if op is _CONSTANT else self.register_of[operand])
                if op is _CONSTANT:
                    self.table.append(number)
            self.table.append(math.nan)  # LOOK_UP reads this for a position outside the list
        return self.list_starts[place, in_table]
