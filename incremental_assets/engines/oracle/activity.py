"""The rows that may still arrive in an Oracle source. Its views give the host's wall time, without a zone."""

import re
import time
from dataclasses import replace
from datetime import datetime, timedelta

from incremental_assets.core.errors import AccessDenied, MissingObject
from incremental_assets.core.types import utc
from incremental_assets.engines.oracle.locks import TRANSACTION_NAME
from incremental_assets.engines.reader import OpenTransactions, Reader

_ZONE_STEP = timedelta(minutes=15)
_WRITES = "2, 6, 189"  # the commands INSERT, UPDATE and MERGE


def open_transactions(db: Reader, select: str | None, logged_in: float) -> OpenTransactions:
    """Return the start of the oldest open transaction or running write, and whether `select` reads a copy.

    `logged_in` is when this session began, by `time.monotonic`.
    """
    role, user, zone = db.row("SELECT SYS_CONTEXT('USERENV', 'DATABASE_ROLE'), USER, TZ_OFFSET(DBTIMEZONE) FROM dual")
    view = _materialized_view(db, select) if select else None
    found = OpenTransactions(is_copy=bool(view), refreshed=view)
    if role != "PRIMARY":
        blind = "it is a standby, which cannot see the primary's; read from the primary"
        return replace(found, is_copy=True, blind=blind)
    logon, writing = _sessions(db)  # first: a statement that ends in between has a transaction by then
    try:
        oldest, newest, wall, now = db.row(
            f"SELECT MIN(start_date), MAX(start_date), CAST(SYSTIMESTAMP AS TIMESTAMP), {db.dialect.clock} "
            f"FROM gv$transaction WHERE name IS NULL OR name <> '{TRANSACTION_NAME}'"
        )
    except (MissingObject, AccessDenied):
        return replace(found, blind=f"they are hidden; GRANT SELECT ON SYS.GV_$TRANSACTION TO {user}")
    # Under TIME_AT_DBTIMEZONE or SYSDATE_AT_DBTIMEZONE, SYSTIMESTAMP is in the database's zone and not the host's.
    # Our own login is a moment that we know by both clocks.
    host_time = logon + timedelta(seconds=time.monotonic() - logged_in) if logon else wall
    offset = round((host_time - now) / _ZONE_STEP) * _ZONE_STEP
    is_database_zone = offset and offset == _offset(zone)
    starts_in_future = newest and newest > wall + _ZONE_STEP / 3
    if (is_database_zone or starts_in_future) and not logon:
        blind = f"their starts may be in another zone than SYSTIMESTAMP; GRANT SELECT ON SYS.GV_$SESSION TO {user}"
        found = replace(found, blind=blind)
    starts = [start for start in (oldest, writing) if start]
    if not starts:
        return found
    return replace(found, oldest=utc(min(starts) - offset))


def _sessions(db: Reader) -> tuple[datetime | None, datetime | None]:
    """Return our login's time, and the start of the oldest running write.

    Such a write has no transaction until its first row.
    """
    ours = "inst_id = SYS_CONTEXT('USERENV', 'INSTANCE') AND sid = SYS_CONTEXT('USERENV', 'SID')"
    writes = f"type = 'USER' AND status = 'ACTIVE' AND command IN ({_WRITES})"
    try:
        logon, writing = db.row(
            f"SELECT MAX(CASE WHEN {ours} THEN logon_time END), MIN(CASE WHEN {writes} THEN sql_exec_start END) "
            "FROM gv$session"
        )
    except (MissingObject, AccessDenied):
        return None, None
    return logon, writing


def _materialized_view(db: Reader, select: str) -> str | None:
    """Return a materialized view that a query names, and that is not refreshed with each commit."""
    words = set(re.findall(r"[\w$#]+", select.upper()))
    views = db.rows("SELECT mview_name FROM all_mviews WHERE refresh_mode NOT IN ('COMMIT', 'STATEMENT')")
    return min((name for (name,) in views if name.upper() in words), default=None)


def _offset(zone: str) -> timedelta:
    """Read a zone's offset from text such as -03:30."""
    sign = zone[0]
    return timedelta(hours=int(sign + zone[1:3]), minutes=int(sign + zone[4:6]))
