"""Tasks that each wait for up to two others, and share four crews. The last finish is to be as early as can be."""

from typing import Any, NamedTuple

import numpy as np

from benchmarks.discrete.grid import Grid, subject_to
from benchmarks.layout import Case

SIZES, UNIT = (40, 120), "tasks"
LAYOUTS = "SUMIFS", "transposed, and SUMPRODUCT"
CREWS = 4


class Project(NamedTuple):
    days: list[int]
    needs: list[list[int]]
    """(tasks, crews)"""
    waits_for: list[list[int]]
    people: int
    """In each crew."""
    horizon: int
    """The latest start."""


def project(tasks: int) -> Project:
    rng, people = np.random.default_rng(tasks), 12 + tasks // 10
    days, needs = rng.integers(1, 11, tasks), rng.integers(1, 10, (tasks, CREWS)) * (rng.random((tasks, CREWS)) < 0.7)
    waits_for = [sorted({*rng.integers(k // 3, k, 2).tolist()}) if k > tasks // 8 else [] for k in range(tasks)]
    return Project(days.tolist(), needs.tolist(), waits_for, people, int(2.2 * (days @ needs).max() / people))


def sheet(tasks: int, layout: int) -> Case:
    """A task's row has its start, days, finish, earliest start and needs. To the right, each day has a row of loads."""
    data, grid, rows = project(tasks), Grid(is_transposed=bool(layout)), range(2, tasks + 2)
    starts, finishes = grid.area(rows, 1), grid.area(rows, 3)
    for row, days, needs, earlier in zip(rows, data.days, data.needs, data.waits_for):
        earliest = f"=MAX(0{''.join(f',INDEX({finishes},{k + 1})' for k in earlier)})"
        for column, content in enumerate([0, days, f"={grid.at(row, 1)}+{grid.at(row, 2)}", earliest, *needs], 1):
            grid.put(row, column, content)
    calendar, first = range(2, data.horizon + max(data.days) + 2), CREWS + 7
    for row in calendar:
        day = grid.put(row, first - 1, row - 2)
        for crew in range(CREWS):
            needs = grid.area(rows, 5 + crew)
            by_sumifs = f'=SUMIFS({needs},{starts},"<="&{day},{finishes},">"&{day})'
            grid.put(
                row, first + crew, f"=SUMPRODUCT(({starts}<={day})*({finishes}>{day})*{needs})" if layout else by_sumifs
            )
    grid.put(1, 1, f"=MAX({finishes})")
    rules = f"{starts}>={grid.area(rows, 4)}", f"{grid.area(calendar, range(first, first + CREWS))}<={data.people}"
    return Case(grid.cells, ("--minimize", "A1", "--integer", f"{starts}=0..{data.horizon}", *subject_to(*rules)))


def by_hand(tasks: int, model: Any) -> None:
    data = project(tasks)
    starts = [model.new_int_var(0, data.horizon, "") for _ in range(tasks)]
    spans = [model.new_fixed_size_interval_var(start, days, "") for start, days in zip(starts, data.days)]
    end = model.new_int_var(0, data.horizon + max(data.days), "")
    for start, days, earlier in zip(starts, data.days, data.waits_for):
        model.add(end >= start + days)
        for k in earlier:
            model.add(start >= starts[k] + data.days[k])
    for needs in zip(*data.needs):
        model.add_cumulative(spans, needs, data.people)
    model.minimize(end)
