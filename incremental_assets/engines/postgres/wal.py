"""PostgreSQL's write-ahead log, read through a logical replication slot. A position is an LSN.

The slot is peeked at by SQL, which is several times as fast as the streaming protocol, and needs no connection of
another kind. A position stands for the transactions whose commit starts before it.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import psycopg

from incremental_assets.core.errors import TransientError
from incremental_assets.engines.change_log import (
    ChangeLog,
    Coverage,
    Keep,
    LoggedTable,
    LogNames,
    Obstacle,
    Span,
    Subscription,
)
from incremental_assets.engines.postgres import copying
from incremental_assets.engines.postgres.publication import Publication
from incremental_assets.engines.reader import Reader
from incremental_assets.sql.dialect import Table, quoted

if TYPE_CHECKING:
    from incremental_assets.engines.postgres.logged_values import ColumnType
    from incremental_assets.engines.postgres.pgoutput import Messages

SPAN_BYTES = 128 << 20  # of the log. The server decodes a span whole before it sends any of it.
_MUCH_BYTES = 16 << 20  # of others' changes, which every look for ours would have to pass over
_SNAPSHOT_TRIES = 100
_VISIBLE_WITHIN = 2.0  # seconds
_PAUSE = 0.005  # seconds
_BEGIN, _COMMIT = b"BC"

_SERVER = """SELECT current_setting('wal_level'), pg_is_in_recovery(), quote_ident(current_user),
  rolsuper OR rolreplication OR COALESCE(pg_has_role(to_regrole('rds_replication'), 'USAGE'), false),
  CAST(current_setting('max_replication_slots') AS int), (SELECT COUNT(*) FROM pg_replication_slots)
FROM pg_roles WHERE rolname = current_user"""
_SLOT = """SELECT confirmed_flush_lsn - '0/0', pg_current_wal_lsn() - restart_lsn, wal_status = 'lost',
  plugin IS NOT DISTINCT FROM 'pgoutput' AND database = current_database()
