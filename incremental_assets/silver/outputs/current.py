"""Silver itself: the current row of each live key."""

from __future__ import annotations

from collections.abc import Sequence

from incremental_assets.core import names
from incremental_assets.core.types import TEXT
from incremental_assets.silver.columns import ACTION, AUDIT_COLUMNS
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.silver.schema_evolution import Alteration
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import select_list
from incremental_assets.sql.script import Script


class CurrentOutput(Output):
    """Creates, alters or replaces the table, and applies the decisions to it."""

    suffix = ""

    def script(self, batch: Judged) -> Script:
        plan = self.plan
        dialect = plan.dialect
        alteration = batch.change.alteration
        index = dialect.create_index(self.table, "key", plan.key, unique=True)
        if batch.change.replaces:
            rows = batch.select(plan.stored, batch.written(deletes=False))
            replacement = self.db.replace_table(self.table, plan.stored, rows)
            return Script([*dialect.drop_index(self.table, "key"), *replacement, *index])
        if alteration is Alteration.CREATE:
            return self._creation(batch) + self.db.indexing(index)

        altering = self._ddl(batch)
        computes_hash = batch.computes_hash
        stops_computing = computes_hash and bool(altering or not self._hashes_as_before(batch))
        if stops_computing:
            altering = [*self.db.stop_computing(self.table, names.ROW_HASH, TEXT), *altering]
            computes_hash = False
        statements = self._changes(batch, self._written_columns(computes_hash=computes_hash))
        lacks_hashes = stops_computing or names.ROW_HASH not in batch.change.fields
        if lacks_hashes or (batch.scope.full and not computes_hash):
            statements.append(self._rehash(batch))
        script = Script(self.db.altering(self.table, altering), statements)
        if alteration is Alteration.ADOPT:
            script += Script(index)
        return script

    def _creation(self, batch: Judged) -> Script:
        """Return what makes the table and fills it. Hashes are half of its size, and need not be stored everywhere."""
        plan = self.plan
        dialect = plan.dialect
        computing = None
        if not plan.retired:
            schema = plan.shown | AUDIT_COLUMNS
            computing = self.db.create_table_computing(self.table, schema, column=names.ROW_HASH, value=plan.row_hash())
        columns = self._written_columns(computes_hash=computing is not None)
        rows = self._upserted_rows(batch, columns)
        if not self.db.ascends(f"({rows}) u", plan.key):
            rows += f" ORDER BY {dialect.listed(plan.key)}"  # so that a change to recent keys reads only the end
        return Script(computing or self._ddl(batch), [dialect.insert(self.table, columns, rows)])

    def _hashes_as_before(self, batch: Judged) -> bool:
        before = batch.change.before
        return before is not None and set(before.hashed) == set(self.plan.hashed) and not self.plan.retired

    def _written_columns(self, *, computes_hash: bool) -> list[str]:
        return [name for name in self.plan.stored if not (computes_hash and name == names.ROW_HASH)]

    def _ddl(self, batch: Judged) -> list[str]:
        """Return the DDL that creates the table, or adds, widens and drops columns in place."""
        fields = batch.change.fields
        # An adopted table keeps its own zoned audit timestamps.
        missing_audit_columns = {name: audit_type for name, audit_type in AUDIT_COLUMNS.items() if name not in fields}
        schema = self.plan.shown | missing_audit_columns
        drops = [f"ALTER TABLE {self.table} DROP COLUMN {fields[name].sql}" for name in batch.change.dropped]
        return ddl.conform(self.plan.dialect, self.table, fields=fields or None, schema=schema) + drops

    def _upserted_rows(self, batch: Judged, columns: Sequence[str]) -> str:
        dialect = self.plan.dialect
        fields = batch.change.fields
        values = {
            name: dialect.assigned(dialect.quote(name), fields[name]) if name in fields else dialect.quote(name)
            for name in columns
        }
        return f"SELECT {select_list(dialect, values)} FROM {batch.decided} x WHERE {batch.written(deletes=False)}"

    def _changes(self, batch: Judged, columns: Sequence[str]) -> list[str]:
        """Return the statements that apply the decisions to a table that exists."""
        plan = self.plan
        dialect = plan.dialect
        statements = []
        if batch.repeated and batch.scope.rebuild:  # which writes each of those keys again, once
            key = dialect.listed(plan.key)
            repeated_keys = f"SELECT {key} FROM {self.table} GROUP BY {key} HAVING COUNT(*) > 1"
            statements.append(dialect.delete(self.table, plan.key, repeated_keys))
        if batch.counts.actions["deleted"]:
            deleted = batch.select(plan.stored, f"{dialect.quote(ACTION)} = 'deleted'")
            statements.append(dialect.delete(self.table, plan.key, deleted))
        if batch.counts.upserts:
            statements += dialect.upsert(
                self.table,
                plan.key,
                columns,
                select=self._upserted_rows(batch, columns),
                whole_rows=batch.change.fields.keys() <= {*plan.stored, *batch.change.dropped},
            )
        return statements

    def _rehash(self, batch: Judged) -> str:
        """Return the UPDATE by which the rows that Bronze has lost keep their values, under the present hash."""
        dialect = self.plan.dialect
        stored_hash = dialect.quote(names.ROW_HASH)
        row_hash = self.plan.stored_row_hash()
        assignments = [f"{stored_hash} = {row_hash}"]
        for column in map(dialect.quote, (names.CREATED, names.CHANGED)):
            assignments.append(f"{column} = COALESCE({column}, {dialect.literal(batch.now)})")
        return f"UPDATE {self.table} SET {', '.join(assignments)} WHERE {dialect.differs(stored_hash, row_hash, TEXT)}"
