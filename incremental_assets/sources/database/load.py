"""Loading Bronze from a database by time window, without leaving a late commit behind."""

from dataclasses import replace
from datetime import datetime

from incremental_assets.core.results import BronzeResult, Chunk
from incremental_assets.declaration import Database
from incremental_assets.sources.database import windows
from incremental_assets.sources.database.extract import Extract
from incremental_assets.state.run import Run, log


def load(run: Run, settings: Database) -> BronzeResult:
    """Load the window since the watermark, or a backfill's range, chunk by chunk."""
    extract = Extract(run, settings)
    target = extract.prepare()
    first_load = target.fields is None
    # The clock comes first: a transaction that the second look misses began after it, or has committed.
    end = extract.source.now()
    hold, warnings = _hold(extract, end)
    start, settled = extract.start, run.options.confirm
    if run.options.mode == "backfill":
        start, end, hold = run.options.since or start, min(run.options.until or end, end), None
        from_the_start = start is None or start <= (extract.start or windows.EARLIEST)
        settled = settled or (from_the_start and end >= (run.state.watermark or end))
    elif run.state.watermark:
        start = max(filter(None, (start, run.state.watermark - settings.overlap)))
    if not settled and (edits := extract.edits()):
        extract.warnings.append(
            f"Rows behind the watermark may be missing, because {', '.join(f'`{name}`' for name in edits)} changed "
            "after they were read. Run `reconcile` with `repair` to load them, or run with `confirm: true` to go "
            "on without them."
        )
    start = start and min(start, end)
    chunks = windows.cut(start, end, extract.count_by_hour(start, end), settings.chunk_rows)
    parts = [Chunk(start, end, sum(chunk.rows for chunk in chunks))] if run.options.dry_run else chunks

    for number, chunk in enumerate(parts, 1):
        condition = extract.cursors.within(chunk.start, chunk.end, floor=number == 1)
        if chunk.start is None:  # everything, so also the rows that no later window will reach
            condition += f" OR ({extract.cursors.all_null()})"
        captured_at, stamp = extract.clock(), run.stamp()
        unseen = extract.unseen(target, extract.stage(condition), first_load)
        append = extract.append(target, unseen, captured_at, stamp)
        with run.transaction(target.ddl):
            result = BronzeResult(
                status="",
                loaded_rows=run.db.execute(append),
                watermark=max(filter(None, (run.state.watermark, hold and min(chunk.end, hold))), default=None),
                window_from=chunk.start,
                window_to=chunk.end,
                chunks=tuple(chunks),
                warnings=tuple(dict.fromkeys([*warnings, *extract.warnings])),
            )
            last = number == len(parts)
            result = target.record(result, stamp, details=extract.details(captured_at, settled and last), last=last)
        log.info(
            "%s: chunk %d of %d, up to %s: %d rows loaded", run.key, number, len(parts), chunk.end, result.loaded_rows
        )
        if number < len(parts):
            run.db.drop_work()
            target = extract.prepare()
    return result


def _hold(extract: Extract, clock: datetime) -> tuple[datetime | None, tuple[str, ...]]:
    """How far the watermark may go, which is to the start of the oldest open transaction, and any warnings."""
    found, settings, warnings = extract.source.open_transactions(), extract.settings, []
    if found.blind:
        warnings.append(
            f"Only the overlap of {settings.overlap} guards against late commits, "
            f"because not all of the source's open transactions can be seen: {found.blind}."
        )
    if found.undated:
        return None, (*warnings, "A prepared transaction holds the watermark. Commit it or roll it back.")
    if found.oldest and clock - found.oldest > settings.warn_held_after:
        warnings.append(
            f"A transaction that has been open in the source since {found.oldest:%Y-%m-%d %H:%M:%S} UTC holds the "
            "watermark. Rows still load, but each run reads from there again. End that transaction."
        )
    return min(found.oldest or clock, clock), tuple(warnings)


def total(earlier: list[BronzeResult], last: BronzeResult) -> BronzeResult:
    """The results of a run's chunks as one."""
    results = [*earlier, last]
    loaded = sum(result.loaded_rows for result in results)
    return replace(
        last,
        status="SUCCESS" if loaded else last.status,
        loaded_rows=loaded,
        window_from=results[0].window_from,
        added_columns=tuple(name for result in results for name in result.added_columns),
    )
