"""Where a declared table lies in the warehouse."""

from incremental_assets.core.keys import TableKey
from incremental_assets.declaration import Declaration
from incremental_assets.sql.dialect import Dialect, Table


def locate(dialect: Dialect, declaration: Declaration, key: TableKey) -> Table:
    """Return a declared table's name in a dialect."""
    named = getattr(declaration, key.layer)[key.name].named_table()
    if named:
        return dialect.parse_table(named)
    return dialect.table(getattr(declaration.schemas, key.layer), key.name)
