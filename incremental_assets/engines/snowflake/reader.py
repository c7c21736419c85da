"""Reading from Snowflake."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from snowflake import connector
from snowflake.connector import errors as driver
from snowflake.connector.constants import FIELD_ID_TO_NAME

from incremental_assets.core import errors, types
from incremental_assets.core.redaction import without_values
from incremental_assets.core.types import Type, utc
from incremental_assets.engines.catalogue import KeyColumn, Listed, listed
from incremental_assets.engines.reader import OpenTransactions, Reader, plain_field
from incremental_assets.engines.snowflake.dialect import SnowflakeDialect, WithOffset
from incremental_assets.engines.snowflake.login import connect_arguments
from incremental_assets.sql.dialect import Field, Table, quoted

_TYPES = {
    "TEXT": types.TEXT,
    "REAL": types.DOUBLE,
    "BOOLEAN": types.BOOLEAN,
    "DATE": types.DATE,
    "TIMESTAMP_NTZ": types.TIMESTAMP,
    "TIMESTAMP_LTZ": types.TIMESTAMPTZ,
    "BINARY": types.BINARY,
}
# The types whose bare name does not declare them, and the type to which they are cast for our tables. A VECTOR and a
# MAP need their elements' types, and a structured ARRAY or OBJECT is described as a plain one, which refuses it.
_STORED_AS = {
    "VECTOR": "ARRAY",
    "ARRAY": "ARRAY",
    "MAP": "OBJECT",
    "OBJECT": "OBJECT",
    "INTERVAL_YEAR_MONTH": "INTERVAL YEAR TO MONTH",
    "INTERVAL_DAY_TIME": "INTERVAL DAY TO SECOND",
}
_ERRORS: dict[int, type[errors.DatabaseError]] = {
    606: errors.AccessDenied,  # no warehouse that this role may use
    625: errors.TransientError,  # a lock's wait was too long, or its queue
    1430: errors.DuplicateObject,  # a column
    2002: errors.DuplicateObject,
    2003: errors.MissingObject,
    2043: errors.MissingObject,
    3001: errors.AccessDenied,
    250002: errors.TransientError,  # the connection is closed
    390111: errors.TransientError,  # the session is gone
    390112: errors.TransientError,  # the session has expired
    390114: errors.TransientError,  # and so has the token that renews it
}
_UNREACHABLE = (
    driver.OperationalError,
    driver.InternalServerError,
    driver.BadGatewayError,
    driver.ServiceUnavailableError,
    driver.GatewayTimeoutError,
    driver.RequestTimeoutError,
    driver.TooManyRequests,
)
_LONGEST_STATEMENT = 7 * 24 * 3600  # seconds; the most that STATEMENT_TIMEOUT_IN_SECONDS allows

_CODES = re.compile(r"^(?:\d{6}(?: \(\w+\))?: (?:[0-9a-f-]{36}: )?)+")  # before a message: number, SQLSTATE, query

# The positions of columns in the results of SHOW.
SHOWN_NAME = 1  # of a table or a schema
_STARTED_ON = 4  # of a transaction
_PARAMETER_VALUE = 1
_KEY_TABLE = 3
_KEY_COLUMN = 4
_KEY_POSITION = 5
_KEY_CONSTRAINT = 6


class SnowflakeReader(Reader):
    """A Snowflake source.

    Snowflake has neither read-only transactions nor snapshots: a statement sees what had committed when it began.
    """

    name = "snowflake"

    def _connect(self, settings: dict[str, Any]) -> None:
        del settings["lease"]
        self._tag: dict[str, str] = {}
        try:
            self._connection: Any = connector.connect(**connect_arguments(settings, self.root))
        except (FileNotFoundError, PermissionError, TypeError, ValueError) as error:
            # These come from a key or an option that was passed straight on.
            raise errors.AccessDenied(f"snowflake: cannot log in: {self.settings.redact(str(error))}") from None
        if not self._connection.database:  # logging in succeeds all the same
            self.close()
            raise errors.AccessDenied(
                f"snowflake: database {settings['database']} does not exist, or this role lacks USAGE on it."
            )
        self._schema: str | None = self._connection.schema
        self.dialect = SnowflakeDialect({"database": self._connection.database, "schema": self._schema})

    def grant_to_read(self, table: str) -> str:
        return f"GRANT SELECT ON {table} TO ROLE {self.settings.known().get('role', '<role>')};"

    def close(self) -> None:
        with suppress(driver.Error):
            self._connection.close()

    def cancel(self) -> None:
        with suppress(driver.Error):
            self._connection.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({self._connection.session_id})")

    def _execute(self, sql: str) -> Any:
        # Given no timeout, the connector cancels any statement that runs for longer than `network_timeout`.
        timeout = _LONGEST_STATEMENT if self._connection.network_timeout else None
        return self._connection.cursor().execute(sql, timeout=timeout, _statement_params=dict(self._tag))

    def _classify(self, error: Exception) -> type[errors.DatabaseError] | None:
        if not isinstance(error, driver.Error):
            return None
        if error.errno in _ERRORS:
            return _ERRORS[error.errno]
        if isinstance(error, _UNREACHABLE):
            return errors.TransientError
        # 08001 is a login that the server answered and refused.
        return errors.AccessDenied if error.sqlstate in ("08001", "28000", "42501") else errors.DatabaseError

    def _explain(self, error: Exception) -> str:
        assert isinstance(error, driver.Error)
        message = _CODES.sub("", str(error))
        if self._classify(error) is not errors.DatabaseError or message.startswith("SQL compilation error"):
            return str(error)
        cause = f"{error.errno:06} ({error.sqlstate}): {without_values(message, self.last_statement)}"
        return f"{cause} (query {error.sfqid})" if error.sfqid else cause  # whose history has the whole message

    def _field(self, description: Any) -> Field:
        name = FIELD_ID_TO_NAME[description.type_code]
        if name == "FIXED" and description.scale is None:  # the connector has no code for DECFLOAT
            return Field(quoted(description.name), Type("other", native="DECFLOAT"), carried_as=types.NUMBER)
        if name == "FIXED":
            return plain_field(description, Type("decimal", description.precision, description.scale))
        if name == "TIMESTAMP_TZ":
            return WithOffset(quoted(description.name), types.TIMESTAMPTZ, variant=True)
        column_type = _TYPES.get(name) or Type("other", native=_STORED_AS.get(name, name))
        carried = None
        if column_type.kind in ("text", "other"):
            is_short = name == "TIME" or (name == "TEXT" and 0 < (description.internal_size or 0) <= 1000)
            carried = types.TEXT if is_short else types.LARGE_TEXT
        has_nanoseconds = name.startswith("TIMESTAMP") and description.scale > 6
        variant = has_nanoseconds or name in _STORED_AS
        return Field(quoted(description.name), column_type, carried_as=carried, variant=variant)

    def label(self, table: str, batch_id: str) -> None:
        self._tag = {"QUERY_TAG": f"incremental-assets {batch_id} {table}"}  # sent with each statement

    def open_transactions(self, select: str | None = None) -> OpenTransactions:
        sees_all = self._connection.role == "ACCOUNTADMIN"
        transactions = self.rows("SHOW TRANSACTIONS IN ACCOUNT" if sees_all else "SHOW TRANSACTIONS")
        oldest = min((utc(row[_STARTED_ON]) for row in transactions), default=None)
        if sees_all:
            return OpenTransactions(oldest=oldest)
        blind = "other users' are shown only to ACCOUNTADMIN; make `overlap` longer than any of theirs"
        return OpenTransactions(oldest=oldest, blind=blind)

    def hides_rows(self, table: Table) -> str | None:
        # Only its plan shows a policy to a role that has nothing but SELECT. Planning wakes no warehouse.
        plan = self.rows(f"EXPLAIN USING TABULAR SELECT * FROM {table}")
        if any("RowAccessPolicy" in str(cell) for row in plan for cell in row):
            return "a row access policy applies to it. Check that the policy lets this role see every row"
        return None

    def utc_offset(self) -> timedelta:
        zone = self.row("SHOW PARAMETERS LIKE 'TIMEZONE' IN ACCOUNT")[_PARAMETER_VALUE]
        return datetime.now(ZoneInfo(zone)).utcoffset() or timedelta(0)

    def tables(self, schema: str) -> list[Listed]:
        place = f"{quoted(self._connection.database)}.{quoted(schema)}"
        tables = self.rows(f"SHOW TERSE TABLES IN SCHEMA {place}")  # which wakes no warehouse
        key_columns = []
        for kind in ("PRIMARY", "UNIQUE"):
            rows = self.rows(f"SHOW {kind} KEYS IN SCHEMA {place}")
            for row in sorted(rows, key=lambda row: row[_KEY_POSITION]):
                column = KeyColumn(
                    table=row[_KEY_TABLE],
                    key_id=row[_KEY_CONSTRAINT],
                    primary=kind == "PRIMARY",
                    name=row[_KEY_COLUMN],
                    certain=False,  # Snowflake enforces no key
                )
                key_columns.append(column)
        return listed(schema, [(row[SHOWN_NAME],) for row in tables], key_columns)
