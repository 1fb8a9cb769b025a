"""Local search: try a batch of small changes, take the best, and go on until none helps."""

from dataclasses import dataclass

import numpy as np

from sheetevolve.formulation.space import Chromosome, Floats, Kind, Space, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.search.repair import Repair


@dataclass(frozen=True)
class NeighbourParameters:
    margin: float = 1e-12
    """In orders and whole numbers, a gain below this share is taken for rounding."""
    places_at_a_time: int = 40
    """In a short order, enough items are moved in one batch to try more than so many places."""

    # Whole numbers
    steps: tuple[int, ...] = (1, -1, 2, -2, 3, -3, 5, -5, 10, -10, 30, -30, 100, -100, 1000, -1000)
    """The changes that are tried in a single gene."""
    least_rounds: int = 50
    """A descent may take these rounds, and more for each gene."""
    rounds_for_a_gene: int = 5
    """Added to that limit."""
    least_pair_moves: int = 32
    """A round tries these, and more for each pair of genes, up to a batch."""
    moves_for_a_pair: int = 4
    """Added to that count."""
    raised_chance: float = 0.7
    """That the gene which gives is drawn from those above their low bound."""
    given_rate: float = 0.5
    """Of the geometric distribution of the amount that is given."""
    taken_rate: float = 0.3
    """Of the geometric distribution of the most that is taken of it."""

    # Creeping
    creep_margin: float = 1e-10
    """A round that gains less than this share is a miss."""
    least_creep_rounds: int = 40
    """Creeping may take these rounds, and more for each gene."""
    creep_rounds_for_a_gene: int = 10
    """Added to that limit."""
    most_misses: int = 6
    """With more in a row, creeping ends."""
    first_reach: float = 1e-2
    """The typical step at first, as a share of a gene's scale."""
    reach_decades: float = 1.5
    """A step lies within so many powers of ten of the reach."""
    reach_growth: float = 1.3
    """The reach is multiplied by this after a gain."""
    reach_shrinkage: float = 8.0
    """The reach is divided by this after a miss."""
    few_genes: float = 1.5
    """Half of the moves change so many genes on average. The others change all."""
    drift_chance: float = 0.3
    """That a move also follows the drift, which is the direction of recent gains."""
    drift_stride: float = 2.0
    """The mean multiple of the drift that it then adds."""
    drift_memory: float = 0.7
    """The share of the drift that is kept after a gain."""
    drift_rate: float = 0.5
    """The share of the gaining move that is added to it."""
    drift_fading: float = 0.5
    """The share of the drift that is kept after a miss."""

    # Kicks
    copy_line_chance: float = 0.8
    """That in a table of reals, one line becomes a near copy of another."""
    copy_noise: float = 0.3
    """The copy moves towards the donor by the square of a share up to this."""
    donated_divisor: int = 4
    """The most genes taken from the donor is the chromosome's size over this."""
    donated_genes: int = 3
    """However small the chromosome, up to so many may be taken."""
    line_chance: float = 0.5
    """That those genes lie in a line, and are not scattered."""
    bridge_chance: float = 0.8
    """That an order is kicked by a double bridge."""
    rotated_items: int = 3
    """Otherwise so many items take each other's places."""


PARAMETERS = NeighbourParameters()

_STEPS = np.array(PARAMETERS.steps, float)
_ORDER_MOVES = 5
_REVERSE_BEFORE, _REVERSE_AFTER, _SWAP, _CARRY_ONE, _CARRY_SOME = range(_ORDER_MOVES)
_PAIR_MOVES = 6
_EXCHANGE, _EXCHANGE_AGAIN, _GIVE_ONE, _GIVE_SOME, _STEP_BOTH, _REDRAW = range(_PAIR_MOVES)
"""All are equally likely, so an exchange is listed twice."""
_BRIDGE_CUTS = 4


def descend_order(point: Point, part: Chromosome, settled: Floats | None) -> Steps[Point]:
    """Reversals, insertions and swaps.

    Only items whose neighbours differ from those in `settled`, an order that no move improved, are
    tried (Bentley's don't-look bits), and then those that each move disturbs.
    """
    active = set(range(part.size)) if settled is None else _disturbed(settled, point.genes, part)
    variant, at_a_time = 0, 1 + PARAMETERS.places_at_a_time // part.size
    while active:
        items = np.array([active.pop() for _ in range(min(len(active), at_a_time))], np.int64)
        variant += 1
        moves = _order_moves(point.genes, part.first, part.end, items, variant)
        best = (yield moves).best(moves)
        if best.beats(point, PARAMETERS.margin):
            active |= _disturbed(point.genes, best.genes, part) | set(items.tolist())
            point = best
    return point


def _disturbed(before: Floats, now: Floats, part: Chromosome) -> set[int]:
    return set(_new_neighbours(before[part.genes], now[part.genes]).tolist())


