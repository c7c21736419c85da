"""Loading Bronze from a landing folder: choose the files, stage them, and commit them all in one transaction."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from pathlib import Path
from posixpath import dirname

from incremental_assets.bronze.table import Batch, BronzeTable
from incremental_assets.core import names
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import TEXT
from incremental_assets.declaration import Files
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.files import lacking, paths, rereading
from incremental_assets.sources.files.arrivals import Arrivals
from incremental_assets.sources.files.choosing import Choice, Chooser
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.ledger import Entry, FileDetails, Ledger
from incremental_assets.sources.files.parts import Arrival
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.files.readings import Readings
from incremental_assets.sources.files.staging import Piece, Staged, Staging, wanted_columns
from incremental_assets.sources.needs import Needs
from incremental_assets.sql.script import Script
from incremental_assets.state.run import Run


def load(run: Run, settings: Files, landing: Landing, needs: Needs) -> Loaded:
    """Load what is new."""
    with temporary_folder() as scratch, closing(landing):
        return _Load(run, settings, landing, needs, scratch).perform()


class _Load:
    def __init__(self, run: Run, settings: Files, landing: Landing, needs: Needs, scratch: Path) -> None:
        self.run, self.settings, self.landing, self.bronze = run, settings, landing, BronzeTable(run)
        self.before, self.needs = run.state.load(FileDetails), needs
        self.known = known = [name for name in self.bronze.columns if name not in self.before.awaited]
        self.ledger = Ledger(run.store, run.table, blank=self.bronze.fields is None)
        self.readings = Readings(settings, needs.decimal_comma)
        self.reader = FileReader(
            settings,
            scratch,
            wanted_columns(needs, known),
            run.db.max_field_bytes,
            self.before.spellings,
            needs.decimal_comma,
        )
        arrivals = Arrivals(settings, landing, self.ledger, self.reader, self.readings, scratch)
        self.chooser = Chooser(run, settings, landing, self.ledger, arrivals, self.readings)
        self.staging = Staging(run.db, settings, self.reader, needs, known, run.batch_id)
        self.deliveries: dict[str, Delivery] = {}  # those that are chosen or refused, by path
        self.changed: set[str] = set()  # the paths of those that changed while they were read

    def perform(self) -> Loaded:
        choice = self.chooser.choose(self.before.markers)
        self.deliveries = {arrival.content.path: arrival.content.delivery for arrival in choice.arrivals}
        for delivery, refusal in choice.refusals:
            self.deliveries[delivery.path], self.staging.refused[delivery.path] = delivery, str(refusal)
        staged = self.staging.stage(choice.arrivals, self.run.write_time(), self._loadable)
        return Loaded(self._commit(choice, staged), self.bronze.preview)

    def _loadable(self, arrivals: Sequence[Arrival]) -> list[Arrival]:
        if not self.settings.growing:  # such files are read from a copy
            self.changed |= {path for path, delivery in self.deliveries.items() if self.landing.changed(delivery)}
        out = self.changed | self.staging.refused.keys()
        held = set(map(dirname, out)) if self.settings.snapshot == "folder" else set()  # a snapshot loads whole
        return [a for a in arrivals if a.content.path not in out and dirname(a.content.path) not in held]

    def _commit(self, choice: Choice, staged: Staged) -> BronzeResult:
        run, ledger, pieces = self.run, self.ledger, staged.pieces
        files = list({piece.arrival.content.path: piece.arrival for piece in pieces}.values())
        entries = list(map(self._entry, pieces))
        amendments = [*choice.amendments, *(entry for file in files for entry in file.amendments)]
        amendments += [replace(p.part.replaces, withdrawn_at=p.loaded_at) for p in pieces if p.part.replaces]
        if run.options.confirm and run.options.mode == "incremental":
            amendments += rereading.accept(ledger.amended(amendments), self.readings)
        counting = ledger.amended(amendments) if amendments else [seen for seen in ledger.seen if not seen.withdrawn]
        written_at = max((piece.loaded_at for piece in pieces), default=run.write_time())

        # Half of a file is not a bad file.
        refused = tuple(message for path, message in self.staging.refused.items() if path not in self.changed)
        awaited = self._awaited(staged)
        warnings = [
            *choice.warnings,
            *awaited.values(),
            *(f"{path} changed while it was read, and is left for the next run." for path in sorted(self.changed)),
            *(warning for piece in pieces for warning in _warnings(piece)),
            *rereading.warnings(counting, self.readings),
            *self._forgotten(),
        ]
        result = BronzeResult(
            status="",
            loaded_files=len(files),
            rejected_rows=sum(piece.parsed.malformed_rows for piece in pieces),
            watermark=written_at if files else run.state.watermark,
            window_from=min((piece.part.captured_at for piece in pieces), default=None),
            window_to=max((piece.part.captured_at for piece in pieces), default=None),
            refused_files=refused,
            warnings=tuple(dict.fromkeys(warnings)),
        )
        self.bronze.prepare({**staged.columns, **dict.fromkeys(awaited, TEXT)})
        noted = [*ledger.enter(entries), *ledger.amend(amendments), *ledger.assume_reading(self.readings.assumed())]
        details = FileDetails(
            spellings=self.reader.numbered_headers.columns,
            entries=len(ledger.seen) + len(entries),
            markers=choice.uses_markers,
            awaited=sorted({*self.before.awaited, *awaited} - staged.columns.keys()),
        )
        self.bronze.keep_malformed(staged.malformed)
        beside = Script(statements=noted)
        batch = Batch(
            staged.rows, written_at, beside, [*amendments, *entries], details, error="\n".join(refused) or None
        )
        return self.bronze.append(batch, lambda _: result)

    def _awaited(self, staged: Staged) -> dict[str, str]:
        """A warning by column, for those that Silver reads and no JSON has had. Bronze gets them, for Silver's sake."""
        delivered = [*self.known, *staged.columns]
        unmet = [need for need in self.needs.columns(self.known) if not (need.key or need.is_met(delivered))]
        files = chain((piece.path for piece in staged.pieces), (seen.path for seen in self.ledger.seen))
        if not (delivered and unmet and any(paths.format_of(f, self.settings.format) in lacking.SPARSE for f in files)):
            return {}
        warnings = {}
        for need in unmet:
            remedies = (lacking.advice([need], piece.parsed, None) for piece in staged.pieces)
            warnings[names.snake(need.names[0])] = lacking.never_delivered(need, next(filter(None, remedies), ""))
        return warnings

    def _entry(self, piece: Piece) -> Entry:
        content, part, old = piece.arrival.content, piece.part, piece.part.replaces
        return Entry(
            path=piece.path,
            loaded_at=piece.loaded_at,
            captured_at=part.captured_at,
            batch_id=self.run.batch_id,
            sha256=old.sha256 if old else content.sha256,
            file_stamp=content.delivery.fingerprint,
            size_bytes=old.size_bytes if old else content.size,
            rejected_rows=piece.parsed.malformed_rows,
            loaded_rows=None,
            first_line=part.span.first if part.span.first > 1 else None,
            reading=self.readings.now(piece.parsed.found),
            moved_to=content.path if content.path != piece.path else None,
            snapshot_name=part.snapshot_name,
            revises=(old.revises or old.batch_id) if old else part.joins,
        )

    def _forgotten(self) -> list[str]:
        if (missing := self.before.entries - len(self.ledger.seen)) <= 0:
            return []
        return [
            f"{missing} of this table's rows have been deleted from {self.run.store.loaded_files.label}. Those files "
            "count as new if they are still in the folder, and then win over others of the same capture time. If one "
            "of those is no longer there, deliver it again."
        ]


def _warnings(piece: Piece) -> list[str]:
    """What the owner of a file should know."""
    warnings, captured_at = [*piece.parsed.warnings, *piece.arrival.warnings], piece.part.captured_at
    if captured_at > piece.loaded_at + timedelta(days=1):  # a name may hold a local time
        warnings.append(
            f"{piece.arrival.content.path} is dated {captured_at:%Y-%m-%d}, which is in the future. Unless `order_by` "
            "decides, its rows win over those of every file before that date. Check its time and `captured_at`."
        )
    return warnings
