"""Splits delimited text into records.

The standard library's reader cannot tell `""` from a bare empty field, nor go on after an unclosed quote.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from incremental_assets.declaration.files import NO_QUOTE, Files
from incremental_assets.sources.files.reading.limits import MAX_COLUMNS, MAX_RECORD, record_too_long
from incremental_assets.sources.files.reading.lines import Lines

BLANKS = " \t\x1a"  # the last is DOS's end-of-file mark
_MAX_FIELDS = 20_000  # a spreadsheet may pad its rows to 16,384


class Quoting(NamedTuple):
    """How a field can hold a delimiter or a line break. "" stands for no such character."""

    quote: str = '"'
    escape: str = ""

    @classmethod
    def of(cls, settings: Files) -> Self:
        quote = "" if settings.quote == NO_QUOTE else settings.quote or '"'
        return cls(quote, "" if settings.escape == quote else settings.escape or "")


RFC_4180 = Quoting()


class CsvRecord(NamedTuple):
    line: int
    text: str
    fields: list[str | None]
    """None stands for a bare empty field. There are no fields if the quotes are broken."""


def records(
    lines: Lines, delimiter: str, quoting: Quoting, *, skip: int = 0, width: int = MAX_COLUMNS
) -> Iterator[CsvRecord]:
    """The records after `skip` lines. Empty rows and rows of bare separators are left out."""
    while lines.number < skip and lines.read():
        pass
    mark = quoting.quote or quoting.escape
    splitter = (
        _QuotedSplitter(lines, delimiter, quoting, width) if quoting.quote else _EscapedSplitter(lines, delimiter, mark)
    )
    filler = f"{BLANKS}{delimiter}\r\n"
    for line in lines:
        if mark and mark in line:
            yield splitter.record(line)
        elif line.lstrip(filler):
            fields = line.rstrip("\r\n").split(delimiter, _MAX_FIELDS)
            yield CsvRecord(lines.number, line, [field or None for field in fields])


class _EscapedSplitter:
    """No quotes: the escape makes text of a delimiter, a line break or itself. Before anything else it is text too."""

    def __init__(self, lines: Lines, delimiter: str, escape: str) -> None:
        self._lines, self._escape = lines, escape
        stop, mark = re.escape(delimiter), re.escape(escape)
        self._tokens = re.compile(rf"{mark}(\r\n|[{stop}{mark}\r\n])|({stop})|([^{stop}{mark}\r\n]+|{mark})").findall

    def record(self, line: str) -> CsvRecord:
        number, taken, size = self._lines.number, [line], len(line)
        while self._goes_on(line) and (line := self._lines.read()):
            taken.append(line)
            if (size := size + len(line)) > MAX_RECORD:
                raise record_too_long(number, "Check `escape`.")
        text = "".join(taken)
        fields: list[list[str]] = [[]]
        for escaped, stop, plain in self._tokens(text):
            if stop and len(fields) <= _MAX_FIELDS:
                fields.append([])
            else:
                fields[-1].append(escaped or plain)
        return CsvRecord(number, text, ["".join(field) or None for field in fields])

    def _goes_on(self, line: str) -> bool:
        bare = line.rstrip("\r\n")
        return (len(bare) - len(bare.rstrip(self._escape))) % 2 == 1


class _QuotedSplitter:
    """RFC 4180, and beyond it spaces around quotes, and quotes inside a bare field. An escape works within quotes."""

    def __init__(self, lines: Lines, delimiter: str, quoting: Quoting, width: int) -> None:
        self._lines = lines
        self._width = width
        self._quoting = quoting
        stop, quote, escape = map(re.escape, (delimiter, *quoting))
        spaces = f"(?:(?!{stop})[ \t])*+"
        bare = rf"[^{stop}\r\n]*+"
        # Tab-separated files are often written with no quoting, so `"Best" seller` is plain text there.
        remark = r'(?!"[^"\t]*+" *+[^"\t\r\n ])' if delimiter == "\t" and quoting == RFC_4180 else ""
        self._start = re.compile(f"{remark}{spaces}{quote}|({bare})").match
        plain, pair = f"[^{quote}{escape}]*+", quote * 2 + (f"|{escape}." if escape else "")
        self._closing = re.compile(f"({plain}(?:(?:{pair}){plain})*+){quote}", re.DOTALL)
        self._pairs = re.compile(f"{quote}({quote})|{escape}([{quote}{escape}])")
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
                while not (closing := self._closing.match(line, position)):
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
                fields.append(self._unescaped("".join([*value, closing[1]])))
                position = closing.end()
            if not (end := self._end(line, position)):
                return []
            if not end[1]:
                break
            position = end.end()
        return fields

    def _unescaped(self, value: str) -> str:
        quote, escape = self._quoting
        return self._pairs.sub(r"\1\2", value) if escape and escape in value else value.replace(quote * 2, quote)

    def _closes(self, line: str) -> bool:
        """Whether the quoted field that runs into this line ever ends properly: if so it is too long, not unclosed."""
        if not self._closing.match(line):
            line = self._lines.look_ahead(self._closing)
        closing = self._closing.match(line)
        return bool(closing and self._end(line, closing.end()))
