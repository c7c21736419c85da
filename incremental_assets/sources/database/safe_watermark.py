"""How far a cursor may move without leaving behind a row that is still on its way."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.state import DatabaseDetails, LastLook
from incremental_assets.state.model import State

_COST = "Rows still load, but each run reads from there again."


class SafeWatermark(NamedTuple):
    """The time before which every row of the source has been committed."""

    limit: datetime | None  # None if nothing shows that, so that the watermark must stay
    warnings: list[str]  # of what holds the watermark, which costs time and loses no row
    blind: str | None  # why a row may still commit behind the limit, where only a comparison finds it
    look: LastLook  # for the next load


def safe_watermark(
    extract: Extract, state: State, *, clock: datetime, newest_row: Callable[[], datetime | None]
) -> SafeWatermark:
    """Return the limit for a read up to `clock`, which must have been read from the source before.

    `newest_row` is asked only of a source that follows other tables. Such a copy takes commits in their order, so it
    has all that were made before its newest row was stamped.
    """
    settings = extract.settings
    found = extract.source.open_transactions(extract.select("1"))
    look = _look(found.undated, clock=clock, last=state.load(DatabaseDetails).last_look)
    blind = None
    if found.blind:
        blind = f"not all of the source's open transactions can be seen: {found.blind}"
    elif found.refreshed:
        blind = f"{found.refreshed} is a materialized view, whose refresh can bring rows of any age"
    elif None in look.began_after.values():
        blind = "a transaction was open in the source before its first load"
    if found.stopped:
        return SafeWatermark(None, [found.stopped], blind=blind, look=look)
    warnings = []
    if found.oldest and clock - found.oldest > settings.warn_held_after:
        warnings.append(
            f"A transaction that has been open in the source since {found.oldest:%Y-%m-%d %H:%M:%S} UTC holds the "
            f"watermark. {_COST} End that transaction."
        )
    if found.received and clock - found.received > settings.warn_held_after:
        warnings.append(
            f"The source is a replica that has received nothing since {found.received:%Y-%m-%d %H:%M:%S} UTC, which "
            f"holds the watermark. {_COST} If there have been changes since, mend the replication."
        )
    limit = min(time for time in (found.oldest, found.received, *look.began_after.values(), clock) if time)
    if not found.is_copy:
        return SafeWatermark(limit, warnings, blind=blind, look=look)
    newest = newest_row()
    return SafeWatermark(min(newest, limit) if newest else None, warnings, blind=blind, look=look)


def _look(undated: Iterable[str], *, clock: datetime, last: LastLook | None) -> LastLook:
    """Date some open transactions, given by their ids: each began after the latest look that did not find it."""
    if last is None:
        return LastLook(at=clock, began_after=dict.fromkeys(undated))
    return LastLook(at=clock, began_after={each: last.began_after.get(each, last.at) for each in undated})
