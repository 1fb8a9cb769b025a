"""Our model as hidden names of its sheet, which follow inserted rows and survive other programs.

docs/formats.md lists the names. A copy of Solver's model, as it was when ours was made from it, is
kept in the same form: it moves with the cells too, so it differs only if someone edited Solver's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import count, takewhile
from typing import Any, NamedTuple

from sheetevolve.errors import UserError
from sheetevolve.formula.printer import file_text, is_too_long, literal_text
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import ArrayLiteral, Expression, Literal, Reference
from sheetevolve.formulation.space import Kind
from sheetevolve.model.definition import RELATIONS, Constraint, Genes, Goal, Model, Priority, Sense
from sheetevolve.model.options import Options
from sheetevolve.model.other_products import own_sheets
from sheetevolve.model.solver import has_solver_model, read_solver_model
from sheetevolve.workbook.sheet_text import escape_text
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

VERSION = 2
_SINCE_VERSION_2 = ("_statistic", "_rows", "_step", "_precedence", "_chance", "option_draws")
"""A model without these is written as version 1, which the first release can read too."""
PREFIX = "sheetevolve_"
_LONGEST_LIST = 4000  # characters, which is well within what a formula may have
_SOLVER_COPY = PREFIX + "solver_"


class Stored(NamedTuple):
    model: Model
    source: str
    """Where it came from, in words."""
    solver: Model | None = None
    """Solver's model, if this one was made from it."""


def has_model(book: Workbook, sheet: str) -> bool:
    return (sheet, PREFIX + "version") in book.names or has_solver_model(book, sheet)


def choose_sheet(book: Workbook, name: str | None) -> str:
    if name is not None:
        return book.sheet_named(name)
    choices = [sheet for sheet in book.sheets if has_model(book, sheet)] or own_sheets(book)
    if len(choices) > 1:
        what = "sheets with a model" if has_model(book, choices[0]) else "sheets, and none has a model"
        listed = ", ".join(f'"{sheet}"' for sheet in choices)
        raise UserError(f"{book.path.name} has {len(choices)} {what}. Choose one with --sheet: {listed}.")
    return choices[0]


def load_model(book: Workbook, sheet: str) -> Stored:
    """Ours, unless there is none or Solver's has changed since ours was made from it."""
    if (sheet, PREFIX + "version") not in book.names:
        if not has_solver_model(book, sheet):
            return Stored(Model(sheet), "")
        solver = read_solver_model(book, sheet)
        return Stored(solver, "Solver's model in the workbook", solver)
    try:
        reader = _Reader(book, sheet, PREFIX)
        if reader.value("version", float, 0.0) > VERSION:
            raise UserError("A later release of sheetevolve wrote it; upgrading will read it.")
        copy = None
        if (sheet, _SOLVER_COPY + "genes") in book.names and has_solver_model(book, sheet):
            copy = read_solver_model(book, sheet)
            if not _Reader(book, sheet, _SOLVER_COPY).holds(copy):
                return Stored(replace(copy, options=reader.options()), "Solver's model, which has changed", copy)
        return Stored(reader.model(), "the model stored in the workbook", copy)
    except (UserError, ValueError, OverflowError) as error:
        raise UserError(
            f'The model stored on "{sheet}" cannot be used. {str(error).rstrip(".")}. '
            "To start again, give the model with --fresh."
        ) from None


def model_names(model: Model, solver: Model | None = None) -> dict[str, str]:
    """Each name with its formula text."""
    entries = {PREFIX + key: text for key, text in _entries(model)}
    has_list = any(genes.kind is Kind.GROUP and genes.low and not genes.high for genes in model.genes)
    is_new = has_list or any(key.endswith(_SINCE_VERSION_2) for key in entries)
    names = {PREFIX + "version": str(VERSION if is_new else 1)} | entries
    return names | {_SOLVER_COPY + key: text for key, text in (_entries(solver) if solver else ())}


def _entries(model: Model) -> Iterator[tuple[str, str]]:
    tables: dict[str, list[dict[str, Any]]] = {
        "goals": [
            {
                "cell": Reference.to(x.cell.area),
                "sense": str(x.sense),
                "target": x.target,
                "statistic": x.statistic,
                "rows": x.rows and Reference.to(x.rows),
                "off": not x.enabled,
            }
            for x in model.goals
        ],
        "genes": [
            {"cells": Reference.to(x.area), "kind": str(x.kind), "low": x.low, "high": x.high}
            | {"non_negative": x.non_negative, "step": x.step, "precedence": x.precedence, "off": not x.enabled}
            | _choice_lists(x.choices)
            for x in model.genes
        ],
        "constraints": [
            {"left": x.left, "relation": x.relation, "right": x.right, "priority": str(x.priority)}
            | {"tolerance": x.tolerance, "chance": x.chance, "off": not x.enabled}
            for x in model.constraints
        ],
    }
    for table, rows in tables.items():
        yield table, str(len(rows))
        for n, row in enumerate(rows, 1):
            yield from ((f"{table}{n}_{key}", _text(value)) for key, value in row.items() if value)
    yield from ((f"option_{name}", _text(value)) for name, value in model.options.changed().items())


