"""What a database source remembers between runs: its clock, and the settings under which its rows were read."""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal

from incremental_assets.core.digests import digest
from incremental_assets.declaration import Database
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.windows import EARLIEST
from incremental_assets.state.model import Details, State
from incremental_assets.state.run import TICK

# The settings that choose what is read.
_SELECTING = ("connection", "table", "query", "where", "columns", "key", "cursor", "timezone")


class Position(Details):
    """How far an integer cursor has come. See `by_number`."""

    selection: str  # a digest of the settings under which it holds
    settled: Decimal | None = None  # every row up to this value has been read
    top: Decimal | None = None  # so have those up to this one, but more may commit
    sums: tuple[int, int] = (0, 0)  # the count and the checksum of the rows between the two
    marks: list[tuple[datetime, Decimal]] = []  # the highest value at some times, oldest first


class WindowDetails(Details):
    captured_at: datetime | None = None  # of the last read
    selection: dict[str, str | None] = {}  # a digest of each selecting setting, and `start`
    edited: list[str] = []  # the settings whose edits Bronze has not caught up with
    columns: list[str] = []  # that the source gave
    unfilled: list[str] = []  # columns that it gained, with values in rows that had been loaded
    dropped: list[str] = []  # columns that it lost, and that a Silver keeps
    moving: list[str] = []  # cursors that give the time at which they are read
    respelled: bool = False  # Bronze has two spellings of what is one key to the source
    fingerprint: str | None = None  # what the source gives while a load would find nothing
    position: Position | None = None
    source_rows: int = 0  # at the last comparison
    unfit: bool = False  # some rows are rejects, and have not been seen mended


def capture_time(extract: Extract, state: State) -> datetime:
    """The source's clock, as the capture time of the next read: later than any before."""
    last, now = state.load(WindowDetails).captured_at, extract.source.now()
    return max(now, last + TICK) if last else now


def edits(extract: Extract, state: State) -> list[str]:
    """The settings that have changed since the rows behind the watermark were read, so that some may be missing."""
    if not (state.watermark and extract.cursors.fields):  # any other load then reads all rows
        return []
    details, now = state.load(WindowDetails), selection(extract)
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
    if extract.table:
        digests["table"] = digest(source.dialect.identity(extract.table), 16)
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
