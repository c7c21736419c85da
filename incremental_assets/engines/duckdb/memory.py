"""How much memory a run gives DuckDB, where `memory_limit` does not say.

By itself DuckDB takes up to four fifths of the machine or container, and keeps all that it has written. A run's work
is hardly slower for spilling to disk, so it starts with less, and gets more only if that fails.
"""

import os
import re
import sys
from pathlib import Path

import duckdb
from pydantic import ByteSize, TypeAdapter

_BYTES_PER_THREAD = 500 * 10**6
_LEAST_BYTES = 10**9
_OUT_OF_MEMORY = re.compile("Out of Memory|(could not|failed to) (allocate|pin)")  # at COMMIT it has no class
_REFUSED = "bad allocation"  # by the system, so that a higher limit would make it worse
_outgrown: set[Path] = set()  # the files whose runs have needed more, in this process


class Memory:
    """The limit of one open file, which its sessions share. One that the user has set is `fixed`."""

    def __init__(self, path: Path, fixed: bool) -> None:
        self._path = path
        self._fixed = fixed
        self._before: str | None = None  # the limit that has been lowered

    def lower(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Set the limit to the budget, unless the user has set one, it is lowered already, or a run needed more."""
        if _address_caps():
            # Handing rows to DuckDB starts Arrow's default pool, which reserves a gigabyte. Arrow reads this on import.
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        if self._fixed or self._before or self._path in _outgrown:
            return
        settings = connection.execute("SELECT current_setting('threads'), current_setting('memory_limit')")
        threads, limit = settings.fetchall()[0]
        # DuckDB cuts it off after one decimal. Without a second, it would show less each time that it is set back.
        self._before = re.sub(r"(\.\d) ", r"\g<1>1 ", limit)
        connection.execute(f"SET memory_limit = '{budget(threads, limit)}B'")

    def was_too_low(self, error: Exception) -> bool:
        """Return whether an error came from the lowered limit."""
        if not self._before or _REFUSED in str(error):
            return False
        return _OUT_OF_MEMORY.search(str(error)) is not None

    def outgrow(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Stop lowering this file's limit."""
        _outgrown.add(self._path)
        self.restore(connection)

    def restore(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Go back to the limit as it was, which outlasts the run if this process has another connection to the file."""
        if self._before:
            with connection.cursor() as other:  # its own transaction may have failed
                other.execute(f"SET memory_limit = '{self._before}'")


def budget(threads: int, default_limit: str) -> int:
    """Return the bytes to start with, given DuckDB's own settings, leaving room for Python, Arrow and the readers."""
    wanted = max(threads * _BYTES_PER_THREAD, _LEAST_BYTES)
    half_the_default = TypeAdapter(ByteSize).validate_python(default_limit) // 2
    # Threads and libraries take a gigabyte of addresses, and the allocator thrice the limit.
    return min(wanted, half_the_default, *(cap // 10 for cap in _address_caps()))


def _address_caps() -> list[int]:
    """Return the caps, as by `ulimit`, that count the addresses which this process reserves, used or not."""
    if sys.platform == "win32":
        return []
    import resource

    caps = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return [cap for cap in caps if cap != resource.RLIM_INFINITY]
