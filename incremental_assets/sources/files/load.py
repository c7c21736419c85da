"""Loading Bronze from a landing folder: each delivery once, and all of a run's in one transaction."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import duckdb

from incremental_assets.bronze.table import AUDIT_COLUMNS, Batch, BronzeTable, Rows
from incremental_assets.core import names
from incremental_assets.core.digests import mark
from incremental_assets.core.errors import DatabaseError, RefusedFile
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import BIGINT, LARGE_TEXT, TEXT, TIMESTAMP, Schema
from incremental_assets.declaration import Files
from incremental_assets.engines.duckdb.dialect import DuckDBDialect
from incremental_assets.engines.local import local_duckdb
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.files import ledger
from incremental_assets.sources.files.landing.folder import Landing
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading.headers import match_headers
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.files.reading.reader import FileReader
from incremental_assets.sources.needs import Need, Needs, explain, unmet
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import select_list
from incremental_assets.sql.script import Script
from incremental_assets.state.model import Details
from incremental_assets.state.run import Run
from incremental_assets.state.tables import LOADED_FILES

FILES_PER_STATEMENT = 200

REJECTS: Schema = {
    names.SOURCE_FILE: TEXT,
    "audit__line": BIGINT,
    "audit__text": LARGE_TEXT,
    names.REASON: TEXT,
    names.BATCH: TEXT,
    names.UPDATED: TIMESTAMP,
}

_READER = DuckDBDialect()


class FileDetails(Details):
    spellings: dict[str, str] = {}  # the column of each header that had to be numbered


@dataclass(frozen=True)
class Arrival:
    """A file with new content."""

    delivery: Delivery
    local: Path
    sha256: str
    captured_at: datetime
    parsed: Parsed

    def warnings(self, now: datetime) -> tuple[str, ...]:
        """What its owner should know."""
        if self.captured_at <= now + timedelta(days=1):  # a name may hold a local time
            return self.parsed.warnings
        return (
            *self.parsed.warnings,
            f"{self.delivery.path} is dated {self.captured_at:%Y-%m-%d}, which is in the future. Unless `order_by` "
            "decides, its rows win over those of every file before that date. Check its time and `captured_at`.",
        )


@dataclass(frozen=True)
class _Staged:
    """Files whose rows are in the warehouse's work tables."""

    files: Sequence[Arrival]
    refused: Sequence[str]  # for lacking a column
    columns: Schema
    rows: Sequence[Rows]
    malformed: Sequence[Rows]


def load(run: Run, settings: Files, landing: Landing, needs: Needs) -> Loaded:
    """Load the files that are new."""
    with temporary_folder() as scratch:
        return _Load(run, settings, landing, needs, scratch).perform()


