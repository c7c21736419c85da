"""What reading a file gives."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from incremental_assets.core import names
from incremental_assets.sources.files.reading.limits import check_columns
from incremental_assets.sources.files.reading.rows import FileRows

if TYPE_CHECKING:
    import pyarrow as pa

LINE = "audit__line"
TEXT = "audit__text"


class Offer(NamedTuple):
    """A setting under which a file would have other columns."""

    setting: str
    value: str | bool
    columns: tuple[str, ...]
    many: bool = False  # it would make several rows of one


@dataclass(frozen=True, slots=True)
class Parsed:
    """A file that has been parsed to its end. Its batches can be read any number of times, while scratch lasts."""

    rows: FileRows
    header: tuple[str, ...] = ()
    """Each of the file's own columns, as the file spells it. Empty for a file with no header at all."""
    own_columns: tuple[str, ...] = ()
    """The names of the columns in `header`."""
    positions: Sequence[Sequence[int]] = ()
    """Where in `rows` each of those columns has its values. Several keys of JSON can make up one column."""
    constants: Mapping[str, str | None] = field(default_factory=dict)
    """The columns that the file's folders give, with their values."""
    found: Mapping[str, object] = field(default_factory=dict)
    """The values under which `encoding`, `delimiter`, `skip_rows` and `sheet` would read it the same."""
    offers: tuple[Offer, ...] = ()

    @classmethod
    def of(cls, rows: FileRows, header: tuple[str, ...], positions: Sequence[Sequence[int]] | None = None) -> Parsed:
        """Return rows under a header. By default each column's values are at the column's own position."""
        if positions is None:
            positions = [[position] for position in range(len(header))]
        return cls(rows, header, own_columns=_column_names(header), positions=positions)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of all columns."""
        return (*self.own_columns, *self.constants)

    @property
    def malformed_rows(self) -> int:
        return self.rows.malformed_count

    @property
    def marks_numbers(self) -> bool:
        """True if rows have `audit__numbers`: between commas, the letters of each column that held a fraction."""
        return self.rows.marks_numbers

    def batches(self, *, marks_nulls: bool = False) -> Iterator[pa.RecordBatch]:
        """Yield the rows in the file's order: `columns` as text, the marks, and `audit__row_number`."""
        positions = dict(zip(self.own_columns, self.positions, strict=True))
        return self.rows.batches(positions, self.constants, marks_nulls=marks_nulls)

    def malformed_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the malformed rows: `audit__line`, `audit__text` and `audit__reason`."""
        for batch in self.rows.malformed_batches():
            yield batch.rename_columns([LINE, TEXT, names.REASON])


@lru_cache(maxsize=16)  # a folder's files mostly share their header
def _column_names(header: tuple[str, ...]) -> tuple[str, ...]:
    """Return a header's column names. Headers that fold to one name are numbered from the left."""
    check_columns(len(header))
    return tuple(names.distinct(map(names.snake, header)))
