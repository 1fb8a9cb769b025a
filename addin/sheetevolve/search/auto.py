"""The default policy: which of the methods to use, for how long, and when to stop.

Effort is counted in nominal seconds, worked out from trials and the model's size. The clock only
ever cuts a run short, so one seed always gives one answer.
"""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from sheetevolve.search.differential import evolve
from sheetevolve.search.exhaustive import candidate_count, try_everything
from sheetevolve.search.linear import cuts_against, next_best, solve_linear
from sheetevolve.search.neighbours import creep, descend_order, descend_wholes, kick, pair_moves, single_steps
from sheetevolve.search.protocol import Conclusion, Memory, Point, Program, Row, Scores, Steps, Stop, Structure
from sheetevolve.search.refinement import refine
from sheetevolve.search.repair import Repair, holds_for_wholes
from sheetevolve.search.runaway import runs_away
from sheetevolve.search.space import Floats, Kind, Space

_REACHES = (1.0, 1.0, 10.0, 100.0, 0.1, 1e3, 1e4, 1e6)
_SAME, _WORTH_WAITING = 1e-6, 1e-4  # shares of the cost; the second is the convergence of Excel's Solver
_SAME_MISS = 1e-3  # a share of the violation
_ENOUGH_AGREEMENT = 5
_LEAST_PATIENCE, _MOST_PATIENCE = 0.25, 8.0
_NODES = 500
_MOST_CUTS = 20


