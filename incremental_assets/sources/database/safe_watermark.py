"""How far a cursor may move without leaving behind a row that is still on its way."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from incremental_assets.sources.database.extract import Extract

_COST = "Rows still load, but each run reads from there again."


class SafeWatermark(NamedTuple):
    """The time before which every row of the source has been committed."""

    limit: datetime | None  # None if nothing shows that, so that the watermark must stay
    warnings: list[str]


def safe_watermark(extract: Extract, clock: datetime, newest_row: Callable[[], datetime | None]) -> SafeWatermark:
    """Return the limit for a read up to `clock`, which must have been read from the source before.

    `newest_row` is asked only of a source that follows other tables. Such a copy takes commits in their order, so it
    has all that were made before its newest row was stamped.
    """
    settings = extract.settings
    found = extract.source.open_transactions(extract.select("1"))
    warnings = []
    if found.blind:
        warnings.append(
            f"Only the overlap of {settings.overlap} guards against late commits, "
            f"because not all of the source's open transactions can be seen: {found.blind}."
        )
    if found.refreshed and not (settings.reconcile.schedule and settings.reconcile.repair):
        warnings.append(
            f"{found.refreshed} is a materialized view, and a refresh can bring rows that are stamped behind the "
            "watermark, which no window finds. Read the tables behind it, or give `reconcile` a `schedule` and "
            "`repair: true`."
        )
    if found.stopped:
        return SafeWatermark(None, [*warnings, found.stopped])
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
    limit = min(time for time in (found.oldest, found.received, clock) if time)
    if not found.is_copy:
        return SafeWatermark(limit, warnings)
    newest = newest_row()
    return SafeWatermark(min(newest, limit) if newest else None, warnings)
