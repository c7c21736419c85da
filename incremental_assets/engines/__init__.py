"""The databases. An adapter is imported when it is first used, and alone imports its driver."""

from datetime import timedelta
from pathlib import Path
from pkgutil import resolve_name

from incremental_assets.core.errors import DeclarationError
from incremental_assets.declaration.databases import SourceDatabase, WarehouseSettings
from incremental_assets.engines.reader import Reader
from incremental_assets.engines.warehouse import Warehouse
from incremental_assets.sql.dialect import Dialect

__all__ = ["Reader", "Warehouse", "connect", "connect_reader", "offline_dialect"]

# By the `type` in their settings: each reader's class, and each warehouse's class with that of its dialect.
READERS = {
    "mysql": f"{__name__}.mysql.reader:MySQLReader",
    "oracle": f"{__name__}.oracle.reader:OracleReader",
    "postgres": f"{__name__}.postgres.reader:PostgresReader",
    "snowflake": f"{__name__}.snowflake.reader:SnowflakeReader",
}
WAREHOUSES = {
    "duckdb": (f"{__name__}.duckdb.warehouse:DuckDB", f"{__name__}.duckdb.dialect:DuckDBDialect"),
    "oracle": (f"{__name__}.oracle.warehouse:Oracle", f"{__name__}.oracle.dialect:OracleDialect"),
    "postgres": (f"{__name__}.postgres.warehouse:Postgres", f"{__name__}.postgres.dialect:PostgresDialect"),
    "snowflake": (f"{__name__}.snowflake.warehouse:Snowflake", f"{__name__}.snowflake.dialect:SnowflakeDialect"),
}


def connect(settings: WarehouseSettings, root: Path, lock_timeout: timedelta, owner: str) -> Warehouse:
    """Connect to a warehouse. Relative paths in its settings start at `root`."""
    engine_name, _ = WAREHOUSES[settings.type]
    engine: type[Warehouse] = resolve_name(engine_name)
    return engine(settings, root, lock_timeout, owner=owner)


def connect_reader(settings: SourceDatabase, root: Path) -> Reader:
    """Connect to a source database, for reading only."""
    try:
        engine: type[Reader] = resolve_name(READERS[settings.type])
    except ModuleNotFoundError as error:
        raise DeclarationError(
            f"{settings.type}: its driver {error.name} is not installed. "
            f"Run: pip install 'incremental-assets[{settings.type}]'"
        ) from None
    return engine(settings, root)


def offline_dialect(settings: WarehouseSettings) -> Dialect:
    """Return a warehouse's dialect, without its driver, a connection or the environment."""
    _, dialect_name = WAREHOUSES[settings.type]
    dialect: type[Dialect] = resolve_name(dialect_name)
    return dialect(settings.known())
