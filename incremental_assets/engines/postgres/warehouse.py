"""PostgreSQL as the warehouse."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from incremental_assets.core.types import Schema
from incremental_assets.engines.postgres import sessions
from incremental_assets.engines.postgres.json_lists import PostgresJsonLists
from incremental_assets.engines.postgres.reader import PostgresReader
from incremental_assets.engines.reader import LOCK_SECONDS, Reader
from incremental_assets.engines.warehouse import Warehouse
from incremental_assets.sql.dialect import Fields, Table

if TYPE_CHECKING:
    import pyarrow as pa


class AdvisoryLocks:
    """Locks that the server releases when the session ends."""

    def __init__(self, db: Reader) -> None:
        self._db = db

    def acquire(self, name: str, table: Table) -> bool:
        return bool(self._db.row(f"SELECT pg_try_advisory_lock({_lock_id(name)})")[0])

    def release(self, name: str) -> None:
        self._db.execute(f"SELECT pg_advisory_unlock({_lock_id(name)})")


class Postgres(PostgresReader, Warehouse):
    """A PostgreSQL warehouse, on a session that is ours alone."""

    json_lists = PostgresJsonLists
    enforces_keys = True
    grants = "A warehouse needs to own its schemas, or: GRANT CONNECT, CREATE, TEMPORARY ON DATABASE <name> TO <user>;"
    _is_impatient = False

    def _connect(self, settings: dict[str, Any]) -> None:
        super()._connect(settings)
        sessions.take_over(self._connection, self._conninfo)
        self.locks = AdvisoryLocks(self)

    @contextmanager
    def _statement(self, isolation: str = "") -> Iterator[None]:
        yield  # the session is ours, and has its settings already

    @contextmanager
    def impatient(self) -> Iterator[None]:
        self._is_impatient = True
        try:
            with self.translated(), self._connection.transaction(force_rollback=True):
                self._execute(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")
                yield
        finally:
            self._is_impatient = False

    def label(self, table: str, batch_id: str) -> None:
        super().label(table, batch_id)
        self.execute(f"SET application_name = {self.dialect.string(self._label)}")

    def work(self, role: str, select: str) -> Table:
        if role != "source":  # only that reads tables that others may rewrite
            return super().work(role, select)
        with self.translated(), self._connection.transaction():
            self._lock_tables_of(select)
            return super().work(role, select)

    def _load(self, table: Table, schema: Schema, batches: Iterable[pa.RecordBatch]) -> None:
        import pyarrow as pa
        from pyarrow import csv

        options = csv.WriteOptions(include_header=False, quoting_style="all_valid")  # only NULL is bare
        with self._connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)".encode()) as copy:
            for batch in batches:
                columns = [
                    _as_hex(column) if column_type.kind == "binary" else column
                    for column, column_type in zip(batch.columns, schema.values(), strict=True)
                ]
                text = pa.BufferOutputStream()
                csv.write_csv(pa.record_batch(columns, names=list(schema)), text, options)
                copy.write(memoryview(text.getvalue()).cast("B"))
        self.execute(f"ANALYZE {table}")

    def replace_table(self, table: Table, schema: Schema, select: str) -> list[str]:
        dialect = self.dialect
        fields = self.describe(table)
        changes = [f"DROP COLUMN {field.sql}" for name, field in fields.items() if name not in schema]
        added = {}
        for name, wanted in schema.items():
            if name not in fields:
                added[name] = wanted
            elif fields[name].type != dialect.stored(wanted):
                changes.append(f"ALTER COLUMN {fields[name].sql} TYPE {dialect.type_name(wanted)} USING NULL")

        statements = [f"DELETE FROM {table}"]
        if changes:
            statements.append(f"ALTER TABLE {table} {', '.join(changes)}")
        statements += dialect.add_columns(table, added)
        statements.append(dialect.insert(table, schema, select))
        return statements

    def change_token(self, table: Table, fields: Fields, where: str = "") -> str:
        (kind,) = self.row(f"SELECT relkind FROM pg_class WHERE oid = {self.dialect.string(str(table))}::regclass")
        if kind not in ("r", "p"):  # only a table, plain or partitioned, has transaction numbers
            return super().change_token(table, fields, where)
        # Each row carries its transaction's number, which costs far less to sum than a hash of its values.
        return self._fingerprint_token(f"{table}{where}", "hashint8extended(xmin::text::int8, 0)")

    def removal_counter(self, table: Table) -> str:
        # TRUNCATE gives the table a new file.
        oid = f"{self.dialect.string(str(table))}::regclass"
        return (
            f"COALESCE(pg_relation_filenode({oid})::int8, 0) * 4294967296::numeric + pg_stat_get_tuples_deleted({oid})"
        )


def _as_hex(column: pa.Array) -> pa.Array:
    """Return binary values as the text that COPY reads them from."""
    import pyarrow as pa

    return pa.array([None if value is None else "\\x" + value.hex() for value in column.to_pylist()], pa.string())


def _lock_id(name: str) -> int:
    """Return the number of a named advisory lock."""
    return int.from_bytes(hashlib.sha256(f"incremental-assets {name}".encode()).digest()[:7])
