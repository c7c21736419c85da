"""`snapshot: folder`: when a folder's files are complete, and which snapshot they are parts of."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from posixpath import dirname

from incremental_assets.bronze.manifest import Entry
from incremental_assets.core.errors import RefusedFile
from incremental_assets.sources.deliveries import folder_label, folder_snapshot
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.arrival import Arrival, Arrivals
from incremental_assets.sources.files.landing.stores import Delivery


def settling(pending: Iterable[Delivery], settle: timedelta, now: datetime) -> dict[str, float]:
    """Return the folders that have had a file within `settle`, each with the seconds that are left of it."""
    left: dict[str, float] = {}
    for delivery in pending:
        if abs(now - delivery.modified) < settle:
            folder = dirname(delivery.path)
            seconds = min(delivery.modified + settle - now, settle).total_seconds()
            left[folder] = max(seconds, left.get(folder, 0))
    return left


def assemble(
    arrivals: Arrivals,
    *,
    entries: Sequence[Entry],
    in_place: Mapping[str, Sequence[Entry]],
    load_whole: Callable[[str], Arrival],
    batch_id: str,
    dated_by_path: bool,
    marked_at: Mapping[str, datetime],
) -> None:
    """Make each folder's new files late parts of its snapshot, or else a new one.

    `entries` are the manifest's, and `in_place` has the chains of the listed files that are as they were loaded.
    `marked_at` has the time of each folder's `_SUCCESS`.
    """
    by_folder = defaultdict(list)
    for arrival in arrivals.to_load:
        by_folder[dirname(arrival.path)].append(arrival)
    assembled = []
    for folder, new in by_folder.items():
        earlier = _latest_snapshot(folder, entries)
        captured_at = min(arrival.parts[0].captured_at for arrival in new)
        absent = [entry for entry in earlier if dirname(entry.location) != folder or entry.location not in in_place]
        rewritten = {arrival.path for arrival in new} & {entry.location for entry in earlier}
        first_captured = min((entry.captured_at for entry in earlier), default=None)
        is_same_capture = dated_by_path and captured_at == first_captured
        is_marked = folder in marked_at and all(each.content.delivery.modified <= marked_at[folder] for each in new)
        removed = [entry.location for entry in absent if entry.location not in in_place]
        continues = not absent or (is_same_capture and not (removed and is_marked))
        if first_captured and continues and not rewritten:
            if removed:
                arrivals.refusals += [(each.content.delivery, _refusal(each.path, removed)) for each in new]
                continue
            for arrival in new:
                part = replace(
                    arrival.parts[0],
                    captured_at=first_captured,
                    snapshot_name=folder_snapshot(earlier[0]),
                    joins=earlier[0].batch_id,
                )
                assembled.append(replace(arrival, parts=[part]))
        else:  # the folder has been written anew, so all that it holds is the snapshot
            kept = [load_whole(location) for location in in_place if dirname(location) == folder]
            captured_at = max([captured_at, *(entry.captured_at for entry in earlier)])
            name = f"{folder_label(folder)}@{batch_id}"
            for arrival in [*new, *kept]:
                part = replace(arrival.parts[0], captured_at=captured_at, snapshot_name=name)
                assembled.append(replace(arrival, parts=[part]))
    arrivals.to_load = sorted(assembled, key=lambda arrival: arrival.path)


def refuse_partial(arrivals: Arrivals, *, unread: Iterable[str]) -> None:
    """Refuse the snapshots whose folders have an `unread` file that may be a part. Its keys would be deleted."""
    by_folder = {dirname(path): path for path in unread}
    refusals = []
    for arrival in arrivals.to_load:
        other = by_folder.get(dirname(arrival.path))
        if other:
            reason = (
                f"its folder also holds {other}, which is not loaded, and may be a part of the snapshot. "
                "Make that load, as its warning says, or leave it out with `exclude`."
            )
            refusals.append((arrival.content.delivery, RefusedFile(arrival.path, reason)))
    arrivals.refuse(refusals)


def _latest_snapshot(folder: str, entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries of the last snapshot that was loaded from a folder, or that has been moved there."""
    here = [entry for entry in entries if folder in (dirname(entry.path), dirname(entry.location))]
    if not here:
        return []
    return [entry for entry in entries if folder_snapshot(entry) == folder_snapshot(here[-1])]


def _refusal(path: str, removed: Sequence[str]) -> RefusedFile:
    return RefusedFile(
        path,
        f"it has the capture time of a snapshot whose files {paths.some(removed)} have been removed, so it may be a "
        "late part or a replacement. If it is a late part, put those files back. If the folder is the whole snapshot "
        "as it is, deliver it under another name, or write a `_SUCCESS` file into it.",
    )
