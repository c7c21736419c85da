"""Streams the records of JSON Lines and of JSON documents, from the place that the setting `records` names."""

import re
import reprlib
from collections.abc import Iterator, Sequence
from json import JSONDecodeError
from typing import TypeAlias

from incremental_assets.sources.files.reading.encodings import Block, TextFile
from incremental_assets.sources.files.reading.json import values
from incremental_assets.sources.files.reading.json.values import OBJECTS, Malformed, Value
from incremental_assets.sources.files.reading.limits import MAX_RECORD, MIB, Unreadable, record_too_long
from incremental_assets.sources.files.reading.rows import GROUP_RECORDS, RecordGroup, in_groups
from incremental_assets.sources.files.reading.spans import Span

_SPACE = " \t\r\n\ufeff\x1a"  # files that were joined have a BOM in the middle
_NOT_SPACE = re.compile(f"[^{_SPACE}]")

JsonRecord: TypeAlias = tuple[int, str, "Value | Malformed"]
"""A record's line, its text and its value."""


def document_records(file: TextFile, span: Span, *, path: str | None) -> Iterator[RecordGroup]:
    """Return the records in a span of a file of documents. With a `path`, they lie at that place in each."""
    return in_groups(_Document(file.blocks(span), span.first).records(path.split(".") if path else []))


def line_records(block: Block, *, path: str | None) -> Iterator[RecordGroup]:
    """Return the records in a block of JSON Lines. With a `path`, they lie at that place in each line."""
    groups = _decoded_lines(block)
    if not path:
        return groups
    lines = (line for group in groups for line in zip(*group, strict=True))
    return in_groups(record for line in lines for record in _under_keys(line, path.split(".")))


def line_blocks(file: TextFile, span: Span) -> Iterator[Block]:
    """Yield a span of a file in blocks, in which every line ends with LF."""
    for line, text in file.line_blocks(span):
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        yield Block(line, text if text.endswith("\n") else f"{text}\n")


