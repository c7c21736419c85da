"""Snowflake as the warehouse. It has no lock that ends with a process, so runs hold a lease."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snowflake import connector
from snowflake.connector import errors as driver
from snowflake.connector.constants import FIELD_ID_TO_NAME

from incremental_assets.core import errors, types
from incremental_assets.core.digests import digest
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import Schema, Type, utc
from incremental_assets.engines.locks import Leases
from incremental_assets.engines.reader import OpenTransactions, plain_field
from incremental_assets.engines.snowflake import fences
from incremental_assets.engines.snowflake.dialect import SnowflakeDialect, WithOffset
from incremental_assets.engines.snowflake.login import connect_arguments
from incremental_assets.engines.warehouse import Warehouse
from incremental_assets.sql.dialect import Field, Fields, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa

_TYPES = {
    "TEXT": types.TEXT,
    "REAL": types.DOUBLE,
    "BOOLEAN": types.BOOLEAN,
    "DATE": types.DATE,
    "TIMESTAMP_NTZ": types.TIMESTAMP,
    "TIMESTAMP_LTZ": types.TIMESTAMPTZ,
    "BINARY": types.BINARY,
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
_FILE_BYTES = 128 << 20  # Snowflake loads files of 100 to 250 MB best
_LONGEST_STATEMENT = 7 * 24 * 3600  # seconds; the most that STATEMENT_TIMEOUT_IN_SECONDS allows


class Snowflake(Warehouse):
    name = "snowflake"
    transactional_ddl = False
    cheap_count = True
    max_field_bytes = 16 << 20

    def _connect(self, settings: dict[str, Any]) -> None:
        self.locks = Leases(settings.pop("lease"))
        self._tag: dict[str, str] = {}
        try:
            self._connection: Any = connector.connect(**connect_arguments(settings, self.root))
        except (
            FileNotFoundError,
            PermissionError,
            TypeError,
            ValueError,
        ) as error:  # from a key or an option that was passed straight on
            raise errors.AccessDenied(f"snowflake: cannot log in: {self.settings.redact(str(error))}") from None
        if not self._connection.database:  # logging in succeeds all the same
            self.close()
            raise errors.AccessDenied(
                f"snowflake: database {settings['database']} does not exist, or this role lacks USAGE on it."
            )
        self._schema: str | None = self._connection.schema
        self.dialect = SnowflakeDialect({"database": self._connection.database, "schema": self._schema})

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

    def execute(self, sql: str) -> int:
        written = super().execute(sql)
        if sql.startswith("CREATE SCHEMA") and self._schema:
            self._use(self._schema)  # the new schema became current, which changes what bare names mean
        return written

    def _use(self, schema: str) -> None:
        self.execute(f"USE SCHEMA {quoted(schema)}")
        self._schema = schema

    def _classify(self, error: Exception) -> type[errors.DatabaseError] | None:
        if not isinstance(error, driver.Error):
            return None
        if error.errno in _ERRORS:
            return _ERRORS[error.errno]
        if isinstance(error, _UNREACHABLE):
            return errors.TransientError
        # 08001 is a login that the server answered and refused.
        return errors.AccessDenied if error.sqlstate in ("08001", "28000", "42501") else errors.DatabaseError

    def _field(self, description: Any) -> Field:
        name = FIELD_ID_TO_NAME[description.type_code]
        if name == "FIXED":
            return plain_field(description, Type("decimal", description.precision, description.scale))
        if name == "TIMESTAMP_TZ":
            return WithOffset(quoted(description.name), types.TIMESTAMPTZ, variant=True)
        nanoseconds = name.startswith("TIMESTAMP") and description.scale > 6
        return Field(quoted(description.name), _TYPES.get(name) or Type("other", native=name), variant=nanoseconds)

    def work_name(self, role: str) -> Table:
        # A temporary table needs a current schema, but any will do: it takes no grant and nobody sees it.
        if not self._schema:
            schemas = [row[1] for row in self.rows("SHOW TERSE SCHEMAS") if row[1] != "INFORMATION_SCHEMA"]
            if not schemas:
                raise errors.DeclarationError(
                    "snowflake: this role sees no schema that could hold temporary tables. "
                    "Create one, grant USAGE on it, and name it in `schema`."
                )
            self._use(schemas[0])
        return super().work_name(role)

    def work(self, role: str, select: str) -> Table:
        store = super().work
        return store(role, fences.cut(select, lambda inner: store("step", inner)))

    def empty_work(self, role: str, schema: Schema) -> Table:
        table = self.work_name(role)  # without a query, it takes no warehouse
        self.execute(f"CREATE TEMPORARY TABLE {table} ({self.dialect.definitions(schema)})")
        return table

    def drop_work(self) -> None:
        # They end with the session. Until then a dropped one would keep its storage too, for Time Travel.
        self._work.clear()

    def _load(self, table: Table, schema: Schema, batches: Iterable[pa.RecordBatch]) -> None:
        # A temporary table's own stage needs no grant and goes with it, so a crash leaves no files.
        stage, sent = f"@%{table.parts[-1]}", 0
        for file, rows in _parquet_files({self.dialect.cased(n): t for n, t in schema.items()}, batches):
            self.execute(f"PUT {self.dialect.string(f'file://{file.as_posix()}')} {stage} AUTO_COMPRESS = FALSE")
            sent += rows
        if not sent:
            return
        # Without NULL_IF, the text \N would be loaded as NULL.
        report = self.rows(
            f"COPY INTO {table} FROM {stage} FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE "
            "BINARY_AS_TEXT = FALSE NULL_IF = ()) MATCH_BY_COLUMN_NAME = CASE_SENSITIVE"
        )
        loaded = sum(row[3] for row in report if len(row) > 3)  # finding no file is reported in one column
        if loaded != sent:
            raise errors.TransientError(f"snowflake: COPY loaded {loaded} of the {sent} rows that were sent.")

    def replace_table(self, table: Table, schema: Schema, select: str) -> list[str]:
        return [f"CREATE OR REPLACE TABLE {table} ({self.dialect.definitions(schema)}) COPY GRANTS AS {select}"]

    def label(self, table: str, batch_id: str) -> None:
        self._tag = {"QUERY_TAG": f"incremental-assets {batch_id} {table}"}  # sent with each statement

    def open_transactions(self, select: str | None = None) -> OpenTransactions:
        sees_all = self._connection.role == "ACCOUNTADMIN"
        starts = [utc(row[4]) for row in self.rows("SHOW TRANSACTIONS" + " IN ACCOUNT" * sees_all)]
        blind = "other users' are shown only to ACCOUNTADMIN; make `overlap` longer than any of theirs"
        return OpenTransactions(min(starts, default=None), None if sees_all else blind)

    def change_token(self, table: Table, fields: Fields) -> str:
        try:  # read from metadata, so polling wakes no warehouse
            (token,) = self.row(f"SELECT SYSTEM$LAST_CHANGE_COMMIT_TIME({self.dialect.string(str(table))})")
        except errors.TransientError:
            raise
        except errors.DatabaseError:  # not every kind of table has one
            token = None
        if not token:
            return super().change_token(table, fields)
        # Only DML is sure to move it, and a new column with a default changes every row.
        return f"{token}:{digest(' '.join(f'{field.sql} {field.type}' for field in fields.values()))}"


def _parquet_files(schema: Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[Path, int]]:
    """Files of bounded size, each with its row count. Only one is on disk at a time."""
    import pyarrow as pa
    from pyarrow import parquet

    layout = pa.schema({name: type.arrow() for name, type in schema.items()})
    remaining = (batch for batch in batches if batch.num_rows)
    with temporary_folder() as folder:
        for number in count():
            file, rows = Path(folder, f"{number}.parquet"), 0
            with parquet.ParquetWriter(file, layout) as writer:
                for batch in remaining:
                    writer.write_batch(pa.record_batch(batch.columns, schema=layout))
                    rows += batch.num_rows
                    if file.stat().st_size >= _FILE_BYTES:
                        break
            if not rows:
                return
            yield file, rows
            file.unlink()
