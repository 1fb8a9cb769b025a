"""Four weeks of early, late and night shifts. Contracts are hard rules; gaps and lost wishes have a price."""

from typing import Any, NamedTuple

import numpy as np

from benchmarks.discrete.grid import Grid, subject_to
from benchmarks.layout import Case

SIZES, UNIT = (20, 60), "people"
LAYOUTS = "numbers and COUNTIFS", "transposed, text and SUMPRODUCT"
DAYS, SHIFTS = 28, (1, 2, 3)
CODES = "OFF", "E", "L", "N"
SHORT_RESTS = (2, 1), (3, 1), (3, 2)
MOST_IN_A_ROW, MOST_WEEKENDS, MOST_NIGHTS, PRICE_OF_A_GAP = 5, 2, 6, 100


class Ward(NamedTuple):
    most_shifts: list[int]
    """Nobody works more, nor fewer than this less two."""
    needed: list[list[int]]
    """(shifts, days)"""
    wishes: list[list[int]]
    """(people, days): the price of not having that day off."""


def ward(people: int) -> Ward:
    rng = np.random.default_rng(people)
    most = rng.choice([12, 16, 18], people)
    weekly = np.tile([1.1] * 5 + [0.75] * 2, DAYS // 7)
    needed = np.outer([0.45, 0.35, 0.2], weekly) * most.sum() / DAYS * rng.uniform(0.8, 1.2, (len(SHIFTS), DAYS))
    wishes = rng.integers(1, 6, (people, DAYS)) * (rng.random((people, DAYS)) < 0.35)
    return Ward(most.tolist(), needed.round().astype(int).tolist(), wishes.tolist())


def sheet(people: int, layout: int) -> Case:
    """From left to right: the roster, the wishes, the days in a row, and each person's checks. The cover is below."""
    data, grid = ward(people), Grid(is_transposed=bool(layout))
    rows, days, codes = range(2, people + 2), range(1, DAYS + 1), [f'"{x}"' for x in CODES] if layout else "0123"
    off, checks = codes[0], 3 * DAYS + 2

    def count(*tests: tuple[str, str, str]) -> str:
        """Each test is a range, = or <>, and a code."""
        if layout:
            return f"SUMPRODUCT(1*{'*'.join(f'({cells}{sign}{code})' for cells, sign, code in tests)})"
        return "COUNTIFS({})".format(",".join(f'{cells},"{sign}{code}"' for cells, sign, code in tests))

    for row, most, wishes in zip(rows, data.most_shifts, data.wishes):
        for day in days:
            shift = grid.put(row, day, CODES[0] if layout else 0)
            grid.put(row, DAYS + day, wishes[day - 1])
            grid.put(
                row, 2 * DAYS + day, f"=IF({shift}={off},0,1+{grid.at(row, 2 * DAYS + day - 1) if day > 1 else 0})"
            )
        line, today, tomorrow = (grid.area(row, x) for x in (days, days[:-1], days[1:]))
        before, middle, after = (grid.area(row, x) for x in (days[:-2], days[1:-1], days[2:]))
        weekends = (f"IF(AND({grid.at(row, day)}={off},{grid.at(row, day + 1)}={off}),0,1)" for day in days[5::7])
        formulas = [
            count((line, "<>", off)),
            "+".join(count((today, "=", codes[a]), (tomorrow, "=", codes[b])) for a, b in SHORT_RESTS),
            count((before, "=", off), (middle, "<>", off), (after, "=", off)),
            count((before, "<>", off), (middle, "=", off), (after, "<>", off)),
            f"MAX({grid.area(row, range(2 * DAYS + 1, 3 * DAYS + 1))})",
            "+".join(weekends),
            count((line, "=", codes[3])),
            f"SUMPRODUCT(({line}<>{off})*{grid.area(row, range(DAYS + 1, 2 * DAYS + 1))})",
        ]
        for column, content in enumerate([*(f"={x}" for x in formulas), most - 2, most], checks):
            grid.put(row, column, content)
    gaps = range(people + 6, people + 9)
    for shift, row, needed in zip(SHIFTS, gaps, data.needed):
        for day in days:
            wanted = grid.put(row - len(SHIFTS), day, needed[day - 1])
            grid.put(row, day, f"=MAX(0,{wanted}-{count((grid.area(rows, day), '=', codes[shift]))})")
    worked, rests, _, lone, in_a_row, weekends, nights, lost, least, most = (
        grid.area(rows, checks + k) for k in range(10)
    )
    grid.put(1, 1, f"={PRICE_OF_A_GAP}*SUM({grid.area(gaps, days)})+SUM({lost})")
    genes = (
        ("--group", f"{grid.area(rows, days)}={','.join(CODES)}")
        if layout
        else ("--integer", f"{grid.area(rows, days)}=0..3")
    )
    rules = f"{worked}>={least}", f"{worked}<={most}", f"{rests.split(':')[0]}:{lone.split(':')[1]}=0"
    limits = f"{in_a_row}<={MOST_IN_A_ROW}", f"{weekends}<={MOST_WEEKENDS}", f"{nights}<={MOST_NIGHTS}"
    return Case(grid.cells, ("--minimize", "A1", *genes, *subject_to(*rules, *limits)))


def by_hand(people: int, model: Any) -> None:
    data, costs = ward(people), []
    has = [[[model.new_bool_var("") for _ in CODES] for _ in range(DAYS)] for _ in range(people)]
    for line, most, wishes in zip(has, data.most_shifts, data.wishes):
        off = [day[0] for day in line]
        for day in range(DAYS):
            model.add_exactly_one(line[day])
            if day >= 1:
                for first, second in SHORT_RESTS:
                    model.add_bool_or(~line[day - 1][first], ~line[day][second])
            if day >= 2:
                model.add_bool_or(~off[day - 2], off[day - 1], ~off[day])
                model.add_bool_or(off[day - 2], ~off[day - 1], off[day])
            if day >= MOST_IN_A_ROW:
                model.add_bool_or(off[day - MOST_IN_A_ROW : day + 1])
        weekends = [model.new_bool_var("") for _ in range(DAYS // 7)]
        for week, is_worked in enumerate(weekends):
            model.add_bool_and(off[7 * week + 5], off[7 * week + 6]).only_enforce_if(~is_worked)
        model.add(sum(weekends) <= MOST_WEEKENDS)
        model.add(sum(day[3] for day in line) <= MOST_NIGHTS)
        model.add_linear_constraint(DAYS - sum(off), most - 2, most)
        costs += [wish * (1 - is_off) for wish, is_off in zip(wishes, off)]
    for shift, needed in zip(SHIFTS, data.needed):
        for day, wanted in enumerate(needed):
            gap = model.new_int_var(0, wanted, "")
            model.add(sum(line[day][shift] for line in has) + gap >= wanted)
            costs.append(PRICE_OF_A_GAP * gap)
    model.minimize(sum(costs))
