"""Joining Arrow batches for an INSERT. DuckDB copies fewer rows than a row group twice, and on one thread."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS = 2 * 122_880  # two row groups
_BYTES = 32 << 20


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """The same rows in the same order, without a copy."""
    import pyarrow as pa

    held, rows, size = list[pa.RecordBatch](), 0, 0
    for batch in batches:
        if held and (rows >= _ROWS or size >= _BYTES or batch.schema != held[0].schema):
            yield pa.Table.from_batches(held)
            held, rows, size = [], 0, 0
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
    if held:
        yield pa.Table.from_batches(held)
