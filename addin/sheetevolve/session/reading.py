"""Reads a draft into a model, and says what is wrong with it, field by field."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import Expression, Literal
from sheetevolve.formulation.space import Kind
from sheetevolve.hosts.job import Settings, edited
from sheetevolve.model.definition import Constraint, Genes, Goal, Model, Priority, Sense
from sheetevolve.model.flags import read_constraint, read_genes, read_goal, read_inputs, read_number, read_variation
from sheetevolve.model.storable import storable
from sheetevolve.model.validation import mistakes
from sheetevolve.session.draft import CHANCE, IS_TRUE, Draft, Row
from sheetevolve.workbook import number_texts
from sheetevolve.workbook.values import number_text

Part = Goal | Genes | Constraint
Place = tuple[str, int]
"""A table's name, and the number of a row in it."""


class Complaint(NamedTuple):
    field: str
    message: str


@dataclass(frozen=True)
class Reading:
    model: Model
    edits: Settings
    """`set`, `vary` and `replace_formulas`, which are no part of the model."""
    parts: Mapping[Place, Sequence[Part]]
    complaints: Mapping[Place, Complaint]
    is_whole: bool
    """Whether every row could be read. If not, storing the model would lose something."""

    @property
    def obstacle(self) -> str:
        """What stands in the way of a run, if anything."""
        model = self.model.active()
        if self.complaints:
            return "Mend the marked field first."
        if not model.genes:
            return "Add the adjustable cells first."
        return "" if model.goals or model.constraints else "Add a fitness cell first."


class _Mistyped(Exception):
    def __init__(self, field: str, message: str) -> None:
        self.complaint = Complaint(field, message)


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise _Mistyped(field, str(error)) from None


class _Reader:
    """It puts each row as the command line's flag would have it, so that both follow the same rules."""

    def __init__(self, references: References, decimal_mark: str) -> None:
        self._references, self._decimal_mark = references, decimal_mark

    def _plain(self, text: str) -> str:
        """A number as it would be typed into a cell, such as 1,000 or $100, becomes a plain one."""
        readings = (number_texts.read_number(text, mark) for mark in (self._decimal_mark, "."))
        return next((number_text(number) for number in readings if number is not None), text.removeprefix("="))

    def _ranges(self, row: Row) -> str:
        """Excel puts a semicolon between ranges in many countries."""
        return re.sub(r"""('[^']*'|"[^"]*"|\{[^}]*\})|;""", lambda match: match[1] or ",", row["cells"])

    def goals(self, row: Row) -> Sequence[Part]:
        with _blaming("cells"):
            goal = read_goal(Sense.MINIMIZE, self._ranges(row), self._references)
        with _blaming("value"):
            target = read_number(self._plain(row["value"]), "The target") if row["sense"] == Sense.TARGET else 0.0
        return [replace(goal, sense=Sense(row["sense"]), target=target, statistic=row["statistic"])]

    def genes(self, row: Row) -> Sequence[Part]:
        kind, cells = Kind(row["kind"]), self._ranges(row)
        low, high = self._plain(row["low"]), self._plain(row["high"])
        # Each field in turn is added to the text, so that a mistake is laid at the right one.
        texts = {"cells": cells}
        if kind in (Kind.ORDER, Kind.GROUP):
            texts["list"] = f"{cells}={row['list'].removeprefix('=')}" if row["list"] else cells
        elif kind is not Kind.BINARY:
            texts |= {"low": f"{cells}={low}..", "high": f"{cells}={low}..{high}"}
        if row["step"] and kind in (Kind.REAL, Kind.INTEGER):
            texts["step"] = f"{texts['high']};step {self._plain(row['step'])}"
        if row["precedence"] and kind is Kind.ORDER:
            texts["precedence"] = f"{texts['list']};precedence {row['precedence']}"
        for field, text in texts.items():
            with _blaming(field):
                found = read_genes(kind, text, self._references)
        old = row.stored
        return [
            replace(x, non_negative=old.non_negative, choices=old.choices if old.area == x.area else ()) if old else x
            for x in found
        ]

    def constraints(self, row: Row) -> Sequence[Part]:
        references, lefts = self._references, [self._plain(row["cells"])]
        with suppress(UserError):
            if len(areas := references.areas(self._ranges(row))) > 1:
                lefts = [*map(references.show, areas)]
        with _blaming("cells"):
            sides = [storable(references.expression(left), references) for left in lefts]
            for side in sides:
                references.items(side)
        with _blaming("limit"):
            rules = [self._compared(left, side, row) for left, side in zip(lefts, sides)]
        with _blaming("chance" if row["strength"] == CHANCE else "amount"):
            return [self._with_strength(rule, row) for rule in rules]

    def _compared(self, text: str, left: Expression, row: Row) -> Constraint:
        if row["relation"] == IS_TRUE:
            return Constraint(left, "=", Literal(True))
        if not row["limit"]:
            raise UserError(f"Give the value or cells to compare {text} with.")
        rule = read_constraint(text + row["relation"] + self._plain(row["limit"]), self._references, soft=False)
        self._references.items(rule.right)
        return rule

    def _with_strength(self, rule: Constraint, row: Row) -> Constraint:
        if row["strength"] == Priority.HARD:
            return rule
        if row["strength"] != CHANCE:
            band = read_number(self._plain(row["amount"]) or "0", "The tolerance")
            return replace(rule, priority=Priority(row["strength"]), tolerance=band)
        chance = read_number(self._plain(row["chance"]), "The chance")
        if not 0 < chance < 1:
            raise UserError("Give the chance as a share below 100%, such as 95%.")
        return replace(rule, chance=chance)

    def edit(self, row: Row) -> tuple[str, str]:
        """A flag and its text."""
        with _blaming("cells"):
            read_inputs([f"{row['cells']}=0"], self._references)
        text = f"{row['cells']}={self._plain(row['first'])}"
        with _blaming("first"):
            if not row["first"] or (row["change"] == "vary" and not row["last"]):
                raise UserError("Give the first and the last value." if row["change"] == "vary" else "Give its value.")
            if row["change"] == "set":
                read_inputs([text], self._references)
            else:
                read_variation(text := f"{text}..{self._plain(row['last'])};steps {row['steps']}", self._references)
        return row["change"], text


