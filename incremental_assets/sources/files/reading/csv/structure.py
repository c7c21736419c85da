"""Finds a delimited file's delimiter and header from its first records."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import multimode
from typing import TextIO

from incremental_assets.core import names
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.csv.records import BLANKS, CsvRecord, Quoting, records
from incremental_assets.sources.files.reading.limits import MIB, Unreadable
from incremental_assets.sources.files.reading.lines import Lines

DELIMITERS = ",;\t|"
_SAMPLE_RECORDS = 30
_SEP_LINE = re.compile(r'("?)sep=([^"\r\n])\1[,;\t ]*(?:[\r\n]|\Z)', re.IGNORECASE)
_NUMERIC = re.compile(r"[\s$€£¥+-]*\d[\d\s.,:/TZ%+-]*")


@dataclass(frozen=True, slots=True)
class Structure:
    delimiter: str
    quoting: Quoting
    titles: list[CsvRecord]
    """The records above the header that were detected as titles, and not skipped by `skip_rows`."""
    header: CsvRecord
    """It has no text if the names are declared."""
    first_row: CsvRecord
    """The record below the header, or else the header."""
    width: int
    """The number of columns."""
    row_width: int
    """The number of fields in a row, which is more where the rows end in a separator."""

    @property
    def header_lines(self) -> int:
        """The lines up to the end of the header."""
        return self.header.line - 1 + len(self.header.text.encode().splitlines())

    def fits(self, fields: list[str | None]) -> bool:
        """Whether a record has one field per column.

        An extra empty field at the end is accepted only if the header or most rows have it. In a single row,
        it may come from an unquoted delimiter that moved the values to the right.
        """
        if len(fields) == self.width:
            return self.row_width == self.width or fields[-1] is not None
        return len(fields) in (self.row_width, len(self.header.fields)) and _used(fields) <= self.width


def find_structure(
    file: TextIO, settings: Files, expected: Collection[str], usual: str, declared: Sequence[str]
) -> Structure | None:
    """The structure that fits best, or None for a file with no records.

    `usual` is the extension's delimiter, and `declared` has the names of a file that has no header.
    """
    head = file.read(8192)
    sep_line = _SEP_LINE.match(head)
    skip = max(settings.skip_rows or 0, bool(sep_line))
    given = settings.delimiter or (sep_line and sep_line[2])
    wanted, quoting = set(map(names.letters, expected)), Quoting.of(settings)

    found = []
    for delimiter in given or usual + "".join(d for d in DELIMITERS if d != usual and (skip or d in head)):
        if not (rows := list(sample(records(Lines(file), delimiter, quoting, skip=skip)))):
            return None
        if declared:
            rows.insert(0, CsvRecord(skip + 1, "", list(declared)))
        at = 0 if declared or settings.skip_rows is not None else find_header(rows, wanted)
        found.append(_Candidate(delimiter, quoting, rows, at, wanted))
        if found[-1].obvious:
            break

    best = max(found, key=lambda candidate: candidate.score)
    rivals = [c for c in found if c.score == best.score]
    if len(rivals) > 1 and best.splits and best.structure.delimiter != "\t":
        either = " and ".join(repr(rival.structure.delimiter) for rival in rivals)
        raise Unreadable(f"{either} split it equally well. Set `delimiter`.")
    if best.in_doubt:
        raise Unreadable(
            f"line {best.structure.header.line} has fewer fields than the rows below it, and may be a title or "
            "the header. Set `skip_rows` to the number of lines above the header, or set `delimiter`. "
            "If it has no header, set `column_names`."
        )
    return best.structure


class _Candidate:
    """A file as one delimiter splits it. `at` is None if the header's place is in doubt."""

    def __init__(
        self, delimiter: str, quoting: Quoting, rows: list[CsvRecord], at: int | None, wanted: set[str]
    ) -> None:
        self.in_doubt = at is None
        titles, (header, *body) = rows[: at or 0], rows[at or 0 :]
        # Unnamed columns at the end are columns only if they hold something.
        full = [row.fields for row in body if len(row.fields) == len(header.fields)]
        width = max(1, _used(header.fields), *map(_used, full))
        widths = Counter(len(r.fields) for r in body if len(r.fields) >= width >= _used(r.fields))
        row_width = min(widths, key=lambda count: (-widths[count], count), default=width)
        self.structure = Structure(delimiter, quoting, titles, header, [*body, header][0], width, row_width)
        fitting = sum(self.structure.fits(row.fields) for row in body) / len(body) if body else 1
        self.splits = width > 1 and bool(header.text or fitting)
        # Declared names say nothing of the delimiter, so where no row fits them the first row must.
        several = len((header if header.text or fitting else body[0]).fields) > 1
        self.score = (_matches(header, wanted), several, not self.in_doubt, fitting, width)
        alone = set(header.text) & set(DELIMITERS) == {delimiter}
        self.obvious = alone and at == 0 and fitting == 1 and width > 1


