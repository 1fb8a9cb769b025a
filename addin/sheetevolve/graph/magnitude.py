"""How large the terms are that a value is made of. A tolerance or a rounding error is a share of that.

1,000,000 - 999,999 is 1, but its magnitude is 1,000,000. Only the largest term counts, and not their sum,
so that the measure does not grow along a chain of formulas.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from sheetevolve.graph.columns import running
from sheetevolve.graph.nodes import Items, Node, Shaped, failed, gather, greatest, least, total, where
from sheetevolve.graph.primitives import PRIMITIVES, Op, Whole
from sheetevolve.graph.rewriting import rewrite
from sheetevolve.graph.special import sqrt

_SIGNS = {Op.ADD: 1.0, Op.FINAL_ADD: 1.0, Op.SUBTRACT: -1.0, Op.FINAL_SUBTRACT: -1.0}
_OWN_SIZE = frozenset(op for op, primitive in PRIMITIVES.items() if primitive.whole is Whole.ALWAYS) | {Op.TALLY_READ}
_STEEPEST_ROOT = 1e3
_NODES_NEAR_THE_TOP = 200


def magnitudes(roots: Sequence[Node], of_input: Callable[[Node], Node], through_divisors: bool = False) -> list[Node]:
    """With `through_divisors`, a small divisor of large terms magnifies the result, as it does its rounding error."""

    def shortcut(x: Node) -> Node | None:
        if x.op is Op.INPUT:
            return of_input(x)
        if isinstance(x, Items):
            return None if x.table is None else x if (x.table >= 0).all() else Items(map(abs, x.entries))
        return abs(x) if x.fixed or not x.args or x.op in _OWN_SIZE else None

    sizes = rewrite(roots, lambda x, sizes: _from_operands(x, sizes, through_divisors), shortcut)
    return [where(failed(size), abs(x), size) for x, size in zip(roots, sizes)]


def _from_operands(x: Node, sizes: tuple[Node, ...], through_divisors: bool) -> Node:
    first, last = sizes[0], sizes[-1]
    if x.op is Op.LIST:
        return Items(sizes)
    if isinstance(x, Shaped):
        if x.op is Op.RUNNING:
            return running(Op.MAX, first, x.rows) if x.shape[0] == Op.ADD else abs(x)
        if x.op is Op.SCAN:  # a row reads only the value of the row above, but all earlier terms went into that
            return running(Op.MAX, sizes[x.shape[1]], x.rows)
        return x.rebuilt(sizes)
    if x.op in _SIGNS:
        return greatest(first, last)
    if x.op is Op.MULTIPLY:
        a, b = x.args
        return first * last if a.fixed or b.fixed else greatest(first * abs(b), abs(a) * last)
    if x.op is Op.DIVIDE:
        return (greatest(first, abs(x) * last) if through_divisors else first) / abs(x.args[1])
    if x.op in (Op.MIN, Op.MAX):
        return where(x.equals(x.args[0]), first, last)
    if x.op in (Op.ABS, Op.AFTER):
        return last
    if x.op is Op.SELECT:
        return where(x.args[0], sizes[1], last)
    if x.op is Op.GATHER and isinstance(last, Items):
        return gather(x.args[0], last)
    if x.op is Op.SQRT:
        return where(x, least(first / x, sqrt(first) * _STEEPEST_ROOT), 0)
    if x.op in (Op.EXP, Op.POWER):
        return abs(x)
    # Other functions pass through 0 with a slope near 1, as SIN and LN do.
    return reduce(greatest, (least(size, 1) for size in sizes if not isinstance(size, Items)), abs(x))


def without_constant(top: Node) -> tuple[Node, float]:
    """A sum as its varying part and its constant part. A large constant would hide small changes in the rest."""
    terms, constant, waiting = [], 0.0, [(top, 1.0)]
    for count, (x, weight) in enumerate(waiting):
        factor = next((arg for arg in x.args if arg.number), None) if x.op is Op.MULTIPLY else None
        if x.number is not None:
            constant += weight * x.number
        elif count < _NODES_NEAR_THE_TOP and x.op in _SIGNS:
            waiting += (x.args[0], weight), (x.args[1], weight * _SIGNS[x.op])
        elif count < _NODES_NEAR_THE_TOP and factor is not None:
            waiting.append((x.args[x.args[0] is factor], weight * factor.value))
        elif count < _NODES_NEAR_THE_TOP and x.op is Op.DIVIDE and x.args[1].number:
            waiting.append((x.args[0], weight / x.args[1].value))
        else:
            terms.append(x * weight)
    return (total(terms), constant) if constant and terms else (top, 0.0)
