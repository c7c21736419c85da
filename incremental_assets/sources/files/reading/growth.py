"""Where to go on in a text file that starts with the bytes which were loaded before."""

from typing import NamedTuple

from incremental_assets.sources.files.reading.csv.records import records, records_in
from incremental_assets.sources.files.reading.csv.structure import Structure
from incremental_assets.sources.files.reading.encodings import TextFile
from incremental_assets.sources.files.reading.spans import Span, count_line_ends, split_lines


class LastLoad(NamedTuple):
    """The last load of a file."""

    size: int  # of the file then, in bytes
    first_line: int
    any_malformed: bool


class Resumption(NamedTuple):
    """Where the records start that are new, or that were cut short."""

    line: int
    after_false_row: bool = False  # the start of that record was loaded as a row of its own


def resume(file: TextFile, before: TextFile, *, loaded: LastLoad, structure: Structure | None) -> Resumption:
    """Find the first record that was not loaded whole.

    Args:
        file: The file as it is.
        before: The file as it was at its last load.
        loaded: That load.
        structure: The structure of a CSV file, and None for JSON.
    """
    next_line, unfinished = _end_of(before)
    if unfinished and unfinished == _line(file, next_line).rstrip("\r\n"):  # the line lacked only its end
        next_line += 1
        unfinished = ""
    if structure is None or not (unfinished or loaded.any_malformed):
        return Resumption(next_line)  # half of a JSON object was never a row
    if next_line <= structure.header_lines:
        return Resumption(1)

    # A quoted field may span lines, so records are followed from the last place where one is known to start.
    first = max(loaded.first_line, structure.header_lines + 1)
    for record in records(file, structure.dialect, Span(first), width=structure.width):
        if record.line > next_line:
            break
        lines = split_lines(record.text)
        if record.line + len(lines) > next_line:
            loaded_text = "".join(lines[: next_line - record.line]) + unfinished
            pieces = records_in(loaded_text, structure.dialect, width=structure.width)
            return Resumption(record.line, after_false_row=any(structure.fits(piece.fields) for piece in pieces))
    return Resumption(next_line)


def _end_of(file: TextFile) -> tuple[int, str]:
    """Return the number of the first line that has no end, and as much of that line as there is."""
    line = 1
    text = ""
    for block in file.blocks():
        line, text = block
    last_end = max(text.rfind("\n"), text.rfind("\r"))
    return line + count_line_ends(text), text[last_end + 1 :]


def _line(file: TextFile, number: int) -> str:
    return "".join(block.text for block in file.blocks(Span(number, number + 1)))
