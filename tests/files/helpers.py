from dataclasses import dataclass
from pathlib import Path

import duckdb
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

    def reader(self, expected=(), max_field_bytes=None, **settings):
        return FileReader(Files(path=".", **settings), self.folder / "scratch", expected, max_field_bytes)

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
