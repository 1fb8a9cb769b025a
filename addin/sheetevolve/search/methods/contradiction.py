"""If the linear constraints alone cannot hold, no search of a nonlinear model can help."""

from dataclasses import replace

from sheetevolve.formulation.linear import ZERO
from sheetevolve.search.board import Member
from sheetevolve.search.improving import improve
from sheetevolve.search.protocol import Conclusion, Steps, Stop
from sheetevolve.solvers.choosing import nearest_point, solve_exactly
from sheetevolve.solvers.exact import Request, Status


class Contradiction(Member):
    def suits(self) -> bool:
        board = self.board
        is_open = board.best.violation > 0 and board.space.real.all() and not board.knowledge.is_linear
        return bool(is_open and board.is_constrained and board.knowledge.linear_part)

    def turn(self) -> Steps[Conclusion | None]:
        board, linear = self.board, self.board.knowledge.linear_part
        if linear is None or not linear.constraints:
            return None
        solution = solve_exactly(replace(linear, goal=ZERO), Request(board.seconds_left))
        is_contradicted = solution is not None and solution.status is Status.INFEASIBLE
        if not is_contradicted or (nearest := nearest_point(linear, Request(board.seconds_left))) is None:
            return None
        board.note((yield from board.score(nearest)))
        board.note((yield from improve(board, board.best)))
        return Conclusion(Stop.PROVED_INFEASIBLE) if board.best.violation else None
