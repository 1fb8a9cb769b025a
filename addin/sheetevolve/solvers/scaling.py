"""Units in which a linear model's numbers are near 1, because the tolerances of solvers are absolute."""

import numpy as np

from sheetevolve.formulation.constraints import Matrix
from sheetevolve.formulation.space import Flags, Floats

_SWEEPS = 30
_LEFT_ALONE = (-8, 16)
"""A factor between these powers of 2 is not applied. A larger unit would loosen the solver's tolerance for nothing."""
_WEIGHT_OF_A_BOUND = 1e-3
"""A bound may be a careless stand-in for infinity, so it sets a variable's unit only if nothing else does."""


def _as_powers_of_two(exponents: Floats) -> Floats:
    """Those multiply without rounding."""
    scales: Floats = 2.0 ** np.where(np.clip(exponents, *_LEFT_ALONE) == exponents, 0, np.rint(exponents))
    return scales


def moderate_scale(values: Floats) -> float:
    """What to divide costs by."""
    exponents = np.log2(np.abs(values[values != 0]))
    return float(_as_powers_of_two(np.array([np.median(exponents) if len(exponents) else 0.0]))[0])


def balancing_scales(rows: Matrix, low: Floats, high: Floats, is_real: Flags) -> tuple[Floats, Floats]:
    """What to divide each row by, and each variable's unit: geometric scaling, in alternate sweeps.

    The limits and the whole variables cannot change their unit, so they share one extra column that anchors the rest.
    """
    count, anchor = len(rows.low), len(low)
    limits = np.where(np.isfinite(rows.high), rows.high, rows.low)
    limited = np.flatnonzero(np.isfinite(limits) & (limits != 0))
    edges = np.abs([low, high])
    reach = np.where(np.isfinite(edges), edges, 0).max(axis=0)
    bounded = np.flatnonzero(is_real & (reach > 0))
    bound_rows = count + np.arange(len(bounded))
    row = np.concatenate((rows.rows, limited, bound_rows, bound_rows))
    column = np.where(is_real[rows.columns], rows.columns, anchor)
    column = np.concatenate((column, np.full(len(limited), anchor), bounded, np.full(len(bounded), anchor)))
    logs = np.log2(np.abs(np.concatenate((rows.weights, limits[limited], np.ones(len(bounded)), reach[bounded]))))
    weights = np.where(row < count, 1.0, _WEIGHT_OF_A_BOUND)

    def mean_by(group: np.ndarray, values: Floats, size: int) -> Floats:
        return np.bincount(group, weights * values, size) / np.maximum(np.bincount(group, weights, size), 1e-300)

    units, sizes = np.zeros(anchor + 1), np.zeros(count)
    for _ in range(_SWEEPS):
        sizes = mean_by(row, logs + units[column], count + len(bounded))
        units = mean_by(column, sizes[row] - logs, anchor + 1)
    in_use = np.bincount(column, minlength=anchor + 1)[:anchor] > 0
    columns = _as_powers_of_two(np.where(in_use, units[:anchor] - units[anchor], 0))
    row_sizes = mean_by(row, logs + np.log2(np.append(columns, 1))[column], count + len(bounded))
    return _as_powers_of_two(row_sizes[:count]), columns
