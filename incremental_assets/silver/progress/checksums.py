"""Progress through an external Bronze, which can commit rows with any timestamp at any time.

For each hour of update time, <table>__merged keeps the count, checksum and newest timestamp of the rows that were
merged. Newer rows of that hour are simply due. If the others no longer add up, one came late or was purged, and the
whole hour is due again. With `late_within`, only the recent hours are added up.
"""

from __future__ import annotations

from datetime import UTC, datetime

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, INTEGER, TIMESTAMP, TIMESTAMPTZ, Schema, Type
from incremental_assets.declaration import Silver
from incremental_assets.silver.columns import BRONZE, TIMESTAMPS
from incremental_assets.silver.plan import Feed, Input, Plan
from incremental_assets.silver.progress.base import Progress
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.state import Position
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, in_utc
from incremental_assets.sql.script import Script
from incremental_assets.state.model import State
from incremental_assets.state.store import Store

NO_TIME = datetime(1900, 1, 1, tzinfo=UTC)  # stands for an update timestamp that is missing or infinite
_END = datetime(9999, 1, 1, tzinfo=UTC)
_HOUR, _CHECKSUM, _DUE = "audit__hour", "audit__checksum", "audit__due"
# The stored name of the hour is `stretch`.
_MERGED: Schema = {"stretch": TIMESTAMP, "merged_rows": BIGINT, "checksum": Type("decimal", 38, 0), "newest": TIMESTAMP}


