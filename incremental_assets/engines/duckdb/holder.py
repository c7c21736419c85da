"""The note beside a DuckDB file: who has it open, and how long ago it was compacted.

Closing the file merges small and thinned row groups, which rewrites the same rows again and again, and can take longer
than the run. So a large file is compacted at every 16th write only. Losing the note does no harm.
"""

from contextlib import suppress
from pathlib import Path

_WRITES_PER_COMPACTION = 16
_LARGE_BYTES = 32 << 20


class Holder:
    """The note of one file, which is written only under the file's lock."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._note = Path(f"{database}.holder")
        self.name = "another run"
        self._writes = 0
        with suppress(OSError, ValueError):
            self.name, _, writes = self._note.read_text(encoding="utf-8").partition("\n")
            self._writes = int(writes)

    def sign(self, name: str) -> None:
        """Write into the note who has the file."""
        self.name = name
        with suppress(OSError):  # on a full disk, DuckDB says so if the run has to write
            self._note.write_text(f"{name}\n{self._writes}", encoding="utf-8")

    def compacts_now(self) -> bool:
        """Return whether the session that is about to close should compact the file."""
        if not Path(f"{self._database}.wal").exists() or self._database.stat().st_size < _LARGE_BYTES:
            return True
        self._writes = (self._writes + 1) % _WRITES_PER_COMPACTION
        self.sign(self.name)
        return self._writes == 0
