"""`quote`, `escape` and `column_names`."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import settings as effort
from hypothesis import strategies as st
from pydantic import ValidationError

from incremental_assets import Files
from tests.files.test_properties import seeded

SPARK = 'id,v\n1,a\n2,"a 12\\" pipe, bent"\n'
INCHES = 'id\tv\tn\n1\t"Open end\t5\n2\tb\t6\n3\tvinyl 12"\t7\n4\td\t8\n'
NAMES = ["op", "id", "name"]


@pytest.mark.parametrize(
    ("line", "settings", "row"),
    [
        (r'"a 12\" pipe, bent",C:\dir', {"escape": "\\"}, ('a 12" pipe, bent', r"C:\dir")),
        (r'"a\\","b\n""c"', {"escape": "\\"}, ("a\\", r'b\n"c')),
        ('"",', {"escape": "\\"}, ("", None)),
        ('"a""b",c', {"escape": '"'}, ('a"b', "c")),
        ("'it''s, \"x\"','a\nb'", {"quote": "'"}, ('it\'s, "x"', "a\nb")),
        ("^a,]b^,^^", {"quote": "^", "escape": "]"}, ("a,]b", "")),
        ('"a,""', {"quote": "none"}, ('"a', '""')),
        ("a\\,b\\\nc\\\\,\\N", {"quote": "none", "escape": "\\"}, ("a,b\nc\\", "\\N")),
    ],
)
def test_fields_are_split_as_declared(bench, line, settings, row):
    table = bench.read(f"a,b\n{line}\n1,2\n", **settings)
    assert (table.rows, table.malformed) == ([row, ("1", "2")], [])


@effort(seeded, max_examples=30)
@given(st.lists(st.tuples(*[st.text("a,\"'\\\n", min_size=1, max_size=4)] * 2), max_size=3), st.booleans())
def test_what_pythons_writer_escapes_is_read(bench, rows, quoted):
    rows = [("x" + a, b) for a, b in rows]
    text = io.StringIO()
    style = {"quoting": csv.QUOTE_ALL} if quoted else {"quoting": csv.QUOTE_NONE, "quotechar": None}
    csv.writer(text, escapechar="\\", doublequote=False, **style).writerows([("a", "b"), *rows])
    table = bench.read(text.getvalue(), escape="\\", quote='"' if quoted else "none", delimiter=",", skip_rows=0)
    assert (table.rows, table.malformed) == (rows, [])


@pytest.mark.parametrize(
    ("content", "setting", "likely", "value"),
    [(SPARK, "escape", "\\", 'a 12" pipe, bent'), ("id,v\n1,a\n2,'b, c'\n", "quote", "'", "b, c")],
)
def test_a_file_that_is_quoted_otherwise_is_refused_until_the_setting_decides(bench, content, setting, likely, value):
    assert f"set `{setting}: " in bench.refusal(content, suggests={setting: likely})
    assert bench.read(content, **{setting: likely}).rows == [("1", "a"), ("2", value)]
    table = bench.read(content, **{setting: '"'})
    assert (table.rows, len(table.malformed)) == ([("1", "a")], 1)


def test_one_stray_quote_is_one_malformed_row(bench):
    table = bench.read('id,v\n1,a\n2,"b\n')
    assert (table.rows, table.malformed) == ([("1", "a")], [(3, '2,"b', "has a stray or unclosed quote")])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("delimiter", "suggests"), [("\t", {"quote": "none"}), (",", {})])
def test_rows_between_two_stray_quotes_refuse_the_file(bench, end, delimiter, suggests):
    content = INCHES.replace("\n", end).replace("\t", delimiter)
    assert "line 2 holds what looks like whole rows" in bench.refusal(content, suggests=suggests)
    assert [row[1] for row in bench.read(content, quote="none").rows] == ['"Open end', "b", 'vinyl 12"', "d"]
    assert [row[0] for row in bench.read(content, quote='"').rows] == ["1", "4"]


def test_a_ragged_line_between_two_stray_quotes_does_not_hide_them(bench):
    assert "whole rows" in bench.refusal(INCHES.replace("2\tb", "ragged\n2\tb"), suggests={"quote": "none"})


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ('id,address,n\n1,"1 High St\nLeeds, UK",2\n', ("1", "1 High St\nLeeds, UK", "2")),
        ('name,address\nAnn,"1 High St\nLeeds, UK"\n', ("Ann", "1 High St\nLeeds, UK")),
        ('id,address\n1,"1 High St\nLeeds,UK"\n', ("1", "1 High St\nLeeds,UK")),
    ],
)
def test_a_line_break_in_an_address_is_no_cause_for_doubt(bench, content, row):
    table = bench.read(content)
    assert (table.rows) == ([row])


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("I,1,Wu\nD,2,\n", {}),
        ("\ufeffI,1,Wu\r\nD,2,\r\n", {}),
        ('\ufeff"I",1,Wu\nD,2,', {}),
        ("I;1;Wu\nD;2;\n", {}),
        ("\nI|1|Wu\rD|2|", {}),
        ("Export\nI,1,Wu\nD,2,\n", {"skip_rows": 1}),
        ("Op,ID,Name\nI,1,Wu\nD,2,\n", {}),
        ("Export\nOp;ID;Name\nI;1;Wu\nD;2;\n", {"skip_rows": 1}),
    ],
)
def test_a_file_without_a_header_loses_no_row(bench, content, settings):
    table = bench.read(content, column_names=NAMES, **settings)
    assert (table.columns, table.rows) == (tuple(NAMES), [("I", "1", "Wu"), ("D", "2", None)])
    assert (table.malformed) == ([])


def test_names_that_do_not_fit_are_told_of(bench):
    table = bench.read("1;Wu\n2;Li\n", column_names=NAMES)
    assert table.malformed[0] == (1, "1;Wu", "has 2 fields where `column_names` has 3")
    assert "2 fields where `column_names` has 3" in bench.refusal("1;Wu\n2;Li\n3;Ng\n", column_names=NAMES)


def test_a_first_row_that_may_be_a_header_is_not_guessed_at(bench):
    content = "Op,ID,S3CRET\nI,1,Wu\n"
    refusal = bench.refusal(content, column_names=NAMES)
    assert "`skip_rows: 1`" in refusal
    assert "S3CRET" not in refusal
    assert bench.read(content, column_names=NAMES, skip_rows=1).rows == [("I", "1", "Wu")]
    assert len(bench.read(content, column_names=NAMES, skip_rows=0).rows) == 2


def test_names_may_differ_by_glob(bench):
    names = {"**/LOAD*": NAMES[1:], "2026*": NAMES}
    assert bench.read("1,Wu\n", "t/LOAD1.csv", column_names=names).columns == ("id", "name")
    assert bench.read("I,1,Wu\n", "2026.csv", column_names=names).rows == [("I", "1", "Wu")]
    assert "no glob of `column_names`" in bench.refusal("1,Wu\n", column_names=names)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"quote": "no"}, "the word none"),
        ({"escape": "\n"}, "one sign"),
        ({"quote": ";", "delimiter": ";"}, "is the delimiter"),
        ({"column_names": []}, "a list of names"),
        ({"column_names": {"*": ["a", False]}}, "a list of names"),
        ({"column_names": ["a", "a"]}, "twice"),
        ({"format": "parquet", "sheet": "a"}, "`sheet` is for xlsx"),
        ({"format": "csv", "records": "a"}, "`records` is for"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Files(path=".", **settings)
