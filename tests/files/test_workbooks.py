import io
import zipfile
from datetime import date, datetime, time, timedelta

import pytest

from tests.files.helpers import archive, workbook

ROWS = [("id", "name", "amount"), (1, "Ann", 1.5), (2, None, 20)]
TEXTS = [("1", "Ann", "1.5"), ("2", None, "20")]


def edited(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    return archive({name: part.replace(old, new) for name, part in parts.items()})


def test_cells_arrive_as_text(bench):
    cells = {
        "n/a": "n/a",
        "00123": "00123",
        "#DIV/0!": "#DIV/0!",
        "a_x000D_\nb": "a\r\nb",
        True: "true",
        0.1: "0.1",
        7: "9007199254740993",
        8: "0.30000000000000004",
        date(2026, 10, 1): "2026-10-01",
        datetime(2026, 10, 1): "2026-10-01 00:00:00",
        datetime(2026, 10, 1, 9, 30, 0, 500000): "2026-10-01 09:30:00.500000",
        time(9, 30): "09:30:00",
        timedelta(hours=25, minutes=5): "25:05:00",
    }
    content = edited(workbook(["v"], *zip(cells)), b"<v>7</v>", b"<v>9007199254740993</v>")
    content = edited(content, b"<v>8</v>", b"<v>0.30000000000000004</v>")
    assert bench.read(content, "a.xlsx").rows == list(zip(cells.values()))


def test_a_padded_number_keeps_its_zeros(bench):
    content = workbook(["zip"], [123], edit=lambda sheet: setattr(sheet["A2"], "number_format", "00000"))
    assert bench.read(content, "a.xlsx").rows == [("00123",)]


@pytest.mark.parametrize(
    ("content", "settings", "warning"),
    [
        (workbook(*ROWS, Empty=[]), {}, ""),
        (workbook([], *([None, *row] for row in ROWS[:2]), [], [None, *ROWS[2]]), {}, ""),
        (edited(workbook(*ROWS), b'ref="A1:C3"', b'ref="A1:A1"'), {}, ""),
        (workbook(["Orders"], [], *ROWS), {}, "`skip_rows`"),
        (workbook(["a", "b", "c"], *ROWS), {"skip_rows": 1}, ""),
        (workbook(*ROWS[1:]), {"column_names": ROWS[0]}, ""),
        (workbook(*ROWS, Notes=[["x"]]), {}, "and not 'Notes'. Set `sheet`"),
        (workbook(["x"], Data=ROWS), {"sheet": "data"}, ""),
        (workbook(["x"], Data=ROWS, edit=lambda sheet: setattr(sheet, "sheet_state", "hidden")), {}, ""),
    ],
    ids=["plain", "offset", "wrong size", "title", "skip_rows", "no header", "two sheets", "sheet", "hidden"],
)
def test_the_table_is_found(bench, content, settings, warning):
    table = bench.read(content, "a.xlsx", **settings)
    assert (table.columns, table.rows, table.malformed) == (ROWS[0], TEXTS, [])
    assert [warning in text for text in table.warnings] == ([True] if warning else [])


def test_a_cell_beside_the_table_is_kept(bench):
    assert bench.read(workbook(*ROWS, (3, "Cy", 1, None, "note")), "a.xlsx", skip_rows=0).columns[3:] == ("column_5",)
    table = bench.read(workbook([1], [2, "note"]), "a.xlsx", column_names=["id"])
    assert table.malformed == [(2, "2,note", "has 2 fields where `column_names` has 1")]


def test_a_formula_gives_its_result_and_never_a_silent_blank(bench):
    content = workbook(["id", "v"], [1, "=1+1"])
    table = bench.read(content, "a.xlsx")
    assert table.rows == [("1", "=1+1")]
    assert "the first in B2" in table.warnings[0]
    table = bench.read(edited(content, b"<v />", b"<v>2</v>"), "a.xlsx")
    assert (table.rows, table.warnings) == ([("1", "2")], ())


@pytest.mark.parametrize(
    ("content", "settings", "cause"),
    [
        (workbook(*ROWS), {"sheet": "Sales"}, "no sheet 'Sales', but 'Orders'. Set `sheet`"),
        (workbook(*ROWS)[:-50], {}, "cannot be read as a workbook"),
        (edited(workbook(*ROWS), b"</sheetData>", b""), {}, "cannot be read as a workbook"),
        (edited(workbook(*ROWS), b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet'), {}, "as a workbook"),
        (workbook(range(1001), range(1001)), {}, "more than 1,000 columns"),
    ],
    ids=["sheet", "cut", "broken", "entity", "wide"],
)
def test_a_refusal_names_the_cause(bench, content, settings, cause):
    assert cause in bench.refusal(content, "a.xlsx", **settings)


def test_a_workbook_has_the_limit_on_its_unpacked_size(bench, monkeypatch):
    monkeypatch.setattr("incremental_assets.sources.files.reading.limits.MAX_UNPACKED", 1000)
    assert "decompresses to more than" in bench.refusal(workbook(*ROWS), "a.xlsx")
