"""Reading lowered cells: as the numbers that a model wants, or with their kinds and errors."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress

import numpy as np

from sheetevolve.errors import CellError
from sheetevolve.graph.arithmetic import Floats
from sheetevolve.graph.nodes import Node, error_codes
from sheetevolve.lowering.scalar import Scalar, by_text, plain_number
from sheetevolve.tape.assembly import assemble
from sheetevolve.workbook.values import Value


@contextmanager
def without_collection() -> Iterator[None]:
    """A graph is millions of objects that all survive, which the cycle collector would walk again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def numeric(value: Scalar) -> Node:
    """As a goal or constraint reads a cell: blank is 0, TRUE is 1, and words are an error."""
    return by_text(value, lambda text: CellError.VALUE if (x := plain_number(text)) is None else x, value.data)


def full_values(scalars: Sequence[Scalar], candidates: Floats) -> list[list[Value]]:
    """Each candidate's values with their kinds, texts and errors: for checks and messages."""
    candidates = np.ascontiguousarray(candidates)
    nodes = [part for scalar in scalars for part in (scalar.data, scalar.kind)]
    parts = np.zeros((len(candidates), len(scalars), 3))
    parts[:, :, :2] = assemble(nodes)(candidates).reshape(len(candidates), len(scalars), 2)
    # The graph of error kinds is several times the size of the first, so it is built only where needed.
    fails = np.any(np.isnan(parts[:, :, 0]), axis=0).reshape(-1)
    if fails.any():
        failing, sound = ([x.data for x in compress(scalars, chosen)] for chosen in (fails, ~fails))
        parts[:, fails, 2] = assemble(error_codes(failing, set(sound)))(candidates)
    return [[scalar.decode(*found) for scalar, found in zip(scalars, row)] for row in parts.tolist()]
