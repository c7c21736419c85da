"""Loading by an integer cursor, without leaving behind a lower value that commits late.

A value says nothing of when it was drawn. So each run notes the highest value and the time: all up to that value
had been drawn by then. Once no transaction that old is open, and `overlap` has passed, the value is settled. Rows
between the settled value and the highest are read again if their checksum has moved.
"""

from datetime import datetime
from decimal import Decimal

from incremental_assets.core.digests import digest
from incremental_assets.core.results import BronzeResult
from incremental_assets.sources.base import Loaded
from incremental_assets.sources.database import probe
from incremental_assets.sources.database import state as memory
from incremental_assets.sources.database.chunks import Chunks
from incremental_assets.sources.database.counter import Counter
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.holding import hold
from incremental_assets.sources.database.state import Position, WindowDetails
from incremental_assets.sources.needs import Needs
from incremental_assets.state.model import State
from incremental_assets.state.run import Run

_MARKS = 20  # to forget one only delays the settling


def load(run: Run, extract: Extract, needs: Needs) -> Loaded:
    """Load the rows above the last run's highest value, and late ones below it. A backfill reads all again."""
    chunks, counter = Chunks(run, extract, needs), Counter(extract)
    token = probe.table_token(extract)
    top, clock = counter.highest(), extract.source.now()  # in this order, and `hold` after both
    limit, warnings = hold(extract, None, clock)
    chunks.warn(warnings)
    before = _position(extract, run.state, top, afresh=run.options.mode == "backfill")

    marks = [(time, value) for time, value in before.marks if top is not None and value <= top]
    if top is not None and top not in [before.settled, *(value for _, value in marks)]:
        marks = [*marks[: _MARKS - 1], (clock, top)]
    ripe = [value for time, value in marks if limit and time <= limit - extract.settings.overlap]
    settled = max(ripe, default=before.settled)
    # A checksum is taken before its rows are checked or read. One that commits in between then moves it.
    unsettled = counter.sums(settled, top)
    after = {"settled": settled, "top": top, "sums": unsettled, "marks": marks[len(ripe) :]}
    same_window = (settled, top) == (before.settled, before.top)
    if (unsettled if same_window else counter.sums(before.settled, before.top)) != before.sums:
        before = before.model_copy(update={"top": before.settled, "sums": (0, 0)})
    catches_up = before.top is None or run.options.confirm

    # A dry run commits nothing, so a later chunk would not see the rows of an earlier one.
    while not run.options.dry_run and (end := counter.chunk_end(before.top, top)) is not None:
        rows, checksum = counter.sums(before.top, end)
        condition, sums = counter.to_read(before.top, end), (before.sums[0] + rows, before.sums[1] + checksum)
        before, result = before.model_copy(update={"top": end, "sums": sums}), _result(run.state, None)
        loaded = chunks.commit(condition, result, last=False, caught_up=False, position=before, fingerprint=None)
        run.log.info(
            "%s: up to %s of %s: %d rows %s",
            run.key,
            end,
            top,
            loaded.result.loaded_rows,
            "would be loaded" if run.options.dry_run else "loaded",
        )
    condition, position = counter.to_read(before.top, top), before.model_copy(update=after)
    result = _result(run.state, limit)
    return chunks.commit(condition, result, last=True, caught_up=catches_up, position=position, fingerprint=token)


def is_unchanged(extract: Extract, state: State) -> bool:
    """Whether a load would find nothing."""
    if not extract.remote:
        return probe.has_same_token(extract, state)
    counter = Counter(extract)
    position = _position(extract, state, top := counter.highest())
    return top is not None and top == position.top and counter.sums(position.settled, top) == position.sums


def _position(extract: Extract, state: State, top: Decimal | None, afresh: bool = False) -> Position:
    """Where the last run got to. That means nothing for other rows, or once the numbering has started again."""
    selection, stored = digest(str(memory.selection(extract)), 16), state.load(WindowDetails).position
    if afresh or not stored or stored.selection != selection:
        return Position(selection=selection)
    restarted = stored.settled is not None and (top is None or top < stored.settled)
    return Position(selection=selection) if restarted else stored


def _result(state: State, limit: datetime | None) -> BronzeResult:
    return BronzeResult(status="", watermark=max(filter(None, (state.watermark, limit)), default=None))
