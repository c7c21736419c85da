"""<table>__parents: the places of a child table's parent records, which keep out the children of an older one."""

from __future__ import annotations

from incremental_assets.declaration import Bronze, Silver
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.silver.schema_evolution import Alteration, SchemaChange
from incremental_assets.silver.steps.parents import PARENTS, ParentRecords, stored_columns
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import select_as
from incremental_assets.sql.script import Script


class ParentsOutput(Output):
    """Replaces the records of the parents that a merge has met."""

    suffix = PARENTS
    counted = True

    @staticmethod
    def is_declared(silver: Silver, bronze: Bronze) -> bool:
        return silver.is_child and not bronze.snapshot

    def stored(self, change: SchemaChange) -> str | None:
        """Return a SELECT of the records of earlier merges, if there can be any that still count."""
        if change.redefined or change.alteration in (Alteration.CREATE, Alteration.REKEY) or not self.fields:
            return None
        return select_as(self.plan.dialect, self.table, fields=self.fields, schema=stored_columns(self.plan))

    def script(self, batch: Judged) -> Script:
        plan = self.plan
        dialect = plan.dialect
        records = batch.snapshots
        assert isinstance(records, ParentRecords)
        schema = stored_columns(plan)
        parent = plan.snapshot_scope
        script = Script(ddl.conform(dialect, self.table, fields=self.fields, schema=schema, index=parent))
        if self.fields and (batch.change.rekeys or "replace_by" in batch.change.redefined):
            script += Script([*dialect.drop_index(self.table, "key"), *dialect.create_index(self.table, "key", parent)])
        if batch.scope.full:
            script += Script.deleting(f"DELETE FROM {self.table}")
        else:
            script += Script.deleting(dialect.delete(self.table, parent, f"SELECT * FROM {records.each} n"))
        kept = records.each if plan.silver.history else records.deciding
        rows = f"SELECT {dialect.listed(schema)} FROM {kept} n"
        return script + Script.inserting(dialect.insert(self.table, schema, rows))
