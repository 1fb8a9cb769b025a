"""Which method a run uses."""

from sheetevolve.formulation.space import Space
from sheetevolve.search.methods.genetic.classic import Classic
from sheetevolve.search.methods.genetic.nsga import Nsga
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.portfolio import Portfolio
from sheetevolve.search.protocol import Memory, Method, Services, Structure


def choose_method(
    space: Space, options: SearchOptions, goals: int, structure: Structure, memory: Memory | None, services: Services
) -> Method:
    if options.method == "classic":
        return Classic(space, options, goals, memory)
    if goals > 1:
        return Nsga(space, structure, options.seed, memory)
    return Portfolio(space, structure, options, memory, services)
