"""Progress: which of Bronze's rows Silver has merged, and so which ones a merge must read.

Each input has its own. A watermark serves where loads commit in the order of their update timestamps, and hourly
checksums where the source has a change tracker. `MergeProgress` is that of all the inputs together.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.types import INTEGER, TIMESTAMP, Schema
from incremental_assets.declaration import Silver
from incremental_assets.silver.columns import BRONZE, NO_TIME
from incremental_assets.silver.hourly_checksums import (
    MERGED_SCHEMA,
    STORED_HOUR,
    ChangedHour,
    HourlyChecksums,
    merged_suffix,
)
from incremental_assets.silver.inputs import Input, Upstream
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import MergeScope, Reads
from incremental_assets.silver.state import MergePosition, SilverDetails
from incremental_assets.sources import Source
from incremental_assets.sources.loads import News
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag
from incremental_assets.sql.script import Script
from incremental_assets.state.model import State
from incremental_assets.state.store import Store

_HOUR = "audit__hour"
_CHECKSUM = "audit__checksum"
_DUE = "audit__due"
_AFTER = "after"  # `ChangedHour.merged_until`
_DUE_HOURS: Schema = {_HOUR: TIMESTAMP, _AFTER: TIMESTAMP, _DUE: INTEGER}


class InputProgress(ABC):
    """The rows of one input that are due, and how to remember that they were merged. It does not change once made.

    A condition here is SQL on the input's relation, under the alias `b`.
    """

    scope: MergeScope  # as it was given, or wider if Bronze's new loads call for that
    news = News()
    due: str | None = None  # the condition of the rows that are due, or None if no row is
    visible = "1 = 1"  # the condition of the rows that this run may read at all
    joins = ""  # that `due` needs
    columns: dict[str, str] = {}  # to stage with each row
    revisits = False  # `due` may hold rows that were merged before
    token: str | None = None  # Bronze's change token, for `is_behind`

    @abstractmethod
    def __init__(self, store: Store, plan: Plan, tracked: Input, *, merged: MergePosition, scope: MergeScope) -> None:
        """Find the rows that are due, after those that have been `merged`."""

    @staticmethod
    def suffix(silver: Silver, source: str) -> str | None:
        """Return the suffix of the companion table that keeps the progress through a source, if it needs one."""
        return None

    @staticmethod
    @abstractmethod
    def is_behind(
        store: Store, bronze: Upstream, *, bronze_state: State, token: str | None, merged: MergePosition
    ) -> bool:
        """Return whether a merge would find rows, at less cost than finding them. `token` is Bronze's change token."""

    @abstractmethod
    def watermark(self, newest: datetime | None) -> datetime | None:
        """Return the next watermark. `newest` is the latest update timestamp read that is not in the future."""

    def script(self, staged: Table) -> Script:
        """Return the script that notes the staged rows as merged, where the watermark is not enough."""
        return Script()


class WatermarkProgress(InputProgress):
    """Progress through a Bronze that commits its loads one at a time, with growing update timestamps."""

    def __init__(self, store: Store, plan: Plan, tracked: Input, *, merged: MergePosition, scope: MergeScope) -> None:
        dialect = plan.dialect
        updated = plan.fields[names.UPDATED]
        bronze = tracked.bronze
        after = merged.watermark
        self.news = _news(store, bronze, after=after)
        self.scope = scope.at_least(Reads.ALL) if self.news.revised else scope
        # A load that commits while we work is left whole for the next run.
        self._until = self.news.newest or after
        self.visible = f"b.{updated.sql} <= {dialect.bound(self._until, updated)}" if self._until else "1 = 0"
        if self.scope.full or (self._until and not after):
            self.due = "1 = 1"
        elif after and self._until != after:
            self.due = f"b.{updated.sql} > {dialect.bound(after, updated)}"

    @staticmethod
    def is_behind(
        store: Store, bronze: Upstream, *, bronze_state: State, token: str | None, merged: MergePosition
    ) -> bool:
        written = bronze_state.last_written_at
        after = merged.watermark
        if not written or (after and written <= after):
            return False
        # A file without rows is a load too, but may leave nothing that could move Silver's watermark.
        return _news(store, bronze, after=after).newest is not None

    def watermark(self, newest: datetime | None) -> datetime | None:
        return self._until


