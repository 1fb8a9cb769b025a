"""The ways to choose a part of a model and to solve it. Each gives a job, which then runs in a thread of its own."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.blocks import Blocks
from sheetevolve.formulation.constraints import Penalty, Row
from sheetevolve.formulation.definitions import Peak
from sheetevolve.formulation.folding import Folder
from sheetevolve.formulation.linear import variable
from sheetevolve.formulation.reducing import reduced
from sheetevolve.search.board import Board
from sheetevolve.search.methods.neighbourhoods.diagrams import Diagram
from sheetevolve.search.methods.neighbourhoods.diving import Dive
from sheetevolve.search.methods.neighbourhoods.incumbent import Incumbent
from sheetevolve.search.methods.neighbourhoods.links import Links
from sheetevolve.search.methods.neighbourhoods.parameters import PARAMETERS
from sheetevolve.search.methods.neighbourhoods.sequences import in_their_order
from sheetevolve.search.methods.neighbourhoods.shapes import Shape
from sheetevolve.solvers import cp_sat, highs
from sheetevolve.solvers.exact import Request, Solution


class Job(NamedTuple):
    free: list[int]
    solve: Callable[[Request], Solution]
    """Its points have a value for each free gene."""


Way = Callable[[Incumbent, int], Job]
"""From the number of genes to set free."""


class Parts:
    def __init__(self, board: Board, folder: Folder) -> None:
        self._board, self._folder, self._formulation, self._rng = board, folder, folder.formulation, board.rng
        self.links = Links(folder, board.rng)
        self.peaks = [x for x in self._formulation.definitions.values() if isinstance(x, Peak)]
        self._tasks = {j for peak in self.peaks for start in peak.operands for j in start.terms}

    def of_shape(self, shape: Shape, at: Incumbent, size: int) -> Job:
        free = {*shape(at.point.genes, self._around(at), size)}
        return self._for_a_solver(at, free | self._tasks, more=in_their_order(self.peaks, at.values, free))

    def _around(self, at: Incumbent) -> Sequence[int]:
        """All the genes, or those of a term of the goal that has room to fall."""
        terms, variables = self._formulation.goal.terms, self._formulation.variables
        if self._rng.random() < PARAMETERS.costly_chance:
            rooms = np.array(
                [w * (at.values[j] - (variables.low if w > 0 else variables.high)[j]) for j, w in terms.items()]
            )
            if (rooms := np.where(np.isfinite(rooms), rooms.clip(0), 0.0)).any():
                return self.links.genes_in(variable([*terms][self._rng.choice(len(rooms), p=rooms / rooms.sum())]))
        return range(self._formulation.genes)

    def to_mend(self, busy: Collection[int], at: Incumbent, size: int) -> Job:
        """A broken row must hold if all its genes are free. Otherwise it is missed by as little as can be."""
        genes_of = self.links.genes_of_row
        wanted = [number for number in at.broken if not any(j in busy for j in genes_of(number))] or [*at.broken]
        free = {*self.links.mending(wanted, size), *self._tasks}
        eased = {
            number: self._formulation.constraints[number]
            for number in at.broken
            if not free.issuperset(genes_of(number))
        }
        price = PARAMETERS.price_of_a_miss * self._board.objective.spread
        more = [Penalty(row.expression, row.low, row.high, price=price / row.size) for row in eased.values()]
        return self._for_a_solver(at, free, eased, more)

    def _for_a_solver(
        self, at: Incumbent, genes: Iterable[int], dropped: Collection[int] = (), more: Sequence[Row] = ()
    ) -> Job:
        free = sorted(genes)

        def solve(request: Request) -> Solution:
            part, known = self._folder.part(at.values, free, dropped, more), at.point.genes[free]
            solver = cp_sat.SOLVER if cp_sat.can_take(part) else highs.SOLVER
            solution = solver.solve(
                reduced(part, solver.takes), replace(request, known=known, is_rough=solver is cp_sat.SOLVER)
            )
            size = sum(len(x.operands) for x in part.definitions.values()) + sum(
                len(x.expression.terms) for x in part.constraints
            )
            return replace(solution, work=solution.work + PARAMETERS.least_seconds + PARAMETERS.seconds_a_term * size)

        return Job(free, solve)

    def of_blocks(self, blocks: Blocks, diagrams: Sequence[Diagram], power: float, at: Incumbent, size: int) -> Job:
        """The same stretch of some blocks. Its share of their length is the part's share of all, to this power."""
        is_free, share = np.zeros(self._formulation.genes, bool), size / self._formulation.genes
        length = share**power
        start = np.clip(self._rng.uniform(-length / 2, 1 - length / 2), 0, 1 - length)
        order = self._rng.permutation(len(diagrams))
        chosen, held = np.split(order, [max(2, round(share / length * len(diagrams)))])
        for genes in (diagrams[block].genes for block in chosen):
            is_free[genes[math.floor(start * len(genes)) : math.ceil((start + length) * len(genes))]] = True
        goal = self._formulation.goal
        own_costs = sum(
            goal.terms.get(j, 0.0) * at.values[j] for block in held for j in blocks.blocks[block].definitions
        )
        cost = goal.value(at.values) + sum(row.price * row.miss(at.values) for row in self._formulation.penalties)
        cutoff = math.inf if at.point.violation else cost + PARAMETERS.rounding * abs(cost) - own_costs

        def solve(request: Request) -> Solution:
            return Dive(blocks, [diagrams[block] for block in chosen], at.point.genes, is_free, request).solve(cutoff)

        return Job(np.flatnonzero(is_free).tolist(), solve)
