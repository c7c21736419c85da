"""Holding a span's changes until it has been read to its end, and bringing one table's into the warehouse."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from incremental_assets.core import arrays, names
from incremental_assets.core.types import BIGINT, INTEGER, TIMESTAMP, Schema
from incremental_assets.engines.change_log import ACTION, TRANSACTION, UNCHANGED, Action
from incremental_assets.sources.batch_store import MEMORY_BUDGET, BatchStore, StoredBatch
from incremental_assets.sources.database import transfer
from incremental_assets.sources.database.invalid_rows import StagedRead
from incremental_assets.sources.log.followers import Follower

if TYPE_CHECKING:
    import pyarrow as pa

SEQUENCE = "audit__sequence"  # a change's place among those of its table
ERA = "audit__era"  # how many truncates of its table came before it

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Clock:
    """The capture time of each transaction of a span: its commit time, moved on where that would tie or fall."""

    def __init__(self, commit_times: Sequence[int], *, after: datetime) -> None:
        self.last = after
        if not commit_times:
            return
        import numpy as np

        steps = np.arange(len(commit_times))
        earliest = (after - _EPOCH) // _MICROSECOND + 1
        self._times = np.maximum.accumulate(np.maximum(commit_times, earliest) - steps) + steps
        self.last = self.of_one(-1)

    def of_one(self, transaction: int) -> datetime:
        """Return the time of a transaction."""
        return _EPOCH + int(self._times[transaction]) * _MICROSECOND

    def of_each(self, transactions: pa.Array) -> pa.Array:
        """Return the times of an array of transactions."""
        return arrays.from_numpy(self._times).take(transactions).view(TIMESTAMP.arrow())


@dataclass
class HeldChanges:
    """One table's changes in a span."""

    store: BatchStore
    batches: list[StoredBatch] = field(default_factory=list)
    unchanged: set[str] = field(default_factory=set)  # the columns that any update has left out
    actions: set[int] = field(default_factory=set)  # that occur


class Spool:
    """The changes of a span, by table. What does not fit a budget of memory waits in the folder `scratch`."""

    def __init__(self, scratch: Path) -> None:
        self._store = BatchStore(scratch, MEMORY_BUDGET)
        self.tables: dict[str, HeldChanges] = {}

    def keep(self, name: str, changes: pa.RecordBatch) -> None:
        """Take a table's next changes."""
        held = self.tables.setdefault(name, HeldChanges(self._store))
        held.batches.append(self._store.put(changes))
        held.actions.update(changes[ACTION].unique().to_pylist())
        for listed in changes[UNCHANGED].drop_null().unique().to_pylist():
            held.unchanged.update(listed.strip(",").split(","))


@dataclass(frozen=True, kw_only=True)
class StagedChanges:
    """One table's changes in the warehouse. Each has its ACTION, SEQUENCE, ERA and capture time."""

    read: StagedRead
    left_out: dict[str, str]  # by column, the one that is 1 where an update has left it out
    truncates: Sequence[tuple[int, int, datetime]]  # the era that each ends, its sequence and its capture time
    has_deletes: bool


def stage(follower: Follower, held: HeldChanges, clock: Clock) -> StagedChanges:
    """Bring a table's changes into a work table, with Bronze's types."""
    import numpy as np
    from pyarrow import compute

    subscription = follower.subscription
    left_out = {name: f"audit__left_out_{number}" for number, name in enumerate(sorted(held.unchanged))}
    added: Schema = {SEQUENCE: BIGINT, ERA: BIGINT, names.INGESTED: TIMESTAMP} | dict.fromkeys(
        left_out.values(), INTEGER
    )
    kept = {name: each for name, each in subscription.schema.items() if name not in (TRANSACTION, UNCHANGED)}
    truncates: list[tuple[int, int, datetime]] = []

    def batches() -> Iterator[pa.RecordBatch]:
        first = 1
        for stored in held.batches:
            changes = held.store.get(stored)
            is_truncate = np.from_dlpack(changes[ACTION]) == Action.TRUNCATE
            columns = {name: changes[name] for name in kept}
            columns[SEQUENCE] = arrays.integer_array(range(first, first + len(changes)))
            columns[ERA] = arrays.from_numpy(len(truncates) + np.cumsum(is_truncate))
            columns[names.INGESTED] = clock.of_each(changes[TRANSACTION])
            for name, flag in left_out.items():
                columns[flag] = compute.match_substring(changes[UNCHANGED], f",{name},").cast(INTEGER.arrow())
            batch = arrays.record_batch(columns)
            if is_truncate.any():
                for row in np.flatnonzero(is_truncate).tolist():
                    truncates.append((len(truncates), first + row, clock.of_one(changes[TRANSACTION][row].as_py())))
                batch = batch.take(arrays.from_numpy(np.flatnonzero(~is_truncate)))
            first += len(changes)
            if len(batch):
                yield batch

    table = follower.context.table(follower.key)
    read = transfer.receive(
        follower.extract, table, schema=kept | added, out_of_range=subscription.out_of_range, batches=batches()
    )
    has_deletes = not held.actions.isdisjoint([Action.DELETE, Action.TRUNCATE])
    return StagedChanges(read=read, left_out=left_out, truncates=truncates, has_deletes=has_deletes)
