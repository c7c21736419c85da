"""Progress through a Bronze of ours, which commits its loads one at a time with growing update timestamps."""

from __future__ import annotations

from datetime import datetime

from incremental_assets.core import names
from incremental_assets.silver.plan import Feed, Input, Plan
from incremental_assets.silver.progress.base import Progress
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.state import Position
from incremental_assets.state.model import State
from incremental_assets.state.store import Store


class Watermark(Progress):
    def __init__(self, store: Store, plan: Plan, feed: Feed, merged: Position, scope: Scope) -> None:
        d, field, after = plan.dialect, plan.fields[names.UPDATED], merged.watermark
        self.news = feed.bronze.source.news(store, feed.bronze.table, after, feed.bronze.preview)
        self.scope = scope.at_least(Reads.ALL if self.news.revised else Reads.NEW)
        # A load that commits while we work is left whole for the next run.
        self._until = self.news.newest or after
        self.visible = f"b.{field.sql} <= {d.bound(self._until, field)}" if self._until else "1 = 0"
        if self.scope.whole or (self._until and not after):
            self.due = "1 = 1"
        elif after and self._until != after:
            self.due = f"b.{field.sql} > {d.bound(after, field)}"

    @staticmethod
    def is_behind(store: Store, bronze: Input, bronze_state: State, token: str | None, merged: Position) -> bool:
        written, after = bronze_state.last_written_at, merged.watermark
        if not written or (after and written <= after):
            return False
        # A file without rows is a load too, but may leave nothing that could move Silver's watermark.
        return bronze.source.news(store, bronze.table, after, None).newest is not None

    def watermark(self, newest: datetime | None) -> datetime | None:
        return self._until
