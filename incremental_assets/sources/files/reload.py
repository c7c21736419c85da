"""Reading files again, in a backfill: those that were read under other settings, or whose rows Bronze has lost.

The manifest keeps the settings by which each file was read, so an edit is noticed for the files that it matters to.
Each part of a file is read again on its own, with its capture time and in its old order, and withdraws the old entry.
So the versions of a key end in the order that they would have had, had the file been read this way at first.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from incremental_assets.bronze.manifest import Entry, Summary
from incremental_assets.declaration import Files
from incremental_assets.declaration.files import PARSING
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.arrival import Part
from incremental_assets.sources.files.reading.encodings import ANY
from incremental_assets.sources.files.reading.spans import Span
from incremental_assets.state.notices import Notice

CaptureTime = Callable[[Entry], datetime]  # of an entry, were it read now

# The settings of `files` that decide what becomes of a file, and the formats that each applies to.
SETTINGS = dict.fromkeys(("format", "captured_at", "partitions"), tuple(paths.FORMATS.values())) | PARSING
_DEFAULTS: dict[str, object] = {"encoding": "utf-8", "binary_as": "hex", "quote": '"', "escape": '"'}
_CUT = "cut"  # among the reasons for reading a file again: a record that was cut short was loaded as a row


class Readings:
    """Writes and judges the manifest's `reading`, which is JSON. `decimal_comma` is that of `Needs`."""

    def __init__(self, settings: Files, *, decimal_comma: bool) -> None:
        self._declared = settings.model_dump(mode="json", include=set(SETTINGS), exclude_defaults=True)
        self._decimal_comma = decimal_comma
        self._cached_reasons = cache(self._reasons)  # most of a folder's files were read alike

    def present(self, found: Mapping[str, object]) -> str:
        """Return the reading of a file that is read in this run. `found` is that of `Parsed`."""
        return json.dumps({"declared": self._declared, "found": found, "numbers": self._decimal_comma})

    def assumed(self) -> str:
        """Return the reading of an entry that has none: as it is declared, but with no numbers marked."""
        return json.dumps({"declared": self._declared, "found": {}, "numbers": False})

    def cut_short(self, reading: str | None) -> str:
        """Return a reading, once it is known to have taken the start of a record for a row."""
        return json.dumps(self._parse(reading) | {_CUT: True})

    def keeps_capture_time(self, reading: str | None) -> bool:
        """Return whether a file's capture time was found as it would be in this run."""
        return bool(self._parse(reading)["declared"].get("captured_at") == self._declared.get("captured_at"))

    def outdated(self, path: str, reading: str | None) -> tuple[str, ...]:
        """Return the reasons why this run would read a file otherwise: names of settings, or that it was cut short."""
        return self._cached_reasons(paths.extension(path), bool(paths.partitions(path)), reading)

    def _parse(self, reading: str | None) -> Any:
        return json.loads(reading or self.assumed())

    def _reasons(self, extension: str, partitioned: bool, reading: str | None) -> tuple[str, ...]:
        then = self._parse(reading)
        defaults = _DEFAULTS | {"format": paths.FORMATS.get(extension)}
        before = defaults | then["declared"]
        now = defaults | self._declared

        def matters(name: str) -> bool:
            if before.get(name) == now.get(name) or (name == "partitions" and not partitioned):
                return False
            found = then["found"].get(name)
            declares_what_was_found = found == ANY or (name in now and now[name] == found)
            return not declares_what_was_found

        reasons = [name for name, formats in SETTINGS.items() if before["format"] in formats and matters(name)]
        if self._decimal_comma and not then["numbers"] and before["format"] != "csv":
            reasons.append("decimal_separator")
        if then.get(_CUT):
            reasons.append(_CUT)
        return tuple(reasons)


