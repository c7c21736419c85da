"""Discovery: choosing what a run loads from a landing folder."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from posixpath import dirname

from incremental_assets.bronze.manifest import Entry, Load
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core.digests import mark
from incremental_assets.declaration import Files
from incremental_assets.sources.base import ReadContext
from incremental_assets.sources.files import forgotten, full_loads, paths, reload, snapshots, wholeness
from incremental_assets.sources.files.arrival import Arrivals
from incremental_assets.sources.files.identity import Chain, Identifier
from incremental_assets.sources.files.landing.folder import Landing, Scan
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.work import FileDetails, copy_mark, folder_notices, outdated_files, pending_files
from incremental_assets.state.notices import Notice

PATIENCE = 10.0  # seconds that a run waits for files to settle, rather than leave them to the next


@dataclass(frozen=True, kw_only=True)
class Discovered:
    """What a run has found in the folder."""

    arrivals: Arrivals
    pending: Collection[str]  # the paths of the files that may hold something new
    waiting: Collection[str]  # the paths of those that are left for a later run
    waiting_since: datetime | None  # when the first of those arrived
    restored: Sequence[Entry]  # that someone had deleted from the manifest
    lost: Collection[Load]  # that Bronze must get back
    rereads: bool  # some files are due to be read again
    copies: Collection[str]  # the marks of the copies that earlier runs found, and that are still there
    notices: Sequence[Notice]
    uses_markers: bool  # the landing folder has had a `_SUCCESS`
    ends_lines: bool  # the last CSV file ends in a line end


class Discovery:
    """One run's look at a landing folder."""

    def __init__(
        self, context: ReadContext, table: BronzeTable, identifier: Identifier, *, before: FileDetails
    ) -> None:
        self._context = context
        self._table = table
        self._identifier = identifier
        self._before = before
        self._settings: Files = identifier.settings
        self._landing: Landing = identifier.landing

    def discover(self) -> Discovered:
        """List the folder, and compare it with the manifest."""
        before = self._before
        scan = self._scan()
        listed = {delivery.path: delivery for delivery in scan.deliveries}
        restored = self._restore_manifest(scan)
        manifest = self._table.manifest
        lost = reload.lost_loads(self._context, self._table, suspected=self._table.edited or before.lacks_rows)
        rereads = bool(lost or outdated_files(manifest, self._identifier.readings))
        # A copy can stand in for an original that is gone, so before reading again the copies are looked at anew.
        pending = self._pending(scan, copies=() if rereads else before.copies)

        uses_markers = before.markers or bool(scan.markers)
        being_written = set() if self._settings.growing else self._landing.being_written(pending)
        waiting, warnings = self._waiting(scan, pending, being_written=being_written, uses_markers=uses_markers)
        identifier = replace(self._identifier, manifest=manifest, being_written=being_written)
        arrivals = identifier.sort(scan.deliveries, pending, waiting)
        arrivals.warnings += warnings
        ends_lines = self._check_endings(arrivals)

        pending_paths = {delivery.path for delivery in pending}
        unchanged = sorted((listed.keys() - pending_paths) & manifest.last_seen.keys())
        if self._settings.snapshot == "folder" and arrivals.to_load:
            snapshots.assemble(
                arrivals,
                entries=manifest.amended(arrivals.amendments),
                in_place=self._chains(arrivals, unchanged),
                load_whole=lambda path: identifier.whole(identifier.fetch(listed[path])),
                batch_id=self._table.batch_id,
                dated_by_path=bool(self._settings.captured_at),
                marked_at=scan.marked_at,
            )
            snapshots.refuse_partial(arrivals, unread=[*scan.workbooks, *scan.unchosen])
        if self._settings.full_load:
            full_loads.place(
                arrivals,
                identifier,
                table=self._table,
                listed=listed,
                in_place=lambda: self._chains(arrivals, unchanged),
            )
        rereads |= any(arrival.follows_false_row for arrival in arrivals.to_load)
        if rereads:
            reloads = reload.Reloads(identifier=identifier, listed=listed, lost=lost)
            reloads.add_to(arrivals, self._chains(arrivals, unchanged))

        copies = listed.keys() - pending_paths - set(unchanged)
        return Discovered(
            arrivals=arrivals,
            pending=pending_paths,
            waiting=waiting,
            waiting_since=min((listed[path].last_changed for path in waiting), default=None),
            restored=restored,
            lost=lost,
            rereads=rereads,
            copies={copy_mark(listed[path]) for path in copies},
            notices=[*folder_notices(scan), *self._unfinished_lines([listed[path] for path in unchanged])],
            uses_markers=uses_markers,
            ends_lines=ends_lines,
        )

    def _pending(self, scan: Scan, *, copies: Collection[str]) -> list[Delivery]:
        return pending_files(self._table.manifest, scan.deliveries, self._settings, copies=copies)

    def _scan(self) -> Scan:
        """Return the folder's files, once the snapshots that are about to settle have done so."""
        scan = self._landing.scan()
        if self._settings.snapshot != "folder" or self._before.markers or scan.markers:
            return scan
        pending = self._pending(scan, copies=self._before.copies)
        left = snapshots.settling(pending, self._settings.settle, datetime.now(UTC)).values()
        wait = max((seconds for seconds in left if seconds <= PATIENCE), default=0)
        if not wait:
            return scan
        time.sleep(wait)
        return self._landing.scan()

    def _restore_manifest(self, scan: Scan) -> list[Entry]:
        """Give the table's manifest the entries that someone has deleted, and return them."""
        table = self._table
        if self._before.entries <= len(table.manifest.summaries):
            return []
        pending = {delivery.path: delivery for delivery in self._pending(scan, copies=self._before.copies)}
        restored = forgotten.restore(self._context.session.store, table, self._identifier, pending=pending)
        table.manifest = table.manifest.with_restored(restored)
        return restored

    def _waiting(
        self, scan: Scan, pending: Sequence[Delivery], *, being_written: Collection[str], uses_markers: bool
    ) -> tuple[set[str], list[str]]:
        """Return the paths that are left for a later run, and the warnings that say why."""
        settings = self._settings
        unsettled = {delivery.path for delivery in pending if self._is_unsettled(delivery)}
        for path in sorted(unsettled):
            self._context.session.log.info(
                "%s: %s may still be changing, and is left for the next run", self._table.key, path
            )
        warnings = []
        for delivery in pending:
            if delivery.path not in being_written or delivery.path in unsettled:
                continue
            if settings.snapshot or not wholeness.is_plain(delivery, settings):
                unsettled.add(delivery.path)
                warnings.append(f"{delivery.path} is still open for writing, and is left for the next run.")
        if settings.snapshot != "folder":
            return unsettled, warnings

        if uses_markers:
            incomplete = scan.unmarked(pending)
            until = "it has a `_SUCCESS` file"
        else:
            incomplete = set(snapshots.settling(pending, settings.settle, datetime.now(UTC)))
            until = "its files have stood still for `settle`"
        warnings += [f"The snapshot in {folder or '.'} is not loaded until {until}." for folder in sorted(incomplete)]
        held = incomplete | set(map(dirname, unsettled))
        return {delivery.path for delivery in pending if dirname(delivery.path) in held}, warnings

    def _is_unsettled(self, delivery: Delivery) -> bool:
        """Return whether a sensor's run must leave a file: the sensor saw it changing, or it was written since."""
        seen_changing = self._context.options.unsettled
        if seen_changing is None or self._settings.growing:
            return False
        return self._seconds_to_settle(delivery) > 0 or mark(self._table.key.name, delivery.path) in seen_changing

    def _seconds_to_settle(self, delivery: Delivery) -> float:
        return self._settings.settle.total_seconds() - abs(time.time() - delivery.modified.timestamp())

    def _check_endings(self, arrivals: Arrivals) -> bool:
        """Give the files that seem cut short time to go on, and refuse such snapshots. Return `Endings.ends_lines`.

        A file that does go on is seen to have changed once it has been parsed, and is left for the next run.
        """
        summaries = self._table.manifest.summaries
        endings = wholeness.find_endings(
            arrivals.to_load,
            self._settings,
            ends_lines=self._before.ends_lines,
            last_size=summaries[-1].size if summaries else 0,
        )
        wait = max(map(self._seconds_to_settle, endings.unended), default=0)
        if wait > 0:
            time.sleep(min(wait, PATIENCE))
        arrivals.refuse(endings.truncated)
        return endings.ends_lines

    def _chains(self, arrivals: Arrivals, unchanged: Sequence[str]) -> dict[str, Chain]:
        """Return the entries of the listed files that hold nothing new."""
        return {**{path: self._table.manifest.chain(path) for path in unchanged}, **arrivals.known}

    def _unfinished_lines(self, unchanged: Sequence[Delivery]) -> list[Notice]:
        """Return the notice for the files that stand still with a last line that waits, if there are any."""
        last_seen = self._table.manifest.last_seen
        unfinished = [delivery.path for delivery in unchanged if last_seen[delivery.path].size < delivery.size]
        if not unfinished:
            return []
        message = (
            f"A last line without a line end has not been loaded, in: {paths.some(unfinished)}. "
            "It waits because of `growing`. If it is finished, end it with a line end."
        )
        return [Notice(code="unfinished_line", message=message, cleared_by=("load",))]
