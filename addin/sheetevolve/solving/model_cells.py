"""Every part of a model as cells: the adjustable ones, their bounds, and the two sides of each constraint."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

from sheetevolve.errors import UserError
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import Expression, Literal, Reference
from sheetevolve.model.definition import Constraint, Genes, Model, Priority
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value, display

MODEL_SHEET = "the model's own formulas"


@dataclass(slots=True, eq=False)
class Rule:
    """One cell's worth of a constraint."""

    left: Cell
    right: Cell
    constraint: Constraint
    as_typed: Callable[[Cell], str]

    @property
    def left_text(self) -> str:
        return self.as_typed(self.left)

    @property
    def right_text(self) -> str:
        return self.as_typed(self.right)

    @property
    def text(self) -> str:
        return f"{self.left_text} {self.constraint.relation} {self.right_text}"

    @property
    def hard(self) -> bool:
        return self.constraint.priority is Priority.HARD


class Adjustable(NamedTuple):
    """One range of adjustable cells, without those that merging hides. A list of bounds is empty if none is given."""

    cells: list[Cell]
    lows: list[Cell]
    highs: list[Cell]


class ModelCells:
    """Gives every side of a constraint, and every bound, a cell: its own, or one on a sheet of ours."""

    def __init__(self, model: Model, references: References) -> None:
        self._references = references
        self._made: dict[Expression, Cell] = {}
        self._typed: dict[Cell, str] = {}
        self.extra: dict[Cell, str | float] = {}
        self.ranges = [self._range(genes) for genes in model.genes]
        self.inputs = [cell for adjustable in self.ranges for cell in adjustable.cells]
        self.rules: list[Rule] = []
        for constraint in model.constraints:
            left = self._cells(constraint.left, 1)
            right = self._cells(constraint.right, len(left))
            left *= len(right) if len(left) == 1 else 1
            self.rules += (Rule(a, b, constraint, self.as_typed) for a, b in zip(left, right))
        sides = (side for rule in self.rules for side in (rule.left, rule.right))
        self.outputs = list(dict.fromkeys([*(goal.cell for goal in model.goals), *sides]))

    def as_typed(self, cell: Cell) -> str:
        """The user knows a cell of ours only by what was typed."""
        if cell.sheet == MODEL_SHEET:
            return self._typed[cell]
        return cell.address if cell.sheet == self._references.home.sheet else str(cell)

    def no_number(self, cell: Cell, value: Value) -> UserError:
        typed = self.as_typed(cell)
        if isinstance(value, str):
            return UserError(f"The model compares the text {typed}. Compare numbers, as in IF(B5={typed},1,0)=1.")
        return UserError(f"{typed} in the model gives {display(value)}. Check its spelling, or put it in a cell.")

    def _range(self, genes: Genes) -> Adjustable:
        covered = self._references.book.covered_by_merging(genes.area)
        shown = [cell not in covered for cell in genes.area.cells()]
        lows, highs = ([*compress(self._cells(x, genes.area.size), shown)] for x in (genes.low, genes.high))
        return Adjustable([*compress(genes.area.cells(), shown)], lows, highs)

    def is_plain(self, cell: Cell) -> bool:
        """Whether this side of a constraint was given as a number or a cell, and not as a formula."""
        return not isinstance(self.extra.get(cell), str)

    def _cells(self, bound: Expression | None, count: int) -> list[Cell]:
        if bound is None:
            return []
        if isinstance(tree := self._references.closed(bound), Reference):
            cells = [*self._references.area(tree).cells()]
        else:
            cells = [*map(self._cell, self._references.items(tree))]
        return cells * count if len(cells) == 1 else cells

    def _cell(self, item: Expression) -> Cell:
        if isinstance(item, Reference):
            return item.area(item.sheet or "", self._references.home).first
        if item not in self._made:
            cell = self._made[item] = Cell(MODEL_SHEET, len(self._made) + 1, 1)
            self._typed[cell] = self._references.show(item)
            self.extra[cell] = (
                item.value if isinstance(item, Literal) and type(item.value) is float else formula_text(item)
            )
        return self._made[item]
