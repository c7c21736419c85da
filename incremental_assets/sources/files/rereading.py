"""A backfill's share: reading files again that were read under other settings, or whose rows Bronze has lost.

Each part of a file is read again on its own, with its capture time and in its old order, and withdraws the old entry.
So the versions of a key end in the order that they would have had, had the file been read this way at first.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from incremental_assets.sources.files.ledger import Entry, Seen
from incremental_assets.sources.files.parts import Part
from incremental_assets.sources.files.reading.spans import Span
from incremental_assets.sources.files.readings import CUT, Readings

CaptureTime = Callable[[Entry], datetime]  # of an entry, were it read now


def choose(chains: Mapping[str, Sequence[Entry]], is_due: Callable[[Entry], bool], captured: CaptureTime) -> list[str]:
    """The locations of the files to read again.

    Of two versions with one capture time, the one that was loaded later wins. So a file that is read again takes
    with it those that share a capture time with it and were loaded after it.
    """
    chosen = {location for location, chain in chains.items() if any(map(is_due, chain))}
    while chosen:
        first: dict[datetime, tuple[datetime, str]] = {}
        for entry in sorted((entry for location in chosen for entry in chains[location]), key=_load_order):
            first.setdefault(captured(entry), _load_order(entry))
        tied = {
            location
            for location in chains.keys() - chosen
            if any(first.get(captured(e), _load_order(e)) < _load_order(e) for e in chains[location])
        }
        if not tied:
            break
        chosen |= tied
    return sorted(chosen)


def parts(chain: Sequence[Entry], stop: int | None, captured: CaptureTime) -> list[Part]:
    """A part for each entry of a file. `stop` is the line at which what has been loaded ends, if more follows."""
    found, rows = [], 0
    for entry, end in zip(chain, [*(entry.first_line for entry in chain[1:]), stop], strict=True):
        found.append(Part(captured(entry), Span(entry.first_line or 1, end), rows, entry, entry.snapshot_name))
        rows += entry.loaded_rows or 0
    return found


def outranked(again: Sequence[Part], others: Iterable[Entry]) -> list[str]:
    """A warning if files that cannot be read again lose their place to some that are."""
    first: dict[datetime, datetime] = {}
    for part in again:
        if part.replaces:
            first[part.captured_at] = min(part.replaces.loaded_at, first.get(part.captured_at, part.replaces.loaded_at))
    lost = [entry.path for entry in others if first.get(entry.captured_at, entry.loaded_at) < entry.loaded_at]
    if not lost:
        return []
    return [
        f"What was loaded from {some(lost)} is no longer in the folder, and has the capture time of a file that was "
        "read again. Unless `order_by` decides, that file's rows now win. If they should not, deliver it again under a "
        "new name."
    ]


def accept(entries: Iterable[Entry], readings: Readings) -> list[Entry]:
    """Amendments that take the files as they were read."""
    return [replace(e, reading=readings.now({})) for e in entries if readings.outdated(e.path, e.reading)]


def warnings(loads: Iterable[Entry | Seen], readings: Readings) -> list[str]:
    """What stands until a backfill, or until the user accepts it."""
    reasons = [(load.path, why) for load in loads if (why := readings.outdated(load.path, load.reading))]
    remedy = (
        "A backfill of their capture times reads again those that are still in the folder. "
        "To keep the rows as they are, run with `confirm: true`."
    )
    found = []
    if edited := [(path, set(why) - {CUT}) for path, why in reasons if set(why) - {CUT}]:
        settings = ", ".join(f"`{name}`" for name in sorted(set().union(*(why for _, why in edited))))
        found.append(f"{settings} changed after these files were read: {some([path for path, _ in edited])}. {remedy}")
    if cut := [path for path, why in reasons if CUT in why]:
        found.append(
            f"A line that was still being written was loaded as a row, which Silver may hold, from: {some(cut)}. "
            f"Set `growing: true`, so that such a line waits. {remedy}"
        )
    return found


def some(paths: Sequence[str]) -> str:
    """The first few of some paths."""
    first, rest = list(dict.fromkeys(paths))[:3], len(set(paths)) - 3
    return ", ".join(first) + (f" and {rest} more" if rest > 0 else "")


def _load_order(entry: Entry) -> tuple[datetime, str]:
    return entry.loaded_at, entry.path
