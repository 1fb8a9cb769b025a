"""From a candidate to the bottom of its basin, and on to the basins around it. Several members use these."""

import math
from operator import attrgetter

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.board import SAME, WORTH_WAITING, Board
from sheetevolve.search.neighbours import creep, descend_order, descend_wholes, kick, pair_moves, single_steps
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.search.refinement import refine, restore
from sheetevolve.search.repair import holds_for_wholes

_NEARLY_FEASIBLE = 1e-2
BY_KEY = attrgetter("key")


def improve(board: Board, point: Point, settled: Floats | None = None, iterations: int = 200) -> Steps[Point]:
    space = board.space
    for part in space.parts(Kind.ORDER):
        point = yield from descend_order(point, part, settled)
    if not space.real.all() and not space.real.any():
        return (yield from descend_wholes(space, point, board.batch * 2, board.repair, board.rng))
    point = yield from refined(board, point, iterations)
    moved = yield from descend_wholes(space, point, board.batch * 2, board.repair, board.rng)
    return point if moved is point else (yield from refined(board, moved, iterations))


def refined(board: Board, point: Point, iterations: int) -> Steps[Point]:
    """Again after a large gain, since the solver's scaling was that of the old point."""
    if board.structure.details is None:
        return (yield from creep(board.space, point, board.batch, board.repair, board.rng))
    for _ in range(3):
        x = refine(board.space, board.structure, point.genes, iterations)
        found = yield from board.score(board.repair(x[None].copy(), board.rng)[0])
        if 0 < found.violation < _NEARLY_FEASIBLE:
            found = min(found, (yield from board.score(restore(board.space, board.structure, found.genes))), key=BY_KEY)
        earlier, point = point, found if found.beats(point) else point
        if board.at_floor(point) or not found.beats(earlier, 1e-4) or iterations < 100:
            break
    return point


def refit_neighbours(board: Board, point: Point) -> Steps[Point]:
    """A step in a whole gene often pays only once the real genes have followed it."""
    genes = np.flatnonzero(board.space.of_kind(Kind.INTEGER, Kind.BINARY, Kind.GROUP))
    while len(genes) and not board.at_floor(point):
        moves = single_steps(board.space, point.genes, genes, np.array([1.0, -1.0, 2.0, -2.0]))
        pairs = np.unique(pair_moves(board.space, point.genes, genes, board.batch, board.rng), axis=0)
        moves = np.vstack([board.rng.permutation(some)[: board.batch // 8] for some in (moves, pairs)])
        for x in moves[holds_for_wholes(board.space, board.structure.rows, moves)]:
            found = yield from refined(board, Point(math.inf, math.inf, x), 20)
            if found.beats(point, SAME):
                point = yield from refined(board, found, 200)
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
        found = yield from improve(board, found, point.genes, iterations=50)
        failures = 0 if found.beats(point, SAME) else failures + 1
        if found.beats(point, WORTH_WAITING):
            until = max(until, board.effort() + allowance)  # for as long as it pays
        point = point if point.beats(found) else found
    return point
