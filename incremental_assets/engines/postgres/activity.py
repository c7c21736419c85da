"""The rows that may still arrive in a PostgreSQL source: open transactions, and what a copy has not caught up with."""

from dataclasses import replace
from typing import Any

from incremental_assets.core.errors import DatabaseError, TransientError
from incremental_assets.core.types import utc
from incremental_assets.engines.reader import OpenTransactions, Reader

_MATERIALIZED_VIEW = "m"
_FOREIGN_TABLE = "f"

# Another role's session shows its state and its kind only with a grant. But anyone sees the lock that each transaction
# holds on its own id. The server's own workers have no user.
_ACTIVITY = """
SELECT MIN(a.xact_start), array_agg(l.virtualxid) FILTER (WHERE l.pid IS NOT NULL), pg_is_in_recovery()
FROM pg_stat_activity a LEFT JOIN pg_locks l
  ON l.pid = a.pid AND l.virtualxid = l.virtualtransaction AND COALESCE(a.state, 'disabled') = 'disabled'
WHERE a.datname = current_database() AND a.pid <> pg_backend_pid() AND a.usesysid IS NOT NULL
  AND COALESCE(a.backend_type, '') NOT IN ('autovacuum worker', 'walsender')"""

# Planning a query locks all that it reads, through any depth of views and partitions.
_LOCKED = """
SELECT CAST(CAST(c.oid AS regclass) AS text), c.relkind, s.subname, r.srsubstate = 'r', w.latest_end_time
FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
LEFT JOIN pg_subscription_rel r
  ON r.srrelid = c.oid OR r.srrelid IN (SELECT relid FROM pg_partition_ancestors(c.oid))
LEFT JOIN pg_subscription s ON s.oid = r.srsubid
LEFT JOIN (SELECT subid, MIN(latest_end_time) AS latest_end_time FROM pg_stat_subscription GROUP BY subid) w
  ON w.subid = s.oid
WHERE l.pid = pg_backend_pid() AND (c.relkind IN ('m', 'f') OR s.oid IS NOT NULL) ORDER BY 1"""


def open_transactions(db: Reader, select: str | None) -> OpenTransactions:
    """Return the server's open transactions, and how far the tables that `select` reads may lag.

    Each statement is a transaction of its own, since pg_stat_activity stands still within one.
    """
    found = _in_the_server(db)
    if select is None:
        return found
    locked = db.run(f"{select} LIMIT 0; {_LOCKED}", _second_result)
    for table, kind, subscription, is_copied, last_heard in locked:
        if kind == _MATERIALIZED_VIEW:
            found = replace(found, is_copy=True, refreshed=table)
        elif kind == _FOREIGN_TABLE:
            blind = f"{table} is a foreign table, whose writers are elsewhere; read from its own server"
            found = replace(found, blind=found.blind or blind)
        else:
            # A worker that has just started, or is working off a backlog, reports the present time all the same.
            blind = f"{table} is filled by a subscription, which cannot see the publisher's; read from the publisher"
            found = replace(found, is_copy=True, blind=found.blind or blind)
            if last_heard and is_copied:
                received = utc(last_heard)
                found = replace(found, received=min(received, found.received or received))
            else:
                stopped = (
                    f"The subscription {subscription} is not applying changes to {table}, which holds the watermark. "
                    "Enable it, mend what stops it, or let its first copy finish."
                )
                found = replace(found, stopped=stopped)
    return found


def _second_result(cursor: Any) -> list[tuple[Any, ...]]:
    cursor.nextset()
    return list(cursor.fetchall())


def _in_the_server(db: Reader) -> OpenTransactions:
    """Return the open transactions of the whole database, and why some may be hidden."""
    # Transactions that have not written yet count too, since their now() is fixed already. Activity is read
    # first: a transaction that is prepared in between leaves one view and enters the other.
    oldest, undated, standby = db.row(_ACTIVITY)
    found = OpenTransactions(oldest=utc(oldest) if oldest else None, undated=undated or ())
    if standby:
        found = _on_a_standby(db)
    if db.count("pg_prepared_xacts WHERE database = current_database()"):
        found = replace(found, stopped="A prepared transaction holds the watermark. Commit it or roll it back.")
    if standby:
        return replace(found, blind="it is a standby, which cannot see the primary's; read from the primary")
    return found


def _on_a_standby(db: Reader) -> OpenTransactions:
    """Return how far a standby has replayed its primary."""
    try:
        (replayed,) = db.row("SELECT pg_last_xact_replay_timestamp()")
    except TransientError:
        raise
    except DatabaseError:  # an Aurora reader does not support it
        return OpenTransactions(is_copy=True)
    if replayed:
        return OpenTransactions(received=utc(replayed))
    return OpenTransactions(
        stopped="The standby has replayed no transaction since it started, so nothing says how far behind it is. "
        "That holds the watermark until it replays one. If the primary has committed any, mend the replication."
    )
