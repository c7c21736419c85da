"""A connection that also writes: transactions, work tables and locks."""

from __future__ import annotations

import uuid
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from incremental_assets.core.errors import AccessDenied, DatabaseError, DuplicateObject
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.core.types import Schema, Type
from incremental_assets.declaration import Connection
from incremental_assets.engines.fingerprints import fingerprint
from incremental_assets.engines.locks import Leases, Locks
from incremental_assets.engines.reader import Reader, T, record_batch
from incremental_assets.sql.dialect import Fields, Table
from incremental_assets.sql.json_lists import JsonLists
from incremental_assets.sql.script import Script

if TYPE_CHECKING:
    import pyarrow as pa

INLINE_ROWS = 20  # the most that one statement may spell out
_TOKEN_OF_NO_ROWS = "0:None"  # tokens are stored, so any other text would pass for a change


class Warehouse(Reader):
    """A database that holds Bronze, Silver and their state. A run that waits for its locks is told of `owner`."""

    json_lists: ClassVar[type[JsonLists]]
    locks: Locks | Leases
    transactional_ddl: ClassVar[bool] = True
    cheap_count: ClassVar[bool] = False  # COUNT(*) of a table is read from metadata
    enforces_keys: ClassVar[bool] = False  # Silver always gets a unique index
    max_field_bytes: ClassVar[int | None] = None  # of a text column

    def __init__(self, settings: Connection, root: Path, lock_timeout: timedelta, owner: str) -> None:
        self.lock_timeout = lock_timeout
        self.owner = owner
        self._work: list[Table] = []
        self.stopping = False  # another thread has asked it to stop
        super().__init__(settings, root)

    def another(self) -> Self:
        """Open a second session on the same database."""
        return type(self)(self.settings, self.root, self.lock_timeout, owner=self.owner)

    def sibling(self) -> Self:
        """Open a session for another thread of the same run, which lasts no longer than this one."""
        return self.another()

    @classmethod
    def for_reading(cls, settings: Connection, root: Path, lock_timeout: timedelta, owner: str) -> Self:
        """Open a session that leaves nothing behind, even where connecting would create the database."""
        return cls(settings, root, lock_timeout, owner=owner)

    def run(self, sql: str, read: Callable[[Any], T]) -> T:
        if self.stopping and sql != "ROLLBACK":
            raise KeyboardInterrupt(INTERRUPTED)
        return super().run(sql, read)

    # What each engine must state

    @abstractmethod
    def _load(self, table: Table, schema: Schema, batches: Iterable[pa.RecordBatch]) -> None:
        """Fill a work table by the engine's bulk path."""

    @abstractmethod
    def replace_table(self, table: Table, schema: Schema, select: str) -> list[str]:
        """Return the DDL that gives a table new columns and rows at one stroke, keeping its grants."""

    # What an engine may override

    def create_table_computing(self, table: Table, schema: Schema, *, column: str, value: str) -> list[str] | None:
        """Return the DDL of a table that computes a column when it is read, or None if the engine is to store it."""
        return None

    def computes(self, table: Table, column: str) -> bool:
        """Return whether a table was made by `create_table_computing`, and is so still."""
        return False

    def stop_computing(self, table: Table, column: str, column_type: Type) -> list[str]:
        """Return the DDL that puts an empty column in place of a computed one, so that those it reads can change."""
        dropped = f"ALTER TABLE {table} DROP COLUMN {self.dialect.quote(column)}"
        return [dropped, *self.dialect.add_columns(table, {column: column_type})]

    def altering(self, table: Table, ddl: Sequence[str]) -> list[str]:
        """Return some DDL that changes a table's columns, amid whatever lets it pass the table's indexes."""
        return list(ddl)

    def create_table_for(self, table: Table, schema: Schema, columns: Sequence[str], select: str) -> list[str]:
        """Return the DDL of a new Bronze table, whose first rows are those of a SELECT of some `columns`."""
        return self.dialect.create_table(table, schema)

    def arrow(self, select: str) -> pa.Table | None:
        """Return a query's rows in the engine's own Arrow types, or None where they can only be fetched one by one."""
        return None

    def ascends(self, relation: str, key: Sequence[str]) -> bool:
        """Return whether a relation is known to be stored in the order of a key, with no key twice."""
        return False

    def economize(self) -> None:
        """Work in less of this process's memory. If that is too little the error is transient, and a retry has more."""

    def change_token(self, table: Table, fields: Fields, where: str = "") -> str:
        """Return a text that differs whenever a table's rows do, at the least cost that the engine offers.

        It may overlook the rows that a WHERE clause leaves out.
        """
        checksum = self.dialect.checksum([(field.sql, field.type) for field in fields.values()])
        return self._fingerprint_token(f"{table}{where}", checksum)

    def _fingerprint_token(self, relation: str, checksum: str) -> str:
        """Return the change token that the count and the checksum of some rows give."""
        found = fingerprint(self, relation, checksum)
        return str(found) if found.rows else _TOKEN_OF_NO_ROWS

    def removal_counter(self, table: Table) -> str | None:
        """Return SQL for a number that rises by one for each row deleted from a table, and jumps at a TRUNCATE.

        None where the engine keeps no such statistic.
        """
        return None

    # Writing

    def ensure(self, ddl: Iterable[str]) -> None:
        """Create objects that another run may have created, or be creating now."""
        for statement in ddl:
            with suppress(DuplicateObject):
                self.execute(statement)

    def ensure_schema(self, table: Table) -> None:
        """Create a table's schema if it is missing and this user may."""
        with suppress(AccessDenied):  # it may exist all the same; if not, CREATE TABLE says so
            self.ensure(self.dialect.create_schema(table))

    @contextmanager
    def transaction(self, ddl: Sequence[str] = ()) -> Iterator[None]:
        """Commit or roll back as one. `ddl` is part of it, or goes just before where DDL commits."""
        if not self.transactional_ddl:
            self.ensure(ddl)
        self.begin()
        try:
            if self.transactional_ddl:
                for statement in ddl:
                    self.execute(statement)
            yield
            self.end("COMMIT")
        except BaseException:
            with suppress(DatabaseError):  # a lost connection has rolled back already
                self.end("ROLLBACK")
            raise

    def indexing(self, indexes: Sequence[str]) -> Script:
        """Return a script that indexes a new table: after its first rows, which is faster, if DDL can come there."""
        return Script(statements=indexes) if self.transactional_ddl else Script(ddl=indexes)

    def begin(self) -> None:
        """Open a transaction."""
        self.execute("BEGIN")

    def end(self, statement: str) -> None:
        """End the transaction with COMMIT or ROLLBACK."""
        self.execute(statement)

    # Work tables

    def work_name(self, role: str) -> Table:
        """Return a name for a new work table."""
        return Table((self.dialect.cased(f"ia_{role}_{uuid.uuid4().hex[:8]}"),))

    def work(self, role: str, select: str) -> Table:
        """Keep a query's result until `drop_work`. Never inside a transaction: it is DDL."""
        table = self.work_name(role)
        self._work.append(table)
        for statement in self.dialect.create_work(table, select):
            self.execute(statement)
        return table

    def empty_work(self, role: str, schema: Schema) -> Table:
        """Create a work table with no rows."""
        nulls = self._select_row(schema, [None] * len(schema))
        return self.work(role, f"SELECT * FROM ({nulls}) e WHERE 1 = 0")

    def stage(self, role: str, schema: Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        """Upload Arrow batches, whose columns are `schema`'s in order, into a work table."""
        table = self.empty_work(role, schema)
        with self.translated():
            self._load(table, schema, batches)
        return table

    def stage_to_read(self, role: str, schema: Schema, batches: Callable[[], Iterable[pa.RecordBatch]]) -> Table:
        """Return a relation of Arrow batches, only to be selected from until `drop_work`. Most engines upload them."""
        return self.stage(role, schema, batches())

    def stage_rows(self, role: str, schema: Schema, rows: Sequence[Sequence[object]]) -> str:
        """Return a few Python rows as a relation: inline, unless there are too many for one statement."""
        if 0 < len(rows) <= INLINE_ROWS:
            selects = [self._select_row(schema, row) for row in rows]
            return f"({' UNION ALL '.join(selects)})"
        return str(self.stage(role, schema, [record_batch(schema, rows)]))

    def _select_row(self, schema: Schema, row: Sequence[object]) -> str:
        """Return a SELECT of one row of typed literals."""
        dialect = self.dialect
        columns = [
            f"{dialect.cast(dialect.literal(value), column_type)} AS {dialect.quote(name)}"
            for (name, column_type), value in zip(schema.items(), row, strict=True)
        ]
        return f"SELECT {', '.join(columns)}{dialect.no_table}"

    def drop_work(self) -> None:
        """Drop this session's work tables."""
        while self._work:
            self.execute(self.dialect.drop_work(self._work.pop()))

    def clear_leftovers(self, table: str) -> None:
        """Remove what a dead run on `table` staged, where it outlives the session. Called under its lock."""
