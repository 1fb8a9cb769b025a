"""A sum of the k worst, written with SMALL or LARGE, becomes one Tail, which is convex where each rank is not.

The item of rank r is the sum of the n-r greatest, less that of the n-r-1 greatest. Over neighbouring ranks all but
the last of those sums cancel.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.constraints import Row
from sheetevolve.formulation.definitions import Definition, Ranked
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear, weighted_sum
from sheetevolve.formulation.reducing import Reduction, Stage


def _as_tails(builder: Builder, linear: Linear) -> Linear:
    lists: dict[int, dict[int, Ranked]] = defaultdict(dict)
    for j in linear.terms:
        if isinstance(definition := builder.definitions.get(j), Ranked):
            lists[id(definition.operands)][j] = definition
    for ranks in lists.values():
        items = next(iter(ranks.values())).operands
        sizes = {j: len(items) - x.rank for j, x in ranks.items()}
        by_count = weighted_sum((Linear({size: 1.0, size - 1: -1.0}), linear.terms[j]) for j, size in sizes.items())
        if len({weight > 0 for count, weight in by_count.terms.items() if 0 < count < len(items)}) <= 1:
            builder.origin = builder.origins[next(iter(ranks))]
            rest = Linear({j: weight for j, weight in linear.terms.items() if j not in ranks}, linear.constant)
            linear = weighted_sum([(rest, 1.0), *((builder.tail(items, k), w) for k, w in by_count.terms.items())])
    return linear


def apply(formulation: Formulation) -> Formulation:
    ranks = {j for j, definition in formulation.definitions.items() if isinstance(definition, Ranked)}

    def for_definition(builder: Builder, j: int, definition: Definition) -> Linear | None:
        if j in ranks or all(ranks.isdisjoint(x.terms) for x in definition.operands):
            return None
        builder.definitions[j] = replace(definition, operands=tuple(_as_tails(builder, x) for x in definition.operands))
        return Linear({j: 1.0})

    def for_row(builder: Builder, row: Row) -> Iterator[Row]:
        yield replace(row, expression=_as_tails(builder, row.expression))

    return rewrite(formulation, for_definition, for_row, _as_tails)


REDUCTION = Reduction(Stage.SUMS, {Ranked}, apply)
