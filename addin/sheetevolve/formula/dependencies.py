"""What a formula reads, in what order formulas are calculated, and which of them follow some changing cells."""

from collections.abc import Callable, Collection, Iterable, Iterator

from sheetevolve.errors import UserError
from sheetevolve.formula.parser import mentions
from sheetevolve.formula.resolver import Resolver
from sheetevolve.formula.syntax import Call, Chain, Expression, Reference, TableReference
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.snapshot import CellIndex

SHARED_ROWS = 64
"""Taller ranges are cut into pieces that running totals share, which keeps them from costing n²."""

_ROAMING = frozenset({"OFFSET", "INDIRECT"})
_MEASURING = frozenset({"ROW", "ROWS", "COLUMN", "COLUMNS"})


Reads = tuple[list[Reference | TableReference], list[Expression]]
"""A formula's references, and its parts that may read other cells than those."""


def _roams(part: Expression) -> bool:
    if isinstance(part, Chain):
        return part.operators[0] == ":"
    if not isinstance(part, Call):
        return False
    if part.name in ("SUMIF", "AVERAGEIF") and len(part.arguments) == 3:
        # Excel stretches the third range to the shape of the first.
        first, third = _shape(part.arguments[0]), _shape(part.arguments[2])
        return first is None or first != third
    return part.name in _ROAMING


def _shape(part: Expression) -> object:
    if isinstance(part, Reference):
        top, left, bottom, right = part.edges
        return bottom - top, right - left, part.fixed[0] - part.fixed[2], part.fixed[1] - part.fixed[3]
    return part.table if isinstance(part, TableReference) else None


def reads(resolver: Resolver, tree: Expression, sheet: str) -> Reads:
    references, roaming = [], []
    measured: Expression | None = None
    for part in resolver.parts(tree, sheet):
        if isinstance(part, Call) and part.name in _MEASURING and part.arguments:
            measured = part.arguments[0]
        if _roams(part):
            roaming.append(part)
        if isinstance(part, Reference | TableReference) and part is not measured:
            references.append(part)
    return references, roaming


class Dependencies:
    """Errs on the side of evolving: what OFFSET and INDIRECT read is known only once they are lowered."""

    def __init__(self, resolver: Resolver, inputs: Collection[Cell]) -> None:
        self._resolver, self._formulas = resolver, resolver.book.formulas
        self.inputs = set(inputs)
        self._indexes = resolver.book.formula_index, CellIndex(self.inputs.difference(self._formulas))
        self._evolves: dict[Cell | Area, bool] = dict.fromkeys(inputs, True)
        self._reads: dict[tuple[int, str], Reads] = {}
        self._only_suspect: set[Cell | Area] = set()
        self._readers: dict[Cell | Area, list[Cell | Area]] = {}
        self._downstream: tuple[object, set[Cell]] = None, set()
        self.order: list[Cell] = []
        """The formulas met so far, each after those that it reads."""

    def evolves(self, cell: Cell) -> bool:
        if cell not in self._evolves and cell in self._formulas:
            self.explore([cell])
        return self._evolves.get(cell, False)

    def surely_evolves(self, cell: Cell) -> bool:
        return self.evolves(cell) and cell not in self._only_suspect

    def cell_reads(self, cell: Cell) -> Reads:
        try:
            tree = self._resolver.tree(cell)
        except UserError:  # that is reported only if the formula has to be calculated
            text, origin, _, _ = self._formulas[cell]
            return reads(self._resolver, mentions(text, origin), cell.sheet)
        key = id(tree), cell.sheet
        if key not in self._reads:
            self._reads[key] = reads(self._resolver, tree, cell.sheet)
        return self._reads[key]

    def precedents(self, item: Cell | Area) -> Iterator[Cell | Area]:
        """The formulas, inputs and ranges that a formula or range reads directly."""
        if isinstance(item, Area):
            formulas, inputs = self._indexes
            used = formulas.clip(item).span(inputs.clip(item)) if item.height > SHARED_ROWS else item
            yield from used.halves() if used.height > SHARED_ROWS else formulas.within(used) + inputs.within(used)
        elif item in self._formulas and item not in self.inputs:
            formula = self._formulas[item]
            if formula.area is not None and formula.origin != item:
                yield formula.origin
                return
            for reference in self.cell_reads(item)[0]:
                for area in self._resolver.areas(reference, item):
                    yield from self._resolver.book.spills_into(area)
                    if area.top != area.bottom or area.left != area.right:
                        yield area
                    elif (cell := area.first) in self._formulas or cell in self.inputs:
                        yield cell

    def explore(self, roots: Iterable[Cell]) -> None:
        """Depth first without recursion; then the verdict spreads forward, so that loops get it too."""
        evolves, readers = self._evolves, self._readers
        finished: list[Cell | Area] = []
        sure: list[Cell | Area] = []
        suspect: list[Cell | Area] = []
        for root in roots:
            if root in evolves or root not in self._formulas:
                continue
            evolves[root] = False
            stack: list[tuple[Cell | Area, Iterator[Cell | Area]]] = [(root, self.precedents(root))]
            while stack:
                item, remaining = stack[-1]
                for precedent in remaining:
                    known = evolves.get(precedent)
                    readers.setdefault(precedent, []).append(item)
                    if known:
                        (suspect if precedent in self._only_suspect else sure).append(item)
                    elif known is None:
                        evolves[precedent] = False
                        stack.append((precedent, self.precedents(precedent)))
                        break
                else:
                    finished.append(stack.pop()[0])
                    if isinstance(item, Cell) and self.cell_reads(item)[1]:
                        suspect.append(item)
        for sources in (sure, suspect):
            while sources:
                if not evolves[item := sources.pop()]:
                    evolves[item] = True
                    sources += readers.get(item, ())
                    if sources is suspect:
                        self._only_suspect.add(item)
        self.order += [item for item in finished if isinstance(item, Cell)]

    def upstream(self, roots: Iterable[Cell]) -> list[Cell]:
        """The roots and every formula or input that they read, nearest first."""
        return _reach(roots, self.precedents)

    def downstream(self, root: Cell) -> set[Cell]:
        """The root and every explored formula that reads it."""
        if self._downstream[0] != (key := (root, len(self._evolves))):
            self._downstream = key, set(_reach([root], self._readers_of_value))
        return self._downstream[1]

    def _readers_of_value(self, item: Cell | Area) -> list[Cell | Area]:
        readers = self._readers.get(item, [])
        return [x for x in readers if isinstance(x, Area) or not self._only_measures_from(x, item)]

    def _only_measures_from(self, reader: Cell, item: Cell | Area) -> bool:
        """OFFSET's first argument gives a place; its value is not read."""
        references, roaming = self.cell_reads(reader)
        formula = self._formulas[reader]
        if not roaming or (formula.area and formula.origin != reader):
            return False
        bases = {id(x.arguments[0]) for x in roaming if isinstance(x, Call) and x.name == "OFFSET" and x.arguments}
        read = [area for x in references if id(x) not in bases for area in self._resolver.areas(x, reader)]
        return (item if isinstance(item, Area) else item.area) not in read


def _reach(roots: Iterable[Cell], onward: Callable[[Cell | Area], Iterable[Cell | Area]]) -> list[Cell]:
    found: list[Cell | Area] = list(dict.fromkeys(roots))
    seen = set(found)
    for item in found:
        for neighbour in onward(item):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return [item for item in found if isinstance(item, Cell)]
