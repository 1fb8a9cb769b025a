"""Which solver has a model, and which cells keep it from a proof."""

import math
from collections.abc import Iterable

from sheetevolve.calculation.slice import random_cells
from sheetevolve.formulation.formulation import Caveat
from sheetevolve.formulation.space import Kind
from sheetevolve.graph.columns import spread
from sheetevolve.graph.flat import Flat
from sheetevolve.graph.memory import without_collection
from sheetevolve.graph.primitives import Op
from sheetevolve.graph.simplifying import NONE
from sheetevolve.search.methods.enumeration import is_enumerable
from sheetevolve.search.routing import Route
from sheetevolve.solving.compiled import Compiled
from sheetevolve.solving.notes import Obstacle
from sheetevolve.workbook.address import Cell

_MOST_NAMED = 10


def planned_route(compiled: Compiled) -> Route | None:
    """What a run would take. Only the default method uses solvers, and only for one goal."""
    model = compiled.problem.model
    return (
        Route(compiled.knowledge, compiled.local_problem, model.options.time_limit)
        if model.options.method == "auto" and model.objectives == 1
        else None
    )


def _needs_no_solver(compiled: Compiled, route: Route) -> bool:
    return not compiled.knowledge.is_linear and is_enumerable(compiled.problem.space, compiled.objective.pace, route)


def solver_of(compiled: Compiled, route: Route | None, has_run: bool = False) -> str | None:
    return None if route is None or _needs_no_solver(compiled, route) else route.solver(has_run)


def obstacles_of(compiled: Compiled, route: Route | None, cost: float = math.inf) -> list[Obstacle]:
    """`cost` is that of the best answer, if there is one yet. Of each kind of obstacle, the first is named."""
    problem, model = compiled.problem, compiled.problem.model
    goal = problem.cells.source(problem.cells.outputs[0])
    if model.objectives > 1:
        return [Obstacle(model.goals[1].cell, "is a second goal, and a front is never proved. Make it a constraint")]
    if route is None:
        return [Obstacle(goal, "is searched by the classic method, which proves nothing. Use the automatic one")]
    if problem.slice.draws_read:
        cell = next(iter(random_cells(problem.slice)), goal)
        return [
            Obstacle(cell, "draws random numbers, so the fitness is an estimate. Put a table of draws in its place")
        ]
    if _needs_no_solver(compiled, route):
        return []
    if not compiled.knowledge.is_known:
        causes = [note.obstacle for note in compiled.notes if note.obstacle]
        cell, reason = causes[0] if causes else (goal, "is recalculated")
        return [
            Obstacle(problem.cells.source(cell), f"{reason}, so no solver can read it. Write it so that it compiles")
        ]
    if orders := problem.space.parts(Kind.ORDER):
        reason = "begins an order, which no exact solver takes. For a short one, use a table of binary cells instead"
        return [Obstacle(problem.layout.cells[orders[0].first], reason)]
    first: dict[str, Caveat] = {}
    for caveat in route.obstacles(cost):
        first.setdefault(caveat.reason, caveat)
    caveats = [*first.values()][:_MOST_NAMED]
    cells = _cells_of(compiled, [caveat.origin for caveat in caveats if caveat.origin >= 0])
    return [
        Obstacle(cells.get(x.origin, goal), x.reason.format(problem.cells.as_typed(problem.layout.cells[x.gene])))
        for x in caveats
    ]


def _cells_of(compiled: Compiled, nodes: list[int]) -> dict[int, Cell]:
    """For each of these nodes of the graph, the nearest cell whose formula has it."""
    mirror = compiled.evaluator.mirror
    if not nodes or mirror is None:
        return {}
    with without_collection():
        flat = compiled.knowledge.graph_with([spread(x.column.data, len(x.block.cells)) for x in mirror.compiled])
    if flat is None:
        return {}
    roots = flat.outputs[len(flat.outputs) - len(mirror.cells) :].tolist()
    owners = dict(zip(reversed(roots), reversed(mirror.cells)))  # of cells that only pass a value on, the first
    for x in range(max(roots), min(nodes), -1):
        if x in owners:
            for operand in _operands(flat, x):
                owners.setdefault(operand, owners[x])
    return {x: compiled.problem.cells.source(owners[x]) for x in nodes if x in owners}


def _operands(flat: Flat, x: int) -> Iterable[int]:
    operands: list[int] = flat.operands[x].tolist()
    if flat.ops[x] != Op.LIST:
        return (y for y in operands if y != NONE)
    start, count, is_table = operands
    return () if is_table else flat.entries[start : start + count].tolist()
