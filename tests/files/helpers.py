import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import duckdb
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
    warnings: tuple
    in_place: bool


@dataclass
class Bench:
    """Delivers a file and reads it as a load does."""

    folder: Path
    database: duckdb.DuckDBPyConnection

    def deliver(self, content, name):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def reader(self, expected=(), max_field_bytes=None, mark_numbers=False, **settings):
        files = Files(path=".", **settings)
        return FileReader(files, self.folder / "scratch", expected, max_field_bytes, mark_numbers=mark_numbers)

    def read(self, content, name="a.csv", **settings):
        path, reader = self.deliver(content, name), self.reader(**settings)
        try:
            return self.run(reader.open(path, name), path)
        except duckdb.Error:
            return self.run(reader.verify(path, name), path)

    def verify(self, content, name="a.csv", **settings):
        path = self.deliver(content, name)
        return self.run(self.reader(**settings).verify(path, name), path)

    def refusal(self, content, name="a.csv", **settings):
        with pytest.raises(RefusedFile) as refused:
            self.read(content, name, **settings)
        assert str(refused.value).startswith(f"{name}: ")
        return str(refused.value)

    def run(self, parsed, path):
        result = self.database.execute(parsed.select)
        assert [(name, str(kind)) for name, kind, *_ in result.description] == [
            *((column, "VARCHAR") for column in parsed.columns),
            ("audit__row_number", "BIGINT"),
        ]
        rows = result.fetchall()
        numbers = [row[-1] for row in rows]
        assert numbers == sorted(set(numbers))
        malformed = []
        if parsed.malformed:
            query = f"SELECT audit__line, audit__text, audit__reason FROM ({parsed.malformed})"
            malformed = self.database.execute(query).fetchall()
        assert len(malformed) == parsed.malformed_rows
        in_place = str(path) in parsed.select
        return Table(parsed.columns, [row[:-1] for row in rows], malformed, parsed.warnings, in_place)


def workbook(*rows, edit=None, **sheets):
    """The bytes of a workbook whose first sheet, Orders, has these rows. `edit` is given that sheet."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, content in {"Orders": rows, **sheets}.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    if edit:
        edit(book["Orders"])
    book.save(file)
    return file.getvalue()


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
