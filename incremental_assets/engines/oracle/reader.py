"""Reading from Oracle."""

from __future__ import annotations

import re
import socket
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import oracledb

from incremental_assets.core import errors
from incremental_assets.core.redaction import without_values
from incremental_assets.core.types import Schema
from incremental_assets.engines.catalogue import Listed, listed
from incremental_assets.engines.oracle import activity, login, values
from incremental_assets.engines.oracle.dialect import OracleDialect, is_lob
from incremental_assets.engines.reader import OpenTransactions, Reader, T
from incremental_assets.engines.tls import UnverifiedServer
from incremental_assets.sql.dialect import Field, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa

_ROUND_TRIP_ROWS = 10_000
_ROUND_TRIP_LOBS = 200

_SESSION = {
    "TIME_ZONE": "'+00:00'",
    "NLS_SORT": "BINARY",  # which also decides what [A-Z] matches
    "NLS_COMP": "BINARY",
    "NLS_NUMERIC_CHARACTERS": "'.,'",
    "NLS_CALENDAR": "GREGORIAN",
    "NLS_LENGTH_SEMANTICS": "BYTE",
    "CURSOR_SHARING": "EXACT",  # with its literals made binds, a GROUP BY no longer matches its select list
    "DDL_LOCK_TIMEOUT": "30",  # by default, DDL fails at once on a table that someone is writing
}

_ERRORS: dict[type[errors.DatabaseError], set[int]] = {
    # password, privilege, CREATE SESSION, quota, locked and expired accounts
    errors.AccessDenied: {1017, 1031, 41900, 1045, 1536, 1950, 28000, 28001},
    # table, index, user
    errors.MissingObject: {942, 1418, 1918},
    # name, indexed columns, column, key
    errors.DuplicateObject: {955, 1408, 1430, 1},
    # busy, deadlock, snapshot too old, truncated or altered while read; killed and lost sessions; a full listener
    errors.TransientError: {54, 4021, 30006, 60, 4020, 1555, 8103, 1466}
    | {28, 1089, 3113, 3114, 3135, 12516, 12519, 12520},
}

_WRAPPERS = (604, 12801)  # "in recursive SQL" and "in a parallel query server": the cause follows

# Besides the errors of logins, grants and sessions: syntax and names, a full tablespace, and PL/SQL that is invalid.
_NOT_ABOUT_ROWS = {*range(900, 1000), 1408, 1430, *range(1650, 1660), 6550}
_RAISED = range(20000, 21000)  # by a function or a trigger, in its own words

_LOST = ("DPY-1001", "DPY-4011", "DPY-6000", "DPY-6005")

# The driver wraps whatever stops a login in DPY-6005. These causes are its own limits, or a wrong setting.
_LASTING = re.compile(r"DPY-[23]\d{3}|ORA-12660")

# Not the tables that Oracle keeps for itself: in the recycle bin, or behind a nested table, a text index or an
# overflow.
_TABLES = """
SELECT table_name FROM all_tables WHERE owner = {owner} AND dropped = 'NO' AND nested = 'NO' AND secondary = 'N'
AND temporary = 'N' AND (iot_type IS NULL OR iot_type = 'IOT')"""
# A primary key may rest on an index that is not unique. An index on an expression names a hidden column.
_KEYS = """
SELECT k.table_name, k.constraint_name, 1, c.column_name,
  CASE WHEN k.status = 'ENABLED' AND k.validated = 'VALIDATED' THEN 1 ELSE 0 END, c.position
FROM all_constraints k JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
WHERE k.owner = {owner} AND k.constraint_type = 'P'
UNION ALL
SELECT i.table_name, 'index ' || i.index_name, 0, t.column_name,
  CASE WHEN t.nullable = 'N' THEN 1 ELSE 0 END, c.column_position
FROM all_indexes i JOIN all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
LEFT JOIN all_tab_columns t ON t.owner = i.table_owner AND t.table_name = i.table_name AND t.column_name = c.column_name
WHERE i.table_owner = {owner} AND i.uniqueness = 'UNIQUE'
ORDER BY 6"""
# An invisible column has no position. This view leaves out the hidden columns that Oracle makes for itself.
_INVISIBLE = """
SELECT column_name FROM all_tab_columns WHERE owner = {owner} AND table_name = {table} AND column_id IS NULL
ORDER BY column_name"""
_CURRENT_SCHEMA = "SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA')"


