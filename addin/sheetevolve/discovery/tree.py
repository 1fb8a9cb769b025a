"""A formula as a nested tree, for building, simplifying and printing; the kernel takes it flat."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from sheetevolve.discovery.functions import OPTIONAL
from sheetevolve.discovery.kernel import END, UNIT, Symbol, predict
from sheetevolve.errors import UserError
from sheetevolve.formulation.space import Floats

_SIGNS = {"+": "ADD", "-": "SUBTRACT", "*": "MULTIPLY", "/": "DIVIDE", "^": "POWER", "IF": "ABOVE"}
FUNCTIONS = {name: Symbol[_SIGNS.get(name, name)] for name in ("+", "-", "*", *OPTIONAL)}
_ROWS_AT_ONCE = 4096


class Tree(NamedTuple):
    symbol: Symbol
    children: tuple["Tree", ...] = ()
    value: float = 0.0
    """A constant's number, or an input's column."""

    def nodes(self) -> Iterator["Tree"]:
        """In postfix order."""
        for child in self.children:
            yield from child.nodes()
        yield self

    @property
    def size(self) -> int:
        return 1 + sum(child.size for child in self.children)

    def rounded(self, digits: int) -> "Tree":
        value = float(f"{self.value:.{digits}g}") if self.symbol is Symbol.CONSTANT else self.value
        return Tree(self.symbol, tuple(child.rounded(digits) for child in self.children), value)

    def of(self, inputs: Sequence["Tree"]) -> "Tree":
        """With a tree in place of each input."""
        if self.symbol is Symbol.INPUT:
            return inputs[int(self.value)]
        return self._replace(children=tuple(child.of(inputs) for child in self.children))

    def flat(self) -> Floats:
        return np.array([x.value if x.symbol is Symbol.CONSTANT else (x.symbol + x.value) * UNIT for x in self.nodes()])

    def __call__(self, inputs: Floats, /) -> Floats:
        """(variables, rows) to (rows,), with NaN where Excel would show an error."""
        flat, starts = self.flat()[None], range(0, inputs.shape[1], _ROWS_AT_ONCE)
        return np.concatenate([predict(flat, np.array(inputs[:, i : i + _ROWS_AT_ONCE], order="C"))[0] for i in starts])


def number(value: float) -> Tree:
    return Tree(Symbol.CONSTANT, (), float(value) if abs(value) < 1e300 else -1e300)


def variable(column: int) -> Tree:
    return Tree(Symbol.INPUT, (), column)


def apply(symbol: Symbol, *children: Tree) -> Tree:
    return Tree(Symbol.POWER, (*children, number(2))) if symbol is Symbol.SQUARE else Tree(symbol, children)


def weighted_sum(trees: Sequence[Tree], weights: Sequence[float]) -> Tree:
    terms = [apply(Symbol.MULTIPLY, number(weight), tree) for tree, weight in zip(trees, weights) if weight]
    return reduce(lambda a, b: apply(Symbol.ADD, a, b), terms) if terms else number(0)


def unflatten(row: Floats) -> Tree:
    stack: list[Tree] = []
    for token in row[row != END].tolist():
        code = int(token / UNIT) if token >= UNIT else 0
        if not code or code >= Symbol.INPUT:
            stack.append(variable(code - Symbol.INPUT) if code else number(token))
        else:
            arity = 2 if code <= Symbol.POWER else 1
            stack[-arity:] = [apply(Symbol(code), *stack[-arity:])]
    return stack[0]


def pack(trees: Sequence[Tree], width: int = 0) -> Floats:
    rows = np.full((len(trees), max([width, *(tree.size for tree in trees)])), END)
    for row, tree in zip(rows, trees):
        row[: tree.size] = tree.flat()
    return rows


def sizes(rows: Floats) -> Floats:
    return np.asarray((rows != END).sum(axis=1), float)


def read_functions(names: str | Sequence[str]) -> frozenset[Symbol]:
    """From text such as `+ - * / ^ sqrt`."""
    words = re.findall(r"[A-Za-z]+|[^\s,;]", names if isinstance(names, str) else " ".join(names))
    if not words or any(word.upper() not in FUNCTIONS for word in words):
        raise UserError(f'The functions are "{" ".join(words)}". Choose some of: {" ".join(FUNCTIONS)}')
    return frozenset(FUNCTIONS[word.upper()] for word in words)


def tokens(symbols: Iterable[Symbol]) -> Floats:
    return np.array([symbol * UNIT for symbol in sorted(symbols)])
