"""The frozen model that flags, the window and the stored form all produce."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from sheetevolve.formula.syntax import Call, Expression, Literal
from sheetevolve.formulation.space import Kind
from sheetevolve.model.options import Options
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.values import Value


class Sense(StrEnum):
    MINIMIZE = "minimize"
    MAXIMIZE = "maximize"
    TARGET = "target"


class Priority(StrEnum):
    HARD = "hard"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


RELATIONS = ("<=", ">=", "=")


@dataclass(frozen=True)
class Goal:
    cell: Cell
    sense: Sense
    target: float = 0.0
    enabled: bool = True
    statistic: str = ""
    """Over random draws: mean, which is the default, stdev, or a percentile such as p10."""
    rows: Area | None = None
    """If given, each cell of this range is a goal of its own, with adjustable cells that no other reads."""

    @property
    def area(self) -> Area:
        return self.rows or self.cell.area


@dataclass(frozen=True)
class Genes:
    """An order or group takes the values found in its cells or, if it has bounds, the whole numbers between.

    A group with `low` alone takes the values in that range or list.
    """

    area: Area
    kind: Kind
    low: Expression | None = None
    high: Expression | None = None
    non_negative: bool = False
    """Solver's option: a cell that has no lower bound or constraint of its own is at least 0."""
    enabled: bool = True
    choices: tuple[Value, ...] = field(default=(), compare=False)
    """What a group's cells held before a run. The run may leave some unused, and the next must still have them."""
    step: float = 0.0
    """If not 0, a number lies on this grid from its lower bound."""
    precedence: Expression | None = None
    """For an order: a range of two columns, in each row of which the first item comes before the second."""


@dataclass(frozen=True)
class Constraint:
    """Each side is one value, a range of as many cells as the other, or a row or column that fits it."""

    left: Expression
    relation: str
    right: Expression
    priority: Priority = Priority.HARD
    tolerance: float = 0.0
    """For a soft constraint: how far it may be missed at no penalty."""
    enabled: bool = True
    chance: float = 0.0
    """If not 0, it need hold only in this share of the random draws. Otherwise it is about the means."""

    @property
    def is_a_test(self) -> bool:
        """Whether it asks only that the left side is true. LibreOffice stores TRUE as TRUE()."""
        is_true = self.right == Call("TRUE", ()) or (isinstance(self.right, Literal) and self.right.value is True)
        return self.relation == "=" and is_true


@dataclass(frozen=True)
class Model:
    sheet: str
    goals: tuple[Goal, ...] = ()
    genes: tuple[Genes, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    options: Options = field(default_factory=Options)

    @property
    def objectives(self) -> int:
        """How many costs the search weighs. The goals of a range are separate, so their sum serves."""
        return 1 if not self.goals or self.goals[0].rows else len(self.goals)

    def by_cell(self) -> "Model":
        """With one goal for each cell of a range."""
        return replace(self, goals=tuple(replace(x, cell=cell) for x in self.goals for cell in x.area.cells()))

    def active(self) -> "Model":
        """Without the rows that are switched off."""
        return replace(
            self,
            goals=tuple(goal for goal in self.goals if goal.enabled),
            genes=tuple(genes for genes in self.genes if genes.enabled),
            constraints=tuple(constraint for constraint in self.constraints if constraint.enabled),
        )


def with_choices(model: Model, choices: Mapping[int, tuple[Value, ...]]) -> Model:
    """`choices` go by the number of a range among those that are switched on."""
    numbers = iter(range(len(model.genes)))
    found = [choices.get(next(numbers), ()) if genes.enabled else genes.choices for genes in model.genes]
    genes = (
        replace(x, choices=own) if x.kind is Kind.GROUP and x.low is None else x for x, own in zip(model.genes, found)
    )
    return replace(model, genes=tuple(genes))
