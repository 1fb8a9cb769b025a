import itertools
import statistics

import numpy as np
import pytest
from scipy.optimize import linprog

import sheetevolve
from sheetevolve.workbook.address import Area
from sheetevolve.workbook.reading import read_workbook
from tests.conftest import ROOT, saved_values
from workbooks.__main__ import BOOKS
from workbooks.page import build

SAMPLE = ROOT / "workbooks" / "GHSAMPLE.xlsx"
SHEETS = [
    (name, sheet)
    for name in ("GHSAMPLE.xlsx", "EXTENSIONS.xlsx")
    for sheet in read_workbook(SAMPLE.with_name(name)).sheets
]
OPEN_ENDED = ("Neural Net", "Portfolio")


def numbers(sheet, address):
    area, values = Area.from_address(sheet, address), read_workbook(SAMPLE).values
    return np.array([values[cell] for cell in area.cells()]).reshape(area.height, area.width)


@pytest.mark.parametrize("name", BOOKS)
def test_the_committed_workbooks_are_what_the_script_builds(tmp_path, name):
    built, committed = read_workbook(build(tmp_path / name, BOOKS[name])), read_workbook(SAMPLE.with_name(name))
    assert (built.formulas, built.names) == (committed.formulas, committed.names)
    assert built.values == pytest.approx(committed.values)


@pytest.mark.parametrize(("name", "sheet"), SHEETS)
def test_both_methods_improve_every_sample_and_the_default_is_not_behind(cli, tmp_path, name, sheet):
    book = SAMPLE.with_name(name)
    limit = ["--generations", 400] * (sheet in OPEN_ENDED)
    auto, classic = (
        cli("solve", book, "--sheet", sheet, "--output", tmp_path / name, "--json", *flags)
        for flags in (limit, ["--method", "classic"])
    )
    sign = -1 if auto.json["goals"][0]["sense"] == "maximize" else 1
    for run in (auto, classic):
        assert (run.code, run.json["evaluator"]) == (0, "mirror")
        assert sign * run.json["fitness"] < sign * run.json["goals"][0]["before"]
    if not auto.json["front"]:
        classics = [sign * sheetevolve.solve(book, sheet, method="classic", seed=seed).fitness for seed in range(3)]
        assert sign * auto.json["fitness"] <= statistics.median(classics) + 1e-9


@pytest.mark.parametrize("seed", range(5))
def test_polynom_comes_back_exactly(seed):
    result = sheetevolve.solve(SAMPLE, "Polynom", seed=seed)
    assert list(result.cells.values()) == [3.2, 4, 5.5, -6.1, 3.3, 1, 1, 2, 3, 3]
    assert result.fitness < 1e-9


def test_libreoffice_recalculates_the_same_fitness_and_keeps_the_model(sample, libreoffice):
    result = sheetevolve.solve(sample, "Polynom", method="classic", elitism=False, results_sheet=True)
    [resaved] = libreoffice(result.save())
    assert saved_values(resaved, "Polynom")["H15"] == pytest.approx(result.fitness, rel=1e-12)
    assert sheetevolve.solve(resaved, "Polynom").stored.model == result.stored.model


def test_tsp_equals_held_karp():
    legs = numbers("TSP", "E28:S42")
    shortest = np.full((1 << 14, 14), np.inf)
    shortest[1 << np.arange(14), np.arange(14)] = legs[14, :14]
    for visited in range(1, 1 << 14):
        unvisited = np.array([town for town in range(14) if not visited >> town & 1], int)
        onward = (shortest[visited][:, None] + legs[:14, unvisited]).min(axis=0)
        shortest[visited | 1 << unvisited, unvisited] = onward
    assert sheetevolve.solve(SAMPLE, "TSP").fitness == (shortest[-1] + legs[:14, 14]).min()


def test_nyse2_equals_enumeration():
    prices = numbers("NYSE2", "B13:D172")
    days = np.arange(9, 159)
    series = [prices[days - back, column] for back in range(10) for column in range(3)]
    signals = np.array([first > second for first, second in itertools.product(series, repeat=2)], float)
    gains = (signals * np.diff(prices[:, 2])[days]) @ signals.T
    result = sheetevolve.solve(SAMPLE, "NYSE2")
    assert (result.status, result.fitness) == ("optimal", pytest.approx(gains.max()))


def test_camping_trip_equals_a_linear_program():
    """A limit on a share is linear once it is multiplied by the total."""
    ideal, _, calories, price = numbers("Camping Trip", "C8:F13").T
    rows = [
        np.diag(calories) - np.outer(ideal + 0.02, calories),
        np.outer(ideal - 0.02, calories) - np.diag(calories),
        -calories,
    ]
    expected = linprog(price, np.vstack(rows), [0] * 12 + [-3000], bounds=(0, 10)).fun
    assert sheetevolve.solve(SAMPLE, "Camping Trip").fitness == pytest.approx(expected, rel=1e-7)
