"""Holds parsed rows until they are uploaded, so that nothing is parsed twice and memory stays flat.

All the files of a run, or the tables of a log, share one store. Batches stay in memory until its budget is spent,
and later ones are appended to one scratch file, each as an Arrow IPC stream of its own.
"""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from incremental_assets.core.temporary import new_file

if TYPE_CHECKING:
    import pyarrow as pa

MEMORY_BUDGET = 64 << 20
_BYTES_PER_ARRAY = 1024  # about what Arrow's own objects take, which is most of the size of a tiny file's batch

StoredBatch: TypeAlias = "pa.RecordBatch | int"
"""A batch in memory, or its offset in the scratch file."""


class BatchStore:
    """Keeps Arrow batches: up to `memory_budget` bytes in memory, and the rest in the folder `scratch`."""

    def __init__(self, scratch: Path, memory_budget: int) -> None:
        self._scratch = scratch
        self._bytes_left = memory_budget

    def put(self, batch: pa.RecordBatch) -> StoredBatch:
        """Keep a batch, and return what `get` needs to give it back."""
        import pyarrow as pa

        size = batch.get_total_buffer_size() + batch.num_columns * _BYTES_PER_ARRAY
        if size <= self._bytes_left:
            self._bytes_left -= size
            return batch
        with self._spill_file.open("ab") as file:
            offset = file.tell()
            with pa.ipc.new_stream(file, batch.schema) as stream:
                stream.write_batch(batch)
        return offset

    def get(self, stored: StoredBatch) -> pa.RecordBatch:
        """Return a batch that was put."""
        import pyarrow as pa

        if not isinstance(stored, int):
            return stored
        with self._spill_file.open("rb") as file:
            file.seek(stored)
            return pa.ipc.open_stream(file).read_next_batch()

    @cached_property
    def _spill_file(self) -> Path:
        return new_file(self._scratch)
