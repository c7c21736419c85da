"""Reading by time window, without leaving a late commit behind.

A run reads from the watermark, less `overlap`, up to the source's clock. The watermark then moves only as far as
`safe_watermark` allows. All times here are UTC, unless they are called wall times.
"""

import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from incremental_assets.core.errors import DatabaseError, DeclarationError, TransientError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import BronzeResult, Chunk
from incremental_assets.core.types import TIMESTAMP
from incremental_assets.engines.fingerprints import fingerprint
from incremental_assets.sources.base import Batches, ReadContext
from incremental_assets.sources.database import zones
from incremental_assets.sources.database.chunks import ChunkPlan, Chunks
from incremental_assets.sources.database.extract import EARLIEST
from incremental_assets.sources.database.safe_watermark import SafeWatermark, safe_watermark
from incremental_assets.sources.database.state import DatabaseDetails
from incremental_assets.sources.database.strategy import Strategy
from incremental_assets.sql.dialect import Field
from incremental_assets.sql.expressions import readable
from incremental_assets.state.model import State

LONGEST_REST = timedelta(days=1)  # then a load runs though nothing changed, to move the watermark and give its warnings

_SECOND = timedelta(seconds=1)
_DAY = timedelta(days=1)
_EPOCH = datetime(1970, 1, 1)
_LATEST = datetime(9999, 1, 1)  # later times could leave Python's calendar on their way to UTC


@dataclass(frozen=True, kw_only=True)
class _Window:
    """The range of cursor values that a run reads."""

    start: datetime | None
    end: datetime
    limit: datetime | None  # how far the watermark may move; None if it must stay
    safe: SafeWatermark

    def watermark(self, before: datetime | None, read_until: datetime) -> datetime | None:
        """Return the watermark once the window has been read up to a time. It never falls."""
        if self.limit is None:
            return before
        reached = min(read_until, self.limit)
        return max(before, reached) if before else reached


