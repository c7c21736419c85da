"""Snowflake as the warehouse. It has no lock that ends with a process, so runs hold a lease."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from incremental_assets.core import errors
from incremental_assets.core.digests import digest
from incremental_assets.core.temporary import temporary_folder
from incremental_assets.core.types import Schema
from incremental_assets.engines.locks import Leases
from incremental_assets.engines.snowflake import fences
from incremental_assets.engines.snowflake.json_lists import SnowflakeJsonLists
from incremental_assets.engines.snowflake.reader import SHOWN_NAME, SnowflakeReader
from incremental_assets.engines.warehouse import Warehouse
from incremental_assets.sql.dialect import Fields, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa

_FILE_BYTES = 128 << 20  # Snowflake loads files of 100 to 250 MB best
_ROWS_LOADED = 3  # the position of that column in COPY's report


class Snowflake(SnowflakeReader, Warehouse):
    """A Snowflake warehouse, where DDL commits and work tables end with the session."""

    grants = (
        "A warehouse needs USAGE and CREATE TABLE on its schemas, or: "
        "GRANT USAGE, CREATE SCHEMA ON DATABASE <name> TO ROLE <role>;"
    )
    json_lists = SnowflakeJsonLists
    transactional_ddl = False
    cheap_count = True
    max_field_bytes = 16 << 20

    def _connect(self, settings: dict[str, Any]) -> None:
        self.locks = Leases(settings["lease"])
        super()._connect(settings)

    def execute(self, sql: str) -> int:
        written = super().execute(sql)
        if sql.startswith("CREATE SCHEMA") and self._schema:
            self._use(self._schema)  # the new schema became current, which changes what bare names mean
        return written

    def _use(self, schema: str) -> None:
        self.execute(f"USE SCHEMA {quoted(schema)}")
        self._schema = schema

    def work_name(self, role: str) -> Table:
        # A temporary table needs a current schema, but any will do: it takes no grant and nobody sees it.
        if not self._schema:
            shown = [row[SHOWN_NAME] for row in self.rows("SHOW TERSE SCHEMAS")]
            schemas = [name for name in shown if name != "INFORMATION_SCHEMA"]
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
        stage = f"@%{table.parts[-1]}"
        sent = 0
        cased = {self.dialect.cased(name): schema[name] for name in schema}
        for file, rows in _parquet_files(cased, batches):
            url = self.dialect.string(f"file://{file.as_posix()}")
            self.execute(f"PUT {url} {stage} AUTO_COMPRESS = FALSE")
            sent += rows
        if not sent:
            return
        # Without NULL_IF, the text \N would be loaded as NULL.
        report = self.rows(
            f"COPY INTO {table} FROM {stage} FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE "
            "BINARY_AS_TEXT = FALSE NULL_IF = ()) MATCH_BY_COLUMN_NAME = CASE_SENSITIVE"
        )
        # A report that no file was found has only one column.
        loaded = sum(row[_ROWS_LOADED] for row in report if len(row) > _ROWS_LOADED)
        if loaded != sent:
            raise errors.TransientError(f"snowflake: COPY loaded {loaded} of the {sent} rows that were sent.")

    def replace_table(self, table: Table, schema: Schema, select: str) -> list[str]:
        return [f"CREATE OR REPLACE TABLE {table} ({self.dialect.definitions(schema)}) COPY GRANTS AS {select}"]

    def change_token(self, table: Table, fields: Fields, where: str = "") -> str:
        try:  # read from metadata, so polling wakes no warehouse
            (token,) = self.row(f"SELECT SYSTEM$LAST_CHANGE_COMMIT_TIME({self.dialect.string(str(table))})")
        except errors.TransientError:
            raise
        except errors.DatabaseError:  # not every kind of table has one
            token = None
        if not token:
            return super().change_token(table, fields, where)
        # Only DML is sure to move it, and a new column with a default changes every row.
        columns = " ".join(f"{field.sql} {field.type}" for field in fields.values())
        return f"{token}:{digest(columns)}"


def _parquet_files(schema: Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[Path, int]]:
    """Yield Parquet files of bounded size, each with its row count. Only one is on disk at a time."""
    import pyarrow as pa
    from pyarrow import parquet

    layout = pa.schema({name: schema[name].arrow() for name in schema})
    remaining = (batch for batch in batches if batch.num_rows)
    with temporary_folder() as folder:
        for number in count():
            file = Path(folder, f"{number}.parquet")
            rows = 0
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