def holds_lines(file: TextFile, *, declared_lines: bool) -> bool:
    """Return whether a file is JSON Lines, by how it starts: either extension is used for either form."""
    head = file.head(MIB // 16)
    first_line, _, rest = head.replace("\r", "\n").lstrip(_SPACE).partition("\n")
    first_line = first_line.rstrip(_SPACE)
    if rest.strip(_SPACE) and not isinstance(values.decode_exactly(first_line), Malformed):
        return declared_lines or first_line.startswith("{")
    opens_document = first_line == "{" or re.match(r"\[\s*(\{|]?$)", first_line)
    return declared_lines and not opens_document


def _decoded_lines(block: Block) -> Iterator[RecordGroup]:
    """Yield a record for each line. An empty line counts as null, which is an empty row."""
    lines = [line.strip(_SPACE) or "null" for line in block.text.removesuffix("\n").split("\n")]
    for start in range(0, len(lines), GROUP_RECORDS):
        texts = lines[start : start + GROUP_RECORDS]
        first_line = block.line + start
        yield RecordGroup(range(first_line, first_line + len(texts)), texts, values.decode_lines(texts))


def _under_keys(record: JsonRecord, keys: Sequence[str]) -> Iterator[JsonRecord]:
    """Yield the records under some keys of a value that is part of a line. An item of a list has its own text."""
    line, text, value = record
    if keys and isinstance(value, OBJECTS):
        found = [item for key, item in value.items() if key == keys[0]]
        if not found:
            yield line, text, _lacks(keys[0], [key for key, _ in value.items()])
        for item in found:
            yield from _under_keys((line, text, item), keys[1:])
    elif isinstance(value, list):
        for item, item_text in zip(value, values.as_texts(value, sort_keys=False), strict=True):
            own = (line, item_text or "", item)
            if keys:
                yield from _under_keys(own, keys)
            else:
                yield own
    else:
        yield record


def _lacks(key: str, others: Sequence[str]) -> Malformed:
    return Malformed(f"has no key {key!r}, which `records` names, but {reprlib.repr(others)}")


class _Document:
    """Arrays of records, or records one after another. A syntax error refuses the file: no next record can be found.

    The standard library decodes each record, and this class only steps over the brackets and keys around them.
    msgspec would hold the whole document in memory. ijson respells numbers (0.0000001 as 1E-7). Both refuse a whole
    file for one NaN or raw tab, and give no line numbers.
    """

    def __init__(self, blocks: Iterator[Block], first_line: int) -> None:
        self._blocks = blocks
        self._buffer = ""
        self._position = 0
        self._line = first_line

    def records(self, keys: Sequence[str]) -> Iterator[JsonRecord]:
        """Yield the records under some keys of each value in the file."""
        while self._peek():
            yield from self._under_keys(keys)

    def _under_keys(self, keys: Sequence[str]) -> Iterator[JsonRecord]:
        """Yield the records under some keys of the next value. What wraps them is never held whole."""
        if self._take("["):
            for _ in self._items("]"):
                if keys:
                    yield from self._under_keys(keys)
                else:
                    yield self._record()
        elif keys and self._take("{"):
            yield from self._in_object(keys)
        else:
            yield self._record()

    def _in_object(self, keys: Sequence[str]) -> Iterator[JsonRecord]:
        """Yield the records under some keys of the object that has just been opened."""
        line = self._line
        seen = []
        other_members = ""
        for _ in self._items("}"):
            _, key_text, key = self._record()
            if not isinstance(key, str) or not self._take(":"):
                raise _invalid(self._line, "expecting a key and ':'")
            seen.append(key)
            if key == keys[0]:
                yield from self._under_keys(keys[1:])
                continue
            _, value_text, _ = self._record()
            other_members += f",{key_text}:{value_text}"
            if len(other_members) > MAX_RECORD:
                raise record_too_long(line, "Check that `records` names where the records are.")
        if keys[0] not in seen:
            yield line, "{" + other_members.removeprefix(",") + "}", _lacks(keys[0], seen)

    def _items(self, end: str) -> Iterator[None]:
        """Stop before each item of an array or object, for the caller to take it."""
        while not self._take(end):
            yield
            if not self._take(",") and self._peek() != end:
                raise _invalid(self._line, f"expecting ',' or '{end}'")

    def _record(self) -> JsonRecord:
        """Decode the next value, reading on for as long as it may be cut short."""
        self._peek()
        while True:
            try:
                value, end = values.EXACT_DECODER.raw_decode(self._buffer, self._position)
            except JSONDecodeError as error:
                # An error near the buffer's end, or a string left open, may only mean that more follows.
                maybe_cut = error.pos > len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                if maybe_cut and self._read_on():
                    continue
                line = self._line + self._buffer.count("\n", self._position, error.pos)
                raise _invalid(line, values.cause_of(error)) from None
            self._check_length(end - self._position)
            # A number that ends near the buffer's end may go on beyond it.
            if end < len(self._buffer) - 2 or not self._read_on():
                line = self._line
                return line, self._advance(end), value

    def _peek(self) -> str:
        """Step over any space, and return the next character, or "" at the end."""
        while True:
            found = _NOT_SPACE.search(self._buffer, self._position)
            if found:
                if found.start() > self._position:
                    self._advance(found.start())
                return found[0]
            self._advance(len(self._buffer))
            if not self._read_on():
                return ""

    def _take(self, character: str) -> bool:
        """Step over a character if it comes next, and return whether it did."""
        if self._peek() != character:
            return False
        self._position += 1
        return True

    def _advance(self, end: int) -> str:
        text = self._buffer[self._position : end]
        self._position = end
        self._line += text.count("\n")
        return text

    def _read_on(self) -> bool:
        """Add to the buffer, and return False at the end. It doubles, so a long record is decoded only a few times."""
        held = len(self._buffer) - self._position
        self._check_length(held)
        more = ""
        for block in self._blocks:
            more += block.text
            if len(more) >= held:
                break
        if not more:
            return False
        self._buffer = self._buffer[self._position :] + more
        self._position = 0
        return True

    def _check_length(self, length: int) -> None:
        if length > MAX_RECORD:
            raise record_too_long(self._line, "If it wraps the records, set `records` to where they are.")


def _invalid(line: int, cause: str) -> Unreadable:
    return Unreadable(
        f"it is not valid JSON at line {line} ({cause}). "
        "Deliver it again, or set `format` to jsonl if it holds one record per line."
    )
