"""Starting points from sparse least squares: sums of terms, products of powers, and ratios of sums."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from sheetevolve.discovery.kernel import Symbol
from sheetevolve.discovery.sparse import backward, coefficients, forward
from sheetevolve.discovery.terms import Library, Terms, joined, product_of
from sheetevolve.discovery.tree import Tree, apply, number, variable, weighted_sum
from sheetevolve.formulation.space import Floats

_LIBRARY_ROWS, _POLYNOMIAL_ROWS = 72, 400
_MOST_TERMS = 12


def proposals(inputs: Floats, target: Floats, functions: frozenset[Symbol]) -> Iterator[list[Tree]]:
    """In rounds, the cheap and the simple first."""
    x, y = inputs[:, :_LIBRARY_ROWS], target[:_LIBRARY_ROWS]
    library = Library(x, functions)
    polynomials = Library(inputs[:, :_POLYNOMIAL_ROWS], functions)
    yield [*_products(library, x, y, 60, ())]
    small = library.summands(3000)
    yield [
        *_polynomials(polynomials, len(inputs), target[:_POLYNOMIAL_ROWS], functions),
        *_sums(small, (1000, 60, 30, 20, 10, 10, 10), [(y, variable(0))]),
        *_products(library, x, y, 3000, (300, 40, 10)),
    ]
    views = [*_views(y, functions)]
    yield [*_sums(small, (300, 40, 20, 10, 10), views), *_ratios(library.monomials(800), y)]
    waves = library.scaled_waves(min(80_000, 9000 * len(inputs) ** 2))
    yield [
        *_sums(joined([library.monomials(100), waves]), (10, 10, 4), [(y, variable(0))]),
        *_products(library, x, y, 60, (20, 6), library.with_ones(waves.simplest(15_000))),
    ]
    for view, inverse in _angles(y, functions):
        found = *_products(library, x, view, 3000, (100, 20, 10)), *_sums(small, (100, 20, 10), [(view, variable(0))])
        yield [inverse.of([tree]) for tree in found]
    yield [*_products(library, x, y, 60_000, (60, 20, 5))]
    large = library.summands(60_000)
    yield [*_sums(large, (60, 20, 10, 5), [(y, variable(0))])]
    yield [*_sums(large, (16, 8, 4), views)]


def _angles(target: Floats, functions: frozenset[Symbol]) -> Iterator[tuple[Floats, Tree]]:
    """As `_views`, for a target that lies where an inverse function of angles, or TANH, would put it."""
    low, high = target.min(), target.max()
    for symbol, function, least, most in (
        (Symbol.ASIN, np.sin, -math.pi / 2, math.pi / 2),
        (Symbol.ATAN, np.tan, -math.pi / 2, math.pi / 2),
        (Symbol.ACOS, np.cos, 0.0, math.pi),
        (Symbol.TANH, np.arctanh, -1.0, 1.0),
    ):
        if symbol in functions and least < low and high < most:
            yield function(target), apply(symbol, variable(0))


def _views(target: Floats, functions: frozenset[Symbol]) -> Iterator[tuple[Floats, Tree]]:
    """Functions of y that may be a sum where y is not, each with its inverse, in which input 0 stands for that sum."""
    if (target > 0).all() and Symbol.SQRT in functions:
        yield target**2, apply(Symbol.SQRT, variable(0))
        yield target**-2, apply(Symbol.DIVIDE, number(1), apply(Symbol.SQRT, variable(0)))
    if (target > 0).all() or (target < 0).all():
        yield 1 / target, apply(Symbol.DIVIDE, number(1), variable(0))


def _polynomials(library: Library, variables: int, target: Floats, functions: frozenset[Symbol]) -> Iterator[Tree]:
    """Powers of one input at a time, and all products up to a degree, thinned from the top."""
    room = min(len(target) * 3 // 4, 90)
    families = [
        [np.eye(variables, dtype=int)[j] * n for j in range(variables) for n in range(1, top + 1)]
        for top in (1, 3, 5)
        if variables * top < room
    ]
    degrees = [degree for degree in range(2, 13) if math.comb(variables + degree, degree) <= room]
    for degree in {*degrees[:2], *degrees[-1:]}:
        products = (
            x for n in range(1, degree + 1) for x in itertools.combinations_with_replacement(range(variables), n)
        )
        families.append([np.bincount(product, minlength=variables) for product in products])
    for family, (view, inverse) in itertools.product(families, [(target, variable(0)), *_views(target, functions)]):
        terms = library.powers([[0] * variables, *(row.tolist() for row in family)])
        largest = np.abs(terms.values).max(axis=1)
        terms = terms.take(np.flatnonzero((largest < 1e100) & (largest > 1e-150)))  # their squares must be numbers
        for kept in backward(terms.values, view, _MOST_TERMS):
            yield inverse.of([weighted_sum([*map(terms.tree, kept)], coefficients(terms.values[kept], view).tolist())])


def _evening(target: Floats) -> Floats:
    """Row weights under which a few huge values do not decide alone."""
    return np.reciprocal(np.abs(target) + float(3 * np.median(np.abs(target)) + 1e-9 * np.abs(target).max()))


def _sums(terms: Terms, widths: tuple[int, ...], views: Sequence[tuple[Floats, Tree]]) -> Iterator[Tree]:
    for view, inverse in views:
        weights = _evening(view)
        columns = terms.values * weights
        for chosen in forward(columns, terms.sizes, weights[None], view * weights, widths):
            found = coefficients(np.vstack((columns[list(chosen)], weights)), view * weights)
            yield inverse.of([weighted_sum([*map(terms.tree, chosen), number(1)], found.tolist())])


def _ratios(terms: Terms, target: Floats) -> Iterator[Tree]:
    """y = P / (1 + Q) is linear once written y = P - y Q."""
    count, weights = len(terms.sizes), _evening(target)
    columns = np.vstack((terms.values, -terms.values * target)) * weights
    for chosen in forward(columns, np.tile(terms.sizes, 2), weights[None], target * weights, (500, 200, 50, 20, 10)):
        *found, intercept = coefficients(np.vstack((columns[list(chosen)], weights)), target * weights).tolist()
        above, below = (
            [(terms.tree(j % count), c) for j, c in zip(chosen, found) if j // count == side] for side in (0, 1)
        )
        sums = (weighted_sum(*zip(*part, (number(1), last))) for part, last in ((above, intercept), (below, 1.0)))
        yield apply(Symbol.DIVIDE, *sums)


def _products(
    library: Library, inputs: Floats, target: Floats, count: int, widths: tuple[int, ...], factors: Terms | None = None
) -> Iterator[Tree]:
    """ln|y| is linear in the logarithms of the factors, and in whatever stands in an exponent."""
    if not target.all():
        return
    usable = np.flatnonzero(inputs.all(axis=1))
    base, view = np.vstack((np.ones(len(target)), np.log(np.abs(inputs[usable])))), np.log(np.abs(target))
    factors, exponents = (
        factors or library.factors(count),
        joined([library.monomials(count // 5), library.summands(count // 10)]),
    )
    factors = factors.take(np.flatnonzero(factors.values.all(axis=1)))
    split = len(factors.sizes)
    columns = np.vstack((np.log(np.abs(factors.values)), exponents.values))
    for chosen in [(), *forward(columns, np.concatenate((factors.sizes, exponents.sizes + 2)), base, view, widths)]:
        found = coefficients(np.vstack((base, columns[list(chosen)])), view).tolist()
        bases = [(variable(j), inputs[j], n) for j, n in zip(usable.tolist(), found[1:])]
        bases += [(factors.tree(j), factors.values[j], n) for j, n in zip(chosen, found[len(base) :]) if j < split]
        raised = [(exponents.tree(j - split), c) for j, c in zip(chosen, found[len(base) :]) if j >= split]
        for nearness in (0.02, 0.25):
            powers = [_power(tree, values, n, nearness) for tree, values, n in bases]
            shape = product_of(powers + ([(apply(Symbol.EXP, weighted_sum(*zip(*raised))), 1.0)] if raised else []))
            scale = np.median(target / shape(inputs))
            if np.isfinite(scale):
                yield apply(Symbol.MULTIPLY, number(scale), shape)


def _power(base: Tree, values: Floats, exponent: float, nearness: float) -> tuple[Tree, float]:
    if (values < 0).all():
        base, values = apply(Symbol.MULTIPLY, number(-1), base), -values
    if (values < 0).any():
        return base, float(round(exponent))
    half = round(exponent * 2) / 2
    return base, half if abs(exponent - half) <= nearness else exponent
