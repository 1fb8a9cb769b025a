"""Discover a formula from data."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sheetevolve.discovery.features import MOST_VALUES, Column, one_spelling
from sheetevolve.discovery.finder import FEWEST_ROWS, Discovery, find
from sheetevolve.discovery.request import Request
from sheetevolve.errors import UserError

_CELLS = re.compile(r"(?:[^!]+!)?\$?([A-Za-z]{1,3})\$?\d+(?::\$?([A-Za-z]{1,3})\$?\d+)?")
_CELLS_SEARCHED = 50_000


def discover(
    inputs: ArrayLike,
    target: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    method: str = "auto",
    functions: str | Sequence[str] | None = None,
    seed: int = 1,
    time_limit: float | None = None,
    generations: int | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Discovery:
    """Find a formula that gives `target` (rows,) from `inputs` (rows, columns). Rows with NaN are left out.

    A column of `inputs` may hold texts with few values. `method` is auto, gp or gep; `functions` is a text
    such as `+ - * / ^ SQRT`.
    """
    y = np.asarray(target, float).ravel()
    x = inputs if isinstance(inputs, np.ndarray) else np.asarray(inputs, object)
    x = x[:, None] if x.ndim == 1 else x
    if x.ndim != 2 or len(x) != len(y) or not x.size or (names is not None and len(names) != x.shape[1]):
        raise UserError(
            f"The inputs have shape {x.shape} and the target {y.shape}. "
            "Give (rows, columns), (rows,) and a name for each column."
        )
    names = names or ([f"x{j + 1}" for j in range(x.shape[1])] if x.shape[1] > 1 else ["x"])
    columns = [*map(_column, names, x.T)]
    sound = np.isfinite([y, *(column.values for column in columns if not column.is_text)]).all(axis=0)
    if sound.sum() < FEWEST_ROWS:
        raise UserError(f"There are {sound.sum()} complete rows, and at least {FEWEST_ROWS} are needed. Add rows.")
    columns = [column._replace(values=column.values[sound]) for column in columns]
    return find(columns, y[sound], Request(method, functions, seed, time_limit, generations, cancelled))


def _column(name: str, values: NDArray[Any]) -> Column:
    try:
        return Column(name, values.astype(float))
    except (ValueError, TypeError):
        texts = one_spelling([*map(str, values)])
    if len(set(texts)) > MOST_VALUES:
        raise UserError(f'"{name}" is text with more than {MOST_VALUES} different values. Leave it out.')
    return Column(name, texts)
