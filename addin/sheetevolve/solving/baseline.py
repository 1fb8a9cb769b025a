"""The workbook's true state before a run, with Excel's saved values and IronCalc's reconciled.

Excel's values stand unless there is evidence that they are stale. Where they stand and IronCalc
differs, a constant cell is frozen in IronCalc too, and an evolving one is marked as distrusted.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sheetevolve.engines.calculator import Calculator, knows_function
from sheetevolve.errors import UserError
from sheetevolve.formula.dependencies import Dependencies
from sheetevolve.formula.limits import check_limits
from sheetevolve.formula.resolver import Resolver, is_linked
from sheetevolve.formula.syntax import Call, Expression, Name, walk
from sheetevolve.lowering.cells import Lowering
from sheetevolve.lowering.registry import FUNCTIONS
from sheetevolve.solving.clipping import clipped_texts
from sheetevolve.solving.misreadings import Misreadings
from sheetevolve.solving.rewriting import Rewriting
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.snapshot import DATA_TABLE, Formula, Workbook
from sheetevolve.workbook.values import Value, agree


class Baseline:
    def __init__(
        self, original: Workbook, inputs: Sequence[Cell], extra: Mapping[Cell, str | float], seed: int
    ) -> None:
        """`extra` holds the model's own expressions and constants, on a sheet that the file does not have."""
        self.original, self.inputs = original, inputs
        check_limits(original)
        rewriting = Rewriting(original, seed)
        self.random = rewriting.random
        formulas, values = dict(original.formulas), dict(original.values)
        for cell, text in rewriting.texts.items():
            area = formulas[cell].area or cell.area
            formulas.update(dict.fromkeys(area.cells(), formulas[cell]._replace(text=text, origin=cell)))
        for cell, content in extra.items():
            if isinstance(content, str):
                formulas[cell] = Formula(content, cell, cell.area)
            else:
                values[cell] = content
        self.book = replace(original, formulas=formulas, values=values, dates_from_1904=False)
        """With the reconciled values, and formulas rewritten so that they need no date system."""
        self.resolver = Resolver(self.book)
        texts = clipped_texts(self.resolver, inputs, rewriting.texts)
        self.calculator = Calculator.load(original, texts)
        for cell, content in extra.items():
            if isinstance(content, str):
                self.calculator.set_formula(cell, texts.get(cell, content))
            else:
                self.calculator.set(cell, content)
        self.dependencies = Dependencies(self.resolver, inputs)
        self.misreadings = Misreadings(self.resolver)
        self.distrusted: set[Cell] = set()
        self.calculated: dict[Cell, Value] = {}
        """IronCalc's value of every formula at the start."""
        self.was_stale = False
        self._reconcile(values, [*rewriting.volatile, *original.changed])

    @cached_property
    def evolves_anywhere(self) -> Callable[[Cell], bool]:
        """For cells that the model may not read, since the mirror compiles all that `dependencies` has explored."""
        return Dependencies(self.resolver, self.inputs, lenient=True).evolves

    def _differing(self) -> list[Cell]:
        self.calculator.recalculate()
        self.calculated = {cell: self.calculator.value(cell) for cell in self.book.formulas}
        saved = self.book.values
        return [cell for cell, x in self.calculated.items() if cell not in saved or not agree(x, saved[cell])]

    def _reconcile(self, values: dict[Cell, Value], volatile: list[Cell]) -> None:
        differing = self._differing()
        self.circular = [cell for cell in differing if self.calculator.is_circular(cell)]
        looping = set(self.circular) if self.book.iterative else set()
        beyond = {cell for cell in differing if cell in values and (cell in looping or self.foreign_part(cell))}
        if self._freeze([cell for cell in beyond if not self.evolves_anywhere(cell)]):
            differing = self._differing()
        saved = [cell for cell in differing if cell in values and cell not in beyond]
        # Programs that cannot calculate save 0 for every formula, and ask Excel to recalculate.
        blanks = (None, 0) if self.book.asks_recalculation else (None,)
        unsaved = {cell for cell in self.book.formulas if values.get(cell) in blanks} - beyond
        roots = [*volatile, *(cell for cell in differing if cell in unsaved and cell in self.original.formulas)]
        behind = Dependencies(self.resolver, roots, lenient=True)
        stale = {cell for cell in saved if roots and behind.surely_evolves(cell)}
        self.was_stale = bool(saved) and (self.book.manual_calculation or self._any_stale(set(saved) - stale))
        if self.was_stale:
            stale = (
                {cell for cell in saved if not beyond.intersection(self.dependencies.upstream([cell]))}
                if beyond
                else set(saved)
            )
        values.update((cell, self.calculated[cell]) for cell in differing if cell in stale or cell not in values)

        def is_open(cell: Cell) -> bool:
            """Whether Excel has no word on it."""
            return cell not in beyond and (self.was_stale or cell in unsaved or (bool(roots) and behind.evolves(cell)))

        if roots or unsaved or self.was_stale:
            mended = self._mended(differing, is_open)
            values.update(mended)
            differing = list(dict.fromkeys([*differing, *mended]))
        standing = [cell for cell in differing if cell in beyond or not agree(self.calculated[cell], values[cell])]
        if self._freeze([cell for cell in standing if not self.evolves_anywhere(cell)]):
            standing = self._differing()
        self.distrusted = set(standing)

    def _mended(self, differing: list[Cell], is_open: Callable[[Cell], bool]) -> dict[Cell, Value]:
        """The open formulas that IronCalc misreads, or works out from a value that it has wrong."""
        misreadings = self.misreadings
        suspects = [cell for cell in self.book.formulas if misreadings.is_suspect(cell) and is_open(cell)]
        ours = misreadings.misread(misreadings.by_mirror(suspects, {}, is_open), self.calculator)
        excels = {cell: self.book.values[cell] for cell in differing if not is_open(cell)}
        return {x: value for x, value in misreadings.corrections(ours | excels, self.calculator).items() if is_open(x)}

    def _freeze(self, cells: list[Cell]) -> bool:
        self.calculator.freeze(cells, self.book)
        return bool(cells)

    def _any_stale(self, cells: set[Cell]) -> bool:
        """Two engines that agree with each other, against the saved value, outvote it."""
        lowering = Lowering(self.resolver, ()) if cells else None
        for cell in sorted(cells):
            for ours in lowering.recompute(cell) if lowering else ():
                if not agree(ours, self.book.values[cell]) and agree(ours, self.calculated[cell]):
                    return True
        return False

    def foreign_part(self, cell: Cell) -> str:
        """What in a formula only Excel itself can compute, in words; or nothing."""
        try:
            trees, seen = [self.resolver.tree(cell)], set()
        except UserError:
            return "a formula that we cannot read"
        variables = {part.name.upper() for part in walk(trees[0]) if isinstance(part, Name)}
        for tree in trees:
            for part in walk(tree):
                if is_linked(part):
                    return "a linked workbook"
                if isinstance(part, Call) and part.name == DATA_TABLE:
                    return "a data table"
                name = Name(None, part.name) if isinstance(part, Call) else part
                definition: Expression | None = (
                    self.resolver.definition(name, cell.sheet) if isinstance(name, Name) else None
                )
                if definition is not None and name not in seen:
                    seen.add(name)
                    trees.append(definition)
                elif isinstance(part, Call) and part.name and definition is None and part.name not in variables:
                    if part.name not in FUNCTIONS and not knows_function(part.name):
                        return f"the function {part.name}"
                    if part.name in ("RAND", "RANDBETWEEN", "RANDARRAY"):
                        return f"{part.name} in a form whose draws cannot be fixed"
        return ""

    def recalculate(self, values: Sequence[Value], outputs: Sequence[Cell]) -> list[Value]:
        return self.calculator.calculate(zip(self.inputs, values), outputs)

    def lean_calculator(self, outputs: Sequence[Cell]) -> Calculator:
        """A copy in which only formulas between the inputs and these outputs are still formulas."""
        dependencies = self.dependencies
        needed = set(dependencies.upstream(outputs))
        if any(dependencies.cell_reads(cell)[1] for cell in needed if cell in self.book.formulas):
            needed = set(self.book.formulas)
        lean = self.calculator.copy()
        lean.freeze(
            [x for x in self.book.formulas if x not in needed or not dependencies.evolves(x)],
            self.book,
            needed,
        )
        return lean
