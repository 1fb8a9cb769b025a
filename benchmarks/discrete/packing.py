"""Crates onto as few trucks as can carry them."""

from typing import Any

import numpy as np

from benchmarks.discrete.grid import Grid, subject_to
from benchmarks.layout import Case

SIZES, UNIT = (60, 200), "crates"
LAYOUTS = "truck numbers and SUMIF", "a table of switches, and SUMPRODUCT"
CAPACITY = 7500


def crates(count: int) -> tuple[list[int], int]:
    """Their weights, and the trucks in the yard."""
    weights = np.random.default_rng(count).integers(1500, 3600, count)
    return weights.tolist(), int(1.2 * weights.sum() / CAPACITY)


def sheet(count: int, layout: int) -> Case:
    (weights, trucks), grid, rows = crates(count), Grid(), range(5, count + 5)
    columns = range(3, trucks + 3)
    for row, weight in zip(rows, weights):
        grid.put(row, 1, weight)
        grid.put(row, 2, f"=SUM({grid.area(row, columns)})" if layout else 1)
        if layout:
            for column in columns:
                grid.put(row, column, 0)
    for number, column in enumerate(columns, 1):
        by_sumif = f"=SUMIF({grid.area(rows, 2)},{grid.put(2, column, number)},{grid.area(rows, 1)})"
        grid.put(3, column, f"=SUMPRODUCT({grid.area(rows, 1)},{grid.area(rows, column)})" if layout else by_sumif)
    loads, of_crates = grid.area(3, columns), grid.area(rows, 2)
    grid.put(1, 1, f'=COUNTIF({loads},">0")')
    by_switches = "--binary", grid.area(rows, columns), *subject_to(f"{of_crates}=1")
    genes = by_switches if layout else ("--integer", f"{of_crates}=1..{trucks}")
    return Case(grid.cells, ("--minimize", "A1", *genes, *subject_to(f"{loads}<={CAPACITY}")))


def by_hand(count: int, model: Any) -> None:
    """The trucks are alike, so they are taken in order."""
    weights, trucks = crates(count)
    is_on = [[model.new_bool_var("") for _ in range(trucks)] for _ in weights]
    is_used = [model.new_bool_var("") for _ in range(trucks)]
    for line in is_on:
        model.add_exactly_one(line)
    for truck in range(trucks):
        model.add(sum(weight * line[truck] for weight, line in zip(weights, is_on)) <= CAPACITY * is_used[truck])
        if truck:
            model.add_implication(is_used[truck], is_used[truck - 1])
    model.minimize(sum(is_used))
