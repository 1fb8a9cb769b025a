"""A slope for a goal that is level almost everywhere, as the last finish or the number of bins in use is.

Most moves leave such a goal as it was. The slope rewards those that bring its next step down nearer.
"""

from sheetevolve.formulation.tabulating import MOST_NODES, Parts
from sheetevolve.graph.editing import Additions
from sheetevolve.graph.flat import Flat
from sheetevolve.graph.primitives import Op

_FEWEST_ITEMS = 8
_TINY = 1e-300
"""Keeps a divisor above 0."""


def with_slope(flat: Flat) -> Flat:
    """The first output is a cost. One more is added, which a search may add to that."""
    graph, slopes = Additions(flat), list[int]()
    if len(flat.ops) <= MOST_NODES:
        parts = Parts(flat)
        terms = {x: weight for x, weight in parts.terms(int(flat.outputs[0])).items() if weight > 0}
        for x, weight in terms.items():
            if len(items := parts.items_of_a_max(x)) >= _FEWEST_ITEMS:
                slopes.append(graph.times(_root_mean_square(graph, items), weight))
        amounts = [(amount, weight) for x, weight in terms.items() if (amount := _amount_tested(parts, x)) is not None]
        if len(amounts) >= _FEWEST_ITEMS:
            slopes.append(_evenness(graph, amounts))
    return graph.finish([*flat.outputs, graph.total(slopes)])


def _root_mean_square(graph: Additions, items: list[int]) -> int:
    squares = graph.total([graph.add(Op.MULTIPLY, x, x) for x in items])
    return graph.add(Op.SQRT, graph.times(squares, 1 / len(items)))


def _amount_tested(parts: Parts, x: int) -> int | None:
    """The amount, if the node tests that it is above 0. COUNTIF first sets errors aside."""
    if parts.ops[x] == Op.SELECT:
        return _amount_tested(parts, parts.operands[x][1])
    if parts.ops[x] in (Op.LESS, Op.BELOW) and parts.ops[limit := parts.operands[x][0]] == Op.CONSTANT:
        return parts.operands[x][1] if parts.numbers[limit] == 0 else None
    return None


def _evenness(graph: Additions, amounts: list[tuple[int, float]]) -> int:
    """The square of their sum over the sum of their squares: how many equal amounts they are like."""
    whole = graph.total([x for x, _ in amounts])
    squares = graph.total([graph.add(Op.MULTIPLY, x, x) for x, _ in amounts])
    count = graph.add(
        Op.DIVIDE, graph.add(Op.MULTIPLY, whole, whole), graph.add(Op.MAX, squares, graph.constant(_TINY))
    )
    return graph.times(count, min(weight for _, weight in amounts))
