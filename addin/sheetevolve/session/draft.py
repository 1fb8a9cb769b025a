"""A model as the window holds it: rows of text, which may be half typed or wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType

from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import Expression, Literal
from sheetevolve.formulation.space import Kind
from sheetevolve.model.definition import Constraint, Genes, Goal, Model, Priority, Sense
from sheetevolve.model.flags import chance_ending
from sheetevolve.model.options import Options
from sheetevolve.workbook.values import number_text

IS_TRUE, CHANCE = "true", "chance"
"""One more relation, and one more strength of a constraint, than the model has."""


@dataclass(frozen=True)
class Row:
    texts: Mapping[str, str]
    """By the fields' names, which BLANK_ROWS shows. Every row has `cells`."""
    enabled: bool = True
    stored: Genes | None = field(default=None, compare=False)
    """The range that the row came from. It has parts that no field shows."""

    def __getitem__(self, name: str) -> str:
        return self.texts[name].strip()

    def having(self, **texts: str) -> "Row":
        return replace(self, texts={**self.texts, **texts})


BLANK_ROWS = MappingProxyType(
    {
        "goals": Row({"cells": "", "sense": Sense.MINIMIZE, "value": "", "statistic": ""}),
        "genes": Row(
            {"cells": "", "kind": Kind.REAL, "low": "0", "high": "", "list": "", "step": "", "precedence": ""}
        ),
        "constraints": Row(
            {"cells": "", "relation": "<=", "limit": "", "strength": Priority.HARD, "amount": "", "chance": "95%"}
        ),
        "inputs": Row({"cells": "", "change": "vary", "first": "", "last": "", "steps": "11"}),
    }
)


@dataclass(frozen=True)
class Draft:
    tables: Mapping[str, tuple[Row, ...]]
    options: Options
    replaces_formulas: bool = False

    def having(self, table: str, rows: tuple[Row, ...]) -> "Draft":
        return replace(self, tables={**self.tables, table: rows})

    @property
    def is_blank(self) -> bool:
        return not any(row["cells"] for rows in self.tables.values() for row in rows)


def to_draft(model: Model, references: References, decimal_mark: str = ".") -> Draft:
    """A table of the model that is empty gets one blank row to type in."""

    def number(value: float) -> str:
        return number_text(value).replace(".", decimal_mark)

    def show(part: Expression | None) -> str:
        if isinstance(part, Literal) and isinstance(part.value, float):
            return number(part.value)
        return "" if part is None else references.show(part)

    def goal_row(goal: Goal) -> Row:
        row = BLANK_ROWS["goals"].having(cells=references.show(goal.area), sense=goal.sense, statistic=goal.statistic)
        return replace(
            row.having(value=number(goal.target) if goal.sense is Sense.TARGET else ""), enabled=goal.enabled
        )

    def genes_row(genes: Genes) -> Row:
        row = BLANK_ROWS["genes"].having(
            cells=references.show(genes.area),
            kind=genes.kind,
            step=number(genes.step) if genes.step else "",
            precedence=show(genes.precedence),
        )
        if genes.kind in (Kind.GROUP, Kind.ORDER):
            row = row.having(list="..".join(references.show(x) for x in (genes.low, genes.high) if x))
        elif genes.kind is not Kind.BINARY:
            row = row.having(low=show(genes.low), high=show(genes.high))
        return replace(row, enabled=genes.enabled, stored=genes)

    def constraint_row(rule: Constraint) -> Row:
        row = BLANK_ROWS["constraints"].having(cells=show(rule.left), relation=rule.relation, limit=show(rule.right))
        if rule.priority is not Priority.HARD:
            band = number(rule.tolerance) if rule.tolerance else ""
            row = row.having(strength=rule.priority, amount=band, limit=row["limit"] + chance_ending(rule))
        elif rule.chance:
            row = row.having(strength=CHANCE, chance=number(round(rule.chance * 100, 10)) + "%")
        is_plain_test = rule.is_a_test and not (rule.chance and rule.priority is not Priority.HARD)
        return replace(row.having(relation=IS_TRUE, limit="") if is_plain_test else row, enabled=rule.enabled)

    tables = {
        "goals": tuple(map(goal_row, model.goals)),
        "genes": tuple(map(genes_row, model.genes)),
        "constraints": tuple(map(constraint_row, model.constraints)),
    }
    return Draft({name: rows or (BLANK_ROWS[name],) for name, rows in tables.items()} | {"inputs": ()}, model.options)
