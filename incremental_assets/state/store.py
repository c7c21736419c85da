"""Reading and writing the tables in the schema `incremental`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from incremental_assets.core.errors import IncrementalError, MissingObject
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, TIMESTAMPTZ, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import any_of
from incremental_assets.state.model import State
from incremental_assets.state.tables import FORMAT_VERSION, JOB_STATE, LOADED_FILES, RUNS

_STATE_COLUMNS: Schema = {field.name: JOB_STATE[field.name] for field in fields(State) if field.name in JOB_STATE}
_OLDEST_FORMAT = 1
_EPOCH = datetime(1970, 1, 1)


def read_version(db: Warehouse, schema: str) -> int:
    """Return a warehouse's format, or 0 if it has none yet."""
    table = db.dialect.table(schema, "format_version")
    try:
        (version,) = db.row(f"SELECT MAX({db.dialect.quote('version')}) FROM {table}")
    except MissingObject:
        return 0
    if version and version > FORMAT_VERSION:
        raise IncrementalError(
            f"This warehouse is in format {version}, and this release knows formats up to {FORMAT_VERSION}. "
            "Upgrade incremental-assets."
        )
    return int(version or 0)


class Store:
    """The state tables of one warehouse. `migrations.open_store` gives the one that suits a warehouse's format.

    Every state that is read passes through `upgrade`, which is given the table's identity too.
    """

    def __init__(
        self,
        db: Warehouse,
        schema: str,
        *,
        version: int = FORMAT_VERSION,
        upgrade: Callable[[str, State], State] = lambda _, state: state,
    ) -> None:
        self.db = db
        self.schema = schema
        self.version = version
        self._upgrade = upgrade
        self.job_state = db.dialect.table(schema, "job_state")
        self.runs = db.dialect.table(schema, "runs")
        self.loaded_files = db.dialect.table(schema, "loaded_files")
        self.locks = db.dialect.table(schema, "locks")
        self.erasures = db.dialect.table(schema, "erasures")
        self.format = db.dialect.table(schema, "format_version")

    @property
    def exists(self) -> bool:
        """Whether the tables have been made."""
        return self.version > 0

    def create(self) -> None:
        """Create the tables. The version comes last, so a creation that is cut short is taken up again."""
        db = self.db
        dialect = db.dialect
        version = FORMAT_VERSION
        if db.find(self.job_state) or db.find(self.loaded_files):
            version = _OLDEST_FORMAT  # tables without a version may be any release's, so every migration must run
        db.ensure_schema(self.job_state)
        db.ensure(
            [
                *dialect.create_table(self.job_state, JOB_STATE),
                *dialect.create_index(self.job_state, "key", ["table_name"], unique=True),
                *dialect.create_table(self.locks, {"table_name": TEXT}),
                *dialect.create_index(self.locks, "key", ["table_name"], unique=True),
                *dialect.create_table(self.runs, RUNS),
                *dialect.create_table(self.loaded_files, LOADED_FILES),
                *dialect.create_index(self.loaded_files, "key", ["table_name", "loaded_at"]),
                *dialect.create_table(self.format, {"version": BIGINT}),
            ]
        )
        if not self.exists:
            db.execute(dialect.insert_row(self.format, {"version": version}))
            self.version = version

    def restore(self) -> list[Table]:
        """Create again the tables that someone has dropped, and return them."""
        tables = (self.job_state, self.runs, self.loaded_files, self.locks)
        dropped = [table for table in tables if not self.db.find(table)]
        if dropped:
            self.create()
        return dropped

    # The layout, which the store of an older format states otherwise

    def identity(self, stored_name: str) -> str:
        """Return the identity of the table that a row's `table_name` means."""
        return stored_name

    def rows_of(self, table: Table) -> str:
        """Return the condition that picks a table's rows in any of the state tables."""
        dialect = self.db.dialect
        return f"{dialect.quote('table_name')} = {dialect.literal(dialect.identity(table))}"

    def rows_of_all(self, tables: Iterable[Table]) -> str:
        """Return the condition that picks the rows of some tables."""
        return any_of(sorted(set(map(self.rows_of, tables))))

    def column(self, name: str) -> str:
        """Return the SQL for a column of the state tables."""
        return self.db.dialect.quote(name)

    def state_order(self) -> str:
        """Return the order of a table's rows in `job_state`, of which the last counts."""
        # Snowflake enforces no key, so two first runs can each seed a row. The one that committed counts.
        return self.db.dialect.quote("revision")

    # Reading

    def read(self, table: Table, schema: Schema, condition: str, *, order: str = "") -> list[dict[str, Any]]:
        """Return rows of one of the state tables, with timestamps in UTC."""
        if not self.exists:
            return []
        select = f"SELECT {', '.join(map(self.column, schema))} FROM {table} WHERE {condition}"
        if order:
            select += f" ORDER BY {order}"
        return [_record(schema, row) for row in self.db.rows(select)]

    def states(self, condition: str = "1 = 1", *, clock: bool = True) -> dict[str, State]:
        """Return states by identity. Without the `clock`, Snowflake can answer from its result cache."""
        if not self.exists:
            return {}
        schema = dict(_STATE_COLUMNS)
        columns = ", ".join(map(self.column, schema))
        if clock:
            schema["read_at"] = TIMESTAMP
            columns += f", {self.db.dialect.clock}"
        states = {}
        for row in self.db.rows(
            f"SELECT {columns} FROM {self.job_state} WHERE {condition} ORDER BY {self.state_order()}"
        ):
            state = State(**_record(schema, row))
            identity = self.identity(state.table_name)
            states[identity] = self._upgrade(identity, state)
        return states

    def state(self, table: Table) -> State:
        """Return a table's state, which is blank before its first run."""
        return self.states_of([table])[0]

    def states_of(self, tables: Sequence[Table]) -> list[State]:
        """Return the states of some tables, as of one moment."""
        found = self.states(self.rows_of_all(tables))
        now = next(iter(found.values())).read_at if found else self.db.now()
        identities = map(self.db.dialect.identity, tables)
        return [found.get(identity) or State(identity, read_at=now) for identity in identities]

    # Writing

    def update(self, table: Table, values: Mapping[str, object], condition: str = "1 = 1", **sql: str) -> bool:
        """Set values, and `sql` expressions, in a table's state. Return False if `condition` did not hold."""
        assigned = {name: self.db.dialect.literal(value) for name, value in values.items()} | sql
        return self.update_all(f"{self.rows_of(table)} AND {condition}", assigned) > 0

    def update_all(self, condition: str, sql: Mapping[str, str]) -> int:
        """Set `sql` expressions in the states that meet a condition, and return how many those are."""
        dialect = self.db.dialect
        assigned = {**sql, "updated_by": dialect.literal(self.db.owner), "updated_at": dialect.clock}
        sets = ", ".join(f"{dialect.quote(name)} = {value}" for name, value in assigned.items())
        return self.db.execute(f"UPDATE {self.job_state} SET {sets} WHERE {condition}")

    def note_synced(self, times: Mapping[Table, datetime]) -> None:
        """Move `synced_until` of some tables without a claim. Those that a run holds are left to that run."""
        dialect = self.db.dialect
        column = dialect.quote("synced_until")
        cases = [f"WHEN {self.rows_of(table)} THEN {dialect.literal(time)}" for table, time in times.items()]
        new = f"CASE {' '.join(cases)} END"
        self.db.execute(
            f"UPDATE {self.job_state} SET {column} = {new} "
            f"WHERE {dialect.quote('status')} = 'IDLE' AND COALESCE({column}, {dialect.literal(_EPOCH)}) < {new}"
        )

    def seed(self, table: Table) -> None:
        """Give a table its row in `job_state`."""
        row = {"table_name": self.db.dialect.identity(table), "status": "IDLE", "row_count": 0, "revision": 0}
        self.db.ensure([self.db.dialect.insert_row(self.job_state, row)])


def _record(schema: Schema, row: tuple[Any, ...]) -> dict[str, Any]:
    record = {}
    for (name, column_type), value in zip(schema.items(), row, strict=True):
        record[name] = TIMESTAMPTZ.python(value) if column_type == TIMESTAMP else column_type.python(value)
    return record
