"""Locks that end with the process: rows that a second session holds FOR UPDATE.

A session's own locks would end with its first commit or DDL.
"""

from collections.abc import Callable

from incremental_assets.core.errors import DatabaseError, TransientError
from incremental_assets.engines.warehouse import Warehouse
from incremental_assets.sql.dialect import Table

TRANSACTION_NAME = "incremental-assets lock"  # by which a window knows not to wait for it
_BUSY = "ORA-00054"


class RowLocks:
    """One session's locks. A login is dear, so a holder that is done serves the next table."""

    def __init__(self, connect: Callable[[], Warehouse]) -> None:
        self._connect = connect
        self._holders: dict[str, Warehouse] = {}
        self._idle: list[Warehouse] = []

    def __contains__(self, name: str) -> bool:
        return name in self._holders

    def acquire(self, name: str, table: Table) -> bool:
        """Lock a name's row in `table`. False if another session has it."""
        if name in self._holders:
            return True
        if not self._idle:
            self._idle.append(self._connect())
        holder = self._idle[-1]
        dialect = holder.dialect
        row = f"SELECT 1 FROM {table} WHERE {dialect.quote('table_name')} = {dialect.string(name)}"

        def lock() -> bool:
            holder.begin()
            holder.execute(f"SET TRANSACTION NAME '{TRANSACTION_NAME}'")
            return bool(holder.rows(f"{row} FOR UPDATE NOWAIT"))

        try:
            while not lock():  # the table's first run
                seed = f"SELECT {dialect.string(name)} FROM dual WHERE NOT EXISTS ({row})"
                holder.ensure([dialect.insert(table, ["table_name"], seed)])
                holder.end("COMMIT")
        except TransientError as error:
            if _BUSY not in str(error):
                raise
            holder.end("ROLLBACK")
            return False
        self._holders[name] = self._idle.pop()
        return True

    def release(self, name: str) -> None:
        """Give up a lock, if it is held."""
        holder = self._holders.pop(name, None)
        if holder is None:
            return
        try:
            holder.end("ROLLBACK")
        except DatabaseError:  # a lost session holds nothing
            holder.close()
        else:
            self._idle.append(holder)

    def close(self) -> None:
        """Give up all locks, and disconnect."""
        for holder in (*self._holders.values(), *self._idle):
            holder.close()
        self._holders = {}
        self._idle = []
