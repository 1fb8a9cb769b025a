"""Faults that users report in optimisers, each under default settings."""

import itertools

import numpy as np
import pytest

import sheetevolve
from benchmarks.sheets import landscape
from sheetevolve.output.wording import headline
from tests.conftest import CORPUS, needs_corpus, saved_values


def column(letter, values):
    return {f"{letter}{row}": value for row, value in enumerate(values, 1)}


def test_an_equality_does_not_stall_it(make_book):
    book = make_book({"B1": "=A2+A3", "B2": "=A2*A3"})
    result = sheetevolve.solve(book, minimize="B1", real="A2:A3=0..10", subject_to="B2=6")
    assert result.fitness == pytest.approx(24**0.5, abs=1e-7)


def test_it_needs_no_feasible_start(make_book):
    book = make_book(column("A", [0] * 10) | {"B1": "=SUMSQ(A1:A10)", "B2": "=SUM(A1:A10)"})
    result = sheetevolve.solve(book, minimize="B1", real="A1:A10", subject_to=["A1:A10<=0.15", "B2=1"])
    assert list(result.cells.values()) == [0.1] * 10


def test_an_error_does_not_end_the_run_and_is_counted(make_book):
    result = sheetevolve.solve(make_book({"A1": -1, "B1": "=(SQRT(A1)-2)^2"}), minimize="B1", real="A1=-10..10")
    assert result.cells == {"Sheet!A1": 4}
    assert result.failures > 0


@pytest.mark.parametrize("method", ["auto", "classic"])
@pytest.mark.parametrize("evaluator", ["mirror", "recalc"])
def test_an_error_never_wins(make_book, method, evaluator):
    result = sheetevolve.solve(
        make_book({"B1": "=1/A1"}), minimize="B1", integer="A1=0..5", method=method, evaluator=evaluator
    )
    assert result.cells == {"Sheet!A1": 5}


@pytest.mark.parametrize("method", ["auto", "classic"])
def test_it_never_loses_to_what_was_typed(make_book, method):
    book = make_book({"A1": 3.2, "A2": -1.1, "B1": "=ABS(A1-3.2)+ABS(A2+1.1)+1"})
    result = sheetevolve.solve(book, minimize="B1", real="A1:A2=-7..7", generations=1, method=method)
    assert (result.fitness, result.improved) == (1, False)


def test_a_tie_leaves_the_cells_alone(make_book, cli):
    book = make_book({"A1": 7, "A2": 3, "B1": "=A1+A2"})
    run = cli("solve", book, "--maximize", "B1", "--real", "A1:A2=0..10", "--subject-to", "B1<=10")
    assert "no improvement found" in run.out
    assert saved_values(book.with_suffix(".solved.xlsx"))["A1"] == 7


@needs_corpus
def test_a_real_tie_leaves_the_cells_alone():
    result = sheetevolve.solve(CORPUS / "solver" / "s25.xlsx", "Cluster Analysis")
    assert all(gene.before == gene.after for gene in result.answer.genes)
    assert "no improvement found" in headline(result)


@pytest.mark.parametrize("start", range(5))
def test_the_answer_does_not_depend_on_the_start(make_book, start):
    values = np.random.default_rng(start).uniform(-5, 5, 10).tolist()
    book = make_book(column("A", values) | {"B1": "=SUMPRODUCT(A1:A10^2+10-10*COS(2*PI()*A1:A10))"})
    assert sheetevolve.solve(book, minimize="B1", real="A1:A10=-5.12..5.12").fitness == pytest.approx(0, abs=1e-9)


def test_lookups_do_not_defeat_it(make_book):
    tiers = {1: 9.0, 90: 8.6, 210: 8.3, 430: 8.2}
    cells = (
        column("D", tiers) | column("E", tiers.values()) | {"A1": 1, "B1": "=VLOOKUP(A1,D1:E4,2)*1000+20000/A1+A1*1.5"}
    )
    best = min(tiers[max(k for k in tiers if k <= n)] * 1000 + 20000 / n + n * 1.5 for n in range(1, 501))
    result = sheetevolve.solve(make_book(cells), minimize="B1", integer="A1=1..500")
    assert (result.fitness, result.status) == (pytest.approx(best), "optimal")


def test_integer_cells_never_hold_fractions(make_book, cli):
    run = cli("solve", make_book({"B1": "=2*A1"}), "--integer", "A1", "--subject-to", "B1=7")
    assert run.code == 1
    assert "Infeasible" in run.out and "B1 = 7" in run.out and "missed by 1" in run.out


@pytest.mark.parametrize(
    ("formula", "answer"), [("(A1+5000)^2", -5000), ("ABS(A1-2E9)", 2e9), ("(A1*1E7-3)^2+1", 3e-7)]
)
def test_it_guesses_no_range(make_book, formula, answer):
    result = sheetevolve.solve(make_book({"A1": 1, "B1": "=" + formula}), minimize="B1", real="A1")
    assert (result.cells["Sheet!A1"], result.succeeded) == (pytest.approx(answer, rel=1e-6), True)


