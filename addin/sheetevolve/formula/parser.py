"""Formula text, as files store it, to a syntax tree.

    expression = operand (operator operand)*           binding: = < >, &, + -, * /, ^, %, sign, `,`, space, :
    operand    = ("-" | "+" | "@") operand | primary ("%" | "#" | "(" arguments ")")*
    primary    = literal | reference | name | table | function "(" arguments ")"
               | "(" expression ("," expression)* ")" | "{" rows "}"

A sign binds tighter than ^, and ^ works left to right: -2^2 is 4 and 2^3^2 is 64.
"""

import math
import re
from typing import NamedTuple

from openpyxl.utils.cell import column_index_from_string

from sheetevolve.errors import CellError, UserError
from sheetevolve.formula.syntax import (
    PRECEDENCE,
    SIGN_PRECEDENCE,
    ArrayLiteral,
    Call,
    Chain,
    Expression,
    Literal,
    Name,
    Reference,
    TableReference,
    Unary,
)
from sheetevolve.workbook.address import LAST_COLUMN, LAST_ROW, Cell
from sheetevolve.workbook.values import Value

DEEPEST_NESTING = 150
LONGEST_FORMULA = 16_384
"""Excel's own limit is 8,192, but files add prefixes to its newer functions."""

_LETTER = (
    r"\w\u00a1-\U0010ffff"  # \w alone lacks the vowel signs of Thai and Hindi, and symbols such as the degree sign
)
_WORD = rf"(?!\d)[{_LETTER}\\][{_LETTER}.\\?]*"
_CELL = r"\$?[A-Za-z]{1,3}\$?\d{1,7}"
_SHEET = rf"'(?:[^']|'')+'|(?:\[\d+\])?(?:(?!{_CELL}:)[{_LETTER}.]+:)?[{_LETTER}.]+|\[\d+\]"
_AREA = rf"{_CELL}(?::{_CELL})?|\$?[A-Za-z]{{1,3}}:\$?[A-Za-z]{{1,3}}|\$?\d{{1,7}}:\$?\d{{1,7}}"
_BRACKETS = r"\[(?:'.|[^\[\]']|\[(?:'.|[^\[\]'])*\])*\]"
_TOKEN = re.compile(
    rf"""(?P<space>\s*)(?:
      (?P<text>"(?:[^"]|"")*")
    | (?:(?P<sheet>{_SHEET})!)?(?:
          (?P<error>\#(?:N/A|GETTING_DATA|[A-Za-z/0]+[!?])(?:(?<=REF!)(?:{_AREA}|\#REF!))?)
        | (?P<area>{_AREA})(?![{_LETTER}.(\[!])
        | (?P<function>{_WORD})\(
        | (?P<table>(?:{_WORD})?{_BRACKETS})
        | (?P<name>{_WORD}))
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)
    | (?P<symbol><>|<=|>=|[-+*/^&=<>%@\#:,;(){{}}])
    | (?P<end>\Z))""",
    re.VERBOSE | re.DOTALL,
)
_CORNER = re.compile(r"(?:(\$?)([A-Za-z]+))?(?:(\$?)(\d+))?")
_FILE_PREFIX = re.compile(r"_xl(?:fn|ws|pm|op|udf)\.", re.IGNORECASE)
_OPERAND_KINDS = frozenset(("area", "function", "table", "name", "error"))


class FormulaError(UserError):
    """Text that is no formula. Callers add which cell or flag it came from."""


class OverLimit(FormulaError):
    """A formula that would exhaust the stack."""


class _Token(NamedTuple):
    kind: str
    text: str
    sheet: str | None
    spaced: bool


def parse(text: str, origin: Cell) -> Expression:
    """The tree of a formula that was written for the cell `origin`."""
    if len(text) > LONGEST_FORMULA:
        raise OverLimit(f"it has more than {LONGEST_FORMULA:,} characters, which is our limit")
    parser = _Parser(_tokens(text.removeprefix("=")), origin)
    expression = parser.union()
    parser.expect("")
    return expression


def mentions(text: str, origin: Cell) -> Expression:
    """For a formula that cannot be parsed: a call whose arguments are the references and names in its text."""
    found = []
    for match in _TOKEN.finditer(text[:LONGEST_FORMULA]):
        if match.lastgroup in ("area", "name", "table"):
            found.append(parse(match[0], origin))
    return Call("UNREADABLE", tuple(found))


def _tokens(text: str) -> list[_Token]:
    tokens, position = [], 0
    while match := _TOKEN.match(text, position):
        kind, sheet = match.lastgroup or "", match["sheet"]
        if sheet and sheet.startswith("'"):
            sheet = sheet[1:-1].replace("''", "'")
        tokens.append(_Token(kind, match[kind], sheet, bool(match["space"])))
        if kind == "end":
            return tokens
        position = match.end()
    raise FormulaError(f"{text[position:].strip()[:20]} is not understood")


