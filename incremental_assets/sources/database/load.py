"""Loading Bronze from a database by time window, without leaving a late commit behind."""

from dataclasses import dataclass
from datetime import datetime

from incremental_assets.bronze.table import Batch
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Chunk
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.database import memory, windows
from incremental_assets.sources.database.extract import Extract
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
    versions = Versions(run, extract, needs)
    first_load, window = versions.bronze.fields is None, _window(extract, run.state, run.options)
    hours = extract.count_by_hour(window.start, window.end)
    chunks = windows.cut(window.start, window.end, hours, extract.settings.chunk_rows)
    # A dry run commits nothing, so a later chunk would not see the rows of an earlier one.
    parts = [Chunk(window.start, window.end, sum(hours.values()))] if run.options.dry_run else chunks
    warnings = dict.fromkeys(window.warnings)

    def commit(versions: Versions, chunk: Chunk) -> BronzeResult:
        condition = extract.cursors.within(chunk.start, chunk.end, floor=chunk is parts[0])
        if chunk.start is None:  # everything, so also the rows that no later window will reach
            condition += f" OR ({extract.cursors.all_null()})"
        captured_at, written_at = memory.capture_time(extract, run.state), run.write_time()
        rows = versions.rows(versions.unseen(extract.stage(condition), first_load), captured_at, written_at)
        warnings.update(dict.fromkeys(versions.warnings))
        result = BronzeResult(
            status="",
            watermark=max(
                filter(None, (run.state.watermark, window.hold and min(chunk.end, window.hold))), default=None
            ),
            window_from=chunk.start,
            window_to=chunk.end,
            chunks=tuple(chunks),
            warnings=tuple(warnings),
        )
        last = chunk is parts[-1]
        details = memory.details(extract, run.state, captured_at, window.catches_up and last)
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
    # The clock is read first. A transaction that `_hold` then misses began after that time, or has committed.
    end = extract.source.now()
    hold, warnings = _hold(extract, end)
    start, catches_up = extract.start, options.confirm
    if options.mode == "backfill":
        start, end, hold = options.since or start, min(options.until or end, end), None
        from_the_start = start is None or start <= (extract.start or windows.EARLIEST)
        catches_up = catches_up or (from_the_start and end >= (state.watermark or end))
    elif state.watermark:
        start = max(filter(None, (start, state.watermark - extract.settings.overlap)))
    if not catches_up and (edits := memory.edits(extract, state)):
        warnings += (
            f"Rows behind the watermark may be missing, because {', '.join(f'`{name}`' for name in edits)} changed "
            "after they were read. Run `reconcile` with `repair` to load them, or run with `confirm: true` to go "
            "on without them.",
        )
    return _Window(start and min(start, end), end, hold, catches_up, warnings)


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
