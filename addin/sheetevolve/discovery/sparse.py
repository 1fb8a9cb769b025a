"""Least squares with few terms out of many."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats

_EXACT = 1e-22
_SIZE_PRICE = 1.0


class _Choice(NamedTuple):
    terms: tuple[int, ...]
    basis: Floats
    residual: Floats


def forward(
    columns: Floats, sizes: Floats, base: Floats, target: Floats, widths: tuple[int, ...]
) -> Iterator[tuple[int, ...]]:
    """Beam search by orthogonal least squares: the best few sets of one column, of two, and so on.

    `columns` and `base`, which is always included, are (count, rows). `widths` is how many sets go on
    from each step.
    """
    rows = len(target)
    vectors, weights, _ = np.linalg.svd(base.T, full_matrices=False)
    fixed = vectors[:, weights > 1e-10 * weights[0]]
    lengths = np.linalg.norm(columns, axis=1)
    columns = columns - columns @ fixed @ fixed.T
    norms = np.linalg.norm(columns, axis=1)
    columns = columns / np.where(norms > 1e-7 * lengths, norms, np.inf)[:, None]
    prices = np.exp(sizes * _SIZE_PRICE / rows)
    beam = [_Choice((), np.empty((0, rows)), target - fixed @ (fixed.T @ target))]
    for width in widths[: rows - fixed.shape[1] - 3] if len(columns) else ():
        offers: list[tuple[float, _Choice, int]] = []
        keep = min(len(columns), max(4, 2 * width // len(beam)))
        group = max(1, 300_000 // len(columns) // (len(beam[0].terms) + 1))
        for chunk in (beam[i : i + group] for i in range(0, len(beam), group)):
            stack = np.array([[choice.residual, *choice.basis] for choice in chunk])
            squares = np.square(stack.reshape(-1, rows) @ columns.T).reshape(len(chunk), -1, len(columns))
            before = np.square(stack[:, 0]).sum(axis=1, keepdims=True)
            left = (
                np.maximum(before - squares[:, 0] / np.maximum(1 - squares[:, 1:].sum(axis=1), 1e-11), 1e-9 * before)
                * prices
            )
            for choice, errors in zip(chunk, left):
                price = prices[list(choice.terms)].prod()
                offers += [
                    (errors[j] * price, choice, j)
                    for j in errors.argpartition(keep - 1)[:keep].tolist()
                    if j not in choice.terms
                ]
        extended: dict[frozenset[int], _Choice] = {}
        for _, choice, j in sorted(offers, key=lambda offer: offer[0]):
            if len(extended) < width and (key := frozenset((*choice.terms, j))) not in extended:
                fresh = columns[j] - choice.basis @ columns[j] @ choice.basis
                fresh -= choice.basis @ fresh @ choice.basis
                if (length := np.linalg.norm(fresh)) > 1e-8:
                    fresh /= length
                    extended[key] = _Choice(
                        (*choice.terms, j),
                        np.vstack((choice.basis, fresh)),
                        choice.residual - fresh * (fresh @ choice.residual),
                    )
        beam = list(extended.values())
        exact = [choice for choice in beam if choice.residual @ choice.residual < _EXACT * (target @ target)]
        exact.sort(key=lambda choice: sizes[list(choice.terms)].sum())  # their errors are only rounding
        yield from (choice.terms for choice in (exact or beam)[:3])
        if exact or not beam:
            return


def coefficients(columns: Floats, target: Floats) -> Floats:
    """Those that add only rounding error come back as exactly 0."""
    lengths = np.linalg.norm(columns, axis=1) + 1e-300
    found = np.linalg.lstsq((columns / lengths[:, None]).T, target, rcond=1e-14)[0]
    return np.asarray(np.where(np.abs(found) > 1e-9 * np.linalg.norm(target), found / lengths, 0.0))


def backward(columns: Floats, target: Floats, most: int) -> Iterator[list[int]]:
    """From all the columns, drop the least useful, one by one. Yields the sets of at most `most`."""
    kept = list(range(len(columns)))
    columns = columns / np.linalg.norm(columns, axis=1, keepdims=True)
    while kept:
        if len(kept) <= most:
            yield list(kept)
        inverse = np.linalg.pinv(columns[kept].T, rcond=1e-14)
        del kept[int((np.square(inverse @ target) / np.square(inverse).sum(axis=1)).argmin())]
