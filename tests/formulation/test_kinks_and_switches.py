"""Models that are linear but for IF, MIN, MAX and ABS, against brute force and dynamic programming."""

import itertools

import numpy as np
import pytest

import sheetevolve
from tests.solving.test_search_cases import column


@pytest.mark.parametrize("sense", ["minimize", "maximize"])
@pytest.mark.parametrize(
    ("formula", "function"),
    [
        (
            "MAX(A1,A2)-2*MIN(A2,A3)+ABS(A1-A3-7)",
            lambda a, b, c: np.maximum(a, b) - 2 * np.minimum(b, c) + abs(a - c - 7),
        ),
        (
            "IF(A1>A2,3*A3-40,A1)-IF(A3=5,90,A2)",
            lambda a, b, c: np.where(a > b, 3 * c - 40, a) - np.where(c == 5, 90, b),
        ),
        ("IF(A1>=A2,2*(A1-A2),7*(A2-A1))-3*A3", lambda a, b, c: np.where(a >= b, 2, -7) * (a - b) - 3 * c),
        ("IF(AND(A1>3,A2<9),A3,-A3)+(A2<>A3)*A1", lambda a, b, c: np.where((a > 3) & (b < 9), c, -c) + (b != c) * a),
        ("9*INT(A1/7)-A1+IF(A2,A3,50)", lambda a, b, c: 9 * (a // 7) - a + np.where(b, c, 50)),
    ],
)
def test_each_kind_of_kink_equals_brute_force(make_book, sense, formula, function):
    a, b, c = np.ogrid[-80:81, -80:81, -80:81]
    values = function(a, b, c)[np.abs(a + b) + c == 31]
    book = make_book({"B1": "=" + formula, "B2": "=ABS(A1+A2)+A3"})
    result = sheetevolve.solve(book, integer="A1:A3=-80..80", subject_to="B2=31", **{sense: "B1"})
    assert result.fitness == (values.min() if sense == "minimize" else values.max())
    assert result.status == "optimal"


@pytest.mark.parametrize("bounds", ["0..3000", "0.."])
def test_lot_sizes_equal_wagner_and_whitin(make_book, bounds):
    demand, least = np.random.default_rng(2).integers(20, 200, 24).tolist(), [0]
    for end in range(1, 25):
        least.append(min(least[s] + 300 + np.dot(range(end - s), demand[s:end]) for s in range(end)))
    cells = column("B", [f"=SUM(A1:A{t})-{sum(demand[:t])}" for t in range(1, 25)])
    cells |= column("C", [f"=IF(A{t}>0,300,0)+B{t}" for t in range(1, 25)]) | {"D1": "=SUM(C1:C24)"}
    result = sheetevolve.solve(
        make_book(cells), minimize="D1", real=f"A1:A24={bounds}", subject_to="B1:B24>=0", generations=20
    )
    assert result.fitness == pytest.approx(least[-1])
    assert (result.status == "optimal") == (bounds != "0..")


def test_a_simulation_with_one_gene_is_proved(make_book):
    cells = column("B", [f"=IF(A1>{demand},{demand},A1*2)" for demand in range(1, 41)]) | {"C1": "=SUM(B1:B40)"}
    best = max(sum(demand if order > demand else order * 2 for demand in range(1, 41)) for order in range(1, 41))
    result = sheetevolve.solve(make_book(cells), maximize="C1", real="A1=0..50", generations=100)
    assert result.fitness == pytest.approx(best)
    assert result.status == "optimal"


def test_a_guessed_limit_is_not_the_answer(make_book):
    book = make_book({"B1": "=IF(A1>0,1,0)+ABS(A1/1000-A2)-9*MIN(A2,3)"})
    assert sheetevolve.solve(book, minimize="B1", real="A1:A2=0..").fitness == pytest.approx(-26)


@pytest.mark.parametrize("fitness", ["=B2", "=MIN(B2,1000)"])
def test_the_best_few_of_a_knapsack_are_the_true_ones(make_book, fitness):
    values, weights = np.random.default_rng(0).integers(5, 60, (2, 12))
    choices = np.array([*itertools.product((0, 1), repeat=12)])
    cells = column("C", values.tolist()) | column("D", weights.tolist())
    cells |= {"B1": fitness, "B2": "=SUMPRODUCT(A1:A12,C1:C12)", "B3": "=SUMPRODUCT(A1:A12,D1:D12)"}
    result = sheetevolve.solve(make_book(cells), maximize="B1", binary="A1:A12", subject_to="B3<=120", keep_best=5)
    assert [x.fitness[0] for x in result.best] == sorted(choices[choices @ weights <= 120] @ values)[:-6:-1]
