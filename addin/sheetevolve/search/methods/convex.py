"""A convex model lies above its tangent. So the best that the tangent at a local optimum allows is a proof."""

from sheetevolve.formulation.definitions import Greatest, Tail
from sheetevolve.formulation.tangent import Values, tangent
from sheetevolve.search.board import Member
from sheetevolve.search.protocol import Conclusion, Steps, Stop
from sheetevolve.solvers.choosing import solve_exactly
from sheetevolve.solvers.exact import Request


class Convex(Member):
    def suits(self) -> bool:
        board = self.board
        return board.best.violation == 0 and not board.at_floor(board.best) and board.route.is_convex

    def turn(self) -> Steps[Conclusion | None]:
        board, formulation = self.board, self.board.knowledge.formulation
        yield board.best.genes[None].copy()  # the driver looks at the clock, and at Stop
        linear = formulation and tangent(formulation, Values.at(formulation, board.best.genes), keeps=(Greatest, Tail))
        solution = linear and solve_exactly(linear, Request(board.seconds_left))
        if not linear or not solution:
            return None
        bound, tolerance = linear.cost_of(solution.bound), board.proof_tolerance(board.best)
        if bound > board.best.cost + tolerance:
            return None  # the mirror undercuts it
        board.bound = max(board.bound, bound)
        return Conclusion(Stop.PROVED_BY_BOUND, point=board.best) if board.best.cost - bound <= tolerance else None
