"""The private DuckDB that reads files, whichever engine the warehouse is."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from incremental_assets.core.temporary import temporary_folder

if TYPE_CHECKING:
    import duckdb

# Rows only stream through, to one consumer. By default DuckDB would take most of the machine's memory, and every
# thread holds a row group of Parquet.
MEMORY_LIMIT = "1GB"
MAX_THREADS = 4


def connect_locally(spill: Path) -> duckdb.DuckDBPyConnection:
    """Open a private DuckDB, in UTC, that reads files. Work that does not fit in memory goes to the folder `spill`."""
    import duckdb

    config: dict[str, Any] = {
        "temp_directory": str(spill),
        "memory_limit": MEMORY_LIMIT,
        "threads": min(os.cpu_count() or 1, MAX_THREADS),
        "autoinstall_known_extensions": False,
    }
    return duckdb.connect(config=config).execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")


@contextmanager
def local_duckdb() -> Iterator[duckdb.DuckDBPyConnection]:
    """Open a private DuckDB that reads files, for the length of a block."""
    with temporary_folder() as spill, closing(connect_locally(spill)) as connection:
        yield connection
