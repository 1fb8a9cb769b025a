"""The workbooks that the benchmarks run on, written afresh for each run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import openpyxl
from openpyxl.utils import get_column_letter

from benchmarks.layout import Case, filled
from workbooks.page import build
from workbooks.polynom import COEFFICIENTS, POWERS, Floats, observations, polynom


def write_cells(path: Path, cells: Mapping[str, object]) -> Path:
    book = openpyxl.Workbook()
    for address, content in cells.items():
        book.active[address] = content
    book.save(path)
    return path


def polynom_book(
    path: Path, data: Floats, coefficients: Sequence[float] = COEFFICIENTS, powers: Sequence[int] = POWERS
) -> Path:
    return build(path, [lambda page: polynom(page, data, coefficients, powers)])


def polynom_rows(path: Path, rows: int) -> Path:
    return polynom_book(path, observations(1, rows))


def stock_chain(path: Path, days: int) -> Path:
    return write_cells(path, _stock_chain(days))


def _stock_chain(days: int) -> dict[str, object]:
    """Reorder point A1, order size A2, opening stock A3; five formulas a day; the cost is in A5."""
    cells: dict[str, object] = {"A1": 40, "A2": 100, "A3": 80, "D1": "=A3", "A5": f"=SUM(G2:G{days + 1})"}
    for row, demand in enumerate(np.random.default_rng(0).poisson(20, days).tolist(), 2):
        cells |= {
            f"B{row}": demand,
            f"C{row}": f"=IF(D{row - 1}<$A$1,$A$2,0)",
            f"D{row}": f"=MAX(0,D{row - 1}+C{row}-B{row})",
            f"E{row}": f"=MAX(0,B{row}-D{row - 1}-C{row})",
            f"F{row}": f"=IF(C{row}>0,50,0)",
            f"G{row}": f"=D{row}*0.1+E{row}*4+F{row}",
        }
    return cells


def tour(path: Path, places: Floats) -> Path:
    """The order is A1 down, the legs are rounded as in TSPLIB, and the length is in C1."""
    count = len(places)
    table = f"$E$1:${get_column_letter(4 + count)}${count}"
    cells: dict[str, object] = {"C1": f"=SUM(B1:B{count})"}
    for i, legs in enumerate(np.floor(np.linalg.norm(places[:, None] - places, axis=2) + 0.5).tolist(), 1):
        cells |= {f"A{i}": i, f"B{i}": f"=INDEX({table},A{i},A{i % count + 1})"}
        cells |= {f"{get_column_letter(j)}{i}": leg for j, leg in enumerate(legs, 5)}
    return write_cells(path, cells)


def landscape(path: Path, name: str, size: int) -> Path:
    """The genes are A1 down and the value, least at 0, is in C1."""
    terms = {
        "rastrigin": "=A{i}^2+10-10*COS(2*PI()*A{i})",
        "rosenbrock": "=100*(A{j}-A{i}^2)^2+(1-A{i})^2",
        "ackley": "=COS(2*PI()*A{i})",
    }
    cells: dict[str, object] = {f"A{i}": 2.5 + i / 100 for i in range(1, size + 1)}
    cells |= {f"B{i}": terms[name].format(i=i, j=i + 1) for i in range(1, size + (name != "rosenbrock"))}
    ackley = f"=20+EXP(1)-20*EXP(-0.2*SQRT(SUMSQ(A1:A{size})/{size}))-EXP(SUM(B1:B{size})/{size})"
    return write_cells(path, cells | {"C1": ackley if name == "ackley" else f"=SUM(B1:B{size})"})


def decay_fit(rows: int) -> Case:
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, rows).round(4)
    y = (3 * np.exp(-0.4 * x) + 1 + rng.normal(0, 0.05, rows)).round(4)
    cells = filled(rows, B=x.tolist(), C=y.tolist(), D="=$A$1*EXP(-$A$2*B{r})+$A$3", E="=(C{r}-D{r})^2")
    cells |= {"A1": 1, "A2": 1, "A3": 0, "A5": f"=SUM(E2:E{rows + 1})"}
    return Case(cells, ("--minimize", "A5", "--real", "A1:A3=-5..5"))


def logistic_fit(rows: int) -> Case:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2, rows)).round(3)
    happened = rng.random(rows) < 1 / (1 + np.exp(0.5 - 2 * x[0] + x[1]))
    cells = filled(rows, B=x[0].tolist(), C=x[1].tolist(), D=(happened * 1).tolist())
    cells |= filled(rows, E="=1/(1+EXP(-($A$1+$A$2*B{r}+$A$3*C{r})))", F="=D{r}*LN(E{r})+(1-D{r})*LN(1-E{r})")
    cells |= {"A1": 0, "A2": 0, "A3": 0, "A5": f"=SUM(F2:F{rows + 1})"}
    return Case(cells, ("--maximize", "A5", "--real", "A1:A3=-3..3"))


def index_match(rows: int) -> Case:
    """Orders look up their product's cost by its code, in a table of as many rows."""
    rng, last = np.random.default_rng(2), rows + 1
    codes = [f"P{number:06}" for number in rng.permutation(rows)]
    cells = filled(rows, B=codes, C=rng.uniform(1, 50, rows).round(2).tolist(), D=rng.choice(codes, rows).tolist())
    price = f"=INDEX($C$2:$C${last},MATCH(D{{r}},$B$2:$B${last},0))*$A$1+$A$2"
    cells |= filled(rows, E=rng.uniform(5, 80, rows).round(2).tolist(), F=price, G="=(F{r}-E{r})^2")
    cells |= {"A1": 1, "A2": 0, "A5": f"=SUM(G2:G{last})"}
    return Case(cells, ("--minimize", "A5", "--real", "A1:A2=-50..50"))


