"""A shared resource becomes a count of the tasks that run in each period (Pritsker, Watters and Wolfe, 1969)."""

import math

import numpy as np

from sheetevolve.formulation.builder import Builder, rewrite
from sheetevolve.formulation.definitions import Definition, Peak
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear, as_linear
from sheetevolve.formulation.reducing import Reduction, Stage
from sheetevolve.formulation.steps import Runs


def _as_counts(builder: Builder, _: int, peak: Definition) -> Linear | None:
    if not isinstance(peak, Peak):
        return None
    genes = np.array([j for start in peak.operands for j in start.terms], np.int64)
    offsets, demands = np.array([start.constant for start in peak.operands]), np.array(peak.demands)
    low, high = (np.array([bounds[j] for j in genes]) for bounds in (builder.low, builder.high))
    loads = [as_linear(peak.least)]
    for period, base_load in enumerate(peak.base_loads):
        lows, highs = np.maximum(period + 1 - offsets - peak.durations, low), np.minimum(period - offsets, high)
        if base_load > -math.inf:
            may_run = lows <= highs
            loads.append(
                builder.count(Runs(genes[may_run], lows[may_run], highs[may_run], demands[may_run], base_load))
            )
    return builder.greatest(*loads)


def apply(formulation: Formulation) -> Formulation:
    return rewrite(formulation, _as_counts)


REDUCTION = Reduction(Stage.PEAKS, {Peak}, apply)
