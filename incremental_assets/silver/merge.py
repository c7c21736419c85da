"""The merge, for every engine and every mode.

All judging is done in work tables while the run holds Silver's claim, so the transaction only applies the
outcome, and a dry run is the same run without it. The modes differ in which rows they read.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TypeVar

from incremental_assets.core import names
from incremental_assets.core.results import SilverResult
from incremental_assets.core.types import utc
from incremental_assets.declaration import Silver
from incremental_assets.silver import adoption, feeds, judge, memory, sizes
from incremental_assets.silver.change import Alteration, Past, compare, current_rows
from incremental_assets.silver.columns import POSITION
from incremental_assets.silver.memory import SilverDetails
from incremental_assets.silver.outputs import OUTPUTS, Judged, Output
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.outputs.tombstones import Tombstones
from incremental_assets.silver.plan import Input, Plan
from incremental_assets.silver.progress import Overall
from incremental_assets.silver.resolve import resolve
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.standing import Standing
from incremental_assets.silver.steps import count, guard, keys, read, reject
from incremental_assets.silver.steps.decide import Decision
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sources.loads import Snapshot
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.script import Script
from incremental_assets.state.counts import Count, CountDetails, Recount
from incremental_assets.state.run import TICK, Run

SAMPLES = 5
T = TypeVar("T", bound=Output)


def merge(run: Run, silver: Silver, bronzes: list[Input], tables: Mapping[str, Table]) -> SilverResult:
    """Merge what is due into a Silver table. `tables` are all of the pipeline's Bronze tables, by name."""
    # Without one source, a rebuild would drop its rows, and a replay would read its rejects without its columns.
    need_all = run.options.mode in ("rebuild", "replay_rejects")
    found, warnings = feeds.find(run.db, silver, bronzes, tables, need_all)
    if found:
        plan = resolve(run.db, silver, run.table, bronzes, found)
        return _Merge(run, replace(plan, warnings=(*warnings, *plan.warnings))).perform()
    with run.transaction():
        result = SilverResult(status="NO_DATA_TO_MERGE", watermark=run.state.watermark, warnings=tuple(warnings))
        return run.record(result, row_count=run.state.row_count)


