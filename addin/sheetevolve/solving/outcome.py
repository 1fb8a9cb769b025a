"""What a run found, in the sheet's own terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sheetevolve.calculation.baseline import Calculation
from sheetevolve.calculation.numbers import as_number
from sheetevolve.calculation.verdict import Disagrees, Verdict
from sheetevolve.formulation.space import Kind
from sheetevolve.model.definition import Goal, Sense
from sheetevolve.risk.simulation import Uncertainty
from sheetevolve.search.protocol import Conclusion, Memory, Stop
from sheetevolve.search.routing import Route
from sheetevolve.search.stopping import Moment
from sheetevolve.solving.compiled import Assessment, Compiled
from sheetevolve.solving.model_cells import Rule
from sheetevolve.solving.notes import Note, Obstacle
from sheetevolve.solving.obstacles import obstacles_of, solver_of
from sheetevolve.solving.problem import Problem
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import Value

_BINDING = 1e-8
"""A constraint binds if it is within this share of its limit or, for a limit of 0, of its terms."""


class GoalState(NamedTuple):
    goal: Goal
    before: Value
    after: Value
    met: bool
    """False only for a target that was missed."""


class GeneState(NamedTuple):
    cell: Cell
    before: Value
    after: Value
    bound: str
    """`lower` or `upper` if it ended on that bound."""


class ConstraintState(NamedTuple):
    text: str
    priority: str
    value: float
    limit: float
    slack: float
    """Room to spare; negative by as much as it is missed."""
    state: str
    """`met`, `binding` or `missed`."""
    shadow_price: float | None
    """How much the fitness rises if the limit rises by 1. Only for linear and smooth models without whole numbers."""
    holds: float | None
    """In what share of the fresh draws, for a model that has draws."""
    rule: Rule


@dataclass(frozen=True)
class Answer:
    """One set of values for the adjustable cells, and what follows from it."""

    goals: tuple[GoalState, ...]
    genes: tuple[GeneState, ...]
    constraints: tuple[ConstraintState, ...]

    @property
    def values(self) -> list[Value]:
        return [gene.after for gene in self.genes]

    @property
    def feasible(self) -> bool:
        scored = all(as_number(goal.after) == as_number(goal.after) for goal in self.goals)
        return scored and all(rule.state != "missed" for rule in self.constraints if rule.priority == "hard")


class Alternative(NamedTuple):
    """One of the best candidates, or a point of the Pareto front."""

    values: list[Value]
    fitness: list[float]
    feasible: bool


@dataclass(frozen=True)
class Outcome:
    status: str
    """`optimal`, `feasible`, `infeasible` or `unbounded`."""
    answer: Answer
    calculation: Calculation
    """The slice's formulas at the answer."""
    verdict: Verdict
    improved: bool
    """False if the cells keep the values that they had."""
    evaluations: int
    failures: int
    conclusion: Conclusion
    restarts: tuple[int, int]
    """How many reached the answer, of how many."""
    history: tuple[Moment, ...]
    best: tuple[Alternative, ...]
    front: tuple[Alternative, ...]
    noted: tuple[Note, ...]
    compiled: Compiled = field(repr=False)
    """As the run ended: it may have fallen back to a slower evaluator."""
    memory: Memory = field(repr=False)
    route: Route | None = field(repr=False)
    """To the solvers, if the default method ran."""
    least_cost: float = field(repr=False)
    """In the search's own terms."""
    uncertainty: Uncertainty | None
    runaways: tuple[Cell, ...]
    """For an unbounded model."""
    picked: int | None = field(default=None, kw_only=True)
    """Which of `alternatives` the answer is, from 0, if the user picked it in place of the search's own."""

    @property
    def problem(self) -> Problem:
        return self.compiled.problem

    @property
    def solver(self) -> str | None:
        """The exact or local solver that got the model."""
        return solver_of(self.compiled, self.route, has_run=True)

    @cached_property
    def obstacles(self) -> list[Obstacle]:
        """What kept it from a proof."""
        is_settled = self.conclusion.stop.is_proof or self.conclusion.stop is Stop.AT_FLOOR
        return [] if is_settled else obstacles_of(self.compiled, self.route, self.least_cost)

    @property
    def is_feasible(self) -> bool:
        return self.status in ("optimal", "feasible")

    @property
    def alternatives(self) -> tuple[Alternative, ...]:
        """The answers that the user can pick from."""
        return self.front or self.best

    @property
    def is_runner_up(self) -> bool:
        return self.picked is not None and not self.front

    @property
    def place(self) -> int:
        """Where the answer stands among `alternatives`, from 0."""
        if self.picked is not None:
            return self.picked
        return next((i for i, x in enumerate(self.alternatives) if x.values == self.answer.values), 0)

    @property
    def is_proved_infeasible(self) -> bool:
        is_sure = not (self.uncertainty or self.picked is not None or isinstance(self.verdict, Disagrees))
        is_shown = self.conclusion.stop in (Stop.PROVED_INFEASIBLE, Stop.ALL_TRIED)
        return self.status == "infeasible" and is_sure and is_shown

    @property
    def succeeded(self) -> bool:
        """Whether the answer is feasible, hits its targets, and is not in dispute."""
        is_met = all(goal.met for goal in self.answer.goals)
        return self.is_feasible and is_met and not isinstance(self.verdict, Disagrees)


