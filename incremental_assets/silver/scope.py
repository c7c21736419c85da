"""A run's mode, as what the merge reads."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from incremental_assets.core.options import Options


class Reads(Enum):
    """Which rows a merge reads. Each reads Bronze's new rows too."""

    NEW = auto()
    RANGE = auto()  # those captured or loaded in a backfill's range
    REJECTS = auto()
    ALL = auto()  # all of Bronze; what Silver has from rows that Bronze has lost still counts
    REBUILD = auto()  # all of Bronze, and nothing else counts


@dataclass(frozen=True)
class Scope:
    """What one merge reads."""

    reads: Reads
    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def of(cls, options: Options) -> Scope:
        """What the user asked for."""
        modes = {"backfill": Reads.RANGE, "replay_rejects": Reads.REJECTS, "rebuild": Reads.REBUILD}
        return cls(modes.get(options.mode, Reads.NEW), options.since, options.until)

    @property
    def whole(self) -> bool:
        """Whether it is all of Bronze."""
        return self.reads in (Reads.ALL, Reads.REBUILD)

    @property
    def rebuild(self) -> bool:
        """Whether Silver is to be what Bronze gives, whatever it holds now."""
        return self.reads is Reads.REBUILD

    def at_least(self, reads: Reads) -> Scope:
        """This scope, widened to all of Bronze if `reads` is."""
        return Scope(reads) if Scope(reads).whole and not self.rebuild else self
