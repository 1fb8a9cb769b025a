"""A soft constraint becomes a hard one with a variable for its miss, which the goal pays for."""

import math
from collections.abc import Iterator

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.constraints import Penalty, Row
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear, total
from sheetevolve.formulation.reducing import Reduction, Stage


def apply(formulation: Formulation) -> Formulation:
    charges: list[Linear] = []

    def for_row(builder: Builder, row: Row) -> Iterator[Row]:
        if not isinstance(row, Penalty):
            yield row
            return
        expression = row.expression
        for limit, sign in ((row.high, -1.0), (row.low, 1.0)):
            if math.isfinite(limit):
                miss = builder.new_variable(0.0, math.inf)
                expression += miss * sign
                charges.append(miss * row.price)
        yield Row(expression, row.low, row.high, row.rule)

    return rewrite(formulation, for_row=for_row, for_goal=lambda _, goal: total([goal, *charges]))


REDUCTION = Reduction(Stage.TESTS, {Penalty}, apply)
