"""Crossover and mutation for enumerated chromosomes, on whole populations."""

import numpy as np

from sheetevolve.formulation.space import Flags, Floats, Wholes
from sheetevolve.jit import jit


def one_point(mothers: Floats, fathers: Floats, crossed: Flags, rng: np.random.Generator) -> Floats:
    """The mother's genes up to a cut and the father's after it, in the rows that are `crossed`."""
    cuts = rng.integers(1, max(2, mothers.shape[1]), len(mothers))
    return np.where(crossed[:, None] & (np.arange(mothers.shape[1]) >= cuts[:, None]), fathers, mothers)


def partially_matched(mothers: Floats, fathers: Floats, crossed: Flags, rng: np.random.Generator) -> Floats:
    """PMX (Goldberg and Lingle, 1985): a stretch of the father, and the rest of the mother made to fit."""
    cuts = np.sort(rng.integers(0, mothers.shape[1] + 1, (len(mothers), 2)), axis=1)
    cuts[~crossed] = 0
    children = np.array(mothers, order="C")
    _match_stretches(children, np.array(fathers, order="C"), cuts)
    return children


@jit("void(f8[:, ::1], f8[:, ::1], i8[:, ::1])")
def _match_stretches(children: Floats, fathers: Floats, cuts: Wholes) -> None:
    place_of = np.empty(children.shape[1], np.int64)
    for row, child in enumerate(children):
        for i, gene in enumerate(child):
            place_of[int(gene)] = i
        first, end = cuts[row]
        for i in range(first, end):
            j = place_of[int(fathers[row, i])]
            child[i], child[j] = child[j], child[i]
            place_of[int(child[i])], place_of[int(child[j])] = i, j


def swap_genes(orders: Floats, rate: float, rng: np.random.Generator) -> None:
    """In place: each gene changes places with another, with probability `rate`."""
    chosen = rng.random(orders.shape) < rate
    for column in np.flatnonzero(chosen.any(axis=0)):
        rows = np.flatnonzero(chosen[:, column])
        partners = rng.integers(orders.shape[1], size=len(rows))
        orders[rows, column], orders[rows, partners] = orders[rows, partners], orders[rows, column]


def reverse_stretches(orders: Floats, rng: np.random.Generator) -> Floats:
    """Each order with one random stretch reversed."""
    first, last = np.sort(rng.integers(orders.shape[1], size=(2, len(orders), 1)), axis=0)
    places = np.arange(orders.shape[1])
    return np.take_along_axis(orders, np.where((places >= first) & (places <= last), first + last - places, places), 1)


def redraw_genes(genes: Floats, low: Floats, high: Floats, rate: float, rng: np.random.Generator) -> Floats:
    """Each whole gene is drawn afresh with probability `rate`."""
    fresh = np.floor(low + rng.random(genes.shape) * (high - low + 1))
    return np.where(rng.random(genes.shape) < rate, fresh, genes)
