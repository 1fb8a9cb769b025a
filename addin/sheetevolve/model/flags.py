"""A model's parts as short texts, such as `B14:F14=-7..7`: reading them, and writing them back."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import Chain, Expression
from sheetevolve.model.definition import RELATIONS, Constraint, Genes, Goal, Model, Priority, Sense
from sheetevolve.model.options import Flags
from sheetevolve.search.space import Kind
from sheetevolve.workbook.values import number_text

_QUOTED = r"""'(?:[^']|'')*'|"[^"]*"|"""
_EXTRAS = re.compile(r"\s*[;,]\s*(?:(low|medium|high)|(?:within|tolerance)\s*=?\s*([\d.eE+-]+%?))\s*$", re.IGNORECASE)
_INFINITY = "(inf|infinity|∞)"


def apply_flags(model: Model, flags: Flags, references: References) -> Model:
    """Goals replace the model's goals, genes replace those on the same cells, and constraints are added."""
    goals = [read_goal(sense, text, references) for sense in Sense for text in getattr(flags, sense)]
    added = [genes for kind in Kind for text in getattr(flags, kind) for genes in read_genes(kind, text, references)]
    # The same flag, given again, is the same group, and keeps its list.
    added = [next((old for old in model.genes if old == new), new) for new in added]
    kept = list(model.genes)
    for new in added:
        kept = [piece for old in kept for piece in without_cells(old, new, references)]
    constraints = [read_constraint(text, references, soft=False) for text in flags.subject_to]
    constraints += [read_constraint(text, references, soft=True) for text in flags.prefer]
    return replace(
        model,
        goals=tuple(dict.fromkeys(goals)) or model.goals,
        genes=tuple(sorted([*kept, *added], key=lambda genes: _place(genes, model.genes))),
        constraints=tuple(dict.fromkeys([*model.constraints, *constraints])),
    )


def _place(genes: Genes, earlier: Sequence[Genes]) -> int:
    """Replacements keep their place, so that a run can continue under the same flags."""
    return next((i for i, old in enumerate(earlier) if old.area.overlap(genes.area)), len(earlier))


def without_cells(old: Genes, new: Genes, references: References) -> list[Genes]:
    pieces = old.area.without(new.area)
    ranged = any(bound is not None and len(references.items(bound)) > 1 for bound in (old.low, old.high))
    if pieces and pieces != [old.area] and ranged:
        raise UserError(
            f"{old.area} takes its bounds from a range, so {new.area} cannot be cut out of it. Give all its cells anew."
        )
    return [replace(old, area=piece) for piece in pieces]


def _split(text: str, separator: str) -> tuple[str, str | None]:
    for match in re.finditer(f"{_QUOTED}({re.escape(separator)})", text):
        if match[1]:
            return text[: match.start()], text[match.end() :]
    return text, None


def read_number(text: str, what: str) -> float:
    try:
        number = float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(f'{what} is "{text}", which is not a number. Write it with a point, such as 2.5.')
    return number


def read_goal(sense: Sense, text: str, references: References) -> Goal:
    if sense is not Sense.TARGET:
        return Goal(references.cell(text), sense)
    cell, value = _split(text.removeprefix("="), "=")
    if value is None:
        raise UserError(f"The target {text} has no value. Write it as {text}=100.")
    return Goal(references.cell(cell), sense, read_number(value, f"The target of {cell}"))


def read_genes(kind: Kind, text: str, references: References) -> list[Genes]:
    cells, bounds = _split(text.removeprefix("="), "=")
    low, high = _split(bounds, "..") if bounds is not None else ("", "")
    if high is None or (bounds and "..." in bounds):
        raise UserError(f'The bounds of {cells} are "{bounds}". Write them as LOW..HIGH, such as {cells}=0..10.')
    return genes_between(kind, cells, low, high, references)


