"""Hard problems of each kind, drawn from a seed: as data, and as the sheets that a user would type."""

import numpy as np
from openpyxl.utils import get_column_letter as letter

from benchmarks.layout import table_at

Sheet = tuple[dict[str, object], dict[str, object]]
"""The cells, and the keywords of `solve`. The fitness is always A1."""


def _down(rows: int, **columns: str) -> dict[str, object]:
    """From row 3. {r} is the row, and {p} the one before."""
    return {f"{name}{r}": text.format(r=r, p=r - 1) for name, text in columns.items() for r in range(3, rows + 3)}


def places(seed: int, count: int) -> np.ndarray:
    """x, y and a demand. The first is the depot."""
    rng = np.random.default_rng(seed)
    return np.column_stack((rng.integers(0, 1000, (count, 2)), np.append(0, rng.integers(1, 30, count - 1))))


def tour(seed: int, count: int = 300) -> Sheet:
    cells, table = table_at(places(seed, count), 3, 8)
    cells |= _down(count, B=f"=INDEX({table},A{{r}},1)", C=f"=INDEX({table},A{{r}},2)")
    cells |= _down(count, D="=ROUND(SQRT((B{r}-B{p})^2+(C{r}-C{p})^2),0)")
    cells |= {"B2": f"=B{count + 2}", "C2": f"=C{count + 2}", "A1": f"=SUM(D3:D{count + 2})"}
    return cells, {"order": f"A3:A{count + 2}=1..{count}"}


CAPACITY, VANS = 150, 10


def routes(seed: int, count: int = 81) -> Sheet:
    """One list of stops, in which a number beyond the last customer is a return to the depot."""
    (cells, table), stops = table_at(places(seed, count), 3, 10), count - 1 + VANS - 1
    cells |= _down(stops + 1, B=f"=IF(OR(A{{r}}=0,A{{r}}>={count}),1,A{{r}}+1)", C=f"=INDEX({table},B{{r}},1)")
    cells |= _down(stops + 1, D=f"=INDEX({table},B{{r}},2)", E="=ROUND(SQRT((C{r}-C{p})^2+(D{r}-D{p})^2),0)")
    cells |= _down(stops + 1, F=f"=IF(B{{r}}=1,0,F{{p}}+INDEX({table},B{{r}},3))")
    cells |= {"C2": "=J3", "D2": "=K3", "A1": f"=SUM(E3:E{stops + 3})"}
    return cells, {"order": f"A3:A{stops + 2}=1..{stops}", "subject_to": f"F3:F{stops + 2}<={CAPACITY}"}


