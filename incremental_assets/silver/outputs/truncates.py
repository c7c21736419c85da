"""<table>__truncates: the place of each truncate, which keeps out the older rows that come late."""

from __future__ import annotations

from incremental_assets.declaration import Bronze, Silver
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.silver.schema_evolution import Alteration, SchemaChange
from incremental_assets.silver.steps.snapshots import place_columns
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import select_as
from incremental_assets.sql.script import Script


class TruncatesOutput(Output):
    """Writes all the truncates anew when they have changed. They are few."""

    suffix = "__truncates"
    counted = True

    @staticmethod
    def is_declared(silver: Silver, bronze: Bronze) -> bool:
        return bool(silver.truncated_when or (bronze.files and bronze.files.full_load))

    def stored(self, change: SchemaChange) -> str | None:
        """Return a SELECT of the truncates of earlier merges, if there can be any that still count."""
        if not self.wanted or change.redefined or change.alteration is Alteration.CREATE or not self.fields:
            return None
        return select_as(self.plan.dialect, self.table, fields=self.fields, schema=place_columns(self.plan))

    def script(self, batch: Judged) -> Script:
        dialect = self.plan.dialect
        schema = place_columns(self.plan)
        truncates = batch.snapshots
        script = Script(ddl.conform(dialect, self.table, fields=self.fields, schema=schema))
        if not batch.scope.full and not (truncates and truncates.any_fresh):
            return script
        script += Script.deleting(f"DELETE FROM {self.table}")
        if truncates:
            rows = f"SELECT {dialect.listed(schema)} FROM {truncates.each} t"
            script += Script.inserting(dialect.insert(self.table, schema, rows))
        return script
