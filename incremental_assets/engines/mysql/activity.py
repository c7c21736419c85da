"""The rows that may still arrive in a MySQL source: those of open transactions and running statements."""

import random
import secrets
import time
from datetime import datetime, timedelta

from incremental_assets.core.errors import AccessDenied
from incremental_assets.core.types import utc
from incremental_assets.engines.reader import OpenTransactions, Reader

_CACHE_SECONDS = 0.1  # InnoDB renews its list of transactions only when nobody has read it for this long
_TRIES = 20
_ROUNDING = timedelta(seconds=2)  # an age is the difference of two times in whole seconds

# A statement's NOW() is fixed when it starts, and it may wait for a table's lock before it has a transaction.
# An Aurora reader has neither `read_only` nor a replication thread, but `innodb_read_only`.
_SESSIONS = """SELECT UTC_TIMESTAMP(6), MAX(CASE WHEN command IN ('Query', 'Execute') AND NOT ({replicates})
  AND id <> CONNECTION_ID() THEN time END),
  CONCAT(@@read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only OR MAX({replicates})
FROM information_schema.processlist""".format(replicates="user = 'system user' AND command <> 'Daemon'")
# Starts are in the host's zone, so they are measured against our own. The token shows that the list is fresh.
_TRANSACTIONS = """SELECT MAX(CASE WHEN trx_mysql_thread_id = CONNECTION_ID() AND LOCATE('{token}', trx_query)
  THEN trx_started END), MIN(CASE WHEN trx_mysql_thread_id <> CONNECTION_ID() THEN trx_started END),
  TIMESTAMPDIFF(SECOND, CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', 'SYSTEM'),
    CONVERT_TZ(UTC_TIMESTAMP() - INTERVAL 2 HOUR, '+00:00', 'SYSTEM') + INTERVAL 2 HOUR)
FROM information_schema.innodb_trx"""


def open_transactions(db: Reader) -> OpenTransactions:
    """Return the start of the oldest open transaction or running statement.

    Sessions are read first: a statement that ends in between has a transaction by then.
    """
    now, running, is_replica = db.row(_SESSIONS)
    if is_replica:
        return OpenTransactions(
            is_copy=True, blind="it is a replica, which cannot see the primary's; read from the primary"
        )
    try:
        ages = _ages(db)
    except AccessDenied:
        (user,) = db.row("SELECT CURRENT_USER()")
        name, _, host = user.rpartition("@")
        return OpenTransactions(blind=f"they are hidden; GRANT PROCESS ON *.* TO '{name}'@'{host}'")
    if ages is None:
        return OpenTransactions(
            stopped="Something reads information_schema.innodb_trx so often that the source never renews it, which "
            "holds the watermark. Have it pause for more than 0.1 s between reads."
        )
    if running is not None:
        ages.append(timedelta(seconds=running))
    if not ages:
        return OpenTransactions()
    return OpenTransactions(oldest=utc(now) - max(ages) - _ROUNDING)


def _ages(db: Reader) -> list[timedelta] | None:
    """Return the age of the oldest other transaction, in a list that is empty if there is none.

    Returns None if InnoDB's list stays stale.
    """
    for _ in range(_TRIES):
        ours: datetime | None
        ours, oldest, clocks_went_back = db.row(_TRANSACTIONS.format(token=secrets.token_hex(8)))
        if ours:
            if not oldest:
                return []
            repeated_time = timedelta(seconds=max(clocks_went_back or 0, 0))
            return [ours - oldest + repeated_time]
        time.sleep(_CACHE_SECONDS * random.uniform(1.1, 2))  # out of step with our other tables' runs
    return None
