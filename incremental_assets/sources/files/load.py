"""Loading Bronze from a landing folder: each delivery once, and all of a run's in one transaction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import duckdb

from incremental_assets.bronze.table import AUDIT_COLUMNS, Need, Target, explain, needs, unmet
from incremental_assets.core import names
from incremental_assets.core.errors import DatabaseError, RefusedFile
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import BIGINT, LARGE_TEXT, TEXT, TIMESTAMP, Schema
from incremental_assets.declaration import Files
from incremental_assets.engines import Table
from incremental_assets.engines.duckdb import DuckDBDialect
from incremental_assets.engines.warehouse import local_duckdb
from incremental_assets.sources.files import Delivery, Landing, Parsed, Reader
from incremental_assets.sources.files import ledger as file_ledger
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import Run, log
from incremental_assets.state.store import LOADED_FILES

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


@dataclass(frozen=True)
class Arrival:
    """A file with new content."""

    delivery: Delivery
    local: Path
    sha256: str
    captured_at: datetime
    parsed: Parsed

    def entry(self, table: Table, stamp: datetime, batch_id: str) -> tuple[object, ...]:
        """Its row in loaded_files, but for the count of loaded rows."""
        file, rejected = self.delivery, self.parsed.malformed_rows
        return table.label, file.path, stamp, self.captured_at, batch_id, self.sha256, file.fingerprint, file.size, rejected

    def warnings(self, now: datetime) -> tuple[str, ...]:
        """What its owner should know."""
        if self.captured_at <= now + timedelta(days=1):  # a name may hold a local time
            return self.parsed.warnings
        return (
            *self.parsed.warnings,
            f"{self.delivery.path} is dated {self.captured_at:%Y-%m-%d}, which is in the future. Unless `order_by` "
            "decides, its rows win over those of every file before that date. Check its time and `captured_at`.",
        )


class _StillChanging(Exception):
    """A file changed while it was read."""


def load(run: Run, settings: Files) -> BronzeResult:
    """Load the files that are new."""
    with temporary_folder() as scratch:
        return _Load(run, settings, scratch).perform()


class _Load:
    def __init__(self, run: Run, settings: Files, scratch: Path) -> None:
        declaration = run.session.declaration
        self.run, self.scratch = run, scratch
        self.landing, self.target = Landing(settings, declaration.root), Target(run)
        self.known = self.target.columns
        self.silvers = declaration.readers(run.name)
        self.wanted = [names.snake(name) for need in self._needs(self.known) for name in need.spellings]
        self.reader = Reader(settings, scratch, self.wanted, run.db.max_field_bytes, run.state.details.get("spellings"))
        self.refused: list[str] = []
        self.warnings: list[str] = []

    def perform(self) -> BronzeResult:
        arrivals, verified = self._arrivals(), False
        while True:
            try:
                return self._write(arrivals)
            except _StillChanging:
                pass
            except (DatabaseError, duckdb.Error) as error:
                # Files are first read on trust, which is fast. Only a failure has each one looked at closely.
                if not arrivals or type(error) in DatabaseError.__subclasses__():
                    raise
                if not verified:
                    arrivals, verified = [a for arrival in arrivals for a in self._verified(arrival)], True
                elif not any(self.landing.changed(arrival.delivery) for arrival in arrivals):
                    raise
            arrivals = [arrival for arrival in arrivals if self._steady(arrival.delivery)]

    def _arrivals(self) -> list[Arrival]:
        run, listing = self.run, self.landing.scan()
        self.warnings += listing.warnings
        arrivals, touched = [], []
        for delivery, last in file_ledger.unseen(run.books, run.table, listing.deliveries):
            if run.options.unsettled and run.options.unsettled(run.name, delivery):
                log.info("%s: %s may still be changing, and is left for the next run", run.key, delivery.path)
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
        if touched and not run.options.dry_run:
            file_ledger.note_touched(run.books, run.table, touched)
        return arrivals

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

    def _needs(self, known: Sequence[str]) -> list[Need]:
        return list(needs(self.silvers, known, self.run.db.name))

    def _accept(self, arrivals: Sequence[Arrival]) -> tuple[list[tuple[Arrival, dict[str, str]]], list[str]]:
        """The files that have the columns that Silver needs, each with its headers by Bronze column."""
        known, accepted, refused = list(self.known), [], []
        verdicts: dict[tuple[tuple[str, ...], int], tuple[dict[str, str], list[Need]]] = {}
        for arrival in arrivals:
            headers = arrival.parsed.columns
            if (memo := (headers, len(known))) not in verdicts:
                columns = _match(headers, [*known, *self.wanted])
                verdicts[memo] = columns, unmet(self._needs(known), columns) if headers else []
            columns, lacking = verdicts[memo]
            if lacking and not self._only_deletes(arrival, lacking):
                refused.append(f"{arrival.delivery.path}: {explain(lacking, columns)}")
                continue
            known += [name for name in columns if name not in known]
            accepted.append((arrival, columns))
        return accepted, refused

    def _only_deletes(self, arrival: Arrival, lacking: Sequence[Need]) -> bool:
        """Whether the columns that a file lacks are ones that none of its rows needs."""
        kept = []
        for need in lacking:
            marker = self.silvers[need.silver].deleted_when
            column = marker and names.find(marker.column, arrival.parsed.columns)
            if need.for_deletes or not marker or not column:
                return False
            values = ", ".join(_READER.literal(value.lower()) for value in marker.values)
            kept.append(f"COALESCE(LOWER(TRIM({_READER.quote(column)})), '') NOT IN ({values})")
        with local_duckdb() as reader:
            return not reader.execute(f"FROM ({arrival.parsed.select}) WHERE {' OR '.join(kept)} LIMIT 1").fetchall()

    def _write(self, arrivals: Sequence[Arrival]) -> BronzeResult:
        run, db, target, stamp = self.run, self.run.db, self.target, self.run.stamp()
        accepted, lacking = self._accept(arrivals)
        files = [arrival for arrival, _ in accepted]
        schema = {name: TEXT for _, columns in accepted for name in columns}
        target.prepare(schema)
        rows = self._stage("files", schema | AUDIT_COLUMNS, self._row_selects(accepted, schema, stamp), target.table)
        rejects, rejects_ddl = self._stage_rejects(files, stamp)
        ledger = self._stage_ledger(files, stamp)
        refused = (*self.refused, *lacking)
        with run.transaction(target.ddl + rejects_ddl):
            loaded = 0
            for number, sql in enumerate(rows, 1):
                loaded += db.execute(sql)
                log.info("%s: %d rows loaded, part %d of %d", run.key, loaded, number, len(rows))
            for sql in rejects + ledger:
                db.execute(sql)
            if any(self.landing.changed(file.delivery) for file in files):
                raise _StillChanging
            result = BronzeResult(
                status="",
                loaded_rows=loaded,
                loaded_files=len(files),
                rejected_rows=sum(file.parsed.malformed_rows for file in files),
                watermark=stamp if files else run.state.watermark,
                window_from=min((file.captured_at for file in files), default=None),
                window_to=max((file.captured_at for file in files), default=None),
                refused_files=refused,
                warnings=(*self.warnings, *(warning for file in files for warning in file.warnings(stamp))),
            )
            details = {"spellings": self.reader.numbered_headers.columns} if self.reader.numbered_headers.columns else {}
            return target.record(result, stamp, details=details, error="\n".join(refused) or None)

    def _row_selects(
        self, accepted: Sequence[tuple[Arrival, dict[str, str]]], schema: Schema, stamp: datetime
    ) -> list[str]:
        selects = []
        for file, headers in accepted:
            columns = {n: _READER.quote(headers[n]) if n in headers else _READER.cast("NULL", TEXT) for n in schema}
            audit = [file.captured_at, stamp, self.run.batch_id, file.delivery.path]
            columns |= zip(AUDIT_COLUMNS, [*map(_READER.literal, audit), names.ROW_NUMBER], strict=True)
            if headers:
                selects.append(f"SELECT {layout.select_list(_READER, columns)} FROM ({file.parsed.select})")
        return selects

    def _stage(self, role: str, schema: Schema, selects: Sequence[str], table: Table) -> list[str]:
        """The statements that append what DuckDB reads from the files."""
        db, starts = self.run.db, range(0, len(selects), FILES_PER_STATEMENT)
        unions = [" UNION ALL ".join(selects[start : start + FILES_PER_STATEMENT]) for start in starts]
        relations = db.stage_files(role, schema, unions) if unions else []
        return [db.dialect.insert(table, schema, f"SELECT * FROM {relation} f") for relation in relations]

    def _stage_rejects(self, files: Sequence[Arrival], stamp: datetime) -> tuple[list[str], list[str]]:
        """The statements that keep the malformed rows, and the DDL of their table."""
        run, table = self.run, self.run.db.dialect.beside(self.run.table, "__rejects")
        selects = [
            f"SELECT {_READER.literal(file.delivery.path)} AS {names.SOURCE_FILE}, audit__line, audit__text, "
            f"{names.REASON}, {_READER.literal(run.batch_id)} AS {names.BATCH}, "
            f"{_READER.literal(stamp)} AS {names.UPDATED} FROM ({file.parsed.malformed})"
            for file in files
            if file.parsed.malformed_rows
        ]
        if run.options.dry_run or not (selects or self.target.fields is None):
            return [], []
        return self._stage("malformed", REJECTS, selects, table), layout.conform(
            run.db, table, run.db.find(table), REJECTS
        )

    def _stage_ledger(self, files: Sequence[Arrival], stamp: datetime) -> list[str]:
        """The statement that enters the files in loaded_files, each with the rows that Bronze now has of it."""
        run, d = self.run, self.run.db.dialect
        schema = {name: type for name, type in LOADED_FILES.items() if name != "loaded_rows"}
        rows = [file.entry(run.table, stamp, run.batch_id) for file in files]
        if run.options.dry_run:
            run.session.previews[run.table].files = [dict(zip(schema, row, strict=True)) for row in rows]
        if run.options.dry_run or not rows:
            return []
        path, count = d.quote(names.SOURCE_FILE), d.quote("loaded_rows")
        counts = (
            f"SELECT {path}, COUNT(*) AS {count} FROM {run.table} "
            f"WHERE {d.quote(names.UPDATED)} = {d.literal(stamp)} GROUP BY {path}"
        )
        entries = run.db.stage_rows("ledger", schema, rows)
        select = (
            f"SELECT {d.listed(schema, 'f')}, COALESCE(c.{count}, 0) FROM {entries} f "
            f"LEFT JOIN ({counts}) c ON c.{path} = f.{d.quote('path')}"
        )
        return [d.insert(run.books.loaded_files, LOADED_FILES, select)]


def _match(headers: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """Headers by the Bronze column that takes them: ORDERID goes to order_id if that is known."""
    columns: dict[str, str] = {}
    for header in headers:
        name = names.find(header, dict.fromkeys(known)) or header
        columns[header if name in headers or name in columns else name] = header
    return columns
