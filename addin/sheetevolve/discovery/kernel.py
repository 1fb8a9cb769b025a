"""Trees as flat postfix rows of numbers, and everything compiled that reads them.

A constant stands for itself. A symbol is its number times 2^1000, far above any constant, so a
subtree is a slice and a population is one array, padded with END. Arithmetic is Excel's: whatever
is not finite is an error, and stays one. Numba's cache sees edits to one file only, hence one file.
"""

import math
from enum import IntEnum

import numpy as np

from sheetevolve.formulation.space import Flags, Floats, Wholes
from sheetevolve.jit import jit
from sheetevolve.tape import vector_maths

UNIT = 2.0**1000


class Symbol(IntEnum):
    CONSTANT = 0
    END = 1
    ADD = 2
    SUBTRACT = 3
    MULTIPLY = 4
    DIVIDE = 5
    SAFE_DIVIDE = 6  # IFERROR(a/b,1)
    MIN = 7
    MAX = 8
    ABOVE = 9  # IF(a>b,1,0)
    POWER = 10
    SQRT = 11
    EXP = 12
    LN = 13
    SIN = 14
    COS = 15
    TANH = 16
    ASIN = 17
    ACOS = 18
    ATAN = 19
    ABS = 20
    SQUARE = 21
    INPUT = 22  # input j is INPUT + j


END, _PLUS, _TIMES = Symbol.END * UNIT, Symbol.ADD * UNIT, Symbol.MULTIPLY * UNIT
_FIRST_INPUT = int(Symbol.INPUT)


@jit(inline="always")
def _symbol(token: float) -> int:
    return int(token / UNIT) if token >= UNIT else 0


@jit(inline="always")
def _arity(token: float) -> int:
    symbol = _symbol(token)
    return 0 if symbol < Symbol.ADD or symbol >= Symbol.INPUT else 2 if symbol <= Symbol.POWER else 1


@jit()
def _length(tree: Floats) -> int:
    count = 0
    while count < len(tree) and tree[count] != END:
        count += 1
    return count


@jit()
def _survey(tree: Floats, count: int, starts: Wholes, heights: Wholes) -> None:
    """Where each node's subtree begins, and its depth. The last child of node i is node i - 1."""
    for i in range(count):
        starts[i], heights[i] = i, 0
        for _ in range(_arity(tree[i])):
            heights[i] = max(heights[i], heights[starts[i] - 1] + 1)
            starts[i] = starts[starts[i] - 1]


@jit()
def _powers(bases: Floats, exponents: Floats, out: Floats, rows: int) -> None:
    general = 0
    for r in range(rows):
        x, y = bases[r], exponents[r]
        out[r] = x * x if y == 2 else x * (x * x)
        general += (y != 2) & (y != 3)
    for r in range(rows if general else 0):
        x, y = bases[r], exponents[r]
        size = vector_maths.power(abs(x), y)
        signed = size if (x > 0) | (np.floor(y / 2) == y / 2) else -size if np.floor(y) == y else math.nan
        out[r] = out[r] if (y == 2) | (y == 3) else y - y if (x == 0) & (y > 0) else signed


