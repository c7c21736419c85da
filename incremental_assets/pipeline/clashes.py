"""Refusing two declarations of one table, which would share its rows and its state."""

from collections.abc import Iterator, Sequence

from incremental_assets.core.keys import TableKey
from incremental_assets.declaration import Bronze, Declaration
from incremental_assets.silver.outputs import declared_suffixes
from incremental_assets.silver.progress import progress_of
from incremental_assets.sources import source_of
from incremental_assets.sql.dialect import Dialect, Table
from incremental_assets.state.names import locate
from incremental_assets.state.tables import TABLE_NAMES


def find_clash(d: Dialect, declaration: Declaration) -> str | None:
    """What is wrong, if two tables are one. A dialect that is connected knows more of what names mean."""
    owners: dict[str, str] = {}
    written = set[str]()
    for key, table in declaration.tables.items():
        identity, place = d.identity(locate(d, declaration, key)), f"{key.layer}.{key.name}"
        if owners.setdefault(identity, place) != place:
            return f"{place} and {owners[identity]} are both the table {identity}; give one another `target_table`"
        if not (isinstance(table, Bronze) and table.source.own_table()):  # a change feed may be read as a Bronze
            written.add(identity)
    for kept, purpose in _kept_tables(d, declaration):
        if (identity := d.identity(kept)) in written:
            return f"{owners[identity]} is the table {identity}, which is kept for {purpose}; change `target_table`"
    return None


def _kept_tables(d: Dialect, declaration: Declaration) -> Iterator[tuple[Table, str]]:
    """The tables that the pipeline writes without their being declared."""
    yield from ((d.table(declaration.schemas.incremental, name), "the pipeline's state") for name in TABLE_NAMES)
    for key in declaration.tables:
        table = locate(d, declaration, key)
        for suffix in filter(None, _suffixes(d, declaration, key)):
            yield d.companion(table, suffix), f"{key.layer}.{key.name}"


def _suffixes(d: Dialect, declaration: Declaration, key: TableKey) -> Sequence[str | None]:
    if key.layer == "bronze":
        return source_of(declaration, key.name).traits.companions
    silver = declaration.silver[key.name]
    progress = [progress_of(source_of(declaration, name)).suffix(silver, name) for name in silver.sources]
    return [*declared_suffixes(declaration, silver), *progress, *d.spare_suffixes]
