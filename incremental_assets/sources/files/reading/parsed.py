"""What reading a file gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from incremental_assets.core import names
from incremental_assets.engines.local import local_duckdb
from incremental_assets.sources.files.reading.limits import check_columns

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
    """A file as DuckDB SELECTs. They run on any connection whose TimeZone is UTC, while scratch lasts."""

    columns: tuple[str, ...]
    """Empty for a file with no header at all."""
    select: str
    """Returns `columns` as VARCHAR, and BIGINT `audit__row_number`, which grows in file order from 1."""
    malformed_rows: int = 0
    malformed: str | None = None
    """Returns `audit__line`, `audit__text` and `audit__reason`. None when there are no malformed rows."""
    warnings: tuple[str, ...] = ()
    header: tuple[str, ...] = ()
    """Each column's name as the file spells it."""
    marks_numbers: bool = False
    """Whether `select` also returns `audit__numbers`: between commas, the letters of each column that held a number."""
    found: Mapping[str, object] = field(default_factory=dict)
    """The values under which `encoding`, `delimiter` and `skip_rows` would read it the same, where they apply."""
    offers: tuple[Offer, ...] = ()
    suggestions: Mapping[str, str] = field(default_factory=dict)
    """The settings that its warnings ask for, with their likely values."""

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the rows in the file's order: `columns` as text, `audit__numbers` if marked, `audit__row_number`."""
        with local_duckdb() as reader:
            yield from reader.sql(self.select).to_arrow_reader(50_000)

    def malformed_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the malformed rows: `audit__line`, `audit__text` and `audit__reason`."""
        if self.malformed:
            with local_duckdb() as reader:
                yield from reader.sql(self.malformed).to_arrow_reader(50_000)


EMPTY = Parsed((), f"SELECT 1::BIGINT AS {names.ROW_NUMBER} WHERE false")


@lru_cache(maxsize=16)  # a folder's files mostly share their header
def name_columns(header: tuple[str, ...]) -> tuple[str, ...]:
    """A header's column names. Those that fold to one name are numbered from the left."""
    check_columns(len(header))
    return tuple(names.distinct(map(names.snake, header)))
