import numpy as np
import pytest

import sheetevolve
from sheetevolve import UserError
from sheetevolve.solving.compiled import Compiled
from tests.conftest import saved_values

BOTH = pytest.mark.parametrize("method", ["auto", "classic"])
MIXED = {
    **{"A1": "pear", "A2": "=fig", "A3": "apple", "A4": "pear"},
    **{"Other!B1": 10, "Other!B2": 30, "Other!B3": 10, "C1": 6, "C2": 3, "C3": 1, "H1": 0.5, "H2": 8},
    "G1": '=(A1<>"apple")+(LEN(A4)<>4)+(RIGHT(A2,3)<>"fig")+SUM(Other!B1:B3)/10'
    "+SUMXMY2(C1:C3,{1;2;7})+ABS(D1-4)+E1+(F1-2)^2",
}
MIXED_MODEL = {
    "order": "A1:A4",
    "group": "Other!B1:B3",
    "budget": "C1:C3=H1..H2",
    "integer": "D1=0..9",
    "binary": "E1",
    "real": "F1=0..4",
}


def mixed_book(make_book):
    return make_book(MIXED, change=lambda book: setattr(book.active["A2"], "data_type", "s"))


@BOTH
def test_any_mix_of_kinds_stays_valid_and_text_stays_text(make_book, method):
    result = sheetevolve.solve(mixed_book(make_book), "Sheet", minimize="G1", method=method, **MIXED_MODEL)
    cells = saved_values(result.save())
    assert [cells[f"A{row}"] for row in (1, 2, 3, 4)] == ["apple", "=fig", "pear", "pear"]
    assert cells["C1"] + cells["C2"] + cells["C3"] == pytest.approx(10, abs=1e-12)
    assert (result.evaluator, result.fitness) == ("mirror", pytest.approx(3, abs=1e-9 if method == "auto" else 0.3))


@BOTH
def test_every_candidate_is_valid(make_book, method, monkeypatch):
    from sheetevolve.hosts.job import Job

    job = Job.open(
        mixed_book(make_book), "Sheet", {"minimize": "G1", "method": method, "generations": 150, **MIXED_MODEL}
    )
    seen, score = [], job.compiled.score
    monkeypatch.setattr(Compiled, "score", lambda _, candidates: (seen.append(candidates.copy()), score(candidates))[1])
    job.run()
    space, trials = job.problem.space, np.vstack(seen)
    parts = {part.kind: trials[:, part.genes] for part in space.chromosomes}
    assert ((trials >= space.low) & (trials <= space.high)).all() and (trials[:, ~space.real] % 1 == 0).all()
    assert (np.sort(parts["order"]) == np.arange(4)).all()
    assert np.allclose(parts["budget"].sum(axis=1), 10, rtol=0, atol=1e-4)


def test_a_group_that_a_run_left_unused_is_still_there_for_the_next(make_book):
    book = make_book({"A1": 1, "A2": 2, "A3": 3, "B1": "=SUM(A1:A3)"})
    lowest = sheetevolve.solve(book, minimize="B1", group="A1:A3").save()
    assert sheetevolve.solve(lowest, maximize="B1").fitness == 9


@pytest.mark.parametrize(("rule", "answer"), [("A1<=2;low", 10), ("A1<=2;high", 2), ("A1=2;high;within 0.5", 2.5)])
@pytest.mark.parametrize("formula", ["=A1", "=A1+A1^3/1000"])
def test_priority_and_tolerance_of_a_soft_constraint(make_book, rule, answer, formula):
    book = make_book({"B1": formula, "C1": "=A1/1000"})
    weak = rule.replace("A1<=2;low", "C1<=0.002;low")
    result = sheetevolve.solve(book, maximize="B1", real="A1=0..10", prefer=weak)
    assert (result.cells["Sheet!A1"], result.succeeded) == (pytest.approx(answer), True)


def test_a_hard_constraint_outranks_a_soft_one(make_book):
    result = sheetevolve.solve(make_book({"B1": "=A1^2"}), real="A1=0..9", subject_to="B1>=16", prefer="A1<=1;high")
    assert result.cells["Sheet!A1"] == pytest.approx(4)
    assert [x.state for x in result.answer.constraints] == ["binding", "missed"]


def test_the_front_of_zdt1_has_99_percent_of_the_true_hypervolume(make_book):
    book = make_book({"B1": "=A1", "B2": "=1+9*SUM(A2:A30)/29", "B3": "=B2*(1-SQRT(B1/B2))"})
    result = sheetevolve.solve(book, minimize=["B1", "B3"], real="A1:A30=0..1")
    first, second = np.array([point.fitness for point in result.front]).T
    assert np.diff([*first, 1]) @ np.maximum(1 - second, 0) >= 0.99 * 2 / 3
    assert 0.25 < result.fitness < 0.5


def resumed(book, tmp_path, first, then):
    return sheetevolve.solve(
        sheetevolve.solve(book, "Sheet", **first).save(tmp_path / "half.xlsx"), "Sheet", resume=True, **then
    )


@pytest.mark.parametrize(
    "options", [{}, {"elitism": False, "diversity": True}, {"extinction": 3, "bits": 8}, {"maximize": "F1"}]
)
def test_a_run_stopped_and_continued_equals_one_never_stopped(make_book, tmp_path, options):
    book, settings = (
        mixed_book(make_book),
        {"minimize": "G1", "method": "classic", "unchanged": 0, **MIXED_MODEL, **options},
    )
    whole = sheetevolve.solve(book, "Sheet", generations=40, **settings)
    halves = resumed(book, tmp_path, settings | {"generations": 17}, {"generations": 23})
    assert np.array_equal(halves.memory.population, whole.memory.population)
    assert halves.cells == whole.cells


def test_continuing_at_more_bits_refines_the_answer(make_book, tmp_path):
    book, errors = make_book({"A1": -7, "B1": "=ABS(A1-3.2)"}), []
    settings = {"minimize": "B1", "real": "A1=-7..7", "method": "classic"}
    for bits in (8, 16, 32):
        result = sheetevolve.solve(book, bits=bits, resume=bits > 8, diversity=True, **settings)
        steps = (result.cells["Sheet!A1"] + 7) / 14 * (2**bits - 1)
        assert steps == pytest.approx(round(steps), abs=1e-5)
        book, errors = result.save(), [*errors, result.fitness]
    assert errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize(("first", "second"), [("auto", "classic"), ("classic", "auto"), ("auto", "auto")])
def test_a_continued_population_is_scored_under_the_new_constraints(make_book, tmp_path, first, second):
    settings = {"maximize": "B1", "real": "A1:A2=0..9", "method": first}
    result = resumed(make_book({"B1": "=A1*A2"}), tmp_path, settings, {"method": second, "subject_to": "B1<=20"})
    assert 19 < result.fitness <= 20.0001


@pytest.mark.parametrize(
    "change",
    [
        {"real": "A1=0..5"},
        {"integer": "A1=0..9"},
        {"real": "A2=0..9"},
        {"fresh": True, "real": "A2=0..9", "maximize": "B1"},
    ],
)
def test_changed_genes_cannot_continue(make_book, tmp_path, change):
    with pytest.raises(UserError, match="cannot continue"):
        resumed(make_book({"B1": "=A1+A2"}), tmp_path, {"maximize": "B1", "real": "A1=0..9"}, change)
