"""The tables of a source database, beside those that a pipeline reads."""

import re
from fnmatch import fnmatchcase

from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration import Declaration
from incremental_assets.engines import Reader
from incremental_assets.engines.catalogue import Listed


def lacking_tables(declaration: Declaration, connection: str, db: Reader) -> list[Listed]:
    """The tables in the schema of a `replicate` block that no Bronze reads, and that it does not `exclude`.

    `db` is the block's connection. A table without `keys` cannot simply be added.
    """
    block = declaration.replicate[connection]
    sources = [bronze.database for bronze in declaration.bronze.values() if bronze.database]
    default = db.default_schema()
    read = {
        (default, *db.dialect.parse_table(source.table).parts)[-2:]
        for source in sources
        if source.table and source.connection == connection
    }
    return [
        table
        for table in db.tables(schema_of(db, block.schema_))
        if (table.schema, table.name) not in read
        and not any(fnmatchcase(table.name.lower(), glob.lower()) for glob in block.exclude)
    ]


def schema_of(db: Reader, written: str | None) -> str:
    """A schema as the catalogue spells it. By default the connection's."""
    if written:
        return db.dialect.parse_table(written).parts[-1]
    if not (default := db.default_schema()):
        raise DeclarationError(
            f"{db.name}: the connection has no schema of its own. Name one, with --schema or `schema`."
        )
    return default


def as_written(db: Reader, name: str) -> str:
    """A name from the catalogue as a pipeline writes it: in quotes only if it needs them."""
    plain = [text for text in (name.lower(), name) if re.fullmatch(r"\w+", text)]
    return next((text for text in plain if db.dialect.parse_table(text).parts == (name,)), f'"{name}"')
