"""Runs one of the three methods on columns of numbers, and reports what it found."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sheetevolve.discovery.gep import Gep, GepSettings
from sheetevolve.discovery.gp import Diversity, GpSettings, TreeGp
from sheetevolve.discovery.judge import Candidate, Judge, Sample
from sheetevolve.discovery.kernel import Symbol, predict
from sheetevolve.discovery.memetic import Memetic
from sheetevolve.discovery.polishing import prune, round_constants
from sheetevolve.discovery.printing import readable, sympy_text
from sheetevolve.discovery.proposals import proposals
from sheetevolve.discovery.tree import FUNCTIONS, Tree, apply, number, read_functions, unflatten
from sheetevolve.errors import UserError
from sheetevolve.search.driver import Driver, Progress, one_blas_thread
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.protocol import Conclusion, Method, Stop
from sheetevolve.search.space import Flags, Floats
from sheetevolve.search.stopping import Budget, Moment

METHODS = {"auto": 300, "gp": 100, "gep": 2000}
"""With the generations that each gets when no time limit is given."""
FEWEST_ROWS = 10
_SEARCH_ROWS, _FITTING_ROWS = 128, 1500
_POLISHING_SHARE = 0.1
_MOST_EXTREME = 1e60


class Accuracy(NamedTuple):
    training_rmse: float
    training_r2: float
    held_out_rmse: float
    held_out_r2: float


class Option(NamedTuple):
    size: int
    formula: str
    expression: str
    training_rmse: float
    held_out_rmse: float
    chosen: bool


@dataclass(frozen=True)
class Discovery:
    tree: Tree
    names: tuple[str, ...]
    accuracy: Accuracy
    line: Accuracy
    """Of a straight-line fit to all the inputs."""
    exact: bool
    front: tuple[Option, ...]
    ranges: tuple[tuple[float, float], ...]
    held_out: Flags
    method: str
    seed: int
    conclusion: Conclusion
    history: tuple[Moment, ...]
    diversity: tuple[Diversity, ...]

    @property
    def formula(self) -> str:
        """In Excel's syntax, with the inputs' names."""
        return readable(self.tree, self.names)

    @property
    def expression(self) -> str:
        """In SymPy's syntax."""
        return sympy_text(self.tree, self.names)

    @property
    def beats_line(self) -> bool:
        line = self.line
        return (
            line.held_out_r2 < 1 - 1e-15
            and self.accuracy.held_out_rmse < 0.95 * line.held_out_rmse
            and self.tree.size > 1
        )

    def predict(self, inputs: Floats) -> Floats:
        """(rows, inputs) to (rows,), with NaN where Excel would show an error."""
        return self.tree(np.asarray(inputs, float).reshape(-1, len(self.names)).T)


@dataclass(frozen=True)
class Request:
    method: str = "auto"
    functions: str | Sequence[str] | None = None
    seed: int = 1
    time_limit: float | None = None
    generations: int | None = None
    cancelled: Callable[[], bool] = lambda: False
    on_progress: Callable[[Progress], None] | None = None

    def options(self) -> SearchOptions:
        if self.method not in METHODS:
            raise UserError(f"The method is {self.method}. Make it one of: {', '.join(METHODS)}.")
        generations = (
            self.generations if self.generations is not None else 0 if self.time_limit else METHODS[self.method]
        )
        return SearchOptions(
            seed=self.seed, time_limit=60.0 if self.time_limit is None else self.time_limit, generations=generations
        )


def drive(
    method: Method, cost: Callable[[Floats], Floats], options: SearchOptions, request: Request | None = None
) -> Driver:
    """`cost` takes rows that are trees, and gives NaN for one that fails."""
    request = request or Request()
    driver = Driver.of_method(method, options, request.cancelled, request.on_progress)
    driver.run(lambda trees: np.column_stack((cost(trees), np.zeros(len(trees)))))
    return driver


