"""What a database source remembers between runs: its clock, and the settings under which its rows were read."""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal
from typing import Any

from incremental_assets.core.digests import digest
from incremental_assets.engines.change_log import LogNames
from incremental_assets.sources.database.extract import EARLIEST, Extract
from incremental_assets.state.model import Details, State
from incremental_assets.state.run import TICK

_DIGEST_LENGTH = 16


class CursorPosition(Details):
    """How far an integer cursor has come."""

    selection: str  # a digest of the settings under which it holds
    settled: Decimal | None = None  # every row up to this value has been read
    top: Decimal | None = None  # so have those up to this one, but more may commit
    sums: tuple[int, int] = (0, 0)  # the fingerprint of the rows between the two
    marks: list[tuple[datetime, Decimal]] = []  # the highest value at some times, oldest first


class LastLook(Details):
    """The source's open transactions that do not show when they began, as the last load found them."""

    at: datetime  # by the source's clock
    began_after: dict[str, datetime | None] = {}  # by their ids; None for one that was open at the first look


class LogPlace(Details):
    """Where a table stands in its source's log."""

    names: LogNames
    position: str | None  # None while the log cannot serve it
    identity: str  # as in `Coverage`
    definition: str


class DatabaseDetails(Details):
    """The checkpoint of the source `database`. That of a timestamp cursor is the table's watermark too."""

    captured_at: datetime | None = None  # of the last read
    selection: dict[str, str | None] = {}  # a digest of each setting that chooses what is read, and `start`
    columns: list[str] = []  # that the source gave
    layout: str | None = None  # `Extract.layout`
    names: dict[str, str] = {}  # of the source's columns, by their identifiers there
    wider_types: dict[str, str] = {}  # that some value has needed in Bronze, by the column's name and its own type
    fingerprint: str | None = None  # what the source gives while a load would find nothing
    position: CursorPosition | None = None
    source_rows: int = 0  # at the last comparison
    has_invalid_rows: bool = False  # some rows are rejects, and have not been seen repaired
    compared_at: datetime | None = None  # when the whole source was last repaired from, by the warehouse's clock
    comparison_cause: str | None = None  # why the next load must compare, whatever the schedule
    blind: str | None = None  # why a late commit may have escaped a load, until a comparison has looked
    last_look: LastLook | None = None
    cleared_columns: list[str] = []  # that the source has lost, and that are NULL in each key's newest version
    asks_before_deleting: bool = False  # the next comparison stops if it would delete any key
    log: LogPlace | None = None  # None if the last read was not by the log
    log_gaps: list[str] = []  # the last few spans of time whose versions are lost


def checkpoint(
    extract: Extract, captured_at: datetime, *, log: LogPlace | None = None, **progress: Any
) -> DatabaseDetails:
    """Return what the next run must know. `progress` are further fields; those not given stay as they are stored."""
    return DatabaseDetails(
        captured_at=captured_at,
        selection=selection(extract),
        columns=list(extract.columns),
        layout=extract.layout,
        names=extract.names,
        wider_types=extract.wider_types(),
        log=log,
        **progress,
    )


def capture_time(extract: Extract, state: State) -> datetime:
    """Return the source's clock, as the capture time of the next read: later than any before."""
    last = state.load(DatabaseDetails).captured_at
    now = extract.source.now()
    return max(now, last + TICK) if last else now


def edited_settings(extract: Extract, state: State) -> list[str]:
    """Return the settings that have changed since the last run, so that it may have left rows out."""
    before = state.load(DatabaseDetails).selection
    now = selection(extract)
    edited = [name for name in before if name != "start" and before[name] != now[name]]
    earlier_start = before.get("start")
    if earlier_start and (extract.start or EARLIEST) < datetime.fromisoformat(earlier_start):
        edited.append("start")
    return edited


def selection(extract: Extract) -> dict[str, str | None]:
    """Return a digest of each setting that chooses what is read, and `start`. They are stored, also their order."""
    settings = extract.settings
    source = extract.source
    return {
        # By where it leads, which a variable can change and a new name does not.
        "connection": digest(source.address(), _DIGEST_LENGTH) if settings.connection else None,
        "table": digest(source.dialect.identity(extract.table), _DIGEST_LENGTH) if extract.table else None,
        "query": _sql_digest(settings.query, source.name),
        "where": _sql_digest(settings.where, source.name),
        "columns": _names_digest(settings.columns),
        "key": _names_digest(settings.key),
        "cursor": _names_digest(settings.cursor),
        "timezone": digest(settings.timezone or "UTC", _DIGEST_LENGTH),
        "start": extract.start.isoformat() if extract.start else None,
    }


def _sql_digest(sql: str | None, engine: str) -> str | None:
    if not sql:
        return None
    from incremental_assets.declaration import queries  # which imports sqlglot

    return queries.sql_digest(sql, engine)


def _names_digest(names: tuple[str, ...]) -> str | None:
    return digest(" ".join(sorted(names)), _DIGEST_LENGTH) if names else None
