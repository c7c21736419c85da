import io
import zipfile
from datetime import date, datetime, time, timedelta

import pytest

from tests.files.helpers import archive, plain_workbook, workbook

ROWS = [("id", "name", "amount"), (1, "Ann", 1.5), (2, None, 20)]
TEXTS = [("1", "Ann", "1.5"), ("2", None, "20")]
MORE = [(3, "Cy", 7)]
NOTES = [["About this export"], *[["Amounts are in euros, and include tax."]] * 20]


def parts_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        return {name: book.read(name) for name in book.namelist()}


def edited(content, old, new):
    parts = parts_of(content)
    assert any(old in part for part in parts.values())
    return archive({name: part.replace(old, new) for name, part in parts.items()})


def renamed(content, old, new):
    return archive({name.replace(old, new): part for name, part in parts_of(content).items()})


def strict(content):
    """The workbook under the namespaces of Strict Open XML."""
    for old, new in {"spreadsheetml/2006": "spreadsheetml", "officeDocument/2006": "officeDocument"}.items():
        content = edited(content, f"schemas.openxmlformats.org/{old}".encode(), f"purl.oclc.org/ooxml/{new}".encode())
    return content


def one_cell(cell, **parts):
    return plain_workbook(f'<row><c t="str"><v>v</v></c></row><row>{cell}</row>', **parts)


def test_cells_arrive_as_text(bench):
    cells = {
        "n/a": "n/a",
        "00123": "00123",
        "#DIV/0!": "#DIV/0!",
        "a_x000D_\nb": "a\r\nb",
        True: "true",
        0.1: "0.1",
        7: "9007199254740993",
        8: "0.3",
        1e-7: "1e-07",
        1 / 3: "0.333333333333333",
        date(2026, 10, 1): "2026-10-01",
        datetime(2026, 10, 1): "2026-10-01 00:00:00",
        datetime(2026, 10, 1, 9, 30, 0, 500000): "2026-10-01 09:30:00.500000",
        time(9, 30): "09:30:00",
        timedelta(hours=25, minutes=5): "25:05:00",
    }
    content = edited(workbook(["v"], *zip(cells)), b"<v>7</v>", b"<v>9007199254740993</v>")
    content = edited(content, b"<v>8</v>", b"<v>0.30000000000000004</v>")
    assert bench.read(content, "a.xlsx").rows == list(zip(cells.values()))


@pytest.mark.parametrize(
    ("cell", "parts", "text"),
    [
        ("<c><f>1.1+2.2</f><v>3.3000000000000003</v></c>", {}, "3.3"),
        ("<c><v>1.234567890123456E+15</v></c>", {}, "1234567890123456"),
        ('<c s=""><v>5</v></c>', {}, "5"),
        ('<c s="99"><v>5</v></c>', {}, "5"),
        ('<c t="s"><v>0</v></c>', {"strings": "<si><t>a_x005F_x000A_b</t></si>"}, "a_x000A_b"),
        ('<c t="s"><v>1</v></c>', {"strings": "<si/><si><r><t>a </t></r><r><t>b</t></r></si>"}, "a b"),
        ('<c t="s"><v>0</v></c>', {"strings": "<si><t>東京</t><rPh><t>トウキョウ</t></rPh></si>"}, "東京"),
        ('<c t="inlineStr"><is><t>_x005F_x000A__xD83D__xDE00_</t></is></c>', {}, "_x000A_😀"),
        ('<c s="0"><v>46296</v></c>', {"format_id": 31}, "2026-10-01"),
        ("<c><v>44834</v></c>", {"format_id": 14, "settings": '<workbookPr date1904="1"/>'}, "2026-10-01"),
        ('<c t="d"><v>2026-10-01</v></c>', {"format_id": 14}, "2026-10-01"),
        ('<c t="d"><v>2026-10-01T09:29:59.99999979045</v></c>', {"format_id": 22}, "2026-10-01 09:30:00"),
        ('<c t="d"><v>09:30:00.000</v></c>', {"format_id": 21}, "09:30:00"),
        ('<c t="d"><v>PT25H5M0.000S</v></c>', {"format_id": 46}, "25:05:00"),
    ],
)
def test_a_cell_has_the_text_that_excel_shows(bench, cell, parts, text):
    assert bench.read(one_cell(cell, **parts), "a.xlsx").rows == [(text,)]


