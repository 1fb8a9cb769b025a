"""Finds the parts of a model that share no gene: no term of the cost, and no constraint, reads two of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sheetevolve.formulation.space import Floats, Wholes
from sheetevolve.formulation.tabulating import MOST_NODES, Parts
from sheetevolve.graph.flat import Flat
from sheetevolve.graph.primitives import Op
from sheetevolve.tape.assembly import assemble_flat

_NODES_FOR_A_GENE = 300
"""A model with more is unlikely to fall into small parts, and not worth the search for them."""


class Pieces(NamedTuple):
    """Parts of a model that share no gene."""

    of_gene: Wholes
    """Each gene's part."""
    score: Callable[[Floats], tuple[Floats, Floats]]
    """(n, genes) to the costs and the violations, each (n, parts)."""


def parts_read(parts: Parts, roots: list[int], genes: int) -> tuple[Wholes, Wholes]:
    """The part of each gene, and of each root. A root that reads no gene is in part 0."""
    leader = [*range(genes)]

    def find(gene: int) -> int:
        while leader[gene] != gene:
            leader[gene] = leader[leader[gene]]
            gene = leader[gene]
        return gene

    needed = set(roots)
    for x in range(max(roots), -1, -1):
        needed.update(parts.operands[x] if x in needed else ())
    gene_of: dict[int, int] = {}
    for x in sorted(needed):
        read = (
            [int(parts.numbers[x])]
            if parts.ops[x] == Op.INPUT
            else [gene_of[y] for y in parts.operands[x] if y in gene_of]
        )
        for gene in read:
            gene_of[x] = leader[find(gene)] = find(read[0])
    of_gene = np.unique([*map(find, range(genes))], return_inverse=True)[1].astype(np.int64)
    return of_gene, of_gene[[gene_of.get(x, 0) for x in roots]]


def pieces_of(flat: Flat, genes: int) -> Pieces | None:
    """The outputs are the cost, and then what must be at most 0. None unless there are several parts."""
    if len(flat.ops) > min(MOST_NODES, _NODES_FOR_A_GENE * genes):
        return None
    parts, (top, *gaps) = Parts(flat), flat.outputs.tolist()
    terms = {x: weight for x, weight in parts.terms(top).items() if parts.ops[x] != Op.CONSTANT}
    roots = [*terms, *gaps]
    if not terms:
        return None
    of_gene, of_root = parts_read(parts, roots, genes)
    if len(set(of_root.tolist())) < 2:
        return None
    from scipy import sparse  # most runs need not pay for this import

    tape, count = assemble_flat(flat._replace(outputs=np.array(roots, np.int32))), len(terms)
    weights = np.append([*terms.values()], np.ones(len(roots) - count))
    summing = sparse.csr_array((weights, (np.arange(len(roots)), of_root)), (len(roots), of_gene.max() + 1))

    def score(candidates: Floats) -> tuple[Floats, Floats]:
        values = tape(candidates)
        costs, violations = values[:, :count] @ summing[:count], np.maximum(values[:, count:], 0) @ summing[count:]
        fails = ~np.isfinite(costs + violations)
        return np.where(fails, np.inf, costs), np.where(fails, np.inf, violations)

    return Pieces(of_gene, score)
