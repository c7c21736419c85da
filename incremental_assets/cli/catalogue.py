"""Reading a source database's catalogue for `init` and `doctor`: its names, and the tables that a pipeline lacks."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration import Declaration
from incremental_assets.engines import Reader
from incremental_assets.engines.catalogue import Listed


def lacking_tables(declaration: Declaration, connection: str, db: Reader) -> list[Listed]:
    """Return the tables in the schema of a `replicate` block that no Bronze reads, and that it does not `exclude`.

    `db` is the block's connection.
    """
    block = declaration.replicate[connection]
    lacking = []
    for table in unread(declaration, [connection], db, tables=db.tables(schema_of(db, block.schema_))):
        if not any(fnmatchcase(table.name.lower(), glob.lower()) for glob in block.exclude):
            lacking.append(table)
    return lacking


def unread(
    declaration: Declaration, connections: Collection[str], db: Reader, *, tables: Iterable[Listed]
) -> list[Listed]:
    """Return the tables that no Bronze reads through any of some connections, which lead to `db`."""
    already_read = set()
    for bronze in declaration.bronze.values():
        source = bronze.database
        if source and source.table and source.connection in connections:
            already_read.add(place_of(db, source.table, db.default_schema()))
    for connection in set(connections) & set(declaration.replicate):
        block = declaration.replicate[connection]
        for name, line in block.tables.items():
            # A query that is named after a table which it reads stands for that table, and may hide a part of it.
            if re.search(rf"\b{name}\b", str(line.get("query") or ""), re.IGNORECASE):
                already_read.add(place_of(db, name, schema_of(db, block.schema_)))
    return [table for table in tables if (table.schema, table.name) not in already_read]


def place_of(db: Reader, written: str, default_schema: str | None) -> tuple[str | None, ...]:
    """Return the schema and the name of a table, as the catalogue spells them."""
    return (default_schema, *db.dialect.parse_table(written).parts)[-2:]


def schema_of(db: Reader, written: str | None) -> str:
    """Return a schema's name as the catalogue spells it. The default is the connection's own schema."""
    if written:
        return db.dialect.parse_table(written).parts[-1]
    default_schema = db.default_schema()
    if not default_schema:
        raise DeclarationError(
            f"{db.name}: the connection has no schema of its own. Name one, with --schema or `schema`."
        )
    return default_schema


def as_written(db: Reader, name: str) -> str:
    """Return a name from the catalogue as a pipeline writes it: in quotes only if it needs them."""
    for unquoted in (name.lower(), name):
        if re.fullmatch(r"\w+", unquoted) and db.dialect.parse_table(unquoted).parts == (name,):
            return unquoted
    return f'"{name}"'
