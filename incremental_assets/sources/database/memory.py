"""What a database source remembers between runs: its clock, and the settings under which its rows were read."""

from __future__ import annotations

from datetime import datetime

from incremental_assets.core.digests import digest
from incremental_assets.declaration import Database
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.windows import EARLIEST
from incremental_assets.state.model import Details, State
from incremental_assets.state.run import TICK

# The settings that choose what is read.
_SELECTING = ("connection", "table", "query", "where", "columns", "key", "cursor", "timezone")


class WindowDetails(Details):
    captured_at: datetime | None = None  # of the last read
    selection: dict[str, str | None] = {}  # a digest of each selecting setting, and `start`
    edited: list[str] = []  # the settings whose edits Bronze has not caught up with
    columns: list[str] = []  # that the source gave
    unfilled: list[str] = []  # columns that it gained, with values in rows that had been loaded
    moving: list[str] = []  # cursors that give the time at which they are read
    respelled: bool = False  # Bronze has two spellings of what is one key to the source
    fingerprint: str | None = None  # see `probe`


def capture_time(extract: Extract, state: State) -> datetime:
    """The source's clock, as the capture time of the next read: later than any before."""
    last, now = state.recall(WindowDetails).captured_at, extract.source.now()
    return max(now, last + TICK) if last else now


def edits(extract: Extract, state: State) -> list[str]:
    """The settings that have changed since the rows behind the watermark were read, so that some may be missing."""
    if not state.watermark:
        return []
    details, now = state.recall(WindowDetails), selection(extract)
    before = details.selection
    stored = [name for name in _SELECTING if name in before]  # an earlier release stored fewer
    edited = [name for name in stored if before[name] not in (now[name], _format_1_digest(extract.settings, name))]
    if (start := before.get("start")) and (extract.start or EARLIEST) < datetime.fromisoformat(start):
        edited.append("start")
    return sorted({*edited, *details.edited})


def selection(extract: Extract) -> dict[str, str | None]:
    """A digest of each selecting setting, and `start`."""
    settings, source = extract.settings, extract.source
    digests = {name: _format_1_digest(settings, name) for name in _SELECTING}
    # By where it leads, which a variable can change and a new name does not.
    digests["connection"] = digest(source.address(), 16) if extract.remote else None
    if settings.table:
        digests["table"] = digest(source.dialect.identity(source.dialect.parse_table(settings.table)), 16)
    for name in ("query", "where"):
        if sql := getattr(settings, name):
            from incremental_assets.declaration import queries

            digests[name] = queries.sql_digest(sql, source.name)
    return digests | {"start": extract.start.isoformat() if extract.start else None}


def _format_1_digest(settings: Database, name: str) -> str | None:
    """A setting's words. For SQL that is too little, since a line break can end a comment."""
    value = getattr(settings, name)
    words = value.split() if isinstance(value, str) else sorted(value or ())
    return digest(" ".join(words), 16) if words else None
