"""<table>__history, with each version of each key, and <table>__superseded, with what places a late row among them."""

from abc import abstractmethod

from incremental_assets.core import names
from incremental_assets.core.types import Schema
from incremental_assets.declaration import Bronze, Silver
from incremental_assets.silver.history.layout import HISTORY, SUPERSEDED, HistoryLayout
from incremental_assets.silver.history.revision import APPENDS, Revision
from incremental_assets.silver.history.timeline import SHOWN
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import select_as, select_list
from incremental_assets.sql.script import Script


class _EventsOutput(Output):
    """One of the two tables. A merge takes out the events that it has revised, and puts in its timeline."""

    counted = True

    @staticmethod
    def is_declared(silver: Silver, bronze: Bronze) -> bool:
        return silver.history is not None

    @abstractmethod
    def _schema(self, layout: HistoryLayout) -> Schema:
        """Return the table's columns."""

    @abstractmethod
    def _delete_revised(self, revision: Revision) -> str:
        """Return the DELETE of the rows that a revision of some keys replaces."""

    @abstractmethod
    def _rows(self, revision: Revision) -> str:
        """Return a SELECT of the table's share of the timeline."""

    def script(self, batch: Judged) -> Script:
        revision = batch.revised
        assert revision
        dialect = self.plan.dialect
        schema = self._schema(revision.layout)
        delete = self._delete_revised(revision) if revision.keys else f"DELETE FROM {self.table}"
        # In key order, so that a later change to recent keys reads only the table's end.
        insert = dialect.insert(self.table, schema, f"{self._rows(revision)} ORDER BY {dialect.listed(self.plan.key)}")
        return (
            Script(self._ddl(schema, rekeys=batch.change.rekeys)) + Script.deleting(delete) + Script.inserting(insert)
        )

    def _ddl(self, schema: Schema, *, rekeys: bool) -> list[str]:
        """Return the DDL that gives the table the columns of `schema` and no others."""
        dialect = self.plan.dialect
        fields = self.fields
        if fields and (rekeys or fields.keys() - schema.keys() or ddl.set_aside(dialect, fields, schema)):
            # With its old rows: where DDL commits, the transaction that replaces them may yet fail.
            old_rows = self.db.work("old", select_as(dialect, self.table, fields=fields, schema=schema))
            return [
                *dialect.drop_index(self.table, "key"),
                *self.db.replace_table(self.table, schema, f"SELECT * FROM {old_rows}"),
                *dialect.create_index(self.table, "key", self.plan.key),
            ]
        return ddl.conform(dialect, self.table, fields=fields, schema=schema, index=self.plan.key)


class HistoryOutput(_EventsOutput):
    """Writes the newest event of each version."""

    suffix = HISTORY

    def _schema(self, layout: HistoryLayout) -> Schema:
        return layout.history

    def _delete_revised(self, revision: Revision) -> str:
        assert revision.replaced
        return self.plan.dialect.delete(self.table, [*self.plan.key, names.VALID_FROM], revision.replaced)

    def _rows(self, revision: Revision) -> str:
        dialect = self.plan.dialect
        is_open = f"{dialect.quote(names.VALID_TO)} IS NULL"
        columns = {name: dialect.quote(name) for name in revision.layout.history}
        columns[names.IS_CURRENT] = (
            f"CASE WHEN {is_open} THEN {dialect.literal(True)} ELSE {dialect.literal(False)} END"
        )
        return f"SELECT {select_list(dialect, columns)} FROM {revision.timeline} t WHERE {dialect.quote(SHOWN)} = 1"


class SupersededOutput(_EventsOutput):
    """Writes the other events."""

    suffix = SUPERSEDED

    def _schema(self, layout: HistoryLayout) -> Schema:
        return layout.superseded

    def _delete_revised(self, revision: Revision) -> str:
        dialect = self.plan.dialect
        rewritten_keys = f"SELECT * FROM {revision.keys} WHERE {dialect.quote(APPENDS)} = 0"
        return dialect.delete(self.table, self.plan.key, rewritten_keys)

    def _rows(self, revision: Revision) -> str:
        dialect = self.plan.dialect
        columns = dialect.listed(revision.layout.superseded)
        return f"SELECT {columns} FROM {revision.timeline} t WHERE {dialect.quote(SHOWN)} = 0"
