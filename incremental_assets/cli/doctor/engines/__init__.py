"""What doctor knows of each engine: how to ask its catalogue, and its traps."""

from incremental_assets.cli.doctor.engines import duckdb, mysql, oracle, postgres, snowflake
from incremental_assets.cli.doctor.engines.base import UNKNOWN, Engine
from incremental_assets.declaration import Connection

# By the `type` in their settings.
ENGINES = {
    "duckdb": duckdb.ENGINE,
    "mysql": mysql.ENGINE,
    "oracle": oracle.ENGINE,
    "postgres": postgres.ENGINE,
    "snowflake": snowflake.ENGINE,
}


def engine_of(settings: Connection) -> Engine:
    """Return what doctor knows of a database. One that is not listed still gets the checks of all engines."""
    return ENGINES.get(settings.known()["type"], UNKNOWN)
