"""Whatever the input, only our own clear errors come out; and each limit refuses quickly."""

import os
import re
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sheetevolve
from sheetevolve import UserError
from sheetevolve.hosts.job import Job, build_model
from sheetevolve.workbook.package import Package
from sheetevolve.workbook.reading import parse_workbook, read_workbook
from tests.formula.test_parser import PIECES
from tests.solving.test_workbook_cases import written_with_values

FLAGS = ["minimize", "target", "real", "integer", "binary", "order", "group", "budget", "subject_to", "prefer"]
WORDS = [
    "A1",
    "A1:A2",
    "B1",
    "C1",
    "Sheet!",
    "Rate",
    "=",
    "..",
    "<=",
    ">=",
    "0",
    "-1",
    "2.5",
    "1e308",
    "inf",
    ",",
    ";high",
    ";within 1",
]
TEXTS = st.lists(st.sampled_from(WORDS * 4 + PIECES), min_size=1, max_size=6).map("".join)


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    def extras(book, sheet):
        book.define_name("Rate", "=Sheet!$C$1")
        sheet.write_array_formula("D1:D2", "{=A1:A2*2}")
        sheet.add_table("F1:G3")

    cells = {"A1": 1, "A2": 2, "C1": 3, "C2": "text", "B1": ("=(A1-Rate)^2+SUM(D1:D2)", 10)}
    book = written_with_values(tmp_path_factory.mktemp("fuzz") / "book.xlsx", cells, extras)
    model = {
        "minimize": "B1",
        "real": "A1:A2=0..Rate",
        "prefer": "A1>=A2;low;within 1",
        "method": "classic",
        "generations": 1,
    }
    return read_workbook(sheetevolve.solve(book, results_sheet=True, **model).save())


def solve_or_refuse(book, **flags):
    with suppress(UserError):
        assert Job.prepare(book, build_model(book, "Sheet", flags | {"time_limit": 0.05})).run().to_bytes()


@settings(max_examples=400)
@given(
    flag=st.sampled_from(FLAGS),
    text=TEXTS | st.builds("A1:A2={}..{}".format, TEXTS, TEXTS) | st.builds("{}<={}".format, TEXTS, TEXTS),
)
def test_flags(solved, flag, text):
    solve_or_refuse(solved, **{flag: text})


@settings(max_examples=300)
@given(data=st.data())
def test_the_stored_model(solved, data):
    key = data.draw(st.sampled_from(sorted(key for key in solved.names if key[0] == "Sheet")))
    text = data.draw(
        st.none()
        | TEXTS
        | st.sampled_from(['"order"', '"target"', '"auto"', '"budget"', "1e15", "-3", *solved.names.values()])
    )
    names = {name: text if name == key else old for name, old in solved.names.items() if name != key or text}
    solve_or_refuse(replace(solved, names=names))


@settings(max_examples=500)
@given(data=st.data())
def test_damaged_workbooks(solved, data):
    parts = dict(solved.package.parts)
    name = data.draw(st.sampled_from([*sorted(parts), *["xl/worksheets/sheet1.xml", "xl/workbook.xml"] * 8]))
    spans = [
        match.span()
        for match in re.finditer(
            rb'(?<=")[^"<>]*(?="[ />])|(?<=>)[^<]+|<[^<>]+/>|<(\w+)[ >].*?</\1>| \w+="[^"]*"', parts[name]
        )
    ]
    first, end = data.draw(st.sampled_from(spans))
    patch = data.draw(
        st.sampled_from(
            [None, b"", b"0", b"-1", b"99999999999", b"x", b"A0", b"XFE1", b"B2:A1", b"1e999", b"<", b"shared", b"B1"]
        )
    )
    parts[name] = parts[name][:first] + (patch or b"") + parts[name][end:]
    content = Package({key: value for key, value in parts.items() if key != name or patch is not None}).to_bytes()
    with suppress(UserError):
        solve_or_refuse(parse_workbook(content, solved.path))


