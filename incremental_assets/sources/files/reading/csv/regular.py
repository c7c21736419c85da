"""Whether a delimited file is so regular that DuckDB reads it exactly as `records` does.

Even in strict mode DuckDB drops empty fields past the last column, joins `"a" "b"` and lets NUL through,
so its errors alone do not prove a file clean. One pass of a regular expression over the bytes does.
"""

import codecs
import re
from functools import lru_cache, partial
from pathlib import Path

from incremental_assets.sources.files.reading import sql
from incremental_assets.sources.files.reading.csv.records import BLANKS
from incremental_assets.sources.files.reading.limits import MIB

LONGEST_ROW = 2 * MIB
_CHUNK = 4 * MIB
_NEXT_WITH_LINE_BREAK = re.compile(rb'(?:[^"]*+"[^"\n]*+")*+[^"]*+(?:"([^"]*+)"|\Z)')


def is_regular(path: Path, size: int, delimiter: str, width: int, line_end: str) -> bool:
    """Whether every row is RFC 4180 with `width` fields and this line end, or is empty."""
    # Where one of its buffers starts at an empty CRLF row, DuckDB adds the LF to the next row's value.
    rows = partial(_rows, delimiter, width, line_end, empty_rows=line_end == "\n" or size <= sql.BUFFER)
    # RE2 is three times as fast, which repays importing it only on a large file.
    matches = _matches_in_re2 if size > _CHUNK else re.fullmatch

    def regular(chunk: bytes) -> bool:
        if matches(rows(line_breaks=False), chunk):
            return True
        return bool(matches(rows(), chunk)) and not _may_swallow_rows(chunk, delimiter.encode(), width)

    with path.open("rb") as file:
        if file.read(3) != codecs.BOM_UTF8:
            file.seek(0)
        while chunk := file.read(min(size, _CHUNK)) + file.readline(LONGEST_ROW):
            if not file.peek(1):
                return regular(_with_one_line_end(chunk, line_end.encode()))
            if regular(chunk):
                continue
            # The chunk may have ended at a line break inside quotes.
            extended, quotes = bytearray(chunk), chunk.count(b'"')
            while quotes % 2 and len(extended) < _CHUNK + LONGEST_ROW and (line := file.readline(LONGEST_ROW)):
                extended += line
                quotes += line.count(b'"')
            if not regular(bytes(extended)):
                return False
    return True


def _may_swallow_rows(chunk: bytes, delimiter: bytes, width: int) -> bool:
    """Whether a quoted field ends one row and starts another, as the text between two stray quotes does."""
    return width > 1 and any(
        field.partition(b"\n")[0].count(delimiter) + field.rpartition(b"\n")[2].count(delimiter) == width - 1
        for field in _NEXT_WITH_LINE_BREAK.findall(chunk)
    )


def _with_one_line_end(chunk: bytes, line_end: bytes) -> bytes:
    """A file may end without a line end, or with an empty row."""
    return chunk.removesuffix(line_end).removesuffix(line_end) + line_end


@lru_cache
def _rows(delimiter: str, width: int, line_end: str, *, empty_rows: bool, line_breaks: bool = True) -> bytes:
    stop = f"[{delimiter}]"
    blanks = BLANKS.replace(delimiter, "")
    special = rf'{delimiter}"\r\n\x00'
    text = r'[^"\x00]*+' if line_breaks else r'[^"\n\x00]*+'
    quoted = f'"{text}(?:""{text})*+"'
    field = f"(?:{quoted}|[^{special}]*+)"
    # A row of blanks is no record, but DuckDB would keep it. So some field must be more than blanks, or
    # else all must be empty.
    solid = f"(?:{quoted}|[{blanks}]*+[^{blanks}{special}][^{special}]*+)"
    rows = [f"{solid}(?:{stop}{field}){{{width - 1}}}"]
    if width > 1:
        rows.append(f"(?:{stop}{solid}?){{{width - 1}}}")
    if empty_rows:
        rows.append("")
    return f"(?:(?:{'|'.join(rows)}){line_end})*+".encode()


def _matches_in_re2(pattern: bytes, chunk: bytes) -> bool:
    from incremental_assets.sources.files.reading import arrays

    # RE2 never backtracks, so it neither has nor needs possessive quantifiers.
    anchored = "^" + pattern.decode().replace("*+", "*") + "$"
    return bool(arrays.matching(arrays.of([chunk]), anchored)[0])
