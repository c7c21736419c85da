"""The run protocol: claim some tables, commit their rows and watermarks together, record a failure, retry.

The runs that are given together share a session, and are all dry runs or none. One table is the usual case.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_chain, wait_fixed

from incremental_assets.core.errors import (
    DatabaseError,
    LockError,
    MissingObject,
    SourceLocked,
    TransientError,
    lines_by_table,
)
from incremental_assets.core.keys import TableKey
from incremental_assets.core.redaction import without_literals
from incremental_assets.core.signals import INTERRUPTED
from incremental_assets.state.run import Run
from incremental_assets.state.session import Session
from incremental_assets.state.upgrade import make_current

RETRY_DELAYS = (0.2, 1.0, 3.0, 10.0, 20.0)  # seconds
_OWN_LOCK_SECONDS = 10  # after a lost connection, the server may need this long to free the lock that we held


def perform(runs: Sequence[Run], step: Callable[[], object], *, may_reconnect: bool = True) -> None:
    """Call `step` while the runs hold their tables. After a transient error it starts again from the committed state.

    What it commits is then in each run's `results`. `may_reconnect` must be false while the session's work tables
    hold an earlier dry run's rows.
    """
    session = runs[0].session
    retry = retrying(session, [run.key for run in runs], may_reconnect=may_reconnect)
    try:
        retry(_attempt_or_restore_state, runs, step)
        return
    except BaseException as error:
        if not session.end_cancelling():
            _abandon(runs, error, disconnect=may_reconnect)
            raise
    # Whatever a cancelled statement raised, this is the cause.
    interrupt = KeyboardInterrupt(INTERRUPTED)
    _abandon(runs, interrupt, disconnect=may_reconnect)
    raise interrupt


def retrying(session: Session, keys: Sequence[TableKey], *, may_reconnect: bool = True) -> Retrying:
    """Return what calls a function for some tables, and after a transient error calls it again on new connections."""

    def reconnect(attempt: RetryCallState) -> None:
        cause = attempt.outcome.exception() if attempt.outcome else None
        message = f"trying again in {attempt.upcoming_sleep:g} s, after: {cause}"
        for line in lines_by_table(dict.fromkeys(keys, message)):
            session.log.warning("%s", line)
        session.close()

    retries = len(RETRY_DELAYS) if may_reconnect else 0
    return Retrying(
        retry=retry_if_exception(lambda error: isinstance(error, TransientError) and error.retry_at_once),
        wait=wait_chain(*map(wait_fixed, RETRY_DELAYS)),
        stop=stop_after_attempt(1 + retries),
        before_sleep=reconnect,
        reraise=True,
    )


@contextmanager
def blaming(run: Run) -> Iterator[None]:
    """Surround work that is for one run alone, so that `leaving_behind` knows whose fault an error in it is."""
    try:
        yield
    except Exception as error:
        run.blamed_for = error
        raise


def leaving_behind(runs: Sequence[Run], step: Callable[[Sequence[Run]], object]) -> Callable[[], None]:
    """Return a step for `perform` in which a run that is to blame for an error fails alone.

    That error becomes its `failure`, and `step` starts again from the committed state, with the other runs.
    """

    def until_done() -> None:
        while going := [run for run in runs if not run.failure]:
            try:
                step(going)
                return
            except Exception as error:
                blamed = [run for run in going if run.blamed_for is error]
                session = runs[0].session
                may_pass = (
                    session.may_postpone if isinstance(error, SourceLocked) else isinstance(error, TransientError)
                )
                if not blamed or may_pass or session.cancelled:
                    raise
                _leave_behind(blamed[0], error, others=going)

    return until_done


def _leave_behind(failed: Run, error: Exception, *, others: Sequence[Run]) -> None:
    failed.failure = error
    if failed.options.dry_run:
        for run in others:
            run.begin()
        return
    with failed.db.transaction():
        failed.record_failure(error)
    failed.finished = True
    failed.db.drop_work()


@contextmanager
def transaction(runs: Sequence[Run], ddl: Mapping[Run, Sequence[str]] | None = None) -> Iterator[None]:
    """Open the one transaction that writes the runs' tables. It must end with each run's `record`.

    Each run's `ddl` is part of it, or goes just before where DDL commits.
    """
    db = runs[0].db
    altering = {run: statements for run, statements in (ddl or {}).items() if statements}
    is_inside = db.transactional_ddl or runs[0].options.dry_run
    if altering and not runs[0].options.dry_run:
        for run in runs:
            run.claim.confirm()
    if not is_inside:
        for run, statements in altering.items():
            with blaming(run):
                db.ensure(statements)
    with db.transaction():
        if is_inside:
            for run, statements in altering.items():
                with blaming(run):
                    run.write(statements)
        yield
    for run in runs:
        run.confirm_commit()


def _attempt_or_restore_state(runs: Sequence[Run], step: Callable[[], object]) -> None:
    session = runs[0].session
    try:
        _attempt(runs, step)
        return
    except MissingObject:
        if runs[0].options.dry_run or not session.store.exists:
            raise
        dropped = session.store.restore()
        if not dropped:
            raise
    # The tables that they spoke of then notice that their state is missing, and say what to do.
    raise TransientError(f"{', '.join(table.label for table in dropped)} had been dropped, and was made again, empty.")


def _attempt(runs: Sequence[Run], step: Callable[[], object]) -> None:
    session = runs[0].session
    if session.cancelled:
        raise KeyboardInterrupt(INTERRUPTED)
    runs = [run for run in runs if not run.failure] or runs
    db = session.db
    db.label(db.dialect.identity(session.table(runs[0].key)), runs[0].batch_id)
    for run in runs:
        run.begin()
    if runs[0].options.dry_run:
        for run in runs:
            run.read_state()
        step()
        return

    db.economize()
    make_current(session)
    with ExitStack() as heartbeats:
        # All claim in one order, so that no two wait for each other.
        for run in sorted(runs, key=lambda run: db.dialect.identity(run.table)):
            _claim(run)
            heartbeats.enter_context(run.claim.kept_alive(partial(_report_heartbeat, run)))
            run.resolve_lost_commit()
        if all(run.finished for run in runs):
            for run in runs:
                run.end_again()
        else:
            step()
    with suppress(DatabaseError):  # the data is committed, and the locks end with the connection
        db.drop_work()
        for run in runs:
            run.claim.unlock()
    db.statements.clear()


def _claim(run: Run) -> None:
    """Take a run's table, read its state, and clear away what a dead run on it left."""
    patience = run.session.lock_timeout.total_seconds()
    if run.claimed:
        patience = max(patience, _OWN_LOCK_SECONDS)
    run.claim.take(patience)
    run.claimed = True
    run.read_state()
    run.db.clear_leftovers(run.db.dialect.identity(run.table))


def _report_heartbeat(run: Run) -> None:
    start = without_literals(run.session.last_statement().split(" AS ")[0][:80])
    run.report_progress(f"still working after {int(run.seconds)} s, at {start}")


def _abandon(runs: Sequence[Run], error: BaseException, *, disconnect: bool) -> None:
    """Record a failure after the rollback, and give up the connection with its locks."""
    session = runs[0].session
    failed = [run for run in runs if run.claimed and not run.finished]
    try:
        if failed and isinstance(error, TransientError) and not isinstance(error, SourceLocked):
            session.close()
        for run in failed:
            try:
                with run.db.transaction():
                    if isinstance(error, SourceLocked) and session.may_postpone:
                        run.end_again()
                    else:
                        run.record_failure(error)
            except (DatabaseError, LockError) as other:
                run.log.warning("%s: could not record the failure: %s", run.key, other)
    finally:
        if disconnect:
            session.close()
