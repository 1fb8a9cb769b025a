"""Logistics: which depots to rent, and how many pallets each sends to each customer. A mixed-integer program."""

from typing import NamedTuple

import numpy as np
from openpyxl.utils import get_column_letter as letter
from scipy import sparse

from benchmarks.layout import Case, filled, headings, table_at
from benchmarks.plans.solvers import Columns, Optimum, Rows, minimize_by_highs

DEPOTS = 20


class Market(NamedTuple):
    demand: np.ndarray
    """(customers,)"""
    capacity: np.ndarray
    """(depots,)"""
    rent: np.ndarray
    """(depots,)"""
    freight: np.ndarray
    """(customers, depots): the cost of a pallet."""


def market(customers: int) -> Market:
    """A depot can serve between a tenth and three tenths of the market, and a larger one is cheaper by the pallet."""
    rng = np.random.default_rng(2)
    sites, shares = rng.uniform(0, 600, (DEPOTS, 2)), rng.uniform(0.1, 0.3, DEPOTS)
    local_rents = rng.uniform(0.8, 1.2, DEPOTS)
    towns, demand = rng.uniform(0, 600, (customers, 2)), rng.integers(20, 200, customers)
    kilometres = np.linalg.norm(towns[:, None] - sites, axis=2)
    rent = 5 * demand.sum() * np.sqrt(shares) * local_rents
    return Market(demand, (shares * demand.sum()).round(), rent.round(), (4 + 0.12 * kilometres).round(2))


def sheet(customers: int) -> Case:
    """The pallets are on the left, a depot to a column, and the freight rates are on the right."""
    data, last, end = market(customers), customers + 10, letter(DEPOTS + 3)
    names = [f"Depot {number + 1}" for number in range(DEPOTS)]
    cells, pallets = table_at(np.zeros((customers, DEPOTS)), 11, 4)
    rates, freight = table_at(data.freight, 11, DEPOTS + 5)
    cells |= rates | table_at(np.array([data.capacity, data.rent]), 5, 4)[0]
    cells |= {"A1": "Total cost", "B1": "=B2+B3", "A2": "Freight", "B2": f"=SUMPRODUCT({pallets},{freight})"}
    cells |= {"A3": "Rents", "B3": f"=SUM(D8:{end}8)"}
    cells |= {"C5": "Capacity", "C6": "Rent", "C7": "Sent", "C8": "Rent paid"}
    cells |= headings(10, "Customer", "Demand", "Received", *names, None, *(f"Rate from {name}" for name in names))
    customer_names = [f"Customer {number + 1}" for number in range(customers)]
    cells |= filled(customers, top=11, A=customer_names, B=data.demand.tolist(), C=f"=SUM(D{{r}}:{end}{{r}})")
    for column in map(letter, range(4, DEPOTS + 4)):
        cells[f"{column}7"] = f"=SUM({column}11:{column}{last})"
        cells[f"{column}8"] = f"=IF({column}7>0,{column}6,0)"
    limits = "--subject-to", f"C11:C{last}=B11:B{last}", "--subject-to", f"D7:{end}7<=D5:{end}5"
    return Case(cells, ("--minimize", "B1", "--real", f"D11:{end}{last}=0..", *limits))


def by_hand(customers: int) -> Optimum:
    """One row ties each depot to its binary. With a row for each lane too, HiGHS takes over twice as long."""
    data = market(customers)
    pallets, is_open = Columns(data.freight.ravel()), Columns(data.rent, high=1, integer=True)
    received = sparse.kron(sparse.eye_array(customers), np.ones((1, DEPOTS)), format="coo")
    sent = sparse.kron(np.ones((1, customers)), sparse.eye_array(DEPOTS), format="coo")
    rows = [
        Rows([received, None], data.demand, data.demand),
        Rows([sent, -sparse.diags_array(data.capacity)], high=0),
    ]
    cost, values = minimize_by_highs([pallets, is_open], rows)
    shipped, opened = values[:-DEPOTS].reshape(customers, DEPOTS), values[-DEPOTS:].round()
    # HiGHS can leave a rounding error at a closed depot, for which the sheet would charge the rent.
    return Optimum(cost, (shipped * opened).ravel())
