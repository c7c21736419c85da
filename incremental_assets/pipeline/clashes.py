"""Refusing two declarations of one table, which would share its rows and its state."""

from collections.abc import Iterator, Sequence

from incremental_assets.core.keys import TableKey
from incremental_assets.declaration import Declaration
from incremental_assets.silver.outputs import declared_suffixes
from incremental_assets.silver.progress import progress_of
from incremental_assets.sources import source_of
from incremental_assets.sql.dialect import Dialect, Table
from incremental_assets.state.names import locate
from incremental_assets.state.tables import TABLE_NAMES


def find_clash(dialect: Dialect, declaration: Declaration) -> str | None:
    """Return what is wrong, if two tables are one. A dialect that is connected knows more of what names mean."""
    places: dict[str, str] = {}  # where each table is declared, by its identity
    written: set[str] = set()
    for key in declaration.tables:
        identity = dialect.identity(locate(dialect, declaration, key))
        if identity in places:
            return (
                f"{_place(key)} and {places[identity]} are both the table {identity}; give one another `target_table`"
            )
        places[identity] = _place(key)
        # A table that is only read may be a companion table, as when a change feed is read as a Bronze.
        if key.layer == "silver" or source_of(declaration, key.name).traits.materialized:
            written.add(identity)
    for table, purpose in _undeclared_tables(dialect, declaration):
        identity = dialect.identity(table)
        if identity in written:
            return f"{places[identity]} is the table {identity}, which is kept for {purpose}; change `target_table`"
    return None


def _place(key: TableKey) -> str:
    return f"{key.layer}.{key.name}"


def _undeclared_tables(dialect: Dialect, declaration: Declaration) -> Iterator[tuple[Table, str]]:
    """Yield the tables that the pipeline writes without their being declared, each with what it is kept for."""
    for name in TABLE_NAMES:
        yield dialect.table(declaration.schemas.incremental, name), "the pipeline's state"
    for key in declaration.tables:
        table = locate(dialect, declaration, key)
        for suffix in _companion_suffixes(dialect, declaration, key):
            yield dialect.companion(table, suffix), _place(key)


def _companion_suffixes(dialect: Dialect, declaration: Declaration, key: TableKey) -> Sequence[str]:
    if key.layer == "bronze":
        return source_of(declaration, key.name).traits.companions
    silver = declaration.silver[key.name]
    of_progress = [progress_of(source_of(declaration, name)).suffix(silver, name) for name in silver.sources]
    suffixes = [*declared_suffixes(declaration, silver), *of_progress, *dialect.spare_suffixes]
    return [suffix for suffix in suffixes if suffix]
