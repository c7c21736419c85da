"""What a source hands to the loader."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from incremental_assets.bronze.manifest import Entry
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import Schema
from incremental_assets.sql.script import Script
from incremental_assets.state.model import Details
from incremental_assets.state.notices import Notices

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, kw_only=True)
class ArrowRows:
    """Rows from outside the warehouse, which the loader uploads. A column that they lack is NULL."""

    batches: Callable[[], Iterable[pa.RecordBatch]]  # under the table's column names; it may be called again
    constants: Mapping[str, object]  # the values that all the rows share, such as their audit timestamps
    delivery: str  # what to call these rows, should the warehouse refuse them
    headers: Mapping[str, str] = field(default_factory=dict)  # by column, as delivered, if these rows lack some


@dataclass(frozen=True)
class SelectRows:
    """Rows that are in the warehouse already: a SELECT, and the columns that it gives, audit columns included."""

    columns: Sequence[str]
    select: str


Rows = ArrowRows | SelectRows


@dataclass(frozen=True, kw_only=True)
class TableBatch:
    """What one commit adds to one Bronze table."""

    key: TableKey
    result: BronzeResult  # what the source knows of it, such as the watermark. The loader adds the rest.
    written_at: datetime  # the update timestamp of the rows, or the latest of them
    schema: Schema = field(default_factory=dict)  # of the delivered columns. The table gains those that it lacks.
    indexed: Sequence[str] = ()  # the columns by which the source looks rows up
    rows: Sequence[Rows] = ()
    rejects: Sequence[Rows] = ()  # with the columns of `rejects.REJECTS`
    expects_rejects: bool = False  # their table is made together with Bronze, and not only for the first of them
    repaired_rejects: str | None = None  # the condition of earlier rejects whose rows have come again, or gone
    new_entries: Sequence[Entry] = ()  # for the manifest
    amended_entries: Sequence[Entry] = ()
    companions: Script = field(default_factory=Script)  # for any other table that the source keeps
    notices: Notices = field(default_factory=Notices)  # all that stand after this commit
    details: Details | None = None  # what this table alone stores with its rows, beside the batch's checkpoint
    error: str | None = None  # why some of the input was left out


@dataclass(frozen=True, kw_only=True)
class Observation:
    """How a table stands that something else writes. The loader only records it."""

    key: TableKey
    result: BronzeResult
    row_count: int


@dataclass(frozen=True)
class Batch:
    """What one commit holds: all of it is written, or none."""

    tables: Sequence[TableBatch | Observation]
    checkpoint: Details | None = None  # where the source is to go on. Each of the tables stores it with its rows.
    last: bool = True  # false if the source has more batches in this run
    partial: bool = False  # the run leaves what is new unread, as a backfill of a time range does
    title: str = ""  # for the log, where a run has several batches
    number: int | None = None  # of this batch among `total`, if they are known
    total: int | None = None
