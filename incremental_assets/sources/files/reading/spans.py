"""Parts of a text file, so that a file which has grown need not be parsed whole. A line ends in LF, CRLF or CR."""

from io import StringIO
from pathlib import Path
from typing import NamedTuple

from incremental_assets.core.temporary import new_file
from incremental_assets.sources.files.reading.limits import MIB

_OTHER_LINE_BOUNDARIES = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # at which `str.splitlines` also splits


class Span(NamedTuple):
    """The lines from `first` to just before `stop`, counted from 1. It starts and ends between two records."""

    first: int = 1
    stop: int | None = None


WHOLE = Span()


def split_lines(text: str) -> list[str]:
    """Return a text's lines with their ends."""
    if not any(sign in text for sign in _OTHER_LINE_BOUNDARIES):
        return text.splitlines(keepends=True)  # which is twice as fast
    return StringIO(text, newline="").readlines()


def count_line_ends(text: str) -> int:
    """Return the number of lines that end within a text."""
    if "\r" not in text:
        return text.count("\n")
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def copy_bytes(path: Path, scratch: Path, byte_range: tuple[int, int]) -> Path:
    """Return a new file that holds a file's bytes from one offset to just before another."""
    start, stop = byte_range
    copy = new_file(scratch)
    with path.open("rb") as source, copy.open("wb") as target:
        source.seek(start)
        while chunk := source.read(min(MIB, stop - source.tell())):
            target.write(chunk)
    return copy


def finished_size(path: Path, encoding: str | None = None) -> int:
    """Return the number of bytes in an uncompressed text file up to the end of its last finished line."""
    size = path.stat().st_size
    with path.open("rb") as file:
        line_ends = _encoded_line_ends(encoding or "utf-8", file.read(4))
        width = len(line_ends[0])
        for stop in range(size - size % width, 0, -MIB):
            start = max(stop - MIB, 0)
            file.seek(start)
            chunk = file.read(stop - start)
            for end in range(len(chunk), 0, -width):
                if chunk[end - width : end] in line_ends:
                    return start + end
    return 0


def _encoded_line_ends(encoding: str, head: bytes) -> list[bytes]:
    """Return LF and CR as they are in a file that starts with `head`."""
    mark = "".encode(encoding)
    line_ends = [end.encode(encoding).removeprefix(mark) for end in "\n\r"]
    if mark and head.startswith(mark[::-1]):  # the file's byte order is not this machine's
        return [end[::-1] for end in line_ends]
    return line_ends
