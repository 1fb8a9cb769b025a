"""A switch is the stronger, the tighter the bounds on what it governs. So those are narrowed first."""

from sheetevolve.formulation.definitions import Choice, Floor, Greatest, Lookup, Positive, Product, Ranked, Tail
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.pushes import pushes_of
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.tightening import tightened

_SWITCHED = frozenset({Choice, Floor, Lookup, Positive, Product, Ranked})


def apply(formulation: Formulation) -> Formulation:
    if formulation.kinds.isdisjoint(_SWITCHED):
        up = pushes_of(formulation).up
        if not any(j in up and isinstance(x, Greatest | Tail) for j, x in formulation.definitions.items()):
            return formulation  # its kinks are all convex, and need no switch
    return tightened(formulation)


REDUCTION = Reduction(Stage.BOUNDS, _SWITCHED | {Greatest, Tail}, apply)
