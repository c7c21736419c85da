"""How much memory a run gives DuckDB, where `memory_limit` does not say.

By itself DuckDB takes up to four fifths of the machine or container, and keeps all that it has written. A run's work
is hardly slower for spilling to disk, so it starts with less, and gets more only if that fails.
"""

import re
import sys
from pathlib import Path

import duckdb
from pydantic import ByteSize, TypeAdapter

_PER_THREAD, _LEAST = 500 * 10**6, 10**9
_OUT_OF_MEMORY = re.compile("Out of Memory|(could not|failed to) (allocate|pin)")  # at COMMIT it has no class
_outgrown = set[Path]()  # the files whose runs have needed more, in this process


class Memory:
    """The limit of one open file, which its sessions share. One that the user has set is `fixed`."""

    def __init__(self, path: Path, fixed: bool) -> None:
        self._path, self._fixed, self._lowered = path, fixed, False

    def lower(self, connection: duckdb.DuckDBPyConnection) -> None:
        if not (self._fixed or self._lowered or self._path in _outgrown):
            self._lowered = True
            settings = connection.execute("SELECT current_setting('threads'), current_setting('memory_limit')")
            connection.execute(f"SET memory_limit = '{budget(*settings.fetchall()[0])}B'")

    def was_too_low(self, error: Exception) -> bool:
        return self._lowered and bool(_OUT_OF_MEMORY.search(str(error)))

    def restore(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Go back to DuckDB's own limit."""
        _outgrown.add(self._path)
        with connection.cursor() as other:  # its own transaction may have failed
            other.execute("RESET memory_limit")


def budget(threads: int, default_limit: str) -> int:
    """The bytes to start with, given DuckDB's own settings. It leaves room for Python, Arrow and the file readers."""
    limits = [max(threads * _PER_THREAD, _LEAST), TypeAdapter(ByteSize).validate_python(default_limit) // 2]
    if sys.platform != "win32":
        import resource

        # These count addresses, of which threads and libraries take more than a gigabyte.
        caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        limits += [cap // 6 for cap in caps if cap != resource.RLIM_INFINITY]
    return min(limits)
