"""The models that the window holds, one to a sheet, and how they keep in step with the workbook."""

from dataclasses import dataclass, field, replace

from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.model.definition import Model
from sheetevolve.model.storage import Stored, load_model
from sheetevolve.session.draft import Draft, to_draft
from sheetevolve.session.reading import Reading, read_draft
from sheetevolve.session.state import Message
from sheetevolve.workbook.snapshot import Workbook


@dataclass
class Page:
    """One sheet's model."""

    draft: Draft
    reading: Reading
    saved: Model
    """As the workbook has it."""
    solver: Model | None
    earlier: list[Draft] = field(default_factory=list)
    """For Undo."""
    was_saved: bool = False
    """By this session. An answer that was found before then builds on a file that lacks it."""

    @property
    def is_changed(self) -> bool:
        return self.reading.model != self.saved

    @property
    def stored(self) -> Stored:
        return Stored(self.reading.model, "the window", self.solver)


class Pages:
    def __init__(self, book: Workbook, decimal_mark: str) -> None:
        self.book, self._decimal_mark = book, decimal_mark
        self._by_sheet: dict[str, Page] = {}

    def __getitem__(self, sheet: str) -> Page:
        return self._by_sheet[sheet]

    def changed(self) -> list[str]:
        return [sheet for sheet, page in self._by_sheet.items() if page.is_changed and sheet in self.book.sheets]

    def first_unreadable(self) -> str | None:
        """A sheet whose model has a row that cannot be read, and so cannot be saved."""
        return next((sheet for sheet, page in self._by_sheet.items() if not page.reading.is_whole), None)

    def to_save(self, with_answer: bool) -> list[Page]:
        pages = (page for page in self._by_sheet.values() if page.is_changed or (with_answer and page.was_saved))
        return [page for page in pages if page.reading.is_whole and page.saved.sheet in self.book.sheets]

    def set_draft(self, sheet: str, draft: Draft) -> None:
        self[sheet].draft, self[sheet].reading = draft, self._read(sheet, draft)

    def discard(self, sheet: str) -> None:
        del self._by_sheet[sheet]

    def follow_workbook(self, sheet: str) -> Message | None:
        """Makes the sheet's page, or moves an unedited one along with rows that were inserted in Excel.

        Returns what to tell the user about a new page, if anything.
        """
        stored, message = _load(self.book, sheet)
        draft = to_draft(stored.model, References(self.book, sheet), self._decimal_mark)
        reading, page = self._read(sheet, draft), self._by_sheet.get(sheet)
        if page is None:
            self._by_sheet[sheet] = Page(draft, reading, reading.model, stored.solver)
            return message
        if page.reading.is_whole and not page.is_changed and reading.model != page.saved:
            tables = {**draft.tables, "inputs": page.draft.tables["inputs"]}
            page.draft, page.earlier = replace(page.draft, tables=tables, options=draft.options), []
            page.saved, page.solver = reading.model, stored.solver
        page.reading = self._read(sheet, page.draft)
        return None

    def take_snapshot(self, book: Workbook) -> dict[str, str]:
        """Returns the new name of a renamed sheet, by its old one. What was typed goes with the sheet."""
        gone = [sheet for sheet in self.book.sheets if sheet not in book.sheets]
        added = [sheet for sheet in book.sheets if sheet not in self.book.sheets]
        self.book = book
        if not len(gone) == len(added) == 1:
            return {}
        [old], [new] = gone, added
        page = self._by_sheet.pop(old, None)
        if page and (page.is_changed or not page.reading.is_whole):
            page.saved, page.reading = Model(new), self._read(new, page.draft)
            self._by_sheet[new] = page
        return {old: new}

    def _read(self, sheet: str, draft: Draft) -> Reading:
        return read_draft(draft, References(self.book, sheet), self._decimal_mark)


def _load(book: Workbook, sheet: str) -> tuple[Stored, Message | None]:
    """The workbook's own model of a sheet. The message says if it is Solver's, or is broken."""
    try:
        stored = load_model(book, sheet)
    except UserError as error:
        # The remedies in these messages are for the command line.
        cause = str(error).partition(" To start again")[0].partition(" Mend it")[0]
        return Stored(Model(sheet), ""), Message(cause, is_trouble=True)
    is_solvers = stored.solver and stored.solver == replace(stored.model, options=stored.solver.options)
    return stored, Message("This is the sheet's Solver model.") if is_solvers else None
