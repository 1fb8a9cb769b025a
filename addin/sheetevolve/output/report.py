"""An outcome in the sheet's own words and formats, with what explains it. Each part is worked out when asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from sheetevolve.calculation.numbers import as_number
from sheetevolve.explaining.conflict import Conflict, conflict_of
from sheetevolve.explaining.fit import Fit, fit_of
from sheetevolve.explaining.sensitivity import price_ranges, reduced_costs
from sheetevolve.output.numbers import as_shown
from sheetevolve.output.wording import headline, listed
from sheetevolve.solving.model_cells import Rule
from sheetevolve.solving.outcome import ConstraintState, GeneState, Outcome
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.cell_formats import CellFormats
from sheetevolve.workbook.labels import label_of, with_enough_digits
from sheetevolve.workbook.values import Value, display


class SweepPoint(NamedTuple):
    value: float
    status: str
    fitness: float | None
    cells: dict[str, Value]


class Swept(NamedTuple):
    """The answer at several values of one input."""

    cell: Cell
    points: Sequence[SweepPoint]

    def curve(self) -> tuple[list[float], list[float]]:
        """The values that have an answer, and its fitness at each."""
        answered = [(x.value, x.fitness) for x in self.points if x.fitness is not None]
        return [value for value, _ in answered], [fitness for _, fitness in answered]


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    swept: Swept | None = None

    def label(self, cell: Cell) -> str:
        problem = self.outcome.problem
        is_in_a_row = any(cell._replace(column=cell.column + side) in self._limited for side in (-1, 1))
        return label_of(problem.book, cell, [genes.area for genes in problem.model.genes], is_in_a_row)

    @cached_property
    def _limited(self) -> set[Cell]:
        return {self.source(x.rule) for x in self.outcome.answer.constraints}

    def name(self, cell: Cell) -> str:
        address = self.outcome.problem.references.show(cell.area)
        return f"{label} ({address})" if (label := self.label(cell)) else address

    def source(self, rule: Rule) -> Cell:
        return self.outcome.problem.cells.source(rule.left)

    @cached_property
    def genes(self) -> list[GeneState]:
        """If they are many, those that changed come first."""
        genes = self.outcome.answer.genes
        return sorted(genes, key=lambda x: len(genes) > 20 and (x.before or 0) == x.after)

    @cached_property
    def constraints(self) -> list[ConstraintState]:
        return sorted(self.outcome.answer.constraints, key=lambda x: ("missed", "binding", "met").index(x.state))

    @cached_property
    def _formats(self) -> CellFormats:
        return CellFormats(self.outcome.problem.book)

    def format_of(self, cell: Cell, *values: Value) -> str:
        code = self._formats.look(cell).number_format
        return "" if code in ("General", "@") else with_enough_digits(code, values)

    def shown(self, cell: Cell, value: Value) -> str:
        text = as_shown(value, self.format_of(cell, value), self.outcome.problem.book.dates_from_1904)
        return display(value) if isinstance(value, float) and not any(map(str.isalnum, text)) else text  # a dash for 0

    @cached_property
    def conflict(self) -> Conflict | None:
        found_none = self.outcome.status == "infeasible" and self.outcome.picked is None
        return conflict_of(self.outcome) if found_none else None

    @cached_property
    def price_ranges(self) -> dict[Rule, tuple[float, float]]:
        return price_ranges(self.outcome)

    @cached_property
    def reduced_costs(self) -> dict[Cell, float]:
        return reduced_costs(self.outcome)

    @cached_property
    def fit(self) -> Fit | None:
        return fit_of(self.outcome) if self.outcome.picked is None else None

    def _distance_from_best(self) -> str:
        goal, best = self.outcome.answer.goals[0], self.outcome.best[0].fitness[0]
        cell, distance = goal.goal.cell, as_number(goal.after) - best
        if not distance:
            return f"{self.name(cell)} is the same as in the best answer."
        side = "above" if distance > 0 else "below"
        return f"{self.name(cell)} is {display(abs(distance), 6)} {side} the best answer's {self.shown(cell, best)}."

    def sentences(self) -> list[str]:
        """What was decided, and what limits it."""
        outcome, answer = self.outcome, self.outcome.answer
        lines = [headline(outcome, has_proved_conflict=bool(self.conflict and self.conflict.is_proved))]
        if outcome.runaways:
            return [*lines, f"These can grow without limit: {listed([*map(self.name, outcome.runaways)], '; ')}."]
        if self.conflict and self.conflict.is_proved:
            names = [
                f"{self.label(x.cell)} ({x.text})" if self.label(x.cell) else x.text for x in self.conflict.members
            ]
            return [*lines, f"{'These cannot all' if names[1:] else 'This cannot'} hold: {listed(names, '; ')}."]
        if outcome.is_proved_infeasible:
            return [*lines, "Which constraints conflict could not be proved, so only those missed are named."]
        if self.conflict:
            return [*lines, "It is not proved that there is none. A longer search may find one."]
        if outcome.is_runner_up and answer.goals:
            lines.append(self._distance_from_best())
        for x in answer.goals if len(answer.goals) <= 2 else ():
            before, after = (self.shown(x.goal.cell, value) for value in (x.before, x.after))
            lines += [f"{self.name(x.goal.cell)} went from {before} to {after}."] * (before != after)
        binding = (x for x in self.constraints if x.state == "binding" and x.rule.constraint.relation != "=")
        if names := [*dict.fromkeys(self.label(self.source(x.rule)) or x.text for x in islice(binding, 1000))]:
            lines.append(f"It is held back by: {listed(names, '; ')}.")
        if fit := self.fit:
            name = "Weighted R squared" if fit.is_weighted else "R squared"
            lines.append(f"{name} is {display(fit.r_squared, 6)} over {len(fit.observed):,} observations.")
            lines += [f"The data cannot tell apart {listed([*map(self.name, fit.confounded)])}."] * bool(fit.confounded)
        return lines
