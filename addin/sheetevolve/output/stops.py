"""Why a search ended, in words. Each completes "Stopped because ..."."""

from sheetevolve.search.protocol import Conclusion, Stop

_WORDS = {
    Stop.INTERRUPTED: "you stopped it",
    Stop.TIME_LIMIT: "it reached the time limit of {:g} s",
    Stop.GENERATION_LIMIT: "it reached generation {:.0f}",
    Stop.UNCHANGED: "the best was unchanged for {:.0f} generations",
    Stop.AT_FLOOR: "the fitness cannot get any better",
    Stop.RESTARTS_AGREE: "independent restarts agree, and more search has found nothing better",
    Stop.NO_PROGRESS: "a long search has found nothing better",
    Stop.RESTATED: "a solver, given the model as a linear one, found nothing better",
    Stop.SHORT_OF_PROOF: "the linear solver stopped short of a proof",
    Stop.ALL_TRIED: "every possible candidate was tried",
    Stop.SOME_UNSCORED: "every possible candidate was tried, though only Excel could calculate some of them",
    Stop.PROVED_BEST: "the linear solver proved this the best",
    Stop.PROVED_BY_BOUND: "the solver proved that no answer is better by more than 0.001%",
    Stop.PROVED_INFEASIBLE: "no values can meet all the constraints",
    Stop.PROVED_UNBOUNDED: "the fitness can improve without limit",
    Stop.RUNS_AWAY: "the fitness keeps improving as an adjustable cell grows without limit",
    Stop.FORMULA_FITS: "a formula fits exactly",
}
_BESIDE_A_RUNNER_UP = {
    Stop.AT_FLOOR: "the first answer's fitness cannot get any better",
    Stop.PROVED_BEST: "the linear solver proved that no answer beats the first",
    Stop.PROVED_BY_BOUND: "the solver proved that no answer beats the first by more than 0.001%",
}


def stop_reason(conclusion: Conclusion, is_runner_up: bool = False) -> str:
    words = _WORDS | _BESIDE_A_RUNNER_UP if is_runner_up else _WORDS
    return words[conclusion.stop].format(conclusion.limit)
