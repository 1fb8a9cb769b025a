"""Every part of a model as cells: the adjustable ones, their bounds, and the two sides of each constraint."""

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


class Rule(NamedTuple):
    """One cell's worth of a constraint."""

    left: Cell
    right: Cell
    constraint: Constraint
    left_text: str
    right_text: str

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
        self.extra: dict[Cell, str | float] = {}
        self.ranges = [self._range(genes) for genes in model.genes]
        self.inputs = [cell for adjustable in self.ranges for cell in adjustable.cells]
        self.rules: list[Rule] = []
        for constraint in model.constraints:
            left, right = references.items(constraint.left), references.items(constraint.right)
            for a, b in zip(
                left * len(right) if len(left) == 1 else left, right * len(left) if len(right) == 1 else right
            ):
                self.rules.append(
                    Rule(self._cell(a), self._cell(b), constraint, references.show(a), references.show(b))
                )
        sides = (side for rule in self.rules for side in (rule.left, rule.right))
        self.outputs = list(dict.fromkeys([*(goal.cell for goal in model.goals), *sides]))

    def as_typed(self, cell: Cell) -> str:
        """The user knows a cell of ours only by what was typed."""
        return next(self._references.show(item) for item, made in self._made.items() if made == cell)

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
        cells = [] if bound is None else [self._cell(item) for item in self._references.items(bound)]
        return cells * count if len(cells) == 1 else cells

    def _cell(self, item: Expression) -> Cell:
        if isinstance(item, Reference):
            return item.area(item.sheet or "", self._references.home).first
        if item not in self._made:
            cell = self._made[item] = Cell(MODEL_SHEET, len(self._made) + 1, 1)
            self.extra[cell] = (
                item.value if isinstance(item, Literal) and type(item.value) is float else formula_text(item)
            )
        return self._made[item]
