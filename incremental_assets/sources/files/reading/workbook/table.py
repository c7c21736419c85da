"""A sheet as a table. The header is found as that of a CSV file is."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from incremental_assets.core import names
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.csv import structure
from incremental_assets.sources.files.reading.csv.records import CsvRecord
from incremental_assets.sources.files.reading.limits import MAX_RECORD, check_columns, record_too_long
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.rows import FileRows, RecordGroup, in_groups
from incremental_assets.sources.files.reading.workbook.sheet import NumberText, Sheet


def read(path: Path, name: str, rows: FileRows, *, settings: Files, expected: Collection[str]) -> Parsed:
    """Sort the records of a workbook's sheet into rows and malformed rows."""
    declared = structure.declared_names(settings, name)
    if not path.stat().st_size:
        return Parsed(rows)
    with ExitStack() as stack:
        sheet = Sheet(path, settings.sheet, stack)
        records = _records(sheet, skip=settings.skip_rows or 0)
        parsed = _table(records, rows, settings=settings, expected=expected, declared=declared)

    warnings = list(parsed.warnings)
    suggestions = {}
    if sheet.others:
        others = ", ".join(map(repr, sheet.others))
        warnings.append(f"Only its sheet {sheet.title!r} was read, and not {others}. Set `sheet` to say which.")
        suggestions["sheet"] = sheet.largest
    if sheet.uncalculated:
        warnings.append(
            f"Formulas without a result, the first in {sheet.uncalculated}, were loaded as their own text. "
            "Open and save the workbook in a spreadsheet program."
        )
    found = {**parsed.found, "sheet": sheet.title}
    return replace(parsed, warnings=tuple(warnings), found=found, suggestions=suggestions)


def _records(sheet: Sheet, skip: int) -> Iterator[CsvRecord]:
    """Yield the rows below the first `skip`, each with a text for the rejects."""
    for number, values in sheet.rows():
        text = ",".join(value or "" for value in values)
        if len(text) > MAX_RECORD:
            raise record_too_long(number, "Shorten its cells.")
        if number > skip:
            yield CsvRecord(number, text.replace("\r", " ").replace("\n", " "), values)


def _table(
    records: Iterator[CsvRecord], rows: FileRows, *, settings: Files, expected: Collection[str], declared: Sequence[str]
) -> Parsed:
    """Find the header, unless the names are `declared`, and add the records below it to `rows`."""
    first = structure.sample(records)
    if not first:
        return Parsed(rows)
    if declared:
        header = list(declared)
        skipped = settings.skip_rows or 0
        warnings = structure.header_as_row_warnings(declared, first[0])
    else:
        index = 0 if settings.skip_rows is not None else _header_index(first, expected)
        header = [name or "" for name in first[index].fields]
        skipped = first[index].line - 1
        warnings = structure.title_warnings(first[:index], first[index])
        first = first[index + 1 :]

    used = {position for position, name in enumerate(header) if name.strip()}
    for group in in_groups(chain(first, records)):
        used |= _add(group, rows, declared)
    # A cell cannot slip, so one beside the table is a column of its own.
    positions = sorted(used)
    headers = tuple(_header_at(header, position) for position in positions)
    parsed = Parsed.of(rows, headers, [[position] for position in positions])
    return replace(parsed, warnings=warnings, found={"skip_rows": skipped})


def _add(group: RecordGroup, rows: FileRows, declared: Sequence[str]) -> set[int]:
    """Add some records to `rows`, and return the positions at which they hold something."""
    fitting = []
    for index, (line, text, cells) in enumerate(zip(*group, strict=True)):
        if declared and len(cells) > len(declared):
            rows.reject(line, text, f"has {len(cells)} fields where `column_names` has {len(declared)}")
        else:
            check_columns(len(cells))
            fitting.append(index)
    kept = group.subset(fitting)
    columns = dict(enumerate(zip_longest(*kept.values)))
    fractions = {
        position: [index for index, text in enumerate(texts) if isinstance(text, NumberText) and "." in text]
        for position, texts in columns.items()
    }
    rows.add_texts(kept, columns, fractions)
    rows.store_rejects()
    return {position for position, texts in columns.items() if any(texts)}


def _header_index(records: list[CsvRecord], expected: Collection[str]) -> int:
    width = max(len(record.fields) for record in records)
    padded = [record._replace(fields=record.fields + [None] * (width - len(record.fields))) for record in records]
    return structure.find_header(padded, set(map(names.letters, expected))) or 0


def _header_at(header: Sequence[str], position: int) -> str:
    if position < len(header) and names.snake(header[position]):
        return header[position]
    return f"column_{position + 1}"
