"""The state tables of format 1, and the steps that lead on from them.

Format 1 kept a table's rows under its name as it was declared, so that two spellings had two states. It knew a file
only by its path, and loaded it whole.
"""

from collections import defaultdict
from functools import cached_property

from incremental_assets.core.types import Schema
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.script import Script
from incremental_assets.state.migrations.format_2 import Format2Store
from incremental_assets.state.store import Store
from incremental_assets.state.tables import LOADED_FILES

_LATER_MANIFEST_COLUMNS: Schema = {
    name: LOADED_FILES[name]
    for name in ("first_line", "reading", "moved_to", "snapshot_name", "revises", "withdrawn_at")
}


class Format1Store(Format2Store):
    """Reads format 1 as if it had been migrated, for dry runs, `status` and `read`."""

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        """The names under which each table is stored, by its identity. The one that was used last comes last."""
        name = self.db.dialect.quote("table_name")
        found = defaultdict(list)
        for (spelling,) in self.db.rows(f"SELECT {name} FROM {self.job_state} ORDER BY {self.state_order()}"):
            found[self.identity(spelling)].append(spelling)
        return dict(found)

    def identity(self, stored_name: str) -> str:
        return self.db.dialect.identity(Table(tuple(stored_name.split("."))))

    def rows_of(self, table: Table) -> str:
        dialect = self.db.dialect
        identity = dialect.identity(table)
        spellings = self.spellings.get(identity, [identity])
        return f"{dialect.quote('table_name')} IN ({', '.join(map(dialect.literal, spellings))})"

    def column(self, name: str) -> str:
        if name in _LATER_MANIFEST_COLUMNS:
            return self.db.dialect.cast("NULL", _LATER_MANIFEST_COLUMNS[name])
        return super().column(name)

    def state_order(self) -> str:
        return f"{self.db.dialect.quote('last_finished_at')} NULLS FIRST, {super().state_order()}"


def name_tables_by_identity(store: Store) -> Script:
    """Keep the state of the spelling that was used last, and put all of a table's rows under its identity."""
    assert isinstance(store, Format1Store)
    literal = store.db.dialect.literal
    name = store.db.dialect.quote("table_name")
    statements = []
    for identity, spellings in store.spellings.items():
        *abandoned, used = dict.fromkeys(spellings)
        statements += [f"DELETE FROM {store.job_state} WHERE {name} = {literal(other)}" for other in abandoned]
        statements += [
            f"UPDATE {table} SET {name} = {literal(identity)} WHERE {name} = {literal(spelling)}"
            for spelling in (*abandoned, used)
            for table in (store.job_state, store.runs, store.loaded_files)
            if spelling != identity
        ]
    return Script(statements=statements)


def add_manifest_columns(store: Store) -> Script:
    """Give `loaded_files` the columns for files that grow, move or are read again."""
    fields = store.db.describe(store.loaded_files)
    return Script(ddl.conform(store.db.dialect, store.loaded_files, fields, schema=_LATER_MANIFEST_COLUMNS))
