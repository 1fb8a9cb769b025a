"""Formulas for noisy tables: a straight line, and sums of a few terms, chosen by cross-validation.

Each fold repeats the whole choice of terms, so a term that only fits noise shows as a loss.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sheetevolve.discovery.judge import Sample
from sheetevolve.discovery.kernel import Symbol, predict
from sheetevolve.discovery.stepwise import Stepwise
from sheetevolve.discovery.tree import Tree, apply, number, pack, variable
from sheetevolve.formulation.space import Flags, Floats

MOST_TERMS = 12
"""With the constant."""
_MOST_ROWS, _MOST_VALUES = 3000, 30_000
"""That the choice of terms sees: rows, and rows times inputs."""
_FOLDS, _FOLDS_FOR_MANY_ROWS, _MANY_ROWS = 5, 3, 1500
_LONGEST_LINE, _MOST_RULES = 100, 5
_MARGIN = 0.5
"""Standard errors by which a formula must beat the line."""
_AS_GOOD = 1.004
_FAR_FROM_ZERO = 4.0
"""An input is centred if its smallest size is so many times its range."""


class Regression(NamedTuple):
    terms: tuple[Tree, ...]
    weights: Floats
    """The constant's is last."""
    is_exponent: bool

    @classmethod
    def fitted(cls, terms: Sequence[Tree], sample: Sample, is_exponent: bool = False) -> "Regression":
        """With `is_exponent`, the target is EXP of the sum."""
        columns = np.array([*(term(sample.inputs) for term in terms), np.ones(len(sample.target))])
        scales = np.abs(columns).max(axis=1) + 1e-300
        columns, target = (columns / scales[:, None]).T, sample.target
        weights = np.linalg.lstsq(columns, np.log(target) if is_exponent else target, rcond=1e-12)[0]
        for _ in range(3 * is_exponent):  # Gauss-Newton, from errors in the logarithm to errors in the target
            level = np.exp(columns @ weights)
            tried = weights + np.linalg.lstsq(columns * level[:, None], target - level, rcond=1e-12)[0]
            weights = (
                tried
                if np.square(target - np.exp(columns @ tried)).sum() < np.square(target - level).sum()
                else weights
            )
        weights[np.abs(weights) < 1e-13 * np.abs(weights).max()] = 0.0  # only rounding error
        return cls(tuple(terms), weights / scales, is_exponent)

    def __call__(self, inputs: Floats) -> Floats:
        total = (
            self.weights[:-1] @ predict(pack(self.terms), inputs) + self.weights[-1]
            if self.terms
            else np.full(inputs.shape[1], self.weights[-1])
        )
        return np.exp(total) if self.is_exponent else total

    @property
    def tree(self) -> Tree:
        total = number(self.weights[-1])
        for term, weight in zip(self.terms, self.weights.tolist()):
            total = apply(Symbol.ADD, total, apply(Symbol.MULTIPLY, number(weight), term))
        return apply(Symbol.EXP, total) if self.is_exponent else total


class Regressions(NamedTuple):
    line: Regression
    best: Regression
    validated: float
    """The best one's mean squared error, on rows that its choice of terms did not see."""
    others: list[tuple[Regression, float]]


def centres_of(inputs: Floats) -> Floats:
    """A round number amid each input that lies far from 0, such as 2010 for years; and 0 for the others."""
    ranges = np.ptp(inputs, axis=1)
    units = 10 ** np.floor(np.log10(np.where(ranges > 0, ranges, 1.0)))
    centres = [float(f"{x:.12g}") for x in (np.median(inputs, axis=1) / units).round() * units]
    return np.where(np.abs(inputs).min(axis=1) > _FAR_FROM_ZERO * ranges, centres, 0.0)


def straight_line(sample: Sample, in_line: Flags, is_exponent: bool = False) -> Regression:
    return Regression.fitted([*map(variable, np.flatnonzero(in_line).tolist())], sample, is_exponent)


def exact_rules(sample: Sample, functions: frozenset[Symbol], floor: float) -> list[Tree]:
    """A tariff or a pass mark is a few thresholds and kinks with no noise. Any row may be the one that places them."""
    sample = sample.first(min(_MOST_ROWS, _MOST_VALUES // len(sample.inputs)))
    path = Stepwise(*sample, functions).path(min(_MOST_RULES, len(sample.target) // 8))
    return [x.tree for x in (Regression.fitted(terms, sample) for terms in path) if sample.error(x.tree) <= floor]


def regressions(
    sample: Sample, in_line: Flags, functions: frozenset[Symbol], is_out_of_time: Callable[[], bool]
) -> Regressions:
    """`in_line` tells the inputs that a straight line needs. The rows must be in random order."""
    sample = sample.first(min(_MOST_ROWS, max(300, _MOST_VALUES // len(sample.inputs))))
    inputs, target = sample
    forms = [False, True] if Symbol.EXP in functions and (target > 0).all() else [False]

    def family(rows: Flags) -> Iterator[tuple[tuple[bool, int], Regression]]:
        """By whether it is an exponent, and its number of terms. A line counts as 0."""
        own = Sample(np.array(inputs[:, rows], order="C"), target[rows])
        for is_exponent in forms:
            yield (is_exponent, 0), straight_line(own, in_line, is_exponent)
            stepwise = Stepwise(own.inputs, np.log(own.target) if is_exponent else own.target, functions)
            for terms in stepwise.path(min(MOST_TERMS - 1, len(own.target) // 4)):
                yield (is_exponent, len(terms)), Regression.fitted(terms, own, is_exponent)

    whole = dict(family(np.ones(len(target), bool)))
    folds = _FOLDS if len(target) < _MANY_ROWS else _FOLDS_FOR_MANY_ROWS
    misses: dict[tuple[bool, int], list[Floats]] = {key: [] for key in whole}
    for fold in range(folds):
        left_out = np.arange(len(target)) % folds == fold
        found, unseen = dict(family(~left_out)), np.array(inputs[:, left_out], order="C")
        for is_exponent, count in whole:  # a fold that fits exactly ends with fewer terms
            regression = found[max(key for key in found if key <= (is_exponent, count))]
            misses[is_exponent, count].append(
                np.nan_to_num(np.square(regression(unseen) - target[left_out]), nan=1e200, posinf=1e200)
            )
        if is_out_of_time():
            break
    squares = {key: np.concatenate(parts) for key, parts in misses.items()}
    errors = {key: float(x.mean()) for key, x in squares.items()}
    line = False, 0
    eligible = [key for key in whole if len(whole[key].terms) <= _LONGEST_LINE] or [line]
    least = min(map(errors.__getitem__, eligible))
    best = min((key for key in eligible if errors[key] <= least * _AS_GOOD), key=lambda key: whole[key].tree.size)
    gains = squares[line] - squares[best]
    if line in eligible and not gains.mean() > _MARGIN * gains.std() / np.sqrt(len(gains)):
        best = line
    return Regressions(whole[line], whole[best], errors[best], [(whole[key], errors[key]) for key in whole if key[1]])