def describe_answer(
    problem: Problem,
    values: Sequence[Value],
    outputs: Sequence[Value],
    assessment: Assessment,
    prices: Mapping[Rule, float] | None = None,
    earlier: Sequence[Value] = (),
    holds: Mapping[Rule, float] | None = None,
) -> Answer:
    """`outputs` are the model's cells when the adjustable ones hold `values`. The assessment gives the allowances.

    `earlier` are the model's cells before the run, if those are not the sheet's own values.
    """
    space = problem.space
    after, before = (
        dict(zip(problem.cells.outputs, outputs)),
        dict(zip(problem.cells.outputs, earlier or problem.before)),
    )
    goals = []
    for goal, allowed in zip(problem.model.goals, np.nan_to_num(assessment.target_allowances).tolist()):
        near = abs(as_number(after[goal.cell]) - goal.target) <= allowed
        goals.append(GoalState(goal, before[goal.cell], after[goal.cell], goal.sense is not Sense.TARGET or near))
    ranged = space.of_kind(Kind.REAL, Kind.INTEGER, Kind.BUDGET) & (space.low < space.high)
    genes = []
    for item, old, new, has_range in zip(problem.layout.inputs, problem.layout.originals, values, ranged):
        sides = {item.value(item.high): "upper", item.value(item.low): "lower"} if has_range else {}
        genes.append(GeneState(item.cell, old, new, sides.get(new, "")))
    constraints = []
    sizes, allowances = np.nan_to_num([assessment.sizes, assessment.allowances]).tolist()
    for rule, size, allowed in zip(problem.cells.rules, sizes, allowances):
        if rule.is_void and after[rule.is_void] == 1:
            continue
        value, limit = as_number(after[rule.left]), as_number(after[rule.right])
        room = {"<=": limit - value, ">=": value - limit, "=": -abs(value - limit)}[rule.constraint.relation]
        slack = room + rule.constraint.tolerance
        state = "met" if slack > _BINDING * (abs(limit) or size) else "binding" if slack >= -allowed else "missed"
        slack, price = 0.0 if state == "binding" else slack, (prices or {}).get(rule)
        constraints.append(
            ConstraintState(
                rule.text, rule.constraint.priority, value, limit, slack, state, price, (holds or {}).get(rule), rule
            )
        )
    return Answer(tuple(goals), tuple(genes), tuple(constraints))


def in_sheet_terms(history: Sequence[Moment], compiled: Compiled) -> tuple[Moment, ...]:
    """The search minimises, and leaves out the fitness's constant part. A target's history is the distance from it."""
    goals, offsets = compiled.problem.model.goals, compiled.scoring.offsets
    sign, offset = (-1 if goals[0].sense is Sense.MAXIMIZE else 1, offsets[0]) if goals else (1, 0.0)
    return tuple(Moment(generation, sign * best + offset, sign * mean + offset) for generation, best, mean in history)
