"""A model's parts as short texts, such as `B14:F14=-7..7`: reading them, and writing them back."""

import csv
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import ArrayLiteral, Call, Chain, Expression, Literal, Reference
from sheetevolve.formulation.space import Kind
from sheetevolve.model.definition import RELATIONS, Constraint, Genes, Goal, Model, Priority, Sense
from sheetevolve.model.options import Flags
from sheetevolve.model.storable import storable
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value, number_text

_QUOTED = r"""'(?:[^']|'')*'|"[^"]*"|"""
_EXTRAS = re.compile(r"\s*[;,]\s*(?:(low|medium|high)|(?:within|tolerance)\s*=?\s*([\d.eE+-]+%?))\s*$", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:[1-9]\d*|0)?(?:\.\d+)?(?<=\d)(?:[eE][-+]?\d+)?")
_STEPS, _MOST_STEPS = 11, 1000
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


def without(model: Model, text: str, references: References) -> Model:
    """Drops the goal, range or constraint that `text` names."""
    wanted: list[object] = []
    with suppress(UserError):
        wanted += references.areas(_split(_split(text, ";")[0], "=")[0])
    with suppress(UserError):
        rule = read_constraint(_split(text, ";")[0], references, soft=False)
        wanted = wanted if rule.is_a_test or rule.relation == "=" else []
        wanted.append((rule.left, rule.relation, rule.right))
    constraints = tuple(x for x in model.constraints if (x.left, x.relation, x.right) not in wanted)
    rest = replace(model, constraints=constraints)
    if rest == model:
        goals, genes = (
            (x for x in model.goals if x.area not in wanted),
            (x for x in model.genes if x.area not in wanted),
        )
        rest = replace(model, goals=tuple(goals), genes=tuple(genes))
    if rest == model:
        raise UserError(f'The stored model has no "{text}" to drop. `sheetevolve check` lists its parts.')
    return rest


def read_inputs(texts: Sequence[str], references: References) -> dict[Cell, Value]:
    """From texts such as G4=5000. A value is a number, TRUE, FALSE, or else text."""
    found: dict[Cell, Value] = {}
    for text in texts:
        cells, given = _split(text.removeprefix("="), "=")
        if given is None:
            raise UserError(f"--set {text} has no value. Write it as {text}=100.")
        _refuse_decimal_comma(given)
        word = given.strip()
        is_number = _NUMBER.fullmatch(word.removesuffix("%"))
        value = (
            read_number(word, cells) if is_number else {"TRUE": True, "FALSE": False}.get(word.upper(), word.strip('"'))
        )
        found |= dict.fromkeys((cell for area in references.areas(cells) for cell in area.cells()), value)
    for cell in filter(references.book.formulas.__contains__, found):
        raise UserError(f"{cell} holds a formula, so it cannot be set. Set the cells that it reads.")
    return found


def read_variation(text: str, references: References) -> tuple[Cell, list[float]]:
    """From a text such as `C3=80..160;steps 5`: the cell, and evenly spaced values."""
    rest, steps = _with_word(text, r"steps\s*=?(.*)")
    address, span = _split(rest.removeprefix("="), "=")
    low, high = _split(span or "", "..")
    count = read_number(steps, f"The number of steps in {text}") if steps else _STEPS
    if high is None or count % 1 or not 2 <= count <= _MOST_STEPS:
        raise UserError(
            f'--vary {text} cannot be read. Write it as "{address}=80..160;steps 5", with 2 to {_MOST_STEPS} steps.'
        )
    [cell], first, last = (
        read_inputs([f"{references.show(references.cell(address).area)}=0"], references),
        read_number(low, "The first value"),
        read_number(high, "The last value"),
    )
    return cell, [float(f"{first + (last - first) * i / (count - 1):.14g}") for i in range(int(count))]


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


def _with_word(text: str, word: str) -> tuple[str, str]:
    """Takes an ending such as `;step 0.05` off a text. `word` is a pattern, whose last group is given back."""
    match = re.search(rf"\s*;\s*{word}\s*$", text, re.IGNORECASE)
    return (text[: match.start()], match[match.lastindex or 0]) if match else (text, "")


def read_goal(sense: Sense, text: str, references: References) -> Goal:
    text, statistic = _with_word(text, r"(mean|stdev|p\d\d?(?:\.\d+)?)")
    if _split(text, ";")[1] is not None:
        raise UserError(f'"{text}" cannot be read. After a ; write mean, stdev or a percentile such as p10.')
    cells, value = _split(text.removeprefix("="), "=") if sense is Sense.TARGET else (text, "0")
    if value is None:
        raise UserError(f"The target {text} has no value. Write it as {text}=100.")
    area, *others = references.areas(cells)
    if others:
        raise UserError(f"{cells} is several ranges. Choose the one cell that holds the fitness, or one range.")
    target = read_number(value, f"The target of {cells}")
    return Goal(area.first, sense, target, statistic=statistic.lower(), rows=area if area.size > 1 else None)


def read_genes(kind: Kind, text: str, references: References) -> list[Genes]:
    rest, ending = _with_word(text, r"((?:step|precedence)\b.*)")
    cells, bounds = _split(rest.removeprefix("="), "=")
    low, high = _split(bounds, "..") if bounds is not None else ("", "")
    if (high is None and kind is not Kind.GROUP) or (bounds and "..." in bounds):
        raise UserError(f'The bounds of {cells} are "{bounds}". Write them as LOW..HIGH, such as {cells}=0..10.')
    return genes_between(kind, f"{cells};{ending}" if ending else cells, low, high or "", references)


