"""The files that have something to load, as values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from incremental_assets.bronze.manifest import Entry
from incremental_assets.core.errors import RefusedFile
from incremental_assets.sources.files.landing.stores import Delivery
from incremental_assets.sources.files.reading.spans import WHOLE, Span


@dataclass(frozen=True, kw_only=True)
class Content:
    """A listed file's bytes, on this machine."""

    delivery: Delivery
    local: Path
    sha256: str
    size: int  # less than the delivery's while a last line waits
    is_private: bool = False  # `local` holds the finished lines, and no writer changes it

    @property
    def path(self) -> str:
        """Where the file lies in the landing folder."""
        return self.delivery.path


@dataclass(frozen=True)
class Part:
    """The lines of a file that become one entry of the manifest."""

    captured_at: datetime
    span: Span = WHOLE
    rows_before: int = 0  # so that row numbers go on where they were
    replaces: Entry | None = None  # if these lines are read again
    snapshot_name: str | None = None
    joins: str | None = None  # the batch of the snapshot that it is a late part of, or that it completes


@dataclass(frozen=True)
class Arrival:
    """A file with something to load. It loads with all its parts, or not at all."""

    content: Content
    parts: Sequence[Part]
    chain: Sequence[Entry] = ()  # what was loaded of it before, if it has only grown
    amendments: Sequence[Entry] = ()  # to the manifest, if it loads
    follows_false_row: bool = False  # the start of its first new record was loaded as a row

    @property
    def path(self) -> str:
        """Where the file lies in the landing folder."""
        return self.content.path

    @property
    def captured_at(self) -> datetime:
        """The capture time of the file's last part."""
        return self.parts[-1].captured_at


@dataclass
class Arrivals:
    """A folder's pending files, sorted out."""

    to_load: list[Arrival] = field(default_factory=list)
    known: dict[str, list[Entry]] = field(default_factory=dict)  # the chains of touched and moved files, by location
    amendments: list[Entry] = field(default_factory=list)  # to the manifest, for those
    refusals: list[tuple[Delivery, RefusedFile]] = field(default_factory=list)
    copies: list[tuple[Delivery, str]] = field(default_factory=list)  # each with the location of its original
    warnings: list[str] = field(default_factory=list)

    def refuse(self, refusals: Iterable[tuple[Delivery, RefusedFile]]) -> None:
        """Refuse some of the files that were to load."""
        self.refusals += refusals
        refused = {delivery.path for delivery, _ in self.refusals}
        self.to_load = [arrival for arrival in self.to_load if arrival.path not in refused]
