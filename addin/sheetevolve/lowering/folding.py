"""Works out, once and by IronCalc, a constant sub-expression that the mirror has no function for."""

from dataclasses import replace
from typing import cast

from sheetevolve.engines.calculator import Calculator, knows_function
from sheetevolve.errors import CellError
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.syntax import (
    ArrayLiteral,
    Call,
    Expression,
    Literal,
    Name,
    Reference,
    TableReference,
    Unary,
    map_children,
)
from sheetevolve.lowering.context import Context
from sheetevolve.lowering.operands import Array, Operand
from sheetevolve.lowering.registry import FUNCTIONS
from sheetevolve.lowering.scalar import Scalar, Unsupported, constant
from sheetevolve.workbook.address import Area, Cell
from sheetevolve.workbook.values import Value

# These read more than values, and a copy of the values would give another answer.
_NEED_THE_WORKBOOK = frozenset(
    {
        "CELL",
        "INFO",
        "FORMULATEXT",
        "ISFORMULA",
        "SHEET",
        "SHEETS",
        "SUBTOTAL",
        "AGGREGATE",
        "INDIRECT",
        "OFFSET",
    }
    | {"RAND", "RANDBETWEEN", "RANDARRAY", "NOW", "TODAY"}
)
_READ_THE_CALENDAR = frozenset(
    {"DATE", "DATEDIF", "DATEVALUE", "DAY", "DAYS360", "EDATE", "EOMONTH", "ISOWEEKNUM", "MONTH", "NETWORKDAYS"}
    | {"NETWORKDAYS.INTL", "TEXT", "VALUE", "WEEKDAY", "WEEKNUM", "WORKDAY", "WORKDAY.INTL", "YEAR", "YEARFRAC"}
)
"""IronCalc counts days from 1900 only."""
_CALCULATOR_FAILED = (CellError.NAME, CellError.UNKNOWN, CellError.SPILL)
_RESULT = Cell("sheetevolve result", 1, 1)
_SIZE = Cell("sheetevolve size", 1, 1), Cell("sheetevolve size", 1, 2)


def fold_constant(context: Context, expression: Expression) -> Operand | None:
    """The expression's value, or None if it evolves or IronCalc cannot be trusted with it."""
    if not context.cells.borrows_functions:
        return None
    values: dict[Cell, Value] = {}
    try:
        closed = _closed(context, expression, values)
    except Unsupported:
        return None
    calculator = Calculator.empty()
    for sheet in context.cells.book.sheets:
        calculator.add_sheet(sheet)
    for cell, value in values.items():
        calculator.set(cell, value)
    calculator.set_formula(_RESULT, formula_text(closed))
    for cell, measure in zip(_SIZE, ("ROWS", "COLUMNS")):
        calculator.set_formula(cell, f"IFERROR({measure}({_RESULT}#),1)")
    calculator.recalculate()
    height, width = (int(cast(float, calculator.value(cell))) for cell in _SIZE)
    found = [calculator.value(cell) for cell in Area(_RESULT.sheet, 1, 1, height, width).cells()]
    if any(value in _CALCULATOR_FAILED for value in found):
        return None
    if len(found) == 1:
        return constant(found[0])
    if not context.arrays and len(values) > 1:
        return None  # Excel may intersect a range here, where IronCalc has taken all of it
    return Array([*map(constant, found)], height, width)


def _closed(context: Context, expression: Expression, values: dict[Cell, Value]) -> Expression:
    """The expression with absolute references only, noting the values that they need."""
    if isinstance(expression, Name):
        definition = context.cells.resolver.definition(expression, context.home.sheet)
        key = expression.name.lower()
        if key not in context.variables:
            if definition is None:
                return expression  # a parameter of a LAMBDA or LET within the expression
            if key in context.open_names:
                raise Unsupported
            inner = replace(context, open_names=(*context.open_names, key))
            return Unary("(", _closed(inner, definition, values))
    elif isinstance(expression, Call):
        if expression.name not in ("OFFSET", "INDIRECT", "ROW", "COLUMN", "SINGLE", "ANCHORARRAY"):
            name = expression.name
            if name in _NEED_THE_WORKBOOK or not (not name or name in FUNCTIONS or knows_function(name)):
                raise Unsupported
            if name in _READ_THE_CALENDAR and context.cells.book.dates_from_1904:
                raise Unsupported
            return map_children(expression, lambda child: _closed(context, child, values))
    elif not isinstance(expression, Reference | TableReference):
        return map_children(expression, lambda child: _closed(context, child, values))
    if isinstance(expression, Call):
        operand = FUNCTIONS[expression.name].apply(context, expression)
    else:
        operand = context.operand(expression)
    array = context.array(operand)
    if not array.constant:
        raise Unsupported
    if isinstance(operand, Area):
        block = operand._replace(bottom=operand.top + array.block[0] - 1, right=operand.left + array.block[1] - 1)
        values.update((cell, item.value) for cell, item in zip(block.cells(), array.items))
        return Reference.to(operand)
    if isinstance(operand, Scalar):
        return Literal(operand.value)
    return ArrayLiteral(tuple(tuple(x.value for x in array.row(i).every_item()) for i in range(array.height)))
