"""A workbook as a table. The header is found as that of a CSV file is.

Without `sheet`, the first rows of every visible sheet are looked at. The table is on the one whose header names most
of the columns that Silver expects, or else on the only one that is more than notes. If another sheet may hold rows of
that table, the file is refused.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from openpyxl.utils import get_column_letter

from incremental_assets.core import names
from incremental_assets.declaration.files import Files
from incremental_assets.sources.files.reading.csv import structure
from incremental_assets.sources.files.reading.csv.records import CsvRecord
from incremental_assets.sources.files.reading.limits import Unreadable
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.rows import FileRows, RecordGroup, in_groups
from incremental_assets.sources.files.reading.workbook.book import Book, Sheet, open_book
from incremental_assets.sources.files.reading.workbook.cells import NumberText, Uncalculated

_NAMED_SHEETS = 10  # in a message


@dataclass(frozen=True, kw_only=True)
class _Layout:
    """The start of a sheet that holds something."""

    sheet: Sheet
    titles: list[CsvRecord]
    header: CsvRecord  # which has no text if the sheet has none
    body: list[CsvRecord]  # the first rows below it

    @property
    def header_lines(self) -> int:
        """The number of rows up to and with the header."""
        return self.header.line if self.header.text else self.header.line - 1

    @property
    def names(self) -> list[str]:
        """The letters of the header's names, by position."""
        fields = self.header.fields[: structure.used(self.header.fields)]
        return [names.letters(names.snake(field or "")) for field in fields]

    @property
    def is_table(self) -> bool:
        """Whether the sheet has several columns, and is so more than lines of notes."""
        return len(self.names) > 1 and any(structure.filled(row) > 1 for row in self.body)


def read(path: Path, name: str, rows: FileRows, *, settings: Files, expected: Collection[str]) -> Parsed:
    """Sort the records of a workbook's table into rows and malformed rows."""
    declared = structure.declared_names(settings, name)
    if not path.stat().st_size:
        return Parsed(rows)
    wanted = set(map(names.letters, expected))
    with open_book(path, rows.expansion) as book:
        layouts = []
        for sheet in _candidates(book, settings.sheet):
            with closing(book.rows(sheet)) as numbered:
                first = structure.sample(_records(numbered, skip=settings.skip_rows or 0))
            if first:
                layouts.append(_layout(sheet, first, settings=settings, declared=declared, wanted=wanted))
        if not layouts:
            return Parsed(rows)
        if not settings.sheet:
            layouts = [_choose(layouts, wanted)]
        main = layouts[0]
        layouts = [main, *(_continuing(layout, main, skip=settings.skip_rows or 0) for layout in layouts[1:])]

        used = {position for position, text in enumerate(main.header.fields) if text and text.strip()}
        for layout in layouts:
            _check_header(layout, settings)
            for group in in_groups(_records(book.rows(layout.sheet), skip=layout.header_lines)):
                used |= _add(group, rows, declared)

    # A cell cannot slip, so one beside the table is a column of its own.
    positions = sorted(used)
    headers = tuple(_header_at(main.header.fields, position) for position in positions)
    parsed = Parsed.of(rows, headers, [[position] for position in positions])
    found_sheet = main.sheet.title if len(layouts) == 1 else [layout.sheet.title for layout in layouts]
    return replace(parsed, found={"skip_rows": main.header.line - 1, "sheet": found_sheet})


def _candidates(book: Book, declared: str | Sequence[str] | None) -> list[Sheet]:
    """Return the sheets that `sheet` names, or else those that are not hidden."""
    if declared:
        titles = [declared] if isinstance(declared, str) else declared
        return list(dict.fromkeys(_named(book, title) for title in titles))
    visible = [sheet for sheet in book.sheets if sheet.visible]
    if book.sheets and not visible:
        raise Unreadable(f"all its sheets are hidden: {_listed(book.sheets)}. Set `sheet`.")
    if not visible:
        raise Unreadable("it has no sheet of cells. Leave it out with `exclude`.")
    return visible


def _named(book: Book, title: str) -> Sheet:
    """Return the sheet of exactly this title, or else one whose title differs only in case and outer blanks."""
    alike = [sheet for sheet in book.sheets if sheet.title.strip().casefold() == title.strip().casefold()]
    if not alike:
        raise Unreadable(f"it has no sheet {title!r}, but {_listed(book.sheets)}. Set `sheet`.")
    return max(alike, key=lambda sheet: sheet.title == title)


def _listed(sheets: Sequence[Sheet]) -> str:
    return ", ".join(repr(sheet.title[:80]) for sheet in sheets[:_NAMED_SHEETS])


def _records(numbered: Iterator[tuple[int, list[str | None]]], skip: int) -> Iterator[CsvRecord]:
    """Yield the rows below the first `skip`, each with a text for the rejects."""
    for number, values in numbered:
        if number > skip:
            text = ",".join(value or "" for value in values)
            yield CsvRecord(number, text.replace("\r", " ").replace("\n", " "), values)


