"""Parses delimited text with `pyarrow.csv`, block by block.

Most records go to Arrow as they were delivered. A record is judged alone first if its quotes are not standard, if the
warehouse might not store it, or if Arrow finds that it has too few or too many fields. It is then either rejected, or
given to Arrow in standard form. If it shows that the file is quoted otherwise than it is read, the file is refused.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

from incremental_assets.core import arrays
from incremental_assets.declaration.files import NO_QUOTE, Files
from incremental_assets.sources.files.reading.csv.records import CsvRecord, RecordBlock, record_blocks
from incremental_assets.sources.files.reading.csv.structure import Structure, is_numeric
from incremental_assets.sources.files.reading.encodings import LARGEST_BLOCK, NotText, TextFile
from incremental_assets.sources.files.reading.limits import Unreadable
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.rows import FileRows
from incremental_assets.sources.files.reading.spans import Span

if TYPE_CHECKING:
    import pyarrow as pa

_PARSING_THREADS = 2  # which keep up with the one that decodes the text


def read(file: TextFile, span: Span, rows: FileRows, *, structure: Structure, settings: Files) -> Parsed:
    """Sort the records in a span of a file into rows and malformed rows."""
    parsed = Parsed.of(rows, _header_names(structure))
    parser = _Parser(structure, rows, _QuotingCheck(structure, settings))
    body = Span(max(span.first, structure.header_lines + 1), span.stop)
    blocks = record_blocks(file, structure.dialect, body, width=structure.width)
    for block, table in _in_threads(parser.parse_whole, blocks):
        parser.add(block, table)
    return replace(parsed, found={"delimiter": structure.dialect.delimiter, "skip_rows": structure.header.line - 1})


def _in_threads(
    parse: Callable[[RecordBlock], pa.Table | None], blocks: Iterable[RecordBlock]
) -> Iterator[tuple[RecordBlock, pa.Table | None]]:
    """Yield each block with its rows, in order. Arrow parses some on other cores while the next are being read."""
    pending: deque[tuple[RecordBlock, Future[pa.Table | None]]] = deque()
    with ThreadPoolExecutor(_PARSING_THREADS) as threads:
        for block in blocks:
            if not pending and len(block.text) < LARGEST_BLOCK:  # for a small file, threads cost more than they gain
                yield block, parse(block)
                continue
            pending.append((block, threads.submit(parse, block)))
            if len(pending) > 2 * _PARSING_THREADS:
                oldest, parsing = pending.popleft()
                yield oldest, parsing.result()
        for block, parsing in pending:
            yield block, parsing.result()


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

    def __init__(self, structure: Structure, rows: FileRows, quoting: _QuotingCheck) -> None:
        self._structure = structure
        self._rows = rows
        self._quoting = quoting
        # Arrow's delimiter is one byte. With a longer one, every record is put into standard form.
        self._delimiter = structure.dialect.delimiter if structure.dialect.delimiter.isascii() else ","
        self._trailing = self._delimiter * (structure.row_width - structure.width)

    def add(self, block: RecordBlock, table: pa.Table | None) -> None:
        """Keep a block's rows and malformed rows, given what `parse_whole` has made of it."""
        if table is None:
            table = self._parse_by_record(block)
        for batch in table.to_batches():
            values = dict(enumerate(batch.columns[: self._structure.width]))
            self._rows.add_arrays(values, self._rows.next_numbers(batch.num_rows))
        self._rows.store_rejects()

    def parse_whole(self, block: RecordBlock) -> pa.Table | None:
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
        for index in sorted(self._suspects(block)):
            if texts[index]:
                self._judge(block, index, texts)
        table, ragged = self._parse(texts)
        for index in ragged:
            self._judge(block, index, texts)
        if any(texts[index] for index in ragged):  # it differs from the other rows only in a trailing separator
            table, _ = self._parse(texts)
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
            suspects.update(index for index, text in enumerate(texts) if self._quoting.holds_whole_rows(text))
        return suspects

    def _judge(self, block: RecordBlock, index: int, texts: list[str]) -> None:
        """Reject a record and take it out of `texts`, or put its standard form there."""
        record = block.record(index)
        self._quoting.check(record)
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


class _QuotingCheck:
    """Refuses a file that is quoted otherwise than it is read, since rows that do parse would be wrong too.

    What is declared is not doubted.
    """

    def __init__(self, structure: Structure, settings: Files) -> None:
        self._structure = structure
        self._settings = settings
        delimiter = re.escape(structure.dialect.delimiter)
        self._in_single_quotes = rf"(?:^|{delimiter})'[^']*{delimiter}[^']*'(?:{delimiter}|\s*$)"

    def check(self, record: CsvRecord) -> None:
        """Refuse the file if a record speaks for another `quote` or `escape`."""
        if not self._structure.fits(record.fields):
            self._check_misfit(record)
        elif self.holds_whole_rows(record.text):
            # With another delimiter, a real line break is as likely.
            is_tabbed = self._structure.dialect.delimiter == "\t"
            raise Unreadable(
                f"a quoted field at line {record.line} holds what looks like whole rows. "
                "If quotes are plain text in this file, set `quote: none`, or else `quote: '\"'`.",
                suggestions={"quote": NO_QUOTE} if is_tabbed else None,
            )

    def holds_whole_rows(self, text: str) -> bool:
        """Return whether a record's several lines look like rows, as those between two stray quotes do."""
        if self._settings.quote or self._structure.row_width == 1:
            return False
        first_line, line_end, rest = text.replace("\r", "\n").rstrip("\n").partition("\n")
        delimiter = self._structure.dialect.delimiter
        usual_count = self._structure.row_width - 1
        if not line_end or first_line.count(delimiter) != usual_count:
            return False
        lines = [line for line in rest.split("\n") if line]
        like_rows = [line for line in lines if line.count(delimiter) == usual_count]
        if len(like_rows) <= len(lines) / 2:
            return False
        return delimiter == "\t" or not self._is_prose(first_line, like_rows)

    def _is_prose(self, first_line: str, later_lines: Sequence[str]) -> bool:
        """Return whether the later lines of a record only happen to have as many delimiters as a row, as in an address.

        Prose has a blank after a comma, and has no numbers where the row has them.
        """
        delimiter = self._structure.dialect.delimiter
        spaced = f"{delimiter} "
        if spaced not in self._structure.header.text and all(spaced in line for line in later_lines):
            return True
        numbers = [position for position, field in enumerate(first_line.split(delimiter)) if is_numeric(field)]
        if not numbers:
            return False
        return not any(is_numeric(line.split(delimiter)[position]) for line in later_lines for position in numbers)

    def _check_misfit(self, record: CsvRecord) -> None:
        delimiter, quote, _ = self._structure.dialect
        if not self._settings.escape and f"\\{quote or delimiter}" in record.text:
            raise Unreadable(
                f"line {record.line} is malformed, and has a backslash that may be an escape. "
                "If it is one, set `escape: \\`, or else `escape: '\"'`.",
                suggestions={"escape": "\\"},
            )
        if not self._settings.quote and re.search(self._in_single_quotes, record.text):
            raise Unreadable(
                f"line {record.line} is malformed, and seems to have a field in single quotes. "
                "If it has, set `quote: \"'\"`, or else `quote: '\"'`.",
                suggestions={"quote": "'"},
            )
