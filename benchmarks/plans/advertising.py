"""Marketing: a year's weekly spending on each campaign, for the most sales. A smooth convex program.

Adstock is this week's spending plus a share of last week's adstock, and sales level off as it grows. The year, each
week and each campaign have a budget. Money is in thousands.
"""

from typing import NamedTuple

import numpy as np
from openpyxl.utils import get_column_letter as letter
from scipy import sparse

from benchmarks.layout import Case, filled, headings, table_at
from benchmarks.plans.solvers import Optimum, minimize_by_ipopt

WEEKS = 52
SEASON = (1 + 0.3 * np.cos(2 * np.pi * (np.arange(WEEKS) - 48) / WEEKS)).round(2)


class Campaigns(NamedTuple):
    """Each is (campaigns,)."""

    most_sales: np.ndarray
    saturation: np.ndarray
    """The adstock that brings 63% of the most sales."""
    carry_over: np.ndarray
    budget: np.ndarray

    @property
    def yearly_budget(self) -> float:
        return round(0.5 * self.budget.sum())

    @property
    def weekly_budget(self) -> float:
        return round(1.2 * self.yearly_budget / WEEKS)


def campaigns(count: int) -> Campaigns:
    rng = np.random.default_rng(4)
    saturation, carry_over = rng.uniform(5, 40, count), rng.uniform(0.2, 0.8, count)
    most_sales = saturation * rng.uniform(1.5, 5, count)
    budget = WEEKS * saturation * (1 - carry_over) * rng.uniform(1, 2, count)
    return Campaigns(*np.round([most_sales, saturation, carry_over, budget], 2))


def sheet(count: int) -> Case:
    """A campaign to a row, and three tables side by side with a week to a column: spending, adstock and sales."""
    data, last = campaigns(count), count + 8
    spending, adstock, sales = ([letter(7 + table * (WEEKS + 1) + week) for week in range(WEEKS)] for table in range(3))
    cells = {"A1": "Sales", "B1": f"=SUM({sales[0]}9:{sales[-1]}{last})", "A2": "Spent", "B2": f"=SUM(F9:F{last})"}
    cells |= {"A3": "Year's budget", "B3": data.yearly_budget, "A4": "Week's budget", "B4": data.weekly_budget}
    cells |= {"F5": "Season", "F6": "Spent in the week"}
    cells |= headings(8, "Campaign", "Most sales", "Saturation", "Carry-over", "Budget", "Spent")
    names = [f"Campaign {number + 1}" for number in range(count)]
    cells |= filled(count, top=9, A=names, F=f"=SUM(G{{r}}:{spending[-1]}{{r}})")
    cells |= table_at(np.column_stack(data), 9, 2)[0] | table_at(np.zeros((count, WEEKS)), 9, 7)[0]
    for week, (spent, stock, sold) in enumerate(zip(spending, adstock, sales)):
        cells |= {f"{spent}5": SEASON[week].item(), f"{spent}6": f"=SUM({spent}9:{spent}{last})"}
        cells |= {f"{spent}8": f"Spend {week + 1}", f"{stock}8": f"Adstock {week + 1}", f"{sold}8": f"Sales {week + 1}"}
        carried = f"+$D{{r}}*{adstock[week - 1]}{{r}}" if week else ""
        response = f"={spent}$5*$B{{r}}*(1-EXP(-{stock}{{r}}/$C{{r}}))"
        cells |= filled(count, top=9, **{stock: f"={spent}{{r}}{carried}", sold: response})
    flags = "--maximize", "B1", "--real", f"G9:{spending[-1]}{last}=0..", "--subject-to", "B2<=B3"
    flags += "--subject-to", f"G6:{spending[-1]}6<=B4", "--subject-to", f"F9:F{last}<=E9:E{last}"
    return Case(cells, flags)


def by_hand(count: int) -> Optimum:
    """The variables are the adstocks, so that the Hessian is diagonal. Spending is a sparse linear map of them."""
    import casadi

    data = campaigns(count)
    carried = sparse.kron(sparse.diags_array(data.carry_over), sparse.eye_array(WEEKS, k=-1), format="csc")
    to_spending = sparse.csc_matrix(sparse.eye_array(count * WEEKS) - carried)
    adstock = casadi.MX.sym("adstock", count * WEEKS)
    spending = casadi.reshape(casadi.DM(to_spending) @ adstock, WEEKS, count)
    response = 1 - casadi.exp(-adstock / np.repeat(data.saturation, WEEKS))
    sales = casadi.dot(casadi.DM(np.outer(data.most_sales, SEASON).ravel()), response)
    excesses = casadi.vertcat(
        -casadi.vec(spending),
        casadi.sum1(spending).T - data.budget,
        casadi.sum2(spending) - data.weekly_budget,
        casadi.sum1(casadi.vec(spending)) - data.yearly_budget,
    )
    least, values = minimize_by_ipopt(adstock, -sales, excesses, start=np.zeros(count * WEEKS), mu_strategy="adaptive")
    return Optimum(-least, to_spending @ values)
