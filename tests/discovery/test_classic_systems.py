"""Published examples: the Field Guide's first generation, and Ferreira's two perfect chromosomes."""

import numpy as np
import pytest

from sheetevolve.discovery.gep import Gep, GepSettings, Rates, relative_shortfall
from sheetevolve.discovery.gp import GpSettings, TreeGp
from sheetevolve.discovery.kernel import UNIT, Symbol, edit_distances, express, predict
from sheetevolve.discovery.request import drive
from sheetevolve.discovery.tree import FUNCTIONS, apply, number, pack, unflatten, variable
from sheetevolve.search.options import SearchOptions
from sheetevolve.search.protocol import Scores

X, ONE = variable(0), number(1)
POINTS = np.arange(-10, 11)[None] / 10


def quadratic_error(trees):
    return np.abs(predict(trees, POINTS) - (POINTS**2 + POINTS + 1)).sum(axis=1)


def depth(tree):
    return max((1 + depth(child) for child in tree.children), default=0)


def test_the_field_guides_first_generation():
    trees = [apply(Symbol.ADD, X, ONE), apply(Symbol.ADD, ONE, apply(Symbol.MULTIPLY, X, X)), number(2), X]
    assert quadratic_error(pack(trees)) == pytest.approx([7.7, 11.0, 17.98, 28.7])


def test_protected_division_gives_one():
    assert apply(Symbol.SAFE_DIVIDE, number(6), X)(np.array([[0.0, 2.0]])).tolist() == [1, 3]


def test_gp_solves_the_quadratic_in_at_least_95_of_100_seeds():
    runs = (
        drive(
            TreeGp(1, GpSettings(4000, first_depths=(1, 3), tournament=3, good_enough=0.1), seed),
            quadratic_error,
            SearchOptions(generations=50),
        )
        for seed in range(100)
    )
    assert sum(run.best.cost < 0.1 for run in runs) >= 95


@pytest.mark.parametrize("tournament", [0, 4])
def test_trees_keep_to_their_depths_and_selection_helps(tournament):
    gp = TreeGp(
        1,
        GpSettings(200, first_depths=(1, 3), deepest=5, tournament=tournament, mutation=0.1, record_diversity=True),
        1,
    )
    first = gp.trees
    assert {depth(unflatten(row)) for row in first} == {1, 2, 3}
    drive(gp, quadratic_error, SearchOptions(generations=15))
    assert max(depth(unflatten(row)) for row in gp.trees) == 5
    assert np.median(quadratic_error(gp.trees)) < np.median(quadratic_error(first)) / 2
    assert len(gp.diversity) == 16 and 0 < gp.diversity[-1].entropy <= np.log(200)


def test_edit_distance_overlays_trees():
    best = apply(Symbol.ADD, X, ONE)
    others = [best, apply(Symbol.MULTIPLY, X, X), apply(Symbol.ADD, best, ONE)]
    assert edit_distances(pack(others), best.flat()).tolist() == [0, 2 / 3, 1]


def chromosome(genes):
    symbols = {"a": Symbol.INPUT * UNIT, "?": 0.0} | {sign: FUNCTIONS[sign] * UNIT for sign in "+-*/"}
    return np.array([[[symbols[x] if x in symbols else float(x) for x in gene] for gene in genes.split()]])


@pytest.mark.parametrize(
    ("genes", "pool"),
    [
        ("+/aaa/aaaaaaa +//a/aaaaaaaa -**a/aaaaaaaa -**a/aaaaaaaa", 0),
        ("+--+*aa??aa?a044421203121 +--+*aa??aa?a024442203121 a?a??a?aaa?a?221202103121 aa-a*/?aa????320212333202", 5),
    ],
)
def test_ferreiras_chromosomes_are_the_sextic(genes, pool):
    a = np.random.default_rng(0).uniform(-1, 1, (1, 50))
    predictions = predict(express(chromosome(genes), 6, pool, Symbol.MULTIPLY * UNIT), a)
    np.testing.assert_allclose(predictions, a**6 - 2 * a**4 + a**2, atol=1e-12)
    assert relative_shortfall(predictions, (a**6 - 2 * a**4 + a**2)[0]) == [0]


@pytest.mark.parametrize("operator", Rates._fields)
def test_each_operator_changes_only_its_own_domain_and_keeps_genes_valid(operator):
    gep = Gep(2, GepSettings(pool=5, rates=Rates(*[0.0] * 12)._replace(**{operator: 0.5})), 1)
    domains = {"head": slice(0, 6), "tail": slice(6, 13), "dc": slice(13, 20), "constants": slice(20, 25)}
    before = {name: {row.tobytes() for row in gep.chromosomes[..., part]} for name, part in domains.items()}
    gep.tell(Scores(np.ones((50, 1)), np.zeros(50)))
    gep.ask()
    changed = {
        name for name, part in domains.items() if {row.tobytes() for row in gep.chromosomes[..., part]} - before[name]
    }
    whole_genes = ("gene_transposition", "one_point", "two_point", "gene_recombination")
    expected = {"mutation": {"head", "tail"}, "constant_mutation": {"constants"}} | {
        name: set(domains) for name in whole_genes
    }
    assert changed == expected.get(operator, {"dc"} if operator.startswith("dc") else {"head"})
    assert set(np.unique(gep.chromosomes[..., 6:13] / UNIT)) <= {0, Symbol.INPUT, Symbol.INPUT + 1}
    assert set(np.unique(gep.chromosomes[..., 13:])) <= set(range(5))
