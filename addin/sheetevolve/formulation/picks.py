"""Linear expressions as sparse matrices. A *pick* is one value of one gene, numbered gene * width + place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from sheetevolve.formulation.constraints import Matrix, Row
from sheetevolve.formulation.definitions import Count
from sheetevolve.formulation.formulation import Formulation
from sheetevolve.formulation.linear import Linear


def as_matrix(expressions: Sequence[Linear], variables: int) -> Any:
    found = Matrix.of([*map(Row, expressions)])
    return sparse.csr_array((found.weights, found.columns, found.starts), (len(expressions), variables))


def picks_of(formulation: Formulation, width: int) -> Any:
    """(variables, picks): each gene and each count is the sum of its row's entries for the picks made."""
    genes, low = formulation.genes, formulation.variables.low
    picks = np.arange(genes * width)
    rows, columns, weights = (
        (picks // width).tolist(),
        picks.tolist(),
        (np.repeat(low[:genes], width) + picks % width).tolist(),
    )
    for j, count in formulation.definitions.items():
        if isinstance(count, Count):
            for gene, first, last, weight in zip(count.genes, count.lows, count.highs, count.weights):
                run = range(gene * width + round(first - low[gene]), gene * width + round(last - low[gene]) + 1)
                rows += [j] * len(run)
                columns += run
                weights += [weight] * len(run)
    return sparse.csr_array((weights, (rows, columns)), (len(low), len(picks)))
