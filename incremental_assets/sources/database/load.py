"""Loading Bronze from a database by time window, without leaving a late commit behind."""

from dataclasses import dataclass, replace
from datetime import datetime

from incremental_assets.bronze.table import Batch
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Chunk
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.database import memory, probe, windows
from incremental_assets.sources.database.doubts import Doubts
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.holding import hold
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sources.needs import Needs
from incremental_assets.state.model import State
from incremental_assets.state.run import Run


@dataclass(frozen=True)
class _Window:
    """The range of cursor values that a run reads."""

    start: datetime | None
    end: datetime
    hold: datetime | None  # how far the watermark may move; None if it must stay
    catches_up: bool  # once it is read, an edit of the settings has left no row out
    warnings: tuple[str, ...]


def load(run: Run, extract: Extract, needs: Needs) -> Loaded:
    """Load the window since the watermark, or a backfill's range, chunk by chunk."""
    run.is_aside = run.options.mode == "backfill"  # it leaves the window after the watermark unread
    versions = Versions(run, extract, needs)
    doubts = Doubts.find(extract, run.state, versions.known)
    first_load, window = versions.bronze.fields is None, _window(extract, run.state, run.options)
    hours = extract.count_by_hour(window.start, window.end)
    chunks = windows.cut(window.start, window.end, hours, extract.settings.chunk_rows)
    # A dry run commits nothing, so a later chunk would not see the rows of an earlier one.
    parts = [Chunk(window.start, window.end, sum(hours.values()))] if run.options.dry_run else chunks
    warnings = dict.fromkeys(window.warnings)

    def watermark_at(end: datetime) -> datetime | None:
        return max(filter(None, (run.state.watermark, window.hold and min(end, window.hold))), default=None)

    fingerprint = None if run.is_aside else probe.remember(extract, watermark_at(window.end), window.end)

    def commit(versions: Versions, chunk: Chunk) -> BronzeResult:
        nonlocal doubts
        condition = extract.cursors.within(chunk.start, chunk.end, floor=chunk is parts[0])
        if chunk.start is None:  # everything, so also the rows that no later window will reach
            condition += f" OR ({extract.cursors.all_null()})"
        captured_at, written_at = memory.capture_time(extract, run.state), run.write_time()
        staged = extract.stage(condition)
        unseen, last = versions.unseen(staged, first_load), chunk is parts[-1]
        if run.options.confirm:
            doubts = replace(doubts, respelled=False)
        elif not doubts.respelled:
            doubts = replace(doubts, respelled=versions.respells(staged, unseen, extract.caseless_key))
        if window.catches_up and last:
            doubts = doubts.caught_up()
        warnings.update(dict.fromkeys(versions.warnings))
        result = BronzeResult(
            status="",
            watermark=watermark_at(chunk.end),
            window_from=chunk.start,
            window_to=chunk.end,
            chunks=tuple(chunks),
            warnings=(*warnings, *doubts.warnings()),
        )
        details = doubts.details(extract, captured_at).model_copy(update={"fingerprint": fingerprint if last else None})
        rows = versions.rows(unseen, captured_at, written_at)
        return versions.bronze.append(Batch([rows], written_at, details=details, last=last), lambda _: result)

    for number, chunk in enumerate(parts, 1):
        if number > 1:
            run.db.drop_work()
            versions = Versions(run, extract, needs)
        result = commit(versions, chunk)
        run.log.info(
            "%s: chunk %d of %d, up to %s: %d rows loaded", run.key, number, len(parts), chunk.end, result.loaded_rows
        )
    return Loaded(result, versions.bronze.preview)


def _window(extract: Extract, state: State, options: Options) -> _Window:
    # The clock is read first. A transaction that `hold` then misses began after that time, or has committed.
    start, end, catches_up = extract.resume_at(state.watermark), extract.source.now(), options.confirm
    limit, warnings = hold(extract, start, end)
    if options.mode == "backfill":
        start, end, limit = options.since or extract.start, min(options.until or end, end), None
        from_the_start = start is None or start <= (extract.start or windows.EARLIEST)
        catches_up = catches_up or (from_the_start and end >= (state.watermark or end))
    return _Window(start and min(start, end), end, limit, catches_up, tuple(warnings))
