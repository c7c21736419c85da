"""Reading from MySQL and MariaDB."""

from __future__ import annotations

import re
import ssl
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import pymysql
from pymysql.cursors import SSCursor

from incremental_assets.core import errors
from incremental_assets.core.redaction import without_values
from incremental_assets.core.types import BINARY, Schema, Type
from incremental_assets.engines.catalogue import KeyColumn, Listed, listed
from incremental_assets.engines.change_log import ChangeLog, LogNames
from incremental_assets.engines.mysql import activity, values
from incremental_assets.engines.mysql.dialect import MySQLDialect, backticked
from incremental_assets.engines.mysql.login import connect_arguments, verifies_server
from incremental_assets.engines.reader import BATCH_ROWS, LOCK_SECONDS, OpenTransactions, Reader, T
from incremental_assets.engines.tls import UnverifiedServer
from incremental_assets.sql.dialect import Field, Table

if TYPE_CHECKING:
    import pyarrow as pa

    from incremental_assets.engines.mysql.binlog.change_log import Binlog

# For each statement alone, since a proxy may share the session.
_PINNED = {"time_zone": "'+00:00'", "sql_select_limit": 2**64 - 1, "lock_wait_timeout": LOCK_SECONDS}
_WRITE_TIMEOUT = 3600  # seconds that the server waits while the warehouse takes a batch
_PINNED_ON_MARIADB = _PINNED | {"net_write_timeout": _WRITE_TIMEOUT}
_OLDEST_MYSQL = (8, 0, 17)  # earlier ones pass over a statement's time zone
_BATCH_BYTES = 4 << 20

_ERRORS: dict[type[errors.DatabaseError], set[int]] = {
    # database, password, host, table, column, privilege, plugin; expired and locked accounts; TLS
    errors.AccessDenied: {1044, 1045, 1130, 1142, 1143, 1227, 1698, 1820, 1862, 3118, 4151, 3159},
    # no TLS
    UnverifiedServer: {2026},
    # database, table
    errors.MissingObject: {1049, 1146},
    errors.SourceLocked: {1205},
    # full, shutting down, deadlock, altered since the snapshot; killed, unreachable, lost and idle sessions
    # a binlog that went away while it was read
    errors.TransientError: {1040, 1203, 1053, 1213, 1412, 1927, 2003, 2006, 2013, 4031, 1236},
}

_NOT_ABOUT_ROWS = {1052, 1054, 1060, 1064, 1267, 1305}  # ambiguous, unknown, repeated; syntax, collations, a function
_RAISED = 1644  # by a function, in its own words

# MySQL calls a schema a database.
_TABLES = """SELECT table_name FROM information_schema.tables
WHERE table_schema = {schema} AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"""
_KEYS = """SELECT table_name, index_name, index_name = 'PRIMARY', column_name, nullable <> 'YES'
FROM information_schema.statistics WHERE table_schema = {schema} AND non_unique = 0 ORDER BY seq_in_index"""
# MariaDB adds this column to each key of a system-versioned table. All current rows have the same value in it.
_ROW_ENDS = """SELECT table_name, column_name FROM information_schema.columns
WHERE table_schema = {schema} AND generation_expression = 'ROW END'"""
_INVISIBLE = """SELECT column_name FROM information_schema.columns
WHERE table_schema = {schema} AND table_name = {table} AND extra LIKE '%INVISIBLE%' AND privileges LIKE '%select%'
ORDER BY ordinal_position"""


