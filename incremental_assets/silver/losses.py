"""What a Silver's Bronze tables have lost, to `retention` or to someone's DELETE.

The manifest says how many rows each load brought. Holding that against Bronze takes a pass over it, so each answer is
worked out only when it is asked for, which no ordinary merge does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from incremental_assets.bronze.manifest import Entry, Load, Manifest
from incremental_assets.bronze.purges import PurgeDetails
from incremental_assets.silver.inputs import Upstream
from incremental_assets.sources.loads import count_rows
from incremental_assets.state.store import Store


@dataclass(frozen=True, kw_only=True)
class ShortLoad:
    """A load that still counts, and of which Bronze has fewer rows than it brought."""

    bronze: str  # the table's name in the declaration
    load: Load
    lost_rows: int
    purged: bool  # it is old enough for `retention` to have taken them


class BronzeLosses:
    """The losses of some Bronze tables, as one merge finds them."""

    def __init__(self, store: Store, bronzes: Sequence[Upstream]) -> None:
        self._store = store
        self._bronzes = bronzes

    @property
    def have_retention(self) -> bool:
        """Whether any of the tables declares `retention`. This costs no statement."""
        return any(bronze.source.bronze.retention is not None for bronze in self._bronzes)

    @property
    def purged_until(self) -> datetime | None:
        """The time up to which `retention` has taken rows from any of the tables."""
        return max(self._purges.values(), default=None)

    @property
    def any_lost(self) -> bool:
        """Whether rows are known to be gone. Without a manifest, only a purge shows that."""
        return bool(self.short_loads) or any(not self._entries[name] for name in self._purges)

    @cached_property
    def short_loads(self) -> list[ShortLoad]:
        """The loads that have lost rows, and have not been read again since."""
        short = []
        for bronze in self._bronzes:
            entries = self._entries[bronze.name]
            present = count_rows(self._store.db, bronze.table) if entries else {}
            purged_until = self._purges.get(bronze.name)
            for entry in entries:
                lost_rows = (entry.loaded_rows or 0) - present.get(entry.load, 0)
                if lost_rows > 0:
                    purged = purged_until is not None and entry.loaded_at <= purged_until
                    short.append(ShortLoad(bronze=bronze.name, load=entry.load, lost_rows=lost_rows, purged=purged))
        return short

    def reread_times(self) -> list[datetime]:
        """Return the update timestamps of which Bronze can lack a row only because its file has been read again."""
        withdrawn = {
            load.loaded_at
            for bronze in self._bronzes
            for load in bronze.source.withdrawn(self._store, bronze.table, bronze.preview)
        }
        return sorted(withdrawn - {short.load.loaded_at for short in self.short_loads})

    @cached_property
    def _purges(self) -> dict[str, datetime]:
        """How far each table has been purged, if it ever was, by its name."""
        purges = {}
        for bronze in self._bronzes:
            purged_until = self._store.state(bronze.table).load(PurgeDetails).purged_until
            if purged_until:
                purges[bronze.name] = purged_until
        return purges

    @cached_property
    def _entries(self) -> dict[str, list[Entry]]:
        """The committed entries that count, by their table's name."""
        entries = {}
        for bronze in self._bronzes:
            amended = manifest_of(self._store, bronze).amended(bronze.preview.loads if bronze.preview else ())
            entries[bronze.name] = [entry for entry in amended if entry.loaded_rows is not None]
        return entries


def manifest_of(store: Store, bronze: Upstream) -> Manifest:
    """Return a Bronze table's manifest, which is blank if a dry run would make the table anew."""
    return Manifest(store, bronze.table, blank=bronze.preview is not None and bronze.preview.replaces)
