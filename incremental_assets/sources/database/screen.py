"""Looking at a source's rows on their way, for texts that would fail the upload of all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from incremental_assets.core.types import Schema, Type
from incremental_assets.engines import Warehouse

if TYPE_CHECKING:
    import pyarrow as pa

FLAW = "audit__flaw"  # of a row that had such a text: a position in `Screen.flaws`
SHOWN = 200  # characters of it that are kept


class Screen:
    """Replaces each such text by its harmless start, and marks its row."""

    def __init__(self, db: Warehouse, wire: Schema, watched: Iterable[str]) -> None:
        self._db, self._watched = db, list(watched)
        self._texts = {name: type for name, type in wire.items() if type.kind == "text"}
        self.flaws: list[tuple[str, str]] = []  # each a column, and what it has had
        self.filled = set[str]()  # the watched columns that have had any value

    def passed(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """The batches, with FLAW as their last column."""
        import pyarrow as pa
        from pyarrow import compute

        for batch in batches:
            self.filled.update(name for name in self._watched if batch[name].null_count < batch.num_rows)
            marks = pa.nulls(batch.num_rows, pa.int32())
            for name, type in self._texts.items():
                texts, tests = self._examine(batch[name], type)
                for flaw, found in tests.items():
                    if not found.true_count:
                        continue
                    if (name, flaw) not in self.flaws:
                        self.flaws.append((name, flaw))
                    found, number = found.fill_null(False), pa.scalar(self.flaws.index((name, flaw)), pa.int32())
                    start = compute.replace_substring(compute.utf8_slice_codeunits(texts, 0, SHOWN), "\0", "\ufffd")
                    texts, marks = compute.if_else(found, start, texts), compute.if_else(found, number, marks)
                batch = batch.set_column(batch.schema.get_field_index(name), name, texts)
            yield batch.append_column(FLAW, marks)

    def _examine(self, column: pa.Array, type: Type) -> tuple[pa.Array, dict[str, pa.Array]]:
        """A column as texts, and for each possible flaw which of them have it."""
        import pyarrow as pa
        from pyarrow import compute

        d, limit, texts, tests = self._db.dialect, self._db.max_field_bytes, column, {}
        if column.type == pa.binary():  # see `Reader.stream`
            texts = pa.array([raw and raw.decode(errors="replace") for raw in column.to_pylist()], pa.string())
            tests["text that is not valid Unicode"] = compute.not_equal(texts.cast(pa.binary()), column)
        if not d.holds_nul:
            tests["the character U+0000, which the warehouse cannot hold"] = compute.match_substring(texts, "\0")
        if limit and not d.stored(type).large:
            too_long = compute.greater(compute.binary_length(texts), limit)
            tests[f"more than {limit} bytes, which the warehouse cannot hold"] = too_long
        return texts, tests
