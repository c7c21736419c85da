"""How far a watermark may move without leaving behind a row that is still on its way."""

from datetime import datetime

from incremental_assets.sources.database.extract import Extract


def hold(extract: Extract, start: datetime | None, clock: datetime) -> tuple[datetime | None, list[str]]:
    """The limit for the window from `start` to `clock`, or None if the watermark must stay, and any warnings."""
    found, settings, warnings = extract.source.open_transactions(extract.select("1")), extract.settings, []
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
        return None, [*warnings, found.stopped]
    holders = {
        "A transaction that has been open in the source since {} holds the watermark. {} End that transaction.": (
            found.oldest
        ),
        "The source is a replica that has received nothing since {}, which holds the watermark. {} If there have "
        "been changes since, mend the replication.": found.received,
    }
    for text, since in holders.items():
        if since and clock - since > settings.warn_held_after:
            cost = "Rows still load, but each run reads from there again."
            warnings.append(text.format(f"{since:%Y-%m-%d %H:%M:%S} UTC", cost))
    limit = min(filter(None, (*holders.values(), clock)))
    if not found.is_copy:
        return limit, warnings
    newest = _newest(extract, start, clock)
    return newest and min(newest, limit), warnings


def _newest(extract: Extract, start: datetime | None, end: datetime) -> datetime | None:
    """A copy takes commits in their order, so it has all that were made before its newest row was stamped."""
    cursors = extract.cursors
    values = (extract.extreme("MAX", field, cursors.range(field, start, end)) for field in cursors.fields)
    return max(filter(None, values), default=None)
