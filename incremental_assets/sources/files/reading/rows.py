"""One file's rows and malformed rows, as every format's parser hands them in.

Values are kept by position, and are named only on the way out. A JSON file's columns are known only at its end, and
a column's lasting name also depends on the folder's earlier files.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from incremental_assets.core import arrays, names
from incremental_assets.sources.batch_store import BatchStore, StoredBatch
from incremental_assets.sources.files.reading import absence
from incremental_assets.sources.files.reading.absence import Mask
from incremental_assets.sources.files.reading.limits import ITEM_BYTES, MIB, Expansion

if TYPE_CHECKING:
    import pyarrow as pa

HOLDS_NUL = "holds a NUL character"
_ABSENT = "absent "  # with a position, the name under which a batch says which of its rows lack that field

# Few enough that a thousand sparse columns take little memory, and that Python's garbage collector has little to scan.
GROUP_RECORDS = 1000


class RecordGroup(NamedTuple):
    """Records that are few enough to be held as Python's values. Each list has an item for each record."""

    lines: Sequence[int]
    texts: Sequence[str]  # as they were delivered
    values: Sequence[Any]  # what they were parsed to

    def subset(self, indexes: Sequence[int]) -> RecordGroup:
        """Return the records at some indexes."""
        return RecordGroup(
            [self.lines[index] for index in indexes],
            [self.texts[index] for index in indexes],
            [self.values[index] for index in indexes],
        )


def too_wide(max_field_bytes: int) -> str:
    """Return the reason for rejecting a row that has a field over the warehouse's limit."""
    return f"has a field of more than {max_field_bytes} bytes, the warehouse's limit"


def in_groups(records: Iterable[tuple[int, str, Any]]) -> Iterator[RecordGroup]:
    """Yield records, each of which is a line, a text and a value, in groups."""
    group = []
    size = 0
    for line, text, value in records:
        group.append((line, text, value))
        size += len(text)
        if size > MIB or len(group) == GROUP_RECORDS:
            yield RecordGroup(*zip(*group, strict=True))
            group = []
            size = 0
    if group:
        yield RecordGroup(*zip(*group, strict=True))