class _Load:
    def __init__(self, run: Run, settings: Files, landing: Landing, needs: Needs, scratch: Path) -> None:
        self.run, self.settings, self.landing, self.needs, self.scratch = run, settings, landing, needs, scratch
        self.bronze, self.written_at = BronzeTable(run), run.write_time()
        self.wanted = [names.snake(name) for need in needs(self.bronze.columns) for name in need.names]
        numbered = run.state.recall(FileDetails).spellings
        self.reader = FileReader(settings, scratch, self.wanted, run.db.max_field_bytes, numbered)
        self.refused: list[str] = []
        self.warnings: list[str] = []

    def perform(self) -> Loaded:
        arrivals, verified = self._read(), False
        while True:
            staged, failure = self._try_to_stage(arrivals)
            steady = [arrival for arrival in arrivals if self._steady(arrival.delivery)]
            if len(steady) < len(arrivals):
                arrivals = steady
            elif staged:
                return Loaded(self._commit(staged), self.bronze.preview)
            elif arrivals and not verified:
                # Files are first read on trust, which is fast. Only a failure has each one looked at closely.
                arrivals, verified = [a for arrival in arrivals for a in self._verified(arrival)], True
            elif failure:
                raise failure

    # Read

    def _read(self) -> list[Arrival]:
        run, listing = self.run, self.landing.scan()
        self.warnings += listing.warnings
        arrivals, touched = [], []
        unseen: list[tuple[Delivery, ledger.LastLoad | None]] = [(delivery, None) for delivery in listing.deliveries]
        for delivery, last in ledger.unseen(run.store, run.table, listing.deliveries) if self.bronze.fields else unseen:
            if self._unsettled(delivery):
                run.log.info("%s: %s may still be changing, and is left for the next run", run.key, delivery.path)
                continue
            try:
                local, sha256 = self.landing.fetch(delivery, self.scratch)
                if last and last.sha256 == sha256:
                    touched.append((delivery, last))
                    continue
                captured_at = self.landing.captured_at(delivery)
                captured_at = max(captured_at, last.captured_at) if last else captured_at
                arrivals.append(Arrival(delivery, local, sha256, captured_at, self.reader.open(local, delivery.path)))
            except RefusedFile as refusal:
                self._refuse(delivery, refusal)
        if touched:
            run.write(ledger.note_touched(run.store, run.table, touched))
        return arrivals

    def _unsettled(self, delivery: Delivery) -> bool:
        """Whether a sensor's run must leave a file: the sensor saw it changing, or it has been written since."""
        marks = self.run.options.unsettled
        recent = abs(time.time() - delivery.modified.timestamp()) < self.settings.settle.total_seconds()
        return marks is not None and (recent or mark(self.run.key.name, delivery.path) in marks)

    def _verified(self, arrival: Arrival) -> list[Arrival]:
        try:
            return [replace(arrival, parsed=self.reader.verify(arrival.local, arrival.delivery.path))]
        except RefusedFile as refusal:
            self._refuse(arrival.delivery, refusal)
            return []

    def _refuse(self, delivery: Delivery, refusal: RefusedFile) -> None:
        if self._steady(delivery):  # half of a file is not a bad file
            self.refused.append(str(refusal))

    def _steady(self, delivery: Delivery) -> bool:
        if changed := self.landing.changed(delivery):
            self.warnings.append(f"{delivery.path} changed while it was read, and is left for the next run.")
        return not changed

    # Stage

    def _try_to_stage(self, arrivals: Sequence[Arrival]) -> tuple[_Staged | None, Exception | None]:
        """The staged files, or else an error that one of them may have caused."""
        try:
            return self._stage(arrivals), None
        except (DatabaseError, duckdb.Error) as error:
            if type(error) in DatabaseError.__subclasses__():  # a lost connection or a missing grant is no file's fault
                raise
            return None, error

    def _stage(self, arrivals: Sequence[Arrival]) -> _Staged:
        accepted, refused = self._accept(arrivals)
        files = [arrival for arrival, _ in accepted]
        schema = {name: TEXT for _, columns in accepted for name in columns}
        rows = self._upload("files", schema | AUDIT_COLUMNS, [self._row_select(f, h, schema) for f, h in accepted if h])
        malformed = [self._malformed_select(file) for file in files if file.parsed.malformed_rows]
        return _Staged(files, refused, schema, rows, self._upload("malformed", REJECTS, malformed))

    def _accept(self, arrivals: Sequence[Arrival]) -> tuple[list[tuple[Arrival, dict[str, str]]], list[str]]:
        """The files that have the columns that Silver needs, each with its headers by Bronze column."""
        known, accepted, refused = self.bronze.columns, [], []
        arriving = dict.fromkeys(name for arrival in arrivals for name in arrival.parsed.columns)
        verdicts: dict[tuple[tuple[str, ...], int], tuple[dict[str, str], list[Need]]] = {}
        for arrival in arrivals:
            headers = arrival.parsed.columns
            if (memo := (headers, len(known))) not in verdicts:
                columns = match_headers(headers, [*known, *self.wanted])
                verdicts[memo] = columns, unmet(self.needs(known), columns, known, arriving) if headers else []
            columns, lacking = verdicts[memo]
            if lacking and not _only_deletes(arrival.parsed, lacking):
                refused.append(f"{arrival.delivery.path}: {explain(lacking, columns)}")
                continue
            known += [name for name in columns if name not in known]
            accepted.append((arrival, columns))
        return accepted, refused

    def _row_select(self, file: Arrival, headers: dict[str, str], schema: Schema) -> str:
        columns = {n: _READER.quote(headers[n]) if n in headers else _READER.cast("NULL", TEXT) for n in schema}
        audit = [file.captured_at, self.written_at, self.run.batch_id, file.delivery.path]
        columns |= zip(AUDIT_COLUMNS, [*map(_READER.literal, audit), names.ROW_NUMBER], strict=True)
        return f"SELECT {select_list(_READER, columns)} FROM ({file.parsed.select})"

    def _malformed_select(self, file: Arrival) -> str:
        origin = {names.SOURCE_FILE: file.delivery.path, names.BATCH: self.run.batch_id, names.UPDATED: self.written_at}
        columns = {name: _READER.literal(origin[name]) if name in origin else _READER.quote(name) for name in REJECTS}
        return f"SELECT {select_list(_READER, columns)} FROM ({file.parsed.malformed})"

    def _upload(self, role: str, schema: Schema, selects: Sequence[str]) -> list[Rows]:
        """Put what DuckDB reads from the files into work tables."""
        starts = range(0, len(selects), FILES_PER_STATEMENT)
        unions = [" UNION ALL ".join(selects[start : start + FILES_PER_STATEMENT]) for start in starts]
        relations = self.run.db.stage_files(role, schema, unions) if unions else []
        return [Rows(list(schema), f"SELECT * FROM {relation} f") for relation in relations]

    # Commit

    def _commit(self, staged: _Staged) -> BronzeResult:
        run, files, now = self.run, staged.files, self.written_at
        self.bronze.prepare(staged.columns)
        refused = (*self.refused, *staged.refused)
        result = BronzeResult(
            status="",
            loaded_files=len(files),
            rejected_rows=sum(file.parsed.malformed_rows for file in files),
            watermark=now if files else run.state.watermark,
            window_from=min((file.captured_at for file in files), default=None),
            window_to=max((file.captured_at for file in files), default=None),
            refused_files=refused,
            warnings=(*self.warnings, *(warning for file in files for warning in file.warnings(now))),
        )
        entries = [self._entry(file) for file in files]
        beside = self._keep_malformed(staged.malformed) + self._enter(entries)
        numbered = self.reader.numbered_headers.columns
        details = FileDetails(spellings=numbered) if numbered else None
        batch = Batch(staged.rows, now, beside, entries, details, error="\n".join(refused) or None)
        return self.bronze.append(batch, lambda _: result)

    def _keep_malformed(self, malformed: Sequence[Rows]) -> Script:
        db, table = self.run.db, self.run.db.dialect.beside(self.run.table, "__rejects")
        if self.bronze.fields and not malformed:
            return Script()
        inserts = [db.dialect.insert(table, rows.columns, rows.select) for rows in malformed]
        return Script(ddl.conform(db.dialect, table, db.find(table), REJECTS), inserts)

    def _entry(self, file: Arrival) -> dict[str, object]:
        """A file's row in loaded_files, but for the count of loaded rows."""
        return {
            "table_name": self.run.db.dialect.identity(self.run.table),
            "path": file.delivery.path,
            "loaded_at": self.written_at,
            "captured_at": file.captured_at,
            "batch_id": self.run.batch_id,
            "sha256": file.sha256,
            "file_stamp": file.delivery.fingerprint,
            "size_bytes": file.delivery.size,
            "rejected_rows": file.parsed.malformed_rows,
        }

    def _enter(self, entries: Sequence[dict[str, object]]) -> Script:
        """Enter the files in loaded_files, each with the rows that Bronze then has of it."""
        if not entries:
            return Script()
        run, d = self.run, self.run.db.dialect
        schema = {name: LOADED_FILES[name] for name in entries[0]}
        path, count = d.quote(names.SOURCE_FILE), d.quote("loaded_rows")
        counts = (
            f"SELECT {path}, COUNT(*) AS {count} FROM {run.table} "
            f"WHERE {d.quote(names.UPDATED)} = {d.literal(self.written_at)} GROUP BY {path}"
        )
        rows = run.db.stage_rows("ledger", schema, [list(entry.values()) for entry in entries])
        select = (
            f"SELECT {d.listed(schema, 'f')}, COALESCE(c.{count}, 0) FROM {rows} f "
            f"LEFT JOIN ({counts}) c ON c.{path} = f.{d.quote('path')}"
        )
        return Script(statements=[d.insert(run.store.loaded_files, [*schema, "loaded_rows"], select)])


def _only_deletes(parsed: Parsed, lacking: Sequence[Need]) -> bool:
    """Whether the columns that a file lacks are ones that none of its rows needs."""
    kept = []
    for marker in (need.unless for need in lacking):
        if not marker or not (column := names.find(marker.column, parsed.columns)):
            return False
        values = ", ".join(_READER.literal(value.lower()) for value in marker.values)
        kept.append(f"COALESCE(LOWER(TRIM({_READER.quote(column)})), '') NOT IN ({values})")
    with local_duckdb() as reader:
        return not reader.execute(f"FROM ({parsed.select}) WHERE {' OR '.join(kept)} LIMIT 1").fetchall()
