"""Real workbooks, with Excel's own results."""

import json

import numpy as np
import pytest

from benchmarks.formula_corpus import count_formulas
from sheetevolve.calculation.numbers import as_number
from sheetevolve.evaluators.recalculation import by_ironcalc
from sheetevolve.evaluators.verification import Check
from sheetevolve.formulation.space import Kind
from sheetevolve.hosts.job import Job
from tests.conftest import CORPUS, needs_corpus

pytestmark = needs_corpus
INDEX = CORPUS / "solver" / "index.json"
MODELS = json.loads(INDEX.read_text(encoding="utf-8")) if INDEX.exists() else []
KINDS = {"integer": Kind.INTEGER, "binary": Kind.BINARY, "alldifferent": Kind.ORDER}


def test_no_formula_is_wrong_and_nearly_all_that_we_support_match():
    counts = count_formulas(CORPUS / "formulas")
    assert counts["wrong"] == 0
    assert counts["matched"] >= 0.95 * (counts["matched"] + counts["refused"])


def _key(operand):
    return "!".join(operand) if isinstance(operand, list) else float(operand)


def _check_import(problem, model):
    [goal] = problem.model.goals
    assert (goal.cell.key, goal.sense[:3], goal.target) == (
        _key(model["objective"]),
        model["sense"][:3],
        model["target"],
    )
    kinds = {cell.key: genes.kind for genes in problem.model.genes for cell in genes.area.cells()}
    expected, rules = dict.fromkeys(map(_key, model["adjustable"]), Kind.REAL), set()
    for rule in model["constraints"]:
        if rule["relation"] in KINDS:
            expected |= {
                _key(cell): KINDS[rule["relation"]] for cell in rule["left"] if expected[_key(cell)] != Kind.BINARY
            }
        else:
            rules |= {(_key(left), rule["relation"], _key(right)) for left, right in zip(rule["left"], rule["right"])}
    assert kinds == expected
    values, made = problem.slice.resolver.book.values, problem.cells.extra
    found = {
        (x.left.key, x.constraint.relation, values[x.right] if x.right in made else x.right.key)
        for x in problem.cells.rules
    }
    assert found == rules
    lows = dict(zip((cell.key for cell in problem.layout.cells), problem.space.low))
    assert all(lows[_key(cell)] >= 0 for cell in model["non_negative"])
    constrained = {left for left, _, _ in rules} | set(map(_key, model["non_negative"]))
    assert all(low == -np.inf for key, low in lows.items() if key not in constrained and kinds[key] == Kind.REAL)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model["id"])
def test_a_solver_model_is_imported_and_mirrored(model):
    job = Job.open(INDEX.with_name(model["file"]), model["sheet"], {}, evaluator="mirror")
    problem = job.problem
    _check_import(problem, model)
    outputs = problem.cells.outputs
    at_saved = job.compiled.outputs(problem.layout.candidate(problem.layout.originals)[None])[0]
    excel = [as_number(problem.book.values.get(cell, saved)) for cell, saved in zip(outputs, problem.before)]
    np.testing.assert_allclose(at_saved, excel, rtol=1e-9, atol=1e-9)
    assert Check.RANDOM_POINTS in job.compiled.checks
    points, peer = problem.sample(20), by_ironcalc(problem.slice, problem.layout.values)
    theirs = peer.compile(lambda readings: [*readings.nodes.values()])[0](points)
    np.testing.assert_allclose(job.compiled.outputs(points), theirs, rtol=1e-9, atol=1e-9)
