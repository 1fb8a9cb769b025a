"""A tape as text, one instruction to a line."""

from collections.abc import Sequence

from sheetevolve.graph.primitives import PRIMITIVES
from sheetevolve.tape.assembly import INSTRUCTIONS, Tape
from sheetevolve.tape.kernel import Instruction

_FORMS = {
    Instruction.CONSTANT: "{k}",
    Instruction.ADD: "{a} + {b}",
    Instruction.SUBTRACT: "{a} - {b}",
    Instruction.MULTIPLY: "{a} * {b}",
    Instruction.DIVIDE: "{a} / {b}",
    Instruction.POWER: "{a} ^ {b}",
    Instruction.ADD_K: "{a} + {k}",
    Instruction.K_SUBTRACT: "{k} - {a}",
    Instruction.MULTIPLY_K: "{a} * {k}",
    Instruction.DIVIDE_K: "{a} / {k}",
    Instruction.K_POWER: "{k} ^ {a}",
    Instruction.MULTIPLY_ADD: "{a} * {b} + {c}",
    Instruction.MULTIPLY_K_ADD: "{a} * {k} + {b}",
    Instruction.LOOK_UP: "GATHER({a}, a list of {count})",
}
for _op, _instruction in INSTRUCTIONS.items():
    _operands = ("{a}", "a list of {count}") if PRIMITIVES[_op].takes_list else ("{a}", "{b}", "{c}")
    _FORMS.setdefault(_instruction, f"{_op.name}({', '.join(_operands[: PRIMITIVES[_op].arity])})")


def listing(tape: Tape, inputs: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """`inputs` and `outputs` are their names. Registers are r0, r1 and so on."""
    lines = []
    for (op, target, a, b, c), k in zip(tape.code.tolist(), tape.numbers.tolist()):
        if op == Instruction.OUTPUT:
            lines.append(f"{outputs[target]} = r{a}")
        elif op == Instruction.INPUT:
            lines.append(f"r{target} = {inputs[a]}")
        else:
            lines.append(f"r{target} = " + _FORMS[op].format(a=f"r{a}", b=f"r{b}", c=f"r{c}", k=f"{k:.15g}", count=c))
    return lines
