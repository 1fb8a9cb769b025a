"""Differential evolution on islands, local search from the best of each, and kicks. It suits any genes."""

import numpy as np

from sheetevolve.formulation.space import Floats, Kind
from sheetevolve.search.board import Member
from sheetevolve.search.improving import hop, improve, refit_neighbours, within_linear_rules
from sheetevolve.search.methods.evolution.differential import evolve
from sheetevolve.search.methods.evolution.parameters import PARAMETERS
from sheetevolve.search.neighbours import creep
from sheetevolve.search.protocol import Point, Steps

_SEEDED, _SCATTERED, _NEAR = 1, 2, 3
"""The island that holds the seeds; and in each cycle, those that start on all scales and near the start."""


class Evolution(Member):
    longest_spell = PARAMETERS.longest_spell

    def suits(self) -> bool:
        space = self.board.space
        return not space.of_kind(Kind.ORDER).all() or (space.size <= PARAMETERS.longest_order and not self.board.flows)

    def turn(self) -> Steps[None]:
        """Evolve fresh islands, improve what each found, then hop from basin to basin around the best."""
        board = self.board
        space, started = board.space, board.effort()
        islands, generations = self._islands(), self._generations()
        lenient = board.has_equalities and bool(space.real.any())
        leaders = yield from evolve(space, islands, generations, board.repair, lenient, board.floor, board.rng)
        yield from self._improve_leaders(leaders, islands, started)
        if board.at_floor(board.best):
            return
        earlier = board.best
        yield from self._polish_best()
        yield from self._hop_from_best(islands, started)
        # Polishing the best restart must not count as one more restart that agrees with it.
        board.finalists = [board.best if point is earlier else point for point in board.finalists]

    def _generations(self) -> int:
        space = self.board.space
        if space.of_kind(Kind.ORDER).all():
            return PARAMETERS.order_generations
        first = PARAMETERS.least_generations + PARAMETERS.generations_for_a_gene * space.size
        growth = PARAMETERS.growth ** min(self.turns, PARAMETERS.growing_turns)
        return int(min(first, PARAMETERS.most_generations) * growth)

    def _improve_leaders(self, leaders: list[Point], islands: Floats, started: float) -> Steps[None]:
        """The best first, for as long as the effort allows."""
        board, space = self.board, self.board.space
        allowed = PARAMETERS.improving_seconds + PARAMETERS.improving_ratio * (board.effort() - started)
        growth = min(self.turns + 1, PARAMETERS.leader_growing_turns)
        patience = int(PARAMETERS.leader_kicks_for_a_gene * space.size * growth)
        for place, leader in enumerate(sorted(leaders, key=lambda point: point.key)):
            is_spent = place >= PARAMETERS.always_improved and board.effort() - started > allowed
            if board.at_floor(board.best) or is_spent:
                break
            leader = yield from improve(board, leader)
            if not space.real.any():
                leader = yield from hop(board, leader, islands, patience)
            board.note_restart(leader)

    def _polish_best(self) -> Steps[None]:
        board, space = self.board, self.board.space
        if space.real.any() and not board.at_floor(board.best):
            board.note((yield from refit_neighbours(board, board.best)))
            if not board.knowledge.is_smooth:
                board.note((yield from creep(space, board.best, board.batch, board.repair, board.rng)))

    def _hop_from_best(self, islands: Floats, started: float) -> Steps[None]:
        """Kicks get more of the effort the further fresh restarts fall short of the best."""
        board = self.board
        if board.agreeing(board.best) > 1:
            kicking = PARAMETERS.kicking_if_agreed
        elif board.best.beats(board.finalists[-1], PARAMETERS.far_ahead):
            kicking = PARAMETERS.kicking_if_far_ahead
        else:
            kicking = PARAMETERS.kicking
        until = board.effort() + (board.effort() - started) * kicking
        patience = PARAMETERS.best_kicks_for_a_gene * board.space.size
        board.note((yield from hop(board, board.best, islands, patience, until)))

    def _islands(self) -> Floats:
        """(islands, members, genes). Each starts on a scale of its own. In the first turn, one is given the seeds."""
        board = self.board
        space, rng = board.space, board.rng
        count, size = self._count_and_size()
        is_wide = bool(space.wide.any())
        islands = np.empty((count, size, space.size))
        for i in range(count):
            reach = PARAMETERS.reaches[(self.turns * count + i) % len(PARAMETERS.reaches)]
            islands[i] = space.sample(rng, size, reach, near=is_wide and i % PARAMETERS.wide_cycle == _NEAR)
        if is_wide:
            for i in range(_SCATTERED, count, PARAMETERS.wide_cycle):
                islands[i] = space.scatter(rng, size)
        if self.turns == 0:
            islands[_SEEDED, : len(board.seeds)] = board.seeds[:size]
        if not space.real.all() and board.best.violation:
            for island in islands[: PARAMETERS.solved_islands]:
                island[-1] = within_linear_rules(board, island[-1], PARAMETERS.solver_nodes)
        return islands

    def _count_and_size(self) -> tuple[int, int]:
        """How many islands there are, and how many members each has."""
        board, genes = self.board, self.board.space.size
        if board.is_slow:
            size = np.clip(PARAMETERS.slow_members_for_a_gene * genes, *PARAMETERS.slow_members)
            return PARAMETERS.slow_islands, int(size)
        count = PARAMETERS.fast_islands if board.objective.pace > PARAMETERS.fast_pace else PARAMETERS.islands
        return count, int(np.clip(PARAMETERS.members_for_a_gene * genes, *PARAMETERS.members))
