"""The checks of what one session must notice of another: its lock, its open transaction and its changes."""

import time
from contextlib import closing, suppress
from datetime import timedelta

from incremental_assets.cli.doctor import trial
from incremental_assets.cli.doctor.checks import REPORT_IT, Finding, check, failed, passed, unchecked, warned
from incremental_assets.cli.doctor.scratch import Scratch
from incremental_assets.core.errors import LockError
from incremental_assets.core.types import BIGINT
from incremental_assets.state.claim import Claim
from incremental_assets.state.upgrade import make_current

_MORE_SESSIONS = "This check opens two runs' sessions at once. Raise this user's limit on sessions, or its pool's size."
_RELEASE_SECONDS = 5  # a server frees a closed session's lock a moment later
_SLACK = timedelta(seconds=1)  # Oracle gives a transaction's start in whole seconds
AGE_SECONDS = 2.0  # more than the slack, so that a transaction's start cannot be mistaken for the present


@check(_MORE_SESSIONS)
def lock(scratch: Scratch) -> Finding:
    """A table that one run holds is refused to a second, even after DDL, and is free once it is given up."""
    remedy = f"Connect without a pooler or proxy, and keep a DuckDB file on a local disk. {REPORT_IT}"
    make_current(scratch)
    table = scratch.table(trial.SILVER)
    first = Claim(scratch, table, owner="the first session", title="lock")
    with scratch.rival() as rival:
        second = Claim(rival, table, owner="the second session", title="lock")
        first.take(0)
        scratch.create("locked", {"id": BIGINT})  # where DDL commits, that ends a session's own row locks
        with suppress(LockError):
            second.take(0)
            return failed("Two sessions held one table at once.", remedy)
        first.delete_row()
        first.unlock()
        scratch.close()
        rival.lock_timeout = scratch.lock_timeout
        rival.db.now()  # outside the `try`, since a real run may have taken a DuckDB file in between
        try:
            second.take(_RELEASE_SECONDS)
        except LockError:
            return failed("A table stayed locked after its holder had given it up.", remedy)
    return passed("A second session was locked out, and got in afterwards.")


@check(_MORE_SESSIONS)
def open_transaction(scratch: Scratch) -> Finding:
    """A second session is told when an open transaction began. A window holds its watermark there."""
    writer = scratch.db
    table = scratch.create("pending", {"id": BIGINT})
    with closing(writer.another()) as observer:
        earliest = writer.now() - _SLACK
        with writer.transaction():
            writer.execute(writer.dialect.insert_row(table, {"id": 1}))
            latest = writer.now() + _SLACK
            time.sleep(AGE_SECONDS)
            seen = observer.open_transactions()
    if seen.oldest and earliest <= seen.oldest <= latest:
        return passed("A second session saw when it began.")
    if seen.oldest and seen.oldest < earliest:
        return unchecked(
            f"ours was hidden by an older one, said to be open since {seen.oldest:%Y-%m-%d %H:%M:%S} UTC.",
            "Try again when the database is quiet. If that time is always hours ago, look for an idle transaction.",
        )
    wrong = "took it for younger than it was" if seen.oldest else "did not see it"
    if seen.blind:
        return unchecked(
            f"a second session {wrong}, and is not shown all open transactions: {seen.blind}.",
            "Do that if a `database` Bronze reads from this database. Nothing else depends on it.",
        )
    return failed(
        f"A second session {wrong}, so a window could lose a late commit.",
        "Make `overlap` longer than any transaction in this database. Please send us this output in a bug report.",
    )


@check(REPORT_IT)
def polling(scratch: Scratch) -> Finding:
    """The token by which the sensor watches an external Bronze moves with its rows, and only then."""
    db = scratch.db
    table = scratch.create("polled", {"id": BIGINT})
    fields = db.describe(table)
    db.execute(db.dialect.insert_row(table, {"id": 1}))
    first = db.change_token(table, fields)
    again = db.change_token(table, fields)
    db.execute(f"UPDATE {table} SET {db.dialect.quote('id')} = 2")
    after_update = db.change_token(table, fields)
    remedy = "Give each external Bronze a `schedule`. Please send us this output in a bug report."
    if after_update == again:
        return failed("An UPDATE went unnoticed, so the sensor would start no run.", remedy)
    if first != again:
        return warned("A table that stood still seemed to change, so the sensor would start needless runs.", remedy)
    return passed("A table's change was noticed, and its standing still.")
