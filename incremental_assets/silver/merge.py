"""The merge, for every engine and every mode.

All judging is done in work tables while the run holds Silver's claim, so the transaction only applies the
outcome, and a dry run is the same run without it. The modes differ in which rows they read.
"""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.results import SilverResult
from incremental_assets.core.types import utc
from incremental_assets.declaration import Silver
from incremental_assets.engines import Table
from incremental_assets.silver import change as shapes
from incremental_assets.silver import plan as plans
from incremental_assets.silver import progress
from incremental_assets.silver.outputs import current as write
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.steps import count as tally
from incremental_assets.silver.steps import decide, guard
from incremental_assets.silver.steps import rank as stage
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sql import casts
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import TICK, Run, log

SAMPLES = 5


def merge(run: Run, silver: Silver) -> SilverResult:
    """Merge what is due into a Silver table."""
    if plan := plans.resolve(run, silver):
        return _Merge(run, plan).perform()
    with run.transaction():
        return run.record(SilverResult(status="NO_DATA_TO_MERGE", watermark=run.state.watermark))


class _Merge:
    def __init__(self, run: Run, plan: plans.Plan) -> None:
        self.run, self.plan, self.db, self.d = run, plan, run.db, plan.dialect
        self.shape = shapes.inspect(run, plan)
        self.progress = progress.assess(run, plan, everything=self.shape.remerge)
        self.rejects = Rejects(run, plan)
        self.rebuild = run.options.mode == "rebuild"
        self.current = shapes.current(run, plan, self.shape)
        self.now = run.stamp() + TICK  # which leaves a tick before it, for the feed of a changed key
        self.snapshots: Snapshots | None = None
        self.irregular: list[str] = [] if self.rebuild else run.state.details.get("irregular", [])
        self.deleted_table = self.d.beside(run.table, "__deleted")
        self.result = SilverResult(
            status="NO_DATA_TO_MERGE",
            watermark=self.progress.watermark(None),
            max_update_timestamp=self._watermark(),
            columns={name: str(type) for name, type in (plan.schema | shapes.AUDIT_COLUMNS).items()},
            column_lineage=plans.lineage(plan, run.db.name),
            warnings=self.shape.warnings,
        )

    def perform(self) -> SilverResult:
        staged, ddl, statements = None, list[str](), list[str]()
        written = None
        if rows := self._read():
            staged, tallied = self._stage(rows)
            script = self._judge(staged, tallied)
            ddl, statements, written = script.ddl, script.statements, script.puts
        run, result = self.run, self.result
        if run.options.dry_run:
            result, statements = replace(result, sql=(*ddl, *statements)), []
        elif self.shape.fields is None:
            self.db.ensure_schema(run.table)
        with run.transaction(ddl):
            for statement in statements:
                self.db.execute(statement)
            added = result.inserted_rows - result.deleted_rows
            if staged and not run.options.dry_run:
                if written and self.shape.foreign:
                    guard.check_stored(run, self.plan, self.shape, written)
                if not self.db.enforces_keys:
                    repeated = tally.repeated_keys(self.db, self.plan, run.table, staged if self.current else None)
                    result = replace(result, duplicate_keys=max(repeated, result.duplicate_keys))
                if self.shape.remerge or run.options.mode != "incremental":  # increments trust the kept count
                    added = self.db.count(run.table) - run.state.row_count
            return run.record(
                result,
                added_rows=added,
                changed=bool(result.affected_rows or self.shape.added or self.shape.replaced),
                written_at=self.now if staged else None,
                details={
                    "signature": shapes.signature(self.plan),
                    "irregular": self.irregular,
                    "adopted": self.shape.foreign,
                    **self.progress.details,
                },
                window=(result.max_update_timestamp, result.watermark),
            )

    def _watermark(self) -> datetime | None:
        """The watermark before this run. An adopted table's is its old job's: its newest update timestamp."""
        if not self.shape.adopted:
            return self.run.state.watermark
        (newest,) = self.db.row(f"SELECT MAX({self.d.quote(names.UPDATED)}) FROM ({self.current}) t")
        return utc(newest) if newest else None

    def _read(self) -> str:
        """A SELECT of the rows to merge. Empty if there are none."""
        run, remerge = self.run, self.shape.remerge
        selects = list(filter(None, [stage.read(run, self.plan, self.progress)]))
        if run.options.mode == "replay_rejects" and not remerge:
            selects += self.rejects.replayed()
        if selects and self.plan.bronze.snapshot:
            everything = remerge or run.options.mode != "incremental"
            self.snapshots = Snapshots(run, self.plan, self.result.watermark, everything)
        return " UNION ALL ".join(selects)

    def _stage(self, rows: str) -> tuple[Table, tally.Staged]:
        """Cast and rank the rows.

        The SQL for every spelling of a number or date is long, and slow to plan. So a column goes without it
        until it shows an irregular value; the rows are then staged again, and the table remembers that.
        """
        plan, replay = self.plan, self.run.options.mode == "replay_rejects"
        snapshots = self.snapshots.relation if self.snapshots else None
        hopeful = [name for name, cast in plan.casts.items() if casts.has_plain_spelling(self.d, cast) and not replay]
        while True:
            plain = [name for name in hopeful if name not in self.irregular]
            staged = self.db.work("staged", stage.rank(plan, rows, [*self.progress.columns], snapshots, plain))
            tallied = tally.staged(self.db, staged, self.run.now(), plain)
            if not tallied.irregular:
                return staged, tallied
            self.irregular = self.irregular + tallied.irregular

    def _judge(self, staged: Table, rows: tally.Staged) -> write.Script:
        """Decide what becomes of each staged row, complete the result, and return what is to be written."""
        run, plan, shape, db = self.run, self.plan, self.shape, self.db
        again = (self.progress.revisits or run.options.mode == "backfill") and not shape.remerge
        reasons = self.rejects.collect(staged, skip_known=again) if rows.rejected else {}
        if self.snapshots:
            self.snapshots.spare(staged, rows.rejected > 0, self.rejects)
        log.info("%s: %d keys to compare with Silver", run.key, rows.winners)

        deleted_fields = db.find(self.deleted_table) if plan.marks_deletes else None
        decision = self._decision(staged, deleted_fields)
        decided, counts, repeated = self._decide(decision, rows.winners)
        actions = counts.actions | {"stale": counts.actions["stale"] + rows.skipped}
        if self.current and shape.rekeyed:  # every old row goes, and every new one is an insert
            counts = replace(counts, unbacked=db.count(decision.unbacked_rows(self.current)))
            actions["deleted"] = db.count(run.table)
        guard.check(run, plan.silver, counts, self.snapshots.newest_fresh if self.snapshots else None)

        rejected = sum(reasons.values())
        rows_read = rejected + rows.duplicates + sum(actions.values())
        warnings = shape.warnings + (self.snapshots.warnings if self.snapshots else ())
        if rows.duplicates and plan.bronze.files and plan.position != list(plans.POSITION):
            warnings += (
                f"`sql` does not return {' and '.join(plans.POSITION)}, so of a key's rows in one file the last "
                "need not win. Select them, and rebuild.",
            )
        shown = SAMPLES if run.session.declaration.samples else 0
        self.result = replace(
            self.result,
            status="SUCCESS" if rows_read else "NO_DATA_TO_MERGE",
            watermark=self.progress.watermark(rows.last_written),
            min_ingest_timestamp=rows.first_captured,
            rows_read=rows_read,
            rejected_rows=rejected,
            duplicate_rows=rows.duplicates,
            inserted_rows=actions["inserted"],
            updated_rows=actions["updated"],
            deleted_rows=actions["deleted"],
            unchanged_rows=actions["unchanged"],
            stale_rows=actions["stale"],
            recovered_rows=counts.recovered,
            nulled_values=rows.nulled,
            duplicate_keys=repeated,
            too_many_rejects=rejected > plan.silver.max_reject_ratio * rows_read,
            updates_per_column=counts.per_column,
            reject_reasons=reasons,
            sample_changes=tally.samples(db, plan, decided, counts, shown) if shown else (),
            sample_rejects=self.rejects.samples(shown) if shown else (),
            warnings=warnings,
        )
        script = write.Script(run, plan, shape, decided, counts, self.now)
        script.add(*self.rejects.write(staged, self.now, shape))
        script.add(*self.progress.remember(staged))
        if plan.marks_deletes:
            script.deletes(self.deleted_table, deleted_fields)
        if plan.silver.changes:
            script.feed(self.current)
        script.silver()
        return script

    def _decision(self, staged: Table, deleted_fields: layout.Fields | None) -> decide.Decision:
        plan, shape, versions = self.plan, self.shape, None
        if shape.remerge and self.current and (self.rebuild or not shape.adopted):
            versions = (
                (f"SELECT * FROM {staged}", plans.TIMESTAMPS) if shape.same_rows else plans.loads(plan, self.db.name)
            )
        current, deleted = None if shape.rekeyed else self.current, None
        if current and deleted_fields:
            deleted = layout.viewed(self.d, self.deleted_table, deleted_fields, write.deleted_schema(plan))
        watermark = self.result.max_update_timestamp
        return decide.Decision(
            plan, shape, staged, self.now, watermark, current, deleted, versions, self.rebuild, self.snapshots
        )

    def _decide(self, decision: decide.Decision, winners: int) -> tuple[str, tally.Decided, int]:
        """The decisions as a relation, their counts, and the rows by which Silver repeats the keys."""
        d, db = self.d, self.db

        def evaluate(select: str) -> tuple[str, tally.Decided]:
            # With nothing to compare with, the decisions cost less to repeat than to store.
            relation = str(db.work("decided", select)) if decision.current else f"({select})"
            return relation, tally.decided(db, self.plan, relation, decision.watermark)

        relation, counts = evaluate(decision.select())
        repeated = sum(counts.actions.values()) - counts.inferred - winners
        if repeated:  # someone else wrote to Silver, and the join has multiplied those keys
            group = d.listed([*self.plan.key, decide.INFERRED])
            number = f"ROW_NUMBER() OVER (PARTITION BY {group} ORDER BY {d.quote(decide.WRITE)} DESC)"
            copy = d.quote("audit__copy")
            relation, counts = evaluate(
                f"SELECT * FROM (SELECT x.*, {number} AS {copy} FROM {relation} x) y WHERE {copy} = 1"
            )
        return relation, counts, repeated