@settings(max_examples=100)
@given(place=st.floats(0, 1), byte=st.binary(max_size=2))
def test_damaged_zips(solved, place, byte):
    content = solved.package.to_bytes()
    cut = int(place * (len(content) - 1))
    with suppress(UserError):
        solve_or_refuse(parse_workbook(content[:cut] + byte + content[cut + 1 :], solved.path))


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("=SUM(3:5000)+COUNTIF(3:5000,1)", 2),
        ("=VLOOKUP(1,C2:AZ1048576,1,0)+INDEX(Vast,2,2)", 1),
        ("=SUMPRODUCT((C:C>0)*D:D)+SUM(C:Z)", 1),
        ("=SUMPRODUCT(Vast*2)", 2),
        ("=AVERAGE(3:5000)", 1),
    ],
)
def test_a_vast_range_costs_only_what_its_used_cells_cost(make_book, formula, value):
    book = make_book({"A1": formula, "B1": "=A1+A2", "C3": 1}, {"Vast": "Sheet!$C$2:$AZ$1048576"})
    assert sheetevolve.solve(book, minimize="B1", real="A2=0..1").fitness == value


CAPPED = """
import resource, sys
from sheetevolve import UserError, solve
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
for path in sys.argv[1:]:
    try:
        print(solve(path, minimize="B1", real="A1=0..1", generations=1).status)
    except UserError as error:
        print(error)
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows has no resource limits to set")
def test_each_limit_refuses_under_a_cap_on_memory_and_time(make_book, tmp_path):
    def with_formula(text, **names):
        return make_book({"A1": 0, "B1": "=A1+C1", "C1": text}, names, f"{len(list(tmp_path.iterdir()))}.xlsx")

    def with_sheet_text(old, new):
        package = read_workbook(path := with_formula("=1")).package
        package.parts["xl/worksheets/sheet1.xml"] = package.parts["xl/worksheets/sheet1.xml"].replace(old, new)
        path.write_bytes(package.to_bytes())
        return path

    with (
        zipfile.ZipFile(bomb := with_formula("=1"), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("x", "w") as stream,
    ):
        for _ in range(520):
            stream.write(bytes(1 << 20))
    secret = tmp_path / "secret.txt"
    secret.write_text("A1")
    entity = f'<!DOCTYPE w [<!ENTITY e SYSTEM "{secret.as_uri()}">]><worksheet'.encode()
    linked = read_workbook(outside := with_sheet_text(b"<worksheet", entity)).package
    linked.parts["xl/worksheets/sheet1.xml"] = linked.parts["xl/worksheets/sheet1.xml"].replace(b"A1+C1", b"&e;")
    outside.write_bytes(linked.to_bytes())
    cases = {
        bomb: "unzips to more than 512 MB",
        with_sheet_text(b"</row>", b"<c><v>1</v></c>" * 5_000_001 + b"</row>"): "passes 5,000,000 cells",
        with_sheet_text(b"<f>1", b'<f t="array" ref="C1:XFD1048576">1'): "passes 5,000,000 cells",
        with_formula("=" + "(" * 3000 + "1" + ")" * 3000): "nested more than 150 deep",
        with_formula("=" + "1+" * 9000 + "1"): "more than 16,384 characters",
        with_formula("=SUM(_xlfn.SEQUENCE(1000000,10000))"): "more than 1,000,000 items",
        with_formula("=SUMPRODUCT(D:D*9:9)"): "more than 1,000,000 items",
        with_formula("=Loop", Loop="Loop+1"): "Sheet!C1 uses the name Loop",
        with_formula("=" + "A1+" * 2700 + "1"): "optimal",
        outside: "B1 is empty",
    }
    run = subprocess.run([sys.executable, "-c", CAPPED, *cases], capture_output=True, text=True, timeout=300)
    assert len(run.stdout.splitlines()) == len(cases), (run.returncode, run.stdout, run.stderr[-500:])
    for line, expected in zip(run.stdout.splitlines(), cases.values()):
        assert expected in line
