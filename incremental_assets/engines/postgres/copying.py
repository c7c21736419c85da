"""The output of `COPY ... TO STDOUT (FORMAT csv)`, as Arrow."""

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
    import pyarrow as pa

_COPY_BYTES = 8 << 20  # in one Arrow batch
_PAUSE_SECONDS = 0.001
_ODD = r"^(NaN|-?[Ii]nfinity|\d{5,}-[0-9 :.-]*|[0-9 :.-]* BC)$"  # as the server spells values out of range


def received(connection: psycopg.pq.abc.PGconn) -> Iterator[bytearray]:
    """The output of a COPY, in runs of whole rows. psycopg's own loop costs much more for each row."""
    text, take = bytearray(), connection.get_copy_data
    with selectors.DefaultSelector() as waiting:
        waiting.register(connection.socket, selectors.EVENT_READ)
        while True:
            size, row = take(1)
            if size > 0:
                text += row
                continue
            if size < 0:
                break
            if len(text) >= _COPY_BYTES:  # libpq has run dry, which it does every few kilobytes
                yield text
                text = bytearray()
            if not waiting.select(0):
                time.sleep(_PAUSE_SECONDS)  # being woken for each packet costs both sides more than this wait
                waiting.select()
            connection.consume_input()
    # The rows end in the same way when the query fails halfway.
    for result in list(iter(connection.get_result, None)):
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)
    if text:
        yield text


def parsed(text: bytearray, schema: Schema, odd: Mapping[str, str]) -> list[pa.RecordBatch]:
    """Whole rows as batches. See `Reader.stream_with_out_of_range` for `odd`."""
    import pyarrow as pa

    wire = {name: pa.string() if type.kind == "binary" else type.arrow() for name, type in schema.items()}
    try:
        table = _read(text, wire)
        for column in odd.values():
            table = table.append_column(column, pa.nulls(table.num_rows, pa.string()))
    except errors.DeclarationError:  # Arrow reads no odd value, so they are only looked for now
        table = _read(text, wire | dict.fromkeys(odd, pa.string()))
        for name, column in odd.items():
            table = _set_apart(table, name, wire[name], column)
    for position, (name, type) in enumerate(schema.items()):
        if type.kind == "binary":
            values = [v if v is None else bytes.fromhex(v[2:]) for v in table[name].to_pylist()]
            table = table.set_column(position, name, pa.array(values, pa.binary()))
    return list(table.to_batches())


def _read(text: bytearray, wire: Mapping[str, pa.DataType]) -> pa.Table:
    import pyarrow as pa
    from pyarrow import csv

    marked = text.startswith(b"\xef\xbb\xbf")  # Arrow would take a value's leading U+FEFF for a byte order mark
    try:
        return csv.read_csv(
            pa.BufferReader(b"\n" + text if marked else text),
            # It is one block, for which threads cost more than they gain.
            csv.ReadOptions(column_names=list(wire), block_size=len(text) + 2, skip_rows=marked, use_threads=False),
            csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(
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
        raise _mistyped(list(wire)[int(found[1])] if found else "?") from None


def _set_apart(table: pa.Table, name: str, type: pa.DataType, column: str) -> pa.Table:
    """Give a column of texts its type, and move its odd values to a new last column."""
    import pyarrow as pa
    from pyarrow import compute

    texts, null = table[name], pa.scalar(None, pa.string())
    is_out_of_range = compute.match_substring_regex(texts, _ODD)
    try:
        values = compute.if_else(is_out_of_range, null, texts).cast(type)
    except pa.ArrowInvalid:
        raise _mistyped(name) from None
    table = table.set_column(table.schema.get_field_index(name), name, values)
    return table.append_column(column, compute.if_else(is_out_of_range, texts, null))


def _mistyped(column: str) -> errors.DeclarationError:
    return errors.DeclarationError(
        f"Column {column} gave a value that is not of its type. If the type was changed during this run, run again."
    )
