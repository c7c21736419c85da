"""The Bronze tables that a Silver reads, as a session finds them."""

from collections.abc import Mapping
from dataclasses import replace

from incremental_assets.bronze.emptied import EmptiedScopes
from incremental_assets.bronze.erasures import ErasureDetails
from incremental_assets.bronze.table import Preview
from incremental_assets.core.keys import TableKey
from incremental_assets.declaration import Silver
from incremental_assets.silver.inputs import Upstream
from incremental_assets.sources import Source, source_of
from incremental_assets.sql.dialect import Table
from incremental_assets.state.model import State
from incremental_assets.state.session import Session


def of(session: Session, silver: TableKey, previews: Mapping[TableKey, Preview] | None = None) -> list[Upstream]:
    """Return a Silver's sources, each with the rows that a dry run would have given it."""
    previews = previews or {}
    upstreams = []
    for key in session.declaration.upstream(silver):
        source = source_of(session.declaration, key.name)
        state = State(str(key))
        if source.traits.mirrors_a_table or session.declaration.silver[silver.name].replace_by:  # no other needs it
            state = session.store.state(session.table(key))
        upstreams.append(replace(upstream(session, silver, source, state=state), preview=previews.get(key)))
    return upstreams


def upstream(session: Session, silver: TableKey, source: Source, *, state: State) -> Upstream:
    """Return one of a Silver's sources, by that Bronze's state."""
    declared = session.declaration.silver[silver.name]
    emptied = None
    if declared.replace_by and not declared.unnest and state.load(ErasureDetails).has_erasures:
        emptied = EmptiedScopes(session.declaration, silver)
    return Upstream(source, session.table(source.key), layout=source.layout(state), emptied=emptied)


def named_in_sql(session: Session, silver: Silver) -> dict[str, Table]:
    """Return all the Bronze tables that a Silver's `sql` could name, by name. Without `sql` there are none."""
    if not silver.sql:
        return {}
    return {name: session.table(TableKey("bronze", name)) for name in session.declaration.bronze}


def read_by_sql(session: Session, key: TableKey) -> list[TableKey]:
    """Return the Bronze tables that a Silver's `sql` does name."""
    silver = session.declaration.silver[key.name]
    if not silver.sql:
        return []
    from incremental_assets.declaration import queries

    tables = {name: table.parts for name, table in named_in_sql(session, silver).items()}
    return [TableKey("bronze", name) for name in queries.tables_read(silver.sql, session.db.name, tables)]
