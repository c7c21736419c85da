import gzip

import pyarrow
import pytest

from tests.files.helpers import workbook

CLEAN = "id,name,amount\n1,Ann,1.50\n2,Bob,20\n"
COLUMNS = ("id", "name", "amount")
ROWS = [("1", "Ann", "1.50"), ("2", "Bob", "20")]

FORMS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "all quoted": '"id","name","amount"\n"1","Ann","1.50"\n"2","Bob","20"\n',
    "empty rows": "id,name,amount\n\n1,Ann,1.50\n,,\n2,Bob,20\n\n\n",
    "header style": " ID , Name ,AMOUNT\n1,Ann,1.50\n2,Bob,20\n",
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": "id,name,amount\r\n1,Ann,1.50\n2,Bob,20\r",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted sep line": '"sep=^"\r\n' + CLEAN.replace(",", "^"),
    "blank lines first": "\n" * 100 + CLEAN,
    "rows of blanks": "id,name,amount\n  \n1,Ann,1.50\n , ,\n,,,,,\n2,Bob,20\n\x1a",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": "id,name,amount,\n1,Ann,1.50\n2,Bob,20\n",
    "trailing separator in the rows": "id,name,amount\n1,Ann,1.50,\n2,Bob,20,\n",
    "spaces around quotes": 'id,name,amount\n1,  "Ann" ,1.50\n2, "Bob",20\n',
}
COMPRESSED = {
    "a.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
    "two members.csv.GZ": gzip.compress(CLEAN[:9].encode()) + gzip.compress(CLEAN[9:].encode()),
    "padded with NULs.csv.gzip": gzip.compress(CLEAN.encode(), mtime=0) + bytes(512),
    "a.csv.zst": pyarrow.compress(CLEAN.encode(), "zstd", asbytes=True),
}
TITLES = {
    "one line": "Orders\n",
    "set apart": "Orders\nOctober 2026\n\n",
    "padded": "Orders,,\n,,\n",
    "padded and adjacent": "Orders,,\n",
    "with a comma": "Orders, October\n\n",
    "with other delimiters": "Orders; all | final\n",
    "labels and values": "Report,Orders\nExported,2026-10-01\n\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(bench, form):
    table = bench.read(FORMS[form])
    assert (table.columns, table.rows, table.malformed) == (COLUMNS, ROWS, [])


@pytest.mark.parametrize("name", COMPRESSED)
def test_a_compressed_file_reads_as_the_clean_one_and_leaves_no_copy(bench, name):
    table = bench.read(COMPRESSED[name], name)
    assert (table.columns, table.rows, table.malformed) == (COLUMNS, ROWS, [])
    assert list((bench.folder / "scratch").iterdir()) == []


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.zst"])
def test_a_file_that_does_not_decompress_is_refused(bench, name):
    assert "cut short" in bench.refusal(COMPRESSED[name][:-9], name)
    assert bench.refusal(CLEAN, name).endswith("not compressed as its name says. Deliver it again.")


@pytest.mark.parametrize("expected", [(), ("id", "amount")])
@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("title", TITLES)
def test_title_rows_are_passed_over(bench, title, delimiter, expected):
    table = bench.read((TITLES[title] + CLEAN).replace(",", delimiter), expected=expected)
    assert (table.columns, table.rows, table.malformed) == (COLUMNS, ROWS, [])


@pytest.mark.parametrize(
    ("above", "table", "expected"),
    [("9,S3CRET,5\n", CLEAN, COLUMNS), ("S3CRET,Leeds\n", "name,city\nAnn,York\n", ("name", "city"))],
)
def test_a_row_above_the_header_is_not_lost_as_a_title(bench, above, table, expected):
    refusal = bench.refusal(above + table, expected=expected)
    assert "line 1 looks like a row" in refusal
    assert "`skip_rows: 1`" in refusal
    assert "S3CRET" not in refusal
    assert bench.read(above + table, expected=expected, skip_rows=1).columns == expected


@pytest.mark.parametrize(
    ("content", "settings", "columns", "rows"),
    [
        ('a,b\n,""\n x , y\n', {}, ("a", "b"), [(None, ""), (" x ", " y")]),
        ('a,b\n"",', {}, ("a", "b"), [("", None)]),
        ("a,b\n\ufeff1,x\fy\u2028z\n", {}, ("a", "b"), [("\ufeff1", "x\fy\u2028z")]),
        ("a,b,\n1,2\n3,4,\n5,6\n", {}, ("a", "b"), [("1", "2"), ("3", "4"), ("5", "6")]),
        ('a,b\n"",""\n', {}, ("a", "b"), [("", "")]),
        ('a,b\r\n"x\ny\r\nz","q""q"\r\n', {}, ("a", "b"), [("x\ny\r\nz", 'q"q')]),
        ('"a\nx",b\r\n1,2\r\n', {}, ("a_x", "b"), [("1", "2")]),
        ('a,b\n5" disk,\\N\n#1,NULL\n', {}, ("a", "b"), [('5" disk', "\\N"), ("#1", "NULL")]),
        ('a\tb\n"Best" seller\t1\n', {}, ("a", "b"), [('"Best" seller', "1")]),
        ('a\n1\n\n \n""\n', {}, ("a",), [("1",), ("",)]),
        ("a\nx;y\nz\n", {}, ("a",), [("x;y",), ("z",)]),
        ("a\nx,y\nz\n", {"name": "a.TSV"}, ("a",), [("x,y",), ("z",)]),
        ("a;b\n1,5;2,5\n", {}, ("a", "b"), [("1,5", "2,5")]),
        ("a;b, c\n1;2,5\n", {"delimiter": ";"}, ("a", "b_c"), [("1", "2,5")]),
        ("a;b, c\n1;2,5\n", {"expected": ["a", "b_c"]}, ("a", "b_c"), [("1", "2,5")]),
        ('a b\n"x y" \n', {"delimiter": " "}, ("a", "b"), [("x y", None)]),
        ("a、b\n1、2\n", {"delimiter": "、"}, ("a", "b"), [("1", "2")]),
        ('x,"y\nz,1\na,b\n1,2\n', {"skip_rows": 2}, ("a", "b"), [("1", "2")]),
        ("x,y\na,b\n1,2\n", {"expected": ["a", "b"]}, ("a", "b"), [("1", "2")]),
        ("x,y\na,1\n", {"expected": ["a", "b"]}, ("x", "y"), [("a", "1")]),
        ("Who,,What,\na,b,c,d\nx,y,1,2\n", {}, ("a", "b", "c", "d"), [("x", "y", "1", "2")]),
        (",a\nx,y\nz,1\n", {}, ("column_1", "a"), [("x", "y"), ("z", "1")]),
        ("a,b,\n1,2,3\n", {}, ("a", "b", "column_3"), [("1", "2", "3")]),
        ("Select,注文番号,orderID\n1,2,3\n", {}, ("select", "注文番号", "order_id"), [("1", "2", "3")]),
        ("c1,c0,n\n1,2,3\n,,\n", {}, ("c1", "c0", "n"), [("1", "2", "3")]),
        ("n,c0\r1,2\r", {}, ("n", "c0"), [("1", "2")]),
        ("a'); --,{b} $1\n:x %s,'\n", {}, ("a", "b_1"), [(":x %s", "'")]),
        ("a,b\n1,2\n", {"name": "a.txt", "format": "csv"}, ("a", "b"), [("1", "2")]),
        ("a,b", {}, ("a", "b"), []),
        ("", {}, (), []),
        ("\ufeff\r\n,,\n", {}, (), []),
    ],
)
def test_values_stay_as_delivered(bench, content, settings, columns, rows):
    table = bench.read(content, **settings)
    assert (table.columns, table.rows, table.malformed) == (columns, rows, [])


def test_headers_that_fold_to_one_name_keep_their_columns(bench):
    table = bench.read("Amount,amount\n1,2\n")
    assert (table.columns, table.rows) == (("amount", "amount_2"), [("1", "2")])


def test_amounts_in_different_currencies_never_share_a_column(bench):
    reader = bench.reader()
    headers = {
        "Price $": ("price",),
        "Price €": ("price_2",),
        "Price (€),Price ($),Price £": ("price_2", "price", "price_3"),
        "price": ("price",),
    }
    for header, columns in headers.items():
        assert reader.read(bench.deliver(header, "a.csv"), "a.csv").columns == columns


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("9,Cy", "has 2 fields where the header has 3"),
        ("9,Cy,1,2", "has 4 fields where the header has 3"),
        ("9,Young, Cy,", "has 4 fields where the header has 3"),
        ('9,"C\ny"', "has 2 fields where the header has 3"),
        ('9,"Cy,1', "has a stray or unclosed quote"),
        ('9,"C" "y",1', "has a stray or unclosed quote"),
        ("9,C\0y,1", "holds a NUL character"),
        ("9," + "é" * 26 + ",1", "has a field of more than 50 bytes, the warehouse's limit"),
    ],
)
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_malformed_row_is_set_aside_alone(bench, row, reason, quote):
    table = bench.read(f"id,name,amount\n1,Ann,1.50\n{row}\n2,{quote}Bob{quote},20\n", max_field_bytes=50)
    assert table.rows == ROWS
    assert table.malformed == [(3, row.replace("\0", "\\0").encode()[:50].decode(errors="ignore"), reason)]


