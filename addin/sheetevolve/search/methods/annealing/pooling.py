"""The trips of many feasible orders, and the cheapest set of them that calls at each stop once.

An order with several returns to one depot is a set of trips, and a trip that is allowed in one order mostly is in
another. So trips that no chain held at the same time can be put together (Rochat and Taillard, 1995).
"""

import math

import numpy as np

from sheetevolve.formulation.constraints import Matrix
from sheetevolve.formulation.order_costs import Legs
from sheetevolve.formulation.space import Flags, Floats, Wholes
from sheetevolve.search.methods.annealing.parameters import PARAMETERS
from sheetevolve.solvers import highs
from sheetevolve.solvers.exact import Request


def returns_in(legs: Legs) -> Flags:
    """The items that stand for the depot. They have its legs: those of the order's ends, or else the commonest."""
    table = legs.table[:-1, :-1]
    if legs.is_closed:
        rows, counts = np.unique(table, axis=0, return_counts=True)
        return np.asarray((table == rows[counts.argmax()]).all(axis=1) & (counts.max() > 1))
    return np.asarray((table == legs.table[-1, :-1]).all(axis=1))


class Trips:
    def __init__(self, legs: Legs) -> None:
        self._legs, self._is_return = legs, returns_in(legs)
        self._returns = np.flatnonzero(self._is_return)
        self._cheapest: dict[bytes, tuple[float, Wholes]] = {}
        """For each set of stops, the cheapest trip and its cost."""
        self._seen: set[bytes] = set()
        self._solved_for = 0
        """The number of trips at the last call."""

    def add(self, x: Floats) -> float:
        """Gives the sum of its legs."""
        order, depot = x.astype(np.int64), self._returns[0]
        if self._legs.is_closed:
            order = np.roll(order, -self._is_return[order].argmax())
        order = np.append(depot, order)
        for trip in np.split(order, np.flatnonzero(self._is_return[order])):
            if len(stops := trip[1:]) and stops.tobytes() not in self._seen:
                self._seen.add(stops.tobytes())
                cost, key = self._legs.table[trip, np.roll(trip, -1)].sum(), np.sort(stops).tobytes()
                if cost < self._cheapest.get(key, (math.inf,))[0]:
                    self._cheapest[key] = cost, stops
        return float(self._legs.table[order, np.roll(order, -1)].sum())

    def best_order(self, cost: float, request: Request) -> tuple[Floats | None, float]:
        """And the work. `cost` is that of the best order so far. Only trips that could beat it go on to branching."""
        trips, solved_for, self._solved_for = [*self._cheapest.values()], self._solved_for, len(self._cheapest)
        if len(trips) == solved_for:
            return None, 0.0
        relaxed = highs.run(self._program(trips, is_whole=False), request, rescales=False)
        if relaxed.x is None:
            return None, relaxed.work
        favoured = relaxed.reduced_costs.argsort(kind="stable")[: PARAMETERS.most_trips]
        trips = [trips[k] for k in favoured if relaxed.reduced_costs[k] <= max(cost - relaxed.bound, 0.0)]
        found = highs.run(self._program(trips, is_whole=True), request, rescales=False)
        if found.x is None:
            return None, relaxed.work + found.work
        returns, order = self._returns.tolist(), list[int]()
        for k in np.flatnonzero(found.x > 0.5):
            order += [*trips[k][1].tolist(), *returns[:1]]
            del returns[:1]
        return np.array(order + returns, float), relaxed.work + found.work

    def _program(self, trips: list[tuple[float, Wholes]], is_whole: bool) -> highs.Program:
        """A row for each stop. That of the first return counts the trips."""
        costs, stops = zip(*trips)
        rows = np.concatenate([np.append(own, self._returns[0]) for own in stops])
        columns = np.repeat(np.arange(len(trips)), [len(own) + 1 for own in stops])
        most = np.where(self._is_return, len(self._returns) + (not self._legs.is_closed), 1.0)
        matrix = Matrix.of_entries(rows, columns, np.ones(len(rows)), np.where(self._is_return, 0.0, 1.0), most)
        zeros = np.zeros(len(trips))
        return highs.Program(matrix, np.array(costs), zeros, zeros + 1, np.full(len(trips), is_whole))
