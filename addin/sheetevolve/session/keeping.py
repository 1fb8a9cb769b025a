"""The session's rules for a result: when it is worth a question, what would lose it, and what a save writes.

`reading` is always the model as it now stands in the window, which may have been edited since the run.
"""

from dataclasses import replace

from sheetevolve.hosts.result import Result
from sheetevolve.model.definition import with_choices
from sheetevolve.session.reading import Reading
from sheetevolve.session.state import Run


def is_worth_keeping(result: Result) -> bool:
    """It changes some cell for the better, or holds more than the cells show."""
    is_an_answer = result.is_feasible and bool(result.improved or result.problem.book.changed)
    return is_an_answer or result.swept is not None or result.picked is not None or len(result.alternatives) > 1


def survives_search(run: Run, reading: Reading, resume: bool, in_excel: bool) -> bool:
    """A search that goes on from the answer, on the same model, can only better it."""
    result = run.result
    if not run.answers(reading) or result.swept is not None or result.picked is not None:
        return False
    # In Excel even a new search starts from the answer in the cells, but it does not bring back the other answers.
    return resume or (in_excel and not result.front and len(result.best) <= 1)


def survives_restore(run: Run, in_excel: bool) -> bool:
    """Whether the user has given the result up, or has it somewhere that putting the originals back leaves alone."""
    is_only_in_the_cells = in_excel and run.is_saved and not (run.has_sheet or run.result.swept)
    return run.is_settled and not is_only_in_the_cells


def with_latest_model(run: Run, reading: Reading) -> Result:
    """The result as it is saved. If a row of the window cannot be read, it keeps the model of its run."""
    model = reading.model if reading.is_whole else run.reading.model
    if model.active().genes == run.reading.model.active().genes:
        model = with_choices(model, run.result.problem.layout.choices)
    return replace(run.result, stored=run.result.stored._replace(model=model))


def warning_on_saving(result: Result, is_stale: bool) -> str:
    """Follows the message that names the file."""
    if is_stale:
        return " Its values were found before the model changed."
    if result.status == "infeasible":
        return " Its values are the nearest found, and not feasible."
    return ""