class FileRows:
    """Collects a file's rows and malformed rows in a store, and gives them back as batches.

    Args:
        store: Where the batches are kept.
        max_field_bytes: The warehouse's limit on a field.
        expansion: What the file has expanded to. All that is kept here counts towards it.
        marks_numbers: Whether each row says which of its values were numbers with a decimal point.
    """

    def __init__(
        self, store: BatchStore, max_field_bytes: int | None, *, expansion: Expansion, marks_numbers: bool
    ) -> None:
        self.expansion = expansion
        self.max_field_bytes = max_field_bytes
        self.marks_numbers = marks_numbers
        self.count = 0
        self.malformed_count = 0
        self.has_gaps = False  # some record lacks a field that another has, or may have Debezium's unavailable value
        self.null_objects: Mapping[str, Sequence[int]] = {}  # by name, the positions of flattened objects' nulls
        self._is_keyed = False  # each record names its own fields
        self._store = store
        self._positions: set[int] = set()  # of all columns so far
        self._batches: list[StoredBatch] = []
        self._malformed_batches: list[StoredBatch] = []
        self._rejects: list[tuple[int, str, str]] = []

    @property
    def mostly_malformed(self) -> bool:
        return self.malformed_count > self.count

    def why_unstorable(self, values: Sequence[str | None]) -> str | None:
        """Return the reason why a warehouse could not store a row, or None if it can."""
        try:
            fields = [value.encode() for value in values if value]
        except UnicodeEncodeError:
            return "holds half of a surrogate pair"
        if b"\0" in b"".join(fields):
            return HOLDS_NUL
        if self.max_field_bytes and any(len(field) > self.max_field_bytes for field in fields):
            return too_wide(self.max_field_bytes)
        return None

    def reject(self, line: int, text: str, reason: str) -> None:
        """Note a malformed row, with its text in a form that the warehouse can store. `store_rejects` keeps it."""
        content = text.rstrip("\r\n").replace("\0", "\\0").encode(errors="backslashreplace")
        self._rejects.append((line, content[: self.max_field_bytes].decode(errors="ignore"), reason))
        self.malformed_count += 1
        self.expansion.add_rows(len(content) + ITEM_BYTES)

    def store_rejects(self) -> None:
        """Move the malformed rows that were noted since the last call to the store, in the order of their lines."""
        if not self._rejects:
            return
        lines, texts, reasons = zip(*sorted(self._rejects, key=itemgetter(0)), strict=True)
        columns = {
            "line": arrays.integer_array(lines),
            "text": arrays.text_array(texts),
            "reason": arrays.text_array(reasons),
        }
        self._malformed_batches.append(self._store.put(arrays.record_batch(columns)))
        self._rejects = []

    def add_texts(
        self,
        records: RecordGroup,
        columns: Mapping[int, Sequence[str | None]],
        fractions: Mapping[int, Iterable[int]],
        *,
        absent: Mapping[int, Mask] | None = None,
    ) -> None:
        """Keep some records as rows, and reject those that a warehouse could not store.

        Args:
            records: The records, for the line and text of those that are rejected.
            columns: By position, a text for each record. A position that is left out is NULL.
            fractions: By position, the indexes of the records that held a number with a decimal point there.
            absent: As for `add_arrays`.
        """
        marks = [""] * len(records.lines)
        for position, indexes in fractions.items():
            for index in indexes:
                marks[index] += f"{position} "
        try:
            self._add_storable(columns, marks, absent)
        except ValueError:
            kept = []
            for index, (line, text) in enumerate(zip(records.lines, records.texts, strict=True)):
                reason = self.why_unstorable([texts[index] for texts in columns.values()])
                if reason:
                    self.reject(line, text, reason)
                else:
                    kept.append(index)
            storable = {position: [texts[index] for index in kept] for position, texts in columns.items()}
            if absent:
                absent = {position: mask[kept] for position, mask in absent.items()}
            self._add_storable(storable, [marks[index] for index in kept], absent)

    def _add_storable(
        self, columns: Mapping[int, Sequence[str | None]], marks: Sequence[str], absent: Mapping[int, Mask] | None
    ) -> None:
        if not marks:
            return
        values = {position: arrays.text_array(texts, self.max_field_bytes) for position, texts in columns.items()}
        mark_array = arrays.text_array(marks) if self.marks_numbers else None
        self.add_arrays(values, self.next_numbers(len(marks)), mark_array, absent=absent)

    def next_numbers(self, count: int) -> pa.Array:
        """Return the row numbers of the next rows, for a format in which malformed rows take no number."""
        return arrays.integer_array(range(self.count + 1, self.count + 1 + count))

    def add_arrays(
        self,
        values: Mapping[int, pa.Array],
        row_numbers: pa.Array,
        marks: pa.Array | None = None,
        *,
        absent: Mapping[int, Mask] | None = None,
    ) -> None:
        """Keep rows that a warehouse can store.

        Args:
            values: Arrays of text, by position.
            row_numbers: Each row's `audit__row_number`.
            marks: For each row, the positions that held a number with a decimal point, with blanks between them.
            absent: Only for records that name their fields: by position, the rows that lack one. All the rows lack
                a position that `values` leaves out.
        """
        if len(row_numbers) == 0:
            return
        self._is_keyed = absent is not None
        has_other_keys = self._is_keyed and self.count > 0 and values.keys() != self._positions
        if not self.has_gaps:
            self.has_gaps = bool(absent) or has_other_keys or any(map(absence.may_hold_unavailable, values.values()))
        self._count_expansion(values, len(row_numbers))
        columns = {str(position): array for position, array in values.items()}
        columns |= {f"{_ABSENT}{position}": absence.pack(mask) for position, mask in (absent or {}).items()}
        columns[names.ROW_NUMBER] = row_numbers
        if self.marks_numbers:
            columns[names.NUMBERS] = marks
        self._batches.append(self._store.put(arrays.record_batch(columns)))
        self.count += len(row_numbers)

    def _count_expansion(self, values: Mapping[int, pa.Array], row_count: int) -> None:
        """Count the text of further rows, and a byte for each cell. A column that comes late has one in every row."""
        cells_before = self.count * len(self._positions)
        self._positions.update(values)
        cells = (self.count + row_count) * len(self._positions)
        text_bytes = sum(map(arrays.text_bytes, values.values()))
        self.expansion.add_rows(text_bytes + cells - cells_before)

    def batches(
        self, positions: Mapping[str, Sequence[int]], constants: Mapping[str, str | None], *, marks_nulls: bool = False
    ) -> Iterator[pa.RecordBatch]:
        """Yield the rows under their names. Each column has the value at one of its `positions`, or is a constant."""
        for batch in map(self._store.get, self._batches):
            stored = dict(zip(batch.schema.names, batch.columns, strict=True))
            columns = {}
            for name, own_positions in positions.items():
                found = [stored[key] for key in map(str, own_positions) if key in stored]
                columns[name] = _coalesce(found, batch.num_rows)
            for name, value in constants.items():
                columns[name] = arrays.repeated_text(value, batch.num_rows)
            if self.marks_numbers:
                columns[names.NUMBERS] = _named_marks(stored[names.NUMBERS], positions)
            if marks_nulls:
                nulls = {name: [absence.given_as_null(columns[name], None)] for name in (*positions, *constants)}
                if self._is_keyed:
                    nulls |= self._keys_given_as_null(stored, positions)
                columns[names.NULLS] = absence.marks(nulls, batch.num_rows)
            columns[names.ROW_NUMBER] = stored[names.ROW_NUMBER]
            yield arrays.record_batch(columns)

    def _keys_given_as_null(
        self, stored: Mapping[str, pa.Array], positions: Mapping[str, Sequence[int]]
    ) -> dict[str, list[Mask]]:
        """Return, for each key of each column, which rows of a stored batch have that key without a value."""
        nulls: dict[str, list[Mask]] = {}
        for name, own_positions in (*positions.items(), *self.null_objects.items()):
            keys = [key for key in map(str, own_positions) if key in stored]
            masks = [absence.given_as_null(stored[key], stored.get(_ABSENT + key)) for key in keys]
            nulls.setdefault(name, []).extend(masks)
        return nulls

    def malformed_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the malformed rows: the line, the text and the reason of each."""
        return map(self._store.get, self._malformed_batches)


def _coalesce(candidates: Sequence[pa.Array], length: int) -> pa.Array:
    """Return for each row the first value that is not NULL."""
    if not candidates:
        return arrays.repeated_text(None, length)
    if len(candidates) == 1:
        return candidates[0]
    import pyarrow.compute

    return pyarrow.compute.coalesce(*candidates)


def _named_marks(marks: pa.Array, positions: Mapping[str, Sequence[int]]) -> pa.Array:
    """Return `audit__numbers`: between commas, the letters of each column whose position a row's mark lists."""
    distinct = marks.dictionary_encode()
    texts = []
    for mark in distinct.dictionary.to_pylist():
        marked = set(map(int, mark.split()))
        columns = [name for name, own_positions in positions.items() if marked.intersection(own_positions)]
        texts.append("," + "".join(f"{names.letters(name)}," for name in columns))
    return arrays.text_array(texts).take(distinct.indices)