class _Merge:
    def __init__(self, run: Run, plan: Plan) -> None:
        self.run, self.plan, self.db = run, plan, run.db
        asked, details = Scope.of(run.options), run.state.recall(SilverDetails)
        past = Past(details, self._ever_had_rows, self._merged_any, partial(keys.would_change, run.db, plan))
        self.change = compare(run.db, plan, past, key=str(run.key), rebuild=asked.rebuild, confirm=run.options.confirm)
        self.outputs = [kind(run.db, plan) for kind in OUTPUTS]
        self.standing, self.recounts = Standing(past.details), self._recount()
        to_mend = self.standing.note_counts(self.recounts, self.outputs)
        if self.change.alteration is Alteration.CREATE:
            run.start_over()
            self.standing.accept()
        scope = asked.at_least(self.change.reads).at_least(to_mend)
        self.progress = Overall(run.store, plan, run.state, scope)
        self.scope, self.edited = self.progress.scope, self.standing.silver_was_edited
        self.standing.note_merge(self.scope, self.change.recast, self.progress.news)
        self.current = current_rows(plan, self.change)
        # The change feed dates what it owes from before this run one tick earlier, which must be a new time too.
        self.now = run.write_time() + TICK
        self.details = run.state.recall(SilverDetails)
        self.irregular, self.incomplete = [] if self.scope.rebuild else self.details.irregular, self.details.incomplete
        self.watermark = self._watermark_before()

    def perform(self) -> SilverResult:
        plan = self.plan
        result = SilverResult(
            status="NO_DATA_TO_MERGE",
            watermark=self.progress.watermark(None),
            max_update_timestamp=self.watermark,
            columns={name: str(type) for name, type in plan.stored.items()},
            column_lineage=plan.lineage(),
            lineage_by_source=plan.lineage_by_source(),
        )
        rows = self._read()
        result, batch = self._judge(rows, result) if rows else (result, None)
        if self.run.options.confirm and self.run.options.mode == "incremental":
            self.standing.accept()
        return self._commit(
            replace(result, warnings=(*plan.warnings, *self.standing.warnings(), *result.warnings)), batch
        )

    def _read(self) -> str:
        """A SELECT of the rows to merge. Empty if there are none."""
        selects = read.due_rows(self.plan, self.progress)
        if self.scope.reads is Reads.REJECTS:
            selects += self._output(Rejects).replayed()
        return " UNION ALL ".join(selects)

    def _judge(self, rows: str, result: SilverResult) -> tuple[SilverResult, Judged]:
        """Find what becomes of each row, and complete the result."""
        run, plan, change, db = self.run, self.plan, self.change, self.db
        snapshots = self._snapshots(until=result.watermark) if plan.from_snapshots else None
        withdrawn = None if self.scope.reads is Reads.NEW else feeds.withdrawn(run.store, plan)  # no new row is
        reading = judge.Reading(rows, read.carried(self.progress), snapshots, withdrawn)
        staging = judge.stage(db, plan, reading, self.irregular, run.now)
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
        if self.scope.whole:
            recast = bool(self.standing.recast)
            self.standing.note_whole_merge(*judge.left_as_read(db, decision, decided, withdrawn, recast))
        actions = counts.actions | {"stale": counts.actions["stale"] + staged.skipped}
        if self.current and change.rekeys:
            counts = replace(counts, unbacked=db.count(decision.unbacked_rows(self.current)))
            actions["deleted"] = db.count(plan.table)
        if not run.options.confirm:
            guard.check(
                db,
                plan,
                change,
                self.scope,
                replace(counts, actions=actions),
                snapshots.newest_fresh if snapshots else None,
            )

        rejected_rows = sum(reasons.values())
        rows_read = rejected_rows + staged.duplicates + sum(actions.values())
        warnings = self._snapshot_warnings(snapshots, staged, counts, reasons) if snapshots else []
        if (
            staged.duplicates
            and any(feed.bronze.source.parses for feed in plan.feeds)
            and plan.position != list(POSITION)
        ):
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
        times = self.now, run.batch_id, run.state.revision, self.edited
        return result, Judged(plan, change, self.scope, staging.table, rejected, decided, counts, self.current, *times)

    def _snapshot_warnings(
        self, snapshots: Snapshots, staged: count.Staged, counts: count.Decided, reasons: Mapping[str, int]
    ) -> list[str]:
        parts = snapshots.look_like_parts(no_key_twice=not staged.duplicates)
        self.standing.note_parts(
            parts, replace=bool(snapshots.newest_fresh or self.change.redefined or self.change.reads is Reads.ALL)
        )
        warnings = snapshots.warnings(silver_is_empty=not self.run.state.row_count)
        keyless = sum(rows for reason, rows in reasons.items() if reason.partition(":")[0] in self.plan.key)
        if keyless and (missed := counts.inferred or counts.actions["stale"] * self.scope.whole):
            warnings.append(
                f"{missed} keys are absent from the snapshot, while {keyless} rows were rejected for their key. If "
                "those rows are among them, mend the way that the key is read and use mode replay_rejects, which "
                "brings them back."
            )
        return warnings

    def _set_rejects_apart(self, staged: Table) -> Table:
        rejects = self._output(Rejects)
        again = (self.progress.revisits or self.scope.reads is Reads.RANGE) and not self.scope.whole
        known = rejects.table if again and rejects.fields else None
        return self.db.work("rejected", reject.rejected_rows(self.plan, staged, known))

    def _commit(self, result: SilverResult, batch: Judged | None) -> SilverResult:
        run, change = self.run, self.change
        scripts = {output: output.script(batch) for output in self.outputs if output.wanted} if batch else {}
        progress = self.progress.script(batch.staged) if batch else Script()
        with run.transaction(sum(scripts.values(), progress).ddl):
            run.write(progress.statements)
            written = {output: run.write(script.statements) for output, script in scripts.items()}
            counts = {suffix: counted.found for suffix, counted in self.recounts.items() if counted.found}
            counts[""] = counts.get("", Count(rows=run.state.row_count)).after(
                result.inserted_rows, result.deleted_rows
            )
            if batch and not run.options.dry_run:
                result = self._verify(result, batch)
                if self.scope.reads is not Reads.NEW:  # increments trust the kept count
                    counts[""] = Count(rows=self.db.count(run.table), removals=counts[""].removals)
                for output in (output for output in scripts if output.suffix):
                    size = sizes.after(output, counts.get(output.suffix), scripts[output], written[output])
                    counts |= {output.suffix: size} if size else {}
            details = SilverDetails(
                signature=memory.signature(self.plan),
                irregular=self.irregular,
                adopted=change.foreign,
                standing=self.standing.by_topic,
                recast=self.standing.recast,
                incomplete=self.incomplete,
            )
            return run.record(
                result,
                row_count=counts[""].rows,
                changed=bool(result.affected_rows or change.added or change.replaces),
                written_at=self.now if batch else None,
                details=[details, self.progress.details(result.watermark), CountDetails(counts=counts)],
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
            return self.progress.all_merged_until
        (newest,) = self.db.row(f"SELECT MAX({self.db.dialect.quote(names.UPDATED)}) FROM ({self.current}) t")
        return utc(newest) if newest else None

    def _loaded_snapshots(self, until: datetime | None) -> list[Snapshot]:
        bronze = self.plan.snapshot_source
        found = bronze.source.snapshots(self.run.store, bronze.table, bronze.preview) if until else []
        return [snapshot for snapshot in found if until and snapshot.parts[0].loaded_at <= until]

    def _snapshots(self, until: datetime | None) -> Snapshots:
        loaded = self._loaded_snapshots(until)
        snapshots = Snapshots(self.db, self.plan, loaded, self.run.state.watermark, self.scope, self.incomplete)
        self.incomplete = snapshots.incomplete
        return snapshots

    def _recount(self) -> dict[str, Recount]:
        """The sizes of Silver and the tables beside it, if it has been written before."""
        state, table = self.run.state, self.run.table
        if self.change.before:
            return sizes.before(self.db, table, state, [output.suffix for output in self.outputs if output.wanted])
        return {"": Recount(table, state.row_count, None)} if state.row_count and not self.change.fields else {}

    def _merged_any(self, snapshots: Sequence[str]) -> bool:
        return any(snapshot.is_among(snapshots) for snapshot in self._loaded_snapshots(self.run.state.watermark))

    def _ever_had_rows(self) -> bool:
        store, table = self.run.store, self.run.table
        inserts = f"{store.runs} WHERE {store.rows_of(table)} AND {self.db.dialect.quote('inserted_rows')} > 0"
        return bool(self.run.state.row_count or self.db.count(inserts) or self.db.count(table))
