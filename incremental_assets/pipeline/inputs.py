"""The Bronze tables that a Silver reads, as a session finds them."""

from collections.abc import Mapping

from incremental_assets.bronze.table import Preview
from incremental_assets.core.keys import TableKey
from incremental_assets.declaration import Silver
from incremental_assets.silver.inputs import Upstream
from incremental_assets.sources import source_of
from incremental_assets.sql.dialect import Table
from incremental_assets.state.session import Session


def of(session: Session, silver: TableKey, previews: Mapping[TableKey, Preview] | None = None) -> list[Upstream]:
    """Return a Silver's sources, each with the rows that a dry run would have given it."""
    declaration = session.declaration
    previews = previews or {}
    upstreams = []
    for key in declaration.upstream(silver):
        source = source_of(declaration, key.name)
        table = session.table(key)
        layout = None
        if source.traits.mirrors_a_table:
            layout = source.layout(session.store.state(table))
        upstreams.append(Upstream(source, table, preview=previews.get(key), layout=layout))
    return upstreams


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