def sample(rows: Iterator[CsvRecord]) -> Iterator[CsvRecord]:
    """The first records, by which a structure is judged."""
    size = 0
    for count, row in enumerate(rows, 1):
        yield row
        size += len(row.text)
        if count == _SAMPLE_RECORDS or size > MIB:
            return


def find_header(rows: list[CsvRecord], wanted: set[str]) -> int | None:
    """The header's index: the row that names the expected columns, or else the first that is no title."""
    first = _matches(rows[0], wanted)
    if first and (first == len(wanted) or (first >= 2 and _filled(rows[0]) == max(map(_filled, rows)))):
        return 0
    if wanted:
        matches = [_matches(row, wanted) for row in rows]
        at = matches.index(max(matches))
        # A value can equal a column's name, so one match counts only if the rows above are emptier.
        if matches[at] >= 2 or (matches[at] and all(_filled(row) < _filled(rows[at]) for row in rows[:at])):
            return at
    return _header_by_shape(rows)


def _header_by_shape(rows: list[CsvRecord]) -> int | None:
    """Taking a header for a title would lose a row of data, so a title needs evidence."""
    at = _first_full_row(rows)
    if at == 0:
        return 0
    title, header, body = rows[0], rows[at], rows[at + 1 :]
    alike = [row.fields for row in body if len(row.fields) >= _used(header.fields)]
    if any(map(is_numeric, header.fields)) or len(alike) < len(body) / 2 or not title.fields:
        return 0
    if _set_apart(rows, at):
        return at
    heads_numbers = any(
        any(column) and all(is_numeric(field) for field in column if field) for column in zip(*alike, strict=False)
    )
    if len(title.fields) < len(header.fields):
        return at if heads_numbers else None if len(alike) >= at else 0
    # A spreadsheet pads a title, or headings over groups of columns, to the table's width.
    return at if _filled(header) > 2 and (_filled(title) == 1 or heads_numbers) else 0


def _first_full_row(rows: list[CsvRecord]) -> int:
    """The first row that is as wide as the table, and more than half filled."""
    filled = [_filled(row) for row in rows]
    widest = max(filled)
    usual = max(multimode(_used(row.fields) for row in rows))
    full = [
        at
        for at, row in enumerate(rows)
        if filled[at] == widest or (filled[at] > max(1, widest / 2) and len(row.fields) >= usual)
    ]
    # In a narrow table, a title such as `Report,Orders` looks like a full row, so prefer the row after an empty line.
    return next((at for at in full if widest <= 3 and at and _set_apart(rows, at)), full[0])


def _set_apart(rows: list[CsvRecord], at: int) -> bool:
    """Whether an empty line parts a row from narrower ones above it."""
    above, row = rows[at - 1], rows[at]
    gap = row.line - above.line > len(above.text.splitlines())
    return gap and all(_filled(title) < _filled(row) for title in rows[:at])


def _matches(row: CsvRecord, wanted: set[str]) -> int:
    if not wanted:
        return 0
    return len(wanted & {_letters(field) for field in row.fields if field and len(field) < 200})


@lru_cache(maxsize=4096)  # a folder's files mostly share their header
def _letters(field: str) -> str:
    return names.snake(field).replace("_", "")


def is_numeric(field: str | None) -> bool:
    """Whether a field looks like a number, a date or a time."""
    return bool(field and _NUMERIC.fullmatch(field))


def _filled(row: CsvRecord) -> int:
    return len([field for field in row.fields if field and field.strip(BLANKS)])


def _used(fields: list[str | None]) -> int:
    """The number of fields up to the last that holds something."""
    count = len(fields)
    while count and not (fields[count - 1] or "").strip(BLANKS):
        count -= 1
    return count
