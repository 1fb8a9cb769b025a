"""What the graph proves about a model: that it is linear, smooth, or a sum of squares.

Overflow is set aside here, so IFERROR around a linear formula is still linear.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sheetevolve.graph.nodes import ZERO, Items, Node, failed, is_mark, make, post_order, where
from sheetevolve.graph.primitives import Op

_SUMS = {Op.ADD: 1.0, Op.FINAL_ADD: 1.0, Op.SUBTRACT: -1.0, Op.FINAL_SUBTRACT: -1.0}
_AFFINE = frozenset({*_SUMS, Op.MULTIPLY, Op.DIVIDE, Op.INPUT, Op.CONSTANT})
_ERROR_TESTS = frozenset({Op.FAILED, Op.AFTER})
_NEVER_FAIL = frozenset(
    {*_SUMS, Op.MULTIPLY, Op.MIN, Op.MAX, Op.ABS, Op.FLOOR, Op.INT, Op.EXP, Op.SIN, Op.COS, Op.TANH}
)
_NEVER_FAIL |= {Op.BELOW, Op.SAME, Op.LESS, Op.EQUAL, Op.SELECT, Op.AFTER}
_KINKED = frozenset({Op.MIN, Op.MAX, Op.ABS, Op.FLOOR, Op.INT, Op.GATHER, Op.FIND, Op.BISECT, Op.NTH})
_KINKED |= {Op.BELOW, Op.SAME, Op.LESS, Op.EQUAL, Op.FAILED, Op.GCD, Op.COUNT_BELOW, Op.SPAN_SUM, Op.SPAN_MAX}
_KINKED |= {Op.SPAN_FIRST}


class Affine(NamedTuple):
    terms: dict[int, float]
    """Input column to coefficient."""
    constant: float


class Shape:
    def __init__(self, outputs: Sequence[Node]) -> None:
        self._plain: dict[Node, Node] = {}
        sure: set[Node] = set()
        for x in post_order(outputs):
            plain = self._plain[x] = self._simplified(x, sure) if x.args else x
            if plain.safe or (_keeps_numbers(plain) and sure.issuperset(plain.args)):
                sure.add(plain)
        self._outputs = [self._plain[x] for x in outputs]

    def _simplified(self, x: Node, sure: set[Node]) -> Node:
        """Without the tests for errors that cannot happen."""
        args = (*map(self._plain.__getitem__, x.args),)
        if args == x.args and x.op not in _ERROR_TESTS:
            return x
        if x.op is Op.FAILED:
            return ZERO if args[0] in sure else failed(args[0])
        if x.op is Op.AFTER and (args[0] in sure and not is_mark(x)):
            return args[1]
        if args == x.args:
            return x
        if x.op is Op.LIST:
            return Items(args)
        if x.op is Op.SELECT:
            return where(*args)
        return Node(x.op, args, x.value, x.safe) if x.op >= Op.GATHER else make(x.op, *args, value=x.value)

    def affine(self) -> list[Affine | None]:
        """Each output as a sum of inputs times constants, or None."""
        order = list(post_order(self._outputs, skip=lambda x: x.op not in _AFFINE))
        uses = Counter(arg for x in order for arg in x.args) + Counter(self._outputs)
        forms: dict[Node, Affine | None] = {}

        def take(x: Node) -> Affine | None:
            """The last reader gets the terms themselves, so that a long sum is not copied at each step."""
            uses[x] -= 1
            form = forms.get(x) if uses[x] else forms.pop(x, None)
            return Affine(dict(form.terms), form.constant) if form and uses[x] else form

        for x in order:
            forms[x] = _combine(x, [take(arg) for arg in x.args])
        found = [take(x) for x in self._outputs]
        return [form and Affine({j: c for j, c in form.terms.items() if c}, form.constant) for form in found]

    def smooth(self, whole_inputs: Sequence[bool]) -> bool:
        """Whether no kink or jump depends on a real input. Tests that only guard against errors are none."""
        real: set[Node] = set()
        kinked: set[Node] = set()
        after, select, gene = Op.AFTER, Op.SELECT, Op.INPUT  # an enum's members are slow to look up
        for x in post_order(self._outputs):
            guard = x.op is after or (x.op is select and x.args[2].constant and not x.args[2].safe)
            if not kinked.isdisjoint(args := x.args[guard:]):
                kinked.add(x)
            elif (x.op is gene and not whole_inputs[int(x.value)]) or not real.isdisjoint(args):
                real.add(x)
                if x.op in _KINKED or (x.op is select and not guard and x.args[0] in real):
                    kinked.add(x)
        return kinked.isdisjoint(self._outputs)

    def squares(self, output: int) -> tuple[list[Node], bool] | None:
        """Residuals whose squares have their least sum where this output is least; and if it is that sum."""
        top, itself = self._outputs[output], True
        while top.op is Op.SQRT or (
            top.op is Op.MULTIPLY and top.args[0].op is Op.SQRT and (top.args[1].number or 0) > 0
        ):
            top, itself = top.args[0], False
        residuals: list[Node] = []
        stack = [(top, 1.0)]
        for _ in range(1_000_000):
            if not stack:
                return (residuals, itself) if residuals else None
            x, weight = stack.pop()
            a, b = (*x.args, x, x)[:2]
            a, b = (b, a) if x.op is Op.MULTIPLY and a.constant else (a, b)
            if x.op in (Op.ADD, Op.FINAL_ADD):
                stack += (a, weight), (b, weight)
            elif x.op is Op.MULTIPLY and a is b:
                residuals.append(a * weight**0.5)
            elif x.op in (Op.MULTIPLY, Op.DIVIDE) and (b.number or 0) > 0:
                stack.append((a, weight * b.value if x.op is Op.MULTIPLY else weight / b.value))
            elif x.number is None:
                break
            elif x.value:
                itself = False
        return None


def _keeps_numbers(x: Node) -> bool:
    return x.op in _NEVER_FAIL or (x.op is Op.DIVIDE and bool(x.args[1].number))


def _combine(x: Node, parts: list[Affine | None]) -> Affine | None:
    if x.op is Op.INPUT:
        return Affine({int(x.value): 1.0}, 0.0)
    if x.op is Op.CONSTANT:
        return Affine({}, x.value) if x.safe else None
    a, b = (*parts, None)[:2] if parts else (None, None)
    if a is None or b is None:
        return None
    if x.op in _SUMS:
        if len(a.terms) < len(b.terms) and _SUMS[x.op] > 0:
            a, b = b, a
        for column, coefficient in b.terms.items():
            a.terms[column] = a.terms.get(column, 0.0) + _SUMS[x.op] * coefficient
        return Affine(a.terms, a.constant + _SUMS[x.op] * b.constant)
    if x.op is Op.MULTIPLY and not a.terms:
        a, b = b, a
    if b.terms or not (x.op is Op.MULTIPLY or (x.op is Op.DIVIDE and b.constant)):
        return None
    factor = b.constant if x.op is Op.MULTIPLY else 1 / b.constant
    return Affine({column: c * factor for column, c in a.terms.items()}, a.constant * factor)
