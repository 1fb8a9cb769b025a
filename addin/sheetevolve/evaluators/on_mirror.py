"""Scores many candidates at once, on the compiled formulas. One that meets a doubtful case is recalculated instead."""

from collections.abc import Callable
from functools import cache, cached_property, partial

from sheetevolve.calculation.baseline import Calculation
from sheetevolve.evaluators.mirror import Mirror
from sheetevolve.evaluators.protocol import Evaluator, Readings, Recipe, Scorer
from sheetevolve.evaluators.recalculation import by_ironcalc, by_our_functions
from sheetevolve.formulation.knowledge import GraphKnowledge, Knowledge, Statement
from sheetevolve.formulation.slopes import with_slope
from sheetevolve.formulation.space import Floats, Space
from sheetevolve.formulation.tabulating import with_tables
from sheetevolve.graph.columns import reduced
from sheetevolve.graph.flat import flatten
from sheetevolve.graph.nodes import ZERO, Node, input_node
from sheetevolve.graph.primitives import Op
from sheetevolve.tape.assembly import assemble_flat

_DUST = 1e-6
"""A real gene counts as at least this share of the largest in its range, so that 1E-17 beside 100 counts as 0."""
_ADDITIONS_A_SECOND, _ADDITIONS_FOR_A_CALL = 1e10, 100


class MirrorEvaluator(Evaluator):
    name = "mirror"

    def __init__(self, mirror: Mirror, threads: int, space: Space | None = None) -> None:
        self._mirror, self._threads, self._space = mirror, threads, space
        recalculating = by_our_functions if mirror.slice.book.iterative else by_ironcalc  # which cannot iterate
        self._fallback = cache(lambda: recalculating(mirror.slice, mirror.cell_values))

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def mirror(self) -> Mirror:
        return self._mirror

    @cached_property
    def readings(self) -> Readings:
        parts = self._space.chromosomes if self._space else ()
        part_of = [part for part in parts for _ in range(part.size)]
        real = self._space.real.tolist() if self._space else []

        @cache
        def dust_in(first: int, end: int) -> Node:
            count = end - first
            return reduced(Op.MAX, abs(input_node(first, rows=count * (count > 1))), count) * _DUST

        return Readings(
            self.mirror.nodes, real, lambda j: dust_in(part_of[j].first, part_of[j].end) if real[j] else ZERO
        )

    @property
    def has_failed_to_score(self) -> bool:
        return self.mirror.doubt.number != 0 and self._fallback().has_failed_to_score

    def compile(self, recipe: Recipe, for_search: bool = False) -> Scorer:
        doubt, nodes = self.mirror.doubt, recipe(self.readings)
        flat = flatten(nodes if doubt.number == 0 else [*nodes, doubt])
        flat = with_tables(flat, self._space) if for_search and self._space else flat
        tape = assemble_flat(flat)
        on_tape, pace = partial(tape, threads=self.threads), _ADDITIONS_A_SECOND / (tape.work + _ADDITIONS_FOR_A_CALL)
        if doubt.number == 0:
            return Scorer(on_tape, pace, cache(lambda: with_slope(flat)) if for_search else None)
        recalculated = cache(lambda: self._fallback().compile(recipe).evaluate)

        def evaluate(candidates: Floats) -> Floats:
            results = on_tape(candidates)
            if (rows := results[:, -1] != 0).any():
                results[rows, :-1] = recalculated()(candidates[rows])
            return results[:, :-1]

        return Scorer(evaluate, pace)

    def calculate(self, candidate: Floats) -> Calculation:
        return self.mirror.calculate(candidate[None].copy())[0]

    def backup(self) -> Evaluator:
        return by_our_functions(self.mirror.slice, self.mirror.cell_values)

    def knowledge(self, space: Space, statement: Callable[[], Statement]) -> Knowledge:
        return GraphKnowledge(statement(), self.mirror.doubt.number == 0, self.threads)
