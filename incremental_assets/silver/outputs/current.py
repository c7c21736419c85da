"""Silver itself: the current row of each live key."""

from __future__ import annotations

from incremental_assets.core import names
from incremental_assets.core.types import TEXT
from incremental_assets.silver.change import Alteration
from incremental_assets.silver.columns import (
    ACTION,
    AUDIT_COLUMNS,
)
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import select_list
from incremental_assets.sql.script import Script


class Current(Output):
    suffix = ""

    def script(self, batch: Judged) -> Script:
        plan, d, table = self.plan, self.plan.dialect, self.table
        index = d.create_index(table, "key", plan.key, unique=True)
        if not batch.change.replaces:
            script = Script(self._alter(batch), self._write(batch))
            if batch.change.alteration is Alteration.CREATE:
                return script + self.db.indexing(index)
            return script + Script(index if batch.change.alteration is Alteration.ADOPT else ())
        rows = batch.select(plan.stored, batch.written(deletes=False))
        replacement = d.drop_index(table, "key") + self.db.replace_table(table, plan.stored, rows)
        return Script(replacement + index)

    def _alter(self, batch: Judged) -> list[str]:
        """The DDL that creates the table, or adds and widens columns in place."""
        plan, d, fields = self.plan, self.plan.dialect, batch.change.fields
        # An adopted table keeps its own zoned audit timestamps.
        schema = plan.schema | {name: type for name, type in AUDIT_COLUMNS.items() if name not in fields}
        drops = [f"ALTER TABLE {self.table} DROP COLUMN {fields[name].sql}" for name in batch.change.dropped]
        return ddl.conform(d, self.table, fields or None, schema) + drops

    def _write(self, batch: Judged) -> list[str]:
        plan, d, q, fields = self.plan, self.plan.dialect, self.plan.dialect.quote, batch.change.fields
        values = {n: d.assigned(q(n), fields[n]) if n in fields else q(n) for n in plan.stored}
        upserts = f"SELECT {select_list(d, values)} FROM {batch.decided} x WHERE {batch.written(deletes=False)}"
        if not fields:
            # In key order, so that a later change to recent keys reads only the table's end.
            return [d.insert(self.table, plan.stored, f"{upserts} ORDER BY {d.listed(plan.key)}")]
        statements = []
        if batch.repeated and batch.scope.rebuild:  # which writes each of those keys again, once
            key = d.listed(plan.key)
            statements.append(
                d.delete(self.table, plan.key, f"SELECT {key} FROM {self.table} GROUP BY {key} HAVING COUNT(*) > 1")
            )
        if batch.counts.actions["deleted"]:
            statements.append(d.delete(self.table, plan.key, batch.select(plan.stored, f"{q(ACTION)} = 'deleted'")))
        if batch.counts.upserts:
            statements += d.upsert(
                self.table, plan.key, list(plan.stored), upserts, fields.keys() <= {*plan.stored, *batch.change.dropped}
            )
        if batch.scope.whole:  # the rows whose Bronze is gone keep their values, under the new hash
            row_hash = plan.row_hash()
            times = "".join(
                f", {q(n)} = COALESCE({q(n)}, {d.literal(batch.now)})" for n in (names.CREATED, names.CHANGED)
            )
            statements.append(
                f"UPDATE {self.table} SET {q(names.ROW_HASH)} = {row_hash}{times} "
                f"WHERE {d.differs(q(names.ROW_HASH), row_hash, TEXT)}"
            )
        return statements
