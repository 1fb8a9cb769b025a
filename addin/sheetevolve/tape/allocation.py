"""From a flat graph to instructions: fuse pairs of operations, then hand out registers."""

import numpy as np

from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.flat import Indices
from sheetevolve.graph.simplifying import NONE
from sheetevolve.graph.tallies import MOST_KEYS
from sheetevolve.jit import jit
from sheetevolve.tape.kernel import Instruction

_RESIDENT_CONSTANTS = 12
"""So many keep a register. The others are filled in afresh at each use, which is cheaper than a cache miss."""


@jit(_nrt=False)
def _is_number(ops: Indices, numbers: Floats, x: int) -> bool:
    return bool(ops[x] == Instruction.CONSTANT and numbers[x] == numbers[x])


@jit()
def _count_uses(ops: Indices, operands: Indices, entries: Indices, outputs: Indices) -> Indices:
    uses = np.zeros(len(ops), np.int32)
    for x in outputs:
        uses[x] += 1
    for x in range(len(ops) - 1, -1, -1):
        if uses[x] and ops[x] != Instruction.LIST:
            for side in range(3):
                if operands[x, side] != NONE:
                    uses[operands[x, side]] += 1
        elif uses[x] and not operands[x, 2]:
            for place in range(operands[x, 0], operands[x, 0] + operands[x, 1]):
                uses[entries[place]] += ops[entries[place]] != Instruction.CONSTANT
    return uses


@jit()
def _fuse(ops: Indices, operands: Indices, numbers: Floats, uses: Indices) -> None:
    """Moves constants into their instructions, and a product into the sum that alone reads it."""
    for x in range(len(ops)):
        op, a, b, c = ops[x], operands[x, 0], operands[x, 1], operands[x, 2]
        if op == Instruction.GATHER and operands[b, 2]:
            op = Instruction.LOOK_UP.value
        elif op == Instruction.POWER and _is_number(ops, numbers, a):
            op, numbers[x], a, b, c = Instruction.K_POWER.value, numbers[a], b, c, NONE
        elif Instruction.ADD <= op <= Instruction.DIVIDE:
            if op == Instruction.ADD and _is_number(ops, numbers, a):
                a, b = b, a
            if _is_number(ops, numbers, b):
                numbers[x], b = -numbers[b] if op == Instruction.SUBTRACT else numbers[b], NONE
                op = (
                    Instruction.MULTIPLY_K.value
                    if op == Instruction.MULTIPLY
                    else Instruction.DIVIDE_K.value
                    if op == Instruction.DIVIDE
                    else Instruction.ADD_K.value
                )
            elif op == Instruction.SUBTRACT and _is_number(ops, numbers, a):
                op, numbers[x], a, b = Instruction.K_SUBTRACT.value, numbers[a], b, NONE
            elif op == Instruction.ADD:
                for product, rest in ((b, a), (a, b)):
                    if uses[product] == 1 and ops[product] == Instruction.MULTIPLY:
                        op, a, b, c = Instruction.MULTIPLY_ADD.value, operands[product, 0], operands[product, 1], rest
                        break
                    if uses[product] == 1 and ops[product] == Instruction.MULTIPLY_K:
                        op, numbers[x], a, b = (
                            Instruction.MULTIPLY_K_ADD.value,
                            numbers[product],
                            operands[product, 0],
                            rest,
                        )
                        break
        ops[x], operands[x, 0], operands[x, 1], operands[x, 2] = op, a, b, c


@jit()
def _place_tallies(ops: Indices, numbers: Floats, uses: Indices) -> int:
    """Each tally's table takes the first registers, for good. Returns how many that is in all."""
    sizes, firsts, taken = {0: 0}, {0: 0}, 0
    steps = [x for x in range(len(ops)) if uses[x] and Instruction.NEW_TALLY <= ops[x] <= Instruction.TALLY_READ]
    for x in steps:
        tally, largest_key = divmod(int(numbers[x]), MOST_KEYS)
        sizes[tally] = max(sizes.get(tally, 0), largest_key + 1)
    for x in steps:
        tally = int(numbers[x]) // MOST_KEYS
        if tally not in firsts:
            firsts[tally] = taken
            taken += sizes[tally] + 1  # one more, for the keys that match nothing
        numbers[x] = firsts[tally] * 2 * MOST_KEYS + sizes[tally]
    return taken


