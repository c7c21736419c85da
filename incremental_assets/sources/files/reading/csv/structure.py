"""Finds a table's delimiter and header from its first records, and which rows above the header are a title.

Each likely delimiter splits a sample, and the one that fits best is taken. The header is the row that names the
columns which Silver expects, or else the first row that is no title. A workbook's header is found in the same way.
Where the choice could lose a row, or make a row of a header, the file is refused. No message quotes a record.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from statistics import multimode

from incremental_assets.core import names
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.reading.csv.records import BLANKS, CsvDialect, CsvRecord, records
from incremental_assets.sources.files.reading.encodings import TextFile
from incremental_assets.sources.files.reading.limits import MIB, Unreadable
from incremental_assets.sources.files.reading.spans import Span, split_lines

_DELIMITERS = ",;\t|"
_SAMPLE_RECORDS = 30
_LONGEST_NAME = 200  # a longer field is not folded, to see whether it names a column
_TELLING_MISFITS = 3  # fewer rows of one wrong width are only malformed, and say nothing against the header
_SEP_LINE = re.compile(r'("?)sep=([^"\r\n])\1[,;\t ]*(?:[\r\n]|\Z)', re.IGNORECASE)
_NUMERIC = re.compile(r"[\s$€£¥+-]*\d[\d\s.,:/TZ%+-]*")


@dataclass(frozen=True, slots=True)
class Structure:
    """How a delimited file is laid out."""

    dialect: CsvDialect
    titles: list[CsvRecord]
    """The records above the header that were detected as titles, and not skipped by `skip_rows`."""
    header: CsvRecord
    """The header's record, which has no text if the names are declared."""
    body: list[CsvRecord]
    """The first records below the header."""
    width: int
    """The number of columns."""
    row_width: int
    """The number of fields in a row, which is more where the rows end in a separator."""

    @property
    def header_lines(self) -> int:
        """The number of lines up to the end of the header."""
        return self.header.line - 1 + len(split_lines(self.header.text))

    def fits(self, fields: list[str | None]) -> bool:
        """Return whether a record has one field per column.

        An extra empty field at the end is accepted only if the header or most rows have it. In a single row,
        it may come from an unquoted delimiter that moved the values to the right.
        """
        if len(fields) == self.width:
            return self.row_width == self.width or fields[-1] is not None
        return len(fields) in (self.row_width, len(self.header.fields)) and used(fields) <= self.width


def find_structure(file: TextFile, name: str, *, settings: Files, expected: Collection[str]) -> Structure | None:
    """Return the structure that fits best, or None for a file with no records."""
    head = file.head(8192)
    declared = declared_names(settings, name)
    skip = settings.skip_rows or 0
    sep_line = _SEP_LINE.match(head)
    if sep_line:
        skip = max(skip, 1)

    if settings.delimiter:
        delimiters = [settings.delimiter]
    elif sep_line:
        delimiters = [sep_line[2]]
    else:
        usual = "\t" if paths.extension(name) == "tsv" else ","
        delimiters = [usual, *(other for other in _DELIMITERS if other != usual and (skip or other in head))]

    wanted = set(map(names.letters, expected))
    candidates = []
    for delimiter in delimiters:
        dialect = CsvDialect.of(delimiter, settings)
        rows = sample(records(file, dialect, Span(skip + 1)))
        if not rows:
            return None
        if declared:
            rows = under_names(rows, declared, skip=skip)
        header_index = 0 if declared or settings.skip_rows is not None else find_header(rows, wanted)
        candidates.append(_Candidate(dialect, rows, header_index, wanted=wanted))
        if candidates[-1].obvious:
            break
    structure = _best(candidates)
    check_header(structure.titles, structure.header, structure.body, settings=settings)
    if settings.skip_rows is None and structure.header.fields:  # a header without any is refused for its quotes
        _check_width(structure)
    return structure


class _Candidate:
    """A file as one delimiter splits it. `header_index` is None if the header's place is in doubt."""

    def __init__(
        self, dialect: CsvDialect, rows: list[CsvRecord], header_index: int | None, *, wanted: set[str]
    ) -> None:
        self.is_ambiguous = header_index is None
        self.structure = _structure(dialect, rows, header_index or 0)
        header, *body = rows[header_index or 0 :]
        width = self.structure.width
        fitting = [row for row in body if self.structure.fits(row.fields)]
        share = len(fitting) / len(body) if body else 1
        # Declared names say nothing of the delimiter, so where no row fits them the first row must.
        header_tells = bool(header.text or share)
        telling_row = header if header_tells else body[0]
        self.splits = width > 1 and header_tells
        self.score = (_matches(header, wanted), len(telling_row.fields) > 1, not self.is_ambiguous, share, width)
        only_delimiter = set(header.text) & set(_DELIMITERS) == {dialect.delimiter}
        self.obvious = only_delimiter and header_index == 0 and share == 1 and width > 1


