"""What a source tells Silver of the loads in its Bronze."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, auto

from incremental_assets.bronze.manifest import Load
from incremental_assets.core import names
from incremental_assets.core.types import TIMESTAMPTZ
from incremental_assets.engines import Warehouse
from incremental_assets.sql.dialect import Table

FIRST_FULL_LOAD = datetime(1900, 1, 1, tzinfo=UTC)  # the capture time of one that no change came before


@dataclass(frozen=True)
class News:
    """What has happened in Bronze since a Silver's watermark."""

    newest: datetime | None = None  # the update timestamp of the latest load
    revised: bool = False  # a load changes what earlier ones mean, so that all must be merged again
    tied: bool = False  # a load may have the capture time of one that another run has made
    lost_rows: int = 0  # that were loaded, and have been deleted since


class Extent(Enum):
    """What a delivery is the whole truth for."""

    TABLE = auto()
    VALUES = auto()  # the values of some columns that it holds
    FILE = auto()  # the records of its own file


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """One delivery, taken as the whole truth for some extent."""

    name: str  # as `path@batch_id`, which tells it from other loads of the same path
    aliases: Collection[str]  # all that `skip_snapshots` may call it
    captured_at: datetime
    loaded_at: datetime  # which orders the snapshots of one capture time
    parts: Sequence[Load]  # in the order of loading
    rows: int | None  # None in a dry run
    malformed_rows: int  # but for a footer. Their keys are unknown.
    partial: bool  # it only adds to what its file gave before
    file: str  # the same for all the loads of a file, under whatever paths

    @property
    def path(self) -> str:
        """The snapshot's file or folder."""
        return self.name.rpartition("@")[0]

    def is_among(self, names: Collection[str]) -> bool:
        """Return whether a list such as `skip_snapshots` means this snapshot."""
        return any(alias in names for alias in self.aliases)


def count_rows(db: Warehouse, table: Table, since: datetime | None = None) -> dict[Load, int]:
    """Return how many rows Bronze has of each load."""
    dialect = db.dialect
    load = dialect.listed([names.SOURCE_FILE, names.UPDATED])
    condition = f"{dialect.quote(names.UPDATED)} >= {dialect.literal(since)}" if since else "1 = 1"
    rows = db.rows(f"SELECT {load}, COUNT(*) FROM {table} WHERE {condition} GROUP BY {load}")
    return {Load(path, TIMESTAMPTZ.python(loaded_at)): int(count) for path, loaded_at, count in rows}
