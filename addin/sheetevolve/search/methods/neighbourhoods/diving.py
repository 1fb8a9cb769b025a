"""Solves for the free genes of some blocks, by column generation and diving (Sadykov and others, 2019).

A linear program mixes whole plans of each block. Its prices say what each pick is worth, and each block's diagram
then gives plans that would help. When none would, the picks that the mixture favours most are fixed, and so on,
until each block has one plan.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sheetevolve.formulation.blocks import Blocks
from sheetevolve.formulation.space import Flags, Floats, Wholes
from sheetevolve.search.methods.neighbourhoods.diagrams import Diagram
from sheetevolve.solvers.exact import Request, Solution, Status
from sheetevolve.solvers.growing import GrowingProgram, Optimum

_ROUNDING = 1e-6


class DivingParameters(NamedTuple):
    plans_at_a_time: int = 2
    """For each block, in a round of pricing."""
    first_rounds: int = 100
    later_rounds: int = 5
    """After each fixing."""
    stale_rounds: int = 8
    least_gain: float = 1e-4
    """Pricing ends early if the cost falls by a smaller share in so many rounds."""
    smoothing: float = 0.7
    """The weight of earlier prices, which keeps them from swinging (Wentges, 1997)."""
    fixed_share: float = 0.05
    """Of the picks that are in doubt, at each fixing."""
    noise: float = 0.05
    """In the choice of those, so that dives differ."""
    price_of_a_miss: float = 100.0
    """Of a linking row, in multiples of the largest cost. Until there are enough plans, none may meet the rows."""
    plans_a_row: int = 4
    """With more, the half that are dearest are dropped."""
    tries_for_a_first_plan: int = 20
    seconds_a_node: float = 5e-9
    seconds_a_block: float = 3e-5
    seconds_a_round: float = 1e-3
    seconds_a_row: float = 3e-7
    """Nominal, in a step of the simplex method."""


PARAMETERS = DivingParameters()


class _Plan(NamedTuple):
    block: int
    """Its place among those that are free."""
    picks: Wholes
    cost: float


class Dive:
    def __init__(
        self, blocks: Blocks, diagrams: Sequence[Diagram], x: Floats, is_free: Flags, request: Request
    ) -> None:
        """`diagrams` are those of the blocks that have a free gene. The other genes keep their values in x."""
        self._master, self._diagrams, self._request, self._width = blocks.master, diagrams, request, blocks.width
        self._is_free, self._rng = is_free, np.random.default_rng(request.seed)
        self._zeros = np.array(blocks.formulation.variables.low[: len(x)]) - np.arange(len(x)) * blocks.width
        """The value of a gene, less the number of its pick."""
        self._picks = np.rint(x - self._zeros).astype(np.int64)
        self._bans = np.zeros(len(x) * blocks.width)
        """Infinite for a pick that is ruled out."""
        self._fix(self._picks[~is_free])
        held = np.delete(self._picks, np.concatenate([diagram.genes for diagram in diagrams]))
        self._constant = float(self._master.pick_costs[held].sum()) + self._master.constant
        self._links, self._by_row = len(self._master.low), self._master.usage.T
        self._program, self._first = self._without_plans(self._master.usage[:, held].sum(axis=1))
        self._plans: list[_Plan] = []
        """The program's columns, from `_first` on."""
        self._work = 0.0

    def _without_plans(self, used: Floats) -> tuple[GrowingProgram, int]:
        """And its number of columns. After the linking rows, a row for each block says that its shares make 1."""
        master, ones = self._master, np.ones(len(self._diagrams))
        program = GrowingProgram(np.append(master.low - used, ones), np.append(master.high - used, ones))
        program.add(master.matrix, master.other_costs, master.other_low, master.other_high)
        identity = sparse.eye_array(self._links, format="csc")
        short, over = np.flatnonzero(master.low > -np.inf), np.flatnonzero(master.high < np.inf)
        misses = sparse.hstack((identity[:, short], -identity[:, over]), format="csc")
        largest = np.abs(np.append(master.pick_costs, master.other_costs)).max() or 1.0
        program.add(misses, np.full(misses.shape[1], PARAMETERS.price_of_a_miss * largest))
        return program, len(master.other_costs) + misses.shape[1]

    def solve(self, cutoff: float) -> Solution:
        """It gives up once the goal is seen to pass the cutoff. Out of time, it gives each block's favourite plan."""
        plans = [plan for block in range(len(self._diagrams)) if (plan := self._any_plan(block))]
        if len(plans) < len(self._diagrams):
            return Solution(Status.STOPPED, work=self._work)
        self._add(plans)
        found = self._settle(PARAMETERS.first_rounds)
        while found and found.cost + self._constant <= cutoff:
            shares, favourites = self._mixture(found)
            in_doubt = favourites[shares[favourites] < 1 - _ROUNDING]
            if not len(in_doubt) or self._request.seconds_left() <= 0:
                self._picks[favourites // self._width] = favourites
                return Solution(Status.OPTIMAL, [(self._picks + self._zeros)[self._is_free]], work=self._work)
            merits = shares[in_doubt] * (1 + PARAMETERS.noise * self._rng.random(len(in_doubt)))
            self._fix(in_doubt[(-merits).argsort()[: 1 + int(PARAMETERS.fixed_share * len(in_doubt))]])
            is_banned = self._as_matrix(self._plans).T @ (self._bans > 0) > 0
            self._program.forbid(np.flatnonzero(is_banned) + self._first)
            self._remove(is_banned & (found.reduced_costs[self._first :] != 0))  # the others are in the basis
            found = self._settle(PARAMETERS.later_rounds)
        return Solution(Status.OPTIMAL if found else Status.STOPPED, work=self._work)

    def _fix(self, picks: Wholes) -> None:
        self._bans.reshape(-1, self._width)[picks // self._width] = np.inf
        self._bans[picks] = 0.0

    def _mixture(self, found: Optimum) -> tuple[Floats, Wholes]:
        """The share of each pick; and the picks of the plan that has the largest share in each block."""
        shares, favourites = found.values[self._first :], dict[int, Wholes]()
        for place in np.flatnonzero(shares > 0)[shares[shares > 0].argsort()].tolist():
            favourites[self._plans[place].block] = self._plans[place].picks
        return self._as_matrix(self._plans) @ shares, np.concatenate([*favourites.values()])

    def _settle(self, rounds: int) -> Optimum | None:
        """Adds plans for as long as they help."""
        costs, smoothed = list[float](), None
        while found := self._program.solve():
            rows = len(found.prices)
            self._work += PARAMETERS.seconds_a_round + PARAMETERS.seconds_a_row * found.steps * rows
            costs.append(found.cost)
            gain = costs[-PARAMETERS.stale_rounds] - found.cost if len(costs) >= PARAMETERS.stale_rounds else math.inf
            has_misses = found.values[len(self._master.other_costs) : self._first].sum() > _ROUNDING
            is_stale = gain < PARAMETERS.least_gain * abs(found.cost + self._constant) and not has_misses
            if len(costs) > rounds or is_stale or self._request.seconds_left() <= 0:
                break
            smoothed = (
                found.prices if smoothed is None else found.prices + PARAMETERS.smoothing * (smoothed - found.prices)
            )
            plans = self._helpful_plans(smoothed, found.prices)
            if not plans and smoothed is not found.prices:
                plans = self._helpful_plans(smoothed := found.prices, found.prices)
            if not plans:
                break
            if len(self._plans) > PARAMETERS.plans_a_row * rows:
                reduced_costs = np.abs(found.reduced_costs[self._first :])
                self._remove(reduced_costs > max(_ROUNDING, float(np.median(reduced_costs))))
            self._add(plans)
        return found

    def _cheapest(self, block: int, by_pick: Floats, count: int) -> list[_Plan]:
        diagram = self._diagrams[block]
        paths, own_costs = diagram.cheapest(by_pick.reshape(-1, self._width)[diagram.genes], count)
        self._work += PARAMETERS.seconds_a_block + PARAMETERS.seconds_a_node * len(diagram.targets)
        picks = paths + diagram.genes * self._width
        costs = own_costs + self._master.pick_costs[picks].sum(axis=1)
        return [_Plan(block, own, cost) for own, cost in zip(picks, costs.tolist())]

    def _any_plan(self, block: int) -> _Plan | None:
        """A beam can miss every plan. The last try is for the present one."""
        for _ in range(PARAMETERS.tries_for_a_first_plan):
            if plans := self._cheapest(block, self._bans + self._rng.random(len(self._bans)), 1):
                return plans[0]
        by_pick = np.full(len(self._bans), np.inf)
        by_pick[self._picks] = 0.0
        return next(iter(self._cheapest(block, by_pick, 1)), None)

    def _helpful_plans(self, prices: Floats, true_prices: Floats) -> list[_Plan]:
        """They are sought under the first prices, and judged under the second."""
        by_pick = self._master.pick_costs - self._by_row @ prices[: self._links] + self._bans
        worth, count = self._by_row @ true_prices[: self._links], PARAMETERS.plans_at_a_time
        plans = (plan for block in range(len(self._diagrams)) for plan in self._cheapest(block, by_pick, count))
        return [x for x in plans if x.cost < worth[x.picks].sum() + true_prices[self._links + x.block] - _ROUNDING]

    def _as_matrix(self, plans: list[_Plan]) -> Any:
        """(picks, plans), sparse."""
        picks, starts = np.concatenate([x.picks for x in plans]), np.cumsum([0, *(len(x.picks) for x in plans)])
        return sparse.csc_array((np.ones(len(picks)), picks, starts), (len(self._bans), len(plans)))

    def _add(self, plans: list[_Plan]) -> None:
        places = np.arange(len(plans) + 1)
        shape = len(self._diagrams), len(plans)
        owners = sparse.csc_array((np.ones(len(plans)), [plan.block for plan in plans], places), shape)
        columns = sparse.vstack((self._master.usage @ self._as_matrix(plans), owners), format="csc")
        self._program.add(columns, np.array([plan.cost for plan in plans]))
        self._plans += plans

    def _remove(self, is_gone: Flags) -> None:
        self._program.remove(np.flatnonzero(is_gone) + self._first)
        self._plans = [plan for plan, gone in zip(self._plans, is_gone.tolist()) if not gone]
