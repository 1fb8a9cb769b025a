"""Civil engineering: the cheapest diameters for a branched network of pipes. A convex program with curved limits.

Each pipe loses head by the formula of Hazen and Williams, and must leave enough pressure at its end. Lengths, heads
and diameters are in metres, and flows in m3 a second.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.layout import Case, filled, headings, table_at
from benchmarks.plans.solvers import Optimum, minimize_by_ipopt

SOURCE_HEAD, LEAST_PRESSURE, ROUGHNESS = 90, 20, 130
NARROWEST, WIDEST, FIRST_GUESS = 0.05, 2.0, 0.5
PRICE = 0.9
"""Thousands, for a metre of pipe that is a metre wide."""


class Network(NamedTuple):
    """Each is (pipes,). Pipes are numbered from 1, each after the one that feeds it."""

    fed_by: np.ndarray
    """0 is the source."""
    length: np.ndarray
    ground: np.ndarray
    flow: np.ndarray


def network(count: int) -> Network:
    rng, numbers = np.random.default_rng(5), np.arange(1, count + 1)
    fed_by = (numbers * rng.uniform(0.6, 1, count)).astype(int)
    ground, flow = np.full(count + 1, 25.0), rng.uniform(0.0001, 0.0006, count + 1)
    for pipe, feeder, rise in zip(numbers, fed_by, rng.normal(0, 1.5, count)):
        ground[pipe] = ground[feeder] + rise
    for pipe, feeder in zip(numbers[::-1], fed_by[::-1]):
        flow[feeder] += flow[pipe]
    return Network(fed_by, rng.uniform(60, 400, count).round(), ground[1:].round(1), flow[1:].round(5))


def sheet(count: int) -> Case:
    last = count + 11
    cells = {"A1": "Cost", "B1": f"=SUM(J12:J{last})"}
    labels = "Head at the source", "Least pressure", "Roughness", "Price", "Narrowest", "Widest"
    inputs = SOURCE_HEAD, LEAST_PRESSURE, ROUGHNESS, PRICE, NARROWEST, WIDEST
    cells |= filled(len(inputs), top=3, A=labels, B=inputs)
    given = "Pipe", "Fed by", "Length", "Ground", "Design flow"
    cells |= headings(10, *given, "Diameter", "Head lost", "Head", "Pressure", "Cost")
    cells |= {"A11": 0, "B11": "Source", "H11": "=B3"}
    cells |= table_at(np.column_stack((np.arange(count) + 1, *network(count), np.full(count, FIRST_GUESS))), 12, 1)[0]
    cells |= filled(
        count,
        top=12,
        G="=10.67*C{r}*(E{r}/$B$5)^1.852/F{r}^4.87",
        H="=INDEX(H$10:H{p},B{r}+2)-G{r}",
        I="=H{r}-D{r}",
        J="=$B$6*C{r}*F{r}^1.5",
    )
    return Case(cells, ("--minimize", "B1", "--real", f"F12:F{last}=B7..B8", "--subject-to", f"I12:I{last}>=B4"))


def by_hand(count: int) -> Optimum:
    """The variables are each pipe's lost head and the head at its end, so that the constraints are linear.

    With diameters as the variables, Ipopt needs hundreds of iterations in place of fifty.
    """
    import casadi

    data = network(count)
    resistance = 10.67 * data.length * (data.flow / ROUGHNESS) ** 1.852
    lost, head = casadi.MX.sym("lost", count), casadi.MX.sym("head", count)
    diameter = (lost / resistance) ** (-1 / 4.87)
    upstream = casadi.vertcat(SOURCE_HEAD, head)[data.fed_by.tolist()]
    least_head = data.ground + LEAST_PRESSURE
    cost, values = minimize_by_ipopt(
        casadi.vertcat(lost, head),
        casadi.dot(casadi.DM(PRICE * data.length), diameter**1.5),
        head + lost - upstream,
        start=np.append(np.ones(count), least_head),
        low=np.append(resistance / WIDEST**4.87, least_head),
        high=np.append(resistance / NARROWEST**4.87, np.full(count, np.inf)),
    )
    return Optimum(cost, (values[:count] / resistance) ** (-1 / 4.87))
