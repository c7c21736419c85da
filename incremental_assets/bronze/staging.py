"""Staging: the one way by which rows from outside reach the warehouse. They go to a work table, in one stream."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from incremental_assets.bronze.batch import ArrowRows, Rows, SelectRows
from incremental_assets.core import arrays
from incremental_assets.core.errors import DatabaseError, RefusedRows
from incremental_assets.core.types import Schema
from incremental_assets.engines import Warehouse
from incremental_assets.engines.reader import BATCH_ROWS
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import select_list

if TYPE_CHECKING:
    import pyarrow as pa

_SMALL_BATCH_BYTES = 1 << 20


def upload(db: Warehouse, role: str, schema: Schema, *, batches: Iterable[pa.RecordBatch]) -> Table:
    """Put Arrow batches, whose columns are `schema`'s in order, into a work table."""
    return db.stage(role, schema, batches)


def stage(db: Warehouse, role: str, schema: Schema, *, rows: Sequence[Rows], once: bool = False) -> list[SelectRows]:
    """Return rows of a table of `schema` as SELECTs, having uploaded those that are outside the warehouse.

    An engine may read them where they lie, each time that they are selected, unless they are to be read only `once`.

    Raises:
        RefusedRows: If the warehouse does not take some deliveries, such as one with a row that is too wide for it.
    """
    selects = [part for part in rows if isinstance(part, SelectRows)]
    parts = [part for part in rows if isinstance(part, ArrowRows)]
    if not parts:
        return selects
    try:
        return [*selects, _upload_together(db, role, schema, parts=parts, once=once)]
    except DatabaseError as error:
        if not _may_be_the_rows(error):
            raise
        causes = _refused_alone(db, role, schema, parts=parts)
        if not causes:
            raise
        raise RefusedRows(str(error), causes) from None


def _may_be_the_rows(error: DatabaseError) -> bool:
    """Return False for a lost connection, a missing grant and any other error that has a class of its own."""
    return type(error) is DatabaseError


def _refused_alone(db: Warehouse, role: str, schema: Schema, *, parts: Sequence[ArrowRows]) -> dict[str, str]:
    """Upload each part by itself, and return the causes of those that fail, by delivery."""
    causes = {}
    for part in parts:
        try:
            _upload_together(db, role, schema, parts=[part])
        except DatabaseError as error:
            if not _may_be_the_rows(error):
                raise
            causes[part.delivery] = str(error).partition("\n")[0]
    return causes


def _upload_together(
    db: Warehouse, role: str, schema: Schema, *, parts: Sequence[ArrowRows], once: bool = False
) -> SelectRows:
    dialect = db.dialect
    # A value that all the rows share need not travel with each.
    shared = {
        name: value
        for name, value in parts[0].constants.items()
        if all(part.constants.get(name) == value for part in parts)
    }
    sent = {name: column_type for name, column_type in schema.items() if name not in shared}

    def batches() -> Iterator[pa.RecordBatch]:
        return _joined(_conformed(batch, sent, part.constants) for part in parts for batch in part.batches())

    table = db.stage(role, sent, batches()) if once else db.stage_to_read(role, sent, batches)
    values = {name: dialect.literal(shared[name]) if name in shared else dialect.quote(name) for name in schema}
    return SelectRows(list(schema), f"SELECT {select_list(dialect, values)} FROM {table} f")


def _conformed(batch: pa.RecordBatch, schema: Schema, constants: Mapping[str, object]) -> pa.RecordBatch:
    """Return a batch with exactly the columns of `schema`."""
    given = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = {}
    for name, column_type in schema.items():
        if name in given:
            columns[name] = given[name]
        else:
            columns[name] = arrays.repeated(constants.get(name), column_type.arrow(), batch.num_rows)
    return arrays.record_batch(columns)


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join small batches, as many small files give, since every engine pays for each one."""
    import pyarrow as pa

    held: list[pa.RecordBatch] = []
    rows = 0
    size = 0
    for batch in batches:
        held.append(batch)
        rows += batch.num_rows
        size += batch.get_total_buffer_size()
        if rows >= BATCH_ROWS or size >= _SMALL_BATCH_BYTES:
            yield held[0] if len(held) == 1 else pa.concat_batches(held, memory_pool=arrays.memory_pool())
            held = []
            rows = 0
            size = 0
    if rows:
        yield pa.concat_batches(held, memory_pool=arrays.memory_pool())