def stock_balance(hours: int) -> Case:
    """How much to make in each hour, at that hour's price, so that the stock stays between 0 and 500."""
    rng, last = np.random.default_rng(3), hours + 1
    prices = (40 + 15 * np.sin(np.arange(hours) * np.pi / 12) + rng.normal(0, 5, hours)).round(2)
    cells = filled(hours, B=prices.tolist(), C=rng.integers(10, 60, hours).tolist(), D=[0] * hours, E="=E{p}+D{r}-C{r}")
    cells |= {"E1": 100, "A5": f"=SUMPRODUCT(B2:B{last},D2:D{last})+0.01*SUM(E2:E{last})"}
    limits = "--subject-to", f"E2:E{last}>=0", "--subject-to", f"E2:E{last}<=500"
    return Case(cells, ("--minimize", "A5", "--real", f"D2:D{last}=0..100", *limits))


def sums_to_date(rows: int) -> Case:
    """Each row sums its region's sales up to its own date."""
    rng, last = np.random.default_rng(4), rows + 1
    total = f'=SUMIFS($E$2:$E${last},$B$2:$B${last},"<="&B{{r}},$C$2:$C${last},C{{r}})'
    cells = filled(rows, B=(rng.permutation(rows) + 40_000).tolist(), C=rng.choice([*"NESW"], rows).tolist())
    cells |= filled(
        rows, D=rng.integers(1, 99, rows).tolist(), E="=D{r}^$A$1*$A$2", F=total, G="=ABS(F{r}-9*(B{r}-40000))"
    )
    cells |= {"A1": 1, "A2": 1, "A5": f"=SUM(G2:G{last})"}
    return Case(cells, ("--minimize", "A5", "--real", "A1:A2=0.1..2"))


def recurrence(formulas: int) -> Case:
    return Case(_stock_chain(formulas // 5), ("--minimize", "A5", "--real", "A1:A3=0..200"))


def beside_data(count: int) -> Case:
    data = np.random.default_rng(5).uniform(0, 1000, (10, count // 10)).round(2).tolist()
    cells = filled(count // 10, **dict(zip("CDEFGHIJKL", data))) | {"A1": 0, "A5": "=(A1-C2/200)^2"}
    return Case(cells, ("--minimize", "A5", "--real", "A1=0..9"))
