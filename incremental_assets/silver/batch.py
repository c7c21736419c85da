"""Finding what becomes of each row that a merge reads. The steps fill work tables, and nothing is written."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from incremental_assets.core.results import SilverResult
from incremental_assets.silver import feeds, judge, summary
from incremental_assets.silver.history.layout import Layout
from incremental_assets.silver.history.revision import Reviser, Revision
from incremental_assets.silver.history.stored import Stored
from incremental_assets.silver.outputs import Judged
from incremental_assets.silver.outputs.history import History, Superseded
from incremental_assets.silver.outputs.rejects import Rejects
from incremental_assets.silver.outputs.tombstones import Tombstones
from incremental_assets.silver.scope import Reads
from incremental_assets.silver.situation import Situation
from incremental_assets.silver.steps import count, guard, read, reject
from incremental_assets.silver.steps.decide import Decision
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sql.dialect import Table


def judge_rows(s: Situation, rows: str, result: SilverResult) -> tuple[SilverResult, Judged]:
    """Judge a SELECT of rows. Returns the result with their counts, and what the outputs need to write them."""
    run, plan, change, db = s.run, s.plan, s.change, s.db
    if snapshots := s.snapshots(s.scope):
        s.incomplete = snapshots.incomplete
    withdrawn = None if s.scope.reads is Reads.NEW else feeds.withdrawn(run.store, plan)  # no new row is
    # A first delivery seldom has a key twice.
    few_repeats = not change.fields and not (snapshots and snapshots.count > 1)
    reading = judge.Reading(rows, read.carried(s.progress), snapshots, withdrawn, few_repeats)
    staging = judge.stage(db, plan, reading, s.irregular, run.now)
    staged, s.irregular = staging.counts, staging.irregular
    rejected = _set_rejects_apart(s, staging.table) if staged.rejected else None
    reasons = reject.count_reasons(db, rejected) if rejected else {}
    if snapshots:
        snapshots.spare(rejected and staging.table, s.output(Rejects).stored() if snapshots.any_merged else None)
    run.log.info("%s: %d keys to compare with Silver", run.key, staged.winners)

    decision = _decision(s, staging.table, snapshots)
    decided, counts, repeated = judge.decide(db, decision, staged.winners)
    if s.scope.whole:
        s.standing.note_whole_merge(*judge.left_as_read(db, decision, decided, withdrawn, bool(s.standing.recast)))
    outcomes = replace(counts, actions=counts.actions | {"stale": counts.actions["stale"] + staged.skipped})
    if s.current and change.rekeys:  # all the old rows go
        unbacked = db.count(decision.unbacked_rows(s.current))
        outcomes = replace(outcomes, unbacked=unbacked, actions=outcomes.actions | {"deleted": db.count(plan.table)})
    if not run.options.confirm:
        if rejected and change.before and plan.silver.clock not in (None, change.before.clock):
            guard.check_undated_deletes(db, plan, staging.table)
        guard.check(db, plan, change, s.scope, outcomes, snapshots.newest_fresh if snapshots else None)

    warnings = _snapshot_warnings(s, snapshots, staged, counts, reasons) if snapshots else []
    result = replace(
        summary.of_rows(result, plan, staged, outcomes, reasons),
        watermark=s.progress.watermark(staged.last_written),
        duplicate_keys=0 if s.scope.rebuild else repeated,  # a rebuild removes them
        sample_changes=count.samples(db, plan, decided, counts, s.samples) if s.samples else (),
        sample_rejects=reject.samples(db, plan.position, rejected, s.samples) if s.samples and rejected else (),
        warnings=(*warnings, *summary.order_warnings(plan, staged)),
    )
    times = s.now, run.batch_id, run.state.revision, s.edited
    batch = Judged(
        plan, change, s.scope, staging.table, rejected, decided, counts, s.current, *times, snapshots, repeated
    )
    return result, replace(batch, revised=_revise(s, decision, decided, withdrawn)) if plan.silver.history else batch


def _set_rejects_apart(s: Situation, staged: Table) -> Table:
    rejects = s.output(Rejects)
    again = (s.progress.revisits or s.scope.reads is Reads.RANGE) and not s.scope.whole
    return s.db.work(
        "rejected", reject.rejected_rows(s.plan, staged, rejects.table if again and rejects.fields else None)
    )


def _decision(s: Situation, staged: Table, snapshots: Snapshots | None) -> Decision:
    current = None if s.change.rekeys else s.current
    return Decision(
        s.plan,
        s.change,
        s.scope,
        staged,
        s.now,
        s.watermark,
        current=current,
        tombstones=s.output(Tombstones).stored() if current else None,
        versions=judge.bronze_versions(s.plan, s.change, s.scope, staged),
        snapshots=snapshots,
    )


def _revise(s: Situation, decision: Decision, decided: str, withdrawn: str | None) -> Revision:
    tables = (None, None) if s.details.history_outdated else (s.output(History).fields, s.output(Superseded).fields)
    reviser = Reviser(s.db, Stored.of(Layout(s.plan), *tables), decision, decided)
    if s.scope.whole:
        return reviser.whole(withdrawn, s.run.options.confirm)
    everything = partial(judge.stage_everything, s.run, s.plan, [s.progress.watermark(None)], s.irregular)
    return reviser.partial(s.progress.revisits or s.scope.reads is not Reads.NEW, everything)


def _snapshot_warnings(
    s: Situation, snapshots: Snapshots, staged: count.Staged, counts: count.Decided, reasons: Mapping[str, int]
) -> list[str]:
    """Note the warnings that stand, and return those of this merge alone."""
    anew = snapshots.newest_fresh or s.change.redefined or s.change.reads is Reads.ALL
    s.standing.note_parts(snapshots.look_like_parts(no_key_twice=not staged.duplicates), replace=bool(anew))
    if s.scope.whole or snapshots.newest_fresh:
        skipped = s.change.before.skipped if s.change.before else []
        s.standing.note_decider(snapshots.purged_decider, skipped != sorted(s.plan.silver.skip_snapshots))
    warnings = snapshots.warnings(not s.run.state.row_count, s.purged_until() if snapshots.incomplete else None)
    keyless = sum(rows for reason, rows in reasons.items() if reason.partition(":")[0] in s.plan.key)
    if keyless and (missed := counts.inferred or counts.actions["stale"] * s.scope.whole):
        warnings.append(
            f"{missed} keys are absent from the snapshot, while {keyless} rows were rejected for their key. If "
            "those rows are among them, mend the way that the key is read and use mode replay_rejects, which "
            "brings them back."
        )
    return warnings