def _listed(text: str, references: References) -> Expression:
    """A range, a name, or values with commas between them. Anything that is no number is a text."""
    if text.strip().startswith("{") or _split(text, ",")[1] is None:
        return references.expression(text)
    words = [word.strip() for word in next(csv.reader([text], skipinitialspace=True))]
    if not all(words):
        raise UserError(f'The list "{text}" has an empty item. Take out the extra comma.')
    return ArrayLiteral((tuple(float(x) if _NUMBER.fullmatch(x) else x for x in words),))


def genes_between(kind: Kind, cells: str, low: str, high: str, references: References) -> list[Genes]:
    """`cells` may end in a step or a table of precedence."""
    cells, step = _with_word(cells, r"step\s*=?(.*)")
    cells, table = _with_word(cells, r"precedence\s*=?(.*)")
    areas, grid = references.areas(cells), read_number(step, f"The step of {cells}") if step else 0.0
    if step and grid <= 0:
        raise UserError(f"The step of {cells} is {step.strip()}. Make it a number above 0.")
    if kind is Kind.GROUP and low.strip() and not high.strip():
        return [Genes(area, kind, storable(_listed(low, references), references), step=grid) for area in areas]
    precedence = references.expression(table) if table else None
    if len(areas) > 1 and kind in (Kind.ORDER, Kind.GROUP, Kind.BUDGET):
        raise UserError(f"{cells} is several ranges, but the cells of one {kind} must form one. Put them side by side.")
    bounds = [
        None if re.fullmatch(absent, bound.strip(), re.IGNORECASE) else _operand(bound, references)
        for bound, absent in ((low, f"(-{_INFINITY})?"), (high, rf"(\+?{_INFINITY})?"))
    ]
    return [Genes(area, kind, bounds[0], bounds[1], step=grid, precedence=precedence) for area in areas]


def _operand(text: str, references: References) -> Expression:
    _refuse_decimal_comma(text)
    return storable(references.expression(text), references)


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
    text, share = _with_word(text, r"chance\s*=?\s*([^;]*)")
    chance = read_number(share, f"The chance of {text}") if share else 0.0
    if share and not 0 < chance < 1:
        raise UserError(f"The chance of {text} is {share}. Make it a share below 100%, such as 95%.")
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
    tree = storable(references.expression(spelt), references)
    if _can_be_a_test(tree, references):
        return Constraint(tree, "=", Literal(True), priority, tolerance, chance=chance)
    if not isinstance(tree, Chain) or len(tree.operators) > 1 or tree.operators[0] not in RELATIONS:
        raise UserError(
            f'"{text}" is not a constraint. Join two sides by one of <=, >= or =, such as A1:A3<=10, '
            "and give each comparison on its own."
        )
    return Constraint(tree.operands[0], tree.operators[0], tree.operands[1], priority, tolerance, chance=chance)


def _can_be_a_test(tree: Expression, references: References) -> bool:
    """A cell that holds a number is more likely to be a comparison that was left unfinished."""
    closed = references.closed(tree)
    if isinstance(closed, Reference):
        values = map(references.book.values.get, references.area(closed).cells())
        return references.area(closed).first in references.book.formulas and all(x in (None, 0, 1, "") for x in values)
    return isinstance(closed, Call) and not closed.name.startswith(("SUM", "COUNT", "AVERAGE", "MIN", "MAX"))


def genes_ending(genes: Genes, references: References) -> str:
    if genes.precedence:
        return f";precedence {references.show(genes.precedence)}"
    return f";step {number_text(genes.step)}" * bool(genes.step)


def chance_ending(rule: Constraint) -> str:
    return f";chance {rule.chance * 100:.10g}%" * bool(rule.chance)


def describe(model: Model, references: References) -> list[tuple[str, str]]:
    """The model as pairs of a flag's name and its text."""
    show, lines = references.show, []
    for goal in model.goals:
        value = f"={number_text(goal.target)}" if goal.sense is Sense.TARGET else ""
        lines.append((str(goal.sense), show(goal.area) + value + f";{goal.statistic}" * bool(goal.statistic)))
    lines = [*dict.fromkeys(lines)]
    for genes in model.genes:
        low, high = ("" if bound is None else show(bound) for bound in (genes.low, genes.high))
        assumed = genes.non_negative and not low and genes.kind in (Kind.REAL, Kind.INTEGER)
        bounds = (f"={low}..{high}" if low or high else "") + " (not negative unless constrained)" * assumed
        bounds = f"={low}" if genes.kind is Kind.GROUP and low and not high else bounds
        lines.append((str(genes.kind), show(genes.area) + bounds + genes_ending(genes, references)))
    for rule in model.constraints:
        text = show(rule.left) + ("" if rule.is_a_test else rule.relation + show(rule.right))
        if rule.priority is Priority.HARD:
            lines.append(("subject-to", text + chance_ending(rule)))
        else:
            lines.append(
                (
                    "prefer",
                    f"{text};{rule.priority}"
                    + f";within {rule.tolerance:g}" * bool(rule.tolerance)
                    + chance_ending(rule),
                )
            )
    return lines + [(name.replace("_", "-"), str(value).lower()) for name, value in model.options.changed().items()]
