"""The private DuckDB that reads files, whichever engine the warehouse is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from incremental_assets.core.temporary import temporary_folder

if TYPE_CHECKING:
    import duckdb


@contextmanager
def local_duckdb() -> Iterator[duckdb.DuckDBPyConnection]:
    """A private DuckDB, in UTC, that reads files."""
    import duckdb

    with temporary_folder() as spill:
        config: dict[str, Any] = {"temp_directory": str(spill), "autoinstall_known_extensions": False}
        with closing(duckdb.connect(config=config)) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection
