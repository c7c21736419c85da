"""A table's lock: the engine's own where it has one that ends with the process, and else a lease in `job_state`."""

import math
from abc import ABC, abstractmethod
from datetime import UTC, datetime

from incremental_assets.engines.locks import Leases, Locks
from incremental_assets.sql.dialect import Table
from incremental_assets.state.model import State
from incremental_assets.state.store import Store


class Lock(ABC):
    """Keeps two runs off one table. It is taken in two steps: `acquire`, and an UPDATE under `free_for`."""

    renew_every: float | None = None  # seconds

    @abstractmethod
    def acquire(self) -> bool:
        """Take the engine's part of the lock. Return False if another session has that."""

    @abstractmethod
    def release(self) -> None:
        """Give up the engine's part of the lock."""

    @abstractmethod
    def free_for(self, owner: str) -> str:
        """Return the condition under which `owner` may put its name in the table's state."""

    def no_commit_after(self, revision: int) -> str | None:
        """Return the condition that a run read the latest state, or None where taking the lock ensures that."""
        return None

    @abstractmethod
    def expiry(self) -> str:
        """Return the SQL for `lease_until`."""

    @abstractmethod
    def is_held(self, state: State) -> bool:
        """Whether the run that a RUNNING state names is alive. A killed one leaves that state, but not its lock."""


def lock_on(store: Store, table: Table) -> Lock:
    """Return the lock of a table."""
    locks = store.db.locks
    return _Lease(store, table, locks) if isinstance(locks, Leases) else _EngineLock(store, table, locks)


class _EngineLock(Lock):
    def __init__(self, store: Store, table: Table, locks: Locks) -> None:
        self._locks = locks
        self._name = store.db.dialect.identity(table)
        self._rows = store.locks

    def acquire(self) -> bool:
        return self._locks.acquire(self._name, self._rows)

    def release(self) -> None:
        self._locks.release(self._name)

    def free_for(self, owner: str) -> str:
        return "1 = 1"  # we have the lock, so whoever the row still names is dead

    def expiry(self) -> str:
        return "NULL"

    def is_held(self, state: State) -> bool:
        free = self.acquire()
        if free:
            self.release()
        return not free


class _Lease(Lock):
    def __init__(self, store: Store, table: Table, leases: Leases) -> None:
        self._store = store
        self._table = table
        self._seconds = leases.duration.total_seconds()
        self.renew_every = self._seconds / 4

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass

    def free_for(self, owner: str) -> str:
        store = self._store
        dialect = store.db.dialect
        return (
            f"NOT EXISTS (SELECT 1 FROM {store.job_state} WHERE {store.rows_of(self._table)} "
            f"AND {dialect.quote('owner')} <> {dialect.literal(owner)} "
            f"AND {dialect.quote('lease_until')} > {dialect.clock})"
        )

    def no_commit_after(self, revision: int) -> str:
        # A Snowflake session need not see at once what another has committed.
        store = self._store
        later = f"{store.db.dialect.quote('revision')} > {revision}"
        return f"NOT EXISTS (SELECT 1 FROM {store.job_state} WHERE {store.rows_of(self._table)} AND {later})"

    def expiry(self) -> str:
        dialect = self._store.db.dialect
        return dialect.add_seconds(dialect.clock, str(math.ceil(self._seconds)))

    def is_held(self, state: State) -> bool:
        return state.lease_until is not None and state.lease_until > datetime.now(UTC)
