import re
from dataclasses import replace

import openpyxl
import pytest
from openpyxl.workbook.defined_name import DefinedName

import sheetevolve
from sheetevolve import UserError
from sheetevolve.formula.references import References
from sheetevolve.hosts.job import build_model
from sheetevolve.model.flags import describe
from sheetevolve.model.storage import load_model, model_names
from sheetevolve.workbook.reading import read_workbook

CELLS = {"A2": 1, "A3": 2, "B2": "=A2*A3", "C2": 9, "O'ther!A1": 1, "O'ther!A2": 2}
SETTINGS = {
    **{"target": "B2=4.5", "real": "A2=-1.5..C2", "integer": "A3=0..", "order": "'O''ther'!A1:A2"},
    **{"subject_to": "A2+A3<=Room*2", "prefer": "A2=3;low;within 0.25", "seed": 7, "elitism": False, "mutation": 0.125},
}
SOLVER = {
    "Sheet!solver_adj": "Sheet!$A$2:$A$3",
    "Sheet!solver_opt": "Sheet!$B$2",
    "Sheet!solver_typ": "1",
    "Sheet!solver_neg": "1",
    "Sheet!solver_num": "2",
    **{"Sheet!solver_lhs1": "Sheet!$A$2:$A$3", "Sheet!solver_rel1": "1", "Sheet!solver_rhs1": "Sheet!$C$2 + 50%"},
    **{"Sheet!solver_lhs2": "Sheet!$A$3", "Sheet!solver_rel2": "4", "Sheet!solver_rhs2": "entier"},
    **{"Sheet!solver_lhs3": "Sheet!#REF!", "Sheet!solver_rel3": "2", "Sheet!solver_rhs3": "0"},
}


def stored(path):
    return load_model(read_workbook(path), "Sheet")


def with_name(path, name, text):
    book = openpyxl.load_workbook(path)
    book["Sheet"].defined_names[name] = DefinedName(name, attr_text=text)
    book.save(path)
    return path


def test_every_part_of_a_model_survives_a_save_by_another_program(make_book):
    result = sheetevolve.solve(make_book(CELLS, {"Room": "Sheet!$C$2"}), "Sheet", generations=2, **SETTINGS)
    assert stored(with_name(result.save(), "unrelated", "1")).model == result.stored.model


def test_rows_that_are_switched_off_are_kept(make_book):
    model = build_model(read_workbook(make_book(CELLS, {"Room": "5"})), "Sheet", SETTINGS).model
    model = replace(model, genes=tuple(replace(x, enabled=False) for x in model.genes))
    names = {f"Sheet!{name}": text for name, text in model_names(model).items()}
    assert stored(make_book(CELLS, names | {"Room": "5"})).model == model


def test_a_model_follows_inserted_rows_and_is_still_preferred_to_solvers(make_book):
    solved = sheetevolve.solve(make_book(CELLS, SOLVER), "Sheet", subject_to="B2<=20").save()
    names = read_workbook(solved).names
    # Excel moves every reference in a name, which is all that inserting three rows does to a model.
    moved = {
        f"Sheet!{name}": re.sub(r"(?<=\$)\d+", lambda row: str(int(row[0]) + 3), text)
        for (_, name), text in names.items()
    }
    book = read_workbook(make_book({"A5": 1, "A6": 2, "B5": "=A5*A6", "C5": 9}, moved))
    found = load_model(book, "Sheet")
    assert found.source == "the model stored in the workbook"
    assert ("subject-to", "B5<=20") in describe(found.model, References(book, "Sheet"))


def test_solvers_model_is_imported_and_taken_again_once_it_changes(make_book):
    result = sheetevolve.solve(make_book(CELLS, SOLVER), "Sheet")
    assert result.cells == {"Sheet!A2": 9.5, "Sheet!A3": 9}
    again = sheetevolve.solve(with_name(result.save(), "solver_typ", "2"), "Sheet")
    assert (again.stored.source, again.fitness) == ("Solver's model, which has changed", 0)


def test_flags_replace_the_goal_and_the_genes_on_the_same_cells(make_book):
    result = sheetevolve.solve(make_book(CELLS, SOLVER), "Sheet", minimize="B2", real="A2=-2..2")
    assert result.cells == {"Sheet!A2": -2, "Sheet!A3": 9}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("sheetevolve_version", "3", "later release"),
        ("sheetevolve_goals1_cell", "Sheet!#REF!", "deleted"),
        ("sheetevolve_genes", "5", "missing"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(make_book, name, text, message):
    solved = sheetevolve.solve(make_book(CELLS), "Sheet", maximize="B2", binary="A2").save()
    with pytest.raises(UserError, match=f"{message}.*--fresh"):
        stored(with_name(solved, name, text))


@pytest.mark.parametrize(
    ("left", "relation", "right", "lowest"),
    [
        ("Sheet!$A$1", 3, "-2", -2),
        ("Sheet!$A$1", 3, "Sheet!$C$1", -2),
        ("Sheet!$A$1", 3, "Sheet!$C$1*1", 0),
        ("Sheet!$C$1", 1, "Sheet!$A$1", 0),
        ("Sheet!$B$1", 3, "-2", 0),
        ("Sheet!$A$1", 1, "5", 0),
    ],
)
def test_solvers_not_negative_gives_way_only_to_a_plain_floor_of_the_cell(make_book, left, relation, right, lowest):
    model = {"adj": "Sheet!$A$1", "opt": "Sheet!$B$1", "typ": 2, "neg": 1, "num": 1}
    model |= {"lhs1": left, "rel1": relation, "rhs1": right}
    path = make_book({"A1": 1, "B1": "=A1*1", "C1": -2}, {f"Sheet!solver_{k}": str(x) for k, x in model.items()})
    result = sheetevolve.solve(path)
    assert result.fitness == sheetevolve.solve(result.save()).fitness == lowest


@pytest.mark.parametrize("text", ["x" * 300, "\U0001f600" * 200])
def test_a_long_text_is_stored_in_pieces_that_excel_takes(make_book, text):
    path = make_book({"A1": 0, "B1": "=A1", "C1": text})
    output = sheetevolve.solve(path, maximize="B1", real="A1=0..9", subject_to=f'A1<=IF(C1="{text}",4,1)').save()
    pieces = re.findall('"([^"]*)"', read_workbook(output).names["Sheet", "sheetevolve_constraints1_right"])
    assert "".join(pieces) == text and max(len(x.encode("utf-16-le")) for x in pieces) <= 2 * 255
    assert sheetevolve.solve(output).fitness == 4


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"subject_to": 'A1<=LEN("\x1b[2J")'}, "control character"),
        ({"subject_to": "A1<=" + "+".join(["C1"] * 900)}, "longer than the 8,192"),
        ({"group": "A2=a," + "b" * 300}, "lists a text"),
    ],
)
def test_what_no_name_can_hold_is_refused_before_the_search(make_book, flags, words):
    with pytest.raises(UserError, match=words):
        sheetevolve.solve(make_book({"A1": 0, "B1": "=A1"}), maximize="B1", real="A1=0..9", **flags)
