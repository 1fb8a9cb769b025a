"""How each way of choosing a part has fared. That sets its size, and how often it is taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sheetevolve.search.methods.neighbourhoods.parameters import PARAMETERS
from sheetevolve.search.methods.neighbourhoods.parts import Way
from sheetevolve.solvers.exact import Solution, Status


@dataclass
class Record:
    """Times are nominal seconds."""

    way: Way
    size: float
    """The genes that it sets free."""
    allowance: float
    """For a round."""
    rounds: int = 0
    spent: float = 0.0
    """With the allowance of each round that is under way."""
    latest_work: float = 0.0
    recent_gain: float = 0.0
    recent_work: float = 0.0

    def note(self, solution: Solution, gain: float, genes: int) -> None:
        """The size grows after a part that was solved in time, and otherwise shrinks."""
        self.rounds, self.latest_work = self.rounds + 1, solution.work
        self.spent += solution.work - self.allowance
        self.recent_gain = self.recent_gain * PARAMETERS.memory + math.sqrt(gain)  # so that one gain does not rule
        self.recent_work = self.recent_work * PARAMETERS.memory + solution.work
        was_easy = solution.status is not Status.STOPPED and solution.work < PARAMETERS.overrun * self.allowance
        growth = 1 + max(PARAMETERS.least_growth, PARAMETERS.first_growth / math.sqrt(self.rounds))
        self.size = min(max(self.size * growth if was_easy else self.size / growth, PARAMETERS.least_size), genes)


def chosen(records: Sequence[Record], rng: np.random.Generator) -> Record:
    """By recent gains for the work, or else the one that has had the least time."""
    rates = np.array([x.recent_gain / (x.recent_work or 1.0) for x in records])
    if not rates.any() or not all(x.rounds for x in records) or rng.random() < PARAMETERS.explore_chance:
        return min(records, key=lambda x: x.spent)
    return records[rng.choice(len(rates), p=rates / rates.sum())]
