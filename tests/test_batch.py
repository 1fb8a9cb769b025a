import csv
import os
import signal
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import openpyxl
import pytest
from distributed import LocalCluster

import sheetevolve
from sheetevolve import UserError
from sheetevolve.batching import executors
from sheetevolve.evaluators import sweep
from tests.conftest import ROOT, saved_values
from tests.solving.test_workbook_cases import written_with_values

CELLS = {"A1": 0, "A2": 0, "C1": 3, "C2": 10, "C3": "=C1*2", "B1": "=C3*A1+5*A2", "B2": "=A1+A2"}
MODEL = {"maximize": "B1", "real": "A1:A2=0..8", "subject_to": "B2<=C2"}
FLAGS = ["--maximize", "B1", "--real", "A1:A2=0..8", "--subject-to", "B2<=C2"]


@pytest.fixture
def in_this_process(monkeypatch):
    """Spares each test the start of its workers. The tests of real processes do without it."""

    @contextmanager
    def one_thread(jobs):
        with ThreadPoolExecutor(1) as executor:
            yield executor, 1

    monkeypatch.setattr("sheetevolve.api.batch.local_processes", one_thread)


def test_one_bad_job_stops_no_other_and_namesakes_keep_apart(cli, make_book, tmp_path, in_this_process):
    (tmp_path / "east").mkdir()
    books = [make_book(CELLS), make_book(CELLS | {"C2": 4}, file="east/book.xlsx"), tmp_path / "=bad.xlsx"]
    books[2].write_text("no workbook")
    run = cli("batch", books[0], tmp_path / "east", books[2], *FLAGS, "--output", tmp_path / "out", "--json")
    assert (run.code, [job["status"] for job in run.json["jobs"]]) == (1, ["optimal", "optimal", "error"])
    assert [saved_values(tmp_path / "out" / name)["B1"] for name in ("book.solved.xlsx", "book-2.solved.xlsx")] == [
        58,
        24,
    ]
    sheet = openpyxl.load_workbook(run.json["summary"]).active
    assert [row[5] for row in sheet.values] == ["Fitness", 58, 24, None]
    assert not [cell for row in sheet for cell in row if cell.data_type == "f"]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_scenarios_are_compiled_once_and_each_is_proved_optimal(
    make_book, tmp_path, monkeypatch, in_this_process, kind
):
    table = [
        ["Prices for spring"],
        [],
        ["Scenario", "price", "c2"],
        ["=low", "1,5", "10"],
        [],
        ["high", "4,25", ""],
        ["odd", "n.d.", "9"],
    ]
    (tmp_path / "cases.csv").write_text("\r\n".join(map(";".join, table)))
    cells = {
        f"{letter}{n}": text.replace("=", "'=") for n, row in enumerate(table, 1) for letter, text in zip("ABC", row)
    }
    make_book(cells, file="cases.xlsx")
    compiled, compile_slice = [], sweep.compile_slice
    monkeypatch.setattr(sweep, "compile_slice", lambda *arguments: compiled.append(1) or compile_slice(*arguments))
    monkeypatch.setattr("sheetevolve.solving.choosing.compile_slice", None)
    book, summary = make_book(CELLS, {"Price": "Sheet!$C$1"}), tmp_path / "summary.csv"
    rows = sheetevolve.batch(
        [book], tmp_path / "out", scenarios=tmp_path / f"cases.{kind}", summary=summary, **MODEL
    ).rows
    assert [(row.status, row.fitness) for row in rows] == [("optimal", 46), ("optimal", 78), ("error", None)]
    assert compiled == [1] and '"n.d." for Sheet!C1' in rows[2].message
    assert [saved_values(rows[1].output)[cell] for cell in ("C1", "C3", "B1")] == [4.25, 8.5, 78]
    assert list(csv.reader(summary.read_text("utf-8-sig").splitlines()))[1][2] == "'=low"


def test_a_scenario_may_move_a_bound_or_choose_by_text(make_book, tmp_path, in_this_process):
    (tmp_path / "cases.csv").write_text("C1,C2\nup,3\ndown,5\n")
    book = make_book({"A1": 0, "C1": "up", "C2": 1, "B1": '=IF(C1="up",A1,-A1)'})
    rows = sheetevolve.batch(
        [book], tmp_path / "out", scenarios=tmp_path / "cases.csv", maximize="B1", real="A1=-C2..C2"
    ).rows
    assert [row.cells["Sheet!A1"] for row in rows] == [3, -5]


def test_scenarios_under_a_blank_corner_keep_their_text(make_book, tmp_path, in_this_process):
    (tmp_path / "cases.csv").write_text(",C1,C2\n1.10,007,3\n1.20,08,5,a note\n")
    book = make_book({"A1": 0, "C1": "001", "C2": 1, "B1": "=A1*LEN(C1)*C2"})
    done = sheetevolve.batch([book], tmp_path / "out", scenarios=tmp_path / "cases.csv", maximize="B1", real="A1=0..1")
    assert [(row.scenario, row.fitness) for row in done.rows] == [("1.10", 9), ("1.20", 10)]


