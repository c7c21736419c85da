"""Some of a text file's lines, so that a file which has grown need not be parsed whole.

Lines are found by counting line ends in bytes, which is about as fast as hashing them.
"""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from incremental_assets.core.temporary import new_file
from incremental_assets.sources.files.reading.limits import MIB
from incremental_assets.sources.files.reading.parsed import LINE, Parsed

_WIDE = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Span(NamedTuple):
    """The lines from `first` to just before `stop`, counted from 1. It starts and ends between two records."""

    first: int = 1
    stop: int | None = None


WHOLE = Span()


def excerpt(text: Path, header_lines: int, span: Span, scratch: Path) -> Path:
    """A UTF-8 file of just the header and a span."""
    if span == WHOLE:
        return text
    start, stop = _offset(text, max(span.first, header_lines + 1)), _offset(text, span.stop) if span.stop else None
    return copy_bytes(text, scratch, (0, _offset(text, header_lines + 1)), (start, stop))


def with_lines_of_the_file(parsed: Parsed, header_lines: int, span: Span) -> Parsed:
    """An excerpt's malformed rows, under the line numbers that they have in the whole file."""
    skipped = max(span.first - header_lines - 1, 0)
    if not (parsed.malformed and skipped):
        return parsed
    return replace(parsed, malformed=f"SELECT * REPLACE ({LINE} + {skipped} AS {LINE}) FROM ({parsed.malformed})")


def copy_bytes(path: Path, scratch: Path, *ranges: tuple[int, int | None]) -> Path:
    """A new file of some ranges of a file's bytes."""
    copy = new_file(scratch)
    with path.open("rb") as source, copy.open("wb") as target:
        for start, stop in ranges:
            source.seek(start)
            target.writelines(_chunks(source, stop))
    return copy


def count_lines(text: Path, size: int) -> tuple[int, bytes]:
    """How many lines end within a UTF-8 file's first bytes, and the start of the line that does not."""
    lines, last = 0, b""
    with text.open("rb") as file:
        for chunk in _chunks(file, size):
            lines, last = lines + _line_ends(chunk), chunk
    return lines, last[max(last.rfind(b"\n"), last.rfind(b"\r")) + 1 :]


def finished_size(path: Path) -> int:
    """The bytes of an uncompressed text file up to the end of its last finished line, in any encoding."""
    with path.open("rb") as file:
        head, end = file.read(4), path.stat().st_size
        encoding = next((name for bom, name in _WIDE.items() if head.startswith(bom)), "ascii")
        line_ends = [character.encode(encoding) for character in "\n\r"]
        width = len(line_ends[0])
        for stop in range(end - end % width, 0, -MIB):
            file.seek(start := max(stop - MIB, 0))
            chunk = file.read(stop - start)
            for at in range(len(chunk), 0, -width):
                if chunk[at - width : at] in line_ends:
                    return start + at
    return 0


def _offset(text: Path, line: int) -> int:
    """Where a line starts, or the file's size if it has fewer."""
    offset, left = 0, line - 1
    with text.open("rb") as file:
        for chunk in _chunks(file, None):
            if (ends := _line_ends(chunk)) >= left:
                return offset + sum(map(len, chunk.splitlines(keepends=True)[:left]))
            offset, left = offset + len(chunk), left - ends
    return offset


def _chunks(file: BinaryIO, stop: int | None) -> Iterator[bytes]:
    """The bytes up to `stop`, in pieces that end where a line does."""
    position = file.tell()
    while (stop is None or position < stop) and (chunk := file.read(MIB) + file.readline()):
        yield chunk if stop is None else chunk[: stop - position]
        position += len(chunk)


def _line_ends(chunk: bytes) -> int:
    return chunk.count(b"\n") + (chunk.count(b"\r") - chunk.count(b"\r\n") if b"\r" in chunk else 0)
