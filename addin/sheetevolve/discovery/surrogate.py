"""A smooth stand-in for the target, whose slopes show how the target depends on its inputs.

It is a product of powers times a small neural network, fitted by Levenberg-Marquardt.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from sheetevolve.formulation.space import Floats

_MOST_WEIGHTS, _ROWS_FOR_A_WEIGHT, _MOST_NEURONS = 190, 2.0, 16
_ITERATIONS, _ITERATIONS_TO_SHOW_PROMISE = 160, 40
_PRECISE, _HOPELESS = 2e-5, 0.08
"""Typical relative errors at which the fit stops."""


class Slopes(NamedTuple):
    values: Floats
    """(variables, rows): the derivative of the target by each input."""
    scales: Floats
    """(rows,): the target's size near each row, against which errors count."""
    error: float


def estimate_slopes(inputs: Floats, target: Floats, seed: int, is_out_of_time: Callable[[], bool]) -> Slopes | None:
    """None if the data is too noisy, or too little, to tell."""
    is_positive = (inputs > 0).all(axis=1)
    # Products and ratios are simple in logarithms. Sums and angles are simple in the inputs themselves.
    raw = np.vstack((np.log(inputs[is_positive]), inputs))
    spreads = raw.std(axis=1, keepdims=True) + 1e-300
    features = np.vstack(((raw - raw.mean(axis=1, keepdims=True)) / spreads, np.ones(len(target))))
    logs, width = int(is_positive.sum()), len(features)
    neurons = min(_MOST_NEURONS, int(min(_MOST_WEIGHTS, len(target) / _ROWS_FOR_A_WEIGHT) - logs) // (width + 1))
    if neurons < 4 or not target.all():
        return None
    powered = np.vstack((features[:logs], features[-1]))
    powers = np.linalg.lstsq(powered.T, np.log(np.abs(target)), rcond=None)[0]
    trend = np.exp(powers @ powered)
    # A target that keeps its sign is fitted in logarithms too. Otherwise the network gives what the powers leave.
    in_logs = bool((target > 0).all() or (target < 0).all())
    scales = np.abs(target) if in_logs else trend + 0.5 * np.abs(target)
    wanted = np.log(np.abs(target)) if in_logs else target / scales
    rng = np.random.default_rng(seed)
    inner = (
        rng.normal(0, 1, (neurons, width))
        * np.r_[np.full(logs, 0.5), np.full(len(inputs), 0.2), 1.0]
        / np.sqrt(len(inputs))
    )
    weights = np.r_[
        inner.ravel(),
        rng.normal(0, 0.05, neurons),
        powers if in_logs else np.r_[powers[:-1], 1.0 * np.sign(target.mean())],
    ]

    def evaluate(weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The misses; and for the slopes, the neurons, the network's sum, and the factor that multiplies it."""
        hidden = np.tanh(weights[: inner.size].reshape(inner.shape) @ features)
        total, power = weights[inner.size : -logs - 1] @ hidden + weights[-1], weights[-logs - 1 : -1] @ features[:logs]
        factor = np.ones(len(target)) if in_logs else np.exp(power + powers[-1]) / scales
        return wanted - (total + power if in_logs else total * factor), hidden, total, factor

    state, damping = evaluate(weights), 1.0
    for iteration in range(_ITERATIONS):
        misses, hidden, total, factor = state
        error = float(np.sqrt(np.mean(misses**2)))
        if (
            error < _PRECISE
            or is_out_of_time()
            or (iteration == _ITERATIONS_TO_SHOW_PROMISE and np.median(np.abs(misses)) > _HOPELESS)
        ):
            break
        gains = weights[inner.size : -logs - 1, None] * (1 - hidden**2) * factor
        by_inner = (gains[:, None] * features).reshape(inner.size, -1)
        jacobian = np.vstack((by_inner, hidden * factor, features[:logs] * (1 if in_logs else total * factor), factor))
        normal, pull = jacobian @ jacobian.T, jacobian @ misses
        while damping < 1e6:
            try:
                tried = weights + cho_solve(
                    cho_factor(normal + damping * np.eye(len(pull)), check_finite=False), pull, check_finite=False
                )
                if (found := evaluate(tried))[0] @ found[0] < misses @ misses:
                    weights, state, damping = tried, found, damping / 3
                    break
            except np.linalg.LinAlgError:
                pass
            damping *= 4
    misses, hidden, total, factor = state
    if not (typical := float(np.median(np.abs(misses)))) < _HOPELESS:
        return None
    by_feature = weights[: inner.size].reshape(inner.shape).T @ (
        weights[inner.size : -logs - 1, None] * (1 - hidden**2) * factor
    )
    by_feature[:logs] += weights[-logs - 1 : -1, None] * (1 if in_logs else total * factor)
    by_feature = by_feature[:-1] / spreads
    slopes = by_feature[logs:]
    slopes[is_positive] += by_feature[:logs] / inputs[is_positive]
    return Slopes(slopes * (target if in_logs else scales), scales, typical)
