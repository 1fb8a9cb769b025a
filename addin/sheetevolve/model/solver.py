"""Reads the model that Excel's Solver keeps in a sheet's hidden names."""

import itertools
from dataclasses import replace

from sheetevolve.errors import UserError
from sheetevolve.formula.references import References
from sheetevolve.formula.syntax import Literal, Reference
from sheetevolve.formulation.space import Kind
from sheetevolve.model.definition import Constraint, Genes, Goal, Model, Sense
from sheetevolve.model.flags import read_number
from sheetevolve.workbook.address import Area
from sheetevolve.workbook.snapshot import Workbook

_SENSES = {"1": Sense.MAXIMIZE, "2": Sense.MINIMIZE, "3": Sense.TARGET}
_RELATIONS = {"1": "<=", "2": "=", "3": ">="}
_KINDS = {"4": Kind.INTEGER, "5": Kind.BINARY, "6": Kind.ORDER}


def has_solver_model(book: Workbook, sheet: str) -> bool:
    return (sheet, "solver_adj") in book.names


def read_solver_model(book: Workbook, sheet: str) -> Model:
    try:
        return _read(book, sheet)
    except UserError as error:
        raise UserError(
            f'Solver\'s model on "{sheet}" is broken: {error} Mend it in Solver, or give a new one with --fresh.'
        ) from None


def _read(book: Workbook, sheet: str) -> Model:
    references = References(book, sheet)

    def setting(name: str, default: str = "") -> str:
        return book.names.get((sheet, "solver_" + name), default).removeprefix("=").strip()

    genes: list[Genes] = []
    for text in itertools.takewhile(bool, (setting(f"adj{n or ''}") for n in itertools.count())):
        for area in references.areas(text):
            genes = [*_outside(genes, area), Genes(area, Kind.REAL, non_negative=setting("neg") == "1")]
    constraints, kinds = [], []
    # Names beyond solver_num are left over from deleted constraints.
    for n in range(1, int(read_number(setting("num", "0"), "Its number of constraints")) + 1):
        relation, areas = setting(f"rel{n}"), references.areas(setting(f"lhs{n}"))
        if relation in _KINDS:
            kinds += [(relation, area) for area in areas]
        elif relation in _RELATIONS:
            right = references.expression(setting(f"rhs{n}"))
            constraints += [Constraint(Reference.to(area), _RELATIONS[relation], right) for area in areas]
        else:
            raise UserError(f"Its constraint on {areas[0]} is of an unknown kind.")
    for relation, area in sorted(kinds):
        genes = _with_kind(genes, area, _KINDS[relation])
    goals = []
    if setting("opt"):
        sense = _SENSES.get(setting("typ"), Sense.MAXIMIZE)
        target = read_number(setting("val", "0"), "Its target") if sense is Sense.TARGET else 0.0
        goals.append(Goal(references.cell(setting("opt")), sense, target))
    return Model(sheet, tuple(goals), tuple(genes), tuple(constraints))


def _outside(genes: list[Genes], area: Area) -> list[Genes]:
    return [replace(old, area=piece) for old in genes for piece in old.area.without(area)]


def _with_kind(genes: list[Genes], area: Area, kind: Kind) -> list[Genes]:
    inside = [replace(old, area=shared, kind=kind) for old in genes if (shared := old.area.overlap(area))]
    if sum(item.area.size for item in inside) < area.size:
        raise UserError(f"It makes {area} {kind}, but not all of those cells are adjustable.")
    if kind is Kind.ORDER:
        inside = [Genes(area, kind, Literal(1.0), Literal(float(area.size)))]
    return [*_outside(genes, area), *inside]
