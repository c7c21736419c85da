"""What a merge finds before it reads a row: how the table stands, how it must change, and which rows are due."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import TypeVar

from incremental_assets.bronze.purges import PurgeDetails
from incremental_assets.core import names
from incremental_assets.core.types import utc
from incremental_assets.silver import sizes
from incremental_assets.silver.change import Alteration, Past, compare, current_rows
from incremental_assets.silver.outputs import OUTPUTS, Output
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.progress import Overall
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.standing import Standing
from incremental_assets.silver.state import SilverDetails
from incremental_assets.silver.steps import keys, reject
from incremental_assets.silver.steps.snapshots import Snapshots, follow, loaded
from incremental_assets.state.counts import Recount
from incremental_assets.state.run import TICK, Run

T = TypeVar("T", bound=Output)


class Situation:
    """One merge's starting point. The later steps note here what the next merge should know."""

    def __init__(self, run: Run, plan: Plan) -> None:
        self.run, self.plan, self.db = run, plan, run.db
        asked, self.details = Scope.of(run.options), run.state.load(SilverDetails)
        past = Past(self.details, self._ever_had_rows, self._merged_any, partial(keys.would_change, run.db, plan))
        self.change = compare(run.db, plan, past, key=str(run.key), rebuild=asked.rebuild, confirm=run.options.confirm)
        self.outputs = [kind(run.db, plan) for kind in OUTPUTS]
        self.standing, self.recounts = Standing(self.details), self._recount()
        to_mend = self.standing.note_counts(self.recounts, self.outputs)
        if self.change.alteration is Alteration.CREATE:
            run.start_over()
            self.standing.accept()
            self.details = SilverDetails()

        self.mixed = bool(self.details.mixed or self.change.recast)
        self.progress = self._progress(asked.at_least(self.change.reads).at_least(to_mend))
        self.scope, news, self.edited = self.progress.scope, self.progress.news, self.standing.silver_was_edited
        by_retention = bool(news.lost_rows and not self.progress.all_merged_until and self.purged_until())
        self.standing.note_merge(self.scope, self.change.recast, news, by_retention)
        self.current, self.watermark = current_rows(plan, self.change), self.progress.all_merged_until
        if self.change.alteration is Alteration.ADOPT:
            self.watermark = self._newest_row()
        # The change feed dates what it owes from before this run one tick earlier, which must be a new time too.
        self.now = run.write_time() + TICK
        self.irregular = [] if self.scope.rebuild else self.details.irregular
        self.incomplete = self.details.incomplete
        self.samples = reject.SAMPLES if run.session.declaration.samples else 0

    def output(self, kind: type[T]) -> T:
        """One of the tables that the merge writes."""
        return next(output for output in self.outputs if isinstance(output, kind))

    def snapshots(self, scope: Scope) -> Snapshots | None:
        """Those that bear on a merge of some scope, if the source gives any."""
        if not self.plan.from_snapshots:
            return None
        found = loaded(self.run.store, self.plan, self.progress.watermark(None))
        return Snapshots(self.db, self.plan, found, self.run.state.watermark, scope, self.incomplete)

    def purged_until(self) -> datetime | None:
        """The time up to which `retention` has taken rows from a source."""
        states = (self.run.store.state(feed.bronze.table) for feed in self.plan.feeds)
        return max(filter(None, (state.load(PurgeDetails).purged_until for state in states)), default=None)

    def _progress(self, scope: Scope) -> Overall:
        run, plan = self.run, self.plan
        progress = Overall(run.store, plan, run.state, scope)
        if not (self.mixed and plan.silver.history and plan.from_snapshots):
            return progress
        if scope.reads is Reads.NEW and follow(loaded(run.store, plan, progress.watermark(None)), run.state.watermark):
            return progress
        # History is about to judge the old rows as they are judged now, and Silver must agree with it.
        return Overall(run.store, plan, run.state, scope.at_least(Reads.ALL))

    def _newest_row(self) -> datetime | None:
        """An adopted table's watermark is its old job's: its newest update timestamp."""
        (newest,) = self.db.row(f"SELECT MAX({self.db.dialect.quote(names.UPDATED)}) FROM ({self.current}) t")
        return utc(newest) if newest else None

    def _recount(self) -> dict[str, Recount]:
        """The sizes of Silver and the tables beside it, if it has been written before."""
        state, table = self.run.state, self.run.table
        if self.change.before:
            return sizes.before(self.db, table, state, [output.suffix for output in self.outputs if output.wanted])
        return {"": Recount(table, state.row_count, None)} if state.row_count and not self.change.fields else {}

    def _merged_any(self, snapshots: Sequence[str]) -> bool:
        return any(
            snapshot.is_among(snapshots) for snapshot in loaded(self.run.store, self.plan, self.run.state.watermark)
        )

    def _ever_had_rows(self) -> bool:
        store, table = self.run.store, self.run.table
        inserts = f"{store.runs} WHERE {store.rows_of(table)} AND {self.db.dialect.quote('inserted_rows')} > 0"
        return bool(self.run.state.row_count or self.db.count(inserts) or self.db.count(table))