def test_a_folder_gives_the_users_summary_but_not_ours(make_book, tmp_path, in_this_process):
    make_book(CELLS, file="summary.xlsx")
    assert [row.fitness for row in sheetevolve.batch([tmp_path], tmp_path / "out", **MODEL).rows] == [58]
    with pytest.raises(UserError, match="no workbooks"):
        sheetevolve.batch([tmp_path / "out"], tmp_path / "again", **MODEL)


def test_a_heading_that_is_no_input_is_refused_before_any_work(make_book, tmp_path):
    (tmp_path / "cases.csv").write_text("C1,Q1\n1,2\n3,4\n")
    with pytest.raises(UserError, match="Sheet!Q1, a heading"):
        sheetevolve.batch([make_book(CELLS)], tmp_path / "out", scenarios=tmp_path / "cases.csv", **MODEL)
    assert not (tmp_path / "out").exists()


def test_an_interrupted_batch_resumes_without_redoing_work(make_book, tmp_path, in_this_process):
    book, progress = make_book(CELLS), []
    settings = {"seeds": 4, "on_progress": lambda done, total: progress.append(done), **MODEL}
    first = sheetevolve.batch([book], tmp_path / "out", cancelled=lambda: 2 in progress, **settings)
    assert [row.status for row in first.rows] == ["optimal", "optimal", "not run", "not run"]
    second = sheetevolve.batch([book], tmp_path / "out", **settings)
    assert (second.reused, second.rows[:2], second.summary) == (2, first.rows[:2], first.summary)
    assert len(list((tmp_path / "out").glob("*.solved*"))) == 4
    assert sheetevolve.batch([make_book(CELLS | {"C2": 5})], tmp_path / "out", **settings).reused == 0


def test_a_job_that_kills_its_process_fails_alone(make_book, tmp_path, monkeypatch, in_this_process):
    perform = executors.perform

    def die_on_seed_2(task):
        if task.row.seed == 2:
            raise BrokenExecutor
        return perform(task)

    monkeypatch.setattr(executors, "perform", die_on_seed_2)
    rows = sheetevolve.batch([make_book(CELLS)], tmp_path / "out", seeds=3, **MODEL).rows
    assert [row.succeeded for row in rows] == [True, False, True] and "process died" in rows[1].message


def test_a_real_cluster_gives_the_local_answers_even_when_a_worker_is_killed(tmp_path):
    settings = {"books": [ROOT / "workbooks" / "EXTENSIONS.xlsx"], "seeds": 2, "generations": 120}
    local = sheetevolve.batch(output=tmp_path / "local", jobs=2, **settings).rows
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as cluster:
        victim = cluster.workers[0].pid

        def kill_one(done, total):
            if done == 2:
                os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))

        remote = sheetevolve.batch(
            output=tmp_path / "remote", scheduler=cluster.scheduler_address, on_progress=kill_one, **settings
        ).rows
        assert cluster.workers[0].pid != victim
    assert len(local) == 12 and all(row.succeeded for row in local)
    assert [(x.sheet, x.seed, x.fitness, x.cells) for x in remote] == [
        (x.sheet, x.seed, x.fitness, x.cells) for x in local
    ]


@pytest.mark.parametrize(
    ("last", "is_total"),
    [
        ("Total,5,30", True),
        ("Grand total:,9,9", True),
        ("All totals,5,30", True),
        ("Total loss,0,1", False),
        ("Average,2.5,15", False),
    ],
)
def test_a_total_among_scenarios_is_left_out_and_named(cli, make_book, tmp_path, in_this_process, last, is_total):
    (table := tmp_path / "cases.csv").write_text(f"Scenario,C1,C2\nlow,1,10\nhigh,4,20\n{last}\n")
    run = cli("batch", make_book(CELLS), *FLAGS, "--scenarios", table, "--output", tmp_path / "out", "--json")
    assert (run.code, len(run.json["jobs"])) == (0, 2 if is_total else 3)
    assert run.json["notes"] == (["Row 4 of cases.csv was left out, because it is a total."] if is_total else [])


def test_a_total_is_known_by_its_formula_or_in_a_column_of_numbers(make_book, tmp_path, in_this_process):
    cells = {"A1": "C1", "B1": "C2", "A2": 1, "B2": 10, "A3": 4, "B3": 20}
    for number, last in enumerate([{"A4": "Total", "B4": 30}, {"B4": ("=SUM(B2:B3)", 30)}]):
        table = written_with_values(tmp_path / "cases.xlsx", cells | last)
        done = sheetevolve.batch([make_book(CELLS)], tmp_path / str(number), scenarios=table, **MODEL)
        assert (len(done.rows), len(done.notes)) == (2, 1)
