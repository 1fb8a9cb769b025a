"""A linear model goes to HiGHS."""

import itertools
from collections.abc import Sequence

import numpy as np

from sheetevolve.formulation.space import Floats, Space
from sheetevolve.search.board import Board, Member
from sheetevolve.search.linear import cuts_against, next_best, solve_linear
from sheetevolve.search.neighbours import creep, descend_wholes
from sheetevolve.search.protocol import Conclusion, Row, Steps, Stop

_MOST_CUTS = 20


class LinearModel(Member):
    def suits(self) -> bool:
        return self.board.structure.program is not None

    def turn(self) -> Steps[Conclusion | None]:
        """The solver's tolerances are not ours, so the scores must bear out what it says."""
        board = self.board
        if (program := board.structure.program) is None:
            return None
        space, objective, rows, is_exact = program.space, program.objective, list(program.rows), True
        for _ in range(_MOST_CUTS):
            x, conclusion = solve_linear(space, objective, rows, board.seconds_left)
            found = board.best if x is None else (yield from board.score(x[: board.space.size]))
            board.note(found)
            if x is None or conclusion is None:
                return conclusion if is_exact and board.best.violation else None
            if conclusion.stop is Stop.PROVED_INFEASIBLE:
                return conclusion if is_exact and board.best.violation else None
            if found.violation == 0:
                if conclusion.stop.proves_optimal:
                    yield from show_alternatives(board, space, objective, rows, x)
                return conclusion if is_exact else Conclusion(Stop.SHORT_OF_PROOF)
            cuts, keeps_all = cuts_against(space, rows, x)
            if not cuts:
                break
            rows, is_exact = rows + cuts, is_exact and keeps_all
        return None


def show_alternatives(board: Board, program: Space, objective: Floats, rows: Sequence[Row], x: Floats) -> Steps[None]:
    """The linear solver gives one answer, so the driver is shown others if it is to keep several."""
    space = board.space
    if board.keep_best > 1:
        switches = np.setdiff1d(
            np.flatnonzero(~space.real & (space.low == 0) & (space.high == 1)), board.structure.unread
        ).astype(np.int64)
        others = next_best(program, objective, rows, x, switches, board.seconds_left)
        for other in itertools.islice(others, board.keep_best - 1):
            yield from board.score(other[: space.size].round(9))
        yield from descend_wholes(space, board.best, board.batch * 2, board.repair, board.rng)
        yield from creep(space, board.best, board.batch, board.repair, board.rng)
