"""If the linear constraints alone cannot hold, no search of a nonlinear model can help."""

import math

import numpy as np

from sheetevolve.search.board import Member
from sheetevolve.search.improving import improve
from sheetevolve.search.linear import solve_linear
from sheetevolve.search.protocol import Conclusion, Steps, Stop


class Contradiction(Member):
    def suits(self) -> bool:
        board = self.board
        return bool(
            board.best.violation and board.structure.rows and not board.structure.program and board.space.real.all()
        )

    def turn(self) -> Steps[Conclusion | None]:
        board = self.board
        hard = [row for row in board.structure.rows if row[3] == math.inf]
        nearest, conclusion = solve_linear(board.space, np.zeros(board.space.size), hard, board.seconds_left)
        if nearest is None or conclusion is None or conclusion.stop is not Stop.PROVED_INFEASIBLE:
            return None
        board.note((yield from board.score(nearest)))
        board.note((yield from improve(board, board.best)))
        return conclusion if board.best.violation else None
