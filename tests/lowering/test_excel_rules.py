"""Expected values are Excel's documented ones."""

import pytest

from sheetevolve.errors import CellError
from sheetevolve.lowering.failures import NotCompilable
from sheetevolve.workbook.address import Cell
from sheetevolve.workbook.values import agree
from tests.lowering.scratch import by_mirror, doubted, lower

DIV0, NA, NUM, REF, VALUE = (CellError[name] for name in ("DIV0", "NA", "NUM", "REF", "VALUE"))


@pytest.mark.parametrize(
    ("formula", "point", "expected"),
    [
        ("-A1^2", [2], 4.0),
        ("A1^3^2", [2], 64.0),
        ("A1^A2", [0, 0], NUM),
        ("A1^A2", [0, -1], DIV0),
        ("A1^(1/3)", [-8], -2.0),
        ("A1^0.5", [-4], NUM),
        ("2^-A1", [2], 0.25),
        ("A1%*50", [10], 5.0),
        ("A1*A1", [1e200], NUM),
        ("1/(A1*A1)", [1e200], NUM),
        ("MIN(A1*A1,1)", [1e200], NUM),
        ("EXP(-(A1*A1))", [1e200], NUM),
        ("IFERROR(EXP(A1),7)", [1000], 7.0),
        ("MROUND(A1,0.1)", [6.05], 6.0),
        ("MROUND(A1,0.1)", [7.05], 7.1),
        ("MROUND(A1*1.023,50)", [25000], 25550.0),
        ("ROUND(A1,0)", [2.5], 3.0),
        ("ROUND(A1,0)", [-2.5], -3.0),
        ("ROUND(A1,2)", [1.005], 1.01),
        ("ROUND(A1,A2)", [1250, -2], 1300.0),
        ("ROUNDUP(A1*3,1)", [0.1], 0.3),
        ("ROUND(A1,0)-A1", [123456789012345], 0.0),
        ('COUNTIF(B1:B4,">"&INDEX(B:B,A1))', [1], 3.0),
        ('COUNTIF(B1:B4,">"&INDEX(D1:D5,A1))', [5], 4.0),
        ('LEN(""&MATCH(A1,B1:B4,0))', [20], 1.0),
        ("MOD(A1,2)", [-3], 1.0),
        ("A1+A2=A3", [0.1, 0.2, 0.3], True),
        ("IF(A1>0,1/A1,5)", [0], 5.0),
        ("IF(A1>0,5)", [0], False),
        ("1/A1+D3", [0], DIV0),
        ("D3+1/A1", [0], NA),
        ("IFNA(1/A1,5)", [0], DIV0),
        ("IFNA(MATCH(A1,B1:B4,0),5)", [0], 5.0),
        ("ISNA(IF(A1,D3,1/A1))", [1], True),
        ('IF(A1,"3",D4)+1', [1], 4.0),
        ('IF(A1,"x",D4)+1', [1], VALUE),
        ('IF(A1,"x",D4)=""', [0], True),
        ('IF(A1,"x",9^9)>1E+99', [1], True),
        ("SUM(D1:D2,A1,TRUE)", [5], 6.0),
        ("SUM(IF(A1,B1:B3,1))", [0], 1.0),
        ("AVERAGE(IF(B1:B4>A1,B1:B4))", [15], 30.0),
        ('INDEX(C1:C4,A1)&"s"', [2], "Bananas"),
        ('INDEX(C1:C4,A1)="BANANA"', [2], True),
        ("ISNUMBER(CHOOSE(A1,B1,B2))", [2], True),
        ("INDEX(B1:B4,A1)", [5], REF),
        ("SUM(INDEX(A1:B4,A1,2))", [0], 100.0),
        ("SUM(B1:INDEX(B1:B4,A1))", [3], 60.0),
        ("SUM(OFFSET(B1,A1,0,A2))", [1, 2], 50.0),
        ("AVERAGE(OFFSET(B4,0,0,A1))", [-2], 35.0),
        ("SUM(OFFSET(B1,0,0,A1))", [0], REF),
        ("SUM(OFFSET(B1,0,0,MIN(ABS(A1),3)))", [0], REF),
        ("SUM(OFFSET(B1,0,0,MIN(ABS(A1),3))*2)", [0], REF),
        ("SUM(OFFSET(B1,0,0,A1)*2)", [2], 60.0),
        ("SUMPRODUCT(OFFSET(B1,0,0,MAX(A1,1)),OFFSET(B2,0,0,MAX(A1,1)))", [2], 800.0),
        ("SLOPE(OFFSET(B2,0,0,A1),OFFSET(B1,0,0,A1))", [2], 1.0),
        ("ISNA(SUM(OFFSET(D1,0,0,A1)))", [3], True),
        ("MAX(OFFSET(D1,0,0,A1))", [2], 0.0),
        ("MIN(OFFSET(B2,0,0,A1))", [30], 20.0),
        ("COUNTA(OFFSET(B1,A1,0,3))", [-1], 1.0),
        ('COUNTIF(OFFSET(B1,0,0,A1),"<>20")', [9], 8.0),
        ('SUMIF(C1:INDEX(C1:C4,A1),"a*",B1:INDEX(B1:B4,A1))', [3], 10.0),
        ("COUNTBLANK(OFFSET(D1,0,0,A1))", [7], 3.0),
        ('COUNTIF(INDEX(B1:C4,MATCH(A1,B1:B4,0),0),">0")', [5], NA),
        ('COUNTIF(CHOOSE(A1,B1:B2,B3:B4),">0")', [3], VALUE),
        ("MATCH(10,OFFSET(B1,A1,0,3),0)", [-1], REF),
        ("IFNA(VLOOKUP(10,OFFSET(B1,A1,0,3,2),2,0),0)", [-1], REF),
        ('MATCH("cherry",INDEX(B1:C4,A1,0),0)', [3], 2.0),
        ("MATCH(30,INDEX(B1:C4,0,A1),0)", [1], 3.0),
        ("INDEX(OFFSET(B1,A1,0,1,2),2)", [1], "Banana"),
        ("SUMPRODUCT(INDEX(A1:B4,A1,0),{1,2})", [2, 5], 45.0),
        ("INDEX(INDEX(B1:C4,A1,0),1)+ROW(INDEX(B1:B4,A1))", [2], 22.0),
        ("XLOOKUP(A1,B1:B4,XLOOKUP(A2,{1,2},B1:C4))", [30, 2], "cherry"),
        ('XLOOKUP(A1,B1:B4,XLOOKUP(A2,{1,2},B1:C4),"none")', [31, 3], NA),
        ('COUNTIF(C1:C4,"Market 1")+A1', [1], 1.0),
        ('MATCH(10*MATCH(A1,B1:B4,0)&"x",{"10x","20x"},0)', [20], 2.0),
        ("RANK(A1,A1:D2)+10*RANK.AVG(A2,A1:A3,1)", [15, 15, 3], 27.0),
        ("RANK(A1,B1:B4)", [15], NA),
        ("GCD(A1,A2)", [24, 36.9], 12.0),
        ("LCM(A1:A3)", [24, 36, 5], 360.0),
        ("SUM(SEQUENCE(2,2,A1,A2)*{1,0;0,1})", [5, 2], 16.0),
        ("INDEX(SORT(A1:B3,1,-1),2,2)", [5, 7, 5], 10.0),
        ("INDEX(VSTACK(A1:B1,B2),2,2)", [1], NA),
        ("INDEX(HSTACK(A1:A2,B1:C2),2,3)", [1], "Banana"),
        ("TREND(A1:A3,B1:B3,40)", [1, 3, 5], 7.0),
        ("UPPER(INDEX(C1:C4,A1))&LOWER(C2)", [1], "APPLEbanana"),
        ('FIND("a",CONCAT(INDEX(C1:C4,A1),C1:C2),2)', [3], 7.0),
        ("YEAR(A1)*10000+MONTH(A1)*100+DAY(A1)", [0], 19000100.0),
        ("YEAR(A1)*10000+MONTH(A1)*100+DAY(A1)", [60], 19000229.0),
        ("OFFSET(B1,A1,0)", [-1], REF),
        ("OFFSET(B1,A1,0)", [500], 0.0),
        ("VLOOKUP(A1,B1:C4,2)", [29], "Banana"),
        ("VLOOKUP(A1,CHOOSE(A2,B1:C2,B3:C4),2,0)", [40, 2], "apricot"),
        ('MATCH(IF(A1,"ap*t","?anana"),C1:C4,0)', [1], 4.0),
        ('XLOOKUP(A1,B1:B4,C1:C4,"none",1)', [21], "cherry"),
        ('XLOOKUP(A1,B1:B4,C1:C4,"none")', [21], "none"),
        ('SUMIF(B1:B4,">"&A1)', [20], 70.0),
        ('SUMIF(C1:C4,IF(A1,"ap*","<c"),B1)', [0], 70.0),
        ('COUNTIFS(B:B,"<>"&A1)', [20], 1048575.0),
        ('COUNTIFS(B:B,">"&A1,C:C,"a*")', [5], 2.0),
        ("SUMPRODUCT((B:B>A1)*B:B)", [25], 70.0),
        ("SUMPRODUCT(--(B:B<A1))", [25], 1048574.0),
        ("SUM(IF(B:B>A1,B:B,1))", [25], 1048644.0),
        ("AVERAGE((B:B>A1)*B:B)*2^20+MAX(IF(B:B>A1,-B:B,-99))", [25], 40.0),
        ("LARGE(A1:B2,A3)", [15, 3, 2], 15.0),
        ("MEDIAN(A1:A3,D2)", [9, 1, 4], 4.0),
        ("LET(x,A1*2,y,B1:B2,SUM(y*x))", [2], 120.0),
        ('INDIRECT("B"&2)*A1', [2], 40.0),
        ('A1*DATE(2020,1,B1)+LEN(TEXT(B1,"0.00"))', [1], 43845.0),
        ("A1*SUM(_xlfn.MAP(B1:B2,_xlfn.LAMBDA(_xlpm.x,_xlpm.x*2)))", [2], 120.0),
        ("SUM(B1:B3 A2:C2)*A1", [2], 40.0),
        ("SUM(MMULT({1,2;3,4},A1:A2))", [1, 2], 16.0),
        ("SUM({1,2}*A1:A2)", [1, 2], 9.0),
        ("ROUND(PMT(A1/12,10,10000),2)", [0.08], -1037.03),
        ("ROUND(IRR(A1:A3),6)", [-100, 0, 121], 0.1),
        ("ROUND(CUMIPMT(A1/12,360,125000,13,24,0),2)", [0.09], -11135.23),
        ("ROUND(NORM.INV(A1,40,1.5),5)", [0.908789], 42.0),
    ],
)
def test_value(formula, point, expected):
    [value] = by_mirror(formula, point)
    assert agree(value, expected), value


