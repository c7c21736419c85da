"""A sheet as a table. Its header is found as that of a CSV file is."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path

from incremental_assets.core import names
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.csv.header import passed_over, repeated
from incremental_assets.sources.files.reading.csv.records import CsvRecord
from incremental_assets.sources.files.reading.csv.structure import find_header, sample
from incremental_assets.sources.files.reading.limits import MAX_RECORD, check_columns, record_too_long
from incremental_assets.sources.files.reading.parsed import EMPTY, Parsed
from incremental_assets.sources.files.reading.scratch import Rewrite
from incremental_assets.sources.files.reading.workbook.sheet import Sheet


def rewritten(
    path: Path, rewrite: Rewrite, settings: Files, expected: Collection[str], declared: Sequence[str]
) -> Parsed:
    """Read a workbook's sheet. `declared` has the names of one that has no header."""
    with ExitStack() as stack:
        sheet = Sheet(path, settings.sheet, stack)
        parsed = _table(_records(sheet, settings.skip_rows or 0), rewrite, settings, expected, declared)
    warnings = list(parsed.warnings)
    if sheet.others:
        others = ", ".join(map(repr, sheet.others))
        warnings.append(f"Only its sheet {sheet.title!r} was read, and not {others}. Set `sheet` to say which.")
    if sheet.uncalculated:
        warnings.append(
            f"Formulas without a result, the first in {sheet.uncalculated}, were loaded as their own text. "
            "Open and save the workbook in a spreadsheet program."
        )
    return replace(
        parsed,
        warnings=tuple(warnings),
        found={**parsed.found, "sheet": sheet.title},
        suggestions={"sheet": sheet.title} if sheet.others else {},
    )


def _records(sheet: Sheet, skip: int) -> Iterator[CsvRecord]:
    for number, values in sheet.rows():
        if len(text := ",".join(value or "" for value in values)) > MAX_RECORD:
            raise record_too_long(number, "Shorten its cells.")
        if number > skip:
            yield CsvRecord(number, text.replace("\r", " ").replace("\n", " "), values)


def _table(
    rows: Iterator[CsvRecord], rewrite: Rewrite, settings: Files, expected: Collection[str], declared: Sequence[str]
) -> Parsed:
    if not (first := list(sample(rows))):
        return EMPTY
    if declared:
        header, skipped, warnings = list(declared), settings.skip_rows or 0, repeated(declared, first[0])
    else:
        at = 0 if settings.skip_rows is not None else _header_at(first, expected)
        header, skipped = [name or "" for name in first[at].fields], first[at].line - 1
        warnings, first = passed_over(first[:at], first[at]), first[at + 1 :]

    used = {position for position, name in enumerate(header) if name.strip()}
    for line, text, values in chain(first, rows):
        if declared and len(values) > len(declared):
            rewrite.reject(line, text, f"has {len(values)} fields where `column_names` has {len(declared)}")
            continue
        check_columns(len(values))
        header += [""] * (len(values) - len(header))  # a cell cannot slip, so one beside the table is a new column
        used.update(position for position, value in enumerate(values) if value)
        rewrite.add(line, text, values)
    kept = sorted(used)
    named = tuple(header[at] if names.snake(header[at]) else f"column_{at + 1}" for at in kept)
    return replace(rewrite.parsed(named, warnings, [[at] for at in kept], len(header)), found={"skip_rows": skipped})


def _header_at(rows: list[CsvRecord], expected: Collection[str]) -> int:
    width = max(len(row.fields) for row in rows)
    padded = [row._replace(fields=row.fields + [None] * (width - len(row.fields))) for row in rows]
    return find_header(padded, set(map(names.letters, expected))) or 0
