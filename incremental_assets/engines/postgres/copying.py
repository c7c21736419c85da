"""The output of `COPY ... TO STDOUT`: CSV as Arrow, and one binary column as it lies in its buffer."""

from __future__ import annotations

import re
import selectors
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import psycopg

from incremental_assets.core import errors
from incremental_assets.core.types import Schema

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

_COPY_BYTES = 8 << 20  # in one Arrow batch
_PAUSE_SECONDS = 0.001
_BINARY_HEADER = 19  # bytes before the first row
_BINARY_ROW_HEADER = 6  # the number of columns, and the first one's length. The trailer is shorter.
_OUT_OF_RANGE = r"^(NaN|-?[Ii]nfinity|\d{5,}-[0-9 :.-]*|[0-9 :.-]* BC)$"  # as the server spells such values


def received(connection: psycopg.pq.abc.PGconn) -> Iterator[tuple[bytearray, list[int]]]:
    """Yield the output of a COPY in runs of whole rows, with their sizes. psycopg's own loop costs much more."""
    text = bytearray()
    sizes = []
    take_row = connection.get_copy_data  # looked up once, since it is called for every row
    with selectors.DefaultSelector() as waiting:
        waiting.register(connection.socket, selectors.EVENT_READ)
        while True:
            size, row = take_row(1)  # without waiting
            if size > 0:
                text += row
                sizes.append(size)
                continue
            if size < 0:  # the end
                break
            if len(text) >= _COPY_BYTES:  # libpq has run dry, which it does every few kilobytes
                yield text, sizes
                text = bytearray()
                sizes = []
            if not waiting.select(0):
                time.sleep(_PAUSE_SECONDS)  # being woken for each packet costs both sides more than this wait
                waiting.select()
            connection.consume_input()
    # The rows end in the same way when the query fails halfway.
    for result in list(iter(connection.get_result, None)):
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)
    if text:
        yield text, sizes


def binary_values(connection: psycopg.pq.abc.PGconn) -> Iterator[tuple[bytearray, NDArray[np.int64]]]:
    """Yield the output of a binary COPY of one column in runs of whole rows, with the offset of each value."""
    import numpy as np

    header = _BINARY_HEADER  # which comes together with the first row
    for content, sizes in received(connection):
        ends = np.cumsum(sizes)
        starts = np.concatenate([[header], ends[:-1]]) + _BINARY_ROW_HEADER
        header = 0
        yield content, starts[starts < ends]


def parsed(text: bytearray, schema: Schema, out_of_range: Mapping[str, str]) -> list[pa.RecordBatch]:
    """Return whole rows as batches. See `Reader.stream_with_out_of_range` for `out_of_range`."""
    import pyarrow as pa

    binaries = [name for name in schema if schema[name].kind == "binary"]  # which come as hex, after a prefix of two
    wire = {name: pa.string() if name in binaries else schema[name].arrow() for name in schema}
    try:
        table = _read(text, wire)
        for text_column in out_of_range.values():
            table = table.append_column(text_column, pa.nulls(table.num_rows, pa.string()))
    except errors.DeclarationError:  # Arrow reads no value that is out of range, so only its failure starts a search
        table = _read(text, wire | dict.fromkeys(out_of_range, pa.string()))
        for name, text_column in out_of_range.items():
            table = _set_apart(table, name, wanted=wire[name], text_column=text_column)
    for position, name in enumerate(schema):
        if name in binaries:
            table = table.set_column(position, name, from_hex(table[name]))
    return list(table.to_batches())


def from_hex(texts: pa.Array) -> pa.Array:
    """Return the binary values that the server has printed."""
    import pyarrow as pa

    return pa.array([None if text is None else bytes.fromhex(text[2:]) for text in texts.to_pylist()], pa.binary())


def by_range(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return a column of texts as two: the values that are in range, and those that are not."""
    import pyarrow as pa
    from pyarrow import compute

    nulls = pa.nulls(len(texts), pa.string())
    is_out_of_range = compute.match_substring_regex(texts, _OUT_OF_RANGE)
    return compute.if_else(is_out_of_range, nulls, texts), compute.if_else(is_out_of_range, texts, nulls)


def _read(text: bytearray, wire: Mapping[str, pa.DataType]) -> pa.Table:
    """Parse whole rows of CSV, with an Arrow type for each column."""
    import pyarrow as pa
    from pyarrow import csv

    # Arrow would take a value's leading U+FEFF for a byte order mark, so it gets a line to skip before that.
    looks_marked = text.startswith(b"\xef\xbb\xbf")
    # The text is one block, for which threads cost more than they gain.
    reading = csv.ReadOptions(
        column_names=list(wire), block_size=len(text) + 2, skip_rows=1 if looks_marked else 0, use_threads=False
    )
    try:
        return csv.read_csv(
            pa.BufferReader(b"\n" + text if looks_marked else text),
            read_options=reading,
            parse_options=csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            convert_options=csv.ConvertOptions(
                column_types=wire,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                true_values=["t"],
                false_values=["f"],
            ),
        )
    except pa.ArrowInvalid as error:
        found = re.search(r"column #(\d+)", str(error))
        column = list(wire)[int(found[1])] if found else "?"
        raise _mistyped(column) from None


def _set_apart(table: pa.Table, name: str, *, wanted: pa.DataType, text_column: str) -> pa.Table:
    """Give a column of texts its type, and move its out-of-range values to a further, last column."""
    import pyarrow as pa

    in_range, out_of_range = by_range(table[name])
    try:
        values = in_range.cast(wanted)
    except pa.ArrowInvalid:
        raise _mistyped(name) from None
    table = table.set_column(table.schema.get_field_index(name), name, values)
    return table.append_column(text_column, out_of_range)


def _mistyped(column: str) -> errors.DeclarationError:
    return errors.DeclarationError(
        f"Column {column} gave a value that is not of its type. If the type was changed during this run, run again."
    )