@jit("i8[::1](f8[::1], f8[::1])")
def _new_neighbours(before: Floats, now: Floats) -> Wholes:
    """The items whose two neighbours have changed. Each pair is told by one number, the same either way round."""
    size = len(now)
    change = np.zeros(size)
    for order, sign in ((before, 1.0), (now, -1.0)):
        for i in range(size):
            left, right = order[i - 1] + 1, order[(i + 1) % size] + 1
            change[int(order[i])] += sign * (left * right * 4 * size + left + right)
    return np.flatnonzero(change)


@jit(_nrt=False, forceinline=True)
def _reverse(x: Floats, y: Floats, low: int, high: int) -> None:
    """In y, a copy of x. Both ends are included."""
    for k in range(high - low + 1):
        y[low + k] = x[high - k]


@jit(_nrt=False, forceinline=True)
def _carry(x: Floats, y: Floats, source: int, target: int, length: int, is_turned: bool) -> None:
    """In y, a copy of x, the stretch that begins at `source` begins at `target`, and the items between close up."""
    for k in range(target, source):
        y[k + length] = x[k]
    for k in range(source, target):
        y[k] = x[k + length]
    for k in range(length):
        y[target + k] = x[source + (length - 1 - k if is_turned else k)]


@jit("f8[:, ::1](f8[::1], i8, i8, i8[::1], i8)")
def _order_moves(x: Floats, first: int, end: int, items: Wholes, variant: int) -> Floats:
    """Each move of each item to each place. Successive variants carry two or three items, turned or not."""
    moves = np.empty((len(items) * (end - first) * _ORDER_MOVES, len(x)))
    row, is_turned = 0, variant // 2 % 2 == 0
    for item in items:
        i = first + int(np.argmax(x[first:end] == item))
        for j in range(first, end):
            for move in range(_ORDER_MOVES):
                y = moves[row]
                row += 1
                for k in range(len(x)):
                    y[k] = x[k]
                # A reversal makes i and j neighbours. If they are one place, it reaches to an end of the order.
                if move == _REVERSE_BEFORE:
                    _reverse(x, y, first if i == j else min(i, j), max(i, j) - 1)
                elif move == _REVERSE_AFTER:
                    _reverse(x, y, min(i, j) + 1, end - 1 if i == j else max(i, j))
                elif move == _SWAP:
                    y[i], y[j] = x[j], x[i]
                else:
                    length = min(1 if move == _CARRY_ONE else 2 + (variant + j) % 2, end - i)
                    _carry(x, y, i, min(j, end - length), length, is_turned)
    return moves


def single_steps(space: Space, x: Floats, genes: Wholes, steps: Floats = _STEPS) -> Floats:
    """Every candidate that differs from x by one of the steps in one of the genes."""
    low, high = space.box
    values = x[genes, None] + steps
    rows, columns = np.nonzero((values >= low[genes, None]) & (values <= high[genes, None]))
    moves = np.repeat(x[None], len(rows), axis=0)
    moves[np.arange(len(rows)), genes[rows]] = values[rows, columns]
    return moves


def pair_moves(space: Space, x: Floats, genes: Wholes, count: int, rng: np.random.Generator) -> Floats:
    """Random exchanges, transfers and redraws, which keep sums and counts that single steps break."""
    low, high = space.box
    raised = genes[x[genes] > low[genes]]
    from_raised = rng.random(count) < PARAMETERS.raised_chance
    givers = np.where(from_raised, rng.choice(raised if len(raised) else genes, count), rng.choice(genes, count))
    takers, move = rng.choice(genes, count), rng.integers(_PAIR_MOVES, size=count)
    given = np.where(move == _GIVE_ONE, 1, rng.geometric(PARAMETERS.given_rate, count))
    in_range = np.floor(low[takers] + rng.random(count) * (high - low + 1)[takers])
    redrawn = np.where(space.bounded[takers], in_range, x[takers] + given)
    givers_step = rng.choice((-1, 1), count)
    taken = np.minimum(given, rng.geometric(PARAMETERS.taken_rate, count))
    takers_step = rng.choice((-1, 1), count)
    cases = [move <= _EXCHANGE_AGAIN, (move == _GIVE_ONE) | (move == _GIVE_SOME), move == _STEP_BOTH]
    moves, rows = np.repeat(x[None], count, axis=0), np.arange(count)
    moves[rows, givers] = np.select(cases, [x[takers], x[givers] - given, x[givers] + givers_step], x[givers])
    moves[rows, takers] = np.select(cases, [x[givers], x[takers] + taken, x[takers] + takers_step], redrawn)
    return np.clip(moves, low, high, out=moves)


def descend_wholes(space: Space, point: Point, batch: int, repair: Repair, rng: np.random.Generator) -> Steps[Point]:
    """Single steps and, when none of those helps, moves in pairs."""
    genes = np.flatnonzero(space.of_kind(Kind.INTEGER, Kind.BINARY, Kind.GROUP))
    if not len(genes):
        return point
    pair_count = min(batch, PARAMETERS.least_pair_moves + PARAMETERS.moves_for_a_pair * len(genes) ** 2)
    for _ in range(PARAMETERS.least_rounds + PARAMETERS.rounds_for_a_gene * len(genes)):
        moves = single_steps(space, point.genes, rng.permutation(genes)[:batch])
        best = (yield repair(moves, rng)).best(moves) if len(moves) else point
        if not best.beats(point, PARAMETERS.margin):
            moves = pair_moves(space, point.genes, genes, pair_count, rng)
            best = (yield repair(moves, rng)).best(moves)
            if not best.beats(point, PARAMETERS.margin):
                break
        point = best
    return point


