"""Streams the records of JSON Lines and of JSON documents, holding one at a time."""

import re
from collections.abc import Iterator
from json import JSONDecodeError
from typing import NamedTuple, TextIO

from incremental_assets.sources.files.reading.json.values import DECODER, Value
from incremental_assets.sources.files.reading.limits import MAX_RECORD, MIB, Unreadable, record_too_long
from incremental_assets.sources.files.reading.lines import Lines

_SPACE = " \t\r\n\ufeff\x1a"  # files that were joined have a BOM in the middle
_SKIP_SPACE = re.compile(f"[{_SPACE}]*")


class JsonRecord(NamedTuple):
    line: int
    text: str
    value: Value
    error: str | None = None


def records(file: TextIO, *, by_line: bool) -> Iterator[JsonRecord]:
    """The records of JSON Lines, or else of a document."""
    return _lines(Lines(file)) if by_line else _Document(file).records()


def holds_lines(file: TextIO, *, declared_lines: bool) -> bool:
    """Whether a file is JSON Lines, by what it holds: either extension is used for either form."""
    first, _, rest = re.sub("\r\n?", "\n", file.read(MIB // 16)).lstrip(_SPACE).partition("\n")
    first, more = first.rstrip(_SPACE), bool(rest.strip(_SPACE))
    if more and _line(1, first).error is None:
        return declared_lines or first.startswith("{")
    return declared_lines and first != "{" and not re.match(r"\[\s*(\{|]?$)", first)


def _lines(lines: Lines) -> Iterator[JsonRecord]:
    for line in lines:
        if text := line.strip(_SPACE):
            yield _line(lines.number, text)


def _line(number: int, text: str) -> JsonRecord:
    try:
        return JsonRecord(number, text, DECODER.decode(text))
    except JSONDecodeError as error:
        return JsonRecord(number, text, None, f"is not valid JSON ({_cause(error)} at character {error.pos + 1})")


def _cause(error: JSONDecodeError) -> str:
    return error.msg.removesuffix(" at").lower()


class _Document:
    """Arrays of records, or records one after another. A syntax error refuses the file: no next record can be found."""

    # Not ijson: it respells numbers (0.0000001 as 1E-7), refuses NaN and raw tabs, and gives no line numbers.

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._buffer = ""
        self._position = 0
        self._line = 1

    def records(self) -> Iterator[JsonRecord]:
        while self._peek():
            if not self._take("["):
                yield self._record()
                continue
            while not self._take("]"):
                yield self._record()
                if not self._take(",") and self._peek() != "]":
                    raise self._invalid(self._line, "expecting ',' or ']'")

    def _record(self) -> JsonRecord:
        self._peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._position)
            except JSONDecodeError as error:
                # An error near the buffer's end, or a string left open, may only mean that more follows.
                cut = error.pos > len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                if not (cut and self._fill()):
                    line = self._line + self._buffer.count("\n", self._position, error.pos)
                    raise self._invalid(line, _cause(error)) from None
            else:
                # A number that ends near the buffer's end may go on beyond it.
                if end < len(self._buffer) - 2 or not self._fill():
                    return JsonRecord(self._line, self._advance(end), value)

    def _peek(self) -> str:
        """The next character after any space, or "" at the end."""
        while True:
            space = _SKIP_SPACE.match(self._buffer, self._position)
            assert space
            self._advance(space.end())
            if self._position < len(self._buffer) or not self._fill():
                return self._buffer[self._position : self._position + 1]

    def _take(self, character: str) -> bool:
        found = self._peek() == character
        self._position += found
        return found

    def _advance(self, end: int) -> str:
        text, self._position = self._buffer[self._position : end], end
        self._line += text.count("\n")
        return text

    def _fill(self) -> bool:
        """Read on, doubling what is held so that a long record is parsed only a few times."""
        held = len(self._buffer) - self._position
        if held > MAX_RECORD:
            raise record_too_long(self._line, "Deliver the records as one array, or one per line.")
        if more := self._file.read(min(max(held, MIB), MAX_RECORD + 1 - held)):
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)

    @staticmethod
    def _invalid(line: int, cause: str) -> Unreadable:
        return Unreadable(
            f"it is not valid JSON at line {line} ({cause}). "
            "Deliver it again, or set `format` to jsonl if it holds one record per line."
        )
