"""The protocol of a source: it describes itself, says what is due, and loads it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from incremental_assets.bronze.table import Preview
from incremental_assets.core import names
from incremental_assets.core.digests import mark
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult
from incremental_assets.core.types import TIMESTAMPTZ
from incremental_assets.declaration import Bronze
from incremental_assets.engines import Warehouse
from incremental_assets.sources.loads import Load, News, Snapshot
from incremental_assets.sources.needs import Needs
from incremental_assets.sources.polling import OFTEN, SELDOM, Due, Finding, Glance, Look, Pace
from incremental_assets.sources.traits import ChangeTracker, Traits
from incremental_assets.sql.dialect import Field, Fields, Table
from incremental_assets.state.run import Run
from incremental_assets.state.store import Store


class Loaded(NamedTuple):
    """What a load gives."""

    result: BronzeResult
    preview: Preview | None = None  # of a dry run


class Source(ABC):
    """A Bronze table's source. It holds only its declaration, so any thread may use it.

    A subclass must have `describe` and `load`. The defaults suit a source that is polled, and appends typed rows.
    Loading Dagster's definitions imports every source, so one imports what is slow to import only when it loads.
    """

    settings: Any  # its block of the declaration, which a subclass gives its type
    traits: ClassVar[Traits] = Traits()

    def __init__(self, name: str, bronze: Bronze, root: Path) -> None:
        self.key, self.bronze, self.settings, self.root = TableKey("bronze", name), bronze, bronze.source, root

    # Describing itself

    @abstractmethod
    def describe(self, text: Callable[[object], str]) -> str:
        """A sentence for the asset. Whatever the user wrote goes through `text`, which escapes it."""

    def deps(self) -> Sequence[str]:
        """The keys of the Dagster assets that it reads."""
        return ()

    def columns(self, db: Warehouse, table: Table) -> dict[str, Field] | None:
        """Bronze's columns, with the audit timestamps under our names. None before its first load."""
        return db.find(table)

    def with_timestamps(self, fields: Fields, where: str) -> dict[str, Field]:
        """The columns of a query on Bronze, with the audit timestamps checked and under our names."""
        return dict(fields) | {
            name: timestamp(fields, [name], where, "Select it.") for name in (names.INGESTED, names.UPDATED)
        }

    def news(self, store: Store, table: Table, after: datetime | None, preview: Preview | None) -> News:
        """What has been loaded with a later update timestamp than `after`. It takes one statement."""
        d, tables = store.db.dialect, [preview.table] if preview else []
        tables += [] if preview and preview.replaces else [table]
        later = f" WHERE {d.quote(names.UPDATED)} > {d.literal(after)}" if after else ""
        found = store.db.rows(
            " UNION ALL ".join(f"SELECT MAX({d.quote(names.UPDATED)}) FROM {t}{later}" for t in tables)
        )
        return News(max((TIMESTAMPTZ.python(time) for (time,) in found if time), default=None))

    def withdrawn(self, store: Store, table: Table, preview: Preview | None) -> list[Load]:
        """The loads whose rows no longer count, since what they were read from has been read again."""
        return []

    def snapshots(self, store: Store, table: Table, preview: Preview | None) -> list[Snapshot]:
        """Every snapshot that has been loaded, if the source gives snapshots."""
        return []

    def needed_rows(self, db: Warehouse, table: Table, fields: Fields) -> str | None:
        """A relation of the rows of Bronze that its own later loads depend on, which `retention` must keep."""
        return None

    # Loading

    @abstractmethod
    def load(self, run: Run, needs: Needs) -> Loaded:
        """Commit what is new, under the run's claim. After a transient error it is called again."""

    @property
    def change_tracker(self) -> ChangeTracker | None:
        """How new rows are noticed, if the update timestamp does not show them."""
        return None

    # Being compared by the job `reconcile`

    @property
    def is_compared(self) -> bool:
        """Whether its loads can overlook a change, which that job then finds."""
        return False

    def compare_schedule(self) -> str | None:
        """When to compare, as a cron schedule."""
        return None

    # Saying what is due

    def pace(self, usual: float) -> Pace:
        """How often to look. `usual` is the seconds that suit a look which only asks the warehouse."""
        look = self.poll_seconds(SELDOM)
        return Pace(look, min(look, OFTEN))  # a Silver should soon follow a poll that found rows

    def poll_seconds(self, default: float) -> float:
        """The declared `poll_interval`."""
        return default if self.bronze.poll_interval is None else self.bronze.poll_interval.total_seconds()

    def glance(self, on_time: bool) -> Glance | None:
        """What can be seen without the warehouse. It is asked at every tick, and `on_time` if a look is due anyway."""
        return None

    def due(self, look: Look) -> Finding:
        """What a run would have to do. Unless a source can tell, only a load will."""
        if self.bronze.schedule:
            return Finding(seen=["extracted on its schedule"])
        # Any commit, even a quiet one, makes a new cause. So only a poll that failed is backed off.
        cause = mark(self.bronze, look.state.batch_id)
        return Finding([Due(self.key, "a poll of the source", [cause], gap=self.poll_seconds(SELDOM))])


class Comparable(Source):
    """A source that can be read whole, and so be compared with its Bronze by the job `reconcile`."""

    @abstractmethod
    def compare(self, run: Run, needs: Needs) -> Loaded:
        """Compare, and repair if asked to. The result is a ReconcileResult."""

    @property
    def is_compared(self) -> bool:
        return True


def timestamp(fields: Fields, wanted: Sequence[str], where: str, remedy: str) -> Field:
    """The first of the `wanted` columns that a table or query has, which must be a date or timestamp."""
    found = next(filter(None, (names.find(name, fields) for name in wanted)), None)
    if found is None:
        raise DeclarationError(f"{where} has no column {wanted[0]} (it has {', '.join(fields)}). {remedy}")
    if fields[found].type.kind not in ("timestamp", "timestamptz", "date"):
        raise DeclarationError(
            f"{where}: {wanted[0]} is {fields[found].type}. Make it a timestamp, in a view if need be."
        )
    return fields[found]
