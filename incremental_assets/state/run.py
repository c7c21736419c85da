"""The run protocol: claim a table, commit its data and watermark together, record a failure, retry."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import reduce
from typing import Any, TypeVar, cast

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

from incremental_assets.core.errors import DatabaseError, LockError, MissingObject, TransientError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import Result
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.core.types import TEXT
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.state import migrations
from incremental_assets.state.claim import Claim
from incremental_assets.state.last_run import LastRun
from incremental_assets.state.model import Details, State
from incremental_assets.state.session import Session
from incremental_assets.state.store import Store
from incremental_assets.state.tables import COUNTS

R = TypeVar("R", bound=Result)
Window = tuple[datetime | None, datetime | None]

RETRY_DELAYS = (0.2, 1.0, 3.0, 10.0, 20.0)  # seconds
TICK = timedelta(microseconds=1)
_ERROR_LENGTH = 1000  # characters that surely fit Oracle's 4,000 bytes
_OWN_LOCK_SECONDS = 10  # after a lost connection, the server may need this long to free the lock that we held


class Run:
    """One run on one table, over all its attempts.

    A dry run is the same run, except that it claims nothing, and that what it is given to write is only noted.
    `may_reconnect` is false while the session's work tables hold an earlier dry run's rows.
    """

    table: Table

    def __init__(self, session: Session, key: TableKey, options: Options, may_reconnect: bool = True) -> None:
        self.session, self.key, self.options, self.log = session, key, options, session.log
        self.batch_id = _batch_id()
        self.state = State(str(key), read_at=datetime.now(UTC))  # as last committed, once it is read
        self.committed: list[Result] = []  # more than one where a load is cut into chunks
        self._owner, self._may_reconnect = f"{session.owner} batch {self.batch_id}", may_reconnect
        self._began = self._clock_read = time.monotonic()
        self._claimed = self._finished = False
        self._in_doubt: tuple[Result, State] | None = None  # recorded, and COMMIT has not answered
        # It does not do an ordinary run's work, so its success says nothing of another run's failure.
        self.is_aside = options.mode in ("reconcile", "retention")
        self._first_statement = 0
        self._unwritten: list[str] = []  # by a dry run

    @property
    def db(self) -> Warehouse:
        """The warehouse."""
        return self.session.db

    @property
    def store(self) -> Store:
        """The warehouse's state."""
        return self.session.store

    @property
    def _claim(self) -> Claim:
        return Claim(self.session, self.table, self._owner, str(self.key))

    def perform(self, step: Callable[[], R]) -> R:
        """Run `step` under the table's claim. After a transient error it starts again from the committed state."""

        def reconnect(attempt: RetryCallState) -> None:
            cause = attempt.outcome and attempt.outcome.exception()
            self.log.warning("%s: trying again in %g s, after: %s", self.key, attempt.upcoming_sleep, cause)
            self.session.close()

        retrying = Retrying(
            retry=retry_if_exception_type(TransientError),
            wait=wait_chain(*map(wait_fixed, RETRY_DELAYS)),
            stop=stop_after_attempt(1 + len(RETRY_DELAYS) * self._may_reconnect),
            before_sleep=reconnect,
            reraise=True,
        )
        try:
            return retrying(lambda: self._attempt_with_state(step))
        except BaseException as error:
            if not self.session.end_cancelling():
                self._abandon(error)
                raise
        # Whatever a cancelled statement raised, this is the cause.
        self._abandon(interrupt := KeyboardInterrupt(INTERRUPTED))
        raise interrupt

    def _attempt_with_state(self, step: Callable[[], R]) -> R:
        try:
            return self._attempt(step)
        except MissingObject:
            if self.options.dry_run or not self.store.exists or not (dropped := self.store.restore()):
                raise
        # The tables that they spoke of then notice that their state is missing, and say what to do.
        raise TransientError(
            f"{', '.join(table.label for table in dropped)} had been dropped, and was made again, empty."
        )

    def _attempt(self, step: Callable[[], R]) -> R:
        if self.session.cancelled:
            raise KeyboardInterrupt(INTERRUPTED)
        self.table = self.session.table(self.key)
        identity = self.db.dialect.identity(self.table)
        self.db.label(identity, self.batch_id)
        self._first_statement, self._unwritten = len(self.db.statements), []
        if self.options.dry_run:
            self._read_state()
            return step()
        self.db.economize()
        migrations.make_current(self.session)
        self._claim.take(max(self.session.lock_timeout.total_seconds(), _OWN_LOCK_SECONDS * self._claimed))
        self._claimed = True
        self._read_state()
        db = self.db
        db.clear_leftovers(identity)
        with self._claim.kept_alive(lambda: self._log_progress(db)):
            if self._settle_doubt():
                self._claim.try_update(self._outcome(self.state.last_error))
            else:
                step()
        with suppress(DatabaseError):  # the data is committed, and the lock ends with the connection
            db.drop_work()
            self._claim.unlock()
        db.statements.clear()
        return cast(R, self.committed[-1])

    def _read_state(self) -> None:
        self.state, self._clock_read = self.store.state(self.table), time.monotonic()

    def _log_progress(self, db: Warehouse) -> None:
        doing = "".join(db.statements[-1:]).split(" AS ")[0][:80].split("'")[0]  # up to the first value
        self.log.info("%s: still working after %d s, at %s", self.key, time.monotonic() - self._began, doing)

    # For the step

    def now(self) -> datetime:
        """The warehouse's clock, without a round trip."""
        return self.state.read_at + timedelta(seconds=time.monotonic() - self._clock_read)

    @property
    def loaded(self) -> str:
        """What the log says of the rows that it appends."""
        return "would be loaded" if self.options.dry_run else "loaded"

    def write_time(self) -> datetime:
        """A time for the rows of the next commit, later than any before even if the clock stepped back."""
        last = self.state.last_written_at
        return max(self.now(), last + TICK) if last else self.now()

    def found_work(self) -> None:
        """Say so before costly work that writes nothing, which a `QuietRun` then spares itself."""

    def start_over(self) -> None:
        """Prepare to create the table: forget all progress, which is that of a table that someone dropped."""
        blank: dict[str, Any] = {"watermark": None, "row_count": 0, "details": None}
        if self.state.watermark and not self.options.dry_run:
            self.log.warning("%s: %s is gone, so it is loaded from the start", self.key, self.table.label)
        # Before the table exists again: where DDL commits, a kill could leave it empty under its old progress.
        if not self.options.dry_run:
            if self.state.watermark or self.state.details:
                self._claim.update(blank)
            self.db.ensure_schema(self.table)
        self.state = replace(self.state, **blank)

    @contextmanager
    def transaction(self, ddl: Sequence[str] = ()) -> Iterator[None]:
        """The transaction that writes the data. `record` must be its last act."""
        if self.options.dry_run:
            self._unwritten += ddl
            ddl = ()
        elif ddl:
            self._claim.confirm()
        with self.db.transaction(ddl):
            yield
        self._accept()

    def write(self, statements: Iterable[str]) -> list[int]:
        """Run statements that change our tables, and return the rows that each wrote. A dry run only notes them."""
        if self.options.dry_run:
            self._unwritten += statements
            return []
        return [self.db.execute(statement) for statement in statements]

    def record(
        self,
        result: R,
        *,
        row_count: int,
        changed: bool = False,
        written_at: datetime | None = None,
        details: Iterable[Details | None] = (),
        window: Window = (None, None),
        error: str | None = None,
        last: bool = True,
    ) -> R:
        """Write the counts and then the watermark, if the table is still ours. Returns the full result.

        `changed` moves the data version. `error` marks a run that committed only part of its input. `last` is
        false if the run will commit again.
        """
        now, old = self.now(), self.state
        result = replace(
            result,
            table_name=self.table.label,
            batch_id=self.batch_id,
            row_count=max(row_count, 0),
            data_version=result.data_version or (self.batch_id if changed else old.data_version or "empty"),
            lag_seconds=round(max((now - result.watermark).total_seconds(), 0), 3) if result.watermark else 0.0,
            duration_seconds=round(time.monotonic() - self._began, 3),
        )
        if self.options.dry_run:
            return replace(result, dry_run=True, sql=(*self.db.statements[self._first_statement :], *self._unwritten))
        details = [*details, None if self.options.mode in ("reconcile", "retention") else LastRun.of(result)]
        values: dict[str, Any] = {
            "watermark": result.watermark,
            "row_count": result.row_count,
            "batch_id": self.batch_id,
            "data_version": result.data_version,
            "revision": old.revision + 1,
            "last_written_at": written_at or old.last_written_at,
            "details": reduce(lambda stored, part: part.over(stored), filter(None, details), old.details or "{}"),
        }
        if last:
            values |= self._outcome(error or self._standing_error())
        counts = {name: getattr(result, name, None) for name in COUNTS}
        self._store_record(self._logged(result.status, error, window, counts), values)
        self._in_doubt = result, replace(old, **values)
        return result

    def _store_record(self, logged: Mapping[str, Any], values: Mapping[str, Any]) -> None:
        self.db.execute(self.db.dialect.insert_row(self.store.runs, logged))
        self._claim.advance(values, self.state.revision)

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
            f"{self.store.runs} WHERE {d.quote('batch_id')} = {d.literal(self.batch_id)}"
        ):
            self._accept()
        self._in_doubt, self.state = None, read
        return self._finished

    def _standing_error(self) -> str | None:
        """The failure that this run does not mend: the last of another mode, if no ordinary run has ended it."""
        if not (self.is_aside and self.state.last_error):
            return None
        store, q = self.store, self.db.dialect.quote
        ours, finished = store.rows_of(self.table), q("finished_at")
        mended = (
            f"SELECT MAX({finished}) FROM {store.runs} WHERE {ours} AND {q('error')} IS NULL "
            f"AND {q('run_mode')} NOT IN ('reconcile', 'retention', 'backfill')"
        )
        since = f"{ours} AND {finished} > COALESCE(({mended}), {self.db.dialect.literal(datetime(1970, 1, 1))})"
        runs = store.read(store.runs, {"run_mode": TEXT, "error": TEXT}, since, f"ORDER BY {finished}")
        errors = {run["run_mode"]: run["error"] for run in runs}
        return next((error for mode, error in errors.items() if error and mode != self.options.mode), None)

    def _outcome(self, error: str | None) -> dict[str, Any]:
        return {
            "status": "FAILED" if error else "IDLE",
            "last_error": error and error[:_ERROR_LENGTH],
            "last_finished_at": self.now(),
            "owner": None,
            "lease_until": None,
        }

    def _abandon(self, error: BaseException) -> None:
        """Record a failure after the rollback, and give up the connection with its locks."""
        message = str(error) or type(error).__name__
        try:
            if self._claimed and not self._finished:
                if isinstance(error, TransientError):
                    self.session.close()
                with self.db.transaction():
                    logged = self._logged("FAILED", message, (None, None), {})
                    self.db.execute(self.db.dialect.insert_row(self.store.runs, logged))
                    self._claim.try_update(self._outcome(message))
        except (DatabaseError, LockError) as other:
            self.log.warning("%s: could not record the failure: %s", self.key, other)
        finally:
            if self._may_reconnect:
                self.session.close()

    def _logged(self, status: str, error: str | None, window: Window, counts: dict[str, Any]) -> dict[str, Any]:
        """Its row in `runs`."""
        return {
            "batch_id": self.batch_id,
            "table_name": self.db.dialect.identity(self.table),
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


def _batch_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}"
