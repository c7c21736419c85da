"""A connection that reads: all that a source database needs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from incremental_assets.core import names
from incremental_assets.core.errors import (
    AccessDenied,
    DatabaseError,
    DeclarationError,
    IncrementalError,
    MissingObject,
)
from incremental_assets.core.log import log
from incremental_assets.core.types import Schema, Type, utc
from incremental_assets.declaration import Connection
from incremental_assets.engines.catalogue import Listed
from incremental_assets.sql.dialect import Dialect, Field, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")

BATCH_ROWS = 50_000  # in one Arrow batch

_REMEDIES: dict[type[DatabaseError], str] = {
    AccessDenied: "Check the user, the password and the grants that docs/{engine}.md lists.",
    MissingObject: "Check the name, create the object, or grant this user access to it.",
}


@dataclass(frozen=True)
class OpenTransactions:
    """What a source database says of the transactions that may still bring rows. Times are in UTC."""

    oldest: datetime | None = None  # the start of the oldest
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

    def __init__(self, settings: Connection, root: Path) -> None:
        self.settings, self.root = settings, root
        self.statements: list[str] = []
        with self.translated():
            self._connect(settings.resolved())

    @property
    def connection(self) -> Any:
        """The driver's own connection, for a user's assets."""
        return self._connection  # type: ignore[attr-defined]  # each engine's `_connect` sets it

    # What each engine states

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
        """The kind of a driver's error. None for any other exception."""

    @abstractmethod
    def _field(self, description: Any) -> Field:
        """An entry of `cursor.description` as a Field."""

    def _description(self, cursor: Any) -> list[Any]:
        """What `_field` is given for each column of a result. Its first item is the name."""
        return list(cursor.description)

    @contextmanager
    def snapshot(self, table: Table | None = None) -> Iterator[None]:
        """Have all statements inside, which read `table`, see one moment. Without this each sees its own."""
        yield

    def default_schema(self) -> str | None:
        """The schema that a table's bare name means."""
        return self.dialect.settings.get("schema")

    def tables(self, schema: str) -> list[Listed]:
        """The tables of a schema, which is spelled as the catalogue has it."""
        raise DeclarationError(f"{self.name}: its tables cannot be listed. Write their lines by hand.")

    def label(self, table: str, batch_id: str) -> None:
        """Show the table and the run to whoever looks at the server's sessions."""

    def cancel(self) -> None:
        """From another thread, stop the statement that is running. Without this it is left to finish."""

    def address(self) -> str:
        """Where the connection leads, without any secret."""
        return self.settings.address()

    def open_transactions(self, select: str | None = None) -> OpenTransactions:
        """The other sessions' open transactions, and how far the tables that `select` reads may lag."""
        return OpenTransactions()

    def ignores_case(self, relation: str, field: Field) -> bool:
        """Whether a column takes two texts that differ only in case for equal."""
        return False

    def stream(self, select: str, schema: Schema) -> Generator[pa.RecordBatch, None, None]:
        """A query's rows in bounded memory, for another system. Most drivers have a faster way than this.

        In a batch where a column's text is not all UTF-8, that column may be binary.
        """
        cursor = self.run(select, lambda cursor: cursor)
        with self.translated():
            while rows := cursor.fetchmany(BATCH_ROWS):
                yield record_batch(schema, rows)

    def stream_with_out_of_range(
        self, select: str, schema: Schema, odd: Mapping[str, str]
    ) -> Generator[pa.RecordBatch, None, None]:
        """As `stream`, but an odd value in a column that `odd` names is NULL there, and has its text in a further one.

        Those follow `schema`'s, under the names that `odd` gives. It is empty unless the engine `finds_out_of_range`.
        """
        return self.stream(select, schema)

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

    def count_by(self, value: str, relation: str) -> list[tuple[Any, ...]]:
        """Each of the few values that an expression takes over a FROM and WHERE clause, with its number of rows."""
        return self.rows(f"SELECT {value}, COUNT(*) FROM {relation} GROUP BY {value}")

    def now(self) -> datetime:
        """The server's clock."""
        return utc(self.row(f"SELECT {self.dialect.clock}{self.dialect.no_table}")[0])

    def describe(self, relation: str | Table) -> dict[str, Field]:
        """The columns of a table or a parenthesised query, by folded name."""
        found = self.run(f"SELECT * FROM {relation} d WHERE 1 = 0", self._description)
        folded = names.distinct(names.fold(column[0]) for column in found)
        return dict(zip(folded, map(self._field, found), strict=True))

    def find(self, table: Table) -> dict[str, Field] | None:
        """The columns of a table, or None if there is no such table."""
        try:
            return self.describe(table)
        except MissingObject:
            return None


def plain_field(description: Any, type: Type) -> Field:
    """The Field of a DB-API column description."""
    return Field(quoted(description[0]), type)


def record_batch(schema: Schema, rows: Sequence[Sequence[object]]) -> pa.RecordBatch:
    """Python rows as Arrow."""
    import pyarrow as pa

    arrays = [pa.array([row[i] for row in rows], type.arrow()) for i, type in enumerate(schema.values())]
    return pa.record_batch(arrays, names=list(schema))
