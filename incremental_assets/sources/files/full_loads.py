"""Dating the files of `full_load`, whose names have no time, among the change files.

All the parts of one full load share a capture time. The first load is dated 1900, unless the files' times show that
changes came before it. Once a part is rewritten there is a reload, which is dated just after the changes before it.

Its modification time alone would not do, since a copy of the folder would put it after changes that it lacks. So a
change counts as earlier only if it was loaded before the reload came, or if its own modification time agrees with its
name. To apply an earlier change after the reload is the lesser harm: the changes that follow it are applied too.

A part that a reload leaves as it was may be a leftover, may be yet to come, or may show that someone has only edited
another part. Nothing tells these apart, so the table stops.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

from incremental_assets.bronze.manifest import Entry
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core.errors import RefusedFile
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.arrival import Arrival, Arrivals, Part
from incremental_assets.sources.files.identity import Identifier
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.loads import FIRST_FULL_LOAD

_JUST_AFTER = timedelta(microseconds=1)
_AGREEMENT = timedelta(minutes=15)  # between a name's time and a modification time that no copy has changed


def place(
    arrivals: Arrivals,
    identifier: Identifier,
    *,
    table: BronzeTable,
    listed: Mapping[str, Delivery],
    in_place: Callable[[], Mapping[str, Sequence[Entry]]],
) -> None:
    """Date the parts of a full load that are to load, and add those that were written again with the same bytes.

    `in_place` gives the chains of the listed files that are as they were loaded.
    """
    is_part = identifier.settings.is_full_load
    new = [arrival for arrival in arrivals.to_load if is_part(arrival.path)]
    if not new and not any(map(is_part, arrivals.known)):
        return
    entries = identifier.manifest.amended(arrivals.amendments)
    parts = [entry for entry in entries if is_part(entry.path)]
    captured_at = max((entry.captured_at for entry in parts), default=FIRST_FULL_LOAD)
    current = {entry.location for entry in parts if entry.captured_at == captured_at}

    follows_changes = True
    if new and (not parts or any(arrival.path in current for arrival in new)):
        written = min(arrival.content.delivery.modified for arrival in new)
        changes = _confirmed_times(identifier, [each for path, each in listed.items() if not is_part(path)])
        if parts:
            changes += [entry.captured_at for entry in entries if not is_part(entry.path)]
        between = [time for time in changes if captured_at <= time < written]
        follows_changes = bool(between)
        if parts or between:
            captured_at = max([captured_at, *between]) + _JUST_AFTER

    contents = [arrival.content for arrival in new]
    left_over = []
    for path, chain in in_place().items():
        if not is_part(path) or chain[-1].captured_at == captured_at:
            continue
        # A part that has not been touched is left over from the load before the changes.
        is_touched = path in arrivals.known or listed[path].modified > chain[-1].loaded_at
        if is_touched or not follows_changes:
            contents.append(identifier.fetch(listed[path]))
        elif path in current:
            left_over.append(path)
    if left_over:
        _stop_at_partial_reload(table, [arrival.path for arrival in new], left_over=left_over)

    others = [arrival for arrival in arrivals.to_load if not is_part(arrival.path)]
    dated = [Arrival(content, [Part(captured_at)]) for content in contents]
    arrivals.to_load = sorted([*others, *dated], key=lambda arrival: arrival.path)


def _stop_at_partial_reload(table: BronzeTable, rewritten: Sequence[str], *, left_over: Sequence[str]) -> None:
    table.stop(
        "part of a full load",
        f"The full load was written again in {paths.some(rewritten)}, but not in {paths.some(left_over)}. As a reload, "
        "it would delete the rows of the latter, and undo every change before it. Nothing was loaded. If the rest is "
        "yet to come, a later run goes on. If a part was edited, put it back, and deliver the edit as a change file. "
        "If the reload is whole, run with `confirm: true`.",
        size=len(left_over),
    )


def _confirmed_times(identifier: Identifier, deliveries: Sequence[Delivery]) -> list[datetime]:
    """Return the times in the names of the files whose modification times agree with them."""
    times = []
    for delivery in deliveries:
        try:
            time = identifier.landing.captured_at(delivery)
        except RefusedFile:  # which the load reports
            continue
        if abs(delivery.modified - time) <= _AGREEMENT:
            times.append(time)
    return times