def choose(chains: Mapping[str, Sequence[Entry]], is_due: Callable[[Entry], bool], captured: CaptureTime) -> list[str]:
    """Return the locations of the files to read again.

    Of two versions with one capture time, the one that was loaded later wins. So a file that is read again takes
    with it those that share a capture time with it and were loaded after it.
    """
    chosen = {location for location, chain in chains.items() if any(map(is_due, chain))}
    while chosen:
        first: dict[datetime, tuple[datetime, str]] = {}  # by capture time, the earliest load that is chosen
        for entry in sorted((entry for location in chosen for entry in chains[location]), key=_load_order):
            first.setdefault(captured(entry), _load_order(entry))
        tied = {
            location
            for location in chains.keys() - chosen
            for entry in chains[location]
            if first.get(captured(entry), _load_order(entry)) < _load_order(entry)
        }
        if not tied:
            break
        chosen |= tied
    return sorted(chosen)


def parts(chain: Sequence[Entry], stop: int | None, captured: CaptureTime) -> list[Part]:
    """Return a part for each entry of a file. `stop` is the line at which its loaded lines end, if more follow."""
    ends = [*(entry.first_line for entry in chain[1:]), stop]
    found = []
    rows_before = 0
    for entry, end in zip(chain, ends, strict=True):
        part = Part(
            captured_at=captured(entry),
            span=Span(entry.first_line or 1, end),
            rows_before=rows_before,
            replaces=entry,
            snapshot_name=entry.snapshot_name,
        )
        found.append(part)
        rows_before += entry.loaded_rows or 0
    return found


def outranked(again: Iterable[Part], others: Iterable[Entry]) -> list[str]:
    """Return a warning if files that cannot be read again lose their place to some that are."""
    first: dict[datetime, datetime] = {}  # by capture time, the earliest load that is read again
    for part in again:
        if part.replaces:
            loaded_at = part.replaces.loaded_at
            first[part.captured_at] = min(loaded_at, first.get(part.captured_at, loaded_at))
    lost = [entry.path for entry in others if first.get(entry.captured_at, entry.loaded_at) < entry.loaded_at]
    if not lost:
        return []
    return [
        f"What was loaded from {paths.some(lost)} is no longer in the folder, and has the capture time of a file that "
        "was read again. Unless `order_by` decides, that file's rows now win. If they should not, deliver it again "
        "under a new name."
    ]


def accept(entries: Iterable[Entry], readings: Readings) -> list[Entry]:
    """Return the amendments that take outdated files as they were read."""
    outdated = [entry for entry in entries if readings.outdated(entry.path, entry.reading)]
    return [replace(entry, reading=readings.present({})) for entry in outdated]


def notices(loads: Iterable[Entry | Summary], readings: Readings) -> list[Notice]:
    """Return what stands until a backfill has read the outdated files again, or until the user accepts them."""
    edited_files = []
    cut_files = []
    settings: set[str] = set()
    for load in loads:
        reasons = set(readings.outdated(load.path, load.reading))
        if _CUT in reasons:
            cut_files.append(load.path)
        if reasons - {_CUT}:
            edited_files.append(load.path)
            settings |= reasons - {_CUT}
    remedy = (
        "A backfill of their capture times reads again those that are still in the folder. "
        "To keep the rows as they are, run with `confirm: true`."
    )
    messages = {}
    if edited_files:
        named = ", ".join(f"`{name}`" for name in sorted(settings))
        messages["reading_edited"] = f"{named} changed after these files were read: {paths.some(edited_files)}."
    if cut_files:
        messages["line_cut"] = (
            "A line that was still being written was loaded as a row, which Silver may hold, from: "
            f"{paths.some(cut_files)}. Set `growing: true`, so that such a line waits."
        )
    return [
        Notice(code=code, message=f"{message} {remedy}", cleared_by=("reload", "confirm"))
        for code, message in messages.items()
    ]


def _load_order(entry: Entry) -> tuple[datetime, str]:
    return entry.loaded_at, entry.path
