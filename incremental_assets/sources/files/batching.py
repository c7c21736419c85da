"""Reading a landing folder: discover the files, parse each once, and give all that can be loaded as one batch.

A file that cannot be loaded is refused and stays pending, and the others go on.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from posixpath import dirname

from incremental_assets.bronze.batch import Batch, TableBatch
from incremental_assets.bronze.manifest import Entry
from incremental_assets.bronze.rejects import from_lines
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError, RefusedFile, RefusedRows
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import TEXT
from incremental_assets.declaration import Files
from incremental_assets.declaration.protection import places
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.files import columns, footers, paths, reload
from incremental_assets.sources.files.arrival import Arrival, Part
from incremental_assets.sources.files.discovery import Discovered, Discovery
from incremental_assets.sources.files.identity import Identifier
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.reading.spans import WHOLE
from incremental_assets.sources.files.readings import Readings
from incremental_assets.sources.files.rows import Origin, lacks_fields, rejects_of, rows_of
from incremental_assets.sources.files.work import FileDetails, copy_mark
from incremental_assets.sources.needs import Need
from incremental_assets.state.notices import Notices
from incremental_assets.state.run import TICK


@dataclass(frozen=True, kw_only=True)
class _Piece:
    """A part of a file, parsed."""

    arrival: Arrival
    part: Part
    parsed: Parsed
    origin: Origin


def read(context: ReadContext, table: BronzeTable, landing: Landing, *, declarations: str) -> Batches:
    """Yield the one batch of a run. `declarations` is for `FileDetails`."""
    with temporary_folder() as scratch, closing(landing):
        yield from _FolderRead(context, table, landing, scratch=scratch, declarations=declarations).batches()


class _FolderRead:
    """One attempt at reading a folder."""

    def __init__(
        self, context: ReadContext, table: BronzeTable, landing: Landing, *, scratch: Path, declarations: str
    ) -> None:
        self._context = context
        self._table = table
        self._landing = landing
        self._scratch = scratch
        self._declarations = declarations
        self._settings: Files = landing.settings
        self._needs = context.needs[table.key]
        self._before = table.state.load(FileDetails)
        self._known = [name for name in table.columns if name not in self._before.awaited]
        self._readings = Readings(self._settings, decimal_comma=self._needs.decimal_comma)
        self._reader = self._new_reader(self._settings)
        self._readers = {self._settings.encoding or "utf-8": self._reader}  # by encoding
        self._refused: dict[str, str] = {}  # the message, by path
        self._changed: set[str] = set()  # the paths of the files that changed while they were read

    def _new_reader(self, settings: Files) -> FileReader:
        return FileReader(
            settings,
            self._scratch,
            expected=self._needs.wanted(self._known),
            max_field_bytes=self._context.db.max_field_bytes,
            numbered_headers=self._before.spellings,
            mark_numbers=self._needs.decimal_comma,
        )

    def _reader_for(self, part: Part) -> FileReader:
        """Return the folder's reader, or for lines that are read again one of their own encoding."""
        encoding = self._readings.own_encoding(part.replaces.reading) if part.replaces else None
        if encoding is None:
            return self._reader
        if encoding not in self._readers:
            reader = self._new_reader(self._settings.model_copy(update={"encoding": encoding}))
            reader.numbered_headers = self._reader.numbered_headers
            self._readers[encoding] = reader
        return self._readers[encoding]

    def batches(self) -> Batches:
        found = self._discover()
        arrivals = found.arrivals
        for delivery, refusal in arrivals.refusals:
            self._refused[delivery.path] = str(refusal)
        pieces = self._parse(arrivals.to_load)
        opened = [arrival.content.delivery for arrival in arrivals.to_load if not arrival.content.is_private]
        if not self._settings.growing:
            opened += [delivery for delivery, _ in arrivals.refusals]
        self._changed = {delivery.path for delivery in opened if self._landing.changed(delivery)}
        try:
            yield self._batch(found, pieces)
        except RefusedRows as refusal:
            for path, cause in refusal.causes.items():
                reason = f"the warehouse does not take its rows ({cause}). Mend that, or remove the file."
                self._refused[path] = f"{path}: {reason}"
            yield self._batch(found, pieces)

    def _discover(self) -> Discovered:
        silvers = self._context.session.declaration.readers(self._table.key.name).values()
        identifier = Identifier(
            settings=self._settings,
            landing=self._landing,
            manifest=self._table.manifest,
            reader=self._reader,
            readings=self._readings,
            scratch=self._scratch,
            ordered=bool(silvers) and all(silver.order_by for silver in silvers),
            adds_up=not self._settings.snapshot and any(silver.adds_up for silver in silvers),
        )
        return Discovery(self._context, self._table, identifier, before=self._before).discover()

    def _parse(self, arrivals: Sequence[Arrival]) -> list[_Piece]:
        times = _load_times(arrivals, self._table.write_time())
        pieces = []
        for arrival in arrivals:
            for part in arrival.parts:
                try:
                    parsed = self._reader_for(part).read(arrival.content.local, arrival.path, part.span)
                except RefusedFile as refusal:
                    self._refused[arrival.path] = str(refusal)
                    break
                origin = Origin(
                    delivery=arrival.path,
                    source_file=_source_file(arrival, part),
                    captured_at=part.captured_at,
                    loaded_at=times[arrival.path, part.span.first],
                )
                pieces.append(_Piece(arrival=arrival, part=part, parsed=parsed, origin=origin))
        return pieces

    def _loadable(self, pieces: Sequence[_Piece]) -> list[_Piece]:
        """Leave out the files that are refused or have changed, and the rest of their snapshot, which loads whole."""
        out = self._changed | self._refused.keys()
        if self._settings.snapshot == "folder":
            folders = set(map(dirname, out))
            return [piece for piece in pieces if dirname(piece.arrival.path) not in folders]
        return [piece for piece in pieces if piece.arrival.path not in out]

    def _match(self, pieces: Sequence[_Piece]) -> list[tuple[_Piece, Mapping[str, str]]]:
        """Return the pieces that can be loaded, each with its headers by Bronze's column."""
        while True:
            pieces = self._loadable(pieces)
            arriving = (name for piece in pieces for name in piece.parsed.columns)
            matcher = columns.Matcher(self._needs, self._known, arriving)
            matched: list[tuple[_Piece, Mapping[str, str]]] = []
            for piece in pieces:
                path = piece.arrival.path
                file_format = paths.format_of(path, self._settings.format)
                whole_file = piece.part.span == WHOLE
                again = piece.part.replaces is not None
                match = matcher.match(piece.parsed, file_format, whole_file=whole_file, again=again)
                if match.refusal:
                    self._refused[path] = f"{path}: {match.refusal}"
                else:
                    matched.append((piece, match.headers))
            if len(matched) == len(pieces):  # otherwise a refused file's columns have had a say
                return matched

    def _batch(self, found: Discovered, parsed: Sequence[_Piece]) -> Batch:
        table = self._table
        matched = self._match(parsed)
        pieces = [piece for piece, _ in matched]
        self._check_paths_are_unprotected(pieces)
        schema = {name: TEXT for _, headers in matched for name in headers}
        if schema and any(piece.parsed.marks_numbers for piece in pieces):
            schema[names.NUMBERS] = TEXT
        awaited = self._awaited(pieces, delivered=[*self._known, *schema])
        bronze_columns = {*self._known, *schema, *awaited}
        marks = {}
        if any(lacks_fields(piece.parsed, headers, bronze_columns) for piece, headers in matched):
            marks[names.NULLS] = TEXT
        amendments = self._amendments(found, pieces)
        written_at = max((piece.origin.loaded_at for piece in pieces), default=table.write_time())

        kept = self._keep_unread(found, pieces, amendments)
        # Half of a file is not a bad file, and nor is one whose rows are kept as they were read.
        excused = self._changed | {entry.location for entry in kept if entry.location not in found.pending}
        refused = tuple(message for path, message in self._refused.items() if path not in excused)
        result = BronzeResult(
            status="",
            loaded_files=len({piece.arrival.path for piece in pieces}),
            rejected_rows=sum(piece.parsed.malformed_rows for piece in pieces),
            watermark=written_at if pieces else table.state.watermark,
            window_from=min((piece.part.captured_at for piece in pieces), default=None),
            window_to=max((piece.part.captured_at for piece in pieces), default=None),
            refused_files=refused,
            synced_until=found.waiting_since,
            warnings=(*found.arrivals.warnings, *self._warnings(found)),
        )
        files = [piece.parsed for piece in pieces]
        notices = Notices().add(
            *found.notices,
            *(columns.never_delivered(column, need, files) for column, need in awaited.items()),
        )
        given = TableBatch(
            key=table.key,
            result=result,
            written_at=written_at,
            schema=schema | dict.fromkeys(awaited, TEXT) | marks,
            rows=[
                rows_of(
                    piece.parsed,
                    headers,
                    piece.origin,
                    rows_before=piece.part.rows_before,
                    bronze_columns=bronze_columns,
                )
                for piece, headers in matched
                if headers
            ],
            rejects=[rejects_of(piece.parsed, piece.origin) for piece in pieces if piece.parsed.malformed_rows],
            expects_rejects=True,
            repaired_rejects=self._repaired_rejects(pieces, amendments),
            new_entries=[*found.restored, *self._entries(pieces, amendments)],
            amended_entries=[*amendments, *kept],
            notices=notices,
            error="\n".join(refused) or None,
        )
        checkpoint = FileDetails(
            spellings=self._reader.numbered_headers.columns,
            entries=len(table.manifest.summaries) + len(pieces),
            markers=found.uses_markers,
            awaited=sorted({*self._before.awaited, *awaited} - schema.keys()),
            copies=self._copies(found, pieces),
            ends_lines=self._before.ends_lines if self._changed else found.ends_lines,
            lacks_rows=self._lacks_rows(found, pieces),
            declarations=self._declarations,
        )
        return Batch([given], checkpoint, partial=bool(self._changed))

    def _check_paths_are_unprotected(self, pieces: Sequence[_Piece]) -> None:
        from_folders = {name for piece in pieces for name in piece.parsed.constants}
        for place in places(self._table.protection.declared, from_folders):
            raise DeclarationError(
                f"`protect` names {place.entry}, which the names of folders give, and each row keeps its file's path. "
                "Nothing was loaded. Deliver it as a column, in folders that do not show it."
            )

    def _awaited(self, pieces: Sequence[_Piece], *, delivered: Sequence[str]) -> dict[str, Need]:
        """Return the columns that Silver reads and no JSON has had. Bronze gets them, for Silver's sake."""
        awaited = self._needs.awaited(self._known, delivered)
        if not awaited:
            return {}
        files = [piece.origin.source_file for piece in pieces] + [seen.path for seen in self._table.manifest.summaries]
        formats = {paths.format_of(path, self._settings.format) for path in files}
        return awaited if formats.intersection(columns.SPARSE_FORMATS) else {}

    def _amendments(self, found: Discovered, pieces: Sequence[_Piece]) -> list[Entry]:
        """Return what this run has learnt of the manifest's entries."""
        manifest = self._table.manifest
        amendments = list(found.arrivals.amendments)
        for arrival in {piece.arrival.path: piece.arrival for piece in pieces}.values():
            amendments += arrival.amendments
        for piece in pieces:
            if piece.part.replaces:
                amendments.append(replace(piece.part.replaces, withdrawn_at=piece.origin.loaded_at))
        if any(not seen.reading and not seen.withdrawn for seen in manifest.summaries):  # so that later edits are seen
            unknown = [entry for entry in manifest.amended(amendments) if not entry.reading]
            amendments += [replace(entry, reading=self._readings.assumed()) for entry in unknown]
        return amendments

    def _keep_unread(self, found: Discovered, pieces: Sequence[_Piece], amendments: Sequence[Entry]) -> list[Entry]:
        """Stop for the files that cannot be read again. Return the amendments that keep their rows as they are."""
        if not found.rereads:
            return []
        postponed = {*found.waiting, *self._changed}
        if self._settings.snapshot == "folder":
            folders = set(map(dirname, postponed))
            postponed.update(path for path in self._table.manifest.last_seen if dirname(path) in folders)
        return reload.keep_unread(
            self._table,
            self._readings,
            self._table.manifest.amended(amendments),
            again=[piece.part for piece in pieces],
            refusals=self._refused,
            postponed=postponed,
        )

    def _repaired_rejects(self, pieces: Sequence[_Piece], amendments: Sequence[Entry]) -> str | None:
        """Return the condition of the rejects whose lines this run reads again, such as one that was cut short."""
        first_lines = {}
        for piece in pieces:
            chain = piece.arrival.chain
            if chain and chain[-1].rejected_rows and not piece.part.replaces:
                first_lines[chain[-1].load] = piece.part.span.first
        first_lines |= {entry.load: 0 for entry in amendments if entry.withdrawn_at and entry.rejected_rows}
        return from_lines(self._context.db.dialect, first_lines) if first_lines else None

    def _copies(self, found: Discovered, pieces: Sequence[_Piece]) -> list[str]:
        """Return the marks of the folder's copies. One stays pending for as long as its original does."""
        unloaded = {arrival.path for arrival in found.arrivals.to_load} | self._refused.keys()
        unloaded -= {piece.arrival.path for piece in pieces}
        new = [copy_mark(copy) for copy, original in found.arrivals.copies if original not in unloaded]
        return sorted({*found.copies, *new})

    def _lacks_rows(self, found: Discovered, pieces: Sequence[_Piece]) -> bool:
        """Return whether Bronze still lacks rows that a later run must try to get back."""
        return bool(set(found.lost) - {piece.part.replaces.load for piece in pieces if piece.part.replaces})

    def _entries(self, pieces: Sequence[_Piece], amendments: Sequence[Entry]) -> list[Entry]:
        """Return the pieces' entries. A file goes on from the one that was at its path, unless that has moved away."""
        manifest = self._table.manifest
        first_loads: dict[str, str] = {}  # by location
        if amendments or any(piece.arrival.path in manifest.last_seen for piece in pieces):
            for entry in manifest.amended(amendments):
                first_loads.setdefault(entry.location, entry.first_load or entry.name)
        entries = []
        for piece in pieces:
            entry = self._entry(piece, first_load=first_loads.get(piece.arrival.path))
            first_loads.setdefault(piece.arrival.path, entry.first_load or entry.name)
            entries.append(entry)
        return entries

    def _entry(self, piece: _Piece, *, first_load: str | None) -> Entry:
        content = piece.arrival.content
        part = piece.part
        entry = Entry(
            path=piece.origin.source_file,
            loaded_at=piece.origin.loaded_at,
            captured_at=part.captured_at,
            batch_id=self._table.batch_id,
            sha256=content.sha256,
            file_stamp=content.delivery.fingerprint,
            size_bytes=content.size,
            rejected_rows=piece.parsed.malformed_rows,
            first_line=part.span.first if part.span.first > 1 else None,
            reading=self._readings.present(piece.parsed.found),
            moved_to=content.path if content.path != piece.origin.source_file else None,
            snapshot_name=part.snapshot_name,
            revises=part.joins,
            first_load=first_load,
            footer=footers.wording(piece.parsed),
        )
        old = part.replaces
        if old:
            return replace(
                entry,
                sha256=old.sha256,
                size_bytes=old.size_bytes,
                revises=old.revises or old.batch_id,
                first_load=old.first_load,
            )
        return entry

    def _warnings(self, found: Discovered) -> list[str]:
        """Return what the files' owner should know of this run."""
        warnings = [
            f"{path} changed while it was read, and is left for the next run." for path in sorted(self._changed)
        ]
        if found.restored:
            manifest = self._context.session.store.loaded_files
            warnings.append(
                f"{len(found.restored)} of this table's rows had been deleted from {manifest.label}, and have been "
                "restored from Bronze."
            )
        return warnings


