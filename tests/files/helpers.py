import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from incremental_assets.core.errors import RefusedFile
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.reader import FileReader


@dataclass
class Table:
    columns: tuple
    rows: list
    malformed: list


@dataclass
class Bench:
    """Delivers a file and reads it as a load does."""

    folder: Path

    def deliver(self, content, name):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def reader(self, expected=(), max_field_bytes=None, mark_numbers=False, **settings):
        files = Files(path=".", **settings)
        scratch = self.folder / "scratch"
        return FileReader(files, scratch, expected, max_field_bytes=max_field_bytes, mark_numbers=mark_numbers)

    def parse(self, content, name="a.csv", **settings):
        """Read a file and then remove it, since its batches must not need it."""
        path = self.deliver(content, name)
        parsed = self.reader(**settings).read(path, name)
        path.unlink()
        return parsed

    def read(self, content, name="a.csv", **settings):
        return as_table(self.parse(content, name, **settings))

    def refusal(self, content, name="a.csv", *, suggests=None, **settings):
        with pytest.raises(RefusedFile) as refused:
            self.read(content, name, **settings)
        assert str(refused.value).startswith(f"{name}: ")
        assert refused.value.suggestions == (suggests or {})
        return str(refused.value)


def as_table(parsed):
    """All that a parsed file gives, once its batches are seen to be as promised."""
    schema = pa.schema([*((column, pa.string()) for column in parsed.columns), ("audit__row_number", pa.int64())])
    rows = _rows(parsed.batches(), schema)
    numbers = [row[-1] for row in rows]
    assert numbers == sorted(set(numbers))
    schema = pa.schema({"audit__line": pa.int64(), "audit__text": pa.string(), "audit__reason": pa.string()})
    malformed = _rows(parsed.malformed_batches(), schema)
    assert len(malformed) == parsed.malformed_rows
    return Table(parsed.columns, [row[:-1] for row in rows], malformed=malformed)


def _rows(batches, schema):
    table = pa.Table.from_batches(batches, schema)
    table.validate(full=True)
    return list(zip(*table.to_pydict().values(), strict=True))


def workbook(*rows, edit=None, **sheets):
    """The bytes of a workbook whose first sheet, Orders, has these rows. `edit` is given that sheet."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, content in {"Orders": rows, **sheets}.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    if edit:
        edit(book["Orders"])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def plain_workbook(rows, *, strings="", format_id=0, settings=""):
    """The bytes of a workbook of one sheet and one style, from the XML of its rows, shared strings and settings."""
    sheet = '<Relationship Id="a" Type="http://example.org/worksheet" Target="sheet.xml"/>'
    parts = {
        "xl/workbook.xml": f'<workbook>{settings}<sheets><sheet name="Orders" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{sheet}</Relationships>",
        "xl/sheet.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst>{strings}</sst>",
        "xl/styles.xml": f'<styleSheet><cellXfs><xf numFmtId="{format_id}"/></cellXfs></styleSheet>',
    }
    return archive(parts)


def archive(members, compression=zipfile.ZIP_DEFLATED):
    """The bytes of a zip file."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return file.getvalue()


def parquet(table, **options):
    """The bytes of a Parquet file."""
    file = io.BytesIO()
    pq.write_table(pa.table(table), file, **options)
    return file.getvalue()
