"""The one type for a linear expression."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

CANCELS = 2e-15
"""A sum below this share of its parts is rounding error, as 12.30 - 8.20 - 4.10 is, and counts as 0."""
_SAME_RATIO = 1e-13


@dataclass(frozen=True, slots=True)
class Linear:
    """A sum of variables times weights, and a constant."""

    terms: Mapping[int, float]
    """By the variable's number. No weight is 0."""
    constant: float = 0.0

    def __add__(self, other: "Linear | float") -> "Linear":
        return self._plus(other, 1.0)

    def __sub__(self, other: "Linear | float") -> "Linear":
        return self._plus(other, -1.0)

    def _plus(self, other: "Linear | float", sign: float) -> "Linear":
        if isinstance(other, Linear):
            return weighted_sum(((self, 1.0), (other, sign)))
        constant = self.constant + other * sign
        return Linear(self.terms, 0.0 if abs(constant) < CANCELS * abs(other) else constant)

    def __rsub__(self, other: float) -> "Linear":
        return -self + other

    def __mul__(self, factor: float) -> "Linear":
        if not factor:
            return ZERO
        return Linear({j: weight * factor for j, weight in self.terms.items()}, self.constant * factor)

    def __neg__(self) -> "Linear":
        return self * -1.0

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.constant))

    @property
    def varying(self) -> "Linear":
        """Without its constant."""
        return Linear(self.terms)

    @property
    def sole_variable(self) -> int | None:
        """If it is just one variable, with weight 1."""
        if len(self.terms) != 1 or self.constant:
            return None
        [(j, weight)] = self.terms.items()
        return j if weight == 1 else None

    def value(self, values: Sequence[float]) -> float:
        result = self.constant
        for j, weight in self.terms.items():
            result += weight * values[j]
        return result

    def multiple_of(self, other: "Linear") -> float:
        """The factor that turns the other into this, or 0 if there is none."""
        if not self.terms or self.terms.keys() != other.terms.keys():
            return 0.0
        pairs = [(weight, other.terms[j]) for j, weight in self.terms.items()]
        factor = pairs[0][0] / pairs[0][1]
        pairs.append((self.constant, other.constant))
        is_multiple = all(math.isclose(ours, factor * theirs, rel_tol=_SAME_RATIO) for ours, theirs in pairs)
        return factor if is_multiple else 0.0

    def substituted(self, replacements: Mapping[int, "Linear"]) -> "Linear":
        """The very same object, if it reads none of the replaced variables."""
        if replacements.keys().isdisjoint(self.terms):
            return self
        kept: dict[int, float] = {}
        parts = [(Linear(kept, self.constant), 1.0)]
        for j, weight in self.terms.items():
            if j in replacements:
                parts.append((replacements[j], weight))
            else:
                kept[j] = weight
        return weighted_sum(parts)


ZERO, ONE = Linear({}), Linear({}, 1.0)


def variable(number: int) -> Linear:
    return Linear({number: 1.0})


def as_linear(value: Linear | float) -> Linear:
    return value if isinstance(value, Linear) else Linear({}, value)


def total(parts: Iterable[Linear]) -> Linear:
    return weighted_sum((part, 1.0) for part in parts)


def weighted_sum(parts: Iterable[tuple[Linear, float]]) -> Linear:
    terms: dict[int, float] = {}
    sizes: dict[int, float] = {}  # only of the variables that several parts have
    constant = size = 0.0
    for part, factor in parts:
        if not factor:
            continue
        constant += part.constant * factor
        size += abs(part.constant * factor)
        for j, weight in part.terms.items():
            if j in terms:
                sizes[j] = sizes.get(j, abs(terms[j])) + abs(weight * factor)
                terms[j] += weight * factor
            else:
                terms[j] = weight * factor
    for j, parts_size in sizes.items():
        if abs(terms[j]) <= CANCELS * parts_size:
            del terms[j]
    return Linear(terms, 0.0 if abs(constant) < CANCELS * size else constant)