def creep(space: Space, point: Point, batch: int, repair: Repair, rng: np.random.Generator) -> Steps[Point]:
    """Steps of every size in the real genes, for kinks and jumps where derivatives mislead."""
    genes = np.flatnonzero(space.real)
    if not len(genes):
        return point
    reach, misses, drift = PARAMETERS.first_reach, 0, np.zeros(len(genes))
    for _ in range(PARAMETERS.least_creep_rounds + PARAMETERS.creep_rounds_for_a_gene * len(genes)):
        moves = np.repeat(point.genes[None], batch, axis=0)
        moves[:, genes] += _creeping_steps(space.scale_at(point.genes)[genes], reach, drift, batch, rng)
        best = (yield repair(np.clip(moves, *space.box, out=moves), rng)).best(moves)
        if best.beats(point, PARAMETERS.creep_margin):
            drift = PARAMETERS.drift_memory * drift + PARAMETERS.drift_rate * (best.genes - point.genes)[genes]
            point, misses, reach = best, 0, min(1.0, reach * PARAMETERS.reach_growth)
        else:
            misses += 1
            if misses > PARAMETERS.most_misses:
                break
            reach, drift = reach / PARAMETERS.reach_shrinkage, drift * PARAMETERS.drift_fading
    return point


def _creeping_steps(scale: Floats, reach: float, drift: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, real genes)"""
    steps = rng.standard_normal((count, len(scale))) * scale
    steps *= reach * 10 ** rng.uniform(-PARAMETERS.reach_decades, PARAMETERS.reach_decades, (count, 1))
    changes = rng.random(steps.shape) < rng.choice((PARAMETERS.few_genes / len(scale), 1.0), (count, 1))
    strides = rng.exponential(PARAMETERS.drift_stride, (count, 1))
    drifts = rng.random((count, 1)) < PARAMETERS.drift_chance
    return np.where(changes, steps, 0.0) + drift * np.where(drifts, strides, 0.0)


def kick(space: Space, x: Floats, donor: Floats, rng: np.random.Generator) -> Floats:
    """A change that local search will not simply undo. Numbers are taken from the donor."""
    x, gene = x.copy(), rng.integers(space.size)
    part = next(part for part in space.chromosomes if gene < part.end)
    if part.kind is Kind.ORDER:
        _kick_order(x[part.genes], rng)
    elif part.kind is Kind.REAL and 1 < part.width < part.size and rng.random() < PARAMETERS.copy_line_chance:
        _copy_line(x[part.genes].reshape(-1, part.width), donor[part.genes].reshape(-1, part.width), rng)
        np.clip(x, *space.box, out=x)
    else:
        chosen = part.first + _donated_genes(part.size, rng)
        x[chosen] = donor[chosen]
    return x


def _kick_order(order: Floats, rng: np.random.Generator) -> None:
    """In place: the double bridge of Martin, Otto and Felten (1991), or a rotation of a few items."""
    size = len(order)
    if size >= _BRIDGE_CUTS and rng.random() < PARAMETERS.bridge_chance:
        a, b, c, d = np.sort(rng.choice(size + 1, _BRIDGE_CUTS, replace=False))
        order[a:d] = np.concatenate((order[c:d], order[b:c], order[a:b]))
    else:
        chosen = rng.choice(size, min(size, PARAMETERS.rotated_items), replace=False)
        order[chosen] = order[np.roll(chosen, 1)]


def _copy_line(table: Floats, donor: Floats, rng: np.random.Generator) -> None:
    """In place. The long lines of a table are often alike things, such as centres or neurons.

    One that has found no use has no gradient to follow, so it starts again as a near copy of another.
    """
    if len(table) > table.shape[1]:
        table, donor = table.T, donor.T
    lines, length = table.shape
    line, model = rng.choice(lines, 2, replace=False)
    table[line] = table[model] + rng.uniform(0, PARAMETERS.copy_noise) ** 2 * (donor[line] - table[model])
    # Half of the time, about one of its cells also rises to the largest of the other line.
    is_raised = rng.random(length) < rng.choice((0, 1 / length))
    table[line, is_raised] += table[model].max() - table[line, is_raised]


def _donated_genes(size: int, rng: np.random.Generator) -> Wholes:
    """Cells that belong together lie in a row or a column of the range: a run, or a stride."""
    most = max(PARAMETERS.donated_genes, size // PARAMETERS.donated_divisor)
    count, first = int(rng.integers(1, most + 1)), int(rng.integers(size))
    stride = int(rng.choice([n for n in range(1, max(2, size // 2 + 1)) if size % n == 0]))
    line = np.arange(first % stride, size, stride) if stride > 1 else (first + np.arange(count)) % size
    return line if rng.random() < PARAMETERS.line_chance else rng.integers(size, size=count)
