"""Which solvers a model goes to, how soon, and what keeps it from a proof."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.bins import Bins, bins_of
from sheetevolve.formulation.convexity import is_convex
from sheetevolve.formulation.definitions import Curve, Product
from sheetevolve.formulation.formulation import NO_NODE, Caveat, Formulation
from sheetevolve.formulation.knowledge import Knowledge
from sheetevolve.formulation.obstacles import obstacles_in
from sheetevolve.formulation.reducing import reduced
from sheetevolve.formulation.separating import Pieces
from sheetevolve.formulation.straightening import without_curved_terms
from sheetevolve.graph.memory import without_collection
from sheetevolve.solvers.choosing import exact_solver_for, local_solver_for
from sheetevolve.solvers.exact import ExactSolver
from sheetevolve.solvers.local import LocalProblem, LocalSolver


class RoutingParameters(NamedTuple):
    """Times are nominal seconds."""

    allowance: float = 2.0
    """An exact solver starts at once if it should need no more. Otherwise it waits until the search has taken as long.
    That applies only where other methods do well: on few genes, or on a smooth model."""
    seconds_a_kink: float = 1e-4
    seconds_a_curve: float = 2e-3
    seconds_in_a_simulation: float = 1.5e-2
    """For each switch or curve. Branching gets nowhere there."""
    seconds_a_whole_part: float = 3e-4
    """For each nonlinear part of a model of whole genes, a solver needs so much of the time limit to be of any use."""
    size_in_a_second: int = 1500
    """Of a model that has neighbourhoods, in rows and definitions. Its root takes time in the square of its size."""
    fewest_choices: int = 30
    """Whole genes or switches, from which a model is also solved a part at a time."""
    few_genes: int = 300
    usual_switches: tuple[int, int] = 20, 3
    """So many, and so many more for each gene. A model of few genes that has more is a simulation."""
    usual_curves: int = 40
    """For each gene."""
    fewest_pieces: int = 12
    largest_piece: int = 6


PARAMETERS = RoutingParameters()
_A_FIT = (
    "is a fit to data that is not linear in its parameters, so restarts stand in for a proof. "
    "A fit that is linear in them is proved"
)
_IN_PIECES = "adds up many separate curved parts, whose branches would multiply. Solve each part on its own"
_NO_TIME = "has too many switches for a solver to be of use within the time limit. Allow more time"
_TOO_MANY = (
    "has so many curves or switches that a proof is tried only if the search goes on long. "
    "Take fewer rows, or write it with MAX, MIN and curves that bend one way"
)


class Route:
    def __init__(self, knowledge: Knowledge, problem: LocalProblem | None, seconds: float) -> None:
        """`seconds` is the time limit."""
        self._knowledge, self._problem, self._space = knowledge, problem, knowledge.space
        self.has_started = False
        """Whether the exact solver has."""
        needed = 0.0 if self._space.real.any() else knowledge.nonlinear_parts * PARAMETERS.seconds_a_whole_part
        self._lacks_time = needed > max(seconds, PARAMETERS.allowance)

    @cached_property
    def local(self) -> LocalSolver | None:
        return local_solver_for(self._problem) if self._problem else None

    @cached_property
    def pieces(self) -> Pieces | None:
        """Only if they are many and small, and a local solver would not settle them."""
        pieces = self._knowledge.pieces if self._space.size >= PARAMETERS.fewest_pieces else None
        sizes = np.bincount(pieces.of_gene) if pieces else np.zeros(1)
        are_many = len(sizes) >= PARAMETERS.fewest_pieces and sizes.max() <= PARAMETERS.largest_piece
        return pieces if are_many and not self.is_convex else None

    @cached_property
    def is_convex(self) -> bool:
        """Whether it has curves, and yet a local optimum is the best of all."""
        formulation = self._knowledge.formulation if self._knowledge.is_cheap_to_formulate else None
        return bool(formulation and formulation.has_curves and not obstacles_in(formulation) and is_convex(formulation))

    @property
    def _is_a_fit(self) -> bool:
        return self._knowledge.residuals is not None and not (self._problem and len(self._problem.details.prices))

    @cached_property
    def exact(self) -> ExactSolver | None:
        residuals = self._knowledge.residuals
        if self._is_a_fit and residuals and residuals.is_the_cost and len(self._space.free_reals):
            return None  # it is sure to have curves, so a formulation would be time lost
        formulation = self._knowledge.formulation
        solver = exact_solver_for(formulation) if formulation else None
        # Branching gets nowhere on a fit to data, and its branches would multiply from piece to piece.
        return None if solver and Curve in solver.takes and (self._is_a_fit or self.pieces) else solver

    @cached_property
    def has_neighbourhoods(self) -> bool:
        """Whether it is large and discrete, and a solver can take its parts as they are."""
        if not self._may_have_parts or not self.is_linearised:
            return False
        wholes = int((~self._space.real).sum())
        return wholes >= PARAMETERS.fewest_choices or wholes + self.switches >= PARAMETERS.fewest_choices

    @cached_property
    def _may_have_parts(self) -> bool:
        knowledge = self._knowledge
        if self._lacks_time or knowledge.is_tall or self._space.size < PARAMETERS.fewest_choices or not self.exact:
            return False
        return knowledge.formulation is not None and not obstacles_in(knowledge.formulation)

    @cached_property
    def for_parts(self) -> Formulation | None:
        """What neighbourhoods are cut from. If curves have to be left out of it, only the mirror sees those."""
        if self.has_neighbourhoods:
            return self._knowledge.formulation
        if self._space.real.any() or not self._may_have_parts or (formulation := self._knowledge.formulation) is None:
            return None
        straight = without_curved_terms(formulation)
        solver = exact_solver_for(straight) if straight and straight.goal.terms else None
        return straight if solver and Curve not in solver.takes else None

    @cached_property
    def bins(self) -> Bins | None:
        with without_collection():
            return bins_of(self.for_parts, self._space) if self.for_parts else None

    @property
    def is_linearised(self) -> bool:
        """Whether the exact solver gets no curves."""
        return self.exact is not None and Curve not in self.exact.takes

    @cached_property
    def final(self) -> Formulation | None:
        """As the exact solver takes it."""
        if self.exact is None or (formulation := self._knowledge.formulation) is None:
            return None
        with without_collection():
            return reduced(formulation, self.exact.takes)

    @property
    def switches(self) -> int:
        """The whole variables that the reductions added."""
        return int(self.final.is_integer[self._space.size :].sum()) if self.final else 0

    @cached_property
    def _curves(self) -> int:
        formulation = self._knowledge.formulation
        return sum(isinstance(x, Curve | Product) for x in formulation.definitions.values()) if formulation else 0

    @property
    def is_a_simulation(self) -> bool:
        """Whether a few real genes feed very many switches or curves."""
        return bool(self._space.size <= PARAMETERS.few_genes and self._space.real.any() and self.branches_widely)

    @property
    def branches_widely(self) -> bool:
        """Whether the exact solver would get far more switches or curves than there are genes."""
        (usual, for_a_gene), genes = PARAMETERS.usual_switches, self._space.size
        has_many_curves = not self.is_linearised and self._curves > PARAMETERS.usual_curves * genes
        return has_many_curves or self.switches > usual + for_a_gene * genes

    def is_due(self, effort: float) -> bool:
        """Whether the exact solver should start, after a search of so many nominal seconds."""
        knowledge, affordable = self._knowledge, effort + PARAMETERS.allowance
        if self._lacks_time:
            return False
        if knowledge.is_tall:  # even its formulation takes long
            each = PARAMETERS.seconds_a_curve if knowledge.has_curves else PARAMETERS.seconds_a_kink
            if knowledge.nonlinear_parts * each > affordable:
                return False
        return self._seconds_to_branch <= affordable

    @cached_property
    def _seconds_to_branch(self) -> float:
        if self.exact is None:
            return math.inf
        if (
            self.has_neighbourhoods
            and not self._space.real.any()
            and not self._knowledge.is_linear
            and (formulation := self._knowledge.formulation)
        ):
            return ((len(formulation.constraints) + len(formulation.definitions)) / PARAMETERS.size_in_a_second) ** 2
        if self.is_a_simulation:
            return (self._curves + self.switches) * PARAMETERS.seconds_in_a_simulation
        is_smooth = self._space.real.all() and self._knowledge.is_smooth and not self.is_linearised
        return self._curves * PARAMETERS.seconds_a_curve if is_smooth else 0.0

    def solver(self, has_run: bool) -> str | None:
        """The name of the one that has the main part in the search. A run may end before an exact one starts."""
        if (self.has_started if has_run else self.is_due(0.0) and not self.is_convex) and self.exact:
            return self.exact.name
        is_smooth = self._knowledge.is_smooth or self.is_convex
        return self.local.name if self.local and (is_smooth or self.local.is_sparse) else None

    def obstacles(self, cost: float = math.inf) -> list[Caveat]:
        """`cost` is that of an answer, if one is known. What lies beyond it cannot void a proof."""
        knowledge = self._knowledge
        if self.is_convex:
            return []
        if self._lacks_time:
            return [Caveat(NO_NODE, _NO_TIME)]
        if knowledge.is_tall and not (self.has_started or self.is_due(0.0)):
            return [Caveat(NO_NODE, _A_FIT if self._is_a_fit else _TOO_MANY)]
        if not self.exact:
            return self.caveats(cost) or [Caveat(NO_NODE, _A_FIT if self._is_a_fit else _IN_PIECES)]
        if self.has_started or self.is_due(0.0):
            return self.caveats(cost)
        return [*(obstacles_in(knowledge.formulation) if knowledge.formulation else []), Caveat(NO_NODE, _TOO_MANY)]

    def caveats(self, cost: float) -> list[Caveat]:
        """The obstacles that would void the exact solver's bound, or that leave it none."""
        found = obstacles_in(self._knowledge.formulation) if self._knowledge.formulation else []
        if self.exact and self.final:
            found += [*self.final.caveats, *self.exact.caveats(self.final, self.final.goal_of(cost))]
        return [*dict.fromkeys(found)]
