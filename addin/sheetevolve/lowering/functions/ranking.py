"""Order statistics and ranks."""

from collections.abc import Iterable
from itertools import chain

from sheetevolve.errors import CellError
from sheetevolve.graph.nodes import (
    ABSENT,
    ZERO,
    Items,
    Node,
    after,
    floor,
    least,
    list_operation,
    require,
    total,
    where,
)
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.functions.statistics import how_many
from sheetevolve.lowering.operands import Array, Operand
from sheetevolve.lowering.registry import Item, Numbers, Table, function, numbers_among, numbers_in
from sheetevolve.lowering.scalar import NUMBER, Scalar


class _Sample:
    def __init__(self, items: Iterable[Item]) -> None:
        items = list(items)
        self._entries = Items(where(counted, value, ABSENT) for value, counted in items)
        self.size = after(total(value * 0 for value, _ in items), how_many(items))

    @classmethod
    def of(cls, context: Context, values: Operand) -> "_Sample":
        if isinstance(values, Scalar):
            return cls(numbers_in(context, values))
        array = context.array(values)
        return array.remember("sample", lambda: cls(numbers_among(array)))

    def nth(self, place: Node) -> Node:
        """From 0."""
        return after(self.size, list_operation(Op.NTH, place, self._entries))

    def between(self, place: Node) -> Node:
        below = floor(place)
        low, high = self.nth(below), self.nth(least(below + 1, self.size - 1))
        return low + (high - low) * (place - below)


@function("SMALL")
def small(context: Context, values: Table, rank: Node) -> Node:
    sample = _Sample.of(context, values)
    return require(rank <= sample.size, sample.nth(floor(rank) - 1))


@function("LARGE")
def large(context: Context, values: Table, rank: Node) -> Node:
    sample = _Sample.of(context, values)
    return require(after(sample.size, rank >= 1), sample.nth(floor(sample.size - rank)))


@function("MEDIAN")
def median(*numbers: Numbers) -> Node:
    sample = _Sample(chain(*numbers))
    return sample.between((sample.size - 1) / 2)


@function("PERCENTILE", "PERCENTILE.INC")
def percentile(context: Context, values: Table, share: Node) -> Node:
    sample = _Sample.of(context, values)
    return require((share >= 0) & (share <= 1), sample.between((sample.size - 1) * share))


@function("PERCENTILE.EXC")
def exclusive_percentile(context: Context, values: Table, share: Node) -> Node:
    sample = _Sample.of(context, values)
    place = (sample.size + 1) * share - 1
    return require(place <= sample.size - 1, sample.between(place))


@function("QUARTILE", "QUARTILE.INC")
def quartile(context: Context, values: Table, quarter: Node) -> Node:
    return percentile(context, values, floor(quarter) / 4)


@function("QUARTILE.EXC")
def exclusive_quartile(context: Context, values: Table, quarter: Node) -> Node:
    return exclusive_percentile(context, values, floor(quarter) / 4)


def _ahead_and_level(x: Node, values: Array, ascending: Node) -> tuple[Node, Node]:
    def entries() -> tuple[Items, Items, Node]:
        items = [(item.data, item.holds(NUMBER)) for item in values.items if item.kinds & NUMBER]
        rising = Items(where(counts, value, ABSENT) for value, counts in items)
        return rising, Items(-item for item in rising.entries), total(counts for _, counts in items)

    rising, falling, size = values.remember("ranks", entries)
    below, above = list_operation(Op.COUNT_BELOW, x, rising), list_operation(Op.COUNT_BELOW, -x, falling)
    level = size - below - above
    return require(level, where(ascending, below, above), CellError.NA), level


@function("RANK", "RANK.EQ", evolving_size=True)
def rank_of(x: Node, values: Array, ascending: Node = ZERO) -> Node:
    return _ahead_and_level(x, values, ascending)[0] + 1


@function("RANK.AVG", evolving_size=True)
def average_rank(x: Node, values: Array, ascending: Node = ZERO) -> Node:
    ahead, level = _ahead_and_level(x, values, ascending)
    return ahead + (level + 1) / 2
