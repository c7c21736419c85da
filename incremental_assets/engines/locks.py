"""The ways in which an engine shows that the run which holds a table is alive."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from incremental_assets.sql.dialect import Table


class Locks(Protocol):
    """Named locks that outlast commits, and end with the process that took them."""

    def acquire(self, name: str, table: Table) -> bool:
        """Take a lock. False if another session has it. `table` has one uniquely indexed column, `table_name`."""

    def release(self, name: str) -> None:
        """Give up a lock."""


class WholeDatabase:
    """The locks of an engine that admits one session at a time, which therefore holds them all."""

    def acquire(self, name: str, table: Table) -> bool:
        return True

    def release(self, name: str) -> None:
        pass


@dataclass(frozen=True)
class Leases:
    """The choice of an engine without `Locks`. A run then holds its table for `duration`, and keeps renewing that."""

    duration: timedelta