def _news(store: Store, bronze: Upstream, *, after: datetime | None) -> News:
    """Return what has been loaded since a time. A load whose rows were all erased may still replace some."""
    news = bronze.source.news(store, bronze.table, after=after, preview=bronze.preview)
    emptied = bronze.emptied.read(store, bronze.table) if bronze.emptied else {}
    times = [load.loaded_at for load in emptied if after is None or load.loaded_at > after]
    return replace(news, newest=_latest([news.newest, *times]))


class ChecksumProgress(InputProgress):
    """Progress through a Bronze that can commit rows with any timestamp at any time."""

    def __init__(self, store: Store, plan: Plan, tracked: Input, *, merged: MergePosition, scope: MergeScope) -> None:
        self.scope = scope
        self._plan = plan
        self._source_name = tracked.name
        self._merged = merged
        self._checksums = HourlyChecksums(store, plan, tracked, merged=merged)
        self._from_scratch = scope.full or self._checksums.fields is None
        self._due_hours: str | None = None  # a relation
        if scope.reads is Reads.REJECTS:  # an hour that is read again would hold the rejects a second time
            return

        # Taken before the rows are read, so that a row which lands in between wakes the sensor again.
        self.token = self._checksums.read_token()
        if self._from_scratch:
            self.due = "1 = 1"
            self.revisits = True
        elif hours := self._checksums.due_hours(self.token):
            rows = [(hour.start, hour.merged_until, 1) for hour in hours]
            self._due_hours = store.db.stage_rows("due", _DUE_HOURS, rows)
            self.joins = f"LEFT JOIN {self._due_hours} u ON u.{plan.dialect.quote(_HOUR)} = {self._checksums.hour}"
            self.due = self._in_due_hours(hours)
            self.revisits = any(hour.merged_until is None for hour in hours)
        self.columns = {
            _HOUR: self._checksums.hour,
            _CHECKSUM: self._checksums.checksum,
            _DUE: flag(self.due or "1 = 0"),
        }

    def _in_due_hours(self, hours: list[ChangedHour]) -> str:
        dialect = self._plan.dialect
        after = f"u.{dialect.quote(_AFTER)}"
        condition = f"u.{dialect.quote(_DUE)} = 1 AND ({after} IS NULL OR {self._checksums.updated} > {after})"
        first = min(hour.start for hour in hours)
        if first > NO_TIME:  # a plain range, by which the engine can skip the rest
            updated = self._plan.fields[names.UPDATED]
            condition += f" AND b.{updated.sql} >= {dialect.bound(first, updated)}"
        return condition

    @staticmethod
    def suffix(silver: Silver, source: str) -> str:
        return merged_suffix(silver, source)

    @staticmethod
    def is_behind(
        store: Store, bronze: Upstream, *, bronze_state: State, token: str | None, merged: MergePosition
    ) -> bool:
        return token != merged.token

    def watermark(self, newest: datetime | None) -> datetime | None:
        return _latest([self._merged.watermark, newest])

    def script(self, staged: Table) -> Script:
        if not self.due:
            return Script()
        dialect = self._plan.dialect
        quote = dialect.quote
        table = self._checksums.table
        statements = []
        if self._from_scratch:
            statements.append(f"DELETE FROM {table}")
        elif self.revisits:
            read_again = (
                f"SELECT {quote(_HOUR)} AS {quote(STORED_HOUR)} FROM {self._due_hours} u WHERE {quote(_AFTER)} IS NULL"
            )
            statements.append(dialect.delete(table, [STORED_HOUR], read_again))

        # From the very rows that were merged: a second look at Bronze could count a row that they lack.
        merged_now = f"{quote(_DUE)} = 1"
        if self._plan.unnesting:  # one row stands for each record
            merged_now += f" AND COALESCE({quote(names.INDEX)}, 0) <= 1"
        if self._plan.several:
            merged_now += f" AND {quote(BRONZE)} = {dialect.literal(self._source_name)}"
        newest = f"MAX({self._checksums.finite(quote(names.UPDATED))})"
        totals = (
            f"SELECT {quote(_HOUR)}, COUNT(*), SUM({quote(_CHECKSUM)}), {newest} "
            f"FROM {staged} WHERE {merged_now} GROUP BY {quote(_HOUR)}"
        )
        statements.append(dialect.insert(table, MERGED_SCHEMA, totals))
        return Script(ddl.conform(dialect, table, fields=self._checksums.fields, schema=MERGED_SCHEMA), statements)


