"""Reading a source database's catalogue for `init` and `doctor`: its names, and the tables that a pipeline lacks."""

import re
from fnmatch import fnmatchcase

from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration import Declaration
from incremental_assets.engines import Reader
from incremental_assets.engines.catalogue import Listed


def lacking_tables(declaration: Declaration, connection: str, db: Reader) -> list[Listed]:
    """Return the tables in the schema of a `replicate` block that no Bronze reads, and that it does not `exclude`.

    `db` is the block's connection. A table without `keys` cannot simply be added.
    """
    block = declaration.replicate[connection]
    already_read = _tables_read(declaration, connection, db)
    lacking = []
    for table in db.tables(schema_of(db, block.schema_)):
        is_excluded = any(fnmatchcase(table.name.lower(), glob.lower()) for glob in block.exclude)
        if not is_excluded and (table.schema, table.name) not in already_read:
            lacking.append(table)
    return lacking


def _tables_read(declaration: Declaration, connection: str, db: Reader) -> set[tuple[str | None, str]]:
    """Return the schema and the name of each table that a Bronze reads through a connection."""
    default_schema = db.default_schema()
    tables = set()
    for bronze in declaration.bronze.values():
        source = bronze.database
        if source and source.table and source.connection == connection:
            *qualifiers, name = db.dialect.parse_table(source.table).parts
            schema = qualifiers[-1] if qualifiers else default_schema
            tables.add((schema, name))
    return tables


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
