"""A model made ready to search: laid out, compiled, checked, and given an evaluator."""

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Protocol

import numpy as np

from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.graph.nodes import Node, node, post_order
from sheetevolve.graph.primitives import Op
from sheetevolve.lowering.cells import CircularReference, Lowering, NotCompilable
from sheetevolve.model.definition import Constraint, Model
from sheetevolve.model.validation import validate
from sheetevolve.search.protocol import Structure
from sheetevolve.search.repair import Repair
from sheetevolve.search.space import Flags, Floats, Kind
from sheetevolve.solving.baseline import Baseline
from sheetevolve.solving.confirmation import Comparison, Difference
from sheetevolve.solving.diagnosis import NeedsExcel, failure, refuse_foreign, refuse_loops, refuse_misread
from sheetevolve.solving.evaluators import (
    Evaluator,
    Function,
    MirrorEvaluator,
    RecalculatingEvaluator,
)
from sheetevolve.solving.layout import Choices, Layout, ModelCells, Rule, as_number
from sheetevolve.solving.piecewise import restate
from sheetevolve.solving.program import without_collection
from sheetevolve.solving.scoring import Analysis, Scoring
from sheetevolve.solving.sweep import Sweep
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.snapshot import Workbook
from sheetevolve.workbook.values import Value

EVALUATORS = ("auto", "mirror", "recalc")
_PROBES = 3
_LIVE_PACE = 100.0
_QUICK_TO_COMPILE = 1e6  # trials a second


class LiveSheet(Protocol):
    """The workbook as it is open in Excel."""

    def calculate(self, values: Sequence[Value], outputs: Sequence[Cell | str | float]) -> list[Value]:
        """Put values in the adjustable cells; then read cells, and evaluate formula texts."""


