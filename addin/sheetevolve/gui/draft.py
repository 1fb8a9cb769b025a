"""A model as the window holds it: rows of text, which may be half typed or wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import Expression
from sheetevolve.model.definition import Constraint, Genes, Goal, Model, Priority, Sense
from sheetevolve.model.flags import (
    chance_ending,
    genes_between,
    genes_ending,
    goal_cells,
    read_constraint,
    read_goal,
    read_number,
)
from sheetevolve.model.options import Options
from sheetevolve.model.validation import mistakes
from sheetevolve.search.space import Kind
from sheetevolve.workbook.values import number_text

T = TypeVar("T")
Part = Goal | Genes | Constraint


@dataclass(frozen=True)
class Row:
    texts: tuple[str, ...]
    enabled: bool = True
    non_negative: bool = False


class Draft(NamedTuple):
    goals: Sequence[Row]
    genes: Sequence[Row]
    constraints: Sequence[Row]


class Complaint(NamedTuple):
    """`table` indexes a Draft, and is -1 for the model as a whole."""

    table: int
    row: int
    column: int
    message: str


class _Mistyped(Exception):
    def __init__(self, column: int, message: str) -> None:
        self.column, self.message = column, message


def to_draft(model: Model, references: References) -> Draft:
    def show(bound: Expression | None) -> str:
        return "" if bound is None else references.show(bound)

    return Draft(
        [
            Row((goal_cells(x, references), x.sense, number_text(x.target) * (x.sense is Sense.TARGET)), x.enabled)
            for x in model.goals
        ],
        [
            Row(
                (references.show(x.area) + genes_ending(x, references), x.kind, show(x.low), show(x.high)),
                x.enabled,
                x.non_negative,
            )
            for x in model.genes
        ],
        [
            Row(
                (
                    show(x.left),
                    x.relation,
                    show(x.right) + chance_ending(x),
                    x.priority,
                    number_text(x.tolerance) * bool(x.tolerance),
                ),
                x.enabled,
            )
            for x in model.constraints
        ],
    )


def _field(column: int, read: Callable[[], T]) -> T:
    try:
        return read()
    except UserError as error:
        raise _Mistyped(column, str(error)) from None


def _goal(row: Row, references: References) -> Sequence[Part]:
    cell, sense, target = row.texts
    found = _field(0, lambda: read_goal(Sense.MINIMIZE, cell, references))
    value = _field(2, lambda: read_number(target, "The target")) if sense == Sense.TARGET else 0.0
    return [replace(found, sense=Sense(sense), target=value, enabled=row.enabled)]


def _genes(row: Row, references: References) -> Sequence[Part]:
    cells, kind, low, high = row.texts
    low, high = ("", "") if kind == Kind.BINARY else (low, high)
    _field(0, lambda: genes_between(Kind(kind), cells, "", "", references))
    _field(2, lambda: genes_between(Kind(kind), cells, low, high and low, references))
    found = _field(3, lambda: genes_between(Kind(kind), cells, low, high, references))
    return [replace(genes, enabled=row.enabled, non_negative=row.non_negative) for genes in found]


def _constraint(row: Row, references: References) -> Sequence[Part]:
    left, relation, right, priority, tolerance = row.texts
    _field(0, lambda: references.items(references.expression(left)))
    if not right.strip():
        raise _Mistyped(2, f"Give the value or cells to compare {left} with.")
    found = _field(
        2, lambda: read_constraint(left + relation + right.strip().removeprefix("="), references, soft=False)
    )
    _field(2, lambda: references.items(found.right))
    band = _field(4, lambda: read_number(tolerance or "0", "The tolerance")) if priority != Priority.HARD else 0.0
    return [replace(found, priority=Priority(priority), tolerance=band, enabled=row.enabled)]


def to_model(draft: Draft, options: Options, references: References) -> tuple[Model, list[Complaint]]:
    """Rows with no cells are passed over, and so are mistakes in rows that are switched off."""
    parts: list[tuple[Part, int, int]] = []
    complaints = []
    for table, (rows, read) in enumerate(zip(draft, (_goal, _genes, _constraint))):
        for number, row in enumerate(rows):
            try:
                parts += [(part, table, number) for part in (read(row, references) if row.texts[0].strip() else ())]
            except _Mistyped as mistake:
                complaints += [Complaint(table, number, mistake.column, mistake.message)] * row.enabled
    model = Model(
        references.home.sheet,
        tuple(part for part, _, _ in parts if isinstance(part, Goal)),
        tuple(part for part, _, _ in parts if isinstance(part, Genes)),
        tuple(part for part, _, _ in parts if isinstance(part, Constraint)),
        options,
    )
    places = {id(part): (table, number) for part, table, number in parts}
    for part, message, in_bounds in mistakes(model, references):
        if part is not None:
            complaints.append(Complaint(*places[id(part)], 2 if in_bounds else 0, message))
        elif not complaints:
            complaints.append(
                Complaint(
                    -1, 0, 0, f"Add {'a fitness cell' if model.active().genes else 'the adjustable cells'} first."
                )
            )
    return model, complaints