class _Parser:
    def __init__(self, tokens: list[_Token], origin: Cell) -> None:
        self._tokens, self._origin = tokens[::-1], origin
        self._depth = 0

    def _accept(self, symbol: str) -> bool:
        if self._tokens[-1].text != symbol:
            return False
        self._tokens.pop()
        return True

    def expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            raise self._unexpected(self._tokens[-1])

    @staticmethod
    def _unexpected(token: _Token) -> FormulaError:
        return FormulaError(f"{token.text} is out of place" if token.text else "it ends too soon")

    def union(self) -> Expression:
        operands = [self._expression(1)]
        while self._accept(","):
            operands.append(self._expression(1))
        return operands[0] if len(operands) == 1 else Chain((",",) * (len(operands) - 1), tuple(operands))

    def _next_operator(self) -> tuple[str, int]:
        token = self._tokens[-1]
        if token.spaced and (token.kind in _OPERAND_KINDS or token.text == "("):
            return " ", PRECEDENCE[" "]
        if token.text == "%":
            return "%", SIGN_PRECEDENCE
        return token.text, PRECEDENCE.get(token.text, 0) if token.text != "," else 0

    def _nest(self) -> None:
        self._depth += 1
        if self._depth > DEEPEST_NESTING:
            raise OverLimit(f"it is nested more than {DEEPEST_NESTING} deep, which is our limit")

    def _expression(self, weakest: int) -> Expression:
        depth = self._depth
        self._nest()
        left = self._operand()
        while (level := self._next_operator()[1]) >= weakest:
            if self._accept("%"):
                self._nest()
                left = Unary("%", left)
                continue
            operators, operands = [], [left]
            while (operator := self._next_operator())[1] == level:
                if operator[0] != " ":
                    self._tokens.pop()
                operators.append(operator[0])
                operands.append(self._expression(level + 1))
            left = Chain(tuple(operators), tuple(operands))
        self._depth = depth
        return left

    def _operand(self) -> Expression:
        token = self._tokens.pop()
        if token.text in ("-", "+", "@"):
            operand = self._expression(SIGN_PRECEDENCE + 1)
            return Call("SINGLE", (operand,)) if token.text == "@" else Unary(token.text, operand)
        primary = self._primary(token)
        if self._accept("#"):
            return Call("ANCHORARRAY", (primary,))
        while isinstance(primary, Call | Unary) and not self._tokens[-1].spaced and self._accept("("):
            self._nest()
            primary = Call("", (primary, *self._arguments()))
        return primary

    def _primary(self, token: _Token) -> Expression:
        kind, text, sheet, _ = token
        if kind == "area":
            return self._reference(text, sheet)
        if kind == "number":
            if math.isinf(float(text)):
                raise FormulaError(f"{text} is too large a number")
            return Literal(float(text))
        if kind == "function":
            name = _FILE_PREFIX.sub("", text).upper()
            return Call(f"{sheet}!{name}" if sheet else name, self._arguments())
        if kind == "text":
            return Literal(text[1:-1].replace('""', '"'))
        if kind == "error":
            return Literal(CellError.REF if text.upper().startswith("#REF!") else CellError(text.upper()))
        if kind == "table":
            table, _, selector = text[:-1].partition("[")
            return TableReference(table, selector)
        if kind == "name":
            if text.upper() in ("TRUE", "FALSE"):
                return Literal(text.upper() == "TRUE")
            return Name(sheet, _FILE_PREFIX.sub("", text))
        if text == "(":
            inner = self.union()
            self.expect(")")
            return Unary("(", inner)
        if text == "{":
            return self._array()
        raise self._unexpected(token)

    def _arguments(self) -> tuple[Expression, ...]:
        if self._accept(")"):
            return ()
        arguments = []
        while True:
            left_out = self._tokens[-1].text in (",", ")")
            arguments.append(Literal(None) if left_out else self._expression(1))
            if not self._accept(","):
                self.expect(")")
                return tuple(arguments)

    def _array(self) -> ArrayLiteral:
        rows: list[list[Value]] = [[]]
        while True:
            match self._expression(SIGN_PRECEDENCE + 1):
                case Literal(value) | Unary("+", Literal(value)):
                    rows[-1].append(value)
                case Unary("-", Literal(float(number))):
                    rows[-1].append(-number)
                case _:
                    raise FormulaError("an array in braces can hold only constants")
            if self._accept(";"):
                rows.append([])
            elif not self._accept(","):
                self.expect("}")
                if any(len(row) != len(rows[0]) for row in rows):
                    raise FormulaError("the rows of an array differ in length")
                return ArrayLiteral(tuple(map(tuple, rows)))

    def _reference(self, text: str, sheet: str | None) -> Expression:
        first, _, last = text.partition(":")
        edges, fixed = [], []
        for corner, whole in ((first, (1, 1)), (last or first, (LAST_ROW, LAST_COLUMN))):
            column_mark, letters, row_mark, digits = _CORNER.findall(corner)[0]
            row = int(digits) if digits else whole[0]
            column = column_index_from_string(letters) if letters else whole[1]
            if not 0 < row <= LAST_ROW or column > LAST_COLUMN:
                return Name(sheet, text)
            row_fixed, column_fixed = bool(row_mark or not digits), bool(column_mark or not letters)
            edges += [row if row_fixed else row - self._origin.row]
            edges += [column if column_fixed else column - self._origin.column]
            fixed += [row_fixed, column_fixed]
        return Reference(sheet, (edges[0], edges[1], edges[2], edges[3]), (fixed[0], fixed[1], fixed[2], fixed[3]))
