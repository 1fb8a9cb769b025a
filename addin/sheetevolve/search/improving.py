"""From a candidate to the bottom of its basin, and on to the basins around it. Several members use these."""

import math
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.board import SAME, WORTH_WAITING, Board
from sheetevolve.search.neighbours import creep, descend_order, descend_wholes, kick, pair_moves, single_steps
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.search.repair import holds_for_wholes
from sheetevolve.solvers.choosing import solve_exactly
from sheetevolve.solvers.exact import Request


class ImprovingParameters(NamedTuple):
    iterations: int = 200
    """Of the local solver, for a candidate that matters."""
    repeats: int = 3
    """It runs again after a large gain, since its scaling was that of the old point."""
    fall: float = 1e-3
    """With exact derivatives, only after the cost has fallen to this share."""
    iterations_after_a_kick: int = 50
    iterations_for_a_neighbour: int = 20
    neighbour_steps: tuple[float, ...] = 1.0, -1.0, 2.0, -2.0
    neighbours: float = 1 / 8
    """Of each sort that are refitted, as a share of a batch."""
    nearly_feasible: float = 1e-2
    """A local solver's answer with a smaller violation is moved onto the constraints."""
    seconds_a_row: float = 2e-4
    """Nominal, for a short search by HiGHS."""


PARAMETERS = ImprovingParameters()
BY_KEY = attrgetter("key")


def improve(
    board: Board, point: Point, settled: Floats | None = None, iterations: int = PARAMETERS.iterations
) -> Steps[Point]:
    space, repeats = board.space, PARAMETERS.repeats if iterations >= PARAMETERS.iterations else 1
    for part in space.parts(Kind.ORDER):
        point = yield from descend_order(point, part, settled)
    if not space.real.any():
        return (yield from descend_wholes(space, point, board.batch * 2, board.repair, board.rng))
    point = yield from refined(board, point, iterations, repeats)
    moved = yield from descend_wholes(space, point, board.batch * 2, board.repair, board.rng)
    return point if moved is point else (yield from refined(board, moved, iterations, repeats))


def refined(
    board: Board,
    point: Point,
    iterations: int = PARAMETERS.iterations,
    repeats: int = PARAMETERS.repeats,
    is_near: bool = False,
) -> Steps[Point]:
    """By the local solver. `is_near` says that the point is close to the optimum that is wanted."""
    if not board.has_free_reals:
        return point if point.violation < math.inf else (yield from board.score(point.genes))
    if (local := board.route.local) is None:
        return (yield from creep(board.space, point, board.batch, board.repair, board.rng))
    for repeat in range(repeats):
        stays_near = is_near or (repeat > 0 and point.violation == 0)
        found = yield from _first_feasible(board, local.improve(point.genes, board.space, iterations, stays_near))
        earlier, point = point, found if found.beats(point) else point
        is_settled = local.is_sparse and found.violation == 0 and abs(found.cost) > PARAMETERS.fall * abs(earlier.cost)
        if is_settled or board.at_floor(point) or not found.beats(earlier, WORTH_WAITING):
            break
    return point


def _first_feasible(board: Board, candidates: Iterable[Floats]) -> Steps[Point]:
    """Or else the one that misses by least."""
    points = []
    for x in candidates:
        points.append((yield from board.score(x)))
        if points[-1].violation:
            points.append((yield from restored(board, x, PARAMETERS.nearly_feasible)))
        if points[-1].violation == 0:
            break
    return min(points, key=BY_KEY)


def restored(board: Board, x: Floats, most_violation: float = math.inf) -> Steps[Point]:
    """Moved onto the constraints, unless it is too far from them."""
    if board.projection and board.has_free_reals:
        x = board.projection.restore(x, board.space, most_violation)
    is_valid = board.space.keeps_budgets(x[None])[0]
    return (yield from board.score(x if is_valid else board.repair(x[None].copy(), board.rng)[0]))


def within_linear_rules(board: Board, x: Floats, nodes: int) -> Floats:
    """A random candidate that meets the linear constraints; or x, if a short search finds none."""
    space, linear = board.space, board.knowledge.linear_part
    if linear is None or not linear.constraints or space.parts(Kind.ORDER):
        return x
    aim = Linear({j: board.rng.standard_normal() for j in np.flatnonzero(space.bounded).tolist()})
    board.add_work(0, PARAMETERS.seconds_a_row * len(linear.constraints))
    solution = solve_exactly(replace(linear, goal=aim), Request(board.seconds_left, most_nodes=nodes, is_rough=True))
    return solution.points[0] if solution and solution.points else x


def refit_neighbours(board: Board, point: Point) -> Steps[Point]:
    """A step in a whole gene often pays only once the real genes have followed it."""
    genes = np.flatnonzero(board.space.of_kind(Kind.INTEGER, Kind.BINARY, Kind.GROUP))
    count = int(board.batch * PARAMETERS.neighbours)
    while len(genes) and not board.at_floor(point):
        singles = single_steps(board.space, point.genes, genes, np.array(PARAMETERS.neighbour_steps))
        pairs = np.unique(pair_moves(board.space, point.genes, genes, board.batch, board.rng), axis=0)
        allowed = (some[holds_for_wholes(board.space, board.knowledge.gene_rows, some)] for some in (singles, pairs))
        for x in np.vstack([board.rng.permutation(some)[:count] for some in allowed]):
            found = yield from refined(board, Point(math.inf, math.inf, x), PARAMETERS.iterations_for_a_neighbour, 1)
            if found.beats(point, SAME):
                point = yield from refined(board, found, is_near=True)
                break
        else:
            break
    return point


def hop(board: Board, point: Point, islands: Floats, patience: int, until: float = math.inf) -> Steps[Point]:
    """Iterated local search, until `patience` kicks in a row have failed."""
    failures, rng, allowance = 0, board.rng, until - board.effort()
    donors = np.vstack((*islands, board.space.sample(rng, islands.shape[1] * 2)))
    if board.space.wide.any():
        donors = np.vstack((donors, board.space.scatter(rng, len(donors), like=point.genes)))
    while failures < patience and board.effort() < until and not board.at_floor(point):
        x = kick(board.space, point.genes, donors[rng.integers(len(donors))], rng)
        found = yield from board.score(board.repair(x[None], rng)[0])
        found = yield from improve(board, found, point.genes, PARAMETERS.iterations_after_a_kick)
        failures = 0 if found.beats(point, SAME) else failures + 1
        if found.beats(point, WORTH_WAITING):
            until = max(until, board.effort() + allowance)  # for as long as it pays
        point = point if point.beats(found) else found
    return point
