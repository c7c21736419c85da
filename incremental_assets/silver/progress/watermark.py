"""Progress through a Bronze of ours, which commits its loads one at a time with growing update timestamps."""

from __future__ import annotations

from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.types import TIMESTAMPTZ
from incremental_assets.engines import Warehouse
from incremental_assets.silver.plan import Input, Plan
from incremental_assets.silver.progress.base import Progress
from incremental_assets.silver.scope import Scope
from incremental_assets.state.model import State
from incremental_assets.state.store import Store


class Watermark(Progress):
    def __init__(self, store: Store, plan: Plan, state: State, scope: Scope) -> None:
        d, field, after = plan.dialect, plan.fields[names.UPDATED], state.watermark
        # A load that commits while we work is left whole for the next run.
        self._until = _newest_load(store, plan, after) or after
        self.visible = f"b.{field.sql} <= {d.bound(self._until, field)}" if self._until else "1 = 0"
        if scope.whole or (self._until and not after):
            self.due = "1 = 1"
        elif after and self._until != after:
            self.due = f"b.{field.sql} > {d.bound(after, field)}"

    @staticmethod
    def is_behind(db: Warehouse, bronze: Input, bronze_state: State, token: str | None, state: State) -> bool:
        d, written, after = db.dialect, bronze_state.last_written_at, state.watermark
        if not written or (after and written <= after):
            return False
        if bronze.source.bronze.snapshot:
            return True
        # A file without rows is a load too, but leaves nothing that could move Silver's watermark.
        newer = f"{d.quote(names.UPDATED)} > {d.literal(after)}" if after else "1 = 1"
        return bool(db.rows(d.limit(f"SELECT 1 FROM {bronze.table} WHERE {newer}", 1)))

    def watermark(self, newest: datetime | None) -> datetime | None:
        return self._until


def _newest_load(store: Store, plan: Plan, after: datetime | None) -> datetime | None:
    """When Bronze last got rows or an empty snapshot, if that was after the watermark."""
    d, table, preview = plan.dialect, plan.bronze.table, plan.bronze.preview
    places = [(preview.table, names.UPDATED, "1 = 1")] if preview else []
    if not (preview and preview.replaces):
        places.append((table, names.UPDATED, "1 = 1"))
        if plan.from_snapshots and store.exists:
            places.append((store.loaded_files, "loaded_at", store.rows_of(table)))
    selects = [
        f"SELECT MAX({d.quote(column)}) FROM {place} WHERE {condition}"
        + (f" AND {d.quote(column)} > {d.literal(after)}" if after else "")
        for place, column, condition in places
    ]
    found = [TIMESTAMPTZ.python(time) for (time,) in store.db.rows(" UNION ALL ".join(selects))]
    found += [file["loaded_at"] for file in preview.files] if preview else []
    return max(filter(None, found), default=None)
