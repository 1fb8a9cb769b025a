"""Scalars that stand for a column of cells, and the way back from scalars to values."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sheetevolve.errors import CellError
from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.columns import join, rows_of, spread
from sheetevolve.graph.doubts import any_doubt
from sheetevolve.graph.nodes import Node, data, error_code, error_codes, node, numbers_of
from sheetevolve.graph.tallies import any_unsure_read
from sheetevolve.lowering.scalar import BLANK, BOOLEAN, NUMBER, TEXT, Scalar, constant, number, on_common_texts
from sheetevolve.tape.assembly import Tape, assemble
from sheetevolve.workbook.values import Value

_KINDS = {float: NUMBER, int: NUMBER, str: TEXT, bool: BOOLEAN, type(None): BLANK}


def constant_column(values: Sequence[Value]) -> Scalar:
    types = set(map(type, values))
    if types == {float}:
        return number(data(np.array(values)))
    kinds = {_KINDS[kind] for kind in types - {CellError}} or {NUMBER}
    texts: dict[str, int] = {}
    numbers = [
        math.nan if isinstance(x, CellError) else texts.setdefault(x, len(texts)) if isinstance(x, str) else x or 0
        for x in values
    ]
    column = data(np.array(numbers, float), lambda: np.array([getattr(x, "code", 0) for x in values], float))
    kind = data(np.array([_KINDS.get(type(x), NUMBER) for x in values], float)) if len(kinds) > 1 else node(sum(kinds))
    return Scalar(column, kind, sum(kinds), tuple(texts))


def joined(pieces: Sequence[Scalar], lengths: Sequence[int]) -> Scalar:
    if len(pieces) == 1:
        return pieces[0]
    parts, texts, kinds = on_common_texts(pieces)
    kind = node(kinds) if kinds.bit_count() == 1 else join([piece.kind for piece in pieces], *lengths)
    return Scalar(join(parts, *lengths), kind, kinds, texts)


def rows_in(column: Scalar, start: int, count: int) -> Scalar:
    """`start` counts from 0. One row is an ordinary scalar."""
    part = column._replace(data=rows_of(column.data, start, count), kind=rows_of(column.kind, start, count))
    if part.constant:
        return constant(part.value)
    if (kind := part.kind.number) is None:
        return part
    return part._replace(kinds=int(kind), texts=part.texts if kind == TEXT else ())


def every_row(column: Scalar, rows: int) -> list[Scalar]:
    if column.fixed:
        return [*map(constant, fixed_values(column, rows))]
    return [rows_in(column, row, 1) for row in range(rows)]


def fixed_values(column: Scalar, rows: int) -> list[Value]:
    def listed(x: Node) -> list[float]:
        numbers: list[float] = np.broadcast_to(numbers_of(x), rows).tolist()
        return numbers

    if column.kinds == NUMBER and column.data.safe:
        return [*listed(column.data)]
    return [*map(column.decode, listed(column.data), listed(column.kind), listed(error_code(column.data)))]


class Evaluation:
    """Runs scalars on a tape, for their values with kinds, texts and errors. A column gives one for each row."""

    def __init__(self, scalars: Sequence[Scalar], lengths: Sequence[int] = ()) -> None:
        self._scalars, self._lengths = scalars, lengths or [1] * len(scalars)
        self._owners = np.repeat(np.arange(len(scalars)), self._lengths)
        self._varying_kinds = [i for i, x in enumerate(scalars) if not x.kind.constant]

    @cached_property
    def tape(self) -> Tape:
        values = [x.data for x in self._scalars]
        kinds = [spread(self._scalars[i].kind, self._lengths[i]) for i in self._varying_kinds]
        return assemble([any_doubt(values) | any_unsure_read(values), *map(spread, values, self._lengths), *kinds])

    def __call__(self, candidates: Floats) -> tuple[list[list[Value]], NDArray[np.bool_]]:
        """Each candidate's values, and whether any of them is in doubt."""
        candidates, owners = np.ascontiguousarray(candidates), self._owners
        doubts, numbers, varying = np.split(self.tape(candidates), [1, 1 + len(owners)], axis=1)
        kinds = np.tile(np.array([x.kind.value for x in self._scalars])[owners], (len(candidates), 1))
        kinds[:, np.isin(owners, self._varying_kinds)] = varying
        codes = np.zeros(numbers.shape)
        # The graph of error kinds is several times the size of the first, so it is built only where needed.
        if failing := set(owners[np.isnan(numbers).any(axis=0)].tolist()):
            sound = {x.data for i, x in enumerate(self._scalars) if i not in failing}
            found = error_codes([self._scalars[i].data for i in sorted(failing)], sound)
            columns = [spread(code, self._lengths[i]) for code, i in zip(found, sorted(failing))]
            results = assemble([any_doubt(found), *columns])(candidates)
            doubts, codes[:, np.isin(owners, [*failing])] = doubts + results[:, :1], results[:, 1:]
        return [*map(self._decoded, numbers, kinds, codes)], doubts[:, 0] != 0

    def _decoded(self, numbers: Floats, kinds: Floats, codes: Floats) -> list[Value]:
        values: list[Value] = numbers.tolist()
        others = np.flatnonzero((kinds != NUMBER) | np.isnan(numbers))
        parts = (x[others].tolist() for x in (self._owners, numbers, kinds, codes))
        for place, owner, value, kind, code in zip(others.tolist(), *parts):
            values[place] = self._scalars[owner].decode(value, kind, code)
        return values


def full_values(scalars: Sequence[Scalar], candidates: Floats) -> list[list[Value]]:
    return Evaluation(scalars)(candidates)[0]
