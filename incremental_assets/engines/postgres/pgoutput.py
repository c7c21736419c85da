"""The messages of pgoutput, version 1, taken apart.

A message is too small to be worth a step of Python. So all those of a table are split at once, column by column, with
a vector of the offsets that each has come to.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from incremental_assets.core import arrays
from incremental_assets.engines.change_log import Action
from incremental_assets.sql.dialect import quoted

Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

_BEGIN, _RELATION, _TRUNCATE = b"BRT"
_CHANGES = list(b"IUD")
_UPDATE = ord("U")
_NEW_ROW = ord("N")
_TEXT, _UNCHANGED = b"tu"  # what a row has for a column, unless that is NULL
_MICROSECONDS_TO_2000 = 946_684_800_000_000  # from 1970


class Begins(NamedTuple):
    """Some transactions, in the order of their commits."""

    commit_positions: Integers  # where each one's commit starts in the log
    commit_times: Integers  # in microseconds since 1970
    ids: Integers


class Messages:
    """A run of messages that lie in one buffer, each from one of `starts` on."""

    def __init__(self, content: bytearray, starts: Integers) -> None:
        content += bytes(8)  # the last column of a row may be read for a length that it does not have
        self.content = content
        self.starts = starts
        self.bytes = np.frombuffer(content, np.uint8)
        self.kinds = self.bytes[starts]

    def numbers(self, code: str, offsets: Integers) -> Integers:
        """Return the numbers at some offsets, which are of NumPy's type `code`."""
        number = np.dtype(code)
        at_every_byte: NDArray[Any] = np.ndarray(len(self.content) - number.itemsize + 1, number, self.content, 0, (1,))
        return at_every_byte[offsets].astype(np.int64)

    def begins(self) -> Begins:
        """Return the transactions that begin among the messages."""
        starts = self.starts[self.kinds == _BEGIN]
        return Begins(
            commit_positions=self.numbers(">i8", starts + 1),
            commit_times=self.numbers(">i8", starts + 9) + _MICROSECONDS_TO_2000,
            ids=self.numbers(">u4", starts + 17),
        )


Shape: TypeAlias = Mapping[str, int]
"""A table's columns when a change was made: the id of each one's type, by its quoted name."""


class Wanted(NamedTuple):
    """A table whose changes are wanted. Several may be the same table of the source."""

    name: str
    table_id: int
    key: frozenset[str]  # the quoted names of its columns


@dataclass(frozen=True, kw_only=True)
class Changes:
    """Some changes of a table, with the values as the server prints them. Columns go by their quoted names."""

    name: str
    shape: Shape
    actions: Integers
    transactions: Integers
    texts: Mapping[str, pa.Array]
    unchanged: Mapping[str, Flags]  # for the columns that any update has left out


class Decoder:
    """Takes one reading of the log apart, and gives the changes of the commits from `after` to just before `until`."""

    def __init__(self, wanted: Sequence[Wanted], *, after: int, until: int) -> None:
        self._wanted: dict[int, list[Wanted]] = {}
        for table in wanted:
            self._wanted.setdefault(table.table_id, []).append(table)
        self._after = after
        self._until = until
        self._shapes: dict[int, Shape] = {}
        self._is_amid_wanted = False  # the last run of messages ended inside a wanted transaction
        self.commit_times: list[int] = []
        self.transaction_ids: list[int] = []

    def changes(self, messages: Messages) -> Iterator[Changes]:
        """Yield the changes among the next messages. Those of each table come in order."""
        transactions = self._number_transactions(messages)
        places = np.flatnonzero(np.isin(messages.kinds, _CHANGES) & (transactions >= 0))
        table_ids = messages.numbers(">u4", messages.starts[places] + 1)
        changed = self._wanted.keys() & np.unique(table_ids).tolist()
        waiting = {table_id: places[table_ids == table_id] for table_id in changed}

        def take(table_id: int, before: int) -> Iterator[Changes]:
            of_table = waiting.get(table_id, places[:0])
            taken, waiting[table_id] = np.split(of_table, [np.searchsorted(of_table, before)])
            for table in self._wanted[table_id] if len(taken) else ():
                yield self._split(messages, table, starts=messages.starts[taken], transactions=transactions[taken])

        for place in np.flatnonzero(np.isin(messages.kinds, [_RELATION, _TRUNCATE])).tolist():
            start = int(messages.starts[place])
            if messages.kinds[place] == _RELATION:
                table_id, shape = _read_relation(messages.content, start)
                if list(shape.items()) != list(self._shapes.get(table_id, {}).items()):
                    yield from take(table_id, place)
                    self._shapes[table_id] = shape
            elif transactions[place] >= 0:
                for table_id in self._wanted.keys() & _read_truncate(messages.content, start):
                    yield from take(table_id, place)
                    yield from (_truncate(table, transactions[place]) for table in self._wanted[table_id])
        for table_id in list(waiting):
            yield from take(table_id, len(messages.starts))

    def _number_transactions(self, messages: Messages) -> Integers:
        """Return the number of each message's transaction among the wanted ones, or -1."""
        begins = messages.begins()
        is_wanted = (self._after <= begins.commit_positions) & (begins.commit_positions < self._until)
        last_number = len(self.commit_times) - 1
        numbers = np.where(is_wanted, last_number + np.cumsum(is_wanted), -1)
        numbers = np.concatenate([[last_number if self._is_amid_wanted else -1], numbers])
        self._is_amid_wanted = bool(numbers[-1] >= 0)
        self.commit_times += begins.commit_times[is_wanted].tolist()
        self.transaction_ids += begins.ids[is_wanted].tolist()
        of_each_message: Integers = numbers[np.cumsum(messages.kinds == _BEGIN)]
        return of_each_message

    def _split(self, messages: Messages, table: Wanted, *, starts: Integers, transactions: Integers) -> Changes:
        """Return the changes in some messages of one table and one shape."""
        shape = self._shapes[table.table_id]
        key = table.key

        # A row starts with a letter that says whether it is the old or the new one. An update may have both.
        first_rows = starts + 5
        has_both = (messages.bytes[starts] == _UPDATE) & (messages.bytes[first_rows] != _NEW_ROW)
        second_rows = _cells(messages, first_rows[has_both], len(shape))[-1].ends
        rows = np.sort(np.concatenate([first_rows, second_rows]))
        is_second = np.isin(rows, second_rows)
        is_old = messages.bytes[rows] != _NEW_ROW
        columns = dict(zip(shape, _cells(messages, rows, len(shape)), strict=True))

        # An update leaves out the large values that it did not change, but its old row may have them.
        numbers = np.arange(len(rows))
        origins = {}
        unchanged = {}
        for name, cells in columns.items():
            is_in_old_row = is_second & (cells.kinds == _UNCHANGED) & (np.roll(cells.kinds, 1) == _TEXT)
            origins[name] = np.where(is_in_old_row, numbers - 1, numbers)
            is_left_out = cells.kinds[origins[name]] == _UNCHANGED
            if is_left_out.any():
                unchanged[name] = is_left_out

        # An update that keeps the key needs no delete.
        keeps_key = is_second & bool(key) & (columns.keys() >= key)
        for name in columns.keys() & key:
            seconds = np.flatnonzero(keeps_key)
            cells = columns[name]
            keeps_key[seconds] = _are_equal(cells.texts(origins[name][seconds]), cells.texts(seconds - 1))
        actions = np.select([is_old, is_second & ~keeps_key], [Action.DELETE, Action.MOVE], Action.WRITE)
        kept = np.flatnonzero(~np.roll(keeps_key, -1))

        texts = {}
        for name, cells in columns.items():
            is_needed = ~is_old[kept] | (not key or name in key)
            texts[name] = cells.texts(origins[name][kept], where=is_needed)
        return Changes(
            name=table.name,
            shape=shape,
            actions=actions[kept],
            transactions=transactions[np.searchsorted(starts, rows[kept]) - 1],
            texts=texts,
            unchanged={name: is_left_out[kept] for name, is_left_out in unchanged.items()},
        )


