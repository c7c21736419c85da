"""A connection that reads: all that a source database needs.

An engine's subclass connects, sends a statement, classifies errors and describes a column. Every query here is
built on those four, and passes through `run`, which logs it and turns the driver's errors into ours.
"""

from __future__ import annotations

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from incremental_assets.core import names
from incremental_assets.core.errors import (
    AccessDenied,
    DatabaseError,
    DeclarationError,
    IncrementalError,
    MissingObject,
    SourceLocked,
    TransientError,
    Unreachable,
)
from incremental_assets.core.log import log
from incremental_assets.core.redaction import without_literals, without_values
from incremental_assets.core.types import Schema, Type, utc
from incremental_assets.declaration import Connection
from incremental_assets.engines.catalogue import Listed
from incremental_assets.engines.change_log import ChangeLog, LogNames
from incremental_assets.engines.tls import UnverifiedServer
from incremental_assets.sql.dialect import Dialect, Field, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")

BATCH_ROWS = 50_000  # in one Arrow batch
LOCK_SECONDS = 1  # that a statement waits for a source's lock. The run then turns to its other tables.

_REMEDIES: dict[type[DatabaseError], str] = {
    AccessDenied: "Check the user, the password and the grants. {grants}",
    SourceLocked: "Another session has locked a table of the source. End that session, or raise `lock_timeout`.",
    MissingObject: "Check the name, create the object, or grant this user access to it.",
}


@dataclass(frozen=True)
class OpenTransactions:
    """A source database's account of the transactions that may still bring rows. Times are in UTC."""

    oldest: datetime | None = None  # the start of the oldest
    undated: Sequence[str] = ()  # the ids of those that do not show their start
    blind: str | None = None  # why some may be hidden, with the remedy
    stopped: str | None = None  # why nothing says how old their rows may be, with the remedy
    received: datetime | None = None  # a replica lacks what was committed after this
    is_copy: bool = False  # it follows other tables, and only its newest row shows how far it has come
    refreshed: str | None = None  # a materialized view that it reads


