"""Time windows on a source's cursor columns. All times here are UTC unless they are called wall times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from incremental_assets.core.results import Chunk
from incremental_assets.sql.dialect import Dialect, Field

SECOND, DAY = timedelta(seconds=1), timedelta(days=1)
# Earlier times are treated as this one. Some sources write the year 1 for "never", and subtracting a day or a zone's
# offset from that would leave Python's calendar.
EARLIEST = datetime(100, 1, 1, tzinfo=UTC)
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Cursors:
    """The columns by which a source is read."""

    dialect: Dialect
    fields: Sequence[Field]
    zone: ZoneInfo
    granularity: timedelta | None

    def within(self, start: datetime | None, end: datetime | None, floor: bool = True) -> str:
        """The condition that any cursor is in [start, end): one plain range each, which an index can serve."""
        return " OR ".join(f"({self.range(field, start, end, floor)})" for field in self.fields)

    def all_null(self) -> str:
        """The condition of the rows that no window reaches."""
        return " AND ".join(f"{field.sql} IS NULL" for field in self.fields)

    def range(self, field: Field, start: datetime | None, end: datetime | None, floor: bool = True) -> str:
        """The condition that one cursor is in [start, end). `floor` lowers `start` to its granularity."""
        zoned, whole_days = field.type.kind == "timestamptz", field.type.kind == "date"
        start, end = start if start and start > EARLIEST else None, end and max(end, EARLIEST)
        bounds = [] if start or end else [f"{field.sql} IS NOT NULL"]
        if start:
            # When clocks go back, later moments have earlier wall times, so the range covers both offsets.
            wall = min(self._walls(start, min(start + DAY, end or start + DAY)))
            if floor:
                # An Oracle DATE may hold whole days. Reading the day again is safe; assuming seconds is not.
                wall -= (wall - _EPOCH) % (self.granularity or (DAY if whole_days or field.whole_seconds else SECOND))
            low = min(wall.replace(tzinfo=self.zone).astimezone(UTC), start) if zoned else wall
            bounds.append(f"{field.sql} >= {self.dialect.bound(low, field)}")
        if end:
            wall = max(self._walls(end, max(end - DAY, start or end - DAY)))
            if whole_days or field.whole_seconds:
                wall += (_EPOCH - wall) % (DAY if whole_days else SECOND)
            bounds.append(f"{field.sql} < {self.dialect.bound(end if zoned else wall, field)}")
        return " AND ".join(bounds)

    def _walls(self, moment: datetime, other: datetime) -> list[datetime]:
        """A moment's wall time under its own offset, and under that of another moment."""
        offsets = (time.astimezone(self.zone).utcoffset() or timedelta(0) for time in (moment, other))
        return [moment.astimezone(UTC).replace(tzinfo=None) + offset for offset in offsets]

    def moment(self, field: Field, value: datetime) -> datetime:
        """A cursor's value as the first moment that it can stand for."""
        value = max(value.replace(tzinfo=None), EARLIEST.replace(tzinfo=None))
        return value.replace(tzinfo=UTC if field.type.kind == "timestamptz" else self.zone).astimezone(UTC)


def cut(start: datetime | None, end: datetime, hours: Mapping[datetime, int], size: int) -> list[Chunk]:
    """Cut a window at whole hours into chunks of about `size` rows."""
    chunks, rows = [], 0
    for hour, count in sorted(hours.items()):
        if rows and rows + count > size and (start is None or start < hour) and hour < end:
            chunks.append(Chunk(start, hour, rows))
            start, rows = hour, 0
        rows += count
    return [*chunks, Chunk(start, end, rows)]
