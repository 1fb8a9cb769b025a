"""Runs one of the three methods on a table's columns, and reports what it found."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sheetevolve.discovery.centring import tidied_sum, uncentred
from sheetevolve.discovery.classic import search_classically
from sheetevolve.discovery.default import LawSearch
from sheetevolve.discovery.features import Column, Inputs
from sheetevolve.discovery.gp import Diversity
from sheetevolve.discovery.judge import Judge, Sample
from sheetevolve.discovery.polishing import round_constants
from sheetevolve.discovery.printing import readable, sympy_text
from sheetevolve.discovery.regression import (
    Regression,
    Regressions,
    centres_of,
    exact_rules,
    regressions,
    straight_line,
)
from sheetevolve.discovery.request import Request
from sheetevolve.discovery.tree import Tree, number
from sheetevolve.errors import UserError
from sheetevolve.formulation.space import Flags, Floats
from sheetevolve.search.driver import Driver, one_blas_thread
from sheetevolve.search.protocol import Conclusion, Stop
from sheetevolve.search.stopping import Moment

FEWEST_ROWS = 10
_HELD_OUT_ONE_IN = 4
_JUDGING_ROWS, _FINAL_ROWS = 1500, 20_000
"""The most rows on which candidates are compared, and on which the winner's constants are fitted."""
_FINAL_ITERATIONS = 100
_EXCEL_DIGITS, _DIGITS_ON_THE_FRONT = 15, (5, 8, 11)
_SAME_ERROR = 1e-3
"""Two errors that differ by less than this share count as the same."""
_NEARLY_EXACT = 0.01
"""A regression that leaves less than this share of the variance may be a law, so the search for laws gets it too."""
_MOST_EXTREME = 1e60
_CLEARLY_BETTER = 0.95
"""One formula is clearly better than another if its RMSE is below this share of the other's."""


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
    is_line: bool = False


class Form(NamedTuple):
    """An option of the front, as it would be written."""

    tree: Tree
    accuracy: Accuracy
    exact: bool = False
    is_picked: bool = True
    """False for the search's own choice."""


@dataclass(frozen=True)
class Discovery:
    tree: Tree
    inputs: Inputs
    accuracy: Accuracy
    """As it was before the held-out rows had any say."""
    line: Accuracy
    """Of a straight-line fit to all the inputs."""
    exact: bool
    front: tuple[Option, ...]
    ranges: dict[str, tuple[float, float]]
    """Of the columns of numbers."""
    held_out: Flags
    method: str
    seed: int
    conclusion: Conclusion
    history: tuple[Moment, ...]
    diversity: tuple[Diversity, ...]
    forms: tuple[Form, ...] = field(repr=False)
    """One for each option of the front."""
    is_picked: bool = False
    """Whether the user took this formula from the front, in place of the search's own choice."""

    def pick(self, place: int) -> "Discovery":
        """With that option of the front as its formula."""
        front = tuple(option._replace(chosen=i == place) for i, option in enumerate(self.front))
        return replace(self, front=front, **self.forms[place]._asdict())

    @property
    def formula(self) -> str:
        """In Excel's syntax, with the inputs' names."""
        return readable(self.tree, self.inputs)

    @property
    def expression(self) -> str:
        """In SymPy's syntax."""
        return sympy_text(self.tree, self.inputs)

    @property
    def beats_line(self) -> bool:
        is_better = self.accuracy.held_out_rmse < _CLEARLY_BETTER * self.line.held_out_rmse
        return self.line.held_out_r2 < 1 - 1e-15 and is_better and self.tree.size > 1

    def predict(self, inputs: ArrayLike) -> Floats:
        """(rows, columns) to (rows,), with NaN where Excel would show an error."""
        table = inputs if isinstance(inputs, np.ndarray) else np.asarray(inputs, object)
        return self.of_columns([*table.reshape(-1, len(self.inputs.names)).T])

    def of_columns(self, columns: Sequence[NDArray[Any]]) -> Floats:
        return self.tree(self.inputs.encode(columns))


class _Finalist(NamedTuple):
    """A formula that may be chosen: a law from the search, or a regression."""

    tree: Tree
    """Of the inputs as they are, and fitted to the training rows."""
    error: float
    """The mean square that cross-validation leads one to expect."""
    regression: Regression | None = None


