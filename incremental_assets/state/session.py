"""A pipeline's connections, opened when first needed."""

from __future__ import annotations

import getpass
import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple, Self, TypeVar

from incremental_assets.core.errors import DatabaseError, Unreachable
from incremental_assets.core.keys import TableKey
from incremental_assets.core.log import log
from incremental_assets.declaration import Declaration, DuckDB
from incremental_assets.engines import WAREHOUSES, Reader, Warehouse, connect, connect_reader
from incremental_assets.sql.dialect import Table
from incremental_assets.state.migrations import open_store
from incremental_assets.state.names import locate
from incremental_assets.state.store import Store, read_version

R = TypeVar("R", bound=Reader)

OUTAGE_SECONDS = 33.0  # without a connection, after which a run gives a database up. One table's retries take longer.


class _Outage(NamedTuple):
    """A database that has refused every connection for some time."""

    since: float  # by the monotonic clock
    final_error: str | None  # once it has been given up


class Session:
    """The warehouse and the source databases, for the length of a `with` block. It serves one run at a time.

    Args:
        declaration: The pipeline.
        caller: What those who wait for the session's locks are told of it.
        lock_timeout: How long it waits for a lock. Default: as declared.
        log: Where its runs report their progress.
        only_reads: Create no database where there is none.
    """

    def __init__(
        self,
        declaration: Declaration,
        caller: str = "",
        lock_timeout: timedelta | None = None,
        log: logging.Logger = log,
        only_reads: bool = False,
    ) -> None:
        self.declaration = declaration
        self.log = log
        self.lock_timeout = declaration.lock_timeout if lock_timeout is None else lock_timeout
        self.owner = f"{_user()}@{socket.gethostname()} pid {os.getpid()} {caller}".strip()
        self.cancelled = False
        self.may_postpone = False  # a table whose source is locked will be run again, so it has not failed
        self.outages: dict[str | None, _Outage] = {}  # of this run, by connection; the warehouse has no name
        self._only_reads = only_reads
        self._parent: Warehouse | None = None
        self._db: Warehouse | None = None
        self._store: Store | None = None
        self._readers: dict[str, Reader] = {}
        self._warehouse_reader: Reader | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def db(self) -> Warehouse:
        """The warehouse."""
        if self._db is None:
            self._db = self._reaching(None, self._connect)
        return self._db

    def _connect(self) -> Warehouse:
        if self._parent:
            return self._parent.sibling()
        settings = self.declaration.warehouse
        opened = resolve_name(WAREHOUSES[settings.type][0]).for_reading if self._only_reads else connect
        return opened(settings, self.declaration.root, lock_timeout=self.lock_timeout, owner=self.owner)

    @property
    def store(self) -> Store:
        """The warehouse's state tables."""
        if self._store is None:
            version = read_version(self.db, self.declaration.schemas.incremental)
            self._store = open_store(self.db, self.declaration, version)
        return self._store

    @store.setter
    def store(self, migrated: Store) -> None:
        self._store = migrated

    def reader(self, connection: str | None) -> Reader:
        """Return one of `connections`, or the warehouse if none is named."""
        if connection is None:
            return self.db
        if connection not in self._readers:
            opening = partial(connect_reader, self.declaration.connections[connection], self.declaration.root)
            self._readers[connection] = self._reaching(connection, opening)
        return self._readers[connection]

    def _reaching(self, connection: str | None, opening: Callable[[], R]) -> R:
        """Connect to a database. Once it has been down for long, the rest of the run fails on it at once."""
        outage = self.outages.get(connection) or _Outage(time.monotonic(), None)
        if outage.final_error:
            raise _given_up(outage.final_error)
        try:
            opened = opening()
        except Unreachable as error:
            self.outages[connection] = outage
            if time.monotonic() - outage.since < OUTAGE_SECONDS:
                raise
            message = f"{connection or 'The warehouse'} cannot be reached. {error}"
            self.outages[connection] = _Outage(outage.since, message)
            raise _given_up(message) from None
        self.outages.pop(connection, None)
        return opened

    def last_statement(self) -> str:
        """Return the statement that is running, or that ran last, after the name of its connection if it has one."""
        connections: dict[str, Reader | None] = {"": self._db, "the warehouse: ": self._warehouse_reader}
        connections |= {f"{name}: ": reader for name, reader in list(self._readers.items())}
        sent = [(each.last_sent_at, name + each.last_statement) for name, each in connections.items() if each]
        return max(sent, default=(0, ""))[1]

    def warehouse_reader(self) -> Reader:
        """Return a second connection to the warehouse, from which rows can stream while the first takes them."""
        if self._warehouse_reader is None:
            settings = self.declaration.warehouse
            if isinstance(settings, DuckDB):  # whose file this session holds
                self._warehouse_reader = self.db.sibling()
            else:
                self._warehouse_reader = connect_reader(settings, self.declaration.root)
        return self._warehouse_reader

    def table(self, key: TableKey) -> Table:
        """Return a declared table, as the warehouse names it."""
        return locate(self.db.dialect, self.declaration, key)

    def sibling(self) -> Session:
        """Return a session for another thread of the same run. This one must stay connected as long as that is."""
        other = Session(self.declaration, lock_timeout=self.lock_timeout, log=self.log)
        other.owner = self.owner
        other.outages = self.outages
        other._parent = self.db
        return other

    def cancel(self) -> None:
        """From another thread, stop the table in hand at its present statement, or else at its next."""
        self.cancelled = True
        connections = list(filter(None, [*self._readers.values(), self._warehouse_reader]))
        db = self._db
        if db:
            db.stopping = True
            connections.insert(0, db)
        for connection in connections:
            connection.cancel()

    def end_cancelling(self) -> bool:
        """Let statements through again, so that the failure can be recorded. Return whether it was cancelled."""
        cancelled = self.cancelled
        self.cancelled = False
        if self._db:
            self._db.stopping = False
        return cancelled

    def close(self) -> None:
        """Disconnect. The next use connects again."""
        with ExitStack() as disconnecting:
            disconnecting.callback(self.rest)
            while self._readers:
                disconnecting.callback(self._readers.popitem()[1].close)

    def rest(self) -> None:
        """Between two runs, leave the warehouse to others, and stay connected to the sources."""
        for reader in self._readers.values():
            reader.statements.clear()
        if self._warehouse_reader:
            self._warehouse_reader.close()
            self._warehouse_reader = None
        db = self._db
        self._db = None
        self._store = None
        if db:
            db.stopping = False
            with closing(db), suppress(DatabaseError):  # a later run clears what outlives the connection
                db.drop_work()


def _given_up(message: str) -> Unreachable:
    error = Unreachable(message)
    error.retry_at_once = False
    return error


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
