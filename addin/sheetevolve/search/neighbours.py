"""Local search: try a batch of small changes, take the best, and go on until none helps."""

import numpy as np

from sheetevolve.formulation.space import Chromosome, Floats, Kind, Space, Wholes
from sheetevolve.jit import jit
from sheetevolve.search.protocol import Point, Steps
from sheetevolve.search.repair import Repair

_STEPS = np.array([1, -1, 2, -2, 3, -3, 5, -5, 10, -10, 30, -30, 100, -100, 1000, -1000], float)
_MARGIN = 1e-12


def descend_order(point: Point, part: Chromosome, settled: Floats | None) -> Steps[Point]:
    """Reversals, insertions and swaps.

    Only items whose neighbours differ from those in `settled`, an order that no move improved, are
    tried (Bentley's don't-look bits), and then those that each move disturbs.
    """
    active = set(range(part.size)) if settled is None else _disturbed(settled, point.genes, part)
    variant = 0
    while active:
        items = np.array([active.pop() for _ in range(min(len(active), 1 + 40 // part.size))], np.int64)
        variant += 1
        moves = _order_moves(point.genes, part.first, part.end, items, variant)
        best = (yield moves).best(moves)
        if best.beats(point, _MARGIN):
            active |= _disturbed(point.genes, best.genes, part) | set(items.tolist())
            point = best
    return point


def _disturbed(before: Floats, now: Floats, part: Chromosome) -> set[int]:
    return set(_new_neighbours(before[part.genes], now[part.genes]).tolist())


@jit(
    "i8[::1](f8[::1], f8[::1])",
)
def _new_neighbours(before: Floats, now: Floats) -> Wholes:
    size = len(now)
    change = np.zeros(size)
    for order, sign in ((before, 1.0), (now, -1.0)):
        for i in range(size):
            left, right = order[i - 1] + 1, order[(i + 1) % size] + 1
            change[int(order[i])] += sign * (left * right * 4 * size + left + right)
    return np.flatnonzero(change)


@jit(
    "f8[:, ::1](f8[::1], i8, i8, i8[::1], i8)",
)
def _order_moves(x: Floats, first: int, end: int, items: Wholes, variant: int) -> Floats:
    moves = np.empty((len(items) * (end - first) * 5, len(x)))
    row = 0
    for item in items:
        i = first + int(np.argmax(x[first:end] == item))
        for j in range(first, end):
            for move in range(5):
                y = moves[row]
                row += 1
                for k in range(len(x)):
                    y[k] = x[k]
                low, high = min(i, j), max(i, j)
                if move < 2:  # reverse, so that the item gets a new successor, or a new predecessor
                    if j != i:
                        low, high = (low + 1, high) if move else (low, high - 1)
                    else:
                        low, high = (i + 1, end - 1) if move else (first, i - 1)
                    for k in range(high - low + 1):
                        y[low + k] = x[high - k]
                elif move == 2:
                    y[i], y[j] = x[j], x[i]
                else:  # carry the item, alone or with the next one or two, to j
                    length = min(1 if move == 3 else 2 + (variant + j) % 2, end - i)
                    target = min(j, end - length)
                    for k in range(target, i):
                        y[k + length] = x[k]
                    for k in range(i, target):
                        y[k] = x[k + length]
                    for k in range(length):
                        y[target + k] = x[i + (k if variant & 2 else length - 1 - k)]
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
    givers = np.where(
        rng.random(count) < 0.7, rng.choice(raised if len(raised) else genes, count), rng.choice(genes, count)
    )
    takers, rows, move = rng.choice(genes, count), np.arange(count), rng.integers(6, size=count)
    size = np.where(move == 2, 1, rng.geometric(0.5, count))
    drawn = np.where(
        space.bounded[takers],
        np.floor(low[takers] + rng.random(count) * (high - low + 1)[takers]),
        x[takers] + size,
    )
    moves = np.repeat(x[None], count, axis=0)
    moves[rows, givers] = np.select(
        [move < 2, move < 4, move == 4],
        [x[takers], x[givers] - size, x[givers] + rng.choice((-1, 1), count)],
        x[givers],
    )
    moves[rows, takers] = np.select(
        [move < 2, move < 4, move == 4],
        [
            x[givers],
            x[takers] + np.minimum(size, rng.geometric(0.3, count)),
            x[takers] + rng.choice((-1, 1), count),
        ],
        drawn,
    )
    return np.clip(moves, low, high, out=moves)


def descend_wholes(space: Space, point: Point, batch: int, repair: Repair, rng: np.random.Generator) -> Steps[Point]:
    genes = np.flatnonzero(space.of_kind(Kind.INTEGER, Kind.BINARY, Kind.GROUP))
    for _ in range(50 + 5 * len(genes) if len(genes) else 0):
        moves = single_steps(space, point.genes, rng.permutation(genes)[:batch])
        best = (yield repair(moves, rng)).best(moves) if len(moves) else point
        if not best.beats(point, _MARGIN):
            moves = pair_moves(space, point.genes, genes, min(batch, 4 * len(genes) ** 2 + 32), rng)
            best = (yield repair(moves, rng)).best(moves)
            if not best.beats(point, _MARGIN):
                break
        point = best
    return point


def creep(space: Space, point: Point, batch: int, repair: Repair, rng: np.random.Generator) -> Steps[Point]:
    """Steps of every size in the real genes, for kinks and jumps where derivatives mislead."""
    genes = np.flatnonzero(space.real)
    reach, misses, drift = 1e-2, 0, np.zeros(len(genes))
    for _ in range(40 + 10 * len(genes) if len(genes) else 0):
        steps = rng.standard_normal((batch, len(genes))) * space.scale_at(point.genes)[genes]
        steps *= reach * 10 ** rng.uniform(-1.5, 1.5, (batch, 1))
        few = rng.random(steps.shape) < rng.choice((1.5 / len(genes), 1.0), (batch, 1))
        moves = np.repeat(point.genes[None], batch, axis=0)
        moves[:, genes] += steps * few + drift * rng.exponential(2, (batch, 1)) * (rng.random((batch, 1)) < 0.3)
        best = (yield repair(np.clip(moves, *space.box, out=moves), rng)).best(moves)
        if best.beats(point, 1e-10):
            drift = 0.7 * drift + 0.5 * (best.genes - point.genes)[genes]
            point, misses, reach = best, 0, min(1.0, reach * 1.3)
        elif (misses := misses + 1) > 6:
            break
        else:
            reach, drift = reach / 8, drift / 2
    return point


def kick(space: Space, x: Floats, donor: Floats, rng: np.random.Generator) -> Floats:
    """A change that local search will not simply undo. Numbers are taken from the donor."""
    x = x.copy()
    part = space.chromosomes[
        int(np.searchsorted([c.end for c in space.chromosomes], rng.integers(space.size), "right"))
    ]
    genes = x[part.genes]
    if part.kind is Kind.REAL and 1 < part.width < part.size and rng.random() < 0.8:
        # The long lines of a table are often alike things, such as centres or neurons. One that has
        # found no use has no slope to follow, so it starts again as a near twin of another.
        table, other = (values.reshape(-1, part.width) for values in (genes, donor[part.genes]))
        table, other = (table.T, other.T) if len(table) > part.width else (table, other)
        line, twin = rng.choice(len(table), 2, replace=False)
        table[line] = table[twin] + rng.uniform(0, 0.3) ** 2 * (other[line] - table[twin])
        table[line] += (table[twin].max() - table[line]) * (
            rng.random(table.shape[1]) < rng.choice((0, 1 / table.shape[1]))
        )
        np.clip(x, *space.box, out=x)
    elif part.kind is not Kind.ORDER:
        count, first = int(rng.integers(1, max(3, part.size // 4) + 1)), int(rng.integers(part.size))
        # Cells that belong together lie in a row or a column of the range: a run, or a stride.
        stride = int(rng.choice([n for n in range(1, max(2, part.size // 2 + 1)) if part.size % n == 0]))
        line = np.arange(first % stride, part.size, stride) if stride > 1 else (first + np.arange(count)) % part.size
        chosen = line if rng.random() < 0.5 else rng.integers(part.size, size=count)
        genes[chosen] = donor[part.genes][chosen]
    elif part.size >= 4 and rng.random() < 0.8:  # the double bridge of Martin, Otto and Felten (1991)
        a, b, c, d = np.sort(rng.choice(part.size + 1, 4, replace=False))
        genes[a:d] = np.concatenate((genes[c:d], genes[b:c], genes[a:b]))
    else:
        chosen = rng.choice(part.size, min(part.size, 3), replace=False)
        genes[chosen] = genes[np.roll(chosen, 1)]
    return x
