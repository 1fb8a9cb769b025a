"""Fits candidate formulas on the training rows, and judges them by cross-validation."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from sheetevolve.discovery.algebra import simplify
from sheetevolve.discovery.kernel import UNIT, Symbol, fit, predict
from sheetevolve.discovery.tree import Tree, unflatten
from sheetevolve.formulation.space import Flags, Floats, Wholes

EXACT = 1e-21
"""A mean squared error below this share of the target's mean square is rounding."""
_SIZE_PRICE, _POLE_PRICE = 3.0, 40.0
_PROBES = 2000
_OPTIMISM = 1.5
"""For each unit of complexity, a formula's error is taken to be this many rows' worth larger than it looks."""
_LAST_DIGIT, _FEW_CONSTANTS = 1e-6, 4
_PROMISING = 1e6
"""A quick fit that comes within so many times the exact error may well become exact with a full one."""
_QUICK_ITERATIONS, _MOST_SIMPLIFIED = 12, 10
_MOST_CHECKED = 20_000
"""Rows on which a candidate must not fail."""
_MOST_ROWS_THAT_COUNT = 400
"""With more, a tiny gain would pay for any number of nodes."""


class Sample(NamedTuple):
    inputs: Floats
    """(variables, rows)"""
    target: Floats

    def first(self, rows: int) -> "Sample":
        return Sample(np.array(self.inputs[:, :rows], order="C"), self.target[:rows].copy())

    def error(self, tree: Tree) -> float:
        """The mean square; infinite if a row fails."""
        error = float(np.square(tree(self.inputs) - self.target).mean())
        return error if error == error else math.inf


class Candidate(NamedTuple):
    tree: Tree
    training: float
    validated: float
    """Mean squared errors. For the second, each row is predicted by constants that were fitted without it."""
    score: float
    """Lower is better."""

    def cautious_error(self, rows: int) -> float:
        """Cross-validation does not see that the shape was chosen on the same rows. This allows for that."""
        return self.validated * math.exp(_OPTIMISM * _complexity(self.tree) / rows)


class Judge:
    """Keeps the best formula of each size.

    The score is n ln(cross-validated error), plus a price for each node and constant, as in the Bayesian
    information criterion: a larger formula must earn its size. The held-out rows only bear out an exact fit.
    """

    def __init__(self, training: Sample, held_out: Sample, everything: Floats, functions: frozenset[Symbol]) -> None:
        self.training, self.held_out, self.functions = training, held_out, functions
        self.floor = EXACT * float(training.target.var()) + 1e-29 * float(np.square(training.target).mean())
        self.by_size: dict[int, Candidate] = {}
        rng, low, high = np.random.default_rng(0), everything.min(axis=1), everything.max(axis=1)
        shares = np.clip(rng.uniform(-0.1, 1.1, (len(low), _PROBES)), 0, 1)
        self._probes = np.hstack((everything[:, :_PROBES], low[:, None] + shares * (high - low)[:, None]))
        self._wider = low[:, None] + rng.uniform(-1, 2, (len(low), _PROBES)) * (high - low)[:, None]
        self._everything = everything[:, :_MOST_CHECKED]

    def fitted(self, tree: Tree, held: Flags | None = None, iterations: int = 40) -> Tree:
        row = tree.flat()[None]
        fit(row, np.zeros(row.size, bool) if held is None else held, *self.training, iterations, False)
        return unflatten(row[0])

    def tidied(self, tree: Tree) -> Tree:
        return simplify(tree, self.functions)

    def weigh(self, tree: Tree) -> Candidate:
        training = self.training.error(tree)
        validated = _left_out_error(tree, self.training) if self.floor < training < math.inf else training
        misfit = min(len(self.training.target), _MOST_ROWS_THAT_COUNT) * math.log(validated + self.floor)
        return Candidate(tree, training, validated, misfit + _SIZE_PRICE * _complexity(tree))

    def is_exact(self, candidate: Candidate) -> bool:
        return candidate.training <= self.floor and self.held_out.error(candidate.tree) <= self.floor

    def consider(self, tree: Tree, refit: bool = True) -> None:
        candidate = self.weigh(self.tidied(self.fitted(self.tidied(tree))) if refit else tree)
        if refit and self.is_exact(candidate):
            # A factor of 0.9999999999999997 would count as a constant, and let rounding pick the winner.
            plain = self.weigh(self.tidied(candidate.tree.rounded(11)))
            candidate = plain if self.is_exact(plain) and plain.score < candidate.score else candidate
        if self.is_exact(candidate):
            # Of two ways to write one law, (1-x^3)/(1-x) is the worse: it fails where x^2+x+1 does not.
            poles = sum(_has_pole(candidate.tree, probes) for probes in (self._probes, self._wider))
            candidate = candidate._replace(score=candidate.score + poles * _POLE_PRICE)
        rival = self.by_size.get(candidate.tree.size)
        if candidate.score < (rival.score if rival else math.inf) and self.admits(candidate):
            self.by_size[candidate.tree.size] = candidate

    def admits(self, candidate: Candidate) -> bool:
        """Only an exact fit may have a pole, or fail, anywhere within the inputs' ranges."""
        tree = candidate.tree
        allowed = self.functions | {Symbol.CONSTANT, Symbol.INPUT, Symbol.ADD, Symbol.SUBTRACT, Symbol.MULTIPLY}
        if any(node.symbol not in allowed for node in tree.nodes()) or tree.size > 250:
            return False
        if not self.is_exact(candidate) and Symbol.SAFE_DIVIDE not in self.functions and _has_pole(tree, self._probes):
            return False
        return not np.isnan(tree(self._everything)).any()

    def consider_all(self, trees: Iterable[Tree], is_out_of_time: Callable[[], bool] = lambda: False) -> None:
        """Simplifying is slow, so each tree is first fitted as it stands, and only the promising ones go on."""
        fitted = [self.weigh(self.fitted(tree, iterations=_QUICK_ITERATIONS)) for tree in dict.fromkeys(trees)]
        exact = sorted((x for x in fitted if x.training <= _PROMISING * self.floor), key=lambda x: x.tree.size)
        for rank, candidate in enumerate([*exact, *sorted(set(fitted) - set(exact), key=_by_score)][:_MOST_SIMPLIFIED]):
            if rank == 0 or not is_out_of_time():
                self.consider(candidate.tree)

    def ranked(self) -> list[Candidate]:
        return sorted(self.by_size.values(), key=lambda candidate: candidate.score)

    @property
    def solved(self) -> bool:
        """A long series can come very near a law. The law itself has few constants, or fits to the last digit."""
        return any(
            self.is_exact(x)
            and (x.training <= _LAST_DIGIT * self.floor or len(_fitted_places(x.tree.flat())) <= _FEW_CONSTANTS)
            for x in self.by_size.values()
        )


