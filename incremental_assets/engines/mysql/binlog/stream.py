"""A connection on which the server sends its binlog, and the transactions that arrive on it.

mysql-replication negotiates the stream. The events are taken from the connection itself, since the library's loop
logs in again by itself when a connection is lost, and stops at any field of a statement that it does not know.
"""

from __future__ import annotations

import secrets
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import UUID

import pymysql
from pymysqlreplication import BinLogStreamReader

from incremental_assets.core.errors import TransientError
from incremental_assets.engines.mysql.binlog.statements import Kind, Statement
from incremental_assets.engines.reader import Reader

FIRST_OFFSET = 4  # of an event in a file

# The types of events. Those of rows are in rows.py.
TABLE_MAP = 19
LOAD_DATA = 18
XA_PREPARE = 38
COMPRESSED_TRANSACTION = 40
_QUERY = 2
_ROTATE = 4
_FORMAT = 15
_XID = 16
_INCIDENT = 26
_ANONYMOUS_GTID = 34
_MYSQL_GTID = 33
_TAGGED_GTID = 42
_MARIADB_GTID = 162
_COMPRESSED_QUERY = 165
_HEARTBEATS = (27, 41)

_HEADER = struct.Struct("<xIBIIIH")  # the time, type, server, size, next offset and flags
_USES_TEMPORARY_TABLE = 4  # among those flags
_STANDS_ALONE = 1  # among the flags of MariaDB's GTID
_PREPARES_XA = 64
_HAS_COMMIT_ID = 2
_HAS_ORIGINAL_TIME = 1 << 55

_HEARTBEAT_SECONDS = 1  # by sending one, the server finds out that we have gone
_PATIENCE_SECONDS = 60  # for an event that is known to be in the log
_WRITE_TIMEOUT = 3600  # seconds that the server waits while the warehouse works
_ENDINGS = (Kind.COMMIT, Kind.ROLLBACK, Kind.XA_COMMIT, Kind.XA_ROLLBACK)


class Event(NamedTuple):
    """An event of the log, without its checksum."""

    type: int
    body: bytes
    seconds: int  # since 1970
    server_id: int
    flags: int


class Transaction(NamedTuple):
    """The start of a transaction, or of a statement that is one."""

    origin: str  # with `number`, its GTID
    number: int
    commit_time: int  # in microseconds since 1970
    is_open: bool = False  # it goes on after its first statement, even if that is no BEGIN
    prepared_xid: str | None = None  # on MariaDB, if this is only the first phase of an XA transaction


class Stream:
    """The events from some offset of a file on. At the log's end it stops, unless it `waits` as a replica does."""

    def __init__(self, reader: Reader, log_in: Callable[..., Any], *, file: str, offset: int, waits: bool) -> None:
        self.waits = waits
        self.file = file
        self.offset = offset  # after the last event that was taken
        self.begun = 0  # when `file` was
        self.has_gap = False  # it has passed changes that the log lacks, or that have no GTID
        self._reader = reader
        self._log_in = log_in
        self._connections: list[Any] = []
        self._checksum_bytes = 0
        try:
            with reader.translated():
                self._negotiate()
            while not self.begun:
                self.event()
        except BaseException:
            self.close()
            raise

    def _negotiate(self) -> None:
        library = BinLogStreamReader(
            connection_settings={},  # so it never has the password
            pymysql_wrapper=self._connect,
            server_id=2**31 + secrets.randbelow(2**31),  # the server drops an earlier reader that has the same
            log_file=self.file,
            log_pos=self.offset,
            resume_stream=True,
            blocking=self.waits,
            slave_heartbeat=_HEARTBEAT_SECONDS,
            enable_logging=False,
        )
        library.fetchone()  # the server first repeats the file's name
        self._connections.pop().close()  # the library's second one, for its questions

    def _connect(self, cursorclass: type = pymysql.cursors.Cursor, **_: object) -> Any:
        if len(self._connections) == 2:
            raise TransientError("mysql: the connection for the binlog was lost.")
        connection = self._log_in(cursorclass=cursorclass, read_timeout=_PATIENCE_SECONDS)
        self._connections.append(connection)
        # The variable says that we know of checksums, which older files may have even if they are off now.
        connection.query(f"SET net_write_timeout = {_WRITE_TIMEOUT}, @master_binlog_checksum = @@binlog_checksum")
        return connection

    def close(self) -> None:
        """Disconnect. Never raises."""
        while self._connections:
            with suppress(pymysql.Error):  # closed already
                self._connections.pop().close()

    def event(self) -> Event:
        """Return the next event, which must be known to exist."""
        deadline = None
        while True:
            packet = self._packet()
            seconds, event_type, server_id, _, next_offset, flags = _HEADER.unpack_from(packet)
            if event_type not in _HEARTBEATS:
                break
            deadline = deadline or time.monotonic() + _PATIENCE_SECONDS
            if time.monotonic() > deadline:
                raise TransientError("mysql: the binlog ends before a transaction that the server has reported.")
        if event_type == _ROTATE:
            self._rotate(packet)
        else:
            self.offset = max(self.offset, next_offset)  # it is 0 in an event that is sent out of turn
        if event_type == _FORMAT:
            self.begun = seconds
            self._checksum_bytes = 4 if packet[-5] else 0
        body = packet[_HEADER.size : len(packet) - self._checksum_bytes]
        return Event(event_type, body, seconds, server_id, flags)

    def _packet(self) -> bytes:
        try:
            packet: bytes = self._connections[0]._read_packet().get_all_data()
        except pymysql.Error:
            with self._reader.translated():  # which is too slow to enter for each event
                raise
        if packet[0]:  # as when the server shuts down
            raise TransientError("mysql: the server stopped sending its binlog.")
        return packet

    def _rotate(self, packet: bytes) -> None:
        # It may come before the event that says whether there are checksums.
        has_checksum = zlib.crc32(packet[1:-4]) == int.from_bytes(packet[-4:], "little")
        body = packet[_HEADER.size : -4 if has_checksum else None]
        self.offset = int.from_bytes(body[:8], "little")
        self.file = body[8:].decode()

    def next_transaction(self) -> Transaction:
        """Pass on to the start of the next transaction, which must be known to exist."""
        while True:
            event = self.event()
            if transaction := started_by(event):
                return transaction
            if event.type in (_INCIDENT, _ANONYMOUS_GTID):
                self.has_gap = True

    def contents(self, transaction: Transaction) -> Iterator[Event | Statement]:
        """Yield the rest of the transaction that has just started."""
        is_open = transaction.is_open
        while True:
            event = self.event()
            if event.type == _XID:
                return
            if event.type in (_INCIDENT, _FORMAT):  # the second, if a crash cut the file short
                self.has_gap = True
                return
            if event.type in (_QUERY, _COMPRESSED_QUERY):
                statement = _statement(event)
                yield statement
                is_open = is_open or statement.opens_transaction
                if not is_open or statement.kind in _ENDINGS:
                    return
            else:
                yield event
                if event.type in (XA_PREPARE, COMPRESSED_TRANSACTION):
                    return


