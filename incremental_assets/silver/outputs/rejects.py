"""<table>__rejects: the rows that failed a cast or a rule, as delivered, with column, reason and origin."""

from __future__ import annotations

from incremental_assets.core import names
from incremental_assets.engines import Warehouse
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.rejects.closing import IS_NEW, Verdicts
from incremental_assets.silver.rejects.new import REJECT_ID
from incremental_assets.silver.rejects.stored import CLOSED_BY, CLOSURE, EVERY_ROW, REJECTS, StoredRejects
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import same_key
from incremental_assets.sql.script import Script


class RejectsOutput(Output):
    """Takes out the rejects that were judged again, closes those that are moot, and adds the new ones."""

    suffix = REJECTS
    counted = True

    def __init__(self, db: Warehouse, plan: Plan) -> None:
        super().__init__(db, plan)
        self.stored = StoredRejects(db, plan)

    def script(self, batch: Judged) -> Script:
        script = Script()
        rejudged = self.stored.rejudged(batch.scope, batch.change, batch.staged)
        if rejudged == EVERY_ROW:
            script += Script.deleting(f"DELETE FROM {self.table}")
        elif rejudged:
            script += Script.deleting(f"DELETE FROM {self.table} WHERE {rejudged}")
        if batch.verdicts and batch.verdicts.closed_stored:
            script += Script(statements=[self._close(batch.verdicts)])
        if batch.verdicts and batch.rejected:
            script += Script.inserting(self._insert(batch, batch.verdicts))
        if script.statements or batch.scope.full:
            script += Script(self._ddl())
        return script

    def closing_script(self, verdicts: Verdicts | None) -> Script:
        """Return the script of a merge that has read no row, and so can only close rejects."""
        if verdicts and verdicts.closed_stored:
            return Script(self._ddl(), [self._close(verdicts)])
        return Script()

    def _ddl(self) -> list[str]:
        return ddl.conform(self.plan.dialect, self.table, fields=self.stored.fields, schema=self.stored.schema)

    def _close(self, verdicts: Verdicts) -> str:
        dialect = self.plan.dialect
        reject_id = dialect.quote(REJECT_ID)
        closed_at = dialect.quote(names.CLOSED)
        closed_by = dialect.quote(CLOSED_BY)
        closure = f"{closed_at} = {dialect.literal(verdicts.now)}, {closed_by} = {dialect.literal(verdicts.closed_by)}"
        is_stored = f"{dialect.quote(IS_NEW)} = 0"
        closed = f"SELECT {reject_id} FROM {verdicts.table} v WHERE {is_stored} AND v.{closed_by} IS NOT NULL"
        return f"UPDATE {self.table} SET {closure} WHERE {closed_at} IS NULL AND {reject_id} IN ({closed})"

    def _insert(self, batch: Judged, verdicts: Verdicts) -> str:
        dialect = self.plan.dialect
        on = same_key(dialect, [REJECT_ID], left="v", right="r")
        batch_and_time = f"{dialect.literal(batch.batch_id)}, {dialect.literal(batch.now)}"
        rows = (
            f"SELECT r.*, {batch_and_time}, {dialect.listed(CLOSURE, 'v')} "
            f"FROM {batch.rejected} r JOIN {verdicts.table} v ON {on} WHERE v.{dialect.quote(IS_NEW)} = 1"
        )
        return dialect.insert(self.table, self.stored.schema, rows)