@jit()
def _forward(tree: Floats, count: int, starts: Wholes, inputs: Floats, values: Floats) -> None:
    """values[i] is node i on every row of inputs (variables, rows)."""
    rows = inputs.shape[1]
    for i in range(count):
        symbol, out = _symbol(tree[i]), values[i]
        b = values[i - 1]
        a = values[starts[i - 1] - 1] if _arity(tree[i]) == 2 else b
        if symbol == Symbol.CONSTANT:
            for r in range(rows):
                out[r] = tree[i]
        elif symbol >= Symbol.INPUT:
            for r in range(rows):
                out[r] = inputs[symbol - _FIRST_INPUT, r]
        elif symbol == Symbol.ADD:
            for r in range(rows):
                out[r] = a[r] + b[r]
        elif symbol == Symbol.SUBTRACT:
            for r in range(rows):
                out[r] = a[r] - b[r]
        elif symbol == Symbol.MULTIPLY or symbol == Symbol.SQUARE:
            for r in range(rows):
                out[r] = a[r] * b[r]
        elif symbol == Symbol.DIVIDE:
            for r in range(rows):
                out[r] = a[r] / b[r] + (b[r] - b[r])
        elif symbol == Symbol.SAFE_DIVIDE:
            for r in range(rows):
                x = a[r] / b[r] + (b[r] - b[r])
                out[r] = x if x - x == 0 else 1.0
        elif symbol == Symbol.SQRT:
            for r in range(rows):
                out[r] = np.sqrt(b[r])
        elif symbol == Symbol.POWER:
            _powers(a, b, out, rows)
        elif symbol == Symbol.EXP:
            for r in range(rows):
                out[r] = vector_maths.exp(b[r])
        elif symbol == Symbol.LN:
            for r in range(rows):
                out[r] = vector_maths.ln(b[r])
        elif symbol == Symbol.SIN:
            for r in range(rows):
                out[r] = vector_maths.sin(b[r])
        elif symbol == Symbol.COS:
            for r in range(rows):
                out[r] = vector_maths.cos(b[r])
        elif symbol == Symbol.TANH:
            for r in range(rows):
                out[r] = vector_maths.tanh(b[r])
        elif symbol == Symbol.ABS:
            for r in range(rows):
                out[r] = abs(b[r])
        elif symbol <= Symbol.ABOVE:
            for r in range(rows):
                is_above = a[r] > b[r]
                chosen = a[r] if is_above == (symbol == Symbol.MAX) else b[r]
                out[r] = (1.0 * is_above if symbol == Symbol.ABOVE else chosen) + (a[r] - a[r]) + (b[r] - b[r])
        else:
            for r in range(rows):
                x = b[r] + (b[r] - b[r])
                out[r] = (
                    np.arcsin(x) if symbol == Symbol.ASIN else np.arccos(x) if symbol == Symbol.ACOS else np.arctan(x)
                )


@jit("f8[:, ::1](f8[:, ::1], f8[:, ::1])")
def predict(trees: Floats, inputs: Floats) -> Floats:
    """(trees, width) and (variables, rows) to (trees, rows), with NaN for errors."""
    width, rows = trees.shape[1], inputs.shape[1]
    results, values = np.empty((len(trees), rows)), np.empty((width, rows))
    starts, heights = np.empty(width, np.int64), np.empty(width, np.int64)
    for t, tree in enumerate(trees):
        count = _length(tree)
        _survey(tree, count, starts, heights)
        _forward(tree, count, starts, inputs, values)
        for r in range(rows):
            results[t, r] = values[count - 1, r] + (values[count - 1, r] - values[count - 1, r])
    return results


@jit(fastmath={"reassoc"})
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for r in range(len(a)):
        total += a[r] * b[r]
    return total


@jit()
def _backward(tree: Floats, count: int, starts: Wholes, values: Floats, slopes: Floats) -> None:
    """slopes[i] becomes the derivative of the root by node i."""
    slopes[count - 1] = 1.0
    for i in range(count - 1, 0, -1):
        arity, symbol = _arity(tree[i]), _symbol(tree[i])
        if arity == 0:
            continue
        first = starts[i - 1] - 1 if arity == 2 else i - 1
        up, out, a, b, to_a, to_b = slopes[i], values[i], values[first], values[i - 1], slopes[first], slopes[i - 1]
        if symbol <= Symbol.MULTIPLY:
            for r in range(len(up)):
                to_a[r] = up[r] * b[r] if symbol == Symbol.MULTIPLY else up[r]
                to_b[r] = up[r] * (a[r] if symbol == Symbol.MULTIPLY else 1.0 if symbol == Symbol.ADD else -1.0)
            continue
        if symbol <= Symbol.SAFE_DIVIDE:
            for r in range(len(up)):
                to_a[r], to_b[r] = up[r] / b[r], -up[r] * out[r] / b[r]
        elif symbol <= Symbol.ABOVE:
            for r in range(len(up)):
                share = 0.0 if symbol == Symbol.ABOVE else up[r]
                to_a[r], to_b[r] = (share, 0.0) if out[r] == a[r] else (0.0, share)
        elif symbol == Symbol.POWER:
            for r in range(len(up)):
                to_a[r] = up[r] * b[r] * out[r] / a[r] if a[r] != 0 else 0.0
                to_b[r] = up[r] * out[r] * vector_maths.ln(a[r]) if a[r] > 0 else 0.0
        elif symbol == Symbol.SIN:
            for r in range(len(up)):
                to_b[r] = up[r] * vector_maths.cos(b[r])
        elif symbol == Symbol.COS:
            for r in range(len(up)):
                to_b[r] = -up[r] * vector_maths.sin(b[r])
        else:
            for r in range(len(up)):
                to_b[r] = up[r] * _slope(symbol, b[r], out[r])


