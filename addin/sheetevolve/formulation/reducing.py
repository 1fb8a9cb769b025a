"""Applies reductions: small functions from one formulation to another. Each file of reductions/ declares one."""

import importlib
import pkgutil
from collections.abc import Callable, Set
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache

from sheetevolve.formulation.formulation import Formulation


class Stage(IntEnum):
    """Reductions are tried in this order. Those before BOUNDS help every solver, and are made once."""

    PERCENTILES = auto()
    SUMS = auto()
    ROWS = auto()
    PATTERNS = auto()
    RESOURCES = auto()
    RATIOS = auto()
    SHAPES = auto()
    BOUNDS = auto()
    PEAKS = auto()
    LISTS = auto()
    CHOICES = auto()
    KINKS = auto()
    TESTS = auto()
    BIG_M = auto()


@dataclass(frozen=True)
class Reduction:
    stage: Stage
    needs: Set[type]
    """It has work to do if the formulation has one of these kinds. From BOUNDS on: if the solver lacks it."""
    apply: Callable[[Formulation], Formulation]
    removes: Callable[[Formulation], bool] = lambda _: True
    """Whether it leaves none of those kinds."""


@cache
def reductions() -> list[Reduction]:
    package = importlib.import_module("sheetevolve.formulation.reductions")
    modules = (importlib.import_module(f"{package.__name__}.{x.name}") for x in pkgutil.iter_modules(package.__path__))
    return sorted((module.REDUCTION for module in modules), key=lambda reduction: reduction.stage)


def simplified(formulation: Formulation) -> Formulation:
    """As an expert would restate it by hand, whatever the solver."""
    for reduction in reductions():
        if reduction.stage < Stage.BOUNDS and not reduction.needs.isdisjoint(formulation.kinds):
            formulation = reduction.apply(formulation)
    return formulation


def can_reduce(formulation: Formulation, takes: Set[type]) -> bool:
    """A reduction makes only kinds that can be removed in their turn."""
    removing = [x for x in reductions() if x.stage > Stage.BOUNDS]
    return all(any(kind in x.needs and x.removes(formulation) for x in removing) for kind in formulation.kinds - takes)


def reduced(formulation: Formulation, takes: Set[type]) -> Formulation:
    """With only the kinds that a solver takes. `can_reduce` must hold."""
    stage = Stage.BOUNDS
    while not formulation.kinds <= takes:
        for reduction in reductions():
            if reduction.stage >= stage and not reduction.needs.isdisjoint(formulation.kinds - takes):
                formulation = reduction.apply(formulation)
        stage = Stage.PEAKS  # once more, for kinds that one reduction made after another had removed them
    return formulation
