"""Formulas with the separators of another country, such as 0,5 and SUM(A1;B1)."""

import re
from typing import NamedTuple

_PIECES = re.compile(r"""("[^"]*"|'[^']*'|\[[^\]]*\]|[^\W\d][\w.]*(?=[(!]))|(.)""", re.DOTALL)
"""Texts, sheets' names, tables' columns and functions' names stay as they are."""


class Separators(NamedTuple):
    decimal: str = "."
    argument: str = ","
    column: str = ","
    row: str = ";"
    """The last two are those inside an array constant."""


ENGLISH = Separators()


def respelt(formula: str, old: Separators, new: Separators) -> str:
    if old == new:
        return formula
    outside = {old.argument: new.argument}
    in_array = {old.column: new.column, old.row: new.row}
    signs, pieces = outside, []
    for match in _PIECES.finditer(formula):
        piece, before = match[0], formula[: match.start()]
        signs = in_array if piece == "{" else outside if piece == "}" else signs
        is_in_number = (
            piece == old.decimal
            and formula[match.end() : match.end() + 1].isdigit()
            and re.search(r"(?:^|[^\w$])\d+$", before[-40:])
        )
        pieces.append(new.decimal if is_in_number else signs.get(piece, piece))
    return "".join(pieces)
