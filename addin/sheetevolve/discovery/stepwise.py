"""Builds a sum of terms one at a time, each a product of a few factors, as MARS does (Friedman, 1991).

After each new term, terms are exchanged for better ones while that helps.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from sheetevolve.discovery.factors import Factor, factors_of, near
from sheetevolve.discovery.kernel import Symbol, predict
from sheetevolve.discovery.tree import Tree, apply, pack
from sheetevolve.formulation.space import Floats

Term = tuple[int, ...]
"""The numbers of its factors, in order."""
_MOST_FACTORS, _MOST_EXCHANGES = 3, 8
_PRODUCT_PRICE = 4.0
_FEWEST_ROWS_OF_A_TERM = 5


class Stepwise:
    def __init__(self, inputs: Floats, target: Floats, functions: frozenset[Symbol]) -> None:
        self._inputs, self._target, self._functions = inputs, target, functions
        self._factors: dict[Factor, None] = {}
        self._values, self._prices = np.empty((0, len(target))), np.empty(0)
        self._offer(factors_of(inputs, functions))

    def _offer(self, factors: list[Factor]) -> None:
        if new := [x for x in dict.fromkeys(factors) if x not in self._factors]:
            self._factors.update(dict.fromkeys(new))
            values = np.nan_to_num(predict(pack([x.tree for x in new]), self._inputs))
            values /= np.abs(values).max(axis=1, keepdims=True) + 1e-300
            self._values = np.vstack((self._values, values))
            self._prices = np.append(self._prices, [x.price for x in new])

    def path(self, most_terms: int) -> Iterator[list[Tree]]:
        """The best sum of one term, of two, and so on. The constant is not among them."""
        terms: list[Term] = []
        for _ in range(most_terms):
            if not self._move(terms, must_add=True):
                return
            for _ in range(_MOST_EXCHANGES):
                if not self._move(terms, must_add=False):
                    break
            factors = [*self._factors]
            yield [
                reduce(lambda a, b: apply(Symbol.MULTIPLY, a, b), (factors[i].tree for i in x))
                for x in sorted(terms, key=self._order)
            ]

    def _order(self, term: Term) -> tuple[int, Term]:
        return len(term), term

    def _price(self, term: Term) -> float:
        return float(self._prices[list(term)].sum() + _PRODUCT_PRICE * (len(term) - 1))

    def _move(self, terms: list[Term], must_add: bool) -> bool:
        """Every candidate is a part of some term times any factor, and all are scored at once."""
        values, target, rows = self._values, self._target, len(self._target)
        parts = {(), *((i,) for x in terms for i in x), *(x[:i] + x[i + 1 :] for x in terms for i in range(len(x)))}
        parents = sorted(parts | {x for x in terms if len(x) < _MOST_FACTORS})
        bases = np.array([values[list(x)].prod(axis=0) for x in parents])
        basis, triangle = np.linalg.qr(np.array([np.ones(rows), *(values[list(x)].prod(axis=0) for x in terms)]).T)
        residual = target - basis @ (basis.T @ target)
        error = residual @ residual
        if error < 1e-22 * rows * target.var() and must_add:
            return False
        # (parents, directions, factors)
        dots = ((bases[:, None] * np.vstack((basis.T, residual))).reshape(-1, rows) @ values.T).reshape(
            len(parents), -1, len(values)
        )
        lengths = np.square(bases) @ np.square(values).T
        pull, room = dots[:, -1:], (lengths - np.square(dots[:, :-1]).sum(axis=1))[:, None]
        if must_add:
            freed, leaving = np.zeros((1, 1)), np.zeros(1)
        else:  # the direction that only each term provides comes free when that term leaves
            own = np.linalg.inv(triangle)[1:]
            own /= np.linalg.norm(own, axis=1, keepdims=True)
            freed, along = (own @ (basis.T @ target))[:, None], own @ dots[:, :-1]
            pull, room, leaving = pull + freed * along, room + np.square(along), np.array([*map(self._price, terms)])
        errors = np.maximum(error + np.square(freed) - np.square(pull) / room, 1e-13 * (error + np.square(freed)))
        prices = (
            np.array([self._price(x) + _PRODUCT_PRICE for x in parents])[:, None, None]
            + self._prices
            - leaving[:, None]
        )
        scores = rows * np.log(errors / (error + 1e-300)) + prices
        support = (bases != 0).astype(np.float32) @ (values != 0).T.astype(np.float32)
        is_rare = (support < _FEWEST_ROWS_OF_A_TERM) & (np.array([*map(len, parents)])[:, None] + self._prices > 0)
        scores[~(room > 1e-8 * lengths[:, None]) | is_rare[:, None] | np.isnan(scores)] = np.inf
        parent, place, factor = map(int, np.unravel_index(scores.argmin(), scores.shape))
        term = tuple(sorted((*parents[parent], factor)))
        if not scores[parent, place, factor] < (np.inf if must_add else -0.01) or term in terms:
            return False
        terms[len(terms) if must_add else place : None if must_add else place + 1] = [term]
        self._offer(near([*self._factors][factor], self._inputs, self._functions))
        return True