def inflated(compressed: bytes) -> bytes:
    """Return a part of an event that MariaDB has compressed."""
    return zlib.decompress(compressed[1 + (compressed[0] & 7) :])  # after its length


def _statement(event: Event) -> Statement:
    schema_length, settings_length = struct.unpack_from("<8xB2xH", event.body)
    start = 13 + settings_length
    schema = event.body[start : start + schema_length].decode()
    sql = event.body[start + schema_length + 1 :]
    if event.type == _COMPRESSED_QUERY:
        sql = inflated(sql)
    return Statement(sql, schema, uses_temporary_table=bool(event.flags & _USES_TEMPORARY_TABLE))


def started_by(event: Event) -> Transaction | None:
    """Return the transaction that an event starts, if it is a GTID."""
    if event.type == _MARIADB_GTID:
        return _mariadb_transaction(event)
    if event.type == _MYSQL_GTID:
        return _mysql_transaction(event.body)
    if event.type == _TAGGED_GTID:
        return _tagged_transaction(event.body)
    return None


def _mariadb_transaction(event: Event) -> Transaction:
    number, domain, flags = struct.unpack_from("<QIB", event.body)
    xid = None
    if flags & _PREPARES_XA:
        rest = event.body[21 if flags & _HAS_COMMIT_ID else 13 :]
        format_id, global_length, branch_length = struct.unpack_from("<iBB", rest)
        both = rest[6 : 6 + global_length + branch_length]
        xid = f"X'{both[:global_length].hex()}',X'{both[global_length:].hex()}',{format_id}"
    return Transaction(
        origin=f"{domain}-{event.server_id}",
        number=number,
        commit_time=event.seconds * 1_000_000,
        is_open=not flags & _STANDS_ALONE,
        prepared_xid=xid,
    )


def _mysql_transaction(body: bytes) -> Transaction:
    server, number = struct.unpack_from("<x16sQ", body)
    commit_time = int.from_bytes(body[42:49], "little") & ~_HAS_ORIGINAL_TIME
    return Transaction(str(UUID(bytes=server)), number, commit_time)


def _tagged_transaction(body: bytes) -> Transaction:
    """Read a GTID with a tag, as of MySQL 8.3. Each field follows its id, and each number takes 1 to 9 bytes."""
    offset = 0

    def numbers(count: int) -> list[int]:
        nonlocal offset
        found = []
        for _ in range(count):
            size = (body[offset] ^ (body[offset] + 1)).bit_length()  # one more than the ones at its low end
            found.append(int.from_bytes(body[offset : offset + size], "little") >> min(size, 8))
            offset += size
        return found

    numbers(5)  # the header, and the flags
    _, *server = numbers(17)
    _, signed_number, _, tag_length = numbers(4)
    tag = body[offset : offset + tag_length].decode()
    offset += tag_length
    *_, commit_time = numbers(6)  # after two numbers for parallel replicas
    return Transaction(f"{UUID(bytes=bytes(server))}:{tag}".rstrip(":"), signed_number >> 1, commit_time)
