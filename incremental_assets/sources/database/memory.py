"""What a database source remembers between runs: its clock, and the settings under which its rows were read."""

from __future__ import annotations

from datetime import datetime

from incremental_assets.core.digests import digest
from incremental_assets.declaration import Database
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.windows import EARLIEST
from incremental_assets.state.model import Details, State
from incremental_assets.state.run import TICK

_SELECTING = ("table", "query", "where", "columns", "cursor", "timezone")  # the settings that choose what is read


class WindowDetails(Details):
    captured_at: datetime | None = None  # of the last read
    selection: dict[str, str | None] = {}  # a digest of each selecting setting, and `start`
    edited: list[str] = []  # the settings whose edits Bronze has not caught up with


def capture_time(extract: Extract, state: State) -> datetime:
    """The source's clock, as the capture time of the next read: later than any before."""
    last, now = state.recall(WindowDetails).captured_at, extract.source.now()
    return max(now, last + TICK) if last else now


def edits(extract: Extract, state: State) -> list[str]:
    """The settings that have changed since the rows behind the watermark were read, so that some may be missing."""
    if not state.watermark:
        return []
    details, now = state.recall(WindowDetails), _selection(extract)
    before = details.selection
    edited = [
        name for name in _SELECTING if before.get(name) not in (now[name], _format_1_digest(extract.settings, name))
    ]
    if (start := before.get("start")) and (extract.start or EARLIEST) < datetime.fromisoformat(start):
        edited.append("start")
    return sorted({*edited, *details.edited})


def details(extract: Extract, state: State, captured_at: datetime, caught_up: bool) -> WindowDetails:
    """What the next run must know. `caught_up` says that Bronze has the rows that any edits added."""
    edited = [] if caught_up else edits(extract, state)
    return WindowDetails(captured_at=captured_at, selection=_selection(extract), edited=edited)


def _selection(extract: Extract) -> dict[str, str | None]:
    settings, source = extract.settings, extract.source
    selection = {name: _format_1_digest(settings, name) for name in _SELECTING}
    if settings.table:
        selection["table"] = digest(source.dialect.identity(source.dialect.parse_table(settings.table)), 16)
    for name in ("query", "where"):
        if sql := getattr(settings, name):
            from incremental_assets.declaration import queries

            selection[name] = queries.sql_digest(sql, source.name)
    return selection | {"start": extract.start.isoformat() if extract.start else None}


def _format_1_digest(settings: Database, name: str) -> str | None:
    """A setting's words. For SQL that is too little, since a line break can end a comment."""
    value = getattr(settings, name)
    words = value.split() if isinstance(value, str) else sorted(value or ())
    return digest(" ".join(words), 16) if words else None
