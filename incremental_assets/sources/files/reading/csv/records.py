"""Splits delimited text into records.

The standard library's reader cannot tell `""` from a bare empty field, nor go on after an unclosed quote.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from incremental_assets.sources.files.reading.limits import MAX_COLUMNS, MAX_RECORD, record_too_long
from incremental_assets.sources.files.reading.lines import Lines

BLANKS = " \t\x1a"  # the last is DOS's end-of-file mark
_MAX_FIELDS = 20_000  # a spreadsheet may pad its rows to 16,384
_CLOSING = re.compile(r'([^"]*+(?:""[^"]*+)*+)"')


class CsvRecord(NamedTuple):
    line: int
    text: str
    fields: list[str | None]
    """None stands for a bare empty field. There are no fields if the quotes are broken."""


def records(file: TextIO, delimiter: str, *, skip: int = 0, width: int = MAX_COLUMNS) -> Iterator[CsvRecord]:
    """The records after `skip` lines. Empty rows and rows of bare separators are left out."""
    lines = Lines(file)
    while lines.number < skip and lines.read():
        pass
    quoted = _QuotedSplitter(lines, delimiter, width)
    filler = f"{BLANKS}{delimiter}\r\n"
    for line in lines:
        if '"' in line:
            yield quoted.record(line)
        elif line.lstrip(filler):
            fields = line.rstrip("\r\n").split(delimiter, _MAX_FIELDS)
            yield CsvRecord(lines.number, line, [field or None for field in fields])


class _QuotedSplitter:
    """RFC 4180, and beyond it spaces around quotes, and quotes inside a bare field."""

    def __init__(self, lines: Lines, delimiter: str, width: int) -> None:
        self._lines = lines
        self._width = width
        stop = re.escape(delimiter)
        spaces = f"(?:(?!{stop})[ \t])*+"
        bare = rf"[^{stop}\r\n]*+"
        # Tab-separated files are often written with no quoting, so `"Best" seller` is plain text there.
        remark = r'(?!"[^"\t]*+" *+[^"\t\r\n ])' if delimiter == "\t" else ""
        self._start = re.compile(f'{remark}{spaces}"|({bare})').match
        self._end = re.compile(rf"{spaces}(?:({stop})|[\r\n]|\Z)").match

    def record(self, line: str) -> CsvRecord:
        number, taken = self._lines.number, [line]
        fields = self._split(taken)
        if fields:
            return CsvRecord(number, "".join(taken), fields)
        # Blame the first line only, so that a stray quote does not swallow the rows after it.
        self._lines.put_back(taken[1:])
        return CsvRecord(number, line, [])

    def _split(self, taken: list[str]) -> list[str | None]:
        """The fields that start in the one line of `taken`, to which it adds the lines that they span."""
        line, position, size = taken[0], 0, len(taken[0])
        fields: list[str | None] = []
        while len(fields) <= _MAX_FIELDS and (start := self._start(line, position)):
            position = start.end()
            if start[1] is not None:
                fields.append(start[1] or None)
            else:
                value = []
                while not (closing := _CLOSING.match(line, position)):
                    value.append(line[position:])
                    # Giving up on a row that is far too wide keeps the work linear.
                    if len(fields) > self._width + 8 or not (line := self._lines.read()):
                        return []
                    taken.append(line)
                    position, size = 0, size + len(line)
                    if size > MAX_RECORD:
                        if not self._closes(line):
                            return []
                        first = self._lines.number - len(taken) + 1
                        raise record_too_long(first, "Check that its quotes are closed.")
                fields.append("".join([*value, closing[1]]).replace('""', '"'))
                position = closing.end()
            if not (end := self._end(line, position)):
                return []
            if not end[1]:
                break
            position = end.end()
        return fields

    def _closes(self, line: str) -> bool:
        """Whether the quoted field that runs into this line ever ends properly: if so it is too long, not unclosed."""
        if not _CLOSING.match(line):
            line = self._lines.look_ahead(_CLOSING)
        closing = _CLOSING.match(line)
        return bool(closing and self._end(line, closing.end()))