def test_a_final_difference_that_is_only_rounding_is_zero_unless_in_parentheses():
    assert by_mirror("A1+A2-A3", [0.1, 0.2, 0.3]) == [0.0]
    assert by_mirror("(A1+A2-A3)", [0.1, 0.2, 0.3]) == [0.1 + 0.2 - 0.3]


def test_a_plain_formula_intersects_a_range_with_its_own_row():
    beside, below = Cell("Sheet1", 2, 10), Cell("Sheet1", 9, 10)
    assert by_mirror("SUM(B1:B4*A1)", [2], home=beside, array=False) == [40.0]
    assert by_mirror("B1:B4*A1", [2], home=below, array=False) == [VALUE]
    assert by_mirror("SUMPRODUCT(B1:B4*A1)", [2], home=below, array=False) == [200.0]


def test_doubt_counts_only_in_the_branch_that_is_taken():
    assert doubted("IF(A2>-5,IRR(A1:A3),0)", [1, -2, 1], [-1, 0, 2], [1, -9, 1]) == [1, 0, 0]


def test_arithmetic_on_a_range_that_outgrows_the_cells_in_use_is_doubted():
    assert doubted("SUMPRODUCT(--(OFFSET(B1,0,0,A1)=0))", [3, 0, 0], [900, 0, 0]) == [0, 1]


@pytest.mark.parametrize("formula", ['COUNTIF(C1:C4,"="&INDEX(D1:D5,A1))', "MIN(7,LOOKUP(A1,{1,5},D4:D5))"])
def test_a_value_that_is_usually_a_number_is_doubted_where_it_is_not(formula):
    assert doubted(formula, [5, 0, 0], [2, 0, 0]) == [0, 1]


def test_an_index_of_zero_is_doubted_where_one_row_is_needed():
    assert doubted("SUMPRODUCT(INDEX(B1:C4,A1,0),{1,2})", [2, 0, 0], [0, 0, 0]) == [0, 1]


@pytest.mark.parametrize("formula", ['TEXT(A1,"0")', 'INDIRECT("B"&A1)', 'A1+"1/2/2020"', "MyFitness(B1)*A1"])
def test_what_cannot_be_matched_is_refused_by_cell(formula):
    with pytest.raises(NotCompilable, match="Sheet1!J20"):
        lower(formula)
