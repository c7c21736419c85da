"""Which file is which: whether a listed file is new, rewritten, touched, moved or grown."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from incremental_assets.core.errors import RefusedFile
from incremental_assets.declaration import Files
from incremental_assets.sources.files import paths
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.ledger import NOWHERE, Entry, Ledger
from incremental_assets.sources.files.parts import Arrival, Content, Part
from incremental_assets.sources.files.reading.growth import LastLoad
from incremental_assets.sources.files.reading.limits import MIB
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.reading.spans import Span, copy_bytes, finished_size
from incremental_assets.sources.files.readings import Readings


@dataclass
class Sorted:
    """The pending files, sorted out."""

    arrivals: list[Arrival] = field(default_factory=list)
    known: dict[str, list[Entry]] = field(default_factory=dict)  # the chains of touched and moved files, by location
    amendments: list[Entry] = field(default_factory=list)  # to the ledger, for those
    refusals: list[tuple[Delivery, RefusedFile]] = field(default_factory=list)


class Arrivals:
    """Compares a landing folder with the ledger."""

    def __init__(
        self, settings: Files, landing: Landing, ledger: Ledger, reader: FileReader, readings: Readings, scratch: Path
    ) -> None:
        self._settings, self._landing, self._ledger = settings, landing, ledger
        self._reader, self._readings, self._scratch = reader, readings, scratch

    def fetch(self, delivery: Delivery) -> Content:
        """A file's content. Of one that is `growing`, a copy of its finished lines, which the writer cannot change."""
        local, size = self._landing.fetch(delivery, self._scratch), delivery.size
        if self._settings.growing:
            by_line = paths.format_of(delivery.path, self._settings.format) in ("csv", "jsonl")
            with self._landing.reading(delivery):
                local = copy_bytes(local, self._scratch, (0, size))
                packed = paths.is_compressed(delivery.path) or delivery.archive
                size = finished_size(local) if by_line and not packed else local.stat().st_size
                os.truncate(local, size)
        return Content(delivery, local, self._landing.sha256(delivery, local), size)

    def sort(
        self, found: Sorted, listed: Sequence[Delivery], pending: Sequence[Delivery], unsettled: Collection[str]
    ) -> None:
        """Add each pending file to `found` as what it is. Those at the `unsettled` paths are left for the next run."""
        changed = list[Content]()
        in_place = {delivery.path for delivery in listed} - {delivery.path for delivery in pending}
        for delivery in (delivery for delivery in pending if delivery.path not in unsettled):
            try:
                content, chain = self.fetch(delivery), self._ledger.chain(delivery.path)
                if chain and chain[-1].sha256 == content.sha256:
                    self._recognise(found, content, chain, [])
                elif self._starts_with(content, [chain]):
                    found.arrivals.append(self._grown(content, chain, []))
                else:
                    changed.append(content)
                    continue
            except RefusedFile as refusal:
                found.refusals.append((delivery, refusal))
            in_place.add(delivery.path)

        # Content that is no longer where it was may turn up under another path.
        left = dict.fromkeys(location for location in self._ledger.last_seen if location not in in_place)
        for content in changed:
            try:
                self._place(found, content, left)
            except RefusedFile as refusal:
                found.refusals.append((content.delivery, refusal))
        found.arrivals.sort(key=lambda arrival: arrival.content.path)

    def _place(self, found: Sorted, content: Content, left: dict[str, None]) -> None:
        """Sort out a file whose content is new at its path."""
        same = [self._ledger.chain(at) for at in self._ledger.locations_of.get(content.sha256, ()) if at in left]
        chain: Sequence[Entry] | None = next((chain for chain in same if self._same_delivery(content, chain[-1])), None)
        if moved := chain:
            self._recognise(found, content, moved, self._displaced(moved, content.path))
        elif self._settings.growing and (chain := self._starts_with(content, map(self._ledger.chain, left))):
            # A log is rotated with lines that were written since the last run.
            found.arrivals.append(self._grown(content, chain, self._displaced(chain, content.path)))
        else:
            found.arrivals.append(self.whole(content))
        if chain:
            del left[chain[-1].location]

    def whole(self, content: Content) -> Arrival:
        """A file that loads from its first line. A rewritten path's capture time never falls."""
        before = [entry.captured_at for entry in self._ledger.chain(content.path)]
        captured_at = max([self._landing.captured_at(content.delivery), *before])
        return Arrival(content, [Part(captured_at)], warnings=self._copy_warnings(content, captured_at))

    def _grown(self, content: Content, chain: Sequence[Entry], displaced: Sequence[Entry]) -> Arrival:
        last, warnings = chain[-1], []
        resumed = self._reader.resume(
            content.local, content.path, LastLoad(last.size_bytes, last.first_line or 1, last.rejected_rows > 0)
        )
        if resumed.line == 1:
            return self.whole(content)
        chain = _moved(chain, content.path)
        if resumed.after_false_row:
            chain[-1] = replace(chain[-1], reading=self._readings.cut_short(last.reading))
            warnings.append(f"{content.path}: line {resumed.line} was still being written when it was first loaded.")
        captured_at = max(self._landing.captured_at(content.delivery), last.captured_at)
        part = Part(captured_at, Span(resumed.line), sum(entry.loaded_rows or 0 for entry in chain))
        amended = chain if last.location != content.path else chain[-1:] * resumed.after_false_row
        return Arrival(content, [part], chain, [*displaced, *amended], warnings)

    def _recognise(self, found: Sorted, content: Content, chain: Sequence[Entry], displaced: Sequence[Entry]) -> None:
        """Note a file that holds nothing new, so that it is not read again."""
        *earlier, last = _moved(chain, content.path)
        last = replace(last, file_stamp=content.delivery.fingerprint)
        found.known[content.path] = [*earlier, last]
        found.amendments += [*displaced, *(earlier if chain[-1].location != content.path else ()), last]

    def _displaced(self, chain: Sequence[Entry], target: str) -> list[Entry]:
        """The entries that would pass for the latest at either end of a move, and no longer lie anywhere."""
        others = [*self._ledger.at(chain[-1].location), *self._ledger.at(target)]
        return [replace(entry, moved_to=NOWHERE) for entry in others if entry not in chain]

    def _same_delivery(self, content: Content, entry: Entry) -> bool:
        """Whether the same bytes under another path were captured at the same time, for the same partition."""
        if paths.partitions(content.path) != paths.partitions(entry.location):
            return False
        if not self._settings.captured_at and content.delivery.has_time_of(entry.file_stamp):
            return True  # the entry keeps its first capture time when the file is touched
        return self._landing.captured_at(content.delivery) == entry.captured_at

    def _starts_with(self, content: Content, chains: Iterable[Sequence[Entry]]) -> Sequence[Entry] | None:
        """The longest of some chains whose bytes a file starts with. A snapshot is never taken to have grown."""
        if self._settings.snapshot:
            return None
        # Every file starts with a bare header, which is no sign of anything.
        shorter = [
            c
            for c in chains
            if c and c[-1].size_bytes < content.size and any(e.loaded_rows or e.rejected_rows for e in c)
        ]
        digest, longest = hashlib.sha256(), None
        with self._landing.reading(content.delivery), content.local.open("rb") as file:
            for chain in sorted(shorter, key=lambda chain: chain[-1].size_bytes):
                while chunk := file.read(min(MIB, chain[-1].size_bytes - file.tell())):
                    digest.update(chunk)
                longest = chain if digest.hexdigest() == chain[-1].sha256 else longest
        return longest

    def _copy_warnings(self, content: Content, captured_at: datetime) -> list[str]:
        """A copy cannot be told from a file that is sent again, but can undo what came after the original."""
        ledger = self._ledger
        same = map(ledger.chain, ledger.locations_of.get(content.sha256, ()))
        original = next((chain for chain in same if self._same_delivery(content, chain[-1])), None)
        if not original or original[-1].location == content.path:
            return []
        undone = [
            entry.location
            for entry in ledger.amended([])
            if original[0].order < entry.order and entry.captured_at <= captured_at and entry not in original
        ]
        if not undone:
            return []
        return [
            f"{content.path} has the content and the capture time of {original[-1].location}, and is loaded as a new "
            f"delivery. Unless `order_by` decides, its rows now win over those of {undone[-1]}. If it is only a copy, "
            "deliver the later files again under new names, and keep copies out with `exclude`."
        ]


def _moved(chain: Sequence[Entry], location: str) -> list[Entry]:
    return [replace(entry, moved_to=None if entry.path == location else location) for entry in chain]
