"""Finance: the weights with the least mean loss in the worst twentieth of the scenarios. A linear program.

Returns are in per cent a year.
"""

import numpy as np
from openpyxl.utils import get_column_letter as letter
from scipy import sparse

from benchmarks.layout import Case, filled, headings, table_at
from benchmarks.plans.solvers import Columns, Optimum, Rows, minimize_by_highs

ASSETS, FACTORS = 100, 4
LARGEST_WEIGHT, LEAST_RETURN = 0.05, 7.0


def returns(scenarios: int) -> np.ndarray:
    """(scenarios, assets): from a market, some sectors and each asset's own luck, all with fat tails."""
    rng = np.random.default_rng(3)
    beta, sectors = rng.uniform(0.2, 1.4, ASSETS), rng.normal(0, 3, (FACTORS - 1, ASSETS))
    mean, own_risk = 2 + 5 * beta + rng.normal(0, 1, ASSETS), rng.uniform(5, 15, ASSETS)
    shocks = rng.standard_t(5, (scenarios, FACTORS)) @ np.vstack((10 * beta, sectors))
    shocks += own_risk * rng.standard_t(5, (scenarios, ASSETS))
    return (mean + shocks - shocks.mean(axis=0)).round(2)


def tail_size(scenarios: int) -> int:
    return scenarios // 20


def sheet(scenarios: int) -> Case:
    last, end, worst = scenarios + 10, letter(ASSETS + 2), tail_size(scenarios)
    cells = {
        "A1": f"Mean of the {worst} worst losses",
        "B1": f"=SUMPRODUCT(LARGE(B11:B{last},ROW(1:{worst})))/{worst}",
        "A2": "Expected return",
        "B2": f"=SUMPRODUCT(C7:{end}7,C8:{end}8)",
        "A3": "Invested",
        "B3": f"=SUM(C7:{end}7)",
    }
    cells |= {"A4": "Least return", "B4": LEAST_RETURN, "A5": "Largest weight", "B5": LARGEST_WEIGHT}
    cells |= {"B7": "Weight", "B8": "Mean return"}
    for column in map(letter, range(3, ASSETS + 3)):
        cells |= {f"{column}7": 1 / ASSETS, f"{column}8": f"=AVERAGE({column}11:{column}{last})"}
    cells |= headings(10, "Scenario", "Loss", *(f"Asset {number + 1}" for number in range(ASSETS)))
    cells |= filled(scenarios, top=11, A=range(1, scenarios + 1), B=f"=-SUMPRODUCT($C$7:${end}$7,C{{r}}:{end}{{r}})")
    cells |= table_at(returns(scenarios), 11, 3)[0]
    limits = "--subject-to", "B3=1", "--subject-to", "B2>=B4"
    return Case(cells, ("--minimize", "B1", "--real", f"C7:{end}7=0..B5", *limits))


def by_hand(scenarios: int) -> Optimum:
    """Rockafellar and Uryasev (2000): a threshold, and each scenario's loss in excess of it."""
    table = returns(scenarios)
    weights = Columns(np.zeros(ASSETS), high=LARGEST_WEIGHT)
    threshold = Columns(np.ones(1), low=-np.inf)
    excess = Columns(np.full(scenarios, 1 / tail_size(scenarios)))
    rows = [
        Rows([table, np.ones((scenarios, 1)), sparse.eye_array(scenarios)], low=0),
        Rows([np.ones((1, ASSETS)), None, None], 1, 1),
        Rows([table.mean(axis=0, keepdims=True), None, None], low=LEAST_RETURN),
    ]
    loss, values = minimize_by_highs([weights, threshold, excess], rows)
    return Optimum(loss, values[:ASSETS])
