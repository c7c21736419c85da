"""When a table with a cursor is compared with its source, so that what the cursor misses is never wrong for good.

A load that finds a cause stores it with its rows, and only a comparison that repairs everything clears it. So a run
that dies in between leaves the comparison to the next. The times here are by the warehouse's clock.
"""

from datetime import datetime, timedelta

from incremental_assets.bronze.table import BronzeTable
from incremental_assets.declaration import Database
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.state import DatabaseDetails, edited_settings, selection
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sources.polling import has_come_round

RESPELLED = "a key changed only in its spelling"
HELD = "the last comparison held its deletes"

_HOUR = timedelta(hours=1)
_ROWS_PER_HOUR = 1_000_000  # what a source is asked to scan, where only comparing can find its late commits


def check_same_database(extract: Extract, table: BronzeTable) -> None:
    """Stop if the connection leads elsewhere than it did, before the rows of two databases are mixed."""
    if not table.size.rows or "connection" not in edited_settings(extract, table.state):
        return
    table.stop(
        f"another database: {selection(extract)['connection']}",
        f"The connection leads to another database than the one that {table.name.label} was loaded from. Nothing was "
        "written. If that is a mistake, point it back. If the source has moved, run with `confirm: true`, which "
        "compares the table with it.",
    )


def find_cause(extract: Extract, versions: Versions) -> str | None:
    """Return why the rows behind the cursor may differ from Bronze's, as far as settings and columns show it."""
    table = versions.table
    if table.fields is None:
        return None
    details = table.state.load(DatabaseDetails)
    edited = edited_settings(extract, table.state)
    if edited:
        return f"{', '.join(f'`{name}`' for name in edited)} changed"
    # Where DDL commits, a failed run may have given Bronze a new column already.
    had = details.columns or table.columns
    has_other_layout = details.layout not in (None, extract.layout)
    if has_other_layout or set(extract.columns) != set(had) or versions.has_stale_columns or versions.changes_types:
        return "the source's columns changed"
    return details.comparison_cause


def why_due(settings: Database, details: DatabaseDetails, *, now: datetime, rows: int) -> str | None:
    """Return why a load must end with a comparison, or None if it need not. Bronze has `rows` rows."""
    if details.comparison_cause:
        return details.comparison_cause
    if _is_scheduled(settings, details.compared_at, now):
        return "that is due"
    if details.blind and _has_passed(_pause(details, rows), since=details.compared_at, now=now):
        return details.blind
    return None


def ends_rest(settings: Database, details: DatabaseDetails, *, now: datetime, rows: int) -> bool:
    """Return whether a comparison is worth waking a warehouse that bills for its uptime."""
    if details.comparison_cause or _is_scheduled(settings, details.compared_at, now):
        return True
    pause = max(_pause(details, rows), _HOUR)
    return bool(details.blind) and _has_passed(pause, since=details.compared_at, now=now)


def _pause(details: DatabaseDetails, rows: int) -> timedelta:
    """Return the time between two comparisons that look for late commits. A small table has none."""
    return _HOUR * ((details.source_rows or rows) // _ROWS_PER_HOUR)


def _has_passed(pause: timedelta, *, since: datetime | None, now: datetime) -> bool:
    return since is None or not pause or now - since >= pause


def _is_scheduled(settings: Database, compared_at: datetime | None, now: datetime) -> bool:
    """Return whether `schedule` has come round since the last comparison. One that only reports is left to the job."""
    return settings.reconcile.repair and has_come_round(settings.reconcile.schedule, since=compared_at, now=now)