class TimestampCursor(Strategy):
    """One or several columns of dates or timestamps. A row is read when any of them is in the window."""

    def read(self, context: ReadContext, key: TableKey) -> Batches:
        options = context.options
        backfill = options.mode == "backfill"
        with closing(Chunks(context, key, self)) as chunks:
            state = context.state(key)
            window = self._window(state, options)
            hours = self._count_by_hour(window.start, window.end)
            planned = tuple(cut(window.start, window.end, hours, size=self.extract.settings.chunk_rows))
            parts = planned
            if options.dry_run:  # it commits nothing, so a later chunk would not see the rows of an earlier one
                parts = (Chunk(window.start, window.end, sum(hours.values())),)
            at_rest = None if backfill else self._fingerprint_to_store(window, state)

            plans = []
            for part in parts:
                last = part is parts[-1]
                result = BronzeResult(
                    status="",
                    watermark=window.watermark(state.watermark, part.end),
                    window_from=part.start,
                    window_to=part.end,
                    chunks=planned,
                )
                plan = ChunkPlan(
                    condition=self._chunk_condition(part, first=part is parts[0]),
                    rows=part.rows,
                    result=result,
                    progress={"fingerprint": at_rest if last else None},
                    last=last,
                )
                plans.append(plan)

            for number, plan in enumerate(plans, 1):
                batch = chunks.batch(plan, window.safe, following=None if plan.last else plans[number])
                title = f"chunk {number} of {len(plans)}, up to {plan.result.window_to}"
                yield replace(batch, partial=backfill, title=title, number=number, total=len(plans))

    def _window(self, state: State, options: Options) -> _Window:
        extract = self.extract
        start = self._resume_at(state.watermark)
        # The clock is read first. A transaction that is then missed began after that time, or has committed.
        clock = extract.source.now()
        end = clock + self._margins.ahead
        safe = safe_watermark(extract, state, clock=clock, newest_row=lambda: self._newest(start, end))
        if options.mode != "backfill":
            start = min(start, clock) if start else None
            return _Window(start=start, end=end, limit=safe.limit, safe=safe)
        since = options.since or extract.start
        until = min(options.until or end, end)
        start = min(since, until) if since else None
        return _Window(start=start, end=until, limit=None, safe=safe)

    def _resume_at(self, watermark: datetime | None) -> datetime | None:
        """Return where the window after a watermark starts."""
        start = self.extract.start
        if watermark is None:
            return start
        overlapping = watermark - self.extract.settings.overlap - self._margins.behind
        return max(start, overlapping) if start else overlapping

    @cached_property
    def _margins(self) -> zones.Margins:
        """How far a window reaches out for the rows that are stamped in the source's own zone."""
        extract = self.extract
        if extract.settings.timezone or all(field.type.kind == "timestamptz" for field in extract.time_cursors):
            return zones.Margins()
        return zones.margins(extract.source.utc_offset())

    def _chunk_condition(self, chunk: Chunk, *, first: bool) -> str:
        condition = self._within(chunk.start, chunk.end, floor=first)
        if first and (self.unstamped.condition or chunk.start is None):  # without a start, everything is read
            condition += f" OR ({self.extract.has_no_cursor})"
        return condition

    # For a comparison

    def pending_rows(self, state: State, captured_at: datetime) -> str:
        start = state.watermark - self._margins.behind if state.watermark else None
        end = captured_at + self.extract.settings.overlap + self._margins.ahead
        return self._within(start, end, floor=False)

    def wanted_rows(self) -> str:
        return f"{self._within(self.extract.start, None)} OR ({self.extract.has_no_cursor})"

    def check_cursors(self) -> None:
        for name, field in zip(self.extract.settings.cursor, self.extract.time_cursors, strict=True):
            if self._moves(field):
                raise DeclarationError(
                    f"The cursor {name} moves each time it is read, as now() does, so no window reaches its rows. "
                    "Name a column in `cursor` that stores when a row changed, or remove `cursor` and that column."
                )

    def _moves(self, cursor: Field) -> bool:
        """Return whether the first value from now on is later at each reading. A stored one would stay where it is."""
        if cursor.type.kind == "date":  # today's is always in the window
            return False
        from_now_on = self._range(cursor, self.extract.source.now(), None, floor=False)
        previous = None
        for _ in range(3):
            time.sleep(0.002)  # some clocks count milliseconds
            first = self._extreme("MIN", cursor, from_now_on)
            if first is None or (previous and first <= previous):
                return False
            previous = first
        return True

    # Leaving a load out. A load stores a fingerprint of the rows that the next one would read again. While the source
    # still gives that, the watermark stays, so a late commit is in the range, and changes the fingerprint.

    def is_unchanged(self, state: State) -> bool:
        stored = state.load(DatabaseDetails).fingerprint
        if not (stored and state.watermark):
            return False
        return stored == self._fingerprint(state.watermark, None)

    def _fingerprint_to_store(self, window: _Window, state: State) -> str | None:
        """Return the fingerprint that a load of the window leaves. It must be taken before the rows are read."""
        extract = self.extract
        watermark = window.watermark(state.watermark, window.end)
        if not (watermark and extract.db.settings.bills_for_uptime):
            return None
        found = self._fingerprint(watermark, window.end)
        if found and not extract.remote:  # a row that is dated ahead falls due without any change to its table
            soon = self._within(window.end, window.end + 2 * LONGEST_REST, floor=False)
            if extract.has_any(soon):
                return None
        return found

    def _fingerprint(self, watermark: datetime, end: datetime | None) -> str | None:
        extract = self.extract
        source = extract.source
        if not extract.remote:
            token = self.change_token()
            return self.stored_form(f"{token} {watermark - extract.settings.overlap}") if token else None
        start = self._resume_at(watermark)
        checksum = extract.checksum([(field.sql, field.type) for field in extract.columns.values()])
        window = self._within(start, end or source.now() + self._margins.ahead)
        if self.unstamped.condition:
            window += f" OR ({self.unstamped.condition})"
        try:
            return self.stored_form(f"{fingerprint(source, extract.rows(window), checksum)} {start}")
        except TransientError:
            raise
        except DatabaseError:  # hashing a LOB takes a grant that reading it does not
            return None

    # Asking the source

    def _newest(self, start: datetime | None, end: datetime) -> datetime | None:
        """Return the earliest moment at which the newest row of a window can have been stamped."""
        values = [self._extreme("MAX", field, self._range(field, start, end)) for field in self.extract.time_cursors]
        return max((value - self._margins.ahead for value in values if value), default=None)

    def _extreme(self, function: str, cursor: Field, condition: str) -> datetime | None:
        """Return the MIN or MAX of a cursor."""
        extract = self.extract
        value = readable(extract.source.dialect, f"{function}({self._plain_time(cursor)})", TIMESTAMP)
        (found,) = extract.source.row(extract.select(value, condition))
        return self._moment(cursor, min(found, _LATEST)) if found else None

    def _count_by_hour(self, start: datetime | None, end: datetime) -> dict[datetime, int]:
        """Return about how many rows each hour of a window has. A row counts once, though it has several cursors."""
        extract = self.extract
        dialect = extract.source.dialect
        hours: dict[datetime, int] = {}
        for field in extract.time_cursors:
            condition = f"{extract.where} AND {self._range(field, start, end)}"
            if start is None:
                condition += f" AND {field.sql} >= {dialect.bound(datetime(1, 1, 2), field)}"
            hour = dialect.hour(self._plain_time(field))
            for value, rows in extract.source.count_by(hour, f"{extract.relation} s WHERE {condition}"):
                if isinstance(value, datetime):  # MySQL's 2026-00-00 is in no hour
                    moment = self._moment(field, value)
                    hours[moment] = max(hours.get(moment, 0), int(rows))
        return hours

    # Conditions and times

    def _within(self, start: datetime | None, end: datetime | None, *, floor: bool = True) -> str:
        """Return the condition that any cursor is in [start, end): one plain range each, which an index can serve."""
        return " OR ".join(f"({self._range(field, start, end, floor=floor)})" for field in self.extract.time_cursors)

    def _range(self, field: Field, start: datetime | None, end: datetime | None, *, floor: bool = True) -> str:
        """Return the condition that one cursor is in [start, end). `floor` lowers `start` to its granularity."""
        dialect = self.extract.source.dialect
        zoned = field.type.kind == "timestamptz"
        whole_days = field.type.kind == "date"
        if start and start <= EARLIEST:
            start = None
        if end:
            end = max(end, EARLIEST)
        bounds = []
        if start:
            # When clocks go back, later moments have earlier wall times, so the range covers both offsets.
            a_day_on = min(start + _DAY, end) if end else start + _DAY
            wall = min(self._wall_times(start, a_day_on))
            if floor:
                # An Oracle DATE may hold whole days. Reading the day again is safe; assuming seconds is not.
                usual = _DAY if whole_days or field.whole_seconds else _SECOND
                wall -= (wall - _EPOCH) % (self.extract.settings.granularity or usual)
            low = min(wall.replace(tzinfo=self.extract.zone).astimezone(UTC), start) if zoned else wall
            bounds.append(f"{field.sql} >= {dialect.bound(low, field)}")
        if end:
            a_day_before = max(end - _DAY, start) if start else end - _DAY
            wall = max(self._wall_times(end, a_day_before))
            if whole_days or field.whole_seconds:
                wall += (_EPOCH - wall) % (_DAY if whole_days else _SECOND)
            bounds.append(f"{field.sql} < {dialect.bound(end if zoned else wall, field)}")
        return " AND ".join(bounds) or f"{field.sql} IS NOT NULL"

    def _wall_times(self, moment: datetime, other: datetime) -> list[datetime]:
        """Return a moment's wall time under its own offset, and under that of another moment."""
        offsets = [each.astimezone(self.extract.zone).utcoffset() or timedelta(0) for each in (moment, other)]
        return [moment.astimezone(UTC).replace(tzinfo=None) + offset for offset in offsets]

    def _plain_time(self, cursor: Field) -> str:
        dialect = self.extract.source.dialect
        return dialect.to_utc(cursor.sql) if cursor.type.kind == "timestamptz" else dialect.cast(cursor.sql, TIMESTAMP)

    def _moment(self, field: Field, value: datetime) -> datetime:
        """Return a cursor's value as the first moment that it can stand for."""
        value = max(value.replace(tzinfo=None), EARLIEST.replace(tzinfo=None))
        zone = UTC if field.type.kind == "timestamptz" else self.extract.zone
        return value.replace(tzinfo=zone).astimezone(UTC)


def cut(start: datetime | None, end: datetime, hours: Mapping[datetime, int], *, size: int) -> list[Chunk]:
    """Cut a window at whole hours into chunks of about `size` rows."""
    chunks = []
    rows = 0
    for hour, count in sorted(hours.items()):
        is_inside = (start is None or start < hour) and hour < end
        if is_inside and rows and rows + count > size:
            chunks.append(Chunk(start, hour, rows))
            start = hour
            rows = 0
        rows += count
    return [*chunks, Chunk(start, end, rows)]