class Problem:
    def __init__(
        self,
        book: Workbook,
        model: Model,
        evaluator: str = "auto",
        threads: int | None = None,
        earlier_choices: Mapping[int, Choices] | None = None,
        live: LiveSheet | None = None,
        sweep: Sweep | None = None,
    ) -> None:
        if evaluator not in EVALUATORS or (threads is not None and threads < 1):
            raise UserError(f"The evaluator must be one of {', '.join(EVALUATORS)}, and threads at least 1.")
        self.references = References(book, model.sheet)
        validate(model, self.references)
        self.model = model = model.active()
        self.notes: list[str] = []
        self.checks: list[str] = []
        self._live, self._insists_on_mirror = live, evaluator == "mirror"
        with without_collection():
            self.cells = ModelCells(model, self.references)
            self.baseline = Baseline(book, self.cells.inputs, self.cells.extra, model.options.seed)
            refuse_loops(self.baseline, self.cells.outputs)
            self.layout = Layout(model, self.cells, self.baseline, earlier_choices or {})
            self.space = self.layout.space
            self.saved = [self.baseline.book.values.get(cell) for cell in self.cells.outputs]
            """The model's cells before the run."""
            self._note_baseline()
            self.recalculating = self._by_recalculation()
            self.comparison: Comparison | None = None
            self.calculator_is_trusted = True
            self.evaluator: Evaluator = self.recalculating
            if evaluator == "recalc":
                self.fall_back("")
            else:
                self._try_mirror(threads or os.cpu_count() or 1, sweep)
            if live and self.evaluator.name != "excel":
                self._suspect_hidden_reads()
            if self.evaluator.name != "excel":
                self._refuse_deaf_goals()
                self._refuse_certain_failure()
            self._note_idle_constraints()
            self._compile()

    def _note_idle_constraints(self) -> None:
        """Either is usually a slip in an address."""
        book, evolves = self.baseline.book, self.baseline.dependencies.evolves
        whole: dict[Constraint, list[Rule]] = {}
        for rule in self.cells.rules:
            whole.setdefault(rule.constraint, []).append(rule)
        for constraint, rules in whole.items():
            text = f"{self.references.show(constraint.left)} {constraint.relation} "
            text += self.references.show(constraint.right)
            if not any(evolves(rule.left) or evolves(rule.right) for rule in rules):
                self.notes.append(f"The constraint {text} does not depend on the adjustable cells.")
            elif all(book.values.get(rule.right) is None and not evolves(rule.right) for rule in rules):
                self.notes.append(f"The limit in {text} is empty, so it counts as 0.")

    def _suspect_hidden_reads(self) -> None:
        """A VBA function can read cells that are not its arguments, so it may depend on the genes unseen."""
        baseline = self.baseline
        deaf = [goal.cell for goal in self.model.goals if not baseline.dependencies.evolves(goal.cell)]
        for cell in baseline.dependencies.upstream(deaf):
            if cell in baseline.book.formulas and (part := baseline.foreign_part(cell)):
                return self._go_live(f"{cell} uses {part}")

    def _refuse_deaf_goals(self) -> None:
        for goal in self.model.goals:
            dependencies = self.baseline.dependencies
            # What OFFSET or INDIRECT reads shows only once the cell is compiled.
            fixed = self.evaluator.nodes[goal.cell].constant and not dependencies.surely_evolves(goal.cell)
            if fixed or not dependencies.evolves(goal.cell):
                raise UserError(
                    f"The fitness cell {goal.cell} does not depend on the adjustable cells "
                    f"({', '.join(str(genes.area) for genes in self.model.genes[:3])}). "
                    "Choose cells that its formula reads."
                )

    def _note_baseline(self) -> None:
        if self.baseline.was_stale:
            self.notes.append("The values saved in the file were out of date, so they were recalculated first.")
        if self.baseline.random:
            read = set(self.baseline.dependencies.upstream(self.cells.outputs))
            for cell in [cell for cell in self.baseline.random if cell in read][:1]:
                self.notes.append(
                    f"{cell} draws random numbers. The draws were fixed by seed {self.model.options.seed} for the "
                    "whole run; Excel will draw others, and the fitness will change with them."
                )

    def _by_recalculation(self) -> RecalculatingEvaluator:
        baseline, outputs = self.baseline, self.cells.outputs
        fixed = [(cell, x) for cell, x in zip(outputs, self.saved) if cell not in baseline.book.formulas]
        adjustable = set(self.cells.inputs)
        constants = {cell: node(as_number(value)) for cell, value in fixed if cell not in adjustable}
        lean = cache(lambda: baseline.lean_calculator(outputs))

        def recalculate(candidate: Floats) -> list[Value]:
            return lean().calculate(zip(baseline.inputs, self.layout.values(candidate)), outputs)

        pace = 1e6 / (20 + len(baseline.book.formulas) + 2 * (len(outputs) + len(adjustable)))
        self._constants = constants
        return RecalculatingEvaluator("recalc", outputs, constants, recalculate, pace)

    def _try_mirror(self, threads: int, sweep: Sweep | None) -> None:
        try:
            baseline, inputs = self.baseline, self.layout.inputs()
            general = sweep and sweep.specialised(baseline, inputs, self.cells.outputs)
            lowering = general or Lowering(baseline.resolver, inputs, baseline.dependencies)
            mirror = MirrorEvaluator(lowering, self.cells.outputs, self.recalculating, threads)
        except NotCompilable as refusal:
            return self.fall_back(f"{refusal.cell} {refusal.reason}")
        except CircularReference as loop:
            if not (self._live and self.baseline.book.iterative):
                raise
            return self._go_live(f"{loop.loop[0]} is calculated by iteration")
        self.evaluator, self.comparison = mirror, Comparison(mirror)
        if objection := self._check_mirror(mirror, self.comparison):
            self.fall_back(objection)

    def _check_mirror(self, mirror: MirrorEvaluator, comparison: Comparison) -> str:
        baseline, start = self.baseline, self.space.start
        if self.layout.values(start) == self.layout.originals:
            has_saved = any(cell in baseline.original.values for cell in mirror.lowering.lowered)
            if difference := comparison.first_difference(start, self.saved, baseline.book.values.get):
                return difference.describe("the saved file")
            if has_saved and not baseline.was_stale:
                self.checks.append("the mirror gives the values saved in the file")
        # Excel has sided with the mirror at such a cell, so IronCalc is no judge of this model.
        if cell := next((cell for cell in mirror.lowering.lowered if cell in baseline.distrusted), None):
            self._distrust_calculator(cell)
        for candidate in self.sample(_PROBES):
            if difference := self.difference_at(candidate):
                return difference.describe("IronCalc")
        if self.calculator_is_trusted:
            self.checks.append(f"the mirror agrees with IronCalc at {_PROBES} random points")
        return ""

    def _distrust_calculator(self, cell: Cell) -> None:
        self.calculator_is_trusted = False
        self.notes.append(f"IronCalc does not calculate {cell} as Excel does, so it could not confirm the answer.")

    def difference_at(self, candidate: Floats) -> Difference | None:
        if self.comparison is None or not self.calculator_is_trusted:
            return None
        outputs = self.baseline.recalculate(self.layout.values(candidate), self.cells.outputs)
        difference = self.comparison.first_difference(candidate, outputs, self.baseline.calculator.value)
        if difference and self.baseline.misreadings.is_suspect(difference.cell):
            self._distrust_calculator(difference.cell)
            return None
        return difference

    def fall_back(self, cause: str) -> None:
        """Give up the mirror for a slower evaluator."""
        if self._insists_on_mirror:
            raise UserError(f"{cause}, so the mirror cannot serve. Leave out --evaluator mirror.")
        mirror_was_wrong = self.comparison is not None
        self.comparison, self.evaluator, self.checks = None, self.recalculating, []
        try:
            refuse_foreign(self.baseline, self.cells.outputs)
            if not mirror_was_wrong:
                refuse_misread(self.baseline, self.cells.outputs, map(self.layout.values, self.sample(_PROBES)), cause)
        except NeedsExcel as need:
            if not self._live:
                raise
            return self._go_live(need.cause)
        if cause:
            rate = trials_a_second(self.recalculating.compile(lambda _: [])[0], self.sample(2))
            # A compiled formula takes about a nanosecond for each trial.
            slower = 1e9 / (100 + len(self.baseline.dependencies.upstream(self.cells.outputs))) / rate
            self.notes.append(
                f"{cause}, so each trial recalculates the sheet: {rate:,.0f} trials a second, "
                f"roughly {float(f'{slower:.1g}'):,.0f} times slower than the mirror would be."
            )

    def _go_live(self, cause: str) -> None:
        self.evaluator = self.live_evaluator()
        self.comparison, self.calculator_is_trusted = None, False
        self.notes.append(f"{cause}, so Excel itself recalculates each trial, which is thousands of times slower.")

    def live_evaluator(self) -> RecalculatingEvaluator:
        return RecalculatingEvaluator(
            "excel",
            self.cells.outputs,
            self._constants,
            lambda x: self.live_outputs(self.layout.values(x)),
            _LIVE_PACE,
        )

    def live_outputs(self, values: Sequence[Value]) -> list[Value]:
        assert self._live is not None
        return self._live.calculate(values, [self.cells.extra.get(cell, cell) for cell in self.cells.outputs])

    def sample(self, count: int) -> Floats:
        """The same random candidates whatever the seed and the cells' present values."""
        rng = np.random.default_rng(0)
        origin = replace(self.space, start=np.clip(0.0, self.space.low, self.space.high))
        return Repair(self.space)(origin.sample(rng, count), rng)

    @cached_property
    def _sampled_outputs(self) -> Floats:
        return self.outputs(self.sample(128 if self.comparison else 8))

    def outputs(self, candidates: Floats) -> Floats:
        """The model's cells for each candidate."""
        if self.comparison:
            return self.comparison.outputs(candidates)
        return self.evaluator.compile(lambda nodes: [*nodes.values()])[0](candidates)

    def _refuse_certain_failure(self) -> None:
        """An error that begins in a cell which no gene reaches, and that no trial avoids."""
        for column, (cell, value) in enumerate(zip(self.cells.outputs, self.saved)):
            if math.isnan(as_number(value)) and np.isnan(self._sampled_outputs[:, column]).all():
                origin, message = failure(self.baseline, cell, self.baseline.book.values.get)
                if origin in self.cells.extra:
                    raise self.cells.no_number(origin, value)
                if not self.baseline.dependencies.evolves(origin):
                    raise message

    def total_failure(self) -> UserError:
        """The message for a run in which every trial failed."""
        values = self.baseline.recalculate(self.layout.values(self.sample(1)[0]), self.cells.outputs)
        cell = next(
            (cell for cell, x in zip(self.cells.outputs, values) if math.isnan(as_number(x))),
            self.cells.outputs[0],
        )
        return failure(self.baseline, cell, self.baseline.calculator.value)[1]

    @cached_property
    def _spreads(self) -> list[float]:
        """How much each fitness typically varies, which is the unit of a soft constraint's penalty."""
        spreads = [1.0] * max(1, len(self.model.goals))
        if not all(rule.hard for rule in self.cells.rules):
            for i, goal in enumerate(self.model.goals):
                values = self._sampled_outputs[:, self.cells.outputs.index(goal.cell)]
                if np.isfinite(values).any():
                    spreads[i] = float(np.ptp(np.nanpercentile(values, [10, 90]))) or 1.0
        return spreads

    def scoring(self, nodes: Mapping[Cell, Node]) -> Scoring:
        return Scoring(self.model, self.layout.open_rules, nodes, self._spreads)

    def _compile(self) -> None:
        self.score, self._pace = self.evaluator.compile(lambda nodes: self.scoring(nodes).score_nodes())
        evaluator, scoring = self.evaluator, self.scoring(self.evaluator.nodes)
        self.structure = Structure(
            self._pace,
            scoring.floor(),
            details=self._on_demand(lambda: evaluator.compile(lambda nodes: self.scoring(nodes).detail_nodes())[0]),
            equalities=tuple(scoring.equalities),
            prices=tuple(scoring.prices),
        )
        self.analysis: Analysis | None = None
        self.unread: Flags = np.zeros(self.space.size, bool)
        """Genes that neither a goal nor a constraint reads."""
        if isinstance(mirror := self.evaluator, MirrorEvaluator):
            self.analysis = analysis = Analysis(scoring, self.cells.rules, (~self.space.real).tolist())
            usable = analysis.residuals and mirror.doubt.number == 0
            self.structure = replace(
                self.structure,
                rows=tuple(analysis.rows),
                objective=analysis.objective,
                smooth=analysis.smooth,
                residuals=self._on_demand(partial(mirror.compile_inner, analysis.residuals)) if usable else None,
                squares=analysis.squares,
            )
            if not analysis.linear and not self.space.parts(Kind.ORDER) and mirror.doubt.number == 0:
                self.structure = replace(self.structure, restate=lambda: restate(scoring, self.space, analysis.rows))
            self.unread[:] = True
            self.unread[[int(x.value) for x in post_order(mirror.nodes.values()) if x.op is Op.INPUT]] = False
            self.structure = replace(self.structure, unread=tuple(np.flatnonzero(self.unread).tolist()))

    def _on_demand(self, build: Callable[[], Function]) -> Function:
        """A large model's extra tapes wait until a local solver asks for them."""
        compiled = cache(build)
        if self._pace > _QUICK_TO_COMPILE and self.model.options.method == "auto":
            return compiled()
        return lambda candidates: compiled()(candidates)

    def hand_to_excel(self, cause: str) -> None:
        self._go_live(cause)
        self._compile()

    def abandon_mirror(self, cause: str) -> None:
        self.fall_back(cause)
        self._compile()


def trials_a_second(function: Callable[[Floats], Floats], candidates: Floats) -> float:
    function(candidates[:1])
    started, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < 0.03:
        count += len(function(candidates))
    return count / elapsed
