"""Ranges that grow by a row as a formula is filled down, such as B$2:B9. Each row adds to the work of the last."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

from sheetevolve.formula.syntax import Expression, Reference
from sheetevolve.graph.intervals import interval, is_whole
from sheetevolve.graph.nodes import Node, node
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.tallies import MOST_KEYS, Tally
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.operands import Operand
from sheetevolve.lowering.scalar import BLANK, NUMBER, TEXT, Scalar, by_text, plain_number
from sheetevolve.workbook.address import Area, Cell

T = TypeVar("T")

_LABEL = re.compile(r"(?!(?:true|false)$)[^\W\d][^*?~]*", re.IGNORECASE)
"""Text that, as a criterion, matches just itself."""
_NO_KEY = node(-1)


def growing_columns(first: Expression, operands: Sequence[Operand]) -> list[Area]:
    """The operands, if they are single columns of one height, and the first was written to grow."""
    areas = [x for x in operands if isinstance(x, Area) and x.width == 1]
    grows = isinstance(first, Reference) and first.fixed[0] and not first.fixed[2]
    return areas if grows and len(areas) == len(operands) and len({x.height for x in areas}) == 1 else []


def _row(context: Context, areas: Sequence[Area], row: int) -> list[Scalar]:
    return [context.cells.cell(Cell(area.sheet, area.top + row, area.left)) for area in areas]


def accumulated(
    context: Context, key: Hashable, areas: Sequence[Area], start: T, step: Callable[[T, Sequence[Scalar]], T]
) -> T:
    """`step` over the rows from the top. Formulas with the same key and first row share the steps."""
    states = cast(list[T], context.cells.memo.setdefault((key, *(area.first for area in areas)), [start]))
    while len(states) <= areas[0].height:
        states.append(step(states[-1], _row(context, areas, len(states) - 1)))
    return states[areas[0].height]


@dataclass
class _ByKey:
    tally: Tally
    kind: int
    rows: int = 0
    slots: dict[str, int] = field(default_factory=dict)

    def slot(self, key: Scalar) -> tuple[Node, int] | None:
        """The key's place in the tally, and the largest that this can be. None if it has no sure place."""
        if key.kinds == self.kind == NUMBER:
            low, high = interval(key.data)
            return (key.data, int(high)) if 0 <= low <= high < MOST_KEYS and is_whole(key.data) else None
        if key.kinds == self.kind == TEXT and all(map(_LABEL.fullmatch, key.texts)):
            found = by_text(key, lambda text: self.slots.setdefault(text.lower(), len(self.slots)), key.data)
            return (found, len(self.slots)) if len(self.slots) < MOST_KEYS else None
        is_heading = key.constant and key.kinds == TEXT != self.kind and plain_number(key.texts[0]) is None
        return (_NO_KEY, 0) if is_heading or key.kinds == BLANK else None


def tallied(
    context: Context, areas: Sequence[Area], wanted: Scalar, op: Op, start: float, entry: Callable[[Scalar], Node]
) -> Node | None:
    """The sum or maximum of `entry` of the last column, over the rows whose first column is `wanted`.

    None unless the keys are labels or small whole numbers, and the formulas come from the top down.
    """
    key = entry, wanted.kinds, *(area.first for area in areas)
    state = cast(_ByKey, context.cells.memo.setdefault(key, _ByKey(Tally(op, start), wanted.kinds)))
    if state.rows > areas[0].height or (asked := state.slot(wanted)) is None:
        return None
    while state.rows < areas[0].height:
        items = _row(context, areas, state.rows)
        if (slot := state.slot(items[0])) is None:
            return None
        if slot[0] is not _NO_KEY:
            state.tally.put(*slot, entry(items[-1]))
        state.rows += 1
    return state.tally.read(*asked)
