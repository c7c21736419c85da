"""A file's bytes as text, in blocks. Python's `open` decodes them by the setting `encoding`, and nothing is guessed."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

from incremental_assets.sources.files.reading.limits import MAX_RECORD, MIB, Unreadable, record_too_long
from incremental_assets.sources.files.reading.spans import WHOLE, Span, count_line_ends, split_lines

ANY = "any"
"""Stands for the encoding of a file that no edit of `encoding` would read differently."""

# Blocks start small and grow, since finding a header takes only the first.
FIRST_BLOCK = MIB // 64
LARGEST_BLOCK = MIB

_NUL_IN_FIRST_LINE = re.compile(r"[^\r\n]{0,200}\0")


class NotText(Unreadable):
    """A file is not text in the encoding that it was read in."""


class Block(NamedTuple):
    """A stretch of a file's text."""

    line: int  # in which it starts
    text: str


class TextFile:
    """An uncompressed text file, which can be read any number of times. A byte order mark is no part of its text.

    Reading raises UnicodeError for bytes that do not decode, unless `errors` is `ignore`.
    """

    def __init__(self, path: Path, encoding: str | None, errors: str = "strict") -> None:
        self._path = path
        self._encoding = encoding or "utf-8"
        self._errors = errors
        self._only_ascii = True

    @property
    def found_encoding(self) -> str:
        """The encoding, or ANY if all that has been read is plain ASCII."""
        if self._only_ascii and "a".encode(self._encoding) == b"a":
            return ANY
        return self._encoding

    def head(self, size: int) -> str:
        """Return the first characters. Refuses a file whose first line holds NUL, as UTF-16 and binary files do."""
        with self._open() as file:
            head = file.read(size)
        if _NUL_IN_FIRST_LINE.match(head):
            raise self._not_text(f"its first line holds NUL, so it is not {self._encoding} text.")
        return head

    def blocks(self, span: Span = WHOLE) -> Iterator[Block]:
        """Yield the text of a span. A block ends where a line does, unless that line is longer than MAX_RECORD."""
        line = 1
        size = FIRST_BLOCK
        with self._open() as file:
            while span.stop is None or line < span.stop:
                text = file.read(size) + file.readline(MAX_RECORD + 1)
                if not text:
                    return
                if not text.isascii():
                    self._only_ascii = False
                next_line = line + count_line_ends(text)
                if next_line >= span.first:
                    block = _clipped(Block(line, text), next_line, span)
                    if block.text:
                        yield block
                line = next_line
                size = min(2 * size, LARGEST_BLOCK)

    def line_blocks(self, span: Span = WHOLE) -> Iterator[Block]:
        """Yield the text of a span in blocks of whole lines. Refuses a file with a line that is too long."""
        for block in self.blocks(span):
            if len(block.text) > MAX_RECORD:
                bare = block.text.rstrip("\r\n")
                last_start = max(bare.rfind("\n"), bare.rfind("\r")) + 1
                if len(block.text) - last_start > MAX_RECORD:
                    line = block.line + count_line_ends(bare)
                    raise record_too_long(line, "Check `format` and the file's line ends.")
            yield block

    def undecodable(self) -> NotText:
        """Return the refusal for a file whose reading has raised UnicodeError, with the line that is at fault."""
        line = 1
        with self._path.open("rb") as file, suppress(UnicodeError):
            for text in codecs.iterdecode(iter(partial(file.readline, MIB), b""), self._encoding):
                line += text.count("\n")
        return self._not_text(f"line {line} is not valid {self._encoding}.")

    def _not_text(self, cause: str) -> NotText:
        return NotText(
            f"{cause} Set `encoding` to the file's, such as cp1252, cp932 or utf-16, or correct the line. "
            "If it is a workbook or is compressed, give it the extension that says so."
        )

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        with self._path.open(encoding=self._encoding, errors=self._errors, newline="") as file:
            if file.read(1) == "\ufeff":
                self._only_ascii = False
            else:
                file.seek(0)
            yield file


def _clipped(block: Block, next_line: int, span: Span) -> Block:
    """Return the part of a block that lies within a span. The text after the block starts in `next_line`."""
    if span.first <= block.line and (span.stop is None or next_line < span.stop):
        return block
    first = max(block.line, span.first)
    lines = split_lines(block.text)
    if span.stop is not None:
        lines = lines[: span.stop - block.line]
    return Block(first, "".join(lines[first - block.line :]))
