"""A tree as an Excel formula, and in SymPy's syntax."""

import keyword
from collections.abc import Callable, Sequence

from sheetevolve.discovery.features import Inputs
from sheetevolve.discovery.kernel import Symbol
from sheetevolve.discovery.tree import FUNCTIONS, Tree, number
from sheetevolve.formula.printer import formula_text
from sheetevolve.formula.syntax import PRECEDENCE, Call, Chain, Expression, Literal, Name, Unary

_NAMES = {symbol: name for name, symbol in FUNCTIONS.items()}
_IN_SYMPY = {Symbol.LN: "log", Symbol.ABS: "Abs"}


def _literal(value: float) -> Expression:
    return Unary("-", Literal(-value)) if value < 0 else Literal(value)


def _is_signed(part: Expression) -> bool:
    return isinstance(part, Unary) and part.operator == "-"


def to_syntax(
    tree: Tree, inputs: Sequence[Expression], constant: Callable[[float], Expression] = _literal, python: bool = False
) -> Expression:
    """`constant` is not asked about what belongs to the shape: thresholds, and whole or half exponents."""

    def convert(node: Tree) -> Expression:
        symbol, children = node.symbol, node.children
        if not children:
            return inputs[int(node.value)] if symbol is Symbol.INPUT else constant(node.value)
        if symbol is Symbol.MULTIPLY and children[0] == number(-1):
            return Unary("-", convert(children[1]))
        first = Literal(0.0) if children[0] == number(0) else convert(children[0])
        if len(children) == 1:
            return Call(_IN_SYMPY.get(symbol, _NAMES[symbol].lower()) if python else _NAMES[symbol], (first,))
        shape = symbol is Symbol.POWER and children[1].symbol is Symbol.CONSTANT and children[1].value * 2 % 1 == 0
        shape |= symbol is Symbol.ABOVE and children[1].symbol is Symbol.CONSTANT
        second = _literal(children[1].value) if shape else convert(children[1])
        if symbol in (Symbol.MIN, Symbol.MAX):
            return Call(_NAMES[symbol].capitalize() if python else _NAMES[symbol], (first, second))
        if symbol is Symbol.ABOVE:
            test, one, zero = Chain((">",), (first, second)), Literal(1.0), Literal(0.0)
            cases = Call("Tuple", (one, test)), Call("Tuple", (zero, Name(None, "True")))
            return Call("Piecewise", cases) if python else Call("IF", (test, one, zero))
        if symbol is Symbol.SAFE_DIVIDE:
            ratio, one = Chain(("/",), (first, second)), Literal(1.0)
            if not python:
                return Call("IFERROR", (ratio, one))
            pieces = (one, Call("Eq", (second, Literal(0.0)))), (ratio, Name(None, "True"))
            return Call("Piecewise", tuple(Call("Tuple", piece) for piece in pieces))
        # Excel and Python disagree on -x^2 and a^b^c, so a base or a signed operand is always in brackets.
        if symbol is Symbol.POWER and (_is_signed(first) or isinstance(first, Chain)):
            first = Unary("(", first)
        second = Unary("(", second) if _is_signed(second) else second
        sign = _NAMES[symbol]
        if isinstance(first, Chain) and PRECEDENCE[first.operators[0]] == PRECEDENCE[sign]:
            return Chain((*first.operators, sign), (*first.operands, second))
        return Chain((sign,), (first, second))

    found = convert(tree)
    # A test on its own would show TRUE, and not 1.
    return Chain(("*",), (Literal(1.0), found)) if tree.symbol is Symbol.INPUT and isinstance(found, Unary) else found


def readable(tree: Tree, inputs: Inputs) -> str:
    """Excel's syntax, with the columns' names in place of cells."""
    names = [Name(None, name if name.isidentifier() else f"[{name}]") for name in inputs.names]
    return formula_text(to_syntax(tree, inputs.syntax(names)))


def sympy_text(tree: Tree, inputs: Inputs) -> str:
    text = formula_text(to_syntax(tree, [Name(None, f"{{{i}}}") for i in range(len(inputs.features))], python=True))
    plain = (x if x.isidentifier() and not keyword.iskeyword(x) else f"Symbol({x!r})" for x in inputs.symbols)
    return text.replace("^", "**").format(*plain)
