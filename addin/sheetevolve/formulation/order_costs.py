"""The cost of an order as tables, read from the graph, so that a method can price a move without a trial."""

from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats
from sheetevolve.formulation.tabulating import MOST_NODES, Parts, Support, tables_of, values_of
from sheetevolve.graph.flat import Flat

_LONGEST_ORDER, _LARGEST_PLACEMENT = 3000, 150


class Legs(NamedTuple):
    """What each item of an order costs after each other. The last row and column stand for the order's two ends."""

    table: Floats
    is_closed: bool
    """Whether the last item leads back to the first. The ends then cost nothing."""
    is_whole_cost: bool


class Flows(NamedTuple):
    """A cost of sum(weights[i, j] * distances[x[i], x[j]]) + sum(own[i, x[i]]), but for a constant."""

    weights: Floats
    distances: Floats
    own: Floats


def _terms(parts: Parts, top: int) -> dict[Support, dict[int, float]]:
    """A sum's terms with their weights, by the genes that they read."""
    terms: dict[Support, dict[int, float]] = {}
    for x, weight in parts.terms(top).items():
        terms.setdefault(parts.supports[x], {})[x] = weight
    return terms


def _sample(size: int) -> np.ndarray:
    """The tables only guide a search whose answers the mirror scores, so a few orders are test enough."""
    return np.random.default_rng(0).random((8, size)).argsort(axis=1)


def _explains(costs: Floats, predicted: Floats) -> bool:
    return bool(np.ptp(costs - predicted) <= 1e-9 * np.abs(costs).max())


def legs_of(flat: Flat, size: int) -> Legs | None:
    """For a cost, the first output, whose genes are one order: the terms that read two neighbours in it."""
    if len(flat.ops) > MOST_NODES or not 5 <= size <= _LONGEST_ORDER:
        return None
    parts, top = Parts(flat), int(flat.outputs[0])
    terms = _terms(parts, top)
    middle = size // 2
    if (middle, middle + 1) not in terms:
        return None

    def sum_on(support: Support, candidates: Floats) -> Floats:
        if not (some := terms.get(support)):
            return np.zeros(len(candidates))
        columns = ((np.arange(size) > middle) * (candidates.shape[1] - 1)).astype(int)
        return np.asarray(values_of(flat, [*some], candidates, columns) @ np.array([*some.values()]))

    items, table = np.arange(size, dtype=float), np.zeros((size + 1, size + 1))
    pairs = np.indices((size, size), float).reshape(2, -1).T
    table[:size, :size] = sum_on((middle, middle + 1), pairs).reshape(size, size)
    is_closed = (0, size - 1) in terms
    if not is_closed:
        table[size, :size], table[:size, size] = (sum_on((end,), items[:, None]) for end in (0, size - 1))
    np.fill_diagonal(table, 0.0)
    if not np.isfinite(table).all():
        return None
    orders = _sample(size)
    trips = orders if is_closed else np.column_stack((orders, np.full(len(orders), size)))
    costs = values_of(flat, [top], orders.astype(float))[:, 0]
    return Legs(table, is_closed, _explains(costs, table[trips, np.roll(trips, -1, axis=1)].sum(axis=1)))


def flows_of(flat: Flat, size: int) -> Flows | None:
    """If every term reads one item, or is a multiple of one table of distances between two."""
    if len(flat.ops) > MOST_NODES or not 5 <= size <= _LARGEST_PLACEMENT:
        return None
    parts, top = Parts(flat), int(flat.outputs[0])
    terms = _terms(parts, top)
    pairs = [
        (genes, x, weight) for genes, some in terms.items() if genes and len(genes) == 2 for x, weight in some.items()
    ]
    singles = [
        (genes[0], x, weight)
        for genes, some in terms.items()
        if genes and len(genes) == 1
        for x, weight in some.items()
    ]
    if None in terms or not pairs:
        return None
    supports = {x: [*(parts.supports[x] or ())] for x in (pairs[0][1], *(x for _, x, _ in singles))}
    tables = tables_of(flat, supports, np.zeros(size), np.full(size, size))
    distances, weights, own = tables[pairs[0][1]] * (1 - np.eye(size)), np.zeros((size, size)), np.zeros((size, size))
    for gene, x, weight in singles:
        own[gene] += weight * tables[x][:, 0]
    orders = _sample(size)
    costs, *seen = values_of(flat, [top, *(x for _, x, _ in pairs)], orders.astype(float)).T
    for ((i, j), _, weight), values in zip(pairs, seen):
        is_forward = np.array_equal(values, distances[orders[:, i], orders[:, j]])
        weights[(i, j) if is_forward else (j, i)] += weight
    predicted = [(weights * distances[np.ix_(x, x)]).sum() + own[np.arange(size), x].sum() for x in orders]
    is_sound = np.isfinite(distances).all() and np.isfinite(own).all()
    return Flows(weights, distances, own) if is_sound and _explains(costs, np.array(predicted)) else None
