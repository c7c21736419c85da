"""The scope of a merge: which rows it reads. That is all in which the modes of a run differ."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from incremental_assets.core.options import Options


class Reads(Enum):
    """Which rows a merge reads. Each reads Bronze's new rows too."""

    NEW = auto()
    RANGE = auto()  # the rows that were captured or loaded in a backfill's range
    REJECTS = auto()
    ALL = auto()  # all of Bronze; what Silver has from rows that Bronze has lost still counts
    REBUILD = auto()  # all of Bronze, and nothing else counts


_READS_BY_MODE = {"backfill": Reads.RANGE, "replay_rejects": Reads.REJECTS, "rebuild": Reads.REBUILD}


@dataclass(frozen=True)
class MergeScope:
    """What one merge reads."""

    reads: Reads
    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def of(cls, options: Options) -> MergeScope:
        """Return the scope that the user asked for."""
        return cls(_READS_BY_MODE.get(options.mode, Reads.NEW), options.since, options.until)

    @property
    def full(self) -> bool:
        """Whether the merge reads all of Bronze."""
        return self.reads in (Reads.ALL, Reads.REBUILD)

    @property
    def rebuild(self) -> bool:
        """Whether Silver is to be what Bronze gives, whatever it holds before the merge."""
        return self.reads is Reads.REBUILD

    def at_least(self, reads: Reads) -> MergeScope:
        """Return this scope, widened to all of Bronze if `reads` asks for that."""
        wider = MergeScope(reads)
        if wider.full and not self.rebuild:
            return wider
        return self
