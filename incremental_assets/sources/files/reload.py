"""Reading files again: those that were read under other settings or cut short, or whose rows Bronze has lost.

Each part of a file is read again on its own, with its capture time and in its old order, and withdraws the old entry.
So the versions of a key end in the order that they would have had, had the file been read this way at first. Where
that cannot be done, since a file is gone or is refused, the table stops.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from incremental_assets.bronze.manifest import Entry, Load
from incremental_assets.bronze.purges import PurgeDetails
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core.errors import RefusedFile
from incremental_assets.core.keys import TableKey
from incremental_assets.sources.base import ReadContext
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.arrival import Arrival, Arrivals, Part
from incremental_assets.sources.files.identity import Chain, Identifier
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading.spans import Span
from incremental_assets.sources.files.readings import CUT, Readings
from incremental_assets.sources.loads import count_rows
from incremental_assets.state.model import Details


class _Position(Details):
    watermark: datetime | None = None


class _Positions(Details):
    """The part of a Silver's details that says how far it has merged each of several sources."""

    positions: dict[str, _Position] = {}


def lost_loads(context: ReadContext, table: BronzeTable, *, suspected: bool) -> set[Load]:
    """Return the loads that Bronze lacks rows of, and must get back. Only a backfill undoes a purge.

    They are those in a backfill's range and, if a loss is `suspected`, those that some Silver has yet to merge.
    """
    options = context.options
    if table.fields is None or not (suspected or options.mode == "backfill"):
        return set()
    watermarks = _merged_until(context, table) if suspected else []
    purged_until = table.state.load(PurgeDetails).purged_until

    def is_wanted(entry: Entry) -> bool:
        is_purged = purged_until is not None and entry.loaded_at <= purged_until
        if not is_purged and any(watermark is None or watermark < entry.loaded_at for watermark in watermarks):
            return True
        if options.mode != "backfill":
            return False
        return any(_is_within(time, options.since, options.until) for time in (entry.captured_at, entry.loaded_at))

    wanted = [entry for entry in table.manifest.amended([]) if entry.loaded_rows and is_wanted(entry)]
    if not wanted:
        return set()
    stored = count_rows(context.db, table.name, min(entry.loaded_at for entry in wanted))
    return {entry.load for entry in wanted if stored.get(entry.load, 0) < (entry.loaded_rows or 0)}


def _is_within(time: datetime, since: datetime | None, until: datetime | None) -> bool:
    return (not since or since <= time) and (not until or time < until)


def _merged_until(context: ReadContext, table: BronzeTable) -> list[datetime | None]:
    """Return how far each Silver that reads a table has merged it."""
    session = context.session
    watermarks = []
    for name, silver in session.declaration.readers(table.key.name).items():
        state = session.store.state(session.table(TableKey("silver", name)))
        position = state.load(_Positions).positions.get(context.db.dialect.identity(table.name))
        if position:
            watermarks.append(position.watermark)
        else:
            watermarks.append(state.watermark if len(silver.sources) == 1 else None)
    return watermarks


