"""The mean or sum of the items beyond a percentile, as in AVERAGEIF(range,"<="&PERCENTILE(range,5%)), becomes a Tail.

The sheet tests each item against the percentile. Unless two items tie, the number that pass is known in advance.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.definitions import Choice, Definition, Positive, Ranked
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import ZERO, Linear, as_linear, total
from sheetevolve.formulation.reducing import Reduction, Stage

_TIES = (
    "takes the values beyond a percentile, and so more or fewer of them where some tie. "
    "Take a fixed number, as in AVERAGE(SMALL(range,SEQUENCE(50)))"
)


@dataclass
class _Family:
    """The tests of each item of one list against one threshold, and the choices that they make."""

    items: tuple[Linear, ...]
    passing: int
    passes_greatest: bool
    """Whether it is the greatest items that pass."""
    tests: dict[int, Linear] = field(default_factory=dict)
    """By its flag, the item that each tests."""
    choices: dict[bool, list[int]] = field(default_factory=lambda: defaultdict(list))
    """Those that take their item where it passes, and those that take it where it does not. Otherwise they give 0."""


def _families(formulation: Formulation) -> list[_Family]:
    definitions, families, family_of = formulation.definitions, dict[Linear, _Family](), dict[int, _Family]()
    for j, definition in definitions.items():
        if isinstance(definition, Positive) and (found := _threshold(formulation, definition.operands[0])):
            threshold, family, item = found
            family_of[j] = families.setdefault(threshold, family)
            family_of[j].tests[j] = item
        elif isinstance(definition, Choice) and (flag := definition.operands[0].sole_variable) in family_of:
            item = family_of[flag].tests[flag]
            if definition.operands[1:] in ((item, ZERO), (ZERO, item)):
                family_of[flag].choices[definition.operands[1] == item].append(j)
    return [x for x in families.values() if len(x.tests) == len(x.items) and {*x.tests.values()} == {*x.items}]


def _threshold(formulation: Formulation, tested: Linear) -> tuple[Linear, _Family, Linear] | None:
    """If this is an item less a percentile, or the reverse: that percentile's part, an empty family, and the item."""
    ranks = {j: x for j in tested.terms if isinstance(x := formulation.definitions.get(j), Ranked)}
    places, part = sorted(x.rank for x in ranks.values()), Linear({j: tested.terms[j] for j in ranks})
    sign = sum(part.terms.values())
    if not ranks or places[-1] - places[0] != len(places) - 1 or len(places) > 2 or abs(abs(sign) - 1) > 1e-12:
        return None
    items = next(iter(ranks.values())).operands
    if any(x.operands is not items for x in ranks.values()) or any(weight * sign < 0 for weight in part.terms.values()):
        return None
    if sign < 0:
        return part, _Family(items, len(items) - 1 - places[0], passes_greatest=True), tested - part
    return part, _Family(items, places[-1], passes_greatest=False), part - tested


def _is_only_summed(formulation: Formulation, family: _Family) -> bool:
    """Whether all else reads its tests, and each kind of its choices, only in one total."""
    groups = [{*family.tests}, *map(set, family.choices.values())]
    own = set[int]().union(*groups)
    readers = [formulation.goal, *(row.expression for row in formulation.constraints)]
    lists = {id(x.operands): x.operands for j, x in formulation.definitions.items() if j not in own}
    readers += [operand for operands in lists.values() for operand in operands]
    return all(len(group) == len(family.items) for group in groups) and all(
        len({reader.terms.get(j) for j in group}) == 1
        for reader in readers
        for group in groups
        if not group.isdisjoint(reader.terms)
    )


def apply(formulation: Formulation) -> Formulation:
    """The first of each group takes the place of the group's total, and the others become 0."""
    families = [family for family in _families(formulation) if _is_only_summed(formulation, family)]
    counts = {j: family.passing * (i == 0) for family in families for i, j in enumerate(family.tests)}
    sums = {
        j: (family, passes, i == 0)
        for family in families
        for passes, js in family.choices.items()
        for i, j in enumerate(js)
    }

    def for_definition(builder: Builder, j: int, _: Definition) -> Linear | None:
        if j in counts:
            return as_linear(counts[j])
        if j not in sums:
            return None
        family, passes, is_first = sums[j]
        if not is_first:
            return ZERO
        builder.warn(_TIES, is_slight=True)
        greatest = family.passing if family.passes_greatest else len(family.items) - family.passing
        tail = builder.tail(family.items, greatest)
        return tail if passes == family.passes_greatest else total(family.items) - tail

    return rewrite(formulation, for_definition) if sums else formulation


REDUCTION = Reduction(Stage.PERCENTILES, {Ranked}, apply)
