"""Wholeness: whether a CSV file ends in the middle of a line, because its writer has not finished or has died.

Other formats show by themselves that they are cut short. In CSV, a last line without a line end is as much a sign of
that as of a writer that never ends its last line. So it counts only where the file before it did end in one.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from incremental_assets.core.errors import RefusedFile
from incremental_assets.declaration import Files
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.arrival import Arrival, Content
from incremental_assets.sources.files.landing.stores import Delivery

_LINE_ENDS = (b"\n", b"\r")
_CHARACTER_BYTES = 4  # the most that a line end takes, in UTF-32


@dataclass
class Endings:
    """How a run's files end."""

    ends_lines: bool  # the last CSV file that loads ends in a line end
    unended: list[Delivery] = field(default_factory=list)  # the files that do not, unlike the one before them
    truncated: list[tuple[Delivery, RefusedFile]] = field(default_factory=list)  # the snapshots of those that shrank


def find_endings(arrivals: Sequence[Arrival], settings: Files, *, ends_lines: bool, last_size: int) -> Endings:
    """Return how some files end. `ends_lines` and `last_size` are of the last file that was loaded."""
    endings = Endings(ends_lines)
    for arrival in sorted(arrivals, key=lambda arrival: (arrival.captured_at, paths.by_numbers(arrival.path))):
        content = arrival.content
        if not content.size or not is_plain(content.delivery, settings, formats=("csv",)):
            continue
        is_ended = _is_line_end_before(content, content.size)
        if endings.ends_lines and not is_ended:
            endings.unended.append(content.delivery)
            if settings.snapshot is True and content.size < last_size:
                endings.truncated.append((content.delivery, _truncation(content.path)))
                continue
        endings.ends_lines = is_ended
        last_size = content.size
    return endings


def is_plain(delivery: Delivery, settings: Files, *, formats: Sequence[str] = ("csv", "jsonl")) -> bool:
    """Return whether a file is uncompressed lines, of which the finished ones can be read while it is written."""
    if delivery.archive or paths.is_compressed(delivery.path):
        return False
    return paths.format_of(delivery.path, settings.format) in formats


def is_within_line(content: Content, offset: int) -> bool:
    """Return whether the bytes before an offset and after it belong to one line."""
    if _is_line_end_before(content, offset):
        return False
    return not _read(content, offset, _CHARACTER_BYTES).lstrip(b"\0").startswith(_LINE_ENDS)


def _is_line_end_before(content: Content, offset: int) -> bool:
    start = max(offset - _CHARACTER_BYTES, 0)
    return _read(content, start, offset - start).rstrip(b"\0").endswith(_LINE_ENDS)


def _read(content: Content, start: int, size: int) -> bytes:
    with suppress(OSError), content.local.open("rb") as file:  # a file that has vanished is refused when it is parsed
        file.seek(start)
        return file.read(size)
    return b""


def _truncation(path: str) -> RefusedFile:
    return RefusedFile(
        path,
        "it seems to be cut short: it is smaller than the snapshot before it, and unlike that one it ends without a "
        "line end. Deliver all of it, or if it is whole, end it with a line end.",
    )
