"""The note beside a DuckDB file: who has it open, and how long ago it was compacted.

Closing the file merges small and thinned row groups, which rewrites the same rows again and again, and can take longer
than the run. So a large file is compacted at every 16th write only. It is lost without harm.
"""

from contextlib import suppress
from pathlib import Path

_EVERY, _LARGE_BYTES = 16, 32 << 20


class Holder:
    """The note of one file. It is written only under the file's lock."""

    def __init__(self, database: Path) -> None:
        self._database, self._note = database, Path(f"{database}.holder")
        self.name, self._writes = "another run", 0
        with suppress(OSError, ValueError):
            self.name, _, writes = self._note.read_text(encoding="utf-8").partition("\n")
            self._writes = int(writes)

    def sign(self, name: str) -> None:
        """Say who has the file now."""
        self.name = name
        self._note.write_text(f"{name}\n{self._writes}", encoding="utf-8")

    def compacts_now(self) -> bool:
        """Whether the session that is about to close should compact the file."""
        if not Path(f"{self._database}.wal").exists() or self._database.stat().st_size < _LARGE_BYTES:
            return True
        self._writes = (self._writes + 1) % _EVERY
        self.sign(self.name)
        return not self._writes