def _choice_lists(choices: Sequence[Value]) -> dict[str, Expression]:
    """Array constants, several if one would be too long for a formula."""
    lists: list[list[Value]] = []
    length = _LONGEST_LIST
    for choice in choices:
        if isinstance(choice, str) and (is_too_long(choice) or escape_text(choice) != choice):
            return {}  # no formula can hold it, so only the run's record keeps this list
        if (length := length + len(literal_text(choice)) + 1) > _LONGEST_LIST:
            lists.append([])
            length = len(literal_text(choice))
        lists[-1].append(choice)
    return {f"choices{n}": ArrayLiteral((tuple(items),)) for n, items in enumerate(lists, 1)}


def _text(value: Expression | float | str) -> str:
    """Booleans are 1 and 0, because LibreOffice rewrites TRUE as TRUE()."""
    if isinstance(value, str):
        return literal_text(value)
    return literal_text(float(value)) if isinstance(value, int | float) else file_text(value)


class _Reader:
    def __init__(self, book: Workbook, sheet: str, prefix: str) -> None:
        self._book, self._sheet, self._prefix = book, sheet, prefix
        self._references = References(book, sheet)

    def _formula(self, key: str) -> str:
        if (self._sheet, self._prefix + key) not in self._book.names:
            raise UserError(f"Its name {self._prefix + key} is missing")
        return self._book.names[self._sheet, self._prefix + key]

    def _optional(self, key: str) -> Expression | None:
        text = self._book.names.get((self._sheet, self._prefix + key))
        return None if text is None else self._references.expression(text)

    def value(self, key: str, kind: type[Any], default: object = None) -> Any:
        if default is not None and (self._sheet, self._prefix + key) not in self._book.names:
            return default
        match self._references.expression(self._formula(key)):
            case Literal(float() | str() as value):
                return kind(value)
        raise UserError(f"Its name {self._prefix + key} should hold a constant")

    def _choices(self, row: str) -> tuple[Value, ...]:
        lists = takewhile(bool, (self._optional(f"{row}choices{n}") for n in count(1)))
        return tuple(x for found in lists if isinstance(found, ArrayLiteral) for line in found.rows for x in line)

    def _rows(self, table: str) -> Iterator[str]:
        return (f"{table}{n}_" for n in range(1, self.value(table, int) + 1))

    def holds(self, model: Model) -> bool:
        try:
            return self.model() == model
        except UserError:
            return False

    def options(self) -> Options:
        return Options(**{x.name: self.value("option_" + x.name, type(x.default), x.default) for x in fields(Options)})

    def model(self) -> Model:
        references, value = self._references, self.value
        goals = [
            Goal(
                references.cell(self._formula(row + "cell")),
                value(row + "sense", Sense),
                value(row + "target", float, 0.0),
                not value(row + "off", bool, False),
                value(row + "statistic", str, ""),
                references.areas(self._formula(row + "rows"))[0] if self._optional(row + "rows") else None,
            )
            for row in self._rows("goals")
        ]
        genes = [
            Genes(
                references.areas(self._formula(row + "cells"))[0],
                value(row + "kind", Kind),
                self._optional(row + "low"),
                self._optional(row + "high"),
                value(row + "non_negative", bool, False),
                not value(row + "off", bool, False),
                self._choices(row),
                value(row + "step", float, 0.0),
                self._optional(row + "precedence"),
            )
            for row in self._rows("genes")
        ]
        constraints = [
            Constraint(
                references.expression(self._formula(row + "left")),
                RELATIONS[RELATIONS.index(value(row + "relation", str))],
                references.expression(self._formula(row + "right")),
                value(row + "priority", Priority),
                value(row + "tolerance", float, 0.0),
                not value(row + "off", bool, False),
                value(row + "chance", float, 0.0),
            )
            for row in self._rows("constraints")
        ]
        return Model(self._sheet, tuple(goals), tuple(genes), tuple(constraints), self.options())