def progress_of(source: Source) -> type[InputProgress]:
    """Return the way in which progress through a source's Bronze is kept."""
    return ChecksumProgress if source.change_tracker else WatermarkProgress


class MergeProgress:
    """The rows that are due from every input. It does not change once made.

    Attributes:
        by_input: Each input's progress, in the order of the plan's inputs.
        scope: The scope that was given, or a wider one if any input calls for that.
    """

    def __init__(
        self, store: Store, plan: Plan, *, details: SilverDetails, watermark: datetime | None, scope: MergeScope
    ) -> None:
        self._store = store
        self._plan = plan
        self._known = details.positions
        self._identities = [plan.dialect.identity(each.bronze.table) for each in plan.inputs]
        self._merged = [
            details.position(identity, watermark=watermark, several=plan.several) for identity in self._identities
        ]
        # A new input can change the columns that all are read into, and so what tells one reject from another.
        if plan.several and not self._known.keys() >= set(self._identities):
            scope = scope.at_least(Reads.ALL)

        by_input = self._find_due(scope)
        widened = [progress.scope for progress in by_input if progress.scope != scope]
        if widened:
            scope = widened[0]
        if any(progress.scope != scope for progress in by_input):
            by_input = self._find_due(scope)
        self.by_input = by_input
        self.scope = scope

    def _find_due(self, scope: MergeScope) -> list[InputProgress]:
        return [
            progress_of(each.bronze.source)(self._store, self._plan, each, merged=merged, scope=scope)
            for each, merged in zip(self._plan.inputs, self._merged, strict=True)
        ]

    @property
    def news(self) -> News:
        """What has happened in any of the Bronze tables since they were merged."""
        return News(
            revised=any(progress.news.revised for progress in self.by_input),
            tied=any(progress.news.tied for progress in self.by_input),
            lost_rows=sum(progress.news.lost_rows for progress in self.by_input),
        )

    @property
    def revisits(self) -> bool:
        """Whether some of the rows that are due may have been merged before."""
        return any(progress.revisits for progress in self.by_input)

    @property
    def merged_before(self) -> datetime | None:
        """The time up to which the rows of every input were merged before this run."""
        return _all_merged_until(self._merged)

    @property
    def merged_by_input(self) -> dict[str, datetime | None]:
        """The watermark of each input before this run, by its name."""
        return {each.name: merged.watermark for each, merged in zip(self._plan.inputs, self._merged, strict=True)}

    def merged_after(self, newest: datetime | None) -> datetime | None:
        """Return the time up to which the rows of every input are merged after this run."""
        return _all_merged_until(self._next_positions(newest))

    def watermark(self, newest: datetime | None = None) -> datetime | None:
        """Return the latest of the inputs' next watermarks. `newest` is the latest update timestamp that was read."""
        return _latest(progress.watermark(newest) for progress in self.by_input)

    def script(self, staged: Table) -> Script:
        """Return the script that notes the staged rows as merged."""
        return sum((progress.script(staged) for progress in self.by_input), Script())

    def details(self, newest: datetime | None) -> SilverDetails:
        """Return what to remember. An input that is held up keeps its position, unless all was to be read."""
        positions = self._next_positions(newest)
        if not self._plan.several:
            return SilverDetails(token=positions[0].token, positions={})
        kept = {} if self.scope.full else self._known
        return SilverDetails(positions=kept | dict(zip(self._identities, positions, strict=True)))

    def _next_positions(self, newest: datetime | None) -> list[MergePosition]:
        return [
            MergePosition(watermark=progress.watermark(newest), token=progress.token or merged.token)
            for progress, merged in zip(self.by_input, self._merged, strict=True)
        ]


def _latest(times: Iterable[datetime | None]) -> datetime | None:
    return max((time for time in times if time), default=None)


def _all_merged_until(positions: list[MergePosition]) -> datetime | None:
    """Return the earliest watermark of some positions, or None if any of them has none."""
    times = [position.watermark for position in positions if position.watermark]
    return min(times) if len(times) == len(positions) else None
