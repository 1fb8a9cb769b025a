"""The default method: a scheduler that shares the effort among the members that suit a problem, and ends the run.

Effort is counted in nominal seconds, worked out from trials and the model's size. So one seed gives one answer,
unless the time limit cuts a member short.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats
from sheetevolve.search.board import PROOF_GAP, SAME, WORTH_WAITING, Board, Member
from sheetevolve.search.methods.annealing.chains import Annealing
from sheetevolve.search.methods.apart import Apart
from sheetevolve.search.methods.contradiction import Contradiction
from sheetevolve.search.methods.convex import Convex
from sheetevolve.search.methods.covariance import CovarianceAdaptation
from sheetevolve.search.methods.descent import Descent
from sheetevolve.search.methods.dispatch.member import Dispatch
from sheetevolve.search.methods.enumeration import Enumeration
from sheetevolve.search.methods.evolution.islands import Evolution
from sheetevolve.search.methods.exact.member import Exact
from sheetevolve.search.methods.holdings import Holdings
from sheetevolve.search.methods.multistart import Multistart
from sheetevolve.search.methods.neighbourhoods.member import Neighbourhoods
from sheetevolve.search.methods.neighbourhoods.short_tapes import ShortTapes
from sheetevolve.search.methods.outer_approximation import OuterApproximation
from sheetevolve.search.methods.packing.member import Packing
from sheetevolve.search.methods.placement import Placement
from sheetevolve.search.methods.tours.restarts import Tours
from sheetevolve.search.methods.whole_fit import WholeFit
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.protocol import Conclusion, Memory, Method, Objective, Point, Scores, Services, Steps, Stop
from sheetevolve.search.runaway import runs_away

OPENERS: list[type[Member]] = [Packing, Exact, Contradiction, Enumeration, Descent, Convex]
"""Each has one turn, in this order. One that is also a searcher goes on from where it stopped."""
SEARCHERS: list[type[Member]] = [
    Packing,
    Neighbourhoods,
    ShortTapes,
    Apart,
    Tours,
    Placement,
    Dispatch,
    WholeFit,
    Holdings,
    Multistart,
    OuterApproximation,
    Evolution,
    Annealing,
    CovarianceAdaptation,
]


class PortfolioParameters(NamedTuple):
    """Times are nominal seconds."""

    leaders_share: float = 3.0
    """The member that made the last gain gets so many times its share."""
    enough_agreement: int = 5
    """Independent restarts that reach the best."""
    least_patience: float = 0.25
    """Without gain, before even such a run ends."""
    patience_if_infeasible: float = 1.0
    patience_for_a_gene: float = 0.25
    patience: tuple[float, float] = 2.0, 8.0
    """The least and most time without gain that ends a run whose restarts do not agree."""
    least_turns: int = 4
    stale_turns: int = 2
    """Turns in a row without gain, before a run may end."""
    most_remembered: int = 50


PARAMETERS = PortfolioParameters()


@dataclass
class _Turn:
    member: Member
    steps: Steps[Conclusion | None]
    scores: Scores | None = None
    """Those that it has yet to be told."""
    has_ended: bool = False


class Portfolio(Method):
    def __init__(self, objective: Objective, options: SearchOptions, memory: Memory | None, services: Services) -> None:
        self._board = Board(objective, options, memory, services)
        self.route = self._board.route
        self._members: list[Member] = []
        """Those that have been found to suit."""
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
        points = sorted([self._board.best, *self._board.finalists], key=lambda point: point.key)
        genes = [point.genes for point in points[: PARAMETERS.most_remembered]]
        return Memory(np.array(genes), {"session": self._board.session})

    def restarts(self, best: Point) -> tuple[int, int]:
        """None count if the answer came from a solver, or if reaching the floor cut the others short."""
        board = self._board
        agreeing = board.agreeing(best)
        return (agreeing, len(board.finalists)) if agreeing and not board.at_floor(best) else (0, 0)

    def stop(self) -> list[Floats]:
        return [candidate for member in self._members for candidate in member.stop()]

    def finish(self, conclusion: Conclusion, best: Point) -> Conclusion:
        board = self._board
        self.floor = board.floor
        board.note(best)
        if conclusion.point:
            board.finalists = []
        conclusion = replace(conclusion, failure=board.failure)
        if best.violation or conclusion.stop.is_proof:
            return conclusion
        gap = (best.cost - board.bound) / (abs(best.cost + board.objective.offset) or math.nan)
        return replace(conclusion, gap=max(gap, PROOF_GAP)) if -PROOF_GAP < gap < 1 else conclusion

    def _run(self) -> Steps[Conclusion]:
        board = self._board
        board.best = (yield board.seeds).best(board.seeds)
        for opener in (kind(board) for kind in OPENERS):
            if opener.suits():
                self._members.append(opener)
                if conclusion := (yield from self._go_on(_Turn(opener, opener.turn()))):
                    return conclusion
        board.has_opened = True
        if not board.at_floor(board.best) and (conclusion := (yield from self._take_turns())):
            return conclusion
        return (yield from self._last_words()) or Conclusion(Stop.AT_FLOOR)

    def _take_turns(self) -> Steps[Conclusion | None]:
        """None once the cost is at its floor."""
        board = self._board
        spent = dict.fromkeys(self._searchers(), 0.0)
        self._members += [member for member in spent if member not in self._members]
        paused: dict[Member, _Turn] = {}
        leader, improved_at, stale_turns = None, 0.0, 0
        while not board.at_floor(board.best):
            member = min(spent, key=lambda x: spent[x] / x.share / (PARAMETERS.leaders_share if x is leader else 1))
            before, started = board.best, board.total_effort()
            turn = paused.pop(member, None) or _Turn(member, member.turn())
            board.others_effort = started - spent[member]
            if conclusion := (yield from self._go_on(turn, started + member.longest_spell)):
                return conclusion
            if turn.has_ended:
                member.turns += 1
            else:
                paused[member] = turn
            spent[member] += board.total_effort() - started
            if member.is_finished:
                del spent[member]
            if not spent:
                return (yield from self._last_words()) or Conclusion(Stop.NO_PROGRESS)
            stale_turns = 0 if board.best.beats(before, SAME) else stale_turns + turn.has_ended
            if board.best.beats(before, WORTH_WAITING):
                leader, improved_at = member, board.total_effort()
            if (yield from runs_away(board.space, board.best, board.floor)):
                return Conclusion(Stop.RUNS_AWAY)
            has_had_turns = stale_turns >= PARAMETERS.stale_turns and all(x.turns for x in spent)
            if has_had_turns and (stop := self._reason_to_stop(improved_at, sum(x.turns for x in spent))):
                before = board.best
                if conclusion := (yield from self._last_words()):
                    return conclusion
                if not board.best.beats(before, WORTH_WAITING):
                    is_infeasible = board.best.violation and board.bound == math.inf
                    return Conclusion(Stop.PROVED_INFEASIBLE if is_infeasible else stop)
                improved_at, stale_turns = board.total_effort(), 0
        return None

    def _searchers(self) -> list[Member]:
        opened = {type(member): member for member in self._members}
        members = (opened.get(kind) or kind(self._board) for kind in SEARCHERS)
        suited = [member for member in members if not member.is_finished and member.suits()]
        return [member for member in suited if member.suffices] or suited

    def _reason_to_stop(self, improved_at: float, turns: int) -> Stop | None:
        board = self._board
        waited = board.total_effort() - improved_at
        least = PARAMETERS.patience_if_infeasible if board.best.violation else PARAMETERS.least_patience
        if board.agreeing(board.best) >= PARAMETERS.enough_agreement and waited >= least:
            return Stop.RESTARTS_AGREE
        patience = np.clip(PARAMETERS.patience_for_a_gene * board.space.size, *PARAMETERS.patience)
        return Stop.NO_PROGRESS if turns >= PARAMETERS.least_turns and waited >= max(patience, improved_at) else None

    def _go_on(self, turn: _Turn, until: float = math.inf) -> Steps[Conclusion | None]:
        """With a member's turn until it ends, or the effort reaches `until`. Another member may break in."""
        while self._board.total_effort() < until:
            for member in (x for x in self._members if x is not turn.member):
                if member.wants_to_break_in() and (conclusion := (yield from self._uncounted(member.break_in()))):
                    return conclusion
            try:
                turn.scores = yield next(turn.steps) if turn.scores is None else turn.steps.send(turn.scores)
            except StopIteration as end:
                turn.has_ended = True
                result: Conclusion | None = end.value
                return result
        return None

    def _last_words(self) -> Steps[Conclusion | None]:
        for member in self._members:
            if conclusion := (yield from self._uncounted(member.last_word())):
                return conclusion
        return None

    def _uncounted(self, steps: Steps[Conclusion | None]) -> Steps[Conclusion | None]:
        """When these are taken depends on timing. If their effort counted, so would the other members' turns."""
        started = self._board.total_effort()
        conclusion = yield from steps
        self._board.add_work(0, started - self._board.total_effort())
        return conclusion
