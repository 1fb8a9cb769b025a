"""The default method: a scheduler that shares the effort among the members that suit a problem, and ends the run.

Effort is counted in nominal seconds, worked out from trials and the model's size. So one seed gives one answer,
on any number of cores, unless the time limit cuts a member short.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from sheetevolve.formulation.space import Floats, Space
from sheetevolve.search.board import SAME, WORTH_WAITING, Board, Member
from sheetevolve.search.methods.annealing.chains import Annealing
from sheetevolve.search.methods.apart import Apart
from sheetevolve.search.methods.contradiction import Contradiction
from sheetevolve.search.methods.covariance import CovarianceAdaptation
from sheetevolve.search.methods.descent import Descent
from sheetevolve.search.methods.enumeration import Enumeration
from sheetevolve.search.methods.evolution.islands import Evolution
from sheetevolve.search.methods.holdings import Holdings
from sheetevolve.search.methods.linear_model import LinearModel
from sheetevolve.search.methods.placement import Placement
from sheetevolve.search.methods.projection import Projection
from sheetevolve.search.methods.solvers import PROOF_GAP, Solvers
from sheetevolve.search.methods.tours.restarts import Tours
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.protocol import Conclusion, Memory, Method, Point, Scores, Services, Steps, Stop, Structure
from sheetevolve.search.runaway import runs_away

OPENERS: list[type[Member]] = [LinearModel, Contradiction, Enumeration, Descent]
"""Each has one turn, in this order."""
SEARCHERS: list[type[Member]] = [
    Apart,
    Tours,
    Placement,
    Projection,
    Holdings,
    Evolution,
    Annealing,
    CovarianceAdaptation,
]

_LEADERS_SHARE = 3.0
"""The member that made the last gain gets so many times its share."""
_ENOUGH_AGREEMENT = 5
_LEAST_PATIENCE = 0.25
_PATIENCE_FOR_A_GENE, _PATIENCE = 0.25, (2.0, 8.0)
"""Nominal seconds without gain that end a run whose restarts do not agree; and their least and most."""
_QUICK_TO_DESCEND = 20
"""Genes. With more, the solver starts without waiting for a first local optimum."""
_BEFORE_A_LARGE_SOLVE = 1.0
_MOST_REMEMBERED = 50


@dataclass
class _Turn:
    steps: Steps[Conclusion | None]
    scores: Scores | None = None
    """Those that it has yet to be told."""
    has_ended: bool = False


class Portfolio(Method):
    def __init__(
        self, space: Space, structure: Structure, options: SearchOptions, memory: Memory | None, services: Services
    ) -> None:
        self._board = board = Board(space, structure, options, memory, services)
        self._solvers = Solvers(board)
        self._is_solving = self._is_polished = False
        self._steps = self._run()
        self._scores: Scores | None = None

    def ask(self) -> Floats | Conclusion:
        try:
            return next(self._steps) if self._scores is None else self._steps.send(self._scores)
        except StopIteration as end:
            conclusion: Conclusion = end.value
            return conclusion

    def tell(self, scores: Scores) -> None:
        self._scores = scores

    def memory(self) -> Memory:
        points = sorted([self._board.best, *self._board.finalists], key=lambda point: point.key)[:_MOST_REMEMBERED]
        return Memory(np.array([point.genes for point in points]), {"session": self._board.session})

    def restarts(self, best: Point) -> tuple[int, int]:
        """None count if the answer came from a solver, or if reaching the floor cut the others short."""
        board = self._board
        return (
            (board.agreeing(best), len(board.finalists))
            if board.agreeing(best) and not board.at_floor(best)
            else (0, 0)
        )

    def finish(self, conclusion: Conclusion, best: Point) -> Conclusion:
        board = self._board
        self._solvers.stop()
        self.floor = board.floor
        board.note(best)
        if conclusion.point:
            board.finalists = []
        if best.violation or conclusion.stop.is_proof or conclusion.gap is not None:
            return conclusion
        gap = (best.cost - board.bound) / (abs(best.cost + board.structure.offset) or math.nan)
        return replace(conclusion, gap=max(gap, PROOF_GAP)) if -PROOF_GAP < gap < 1 else conclusion

    def _run(self) -> Steps[Conclusion]:
        board = self._board
        board.best = (yield board.seeds).best(board.seeds)
        for opener in (kind(board) for kind in OPENERS):
            if isinstance(opener, Descent) and board.space.size > _QUICK_TO_DESCEND:
                self._start_the_solver()
            if opener.suits() and (conclusion := (yield from self._beside_the_solver(_Turn(opener.turn())))):
                return conclusion
        spent = {member: 0.0 for member in (kind(board) for kind in SEARCHERS) if member.suits()}
        spent = {member: 0.0 for member in spent if member.suffices} or spent
        paused: dict[Member, _Turn] = {}
        leader, improved_at, stale_turns = None, 0.0, 0
        while not board.at_floor(board.best):
            self._start_the_solver()
            member = min(spent, key=lambda x: spent[x] / x.share / (_LEADERS_SHARE if x is leader else 1))
            before, started = board.best, board.total_effort()
            turn = paused.pop(member, None) or _Turn(member.turn())
            board.others_effort = started - spent[member]
            if conclusion := (yield from self._beside_the_solver(turn, started + member.longest_spell)):
                return conclusion
            member.turns += turn.has_ended
            paused.update({} if turn.has_ended else {member: turn})
            spent[member] += board.total_effort() - started
            stale_turns = 0 if board.best.beats(before, SAME) else stale_turns + turn.has_ended
            if board.best.beats(before, WORTH_WAITING):
                leader, improved_at = member, board.total_effort()
            if (yield from runs_away(board.space, board.best, board.floor)):
                return Conclusion(Stop.RUNS_AWAY)
            has_had_turns = stale_turns >= 2 and all(x.turns for x in spent)
            stop = self._reason_to_stop(improved_at, sum(x.turns for x in spent)) if has_had_turns else None
            if stop:
                before = board.best
                if conclusion := (yield from self._hear_the_solver()):
                    return conclusion
                if not board.best.beats(before, WORTH_WAITING):
                    return Conclusion(
                        Stop.PROVED_INFEASIBLE if board.best.violation and board.bound == math.inf else stop
                    )
                improved_at, stale_turns = board.total_effort(), 0
        return (yield from self._hear_the_solver()) or Conclusion(Stop.AT_FLOOR)

    def _start_the_solver(self) -> None:
        solvers = self._solvers
        if (
            not solvers.turns
            and solvers.suits()
            and (not solvers.is_large or self._board.total_effort() > _BEFORE_A_LARGE_SOLVE)
        ):
            solvers.turns, self._is_solving = 1, True
            solvers.start()

    def _reason_to_stop(self, improved_at: float, turns: int) -> Stop | None:
        board = self._board
        waited = board.total_effort() - improved_at
        if board.agreeing(board.best) >= _ENOUGH_AGREEMENT and waited >= _LEAST_PATIENCE * (
            4 if board.best.violation else 1
        ):
            return Stop.RESTARTS_AGREE
        patience = np.clip(_PATIENCE_FOR_A_GENE * board.space.size, *_PATIENCE)
        return Stop.NO_PROGRESS if turns > 3 and waited >= max(patience, improved_at) else None

    def _beside_the_solver(self, turn: "_Turn", until: float = math.inf) -> Steps[Conclusion | None]:
        """Goes on with a member's turn until it ends, or the effort reaches `until`. The solver may break in."""
        while self._board.total_effort() < until:
            if self._is_solving and not self._is_polished and self._solvers.has_ended:
                if conclusion := (yield from self._polish()):
                    return conclusion
                if self._solvers.is_out_of_time or self._board.counts_generations:
                    yield from self._hear_the_solver()
            try:
                turn.scores = yield next(turn.steps) if turn.scores is None else turn.steps.send(turn.scores)
            except StopIteration as end:
                turn.has_ended = True
                result: Conclusion | None = end.value
                return result
        return None

    def _polish(self) -> Steps[Conclusion | None]:
        """Its effort does not count, or its timing would change the other members' turns."""
        self._is_polished, started = True, self._board.total_effort()
        conclusion = yield from self._solvers.turn()
        self._board.add_work(0, started - self._board.total_effort())
        return conclusion

    def _hear_the_solver(self) -> Steps[Conclusion | None]:
        if not self._is_solving:
            return None
        self._solvers.wait()
        conclusion = None if self._is_polished else (yield from self._polish())
        self._is_solving = False
        self._solvers.share_findings()
        return conclusion
