"""Which method a run uses."""

from sheetevolve.search.methods.genetic.classic import Classic
from sheetevolve.search.methods.genetic.nsga import Nsga
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.portfolio import Portfolio
from sheetevolve.search.protocol import Memory, Method, Objective, Services


def choose_method(
    objective: Objective, options: SearchOptions, goals: int, memory: Memory | None, services: Services
) -> Method:
    if options.method == "classic":
        return Classic(objective.knowledge.space, options, goals, memory)
    if goals > 1:
        return Nsga(objective, options.seed, memory)
    return Portfolio(objective, options, memory, services)
