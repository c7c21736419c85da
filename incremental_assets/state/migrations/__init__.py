"""All that is known of the formats which earlier releases stored. No other module knows an old format.

The state tables change once for the whole warehouse, by the steps in `MIGRATIONS`, which `state.upgrade` runs.

A table's details are upgraded whenever they are read, by a pure function of them and the table's declaration, and
are stored so by the table's next commit. A dry run therefore sees what a real one would. Nor could one migration do it
for all tables, since pipelines may share a warehouse, and each knows only its own declarations.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from incremental_assets.core.keys import TableKey
from incremental_assets.declaration import Declaration
from incremental_assets.engines import Warehouse
from incremental_assets.sql.script import Script
from incremental_assets.state.migrations import bronze_details, format_1, format_2, silver_details
from incremental_assets.state.model import FORMAT_FIELD, State
from incremental_assets.state.names import locate
from incremental_assets.state.store import Store
from incremental_assets.state.tables import FORMAT_VERSION

# A step looks at the warehouse and returns what is still to be done, so that it can be repeated.
Step = Callable[[Store], Script]

# The steps that lead to each format, from the one before it.
MIGRATIONS: dict[int, Sequence[Step]] = {
    2: [format_1.name_tables_by_identity, format_1.add_manifest_columns],
    3: [format_2.add_manifest_columns, format_2.add_state_columns, format_2.fill_synced_until],
}
_STORES: dict[int, type[Store]] = {1: format_1.Format1Store, 2: format_2.Format2Store}


def open_store(db: Warehouse, declaration: Declaration, version: int) -> Store:
    """Return a store that reads a warehouse of any format as if it had the present one."""

    @cache
    def keys() -> Mapping[str, TableKey]:
        return {db.dialect.identity(locate(db.dialect, declaration, key)): key for key in declaration.tables}

    def upgrade(identity: str, state: State) -> State:
        details = json.loads(state.details or "{}")
        has_stored_nothing = not details and not state.last_error
        if has_stored_nothing or FORMAT_FIELD in details or identity not in keys():
            return state
        key = keys()[identity]
        if details:
            details.setdefault("counts", None)  # format 1 counted no companion table
        if key.layer == "bronze":
            details = bronze_details.upgrade(details, declaration.bronze[key.name])
        else:
            silver = declaration.silver[key.name]
            details = silver_details.upgrade(details, silver, db=db, last_error=state.last_error)
        return replace(state, details=json.dumps(details | {FORMAT_FIELD: FORMAT_VERSION}))

    kind = _STORES.get(version, Store)
    return kind(db, declaration.schemas.incremental, version=version, upgrade=upgrade)
