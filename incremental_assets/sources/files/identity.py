"""Which file is which: whether a listed file is new, rewritten, touched, moved or grown.

A file is known by the SHA-256 of its bytes. Its chain is its entries in the manifest: the first load, and then one
for each time that lines were appended.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from incremental_assets.bronze.manifest import NOWHERE, Entry, Manifest
from incremental_assets.core.errors import RefusedFile
from incremental_assets.declaration import Files
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.arrival import Arrival, Arrivals, Content, Part
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading.growth import LastLoad
from incremental_assets.sources.files.reading.limits import MIB
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.reading.spans import Span, copy_bytes, finished_size
from incremental_assets.sources.files.reload import Readings

Chain = Sequence[Entry]


@dataclass(frozen=True, kw_only=True)
class Identifier:
    """Compares the contents of a landing folder's files with the manifest."""

    settings: Files
    landing: Landing
    manifest: Manifest
    reader: FileReader
    readings: Readings
    scratch: Path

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
                elif self._longest_start(content, [chain]):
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
        found.to_load.sort(key=lambda arrival: arrival.path)
        return found

    def fetch(self, delivery: Delivery) -> Content:
        """Return a file's content. Of a `growing` one it is a copy of the finished lines, which no writer changes."""
        local = self.landing.fetch(delivery, self.scratch)
        size = delivery.size
        if self.settings.growing:
            by_line = paths.format_of(delivery.path, self.settings.format) in ("csv", "jsonl")
            packed = paths.is_compressed(delivery.path) or delivery.archive
            with self.landing.reading(delivery):
                local = copy_bytes(local, self.scratch, (0, size))
                size = finished_size(local, self.settings.encoding) if by_line and not packed else local.stat().st_size
                os.truncate(local, size)
        return Content(delivery=delivery, local=local, sha256=self.landing.sha256(delivery, local), size=size)

    def whole(self, content: Content) -> Arrival:
        """Return a file as one that loads from its first line. A rewritten path's capture time never falls."""
        before = [entry.captured_at for entry in self.manifest.chain(content.path)]
        captured_at = max([self.landing.captured_at(content.delivery), *before])
        return Arrival(content, [Part(captured_at)], warnings=self._copy_warnings(content, captured_at))

    def _sort_new_at_path(self, found: Arrivals, content: Content, vacated: Collection[str]) -> str | None:
        """Add a file whose content is new at its path. Return the location that it came from, if it has moved."""
        for location in self.manifest.locations_of.get(content.sha256, ()):
            chain: Chain | None = self.manifest.chain(location)
            if chain and location in vacated and self._is_same_delivery(content, chain[-1]):
                _note_known(found, content, chain, displaced=self._displaced(chain, content.path))
                return location
        if self.settings.growing:  # a log is rotated with lines that were written since the last run
            chain = self._longest_start(content, map(self.manifest.chain, vacated))
            if chain:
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
        warnings = []
        if resumed.after_false_row:
            entries[-1] = replace(entries[-1], reading=self.readings.cut_short(last.reading))
            amended = [entries[-1]]
            warnings.append(f"{content.path}: line {resumed.line} was still being written when it was first loaded.")
        if last.location != content.path:
            amended = entries
        part = Part(
            captured_at=max(self.landing.captured_at(content.delivery), last.captured_at),
            span=Span(resumed.line),
            rows_before=sum(entry.loaded_rows or 0 for entry in entries),
        )
        return Arrival(content, [part], chain=entries, amendments=[*displaced, *amended], warnings=warnings)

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

    def _longest_start(self, content: Content, chains: Iterable[Chain]) -> Chain | None:
        """Return the longest of some chains whose bytes a file starts with. A snapshot is never taken to have grown."""
        if self.settings.snapshot:
            return None
        # Every file starts with a bare header, which is no sign of anything.
        with_rows = [chain for chain in chains if any(entry.loaded_rows or entry.rejected_rows for entry in chain)]
        shorter = [chain for chain in with_rows if chain[-1].size_bytes < content.size]
        if not shorter:
            return None
        digest = hashlib.sha256()
        longest = None
        with self.landing.reading(content.delivery), content.local.open("rb") as file:
            for chain in sorted(shorter, key=lambda chain: chain[-1].size_bytes):
                while chunk := file.read(min(MIB, chain[-1].size_bytes - file.tell())):
                    digest.update(chunk)
                if digest.hexdigest() == chain[-1].sha256:
                    longest = chain
        return longest

    def _copy_warnings(self, content: Content, captured_at: datetime) -> list[str]:
        """Warn of a copy. It cannot be told from a file that is sent again, but can undo what followed the original."""
        same_bytes = map(self.manifest.chain, self.manifest.locations_of.get(content.sha256, ()))
        original = next((chain for chain in same_bytes if self._is_same_delivery(content, chain[-1])), None)
        if not original or original[-1].location == content.path:
            return []
        undone = [
            entry.location
            for entry in self.manifest.amended([])
            if original[0].order < entry.order and entry.captured_at <= captured_at and entry not in original
        ]
        if not undone:
            return []
        return [
            f"{content.path} has the content and the capture time of {original[-1].location}, and is loaded as a new "
            f"delivery. Unless `order_by` decides, its rows now win over those of {undone[-1]}. If it is only a copy, "
            "deliver the later files again under new names, and keep copies out with `exclude`."
        ]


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
