"""What a user asks of a discovery, and the driver that holds a method to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sheetevolve.discovery.kernel import Symbol
from sheetevolve.discovery.tree import FUNCTIONS, read_functions
from sheetevolve.errors import UserError
from sheetevolve.formulation.space import Floats
from sheetevolve.search.driver import Driver, Progress
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.protocol import Method

METHODS = {"auto": 300, "gp": 100, "gep": 2000}
"""With the generations that each gets when no time limit is given."""
DEFAULT_SECONDS = 60.0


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
        seconds = DEFAULT_SECONDS if self.time_limit is None else self.time_limit
        return SearchOptions(seed=self.seed, time_limit=seconds, generations=generations)

    def symbols(self) -> frozenset[Symbol]:
        symbols = read_functions(self.functions or ([*FUNCTIONS] if self.method == "auto" else "+-*/"))
        return symbols | {Symbol.SAFE_DIVIDE} if self.method == "gp" and Symbol.DIVIDE in symbols else symbols


def drive(
    method: Method, cost: Callable[[Floats], Floats], options: SearchOptions, request: Request | None = None
) -> Driver:
    """`cost` takes rows that are trees, and gives NaN for one that fails."""
    request = request or Request()
    driver = Driver.of_method(method, options, request.cancelled, request.on_progress)
    driver.run(lambda trees: np.column_stack((cost(trees), np.zeros(len(trees)))))
    return driver
