"""The merge, for every engine and every mode.

All judging is done in work tables while the run holds Silver's claim, so the transaction only applies the
outcome, and a dry run is the same run without it. The modes differ in which rows they read.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from incremental_assets.core import names
from incremental_assets.core.results import SilverResult
from incremental_assets.core.types import utc
from incremental_assets.declaration import Silver
from incremental_assets.silver import adoption, judge, memory
from incremental_assets.silver.change import Alteration, Past, compare, current_rows
from incremental_assets.silver.columns import (
    POSITION,
)
from incremental_assets.silver.memory import SilverDetails
from incremental_assets.silver.outputs import OUTPUTS, Judged, Output
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.outputs.tombstones import Tombstones
from incremental_assets.silver.plan import Input, Plan
from incremental_assets.silver.progress import progress_of
from incremental_assets.silver.resolve import resolve
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.steps import count, guard, read, reject
from incremental_assets.silver.steps.decide import Decision
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sources.base import Snapshot
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.script import Script
from incremental_assets.state.run import TICK, Run

SAMPLES = 5
T = TypeVar("T", bound=Output)


def merge(run: Run, silver: Silver, bronze: Input, others: Mapping[str, Table]) -> SilverResult:
    """Merge what is due into a Silver table. `others` are the pipeline's Bronze tables, by name."""
    if plan := resolve(run.db, silver, run.table, bronze, others):
        return _Merge(run, plan).perform()
    with run.transaction():
        result = SilverResult(status="NO_DATA_TO_MERGE", watermark=run.state.watermark)
        return run.record(result, row_count=run.state.row_count)


