"""Seeded random sequences of all that the window lets a user do.

The test keeps its own account of what was shown, what was written, and what the user agreed to lose.
"""

import random
from collections import Counter
from dataclasses import replace
from functools import partial

import pytest

from sheetevolve.excel.live_book import LiveBook
from sheetevolve.excel.native import Com
from sheetevolve.hosts.excel_host import ExcelHost
from sheetevolve.hosts.host import FileHost
from sheetevolve.model.options import Options
from sheetevolve.model.storage import load_model
from sheetevolve.session.state import Phase
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.reading import read_workbook
from tests.session.driving import opened, typed

SHEETS = "Sheet", "Other"
MODEL = {"A1": 1, "A2": 0, "B1": "=A1*3+A2*C1", "B2": "=A1+A2", "C1": 2, "D1": "=B1*10"}
TABLE = {"F1": "x", "G1": "y"} | {f"{c}{r}": x for r in range(2, 16) for c, x in zip("FG", (r, 3 * r * r + 1))}
CELLS = {f"{sheet}!{address}": x for sheet in SHEETS for address, x in (MODEL | TABLE).items()}
WATCHED = [Cell(sheet, row, column) for sheet in SHEETS for row in (1, 2) for column in range(1, 5)]
SWEEP = {"cells": "C1", "first": "1", "last": "5", "steps": "2"}
INPUTS = [[], [], [], [SWEEP], [{"cells": "C1", "change": "set", "first": "4"}]]
AGREES_TO_LOSE = "Discard", "Restore originals"


