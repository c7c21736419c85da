"""Making batches of what a cursor has found. Each chunk is one batch, and so one commit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from incremental_assets.bronze.batch import Batch, TableBatch
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult
from incremental_assets.sources.base import ReadContext
from incremental_assets.sources.database import causes, transfer
from incremental_assets.sources.database.invalid_rows import reject_changes
from incremental_assets.sources.database.safe_watermark import SafeWatermark
from incremental_assets.sources.database.state import DatabaseDetails, capture_time, checkpoint
from incremental_assets.sources.database.strategy import Strategy
from incremental_assets.sources.database.transfer import SourceRead
from incremental_assets.sources.database.versions import Versions
from incremental_assets.state.run import TICK

PREFETCH_ROWS = 50_000  # a smaller chunk is read too soon for a thread to gain anything


@dataclass(frozen=True, kw_only=True)
class ChunkPlan:
    """One chunk that a cursor wants read."""

    condition: str  # of its rows
    rows: int = 0  # about how many those are, if that is known
    result: BronzeResult  # with the watermark that its commit leaves
    progress: Mapping[str, Any]  # fields of `DatabaseDetails`
    last: bool


class _Started(NamedTuple):
    captured_at: datetime
    read: SourceRead


class Chunks:
    """One run's batches. Making it looks at Bronze, which may reset the table's state. Close it in the end."""

    def __init__(self, context: ReadContext, key: TableKey, strategy: Strategy) -> None:
        self._context = context
        self._key = key
        self._strategy = strategy
        self._extract = strategy.extract
        versions = self._versions()
        causes.check_same_database(self._extract, versions.table)
        self._cause = causes.find_cause(self._extract, versions)
        if self._cause or not versions.table.state.row_count:  # a cursor that has been seen to work is spared the query
            strategy.check_cursors()
        self._compared_at = versions.table.state.load(DatabaseDetails).compared_at
        if versions.table.fields is None:  # a first load reads the whole source
            self._compared_at = context.now()
        readers = context.session.declaration.readers(key.name)
        self._key_is_guessed = any(silver.guessed and silver.key for silver in readers.values())
        self._prefetched: _Started | None = None

    def close(self) -> None:
        """Stop reading a chunk that will not be committed."""
        if self._prefetched:
            self._prefetched.read.batches.close()

    def batch(self, chunk: ChunkPlan, safe: SafeWatermark, *, following: ChunkPlan | None = None) -> Batch:
        """Read a chunk, and return those of its rows that Bronze lacks.

        Whoever gives the `following` chunk must leave the source alone until that is read.
        """
        extract = self._extract
        versions = self._versions()
        table = versions.table
        started = self._prefetched
        if started is None:
            started = _Started(capture_time(extract, table.state), SourceRead(extract, chunk.condition))
        written_at = table.write_time()
        staged = transfer.stage(extract, started.read, table)
        self._prefetched = None

        if self._key_is_guessed and chunk.last and extract.db.count(staged.valid):
            versions.check_keys_in_source()
        if following and following.rows >= PREFETCH_ROWS and extract.remote and extract.source.can_prefetch:
            # The state has yet to learn of this chunk's capture time.
            next_capture = max(extract.source.now(), started.captured_at + TICK)
            self._prefetched = _Started(next_capture, SourceRead(extract, following.condition, prefetch=True))

        unseen = versions.unseen(staged.valid)
        if not self._cause and versions.respells(staged.valid):
            self._cause = causes.RESPELLED

        rejects = reject_changes(extract, table, staged, written_at=written_at, complete=False)
        given = TableBatch(
            key=self._key,
            result=replace(
                chunk.result,
                rejected_rows=rejects.added_rows,
                erased_rows=staged.erased_rows,
                warnings=tuple(safe.warnings),
                compared_at=self._compared_at,
            ),
            written_at=written_at,
            schema=versions.schema,
            indexed=extract.key,
            rows=[versions.rows(unseen, started.captured_at, written_at)],
            rejects=rejects.added,
            repaired_rejects=rejects.repaired,
        )
        progress = {**chunk.progress, "compared_at": self._compared_at, "last_look": safe.look}
        if staged.invalid:
            progress["has_invalid_rows"] = True
        if self._cause:
            progress["comparison_cause"] = self._cause
        blind = safe.blind or self._strategy.unstamped.blind
        if blind:
            progress["blind"] = blind
        return Batch([given], checkpoint(extract, started.captured_at, **progress), last=chunk.last)

    def _versions(self) -> Versions:
        return Versions(self._extract, self._context.table(self._key), self._context.needs[self._key])