class _Merge:
    def __init__(self, run: Run, plan: Plan) -> None:
        self.run, self.plan, self.db = run, plan, run.db
        asked, past = (
            Scope.of(run.options),
            Past(run.state.recall(SilverDetails), self._ever_had_rows, self._merged_any),
        )
        self.change = compare(run.db, plan, past, key=str(run.key), rebuild=asked.rebuild, confirm=run.options.confirm)
        if self.change.alteration is Alteration.CREATE:
            run.start_over()
        self.scope = asked.at_least(self.change.reads)
        self.progress = progress_of(plan.bronze.source)(run.store, plan, run.state, self.scope)
        self.outputs = [kind(run.db, plan) for kind in OUTPUTS]
        self.current = current_rows(plan, self.change)
        # The change feed dates what it owes from before this run one tick earlier, which must be a new time too.
        self.now = run.write_time() + TICK
        self.irregular = [] if self.scope.rebuild else run.state.recall(SilverDetails).irregular
        self.watermark = self._watermark_before()

    def perform(self) -> SilverResult:
        plan = self.plan
        result = SilverResult(
            status="NO_DATA_TO_MERGE",
            watermark=self.progress.watermark(None),
            max_update_timestamp=self.watermark,
            columns={name: str(type) for name, type in plan.stored.items()},
            column_lineage=plan.lineage(),
        )
        if self.change.recast and self.scope.reads is Reads.NEW:
            warning = (
                f"The way to read {', '.join(self.change.recast)} changed, and applies to new rows only. "
                "Use mode replay_rejects for the rejected rows, or rebuild for all."
            )
            result = replace(result, warnings=(warning,))
        rows = self._read()
        if not rows:
            return self._commit(result, None, Script())
        result, batch = self._judge(rows, result)
        scripts = (output.script(batch) for output in self.outputs if output.wanted)
        return self._commit(result, batch, sum(scripts, self.progress.script(batch.staged)))

    def _read(self) -> str:
        """A SELECT of the rows to merge. Empty if there are none."""
        selects = [read.due_rows(self.plan, self.progress, self.scope)]
        if self.scope.reads is Reads.REJECTS:
            selects += self._output(Rejects).replayed()
        return " UNION ALL ".join(filter(None, selects))

    def _judge(self, rows: str, result: SilverResult) -> tuple[SilverResult, Judged]:
        """Find what becomes of each row, and complete the result."""
        run, plan, change, db = self.run, self.plan, self.change, self.db
        snapshots = self._snapshots(until=result.watermark) if plan.from_snapshots else None
        staging = judge.stage(db, plan, rows, self.progress, snapshots, self.irregular, run.now)
        staged, self.irregular = staging.counts, staging.irregular
        rejected = self._set_rejects_apart(staging.table) if staged.rejected else None
        reasons = reject.count_reasons(db, rejected) if rejected else {}
        if snapshots:
            snapshots.spare(
                rejected and staging.table, self._output(Rejects).stored() if snapshots.any_merged else None
            )
        run.log.info("%s: %d keys to compare with Silver", run.key, staged.winners)

        current = None if change.rekeys else self.current
        decision = Decision(
            plan,
            change,
            self.scope,
            staging.table,
            self.now,
            self.watermark,
            current=current,
            tombstones=self._output(Tombstones).stored() if current else None,
            versions=judge.bronze_versions(plan, change, self.scope, staging.table),
            snapshots=snapshots,
        )
        decided, counts, repeated = judge.decide(db, decision, staged.winners)
        actions = counts.actions | {"stale": counts.actions["stale"] + staged.skipped}
        if self.current and change.rekeys:
            counts = replace(counts, unbacked=db.count(decision.unbacked_rows(self.current)))
            actions["deleted"] = db.count(plan.table)
        if not run.options.confirm:
            guard.check(db, plan, self.scope, counts, snapshots.newest_fresh if snapshots else None)

        rejected_rows = sum(reasons.values())
        rows_read = rejected_rows + staged.duplicates + sum(actions.values())
        warnings = [*result.warnings, *(snapshots.warnings(not run.state.row_count) if snapshots else ())]
        if staged.duplicates and plan.bronze.source.parses and plan.position != list(POSITION):
            warnings.append(
                f"`sql` does not return {' and '.join(POSITION)}, so of a key's rows in one file the last "
                "need not win. Select them, and rebuild."
            )
        shown = run.session.declaration.samples
        result = replace(
            result,
            status="SUCCESS" if rows_read else "NO_DATA_TO_MERGE",
            watermark=self.progress.watermark(staged.last_written),
            min_ingest_timestamp=staged.first_captured,
            rows_read=rows_read,
            rejected_rows=rejected_rows,
            duplicate_rows=staged.duplicates,
            inserted_rows=actions["inserted"],
            updated_rows=actions["updated"],
            deleted_rows=actions["deleted"],
            unchanged_rows=actions["unchanged"],
            stale_rows=actions["stale"],
            recovered_rows=counts.recovered,
            nulled_values=staged.nulled,
            duplicate_keys=repeated,
            too_many_rejects=rejected_rows > plan.silver.max_reject_ratio * rows_read,
            updates_per_column=counts.per_column,
            reject_reasons=reasons,
            sample_changes=count.samples(db, plan, decided, counts, SAMPLES) if shown else (),
            sample_rejects=reject.samples(db, plan, rejected, SAMPLES) if shown and rejected else (),
            warnings=tuple(warnings),
        )
        times = self.now, run.batch_id, run.state.revision
        return result, Judged(plan, change, self.scope, staging.table, rejected, decided, counts, self.current, *times)

    def _set_rejects_apart(self, staged: Table) -> Table:
        rejects = self._output(Rejects)
        again = (self.progress.revisits or self.scope.reads is Reads.RANGE) and not self.scope.whole
        known = rejects.table if again and rejects.fields else None
        return self.db.work("rejected", reject.rejected_rows(self.plan, staged, known))

    def _commit(self, result: SilverResult, batch: Judged | None, script: Script) -> SilverResult:
        run, change = self.run, self.change
        details = SilverDetails(signature=memory.signature(self.plan), irregular=self.irregular, adopted=change.foreign)
        if self.progress.token:
            details = details.model_copy(update={"token": self.progress.token})
        row_count = run.state.row_count + result.inserted_rows - result.deleted_rows
        with run.transaction(script.ddl):
            if run.write(script.statements) and batch:
                result = self._verify(result, batch)
                if self.scope.reads is not Reads.NEW:  # increments trust the kept count
                    row_count = self.db.count(run.table)
            return run.record(
                result,
                row_count=row_count,
                changed=bool(result.affected_rows or change.added or change.replaces),
                written_at=self.now if batch else None,
                details=details,
                window=(result.max_update_timestamp, result.watermark),
            )

    def _verify(self, result: SilverResult, batch: Judged) -> SilverResult:
        """Look at Silver once it is written, and before that is committed."""
        plan, db = self.plan, self.db
        if self.change.foreign and self.current and batch.counts.upserts:
            written = batch.select(plan.stored, batch.written(deletes=False))
            adoption.check_stored(db, plan, self.change.fields, self.current, written)
        if db.enforces_keys:
            return result
        repeated = count.repeated_keys(db, plan, plan.table, batch.staged if self.current else None)
        return replace(result, duplicate_keys=max(repeated, result.duplicate_keys))

    # What earlier runs left

    def _output(self, kind: type[T]) -> T:
        return next(output for output in self.outputs if isinstance(output, kind))

    def _watermark_before(self) -> datetime | None:
        """An adopted table's watermark is its old job's: its newest update timestamp."""
        if self.change.alteration is not Alteration.ADOPT:
            return self.run.state.watermark
        (newest,) = self.db.row(f"SELECT MAX({self.db.dialect.quote(names.UPDATED)}) FROM ({self.current}) t")
        return utc(newest) if newest else None

    def _loaded_snapshots(self, until: datetime | None) -> list[Snapshot]:
        bronze = self.plan.bronze
        found = bronze.source.snapshots(self.run.store, bronze.table, bronze.preview) if until else []
        return [snapshot for snapshot in found if until and snapshot.loaded_at <= until]

    def _snapshots(self, until: datetime | None) -> Snapshots:
        loaded, back = self._loaded_snapshots(until), self.scope.reads is not Reads.NEW
        return Snapshots(self.db, self.plan, loaded, self.run.state.watermark, back)

    def _merged_any(self, snapshots: Sequence[str]) -> bool:
        return any(snapshot.is_among(snapshots) for snapshot in self._loaded_snapshots(self.run.state.watermark))

    def _ever_had_rows(self) -> bool:
        store, table = self.run.store, self.run.table
        inserts = f"{store.runs} WHERE {store.rows_of(table)} AND {self.db.dialect.quote('inserted_rows')} > 0"
        return bool(self.run.state.row_count or self.db.count(inserts) or self.db.count(table))
