"""Files as snapshots: each on its own, or with `snapshot: folder` those of one folder together."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from posixpath import dirname

from incremental_assets.sources.files.landing.folder import Listing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.ledger import Entry
from incremental_assets.sources.files.parts import Arrival
from incremental_assets.sources.loads import Load, Snapshot


def of(entries: Iterable[Entry], by_folder: bool) -> list[Snapshot]:
    """The snapshots that some entries make up."""
    groups = defaultdict[str, list[Entry]](list)
    for entry in entries:
        groups[_folder_snapshot(entry) if by_folder else f"{entry.path}@{entry.revises or entry.batch_id}"].append(
            entry
        )
    snapshots = []
    for name, parts in groups.items():
        places = {_label(dirname(part.location)) if by_folder else part.location for part in parts}
        counts = [part.loaded_rows for part in parts if part.loaded_rows is not None]
        snapshots.append(
            Snapshot(
                name,
                aliases={name, name.rpartition("@")[0], *places},
                captured_at=min(part.captured_at for part in parts),
                parts=[Load(part.path, part.loaded_at) for part in parts],
                # Lines that were appended to a file, before it was declared a snapshot, are not the whole table.
                whole=not any(part.rejected_rows or (part.first_line and not by_folder) for part in parts),
                rows=sum(counts) if len(counts) == len(parts) else None,
            )
        )
    return snapshots


def unmarked(listing: Listing, pending: Iterable[Delivery], uses_markers: bool) -> set[str]:
    """The folders with pending files that wait for their `_SUCCESS`."""
    return {dirname(delivery.path) for delivery in pending} - listing.markers if uses_markers else set()


def settling(pending: Iterable[Delivery], settle: timedelta, now: datetime) -> dict[str, float]:
    """The folders that have had a file within `settle`, each with the seconds that are left of it."""
    left: dict[str, float] = {}
    for delivery in pending:
        if abs(now - delivery.modified) < settle:
            seconds = min(delivery.modified + settle - now, settle).total_seconds()
            left[dirname(delivery.path)] = max(seconds, left.get(dirname(delivery.path), 0))
    return left


def assemble(
    arrivals: Sequence[Arrival],
    entries: Sequence[Entry],
    in_place: Mapping[str, Sequence[Entry]],
    load_whole: Callable[[str], Arrival],
    batch_id: str,
    dated_by_path: bool,
) -> list[Arrival]:
    """Make each folder's new files late parts of its snapshot, or else a new one.

    `entries` are the ledger's, and `in_place` has the chains of the listed files that are as they were loaded.
    """
    by_folder = defaultdict[str, list[Arrival]](list)
    for arrival in arrivals:
        by_folder[dirname(arrival.content.path)].append(arrival)
    assembled = []
    for folder, new in by_folder.items():
        earlier = _latest(folder, entries)
        captured_at = min(arrival.parts[0].captured_at for arrival in new)
        absent = [e for e in earlier if dirname(e.location) != folder or e.location not in in_place]
        rewritten = {arrival.content.path for arrival in new} & {entry.location for entry in earlier}
        first = min((entry.captured_at for entry in earlier), default=None)
        if first and not rewritten and (not absent or (dated_by_path and captured_at == first)):
            name = _folder_snapshot(earlier[0])
            doubts = _doubts(folder, [entry.location for entry in absent if entry.location not in in_place])
            assembled += [_as_part(a, name, first, earlier[0].batch_id, doubts) for a in new]
        else:  # the folder has been written anew, so all that it holds now is the snapshot
            kept = [load_whole(location) for location in in_place if dirname(location) == folder]
            captured_at = max([captured_at, *(entry.captured_at for entry in earlier)])
            assembled += [_as_part(a, f"{_label(folder)}@{batch_id}", captured_at) for a in [*new, *kept]]
    return sorted(assembled, key=lambda arrival: arrival.content.path)


def _latest(folder: str, entries: Sequence[Entry]) -> list[Entry]:
    """The entries of the last snapshot that was loaded from a folder, or that has been moved there."""
    names = [_folder_snapshot(e) for e in entries if folder in (dirname(e.path), dirname(e.location))]
    return [entry for entry in entries if names and _folder_snapshot(entry) == names[-1]]


def _as_part(
    arrival: Arrival, name: str, captured_at: datetime, joins: str | None = None, warnings: Sequence[str] = ()
) -> Arrival:
    part = replace(arrival.parts[0], captured_at=captured_at, snapshot_name=name, joins=joins)
    return replace(arrival, parts=[part], warnings=warnings)


def _doubts(folder: str, removed: Collection[str]) -> list[str]:
    if not removed:
        return []
    return [
        f"New files have joined the snapshot {_label(folder)}, of which {len(removed)} earlier files have been "
        "removed. Their rows still count. If the new files replace them, deliver those again in a folder of their own."
    ]


def _folder_snapshot(entry: Entry) -> str:
    return entry.snapshot_name or f"{_label(dirname(entry.path))}@"


def _label(folder: str) -> str:
    return folder or "."
