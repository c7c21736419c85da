"""A claim: one owner's hold on a table, which others can see, and which ends if the owner dies."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress

from tenacity import RetryCallState, Retrying, retry_if_result, stop_after_delay, wait_exponential

from incremental_assets.core.errors import DatabaseError, Held, LockError, TransientError
from incremental_assets.sql.dialect import Table
from incremental_assets.state.locks import Lock, lock_on
from incremental_assets.state.model import State
from incremental_assets.state.session import Session
from incremental_assets.state.store import Store

HEARTBEAT_SECONDS = 30.0


class Claim:
    """Holds a table's lock, and names `owner` in its state. `title` is the table's name in the log."""

    def __init__(self, session: Session, table: Table, owner: str, title: str) -> None:
        self._session = session
        self._table = table
        self._owner = owner
        self._title = title

    @property
    def _lock(self) -> Lock:
        return lock_on(self._session.store, self._table)  # anew each time, since a retry has a new connection

    def take(self, patience: float) -> None:
        """Take the lock and commit RUNNING, waiting for up to `patience` seconds."""
        backoff = wait_exponential(0.05, max=5)

        def holder() -> str:
            return self._session.store.state(self._table).owner or "another run"

        def pause(attempt: RetryCallState) -> float:
            return min(backoff(attempt), max(patience - (attempt.seconds_since_start or 0), 0))

        def announce(attempt: RetryCallState) -> None:
            if attempt.attempt_number == 1:
                self._session.log.info("%s: waiting for %s", self._title, holder())

        def give_up(_: RetryCallState) -> None:
            raise Held(self._table.label, holder())

        Retrying(
            retry=retry_if_result(lambda taken: not taken),
            wait=pause,
            stop=stop_after_delay(patience),
            before_sleep=announce,
            retry_error_callback=give_up,
        )(lambda: self._lock.acquire() and self._mark_running())

    def _mark_running(self) -> bool:
        store = self._session.store
        table = self._table
        lock = self._lock
        values = {"status": "RUNNING", "owner": self._owner}
        times = {"last_started_at": store.db.dialect.clock, "lease_until": lock.expiry()}
        if store.update(table, values, lock.free_for(self._owner), **times):
            return True
        if not store.states(store.rows_of(table)):
            store.seed(table)
        return store.update(table, values, lock.free_for(self._owner), **times)

    def try_update(self, values: Mapping[str, object], **sql: str) -> bool:
        """Set values, and `sql` expressions, in the table's state. Return False if the claim has been lost."""
        return self._session.store.update(self._table, values, self._is_ours(), **sql)

    def update(self, values: Mapping[str, object], **sql: str) -> None:
        """Set values in the table's state, or raise if the claim has been lost."""
        if not self.try_update(values, **sql):
            raise LockError(
                f"Another run took {self._table.label} over, because this one seemed dead. This one wrote nothing "
                "more. If that happens to healthy runs, lengthen the warehouse's `lease`."
            )

    def advance(self, values: Mapping[str, object], revision: int) -> None:
        """Set values as `update` does, for a commit that builds on the state that was read at `revision`."""
        latest = self._lock.no_commit_after(revision)
        if not latest:
            self.update(values)
        elif not self._session.store.update(self._table, values, f"{self._is_ours()} AND {latest}"):
            self.update({})  # which raises if the claim is what was lost
            raise TransientError(f"The state of {self._table.label} was read before its last commit could be seen.")

    def confirm(self) -> None:
        """Make sure of the claim, before a step that no rollback will undo."""
        if self._lock.renew_every:
            self.update({}, lease_until=self._lock.expiry())

    def unlock(self) -> None:
        """Give up the lock."""
        self._lock.release()

    def delete_row(self) -> None:
        """Remove the claim's row, where it is on something that has no state of its own."""
        store = self._session.store
        store.db.execute(f"DELETE FROM {store.job_state} WHERE {store.rows_of(self._table)} AND {self._is_ours()}")

    @contextmanager
    def in_passing(self) -> Iterator[tuple[Claim, State]]:
        """Hold a table for another table's run, or for a check, and leave its state saying how its last run ended."""
        store = self._session.store
        started = store.state(self._table).last_started_at
        self.take(self._session.lock_timeout.total_seconds())
        state = store.state(self._table)
        try:
            with self.kept_alive():
                yield self, state
        finally:
            with suppress(DatabaseError):  # a lock ends with its connection, and a lease runs out
                status = "FAILED" if state.last_error else "IDLE"
                self.try_update({"status": status, "owner": None, "lease_until": None, "last_started_at": started})
                self.unlock()

    @contextmanager
    def kept_alive(self, on_beat: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Renew a lease for as long as the block takes, and call `on_beat` now and then."""
        store = self._session.store
        lock = self._lock
        ours = self._is_ours()
        expiry = lock.expiry()
        done = threading.Event()

        def beat() -> None:
            while not done.wait(min(HEARTBEAT_SECONDS, lock.renew_every or math.inf)):
                on_beat()
                try:
                    if lock.renew_every:  # our own connection is busy, or inside the transaction
                        with closing(store.db.another()) as other:
                            Store(other, store.schema).update(self._table, {}, ours, lease_until=expiry)
                except DatabaseError as error:
                    self._session.log.warning("%s: could not renew the lease: %s", self._title, error)

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _is_ours(self) -> str:
        dialect = self._session.db.dialect
        return f"{dialect.quote('owner')} = {dialect.literal(self._owner)}"