FROM pg_replication_slots WHERE slot_name = {slot}"""
_WRITTEN = """SELECT pg_current_wal_flush_lsn() - '0/0', pg_current_wal_insert_lsn() - '0/0',
  current_setting('synchronous_commit') = 'off',
  EXTRACT(EPOCH FROM CAST(current_setting('wal_writer_delay') AS interval))"""
_COLUMNS = """SELECT wanted, CAST(attrelid AS bigint), attname, CAST(atttypid AS bigint), format_type(atttypid, -1)
FROM unnest(CAST(ARRAY[{tables}] AS text[])) wanted
JOIN pg_attribute ON attrelid = to_regclass(wanted) AND attnum > 0 AND NOT attisdropped"""
_CAST_BY_FUNCTION = """SELECT format_type(castsource, -1) FROM pg_cast
WHERE casttarget = CAST('text' AS regtype) AND castmethod = 'f'"""


class _Slot(NamedTuple):
    position: int | None  # None while it is being made
    retained_bytes: int
    is_lost: bool  # the server has dropped log that it needs
    is_usable: bool  # it decodes this database, with pgoutput


class _Visibility(NamedTuple):
    """Which transactions a snapshot sees. The log has only the low 32 bits of an id."""

    first_unseen: int
    open: frozenset[int]

    def sees(self, transaction: int) -> bool:
        return transaction not in self.open and (transaction - self.first_unseen) % 2**32 >= 2**31


class WriteAheadLog(ChangeLog):
    def __init__(self, reader: Reader, log_names: LogNames) -> None:
        self._reader = reader
        self._names = log_names
        self._slot_name = reader.dialect.string(log_names.slot)
        self._publication = Publication(reader, log_names)
        self._quiet: tuple[str, int] | None = None  # two positions between which nothing was published

    # Setting up

    def obstacles(self) -> list[Obstacle]:
        wal_level, is_standby, user, may_replicate, most_slots, slots = self._reader.row(_SERVER)
        if is_standby:
            return [Obstacle("The server is a standby.", "Connect to its primary.")]
        found = []
        if wal_level != "logical":
            remedy = "Run: ALTER SYSTEM SET wal_level = logical; Then restart the server."
            found.append(Obstacle(f"The server's wal_level is {wal_level}.", remedy))
        if not may_replicate:
            found.append(Obstacle("This user may not read the log.", f"Run: ALTER ROLE {user} REPLICATION;"))
        slot = self._slot()
        if slot and not slot.is_usable:
            cause = f"The slot {self._names.slot} is of another database, or not of pgoutput."
            remedy = f"Name another in `log`, or run: SELECT pg_drop_replication_slot({self._slot_name});"
            found.append(Obstacle(cause, remedy))
        if not slot and slots >= most_slots:
            remedy = f"Drop one, or run: ALTER SYSTEM SET max_replication_slots = {most_slots + 5}; Then restart it."
            found.append(Obstacle("The server has no replication slot left.", remedy))
        return found

    def coverage(self, tables: Mapping[str, LoggedTable], *, once_attached: bool = False) -> dict[str, Coverage]:
        return self._publication.coverage(tables, once_attached=once_attached)

    def attach(self, tables: Mapping[str, LoggedTable], *, others: Collection[Table]) -> None:
        was_published = self._publication.exists()
        self._publication.publish(tables, others=others)
        slot = self._slot()
        # A slot cannot decode what was logged while its publication did not exist.
        if slot and (slot.is_lost or slot.position is None or not was_published):
            self._drop_slot()
            slot = None
        if not slot and (was_published or self._publication.exists()):
            # It waits for every open transaction, which PostgreSQL counts as a wait for a lock.
            create = f"SELECT pg_create_logical_replication_slot({self._slot_name}, 'pgoutput')"
            self._reader.execute(f"SET LOCAL lock_timeout = 0; {create}")

    def detach(self) -> list[str]:
        slot = self._slot()
        if not (slot and slot.is_usable):
            return self._publication.drop()
        self._drop_slot()
        return [f"Dropped the slot {self._names.slot}.", *self._publication.drop()]

    def _drop_slot(self) -> None:
        self._reader.execute(f"SELECT pg_drop_replication_slot({self._slot_name})")

    def _slot(self) -> _Slot | None:
        for position, retained, is_lost, is_usable in self._reader.rows(_SLOT.format(slot=self._slot_name)):
            return _Slot(position and int(position), int(retained or 0), bool(is_lost), bool(is_usable))
        return None

    def _start(self) -> int | None:
        """Return the position from which the slot can be read, if it can."""
        slot = self._slot()
        return slot.position if slot and not slot.is_lost else None

    # Positions

    def end(self) -> str:
        return _position(self._flushed(thorough=False))

    def _flushed(self, *, thorough: bool) -> int:
        """Return how far the log is on disk, which is as far as it can be decoded.

        A commit that does not wait for the disk gets there within three rounds of the log's writer. That is waited for
        where such commits are the rule, or if the caller must be `thorough`.
        """
        flushed, inserted, is_asynchronous, writer_delay = self._reader.row(_WRITTEN)
        if thorough or is_asynchronous:
            deadline = time.monotonic() + 3 * float(writer_delay)
            while flushed < inserted and time.monotonic() < deadline:
                time.sleep(_PAUSE)
                flushed, *_ = self._reader.row(_WRITTEN)
        return int(flushed)

    def reaches(self, position: str) -> bool:
        try:
            offset = _offset(position)
        except ValueError:  # it is another engine's
            return False
        start = self._start()
        return start is not None and start <= offset <= self._flushed(thorough=False)

    @contextmanager
    def snapshot(self) -> Iterator[str]:
        for _ in range(_SNAPSHOT_TRIES):
            with self._reader.snapshot():
                position = self._position_of_snapshot()
                if position is not None:
                    yield _position(position)
                    return
        raise TransientError("postgres: no snapshot could be taken that ends at one point of the log.")

    def _position_of_snapshot(self) -> int | None:
        """Return the position before the first commit that the open snapshot does not see.

        Transactions that commit at the same instant can become visible in another order than the log has them. If the
        snapshot fell just then, it has no position, and None is returned.
        """
        visibility = self._visibility()
        end = self._flushed(thorough=True)
        if self._start() is None:
            return end
        last_seen = -1
        for messages in self._messages(f"SELECT data FROM {self._peek(end)} WHERE get_byte(data, 0) = {_BEGIN}"):
            begins = messages.begins()
            for commit, transaction in zip(begins.commit_positions.tolist(), begins.ids.tolist(), strict=True):
                if visibility.sees(transaction):
                    last_seen = commit
                else:
                    end = min(end, commit)
        return end if last_seen < end else None

    def _visibility(self) -> _Visibility:
        (snapshot,) = self._reader.row("SELECT CAST(pg_current_snapshot() AS text)")
        _, first_unseen, open_ids = snapshot.split(":")
        return _Visibility(int(first_unseen), frozenset(int(each) % 2**32 for each in open_ids.split(",") if each))

    def release(self, positions: Collection[str]) -> None:
        earliest = self._reader.dialect.string(_position(min(map(_offset, positions))))
        self._reader.execute(
            f"SELECT pg_replication_slot_advance(slot_name, {earliest}) FROM pg_replication_slots "
            f"WHERE slot_name = {self._slot_name} AND confirmed_flush_lsn < {earliest}"
        )

    def retained_bytes(self) -> int | None:
        slot = self._slot()
        return slot.retained_bytes if slot else None

    def bytes_after(self, position: str) -> int:
        return self._flushed(thorough=False) - _offset(position)

    # Reading

    def has_news(self, tables: Collection[Table], *, after: str) -> bool:
        end = int(self._reader.row(_WRITTEN)[0])
        if end == _offset(after) or (after, end) == self._quiet:
            return False
        start = self._start()
        if start is None or not start <= _offset(after) < end <= _offset(after) + _MUCH_BYTES:
            return True
        peek = self._peek(end, most_messages=1 if start == _offset(after) else None)
        has_news = self._reader.count(f"{peek} WHERE get_byte(data, 0) = {_COMMIT} AND lsn > '{after}'") > 0
        self._quiet = None if has_news else (after, end)
        return has_news

    def read(
        self, subscriptions: Mapping[str, Subscription], *, after: str, until: str, keep: Keep, whole: bool = False
    ) -> Span:
        if _offset(after) >= _offset(until):
            return Span(end=until)
        # These import NumPy and Arrow, which a run that finds the log where it was does not need.
        from incremental_assets.engines.postgres.logged_values import Conversion, Unreadable
        from incremental_assets.engines.postgres.pgoutput import Decoder, Wanted

        end = _offset(until) if whole else min(_offset(until), _offset(after) + SPAN_BYTES)
        table_ids, types = self._catalogue(subscriptions)
        wanted = []
        for name, table_id in table_ids.items():
            logged = subscriptions[name].logged
            wanted.append(Wanted(name, table_id, key=frozenset(logged.columns[column].sql for column in logged.key)))
        unreadable = {}
        with ExitStack() as stack:
            spare_connection = cache(lambda: stack.enter_context(self._another_reader()))
            conversions = {
                name: Conversion(
                    subscriptions[name], types[name], cast_by_function=self._cast_by_function, source=spare_connection
                )
                for name in table_ids
            }
            decoder = Decoder(wanted, after=_offset(after), until=end)
            for messages in stack.enter_context(closing(self._messages(f"SELECT data FROM {self._peek(end)}"))):
                for changes in decoder.changes(messages):
                    try:
                        keep(changes.name, conversions[changes.name].batch(changes))
                    except Unreadable as cause:
                        unreadable[changes.name] = str(cause)

        start = self._start()
        if start is None or start > _offset(after):
            raise TransientError(f"postgres: the slot {self._names.slot} was moved by someone else as it was read.")
        self._wait_until_visible(decoder.transaction_ids)
        return Span(end=_position(end), commit_times=decoder.commit_times, unreadable=unreadable)

    def _catalogue(
        self, subscriptions: Mapping[str, Subscription]
    ) -> tuple[dict[str, int], dict[str, dict[str, ColumnType]]]:
        """Return the id of each subscription's table, and the types of its columns by their quoted names."""
        from incremental_assets.engines.postgres.logged_values import ColumnType

        tables = {name: str(subscription.logged.table) for name, subscription in subscriptions.items()}
        listed = ", ".join(map(self._reader.dialect.string, set(tables.values())))
        ids = {}
        types: dict[str, dict[str, ColumnType]] = defaultdict(dict)
        for table, table_id, column, type_id, type_name in self._reader.rows(_COLUMNS.format(tables=listed)):
            ids[table] = table_id
            types[table][quoted(column)] = ColumnType(type_id, type_name)
        found = {name: table for name, table in tables.items() if table in ids}
        return {name: ids[table] for name, table in found.items()}, {
            name: types[table] for name, table in found.items()
        }

    @cached_property
    def _cast_by_function(self) -> set[str]:
        return {name for (name,) in self._reader.rows(_CAST_BY_FUNCTION)}

    def _peek(self, end: int, *, most_messages: int | None = None) -> str:
        """Return a relation of the messages from the slot's position to about an `end`, which leaves the slot there."""
        publication = self._reader.dialect.string(self._names.publication)
        return (
            f"pg_logical_slot_peek_binary_changes({self._slot_name}, '{_position(end)}', {most_messages or 'NULL'}, "
            f"'proto_version', '1', 'publication_names', {publication})"
        )

    def _messages(self, select: str) -> Generator[Messages, None, None]:
        """Yield the messages that a query gives, in runs of a bounded size."""
        from incremental_assets.engines.postgres.pgoutput import Messages

        reader = self._reader
        statement = f"COPY ({select}) TO STDOUT (FORMAT binary)"
        reader.note(statement)
        try:
            with reader.snapshot():  # whose settings say how values are printed
                try:
                    with reader.connection.cursor().copy(statement.encode()):
                        for content, starts in copying.binary_values(reader.connection.pgconn):
                            yield Messages(content, starts)
                except psycopg.errors.UndefinedObject:
                    raise _Undecodable("postgres: the slot or the publication was dropped.") from None
        except _Undecodable:
            # The slot can never pass what was logged while there was no publication, but it can skip that.
            with self._another_reader() as other:
                WriteAheadLog(other, self._names).release([_position(int(other.row(_WRITTEN)[0]))])
            raise

    def _another_reader(self) -> closing[Reader]:
        return closing(type(self._reader)(self._reader.settings, self._reader.root))

    def _wait_until_visible(self, transactions: Sequence[int]) -> None:
        """Make sure that no later snapshot lacks some transactions. A commit is in the log before it shows."""
        deadline = time.monotonic() + _VISIBLE_WITHIN
        while transactions and not all(map(self._visibility().sees, transactions)):
            if time.monotonic() > deadline:
                raise TransientError("postgres: a commit is in the log, but still waits for a synchronous standby.")
            time.sleep(_PAUSE)


class _Undecodable(TransientError):
    """The slot cannot be read from where it stands."""


def _offset(position: str) -> int:
    high, low = position.split("/")
    return int(high, 16) << 32 | int(low, 16)


def _position(offset: int) -> str:
    return f"{offset >> 32:X}/{offset % 2**32:X}"
