"""Hourly checksums, which show the unmerged rows of a Bronze that can commit any timestamp at any time.

For each hour of update time, <table>__merged keeps the count, checksum and newest timestamp of the rows that were
merged. Newer rows of that hour are simply due. If the others no longer add up, one came late or was purged, and the
whole hour is due again. With `late_within`, only the recent hours are added up.
"""

from __future__ import annotations

from datetime import UTC, datetime
from typing import NamedTuple

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, TIMESTAMP, TIMESTAMPTZ, Schema, Type
from incremental_assets.declaration import Silver
from incremental_assets.silver.columns import NO_TIME, TIMESTAMPS
from incremental_assets.silver.inputs import Input
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.state import MergePosition
from incremental_assets.sql.expressions import flag, in_utc
from incremental_assets.state.store import Store

STORED_HOUR = "stretch"
MERGED_SCHEMA: Schema = {
    STORED_HOUR: TIMESTAMP,
    "merged_rows": BIGINT,
    "checksum": Type("decimal", 38, 0),
    "newest": TIMESTAMP,
}
_END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)


class ChangedHour(NamedTuple):
    """An hour whose rows are not those that were merged."""

    start: datetime
    merged_until: datetime | None  # the rows up to this time still add up. None if the whole hour is due.
    gained_rows: int


def merged_suffix(silver: Silver, source: str) -> str:
    """Return the suffix of the companion table that keeps the checksums of one source."""
    return f"__merged_{source}" if len(silver.sources) > 1 else "__merged"


class HourlyChecksums:
    """Compares one input with what has been merged of it. In the SQL, `b` is the input's relation."""

    def __init__(self, store: Store, plan: Plan, compared: Input, *, merged: MergePosition) -> None:
        dialect = plan.dialect
        tracker = compared.bronze.source.change_tracker
        assert tracker
        self._store = store
        self._plan = plan
        self._input = compared
        self._merged = merged
        self._tracker = tracker
        self.table = dialect.companion(plan.table, merged_suffix(plan.silver, compared.name))
        self.fields = store.db.find(self.table)

        summed = {*TIMESTAMPS, *plan.used_fields}
        summed.update(name for name in (plan.marker, plan.truncate_marker) if name)
        fields = plan.fields
        if plan.unnesting:
            fields = plan.unnesting.record_fields
            summed.add(plan.unnesting.list_field)
        summed_fields = [fields[name] for name in sorted(plan.record_columns(summed))]
        # SQL for a row's update time, its hour and its checksum
        self.updated = self.finite(in_utc(dialect, plan.fields[names.UPDATED], "b"))
        self.hour = dialect.hour(self.updated)
        self.checksum = dialect.checksum([(f"b.{field.sql}", field.type) for field in summed_fields])

    def finite(self, timestamp: str) -> str:
        """Return SQL for a timestamp, which is NO_TIME if it is missing or infinite."""
        first = self._plan.dialect.literal(NO_TIME)
        last = self._plan.dialect.literal(_END_OF_TIME)
        return f"CASE WHEN {timestamp} BETWEEN {first} AND {last} THEN {timestamp} ELSE {first} END"

    def read_token(self) -> str:
        """Return the Bronze table's change token."""
        bronze = self._input.bronze
        state = self._store.state(bronze.table) if bronze.source.is_compared else None
        return self._tracker.token(self._store.db, bronze.table, fields=self._input.bronze_fields, state=state)

    def due_hours(self, token: str) -> list[ChangedHour]:
        """Return the hours that have rows for a merge to read, given the Bronze table's change `token`."""
        horizon = self._horizon() if self._tracker.same_epoch(token, self._merged.token) else None
        if horizon and token == self._merged.token and not self._plan.silver.sql:  # `sql` may read other tables
            return []
        return self._changed_hours(horizon)

    def overlooked_rows(self) -> list[int]:
        """Return the rows gained by each hour that does not add up, and that the next merge would not read."""
        horizon = self._horizon()
        if not self.fields or not horizon:
            return []
        reads_nothing = self.read_token() == self._merged.token
        return [max(hour.gained_rows, 0) for hour in self._changed_hours(None) if reads_nothing or hour.start < horizon]

    def _horizon(self) -> datetime | None:
        """Return the first hour that a merge looks at, or None if it looks at all."""
        watermark = self._merged.watermark
        oldest = self._tracker.oldest_expected(watermark) if watermark else None
        if oldest is None:
            return None
        first = oldest.replace(minute=0, second=0, microsecond=0)
        return first if first > NO_TIME else None

    def _changed_hours(self, horizon: datetime | None) -> list[ChangedHour]:
        """Return the hours from `horizon` on that are not as they were merged."""
        dialect = self._plan.dialect
        hour, rows, checksum, newest = map(dialect.quote, MERGED_SCHEMA)
        updated = dialect.quote(names.UPDATED)
        present = (
            f"SELECT {self.hour} AS {hour}, {self.updated} AS {updated}, {self.checksum} AS {checksum} "
            f"FROM {self._input.relation} b"
        )
        if horizon:
            field = self._plan.fields[names.UPDATED]
            present += (
                f" WHERE b.{field.sql} >= {dialect.bound(horizon, field)} "
                f"AND {self.updated} > {dialect.literal(NO_TIME)}"
            )
        merged = (
            f"SELECT {hour}, SUM({rows}) AS {rows}, SUM({checksum}) AS {checksum}, MAX({newest}) AS {newest} "
            f"FROM {self.table} GROUP BY {hour}"
        )
        is_old = f"s.{updated} <= m.{newest}"
        intact = f"SUM({flag(is_old)}) = m.{rows} AND SUM(CASE WHEN {is_old} THEN s.{checksum} END) = m.{checksum}"
        unchanged = f"{intact} AND COUNT(*) = m.{rows}"
        found = self._store.db.rows(
            f"SELECT s.{hour}, CASE WHEN {intact} THEN m.{newest} END, COUNT(*) - COALESCE(m.{rows}, 0) "
            f"FROM ({present}) s LEFT JOIN ({merged}) m ON m.{hour} = s.{hour} "
            f"GROUP BY s.{hour}, m.{rows}, m.{checksum}, m.{newest} HAVING {flag(unchanged)} = 0"
        )
        return [
            ChangedHour(TIMESTAMPTZ.python(start), TIMESTAMPTZ.python(merged_until), int(gained))
            for start, merged_until, gained in found
        ]
