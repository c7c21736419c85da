"""A session on a database: statements, transactions, work tables and locks."""

from __future__ import annotations

import logging
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from incremental_assets.core import names
from incremental_assets.core.errors import (
    AccessDenied,
    DatabaseError,
    DuplicateObject,
    IncrementalError,
    MissingObject,
)
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import Schema, Type, utc
from incremental_assets.declaration import Connection
from incremental_assets.sql.dialect import Dialect, Field, Table, quoted

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

T = TypeVar("T")
log = logging.getLogger("incremental_assets")

BATCH_ROWS = 50_000  # in one Arrow batch
_REMEDIES: dict[type[DatabaseError], str] = {
    AccessDenied: "Check the user, the password and the grants that docs/{engine}.md lists.",
    MissingObject: "Check the name, create the object, or grant this user access to it.",
}


@dataclass(frozen=True)
class OpenTransactions:
    """What a source database says of the transactions that may still commit rows."""

    oldest: datetime | None = None  # the start of the oldest, in UTC
    blind: str | None = None  # why some may be hidden, with the remedy
    undated: bool = False  # one is open whose start is not known


class Engine(ABC):
    """One connection, in UTC, that commits each statement unless it is inside `transaction`."""

    dialect: Dialect
    name: ClassVar[str]
    transactional_ddl: ClassVar[bool] = True
    cheap_count: ClassVar[bool] = False  # COUNT(*) of a table is read from metadata
    enforces_keys: ClassVar[bool] = False  # Silver always gets a unique index
    max_field_bytes: ClassVar[int | None] = None  # of a text column
    lease: timedelta | None = None  # set where only a renewed lease can show that a run is alive

    def __init__(self, settings: Connection, root: Path, lock_timeout: timedelta, owner: str) -> None:
        self.settings, self.root, self.lock_timeout, self.owner = settings, root, lock_timeout, owner
        self.statements: list[str] = []
        self._work: list[Table] = []
        with self.translated():
            self._connect(settings.resolved())

    @property
    def connection(self) -> Any:
        """The driver's own connection, for a user's assets."""
        return self._connection  # type: ignore[attr-defined]  # each engine's `_connect` sets it

    def another(self) -> Self:
        """A second session on the same database."""
        return type(self)(self.settings, self.root, self.lock_timeout, self.owner)

    # What each engine states

    @abstractmethod
    def _connect(self, settings: dict[str, Any]) -> None:
        """Connect, and pin every session setting on which our SQL depends."""

    @abstractmethod
    def close(self) -> None:
        """Disconnect, giving up all locks. Never raises."""

    @abstractmethod
    def _execute(self, sql: str) -> Any:
        """Send a statement, and return a DB-API cursor."""

    @abstractmethod
    def _classify(self, error: Exception) -> type[DatabaseError] | None:
        """The kind of a driver's error. None for any other exception."""

    @abstractmethod
    def _field(self, description: Any) -> Field:
        """An entry of `cursor.description` as a Field."""

    @abstractmethod
    def _load(self, table: Table, schema: Schema, batches: Iterable[pa.RecordBatch]) -> None:
        """Fill a work table by the engine's bulk path."""

    @abstractmethod
    def replace_table(self, table: Table, schema: Schema, select: str) -> list[str]:
        """The DDL that gives a table new columns and rows at one stroke, keeping its grants."""

    def label(self, table: str, batch_id: str) -> None:  # noqa: B027
        """Show the table and the run to whoever looks at the server's sessions."""

    def try_lock(self, name: str, locks: Table) -> bool:
        """Take a lock that outlasts commits and ends with this process. False if another has it.

        `locks` is a bookkeeping table with one uniquely indexed column, `table_name`.
        """
        return True

    def unlock(self, name: str) -> None:  # noqa: B027
        """Release what `try_lock` took."""

    def open_transactions(self) -> OpenTransactions:
        """The other sessions' open transactions."""
        return OpenTransactions()

    def read_only(self) -> None:  # noqa: B027
        """Have the server refuse writes from this session, where it can."""

    def stream(self, select: str, schema: Schema) -> Iterator[pa.RecordBatch]:
        """A query's rows in bounded memory, for another system. Only source engines have it."""
        raise NotImplementedError

    def change_token(self, table: Table, fields: Mapping[str, Field]) -> str:
        """Text that differs whenever a table's rows do, at the least cost that the engine offers."""
        checksum = self.dialect.checksum([(field.sql, field.type) for field in fields.values()])
        return "{}:{}".format(*self.row(f"SELECT COUNT(*), SUM({checksum}) FROM {table}"))

    # Statements

    @contextmanager
    def translated(self) -> Iterator[None]:
        """Turn the driver's errors into ours, without secrets and with a remedy."""
        try:
            yield
        except IncrementalError:
            raise
        except Exception as error:
            kind = self._classify(error)
            if kind is None:
                raise
            remedy = _REMEDIES.get(kind, "").format(engine=self.name)
            # The cause is dropped because its text may hold a secret.
            raise kind(f"{self.name}: {self.settings.redact(str(error)).strip()}\n{remedy}".strip()) from None

    def run(self, sql: str, read: Callable[[Any], T]) -> T:
        """Run a statement and read its cursor. Every statement passes through here."""
        self.note(sql)
        with self.translated():
            return read(self._execute(sql))

    def note(self, sql: str) -> None:
        """Log a statement. Bulk paths, which have no cursor to give `run`, call this themselves."""
        log.debug("%s", sql)
        self.statements.append(sql)

    def execute(self, sql: str) -> int:
        """Run a statement. Returns the rows that an INSERT, UPDATE or DELETE wrote."""
        return self.run(sql, lambda cursor: int(cursor.rowcount or 0))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """All the rows of a query, with every digit."""
        return self.run(sql, lambda cursor: list(cursor.fetchall()))

    def row(self, sql: str) -> tuple[Any, ...]:
        """The only row of a query."""
        return self.rows(sql)[0]

    def count(self, relation: str | Table) -> int:
        """The rows of a table, or of any FROM clause."""
        return int(self.row(f"SELECT COUNT(*) FROM {relation}")[0])

    def now(self) -> datetime:
        """The server's clock."""
        return utc(self.row(f"SELECT {self.dialect.clock}{self.dialect.no_table}")[0])

    def describe(self, relation: str | Table) -> dict[str, Field]:
        """The columns of a table or a parenthesised query, by folded name."""
        found = self.run(f"SELECT * FROM {relation} d WHERE 1 = 0", lambda cursor: list(cursor.description))
        folded = names.distinct(names.fold(column[0]) for column in found)
        return dict(zip(folded, map(self._field, found), strict=True))

    def find(self, table: Table) -> dict[str, Field] | None:
        """The columns of a table, or None if there is no such table."""
        try:
            return self.describe(table)
        except MissingObject:
            return None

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
            for statement in ddl if self.transactional_ddl else ():
                self.execute(statement)
            yield
            self.end("COMMIT")
        except BaseException:
            with suppress(DatabaseError):  # a lost connection has rolled back already
                self.end("ROLLBACK")
            raise

    def begin(self) -> None:
        """Open a transaction."""
        self.execute("BEGIN")

    def end(self, statement: str) -> None:
        """COMMIT or ROLLBACK."""
        self.execute(statement)

    # Work tables

    def work_name(self, role: str) -> Table:
        """A name for a new work table."""
        return Table((self.dialect.cased(f"ia_{role}_{uuid.uuid4().hex[:8]}"),))

    def work(self, role: str, select: str) -> Table:
        """Keep a query's result until `drop_work`. Never inside a transaction: it is DDL."""
        table = self.work_name(role)
        self._work.append(table)
        for statement in self.dialect.create_work(table, select):
            self.execute(statement)
        return table

    def empty_work(self, role: str, schema: Schema) -> Table:
        """A work table with no rows."""
        d = self.dialect
        columns = ", ".join(f"{d.cast('NULL', type)} AS {d.quote(name)}" for name, type in schema.items())
        return self.work(role, f"SELECT * FROM (SELECT {columns}{d.no_table}) e WHERE 1 = 0")

    def stage(self, role: str, schema: Schema, batches: Iterable[pa.RecordBatch]) -> Table:
        """Upload Arrow batches, whose columns are `schema`'s in order, into a work table."""
        table = self.empty_work(role, schema)
        with self.translated():
            self._load(table, schema, batches)
        return table

    def stage_rows(self, role: str, schema: Schema, rows: Sequence[Sequence[object]]) -> str:
        """A few Python rows as a relation: inline, unless there are too many for one statement."""
        d = self.dialect
        if 0 < len(rows) <= 20:
            selects = [
                ", ".join(
                    f"{d.cast(d.literal(value), type)} AS {d.quote(name)}"
                    for (name, type), value in zip(schema.items(), row, strict=True)
                )
                for row in rows
            ]
            return "(" + " UNION ALL ".join(f"SELECT {select}{d.no_table}" for select in selects) + ")"
        import pyarrow as pa

        arrays = [pa.array([row[i] for row in rows], type.arrow()) for i, type in enumerate(schema.values())]
        return str(self.stage(role, schema, [pa.record_batch(arrays, names=list(schema))]))

    def stage_files(self, role: str, schema: Schema, selects: Sequence[str]) -> list[str]:
        """Relations that hold the rows of DuckDB queries over local files: one reader for all engines."""
        import duckdb

        def batches(reader: duckdb.DuckDBPyConnection) -> Iterator[pa.RecordBatch]:
            try:
                for sql in selects:
                    yield from reader.sql(sql).to_arrow_reader(BATCH_ROWS)
            except (duckdb.Error, OSError) as error:  # the latter is how Arrow passes on DuckDB's
                # The rest quotes the file's row. COPY sends it to PostgreSQL, which hangs up on a long message.
                cause = str(error).partition("\n")[0][:500]
                raise DatabaseError(f"duckdb: {cause}") from None

        with local_duckdb() as reader:
            return [str(self.stage(role, schema, batches(reader)))]

    def drop_work(self) -> None:
        """Drop this session's work tables."""
        while self._work:
            self.execute(self.dialect.drop_work(self._work.pop()))

    def clear_leftovers(self, table: str) -> None:  # noqa: B027
        """Remove what a dead run on `table` staged, where it outlives the session. Called under its lock."""


@contextmanager
def local_duckdb() -> Iterator[duckdb.DuckDBPyConnection]:
    """A private DuckDB, in UTC, that reads files."""
    import duckdb

    with temporary_folder() as spill:
        config: dict[str, Any] = {"temp_directory": str(spill), "autoinstall_known_extensions": False}
        with closing(duckdb.connect(config=config)) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection


def plain_field(description: Any, type: Type) -> Field:
    """The Field of a DB-API column description."""
    return Field(quoted(description[0]), type)
