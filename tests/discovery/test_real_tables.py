"""Tables as spreadsheet users have them: noisy, with texts and dates."""

import csv
import re
from datetime import date, timedelta

import numpy as np
import pytest
import sympy

import sheetevolve
from sheetevolve.workbook.reading import read_workbook
from tests.discovery.test_files import csv_file, read

AWKWARD = ['5" pipe', "a*", "=1+1", "ab", "?b", ""]
DAYS = [date(2024, 1, 1) + timedelta(3 * n) for n in range(240)]


def test_a_threshold_for_one_group_with_few_digits():
    rng = np.random.default_rng(0)
    bmi, smoker, noise = rng.uniform(18, 45, 600), rng.choice(["yes", "no"], 600), rng.normal(0, 500, 600)
    cost = 3000 + 100 * bmi + 9000 * (smoker == "yes") * (bmi > 30) + noise
    rows = [[*row] for row in zip(bmi, smoker, rng.uniform(1, 9, 600))]
    found = sheetevolve.discover(rows, cost, names=["bmi", "smoker", "idle"], generations=3)
    assert re.fullmatch(r'\d{4}\+\d{2,3}(\.\d)?\*bmi\+\d{4}\*\(smoker="yes"\)\*IF\(bmi>30,1,0\)', found.formula)
    assert found.predict([[40, " YES", 1], [40, "no", 1]]) == pytest.approx([16_000, 7000], rel=0.02)
    assert [x.formula.count("*") for x in found.front if x.is_line] == [3]


@pytest.mark.parametrize("seed", range(4))
def test_noise_buys_no_term_and_the_reported_error_is_fair(seed):
    rng = np.random.default_rng(seed)
    inputs, fresh = rng.uniform(1, 5, (2, 200, 4))
    target, truth = (x[:, 0] + 2 * x[:, 1] + rng.normal(0, 1, 200) for x in (inputs, fresh))
    found = sheetevolve.discover(inputs, target, generations=10)
    assert not re.search("[A-Z]", found.formula)
    assert found.accuracy.held_out_rmse == pytest.approx(np.std(found.predict(fresh) - truth), rel=0.3)


def test_years_are_centred():
    years = np.repeat(np.arange(2000.0, 2021), 4)
    sales = 50 + 3 * (years - 2010) + 0.2 * (years - 2010) ** 2 + np.random.default_rng(1).normal(0, 1, len(years))
    assert "(year-2010)" in sheetevolve.discover(years, sales, names=["year"], generations=3).formula


def test_libreoffice_recalculates_texts_and_dates_to_our_predictions(cli, tmp_path, libreoffice):
    rng = np.random.default_rng(2)
    kinds = rng.integers(len(AWKWARD), size=len(DAYS))
    values = (
        10.0 * kinds
        + [25 * (day.month == 12) + 18 * (day.weekday() == 6) for day in DAYS]
        + rng.normal(0, 0.5, len(DAYS))
    )
    with (tmp_path / "data.csv").open("w", newline="") as stream:
        texts = [rng.choice([AWKWARD[k], AWKWARD[k].upper() + " "]) for k in kinds]
        csv.writer(stream).writerows([["Order ID", "kind", "day", "y"], *zip(range(900, 2000), texts, DAYS, values)])
    report = cli("discover", tmp_path / "data.csv", "--target", "y", "--generations", 2, "--json").json
    assert "(MONTH(day)=12)" in report["readable"] and "(WEEKDAY(day)=1)" in report["readable"]
    assert report["skipped_columns"] == {"Order ID": "numbers the rows"} and report["accuracy"]["held_out_rmse"] < 0.7
    assert {x["value"].lower() for x in report["indicators"].values() if "part" not in x} == {*AWKWARD}
    assert {str(x) for x in sympy.sympify(report["expression"]).free_symbols} <= {"day", *report["indicators"]}
    ours = read_workbook(tmp_path / "data.discovered.xlsx")
    [theirs] = map(read_workbook, libreoffice(ours.path))
    assert len(ours.formulas) == len(DAYS) + 1
    assert [*map(theirs.values.get, ours.formulas)] == pytest.approx([*map(ours.values.get, ours.formulas)])


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d-%b-%y",
        '"%B %d, %Y"',
        "%Y-%m-%dT00:00:00Z",
        "%a %d %b %Y 12:00 AM",
    ],
)
def test_dates_as_people_spell_them(tmp_path, spelling):
    data = read(csv_file(tmp_path, ["Sales by day", "", "day,y", *(f"{x.strftime(spelling)},{x.day}" for x in DAYS)]))
    assert data.columns[0].values.tolist() == [45292 + 3 * n for n in range(len(DAYS))]


def test_dates_that_could_be_read_two_ways_are_not_guessed(tmp_path):
    data = read(
        csv_file(tmp_path, ["day,x,y", *(f"01/{n % 12 + 1:02}/{2020 + n // 12},{n},{n * n}" for n in range(24))])
    )
    assert '"01/02/2020", where the day or the month could be first' in data.skipped_columns["day"]


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_workbooks_dates_bring_their_weekday(make_book, cli, from_1904):
    def fill(book):
        book.epoch = book.epoch.replace(1904, 1, 1) if from_1904 else book.epoch
        for row in [["day", "y"], *([day, 5 + 7 * (day.weekday() == 0)] for day in DAYS)]:
            book.active.append(row)

    report = cli("discover", make_book({}, change=fill), "--target", "y", "--json").json
    assert report["readable"] == "7*(WEEKDAY(day)=2)+5"


def test_a_scale_with_a_word_in_it_loses_no_row(tmp_path):
    data = read(csv_file(tmp_path, ["rooms,y", *(f"{['1', '2', '3', '4+'][n % 4]},{n}" for n in range(20))]))
    assert (len(data.rows), set(data.columns[0].values)) == (20, {"1", "2", "3", "4+"})


@pytest.mark.parametrize("label", ["Total 2024", "North total", ""])
def test_a_total_is_known_by_its_label_or_by_its_sums(tmp_path, label):
    rows = [*(f"{'ab'[n % 2]},{n},{50 + 3 * n}" for n in range(12)), f"{label},66,798"]
    assert read(csv_file(tmp_path, ["kind,x,y", *rows])).skipped_rows == {14: "it is a total"}


def test_a_pass_mark_comes_back_as_one_threshold():
    inputs = np.random.default_rng(0).integers(18, 90, (150, 2))
    assert sheetevolve.discover(inputs, inputs[:, 0] >= 65, names=["age", "idle"]).formula == "IF(age>64,1,0)"


def test_times_are_numbers_and_versions_are_not_dates(tmp_path):
    data = read(csv_file(tmp_path, ["at,version,y", *(f"{n}:30,1.{n % 3 + 1}.10,{n}" for n in range(12))]))
    assert data.columns[0].values[6] == 6.5 / 24 and data.columns[1].is_text


def test_an_extreme_row_is_named(cli, tmp_path):
    path = csv_file(tmp_path, ["x,y", *(f"{n},{2 * n + n % 3 / 7 + 9000 * (n == 7)}" for n in range(40))])
    assert "extreme in row 9" in cli("discover", path, "--target", "y", "--generations", 1).out


def test_one_value_in_two_forms_of_unicode(tmp_path):
    texts = ["Caf\N{LATIN SMALL LETTER E WITH ACUTE}", "cafe\N{COMBINING ACUTE ACCENT} ", "bar"]
    data = read(csv_file(tmp_path, ["place,y", *(f"{texts[n % 3]},{n}" for n in range(12))]))
    assert set(data.columns[0].values) == {texts[0], "bar"}
