"""What the reductions that remove one kind of definition share."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.definitions import Definition
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear, variable
from sheetevolve.formulation.pushes import pushes_of

D = TypeVar("D", bound=Definition)


class Defined(NamedTuple):
    """A variable that loses its definition, and from which sides rows must now hold it."""

    number: int
    is_pushed_down: bool
    is_pushed_up: bool

    @property
    def value(self) -> Linear:
        return variable(self.number)

    @property
    def sides(self) -> list[float]:
        """1 if it must be held at or above its true value, and -1 if at or below."""
        return [sign for sign, is_pushed in ((1.0, self.is_pushed_down), (-1.0, self.is_pushed_up)) if is_pushed]


def replace_kind(
    formulation: Formulation, kind: type[D], state: Callable[[Builder, Defined, D], None], only_convex: bool = False
) -> Formulation:
    """`state` adds what stands for a definition. With `only_convex`, one that is pushed up is left as it is."""
    down, up = pushes_of(formulation)

    def for_definition(builder: Builder, j: int, definition: Definition) -> Linear | None:
        if not isinstance(definition, kind) or (only_convex and j in up):
            return None
        state(builder, Defined(j, j in down, j in up), definition)
        return variable(j)

    return rewrite(formulation, for_definition)
