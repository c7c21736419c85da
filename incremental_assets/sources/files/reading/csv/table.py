"""Parses delimited text with `pyarrow.csv`, block by block.

Most records go to Arrow as they were delivered. A record is judged alone first if its quotes are not standard, if the
warehouse might not store it, or if Arrow finds that it has too few or too many fields. It is then either rejected, or
given to Arrow in standard form.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from incremental_assets.core import arrays
from incremental_assets.declaration.files import NO_QUOTE, Files
from incremental_assets.sources.files.reading.csv.records import CsvRecord, RecordBlock, record_blocks
from incremental_assets.sources.files.reading.csv.structure import Structure, header_as_row_warnings, title_warnings
from incremental_assets.sources.files.reading.encodings import NotText, TextFile
from incremental_assets.sources.files.reading.limits import Unreadable
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.rows import FileRows
from incremental_assets.sources.files.reading.spans import Span

if TYPE_CHECKING:
    import pyarrow as pa


def read(file: TextFile, span: Span, rows: FileRows, *, structure: Structure, settings: Files) -> Parsed:
    """Sort the records in a span of a file into rows and malformed rows."""
    header = structure.header
    parsed = Parsed.of(rows, _header_names(structure))
    hints = _QuotingHints(structure, settings)
    parser = _Parser(structure, rows, hints)
    body = Span(max(span.first, structure.header_lines + 1), span.stop)
    for block in record_blocks(file, structure.dialect, body, width=structure.width):
        parser.add(block)

    if header.text:
        warnings = title_warnings(structure.titles, header)
    else:
        warnings = header_as_row_warnings(header.fields, structure.first_row)
    warnings += tuple(hints.warnings.values())
    if rows.mostly_malformed and not hints.suggestions:
        suspect = "`skip_rows`" if header.text else "`column_names`"
        warnings += (f"Most of its rows are malformed. Check `delimiter` and {suspect}.",)
    found = {"delimiter": structure.dialect.delimiter, "skip_rows": header.line - 1}
    return replace(parsed, warnings=warnings, found=found, suggestions=hints.suggestions)


def _header_names(structure: Structure) -> tuple[str, ...]:
    header = structure.header
    if "\0" in header.text:
        raise NotText("its header holds NUL, so it is not text as it was read. Set `encoding` or `format`.")
    if not header.fields:
        raise Unreadable(
            f"the header at line {header.line} has a stray or unclosed quote. "
            "Correct it, or set `delimiter`, `skip_rows`, `quote` or `escape`."
        )
    return tuple(field or "" for field in header.fields[: structure.width])


class _Parser:
    """Adds the blocks of one file to its rows."""

    def __init__(self, structure: Structure, rows: FileRows, hints: _QuotingHints) -> None:
        self._structure = structure
        self._rows = rows
        self._hints = hints
        # Arrow's delimiter is one byte. With a longer one, every record is put into standard form.
        self._delimiter = structure.dialect.delimiter if structure.dialect.delimiter.isascii() else ","
        self._trailing = self._delimiter * (structure.row_width - structure.width)

    def add(self, block: RecordBlock) -> None:
        """Parse a block, and keep its rows and malformed rows."""
        table = self._parse_whole(block)
        if table is None:
            table = self._parse_by_record(block)
        for batch in table.to_batches():
            values = dict(enumerate(batch.columns[: self._structure.width]))
            self._rows.add_arrays(values, self._rows.next_numbers(batch.num_rows))
        self._rows.store_rejects()

    def _parse_whole(self, block: RecordBlock) -> pa.Table | None:
        """Return a block's rows without cutting it into records, or None if any of those must be judged."""
        limit = self._rows.max_field_bytes
        may_be_too_wide = limit is not None and 4 * len(block.text) > limit
        is_arrows_dialect = self._delimiter == self._structure.dialect.delimiter and not self._trailing
        if not (block.is_plain and is_arrows_dialect) or may_be_too_wide or "\0" in block.text:
            return None
        table, ragged_numbers = self._read_csv(block.text, newlines_in_values=False)
        # An empty row has a blank in every column, so one column without any shows that there is none.
        if ragged_numbers or all(arrays.may_have_blank(column.chunk(0)) for column in table.columns):
            return None
        return table

    def _parse_by_record(self, block: RecordBlock) -> pa.Table:
        """Return a block's rows, having left out the empty ones and rejected the malformed."""
        filler = self._structure.dialect.filler
        # What Arrow is to read for each record: nothing for an empty row or a malformed one.
        texts = [text if text.lstrip(filler) else "" for text in block.texts]
        judged = {index: self._judge(block, index, texts) for index in self._suspects(block) if texts[index]}
        table, ragged = self._parse(texts)
        for index in ragged:
            judged[index] = self._judge(block, index, texts)
        if any(texts[index] for index in ragged):  # it differs from the other rows only in a trailing separator
            table, _ = self._parse(texts)

        for index in sorted(judged):
            self._hints.look_at(judged[index])
        return table

    def _suspects(self, block: RecordBlock) -> Iterable[int]:
        """Return the indexes of the records that must be judged before Arrow reads them."""
        texts = block.texts
        if self._delimiter != self._structure.dialect.delimiter:
            return range(len(texts))
        suspects = set(block.nonstandard)
        if "\0" in block.text:
            suspects.update(index for index, text in enumerate(texts) if "\0" in text)
        if self._rows.max_field_bytes:
            safe_length = self._rows.max_field_bytes // 4  # a character takes up to four bytes
            suspects.update(index for index, text in enumerate(texts) if len(text) > safe_length)
        if self._trailing:  # a value there would be dropped with the empty fields
            ends = (self._trailing, f"{self._trailing}\n", f"{self._trailing}\r\n")
            suspects.update(index for index, text in enumerate(texts) if not text.endswith(ends))
        if block.spans_lines:
            suspects.update(index for index, text in enumerate(texts) if self._hints.holds_whole_rows(text))
        return suspects

    def _judge(self, block: RecordBlock, index: int, texts: list[str]) -> CsvRecord:
        """Reject a record and take it out of `texts`, or put its standard form there. Returns the record."""
        record = block.record(index)
        values = record.fields[: self._structure.width]
        if self._structure.fits(record.fields):
            reason = self._rows.why_unstorable(values)
        else:
            reason = self._why_misfit(len(record.fields))
        if reason:
            self._rows.reject(record.line, record.text, reason)
            texts[index] = ""
        else:
            fields = ["" if value is None else '"' + value.replace('"', '""') + '"' for value in values]
            texts[index] = f"{self._delimiter.join(fields)}{self._trailing}\n"
        return record

    def _why_misfit(self, field_count: int) -> str:
        structure = self._structure
        if field_count == 0:
            return "has a stray or unclosed quote"
        found = "has 1 field" if field_count == 1 else f"has {field_count} fields"
        if structure.row_width > structure.width:
            return f"{found} where other rows have {structure.width} and a trailing separator"
        if structure.header.text:
            return f"{found} where the header has {structure.width}"
        return f"{found} where `column_names` has {structure.width}"

    def _parse(self, texts: Sequence[str]) -> tuple[pa.Table, list[int]]:
        """Return standard records as a table, and the indexes of those that have another number of fields."""
        table, ragged_numbers = self._read_csv("".join(texts), newlines_in_values=True)
        if not ragged_numbers:
            return table, []
        given = [index for index, text in enumerate(texts) if text]
        return table, [given[number] for number in ragged_numbers]

    def _read_csv(self, text: str, *, newlines_in_values: bool) -> tuple[pa.Table, list[int]]:
        """Return what Arrow reads in a text, and which of its records, counted from 0, it skips as ragged."""
        import pyarrow as pa
        import pyarrow.csv

        ragged_numbers = []

        def skip(row: pyarrow.csv.InvalidRow) -> str:
            ragged_numbers.append(row.number - 2)  # Arrow counts from 1, with the line that is put first
            return "skip"

        # The first line, which is skipped, keeps Arrow from taking the start of a value for a byte order mark.
        content = f"-\n{text}".encode()
        if not content.endswith((b"\r", b"\n")):  # or Arrow takes an empty last field after a quoted one for ""
            content += b"\n"
        names = [str(position) for position in range(self._structure.row_width)]
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            # Only on one thread does Arrow number the rows that it skips.
            read_options=pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=1, block_size=len(content) + 1, use_threads=False
            ),
            parse_options=pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                newlines_in_values=newlines_in_values,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                check_utf8=False,
            ),
            memory_pool=arrays.memory_pool(),
        )
        return table, ragged_numbers