def _structure(dialect: CsvDialect, rows: list[CsvRecord], header_index: int) -> Structure:
    header, *body = rows[header_index:]
    # Unnamed columns at the end are columns only if they hold something.
    full = [row.fields for row in body if len(row.fields) == len(header.fields)]
    width = max(1, used(header.fields), *map(used, full))
    row_widths = Counter(len(row.fields) for row in body if len(row.fields) >= width >= used(row.fields))
    return Structure(
        dialect,
        titles=rows[:header_index],
        header=header,
        body=body,
        width=width,
        row_width=min(row_widths, key=lambda count: (-row_widths[count], count), default=width),
    )


def _best(candidates: Sequence[_Candidate]) -> Structure:
    """Return the structure of the best candidate. Refuses a file whose delimiter or header is ambiguous."""
    best = max(candidates, key=lambda candidate: candidate.score)
    rivals = [candidate for candidate in candidates if candidate.score == best.score]
    if len(rivals) > 1 and best.splits and best.structure.dialect.delimiter != "\t":
        either = " and ".join(repr(rival.structure.dialect.delimiter) for rival in rivals)
        raise Unreadable(f"{either} split it equally well. Set `delimiter`.")
    if best.is_ambiguous:
        raise Unreadable(
            f"line {best.structure.header.line} has fewer fields than the rows below it, and may be a title or "
            "the header. Set `skip_rows` to the number of lines above the header, or set `delimiter`. "
            "If it has no header, set `column_names`."
        )
    return best.structure


def _check_width(structure: Structure) -> None:
    """Refuse a file in which most of the first rows agree on another number of fields than the header has."""
    widths = Counter(len(row.fields) for row in structure.body if row.fields and not structure.fits(row.fields))
    for width, count in widths.most_common(1):
        if count >= _TELLING_MISFITS and count > len(structure.body) / 2:
            named_by = "the header" if structure.header.text else "`column_names`"
            raise Unreadable(
                f"most of its first rows have {width} fields where {named_by} has {structure.width}. Correct it, or "
                "set `delimiter`, `skip_rows` or `column_names`. To reject those rows and load the others, "
                f"set `skip_rows: {structure.header.line - 1}`."
            )


def declared_names(settings: Files, path: str) -> tuple[str, ...]:
    """Return the names that `column_names` gives a file. There are none if files have a header."""
    if not isinstance(settings.column_names, dict):
        return settings.column_names or ()
    # Not in the order in which they are written: tools that handle YAML may change it.
    for glob in sorted(settings.column_names, key=lambda glob: (-len(glob), glob)):
        if paths.Globs([glob]).match(path):
            return settings.column_names[glob]
    raise Unreadable("no glob of `column_names` matches it. Add one, or leave the file out with `exclude`.")


def under_names(rows: list[CsvRecord], declared: Sequence[str], *, skip: int) -> list[CsvRecord]:
    """Return the first records, led by a header of declared names. A first record that spells them is that header."""
    first, *rest = rows
    spelled = [_letters((field or "")[:_LONGEST_NAME]) for field in first.fields[: used(first.fields)]]
    if spelled == [_letters(name) for name in declared]:
        return [first._replace(fields=list(declared)), *rest]
    return [CsvRecord(skip + 1, "", list(declared)), *rows]


def sample(rows: Iterator[CsvRecord]) -> list[CsvRecord]:
    """Take the first records, by which a structure is judged."""
    taken = []
    size = 0
    for row in rows:
        taken.append(row)
        size += len(row.text)
        if len(taken) == _SAMPLE_RECORDS or size > MIB:
            break
    return taken


def find_header(rows: list[CsvRecord], wanted: set[str]) -> int | None:
    """Return the index of the row that names the `wanted` columns, or else of the first that is no title.

    Returns None if the first row may be either.
    """
    if not wanted:
        return _header_by_shape(rows)
    first_matches = _matches(rows[0], wanted)
    if first_matches == len(wanted) or (first_matches >= 2 and filled(rows[0]) == max(map(filled, rows))):
        return 0
    matches = [_matches(row, wanted) for row in rows]
    index = matches.index(max(matches))
    # A value can equal a column's name, so one match counts only if the rows above are emptier.
    if matches[index] >= 2 or (matches[index] == 1 and _emptier_above(rows, index)):
        return index
    return _header_by_shape(rows)


