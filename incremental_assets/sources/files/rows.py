"""A parsed file as the rows and the rejects that the loader takes. A function's rows come this way too."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from incremental_assets.bronze.batch import ArrowRows
from incremental_assets.bronze.rejects import LINE
from incremental_assets.core import arrays, names
from incremental_assets.sources.files.reading.parsed import Parsed

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where and when some rows were delivered."""

    delivery: str  # the file as it lies in the folder, or the function
    source_file: str  # for `audit__source_file`
    captured_at: datetime
    loaded_at: datetime


def lacks_fields(parsed: Parsed, headers: Mapping[str, str], bronze_columns: Collection[str]) -> bool:
    """Return whether any of a file's records may lack a column of Bronze, so that they need `audit__nulls`."""
    if not parsed.rows.count:
        return False
    return parsed.rows.has_gaps or any(
        name not in headers for name in bronze_columns if not name.startswith(names.AUDIT)
    )


def rows_of(
    parsed: Parsed, headers: Mapping[str, str], origin: Origin, *, rows_before: int, bronze_columns: Collection[str]
) -> ArrowRows:
    """Return a file's rows. `headers` gives the file's column for each of the `bronze_columns` that it has."""
    columns = {**headers, names.ROW_NUMBER: names.ROW_NUMBER}
    if parsed.marks_numbers:
        columns[names.NUMBERS] = names.NUMBERS
    marks_nulls = lacks_fields(parsed, headers, bronze_columns)
    if marks_nulls:
        columns[names.NULLS] = names.NULLS

    def batches() -> Iterator[pa.RecordBatch]:
        given = parsed.batches(marks_nulls=marks_nulls)
        renamed = (batch.select(list(columns.values())).rename_columns(list(columns)) for batch in given)
        return _counting_on(renamed, names.ROW_NUMBER, rows_before)

    constants = {
        names.INGESTED: origin.captured_at,
        names.UPDATED: origin.loaded_at,
        names.SOURCE_FILE: origin.source_file,
    }
    spelled = dict(zip(parsed.own_columns, parsed.header, strict=True))
    as_delivered = {name: spelled.get(header, header) for name, header in headers.items()}
    return ArrowRows(batches=batches, constants=constants, delivery=origin.delivery, headers=as_delivered)


def rejects_of(parsed: Parsed, origin: Origin, *, lines_before: int = 0) -> ArrowRows:
    """Return a file's malformed rows."""
    return ArrowRows(
        batches=lambda: _counting_on(parsed.malformed_batches(), LINE, lines_before),
        constants={names.UPDATED: origin.loaded_at, names.SOURCE_FILE: origin.source_file},
        delivery=origin.delivery,
    )


def _counting_on(batches: Iterable[pa.RecordBatch], column: str, start: int) -> Iterator[pa.RecordBatch]:
    """Add `start` to a column of positions."""
    for batch in batches:
        if start:
            from pyarrow import compute  # which is slow to import, and most files need none

            positions = compute.add(batch[column], arrays.integer_array([start])[0])
            batch = batch.set_column(batch.schema.get_field_index(column), column, positions)
        yield batch