def test_a_short_header_is_not_taken_for_a_title(bench):
    table = bench.read("id,name\n1,Ann,x\n2,Bob,y\n")
    assert (table.columns, table.rows, len(table.malformed)) == (("id", "name"), [], 2)


def test_a_header_that_most_rows_contradict_refuses_the_file_until_it_is_declared(bench):
    content = "id,name\n1,Ann,x\n2,Bob,y\n3,Cy,z\n4,Di\n"
    refusal = bench.refusal(content)
    assert "have 3 fields where the header has 2" in refusal
    assert "`skip_rows: 0`" in refusal
    table = bench.read(content, skip_rows=0)
    assert (table.rows, len(table.malformed)) == ([("4", "Di")], 3)


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        ("a;b, c\n1;2,5\n", "`delimiter`"),
        ("name\nSmith, Ann\nJones, Bob\n", "`skip_rows`"),
        ('a,"b\n1,2\n', "unclosed quote"),
        (workbook(["id"], [1]), "workbook"),
        (b"\0" * 100, "`encoding`"),
        (COMPRESSED["a.csv.gz"], "is compressed, give it the extension"),
    ],
    ids=["delimiter", "title", "quote", "workbook", "NULs", "gzip"],
)
def test_a_refusal_names_the_remedy(bench, content, remedy):
    assert remedy in bench.refusal(content)