class Auto:
    def __init__(
        self,
        space: Space,
        structure: Structure,
        seed: int,
        memory: Memory | None,
        effort: Callable[[], float],
        seconds_left: Callable[[], float],
        keep_best: int = 0,
    ) -> None:
        self._keep_best = keep_best
        self._space, self._structure, self._effort, self._seconds_left = (
            space,
            structure,
            effort,
            seconds_left,
        )
        self._session = int(memory.state.get("session", 0)) + 1 if memory else 0
        self._rng = np.random.default_rng([seed, self._session])
        self._repair = Repair(space, structure.rows)
        self._seeds = np.vstack((space.start, *(memory.population if memory else ())))
        self._slow = structure.pace < 20_000
        self._batch = 32 if self._slow else 256
        self.floor = structure.floor
        """A cost at or below this cannot usefully be improved."""
        self.finalists: list[Point] = []
        """What each independent restart ended on."""
        self._best = Point(math.inf, math.inf, space.start)
        self._steps = self._policy()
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
        points = sorted([self._best, *self.finalists], key=lambda point: point.key)[:50]
        return Memory(np.array([point.genes for point in points]), {"session": self._session})

    def agreeing(self, best: Point) -> int:
        margin = _SAME_MISS if best.violation else _SAME
        return sum(1 for point in self.finalists if not best.beats(point, margin) or self._at_floor(point))

    def _at_floor(self, point: Point) -> bool:
        return point.violation == 0 and point.cost <= self.floor

    def _policy(self) -> Steps[Conclusion]:
        space, structure = self._space, self._structure
        self._best = (yield self._seeds).best(self._seeds)
        if structure.program is not None:
            conclusion = yield from self._solve_linear(structure.program)
            if conclusion:
                return conclusion
        if candidate_count(space) <= max(500, min(structure.pace * 0.3, 4e6)):
            yield from try_everything(space)
            return Conclusion(Stop.ALL_TRIED)
        if (yield from self._solve_restated()):
            return Conclusion(Stop.RESTATED)
        improved_at, stale_rounds = 0.0, 0
        for number in itertools.count():
            before = self._best
            yield from self._round(number)
            best = self._best
            stale_rounds += 1
            if best.beats(before, _SAME):
                stale_rounds = 0
            if best.beats(before, _WORTH_WAITING):
                improved_at = self._effort()
            if self._at_floor(best):
                return Conclusion(Stop.AT_FLOOR)
            if (yield from runs_away(space, best, self.floor)):
                return Conclusion(Stop.RUNS_AWAY)
            waited = self._effort() - improved_at
            if (
                self.agreeing(best) >= _ENOUGH_AGREEMENT
                and stale_rounds >= 2
                and waited >= _LEAST_PATIENCE * (4 if best.violation else 1)
            ):
                return Conclusion(Stop.RESTARTS_AGREE)
            if number >= 3 and waited >= max(_MOST_PATIENCE, improved_at):
                break
        return Conclusion(Stop.NO_PROGRESS)

    def _solve_linear(self, program: Program) -> Steps[Conclusion | None]:
        """The solver's tolerances are not ours, so the scores must bear out what it says."""
        space, objective, rows, is_exact = program.space, program.objective, list(program.rows), True
        for _ in range(_MOST_CUTS):
            x, conclusion = solve_linear(space, objective, rows, self._seconds_left)
            found = self._best if x is None else (yield from self._score(x[: self._space.size]))
            self._note(found)
            if x is None or conclusion is None:
                return conclusion if is_exact and self._best.violation else None
            if conclusion.stop is Stop.PROVED_INFEASIBLE:
                return conclusion if is_exact and self._best.violation else None
            if found.violation == 0:
                if conclusion.stop.proves_optimal:
                    yield from self._alternatives(space, objective, rows, x)
                return conclusion if is_exact else Conclusion(Stop.SHORT_OF_PROOF)
            cuts, keeps_all = cuts_against(space, rows, x)
            if not cuts:
                break
            rows, is_exact = rows + cuts, is_exact and keeps_all
        return None

    def _solve_restated(self) -> Steps[bool]:
        """Whether that settles the model. If not, evolution starts from what it found."""
        if (model := self._structure.restate()) is None:
            return False
        x, conclusion = solve_linear(model.space, model.objective, model.rows, self._seconds_left, _NODES)
        if x is None:
            return False
        genes = x[: self._space.size]
        # An IF takes 1e-15 for more than 0.
        twins = np.clip([genes.round(9), genes.round(12), genes], *self._space.box)
        found = (yield twins).best(twins)
        self._note(found)
        self._seeds = np.vstack((found.genes, self._seeds))
        promised = float(model.objective @ x) + model.constant
        size = float(np.abs(model.objective * x).sum())
        kept = found.violation == 0 and math.isclose(found.cost, promised, rel_tol=1e-7, abs_tol=1e-9 * size)
        if not (kept and model.complete and conclusion and conclusion.stop.proves_optimal) or self._best.beats(
            found, _SAME
        ):
            return False
        yield from creep(self._space, found, self._batch, self._repair, self._rng)  # up to the edge of a strict test
        yield from self._alternatives(model.space, model.objective, model.rows, x)
        return True

    def _alternatives(self, program: Space, objective: Floats, rows: Sequence[Row], x: Floats) -> Steps[None]:
        """The linear solver gives one answer, so the driver is shown others if it is to keep several."""
        space = self._space
        if self._keep_best > 1:
            switches = np.setdiff1d(
                np.flatnonzero(~space.real & (space.low == 0) & (space.high == 1)), self._structure.unread
            ).astype(np.int64)
            others = next_best(program, objective, rows, x, switches, self._seconds_left)
            for other in itertools.islice(others, self._keep_best - 1):
                yield from self._score(other[: space.size].round(9))
            yield from descend_wholes(space, self._best, self._batch * 2, self._repair, self._rng)
            yield from creep(space, self._best, self._batch, self._repair, self._rng)

    def _score(self, x: Floats) -> Steps[Point]:
        candidates = x[None].copy()
        return (yield candidates).point(candidates, 0)

    def _note(self, point: Point) -> None:
        if point.beats(self._best):
            self._best = point

    def _round(self, number: int) -> Steps[None]:
        """Evolve fresh islands, improve what each found, then hop from basin to basin around the best."""
        space, started = self._space, self._effort()
        islands = self._islands(number)
        if number == 0:
            yield from self._set_floor(islands[0])
            if self._slow or space.real.any():
                self.finalists.append((yield from self._improve(self._best)))
                self._note(self.finalists[-1])
        ordered = space.of_kind(Kind.ORDER).all()
        generations = 20 if ordered else int(min(20 + 4 * space.size, 200) * 1.6 ** min(number, 9))
        lenient = sum(self._structure.equalities) > 0 and bool(space.real.any())
        leaders = yield from evolve(space, islands, generations, self._repair, lenient, self.floor, self._rng)
        share = (self._effort() - started) / len(leaders)
        for place, leader in enumerate(sorted(leaders, key=lambda point: point.key)):
            if self._at_floor(self._best) or (place >= 2 and self._effort() - started > 0.3 + 4 * share * len(leaders)):
                break
            leader = yield from self._improve(leader)
            if not space.real.any():
                leader = yield from self._hop(leader, islands, patience=space.size * min(number + 1, 4) // 2)
            self.finalists.append(leader)
            self._note(leader)
        earlier = self._best
        if space.real.any() and not self._at_floor(self._best):
            self._note((yield from self._refit_neighbours(self._best)))
            if not self._structure.smooth:
                self._note((yield from creep(space, self._best, self._batch, self._repair, self._rng)))
        # Kicks get more of the effort the further fresh restarts fall short of the best.
        far_ahead = self._best.beats(self.finalists[-1], 0.01)
        kicking = 0.1 if self.agreeing(self._best) > 1 else 3.0 if far_ahead else 1.0
        until = self._effort() + (self._effort() - started) * kicking
        self._note((yield from self._hop(self._best, islands, patience=20 * space.size, until=until)))
        # Polishing the best restart must not count as one more restart that agrees with it.
        self.finalists = [self._best if point is earlier else point for point in self.finalists]

    def _islands(self, number: int) -> Floats:
        """Each island starts on a scale of its own. Every other round, one of them is given the best so far."""
        space, rng = self._space, self._rng
        count = 2 if self._slow else 8 if self._structure.pace > 500_000 else 4
        size = int(np.clip(4 * space.size, 8, 20) if self._slow else np.clip(6 * space.size, 32, 64))
        wide = bool(space.wide.any())
        reaches = [_REACHES[(number * count + i) % len(_REACHES)] for i in range(count)]
        islands = np.stack(
            [space.sample(rng, size, reach, near=wide and i % 4 == 3) for i, reach in enumerate(reaches)]
        )
        for i in range(2, count, 4) if wide else ():
            islands[i] = space.scatter(rng, size)
        if number == 0:
            islands[1, : len(self._seeds)] = self._seeds[:size]
        if self._structure.rows and not space.real.all() and self._best.violation:
            for island in islands[:4]:
                aim = rng.standard_normal(space.size) * space.bounded
                x, _ = solve_linear(space, aim, self._structure.rows, self._seconds_left, nodes=50)
                island[-1] = island[-1] if x is None or space.parts(Kind.ORDER) else x
        return islands

    def _set_floor(self, sample: Floats) -> Steps[None]:
        """Within rounding error of the known floor, measured against a typical cost, is as good as at it."""
        if math.isfinite(self.floor):
            costs = (yield self._repair(sample[: 4 if self._slow else None].copy(), self._rng)).cost
            typical = min(np.sort(costs)[len(costs) // 4] - self.floor, 1e9 if self._structure.squares else 1e4)
            self.floor += 1e-14 * abs(self.floor) + typical * (1e-24 if self._structure.squares else 1e-14)

    def _improve(self, point: Point, settled: Floats | None = None, iterations: int = 200) -> Steps[Point]:
        space = self._space
        for part in space.parts(Kind.ORDER):
            point = yield from descend_order(point, part, settled)
        if not space.real.all() and not space.real.any():
            return (yield from descend_wholes(space, point, self._batch * 2, self._repair, self._rng))
        point = yield from self._refined(point, iterations)
        moved = yield from descend_wholes(space, point, self._batch * 2, self._repair, self._rng)
        return point if moved is point else (yield from self._refined(moved, iterations))

    def _refined(self, point: Point, iterations: int) -> Steps[Point]:
        """Again after a large gain, since the solver's scaling was that of the old point."""
        if self._structure.details is None:
            return (yield from creep(self._space, point, self._batch, self._repair, self._rng))
        for _ in range(3):
            x = refine(self._space, self._structure, point.genes, iterations)
            found = yield from self._score(self._repair(x[None].copy(), self._rng)[0])
            earlier, point = point, found if found.beats(point) else point
            if self._at_floor(point) or not found.beats(earlier, 1e-4) or iterations < 100:
                break
        return point

    def _refit_neighbours(self, point: Point) -> Steps[Point]:
        """A step in a whole gene often pays only once the real genes have followed it."""
        genes = np.flatnonzero(self._space.of_kind(Kind.INTEGER, Kind.BINARY, Kind.GROUP))
        while len(genes) and not self._at_floor(point):
            moves = single_steps(self._space, point.genes, genes, np.array([1.0, -1.0, 2.0, -2.0]))
            pairs = np.unique(pair_moves(self._space, point.genes, genes, self._batch, self._rng), axis=0)
            moves = np.vstack([self._rng.permutation(some)[: self._batch // 8] for some in (moves, pairs)])
            for x in moves[holds_for_wholes(self._space, self._structure.rows, moves)]:
                found = yield from self._refined(Point(math.inf, math.inf, x), 20)
                if found.beats(point, _SAME):
                    point = yield from self._refined(found, 200)
                    break
            else:
                break
        return point

    def _hop(self, point: Point, islands: Floats, patience: int, until: float = math.inf) -> Steps[Point]:
        """Iterated local search, until `patience` kicks in a row have failed."""
        failures, rng, allowance = 0, self._rng, until - self._effort()
        donors = np.vstack((*islands, self._space.sample(rng, islands.shape[1] * 2)))
        if self._space.wide.any():
            donors = np.vstack((donors, self._space.scatter(rng, len(donors), like=point.genes)))
        while failures < patience and self._effort() < until and not self._at_floor(point):
            x = kick(self._space, point.genes, donors[rng.integers(len(donors))], rng)
            found = yield from self._score(self._repair(x[None], rng)[0])
            found = yield from self._improve(found, point.genes, iterations=50)
            failures = 0 if found.beats(point, _SAME) else failures + 1
            if found.beats(point, _WORTH_WAITING):
                until = max(until, self._effort() + allowance)  # for as long as it pays
            point = point if point.beats(found) else found
        return point
