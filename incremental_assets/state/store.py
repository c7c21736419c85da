"""Reading and writing the tables in the schema `incremental`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields
from functools import cached_property
from typing import Any

from incremental_assets.core.errors import IncrementalError, MissingObject
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, TIMESTAMPTZ, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.state.model import State
from incremental_assets.state.tables import (
    FORMAT_VERSION,
    JOB_STATE,
    LOADED_FILES,
    LOADED_FILES_SINCE_2,
    RUNS,
    TABLE_NAMES,
)


class Store:
    """The state of one warehouse. It reads every released format, and writes only the present one."""

    def __init__(self, db: Warehouse, schema: str) -> None:
        self.db, self.schema = db, schema
        self.job_state, self.runs, self.loaded_files, self.locks, self.format = (
            db.dialect.table(schema, name) for name in TABLE_NAMES
        )
        self.version = self.read_version()

    @property
    def exists(self) -> bool:
        """Whether the tables have been made."""
        return self.version > 0

    def read_version(self) -> int:
        """The warehouse's format, or 0 if it has none yet."""
        try:
            (version,) = self.db.row(f"SELECT MAX({self.db.dialect.quote('version')}) FROM {self.format}")
        except MissingObject:
            return 0
        if version and version > FORMAT_VERSION:
            raise IncrementalError(
                f"This warehouse is in format {version}, and this release knows formats up to {FORMAT_VERSION}. "
                "Upgrade incremental-assets."
            )
        return int(version or 0)

    def create(self) -> None:
        """Create the tables. The version comes last, so a creation that is cut short is taken up again."""
        db, d = self.db, self.db.dialect
        # Tables without a version may be any release's, so they go through every migration.
        version = 1 if db.find(self.job_state) or db.find(self.loaded_files) else FORMAT_VERSION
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
        if not self.exists:
            db.execute(d.insert_row(self.format, {"version": version}))
            self.version = version

    def restore(self) -> list[Table]:
        """Make those of the tables again that someone has dropped, and return them."""
        dropped = [
            table for table in (self.job_state, self.runs, self.loaded_files, self.locks) if not self.db.find(table)
        ]
        if dropped:
            self.create()
        return dropped

    # Which rows are a table's

    def identity(self, stored_name: str) -> str:
        """The table that a row's `table_name` means. Format 1 stored names as they were declared."""
        d = self.db.dialect
        return d.identity(Table(tuple(stored_name.split(".")))) if self.version == 1 else stored_name

    @cached_property
    def format_1_names(self) -> dict[str, list[str]]:
        """The names under which format 1 has each table, by identity. The one that was used last comes last."""
        d, names = self.db.dialect, defaultdict(list)
        order = f"{d.quote('last_finished_at')} NULLS FIRST, {d.quote('revision')}"
        for (name,) in self.db.rows(f"SELECT {d.quote('table_name')} FROM {self.job_state} ORDER BY {order}"):
            names[self.identity(name)].append(name)
        return dict(names)

    def rows_of(self, table: Table) -> str:
        """The condition that picks a table's rows in any of these tables."""
        d = self.db.dialect
        identity = d.identity(table)
        older = self.format_1_names.get(identity, []) if self.version == 1 else []
        if set(older) - {identity}:
            return f"{d.quote('table_name')} IN ({', '.join(map(d.literal, older))})"
        return f"{d.quote('table_name')} = {d.literal(identity)}"

    # Reading

    def column(self, name: str) -> str:
        """SQL for a column of these tables, which is NULL if the warehouse's format lacks it."""
        d = self.db.dialect
        lacking = self.version == 1 and name in LOADED_FILES_SINCE_2
        return d.cast("NULL", LOADED_FILES_SINCE_2[name]) if lacking else d.quote(name)

    def read(self, table: Table, schema: Schema, condition: str, suffix: str = "") -> list[dict[str, Any]]:
        """Rows of one of these tables, with timestamps in UTC."""
        if not self.exists:
            return []
        rows = self.db.rows(
            f"SELECT {', '.join(map(self.column, schema))} FROM {table} WHERE {condition} {suffix}".strip()
        )
        return [_record(schema, row) for row in rows]

    def states(self, condition: str = "1 = 1", clock: bool = True) -> dict[str, State]:
        """States by identity. Without `clock`, Snowflake can answer from its result cache."""
        if not self.exists:
            return {}
        d = self.db.dialect
        schema = {f.name: JOB_STATE[f.name] for f in fields(State) if f.name in JOB_STATE}
        columns = d.listed(schema) + (f", {d.clock}" if clock else "")
        # Snowflake enforces no key, so two first runs can each seed a row. The one that committed counts.
        order = f"{d.quote('last_finished_at')} NULLS FIRST, " * (self.version == 1) + d.quote("revision")
        rows = self.db.rows(f"SELECT {columns} FROM {self.job_state} WHERE {condition} ORDER BY {order}")
        states = [State(**_record(schema | ({"read_at": TIMESTAMP} if clock else {}), row)) for row in rows]
        return {self.identity(state.table_name): state for state in states}

    def state(self, table: Table) -> State:
        """A table's state, which is blank before its first run."""
        identity = self.db.dialect.identity(table)
        return self.states(self.rows_of(table)).get(identity) or State(identity, read_at=self.db.now())

    # Writing

    def update(self, table: Table, values: Mapping[str, object], condition: str = "1 = 1", **sql: str) -> bool:
        """Set values, and `sql` expressions, in a table's state. False if `condition` did not hold."""
        assigned = {name: self.db.dialect.literal(value) for name, value in values.items()} | sql
        return self.update_all(f"{self.rows_of(table)} AND {condition}", assigned) > 0

    def update_all(self, condition: str, sql: Mapping[str, str]) -> int:
        """Set `sql` expressions in the states that meet a condition, and count those."""
        d = self.db.dialect
        assigned = {**sql, "updated_by": d.literal(self.db.owner), "updated_at": d.clock}
        sets = ", ".join(f"{d.quote(name)} = {value}" for name, value in assigned.items())
        return self.db.execute(f"UPDATE {self.job_state} SET {sets} WHERE {condition}")

    def seed(self, table: Table) -> None:
        """Give a table its row in `job_state`."""
        row = {"table_name": self.db.dialect.identity(table), "status": "IDLE", "row_count": 0, "revision": 0}
        self.db.ensure([self.db.dialect.insert_row(self.job_state, row)])


def _record(schema: Schema, row: tuple[Any, ...]) -> dict[str, Any]:
    return {
        name: (TIMESTAMPTZ if type == TIMESTAMP else type).python(value)
        for (name, type), value in zip(schema.items(), row, strict=True)
    }
