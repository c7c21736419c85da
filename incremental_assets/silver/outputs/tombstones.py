"""<table>__deleted: the version of each deleted key, which keeps a late older row from reviving it."""

from __future__ import annotations

from incremental_assets.declaration import Bronze, Silver
from incremental_assets.silver.columns import INFERRED, WRITE
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.silver.schema_evolution import Alteration
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import select_as
from incremental_assets.sql.script import Script


class TombstonesOutput(Output):
    """Replaces the tombstones of the keys that a merge writes."""

    suffix = "__deleted"
    counted = True

    @staticmethod
    def is_declared(silver: Silver, bronze: Bronze) -> bool:
        return silver.deleted_when is not None or bronze.marks_deletes

    @property
    def wanted(self) -> bool:
        # Bronze may hold markers that are no longer declared, and a source that is held up may have left some.
        return self.plan.marks_deletes or (self.plan.several and super().wanted)

    def stored(self) -> str | None:
        """Return a SELECT of the tombstones, if there can be any."""
        if not self.wanted or not self.fields:
            return None
        return select_as(self.plan.dialect, self.table, fields=self.fields, schema=self.plan.version)

    def script(self, batch: Judged) -> Script:
        plan = self.plan
        dialect = plan.dialect
        script = Script(ddl.conform(dialect, self.table, fields=self.fields, schema=plan.version, index=plan.key))
        if self.fields:
            script += self._remove_outdated(batch)
        if batch.counts.tombstones:
            deletes = batch.select(plan.version, f"{batch.written(deletes=True)} AND {dialect.quote(INFERRED)} = 0")
            script += Script.inserting(dialect.insert(self.table, plan.version, deletes))
        return script

    def _remove_outdated(self, batch: Judged) -> Script:
        plan = self.plan
        dialect = plan.dialect
        change = batch.change
        remove_all = Script.deleting(f"DELETE FROM {self.table}")
        if change.rekeys:
            reindex = [*dialect.drop_index(self.table, "key"), *dialect.create_index(self.table, "key", plan.key)]
            return Script(reindex) + remove_all
        # Any other rebuild keeps the tombstones whose Bronze is gone, so that a late row still cannot revive them.
        if change.redefined or change.alteration is Alteration.CREATE:
            return remove_all
        if batch.counts.upserts or batch.counts.tombstones:  # those keys live again, or have a newer tombstone
            written = batch.select(plan.version, f"{dialect.quote(WRITE)} = 1")
            return Script.deleting(dialect.delete(self.table, plan.key, written))
        return Script()
