"""Values from the log, in the form that a plain read gives them.

The log has each value as the server prints it. For most types that is what a read gives too. The source itself
converts the others, such as arrays, and the values from before a column was given another type.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute

from incremental_assets.core import arrays
from incremental_assets.core.errors import DatabaseError, TransientError
from incremental_assets.core.types import NUMBER, Type
from incremental_assets.engines.change_log import ACTION, TRANSACTION, UNCHANGED, Action, Subscription
from incremental_assets.engines.postgres import copying
from incremental_assets.engines.postgres.pgoutput import Changes
from incremental_assets.engines.reader import Reader


class Unreadable(Exception):
    """Some changes do not fit the table as it is now. The message is a clause that says why."""


class ColumnType(NamedTuple):
    """A column's present type in the catalogue."""

    id: int
    name: str  # without a length, which could cut an earlier value


class Conversion:
    """Converts one table's changes.

    Args:
        subscription: The table, and the form in which it is wanted.
        types: Its columns' types, by their quoted names.
        cast_by_function: The types whose cast to text differs from what the server prints.
        source: Gives a connection that is not busy with the log.
    """

    def __init__(
        self,
        subscription: Subscription,
        types: Mapping[str, ColumnType],
        *,
        cast_by_function: Collection[str],
        source: Callable[[], Reader],
    ) -> None:
        self._subscription = subscription
        self._fields = subscription.logged.columns
        self._types = types
        self._cast_by_function = cast_by_function
        self._source = source

    def batch(self, changes: Changes) -> pa.RecordBatch:
        """Return some changes with the subscription's columns. Raises Unreadable."""
        subscription = self._subscription
        rows = len(changes.actions)
        columns = {name: pa.nulls(rows, column_type.arrow()) for name, column_type in subscription.schema.items()}
        for name, field in self._fields.items():
            if field.sql in changes.texts and field.sql in self._types:
                columns |= self._typed(name, self._as_read(name, changes))
        if changes.actions[0] != Action.TRUNCATE:
            for name in subscription.logged.key:
                texts = changes.texts.get(self._fields[name].sql)
                if texts is None or texts.null_count:
                    raise Unreadable("the log has changes of it from before it had its present key")
        columns[ACTION] = arrays.from_numpy(changes.actions.astype(np.int32))
        columns[TRANSACTION] = arrays.from_numpy(changes.transactions)
        left_out = {name: field.sql for name, field in self._fields.items() if field.sql in changes.unchanged}
        if left_out:
            listed = np.full(rows, ",", object)
            for name, identifier in left_out.items():
                listed[changes.unchanged[identifier]] += f"{name},"
            columns[UNCHANGED] = arrays.text_array([None if names == "," else names for names in listed])
        return arrays.record_batch(columns)

    def _as_read(self, name: str, changes: Changes) -> pa.Array:
        """Return a column's texts as a read of the table would print them."""
        field = self._fields[name]
        texts = changes.texts[field.sql]
        native = field.type.native
        was_retyped = changes.shape[field.sql] != self._types[field.sql].id
        if was_retyped or native.endswith("[]") or native == "money" or native in self._cast_by_function:
            return self._converted_by_source(name, texts)
        if field.type.kind == "timestamptz":
            return compute.replace_substring(texts, "+00", "")
        if field.type == NUMBER:  # without the zeros at its end
            return compute.replace_substring_regex(texts, r"\.0+$|(\.[0-9]*[1-9])0+$", r"\1")
        if field.type.kind == "binary" and self._subscription.sent[name].type.kind == "text":
            return compute.utf8_slice_codeunits(texts, 2)  # the digits, without \x
        return texts

    def _converted_by_source(self, name: str, texts: pa.Array) -> pa.Array:
        """Have the source evaluate what a read selects, on the distinct values. That reads no table."""
        encoded = texts.dictionary_encode()
        if not len(encoded.dictionary):
            return texts
        source = self._source()
        identifier = self._fields[name].sql
        values = ", ".join(map(source.dialect.string, encoded.dictionary.to_pylist()))
        typed = f"SELECT CAST(v AS {self._types[identifier].name}) AS {identifier}"
        try:
            rows = source.rows(
                f"SELECT (SELECT format('%s', {self._subscription.sent[name].sql}) FROM ({typed}) s) "
                f"FROM unnest(ARRAY[{values}]) WITH ORDINALITY u (v, n) ORDER BY n"
            )
        except TransientError:
            raise
        except DatabaseError:
            raise _misfit(name) from None
        return arrays.text_array([text for (text,) in rows]).take(encoded.indices)

    def _typed(self, name: str, texts: pa.Array) -> dict[str, pa.Array]:
        """Return a column in the type that it travels in, and if need be that of its values out of range."""
        sent = self._subscription.sent[name].type
        text_column = self._subscription.out_of_range.get(name)
        if not (text_column and sent.kind == "text"):
            try:
                return {name: _parsed(texts, sent)}
            except pa.ArrowInvalid:  # Arrow reads no value that is out of range, so only its failure starts a search
                if not text_column:
                    raise _misfit(name) from None
        in_range, out_of_range = copying.by_range(texts)
        try:
            return {name: _parsed(in_range, sent), text_column: out_of_range}
        except pa.ArrowInvalid:
            raise _misfit(name) from None


def _parsed(texts: pa.Array, column_type: Type) -> pa.Array:
    if column_type.kind == "boolean":
        return compute.starts_with(texts, "t")
    if column_type.kind == "binary":
        return copying.from_hex(texts)
    return texts.cast(column_type.arrow())


def _misfit(column: str) -> Unreadable:
    return Unreadable(f"the log has values of {column} that its present type does not take")
