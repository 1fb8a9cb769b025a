"""Five plans from five trades, drawn from a seed: each as an analyst's sheet, and as an expert's model."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.layout import Case
from benchmarks.plans import advertising, depots, hydro, pipes, portfolio
from benchmarks.plans.solvers import Optimum


class Plan(NamedTuple):
    sheet: Callable[[int], Case]
    by_hand: Callable[[int], Optimum]
    unit: str
    """What a size counts."""
    large: int

    @property
    def small(self) -> int:
        return self.large // 10


PLANS = {
    "hydro": Plan(hydro.sheet, hydro.by_hand, "hours", 8760),
    "depots": Plan(depots.sheet, depots.by_hand, "customers", 300),
    "portfolio": Plan(portfolio.sheet, portfolio.by_hand, "scenarios", 10_000),
    "advertising": Plan(advertising.sheet, advertising.by_hand, "campaigns", 400),
    "pipes": Plan(pipes.sheet, pipes.by_hand, "pipes", 10_000),
}
