"""One run on one table: what it has read of the state, what it writes, and the record that it leaves.

`protocol` takes one run or several through their claims, their transactions and their retries.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

from incremental_assets.core.errors import ConfirmationNeeded, RuleFailed, Unreachable
from incremental_assets.core.keys import TableKey
from incremental_assets.core.log import Progress
from incremental_assets.core.options import Options
from incremental_assets.core.redaction import message_of
from incremental_assets.core.results import BronzeResult, Result
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.core.types import TEXT
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table
from incremental_assets.state.claim import Claim
from incremental_assets.state.last_run import LastComparison, LastFailure, LastRun
from incremental_assets.state.model import Details, State, lag_seconds, synced_until_of_all
from incremental_assets.state.session import Session
from incremental_assets.state.stops import ReportedStops, Stop
from incremental_assets.state.store import Store
from incremental_assets.state.tables import COUNTS

R = TypeVar("R", bound=Result)
Window = tuple[datetime | None, datetime | None]

TICK = timedelta(microseconds=1)
_ERROR_LENGTH = 1000  # characters that surely fit Oracle's 4,000 bytes
_MAINTENANCE_MODES = ("reconcile", "retention", "erase")  # they neither load nor merge what is new


@dataclass(frozen=True)
class Record(Generic[R]):
    """What one commit says of a table."""

    result: R
    logged: dict[str, Any]  # its row in `runs`
    values: dict[str, Any]  # to set in its row of `job_state`


class Run:
    """One run on one table, over all its attempts.

    A dry run is the same run, except that it claims nothing, and that what it is given to write is only noted.
    `results` is the list to which it adds one for each commit. It has those from before the table was postponed.
    """

    table: Table  # known once `begin` has been called

    def __init__(
        self, session: Session, key: TableKey, options: Options, *, results: list[Result] | None = None
    ) -> None:
        self.session = session
        self.key = key
        self.options = options
        self.log = session.log
        self.batch_id = _new_batch_id()
        self.state = State(str(key), read_at=datetime.now(UTC))  # as last committed, once it is read
        self.source_states: Sequence[State] = ()  # of the Bronze tables that it reads, from before it read them
        self.results = [] if results is None else results
        self.claimed = False
        self.finished = False  # its last commit has gone through
        self.blamed_for: Exception | None = None  # the last error that arose in work for this table alone
        self.failure: Exception | None = None  # for which the runs that it was performed with have left it behind
        self._owner = f"{session.owner} batch {self.batch_id}"
        self._started = time.monotonic()
        self._state_read = self._started
        self._unconfirmed: Record[Any] | None = None  # written, and COMMIT has not answered
        self._first_statement = 0
        self._unwritten: list[str] = []  # what a dry run was given to write
        self._stops_met: list[Stop] = []
        self._stops_previewed: list[str] = []  # the messages of those at which a dry run would have stopped

    @property
    def db(self) -> Warehouse:
        """The warehouse."""
        return self.session.db

    @property
    def store(self) -> Store:
        """The warehouse's state tables."""
        return self.session.store

    @property
    def claim(self) -> Claim:
        """The run's hold on its table."""
        return Claim(self.session, self.table, owner=self._owner, title=str(self.key))

    @property
    def seconds(self) -> float:
        """How long the run has taken so far."""
        return time.monotonic() - self._started

    def now(self) -> datetime:
        """Return the warehouse's clock, without a round trip."""
        return self.state.read_at + timedelta(seconds=time.monotonic() - self._state_read)

    def write_time(self) -> datetime:
        """Return a time for the rows of the next commit, later than any before even if the clock stepped back."""
        last = self.state.last_written_at
        return max(self.now(), last + TICK) if last else self.now()

    def report_progress(self, text: str, *, done: int | None = None, total: int | None = None) -> None:
        """Log how far the run has come, as a line and as a value for a progress bar."""
        self.log.info("%s: %s", self.key, text, extra={"progress": Progress(self.key, done, total)})

    def stop(self, code: str, message: str, *, size: int = 1, may_preview: bool = True) -> None:
        """Stop before something is destroyed, unless the user has confirmed this very stop. A dry run notes it.

        Args:
            code: What the stop is about. A confirmation passes only a stop of the same code.
            message: The cause and the remedies, of which one is `confirm: true`.
            size: How much would be destroyed. A confirmation passes no more than was reported.
            may_preview: False if even a dry run must not go on, since that would expose values.

        Raises:
            ConfirmationNeeded: Unless the run has `confirm`, and an earlier one has reported the stop.
        """
        stop = Stop(code=code, size=size, mode=self.options.mode)
        self._stops_met.append(stop)
        if self.options.confirm and self.state.load(ReportedStops).allow(stop):
            return
        if self.options.confirm:
            message += " This run had `confirm`, but that passes only what an earlier run has reported."
        if not (self.options.dry_run and may_preview):
            raise ConfirmationNeeded(message)
        self._stops_previewed.append(message)

    # Writing

    def start_over(self) -> None:
        """Prepare to create the table: forget all progress, which is that of a table that someone dropped."""
        reported = self.state.load(ReportedStops)  # which this run may yet be asked to confirm
        details = reported.over(None) if reported.stops else None
        blank: dict[str, Any] = {"watermark": None, "synced_until": None, "row_count": 0, "details": details}
        if not self.options.dry_run:
            if self.state.watermark:
                self.log.warning("%s: %s is gone, so it is loaded from the start", self.key, self.table.label)
            # Before the table exists again: where DDL commits, a kill could leave it empty under its old progress.
            if self.state.watermark or self.state.details:
                self.claim.update(blank)
            self.db.ensure_schema(self.table)
        self.state = replace(self.state, **blank)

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
        partial: bool = False,
    ) -> R:
        """Write the counts and then the watermark, if the table is still ours, and return the full result.

        It must follow all of the transaction's other writes.

        Args:
            result: The counts and the watermark.
            row_count: The size of the table after the commit.
            changed: Rows have changed, which moves the data version.
            written_at: The newest time that the commit puts on rows.
            details: What the next run must know.
            window: The range of times that was read.
            error: Why only a part of the input was committed.
            last: False if the run will commit again.
            partial: The run has left an ordinary run's work undone, so its success ends no failure of one.
        """
        is_complete = last and not (error or partial or self.options.mode in _MAINTENANCE_MODES)
        result = self._completed(result, row_count=row_count, changed=changed, is_complete=is_complete)
        if self.options.dry_run:
            statements = (*self.db.statements[self._first_statement :], *self._unwritten)
            result = replace(result, dry_run=True, sql=statements, stops=tuple(dict.fromkeys(self._stops_previewed)))
            self.results.append(result)
            return result
        reported = self.state.load(ReportedStops)
        if last and reported.stops:
            details = [*details, reported.after_finishing(self.options.mode, self._stops_met)]
        values = self._state_values(result, details, written_at)
        if last:
            values |= self._ending(error or self._unresolved_failure(partial=partial))
            result = replace(result, error=values["last_error"])
        logged = self._logged(result.status, error, window=window, result=result)
        self.db.execute(self.db.dialect.insert_row(self.store.runs, logged))
        self.claim.advance(values, self.state.revision)
        self._unconfirmed = Record(result, logged, values)
        return result

    def quiet_record(self, result: R) -> Record[R]:
        """Return the record of a run that has nothing to do, for `state.quiet` to write without a claim."""
        result = self._completed(result, row_count=self.state.row_count, changed=False, is_complete=True)
        values = self._state_values(result, (), None) | self._ending(None)
        return Record(result, self._logged(result.status, None, window=(None, None), result=result), values)

    def _completed(self, result: R, *, row_count: int, changed: bool, is_complete: bool) -> R:
        """Return a result with the fields that are the same for every kind of run."""
        data_version = self.batch_id if changed else self.state.data_version
        if isinstance(result, BronzeResult) and result.differences is None:
            result = replace(result, differences=self.state.load(LastComparison).differences)
        synced_until = self._synced_until(result) if is_complete else self.state.synced_until
        return replace(
            result,
            table_name=self.table.label,
            batch_id=self.batch_id,
            row_count=max(row_count, 0),
            data_version=result.data_version or data_version or "empty",
            synced_until=synced_until,
            lag_seconds=lag_seconds(synced_until, now=self.now()),
            duration_seconds=round(self.seconds, 3),
        )

    def _synced_until(self, result: Result) -> datetime | None:
        """Return up to when the table agrees with its source after a complete run. A result may say earlier."""
        before = self.state.synced_until
        reached: datetime | None
        if isinstance(result, BronzeResult):
            reached = min(result.synced_until or self.state.read_at, self.state.read_at)
            if LastComparison(differences=result.differences or {}).shows_disagreement:
                return before
        elif self.options.mode == "replay_rejects":  # which may leave new rows alone
            return before
        else:
            reached = synced_until_of_all(self.source_states)
        return max(filter(None, [before, reached]), default=None)

    def _state_values(
        self, result: Result, details: Iterable[Details | None], written_at: datetime | None
    ) -> dict[str, Any]:
        stored = self.state.details or "{}"
        for part in details:
            if part is not None:
                stored = part.over(stored)
        if self.options.mode not in _MAINTENANCE_MODES:
            stored = LastRun.of([*self.results, result]).over(stored)
        differences = getattr(result, "differences", {})
        if differences != self.state.load(LastComparison).differences:
            stored = LastComparison(differences=differences).over(stored)
        # After a purge or an erasure, `status` must go on showing the counts of the last load.
        batch_id = self.state.batch_id if self.options.mode in ("retention", "erase") else self.batch_id
        return {
            "watermark": result.watermark,
            "row_count": result.row_count,
            "batch_id": batch_id,
            "data_version": result.data_version,
            "revision": self.state.revision + 1,
            "last_written_at": written_at or self.state.last_written_at,
            "synced_until": result.synced_until,
            "details": stored,
        }

    def _unresolved_failure(self, *, partial: bool) -> str | None:
        """A successful reconcile, purge or backfill must not clear a failed load. Return that failure, if any."""
        if not self.state.last_error or not (partial or self.options.mode in _MAINTENANCE_MODES):
            return None
        store = self.store
        dialect = self.db.dialect
        ours = store.rows_of(self.table)
        finished = dialect.quote("finished_at")
        last_success = (
            f"SELECT MAX({finished}) FROM {store.runs} WHERE {ours} AND {dialect.quote('error')} IS NULL "
            f"AND {dialect.quote('run_mode')} NOT IN ('reconcile', 'retention', 'erase', 'backfill')"
        )
        since = f"{ours} AND {finished} > COALESCE(({last_success}), {dialect.literal(datetime(1970, 1, 1))})"
        runs = store.read(store.runs, {"run_mode": TEXT, "error": TEXT}, since, order=finished)
        last_errors = {run["run_mode"]: run["error"] for run in runs}
        return next((error for mode, error in last_errors.items() if error and mode != self.options.mode), None)

    def _ending(self, error: str | None) -> dict[str, Any]:
        """Return the values of `job_state` that say how the run ended, and give the table up."""
        return {
            "status": "FAILED" if error else "IDLE",
            "last_error": error[:_ERROR_LENGTH] if error else None,
            "last_finished_at": self.now(),
            "owner": None,
            "lease_until": None,
        }

    def _logged(self, status: str, error: str | None, *, window: Window, result: Result | None) -> dict[str, Any]:
        """Return the run's row in `runs`."""
        counts = {name: getattr(result, name, None) for name in COUNTS} if result else {}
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
            "error": error[:_ERROR_LENGTH] if error else None,
            "owner": self.session.owner,
        }

    # The steps of the protocol

    def begin(self) -> None:
        """Start an attempt."""
        self.table = self.session.table(self.key)
        self._first_statement = len(self.db.statements)
        self._unwritten = []
        self._stops_met = []
        self._stops_previewed = []
        if self.options.dry_run:
            self.results.clear()

    def read_state(self) -> None:
        """Read the table's state, with those of its sources."""
        sources = map(self.session.table, self.session.declaration.upstream(self.key))
        state, *source_states = self.store.states_of([self.table, *sources])
        self.start_from(state, source_states, read_at=time.monotonic())

    def start_from(self, state: State, source_states: Sequence[State], *, read_at: float) -> None:
        """Take states that were read when the monotonic clock stood at `read_at`."""
        self.state = state
        self.source_states = source_states
        self._state_read = read_at

    def confirm_commit(self) -> None:
        """Take what was recorded as committed."""
        record = self._unconfirmed
        if record is None:
            return
        self._unconfirmed = None
        self.state = replace(self.state, **record.values)
        self.results.append(record.result)
        self.batch_id = _new_batch_id()
        self.finished = self.state.owner is None

    def resolve_lost_commit(self) -> None:
        """Find out whether a COMMIT whose answer was lost went through. The state must have been read since."""
        if self._unconfirmed is None:
            return
        dialect = self.db.dialect
        read = self.state
        if self.db.count(f"{self.store.runs} WHERE {dialect.quote('batch_id')} = {dialect.literal(self.batch_id)}"):
            self.confirm_commit()
        self._unconfirmed = None
        self.state = read

    def end_again(self) -> None:
        """Give up the table as its last run left it: a retry has found the run finished, or it is postponed."""
        self.claim.try_update(self._ending(self.state.last_error))

    def record_failure(self, error: BaseException) -> None:
        """Write that the run failed. It needs a transaction of its own."""
        message = message_of(error)
        logged = self._logged("FAILED", message, window=(None, None), result=None)
        self.db.execute(self.db.dialect.insert_row(self.store.runs, logged))
        if message == INTERRUPTED and self.state.last_error:  # whose cause has not been seen to end
            self.end_again()
            return
        values = self._ending(message)
        failed_rules = {}
        if isinstance(error, RuleFailed) and error.table == self.table.label:  # and not one that commits with it
            failed_rules = error.failures
        failure = LastFailure(
            failed_rules=failed_rules, left_behind=error is self.failure, unreachable=isinstance(error, Unreachable)
        )
        if self.state.details or failure.model_dump() != self.state.load(LastFailure).model_dump():
            values["details"] = failure.over(self.state.details)
        if isinstance(error, ConfirmationNeeded) and self._stops_met:
            reported = self.state.load(ReportedStops).after_stopping(self._stops_met)
            values["details"] = reported.over(values.get("details", self.state.details))
        self.claim.try_update(values)


def _new_batch_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}"
