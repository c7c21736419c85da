"""Writes what a function gives to Parquet and JSON Lines as it comes, for the readers of files to take from there."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from incremental_assets.core.temporary import new_file
from incremental_assets.engines.reader import BATCH_ROWS
from incremental_assets.sources.python import frames
from incremental_assets.sources.python.values import Unstorable, json_line

_TABLES_PER_FILE = 1000  # each is a row group, whose description a Parquet writer holds in memory until the end
FILE_BYTES = 16 << 20  # of JSON. A snapshot's digest, which is stored, depends on where the files are cut.


class Shape(NamedTuple):
    """What the rows of one file share."""

    format: Literal["jsonl", "parquet"]
    columns: Any = None  # None for dicts, in which an absent key is NULL


@dataclass(frozen=True)
class Spooled:
    """Rows that came one after another in one shape."""

    path: Path
    shape: Shape
    rows: int


def spool(items: Iterable[object], scratch: Path) -> list[Spooled]:
    """Write what a function gives to files, and return those in the order of their rows."""
    files = []
    for shape, group in groupby(_shaped(items), key=itemgetter(0)):
        parts = map(itemgetter(1), group)
        write = _write_lines if shape.format == "jsonl" else _write_tables
        for first in parts:  # each writer takes as many as fill a file
            files.append(write(new_file(scratch), shape, chain([first], parts)))
    return files


def content_digest(files: Iterable[Spooled]) -> str:
    """Return a SHA-256 that is the same for the same rows, given in the same order and batches."""
    whole = hashlib.sha256()
    for file in files:
        with file.path.open("rb") as content:
            whole.update(hashlib.file_digest(content, "sha256").digest())
    return whole.hexdigest()


def _shaped(items: Iterable[object]) -> Iterator[tuple[Shape, Any]]:
    """Yield each dict and each Arrow table with its shape. A DataFrame becomes the one or the other."""
    dicts = Shape("jsonl")
    for item in items:
        if isinstance(item, Mapping):
            yield dicts, item
        elif isinstance(item, pd.DataFrame):
            columns = frames.columns_of(item)
            table = frames.as_arrow(columns)
            if table is None:
                shape = Shape("jsonl", tuple(columns))
                yield from ((shape, row) for row in frames.as_dicts(columns))
            else:
                yield from _shaped([table])
        elif not isinstance(item, pa.Table | pa.RecordBatch):
            raise Unstorable(
                f"a value of type {type(item).__name__} in place of rows. "
                "Return or yield DataFrames, Arrow tables or batches, dicts, or lists of those."
            )
        elif item.num_columns:
            yield Shape("parquet", item.schema), item


def _write_lines(path: Path, shape: Shape, records: Iterable[Mapping[Any, object]]) -> Spooled:
    rows = 0
    size = 0
    # Half of a surrogate pair becomes its JSON escape, and the reader rejects that row.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for record in records:
            size += file.write(json_line(record) + "\n")
            rows += 1
            if size >= FILE_BYTES:
                break
    return Spooled(path, shape, rows)


def _write_tables(path: Path, shape: Shape, tables: Iterable[Any]) -> Spooled:
    rows = 0
    try:
        with pq.ParquetWriter(path, shape.columns) as writer:
            for table in islice(tables, _TABLES_PER_FILE):
                writer.write(table, row_group_size=BATCH_ROWS)
                rows += table.num_rows
    except pa.ArrowException as error:
        raise Unstorable(f"a column that Parquet cannot hold ({error}). Cast it to text.") from None
    return Spooled(path, shape, rows)
