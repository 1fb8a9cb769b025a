"""How to search and when to stop. The defaults of the classic method are GeneHunter's.

An option is declared here once. Its flag, its keyword, its stored name and its field in the window follow.
"""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from sheetevolve.errors import UserError

CLASSIC_PATIENCE = 50
_VERY_MANY = 10**15 - 1  # a stored number keeps 15 digits


class Option(NamedTuple):
    label: str
    """In the window; nothing if the window has no field for it."""
    help: str
    metavar: str = ""
    low: float = 0
    high: float = _VERY_MANY
    choices: tuple[tuple[object, str], ...] = ()
    """Each value with its label, if there are only a few."""
    lowest_means: str = ""
    method: str = ""
    """The only method that uses it, if not all do."""


def option(default: object, declared: Option) -> Any:
    return field(default=default, metadata={"option": declared})


def _classic(default: object, label: str, text: str, metavar: str = "", **more: Any) -> Any:
    return option(default, Option(label, text, metavar, method="classic", **more))


@dataclass(frozen=True)
class SearchOptions:
    method: str = option(
        "auto",
        Option(
            "Method",
            "classic is GeneHunter's genetic algorithm.",
            choices=(("auto", "Automatic"), ("classic", "Classic genetic algorithm")),
        ),
    )
    seed: int = option(1, Option("Random seed", "The same seed repeats a run.", "N"))
    time_limit: float = option(60.0, Option("Time limit, seconds", "For the search.", "SECONDS", low=1e-9))
    generations: int = option(
        0, Option("Most generations", "Stop after this many generations.", "N", lowest_means="No limit")
    )
    unchanged: int = option(
        -1,
        Option(
            "Stop if unchanged for",
            "Stop after N generations without progress; 0 for never.",
            "N",
            low=-1,
            lowest_means="The method's own rule",
        ),
    )
    keep_best: int = option(
        0,
        Option(
            "Best answers to list",
            "List the N best distinct answers on a results sheet.",
            "N",
            high=100_000,
            lowest_means="Only the winner",
        ),
    )
    population: int = _classic(50, "Population", "Candidates in each generation.", "N", low=2, high=1_000_000)
    bits: int = _classic(
        16, "Chromosome length", "Length of a real gene.", choices=tuple((n, f"{n} bits") for n in (8, 16, 32))
    )
    crossover: float = _classic(0.9, "Crossover rate", "For each chromosome.", "RATE", high=1)
    mutation: float = _classic(0.01, "Mutation rate", "For each bit.", "RATE", high=1)
    generation_gap: float = _classic(0.98, "Generation gap", "How much is replaced each generation.", "SHARE", high=1)
    elitism: bool = _classic(True, "Elitism: the fittest survive", "The fittest survive, rather than random ones.")
    diversity: bool = _classic(False, "Diversity: small local steps", "Small local steps in real genes.")
    diversity_rate: float = _classic(0.1, "Diversity rate", "How often a gene takes such a step.", "RATE", high=1)
    diversity_radius: float = _classic(0.001, "Diversity radius", "Of a gene's range.", "SHARE", high=1)
    extinction: int = _classic(
        0, "Extinction after", "After N stale generations, refill with mutants of the best.", "N", lowest_means="Never"
    )

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {item.name: item.metadata["option"] for item in fields(cls)}

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            value, allowed = getattr(self, name), [choice for choice, _ in declared.choices]
            if value not in allowed if allowed else not declared.low <= value <= declared.high:
                raise UserError(f"The option {name.replace('_', '-')} is {value}. Make it {_wanted(declared)}.")

    def changed(self) -> dict[str, float | str]:
        """The options that are not at their defaults."""
        return {item.name: value for item in fields(self) if (value := getattr(self, item.name)) != item.default}

    def is_used(self, name: str) -> bool:
        return self.declared()[name].method in ("", self.method)


def _wanted(declared: Option) -> str:
    if declared.choices:
        *others, last = (str(choice) for choice, _ in declared.choices)
        return f"{', '.join(others)} or {last}"
    if declared.high < _VERY_MANY:
        return f"between {declared.low:,} and {declared.high:,}"
    least = "above 0" if 0 < declared.low < 1 else f"{max(declared.low, 0):,} or more"
    return f"{least}, with at most 15 digits"
