"""A source engine: another DuckDB file, which a `database` Bronze reads by time window."""

from typing import Any, Literal

import duckdb

from incremental_assets.core.errors import DatabaseError
from incremental_assets.core.types import Type
from incremental_assets.declaration import Connection
from incremental_assets.engines import Reader
from incremental_assets.engines.duckdb.dialect import TYPES, DuckDBDialect
from incremental_assets.engines.reader import plain_field
from incremental_assets.sql.dialect import Field


class DuckDBFile(Connection):
    """A DuckDB file to read from."""

    type: Literal["duckdb_file"] = "duckdb_file"
    path: str


class DuckDBReader(Reader):
    """A read-only connection to such a file."""

    name = "duckdb"
    dialect = DuckDBDialect()

    def _connect(self, settings: dict[str, Any]) -> None:
        self._connection = duckdb.connect(self.root / settings["path"], read_only=True)
        self._connection.execute("SET TimeZone = 'UTC'")

    def close(self) -> None:
        self._connection.close()

    def _execute(self, sql: str) -> Any:
        return self._connection.execute(sql)

    def _classify(self, error: Exception) -> type[DatabaseError] | None:
        return DatabaseError if isinstance(error, duckdb.Error) else None

    def _field(self, description: Any) -> Field:
        name = str(description[1])
        return plain_field(description, TYPES.get(name) or Type("other", native=name))
