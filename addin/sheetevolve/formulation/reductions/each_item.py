"""A limit on a MAX or a MIN, or a check cell that must be TRUE, becomes one row for each thing that it stands for."""

import math
from collections.abc import Iterator
from dataclasses import replace

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.definitions import Balance, Choice, Greatest, Positive, Product, Table
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear, variable
from sheetevolve.formulation.reducing import Reduction, Stage

_MOST_REPEATED = 3
"""Terms beside the MAX. With more, repeating them in each row would cost more than a variable for the MAX."""


def _parts(builder: Builder, excess: Linear, opened: set[int]) -> list[Row] | None:
    """Rows that together say that `excess` is at most 0, if any are plainer. `opened` keeps a chain from unrolling."""
    bent = [j for j in excess.terms if not isinstance(builder.definitions.get(j), Balance | None)]
    if len(bent) > 1 and builder.span(excess)[0] == 0:  # no term has any room, as in a count of breaches
        terms = (variable(j) * weight for j, weight in excess.terms.items())
        return [Row(term - builder.span(term)[0]) for term in terms]
    if len(bent) != 1 or len(excess.terms) > 1 + _MOST_REPEATED:
        return None
    [j] = bent
    definition, weight = builder.definitions[j], excess.terms[j]
    rest = excess - variable(j) * weight
    if isinstance(definition, Greatest) and weight > 0 and j not in opened:
        opened.add(j)
        return [Row(item * weight + rest) for item in definition.operands]
    if isinstance(definition, Positive) and not rest.terms and (rest.constant <= 0) != (weight + rest.constant <= 0):
        tested = definition.operands[0]
        return [Row(tested) if rest.constant <= 0 else builder.below_zero(-tested)]
    if isinstance(definition, Choice) and not rest.terms:
        flag, chosen, otherwise = definition.operands
        for is_taken, branch, other in ((flag, chosen, otherwise), (1 - flag, otherwise, chosen)):
            if builder.span(branch * weight + rest)[0] > 0:
                return [Row(is_taken), Row(other * weight + rest)]
    return None


def apply(formulation: Formulation) -> Formulation:
    opened: set[int] = set()
    bent = {j for j, definition in formulation.definitions.items() if type(definition) is not Balance}

    def for_row(builder: Builder, row: Row) -> Iterator[Row]:
        if type(row) is not Row or bent.isdisjoint(row.expression.terms):
            yield row
            return
        low, high = builder.span(row.expression)
        sides = [row.expression - row.high] if high > row.high else []
        sides += [row.low - row.expression] if low < row.low else []
        waiting = _parts(builder, sides[0], opened) if len(sides) == 1 else None
        if waiting is None:
            yield row
            return
        for part in waiting:
            smaller = None if part.margin or part.low > -math.inf else _parts(builder, part.expression, opened)
            if smaller is not None:
                waiting += smaller
            elif part.margin or builder.span(part.expression)[1] > 0 or part.expression.terms:
                yield replace(part, rule=row.rule, is_restated=True)

    return rewrite(formulation, for_row=for_row)


REDUCTION = Reduction(Stage.ROWS, {Greatest, Positive, Choice, Product, Table}, apply)
