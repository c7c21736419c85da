"""Telling that a load would find nothing, without waking a warehouse that bills for its uptime.

A load stores a fingerprint of the rows that the next one would read again. While the source still gives that, the
load is left out. The watermark then stays, so a late commit is in the range, and changes the fingerprint.
"""

from datetime import datetime, timedelta

from incremental_assets.core.digests import digest
from incremental_assets.core.errors import DatabaseError, TransientError
from incremental_assets.sources.database import state as memory
from incremental_assets.sources.database.extract import Extract
from incremental_assets.state.model import State

LONGEST_REST = timedelta(days=1)  # then a load runs all the same, to move the watermark and to give its warnings


def remember(extract: Extract, watermark: datetime | None, end: datetime) -> str | None:
    """The fingerprint for a load up to `end` that leaves `watermark`. It must be taken before the rows are read."""
    if not (watermark and extract.db.settings.bills_for_uptime):
        return None
    found = _fingerprint(extract, watermark, end)
    if found and not extract.remote:  # a row that is dated ahead falls due without any change to its table
        soon = extract.select("1", extract.cursors.within(end, end + 2 * LONGEST_REST, floor=False))
        return None if extract.source.rows(extract.source.dialect.limit(soon, 1)) else found
    return found


def has_same_window(extract: Extract, state: State) -> bool:
    """Whether the next window holds just what the last one read."""
    stored = state.load(memory.WindowDetails).fingerprint
    return bool(stored and state.watermark and stored == _fingerprint(extract, state.watermark, None))


def table_token(extract: Extract) -> str | None:
    """The fingerprint of a whole table in such a warehouse, where it has one. It too must be taken before a read."""
    if extract.remote or not (extract.db.settings.bills_for_uptime and (token := _change_token(extract))):
        return None
    return digest(f"{token} {memory.selection(extract)} {extract.schema}", 32)


def has_same_token(extract: Extract, state: State) -> bool:
    """Whether that table is as the last load read it."""
    stored = state.load(memory.WindowDetails).fingerprint
    return bool(stored and stored == table_token(extract))


def _change_token(extract: Extract) -> str | None:
    """It wakes no warehouse, as a query would. But it knows nothing of other tables."""
    if not extract.table or "select" in extract.where.lower():
        return None
    return extract.db.change_token(extract.table, extract.columns)


def _fingerprint(extract: Extract, watermark: datetime, end: datetime | None) -> str | None:
    source, start = extract.source, extract.resume_at(watermark)
    if extract.remote:
        checksum = source.dialect.checksum([(field.sql, field.type) for field in extract.columns.values()])
        window = extract.cursors.within(start, end or source.now())
        try:
            rows = str(source.row(extract.select(f"COUNT(*), SUM({checksum})", window)))
        except TransientError:
            raise
        except DatabaseError:  # hashing a LOB takes a grant that reading it does not
            return None
    elif token := _change_token(extract):
        rows = token
    else:
        return None
    return digest(f"{rows} {start} {memory.selection(extract)} {extract.schema}", 32)