@jit(
    "Tuple((i4[:, ::1], f8[::1], i4[::1], f8[::1], i8))(i4[::1], i4[:, ::1], f8[::1], i4[::1], f8[::1], i4[::1])",
)
def allocate(
    ops: Indices, old_operands: Indices, old_numbers: Floats, entries: Indices, tables: Floats, outputs: Indices
) -> tuple[Indices, Floats, Indices, Floats, int]:
    """The arguments are those of `Flat`, with instructions for operations. It returns those of `Tape`."""
    count, operands, numbers = len(ops), old_operands.copy(), old_numbers.copy()
    _fuse(ops, operands, numbers, _count_uses(ops, operands, entries, outputs))
    uses = _count_uses(ops, operands, entries, outputs)
    registers = _place_tallies(ops, numbers, uses)
    constants = np.flatnonzero((ops == Instruction.CONSTANT.value) & (uses > 1))
    is_resident = np.zeros(count, np.bool_)
    for _ in range(min(_RESIDENT_CONSTANTS, len(constants))):
        is_resident[constants[np.argmax(uses[constants] * ~is_resident[constants])]] = True
    first_output, next_output = np.full(count, NONE, np.int32), np.empty(len(outputs), np.int32)
    for column in range(len(outputs) - 1, -1, -1):
        next_output[column], first_output[outputs[column]] = first_output[outputs[column]], column

    room = len(outputs) + 1
    for x in range(count):
        room += uses[x] if ops[x] == Instruction.CONSTANT else uses[x] > 0
    code, own, steps = np.zeros((room, 5), np.int32), np.zeros(room), 0
    lists, table = np.empty(len(entries), np.int32), np.concatenate((tables, np.empty(len(entries))))
    table_size = len(tables)
    register, free, spare = np.full(count, NONE, np.int32), np.empty(count + 4, np.int32), 0
    touched = np.empty(4, np.int32)  # an instruction's operands, and then its target
    reads = touched[:3]
    for x in range(count):
        op, column = ops[x], first_output[x]
        if op == Instruction.LIST and uses[x] and not operands[x, 2]:
            for place in range(operands[x, 0], operands[x, 0] + operands[x, 1]):
                lists[place] = register[entries[place]]
                if ops[entries[place]] == Instruction.CONSTANT:
                    lists[place], table[table_size] = ~table_size, numbers[entries[place]]
                    table_size += 1
        is_computed = uses[x] > 0 and op != Instruction.LIST and op != Instruction.CONSTANT
        # First the node itself, and then an OUTPUT for each result that it is.
        while is_computed or column != NONE:
            for side in range(3):
                touched[side] = operands[x, side] if is_computed else NONE if side else x
            touched[3] = x if is_computed else NONE
            for y in touched:
                if y != NONE and register[y] == NONE and ops[y] != Instruction.LIST:
                    if not spare:
                        free[0], spare, registers = registers, 1, registers + 1
                    spare -= 1
                    register[y] = free[spare]
                    if ops[y] == Instruction.CONSTANT:
                        code[steps, 0], code[steps, 1], own[steps] = Instruction.CONSTANT.value, register[y], numbers[y]
                        steps += 1
            code[steps, 0], code[steps, 1] = (
                op if is_computed else Instruction.OUTPUT.value,
                register[x] if is_computed else column,
            )
            own[steps] = numbers[x]
            for side, y in enumerate(reads):
                if y != NONE and ops[y] == Instruction.LIST:
                    code[steps, 3], code[steps, 4], own[steps] = operands[y, 0], operands[y, 1], operands[y, 2]
                elif y != NONE:
                    code[steps, 2 + side] = register[y]
            if is_computed and op == Instruction.INPUT:
                code[steps, 2] = int(numbers[x])
            steps += 1
            for y in reads:
                if y == NONE:
                    continue
                uses[y] -= 1
                if ops[y] == Instruction.LIST:
                    for place in range(
                        operands[y, 0], operands[y, 0] + operands[y, 1] * (not uses[y] and not operands[y, 2])
                    ):
                        item = entries[place]
                        if ops[item] != Instruction.CONSTANT:
                            uses[item] -= 1
                            if not uses[item]:
                                free[spare], spare = register[item], spare + 1
                elif register[y] != NONE and (not uses[y] or (ops[y] == Instruction.CONSTANT and not is_resident[y])):
                    free[spare], spare, register[y] = register[y], spare + 1, NONE
            column, is_computed = column if is_computed else next_output[column], False
    # A table is a list too: the entries that point to its numbers come last.
    lists = np.concatenate((lists, ~np.arange(table_size).astype(np.int32)))
    return code[:steps], own[:steps], lists, table[:table_size], registers