@dataclass(frozen=True, kw_only=True)
class Reloads:
    """Adds the files that are read again to a run's arrivals."""

    identifier: Identifier
    listed: Mapping[str, Delivery]
    lost: Collection[Load]

    def add_to(self, arrivals: Arrivals, loaded: Mapping[str, Chain]) -> None:
        """Add the parts that are due. `loaded` has the chains of the listed files that hold nothing new."""
        arriving = {arrival.path: arrival for arrival in arrivals.to_load}
        chains = {path: chain for path, chain in loaded.items() if path not in arriving}
        chains |= {path: arrival.chain for path, arrival in arriving.items() if arrival.chain}

        parts = {}
        for path, chain in chains.items():
            stop = arriving[path].parts[0].span.first if path in arriving else None
            try:
                parts[path] = self._parts(path, chain, stop)
            except RefusedFile as refusal:
                arrivals.refusals.append((self.listed[path], refusal))

        for path, first in self._first_due(parts).items():
            try:
                arrival = arriving.get(path) or Arrival(self.identifier.fetch(self.listed[path]), [])
            except RefusedFile as refusal:
                arrivals.refusals.append((self.listed[path], refusal))
                continue
            arriving[path] = replace(arrival, parts=[*parts[path][first:], *arrival.parts])
        arrivals.to_load = [arriving[path] for path in sorted(arriving)]

    def _parts(self, path: str, chain: Chain, stop: int | None) -> list[Part]:
        """Return a part for each entry of a file. `stop` is the line at which its loaded lines end, if more follow."""
        identifier = self.identifier
        ends = [*(entry.first_line for entry in chain[1:]), stop]
        parts = []
        rows_before = 0
        for entry, end in zip(chain, ends, strict=True):
            keeps_time = identifier.readings.keeps_capture_time(entry.reading) or identifier.settings.is_full_load(path)
            part = Part(
                captured_at=entry.captured_at if keeps_time else identifier.captured_at(self.listed[path]),
                span=Span(entry.first_line or 1, end),
                rows_before=rows_before,
                replaces=entry,
                snapshot_name=entry.snapshot_name,
            )
            parts.append(part)
            rows_before += entry.loaded_rows or 0
        return parts

    def _first_due(self, parts: Mapping[str, Sequence[Part]]) -> dict[str, int]:
        """Return, for each file that is read again, the position of the part from which on it is.

        Of two versions with one capture time, the one that was loaded later wins. So a part that is read again takes
        with it those that share a capture time with it and were loaded after it.
        """
        in_load_order = sorted(
            (part.replaces.loaded_at, part.replaces.path, path, position)
            for path, of_file in parts.items()
            for position, part in enumerate(of_file)
            if part.replaces
        )
        first: dict[str, int] = {}
        capture_times = set()
        for _, _, path, position in in_load_order:
            part = parts[path][position]
            if path in first or part.captured_at in capture_times or self._is_due(part):
                first.setdefault(path, position)
                capture_times.add(part.captured_at)
        return first

    def _is_due(self, part: Part) -> bool:
        entry = part.replaces
        assert entry
        return entry.load in self.lost or bool(self.identifier.readings.outdated(entry.path, entry.reading))


def keep_unread(
    table: BronzeTable,
    readings: Readings,
    entries: Sequence[Entry],
    *,
    again: Iterable[Part],
    refusals: Mapping[str, str],
    postponed: Collection[str],
) -> list[Entry]:
    """Return the amendments that keep outdated loads as they were read, once the user has confirmed the stop for them.

    Args:
        table: The Bronze table.
        readings: This run's.
        entries: The entries that count, and that this run does not read again.
        again: The parts that this run loads.
        refusals: The message for each refused file, by path.
        postponed: The paths of the files that are left for a later run.
    """
    outdated = [
        entry for entry in entries if entry.location not in postponed and readings.outdated(entry.path, entry.reading)
    ]
    edited = [entry for entry in outdated if not readings.differs_only_by_default(entry.path, entry.reading)]
    outranked = _outranked(again, entries)
    causes = []
    if edited:
        causes.append(_why_unread(edited, readings, refusals))
    if outranked:
        causes.append(
            f"What was loaded from {paths.some([entry.path for entry in outranked])} cannot be read again, and has "
            "the capture time of an earlier file that must be. Unless `order_by` decides, that file's rows would win."
        )
    if causes:
        table.stop(
            "files cannot be read again",
            f"{' '.join(causes)} Nothing was loaded. Put back the files that are gone, or correct the setting. Or run "
            "with `confirm: true`, which reads the others again, and keeps the rows of these as they were read.",
            size=len({entry.load for entry in [*edited, *outranked]}),
        )
    return [replace(entry, reading=readings.kept(entry.reading)) for entry in outdated]


def _why_unread(entries: Sequence[Entry], readings: Readings, refusals: Mapping[str, str]) -> str:
    """Return why some outdated loads should be read again, and why they cannot."""
    reasons = {reason for entry in entries for reason in readings.outdated(entry.path, entry.reading)}
    settings = ", ".join(f"`{name}`" for name in sorted(reasons - {CUT}))
    cause = f"{settings} changed after these files were read" if settings else "A line was cut short in these files"
    files = paths.some([entry.path for entry in entries])
    refused = [refusals[entry.location] for entry in entries if entry.location in refusals]
    if refused:
        return f"{cause}, and they cannot be read again: {files}. {refused[0]}"
    return f"{cause}, and what they held is no longer in the folder: {files}."


def _outranked(again: Iterable[Part], others: Iterable[Entry]) -> list[Entry]:
    """Return the entries that would lose their place to a part that is read again."""
    replaced = defaultdict(list)
    for part in again:
        if part.replaces:
            replaced[part.captured_at].append(_load_order(part.replaces))
    first = {captured_at: min(orders) for captured_at, orders in replaced.items()}
    return [entry for entry in others if entry.captured_at in first and first[entry.captured_at] < _load_order(entry)]


def _load_order(entry: Entry) -> tuple[datetime, str]:
    return entry.loaded_at, entry.path