@pytest.mark.parametrize("settings", [{}, {"column_names": ["id", "v"]}])
def test_a_cell_of_one_blank_is_a_value_only_within_the_table(bench, settings):
    table = bench.read(workbook(["id", "v"], [1, " "], [" ", " "], [2, "a", " "]), "a.xlsx", **settings)
    assert (table.columns, table.rows, table.malformed) == (("id", "v"), [("1", " "), ("2", "a")], [])


def test_a_padded_number_keeps_its_zeros(bench):
    content = workbook(["zip"], [123], edit=lambda sheet: setattr(sheet["A2"], "number_format", "00000"))
    assert bench.read(content, "a.xlsx").rows == [("00123",)]


FORMS = {
    "plain": (workbook(*ROWS, Empty=[]), {}),
    "offset": (workbook([], *([None, *row] for row in ROWS[:2]), [], [None, *ROWS[2]]), {}),
    "wrong size": (edited(workbook(*ROWS), b'ref="A1:C3"', b'ref="A1:A1"'), {}),
    "title": (workbook(["Orders"], [], *ROWS), {}),
    "title with a formula": (workbook(["=TODAY()"], [], *ROWS), {}),
    "skip_rows": (workbook(["a", "b", "c"], *ROWS), {"skip_rows": 1}),
    "no header": (workbook(*ROWS[1:]), {"column_names": ROWS[0]}),
    "the declared header": (workbook(*ROWS), {"column_names": ROWS[0]}),
    "notes after": (workbook(*ROWS, Notes=NOTES), {}),
    "notes first": (workbook(*NOTES, Data=ROWS), {}),
    "notes and no header": (workbook(*NOTES, Data=ROWS[1:]), {"column_names": ROWS[0]}),
    "notes and no size": (edited(workbook(*NOTES, Data=ROWS), b'<dimension ref="A1:C3" />', b""), {}),
    "another table": (workbook(["Author", "Ann"], ["Rows", 2], Data=ROWS), {"expected": ["id", "amount"]}),
    "a template": (workbook(ROWS[0], Data=ROWS), {"expected": ["id", "amount"]}),
    "sheet": (workbook(*ROWS, Data=ROWS), {"sheet": "data"}),
    "hidden": (workbook(*ROWS, Data=ROWS, edit=lambda sheet: setattr(sheet, "sheet_state", "hidden")), {}),
    "strict": (strict(workbook(*ROWS)), {}),
    "another folder": (renamed(edited(workbook(*ROWS), b"xl/", b"book/"), "xl/", "book/"), {}),
    "no folder": (renamed(edited(workbook(*ROWS), b"xl/", b""), "xl/", ""), {}),
    "another case": (renamed(workbook(*ROWS), "xl/", "XL\\"), {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_table_is_found(bench, form):
    content, settings = FORMS[form]
    table = bench.read(content, "a.xlsx", **settings)
    assert (table.columns, table.rows, table.malformed) == (ROWS[0], TEXTS, [])


@pytest.mark.parametrize(
    ("rest", "settings"),
    [
        ([ROWS[0], *MORE], {}),
        ([["Continued"], [], ROWS[0], *MORE], {"expected": ["id"]}),
        (MORE, {}),
        (MORE, {"expected": ["id", "name"]}),
        (MORE, {"column_names": ROWS[0]}),
    ],
)
def test_a_table_that_goes_on_in_another_sheet_is_refused_until_its_sheets_are_named(bench, rest, settings):
    content = workbook(*ROWS, Notes=NOTES, Rest=rest)
    refusal = bench.refusal(content, "a.xlsx", **settings)
    assert "sheets 'Orders', 'Rest' may hold parts of one table. Set `sheet`" in refusal
    assert bench.read(content, "a.xlsx", sheet="Orders", **settings).rows == TEXTS
    assert bench.read(content, "a.xlsx", sheet=["Orders", "Rest"], **settings).rows == [*TEXTS, ("3", "Cy", "7")]


def test_of_several_tables_that_nothing_chooses_between_the_largest_is_suggested(bench):
    content = workbook(["code", "label"], ["a", "b"], Data=ROWS)
    assert "Set `sheet`" in bench.refusal(content, "a.xlsx", suggests={"sheet": "Data"})


def test_a_cell_beside_the_table_is_kept(bench):
    assert bench.read(workbook(*ROWS, (3, "Cy", 1, None, "note")), "a.xlsx", skip_rows=0).columns[3:] == ("column_5",)
    table = bench.read(workbook([1], [2, "note"]), "a.xlsx", column_names=["id"])
    assert table.malformed == [(2, "2,note", "has 2 fields where `column_names` has 1")]


@pytest.mark.parametrize("no_result", [b"<v />", b"<v>0</v>"], ids=["openpyxl", "XlsxWriter"])
def test_a_formula_gives_its_result_or_its_row_is_rejected(bench, no_result):
    content = workbook(["id", "v"], [1, "=1+1"], [2, 5])
    table = bench.read(edited(content, b"<v />", no_result), "a.xlsx")
    [(line, text, reason)] = table.malformed
    assert (table.rows, line, text) == ([("2", "5")], 2, "1,=1+1")
    assert reason.startswith("has a formula without a result in B2")
    table = bench.read(edited(content, b"<v />", b"<v>2</v>"), "a.xlsx")
    assert (table.rows) == ([("1", "2"), ("2", "5")])


def test_a_result_of_zero_is_a_result(bench):
    assert bench.read(one_cell("<c><f>1-1</f><v>0</v></c>"), "a.xlsx").rows == [("0",)]


def test_a_refusal_quotes_no_cell(bench):
    assert "S3CRET" not in bench.refusal(one_cell("<c><v>S3CRET</v></c>"), "a.xlsx")


@pytest.mark.parametrize(
    ("content", "settings", "cause"),
    [
        (workbook(*ROWS), {"sheet": "Sales"}, "no sheet 'Sales', but 'Orders'. Set `sheet`"),
        (workbook(*ROWS)[:-50], {}, "cannot be read as a workbook"),
        (edited(workbook(*ROWS), b"</sheetData>", b""), {}, "cannot be read as a workbook"),
        (edited(workbook(*ROWS), b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet'), {}, "as a workbook"),
        (workbook(range(1001), range(1001)), {}, "more than 1,000 columns"),
        (archive({"a.csv": ""}), {}, "a zip file of something else"),
        (workbook(["id", "=A1"], [1, 2]), {}, "its header has a formula without a result in B1"),
        (workbook(*ROWS, Rest=[["name", "id"], ["Cy", 3]]), {"sheet": ["Orders", "Rest"]}, "different headers"),
        (workbook(*MORE, *ROWS), {"expected": ROWS[0]}, "line 1 looks like a row"),
    ],
    ids=["sheet", "cut", "broken", "entity", "wide", "zip", "header", "headers", "row above"],
)
def test_a_refusal_names_the_cause(bench, content, settings, cause):
    assert cause in bench.refusal(content, "a.xlsx", **settings)


def test_a_workbook_has_the_limit_on_its_unpacked_size(bench, monkeypatch):
    monkeypatch.setattr("incremental_assets.sources.files.reading.limits.MAX_UNPACKED", 1000)
    assert "decompresses to more than" in bench.refusal(workbook(*ROWS * 100), "a.xlsx")