class User:
    def __init__(self, host, seed, folder):
        self.host, self.rng, self.folder, self.seen = host, random.Random(seed), folder, Counter()
        self.session, self.queue = opened(host)
        self.highs, self.files, self.unsaved = {}, {x: x.read_bytes() for x in folder.iterdir()}, {}
        self.result = self.finding = None
        for name in ("save", "save_aside", "add_sheet", "leave_cells"):
            setattr(host, name, partial(self.writing, name, getattr(host, name)))

    def in_view(self):
        book = self.host.snapshot() if self.host.in_excel else self.session.shown
        return {cell: book.values.get(cell) for cell in WATCHED}

    def writing(self, name, write, *arguments):
        """Checks each file as it is written, and notes what is now safe."""
        shown, said = self.in_view(), write(*arguments)
        if name == "add_sheet" and arguments[1] == "y":
            self.unsaved.pop("formula", None)
        elif name == "add_sheet" or not self.host.in_excel or (name != "save" and not self.result.swept):
            self.unsaved.pop("result", None)
        for path in self.folder.iterdir():
            if self.files.get(path) != path.read_bytes():
                self.files[path] = path.read_bytes()
                self.check_file(read_workbook(path), shown, is_formula=name == "add_sheet")
        return said

    def check_file(self, book, shown, is_formula):
        """A formula may be saved with no value, but never with another."""
        self.seen["files"] += 1
        self.seen["stale files"] += self.session.is_stale
        for cell in WATCHED:
            assert book.values.get(cell) == shown[cell] or (cell in book.formulas and cell not in book.values), cell
        if is_formula:
            [formula] = (x.formula for x in self.finding.found.front if x.chosen)
            assert book.values[Cell("y formula", 2, 1)] == f"y = {formula}"
        elif self.result and self.result.swept and self.session.run and not self.session.run.is_saved:
            assert f"{self.session.sheet} results" in book.sheets

    def look(self):
        """Whatever has gone since the last look must have been saved, or given up."""
        session = self.session
        is_open = session.phase is not Phase.CLOSED
        result, finding = is_open and session.run and session.run.result, is_open and session.finding
        if (result or None) is not self.result:
            assert "result" not in self.unsaved or (result and self.supersedes(result))
            self.result = result or None
            if result and (result.swept or (result.is_feasible and result.improved)):
                self.unsaved["result"] = True
                self.seen["sweeps" if result.swept else "picks" if result.picked else "answers"] += 1
        if (finding or None) is not self.finding:
            assert "formula" not in self.unsaved or (finding and finding.data is self.finding.data)
            self.finding = finding or None
            self.unsaved.update({"formula": True} if finding else {})
        if result and not session.run.is_in_cells:
            assert "result" not in self.unsaved

    def supersedes(self, result):
        """It is another pick from the same search, or answers the same model at least as well."""
        old = self.result
        if result.best is old.best and result.swept is old.swept and len(old.best) > 1:
            return True
        old_model, new_model = (replace(x.problem.model, options=None) for x in (old, result))
        return old_model == new_model and not old.swept and result.is_feasible and result.fitness >= old.fitness

    def step(self, count):
        for _ in range(count):
            if self.queue.steps:
                self.queue.settle(1)
                self.look()

    def edit(self):
        if self.session.phase is Phase.IDLE:
            self.highs[self.session.sheet] = high = self.rng.choice(["1", "4", "5", "6", "7", "((("])
            typed(
                self.session,
                goals=[{"cells": "B1", "sense": "maximize"}],
                genes=[{"cells": "A1:A2", "kind": "integer", "high": high}],
                constraints=[{"cells": "B2", "limit": self.rng.choice(["1", "8", "8", "8", "-1"])}],
                inputs=self.rng.choice(INPUTS[:-1] if self.host.in_excel else INPUTS),
            )
            self.session.edit(replace(self.session.page.draft, options=Options(keep_best=self.rng.choice([0, 4]))))

    def reply(self):
        if (question := self.session.question) and self.session.phase is Phase.IDLE:
            label = self.rng.choice([*question.replies])
            if "model" in question.text and label.startswith("Discard"):
                for sheet in SHEETS if label == "Discard" else [question.text.split('"')[1]]:
                    self.highs.pop(sheet, None)
            elif label in AGREES_TO_LOSE:
                assert {"Save", "Keep"} & question.replies.keys()
                self.unsaved.pop("formula" if "formula" in question.text else "result", None)
                self.seen["agreed"] += 1
            self.session.reply(label)

    def undo(self):
        """Each edit here is two steps, of which this takes back the options."""
        earlier = self.session.page.earlier
        if earlier and earlier[-1].tables == self.session.page.draft.tables:
            self.session.undo()

    def pick(self):
        if self.result and len(self.result.best) > 1:
            self.session.choose(self.rng.randrange(len(self.result.best)))

    def pick_formula(self):
        if self.finding:
            self.session.pick_formula(self.rng.randrange(len(self.finding.found.front)))

    def act(self):
        session, rng = self.session, self.rng
        weights = {
            self.edit: 5,
            self.reply: 12 if session.question else 0,
            session.start: 5,
            partial(session.start, resume=True): 2 * session.can_continue,
            session.stop: 1,
            self.pick: 4,
            self.undo: 1,
            session.save: 3 * session.can_save,
            partial(session.save, with_sheet=True): session.can_report,
            partial(session.save, path=self.folder / f"as {rng.random()}.xlsx"): not self.host.in_excel,
            session.restore: 2 * session.can_restore,
            session.reset: 0.5,
            partial(session.switch, rng.choice(SHEETS)): 1,
            partial(session.discover, "F1:G15", "y", "", "auto", ["+", "-", "*"]): 1,
            self.pick_formula: 1,
            session.add_finding: 1,
            session.close: 0.3,
        }
        rng.choices([*weights], [*weights.values()])[0]()
        self.look()
        self.step(rng.choice([0, 1, 100, 100]))
        if not self.queue.steps and session.phase is Phase.IDLE:
            self.check_cells()

    def check_cells(self):
        """They show the answer; or else, on a file, what that holds."""
        shown, run = self.in_view(), self.session.run
        if run and run.is_in_cells and run.result.is_feasible:
            assert [shown[gene.cell] for gene in run.result.answer.genes] == run.result.answer.values
            assert shown[Cell(self.session.sheet, 1, 4)] == 10 * run.result.fitness
        elif not run and not self.host.in_excel:
            saved = self.host.snapshot().values
            assert all(saved.get(cell, value) == value for cell, value in shown.items())

    def leave(self):
        while self.session.phase is not Phase.CLOSED:
            self.step(100)
            self.reply() if self.session.question else self.session.close()
            self.look()
        self.step(100)
        for sheet, high in self.highs.items():
            assert load_model(self.host.snapshot(), sheet).model.genes[0].high.value == float(high)


def use(host, seed, path):
    before, user = path.read_bytes(), User(host, seed, path.parent)
    for _ in range(50):
        user.act()
    user.leave()
    assert path.read_bytes() == before
    return user.seen


@pytest.mark.parametrize("first_seed", [0, 12, 24])
def test_on_a_file(make_book, tmp_path, first_seed):
    seen = Counter()
    for seed in range(first_seed, first_seed + 12):
        (tmp_path / str(seed)).mkdir()
        path = make_book(CELLS, file=f"{seed}/book.xlsx")
        seen += use(FileHost(path), seed, path)
    assert seen.keys() == {"files", "stale files", "answers", "sweeps", "picks", "agreed"}, seen


def test_in_excel(make_book, office):
    seen, path = Counter(), make_book(CELLS)
    for seed in range(3):
        office.reset()
        seen += use(ExcelHost(LiveBook(office.open_book(path), Com())), seed, path)
    assert seen.keys() >= {"answers", "agreed"}, seen
