"""The state tables of format 2, and the steps that lead on from them.

Its manifest did not say which loads are of one file, nor whether a file's malformed rows are a footer. Its state
did not say up to when a table agreed with its source.
"""

from incremental_assets.core.types import Schema
from incremental_assets.sql import ddl
from incremental_assets.sql.script import Script
from incremental_assets.state.store import Store
from incremental_assets.state.tables import JOB_STATE, LOADED_FILES

_LATER_MANIFEST_COLUMNS: Schema = {name: LOADED_FILES[name] for name in ("first_load", "footer")}
_LATER_STATE_COLUMNS: Schema = {"synced_until": JOB_STATE["synced_until"]}


class Format2Store(Store):
    """Reads format 2 as if it had been migrated, for dry runs, `status` and `read`."""

    def column(self, name: str) -> str:
        if name in _LATER_MANIFEST_COLUMNS:
            return self.db.dialect.cast("NULL", _LATER_MANIFEST_COLUMNS[name])
        if name == "synced_until":
            return super().column("watermark")
        return super().column(name)


def add_manifest_columns(store: Store) -> Script:
    """Give `loaded_files` the columns for files that are rewritten, and for footers."""
    fields = store.db.describe(store.loaded_files)
    return Script(ddl.conform(store.db.dialect, store.loaded_files, fields, schema=_LATER_MANIFEST_COLUMNS))


def add_state_columns(store: Store) -> Script:
    """Give `job_state` the column `synced_until`."""
    fields = store.db.describe(store.job_state)
    return Script(ddl.conform(store.db.dialect, store.job_state, fields, schema=_LATER_STATE_COLUMNS))


def fill_synced_until(store: Store) -> Script:
    """Take each watermark for `synced_until`, until the table's next run or poll knows better."""
    quote = store.db.dialect.quote
    return Script(statements=[f"UPDATE {store.job_state} SET {quote('synced_until')} = {quote('watermark')}"])
