"""A formulation as blocks of genes that have rules of their own, and that meet only in counts.

The people of a roster are such blocks: each has a contract, and together they must cover the shifts. This is the
decomposition of Dantzig and Wolfe (1960).
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sheetevolve.formulation.builder import without_balances
from sheetevolve.formulation.constraints import Matrix, Row
from sheetevolve.formulation.definitions import Count, Definition, Greatest
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear
from sheetevolve.formulation.picks import as_matrix, picks_of
from sheetevolve.formulation.reducing import reduced
from sheetevolve.formulation.space import Floats, Space, Wholes

_MOST_VALUES = 32
_FEWEST_BLOCKS = 4
_FEWEST_GENES = 4
"""In a block, on average."""
_SHORT_ROW = 8
"""Genes. A rule on so few lies within a block, whatever the layout."""


class Block(NamedTuple):
    genes: Wholes
    """In the order in which its rules read them."""
    rows: list[Row]
    definitions: dict[int, Definition]
    """Those that its rows or the goal need, apart from counts."""


class Master(NamedTuple):
    """The linear program that links the blocks: low <= usage @ picks + matrix @ others <= high."""

    usage: Any
    matrix: Any
    low: Floats
    high: Floats
    pick_costs: Floats
    other_costs: Floats
    other_low: Floats
    other_high: Floats
    constant: float


class Blocks(NamedTuple):
    formulation: Formulation
    """With its balances written out."""
    width: int
    by_pick: Any
    """(variables, picks), sparse: each gene and each count is the sum of its row's entries for the picks made."""
    blocks: list[Block]
    master: Master


def blocks_of(formulation: Formulation, space: Space) -> Blocks | None:
    """Of the divisions that leave a linear program between the blocks, the one that keeps most rules inside them."""
    genes, variables = formulation.genes, formulation.variables
    width = max(high - low + 1 for low, high in zip(variables.low[:genes], variables.high))
    if space.real.any() or width > _MOST_VALUES:
        return None
    formulation = without_balances(formulation)
    rows = formulation.constraints
    supports = _supports(formulation)
    reads = (abs(as_matrix([row.expression for row in rows], supports.shape[0])) @ supports).tocsr()
    divisions = [x for x in _divisions(space, reads) if x.max() + 1 >= _FEWEST_BLOCKS]
    for block_of in sorted(divisions, key=lambda x: -(_owners(reads, x) >= 0).sum()):
        row_owners, owners = _owners(reads, block_of), _owners(supports, block_of)
        row_owners[[type(row) is not Row for row in rows]] = -1
        if (row_owners >= 0).sum() <= block_of.max() or space.size < _FEWEST_GENES * (block_of.max() + 1):
            return None
        by_pick = picks_of(formulation, int(width))
        linking = [row for row, owner in zip(rows, row_owners) if owner < 0]
        if master := _master(formulation, linking, owners, by_pick):
            blocks = [
                Block(_in_order(np.flatnonzero(block_of == k), space, reads[row_owners == k]), [], {})
                for k in range(block_of.max() + 1)
            ]
            for number in np.flatnonzero(row_owners >= 0).tolist():
                blocks[row_owners[number]].rows.append(rows[number])
            for j, definition in formulation.definitions.items():
                if owners[j] >= 0 and not isinstance(definition, Count):
                    blocks[owners[j]].definitions[j] = definition
            return Blocks(formulation, int(width), by_pick, blocks, master)
    return None


def _supports(formulation: Formulation) -> Any:
    """(variables, genes), sparse: which genes each variable follows from."""
    read: dict[int, set[int]] = {j: {j} for j in range(formulation.genes)}
    for j, definition in formulation.definitions.items():
        read[j] = set().union(*(read[k] for operand in definition.operands for k in operand.terms))
    every = [Linear(dict.fromkeys(read.get(j, ()), 1.0)) for j in range(len(formulation.variables.low))]
    return as_matrix(every, formulation.genes)


def _divisions(space: Space, reads: Any) -> Iterator[Wholes]:
    """Each gives every gene's block: by the rules that tie genes together, or by the lines of the sheet."""
    for ties in (reads, reads[np.diff(reads.indptr) <= _SHORT_ROW]):
        graph = sparse.block_array([[None, ties.T], [ties, None]]) if ties.shape[0] else sparse.eye_array(space.size)
        yield np.unique(connected_components(graph)[1][: space.size], return_inverse=True)[1]
    if len({(part.size, part.width) for part in space.chromosomes}) == 1:
        yield from _places(space)


def _places(space: Space) -> tuple[Wholes, Wholes]:
    """Each gene's row and column in its range."""
    rows, columns = np.hstack([np.divmod(np.arange(part.size), part.width) for part in space.chromosomes])
    return rows, columns


def _owners(reads: Any, block_of: Wholes) -> Wholes:
    """For each row of the matrix, the one block of all its genes, or -1."""
    owners, has_genes = np.full(reads.shape[0], -1), np.diff(reads.indptr) > 0
    if has_genes.any():
        blocks, starts = block_of[reads.indices], reads.indptr[:-1][has_genes]
        least, most = np.minimum.reduceat(blocks, starts), np.maximum.reduceat(blocks, starts)
        owners[has_genes] = np.where(least == most, least, -1)
    return owners


def _in_order(genes: Wholes, space: Space, reads: Any) -> Wholes:
    """Along the rows or down the columns, whichever keeps the genes of each rule closer together."""

    def reach(order: Wholes) -> int:
        places = np.zeros(space.size, int)
        places[order] = np.arange(len(order))
        read, starts = places[reads.indices], reads.indptr[:-1]
        return int((np.maximum.reduceat(read, starts) - np.minimum.reduceat(read, starts)).sum())

    orders = [genes, *(genes[places[genes].argsort(kind="stable")] for places in _places(space))]
    return min(orders, key=reach) if reads.shape[0] else genes


def _master(formulation: Formulation, rows: list[Row], owners: Wholes, by_pick: Any) -> Master | None:
    """None unless it is a linear program over counts. The goal's terms that lie within a block are left to that."""
    definitions = {j: x for j, x in formulation.definitions.items() if not isinstance(x, Count)}
    inner = {j for j in definitions if owners[j] >= 0}
    goal = Linear({j: w for j, w in formulation.goal.terms.items() if j not in inner}, formulation.goal.constant)
    outer = {j: x for j, x in definitions.items() if j not in inner}
    if not all(isinstance(x, Greatest) for x in outer.values()):
        return None
    linear = reduced(replace(formulation, definitions=outer, constraints=rows, goal=goal), {Row})
    found, count = Matrix.of(linear.constraints), len(linear.variables.low)
    matrix = sparse.csr_array((found.weights, found.columns, found.starts), (len(found.low), count))
    costs = as_matrix([linear.goal], count).toarray()[0]
    is_other = np.zeros(count, bool)
    is_other[found.columns] = is_other[[*linear.goal.terms]] = True
    if is_other[[*inner]].any() or linear.is_integer[formulation.genes :].any():
        return None
    known = by_pick.shape[0]
    is_other[:known] &= np.diff(by_pick.indptr) == 0
    low, high = np.array(linear.variables.low)[is_other], np.array(linear.variables.high)[is_other]
    usage, pick_costs = (matrix[:, :known] @ by_pick).tocsc(), costs[:known] @ by_pick
    others = matrix[:, np.flatnonzero(is_other)].tocsc()
    return Master(usage, others, found.low, found.high, pick_costs, costs[is_other], low, high, linear.goal.constant)
