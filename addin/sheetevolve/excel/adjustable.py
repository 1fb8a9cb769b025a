"""The adjustable cells of a live workbook, written only while they still hold what we last left there."""

import secrets
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from sheetevolve.errors import UserError
from sheetevolve.excel.live_book import LiveBook
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.syntax import Reference
from sheetevolve.model.definition import Model
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.values import Value

MARKER = "sheetevolverun_"
"""Starts the hidden names that follow a run's cells when rows move. The model's own names will not do:
they pass to other cells when it is edited."""
Values = dict[str, list[Value]]
"""By marker."""


class Edited(UserError):
    def __init__(self, what: object) -> None:
        super().__init__(f"{what} was changed in Excel, so the answer no longer applies. Press Start to search again.")


class AdjustableCells:
    """One run's cells. They must be marked before the first write."""

    def __init__(self, live: LiveBook, model: Model) -> None:
        self._live, self.sheet, run = live, model.sheet, secrets.token_hex(4)
        self._areas = {f"{MARKER}{run}_{n}": genes.area for n, genes in enumerate(model.genes, 1) if genes.enabled}
        for area in self._areas.values():
            if live.is_locked(area):
                raise UserError(f"{area} is locked, on a protected sheet. Unprotect the sheet, or unlock those cells.")
        self.look()

    def look(self) -> None:
        """Takes what the cells hold now for their originals."""
        self.held = {name: self._live.read(area) for name, area in self._areas.items()}
        self.originals = dict(self.held)

    def mark(self, earlier: Sequence["AdjustableCells"]) -> None:
        """Only the markers of `earlier` runs are spared."""
        names = {name: formula_text(Reference.to(area)) for name, area in self._areas.items()}
        self._live.replace_names(self.sheet, MARKER, names, spare={name for run in earlier for name in run.held})

    @property
    def cells(self) -> set[Cell]:
        return {cell for area in self._areas.values() for cell in area.cells()}

    def follows(self, earlier: "AdjustableCells") -> bool:
        """Whether these are the same cells, as that run left them."""
        same = [*self._areas.values()] == [*earlier._areas.values()] and self.values == earlier.values
        return same and all(self._live.named_area(self.sheet, name) == area for name, area in earlier._areas.items())

    def put_back(self, values: Values) -> None:
        put_back(self._live, self.sheet, values, self.held)
        self.held = dict(values)

    @property
    def values(self) -> list[Value]:
        return [value for values in self.held.values() for value in values]

    def write(self, values: Mapping[Cell, Value]) -> None:
        """A cell that is not named, because merging hides it, stays as it is."""
        for name, area in self._areas.items():
            if self._live.named_area(self.sheet, name) != area or self._live.read(area) != self.held[name]:
                raise Edited(area)
        for name, area in self._areas.items():
            wanted = [*map(values.get, area.cells(), self.held[name])]
            if [*map(repr, wanted)] != [*map(repr, self.held[name])]:
                self._live.write(area, wanted)
                self.held[name] = wanted  # in case reading back is cut short
                self.held[name] = self._live.read(area)  # "precision as displayed" rounds what we write
                if _mend(self._live, area, wanted, self.held[name]):
                    self.held[name] = self._live.read(area)


def _mend(live: LiveBook, area: Area, wanted: Sequence[Value], found: Sequence[Value]) -> bool:
    """Excel scrambles a block that is written across rows which a filter hides, so those go again singly."""
    wrong = [(cell, value) for cell, value, now in zip(area.cells(), wanted, found) if value != now]
    for cell, value in wrong:
        live.write(cell.area, [value])
    return bool(wrong)


def put_back(live: LiveBook, sheet: str, originals: Values, held: Values | None) -> None:
    """Wherever the cells are now. One that holds a formula, or no longer what we `held`, is the user's."""
    for name, values in originals.items():
        area = live.named_area(sheet, name)
        if area is None:
            continue
        cells = list(zip(area.cells(), live.read(area)))
        ours = held[name] if held else None
        if len(cells) == len(values):
            pairs = [
                (cell, old) for i, ((cell, now), old) in enumerate(zip(cells, values)) if not ours or now == ours[i]
            ]
        else:  # rows went in or out: our own values show which cell is which
            blocks = SequenceMatcher(None, [now for _, now in cells], ours or [], autojunk=False).get_matching_blocks()
            pairs = [(cells[here + i][0], values[there + i]) for here, there, size in blocks for i in range(size)]
        formulas = set(live.formula_cells(area))
        if len(pairs) == area.size and not formulas:
            live.write(area, values := [old for _, old in pairs])
            _mend(live, area, values, live.read(area))
            continue
        for cell, old in pairs:
            if cell not in formulas:
                live.write(cell.area, [old])