class _Cells(NamedTuple):
    """Where one column lies in each of some rows."""

    content: bytearray
    kinds: NDArray[np.uint8]
    starts: Integers
    ends: Integers

    def texts(self, rows: Integers, *, where: Flags | bool = True) -> pa.Array:
        """Return the column's text in some of the rows, or NULL where they have none or it is not wanted."""
        # To Arrow, the buffer is an array in which the cells take turns with what lies between them.
        offsets = np.column_stack([self.starts, self.ends]).astype(np.int64).ravel()
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.content)]
        in_place = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
        wanted = arrays.from_numpy(2 * rows, valid=(self.kinds[rows] == _TEXT) & where)
        return in_place.take(wanted).cast(pa.binary()).view(pa.string())


def _cells(messages: Messages, rows: Integers, columns: int) -> Sequence[_Cells]:
    """Return each column of the rows that start at some offsets."""
    found = []
    reached = rows + 3  # past the row's letter and its number of columns
    for _ in range(columns):
        kinds = messages.bytes[reached]
        has_text = kinds == _TEXT
        starts = np.where(has_text, reached + 5, reached + 1)
        reached = starts + np.where(has_text, messages.numbers(">i4", reached + 1), 0)
        found.append(_Cells(messages.content, kinds, starts, reached))
    return found


def _are_equal(texts: pa.Array, others: pa.Array) -> Flags:
    """Return where two arrays have the same text, which is not NULL."""
    are_equal = np.zeros(len(texts), np.bool_)
    are_equal[np.from_dlpack(compute.indices_nonzero(compute.equal(texts, others))).astype(np.int64)] = True
    return are_equal


def _read_relation(content: bytearray, start: int) -> tuple[int, Shape]:
    """Return the table's id and its shape, from a message that describes it."""
    (table_id,) = struct.unpack_from(">I", content, start + 1)
    schema_end = content.index(0, start + 5)
    name_end = content.index(0, schema_end + 1)
    (columns,) = struct.unpack_from(">H", content, name_end + 2)
    shape = {}
    reached = name_end + 4
    for _ in range(columns):  # a byte of flags, the name, the type and its modifier
        name_end = content.index(0, reached + 1)
        name = content[reached + 1 : name_end].decode()
        (shape[quoted(name)],) = struct.unpack_from(">I", content, name_end + 1)
        reached = name_end + 9
    return table_id, shape


def _read_truncate(content: bytearray, start: int) -> set[int]:
    """Return the ids of the tables that a message truncates."""
    (tables,) = struct.unpack_from(">I", content, start + 1)
    return set(struct.unpack_from(f">{tables}I", content, start + 6))


def _truncate(table: Wanted, transaction: int) -> Changes:
    return Changes(
        name=table.name,
        shape={},
        actions=np.array([Action.TRUNCATE]),
        transactions=np.array([transaction]),
        texts={},
        unchanged={},
    )
