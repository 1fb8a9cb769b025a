"""The flags that describe a model and its search, shared by solve, check and batch."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Annotated, Any

from typer import Option

from sheetevolve.model.options import Edits, Flags, Options

Sheet = Annotated[str | None, Option(metavar="NAME", help="Needed only if several sheets could be meant.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Evaluator = Annotated[str, Option(metavar="auto|mirror|recalc", help="How trials are calculated.")]
Threads = Annotated[int | None, Option(metavar="N", help="Default: one for each core.")]
Decimal = Annotated[
    str | None, Option(metavar=".|,", help="The decimal mark of numbers stored as text, where they leave it open.")
]

_MODEL_PANEL = "The model (each flag can repeat)"


def _parameter(name: str, kind: Any, flag: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, flag]
    )


def _parameters() -> Iterator[inspect.Parameter]:
    for name, declared in (Flags.declared() | Edits.declared()).items():
        flag = Option(help=declared.help, metavar=declared.metavar, rich_help_panel=_MODEL_PANEL, show_default=False)
        yield _parameter(name, list[str], flag)
    fresh = Option("--fresh", help="Ignore the model stored in the workbook.", rich_help_panel=_MODEL_PANEL)
    yield _parameter("fresh", bool, fresh)
    overwrite = Option(
        "--replace-formulas", help="Overwrite formulas in adjustable cells.", rich_help_panel=_MODEL_PANEL
    )
    yield _parameter("replace_formulas", bool, overwrite)
    for name, declared in Options.declared().items():
        default = getattr(Options, name)
        shown = ("on" if default else "off") if isinstance(default, bool) else str(default).removesuffix(".0")
        flag = Option(
            help=f"{declared.help} Default: {declared.lowest_means.lower() or shown}.",
            metavar=declared.metavar or "|".join(str(choice) for choice, _ in declared.choices) or None,
            rich_help_panel=f"The {declared.method} method" if declared.method else "The search",
            show_default=False,
        )
        yield _parameter(name, type(default), flag)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command all these flags, gathered into its `settings` argument."""
    own = [item for item in inspect.signature(command).parameters.values() if item.name != "settings"]
    added = [*_parameters()]

    @wraps(command)
    def gather(**given: Any) -> None:
        command(settings={item.name: given.pop(item.name) for item in added}, **given)

    gather.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    gather.__annotations__ = {item.name: item.annotation for item in (*own, *added)}
    return gather
