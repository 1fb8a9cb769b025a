"""Energy: a town's two reservoirs, one above the other, dispatched by the hour. A linear program.

The town buys the power that its turbines do not make, and sells any surplus for less. Water is in thousands of m3.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.layout import Case, filled, headings, table_at
from benchmarks.plans.solvers import Columns, Optimum, Rows, minimize_by_highs


class Reservoir(NamedTuple):
    capacity: float
    least: float
    opening: float
    """The plan must also end with this much."""
    turbine_limit: float
    megawatt_hours: float
    """From a unit of water."""


UPPER = Reservoir(capacity=30_000, least=3000, opening=15_000, turbine_limit=120, megawatt_hours=0.45)
LOWER = Reservoir(capacity=1500, least=300, opening=900, turbine_limit=140, megawatt_hours=0.2)


class Forecast(NamedTuple):
    """Each is (hours,)."""

    upper_inflow: np.ndarray
    lower_inflow: np.ndarray
    demand: np.ndarray
    buy: np.ndarray
    sell: np.ndarray


def forecast(hours: int) -> Forecast:
    rng, hour = np.random.default_rng(1), np.arange(hours)
    daytime, winter = -np.cos(2 * np.pi * hour / 24), np.cos(2 * np.pi * hour / 8760)
    rain = rng.lognormal(0, 0.5, hours // 24 + 1)[hour // 24]
    inflow = (50 - 25 * winter) * rain
    demand = 40 + 12 * daytime + 8 * winter + rng.normal(0, 2, hours)
    price = (70 + 20 * daytime + 15 * winter) * rng.lognormal(0, 0.15, hours)
    return Forecast(*np.round([inflow, 0.2 * inflow, demand, price + 18, 0.9 * price], 2))


def sheet(hours: int) -> Case:
    data, last = forecast(hours), hours + 9
    cells = {"A1": "Cost of power", "B1": f"=SUM(N10:N{last})", "A4": "Upper", "A5": "Lower"}
    cells |= headings(3, "Reservoir", "Capacity", "Least", "Opening", "Turbine limit", "MWh a unit")
    cells |= table_at(np.array([UPPER, LOWER]), 4, 2)[0]
    given = "Hour", "Upper inflow", "Lower inflow", "Demand", "Buy at", "Sell at"
    chosen = "Upper release", "Lower release", "Upper spill", "Lower spill"
    cells |= headings(8, *given, *chosen, "Upper store", "Lower store", "Shortfall", "Cost")
    cells |= {"A9": "Opening", "K9": "=D4", "L9": "=D5"}
    cells |= table_at(np.column_stack((np.arange(hours) + 1, *data, np.zeros((hours, len(chosen))))), 10, 1)[0]
    cells |= filled(
        hours,
        top=10,
        K="=K{p}+B{r}-G{r}-I{r}",
        L="=L{p}+C{r}+G{r}+I{r}-H{r}-J{r}",
        M="=D{r}-G{r}*$F$4-H{r}*$F$5",
        N="=MAX(M{r},0)*E{r}-MAX(-M{r},0)*F{r}",
    )
    flags = ["--minimize", "B1", "--real", f"G10:G{last}=0..E4", "--real", f"H10:H{last}=0..E5"]
    flags += ["--real", f"I10:I{last}=0..", "--real", f"J10:J{last}=0.."]
    for column, row in (("K", 4), ("L", 5)):
        stores = f"{column}10:{column}{last}"
        flags += ["--subject-to", f"{stores}<=B{row}", "--subject-to", f"{stores}>=C{row}"]
        flags += ["--subject-to", f"{column}{last}>=D{row}"]
    return Case(cells, tuple(flags))


def by_hand(hours: int) -> Optimum:
    data, free = forecast(hours), np.zeros(hours)
    same = sparse.eye_array(hours)
    change = same - sparse.eye_array(hours, k=-1)

    def store(reservoir: Reservoir) -> Columns:
        return Columns(free, np.append(np.full(hours - 1, reservoir.least), reservoir.opening), reservoir.capacity)

    releases = Columns(free, high=UPPER.turbine_limit), Columns(free, high=LOWER.turbine_limit)
    spills = Columns(free), Columns(free)
    bought, sold = Columns(data.buy), Columns(-data.sell)
    upper_water, lower_water = data.upper_inflow.copy(), data.lower_inflow.copy()
    upper_water[0] += UPPER.opening
    lower_water[0] += LOWER.opening
    power = [UPPER.megawatt_hours * same, LOWER.megawatt_hours * same, None, None, None, None, same, -same]
    balances = [
        Rows([same, None, same, None, change, None, None, None], upper_water, upper_water),
        Rows([-same, same, -same, same, None, change, None, None], lower_water, lower_water),
        Rows(power, data.demand, data.demand),
    ]
    cost, values = minimize_by_highs([*releases, *spills, store(UPPER), store(LOWER), bought, sold], balances)
    return Optimum(cost, values[: len(releases + spills) * hours])
