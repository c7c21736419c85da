"""A pipeline's connections, opened when first needed."""

from __future__ import annotations

import getpass
import logging
import os
import socket
from contextlib import ExitStack, suppress
from datetime import timedelta
from pkgutil import resolve_name
from typing import Self

from incremental_assets.core.errors import DatabaseError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.log import log
from incremental_assets.declaration import Declaration
from incremental_assets.engines import WAREHOUSES, Reader, Warehouse, connect, connect_reader
from incremental_assets.sql.dialect import Dialect, Table
from incremental_assets.state.store import Store


class Session:
    """The warehouse and the source databases, for the length of a `with` block. It serves one table at a time.

    Those who wait for its locks are told of `caller`. Its runs report their progress to `log`. One that
    `only_reads` creates no database where there is none.
    """

    def __init__(
        self,
        declaration: Declaration,
        caller: str = "",
        lock_timeout: timedelta | None = None,
        log: logging.Logger = log,
        only_reads: bool = False,
    ) -> None:
        self.declaration, self.log, self._only_reads = declaration, log, only_reads
        self.cancelled = False
        self._parent: Warehouse | None = None
        self.lock_timeout = declaration.lock_timeout if lock_timeout is None else lock_timeout
        self.owner = f"{_user()}@{socket.gethostname()} pid {os.getpid()} {caller}".strip()
        self._db: Warehouse | None = None
        self._store: Store | None = None
        self._readers: dict[str, Reader] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def db(self) -> Warehouse:
        """The warehouse."""
        self._db = self._db or self._connect()
        return self._db

    def _connect(self) -> Warehouse:
        if self._parent:
            return self._parent.sibling()
        settings = self.declaration.warehouse
        opened = resolve_name(WAREHOUSES[settings.type][0]).for_reading if self._only_reads else connect
        return opened(settings, self.declaration.root, self.lock_timeout, self.owner)

    def sibling(self) -> Session:
        """A session for another thread of the same run. This one must stay connected for as long as that is."""
        other = Session(self.declaration, "", self.lock_timeout, self.log)
        other.owner, other._parent = self.owner, self.db
        return other

    def cancel(self) -> None:
        """From another thread, stop the table in hand at its present statement, or else at its next."""
        self.cancelled, db = True, self._db
        if db:
            db.stopping = True
        for connection in filter(None, (db, *self._readers.values())):
            connection.cancel()

    def end_cancelling(self) -> bool:
        """Let statements through again, so that the failure can be recorded. Returns whether it was cancelled."""
        cancelled, self.cancelled = self.cancelled, False
        if self._db:
            self._db.stopping = False
        return cancelled

    @property
    def store(self) -> Store:
        """The warehouse's state."""
        self._store = self._store or Store(self.db, self.declaration.schemas.incremental)
        return self._store

    def reader(self, connection: str | None) -> Reader:
        """One of `connections`, or else the warehouse."""
        if connection is None:
            return self.db
        if connection not in self._readers:
            self._readers[connection] = connect_reader(self.declaration.connections[connection], self.declaration.root)
        return self._readers[connection]

    def table(self, key: TableKey) -> Table:
        """A declared table, as the warehouse names it."""
        return locate(self.db.dialect, self.declaration, key)

    def close(self) -> None:
        """Disconnect. The next use connects again."""
        db, readers = self._db, self._readers
        self._db, self._store, self._readers = None, None, {}
        with ExitStack() as closing:
            for connection in filter(None, (db, *readers.values())):
                closing.callback(connection.close)
            if db:
                db.stopping = False
                with suppress(DatabaseError):  # a later run clears what outlives the connection
                    db.drop_work()


def locate(d: Dialect, declaration: Declaration, key: TableKey) -> Table:
    """A declared table's name in a dialect."""
    named = getattr(declaration, key.layer)[key.name].named_table()
    return d.parse_table(named) if named else d.table(getattr(declaration.schemas, key.layer), key.name)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
