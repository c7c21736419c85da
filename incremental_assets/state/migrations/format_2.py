"""The state tables of format 2, and the step that leads on from them.

Its manifest did not say which loads are of one file, nor whether a file's malformed rows are a footer.
"""

from incremental_assets.core.types import Schema
from incremental_assets.sql import ddl
from incremental_assets.sql.script import Script
from incremental_assets.state.store import Store
from incremental_assets.state.tables import LOADED_FILES

_LATER_MANIFEST_COLUMNS: Schema = {name: LOADED_FILES[name] for name in ("first_load", "footer")}


class Format2Store(Store):
    """Reads format 2 as if it had been migrated, for dry runs, `status` and `read`."""

    def column(self, name: str) -> str:
        if name in _LATER_MANIFEST_COLUMNS:
            return self.db.dialect.cast("NULL", _LATER_MANIFEST_COLUMNS[name])
        return super().column(name)


def add_manifest_columns(store: Store) -> Script:
    """Give `loaded_files` the columns for files that are rewritten, and for footers."""
    fields = store.db.describe(store.loaded_files)
    return Script(ddl.conform(store.db.dialect, store.loaded_files, fields, schema=_LATER_MANIFEST_COLUMNS))
