"""Tidies a regression's formula without multiplying it out, and writes its centred inputs as (year-2010)."""

import math
from collections import Counter

from sheetevolve.discovery.kernel import Symbol
from sheetevolve.discovery.tree import Tree, apply, number, variable
from sheetevolve.formulation.space import Floats

_ZERO, _ONE = number(0), number(1)


def _split(tree: Tree) -> tuple[float, list[Tree], list[Tree]]:
    """A product as its constant, and its factors above and below the line."""
    if tree.symbol is Symbol.CONSTANT:
        return tree.value, [], []
    if tree.symbol is Symbol.MULTIPLY:
        (a, above, below), (b, more, less) = map(_split, tree.children)
        return a * b, above + more, below + less
    if tree.symbol is Symbol.DIVIDE and tree.children[1].symbol is not Symbol.CONSTANT:
        a, above, below = _split(tree.children[0])
        return a, above, [*below, tree.children[1]]
    return 1.0, [tree], []


def _terms(tree: Tree, sign: float = 1.0) -> list[tuple[float, list[Tree], list[Tree]]]:
    if tree.symbol in (Symbol.ADD, Symbol.SUBTRACT):
        return _terms(tree.children[0], sign) + _terms(tree.children[1], sign if tree.symbol is Symbol.ADD else -sign)
    weight, above, below = _split(tree)
    return [(sign * weight, above, below)]


def tidied_sum(tree: Tree) -> Tree:
    """Terms keep their order. Those with a weight of 0 go, and a negative one is subtracted."""
    if tree.symbol is Symbol.EXP:
        exponent = tidied_sum(tree.children[0])
        return number(math.exp(exponent.value)) if exponent.symbol is Symbol.CONSTANT else apply(Symbol.EXP, exponent)
    total = _ZERO
    for weight, above, below in (term for term in _terms(tree) if term[0]):
        product = number(weight if total == _ZERO else abs(weight))
        powers = Counter(above)
        powers.subtract(below)
        for base, n in sorted((item for item in powers.items() if item[1]), key=lambda item: item[1] < 0):
            factor = base if abs(n) == 1 else apply(Symbol.POWER, base, number(abs(n)))
            is_first = product == _ONE and n > 0
            product = factor if is_first else apply(Symbol.MULTIPLY if n > 0 else Symbol.DIVIDE, product, factor)
        total = product if total == _ZERO else apply(Symbol.ADD if weight > 0 else Symbol.SUBTRACT, total, product)
    return total


def uncentred(tree: Tree, centres: Floats) -> Tree:
    """From a formula of the inputs less their centres, to one of the inputs. A knot takes the centre into itself."""
    symbols = [child.symbol for child in tree.children]
    if tree.symbol in (Symbol.SUBTRACT, Symbol.ABOVE) and set(symbols) == {Symbol.INPUT, Symbol.CONSTANT}:
        centre = centres[int(tree.children[symbols.index(Symbol.INPUT)].value)]
        moved = (
            number(float(f"{x.value + centre:.14g}")) if centre and x.symbol is Symbol.CONSTANT else x
            for x in tree.children
        )
        return tree._replace(children=tuple(moved))
    if tree.symbol is Symbol.INPUT and (centre := centres[int(tree.value)]):
        return apply(Symbol.SUBTRACT if centre > 0 else Symbol.ADD, variable(int(tree.value)), number(abs(centre)))
    return tree._replace(children=tuple(uncentred(child, centres) for child in tree.children))
