"""The merge, for every engine and every mode.

All judging is done in work tables while the run holds Silver's claim, so the transaction only applies the
outcome, and a dry run is the same run without it. The modes differ in which rows they read.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TypeVar, cast

from incremental_assets.bronze.purges import PurgeDetails
from incremental_assets.core import names
from incremental_assets.core.results import SilverResult
from incremental_assets.core.types import utc
from incremental_assets.declaration import Silver
from incremental_assets.silver import feeds, judge, memory, sizes, summary, verify
from incremental_assets.silver.change import Alteration, Past, compare, current_rows
from incremental_assets.silver.history import check
from incremental_assets.silver.history.layout import Layout
from incremental_assets.silver.history.revision import Reviser, Revision
from incremental_assets.silver.history.stored import Stored
from incremental_assets.silver.memory import SilverDetails
from incremental_assets.silver.open_rejects import OpenRejects
from incremental_assets.silver.outputs import OUTPUTS, Judged, Output
from incremental_assets.silver.outputs.history import History, Superseded
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.outputs.tombstones import Tombstones
from incremental_assets.silver.plan import Input, Plan
from incremental_assets.silver.progress import Overall
from incremental_assets.silver.resolve import resolve
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.standing import Standing
from incremental_assets.silver.steps import count, guard, keys, read, reject, rules
from incremental_assets.silver.steps.decide import Decision
from incremental_assets.silver.steps.snapshots import Snapshots, follow, loaded
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.script import Script
from incremental_assets.state.counts import Count, CountDetails, Recount
from incremental_assets.state.run import TICK, Run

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
        self.standing, self.recounts = Standing(details), self._recount()
        to_mend = self.standing.note_counts(self.recounts, self.outputs)
        if self.change.alteration is Alteration.CREATE:
            run.start_over()
            self.standing.accept()
            details = SilverDetails()
        self.details, scope = details, asked.at_least(self.change.reads).at_least(to_mend)
        self.mixed = bool(details.mixed or self.change.recast)
        self.progress = Overall(run.store, plan, run.state, scope)
        if self.mixed and plan.silver.history and plan.from_snapshots and self._looks_back():
            # History is about to judge the old rows as they are judged now, and Silver must agree with it.
            self.progress = Overall(run.store, plan, run.state, scope.at_least(Reads.ALL))
        self.scope, self.edited = self.progress.scope, self.standing.silver_was_edited
        by_retention = bool(
            self.progress.news.lost_rows and not self.progress.all_merged_until and self._purged_until()
        )
        self.standing.note_merge(self.scope, self.change.recast, self.progress.news, by_retention)
        self.current = current_rows(plan, self.change)
        # The change feed dates what it owes from before this run one tick earlier, which must be a new time too.
        self.now = run.write_time() + TICK
        self.irregular, self.incomplete = [] if self.scope.rebuild else details.irregular, details.incomplete
        self.watermark, self.snapshots = self._watermark_before(), cast(Snapshots | None, None)
        rejects_edited = (counted := self.recounts.get(Rejects.suffix)) and counted.edited
        self.open = OpenRejects(run, self._output(Rejects), None if rejects_edited else details.open_reasons)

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
        self.open.judge(batch, self._stored_versions, self._snapshots_for_rejects, self.irregular, self.now)
        result, batch = self.open.report(result, self._samples), batch and replace(batch, verdicts=self.open.verdicts)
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
        snapshots = self.snapshots = self._snapshots(result.watermark, self.scope)
        self.incomplete = snapshots.incomplete if snapshots else []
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
            if rejected and change.before and plan.silver.clock not in (None, change.before.clock):
                guard.check_undated_deletes(db, plan, staging.table)
            guard.check(
                db,
                plan,
                change,
                self.scope,
                replace(counts, actions=actions),
                snapshots.newest_fresh if snapshots else None,
            )

        result = replace(
            summary.of_rows(result, plan, staged, replace(counts, actions=actions), reasons),
            watermark=self.progress.watermark(staged.last_written),
            duplicate_keys=repeated,
            sample_changes=count.samples(db, plan, decided, counts, self._samples) if self._samples else (),
            sample_rejects=reject.samples(db, plan.position, rejected, self._samples)
            if self._samples and rejected
            else (),
            warnings=(
                *(self._snapshot_warnings(snapshots, staged, counts, reasons) if snapshots else ()),
                *summary.order_warnings(plan, staged),
            ),
        )
        revised = self._revise_history(decision, decided, withdrawn) if plan.silver.history else None
        times = self.now, run.batch_id, run.state.revision, self.edited
        return result, Judged(
            plan, change, self.scope, staging.table, rejected, decided, counts, self.current, *times, revised
        )

    def _revise_history(self, decision: Decision, decided: str, withdrawn: str | None) -> Revision:
        stored = Stored.of(Layout(self.plan), self._output(History).fields, self._output(Superseded).fields)
        reviser = Reviser(
            self.db, Stored(stored.layout, None, None) if self.details.history_outdated else stored, decision, decided
        )
        if self.scope.whole:
            return reviser.whole(withdrawn, self.run.options.confirm)
        until = [self.progress.watermark(None)]
        revisits = self.progress.revisits or self.scope.reads is not Reads.NEW
        return reviser.partial(revisits, partial(judge.stage_everything, self.run, self.plan, until, self.irregular))

    def _snapshot_warnings(
        self, snapshots: Snapshots, staged: count.Staged, counts: count.Decided, reasons: Mapping[str, int]
    ) -> list[str]:
        parts = snapshots.look_like_parts(no_key_twice=not staged.duplicates)
        self.standing.note_parts(
            parts, replace=bool(snapshots.newest_fresh or self.change.redefined or self.change.reads is Reads.ALL)
        )
        skipped = self.change.before.skipped if self.change.before else []
        if self.scope.whole or snapshots.newest_fresh:
            self.standing.note_decider(snapshots.purged_decider, skipped != sorted(self.plan.silver.skip_snapshots))
        warnings = snapshots.warnings(
            not self.run.state.row_count, self._purged_until() if snapshots.incomplete else None
        )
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
        rejects = self._output(Rejects)
        scripts: dict[Output, Script] = {rejects: rejects.only_close(self.open.verdicts)} if not batch else {}
        scripts |= {output: output.script(batch) for output in self.outputs if output.wanted} if batch else {}
        result = self._count_versions(result, batch.revised if batch else None)
        progress = self.progress.script(batch.staged) if batch else Script()
        with run.transaction(sum(scripts.values(), progress).ddl):
            run.write(progress.statements)
            written = {output: run.write(script.statements) for output, script in scripts.items()}
            counts = {suffix: counted.found for suffix, counted in self.recounts.items() if counted.found}
            counts[""] = counts.get("", Count(rows=run.state.row_count)).after(
                result.inserted_rows, result.deleted_rows
            )
            failing_rows = {
                name: n for name, n in self.details.failing_rows.items() if name in rules.warning(self.plan.silver)
            }
            if batch and not run.options.dry_run:
                result = verify.written(self.db, batch, result)
                self.standing.invalid_history_keys = max(
                    result.invalid_history_keys, self.standing.invalid_history_keys
                )
                if self.scope.reads is not Reads.NEW:  # increments trust the kept count
                    counts[""] = Count(rows=self.db.count(run.table), removals=counts[""].removals)
                for output in (output for output in scripts if output.suffix):
                    size = sizes.after(output, counts.get(output.suffix), scripts[output], written[output])
                    counts |= {output.suffix: size} if size else {}
            if not run.options.dry_run:
                failing_rows = verify.failing_rows(self.db, self.plan, change, batch, result, failing_rows)
            details = SilverDetails(
                signature=memory.signature(self.plan),
                irregular=self.irregular,
                adopted=change.foreign,
                standing=self.standing.by_topic,
                recast=self.standing.recast,
                incomplete=self.incomplete,
                open_reasons=self.open.by_reason,
                mixed=self.mixed and not self.scope.whole,
                history_outdated=not self.plan.silver.history and (self.scope.rebuild or self.details.history_outdated),
                failing_rows=failing_rows,
                invalid_history_keys=self.standing.invalid_history_keys * bool(self.plan.silver.history),
            )
            result = replace(
                result,
                standing_rule_failures=result.standing_rule_failures | failing_rows,
                invalid_history_keys=details.invalid_history_keys,
            )
            return run.record(
                result,
                row_count=counts[""].rows,
                changed=bool(
                    result.affected_rows or result.added_versions or change.added or change.dropped or change.replaces
                ),
                written_at=self.now if batch else None,
                details=[details, self.progress.details(result.watermark), CountDetails(counts=counts)],
                window=(result.max_update_timestamp, result.watermark),
            )

    def _count_versions(self, result: SilverResult, revised: Revision | None) -> SilverResult:
        counted = self.recounts.get(History.suffix)
        before = counted.found.rows if counted and counted.found else 0
        if not revised:
            return replace(result, history_rows=before)
        growth = check.count(self.db, revised)
        rows = growth.written + (before - growth.removed if revised.keys else 0)
        return replace(result, history_rows=rows, added_versions=growth.added, late_versions=growth.late)

    @property
    def _samples(self) -> int:
        return reject.SAMPLES if self.run.session.declaration.samples else 0

    # What earlier runs left

    def _output(self, kind: type[T]) -> T:
        return next(output for output in self.outputs if isinstance(output, kind))

    def _watermark_before(self) -> datetime | None:
        """An adopted table's watermark is its old job's: its newest update timestamp."""
        if self.change.alteration is not Alteration.ADOPT:
            return self.progress.all_merged_until
        (newest,) = self.db.row(f"SELECT MAX({self.db.dialect.quote(names.UPDATED)}) FROM ({self.current}) t")
        return utc(newest) if newest else None

    def _looks_back(self) -> bool:
        found = loaded(self.run.store, self.plan, self.progress.watermark(None))
        return self.progress.scope.reads is not Reads.NEW or not follow(found, self.run.state.watermark)

    def _purged_until(self) -> datetime | None:
        states = (self.run.store.state(feed.bronze.table) for feed in self.plan.feeds)
        return max(filter(None, (state.recall(PurgeDetails).purged_until for state in states)), default=None)

    def _stored_versions(self) -> list[str | None]:
        return [] if self.change.rekeys else [self.current, self._output(Tombstones).stored()]

    def _snapshots(self, until: datetime | None, scope: Scope) -> Snapshots | None:
        if not self.plan.from_snapshots:
            return None
        found = loaded(self.run.store, self.plan, until)
        return Snapshots(self.db, self.plan, found, self.run.state.watermark, scope, self.incomplete)

    def _snapshots_for_rejects(self) -> Snapshots | None:
        return (
            self._snapshots(self.progress.watermark(None), Scope(Reads.RANGE)) if self.open.unjudged else self.snapshots
        )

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