def find(inputs: Floats, target: Floats, names: Sequence[str], request: Request) -> Discovery:
    """inputs is (variables, rows). A quarter of the rows, chosen by the seed, take no part in fitting."""
    options, started = request.options(), time.monotonic()
    order = np.random.default_rng(request.seed).permutation(len(target))
    held_out, training = (Sample(inputs[:, rows], target[rows]) for rows in np.split(order, [len(target) // 4]))
    if not np.ptp(training.target):
        raise UserError("The target hardly varies: nearly every row has the same value. Choose another column.")
    for name, column in (("The target", target), *((f'"{name}"', x) for name, x in zip(names, inputs))):
        if (largest := np.abs(column).max()) and not 1 / _MOST_EXTREME <= largest <= _MOST_EXTREME:
            raise UserError(f"{name} has numbers of about {largest:.0e}, too extreme to fit. Give it in other units.")
    classic = frozenset(FUNCTIONS[sign] for sign in "+-*/")
    functions = (
        read_functions(request.functions)
        if request.functions
        else frozenset(FUNCTIONS.values())
        if request.method == "auto"
        else classic
    )
    if request.method == "gp" and Symbol.DIVIDE in functions:
        functions |= {Symbol.SAFE_DIVIDE}
    judge = Judge(training.first(_FITTING_ROWS), held_out.first(_FITTING_ROWS), inputs, functions)
    judge.consider(number(training.target.mean()), refit=False)
    diversity: tuple[Diversity, ...] = ()
    with np.errstate(all="ignore"), one_blas_thread():
        if request.method == "auto":
            reason, history = _default(judge, options, request, started)
            best = _polished(judge, training)
        else:
            reason, history, diversity = _classic(judge, options, request)
            best = judge.ranked()[0]
        front = sorted({best, *(x for x in judge.front() if x.tree.size != best.tree.size)}, key=lambda x: x.tree.size)
        return Discovery(
            best.tree,
            tuple(names),
            _accuracy(best.tree.__call__, training, held_out),
            _accuracy(_straight_line(training), training, held_out),
            judge.is_exact(best),
            tuple(
                _option(x.tree if x is best else x.tree.rounded(7), names, training, held_out, x is best) for x in front
            ),
            tuple(zip(inputs.min(axis=1).tolist(), inputs.max(axis=1).tolist())),
            np.isin(np.arange(len(target)), order[: len(target) // 4]),
            request.method,
            request.seed,
            reason,
            history,
            diversity,
        )


def _default(
    judge: Judge, options: SearchOptions, request: Request, started: float
) -> tuple[Conclusion, tuple[Moment, ...]]:
    seconds = options.time_limit * (1 - _POLISHING_SHARE)
    budget = Budget(seconds, 0, 0, request.cancelled)
    for trees in proposals(*judge.training, judge.functions):
        for tree in dict.fromkeys(trees):
            judge.consider(tree)
        if judge.solved or budget.reason():
            break
    else:
        method = Memetic(
            judge.training.first(_SEARCH_ROWS),
            judge.functions,
            judge.floor,
            [x.tree for x in judge.ranked()],
            options.seed,
        )
        left = max(1e-3, started + seconds - time.monotonic())
        driver = drive(method, method.evaluate, replace(options, time_limit=left), request)
        for tree in method.finds():
            judge.consider(tree)
        return _under_the_full_limit(driver.conclusion, options), tuple(driver.history.moments)
    return _under_the_full_limit(Conclusion(Stop.FORMULA_FITS) if judge.solved else budget.reason(), options), ()


def _under_the_full_limit(conclusion: Conclusion | None, options: SearchOptions) -> Conclusion:
    """Each stage has only a share of the time, but the user knows the limit as a whole."""
    if conclusion is None or conclusion.stop is Stop.TIME_LIMIT:
        return Conclusion(Stop.TIME_LIMIT, options.time_limit)
    return conclusion


def _polished(judge: Judge, training: Sample) -> Candidate:
    for candidate in judge.ranked()[:3]:
        judge.consider(prune(candidate, judge).tree)
    judge.training = training.first(len(training.target))  # every row has a say in the final constants
    best = judge.ranked()[0]
    return round_constants(judge.weigh(best.tree), judge)


def _classic(
    judge: Judge, options: SearchOptions, request: Request
) -> tuple[Conclusion, tuple[Moment, ...], tuple[Diversity, ...]]:
    """The methods as published: no fitting of constants. Each generation's best is a candidate."""
    sample, variables = judge.training.first(4 * _SEARCH_ROWS), len(judge.training.inputs)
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
    return _under_the_full_limit(driver.conclusion, options), tuple(driver.history.moments), diversity


def _unprotected(tree: Tree, *samples: Floats) -> Tree:
    """Protection stays only where the data needs it."""
    tree = tree._replace(children=tuple(_unprotected(child, *samples) for child in tree.children))
    if tree.symbol is Symbol.SAFE_DIVIDE:
        plain = apply(Symbol.DIVIDE, *tree.children)
        failures = np.isnan(plain(np.hstack(samples)))
        return number(1) if failures.all() else tree if failures.any() else plain
    return tree


def _option(tree: Tree, names: Sequence[str], training: Sample, held_out: Sample, chosen: bool) -> Option:
    return Option(
        tree.size,
        readable(tree, names),
        sympy_text(tree, names),
        training.error(tree) ** 0.5,
        held_out.error(tree) ** 0.5,
        chosen,
    )


def _straight_line(training: Sample) -> Callable[[Floats], Floats]:
    """On standardised inputs, or least squares would ignore those in small units."""
    middle, spread = training.inputs.mean(axis=1)[:, None], np.ptp(training.inputs, axis=1)[:, None]
    level, spread = training.target.mean(), np.where(spread, spread, np.inf)
    slopes = np.linalg.lstsq(((training.inputs - middle) / spread).T, training.target - level, rcond=None)[0]
    return lambda inputs: slopes @ ((inputs - middle) / spread) + level


def _accuracy(formula: Callable[[Floats], Floats], *samples: Sample) -> Accuracy:
    figures = []
    for inputs, target in samples:
        error = float(np.square(formula(inputs) - target).mean())
        figures += [error**0.5, 1 - error / float(target.var() or samples[0].target.var())]
    return Accuracy(*figures)