def _complexity(tree: Tree) -> float:
    return sum(map(_weight, tree.nodes()))


def _by_score(candidate: Candidate) -> tuple[float, Tree]:
    return candidate.score, candidate.tree


def _fitted_places(row: Floats) -> Wholes:
    """Whole and half numbers belong to the shape."""
    return np.flatnonzero((row < UNIT) & (row * 2 % 1 != 0))


def _left_out_error(tree: Tree, sample: Sample) -> float:
    """Leave-one-out cross-validation, from each row's leverage on the constants (Allen's PRESS, 1974)."""
    row = tree.flat()
    places = _fitted_places(row)
    nudged = np.tile(row, (len(places) + 1, 1))
    nudged[np.arange(len(places)) + 1, places] *= 1 + 1e-6
    values = predict(nudged, sample.inputs)
    slopes = np.nan_to_num(values[1:] - values[0])
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
    try:
        leverage = (slopes * np.linalg.solve(slopes @ slopes.T + 1e-10 * np.eye(len(places)), slopes)).sum(axis=0)
    except np.linalg.LinAlgError:
        return math.inf
    error = float(np.square((sample.target - values[0]) / np.maximum(1 - leverage, 0.05)).mean())
    return error if error == error else math.inf


def _has_pole(tree: Tree, probes: Floats) -> bool:
    divisors = [node.children[-1] for node in tree.nodes() if node.symbol in (Symbol.DIVIDE, Symbol.LN)]
    return bool(np.isnan(tree(probes)).any() or any(_can_vanish(divisor, probes) for divisor in divisors))


def _can_vanish(tree: Tree, probes: Floats) -> bool:
    if tree.symbol in (Symbol.MULTIPLY, Symbol.DIVIDE, Symbol.POWER, Symbol.SQRT):
        factors = tree.children if tree.symbol is Symbol.MULTIPLY else tree.children[:1]
        return any(_can_vanish(factor, probes) for factor in factors)
    values = tree(probes)
    grazes = tree.symbol not in (Symbol.INPUT, Symbol.EXP) and np.abs(values).min() < 1e-3 * np.median(np.abs(values))
    return bool(values.min() <= 0 <= values.max() or grazes)


def _weight(node: Tree) -> float:
    """A fitted constant, a transcendental function or division by a sum can bend a formula more than + can."""
    if node.symbol is Symbol.CONSTANT:
        return 0.5 if node.value in (-1, 1, 2, 3, 4, 5, 6) else 2.0
    if node.symbol is Symbol.POWER and node.children[1].value * 2 % 1:
        return 4.0
    if node.symbol is Symbol.DIVIDE and any(
        x.symbol in (Symbol.ADD, Symbol.SUBTRACT) for x in node.children[1].nodes()
    ):
        return 4.0
    if Symbol.TANH <= node.symbol <= Symbol.ATAN or Symbol.MIN <= node.symbol <= Symbol.ABOVE:
        return 3.0
    return 2.5 if Symbol.SQRT <= node.symbol <= Symbol.ABS else 0.5 if node.symbol is Symbol.POWER else 1.0