def genes_between(kind: Kind, cells: str, low: str, high: str, references: References) -> list[Genes]:
    areas = references.areas(cells)
    if len(areas) > 1 and kind in (Kind.ORDER, Kind.GROUP, Kind.BUDGET):
        raise UserError(f"{cells} is several ranges, but the cells of one {kind} must form one. Put them side by side.")
    bounds = [
        None if re.fullmatch(absent, bound.strip(), re.IGNORECASE) else _operand(bound, references)
        for bound, absent in ((low, f"(-{_INFINITY})?"), (high, rf"(\+?{_INFINITY})?"))
    ]
    return [Genes(area, kind, bounds[0], bounds[1]) for area in areas]


def _operand(text: str, references: References) -> Expression:
    _refuse_decimal_comma(text)
    return references.expression(text)


def _refuse_decimal_comma(text: str) -> None:
    if re.search(r"(?:^|[<=>])\s*-?[\d.]+(?:,[\d.]+)+\s*$", text):
        raise UserError(
            f'"{text.strip()}" has a comma in a number. Write it with a point and no separators, such as 1234.5.'
        )


def _refuse_misplaced_words(text: str, soft: bool) -> None:
    if soft and _split(text, ";")[1] is not None and "{" not in text:
        raise UserError(f'"{text}" cannot be read. After a ; write low, medium, high, or a band such as within 0.5.')
    if not soft and _EXTRAS.search(text):
        raise UserError(f'"{text}" has a priority or a tolerance, so it is a soft constraint. Give it with --prefer.')


def read_constraint(text: str, references: References, soft: bool) -> Constraint:
    """`A1:A3<=B1:B3`; a soft one may go on `;high` and `;within 0.5`."""
    priority, tolerance = Priority.MEDIUM if soft else Priority.HARD, 0.0
    while soft and (extra := _EXTRAS.search(text)):
        text = text[: extra.start()]
        priority = Priority(extra[1].lower()) if extra[1] else priority
        if (extra[2] or "").endswith("%"):
            raise UserError(f"The tolerance of {text} is an amount, not a share of the limit. Write it without %.")
        tolerance = read_number(extra[2], f"The tolerance of {text}") if extra[2] else tolerance
    _refuse_decimal_comma(text)
    _refuse_misplaced_words(text, soft)
    spelt = re.sub(
        f"{_QUOTED}(==|=<|=>|≤|≥)",
        lambda m: {"==": "=", "=<": "<=", "=>": ">=", "≤": "<=", "≥": ">="}.get(m[1], m[0]),
        text,
    )
    tree = references.expression(spelt)
    if not isinstance(tree, Chain) or len(tree.operators) > 1 or tree.operators[0] not in RELATIONS:
        raise UserError(
            f'"{text}" is not a constraint. Join two sides by one of <=, >= or =, such as A1:A3<=10, '
            "and give each comparison on its own."
        )
    return Constraint(tree.operands[0], tree.operators[0], tree.operands[1], priority, tolerance)


def describe(model: Model, references: References) -> list[tuple[str, str]]:
    """The model as pairs of a flag's name and its text."""
    show, lines = references.show, []
    for goal in model.goals:
        value = f"={number_text(goal.target)}" if goal.sense is Sense.TARGET else ""
        lines.append((str(goal.sense), show(goal.cell.area) + value))
    for genes in model.genes:
        low, high = ("" if bound is None else show(bound) for bound in (genes.low, genes.high))
        assumed = genes.non_negative and not low and genes.kind in (Kind.REAL, Kind.INTEGER)
        bounds = (f"={low}..{high}" if low or high else "") + " (not negative unless constrained)" * assumed
        lines.append((str(genes.kind), show(genes.area) + bounds))
    for rule in model.constraints:
        text = show(rule.left) + rule.relation + show(rule.right)
        if rule.priority is Priority.HARD:
            lines.append(("subject-to", text))
        else:
            lines.append(("prefer", f"{text};{rule.priority}" + f";within {rule.tolerance:g}" * bool(rule.tolerance)))
    return lines + [(name.replace("_", "-"), str(value).lower()) for name, value in model.options.changed().items()]