class _QuotingHints:
    """Collects the signs that a file is quoted otherwise than it was read. What is declared is not doubted."""

    def __init__(self, structure: Structure, settings: Files) -> None:
        self.warnings: dict[str, str] = {}  # by setting
        self.suggestions: dict[str, str] = {}
        self._structure = structure
        self._settings = settings
        delimiter = re.escape(structure.dialect.delimiter)
        self._in_single_quotes = rf"(?:^|{delimiter})'[^']*{delimiter}[^']*'(?:{delimiter}|\s*$)"

    def look_at(self, record: CsvRecord) -> None:
        """Note the setting that a record speaks for, if there is one."""
        if not self._structure.fits(record.fields):
            self._look_at_misfit(record)
        elif self.holds_whole_rows(record.text):
            line_count = len(re.findall(r"[^\r\n]+", record.text))
            # With another delimiter, a real line break is as likely.
            value = NO_QUOTE if self._structure.dialect.delimiter == "\t" else None
            self._note(
                "quote",
                value,
                f"A quoted field at line {record.line} holds what looks like whole rows, so {line_count} lines were "
                "loaded as one row. If quotes are plain text in this file, set `quote: none`, or else `quote: '\"'`.",
            )

    def holds_whole_rows(self, text: str) -> bool:
        """Return whether each of a record's several lines looks like a row, as those between two stray quotes do."""
        if self._settings.quote or self._structure.row_width == 1:
            return False
        first_line, line_end, rest = text.replace("\r", "\n").rstrip("\n").partition("\n")
        delimiter = self._structure.dialect.delimiter
        usual_count = self._structure.row_width - 1
        if not line_end or first_line.count(delimiter) != usual_count:
            return False
        return all(line.count(delimiter) == usual_count for line in rest.split("\n") if line)

    def _look_at_misfit(self, record: CsvRecord) -> None:
        delimiter, quote, _ = self._structure.dialect
        line = record.line
        if not self._settings.escape and f"\\{quote or delimiter}" in record.text:
            self._note("escape", "\\", f"Line {line} is malformed. If its backslash is an escape, set `escape: \\`.")
        elif self._settings.quote:
            return
        elif re.search(self._in_single_quotes, record.text):
            self._note("quote", "'", f'Line {line} is malformed. If it is in single quotes, set `quote: "\'"`.')
        elif quote in record.text and (not record.fields or "\n" in record.text.rstrip("\r\n")):
            self._note("quote", None, f"Line {line} has a stray quote. If quotes are plain text, set `quote: none`.")

    def _note(self, setting: str, value: str | None, warning: str) -> None:
        self.warnings.setdefault(setting, warning)
        if value:
            self.suggestions.setdefault(setting, value)