class HourlyChecksums(Progress):
    def __init__(self, store: Store, plan: Plan, feed: Feed, merged: Position, scope: Scope) -> None:
        db, d, q = store.db, plan.dialect, plan.dialect.quote
        self._db, self._plan, self._feed, self._before, self.scope = db, plan, feed, merged.watermark, scope
        self._table = d.companion(plan.table, self.suffix(plan.silver, feed.name))
        self._fields = db.find(self._table)
        self._afresh, self._hours = scope.whole or self._fields is None, None
        self._updated = self._finite(in_utc(d, plan.fields[names.UPDATED], "b"))
        summed = [*TIMESTAMPS, *(source for sources in plan.sources.values() for source in sources), plan.marker]
        fields = [plan.fields[name] for name in sorted(set(filter(None, summed)))]
        self._hour, self._checksum = d.hour(self._updated), d.checksum([(f"b.{f.sql}", f.type) for f in fields])
        source = feed.bronze.source
        assert source.change_tracker
        self._store, self._source, self._tracker = store, source, source.change_tracker
        if scope.reads is Reads.REJECTS:  # an hour that is read again would hold the rejects a second time
            return
        # Taken before the rows are read, so that a row which lands in between wakes the sensor again.
        self.token = self._token()
        self.columns = {_HOUR: self._hour, _CHECKSUM: self._checksum}
        if self._afresh:
            self.due, self.revisits = "1 = 1", True
        elif hours := self._due_hours(merged.token):
            self._hours = db.stage_rows("due", {_HOUR: TIMESTAMP, "after": TIMESTAMP, _DUE: INTEGER}, hours)
            self.joins = f"LEFT JOIN {self._hours} u ON u.{q(_HOUR)} = {self.columns[_HOUR]}"
            self.due = f"u.{q(_DUE)} = 1 AND (u.{q('after')} IS NULL OR {self._updated} > u.{q('after')})"
            self.revisits = any(after is None for _, after, _ in hours)
            first, field = min(hour for hour, _, _ in hours), plan.fields[names.UPDATED]
            if first > NO_TIME:  # a plain range, by which the engine can skip the rest
                self.due += f" AND b.{field.sql} >= {d.bound(first, field)}"
        self.columns[_DUE] = flag(self.due or "1 = 0")

    @staticmethod
    def suffix(silver: Silver, source: str) -> str:
        return f"__merged_{source}" if len(silver.sources) > 1 else "__merged"

    @staticmethod
    def is_behind(store: Store, bronze: Input, bronze_state: State, token: str | None, merged: Position) -> bool:
        return token != merged.token

    def watermark(self, newest: datetime | None) -> datetime | None:
        return max(filter(None, (self._before, newest)), default=None)

    def script(self, staged: Table) -> Script:
        d, q = self._plan.dialect, self._plan.dialect.quote
        if not self.due:
            return Script()
        statements = [f"DELETE FROM {self._table}"] if self._afresh else []
        if self._hours and self.revisits:
            again = f"SELECT {q(_HOUR)} AS {q('stretch')} FROM {self._hours} u WHERE {q('after')} IS NULL"
            statements.append(d.delete(self._table, ["stretch"], again))
        # From the very rows that were merged: a second look at Bronze could count a row that they lack.
        newest = f"MAX({self._finite(q(names.UPDATED))})"
        ours = f" AND {q(BRONZE)} = {d.literal(self._feed.name)}" if self._plan.several else ""
        totals = (
            f"SELECT {q(_HOUR)}, COUNT(*), SUM({q(_CHECKSUM)}), {newest} "
            f"FROM {staged} WHERE {q(_DUE)} = 1{ours} GROUP BY {q(_HOUR)}"
        )
        statements.append(d.insert(self._table, _MERGED, totals))
        return Script(ddl.conform(d, self._table, self._fields, _MERGED), statements)

    def _finite(self, updated: str) -> str:
        first, last = map(self._plan.dialect.literal, (NO_TIME, _END))
        return f"CASE WHEN {updated} BETWEEN {first} AND {last} THEN {updated} ELSE {first} END"

    def overlooked(self, merged: Position) -> list[int]:
        """The rows that each hour has gained, of those that do not add up and that the next run would not read."""
        if not (self._fields and (horizon := self._horizon())):
            return []
        is_quiet = self._token() == merged.token
        return [max(gained, 0) for start, _, gained in self._unsettled(None) if is_quiet or start < horizon]

    def _token(self) -> str:
        table = self._feed.bronze.table
        state = self._store.state(table) if self._source.is_compared else None
        return self._tracker.token(self._db, table, self._feed.bronze_fields, state)

    def _horizon(self) -> datetime | None:
        """The first hour that a run reads."""
        if not (self._before and (oldest := self._tracker.oldest_expected(self._before))):
            return None
        first = oldest.replace(minute=0, second=0, microsecond=0)
        return first if first > NO_TIME else None

    def _due_hours(self, merged_token: str | None) -> list[tuple[datetime, datetime | None, int]]:
        """The hours with rows that are due, each with the time after which they are, or None for all."""
        horizon = self._horizon() if self._tracker.same_epoch(self.token, merged_token) else None
        if horizon and self.token == merged_token and not self._plan.silver.sql:  # which may read other tables
            return []
        return [(start, after, 1) for start, after, _ in self._unsettled(horizon)]

    def _unsettled(self, horizon: datetime | None) -> list[tuple[datetime, datetime | None, int]]:
        """The hours that are not as they were merged: each with the time up to which it is, and the rows it gained."""
        d, field = self._plan.dialect, self._plan.fields[names.UPDATED]
        recent = (
            f" WHERE b.{field.sql} >= {d.bound(horizon, field)} AND {self._updated} > {d.literal(NO_TIME)}"
            if horizon
            else ""
        )
        hour, rows, checksum, newest = map(d.quote, _MERGED)
        updated = d.quote(names.UPDATED)
        old = f"s.{updated} <= m.{newest}"
        intact = f"SUM({flag(old)}) = m.{rows} AND SUM(CASE WHEN {old} THEN s.{checksum} END) = m.{checksum}"
        found = self._db.rows(
            f"SELECT s.{hour}, CASE WHEN {intact} THEN m.{newest} END, COUNT(*) - COALESCE(m.{rows}, 0) FROM ("
            f"SELECT {self._hour} AS {hour}, {self._updated} AS {updated}, "
            f"{self._checksum} AS {checksum} FROM {self._feed.relation} b{recent}) s LEFT JOIN ("
            f"SELECT {hour}, SUM({rows}) AS {rows}, SUM({checksum}) AS {checksum}, MAX({newest}) AS {newest} "
            f"FROM {self._table} GROUP BY {hour}) m ON m.{hour} = s.{hour} "
            f"GROUP BY s.{hour}, m.{rows}, m.{checksum}, m.{newest} "
            f"HAVING {flag(f'{intact} AND COUNT(*) = m.{rows}')} = 0"
        )
        return [(TIMESTAMPTZ.python(start), TIMESTAMPTZ.python(after), int(gained)) for start, after, gained in found]
