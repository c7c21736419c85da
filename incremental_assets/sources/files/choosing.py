"""Choosing what a run loads from a landing folder."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from posixpath import dirname

from incremental_assets.core.digests import mark
from incremental_assets.core.errors import RefusedFile
from incremental_assets.declaration import Files
from incremental_assets.sources.files import rereading, snapshots
from incremental_assets.sources.files.arrivals import Arrivals, Sorted
from incremental_assets.sources.files.landing.folder import Landing, Listing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.ledger import Entry, Ledger
from incremental_assets.sources.files.parts import Arrival
from incremental_assets.sources.files.readings import Readings
from incremental_assets.sources.loads import count_rows
from incremental_assets.state.run import Run

PATIENCE = 10.0  # seconds that a run waits for a snapshot's folder to settle, rather than leave it to the next


@dataclass
class Choice(Sorted):
    """What to load, what to note in the ledger, and what to say."""

    warnings: list[str] = field(default_factory=list)
    uses_markers: bool = False  # the landing folder has had a `_SUCCESS`


@dataclass(frozen=True)
class Chooser:
    """Chooses for one run."""

    run: Run
    settings: Files
    landing: Landing
    ledger: Ledger
    arrivals: Arrivals
    readings: Readings

    def choose(self, had_markers: bool) -> Choice:
        """List the folder, and compare it with the ledger."""
        listing, pending = self._list(had_markers)
        choice = Choice(warnings=list(listing.warnings), uses_markers=had_markers or bool(listing.markers))
        self.arrivals.sort(choice, listing.deliveries, pending, self._waiting(listing, pending, choice))
        listed = {delivery.path: delivery for delivery in listing.deliveries}
        unchanged = listed.keys() - {delivery.path for delivery in pending}
        if self.settings.snapshot == "folder" and choice.arrivals:
            self._assemble_snapshots(choice, listed, unchanged)
        if self.run.options.mode == "backfill":
            self._read_again(choice, listed, unchanged)
        if unfinished := [path for path in sorted(unchanged) if self.ledger.last_seen[path].size < listed[path].size]:
            choice.warnings.append(
                f"A last line without a line end has not been loaded, in: {rereading.some(unfinished)}. "
                "It waits because of `growing`. If it is finished, end it with a line end."
            )
        return choice

    def _list(self, had_markers: bool) -> tuple[Listing, list[Delivery]]:
        """The folder's files, and those that are pending."""
        listing = self.landing.scan()
        pending = self.ledger.pending(listing.deliveries, self.settings.growing)
        if self.settings.snapshot == "folder" and not (had_markers or listing.markers):
            left = snapshots.settling(pending, self.settings.settle, datetime.now(UTC)).values()
            if wait := max((seconds for seconds in left if seconds <= PATIENCE), default=0):
                time.sleep(wait)
                listing = self.landing.scan()
                pending = self.ledger.pending(listing.deliveries, self.settings.growing)
        return listing, pending

    def _waiting(self, listing: Listing, pending: Sequence[Delivery], choice: Choice) -> set[str]:
        """The paths that are left for a later run."""
        waiting = {delivery.path for delivery in pending if self._unsettled(delivery)}
        for path in sorted(waiting):
            self.run.log.info("%s: %s may still be changing, and is left for the next run", self.run.key, path)
        if self.settings.snapshot != "folder":
            return waiting
        incomplete, until = snapshots.unmarked(listing, pending, choice.uses_markers), "it has a `_SUCCESS` file"
        if not choice.uses_markers:
            incomplete = set(snapshots.settling(pending, self.settings.settle, datetime.now(UTC)))
            until = "its files have stood still for `settle`"
        choice.warnings += [
            f"The snapshot in {folder or '.'} is not loaded until {until}." for folder in sorted(incomplete)
        ]
        held = incomplete | set(map(dirname, waiting))
        return {delivery.path for delivery in pending if dirname(delivery.path) in held}

    def _unsettled(self, delivery: Delivery) -> bool:
        """Whether a sensor's run must leave a file: the sensor saw it changing, or it has been written since."""
        marks = self.run.options.unsettled
        if marks is None or self.settings.growing:
            return False
        recent = abs(time.time() - delivery.modified.timestamp()) < self.settings.settle.total_seconds()
        return recent or mark(self.run.key.name, delivery.path) in marks

    def _chains(self, choice: Choice, unchanged: set[str]) -> dict[str, Sequence[Entry]]:
        """The entries of the listed files that hold nothing new."""
        return {**{path: self.ledger.chain(path) for path in unchanged}, **choice.known}

    def _assemble_snapshots(self, choice: Choice, listed: dict[str, Delivery], unchanged: set[str]) -> None:
        choice.arrivals = snapshots.assemble(
            choice.arrivals,
            self.ledger.amended(choice.amendments),
            self._chains(choice, unchanged),
            lambda path: self.arrivals.whole(self.arrivals.fetch(listed[path])),
            self.run.batch_id,
            dated_by_path=bool(self.settings.captured_at),
        )

    def _read_again(self, choice: Choice, listed: dict[str, Delivery], unchanged: set[str]) -> None:
        options, arriving = self.run.options, {arrival.content.path: arrival for arrival in choice.arrivals}
        chains = {path: chain for path, chain in self._chains(choice, unchanged).items() if path not in arriving}
        chains |= {path: arrival.chain for path, arrival in arriving.items() if arrival.chain}
        stored = count_rows(self.run.db, self.run.table) if options.confirm and chains else None

        def captured(entry: Entry) -> datetime:
            if self.readings.keeps_capture_time(entry.reading):
                return entry.captured_at
            return self.landing.captured_at(listed[entry.location])

        def is_due(entry: Entry) -> bool:
            lost = stored is not None and stored.get(entry.load, 0) < (entry.loaded_rows or 0)
            in_range = any(
                (options.since or time) <= time and (not options.until or time < options.until)
                for time in (entry.captured_at, captured(entry))
            )
            return in_range and bool(lost or self.readings.outdated(entry.path, entry.reading))

        for path, chain in list(chains.items()):
            try:
                captured(chain[0])
            except RefusedFile as refusal:
                choice.refusals.append((listed[path], refusal))
                del chains[path]
        for path in rereading.choose(chains, is_due, captured):
            try:
                arrival = arriving.get(path) or Arrival(self.arrivals.fetch(listed[path]), [])
            except RefusedFile as refusal:
                choice.refusals.append((listed[path], refusal))
                continue
            stop = arrival.parts[0].span.first if arrival.parts else None
            arriving[path] = replace(arrival, parts=[*rereading.parts(chains[path], stop, captured), *arrival.parts])
        choice.arrivals = [arriving[path] for path in sorted(arriving)]
        present = {entry.load for chain in chains.values() for entry in chain}
        others = [e for e in self.ledger.amended([]) if e.load not in present]
        choice.warnings += rereading.outranked([part for a in choice.arrivals for part in a.parts], others)
