"""Streams the records of JSON Lines and of JSON documents, holding one at a time."""

import re
import reprlib
from collections.abc import Iterator, Sequence
from json import JSONDecodeError
from typing import NamedTuple, TextIO

from incremental_assets.sources.files.reading.json.values import DECODER, Object, Value, as_text
from incremental_assets.sources.files.reading.limits import MAX_RECORD, MIB, Unreadable, record_too_long
from incremental_assets.sources.files.reading.lines import Lines

_SPACE = " \t\r\n\ufeff\x1a"  # files that were joined have a BOM in the middle
_SKIP_SPACE = re.compile(f"[{_SPACE}]*")


class JsonRecord(NamedTuple):
    line: int
    text: str
    value: Value
    error: str | None = None


def in_lines(lines: Lines, path: str | None) -> Iterator[JsonRecord]:
    """The records of JSON Lines. With a `path`, those at that place in each line."""
    if not path:
        return _lines(lines)
    keys = path.split(".")
    return (record for line in _lines(lines) for record in _within(line, line.value, keys))


def in_document(file: TextIO, path: str | None) -> Iterator[JsonRecord]:
    """The records of a document. With a `path`, those at that place in it."""
    return _Document(file).records(path.split(".") if path else [])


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


def _within(line: JsonRecord, value: Value, keys: Sequence[str]) -> Iterator[JsonRecord]:
    """The records under some keys of a value that is part of a line."""
    if isinstance(value, Object) and keys:
        if not (found := [item for key, item in value if key == keys[0]]):
            yield line._replace(value=None, error=_lacks(keys[0], [key for key, _ in value]))
        for item in found:
            yield from _within(line, item, keys[1:])
    elif isinstance(value, list) and not isinstance(value, Object):
        for item in value:
            own = JsonRecord(line.line, as_text(item) or "", item)
            yield from _within(own, item, keys) if keys else [own]
    else:
        yield line._replace(value=value)


def _lacks(key: str, others: Sequence[str]) -> str:
    return f"has no key {key!r}, which `records` names, but {reprlib.repr(others)}"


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

    def records(self, keys: Sequence[str]) -> Iterator[JsonRecord]:
        while self._peek():
            yield from self._within(keys)

    def _within(self, keys: Sequence[str]) -> Iterator[JsonRecord]:
        """The records under some keys of the next value. What wraps them is never held whole."""
        if self._take("["):
            for _ in self._items("]"):
                yield from self._within(keys) if keys else [self._record()]
        elif keys and self._take("{"):
            line, seen, others = self._line, list[str](), ""
            for _ in self._items("}"):
                key = self._record()
                if type(key.value) is not str or not self._take(":"):
                    raise self._invalid(self._line, "expecting a key and ':'")
                seen.append(key.value)
                if key.value == keys[0]:
                    yield from self._within(keys[1:])
                elif len(others := f"{others},{key.text}:{self._record().text}") > MAX_RECORD:
                    raise record_too_long(line, "Check that `records` names where the records are.")
            if keys[0] not in seen:
                yield JsonRecord(line, f"{{{others[1:]}}}", None, _lacks(keys[0], seen))
        else:
            yield self._record()

    def _items(self, end: str) -> Iterator[None]:
        """Stops before each item of an array or object, for the caller to take it."""
        while not self._take(end):
            yield
            if not self._take(",") and self._peek() != end:
                raise self._invalid(self._line, f"expecting ',' or '{end}'")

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
            raise record_too_long(self._line, "If it wraps the records, set `records` to where they are.")
        if more := self._file.read(min(max(held, MIB), MAX_RECORD + 1 - held)):
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)

    @staticmethod
    def _invalid(line: int, cause: str) -> Unreadable:
        return Unreadable(
            f"it is not valid JSON at line {line} ({cause}). "
            "Deliver it again, or set `format` to jsonl if it holds one record per line."
        )
