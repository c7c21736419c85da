"""Making loads into DuckDB fast: INSERTs of whole row groups, and zstd for the texts that seldom repeat."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from incremental_assets.core import arrays
from incremental_assets.core.types import Schema
from incremental_assets.engines.reader import Reader

if TYPE_CHECKING:
    import pyarrow as pa

_ROW_GROUP = 122_880
_INSERT_ROWS = 2 * _ROW_GROUP
_INSERT_BYTES = 32 << 20

_SAMPLE_ROWS = 50_000  # a smaller table is written quickly either way
_LONG_BYTES = 16  # from here on, zstd makes up for the lengths
_SHORT_COLUMNS = 4  # whose lengths make the file less than a quarter larger, given the hash that Silver has
_HAS_ZSTD = (
    "SELECT NOT regexp_matches(tags['storage_version'], '^v(0|1[.][01])[.]') FROM duckdb_databases() "
    "WHERE database_name = current_database()"
)


class ArrowStream:
    """Arrow batches that DuckDB can scan any number of times."""

    def __init__(self, schema: Schema, batches: Callable[[], Iterable[pa.RecordBatch]]) -> None:
        import pyarrow as pa

        self._schema = pa.schema({name: column_type.arrow() for name, column_type in schema.items()})
        self._batches = batches

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        import pyarrow as pa

        reader = pa.RecordBatchReader.from_batches(self._schema, _in_row_groups(self._batches()))
        return reader.__arrow_c_stream__(requested_schema)


def _in_row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Cut rows into batches of one row group each, which DuckDB writes as they are, on all its threads."""
    import pyarrow as pa

    held: list[pa.RecordBatch] = []
    rows = 0
    size = 0
    for batch in batches:
        while batch.num_rows:
            taken = batch.slice(0, _ROW_GROUP - rows)
            batch = batch.slice(taken.num_rows)
            held.append(taken)
            rows += taken.num_rows
            size += taken.nbytes
            if rows == _ROW_GROUP or size >= _INSERT_BYTES:
                yield pa.concat_batches(held, memory_pool=arrays.memory_pool())
                held = []
                rows = 0
                size = 0
    if held:
        yield pa.concat_batches(held, memory_pool=arrays.memory_pool())


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Join batches into tables for one INSERT each, in order and without a copy.

    Given fewer rows than a row group, DuckDB copies them twice, and on one thread.
    """
    import pyarrow as pa

    held: list[pa.RecordBatch] = []
    rows = 0
    size = 0
    for batch in batches:
        is_full = rows >= _INSERT_ROWS or size >= _INSERT_BYTES
        if held and (is_full or batch.schema != held[0].schema):
            yield pa.Table.from_batches(held)
            held = []
            rows = 0
            size = 0
        held.append(batch)
        rows += batch.num_rows
        size += batch.nbytes
    if held:
        yield pa.Table.from_batches(held)


def zstd_columns(db: Reader, select: str, *, columns: Sequence[str], texts: Sequence[str]) -> list[str]:
    """Return the `texts` among a SELECT's `columns` that a table should compress with zstd, judging by a sample.

    DuckDB's own choice builds a dictionary of every column. Where few values repeat, that takes three times as long
    as zstd, and saves only the four bytes that zstd spends on each value's length.
    """
    dialect = db.dialect
    measures = "".join(f", [approx_count_distinct({text}), avg(strlen({text}))]" for text in map(dialect.quote, texts))
    sample = f"(SELECT * FROM ({select}) s LIMIT {_SAMPLE_ROWS}) AS r({dialect.listed(columns)})"
    rows, *measured = db.row(f"SELECT COUNT(*){measures} FROM {sample}")
    if rows < _SAMPLE_ROWS or not db.row(_HAS_ZSTD)[0]:
        return []
    long = []
    short = []
    for name, (distinct_values, mean_length) in zip(texts, measured, strict=True):
        if distinct_values <= rows / 4:
            continue
        if mean_length >= _LONG_BYTES:
            long.append(name)
        else:
            short.append(name)
    return long + short[:_SHORT_COLUMNS]
