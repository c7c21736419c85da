"""The protocol of a source: it says whether it has work, and reads batches. It writes nothing."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from incremental_assets.bronze.batch import Batch
from incremental_assets.bronze.loader import Loader
from incremental_assets.bronze.manifest import Load
from incremental_assets.bronze.table import BronzeTable, Preview
from incremental_assets.core import names
from incremental_assets.core.digests import mark
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.types import TIMESTAMPTZ
from incremental_assets.declaration import Bronze
from incremental_assets.engines import Warehouse
from incremental_assets.sources.loads import Extent, News, Snapshot
from incremental_assets.sources.needs import Needs
from incremental_assets.sources.polling import OFTEN, SELDOM, Due, Finding, Listing, Pace, PollContext
from incremental_assets.sources.traits import ChangeTracker, Layout, Traits
from incremental_assets.sql.dialect import Field, Fields, Table
from incremental_assets.state.model import State
from incremental_assets.state.protocol import blaming
from incremental_assets.state.session import Session
from incremental_assets.state.store import Store

Batches = Generator[Batch, None, None]


class ReadContext:
    """What a source is given to read with: the connections, the run's options, and the tables that it feeds."""

    def __init__(self, loader: Loader, needs: Mapping[TableKey, Needs], *, key: TableKey | None = None) -> None:
        self._loader = loader
        self.keys = list(loader.runs)
        self._run = loader.runs[key or self.keys[0]]
        self.session = self._run.session
        self.options = self._run.options
        self.needs = needs  # what each table's Silvers need of its deliveries

    @property
    def db(self) -> Warehouse:
        """The warehouse, for queries and work tables."""
        return self.session.db

    @property
    def batch_id(self) -> str:
        """The id of the next commit."""
        return self._run.batch_id

    def of(self, key: TableKey) -> ReadContext:
        """Return the context with one table's own options, where those of several may differ."""
        return ReadContext(self._loader, self.needs, key=key)

    def blaming(self, key: TableKey) -> AbstractContextManager[None]:
        """Surround work for one of several tables. After an error in it, `read` is called again without that table."""
        return blaming(self._loader.runs[key])

    def now(self) -> datetime:
        """Return the warehouse's clock, without a round trip."""
        return self._run.now()

    def state(self, key: TableKey) -> State:
        """Return a table's state, without a look at the table."""
        return self._loader.runs[key].state

    def table(self, key: TableKey) -> BronzeTable:
        """Return a table as the last commit left it. Ask again after each batch."""
        return self._loader.table(key)


