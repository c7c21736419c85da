"""The tables in schema `incremental`, and the version of their format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from incremental_assets.core.errors import IncrementalError, MissingObject
from incremental_assets.core.types import BIGINT, LARGE_TEXT, TEXT, TIMESTAMP, TIMESTAMPTZ, Schema
from incremental_assets.engines import Engine, Table

FORMAT_VERSION = 1

COUNTS = (
    "loaded_files", "loaded_rows", "rows_read", "inserted_rows", "updated_rows", "deleted_rows",
    "unchanged_rows", "stale_rows", "duplicate_rows", "rejected_rows",
)  # fmt: skip
JOB_STATE: Schema = {
    "table_name": TEXT,
    "status": TEXT,
    "watermark": TIMESTAMP,
    "row_count": BIGINT,
    "owner": TEXT,
    "lease_until": TIMESTAMP,
    "batch_id": TEXT,
    "data_version": TEXT,
    "revision": BIGINT,
    "last_started_at": TIMESTAMP,
    "last_finished_at": TIMESTAMP,
    "last_written_at": TIMESTAMP,
    "last_error": TEXT,
    "details": LARGE_TEXT,
    "updated_by": TEXT,
    "updated_at": TIMESTAMP,
}
RUNS: Schema = {
    "batch_id": TEXT,
    "table_name": TEXT,
    "run_mode": TEXT,
    "status": TEXT,
    "started_at": TIMESTAMP,
    "finished_at": TIMESTAMP,
    "window_from": TIMESTAMP,
    "window_to": TIMESTAMP,
    **dict.fromkeys(COUNTS, BIGINT),
    "error": TEXT,
    "owner": TEXT,
}
LOADED_FILES: Schema = {
    "table_name": TEXT,
    "path": TEXT,
    "loaded_at": TIMESTAMP,
    "captured_at": TIMESTAMP,
    "batch_id": TEXT,
    "sha256": TEXT,
    "file_stamp": TEXT,
    "size_bytes": BIGINT,
    "rejected_rows": BIGINT,
    "loaded_rows": BIGINT,
}


@dataclass(frozen=True)
class State:
    """A table's row in `job_state`."""

    table_name: str
    status: str = "IDLE"
    watermark: datetime | None = None
    row_count: int = 0
    owner: str | None = None
    lease_until: datetime | None = None
    batch_id: str | None = None  # of the last commit
    data_version: str | None = None
    revision: int = 0  # counts the commits
    last_started_at: datetime | None = None
    last_finished_at: datetime | None = None
    last_written_at: datetime | None = None  # the newest stamp on the table's rows
    last_error: str | None = None
    details: dict[str, Any] = field(default_factory=dict)  # what Bronze or Silver remembers between runs
    read_at: datetime = datetime.min  # the warehouse's clock


class Bookkeeping:
    """The bookkeeping tables of one warehouse."""

    def __init__(self, db: Engine, schema: str) -> None:
        self.db = db
        self.job_state, self.runs, self.loaded_files, self.locks, self.format = (
            db.dialect.table(schema, name) for name in ("job_state", "runs", "loaded_files", "locks", "format_version")
        )
        self.exists = self._check_format()

    def _check_format(self) -> bool:
        try:
            (version,) = self.db.row(f"SELECT MAX({self.db.dialect.quote('version')}) FROM {self.format}")
        except MissingObject:
            return False
        if version and version > FORMAT_VERSION:
            raise IncrementalError(
                f"This warehouse is in format {version}, and this release knows formats up to {FORMAT_VERSION}. "
                "Upgrade incremental-assets."
            )
        return version is not None

    def create(self) -> None:
        """Create the tables. The version comes last, so a creation that is cut short is taken up again."""
        if self.exists:
            return
        db, d = self.db, self.db.dialect
        db.ensure_schema(self.job_state)
        db.ensure(
            [
                *d.create_table(self.job_state, JOB_STATE),
                *d.create_index(self.job_state, "key", ["table_name"], unique=True),
                *d.create_table(self.locks, {"table_name": TEXT}),
                *d.create_index(self.locks, "key", ["table_name"], unique=True),
                *d.create_table(self.runs, RUNS),
                *d.create_table(self.loaded_files, LOADED_FILES),
                *d.create_index(self.loaded_files, "key", ["table_name", "loaded_at"]),
                *d.create_table(self.format, {"version": BIGINT}),
            ]
        )
        db.execute(d.insert_row(self.format, {"version": FORMAT_VERSION}))
        self.exists = True

    def of(self, table: Table) -> str:
        """The condition that picks a table's rows in any bookkeeping table."""
        return f"{self.db.dialect.quote('table_name')} = {self.db.dialect.literal(table.label)}"

    def read(self, table: Table, schema: Schema, condition: str, suffix: str = "") -> list[dict[str, Any]]:
        """Rows of a bookkeeping table, with timestamps in UTC."""
        if not self.exists:
            return []
        rows = self.db.rows(f"SELECT {self.db.dialect.listed(schema)} FROM {table} WHERE {condition} {suffix}".strip())
        return [_record(schema, row) for row in rows]

    def states(self, condition: str = "1 = 1", clock: bool = True) -> dict[str, State]:
        """States by table name. Without `clock`, Snowflake can answer from its result cache."""
        if not self.exists:
            return {}
        d = self.db.dialect
        schema = {f.name: JOB_STATE[f.name] for f in fields(State) if f.name in JOB_STATE}
        columns = d.listed(schema) + (f", {d.clock}" if clock else "")
        # Snowflake enforces no key, so two first runs can each seed a row. The one that committed counts.
        rows = self.db.rows(f"SELECT {columns} FROM {self.job_state} WHERE {condition} ORDER BY {d.quote('revision')}")
        records = [_record(schema | ({"read_at": TIMESTAMP} if clock else {}), row) for row in rows]
        return {r["table_name"]: State(**r | {"details": json.loads(r["details"] or "{}")}) for r in records}

    def state(self, table: Table) -> State:
        """A table's state, which is blank before its first run."""
        return self.states(self.of(table)).get(table.label) or State(table.label, read_at=self.db.now())

    def update(self, table: Table, values: Mapping[str, object], condition: str = "1 = 1", **sql: str) -> bool:
        """Set values, and `sql` expressions, in a table's state. False if `condition` did not hold."""
        d = self.db.dialect
        assigned = {name: d.literal(value) for name, value in values.items()} | sql
        assigned |= {"updated_by": d.literal(self.db.owner), "updated_at": d.clock}
        sets = ", ".join(f"{d.quote(name)} = {value}" for name, value in assigned.items())
        return self.db.execute(f"UPDATE {self.job_state} SET {sets} WHERE {self.of(table)} AND {condition}") > 0

    def seed(self, table: Table) -> None:
        """Give a table its row in `job_state`."""
        row = {"table_name": table.label, "status": "IDLE", "row_count": 0, "revision": 0}
        self.db.ensure([self.db.dialect.insert_row(self.job_state, row)])


def _record(schema: Schema, row: tuple[Any, ...]) -> dict[str, Any]:
    return {
        name: (TIMESTAMPTZ if type == TIMESTAMP else type).python(value)
        for (name, type), value in zip(schema.items(), row, strict=True)
    }
