"""Numbers that were stored as text, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Callable, Iterable

from sheetevolve.errors import UserError
from sheetevolve.workbook.address import Cell

_PLAIN = {0x2212: "-", 0x2013: "-"} | {
    wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)
}  # dashes; full-width forms
_ORNAMENT = re.compile(r"^[\s'$€£¥]+|[\s$€£¥]+$")
_FORMS = {
    mark: re.compile(
        rf"(?:[1-9]\d{{0,2}}(?:[{re.escape(other)}\s'\u2019]\d{{3}})+|\d*)(?:{re.escape(mark)}\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_BARE = re.compile(r"-?[0-9]{1,20}(?:([.,])([0-9]+))?")


def read_number(text: str, mark: str) -> float | None:
    if bare := _BARE.fullmatch(text):  # nearly all of a large table, so it takes a short way
        if bare[1] in (None, mark):
            return float(text.replace(",", "."))
        if len(bare[2]) != 3:
            return None
    text = _ORNAMENT.sub("", text.translate(_PLAIN))
    factor = 1
    if text[:1] + text[-1:] == "()" or text.endswith("-"):  # as accountants write a loss
        text = "-" + text.strip("()-")
    if text.startswith(("-", "+")):
        text, factor = _ORNAMENT.sub("", text[1:]), -1 if text[0] == "-" else 1
    digits, percent = text.removesuffix("%").rstrip(), text.endswith("%")
    if not _FORMS[mark].fullmatch(digits) or not re.match(r"[.,]?\d", digits):
        return None
    number = factor * float(re.sub(rf"[^\d{mark}eE+-]", "", digits).replace(",", "."))
    return (number / 100 if percent else number) if math.isfinite(number) else None


def decimal_mark(texts: Iterable[str], where: Callable[[str], Cell], usual: str | None) -> str:
    """One table has one: the one that its numbers prove, or else `usual`. `where` finds a text's cell."""
    proofs: dict[str, str] = {}
    doubtful = None
    for text in texts:
        # Once a mark is proved, only a text with the other one can matter.
        if "," in text or ("." in text and "." not in proofs) or ("." in text and not _BARE.fullmatch(text)):
            with_point, with_comma = read_number(text, "."), read_number(text, ",")
            if (with_point is None) != (with_comma is None):
                proofs.setdefault("," if with_point is None else ".", text)
            elif with_point != with_comma and (usual is None or "," in text):
                doubtful = doubtful or text
    if len(proofs) > 1:
        raise UserError(
            f'{where(proofs["."])} is "{proofs["."]}" but {where(proofs[","])} is "{proofs[","]}". '
            "Use one decimal mark throughout, or name it with --decimal."
        )
    if doubtful and not proofs:
        raise UserError(
            f'{where(doubtful)} is "{doubtful}", where the mark could be a decimal one or stand for thousands. '
            "Say which with --decimal . or --decimal ,"
        )
    return next(iter(proofs), ".")