def _layout(
    sheet: Sheet, first: list[CsvRecord], *, settings: Files, declared: Sequence[str], wanted: set[str]
) -> _Layout:
    """Find the header among a sheet's first records."""
    width = max(structure.used(record.fields) for record in first)
    records = [record._replace(fields=(record.fields + [None] * width)[:width]) for record in first]
    index = 0
    if declared:
        records = structure.under_names(records, declared, skip=settings.skip_rows or 0)
    elif settings.skip_rows is None:
        index = structure.find_header(records, wanted) or 0
    return _Layout(sheet=sheet, titles=records[:index], header=records[index], body=records[index + 1 :])


def _choose(layouts: Sequence[_Layout], wanted: set[str]) -> _Layout:
    """Return the sheet that holds the table. Refuses a workbook in which that is in doubt."""

    def rank(layout: _Layout) -> tuple[int, ...]:
        # Rows that go on without a header may be the larger part of a table.
        starts_with_names = not any(map(structure.is_numeric, layout.header.fields))
        matches = len(wanted.intersection(layout.names))
        return matches, layout.is_table, starts_with_names, bool(layout.body), layout.sheet.size

    main = max(layouts, key=rank)
    others = [layout for layout in layouts if layout is not main]
    continuing = [layout for layout in others if _may_continue(layout, main, wanted)]
    if continuing:
        sheets = [layout.sheet for layout in layouts if layout is main or layout in continuing]
        raise Unreadable(
            f"its sheets {_listed(sheets)} may hold parts of one table. "
            "Set `sheet` to the one to read, or to a list of them."
        )
    rivals = [layout for layout in others if layout.is_table or (layout.body and not main.is_table)]
    if rivals and not wanted.intersection(main.names):
        raise Unreadable(
            f"it has tables on the sheets {_listed([layout.sheet for layout in (main, *rivals)])}. "
            "Set `sheet` to the one to read.",
            suggestions={"sheet": main.sheet.title},
        )
    return main


def _may_continue(other: _Layout, main: _Layout, wanted: set[str]) -> bool:
    """Return whether a sheet may hold rows of the main one's table, under a like header or under none."""
    if not other.header.text:  # `column_names` names the columns of every sheet
        return other.is_table or any(structure.is_like_rows(row, main.header, main.body) for row in other.body)
    own = set(other.names) - {""}
    mains = set(main.names) - {""}
    has_all_wanted = bool(wanted & mains) and wanted & mains <= own
    if has_all_wanted or len(own & mains) > len(own | mains) / 2:
        return bool(other.body)
    return bool(main.body) and structure.is_like_rows(other.header, main.header, main.body)


def _continuing(layout: _Layout, main: _Layout, *, skip: int) -> _Layout:
    """Return a later one of the sheets that `sheet` lists. It has the header of the first, or none."""
    if layout.names == main.names:
        return layout
    if set(layout.names) & set(main.names) - {""}:
        raise Unreadable(
            f"its sheets {_listed([main.sheet, layout.sheet])} have different headers. "
            "Give each a Bronze table, with its own `sheet`."
        )
    return replace(layout, titles=[], header=CsvRecord(skip + 1, "", main.header.fields))


def _check_header(layout: _Layout, settings: Files) -> None:
    """Refuse a sheet whose header is in doubt."""
    structure.check_header(layout.titles, layout.header, layout.body, settings=settings)
    reason = _why_uncalculated(layout.header.line, layout.header.fields)
    if reason:
        raise Unreadable(f"its header {reason}.")


def _add(group: RecordGroup, rows: FileRows, declared: Sequence[str]) -> set[int]:
    """Add some records to `rows`, and return the positions at which they hold something."""
    fitting = []
    for index, (line, text, cells) in enumerate(zip(*group, strict=True)):
        reason = _why_uncalculated(line, cells)
        if declared and structure.used(cells) > len(declared):
            reason = f"has {structure.used(cells)} fields where `column_names` has {len(declared)}"
        if reason:
            rows.reject(line, text, reason)
        else:
            fitting.append(index)
    kept = group.subset(fitting)
    columns = dict(enumerate(zip_longest(*kept.values)))
    fractions = {
        position: [index for index, text in enumerate(texts) if isinstance(text, NumberText) and "." in text]
        for position, texts in columns.items()
    }
    rows.add_texts(kept, columns, fractions)
    rows.store_rejects()
    return {position for position, texts in columns.items() if any(text and text.strip() for text in texts)}


def _why_uncalculated(line: int, cells: Sequence[str | None]) -> str | None:
    """Return the reason for not loading a row in which a formula has no result, or None if there is none."""
    kinds = list(map(type, cells))
    if Uncalculated not in kinds:
        return None
    cell = f"{get_column_letter(kinds.index(Uncalculated) + 1)}{line}"
    return f"has a formula without a result in {cell}; open and save the workbook in a spreadsheet program"


def _header_at(header: Sequence[str | None], position: int) -> str:
    text = header[position] if position < len(header) else None
    if text and names.snake(text):
        return text
    return f"column_{position + 1}"
