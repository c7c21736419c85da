"""Where to go on in a text file that starts with the bytes which were loaded before."""

from io import StringIO
from pathlib import Path
from typing import NamedTuple

from incremental_assets.sources.files.reading import spans
from incremental_assets.sources.files.reading.csv.records import records
from incremental_assets.sources.files.reading.csv.structure import Structure
from incremental_assets.sources.files.reading.lines import Lines, open_text
from incremental_assets.sources.files.reading.spans import Span


class LastLoad(NamedTuple):
    """The last load of a file."""

    size: int  # of the file then, in bytes
    first_line: int
    any_malformed: bool


class Resumption(NamedTuple):
    """Where the records start that are new, or that were cut short."""

    line: int
    after_false_row: bool = False  # the start of that record was loaded as a row of its own


def resume(text: Path, loaded: LastLoad, structure: Structure | None, scratch: Path) -> Resumption:
    """Find the first record that was not loaded whole. `text` is UTF-8, and `structure` is None for JSON."""
    lines, unfinished = spans.count_lines(text, loaded.size)
    with text.open("rb") as file:
        file.seek(loaded.size)
        if unfinished and file.read(1) in b"\r\n":  # the line lacked only its end
            lines, unfinished = lines + 1, b""
    if structure is None or not (unfinished or loaded.any_malformed):
        return Resumption(lines + 1)  # half of a JSON object was never a row
    if lines < structure.header_lines:
        return Resumption(1)

    # A quoted field may span lines, so records are followed from the last place where one is known to start.
    first = max(loaded.first_line, structure.header_lines + 1)
    with open_text(spans.excerpt(text, 0, Span(first), scratch)) as file:
        for record in records(Lines(file), structure.delimiter, structure.quoting, width=structure.width):
            line = first + record.line - 1
            if line + len(record.text.encode().splitlines()) - 1 > lines:
                if line > lines + 1:
                    break
                start = "".join(StringIO(record.text, newline="").readlines()[: lines + 1 - line])
                seen = StringIO(start + unfinished.decode(errors="ignore"), newline="")
                pieces = records(Lines(seen), structure.delimiter, structure.quoting, width=structure.width)
                return Resumption(line, any(structure.fits(piece.fields) for piece in pieces))
    return Resumption(lines + 1)
