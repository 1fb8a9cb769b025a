"""Tree GP and GEP as they were published: with no fitting of constants. Each generation's best is a candidate."""

import numpy as np

from sheetevolve.discovery.gep import Gep, GepSettings
from sheetevolve.discovery.gp import Diversity, GpSettings, TreeGp
from sheetevolve.discovery.judge import Judge
from sheetevolve.discovery.kernel import Symbol, predict
from sheetevolve.discovery.request import Request, drive
from sheetevolve.discovery.tree import Tree, apply, number, unflatten
from sheetevolve.formulation.space import Floats
from sheetevolve.search.driver import Driver

_ROWS = 512


def search_classically(judge: Judge, request: Request) -> tuple[Driver, tuple[Diversity, ...]]:
    options = request.options()
    sample, variables = judge.training.first(_ROWS), len(judge.training.inputs)
    symbols = frozenset(Symbol.SQUARE if symbol is Symbol.POWER else symbol for symbol in judge.functions)
    spread = float(sample.target.std())
    leaders: dict[bytes, None] = {}

    def errors(trees: Floats) -> Floats:
        found = np.sqrt(np.square(predict(trees, sample.inputs) - sample.target).mean(axis=1))
        leaders[trees[np.nan_to_num(found, nan=np.inf).argmin()].tobytes()] = None
        return np.where(found <= judge.floor**0.5, 0.0, found)

    if request.method == "gp":
        settings = GpSettings(
            2000,
            symbols - {Symbol.DIVIDE},
            first_depths=(1, 3),
            tournament=3,
            longest=150,
            good_enough=1e-300,
            record_diversity=True,
        )
        gp = TreeGp(variables, settings, options.seed)
        driver, diversity = drive(gp, errors, options, request), tuple(gp.diversity)
    else:
        link = Symbol.ADD if Symbol.ADD in symbols else Symbol.MULTIPLY
        gep = Gep(
            variables,
            GepSettings(100, 4, 7, link, symbols, 5, tuple(np.arange(-5, 5.5, 0.5)), best_fitness=1.0),
            options.seed,
        )
        driver, diversity = drive(gep, lambda trees: 1 - 1 / (1 + 10 * errors(trees) / spread), options, request), ()
    for row in list(leaders)[-300:]:
        tree = _unprotected(unflatten(np.frombuffer(row)), judge.training.inputs, judge.held_out.inputs)
        judge.consider(judge.tidied(tree), refit=False)
    return driver, diversity


def _unprotected(tree: Tree, *samples: Floats) -> Tree:
    """Protection stays only where the data needs it."""
    tree = tree._replace(children=tuple(_unprotected(child, *samples) for child in tree.children))
    if tree.symbol is Symbol.SAFE_DIVIDE:
        plain = apply(Symbol.DIVIDE, *tree.children)
        failures = np.isnan(plain(np.hstack(samples)))
        return number(1) if failures.all() else tree if failures.any() else plain
    return tree
