"""Random formulas. Where IronCalc departs from Excel, test_excel_rules.py holds Excel's answer instead."""

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sheetevolve.lowering.failures import NotCompilable
from sheetevolve.workbook.values import agree
from tests.lowering.scratch import by_ironcalc, by_mirror, doubted

LEAVES = st.sampled_from(
    ["A1", "A2", "A3", "A1", "A2", "B1", "C1", "C2", "D1", "D2", "D3", "D4", "D5", "0", "2", "0.5", '"a"', "TRUE"]
)
ONE = [
    *("-({})", "ABS({})", "SQRT({})", "LN({})", "INT({})", "SIGN({})", "COS({})", "ROUND({},1)", "({})^2"),
    *("ISNUMBER({})", "ISTEXT({})", "ISERROR({})", "ISNA({})", "ISLOGICAL({})", "NORM.S.DIST({},TRUE)"),
    *("SUM(A1:B3,({})*1)", "MAX(A1:A3,D4:D5,({})*1)", "AVERAGE(A1:C2,({})*1)", "STDEV(A1:A3,({})*1)"),
    *("MATCH(({})*10,B1:B4)", "VLOOKUP(({})*10,B1:C4,2,FALSE)", "INDEX(D1:D5,ABS(INT({}))+1)", "SMALL(A1:B3,INT({}))"),
    *("COUNTIF(A1:B3,IFERROR(({})*1,1))", "SUMPRODUCT((A1:A3>IFERROR(({})*1,0))*B1:B3)"),
]
TWO = [f"({{}}){sign}({{}})" for sign in ("+", "-", "*", "/", "=", "<>", "<", ">=")]
TWO += ["IFERROR({},{})", "IFNA({},{})", "MOD(({})*1,({})*1)", "MIN(({})*1,({})*1)"]
THREE = ["IF(({})>0,{},{})", "CHOOSE(1+(({})>1),IF(TRUE,{}),IF(TRUE,{}))", "IF(ISERROR({}),{},{})"]


def _grow(inner):
    return st.one_of(
        st.builds(str.format, st.sampled_from(forms), *[inner] * n) for n, forms in enumerate((ONE, TWO, THREE), 1)
    )


FORMULAS = _grow(st.recursive(LEAVES, _grow, max_leaves=6))
POINTS = st.lists(st.tuples(*[st.sampled_from([0, 1, 2, 3, -1, 0.25, -2.5, 7.75])] * 3), min_size=3, max_size=3)


@settings(max_examples=1000)
@given(FORMULAS, POINTS)
def test_the_mirror_agrees_with_ironcalc(formula, points):
    try:
        assume(not any(doubted(formula, *points)))
    except NotCompilable:
        assume(False)
    for ours, theirs in zip(by_mirror(formula, *points), by_ironcalc(formula, *points)):
        assert agree(ours, theirs)


WILD = st.floats(-1e200, 1e200) | st.integers(-9, 9)


@settings(max_examples=60)
@given(
    FORMULAS | st.sampled_from(["A1^A2", "1.1^A2", "A1^A2*A3^A2"]),
    st.lists(st.tuples(WILD, WILD, WILD), min_size=2, max_size=12),
)
def test_a_batch_equals_its_candidates_run_singly(formula, points):
    try:
        singly = [by_mirror(formula, point)[0] for point in points]
    except NotCompilable:
        assume(False)
    assert by_mirror(formula, *points * 30) == singly * 30


def test_whole_powers_are_the_same_on_the_vector_and_scalar_paths():
    small = [(1.37 * i - 5, i % 8) for i in range(64)]
    for points in (small, [(x, n % 4) for x, n in small]):
        for formula in ("A1^A2", "1.37^A2"):
            assert by_mirror(formula, *points) == by_mirror(formula, *points, (2, 0.5))[:-1]
