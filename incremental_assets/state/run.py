"""The run protocol: claim a table, commit its data and watermark together, record a failure, retry."""

from __future__ import annotations

import json
import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar, cast

from incremental_assets.core.errors import DatabaseError, LockError, TransientError
from incremental_assets.core.options import Options
from incremental_assets.core.results import Result
from incremental_assets.engines import Engine, Table
from incremental_assets.state.session import Session
from incremental_assets.state.store import COUNTS, Bookkeeping, State

R = TypeVar("R", bound=Result)
log = logging.getLogger("incremental_assets")

RETRY_DELAYS = (0.2, 1.0, 3.0, 10.0, 20.0)  # seconds
PROGRESS_SECONDS = 30.0
TICK = timedelta(microseconds=1)
_ERROR_LENGTH = 1000  # characters that surely fit Oracle's 4,000 bytes


class Run:
    """One run on one table, over all its attempts."""

    table: Table

    def __init__(self, session: Session, key: str, options: Options) -> None:
        self.session, self.key, self.options = session, key, options
        self.name = key.split("/")[1]
        self.batch_id = _batch_id()
        self.owner = f"{session.owner} batch {self.batch_id}"
        self.state = State(key, read_at=datetime.now(UTC))  # as last committed, once it is read
        self.committed: list[Result] = []  # more than one where a window is cut into chunks
        self._began = self._clock_read = time.monotonic()
        self._claimed = self._finished = False
        self._in_doubt: tuple[Result, State] | None = None  # recorded, and COMMIT has not answered
        self._first_statement = 0

    @property
    def db(self) -> Engine:
        """The warehouse."""
        return self.session.db

    @property
    def books(self) -> Bookkeeping:
        """The warehouse's bookkeeping."""
        return self.session.books

    def perform(self, step: Callable[[Run], R]) -> R:
        """Run `step` under the table's claim. After a transient error it starts again from the state."""
        delays = iter(RETRY_DELAYS if not self.session.previews else ())  # a preview dies with its connection
        while True:
            try:
                return self._attempt(step)
            except BaseException as error:
                delay = next(delays, None) if isinstance(error, TransientError) else None
                if delay is None:
                    self._abandon(error)
                    raise
                log.warning("%s: trying again in %g s, after: %s", self.key, delay, error)
                self.session.close()
                time.sleep(delay)

    def _attempt(self, step: Callable[[Run], R]) -> R:
        self.table = self.session.table(self.key)
        self.db.label(self.table.label, self.batch_id)
        self._first_statement = len(self.db.statements)
        if self.options.dry_run:
            self._read_state()
            return step(self)
        self.books.create()
        self._claim()
        self.db.clear_leftovers(self.table.label)
        with self._heartbeat():
            if self._settle_doubt():
                self._release(self.state.last_error)
            else:
                self.committed[-1:] = [step(self)]  # a step may complete its result after the commit
        with suppress(DatabaseError):  # the data is committed, and the lock ends with the connection
            self.db.drop_work()
            self.db.unlock(self.table.label)
        self.db.statements.clear()
        return cast(R, self.committed[-1])

    # Claiming

    def _claim(self) -> None:
        # After a lost connection, the server may need a moment to notice that we were the holder.
        wait = max(self.session.lock_timeout.total_seconds(), 10 * self._claimed)
        deadline, pause = time.monotonic() + wait, 0.05
        while not (self.db.try_lock(self.table.label, self.books.locks) and self._mark_running()):
            holder = self.books.state(self.table).owner or "another run"
            if time.monotonic() >= deadline:
                raise LockError(
                    f"{self.table.label} is held by {holder}. Run again when it is done, or raise `lock_timeout`."
                )
            if pause == 0.05:
                log.info("%s: waiting for %s", self.key, holder)
            time.sleep(min(pause, max(deadline - time.monotonic(), 0)))
            pause = min(pause * 2, 5)
        self._claimed = True
        self._read_state()

    def _mark_running(self) -> bool:
        d, books = self.db.dialect, self.books
        free = "1 = 1"  # the lock says so, whoever the row still names
        if self.db.lease:
            free = (
                f"NOT EXISTS (SELECT 1 FROM {books.job_state} WHERE {books.of(self.table)} "
                f"AND {d.quote('owner')} <> {d.literal(self.owner)} AND {d.quote('lease_until')} > {d.clock})"
            )
        values = {"status": "RUNNING", "owner": self.owner}

        def mark() -> bool:
            return books.update(self.table, values, free, last_started_at=d.clock, lease_until=self._lease_end())

        if mark():
            return True
        if not books.states(books.of(self.table)):
            books.seed(self.table)
        return mark()

    def _lease_end(self) -> str:
        d, lease = self.db.dialect, self.db.lease
        return d.add_seconds(d.clock, str(math.ceil(lease.total_seconds()))) if lease else "NULL"

    def _mine(self) -> str:
        return f"{self.db.dialect.quote('owner')} = {self.db.dialect.literal(self.owner)}"

    def _read_state(self) -> None:
        self.state, self._clock_read = self.books.state(self.table), time.monotonic()

    @contextmanager
    def _heartbeat(self) -> Iterator[None]:
        """Say that a long run is alive: in the log, and in its lease where the engine has one."""
        db, done, mine, lease_end = self.db, threading.Event(), self._mine(), self._lease_end()

        def beat() -> None:
            while not done.wait(min(PROGRESS_SECONDS, db.lease.total_seconds() / 4 if db.lease else math.inf)):
                elapsed, doing = time.monotonic() - self._began, "".join(db.statements[-1:]).split(" AS ")[0][:80]
                log.info("%s: still working after %d s, at %s", self.key, elapsed, doing.split("'")[0])
                try:
                    if db.lease:  # our own connection is busy, or inside the transaction
                        with closing(db.another()) as other:
                            books = Bookkeeping(other, self.session.declaration.schemas.incremental)
                            books.update(self.table, {}, mine, lease_until=lease_end)
                except DatabaseError as error:
                    log.warning("%s: could not renew the lease: %s", self.key, error)

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()

    # For the step

    def now(self) -> datetime:
        """The warehouse's clock, without a round trip."""
        return self.state.read_at + timedelta(seconds=time.monotonic() - self._clock_read)

    def stamp(self) -> datetime:
        """A time for the rows of the next commit, later than any before even if the clock stepped back."""
        last = self.state.last_written_at
        return max(self.now(), last + TICK) if last else self.now()

    def start_over(self) -> None:
        """Forget the progress of a table that someone dropped, before it is made again."""
        blank: dict[str, Any] = {"watermark": None, "row_count": 0}
        if (self.state.watermark or self.state.details) and not self.options.dry_run:
            log.warning("%s: %s is gone, so it is loaded from the start", self.key, self.table.label)
            self.db.execute(f"DELETE FROM {self.books.loaded_files} WHERE {self.books.of(self.table)}")
            self.books.update(self.table, blank | {"details": None}, self._mine())
        self.state = replace(self.state, details={}, **blank)

    @contextmanager
    def transaction(self, ddl: Sequence[str] = ()) -> Iterator[None]:
        """The transaction that writes the data. `record` must be its last act. A dry run skips `ddl`."""
        if ddl and self.db.lease and not self.options.dry_run:
            self._update_if_mine({}, lease_until=self._lease_end())  # no rollback will undo the DDL
        with self.db.transaction(() if self.options.dry_run else ddl):
            yield
        self._accept()

    def _update_if_mine(self, values: dict[str, Any], **sql: str) -> None:
        if not self.books.update(self.table, values, self._mine(), **sql):
            raise LockError(
                f"Another run took {self.table.label} over, because this one seemed dead. This one wrote nothing "
                "more. If that happens to healthy runs, lengthen the warehouse's `lease`."
            )

    def record(
        self,
        result: R,
        *,
        added_rows: int = 0,
        changed: bool = False,
        written_at: datetime | None = None,
        details: dict[str, Any] | None = None,
        window: tuple[datetime | None, datetime | None] = (None, None),
        error: str | None = None,
        last: bool = True,
    ) -> R:
        """Write the counts and then the watermark, if the table is still ours. Returns the full result.

        `changed` moves the data version. `error` marks a run that committed only part of its input.
        """
        now, old = self.now(), self.state
        result = replace(
            result,
            table_name=self.table.label,
            batch_id=self.batch_id,
            row_count=result.row_count or max(old.row_count + added_rows, 0),
            data_version=result.data_version or (self.batch_id if changed else old.data_version or "empty"),
            lag_seconds=round(max((now - result.watermark).total_seconds(), 0), 3) if result.watermark else 0.0,
            duration_seconds=round(time.monotonic() - self._began, 3),
        )
        if self.options.dry_run:
            return replace(result, dry_run=True, sql=(*self.db.statements[self._first_statement :], *result.sql))
        values: dict[str, Any] = {
            "watermark": result.watermark,
            "row_count": result.row_count,
            "batch_id": self.batch_id,
            "data_version": result.data_version,
            "revision": old.revision + 1,
            "last_written_at": written_at or old.last_written_at,
            "details": old.details | (details or {}),
        }
        if last:
            values |= self._outcome(error)
        self._log_run(result.status, error, window, {name: getattr(result, name, None) for name in COUNTS})
        self._update_if_mine(values | {"details": json.dumps(values["details"])})
        self._in_doubt = result, replace(old, **values)
        return result

    # Ending

    def _accept(self) -> None:
        """Take the recorded result as committed."""
        if self._in_doubt:
            (result, self.state), self._in_doubt = self._in_doubt, None
            self.committed.append(result)
            self.batch_id, self._finished = _batch_id(), self.state.owner is None

    def _settle_doubt(self) -> bool:
        """Find out whether a COMMIT whose answer was lost went through. True if it ended the run."""
        d, read = self.db.dialect, self.state
        if self._in_doubt and self.db.count(
            f"{self.books.runs} WHERE {d.quote('batch_id')} = {d.literal(self.batch_id)}"
        ):
            self._accept()
        self._in_doubt, self.state = None, read
        return self._finished

    def _outcome(self, error: str | None) -> dict[str, Any]:
        return {
            "status": "FAILED" if error else "IDLE",
            "last_error": error and error[:_ERROR_LENGTH],
            "last_finished_at": self.now(),
            "owner": None,
            "lease_until": None,
        }

    def _release(self, error: str | None) -> None:
        self.books.update(self.table, self._outcome(error), self._mine())

    def _abandon(self, error: BaseException) -> None:
        """Record a failure after the rollback, and give up the connection with its locks."""
        message = str(error) or type(error).__name__
        try:
            if self._claimed and not self._finished:
                if isinstance(error, TransientError):
                    self.session.close()
                with self.db.transaction():
                    self._log_run("FAILED", message, (None, None), {})
                    self._release(message)
        except (DatabaseError, LockError) as other:
            log.warning("%s: could not record the failure: %s", self.key, other)
        finally:
            if not (self.options.dry_run and self.session.previews):
                self.session.close()

    def _log_run(
        self, status: str, error: str | None, window: tuple[datetime | None, datetime | None], counts: dict[str, Any]
    ) -> None:
        row = {
            "batch_id": self.batch_id,
            "table_name": self.table.label,
            "run_mode": self.options.mode,
            "status": status,
            "started_at": self.state.read_at,
            "finished_at": self.now(),
            "window_from": window[0],
            "window_to": window[1],
            **counts,
            "error": error and error[:_ERROR_LENGTH],
            "owner": self.session.owner,
        }
        self.db.execute(self.db.dialect.insert_row(self.books.runs, row))


def _batch_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}"