@jit(inline="always")
def _slope(symbol: int, x: float, value: float) -> float:
    """Of a function of one argument. It is 0 where there is none."""
    if symbol == Symbol.SQRT:
        return 0.5 / value if value != 0 else 0.0
    if symbol == Symbol.EXP:
        return value
    if symbol == Symbol.LN:
        return 1 / x
    if symbol == Symbol.TANH:
        return 1 - value * value
    if symbol == Symbol.ATAN:
        return 1 / (1 + x * x)
    if symbol == Symbol.ABS:
        return 1.0 if x > 0 else -1.0
    if symbol == Symbol.SQUARE:
        return 2 * x
    return (1.0 if symbol == Symbol.ASIN else -1.0) / math.sqrt(1 - x * x) if abs(x) < 1 else 0.0


@jit()
def _damped_step(normal: Floats, pull: Floats, size: int, damping: float, factor: Floats, step: Floats) -> None:
    """Solves (normal + damping diag) step = pull by Cholesky, leaving directions that change nothing at 0."""
    for i in range(size):
        for j in range(i + 1):
            rest = normal[i, j] * (1 + damping * (i == j)) - _dot(factor[i, :j], factor[j, :j])
            factor[i, j] = rest / factor[j, j] if j < i else np.sqrt(rest) if rest > 0 else np.inf
        step[i] = (pull[i] - _dot(factor[i, :i], step[:i])) / factor[i, i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            step[i] -= factor[j, i] * step[j]
        step[i] /= factor[i, i]


@jit()
def _misfit(output: Floats, target: Floats, scaled: bool, line: Floats, residual: Floats) -> float:
    """The sum of squared errors; if `scaled`, after the best slope and intercept (Keijzer, 2003)."""
    line[0], line[1] = 1.0, 0.0
    if scaled:
        mean = output.sum() / len(output)
        for r in range(len(output)):
            residual[r] = output[r] - mean
        spread = _dot(residual, residual)
        line[0] = _dot(residual, target) / spread if spread > 1e-20 * mean * mean * len(output) else 0.0
        line[1] = target.sum() / len(target) - line[0] * mean
    for r in range(len(output)):
        residual[r] = target[r] - (line[0] * output[r] + line[1])
    total = _dot(residual, residual)
    return total if total == total else np.inf


@jit("f8[:, ::1](f8[:, ::1], b1[::1], f8[:, ::1], f8[::1], i8, b1)")
def fit(trees: Floats, held: Flags, inputs: Floats, target: Floats, iterations: int, scaled: bool) -> Floats:
    """Levenberg-Marquardt on each tree's constants, in place; returns its mean squared error, slope and intercept.

    Constants at `held` places stay, and so do exponents that are whole or half numbers. With `scaled`, a
    divisor that changes sign over the rows makes the error infinite.
    """
    width, rows = trees.shape[1], len(target)
    results = np.empty((len(trees), 3))
    values, slopes, residual = np.empty((width + 1, rows)), np.ones((width + 1, rows)), np.empty(rows)
    starts, heights, free = np.empty(width, np.int64), np.empty(width, np.int64), np.empty(width + 2, np.int64)
    normal, factor = np.empty((width + 2, width + 2)), np.empty((width + 2, width + 2))
    pull, step, earlier = np.empty(width + 2), np.empty(width + 2), np.empty(width)
    for t, tree in enumerate(trees):
        count, size, line = _length(tree), 0, results[t, 1:]
        _survey(tree, count, starts, heights)
        for i in range(count):
            exponent = i + 1 < count and _symbol(tree[i + 1]) == Symbol.POWER and tree[i] * 2 % 1 == 0
            if tree[i] < UNIT and not held[i] and not exponent:
                free[size], size = i, size + 1
        _forward(tree, count, starts, inputs, values)
        error, damping, fresh = _misfit(values[count - 1], target, scaled, line, residual), 1e-4, True
        free[size + 1], unknowns = width, size + 2 * scaled  # then come the slope, and a row of ones for the intercept
        for _ in range(iterations if size and error < np.inf and line[0] != 0 else 0):
            if fresh:
                _backward(tree, count, starts, values, slopes)
                for i in range(unknowns):
                    column = slopes[free[i]] if i != size else values[count - 1]
                    pull[i] = _dot(column, residual) / line[0]
                    for j in range(i + 1):
                        normal[i, j] = _dot(column, slopes[free[j]] if j != size else values[count - 1])
            _damped_step(normal, pull, unknowns, damping, factor, step)
            for i in range(size):
                earlier[i] = tree[free[i]]
                tree[free[i]] += step[i] if abs(tree[free[i]] + step[i]) < 1e100 else 0.0
            _forward(tree, count, starts, inputs, values)
            tried = _misfit(values[count - 1], target, scaled, line, residual)
            fresh, settled = tried < error, tried > error * (1 - 1e-9) and tried < error * (1 + 1e-9)
            error, damping = min(error, tried), max(damping / 30, 1e-15) if fresh else damping * 100
            for i in range(0 if fresh else size):
                tree[free[i]] = earlier[i]
            if settled or damping > 1e4:
                break
        if not fresh:
            _forward(tree, count, starts, inputs, values)
            error = _misfit(values[count - 1], target, scaled, line, residual)
        for i in range(count if scaled else 0):
            if _symbol(tree[i]) == Symbol.DIVIDE and values[i - 1].min() < 0 < values[i - 1].max():
                error = np.inf
        results[t, 0] = error / rows
    return results


@jit()
def _grow(out: Floats, at: int, depth: int, full: bool, functions: Floats, variables: int, constants: Floats) -> int:
    """Writes a random tree from `at`, and returns where it ends. `constants` is their range, or empty."""
    pending = [depth]
    first, leaves = at, variables + (len(constants) > 0)
    while pending:
        level = pending.pop()
        pick = np.random.randint(leaves if level == 0 else len(functions) + leaves * (not full and at > first))
        if level > 0 and pick < len(functions):
            out[at] = functions[pick]
            pending.extend([level - 1] * _arity(functions[pick]))
        else:
            leaf = pick - len(functions) * (level > 0)
            out[at] = (
                (_FIRST_INPUT + leaf) * UNIT if leaf < variables else np.random.uniform(constants[0], constants[1])
            )
        at += 1
    out[first:at] = out[first:at][::-1].copy()  # prefix backwards is postfix, mirrored
    return at


@jit("f8[:, ::1](i8, i8, i8, f8[::1], i8, f8[::1], i8)")
def ramped(
    count: int, shallowest: int, deepest: int, functions: Floats, variables: int, constants: Floats, seed: int
) -> Floats:
    """Ramped half-and-half (Koza, 1992): at each depth, half the trees are full and half are grown."""
    np.random.seed(seed)
    trees = np.full((count, 2 ** (deepest + 1)), END)
    for t in range(count):
        _grow(
            trees[t], 0, shallowest + t // 2 % (deepest - shallowest + 1), t % 2 == 0, functions, variables, constants
        )
    return trees


@jit()
def _point(tree: Floats, count: int, inner_share: float) -> int:
    inner = count > 1 and np.random.random() < inner_share
    while True:
        i = np.random.randint(count)
        if (_arity(tree[i]) > 0) == inner:
            return i


CROSSOVER, MUTATION, REPRODUCTION, NUDGE = range(4)


@jit("f8[:, ::1](f8[:, ::1], i8[:, ::1], i8[::1], f8, i8, i8, f8[::1], i8, f8[::1], i8)")
def breed(
    trees: Floats,
    parents: Wholes,
    moves: Wholes,
    inner_share: float,
    deepest: int,
    longest: int,
    functions: Floats,
    variables: int,
    constants: Floats,
    seed: int,
) -> Floats:
    """One child for each pair of parents. A child over a limit is replaced by its first parent.

    NUDGE is a small change: a subtree is wrapped in a function, given a factor or an offset,
    or cut down to a part of itself.
    """
    np.random.seed(seed)
    width = trees.shape[1]
    lengths = np.array([_length(tree) for tree in trees])
    children = np.empty((len(parents), max(min(longest, 2 * lengths.max() + 16), lengths.max())))
    graft, child = np.empty(width + 16), np.empty(2 * width + 16)
    starts, heights = np.empty(2 * width + 16, np.int64), np.empty(2 * width + 16, np.int64)
    for c, (mother, father) in enumerate(parents):
        tree, count, size = trees[mother], lengths[mother], 0
        if moves[c] == CROSSOVER:
            _survey(trees[father], lengths[father], starts, heights)
            root = _point(trees[father], lengths[father], inner_share)
            size = root + 1 - starts[root]
            graft[:size] = trees[father, starts[root] : root + 1]
        _survey(tree, count, starts, heights)
        root = _point(tree, count, inner_share)
        first = starts[root]
        if moves[c] == MUTATION:
            size = _grow(graft, 0, np.random.randint(3), False, functions, variables, constants)
        elif moves[c] == NUDGE:
            kind, function = np.random.randint(4), functions[np.random.randint(len(functions))]
            kept = np.random.randint(first, root + 1) if kind == 0 else root
            size = kept + 1 - starts[kept]
            graft[:size] = tree[starts[kept] : kept + 1]
            if kind == 1:
                graft[size], graft[size + 1] = (1.0, _TIMES) if c % 2 else (0.1, _PLUS)
                size += 2
            elif kind > 1:
                size = _grow(graft, size, 0, False, functions, variables, constants) if _arity(function) == 2 else size
                graft[size], size = function, size + 1
        total = first + size + count - root - 1
        child[:first], child[first : first + size] = tree[:first], graft[:size]
        child[first + size : total] = tree[root + 1 : count]
        if size:
            _survey(child, total, starts, heights)
        if not size or total > children.shape[1] or heights[total - 1] > deepest:
            child[:count], total = tree[:count], count
        children[c, :total], children[c, total:] = child[:total], END
    return children


@jit("f8[::1](f8[:, ::1], f8[::1])")
def edit_distances(trees: Floats, other: Floats) -> Floats:
    """Overlay two trees from the root and count the nodes that differ, as a share of the smaller's size."""
    results, other_count = np.empty(len(trees)), _length(other)
    width = max(trees.shape[1], len(other))
    starts, other_starts, heights = np.empty(width, np.int64), np.empty(width, np.int64), np.empty(width, np.int64)
    _survey(other, other_count, other_starts, heights)
    for t, tree in enumerate(trees):
        count = _length(tree)
        _survey(tree, count, starts, heights)
        pairs, differing = [(count - 1, other_count - 1)], 0
        while pairs:
            i, j = pairs.pop()
            differing += tree[i] != other[j]
            if _arity(tree[i]) != _arity(other[j]):
                differing += i - starts[i] + j - other_starts[j]
            elif _arity(tree[i]):
                pairs.append((i - 1, j - 1))
                if _arity(tree[i]) == 2:
                    pairs.append((starts[i - 1] - 1, other_starts[j - 1] - 1))
        results[t] = differing / min(count, other_count)
    return results


@jit("f8[:, ::1](f8[:, :, ::1], i8, i8, f8)")
def express(chromosomes: Floats, head: int, pool: int, link: float) -> Floats:
    """Karva genes (chromosomes, genes, length) to trees. A gene is read breadth first; each constant
    placeholder, 0, takes the next index of the Dc domain into the gene's `pool` constants."""
    count, genes, _ = chromosomes.shape
    coding = 2 * head + 1
    trees = np.full((count, genes * (coding + 1)), END)
    children, tokens, stack = np.empty(coding, np.int64), np.empty(coding), np.empty(coding, np.int64)
    for c in range(count):
        at = 0
        for g, gene in enumerate(chromosomes[c]):
            used, i, drawn = 1, 0, 0
            while i < used:
                children[i], tokens[i] = used, gene[i]
                if pool and gene[i] == 0:
                    tokens[i], drawn = gene[coding + head + 1 + int(gene[coding + drawn])], drawn + 1
                used, i = used + _arity(gene[i]), i + 1
            stack[0], top = 0, 1
            for place in range(at + used - 1, at - 1, -1):  # root first and right to left, written backwards
                top -= 1
                node = stack[top]
                trees[c, place] = tokens[node]
                for k in range(_arity(gene[node])):
                    stack[top], top = children[node] + k, top + 1
            at += used
            if g:
                trees[c, at], at = link, at + 1
    return trees