def _source_file(arrival: Arrival, part: Part) -> str:
    """Return a part's `audit__source_file`. Lines that are read again keep theirs."""
    return part.replaces.path if part.replaces else arrival.path


def _load_times(arrivals: Sequence[Arrival], start: datetime) -> dict[tuple[str, int], datetime]:
    """Return each part's update timestamp, by its file's path and its first line.

    The merge orders by capture time, then by this time, then by path as text. So earlier loads that are read again
    get their times first, in their old order. And among parts of one capture time, the time moves on wherever the
    order of the names' numbers differs from that of their text.
    """
    groups: dict[datetime | None, list[tuple[Arrival, Part]]] = defaultdict(list)  # by the earlier load's time
    for arrival in arrivals:
        for part in arrival.parts:
            groups[part.replaces.loaded_at if part.replaces else None].append((arrival, part))

    times = {}
    for earlier in [*sorted(time for time in groups if time), None]:
        last: dict[datetime, tuple[str, datetime]] = {}  # by capture time, the latest part's name and time
        for arrival, part in sorted(groups[earlier], key=lambda each: paths.by_numbers(_source_file(*each))):
            name = _source_file(arrival, part)
            previous_name, time = last.get(part.captured_at, (name, start))
            if name < previous_name:
                time += TICK
            last[part.captured_at] = (name, time)
            times[arrival.path, part.span.first] = time
        start = max((time for _, time in last.values()), default=start) + TICK
    return times
