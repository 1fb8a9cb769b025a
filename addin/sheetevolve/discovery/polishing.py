"""Makes a good formula plain: prunes what adds nothing, and rounds its constants."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from sheetevolve.discovery.judge import Candidate, Judge, Sample
from sheetevolve.discovery.kernel import UNIT, Symbol, fit
from sheetevolve.discovery.tree import Tree, apply, number, unflatten
from sheetevolve.formulation.space import Floats

_ROUNDING_ROWS, _MOST_ROUNDS, _MANY_CONSTANTS = 1500, 3, 12


def _smaller(tree: Tree, inputs: Floats) -> Iterator[Tree]:
    """Each way to replace one subtree by its mean, or by one of its children."""
    if tree.symbol is not Symbol.CONSTANT:
        yield number(float(np.nan_to_num(tree(inputs).mean())))
    yield from (child for child in tree.children if child.symbol is not Symbol.CONSTANT)
    if tree.symbol is Symbol.SQRT and tree.children[0].symbol is Symbol.POWER:
        base, exponent = tree.children[0].children  # SQRT(u^2) is u or -u, where u keeps its sign
        root = apply(Symbol.POWER, base, number(exponent.value / 2))
        yield from (root, apply(Symbol.MULTIPLY, number(-1), root))
    for i, child in enumerate(tree.children):
        for other in _smaller(child, inputs):
            yield tree._replace(children=(*tree.children[:i], other, *tree.children[i + 1 :]))


def prune(candidate: Candidate, judge: Judge, is_out_of_time: Callable[[], bool]) -> Candidate:
    inputs = judge.training.first(100).inputs
    while not is_out_of_time():
        trees = {judge.tidied(tree) for tree in _smaller(candidate.tree, inputs) if not is_out_of_time()}
        rivals = sorted(
            (judge.weigh(judge.fitted(tree, iterations=15)) for tree in sorted(trees) if not is_out_of_time()),
            key=lambda x: x.score,
        )
        better = (
            x
            for x in rivals
            if x.score < candidate.score - 0.1 and x.tree.size < candidate.tree.size and judge.admits(x)
        )
        if (found := next(better, None)) is None:
            break
        candidate = found
    return candidate


def _roundings(value: float) -> Iterator[float]:
    """Plainest first."""
    yield from dict.fromkeys(
        [0.0, math.copysign(1, value), float(round(value)), *(float(f"{value:.{n}g}") for n in range(1, 16))]
    )


def round_constants(tree: Tree, judge: Judge, tidy: Callable[[Tree], Tree]) -> Tree:
    """To the digits that the judge's rows support. Tidying can make new constants, which are rounded in turn."""
    tree = _with_plain_thresholds(tree, judge.training)
    rows, error = len(judge.training.target), judge.training.error(tree)
    shown = judge.training.first(_ROUNDING_ROWS)
    if error <= judge.floor:
        allowed = min(judge.floor, 1e3 * error + judge.floor * 1e-5)
    else:  # the formula may move by about the standard error of one constant
        shown, allowed = shown._replace(target=tree(shown.inputs)), error / rows
    for _ in range(_MOST_ROUNDS):
        rounded = _rounded(tree, shown, allowed)
        tree = tidy(rounded)
        if {abs(x.value) for x in tree.nodes()} <= {1.0, *(abs(x.value) for x in rounded.nodes())}:
            return tree
    return rounded


def _with_plain_thresholds(tree: Tree, sample: Sample) -> Tree:
    """No fit moves a threshold, and it may lie anywhere between two rows."""
    row, limit = tree.flat(), sample.error(tree) * (1 + 1 / len(sample.target))
    for place in np.flatnonzero((row[:-1] < UNIT) & (row[1:] == Symbol.ABOVE * UNIT)).tolist():
        for value in [*_roundings(row[place]), row[place]]:
            row[place] = value
            if sample.error(unflatten(row)) <= limit:
                break
    return unflatten(row)


def _rounded(tree: Tree, sample: Sample, allowed: float) -> Tree:
    """One constant at a time, the others being refitted."""
    row = tree.flat()
    places, held = np.flatnonzero(row < UNIT).tolist(), np.isin(row, (0, 1))
    iterations = 15 if len(places) < _MANY_CONSTANTS else 2
    for digits in range(18):
        for place in (place for place in places if not held[place]):
            options = list(_roundings(row[place]))
            trial, holding = row.copy(), held.copy()
            trial[place], holding[place] = options[min(digits, len(options) - 1)], True
            if fit(trial[None], holding, *sample, iterations, False)[0, 0] <= allowed:
                row, held = trial, holding
    return unflatten(row)