def jobs(seed: int, size: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """For each job and step: the machine, and the time."""
    rng = np.random.default_rng(seed)
    return rng.random((size, size)).argsort(axis=1) + 1, rng.integers(1, 100, (size, size))


def job_shop(seed: int, size: int = 10) -> Sheet:
    (cells, machines), (more, times) = (table_at(x, 3, left) for x, left in zip(jobs(seed, size), (9, 10 + size)))
    cells |= more | _down(size * size, B=f"=MOD(A{{r}},{size})+1", C="=COUNTIF(B$2:B{r},B{r})")
    ready = "MAX(_xlfn.MAXIFS(E$2:E{p},B$2:B{p},B{r}),_xlfn.MAXIFS(E$2:E{p},D$2:D{p},D{r}))"
    cells |= _down(size * size, D=f"=INDEX({machines},B{{r}},C{{r}})", E=f"={ready}+INDEX({times},B{{r}},C{{r}})")
    return cells | {"A1": f"=MAX(E3:E{size * size + 2})"}, {"order": f"A3:A{size * size + 2}=1..{size * size}"}


def placement(seed: int, size: int = 40) -> Sheet:
    rng = np.random.default_rng(seed)
    spots = rng.integers(0, 12, (size, 2))
    cells, flows = table_at(rng.integers(0, 10, (size, size)) * (rng.random((size, size)) < 0.4), 3, size + 3)
    more, distances = table_at(np.abs(spots[:, None] - spots).sum(axis=2), size + 4, 2)
    for j in range(2, size + 2):
        cells |= _down(size, **{letter(j): f"=INDEX({distances},$A{{r}},$A${j + 1})"})
    total = f"=SUMPRODUCT(B3:{letter(size + 1)}{size + 2},{flows})"
    return cells | more | {"A1": total}, {"order": f"A3:A{size + 2}=1..{size}"}


def plants(seed: int, count: int = 30) -> np.ndarray:
    """For each: the fixed cost, the cost of a unit, the cost of its square, and the least and most output."""
    return np.random.default_rng(seed).uniform((50, 2, 0.002, 20, 80), (400, 9, 0.03, 50, 200), (count, 5)).round(3)


DEMAND = 1500


def commitment(seed: int, count: int = 30) -> Sheet:
    """Which plants run, and how hard. Output is lost in transmission, by its square."""
    cells, last = table_at(plants(seed, count), 3, 8)[0], count + 2
    cells |= _down(
        count, C="=H{r}*A{r}+I{r}*B{r}+J{r}*B{r}^2+6*B{r}^0.7", D="=K{r}*A{r}", E="=L{r}*A{r}", F="=B{r}-0.0004*B{r}^2"
    )
    cells |= {"A1": f"=SUM(C3:C{last})", "B1": f"=SUM(F3:F{last})"}
    rules = [f"B3:B{last}>=D3:D{last}", f"B3:B{last}<=E3:E{last}", f"B1={DEMAND}"]
    return cells, {"binary": f"A3:A{last}", "real": f"B3:B{last}=0..200", "subject_to": rules}


def holdings(seed: int, count: int = 80) -> Sheet:
    """The least risk from five factors and each asset's own, with at most eight held."""
    rng, last = np.random.default_rng(seed), count + 2
    cells = table_at(np.column_stack((rng.normal(0.05, 0.08, (count, 5)), rng.uniform(0.01, 0.09, count))), 3, 3)[0]
    cells |= {f"{x}1": f"=SUMPRODUCT($A3:$A{last},{x}3:{x}{last})" for x in "CDEFG"} | {
        f"A{r}": 1 / count for r in range(3, last + 1)
    }
    cells |= {"A1": f"=100*SQRT(SUMSQ(C1:G1)+SUMPRODUCT(A3:A{last}^2,H3:H{last}))", "B1": f'=COUNTIF(A3:A{last},">0")'}
    return cells, {"budget": f"A3:A{last}=0..1", "subject_to": "B1<=8"}


def ridges(seed: int, size: int = 20) -> Sheet:
    """Rotated, badly scaled and rough. The least is 0."""
    rng, last = np.random.default_rng(seed), size + 2
    cells = table_at(np.linalg.qr(rng.normal(size=(size, size)))[0] * np.logspace(0, 2, size), 3, 5)[0]
    for j in range(size):
        cells[f"B{j + 3}"] = f"=SUMPRODUCT(A$3:A${last}-1,{letter(5 + j)}3:{letter(5 + j)}{last})"
    cells |= _down(size, C="=SQRT(ABS(B{r}))*(1.5+ATAN(SIN(9*B{r})))")
    return cells | {"A1": f"=SUM(C3:C{last})"}, {"real": f"A3:A{last}=-5..5"}


def powers(seed: int, terms: int = 30, rows: int = 200) -> Sheet:
    """A coefficient and a whole power for each column. The least is 0."""
    rng, end = np.random.default_rng(seed), letter(terms + 2)
    data = rng.uniform(-3, 3, (rows, terms)).round(2)
    cells = table_at(
        np.column_stack((data ** rng.integers(0, 4, terms) @ rng.uniform(-7, 7, terms).round(1), data)), 3, 2
    )[0]
    cells |= _down(rows, A=f"=(B{{r}}-SUMPRODUCT(C$1:{end}$1*C{{r}}:{end}{{r}}^C$2:{end}$2))^2")
    return cells | {"A1": f"=SUM(A3:A{rows + 2})"}, {"real": f"C1:{end}1=-7..7", "integer": f"C2:{end}2=0..3"}


def many_wells(seed: int, count: int = 150) -> Sheet:
    """Separate problems of one cell, each with several basins."""
    cells = table_at(np.random.default_rng(seed).uniform(1, 4, (count, 2)), 3, 3)[0]
    cells |= _down(count, B="=ABS(A{r}-C{r})^1.5+3+3*ATAN(SIN(D{r}*A{r}))")
    return cells | {"A1": f"=SUM(B3:B{count + 2})"}, {"real": f"A3:A{count + 2}=-9..9"}