def read_draft(draft: Draft, references: References, decimal_mark: str = ".") -> Reading:
    """Rows with no cells are passed over. A row that is switched off gets no complaint."""
    reader, is_whole = _Reader(references, decimal_mark), True
    parts: dict[Place, Sequence[Part]] = {}
    complaints: dict[Place, Complaint] = {}
    edits: dict[str, list[str]] = {"set": [], "vary": []}
    for table, rows in draft.tables.items():
        for number, row in ((number, row) for number, row in enumerate(rows) if row["cells"]):
            try:
                if table != "inputs":
                    parts[table, number] = [replace(x, enabled=row.enabled) for x in getattr(reader, table)(row)]
                elif row.enabled:
                    flag, text = reader.edit(row)
                    edits[flag].append(text)
            except _Mistyped as mistake:
                is_whole &= table == "inputs"
                complaints |= {(table, number): mistake.complaint} if row.enabled else {}
    every = [part for own in parts.values() for part in own]
    model = Model(
        references.home.sheet,
        tuple(part for part in every if isinstance(part, Goal)),
        tuple(part for part in every if isinstance(part, Genes)),
        tuple(part for part in every if isinstance(part, Constraint)),
        draft.options,
    )
    book = edited(references.book, model, {"replace_formulas": draft.replaces_formulas})
    for part, message, in_bounds in mistakes(model, References(book, model.sheet)):
        for place in (place for place, own in parts.items() if any(x is part for x in own)):
            bounds = "list" if isinstance(part, Genes) and part.kind in (Kind.ORDER, Kind.GROUP) else "low"
            text = message.replace("with --replace-formulas", "under Options")
            complaints.setdefault(place, Complaint(bounds if in_bounds else "cells", text))
    return Reading(model, {**edits, "replace_formulas": draft.replaces_formulas}, parts, complaints, is_whole)
