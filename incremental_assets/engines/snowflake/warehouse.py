"""Snowflake, through dagster-snowflake. It has no lock that ends with a process, so runs hold a lease."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from snowflake.connector import errors as driver
from snowflake.connector.constants import FIELD_ID_TO_NAME

from incremental_assets.core import errors, types
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import Schema, Type, utc
from incremental_assets.engines.warehouse import Engine, OpenTransactions, plain_field
from incremental_assets.sql.dialect import Dialect, Field, Table, quoted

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
_SESSION = {
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "TIMESTAMP_TYPE_MAPPING": "TIMESTAMP_NTZ",
    "TIMESTAMP_INPUT_FORMAT": "AUTO",
    "DATE_INPUT_FORMAT": "AUTO",
}
_SESSION_DEFAULTS = {
    "QUERY_TAG": "incremental-assets",
    "LOCK_TIMEOUT": 60,  # seconds; Snowflake's own default is twelve hours
    "ABORT_DETACHED_QUERY": True,  # a killed run's statement stops costing money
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


class _WithOffset(Field):
    """A TIMESTAMP_TZ column. Our own zoned columns are TIMESTAMP_LTZ."""


class SnowflakeDialect(Dialect):
    upper_case = True
    type_names: ClassVar = {
        "text": "VARCHAR",
        "decimal": "NUMBER",
        "integer": "NUMBER(10,0)",
        "bigint": "NUMBER(19,0)",
        "double": "FLOAT",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "timestamp": "TIMESTAMP_NTZ(6)",
        "timestamptz": "TIMESTAMP_LTZ(6)",
        "binary": "BINARY",
    }
    clock = "SYSDATE()"

    def stored(self, type: Type) -> Type:
        # Someone else's NUMBER(19,0) can exceed 64 bits, so none is taken for a bigint.
        if type.kind in ("integer", "bigint"):
            return Type("decimal", type.whole_digits)
        return super().stored(type)

    def string(self, text: str) -> str:
        return super().string(text.replace("\\", "\\\\"))

    def value(self, field: Field, alias: str = "") -> str:
        value = super().value(field, alias)
        return self.cast(value, field.type) if field.variant else value

    def assigned(self, value: str, field: Field) -> str:
        # MERGE, INSERT and UNION refuse one kind of timestamp in place of another.
        if isinstance(field, _WithOffset):
            return f"CAST({value} AS TIMESTAMP_TZ(6))"
        return self.cast(value, field.type) if field.type.kind == "timestamptz" else value

    def parse(self, text: str, type: Type) -> str:
        # Snowflake may compute a CASE's branch for rows that do not take it.
        return f"TRY_CAST({text} AS {self.type_name(type)})"

    def narrow(self, number: str, type: Type) -> str:
        return self.parse(self.cast(number, types.TEXT), type)  # TRY_CAST takes only text

    def convert(self, value: str, old: Type, new: Type) -> str:
        if old.kind == new.kind and new.kind in ("timestamp", "timestamptz"):
            return self.cast(value, new)  # others' columns hold nanoseconds, which ours could not compare
        return super().convert(value, old, new)

    def to_text(self, value: str, type: Type) -> str:
        match type.native or type.kind:
            case "double":
                # The plain form has about ten digits. Take the first that reads back as the same number.
                plain = f"TO_VARCHAR({value})"
                *short, full = (f"TO_VARCHAR({value}, 'FM9.{'9' * digits}EE')" for digits in (14, 15, 16))
                cases = (f"WHEN TRY_TO_DOUBLE({text}) = {value} THEN {text}" for text in (plain, *short))
                return f"CASE {' '.join(cases)} ELSE {full} END"
            case "date":
                return f"TO_VARCHAR({value}, 'YYYY-MM-DD')"
            case "timestamp":
                return f"RTRIM(RTRIM(TO_VARCHAR({value}, 'YYYY-MM-DD HH24:MI:SS.FF9'), '0'), '.')"
            case "TIME":
                return f"RTRIM(RTRIM(TO_VARCHAR({value}, 'HH24:MI:SS.FF9'), '0'), '.')"
            case "binary":
                return f"LOWER(HEX_ENCODE({value}))"
        return super().to_text(value, type)

    def to_utc(self, zoned: str) -> str:
        # Cast alone, a TIMESTAMP_TZ would drop its offset rather than apply it.
        return super().to_utc(f"CONVERT_TIMEZONE('UTC', {zoned})")

    def matches(self, text: str, pattern: str) -> str:
        return f"REGEXP_LIKE({text}, {self.string(pattern)})"

    def add_seconds(self, timestamp: str, seconds: str) -> str:
        return f"DATEADD(SECOND, {seconds}, {timestamp})"

    def sha256(self, text: str) -> str:
        return f"SHA2({text}, 256)"

    def checksum(self, values: Sequence[tuple[str, Type]]) -> str:
        return f"HASH({', '.join(value for value, _ in values)})"

    def widen(self, table: Table, fields: Mapping[str, Field], wider: Schema) -> list[str]:
        # ALTER adds whole digits to a number and no more. Any other change takes a copy of the table.
        if all(new.exact and fields[n].type.exact and new.scale == fields[n].type.scale for n, new in wider.items()):
            return [
                f"ALTER TABLE {table} ALTER COLUMN {fields[name].sql} SET DATA TYPE {self.type_name(type)}"
                for name, type in wider.items()
            ]
        columns = [
            f"{self.cast(self.convert(field.sql, field.type, wider[name]), wider[name])} AS {field.sql}"
            if name in wider
            else field.sql
            for name, field in fields.items()
        ]
        return [f"CREATE OR REPLACE TABLE {table} COPY GRANTS AS SELECT {', '.join(columns)} FROM {table}"]


class Snowflake(Engine):
    name = "snowflake"
    dialect = SnowflakeDialect()
    transactional_ddl = False
    cheap_count = True
    max_field_bytes = 16 << 20

    def _connect(self, settings: dict[str, Any]) -> None:
        from dagster_snowflake import SnowflakeResource  # seconds of imports: Dagster and Snowpark

        self.lease = settings.pop("lease")
        secrets = settings.keys() & {"password", "private_key", "private_key_path"}
        if len(secrets) > 1 or not (secrets or "authenticator" in settings):
            raise errors.DeclarationError(
                "snowflake: set one of `password`, `private_key` and `private_key_path`, or `authenticator`."
            )
        if "private_key_path" in settings:
            settings["private_key_path"] = str(self.root / Path(settings["private_key_path"]).expanduser())
        extra = settings.get("additional_snowflake_connection_args", {})
        theirs = {name.upper(): value for name, value in extra.get("session_parameters", {}).items()}
        pinned: dict[str, Any] = {"autocommit": True, "timezone": "UTC"}
        settings["additional_snowflake_connection_args"] = (
            extra | pinned | {"session_parameters": _SESSION_DEFAULTS | theirs | _SESSION}
        )
        resource = SnowflakeResource(**settings | pinned)
        self._exit = ExitStack()
        try:
            self._connection: Any = self._exit.enter_context(resource.get_connection())
        except (FileNotFoundError, PermissionError, TypeError, ValueError) as error:
            raise errors.AccessDenied(
                f"snowflake: cannot log in: {self.settings.redact(str(error))}\n"
                "Check the private key and `private_key_password`."
            ) from None
        if not self._connection.database:  # logging in succeeds all the same
            self.close()
            raise errors.AccessDenied(
                f"snowflake: database {settings['database']} does not exist, or this role lacks USAGE on it."
            )
        self._schema: str | None = self._connection.schema

    def close(self) -> None:
        with suppress(driver.Error):
            self._exit.close()

    def _execute(self, sql: str) -> Any:
        return self._connection.cursor().execute(sql)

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
            return _WithOffset(quoted(description.name), types.TIMESTAMPTZ, variant=True)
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
        tag = self.dialect.string(f"incremental-assets {batch_id} {table}")
        self.execute(f"ALTER SESSION SET QUERY_TAG = {tag}")

    def open_transactions(self) -> OpenTransactions:
        sees_all = self._connection.role == "ACCOUNTADMIN"
        starts = [utc(row[4]) for row in self.rows("SHOW TRANSACTIONS" + " IN ACCOUNT" * sees_all)]
        blind = "other users' are shown only to ACCOUNTADMIN; make `overlap` longer than any of theirs"
        return OpenTransactions(min(starts, default=None), None if sees_all else blind)

    def change_token(self, table: Table, fields: Mapping[str, Field]) -> str:
        # Read from metadata, so polling wakes no warehouse.
        (token,) = self.row(f"SELECT SYSTEM$LAST_CHANGE_COMMIT_TIME({self.dialect.string(str(table))})")
        return str(token) if token else super().change_token(table, fields)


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


ENGINE = Snowflake
