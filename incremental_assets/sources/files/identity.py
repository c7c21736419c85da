"""Which file is which: whether a listed file is new, rewritten, touched, moved, grown or a copy.

A file is known by the SHA-256 of its bytes. Its chain is its entries in the manifest: the first load, and then one
for each time that lines were appended.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from incremental_assets.bronze.manifest import NOWHERE, Entry, Manifest, Summary
from incremental_assets.core.errors import RefusedFile
from incremental_assets.declaration import Files
from incremental_assets.sources.files import copies, paths, wholeness
from incremental_assets.sources.files.arrival import Arrival, Arrivals, Content, Part
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading.growth import LastLoad
from incremental_assets.sources.files.reading.limits import MIB
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.reading.spans import Span, copy_bytes, finished_size
from incremental_assets.sources.files.readings import Readings

Chain = Sequence[Entry]

_LOCAL_TIME = timedelta(days=1)  # by which the time in a name may be ahead of UTC
_CLOCK_SKEW = timedelta(minutes=15)  # by which a modification time may be ahead of this machine's clock


@dataclass(frozen=True, kw_only=True)
class Identifier:
    """Compares the contents of a landing folder's files with the manifest."""

    settings: Files
    landing: Landing
    manifest: Manifest
    reader: FileReader
    readings: Readings
    scratch: Path
    ordered: bool  # every Silver that reads the table has `order_by`
    adds_up: bool  # some Silver keeps every record, so that a copy would count twice
    being_written: Collection[str] = ()  # the paths of the files that a program has open for writing

    def sort(self, listed: Sequence[Delivery], pending: Sequence[Delivery], waiting: Collection[str]) -> Arrivals:
        """Find out what each pending file is. Those at the `waiting` paths are left for a later run."""
        found = Arrivals()
        in_place = {delivery.path for delivery in listed} - {delivery.path for delivery in pending}
        new_at_path = []
        for delivery in pending:
            if delivery.path in waiting:
                continue
            try:
                content = self.fetch(delivery)
                chain = self.manifest.chain(delivery.path)
                if chain and chain[-1].sha256 == content.sha256:
                    _note_known(found, content, chain, displaced=[])
                elif chain and self._longest_start(content, [delivery.path]):
                    found.to_load.append(self._grown(content, chain, displaced=[]))
                else:
                    new_at_path.append(content)
                    continue
            except RefusedFile as refusal:
                found.refusals.append((delivery, refusal))
            in_place.add(delivery.path)

        # Content that is no longer where it was may turn up under another path.
        vacated = dict.fromkeys(location for location in self.manifest.last_seen if location not in in_place)
        for content in new_at_path:
            try:
                origin = self._sort_new_at_path(found, content, vacated)
            except RefusedFile as refusal:
                found.refusals.append((content.delivery, refusal))
                continue
            if origin:
                del vacated[origin]
        self._take_out_copies(found, vacated.keys() - set(waiting))
        found.to_load.sort(key=lambda arrival: arrival.path)
        return found

    def fetch(self, delivery: Delivery) -> Content:
        """Return a file's content. Of one that is being written it is a copy of the finished lines."""
        local = self.landing.fetch(delivery, self.scratch)
        size = delivery.size
        is_private = self.settings.growing or delivery.path in self.being_written
        if is_private:
            with self.landing.reading(delivery):
                local = copy_bytes(local, self.scratch, (0, size))
                size = local.stat().st_size
                if wholeness.is_plain(delivery, self.settings):
                    size = finished_size(local, self.settings.encoding)
                    os.truncate(local, size)
        sha256 = self.landing.sha256(delivery, local)
        return Content(delivery=delivery, local=local, sha256=sha256, size=size, is_private=is_private)

    def captured_at(self, delivery: Delivery) -> datetime:
        """Return a file's capture time. One in the future is refused, since it would outrank every file until then."""
        captured_at = self.landing.captured_at(delivery)
        if self.settings.captured_at:
            allowance = _LOCAL_TIME
            remedy = "Rename it, or correct `captured_at`."
        else:
            allowance = _CLOCK_SKEW
            remedy = "Correct its modification time, or set `captured_at` to take the time from its name."
        if captured_at > datetime.now(UTC) + allowance:
            raise RefusedFile(
                delivery.path,
                f"it is dated {captured_at:%Y-%m-%d %H:%M} UTC, which is in the future, so its rows would win over "
                f"those of every file until then. {remedy}",
            )
        return captured_at

    def whole(self, content: Content) -> Arrival:
        """Return a file as one that loads from its first line. A rewritten path's capture time never falls."""
        chain = self.manifest.chain(content.path)
        captured_at = max([self.captured_at(content.delivery), *(entry.captured_at for entry in chain)])
        if not (chain and self._completes_snapshot(content, chain[-1], captured_at)):
            return Arrival(content, [Part(captured_at)])
        fragment = chain[-1]
        part = Part(captured_at, joins=fragment.revises or fragment.batch_id)
        return Arrival(content, [part], amendments=[replace(fragment, withdrawn_at=datetime.now(UTC))])

    def _completes_snapshot(self, content: Content, entry: Entry, captured_at: datetime) -> bool:
        """Return whether an entry is only the start of a snapshot file, which was loaded while it was being written."""
        if self.settings.snapshot is not True or entry.first_line or entry.size_bytes >= content.size:
            return False
        has_same_date = bool(self.settings.captured_at) and captured_at == entry.captured_at
        is_plain = wholeness.is_plain(content.delivery, self.settings)
        if not (has_same_date or (is_plain and wholeness.is_within_line(content, entry.size_bytes))):
            return False
        return self._digests_of_starts(content, [entry.size_bytes])[entry.size_bytes] == entry.sha256

    def _take_out_copies(self, found: Arrivals, vacated: set[str]) -> None:
        """Keep the copies from loading. One whose original is gone takes its place, as if that had been moved."""
        repeats = copies.find_repeats(
            found.to_load,
            self.manifest,
            self.settings,
            amendments=found.amendments,
            ordered=self.ordered,
            adds_up=self.adds_up,
        )
        contents = {arrival.path: arrival.content for arrival in found.to_load}
        for path, original in repeats.copies.items():
            content = contents[path]
            has_left = original.is_loaded and original.location in vacated
            chain = self.manifest.chain(original.location) if has_left else []
            if chain and chain[-1].sha256 == content.sha256:
                _note_known(found, content, chain, displaced=self._displaced(chain, path))
                vacated.remove(original.location)
            else:
                found.copies.append((content.delivery, original.location))
        found.to_load = [arrival for arrival in found.to_load if arrival.path not in repeats.copies]
        found.refuse((contents[path].delivery, refusal) for path, refusal in repeats.refusals.items())

    def _sort_new_at_path(self, found: Arrivals, content: Content, vacated: Collection[str]) -> str | None:
        """Add a file whose content is new at its path. Return the location that it came from, if it has moved."""
        for location in self.manifest.locations_of.get(content.sha256, ()):
            chain: Chain | None = self.manifest.chain(location)
            if chain and location in vacated and self._is_same_delivery(content, chain[-1]):
                _note_known(found, content, chain, displaced=self._displaced(chain, content.path))
                return location
        # A file may be appended to and renamed between two runs, as a log is when it is rotated.
        chain = self._longest_start(content, (location for location in vacated if location != content.path))
        if chain and self._may_have_grown(content, chain[-1]):
            found.to_load.append(self._grown(content, chain, displaced=self._displaced(chain, content.path)))
            return chain[-1].location
        found.to_load.append(self.whole(content))
        return None

    def _grown(self, content: Content, chain: Chain, *, displaced: Sequence[Entry]) -> Arrival:
        """Return a file that starts with what `chain` loaded, with the lines that follow as its part."""
        last = chain[-1]
        loaded = LastLoad(last.size_bytes, last.first_line or 1, last.rejected_rows > 0)
        resumed = self.reader.resume(content.local, content.path, loaded)
        if resumed.line == 1:
            return self.whole(content)
        entries = _moved(chain, content.path)
        amended = []
        if resumed.after_false_row:
            entries[-1] = replace(entries[-1], reading=self.readings.cut_short(last.reading))
            amended = [entries[-1]]
        if last.location != content.path:
            amended = entries
        part = Part(
            captured_at=max(self.captured_at(content.delivery), last.captured_at),
            span=Span(resumed.line),
            rows_before=sum(entry.loaded_rows or 0 for entry in entries),
        )
        return Arrival(
            content, [part], chain=entries, amendments=[*displaced, *amended], follows_false_row=resumed.after_false_row
        )

    def _displaced(self, chain: Chain, target: str) -> list[Entry]:
        """Return the entries that would pass for the latest at either end of a move, as lying nowhere."""
        others = [*self.manifest.at(chain[-1].location), *self.manifest.at(target)]
        return [replace(entry, moved_to=NOWHERE) for entry in others if entry not in chain]

    def _is_same_delivery(self, content: Content, entry: Entry) -> bool:
        """Return whether the same bytes under another path were captured at the same time, for the same partition."""
        if paths.partitions(content.path) != paths.partitions(entry.location):
            return False
        if not self.settings.captured_at and content.delivery.has_time_of(entry.file_stamp):
            return True  # the entry keeps its first capture time when the file is touched
        return self.landing.captured_at(content.delivery) == entry.captured_at

    def _may_have_grown(self, content: Content, entry: Entry) -> bool:
        """Return whether a file that starts with an entry's bytes is that file, and not a later, cumulative one."""
        if paths.partitions(content.path) != paths.partitions(entry.location):
            return False
        if self.settings.growing or not self.settings.captured_at:
            return True
        return self.landing.captured_at(content.delivery) == entry.captured_at

    def _longest_start(self, content: Content, locations: Iterable[str]) -> Chain | None:
        """Return the longest chain at some locations whose bytes a file starts with. A snapshot never just grows."""
        if self.settings.snapshot or paths.format_of(content.path, self.settings.format) in ("parquet", "xlsx"):
            return None
        last_seen = self.manifest.last_seen
        shorter: list[Summary] = [last_seen[each] for each in locations if last_seen[each].size < content.size]
        digests = self._digests_of_starts(content, {seen.size for seen in shorter})
        starts = [seen for seen in shorter if digests[seen.size] == seen.sha256]
        for seen in sorted(starts, key=lambda seen: (seen.size, seen.location == content.path), reverse=True):
            chain = self.manifest.chain(seen.location)
            # Every file starts with a bare header, which is no sign of anything.
            if any(entry.loaded_rows or entry.rejected_rows for entry in chain):
                return chain
        return None

    def _digests_of_starts(self, content: Content, sizes: Collection[int]) -> dict[int, str]:
        """Return the SHA-256 of a file's first bytes, for each of some sizes."""
        digests: dict[int, str] = {}
        if not sizes:
            return digests
        digest = hashlib.sha256()
        with self.landing.reading(content.delivery), content.local.open("rb") as file:
            for size in sorted(sizes):
                while chunk := file.read(min(MIB, size - file.tell())):
                    digest.update(chunk)
                digests[size] = digest.hexdigest()
        return digests


def _note_known(found: Arrivals, content: Content, chain: Chain, *, displaced: Sequence[Entry]) -> None:
    """Note a file that holds nothing new, so that it is not opened again."""
    *earlier, last = _moved(chain, content.path)
    last = replace(last, file_stamp=content.delivery.fingerprint)
    found.known[content.path] = [*earlier, last]
    found.amendments += displaced
    if chain[-1].location != content.path:
        found.amendments += earlier
    found.amendments.append(last)


def _moved(chain: Chain, location: str) -> list[Entry]:
    return [replace(entry, moved_to=None if entry.path == location else location) for entry in chain]