@pytest.mark.parametrize("name", ["a[1].csv", "a*.csv", "a?.csv", "id=7/a.csv", "o'{x} 注文.csv", "a\\1.csv"])
def test_a_path_is_only_a_path(bench, name):
    bench.deliver("id,name,amount\n9,Decoy,9\n", "a1.csv")
    assert bench.read(CLEAN, name).rows == ROWS


@pytest.mark.parametrize(("last", "malformed_lines"), [("", []), ("1,2,\r\n", [33_002])])
def test_a_large_file_is_checked_to_its_end(bench, last, malformed_lines):
    value = "x" * 980 + "\r\n" * 10  # so that blocks end inside quotes
    table = bench.read("a,b\r\n" + "".join(f'{n},"{value}"\r\n' for n in range(3000)) + last)
    assert table.rows == [(str(n), value) for n in range(3000)]
    assert [line for line, _, _ in table.malformed] == malformed_lines


@pytest.mark.parametrize("shift", range(-3, 3))
def test_an_empty_row_at_a_blocks_end_changes_no_value(bench, monkeypatch, shift):
    monkeypatch.setattr("incremental_assets.sources.files.reading.encodings.FIRST_BLOCK", 1024)
    rows = [("1", "x" * 96)] * 10 + [("2", "y" * (14 + shift))]
    table = bench.read("a,b\r\n" + "".join(f"{a},{b}\r\n" for a, b in rows) + "\r\n3,z\r\n4\r\n")
    assert table.rows == [*rows, ("3", "z")]
    assert table.malformed == [(15, "4", "has 1 field where the header has 2")]


def test_a_value_in_place_of_the_trailing_separator_is_not_dropped(bench):
    table = bench.read("a,b\n1,2,\n3,4,5\n6,7,\n")
    assert table.rows == [("1", "2"), ("6", "7")]
    assert table.malformed == [(3, "3,4,5", "has 3 fields where other rows have 2 and a trailing separator")]