class OracleReader(Reader):
    """An Oracle source."""

    name = "oracle"
    tls_remedy = login.TLS_REMEDY
    dialect: OracleDialect
    _last_cursor: oracledb.Cursor | None = None

    def _connect(self, settings: dict[str, Any]) -> None:
        self.dialect = OracleDialect({"schemas_are_users": settings.pop("schemas_are_users"), "user": settings["user"]})
        self._in_transaction = False
        self._describing = False
        self._connection, self.verifies_server = login.log_in(settings, self.root)
        self._logged_in = time.monotonic()
        self._connection.outputtypehandler = values.exact_numbers
        self._connection.module = login.PROGRAM
        self._pin_settings()

    def _pin_settings(self) -> None:
        setup = self.dialect.together(
            "ALTER SESSION SET " + " ".join(f"{name} = {value}" for name, value in _SESSION.items()),
            # Autonomous Database enables it, and a transaction could then not read what it wrote (ORA-12838).
            "ALTER SESSION DISABLE PARALLEL DML",
        )
        self.note(setup)
        self._execute(setup)

    def close(self) -> None:
        with suppress(oracledb.Error):  # lost already
            self._connection.close()

    def cancel(self) -> None:
        with suppress(oracledb.Error):
            self._connection.cancel()

    @contextmanager
    def snapshot(self, table: Table | None = None) -> Iterator[None]:
        self._in_transaction = True
        try:
            self.execute("SET TRANSACTION READ ONLY")
            yield
        finally:
            self._in_transaction = False
            with suppress(oracledb.Error):  # a lost connection has rolled back already
                self._connection.rollback()

    def _cursor(self) -> oracledb.Cursor:
        self._connection.autocommit = not self._in_transaction
        cursor = self._connection.cursor()
        cursor.arraysize = _ROUND_TRIP_ROWS
        return cursor

    def _execute(self, sql: str) -> Any:
        self._last_cursor = self._cursor()
        self._last_cursor.execute(sql, fetch_lobs=self._describing)
        return self._last_cursor

    def run(self, sql: str, read: Callable[[Any], T]) -> T:
        try:
            return super().run(sql, read)
        finally:
            # An error's traceback would leave the cursor to the garbage collector. If that then runs while the driver
            # holds the lock of its statement cache, closing the cursor waits for the same lock for ever.
            cursor = self._last_cursor
            self._last_cursor = None
            if cursor is not None:
                with suppress(oracledb.Error):  # the connection is lost
                    cursor.close()

    def _classify(self, error: Exception) -> type[errors.DatabaseError] | None:
        if isinstance(error, socket.gaierror):  # a failed look-up of the host, which the driver may not wrap
            return errors.TransientError
        if not isinstance(error, oracledb.Error):
            return None
        (cause,) = error.args
        if cause.full_code.startswith("DPY-6") and login.UNVERIFIED.search(cause.message):
            return UnverifiedServer
        if cause.code == 904 and "DBMS_CRYPTO" in cause.message:  # without the grant, an unknown name
            return errors.AccessDenied
        stack = [int(number) for number in re.findall(r"ORA-(\d{5})", cause.message)]
        code = next((number for number in stack if number not in _WRAPPERS), cause.code)
        lasting = _LASTING.search(cause.message) or code in _ERRORS[errors.AccessDenied]
        if not lasting and (cause.isrecoverable or cause.full_code in _LOST):
            return errors.TransientError
        for kind, codes in _ERRORS.items():
            if code in codes:
                return kind
        return errors.DatabaseError

    def _explain(self, error: Exception) -> str:
        text = str(error)
        if not text.startswith("ORA-") or self._classify(error) not in (errors.DatabaseError, errors.DuplicateObject):
            return text
        # From 23ai on, the errors after the first give the row's values.
        for number, message in re.findall(r"ORA-(\d{5}): (.*?)(?=\nORA-\d{5}|\nHelp: |\Z)", text, re.DOTALL):
            code = int(number)
            if code in _NOT_ABOUT_ROWS:
                return text
            if code in _RAISED:
                return f"ORA-{number}: a function or a trigger raised an error, whose text may hold a value."
            if code not in _WRAPPERS:
                return f"ORA-{number}: {without_values(message, self.last_statement)}"
        return text

    def describe(self, relation: str | Table) -> dict[str, Field]:
        self._describing = True  # a LOB that is fetched as a value is described as a LONG
        try:
            return super().describe(relation)
        finally:
            self._describing = False

    def describe_table(self, table: Table) -> dict[str, Field]:
        *schema, name = map(self.dialect.string, table.parts)
        invisible = self.rows(_INVISIBLE.format(owner=schema[-1] if schema else _CURRENT_SCHEMA, table=name).strip())
        if not invisible:
            return self.describe(table)
        columns = ", ".join(f"t.{quoted(column)}" for (column,) in invisible)
        return self.describe(f"(SELECT t.*, {columns} FROM {table} t)")

    def _field(self, description: Any) -> Field:
        if description.type_code is oracledb.DB_TYPE_OBJECT:
            return values.object_field(description.name, description.type)
        return values.field(description)

    def stream(self, select: str, schema: Schema) -> Generator[pa.RecordBatch, None, None]:
        import pyarrow as pa

        wanted = pa.schema({name: schema[name].arrow() for name in schema})
        found = self.describe(f"({select})").values()
        wire_types = map(values.wire_type, found, schema.values())
        wire = pa.schema(zip(schema, wire_types, strict=True))
        self.note(select)
        with self.translated():
            size = rows_per_round_trip(schema)
            for frame in self._connection.fetch_df_batches(select, size=size, requested_schema=wire):
                yield from pa.table(frame).rename_columns(list(schema)).cast(wanted).to_batches()

    def label(self, table: str, batch_id: str) -> None:
        with self.translated():
            self._connection.module = _cut(f"{login.PROGRAM} {table}", 48)
            self._connection.action = _cut(batch_id, 32)

    def address(self) -> str:
        return super().address().removeprefix("tcp://")  # which leads to the same place, and only does without TLS

    def open_transactions(self, select: str | None = None) -> OpenTransactions:
        return activity.open_transactions(self, select, self._logged_in)

    def hides_rows(self, table: Table) -> str | None:
        *schema, name = table.parts
        owner = self.dialect.string(schema[-1]) if schema else _CURRENT_SCHEMA
        policies = self.rows(
            f"SELECT policy_name FROM all_policies p WHERE object_owner = {owner} "
            f"AND object_name = {self.dialect.string(name)} AND p.\"ENABLE\" = 'YES' AND sel = 'YES' "
            "AND NOT EXISTS (SELECT 1 FROM session_privs WHERE privilege = 'EXEMPT ACCESS POLICY')"
        )
        return f"the policy {policies[0][0]} applies to it. Grant this user EXEMPT ACCESS POLICY" if policies else None

    def utc_offset(self) -> timedelta:
        wall, now = self.row("SELECT CAST(SYSTIMESTAMP AS TIMESTAMP), SYS_EXTRACT_UTC(SYSTIMESTAMP) FROM dual")
        return timedelta(minutes=round((wall - now) / timedelta(minutes=1)))

    def default_schema(self) -> str | None:
        return str(self.row(f"SELECT {_CURRENT_SCHEMA} FROM dual")[0])

    def tables(self, schema: str) -> list[Listed]:
        owner = self.dialect.string(schema)
        names = self.rows(_TABLES.format(owner=owner).strip())
        key_columns = self.rows(_KEYS.format(owner=owner).strip())
        return listed(schema, names, [row[:-1] for row in key_columns])  # the last item only orders them


def rows_per_round_trip(schema: Schema) -> int:
    """Return how many rows to send or fetch at once, which is fewer if they hold LOBs."""
    return _ROUND_TRIP_LOBS if any(map(is_lob, schema.values())) else _ROUND_TRIP_ROWS


def _cut(text: str, size: int) -> str:
    """Cut a text to at most `size` bytes, between two characters."""
    return text.encode()[:size].decode(errors="ignore")
