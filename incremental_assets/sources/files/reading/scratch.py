"""Scratch files: the rows of a file that DuckDB cannot read as it is, rewritten so that it can."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from incremental_assets.core.names import NUMBERS, REASON, letters
from incremental_assets.core.temporary import new_file
from incremental_assets.sources.files.reading import sql
from incremental_assets.sources.files.reading.parsed import LINE, TEXT, Parsed, name_columns

HOLDS_NUL = "holds a NUL character"
_FILLER = 0  # starts each row, since DuckDB would pass over the empty line that a lone NULL makes


class Number(str):
    """A value that its file holds as a number, not as text."""


def too_wide(max_field_bytes: int) -> str:
    return f"has a field of more than {max_field_bytes} bytes, the warehouse's limit"


class _Table:
    """A CSV file whose rows are a number and then text. Rows may stop short."""

    def __init__(self, path: Path, file: BinaryIO, delimiter: str = ",") -> None:
        self.delimiter = delimiter
        self._path = path
        self._file = file
        self._longest = 0
        self.rows = 0

    def add(self, number: int, values: Iterable[str | None]) -> None:
        fields = ["" if v is None else '"' + v.replace('"', '""') + '"' for v in values]
        self.write(f"{self.delimiter.join([str(number), *fields])}\n".encode(), 1)

    def write(self, rows: bytes, count: int) -> None:
        self._longest = max(self._longest, self._file.write(rows))
        self.rows += count

    def source(self, number: str, columns: Iterable[str]) -> str:
        return sql.read_csv(
            self._path,
            {number: "BIGINT"} | dict.fromkeys(columns, "VARCHAR"),
            size=self._file.tell(),
            longest_row=self._longest,
            options=f"header = false, delim = '{self.delimiter}', new_line = '\\n', null_padding = true",
        )


class Rewrite:
    """Sorts a file's records into rows and malformed rows. `mark_numbers` adds `audit__numbers` to the rows."""

    def __init__(self, good: _Table, bad: _Table, max_field_bytes: int | None, mark_numbers: bool) -> None:
        self.marks_numbers = mark_numbers
        self._good = good
        self._bad = bad
        self.max_field_bytes = max_field_bytes
        self.delimiter = good.delimiter
        self.row_start = f"{_FILLER}{good.delimiter}".encode()

    @property
    def rows(self) -> int:
        return self._good.rows

    @property
    def mostly_malformed(self) -> bool:
        return self._bad.rows > self._good.rows

    def add(self, line: int, text: str, values: Sequence[str | None]) -> None:
        """Keep a record as a row, unless a warehouse could not store it."""
        joined = "".join(filter(None, values))
        limit = self.max_field_bytes
        try:
            size = len(joined.encode())
        except UnicodeEncodeError:
            return self.reject(line, text, "holds half of a surrogate pair")
        if "\0" in joined:
            return self.reject(line, text, HOLDS_NUL)
        if limit and size > limit and any(len(value.encode()) > limit for value in values if value):
            return self.reject(line, text, too_wide(limit))
        if self.marks_numbers:  # by position, since the names are known only at the end
            fractions = (at for at, value in enumerate(values) if isinstance(value, Number) and "." in value)
            values = ["".join(f",{at}" for at in fractions) + ",", *values]
        return self._good.add(_FILLER, values)

    def add_proven(self, rows: bytes, count: int) -> None:
        """Keep rows that `add` would keep. They are CSV already, each from `row_start` to a line feed."""
        self._good.write(rows, count)

    def reject(self, line: int, text: str, reason: str) -> None:
        storable = text.rstrip("\r\n").replace("\0", "\\0").encode(errors="backslashreplace")
        self._bad.add(line, (storable[: self.max_field_bytes].decode(errors="ignore"), reason))

    def parsed(
        self, header: tuple[str, ...], warnings: tuple[str, ...], groups: Sequence[Sequence[int]] = (), width: int = 0
    ) -> Parsed:
        """The result. `groups` gives the positions that make up each column; by default, its own.

        `width` is that of the longest row, if some positions belong to no column.
        """
        columns, first = name_columns(header), int(self.marks_numbers)
        groups = groups or [[position] for position in range(len(columns))]
        values = [f"coalesce({', '.join(f'c{first + position}' for position in group)})" for group in groups]
        source = self._good.source("filler", sql.positions(first + (width or sum(map(len, groups)))))
        if self.marks_numbers:
            marks = "".join(
                f", if(contains(c0, ',{at},'), '{letters(name)},', '')"
                for name, group in zip(columns, groups, strict=True)
                for at in group
            )
            values.append(f"concat(','{marks})")
        select = sql.select(values, [*columns, NUMBERS][: len(values)], "row_number() OVER ()", source)
        malformed = f"SELECT * FROM {self._bad.source(LINE, (TEXT, REASON))}" if self._bad.rows else None
        return Parsed(columns, select, self._bad.rows, malformed, warnings, header, self.marks_numbers)


@contextmanager
def rewriting(
    scratch: Path, max_field_bytes: int | None, mark_numbers: bool = False, delimiter: str = ","
) -> Iterator[Rewrite]:
    good, bad = new_file(scratch), new_file(scratch)
    with good.open("wb") as good_file, bad.open("wb") as bad_file:
        yield Rewrite(_Table(good, good_file, delimiter), _Table(bad, bad_file), max_field_bytes, mark_numbers)
