"""An implication becomes a row that its flag relaxes by just as much as the bounds require. This is done last."""

import math
from collections.abc import Iterator

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.constraints import Implication, Row
from sheetevolve.formulation.formulation import Caveat, Formulation
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.tightening import unbounded_gene

_SAFE_SPAN = 1e6
"""Times the model's own largest number. Beyond it, a solver cannot tell a switch that is off from one that is on."""
_LEAST_NUMBER = 10.0
_GUESS = 4.0
"""Times the sum of the model's numbers: how far an amount with no bound is taken to reach."""
_LARGEST_WEIGHT = 1e12
_UNBOUNDED = "switches an amount that has no limit. Give {} a lower and an upper bound"
_TOO_WIDE = "switches an amount that can be millions of times the model's other numbers. Narrow the bounds behind it"


def apply(formulation: Formulation) -> Formulation:
    numbers = [abs(row.expression.constant) for row in formulation.constraints]
    numbers += [abs(row.expression.constant) for row in formulation.balance_rows()]
    largest, guess = max([_LEAST_NUMBER, *numbers]), _GUESS * max(1.0, sum(numbers))
    warned: set[str] = set()

    def for_row(builder: Builder, row: Row) -> Iterator[Row]:
        if not isinstance(row, Implication):
            yield row
            return
        excess = row.expression - row.high
        most, unit = min(builder.span(excess)[1], row.most_excess), max(map(abs, excess.terms.values()), default=1.0)
        reason = (
            _UNBOUNDED
            if math.isinf(most)
            else _TOO_WIDE
            if most > min(_SAFE_SPAN * max(largest, unit), _LARGEST_WEIGHT)
            else ""
        )
        if reason and reason not in warned:
            warned.add(reason)
            gene = unbounded_gene(formulation, excess)
            builder.caveats.append(Caveat(row.origin, _TOO_WIDE if gene is None else reason, gene or 0))
        most = (guess * max(1.0, unit) if most > _LARGEST_WEIGHT else most) + row.margin
        if most > 0:
            yield Row(excess + (row.flag - 1) * most, margin=row.margin)

    return rewrite(formulation, for_row=for_row)


REDUCTION = Reduction(Stage.BIG_M, {Implication}, apply)
