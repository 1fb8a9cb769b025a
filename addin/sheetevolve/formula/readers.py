"""Finds the formulas that may read some changed cells, without parsing the rest of the workbook."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain
from operator import attrgetter, itemgetter

import numpy as np

from sheetevolve.errors import UserError
from sheetevolve.formula.blocks import runs_of
from sheetevolve.formula.dependencies import Reads, reads
from sheetevolve.formula.parser import mentions
from sheetevolve.formula.resolver import Resolver, pattern_of
from sheetevolve.formula.syntax import Call
from sheetevolve.workbook.address import Area, Cell, whole_sheet
from sheetevolve.workbook.snapshot import CellIndex

_CONSTANT = re.compile(r"""'[^']*'|\[[^\]]*\]|("[^"]*"|(?<![\w.$:])\d[\d.]*(?![\w.:!]))""")


def possible_readers(resolver: Resolver, changed: Collection[Cell]) -> list[Cell]:
    """Directly or through other formulas. It errs on the side of too many: a block counts as a whole."""
    search = _Search(resolver)
    waiting, found = _runs(changed), []
    while waiting:
        readers = search.take_readers_of(waiting.pop())
        found += readers
        waiting += readers
        room = resolver.book.spill_room
        waiting += [room[cell] for block in readers if room for cell in block.cells() if cell in room]
    return [*chain.from_iterable(map(resolver.book.formula_index.within, found))]


def _runs(cells: Collection[Cell]) -> list[Area]:
    """Neighbours in a column, as one area."""
    found, index = [], CellIndex(dict.fromkeys(cells))
    for sheet in set(map(itemgetter(0), cells)):
        for column, _, _ in index.runs(whole_sheet(sheet)):
            rows = np.fromiter(map(itemgetter(1), column), int)
            for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1):
                found.append(Area(sheet, int(run[0]), column[0].column, int(run[-1]), column[0].column))
    return found


class _Search:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver, self._book = resolver, resolver.book
        self._unexamined = set(map(itemgetter(0), self._book.formulas))
        self._texts: dict[str, str] = {}
        self._reads: dict[tuple[str, str], Reads] = {}
        self._readers: dict[str, list[tuple[Area, Area]]] = defaultdict(list)
        """By sheet: an area of it, and the block that reads that area."""
        self._edges: dict[str, np.ndarray] = {}
        self._taken: set[Area] = set()

    def take_readers_of(self, area: Area) -> list[Area]:
        """Each block is given once only."""
        if area.sheet not in self._edges:
            for sheet in [x for x in self._unexamined if x == area.sheet or self._may_read(x, area.sheet)]:
                self._unexamined.remove(sheet)
                for block in self._blocks_on(sheet):
                    for read in self._read_by(block):
                        self._readers[read.sheet].append((read, block))
            self._edges[area.sheet] = np.array([read[1:] for read, _ in self._readers[area.sheet]]).reshape(-1, 4).T
        top, left, bottom, right = self._edges[area.sheet]
        hits = (top <= area.bottom) & (bottom >= area.top) & (left <= area.right) & (right >= area.left)
        blocks = sorted({self._readers[area.sheet][i][1] for i in np.flatnonzero(hits)} - self._taken)
        self._taken.update(blocks)
        return blocks

    def _blocks_on(self, sheet: str) -> Iterator[Area]:
        for column in self._book.formula_index.columns_in(whole_sheet(sheet)):
            tall, loose = self._resolver.column(sheet, column)
            yield from (block.area for block in tall)
            yield from runs_of(loose, self._pattern)

    def _may_read(self, sheet: str, other: str) -> bool:
        """From the text alone: a formula reaches another sheet by its name, a defined name, a table or INDIRECT."""
        book = self._book
        if sheet not in self._texts:
            formulas = map(book.formulas.__getitem__, book.formula_index.within(whole_sheet(sheet)))
            self._texts[sheet] = "\n".join(set(map(attrgetter("text"), formulas))).lower()
        text = self._texts[sheet]
        words = {other.strip().replace("'", "''").lower(), "indirect(", *book.tables, *(name for _, name in book.names)}
        spans_sheets = any(f":{name}{quote}!".lower() in text for name in book.sheets for quote in ("", "'"))
        return spans_sheets or any(word in text for word in words)

    def _pattern(self, cell: Cell) -> str:
        """Equal for formulas that read the same places. Their constants make no difference to that."""
        text, origin, _, _ = self._book.formulas[cell]
        return pattern_of(_CONSTANT.sub(lambda match: "0" if match[1] else match[0], text), origin)

    def _read_by(self, block: Area) -> Iterator[Area]:
        first, last = block.first, Cell(block.sheet, block.bottom, block.left)
        formula = self._book.formulas[first]
        if formula.area:
            first = formula.origin
            last = self._book.formulas[last].origin
        key = self._pattern(first), block.sheet
        if key not in self._reads:
            try:
                tree = self._resolver.tree(first)
            except UserError:
                tree = mentions(formula.text, formula.origin)
            self._reads[key] = reads(self._resolver, tree, block.sheet)
        references, roaming = self._reads[key]
        areas = [
            top.span(bottom)
            for reference in references
            for top, bottom in zip(self._resolver.areas(reference, first), self._resolver.areas(reference, last))
        ]
        # What OFFSET reads is known only once it is calculated, but it lies on the sheet that it starts from.
        anywhere = any(isinstance(part, Call) and part.name == "INDIRECT" for part in roaming)
        sheets = self._book.sheets if anywhere else {area.sheet for area in areas if roaming}
        yield from areas
        yield from map(whole_sheet, sheets)