class Reader(ABC):
    """One connection, in UTC, that commits each statement."""

    dialect: Dialect
    name: ClassVar[str]  # the `type` in its settings, and sqlglot's name for its SQL
    finds_out_of_range: ClassVar[bool] = False  # it has a `stream_with_out_of_range` of its own
    can_prefetch: ClassVar[bool] = False  # a stream may run in another thread, pause there, and be cancelled
    grants: ClassVar[str] = "The command doctor tries each that is needed."  # or, of a warehouse, which those are
    tls_remedy: ClassVar[str] = ""  # for a server that cannot be verified
    verifies_server: bool | None = None  # by its certificate and name; None if it is local, or if the driver decides

    def __init__(self, settings: Connection, root: Path) -> None:
        self.settings = settings
        self.root = root
        self.statements: list[str] = []
        self.last_sent_at = 0.0  # by the monotonic clock
        try:
            with self.translated():
                self._connect(settings.resolved())
        except TransientError as error:
            raise Unreachable(f"{error}\nCheck that the server is running, and its address.") from None

    @property
    def connection(self) -> Any:
        """The driver's own connection, for a user's assets."""
        return self._connection  # type: ignore[attr-defined]  # each engine's `_connect` sets it

    # What each engine must state

    @abstractmethod
    def _connect(self, settings: dict[str, Any]) -> None:
        """Connect, and pin every session setting on which our SQL depends."""

    @abstractmethod
    def close(self) -> None:
        """Disconnect. Never raises."""

    @abstractmethod
    def _execute(self, sql: str) -> Any:
        """Send a statement, and return a DB-API cursor."""

    @abstractmethod
    def _classify(self, error: Exception) -> type[DatabaseError] | None:
        """Return our class for a driver's error, or None for any other exception."""

    @abstractmethod
    def _field(self, description: Any) -> Field:
        """Return an entry of `cursor.description` as a Field."""

    # What an engine may override

    def _explain(self, error: Exception) -> str:
        """Return what a driver's error says, without a value of any row. An engine knows which errors quote none."""
        return without_values(str(error), self.last_statement)

    def _description(self, cursor: Any) -> list[Any]:
        """Return the entry that `_field` is given for each column of a result. An entry's first item is the name."""
        return list(cursor.description)

    @contextmanager
    def snapshot(self, table: Table | None = None) -> Iterator[None]:
        """Have all statements inside, which read `table`, see one moment. Without this each sees its own."""
        yield

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Have the statements inside wait only LOCK_SECONDS for a lock, as those of a source always do."""
        yield

    def grant_to_read(self, table: str) -> str:
        """Return the statements that let this user read a table, which is named as it is declared."""
        return f"GRANT SELECT ON {table} TO {self.settings.known().get('user', '<user>')};"

    def default_schema(self) -> str | None:
        """Return the schema that a table's bare name means."""
        return self.dialect.settings.get("schema")

    def tables(self, schema: str) -> list[Listed]:
        """Return the tables of a schema, which is spelled as the catalogue has it."""
        raise DeclarationError(f"{self.name}: its tables cannot be listed. Write their lines by hand.")

    def describe_table(self, table: Table) -> dict[str, Field]:
        """Return all the columns of a source's table, by folded name. The invisible ones, which `*` omits, are last."""
        return self.describe(table)

    def label(self, table: str, batch_id: str) -> None:
        """Show the table and the run to whoever looks at the server's sessions."""

    def cancel(self) -> None:
        """From another thread, stop the statement that is running. Without this it is left to finish."""

    def address(self) -> str:
        """Return where the connection leads, without any secret."""
        return self.settings.address()

    def open_transactions(self, select: str | None = None) -> OpenTransactions:
        """Return the other sessions' open transactions, and how far the tables that `select` reads may lag."""
        return OpenTransactions()

    def collation_key(self, relation: str, field: Field) -> tuple[str, Type] | None:
        """Return SQL and its type for a value that a column's equal texts share, if differing texts can be equal."""
        return None

    def hides_rows(self, table: Table) -> str | None:
        """Return what may keep some of a table's rows from this user, such as a policy, with the remedy."""
        return None

    def change_log(self, log_names: LogNames) -> ChangeLog:
        """Return the database's log of changes, which is read through this connection."""
        raise DeclarationError(f"{self.name}: its log cannot be read. Remove `log`.")

    def utc_offset(self) -> timedelta:
        """Return how far the zone in which the server's defaults stamp rows is ahead of UTC at present."""
        return timedelta(0)

    def stream(self, select: str, schema: Schema) -> Generator[pa.RecordBatch, None, None]:
        """Yield a query's rows in bounded memory, for another system. Most drivers have a faster way than this.

        In a batch where a column's text is not all UTF-8, that column may be binary.
        """
        cursor = self.run(select, lambda cursor: cursor)
        with self.translated():
            while rows := cursor.fetchmany(BATCH_ROWS):
                yield record_batch(schema, rows)

    def stream_with_out_of_range(
        self, select: str, schema: Schema, out_of_range: Mapping[str, str]
    ) -> Generator[pa.RecordBatch, None, None]:
        """Yield rows as `stream` does, but with the values that are out of range set apart.

        `out_of_range` maps columns of `schema` to further ones, which follow them. Such a value is NULL in its own
        column, and has its text in the further one. The mapping is empty unless the engine `finds_out_of_range`.
        """
        return self.stream(select, schema)

    # Statements

    @property
    def last_statement(self) -> str:
        """The statement that is running, or that ran last."""
        return "".join(self.statements[-1:])

    @contextmanager
    def translated(self) -> Iterator[None]:
        """Turn the driver's errors into ours, without secrets or values, and with a remedy."""
        try:
            yield
        except IncrementalError:
            raise
        except Exception as error:
            kind = self._classify(error)
            if kind is None:
                raise
            remedy = self.tls_remedy if kind is UnverifiedServer else _REMEDIES.get(kind, "").format(grants=self.grants)
            cause = self.settings.redact(self._explain(error)).strip()
            ours = kind(f"{self.name}: {cause}\n{remedy}".strip())
            try:
                raise ours from None
            finally:
                ours.__context__ = None  # Dagster stores even a suppressed context, and this is the driver's whole text

    def run(self, sql: str, read: Callable[[Any], T]) -> T:
        """Run a statement and read its cursor. Every statement passes through here."""
        self.note(sql)
        with self.translated():
            return read(self._execute(sql))

    def note(self, sql: str) -> None:
        """Log a statement without its values. Bulk paths, which have no cursor to give `run`, call this themselves."""
        if log.isEnabledFor(logging.DEBUG):
            log.debug("%s", without_literals(sql))
        self.statements.append(sql)
        self.last_sent_at = time.monotonic()

    def execute(self, sql: str) -> int:
        """Run a statement. Returns the rows that an INSERT, UPDATE or DELETE wrote."""
        return self.run(sql, lambda cursor: int(cursor.rowcount or 0))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Return all the rows of a query, with every digit."""
        return self.run(sql, lambda cursor: list(cursor.fetchall()))

    def row(self, sql: str) -> tuple[Any, ...]:
        """Return the only row of a query."""
        return self.rows(sql)[0]

    def count(self, relation: str | Table) -> int:
        """Return the number of rows in a table, or in any FROM clause."""
        return int(self.row(f"SELECT COUNT(*) FROM {relation}")[0])

    def count_by(self, value: str, relation: str) -> list[tuple[Any, ...]]:
        """Return each of the few values that an expression takes over a FROM and WHERE clause, with its row count."""
        return self.rows(f"SELECT {value}, COUNT(*) FROM {relation} GROUP BY {value}")

    def now(self) -> datetime:
        """Return the time by the server's clock."""
        return utc(self.row(f"SELECT {self.dialect.clock}{self.dialect.no_table}")[0])

    def describe(self, relation: str | Table) -> dict[str, Field]:
        """Return the columns of a table or a parenthesised query, by folded name."""
        found = self.run(f"SELECT * FROM {relation} d WHERE 1 = 0", self._description)
        folded = names.distinct(names.fold(column[0]) for column in found)
        return dict(zip(folded, map(self._field, found), strict=True))

    def find(self, table: Table) -> dict[str, Field] | None:
        """Return the columns of a table, or None if there is no such table."""
        try:
            return self.describe(table)
        except MissingObject:
            return None


def plain_field(description: Any, column_type: Type) -> Field:
    """Return the Field of a DB-API column description."""
    return Field(quoted(description[0]), column_type)


def record_batch(schema: Schema, rows: Sequence[Sequence[object]]) -> pa.RecordBatch:
    """Return Python rows as an Arrow batch."""
    import pyarrow as pa

    arrays = [
        pa.array([row[position] for row in rows], column_type.arrow())
        for position, column_type in enumerate(schema.values())
    ]
    return pa.record_batch(arrays, names=list(schema))