def _header_by_shape(rows: list[CsvRecord]) -> int | None:
    """Find the header without names to go by. Taking it for a title would lose a row, so a title needs evidence."""
    index = _first_full_row(rows)
    if index == 0:
        return 0
    title = rows[0]
    header, *body = rows[index:]
    alike = [row.fields for row in body if len(row.fields) >= used(header.fields)]
    if any(map(is_numeric, header.fields)) or len(alike) < len(body) / 2 or not title.fields:
        return 0
    if _set_apart(rows, index):
        return index
    heads_numbers = any(map(_holds_numbers, zip(*alike, strict=False)))
    if len(title.fields) < len(header.fields):
        if heads_numbers:
            return index
        return None if len(alike) >= index else 0
    # A spreadsheet pads a title, or headings over groups of columns, to the table's width.
    if filled(header) > 2 and (filled(title) == 1 or heads_numbers):
        return index
    return 0


def _first_full_row(rows: list[CsvRecord]) -> int:
    """Return the index of the first row that is as wide as the table, and more than half filled."""
    counts = [filled(row) for row in rows]
    widest = max(counts)
    usual = max(multimode(used(row.fields) for row in rows))
    full = [
        index
        for index, row in enumerate(rows)
        if counts[index] == widest or (counts[index] > max(1, widest / 2) and len(row.fields) >= usual)
    ]
    # In a narrow table, a title such as `Report,Orders` looks like a full row, so prefer the row after an empty line.
    if widest <= 3:
        for index in full:
            if index > 0 and _set_apart(rows, index):
                return index
    return full[0]


def _set_apart(rows: list[CsvRecord], index: int) -> bool:
    """Return whether an empty line parts a row from emptier ones above it."""
    return _has_gap(rows[index - 1], rows[index]) and _emptier_above(rows, index)


def _has_gap(above: CsvRecord, below: CsvRecord) -> bool:
    return below.line - above.line > len(above.text.splitlines())


def _emptier_above(rows: list[CsvRecord], index: int) -> bool:
    return all(filled(row) < filled(rows[index]) for row in rows[:index])


def check_header(titles: Sequence[CsvRecord], header: CsvRecord, body: Sequence[CsvRecord], *, settings: Files) -> None:
    """Refuse a file if what was taken for a title may be a row, or what was taken for the first row a header."""
    if titles and not _has_gap(titles[-1], header) and is_like_rows(titles[-1], header, body):
        raise Unreadable(
            f"line {titles[-1].line} looks like a row, but lies above the header at line {header.line}. "
            f"If it is a title, set `skip_rows: {header.line - 1}`. Or else move the header to the top."
        )
    if header.text or not body or settings.skip_rows == 0:
        return
    declared = {_letters(name) for name in header.fields if name}
    if _matches(body[0], declared) > len(declared) / 2:
        line = body[0].line
        raise Unreadable(
            f"line {line} looks like a header, but differs from `column_names`. Remove `column_names`, or set "
            f"`skip_rows: {line}` to pass it over. If it is a row, set `skip_rows: 0`."
        )


def is_like_rows(record: CsvRecord, header: CsvRecord, body: Sequence[CsvRecord]) -> bool:
    """Return whether a record could be a row of a table: it is as wide and as full, and has numbers where they do."""
    width = max(used(row.fields) for row in (header, *body))
    if not record.fields or used(record.fields) > width:
        return False
    columns = zip_longest(*(row.fields for row in body))
    under_numbers = [
        field for field, column in zip(record.fields, columns, strict=False) if field and _holds_numbers(column)
    ]
    if not under_numbers:
        return filled(record) == width
    is_full = filled(record) > width / 2 and filled(record) >= min(map(filled, body))
    return is_full and all(map(is_numeric, under_numbers))


def is_numeric(field: str | None) -> bool:
    """Return whether a field looks like a number, a date or a time."""
    return bool(field and _NUMERIC.fullmatch(field))


def _holds_numbers(column: Sequence[str | None]) -> bool:
    return any(column) and all(is_numeric(field) for field in column if field)


def _matches(row: CsvRecord, wanted: set[str]) -> int:
    """Return how many of the wanted columns a row names."""
    if not wanted:
        return 0
    return len(wanted & {_letters(field) for field in row.fields if field and len(field) < _LONGEST_NAME})


@lru_cache(maxsize=4096)  # a folder's files mostly share their header
def _letters(field: str) -> str:
    return names.letters(names.snake(field))


def filled(row: CsvRecord) -> int:
    """Return the number of fields that hold something."""
    return len([field for field in row.fields if field and field.strip(BLANKS)])


def used(fields: list[str | None]) -> int:
    """Return the number of fields up to the last that holds something."""
    count = len(fields)
    while count and not (fields[count - 1] or "").strip(BLANKS):
        count -= 1
    return count
