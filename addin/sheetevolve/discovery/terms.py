"""Libraries of simple terms with no constants to fit, valued on a sample of rows."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from sheetevolve.discovery.kernel import Symbol
from sheetevolve.discovery.tree import Tree, apply, number, variable
from sheetevolve.formulation.space import Floats, Wholes

_UFUNCS: dict[Symbol, Callable[..., Floats]] = {
    **{Symbol.ADD: np.add, Symbol.SUBTRACT: np.subtract, Symbol.MULTIPLY: np.multiply, Symbol.DIVIDE: np.divide},
    **{Symbol.SQRT: np.sqrt, Symbol.EXP: np.exp, Symbol.LN: np.log, Symbol.SIN: np.sin, Symbol.COS: np.cos},
    **{Symbol.POWER: np.power, Symbol.TANH: np.tanh},
}
_WRAPPERS = (Symbol.SQRT, Symbol.EXP, Symbol.LN, Symbol.SIN, Symbol.COS, Symbol.TANH)
_SCALES = np.r_[np.geomspace(0.02, 2, 30, endpoint=False), np.arange(2, 20, 0.2)]
"""Of a typical argument. A wave needs even steps, or its phase would be lost."""


class Terms(NamedTuple):
    """Trees are built only for the few terms that get chosen."""

    values: Floats
    """(terms, rows)"""
    sizes: Floats
    tree: Callable[[int], Tree]

    def take(self, chosen: Wholes) -> "Terms":
        tree = self.tree
        return Terms(self.values[chosen], self.sizes[chosen], lambda i: tree(chosen[i]))

    def simplest(self, count: int) -> "Terms":
        return self.take(self.sizes.argsort(kind="stable")[:count])

    def distinct(self, up_to_scale: bool) -> "Terms":
        """Without errors, constants and repeats; the simplest of equals stays."""
        peaks = np.abs(self.values).max(axis=1, initial=0.0)
        sound = np.flatnonzero((peaks < 1e100) & (np.ptp(self.values, axis=1) > 1e-9 * peaks) & (peaks > 1e-100))
        sound = sound[self.sizes[sound].argsort(kind="stable")]
        marks = self.values[sound] @ np.random.default_rng(0).standard_normal(self.values.shape[1])
        marks = np.abs(marks) / peaks[sound] if up_to_scale else marks
        fraction, exponent = np.frexp(marks)
        return self.take(sound[np.sort(np.unique(np.ldexp(fraction.round(11), exponent), return_index=True)[1])])


def joined(parts: Sequence[Terms]) -> Terms:
    ends, makers = np.cumsum([len(part.sizes) for part in parts]), [part.tree for part in parts]

    def tree(i: int) -> Tree:
        part = int(ends.searchsorted(i, side="right"))
        return makers[part](i - ends[part - 1] if part else i)

    return Terms(np.vstack([part.values for part in parts]), np.concatenate([part.sizes for part in parts]), tree)


def product_of(powers: Sequence[tuple[Tree, float]]) -> Tree:
    factors = [
        base if exponent == 1 else apply(Symbol.POWER, base, number(exponent)) for base, exponent in powers if exponent
    ]
    return reduce(lambda a, b: apply(Symbol.MULTIPLY, a, b), factors) if factors else number(1)


class Library:
    def __init__(self, inputs: Floats, functions: frozenset[Symbol]) -> None:
        self._inputs, self._functions = inputs, functions
        self._none = Terms(inputs[:0], np.empty(0), variable)
        self._one, self._two = (self._constant(value) for value in (1.0, 2.0))

    def _constant(self, value: float) -> Terms:
        return Terms(np.full((1, self._inputs.shape[1]), value), np.ones(1), lambda _: number(value))

    def _wrap(self, symbol: Symbol, terms: Terms) -> Terms:
        if symbol not in self._functions:
            return self._none
        tree = terms.tree
        return Terms(
            _UFUNCS[symbol](terms.values),
            terms.sizes + (3 if symbol is Symbol.TANH else 2),
            lambda i: apply(symbol, tree(i)),
        )

    def _pair(self, symbol: Symbol, first: Terms, second: Terms) -> Terms:
        if symbol not in self._functions:
            return self._none
        values = _UFUNCS[symbol](first.values[:, None], second.values).reshape(-1, self._inputs.shape[1])
        count, left, right = len(second.sizes), first.tree, second.tree
        return Terms(
            values,
            (first.sizes[:, None] + second.sizes + 1).ravel(),
            lambda i: apply(symbol, left(i // count), right(i % count)),
        )

    def _wrapped(self, terms: Terms) -> Terms:
        return joined([self._wrap(symbol, terms) for symbol in _WRAPPERS])

    def powers(self, exponents: Sequence[Sequence[int]]) -> Terms:
        """A product of powers of the inputs for each row of exponents."""
        table = np.array(exponents, int).reshape(-1, len(self._inputs))
        values = np.ones((len(table), self._inputs.shape[1]))
        for column, powers in zip(self._inputs, table.T):
            distinct, places = np.unique(powers, return_inverse=True)
            values *= (column ** distinct[:, None].astype(float))[places]
        sizes = (2 * (table != 0) + (np.abs(table) > 1) + 0.1 * np.abs(table) + 0.2 * (table < 0)).sum(axis=1) - 1
        return Terms(values, sizes, lambda i: product_of([(variable(j), n) for j, n in enumerate(table[i].tolist())]))

    def monomials(self, count: int) -> Terms:
        """The simplest, with exponents from -3 to 3 and higher ones on a lone input."""
        allowed = [n for n in (1, -1, 2, -2, 3, -3) if n > 0 or Symbol.DIVIDE in self._functions]
        variables = len(self._inputs)

        def of_weight(weight: int, first: int) -> Iterator[dict[int, int]]:
            if not weight:
                yield {}
            for j, n in itertools.product(range(first, variables), allowed) if weight else ():
                if (cost := (2, 3, 5)[abs(n) - 1]) <= weight:
                    yield from ({j: n, **rest} for rest in of_weight(weight - cost, j + 1))

        rows = itertools.chain(
            ({j: n} for j in range(variables) for n in (4, 5, 6)), *(of_weight(weight, 0) for weight in range(2, 20))
        )
        return self.powers(
            [[row.get(j, 0) for j in range(variables)] for row in itertools.islice(rows, count + 3 * variables)]
        ).distinct(True)

    def enumerated(self, count: int) -> Terms:
        """Every expression of the inputs and 1, size by size, until there are enough."""
        variables = Terms(self._inputs, np.ones(len(self._inputs)), variable)
        found, three = variables, self._constant(3.0)
        for size in range(3, 16):

            def of_size(wanted: int, found: Terms = found) -> Terms:
                return found.take(np.flatnonzero(found.sizes == wanted))

            parts = [
                self._wrapped(of_size(size - 2)),
                *(self._pair(Symbol.POWER, of_size(size - 2), n) for n in (self._two, three)),
            ]
            parts += [self._pair(symbol, of_size(size - 2), self._one) for symbol in (Symbol.ADD, Symbol.SUBTRACT)]
            parts += [self._pair(symbol, self._one, of_size(size - 2)) for symbol in (Symbol.SUBTRACT, Symbol.DIVIDE)]
            for left in range(1, size - 1):
                first, second = of_size(left), of_size(size - 1 - left)
                symbols = [Symbol.SUBTRACT, Symbol.DIVIDE, *[Symbol.ADD, Symbol.MULTIPLY] * (2 * left < size)]
                parts += [
                    self._pair(symbol, first, second)
                    for symbol in symbols
                    if len(first.sizes) * len(second.sizes) < count
                ]
            found = joined([found, *parts]).distinct(False)
            if len(found.sizes) >= count / 2:
                break
        return found.simplest(count)

    def summands(self, count: int) -> Terms:
        """For y = a sum of a few terms."""
        monomials = self.monomials(count // 4)
        waves = self._wrapped(monomials.simplest(count // 40)).distinct(True)
        factors = waves.simplest(5 * len(self._inputs) + count // 2000)
        products = self._pair(Symbol.MULTIPLY, monomials.simplest(count // 3 // max(1, len(factors.sizes))), factors)
        beats = self._pair(Symbol.MULTIPLY, waves.simplest(count // 20 // max(1, len(factors.sizes))), factors)
        squares = self._pair(Symbol.POWER, waves.simplest(6 * len(self._inputs)), self._two)
        squares = joined(
            [
                squares,
                self._pair(Symbol.MULTIPLY, monomials.simplest(count // 20 // max(1, len(squares.sizes))), squares),
            ]
        )
        return joined([monomials, waves, products, beats, squares, self.enumerated(count // 3)]).distinct(True)

    def factors(self, count: int) -> Terms:
        """For y = a product of powers. Any monomial can be taken out of a factor, so u+v is covered by 1+u/v."""
        monomials = self.monomials(count // 12)
        few = monomials.simplest(count // 60)
        few = joined([few, self._pair(Symbol.MULTIPLY, self._two, few), self._pair(Symbol.DIVIDE, few, self._two)])
        waves = self._wrapped(few).distinct(True)
        simple = self._wrapped(monomials.simplest(2 * len(self._inputs))).distinct(True)
        mixed = self._pair(Symbol.MULTIPLY, monomials.simplest(count // 10 // max(1, len(simple.sizes))), simple)
        inner = joined([monomials, few, waves.simplest(count // 10), mixed])
        binomials = [self._pair(symbol, self._one, inner) for symbol in (Symbol.ADD, Symbol.SUBTRACT)]
        return joined([waves, *binomials, self.enumerated(count // 6)]).distinct(True)

    def scaled_waves(self, count: int) -> Terms:
        """Functions of c*u, for a fine grid of c. A fit then moves c from the grid to its true value."""
        most_arguments = count // (len(_SCALES) * len(_WRAPPERS))
        monomials = self.monomials(most_arguments).simplest(most_arguments)
        scales = (_SCALES / np.median(np.abs(monomials.values), axis=1, keepdims=True)).ravel()
        tree, sizes = monomials.tree, monomials.sizes.repeat(len(_SCALES)) + 3

        def scaled(sign: float) -> Terms:
            values = sign * scales[:, None] * monomials.values.repeat(len(_SCALES), axis=0)
            return Terms(
                values, sizes, lambda i: apply(Symbol.MULTIPLY, number(sign * scales[i]), tree(i // len(_SCALES)))
            )

        arguments = scaled(1)
        waves = (self._wrap(symbol, arguments) for symbol in (Symbol.EXP, Symbol.SIN, Symbol.COS, Symbol.TANH))
        return joined([*waves, self._wrap(Symbol.EXP, scaled(-1)), arguments]).distinct(False)

    def with_ones(self, terms: Terms) -> Terms:
        """Each term, one more than it, and one less."""
        return joined([terms, *(self._pair(symbol, terms, self._one) for symbol in (Symbol.ADD, Symbol.SUBTRACT))])