@pytest.mark.parametrize("formula", ["=A1+A2", "=A1*A2", "=SQRT(A1)-A2", "=LN(A1+1)", "=EXP(A1)"])
def test_a_runaway_is_no_answer(make_book, cli, formula):
    run = cli("solve", make_book({"B1": formula}), "--maximize", "B1", "--real", "A1:A2=0..", "--json")
    assert (run.code, run.json["status"], run.json["output"]) == (1, "unbounded", None)


@needs_corpus
def test_a_real_runaway_is_no_answer(cli, tmp_path):
    run = cli(
        "solve", CORPUS / "solver" / "unbounded.xlsx", "--sheet", "Sheet1", "--output", tmp_path / "out.xlsx", "--json"
    )
    assert (run.code, run.json["status"]) == (1, "unbounded")


@pytest.mark.parametrize("method", ["auto", "classic"])
def test_there_is_no_cap_on_size(make_book, method):
    cells = column("B", [f"=A{i}+A{i + 150}" for i in range(1, 151)]) | {"C1": "=SUM(A1:A300)"}
    result = sheetevolve.solve(
        make_book(cells), maximize="C1", binary="A1:A300", subject_to="B1:B150<=1", method=method, mutation=0.002
    )
    assert result.succeeded
    assert result.fitness == 150 if method == "auto" else result.fitness > 75


def test_threads_do_not_change_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr("sheetevolve.tape.assembly._WORTH_A_THREAD", 1)
    book = landscape(tmp_path / "book.xlsx", "ackley", 6)
    one, two = (sheetevolve.solve(book, minimize="C1", real="A1:A6=-9..9", threads=n) for n in (1, 2))
    assert "time limit" not in one.stop_reason
    assert one.cells == two.cells


def test_shadow_prices_and_binding_constraints(make_book):
    """Hillier and Lieberman's Wyndor Glass: 36, with prices 0, 3 (for a limit of 6) and 1."""
    book = make_book({"B1": "=3*A1+5*A2", "B2": "=3*A1+2*A2"})
    result = sheetevolve.solve(book, maximize="B1", real="A1:A2=0..", subject_to=["A1<=4", "A2<=6", "B2<=18"])
    assert (result.status, result.fitness) == ("optimal", 36)
    assert [(x.state, x.shadow_price) for x in result.answer.constraints] == [
        ("met", 0),
        ("binding", 3),
        ("binding", 1),
    ]


def test_a_jump_at_the_edge_of_the_bounds_is_found(make_book):
    book = make_book({"B1": "=A1+IF(A1>999.9,-5000,0)"})
    result = sheetevolve.solve(book, minimize="B1", real="A1=0..1000")
    assert (result.status, result.fitness) == ("optimal", pytest.approx(-4000.1))


@pytest.mark.parametrize(("formula", "code"), [("=A1^3", 0), ("=3*A1", 0), ("=-(A1^2)", 1)])
def test_a_target_is_hit_or_reported_as_missed(make_book, cli, formula, code):
    run = cli("solve", make_book({"B1": formula}), "--target", "B1=20", "--real", "A1", "--json")
    assert (run.code, run.json["fitness"]) == (code, pytest.approx(0 if code else 20, abs=1e-8))


def test_fixed_charges_behind_if(make_book):
    """Three plants with set-up costs must make 100 units."""
    plants = [(50, 3.0, 60), (120, 2.0, 70), (20, 4.5, 100)]
    cells = column("B", [f"=IF(A{i}>0,{fixed}+{unit}*A{i},0)" for i, (fixed, unit, _) in enumerate(plants, 1)])
    cells |= column("C", [most for *_, most in plants]) | {"D1": "=SUM(B1:B3)", "D2": "=SUM(A1:A3)"}
    splits = ((a, b, 100 - a - b) for a, b in itertools.product(range(61), range(71)) if a + b <= 100)
    best = min(sum(fixed + unit * n for n, (fixed, unit, _) in zip(split, plants) if n) for split in splits)
    result = sheetevolve.solve(make_book(cells), minimize="D1", real="A1:A3=0..C1:C3", subject_to="D2=100")
    assert result.fitness == pytest.approx(best)


def test_a_slow_evaluator_spends_few_trials(make_book):
    book = make_book({"B1": "=(A1-3)^2+(A2+A1)^4+EXP(A3)-A3", "A1": 1, "A2": 1, "A3": 1})
    result = sheetevolve.solve(book, minimize="B1", real="A1:A3=-10..10", evaluator="recalc", generations=2)
    assert result.fitness == pytest.approx(1, abs=1e-6)
    assert result.evaluations < 1000


def test_hundreds_of_cells_under_a_curved_constraint(make_book):
    weights = [1 + row % 7 for row in range(650)]
    cells = {f"{column}{row}": x for row, weight in enumerate(weights, 1) for column, x in zip("AB", (0, weight))}
    book = make_book(cells | {"C1": "=SUMPRODUCT(A1:A650,B1:B650)", "C2": "=SUMSQ(A1:A650)"})
    result = sheetevolve.solve(book, maximize="C1", real="A1:A650", subject_to="C2<=100", generations=3)
    assert result.fitness == pytest.approx(10 * sum(x * x for x in weights) ** 0.5, rel=1e-6)  # Cauchy-Schwarz
