"""<table>__deleted: the version of each deleted key, which keeps a late older row from reviving it."""

from __future__ import annotations

from incremental_assets.declaration import Bronze, Silver
from incremental_assets.silver.change import Alteration
from incremental_assets.silver.columns import (
    INFERRED,
    WRITE,
)
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import select_as
from incremental_assets.sql.script import Script


class Tombstones(Output):
    suffix = "__deleted"
    counted = True

    @staticmethod
    def is_declared(silver: Silver, bronze: Bronze) -> bool:
        return bool(silver.deleted_when or bronze.marks_deletes)

    @property
    def wanted(self) -> bool:
        # Bronze may hold markers that are no longer declared, and a source that is held up may have left some.
        return self.plan.marks_deletes or (self.plan.several and super().wanted)

    @property
    def consulted(self) -> bool:
        return True

    def stored(self) -> str | None:
        """A SELECT of the tombstones, if there can be any."""
        plan = self.plan
        return select_as(plan.dialect, self.table, self.fields, plan.version) if self.wanted and self.fields else None

    def script(self, batch: Judged) -> Script:
        plan, d, change, counts = self.plan, self.plan.dialect, batch.change, batch.counts
        alter, statements = ddl.conform(d, self.table, self.fields, plan.version, index=plan.key), []
        if self.fields and change.rekeys:
            alter += d.drop_index(self.table, "key") + d.create_index(self.table, "key", plan.key)
        # Any other rebuild keeps the tombstones whose Bronze is gone, so that a late row still cannot revive them.
        if self.fields and (change.redefined or change.rekeys or change.alteration is Alteration.CREATE):
            statements.append(f"DELETE FROM {self.table}")
        elif self.fields and (counts.upserts or counts.tombstones):  # those keys live again, or have a newer one
            statements.append(d.delete(self.table, plan.key, batch.select(plan.version, f"{d.quote(WRITE)} = 1")))
        if counts.tombstones:
            deletes = batch.select(plan.version, f"{batch.written(deletes=True)} AND {d.quote(INFERRED)} = 0")
            statements.append(d.insert(self.table, plan.version, deletes))
        return Script(alter, statements)
