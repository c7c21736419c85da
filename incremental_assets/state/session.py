"""A pipeline's connections, opened when first needed."""

from __future__ import annotations

import getpass
import os
import socket
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from incremental_assets.core.errors import DatabaseError
from incremental_assets.declaration import Declaration
from incremental_assets.engines import Engine, Table, connect
from incremental_assets.state.store import Bookkeeping

if TYPE_CHECKING:
    from incremental_assets.bronze.table import Preview


class Session:
    """The warehouse and the source databases, for the length of a `with` block."""

    def __init__(self, declaration: Declaration, caller: str = "", lock_timeout: timedelta | None = None) -> None:
        self.declaration = declaration
        self.lock_timeout = declaration.lock_timeout if lock_timeout is None else lock_timeout
        self.owner = f"{_user()}@{socket.gethostname()} pid {os.getpid()} {caller}".strip()
        self.previews: dict[Table, Preview] = {}  # what a dry run would have added to each Bronze
        self._engines: dict[str | None, Engine] = {}
        self._books: Bookkeeping | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def db(self) -> Engine:
        """The warehouse."""
        return self.source(None)

    def source(self, connection: str | None) -> Engine:
        """One of `connections`, read-only, or else the warehouse."""
        if connection not in self._engines:
            settings = self.declaration.connections[connection] if connection else self.declaration.warehouse
            self._engines[connection] = connect(settings, self.declaration.root, self.lock_timeout, self.owner)
            if connection:
                self._engines[connection].read_only()
        return self._engines[connection]

    @property
    def books(self) -> Bookkeeping:
        """The warehouse's bookkeeping."""
        self._books = self._books or Bookkeeping(self.db, self.declaration.schemas.incremental)
        return self._books

    def table(self, key: str) -> Table:
        """The table of a key such as silver/orders."""
        layer, name = key.split("/")
        declared = getattr(self.declaration, layer)[name]
        named = declared.external.table if getattr(declared, "external", None) else declared.target_table
        d = self.db.dialect
        return d.parse_table(named) if named else d.table(getattr(self.declaration.schemas, layer), name)

    def close(self) -> None:
        """Disconnect. The next use connects again."""
        self._books = None
        self.previews.clear()
        while self._engines:
            _, engine = self._engines.popitem()
            try:
                with suppress(DatabaseError):  # a later run clears what outlives the connection
                    engine.drop_work()
            finally:
                engine.close()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