class Source(ABC):
    """A Bronze table's source. It holds only its declaration, so any thread may use it.

    A subclass must have `describe` and `read`. The defaults suit a source that is polled, and gives typed rows.
    Loading Dagster's definitions imports every source, so one imports what is slow to import only when it reads.
    """

    settings: Any  # its block of the declaration, which a subclass gives its type
    traits: ClassVar[Traits] = Traits()

    def __init__(self, name: str, bronze: Bronze, root: Path) -> None:
        self.key = TableKey("bronze", name)
        self.bronze = bronze
        self.settings = bronze.source
        self.root = root

    # Describing itself

    @abstractmethod
    def describe(self, text: Callable[[object], str]) -> str:
        """Return a sentence for the asset. Whatever the user wrote goes through `text`, which escapes it."""

    def origin(self) -> str:
        """Return where the rows are kept before they are loaded, which no erasure reaches."""
        return f"the source of {self.key}"

    def deps(self) -> Sequence[str]:
        """Return the keys of the Dagster assets that the source reads."""
        return ()

    @property
    def shared_log(self) -> str | None:
        """The name of a log that feeds other tables too. One `read` serves all, and their Silvers commit as one."""
        return None

    @property
    def is_compared(self) -> bool:
        """Whether loads can overlook a change, which the job `reconcile` then finds."""
        return False

    def compare_schedule(self) -> str | None:
        """Return when to compare, as a cron schedule."""
        return None

    # Is there work?

    def listing(self, *, on_time: bool) -> Listing | None:
        """Return what can be seen without the warehouse. Every tick asks, and is `on_time` if a poll is due anyway."""
        return None

    def has_work(self, poll: PollContext) -> Finding:
        """Return what a run would have to do. Unless a source can tell, only reading it will."""
        if self.bronze.schedule:
            return Finding(seen=["extracted on its schedule"])
        # Any commit, even a quiet one, makes a new cause. So only a poll that failed is backed off.
        cause = mark(self.bronze, poll.state.batch_id)
        return Finding(due=[Due(self.key, "a poll of the source", [cause], gap=self.poll_seconds(SELDOM))])

    def has_news(self, session: Session, *, after: str) -> bool:
        """Return whether a `shared_log` has more than a result's `log_position` says. This needs no warehouse."""
        return False

    def pace(self, usual: float) -> Pace:
        """Return how often to poll. `usual` is the seconds that suit a poll which only asks the warehouse."""
        poll = self.poll_seconds(SELDOM)
        return Pace(poll, min(poll, OFTEN))  # a Silver should soon follow a poll that found rows

    def poll_seconds(self, default: float) -> float:
        """Return the declared `poll_interval`."""
        return default if self.bronze.poll_interval is None else self.bronze.poll_interval.total_seconds()

    # Reading

    @abstractmethod
    def read(self, context: ReadContext) -> Batches:
        """Yield what is new, in at least one batch. Each has been committed when the next is asked for.

        After a transient error it is called again, and goes on from the last checkpoint. If the warehouse does not
        take some deliveries, RefusedRows is raised at the `yield`, where the source may give a batch without them.
        """

    # What Silver asks about the rows in Bronze

    @property
    def change_tracker(self) -> ChangeTracker | None:
        """How new rows are noticed, if the update timestamp does not show them."""
        return None

    def columns(self, db: Warehouse, table: Table) -> dict[str, Field] | None:
        """Return Bronze's columns, with the audit timestamps under our names, or None before its first load."""
        return db.find(table)

    def layout(self, state: State) -> Layout | None:
        """Return the columns that the source has at present, if it `mirrors_a_table` and has been loaded."""
        return None

    def with_timestamps(self, fields: Fields, where: str) -> dict[str, Field]:
        """Return the columns of a query on Bronze, with the audit timestamps checked and under our names."""
        found = dict(fields)
        for name in (names.INGESTED, names.UPDATED):
            found[name] = timestamp_field(fields, [name], where=where, remedy="Select it.")
        return found

    def news(self, store: Store, table: Table, after: datetime | None, preview: Preview | None) -> News:
        """Return what has been loaded with a later update timestamp than `after`. It takes one statement."""
        dialect = store.db.dialect
        updated = dialect.quote(names.UPDATED)
        tables = [preview.table] if preview else []
        if not (preview and preview.replaces):
            tables.append(table)
        later = f" WHERE {updated} > {dialect.literal(after)}" if after else ""
        found = store.db.rows(" UNION ALL ".join(f"SELECT MAX({updated}) FROM {each}{later}" for each in tables))
        return News(max((TIMESTAMPTZ.python(time) for (time,) in found if time), default=None))

    def withdrawn(self, store: Store, table: Table, preview: Preview | None) -> list[Load]:
        """Return the loads whose rows no longer count, since what they were read from has been read again."""
        return []

    def snapshots(self, store: Store, table: Table, preview: Preview | None, *, extent: Extent) -> list[Snapshot]:
        """Return every delivery that has been loaded, as a snapshot of some extent, if the source has deliveries."""
        return []

    def needed_rows(self, db: Warehouse, table: Table, fields: Fields) -> str | None:
        """Return a relation of the rows of Bronze that later reads depend on, which `retention` must keep."""
        return None


def timestamp_field(fields: Fields, wanted: Sequence[str], *, where: str, remedy: str) -> Field:
    """Return the first of the `wanted` columns that a table or query has, which must be a date or a timestamp."""
    for name in wanted:
        found = names.find(name, fields)
        if found:
            break
    else:
        raise DeclarationError(f"{where} has no column {wanted[0]} (it has {', '.join(fields)}). {remedy}")
    field = fields[found]
    if field.type.kind not in ("timestamp", "timestamptz", "date"):
        raise DeclarationError(f"{where}: {wanted[0]} is {field.type}. Make it a timestamp, in a view if need be.")
    return field