def find(columns: Sequence[Column], target: Floats, request: Request) -> Discovery:
    """A quarter of the rows, chosen by the seed, take no part in the search or the choice."""
    with np.errstate(all="ignore"), one_blas_thread():
        return _Finder(columns, target, request).discovery()


class _Finder:
    def __init__(self, columns: Sequence[Column], target: Floats, request: Request) -> None:
        self._started, self._request, self._functions = time.monotonic(), request, request.symbols()
        self._limit = request.options().time_limit
        _refuse_extremes([Column("", target), *(x for x in columns if not x.is_text)])
        self._columns, self._inputs = columns, Inputs.of(columns)
        if not self._inputs.features:
            raise UserError("No input varies from row to row. Choose other columns.")
        order = np.random.default_rng(request.seed).permutation(len(target))
        cut = len(target) - len(target) // _HELD_OUT_ONE_IN
        self._is_held_out = np.argsort(order) >= cut
        self._all = Sample(self._inputs.encode([x.values for x in columns])[:, order], target[order])
        self._training, self._held_out = self._all.first(cut), Sample(self._all.inputs[:, cut:], self._all.target[cut:])
        if not np.ptp(self._training.target):
            raise UserError("The target hardly varies: nearly every row has the same value. Choose another column.")
        self._centres = centres_of(self._all.inputs)
        self._in_line = np.array([not x.is_usual for x in self._inputs.features])
        self._judge = self._judge_of(self._training.first(_JUDGING_ROWS))
        self._judge.consider(number(self._training.target.mean()), refit=False)

    def _judge_of(self, sample: Sample) -> Judge:
        return Judge(sample, self._held_out.first(_JUDGING_ROWS), self._all.inputs, self._functions)

    def _centred(self, sample: Sample) -> Sample:
        inputs, target = sample.first(_FINAL_ROWS)
        return Sample(inputs - self._centres[:, None], target)

    def _finalist(self, regression: Regression, error: float) -> _Finalist:
        return _Finalist(
            uncentred(tidied_sum(regression.tree.rounded(_EXCEL_DIGITS)), self._centres), error, regression
        )

    def discovery(self) -> Discovery:
        judge, request = self._judge, self._request
        line = self._finalist(straight_line(self._centred(self._training), self._in_line), np.inf)
        fits: Regressions | None = None
        diversity: tuple[Diversity, ...] = ()
        driver: Driver | None
        if request.method == "auto":
            driver, fits = self._search()
        else:
            driver, diversity = search_classically(judge, request)
        laws = [_Finalist(x.tree, x.cautious_error(len(judge.training.target))) for x in judge.ranked()]
        sums = [self._finalist(*x) for x in fits.others] if fits else []
        best = self._choice(laws, fits)
        tree = self._finished(best) if request.method == "auto" else best.tree
        is_exact = self._all.error(tree) <= judge.floor
        accuracy = self._accuracy(tree if is_exact else best.tree)
        is_line = bool(fits and best.regression is fits.line)
        line_accuracy = accuracy if is_line else self._accuracy(line.tree)
        chosen = Form(tree, accuracy, is_exact, is_picked=False)
        others = [form for x in _front([*laws, *sums]) if (form := self._form(x.tree))]
        others = [x for x in others if x.tree.size < tree.size or (x.tree.size > tree.size and not is_exact)]
        straight = chosen if is_line else self._form(line.tree)
        if straight and not is_line:
            error = straight.accuracy.training_rmse
            others = [x for x in others if not np.isclose(x.accuracy.training_rmse, error, _SAME_ERROR, atol=0)]
            others.insert(0, straight)
        forms = tuple(sorted([chosen, *others], key=lambda form: form.tree.size))
        return Discovery(
            tree,
            self._inputs,
            accuracy,
            line_accuracy,
            is_exact,
            tuple(self._option(form, is_line=form is straight) for form in forms),
            {x.name: (float(x.values.min()), float(x.values.max())) for x in self._columns if not x.is_text},
            self._is_held_out,
            request.method,
            request.seed,
            self._conclusion(driver, is_exact),
            tuple(driver.history.moments) if driver else (),
            diversity,
            forms,
        )

    def _search(self) -> tuple[Driver | None, Regressions | None]:
        search, fits = LawSearch(self._judge, self._request, self._started), None
        search.try_simple_forms()
        if not self._judge.solved:
            self._judge.consider_all(exact_rules(self._all, self._functions, self._judge.floor))
        search.try_fewer_variables()
        if not self._judge.solved:
            fits = regressions(self._centred(self._training), self._in_line, self._functions, search.is_half_over)
            limit = _NEARLY_EXACT * self._training.target.var()
            self._judge.consider_all(self._finalist(fit, error).tree for fit, error in fits.others if error < limit)
        search.go_on()
        search.prune()
        return search.driver, fits

    def _choice(self, laws: list[_Finalist], fits: Regressions | None) -> _Finalist:
        """The judge has seen only some rows of a large table, so a law may yet fail on another."""
        sound = (x for x in laws if not np.isnan(x.tree(self._all.inputs)).any())
        law = next(sound)
        if fits is None or self._judge.solved:
            return law
        regression = self._finalist(fits.best, fits.validated)
        is_usable = not np.isnan(regression.tree(self._all.inputs)).any()
        return regression if is_usable and regression.error < law.error else law

    def _finished(self, best: _Finalist) -> Tree:
        """Every row has a say in the final constants."""
        if best.regression:
            judge = self._judge_of(self._centred(self._all))
            tree = Regression.fitted(best.regression.terms, judge.training, best.regression.is_exponent).tree
            tree = uncentred(round_constants(tree, judge, tidied_sum), self._centres)
        else:
            judge = self._judge_of(self._all.first(_FINAL_ROWS))
            tree = round_constants(judge.fitted(best.tree, iterations=_FINAL_ITERATIONS), judge, judge.tidied)
            if not judge.admits(judge.weigh(tree)):
                return best.tree
        return tree if self._all.error(tree) < np.inf else best.tree

    def _conclusion(self, driver: Driver | None, is_exact: bool) -> Conclusion:
        """Each stage has only a share of the time, but the user knows the limit as a whole."""
        if is_exact and self._request.method == "auto":
            return Conclusion(Stop.FORMULA_FITS)
        if self._request.cancelled():
            return Conclusion(Stop.INTERRUPTED)
        found = driver and driver.conclusion
        return found if found and found.stop is not Stop.TIME_LIMIT else Conclusion(Stop.TIME_LIMIT, self._limit)

    def _accuracy(self, tree: Tree) -> Accuracy:
        figures = []
        for sample in (self._training.first(_FINAL_ROWS), self._held_out.first(_FINAL_ROWS)):
            error = sample.error(tree)
            figures += [error**0.5, 1 - error / float(sample.target.var() or self._training.target.var())]
        return Accuracy(*figures)

    def _form(self, tree: Tree) -> Form | None:
        """With as few digits as keep its error, since it can be saved as it is shown. None if it fails on a row."""
        error = self._all.first(_FINAL_ROWS).error
        worst = error(tree) * (1 + _SAME_ERROR) + self._judge.floor
        shortened = (tree.rounded(digits) for digits in _DIGITS_ON_THE_FRONT)
        shown = next((x for x in shortened if error(x) <= worst), tree)
        return Form(shown, self._accuracy(shown)) if np.isfinite(shown(self._all.inputs)).all() else None

    def _option(self, form: Form, is_line: bool) -> Option:
        texts = readable(form.tree, self._inputs), sympy_text(form.tree, self._inputs)
        errors = form.accuracy.training_rmse, form.accuracy.held_out_rmse
        return Option(form.tree.size, *texts, *errors, chosen=not form.is_picked, is_line=is_line)


def _front(finalists: Sequence[_Finalist]) -> list[_Finalist]:
    """By size, each with a clearly lower error than the one before."""
    front: list[_Finalist] = []
    for finalist in sorted(finalists, key=lambda x: (x.tree.size, x.error)):
        if not front or finalist.error < _CLEARLY_BETTER**2 * front[-1].error:
            front.append(finalist)
    return front


def _refuse_extremes(columns: Sequence[Column]) -> None:
    for name, values, _ in columns:
        if (largest := np.abs(values).max()) and not 1 / _MOST_EXTREME <= largest <= _MOST_EXTREME:
            what = f'"{name}"' if name else "The target"
            raise UserError(f"{what} has numbers of about {largest:.0e}, too extreme to fit. Give it in other units.")
