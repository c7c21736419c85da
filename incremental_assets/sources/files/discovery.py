"""Discovery: choosing what a run loads from a landing folder."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from posixpath import dirname

from incremental_assets.bronze.manifest import Entry
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core.digests import mark
from incremental_assets.core.errors import RefusedFile
from incremental_assets.declaration import Files
from incremental_assets.sources.base import ReadContext
from incremental_assets.sources.files import paths, reload, snapshots
from incremental_assets.sources.files.arrival import Arrival, Arrivals
from incremental_assets.sources.files.identity import Chain, Identifier
from incremental_assets.sources.files.landing.folder import Landing, Scan
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.work import folder_notices, pending_files
from incremental_assets.sources.loads import count_rows
from incremental_assets.state.notices import Notice

PATIENCE = 10.0  # seconds that a run waits for a snapshot's folder to settle, rather than leave it to the next


@dataclass(frozen=True)
class Discovered:
    """What a run has found in the folder."""

    arrivals: Arrivals
    notices: Sequence[Notice]
    uses_markers: bool  # the landing folder has had a `_SUCCESS`


@dataclass(frozen=True, kw_only=True)
class Discovery:
    """One run's look at a landing folder."""

    context: ReadContext
    table: BronzeTable
    settings: Files
    landing: Landing
    identifier: Identifier

    def discover(self, *, had_markers: bool) -> Discovered:
        """List the folder, and compare it with the manifest."""
        scan, pending = self._scan(had_markers=had_markers)
        uses_markers = had_markers or bool(scan.markers)
        waiting, warnings = self._waiting(scan, pending, uses_markers=uses_markers)
        arrivals = self.identifier.sort(scan.deliveries, pending, waiting)
        arrivals.warnings += warnings

        listed = {delivery.path: delivery for delivery in scan.deliveries}
        unchanged = sorted(listed.keys() - {delivery.path for delivery in pending})
        if self.settings.snapshot == "folder" and arrivals.to_load:
            arrivals.to_load = snapshots.assemble(
                arrivals.to_load,
                entries=self.table.manifest.amended(arrivals.amendments),
                in_place=self._chains(arrivals, unchanged),
                load_whole=lambda path: self.identifier.whole(self.identifier.fetch(listed[path])),
                batch_id=self.table.batch_id,
                dated_by_path=bool(self.settings.captured_at),
            )
        if self.context.options.mode == "backfill":
            self._add_reloads(arrivals, listed, self._chains(arrivals, unchanged))

        notices = folder_notices(scan)
        unfinished = [path for path in unchanged if self.table.manifest.last_seen[path].size < listed[path].size]
        if unfinished:
            message = (
                f"A last line without a line end has not been loaded, in: {paths.some(unfinished)}. "
                "It waits because of `growing`. If it is finished, end it with a line end."
            )
            notices.append(Notice(code="unfinished_line", message=message, cleared_by=("load",)))
        return Discovered(arrivals, notices, uses_markers)

    def _scan(self, *, had_markers: bool) -> tuple[Scan, list[Delivery]]:
        """Return the folder's files, and those that are pending."""
        scan = self.landing.scan()
        pending = pending_files(self.table.manifest, scan.deliveries, growing=self.settings.growing)
        if self.settings.snapshot == "folder" and not (had_markers or scan.markers):
            left = snapshots.settling(pending, self.settings.settle, datetime.now(UTC)).values()
            wait = max((seconds for seconds in left if seconds <= PATIENCE), default=0)
            if wait:
                time.sleep(wait)
                scan = self.landing.scan()
                pending = pending_files(self.table.manifest, scan.deliveries, growing=self.settings.growing)
        return scan, pending

    def _waiting(self, scan: Scan, pending: Sequence[Delivery], *, uses_markers: bool) -> tuple[set[str], list[str]]:
        """Return the paths that are left for a later run, and a warning for each snapshot that is incomplete."""
        unsettled = {delivery.path for delivery in pending if self._is_unsettled(delivery)}
        for path in sorted(unsettled):
            self.context.session.log.info(
                "%s: %s may still be changing, and is left for the next run", self.table.key, path
            )
        if self.settings.snapshot != "folder":
            return unsettled, []
        if uses_markers:
            incomplete = scan.unmarked(pending)
            until = "it has a `_SUCCESS` file"
        else:
            incomplete = set(snapshots.settling(pending, self.settings.settle, datetime.now(UTC)))
            until = "its files have stood still for `settle`"
        warnings = [f"The snapshot in {folder or '.'} is not loaded until {until}." for folder in sorted(incomplete)]
        held = incomplete | set(map(dirname, unsettled))
        return {delivery.path for delivery in pending if dirname(delivery.path) in held}, warnings

    def _is_unsettled(self, delivery: Delivery) -> bool:
        """Return whether a sensor's run must leave a file: the sensor saw it changing, or it was written since."""
        seen_changing = self.context.options.unsettled
        if seen_changing is None or self.settings.growing:
            return False
        recent = abs(time.time() - delivery.modified.timestamp()) < self.settings.settle.total_seconds()
        return recent or mark(self.table.key.name, delivery.path) in seen_changing

    def _chains(self, arrivals: Arrivals, unchanged: Sequence[str]) -> dict[str, Chain]:
        """Return the entries of the listed files that hold nothing new."""
        return {**{path: self.table.manifest.chain(path) for path in unchanged}, **arrivals.known}

    def _add_reloads(self, arrivals: Arrivals, listed: Mapping[str, Delivery], loaded: Mapping[str, Chain]) -> None:
        """Add the files that a backfill reads again."""
        options = self.context.options
        readings = self.identifier.readings
        arriving = {arrival.path: arrival for arrival in arrivals.to_load}
        chains = {path: chain for path, chain in loaded.items() if path not in arriving}
        chains |= {path: arrival.chain for path, arrival in arriving.items() if arrival.chain}
        stored_rows = count_rows(self.context.db, self.table.name) if options.confirm and chains else None

        def captured(entry: Entry) -> datetime:
            if readings.keeps_capture_time(entry.reading):
                return entry.captured_at
            return self.landing.captured_at(listed[entry.location])

        def in_range(moment: datetime) -> bool:
            return (not options.since or options.since <= moment) and (not options.until or moment < options.until)

        def is_due(entry: Entry) -> bool:
            if not (in_range(entry.captured_at) or in_range(captured(entry))):
                return False
            lost = stored_rows is not None and stored_rows.get(entry.load, 0) < (entry.loaded_rows or 0)
            return lost or bool(readings.outdated(entry.path, entry.reading))

        for path, chain in list(chains.items()):
            try:
                captured(chain[0])
            except RefusedFile as refusal:
                arrivals.refusals.append((listed[path], refusal))
                del chains[path]
        for path in reload.choose(chains, is_due, captured):
            try:
                arrival = arriving.get(path) or Arrival(self.identifier.fetch(listed[path]), [])
            except RefusedFile as refusal:
                arrivals.refusals.append((listed[path], refusal))
                continue
            stop = arrival.parts[0].span.first if arrival.parts else None
            arriving[path] = replace(arrival, parts=[*reload.parts(chains[path], stop, captured), *arrival.parts])
        arrivals.to_load = [arriving[path] for path in sorted(arriving)]

        present = {entry.load for chain in chains.values() for entry in chain}
        gone = [entry for entry in self.table.manifest.amended([]) if entry.load not in present]
        arrivals.warnings += reload.outranked((part for arrival in arrivals.to_load for part in arrival.parts), gone)
