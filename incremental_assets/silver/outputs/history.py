"""<table>__history, with each version of each key, and <table>__superseded, with what places a late row among them."""

from abc import abstractmethod

from incremental_assets.core import names
from incremental_assets.core.types import Schema
from incremental_assets.declaration import Bronze, Silver
from incremental_assets.silver.history.layout import HISTORY, SUPERSEDED, Layout
from incremental_assets.silver.history.revision import APPENDS, Revision
from incremental_assets.silver.history.timeline import SHOWN
from incremental_assets.silver.outputs.base import Judged, Output
from incremental_assets.sql import ddl
from incremental_assets.sql.expressions import select_as, select_list
from incremental_assets.sql.script import Script


class _Events(Output):
    """One of the two. A merge takes out the events that it has fetched, and puts in its timeline."""

    counted = True

    @staticmethod
    def is_declared(silver: Silver, bronze: Bronze) -> bool:
        return silver.history is not None

    @property
    def consulted(self) -> bool:
        return True

    @abstractmethod
    def _schema(self, layout: Layout) -> Schema:
        """The table's columns."""

    @abstractmethod
    def _fetched(self, revision: Revision) -> str:
        """The DELETE of the rows that a revision of some keys replaces."""

    @abstractmethod
    def _rows(self, revision: Revision) -> str:
        """A SELECT of its share of the timeline."""

    def script(self, batch: Judged) -> Script:
        assert batch.revised
        d, revised, schema = self.plan.dialect, batch.revised, self._schema(batch.revised.layout)
        delete = self._fetched(revised) if revised.keys else f"DELETE FROM {self.table}"
        # In key order, so that a later change to recent keys reads only the table's end.
        insert = d.insert(self.table, schema, f"{self._rows(revised)} ORDER BY {d.listed(self.plan.key)}")
        return Script(self._alter(schema, batch.change.rekeys), [delete, insert])

    def _alter(self, schema: Schema, rekeys: bool) -> list[str]:
        d, table, fields = self.plan.dialect, self.table, self.fields
        if not (fields and (rekeys or fields.keys() - schema.keys() or ddl.set_aside(d, fields, schema))):
            return ddl.conform(d, table, fields, schema, index=self.plan.key)
        # With its old rows: where DDL commits, the transaction that replaces them may yet fail.
        old = self.db.work("old", select_as(d, table, fields, schema))
        replacement = self.db.replace_table(table, schema, f"SELECT * FROM {old}")
        return [*d.drop_index(table, "key"), *replacement, *d.create_index(table, "key", self.plan.key)]


class History(_Events):
    suffix = HISTORY

    def _schema(self, layout: Layout) -> Schema:
        return layout.history

    def _fetched(self, revision: Revision) -> str:
        return self.plan.dialect.delete(self.table, [*self.plan.key, names.VALID_FROM], revision.replaced or "")

    def _rows(self, revision: Revision) -> str:
        d, q = self.plan.dialect, self.plan.dialect.quote
        is_current = f"CASE WHEN {q(names.VALID_TO)} IS NULL THEN {d.literal(True)} ELSE {d.literal(False)} END"
        columns = {name: q(name) for name in revision.layout.history} | {names.IS_CURRENT: is_current}
        return f"SELECT {select_list(d, columns)} FROM {revision.timeline} t WHERE {q(SHOWN)} = 1"


class Superseded(_Events):
    suffix = SUPERSEDED

    def _schema(self, layout: Layout) -> Schema:
        return layout.superseded

    def _fetched(self, revision: Revision) -> str:
        d = self.plan.dialect
        return d.delete(self.table, self.plan.key, f"SELECT * FROM {revision.keys} WHERE {d.quote(APPENDS)} = 0")

    def _rows(self, revision: Revision) -> str:
        d = self.plan.dialect
        return f"SELECT {d.listed(revision.layout.superseded)} FROM {revision.timeline} t WHERE {d.quote(SHOWN)} = 0"
