"""Differential evolution on islands, local search from the best of each, and kicks. It suits any genes."""

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.board import Member
from sheetevolve.search.improving import hop, improve, refit_neighbours, within_linear_rules
from sheetevolve.search.methods.evolution.differential import evolve
from sheetevolve.search.neighbours import creep
from sheetevolve.search.protocol import Steps

_REACHES = (1.0, 1.0, 10.0, 100.0, 0.1, 1e3, 1e4, 1e6)
_LONGEST_ORDER = 60
"""On a longer order with no other genes, annealing does better with the same effort."""


class Evolution(Member):
    longest_spell = 0.3

    def suits(self) -> bool:
        space = self.board.space
        return not space.of_kind(Kind.ORDER).all() or (space.size <= _LONGEST_ORDER and not self.board.flows)

    def turn(self) -> Steps[None]:
        """Evolve fresh islands, improve what each found, then hop from basin to basin around the best."""
        board, number = self.board, self.turns
        space, started = board.space, board.effort()
        islands = self._islands(number)
        ordered = space.of_kind(Kind.ORDER).all()
        generations = 20 if ordered else int(min(20 + 4 * space.size, 200) * 1.6 ** min(number, 9))
        lenient = board.has_equalities and bool(space.real.any())
        leaders = yield from evolve(space, islands, generations, board.repair, lenient, board.floor, board.rng)
        share = (board.effort() - started) / len(leaders)
        for place, leader in enumerate(sorted(leaders, key=lambda point: point.key)):
            if board.at_floor(board.best) or (place >= 2 and board.effort() - started > 0.3 + 4 * share * len(leaders)):
                break
            leader = yield from improve(board, leader)
            if not space.real.any():
                leader = yield from hop(board, leader, islands, patience=space.size * min(number + 1, 4) // 2)
            board.note_restart(leader)
        earlier = board.best
        if space.real.any() and not board.at_floor(board.best):
            board.note((yield from refit_neighbours(board, board.best)))
            if not board.knowledge.is_smooth:
                board.note((yield from creep(space, board.best, board.batch, board.repair, board.rng)))
        # Kicks get more of the effort the further fresh restarts fall short of the best.
        far_ahead = board.best.beats(board.finalists[-1], 0.01)
        kicking = 0.1 if board.agreeing(board.best) > 1 else 3.0 if far_ahead else 1.0
        until = board.effort() + (board.effort() - started) * kicking
        board.note((yield from hop(board, board.best, islands, patience=20 * space.size, until=until)))
        # Polishing the best restart must not count as one more restart that agrees with it.
        board.finalists = [board.best if point is earlier else point for point in board.finalists]

    def _islands(self, number: int) -> Floats:
        """Each island starts on a scale of its own. Every other round, one of them is given the best so far."""
        board = self.board
        space, rng = board.space, board.rng
        count = 2 if board.is_slow else 8 if board.objective.pace > 500_000 else 4
        size = int(np.clip(4 * space.size, 8, 20) if board.is_slow else np.clip(6 * space.size, 32, 64))
        wide = bool(space.wide.any())
        reaches = [_REACHES[(number * count + i) % len(_REACHES)] for i in range(count)]
        islands = np.stack(
            [space.sample(rng, size, reach, near=wide and i % 4 == 3) for i, reach in enumerate(reaches)]
        )
        for i in range(2, count, 4) if wide else ():
            islands[i] = space.scatter(rng, size)
        if number == 0:
            islands[1, : len(board.seeds)] = board.seeds[:size]
        if not space.real.all() and board.best.violation:
            for island in islands[:4]:
                island[-1] = within_linear_rules(board, island[-1], 50)
        return islands
