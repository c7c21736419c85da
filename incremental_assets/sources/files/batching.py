"""Reading a landing folder: discover the files, parse each once, and give all that can be loaded as one batch.

A file that cannot be loaded is refused and stays pending, and the others go on.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from posixpath import dirname

from incremental_assets.bronze.batch import Batch, TableBatch
from incremental_assets.bronze.manifest import Entry, Summary
from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.errors import RefusedFile, RefusedRows
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import TEXT
from incremental_assets.declaration import Files
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.files import columns, paths, reload
from incremental_assets.sources.files.arrival import Arrival, Part
from incremental_assets.sources.files.discovery import Discovered, Discovery
from incremental_assets.sources.files.identity import Identifier
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.reading.spans import WHOLE
from incremental_assets.sources.files.rows import Origin, rejects_of, rows_of
from incremental_assets.sources.files.work import FileDetails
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
        self._readings = reload.Readings(self._settings, decimal_comma=self._needs.decimal_comma)
        self._reader = FileReader(
            self._settings,
            scratch,
            expected=self._needs.wanted(self._known),
            max_field_bytes=context.db.max_field_bytes,
            numbered_headers=self._before.spellings,
            mark_numbers=self._needs.decimal_comma,
        )
        self._refused: dict[str, str] = {}  # the message, by path
        self._changed: set[str] = set()  # the paths of the files that changed while they were read

    def batches(self) -> Batches:
        found = self._discover()
        arrivals = found.arrivals
        for delivery, refusal in arrivals.refusals:
            self._refused[delivery.path] = str(refusal)
        pieces = self._parse(arrivals.to_load)
        if not self._settings.growing:  # such files are read from a copy
            opened = [arrival.content.delivery for arrival in arrivals.to_load]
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
        identifier = Identifier(
            settings=self._settings,
            landing=self._landing,
            manifest=self._table.manifest,
            reader=self._reader,
            readings=self._readings,
            scratch=self._scratch,
        )
        discovery = Discovery(
            context=self._context,
            table=self._table,
            settings=self._settings,
            landing=self._landing,
            identifier=identifier,
        )
        return discovery.discover(had_markers=self._before.markers)

    def _parse(self, arrivals: Sequence[Arrival]) -> list[_Piece]:
        times = _load_times(arrivals, self._table.write_time())
        pieces = []
        for arrival in arrivals:
            for part in arrival.parts:
                try:
                    parsed = self._reader.read(arrival.content.local, arrival.path, part.span)
                except RefusedFile as refusal:
                    self._refused[arrival.path] = str(refusal)
                    break
                replaced = part.replaces
                origin = Origin(
                    delivery=arrival.path,
                    source_file=replaced.path if replaced else arrival.path,  # lines that are read again keep theirs
                    captured_at=part.captured_at,
                    loaded_at=times[replaced.loaded_at if replaced else None],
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
                match = matcher.match(piece.parsed, file_format, whole_file=piece.part.span == WHOLE)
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
        schema = {name: TEXT for _, headers in matched for name in headers}
        if schema and any(piece.parsed.marks_numbers for piece in pieces):
            schema[names.NUMBERS] = TEXT
        awaited = self._awaited(pieces, delivered=[*self._known, *schema])
        amendments = self._amendments(found, pieces)
        written_at = max((piece.origin.loaded_at for piece in pieces), default=table.write_time())

        # Half of a file is not a bad file.
        refused = tuple(message for path, message in self._refused.items() if path not in self._changed)
        result = BronzeResult(
            status="",
            loaded_files=len({piece.arrival.path for piece in pieces}),
            rejected_rows=sum(piece.parsed.malformed_rows for piece in pieces),
            watermark=written_at if pieces else table.state.watermark,
            window_from=min((piece.part.captured_at for piece in pieces), default=None),
            window_to=max((piece.part.captured_at for piece in pieces), default=None),
            refused_files=refused,
            warnings=(*found.arrivals.warnings, *self._warnings(pieces)),
        )
        files = [piece.parsed for piece in pieces]
        notices = Notices().add(
            *found.notices,
            *(columns.never_delivered(column, need, files) for column, need in awaited.items()),
            *reload.notices(self._counting(amendments), self._readings),
        )
        given = TableBatch(
            key=table.key,
            result=result,
            written_at=written_at,
            schema=schema | dict.fromkeys(awaited, TEXT),
            rows=[
                rows_of(piece.parsed, headers, piece.origin, rows_before=piece.part.rows_before)
                for piece, headers in matched
                if headers
            ],
            rejects=[rejects_of(piece.parsed, piece.origin) for piece in pieces if piece.parsed.malformed_rows],
            expects_rejects=True,
            new_entries=[self._entry(piece) for piece in pieces],
            amended_entries=amendments,
            notices=notices,
            error="\n".join(refused) or None,
        )
        checkpoint = FileDetails(
            spellings=self._reader.numbered_headers.columns,
            entries=len(table.manifest.summaries) + len(pieces),
            markers=found.uses_markers,
            awaited=sorted({*self._before.awaited, *awaited} - schema.keys()),
            declarations=self._declarations,
        )
        return Batch([given], checkpoint)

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
        options = self._context.options
        amendments = list(found.arrivals.amendments)
        for arrival in {piece.arrival.path: piece.arrival for piece in pieces}.values():
            amendments += arrival.amendments
        for piece in pieces:
            if piece.part.replaces:
                amendments.append(replace(piece.part.replaces, withdrawn_at=piece.origin.loaded_at))
        if options.confirm and options.mode == "incremental":
            amendments += reload.accept(manifest.amended(amendments), self._readings)
        if any(not seen.reading and not seen.withdrawn for seen in manifest.summaries):  # so that later edits are seen
            unknown = [entry for entry in manifest.amended(amendments) if not entry.reading]
            amendments += [replace(entry, reading=self._readings.assumed()) for entry in unknown]
        return amendments

    def _counting(self, amendments: Sequence[Entry]) -> Sequence[Entry | Summary]:
        """Return the earlier loads whose rows still count."""
        if amendments:
            return self._table.manifest.amended(amendments)
        return [seen for seen in self._table.manifest.summaries if not seen.withdrawn]

    def _entry(self, piece: _Piece) -> Entry:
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
        )
        old = part.replaces
        if old:
            return replace(entry, sha256=old.sha256, size_bytes=old.size_bytes, revises=old.revises or old.batch_id)
        return entry

    def _warnings(self, pieces: Sequence[_Piece]) -> list[str]:
        """Return what the files' owner should know of this run."""
        warnings = [
            f"{path} changed while it was read, and is left for the next run." for path in sorted(self._changed)
        ]
        for piece in pieces:
            warnings += [*piece.parsed.warnings, *piece.arrival.warnings]
            captured_at = piece.part.captured_at
            if captured_at > piece.origin.loaded_at + timedelta(days=1):  # a name may hold a local time
                warnings.append(
                    f"{piece.arrival.path} is dated {captured_at:%Y-%m-%d}, which is in the future. Unless `order_by` "
                    "decides, its rows win over those of every file before that date. Check its time and `captured_at`."
                )
        forgotten = self._before.entries - len(self._table.manifest.summaries)
        if forgotten > 0:
            manifest = self._context.session.store.loaded_files
            warnings.append(
                f"{forgotten} of this table's rows have been deleted from {manifest.label}. Those files count as new "
                "if they are still in the folder, and then win over others of the same capture time. If one of those "
                "is no longer there, deliver it again."
            )
        return warnings


def _load_times(arrivals: Sequence[Arrival], start: datetime) -> dict[datetime | None, datetime]:
    """Return an update timestamp for each earlier load that is read again, in their order, then one for the rest."""
    earlier = sorted({part.replaces.loaded_at for arrival in arrivals for part in arrival.parts if part.replaces})
    return {loaded_at: start + number * TICK for number, loaded_at in enumerate([*earlier, None])}
