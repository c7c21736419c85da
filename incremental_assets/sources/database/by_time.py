"""Loading Bronze from a database by time window, without leaving a late commit behind."""

from contextlib import closing
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Chunk
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.database import probe, windows
from incremental_assets.sources.database.chunks import Chunks
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.holding import hold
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
    chunks = Chunks(run, extract, needs)
    window = _window(extract, run.state, run.options)
    hours = extract.count_by_hour(window.start, window.end)
    planned = tuple(windows.cut(window.start, window.end, hours, extract.settings.chunk_rows))
    # A dry run commits nothing, so a later chunk would not see the rows of an earlier one.
    parts = (Chunk(window.start, window.end, sum(hours.values())),) if run.options.dry_run else planned
    chunks.warn(window.warnings)

    def watermark_at(end: datetime) -> datetime | None:
        return max(filter(None, (run.state.watermark, window.hold and min(end, window.hold))), default=None)

    fingerprint = (
        None if run.options.mode == "backfill" else probe.remember(extract, watermark_at(window.end), window.end)
    )
    reads = [(_condition(extract, part, floor=part is parts[0]), part.rows) for part in parts]
    with closing(chunks):
        for number, (start, end, _) in enumerate(parts, 1):
            (condition, _), last = reads[number - 1], number == len(parts)
            result = BronzeResult(
                status="", watermark=watermark_at(end), window_from=start, window_to=end, chunks=planned
            )
            following, caught_up = None if last else reads[number], window.catches_up and last
            loaded = chunks.commit(
                condition, result, last, caught_up, following, fingerprint=fingerprint if last else None
            )
            rows, total = loaded.result.loaded_rows, len(parts)
            run.log.info(
                "%s: chunk %d of %d, up to %s: %d rows %s",
                run.key,
                number,
                total,
                end,
                rows,
                "would be loaded" if run.options.dry_run else "loaded",
            )
    return loaded


def is_unchanged(extract: Extract, state: State) -> bool:
    """Whether a load would find nothing."""
    return probe.has_same_window(extract, state)


def _window(extract: Extract, state: State, options: Options) -> _Window:
    # The clock is read first. A transaction that `hold` then misses began after that time, or has committed.
    start, end, catches_up = extract.resume_at(state.watermark), extract.source.now(), options.confirm
    limit, warnings = hold(extract, start, end)
    if options.mode == "backfill":
        start, end, limit = options.since or extract.start, min(options.until or end, end), None
        from_the_start = start is None or start <= (extract.start or windows.EARLIEST)
        catches_up = catches_up or (from_the_start and end >= (state.watermark or end))
    return _Window(start and min(start, end), end, limit, catches_up, tuple(warnings))


def _condition(extract: Extract, chunk: Chunk, floor: bool) -> str:
    condition = extract.cursors.within(chunk.start, chunk.end, floor)
    if chunk.start is None:  # everything, so also the rows that no later window will reach
        condition += f" OR ({extract.cursors.all_null()})"
    return condition