class MySQLReader(Reader):
    """A MySQL or MariaDB source.

    Each statement is a read-only transaction of its own, so nothing is left on a session or held between reads.
    """

    name = "mysql"
    tls_remedy = (
        "A server that is not local must show a certificate for its name. Name the file of the CA that signed it, with "
        "`ssl_ca=ca.pem` in the URL, and add `ssl_mode=verify_ca` if it is for another name. To connect unverified, "
        "put `ssl_mode=required` in the URL, or `ssl_mode=disabled` for a server without TLS."
    )

    def _connect(self, settings: dict[str, Any]) -> None:
        self._arguments = connect_arguments(settings, self.root)
        self.verifies_server = verifies_server(self._arguments)
        self._label = "incremental-assets"
        self._in_transaction = False
        self._savepoints = 0
        self._binlog: Binlog | None = None
        self._connection: Any = self._log_in()
        with self._connection.cursor() as cursor:
            cursor.execute("SELECT VERSION() LIMIT 1")  # a proxy makes up the one that it gives at login
            (version,) = cursor.fetchone()
        self._is_mariadb = "mariadb" in version.lower()
        self.dialect = MySQLDialect({"schema": self._arguments["database"], "is_mariadb": self._is_mariadb})
        release = tuple(int(number) for number in re.findall(r"\d+", version)[:3])
        if not self._is_mariadb and release < _OLDEST_MYSQL:
            self.close()
            raise errors.DeclarationError(f"mysql: the server is {version}. Use MySQL 8.0.17 or later, or MariaDB.")

    def _log_in(self, **options: Any) -> Any:
        connection: Any = pymysql.connect(**self._arguments, **options)
        if "ssl" in self._arguments and not isinstance(connection._sock, ssl.SSLSocket):  # some drivers do without
            connection.close()
            raise UnverifiedServer(f"mysql: the server offers no TLS.\n{self.tls_remedy}")
        return connection

    def close(self) -> None:
        if self._binlog:
            self._binlog.close()
        with suppress(pymysql.Error):  # closed already
            self._connection.close()

    def cancel(self) -> None:
        with suppress(pymysql.Error, errors.DatabaseError), closing(self._log_in()) as other:
            other.query(f"KILL QUERY {self._connection.thread_id()}")  # a user may stop its own

    @contextmanager
    def snapshot(self, table: Table | None = None) -> Iterator[None]:
        if self._in_transaction:
            with self._savepoint() if table else nullcontext():
                yield
            return
        with self.translated():
            try:
                self._begin()
            except pymysql.Error as error:
                if self._classify(error) is not errors.TransientError:
                    raise
                # The server or a proxy may end a session that idles while the warehouse works. It held nothing.
                self.close()
                self._connection = self._log_in()
                self._begin()
        self._in_transaction = True
        try:
            yield
        finally:
            self._in_transaction = False
            with suppress(pymysql.Error):  # a lost connection has rolled back already
                self._connection.rollback()

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        """Give up the metadata locks that are taken inside, for which any DDL would wait, and keep the snapshot."""
        name = f"before_table_{self._savepoints}"
        with self.translated():
            self._connection.query(f"SAVEPOINT {name}")
        self._savepoints += 1
        try:
            yield
        finally:
            self._savepoints -= 1
            with suppress(pymysql.Error):  # a lost connection holds no locks
                self._connection.query(f"ROLLBACK TO SAVEPOINT {name}")

    def _begin(self) -> None:
        self._connection.query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")  # of the next one only
        self._connection.query("START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT")

    def run(self, sql: str, read: Callable[[Any], T]) -> T:
        with self.snapshot():
            return super().run(sql, read)

    def _execute(self, sql: str) -> Any:
        cursor = self._connection.cursor()
        cursor.execute(self._pinned(sql))
        return cursor

    def _pinned(self, select: str) -> str:
        """Return a query with our label, and with the settings that hold for that statement alone."""
        if self._is_mariadb:
            settings = ", ".join(f"{name} = {value}" for name, value in _PINNED_ON_MARIADB.items())
            return f"/* {self._label} */ SET STATEMENT {settings} FOR {select}"
        hints = " ".join(f"SET_VAR({name} = {value})" for name, value in _PINNED.items())
        return f"/* {self._label} */ " + re.sub(r"^SELECT\b", f"SELECT /*+ {hints} */", select)

    def _classify(self, error: Exception) -> type[errors.DatabaseError] | None:
        if not isinstance(error, pymysql.Error):
            return None
        if isinstance(error, pymysql.InterfaceError):  # the connection is closed
            return errors.TransientError
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return UnverifiedServer
        for kind, codes in _ERRORS.items():
            if error.args[0] in codes:
                return kind
        return errors.DatabaseError

    def _explain(self, error: Exception) -> str:
        code = error.args[0] if error.args else None
        if self._classify(error) is not errors.DatabaseError or code in _NOT_ABOUT_ROWS:
            return str(error)
        if code == _RAISED:
            return f"error {code}: a function raised an error, whose text may hold a value."
        if not isinstance(code, int):  # the driver's own
            return without_values(str(error))
        return f"error {code}: {without_values(str(error.args[-1]))}"

    def _description(self, cursor: Any) -> list[Any]:
        # The DB-API's own leaves out signs and character sets.
        return [(column.name, column) for column in cursor._result.fields]

    def _field(self, description: Any) -> Field:
        return values.field(description[1])

    def stream(self, select: str, schema: Schema) -> Generator[pa.RecordBatch, None, None]:
        self.note(select)
        with self.snapshot(), self.translated(), self._long_write_timeout(), self._unbuffered(select) as cursor:
            size = 100  # until it is known how large the rows are
            while rows := cursor.fetchmany(size):
                batch = values.parse(schema, rows)
                yield batch
                rows_that_fit = _BATCH_BYTES * len(rows) // max(batch.nbytes, 1)
                size = max(1, min(BATCH_ROWS, 4 * size, rows_that_fit))

    @contextmanager
    def _long_write_timeout(self) -> Iterator[None]:
        """Have the server wait for a slow warehouse. MySQL takes that setting only for the session, not as a hint.

        It is set and put back inside the transaction, during which a proxy gives the session to nobody else.
        """
        if self._is_mariadb:
            yield
            return
        self._connection.query(f"SET SESSION net_write_timeout = {_WRITE_TIMEOUT}")
        try:
            yield
        finally:
            with suppress(pymysql.Error):  # the session has ended
                self._connection.query("SET SESSION net_write_timeout = DEFAULT")

    @contextmanager
    def _unbuffered(self, select: str) -> Iterator[Any]:
        """Open a cursor that takes the rows off the network as they are asked for, and leaves their values as bytes."""
        connection = self._connection
        cursor = connection.cursor(SSCursor)
        decoders = connection.decoders
        connection.decoders = {}
        connection.use_unicode = False
        try:
            cursor.execute(self._pinned(select))
            yield cursor
        finally:
            connection.decoders = decoders
            connection.use_unicode = True
            if cursor._result and cursor._result.unbuffered_active:  # the driver would read all the rest first
                cursor._result.unbuffered_active = False
                self.close()

    def grant_to_read(self, table: str) -> str:
        return f"GRANT SELECT ON {self.dialect.parse_table(table)} TO {backticked(self._arguments['user'] or '')};"

    def label(self, table: str, batch_id: str) -> None:
        self._label = f"incremental-assets {batch_id} {table}".replace("*", "")  # which could end the comment

    def address(self) -> str:
        given = self._arguments
        return f"{given['unix_socket'] or given['host']}:{given['port']}/{given['database']}"

    def open_transactions(self, select: str | None = None) -> OpenTransactions:
        return activity.open_transactions(self)

    def change_log(self, log_names: LogNames) -> ChangeLog:
        if not self._binlog:
            try:
                from incremental_assets.engines.mysql.binlog.change_log import Binlog
            except ModuleNotFoundError as error:
                raise errors.DeclarationError(
                    f"mysql: `log` needs {error.name}, which is not installed. "
                    "Run: pip install 'incremental-assets[mysql]'"
                ) from None
            self._binlog = Binlog(self, rows=self._unrecorded_rows, log_in=self._log_in)
        return self._binlog

    def _unrecorded_rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Return a query's rows, and keep it out of `statements`: the log's queries never end, and some hold values."""
        with self.snapshot(), self.translated():
            return list(self._execute(sql).fetchall())

    def collation_key(self, relation: str, field: Field) -> tuple[str, Type] | None:
        if field.type.kind != "text":
            return None
        return f"WEIGHT_STRING(RTRIM({field.sql}))", BINARY  # even a binary collation may ignore blanks at the end

    def utc_offset(self) -> timedelta:
        local = "CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', @@global.time_zone)"
        (minutes,) = self.row(f"SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), {local})")
        return timedelta(minutes=minutes or 0)  # it cannot convert to a named zone whose tables are not loaded

    def tables(self, schema: str) -> list[Listed]:
        names = self.rows(_TABLES.format(schema=self.dialect.string(schema)))
        key_columns = self.rows(_KEYS.format(schema=self.dialect.string(schema)))
        row_ends = set(self.rows(_ROW_ENDS.format(schema=self.dialect.string(schema))))
        columns = [KeyColumn(*row) for row in key_columns]
        return listed(schema, names, [column for column in columns if (column.table, column.name) not in row_ends])

    def describe_table(self, table: Table) -> dict[str, Field]:
        *schema, name = map(self.dialect.string, table.parts)
        invisible = self.rows(_INVISIBLE.format(schema=schema[-1] if schema else "DATABASE()", table=name))
        if not invisible:
            return self.describe(table)
        columns = ", ".join(f"t.{backticked(column)}" for (column,) in invisible)
        return self.describe(f"(SELECT t.*, {columns} FROM {table} t)")
