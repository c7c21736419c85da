"""Reading from PostgreSQL."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import psycopg

from incremental_assets.core import errors, types
from incremental_assets.core.redaction import without_values
from incremental_assets.core.types import Schema, Type
from incremental_assets.engines.catalogue import Listed, listed
from incremental_assets.engines.change_log import ChangeLog, LogNames
from incremental_assets.engines.postgres import activity, copying, login, sessions
from incremental_assets.engines.postgres.dialect import TYPES, PostgresDialect
from incremental_assets.engines.postgres.wal import WriteAheadLog
from incremental_assets.engines.reader import OpenTransactions, Reader, T, plain_field
from incremental_assets.engines.tls import UnverifiedServer
from incremental_assets.sql.dialect import Field, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa

# SQLSTATEs. A shorter one is the start of a whole class.
_NO_PRIVILEGE = "42501"
_FAILED_LOGIN = "28"
_MISSING = ("42P01", "3F000")  # table, schema
_DUPLICATE = ("42P06", "42P07", "42710", "23505")  # schema, table, other object, key
_LOCKED = "55P03"
# connection, rollback, shutdown, too many sessions, a slot that is in use
_TRANSIENT = ("08", "40", "57P", "53300", "55006")
_RAISED = "P0"  # by a function or a trigger, in its own words
_VIOLATED = "23"  # a constraint. Only the detail has the row.
# These speak of sessions, statements, objects and resources. Any other class may quote a value.
_NOT_ABOUT_ROWS = ("08", "0A", "25", "28", "2B", "3D", "3F", "40", "42", "53", "54", "55", "57", "58")

# How libpq says that it cannot verify a server.
_UNVERIFIED = re.compile("certificate verify failed|(server|root) certificate|not support SSL|verified SSL connection")

_CARRIED = {"real": types.DOUBLE, "uuid": types.TEXT}
_SHORT_TEXT = 1000  # characters
_SHORT_CATEGORIES = "EISTD"  # of the types whose text is short: enums, addresses, strings, intervals and times

# The tables that this transaction has read, and that have other files than its snapshot knows of. A view has none.
_REWRITTEN = """SELECT CAST(CAST(relation AS regclass) AS text) FROM pg_locks l
WHERE pid = pg_backend_pid() AND locktype = 'relation' AND NOT EXISTS (
  SELECT 1 FROM pg_class c WHERE c.oid = l.relation AND relfilenode IN (0, pg_relation_filenode(c.oid)))"""

_TABLES = "SELECT relname FROM pg_class c WHERE {in_schema} AND relkind IN ('r', 'p') AND NOT relispartition"
# An index lists its INCLUDE columns after those of its key. No index of a parent covers the tables that inherit.
_KEYS = """
SELECT c.relname, i.indexrelid, i.indisprimary, a.attname, a.attnotnull AND NOT (c.relkind = 'r' AND c.relhassubclass)
FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid
CROSS JOIN unnest(CAST(i.indkey AS int2[])) WITH ORDINALITY AS k (attnum, position)
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
WHERE {in_schema} AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND k.position <= i.indnkeyatts
ORDER BY k.position"""


class PostgresReader(Reader):
    """A PostgreSQL source.

    Each statement is a read-only transaction of its own, so nothing is left on a session or held between reads.
    """

    name = "postgres"
    finds_out_of_range = True  # testing each value in SQL would cost the server half as much again
    can_prefetch = True
    _is_impatient = True  # a lock that it gives up on is a source's
    tls_remedy = (
        "A server that is not local must show a certificate for its name. Name the file of the CA that signed it, with "
        "`sslrootcert=ca.pem` in the URL or with PGSSLROOTCERT. To connect unverified, put `sslmode=require` in the "
        "URL, or `sslmode=disable` for a server without TLS."
    )

    def _connect(self, settings: dict[str, Any]) -> None:
        self._conninfo, self.verifies_server = login.prepare(settings, self.root)
        self._connection = sessions.connect(self._conninfo)
        self._user = self._connection.info.user
        self._label = sessions.PROGRAM
        self._in_transaction = False
        self._change_logs: dict[LogNames, ChangeLog] = {}
        (schema,) = self._connection.execute("SELECT current_schema()").fetchall()[0]
        self.dialect = PostgresDialect({"schema": schema})

    @contextmanager
    def _statement(self, isolation: str = "READ COMMITTED") -> Iterator[None]:
        """Surround one statement, or all those of a snapshot, with a read-only transaction."""
        if self._in_transaction:
            yield
            return
        try:
            try:
                sessions.begin_reading(self._connection, self._label, isolation)
            except psycopg.OperationalError:
                if not self._connection.broken:
                    raise
                # The server or a pooler may end a session that idles while the warehouse works. It held nothing.
                self._connection = sessions.connect(self._conninfo)
                sessions.begin_reading(self._connection, self._label, isolation)
            self._in_transaction = True
            yield
        finally:
            self._in_transaction = False
            with suppress(psycopg.Error):  # a lost connection has rolled back already
                self._connection.execute("ROLLBACK")

    @contextmanager
    def snapshot(self, table: Table | None = None) -> Iterator[None]:
        with self.translated(), self._part() if self._in_transaction else self._statement("REPEATABLE READ"):
            if table:
                # To a snapshot that is older than a TRUNCATE or a rewriting ALTER, the table would look empty.
                try:
                    self._connection.execute(f"SAVEPOINT s; LOCK TABLE {table} IN ACCESS SHARE MODE".encode())
                except (psycopg.errors.WrongObjectType, psycopg.errors.InsufficientPrivilege):
                    self._connection.execute("ROLLBACK TO s")  # a materialized view or a foreign table
            yield
            if rewritten := self.rows(_REWRITTEN):  # a query's tables cannot be locked before the snapshot is taken
                raise errors.TransientError(f"postgres: {rewritten[0][0]} was rewritten as it was about to be read.")

    @contextmanager
    def _part(self) -> Iterator[None]:
        """Surround a part of a snapshot, whose locks and settings end with it."""
        self._connection.execute("SAVEPOINT part")
        try:
            yield
        finally:
            with suppress(psycopg.Error):  # the next statement reports a lost connection
                self._connection.execute("ROLLBACK TO part; RELEASE part")

    def _lock_tables_of(self, select: str) -> None:
        """Lock what a query reads, until the transaction ends. It runs no part of the query.

        COPY and CREATE TABLE AS take their snapshot before their locks, so a table that a TRUNCATE or an ALTER has
        rewritten while they waited would look empty.
        """
        self._execute(f"SELECT FROM ({select}) l LIMIT 0")

    def run(self, sql: str, read: Callable[[Any], T]) -> T:
        with self.translated(), self._statement():
            return super().run(sql, read)

    def close(self) -> None:
        self._connection.close()

    def cancel(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel_safe(timeout=5)

    def _execute(self, sql: str) -> Any:
        return self._connection.execute(sql.encode())

    def _classify(self, error: Exception) -> type[errors.DatabaseError] | None:
        if not isinstance(error, psycopg.Error):
            return None
        state = error.sqlstate or ""
        # A failed connection has no SQLSTATE, only the words of the server or of libpq.
        if not state and _UNVERIFIED.search(str(error)):
            return UnverifiedServer
        refused = re.search("authentication failed|no password|pg_hba|permission denied|role .* not", str(error))
        if state == _NO_PRIVILEGE or state.startswith(_FAILED_LOGIN) or (not state and refused):
            return errors.AccessDenied
        if state in _MISSING or (not state and "does not exist" in str(error)):
            return errors.MissingObject
        if state in _DUPLICATE:
            return errors.DuplicateObject
        if state == _LOCKED:
            return errors.SourceLocked if self._is_impatient else errors.TransientError
        lost = not state and isinstance(error, psycopg.OperationalError)
        if lost or state.startswith(_TRANSIENT):
            return errors.TransientError
        return errors.DatabaseError

    def _explain(self, error: Exception) -> str:
        assert isinstance(error, psycopg.Error)
        state = error.sqlstate
        if not state:  # the client's own, which is about a value only if it could not convert one
            return without_values(str(error)) if isinstance(error, psycopg.DataError) else str(error)
        # Never the context or the statement's line, which quote the row of a COPY and the literals.
        diagnosis = error.diag
        message = diagnosis.message_primary or str(error)
        if state.startswith(_NOT_ABOUT_ROWS):
            return "\n".join(part for part in (message, diagnosis.message_detail, diagnosis.message_hint) if part)
        if state.startswith(_VIOLATED):
            return message
        if state.startswith(_RAISED):
            return f"a function or a trigger raised an exception ({state}). The server's log has its text."
        return without_values(message, self.last_statement)

    def _field(self, description: Any) -> Field:
        known = self._connection.adapters.types.get(description.type_code)
        name = known.name if known and known.oid == description.type_code else None  # not an array of it
        if name == "numeric":
            precision = description.precision
            scale = description.scale
            fits = precision and precision <= 38 and 0 <= scale <= precision
            return plain_field(description, Type("decimal", precision, scale) if fits else types.NUMBER)
        if name in ("text", "varchar") and not 0 < (description.display_size or 0) <= _SHORT_TEXT:
            return Field(quoted(description[0]), types.TEXT, carried_as=types.LARGE_TEXT)
        if name in TYPES:
            return plain_field(description, TYPES[name])
        return self._other_field(description)

    def _other_field(self, description: Any) -> Field:
        """Return the Field of a column whose type is none of ours, with the type that carries it elsewhere."""
        native, category, cents = self.row(
            "SELECT format_type(oid, -1), typcategory, scale(CAST(CAST(0 AS money) AS numeric)) "
            f"FROM pg_type WHERE oid = {description.type_code}"
        )
        text = types.TEXT if category in _SHORT_CATEGORIES else types.LARGE_TEXT
        carried = Type("decimal", 19, cents) if native == "money" else _CARRIED.get(native, text)
        return Field(quoted(description[0]), Type("other", native=native), carried_as=carried)

    def stream(self, select: str, schema: Schema) -> Generator[pa.RecordBatch, None, None]:
        return self.stream_with_out_of_range(select, schema, {})

    def stream_with_out_of_range(
        self, select: str, schema: Schema, out_of_range: Mapping[str, str]
    ) -> Generator[pa.RecordBatch, None, None]:
        statement = f"COPY ({select}) TO STDOUT (FORMAT csv)"
        self.note(statement)
        with self.translated(), self._statement():
            self._lock_tables_of(select)
            with self._connection.cursor().copy(statement.encode()):
                for text, _ in copying.received(self._connection.pgconn):
                    yield from copying.parsed(text, schema, out_of_range)

    def change_log(self, log_names: LogNames) -> ChangeLog:
        if log_names not in self._change_logs:
            self._change_logs[log_names] = WriteAheadLog(self, log_names)
        return self._change_logs[log_names]

    def count_by(self, value: str, relation: str) -> list[tuple[Any, ...]]:
        # The planner expects as many groups as the column has values, and so would not count in parallel. Of a union
        # it expects few. The second branch is never run.
        values = f"SELECT {value} AS v FROM {relation}"
        return self.rows(
            f"SELECT v, COUNT(*) FROM ({values} UNION ALL SELECT v FROM ({values}) n WHERE false) u GROUP BY v"
        )

    def grant_to_read(self, table: str) -> str:
        user = quoted(self._user)
        *schema, _ = self.dialect.parse_table(table).parts
        usage = f"GRANT USAGE ON SCHEMA {quoted(schema[-1])} TO {user}; " if schema else ""
        return f"{usage}GRANT SELECT ON {table} TO {user};"

    def label(self, table: str, batch_id: str) -> None:
        self._label = f"{sessions.PROGRAM} {batch_id} {table}"

    def address(self) -> str:
        given = psycopg.conninfo.conninfo_to_dict(self._conninfo)
        info = self._connection.info
        if "," in str(given.get("host")):  # whichever of them answers
            return f"{given['host']}:{given.get('port')}/{info.dbname}"
        return f"{info.host}:{info.port}/{info.dbname}"

    def open_transactions(self, select: str | None = None) -> OpenTransactions:
        return activity.open_transactions(self, select)

    def tables(self, schema: str) -> list[Listed]:
        in_schema = f"c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = {self.dialect.string(schema)})"
        names = self.rows(_TABLES.format(in_schema=in_schema))
        key_columns = self.rows(_KEYS.format(in_schema=in_schema))
        return listed(schema, names, key_columns)

    def collation_key(self, relation: str, field: Field) -> tuple[str, Type] | None:
        if field.type.kind == "text":
            like_it = f"SELECT {field.sql} AS v FROM {relation} s WHERE 1 = 0 UNION ALL SELECT 'a'"  # by its collation
            collation = f"SELECT to_regcollation(pg_collation_for(v)) FROM ({like_it}) u"
            is_loose = self.count(f"pg_collation WHERE oid = ({collation}) AND NOT collisdeterministic") > 0
        else:
            is_loose = field.type.native.endswith("citext")
        # An array is hashed by its elements' own type and collation.
        return (f"hash_array_extended(ARRAY[{field.sql}], 0)", types.BIGINT) if is_loose else None

    def hides_rows(self, table: Table) -> str | None:
        try:  # as pg_dump does. It finds the policies behind a view too.
            self.execute(f"SELECT set_config('row_security', 'off', true); SELECT FROM {table} LIMIT 0")
        except errors.AccessDenied:
            return "row-level security applies to it. Give this user BYPASSRLS"
        return None

    def utc_offset(self) -> timedelta:
        # Our own sessions are pinned to UTC.
        (seconds,) = self.row(
            "SELECT EXTRACT(EPOCH FROM timezone(reset_val, now()) - timezone('UTC', now())) "
            "FROM pg_settings WHERE name = 'TimeZone'"
        )
        return timedelta(seconds=int(seconds))
