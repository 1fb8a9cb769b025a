"""A ratio against a limit, whose divisor has one sign, is multiplied out. So is one that IF or IFERROR guards."""

import math
from collections.abc import Iterator
from dataclasses import replace

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.definitions import Balance, Choice, Curve, Positive
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.graph.primitives import Op


def _written_out(builder: Builder, linear: Linear) -> Linear:
    shared = {j: x.operands[0] for j in linear.terms if isinstance(x := builder.definitions.get(j), Balance)}
    return linear.substituted(shared)


def _vanishes_with(builder: Builder, numerator: Linear, divisor: Linear) -> bool:
    """As in a blend: the divisor is a sum of amounts that are not negative, and the numerator reads only those."""
    numerator, divisor = _written_out(builder, numerator), _written_out(builder, divisor)
    are_amounts = all(weight > 0 and builder.low[j] >= 0 for j, weight in divisor.terms.items())
    return (
        are_amounts and divisor.constant == numerator.constant == 0 and numerator.terms.keys() <= divisor.terms.keys()
    )


def _multiplied_out(builder: Builder, row: Row, guard: Linear | None = None) -> list[Row] | None:
    """`guard` is given if the row need hold only where that is above 0."""
    if len(row.expression.terms) != 1:
        return None
    [(j, weight)] = row.expression.terms.items()
    definition, constant = builder.definitions.get(j), row.expression.constant
    if isinstance(definition, Choice) and guard is None:
        flag, ratio, spare = definition.operands
        test = builder.definition_of(flag, Positive)
        if test and not spare.terms and row.low <= spare.constant * weight + constant <= row.high:
            return _multiplied_out(builder, replace(row, expression=ratio * weight + constant), test.operands[0])
    if not isinstance(definition, Curve) or definition.op is not Op.DIVIDE:
        return None
    numerator, divisor = definition.operands
    low, high = builder.span(divisor)
    if low < 0 < high:
        return None
    if guard is not None and not (guard.multiple_of(divisor) > 0 and _vanishes_with(builder, numerator, divisor)):
        return None

    def excess_over(limit: float) -> Linear:
        return (numerator * weight + divisor * (constant - limit)) * (1.0 if low >= 0 else -1.0)

    margin = row.margin * max(1.0, min(abs(low), abs(high)))
    restated = replace(row, low=-math.inf, high=0.0, is_restated=True, margin=margin)
    if row.low == row.high:
        return [replace(restated, expression=excess_over(row.high), low=0.0)]
    rows = [replace(restated, expression=excess_over(row.high))] if row.high < math.inf else []
    return rows + ([replace(restated, expression=-excess_over(row.low))] if row.low > -math.inf else [])


def apply(formulation: Formulation) -> Formulation:
    def for_row(builder: Builder, row: Row) -> Iterator[Row]:
        yield from (type(row) is Row and _multiplied_out(builder, row)) or [row]

    has_ratios = any(isinstance(x, Curve) and x.op is Op.DIVIDE for x in formulation.definitions.values())
    return rewrite(formulation, for_row=for_row) if has_ratios else formulation


REDUCTION = Reduction(Stage.RATIOS, {Curve}, apply)
