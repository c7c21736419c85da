"""Scratch files: the rows of a file that DuckDB cannot read as it is, rewritten so that it can."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from incremental_assets.core.names import NUMBERS, REASON
from incremental_assets.core.temporary import new_file
from incremental_assets.sources.files.reading import sql
from incremental_assets.sources.files.reading.parsed import LINE, TEXT, Parsed, name_columns

HOLDS_NUL = "holds a NUL character"


def too_wide(max_field_bytes: int) -> str:
    return f"has a field of more than {max_field_bytes} bytes, the warehouse's limit"


class _Table:
    """A CSV file whose rows are a number and then quoted text. Rows may stop short."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path = path
        self._file = file
        self._longest = 0
        self.rows = 0

    def add(self, number: int, values: Iterable[str | None]) -> None:
        fields = "".join(["," if v is None else ',"' + v.replace('"', '""') + '"' for v in values])
        self._longest = max(self._longest, self._file.write(f"{number}{fields}\n".encode()))
        self.rows += 1

    def source(self, number: str, columns: Iterable[str]) -> str:
        return sql.read_csv(
            self._path,
            {number: "BIGINT"} | dict.fromkeys(columns, "VARCHAR"),
            size=self._file.tell(),
            longest_row=self._longest,
            options="header = false, delim = ',', new_line = '\\n', null_padding = true",
        )


class Rewrite:
    """Sorts a file's records into rows and malformed rows."""

    def __init__(self, good: _Table, bad: _Table, max_field_bytes: int | None) -> None:
        self._good = good
        self._bad = bad
        self._max_bytes = max_field_bytes

    @property
    def rows(self) -> int:
        return self._good.rows

    @property
    def mostly_malformed(self) -> bool:
        return self._bad.rows > self._good.rows

    def add(self, line: int, text: str, values: Sequence[str | None]) -> None:
        """Keep a record as a row, unless a warehouse could not store it."""
        joined = "".join(filter(None, values))
        limit = self._max_bytes
        try:
            size = len(joined.encode())
        except UnicodeEncodeError:
            return self.reject(line, text, "holds half of a surrogate pair")
        if "\0" in joined:
            return self.reject(line, text, HOLDS_NUL)
        if limit and size > limit and any(len(value.encode()) > limit for value in values if value):
            return self.reject(line, text, too_wide(limit))
        return self._good.add(self._good.rows + 1, values)

    def reject(self, line: int, text: str, reason: str) -> None:
        text = text.rstrip("\r\n").replace("\0", "\\0")
        if self._max_bytes:
            text = text.encode()[: self._max_bytes].decode(errors="ignore")
        self._bad.add(line, (text, reason))

    def parsed(
        self,
        header: tuple[str, ...],
        warnings: tuple[str, ...],
        groups: Sequence[Sequence[int]] = (),
        marks: Callable[[str], str] | None = None,
    ) -> Parsed:
        """The result. `groups` gives the positions that make up each column; by default, its own.

        With `marks`, each row starts with one more value, which that function turns into `audit__numbers`.
        """
        columns, first = name_columns(header), int(marks is not None)
        groups = groups or [[position] for position in range(len(columns))]
        values = [f"coalesce({', '.join(f'c{first + position}' for position in group)})" for group in groups]
        source = self._good.source("n", sql.positions(first + sum(map(len, groups))))
        select = (
            sql.select([*values, marks("c0")], [*columns, NUMBERS], "n", source)
            if marks
            else sql.select(values, columns, "n", source)
        )
        malformed = f"SELECT * FROM {self._bad.source(LINE, (TEXT, REASON))}" if self._bad.rows else None
        return Parsed(columns, select, self._bad.rows, malformed, warnings, header, marks_numbers=bool(marks))


@contextmanager
def rewriting(scratch: Path, max_field_bytes: int | None) -> Iterator[Rewrite]:
    good, bad = new_file(scratch), new_file(scratch)
    with good.open("wb") as good_file, bad.open("wb") as bad_file:
        yield Rewrite(_Table(good, good_file), _Table(bad, bad_file), max_field_bytes)
