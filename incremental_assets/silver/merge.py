"""The merge, for every engine and every mode.

`prepare` does all the judging, in work tables, while the run holds Silver's claim. `commit` then only applies the
outcome, of one table or of several, in one transaction. A dry run is the same run, whose statements are only noted.
The modes differ in which rows they read.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from incremental_assets.core import names, wording
from incremental_assets.core.results import SilverResult
from incremental_assets.core.types import TIMESTAMP
from incremental_assets.declaration import Silver
from incremental_assets.silver import absence, guard, patches, report, snapshot_guard
from incremental_assets.silver.context import MergeContext, establish
from incremental_assets.silver.history import check
from incremental_assets.silver.history.layout import HistoryLayout
from incremental_assets.silver.history.revision import Reviser, Revision
from incremental_assets.silver.history.stored import StoredEvents
from incremental_assets.silver.inputs import Upstream, find_inputs
from incremental_assets.silver.outputs import Judged, Output
from incremental_assets.silver.outputs.history import HistoryOutput, SupersededOutput
from incremental_assets.silver.outputs.parents import ParentsOutput
from incremental_assets.silver.outputs.rejects import RejectsOutput
from incremental_assets.silver.outputs.tombstones import TombstonesOutput
from incremental_assets.silver.outputs.truncates import TruncatesOutput
from incremental_assets.silver.rejects import closing
from incremental_assets.silver.rejects.closing import Evidence, OpenRejects
from incremental_assets.silver.rejects.new import NewRejects, set_apart
from incremental_assets.silver.resolution import resolve
from incremental_assets.silver.schema_evolution import Alteration, check_values_kept
from incremental_assets.silver.scope import MergeScope, Reads
from incremental_assets.silver.state import LastPlan, SilverDetails, last_plan_of
from incremental_assets.silver.steps import count, elements, read, rules
from incremental_assets.silver.steps.decide import Decided, Decision, decide
from incremental_assets.silver.steps.delivered import DeliveredSnapshots
from incremental_assets.silver.steps.parents import find_parents
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.silver.steps.stage import RowsToStage, StagedRows, stage, stage_all_of_bronze
from incremental_assets.silver.steps.truncates import Truncates, find_truncates
from incremental_assets.sources.loads import Extent
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.script import Script
from incremental_assets.state.counts import Count, CountDetails
from incremental_assets.state.notices import Notices
from incremental_assets.state.protocol import blaming, transaction
from incremental_assets.state.run import Run

# Preparing


@dataclass(frozen=True, kw_only=True)
class PreparedMerge:
    """A merge that has been judged, and waits for `commit`. It is good for as long as its run's attempt."""

    run: Run
    result: SilverResult  # but for what shows only once the rows are written
    context: MergeContext | None = None  # None if no input can be read yet
    batch: Judged | None = None  # None if no row was due
    progress_script: Script = field(default_factory=Script)
    scripts: Sequence[tuple[Output, Script]] = ()
    details: SilverDetails  # for the next merge, with the same exception


def prepare(run: Run, silver: Silver, bronzes: Sequence[Upstream], *, tables: Mapping[str, Table]) -> PreparedMerge:
    """Judge what is due for a Silver table. Raises if the merge must stop.

    `tables` are the Bronze tables that its `sql` could name.

    Only work tables are written. But where the table is missing, its schema is made and its old progress forgotten.
    """
    # Without one source, a rebuild would drop its rows, and a replay would read its rejects without its columns.
    need_all = run.options.mode in ("rebuild", "replay_rejects")
    inputs, warnings = find_inputs(run.db, silver, bronzes, tables=tables, need_all=need_all)
    if not inputs:
        result = SilverResult(status="NO_DATA_TO_MERGE", watermark=run.state.watermark, warnings=tuple(warnings))
        return PreparedMerge(run=run, result=result, details=SilverDetails(last_plan=LastPlan()))
    plan = resolve(run.db, silver, run.table, bronzes=bronzes, inputs=inputs)
    plan = absence.with_gained_columns(run.store, plan)
    plan = replace(plan, warnings=(*warnings, *plan.warnings))
    context = establish(run, plan)
    if warnings and context.change.edits:  # an edit applies to the rows of every source, so this raises
        find_inputs(run.db, silver, bronzes, tables=tables, need_all=True)
    guard.check_table(context)
    guard.check_unmerged_rows(context)

    selects = read.due_rows(plan, context.progress)
    if context.scope.reads is Reads.REJECTS:
        selects += context.rejects.rows_to_replay()
    rows = _judge_rows(context, " UNION ALL ".join(selects)) if selects else None
    open_rejects = _close_rejects(context, rows)
    result = report.with_open_rejects(context, rows.result if rows else report.of_no_rows(context), open_rejects)

    result = report.with_versions(context, result, rows.revision if rows else None)
    if rows and rows.revision:
        guard.check_late_rows(context, rows.revision, late_versions=result.late_versions, reread=rows.patched.reread)
    result = report.with_lasting_warnings(context, result)

    # Only past the last stop, since the state holds what the stops and their confirmations go by.
    if context.change.alteration is Alteration.CREATE:
        run.start_over()
    batch = _batch_for_outputs(context, rows, open_rejects) if rows else None
    if batch:
        scripts = [(output, output.script(batch)) for output in context.outputs if output.wanted]
    else:
        rejects_output = context.output(RejectsOutput)
        scripts = [(rejects_output, rejects_output.closing_script(open_rejects.verdicts))]
    return PreparedMerge(
        run=run,
        result=result,
        context=context,
        batch=batch,
        progress_script=context.progress.script(batch.staged) if batch else Script(),
        scripts=scripts,
        details=_next_details(context, rows, open_rejects),
    )


@dataclass(frozen=True, kw_only=True)
class _JudgedRows:
    """What has been found of the rows that a merge reads."""

    staged: StagedRows
    patched: patches.Patched
    rejected: NewRejects
    decision: Decision
    decided: Decided
    revision: Revision | None
    result: SilverResult


def _judge_rows(context: MergeContext, select: str) -> _JudgedRows:
    """Find what becomes of each row of a SELECT, and of the rows of Silver that it bears on."""
    run = context.run
    db = context.db
    plan = context.plan
    change = context.change
    scope = context.scope

    # Cast the rows, hold them against the rules, and rank each key's versions.
    delivered = context.find_snapshots(scope)
    if delivered:
        select = " UNION ALL ".join([select, *delivered.rows_to_rank_against()])
    withdrawn = None if scope.reads is Reads.NEW else read.withdrawn_loads(run.store, plan)  # no new row is withdrawn
    several_snapshots = delivered is not None and delivered.count > 1 and bool(plan.silver.key)
    rows = RowsToStage(
        select=select,
        carried=read.carried_columns(context.progress),
        snapshots=delivered,
        withdrawn=withdrawn,
        few_repeats=not change.fields and not several_snapshots,  # a first delivery seldom has a key twice
        may_tie=scope.full or context.progress.news.tied,
    )
    staged = stage(run, plan, rows, irregular=context.irregular)
    guard.check_rows_are_ordered(context, staged)
    if plan.unnesting:
        unproven = (*change.added, *change.recast) if run.state.row_count else plan.schema
        empty = staged.counts.empty_members
        in_doubt = [name for name in empty if name in unproven]
        if context.current and not change.rekeys:
            proven = [name for name in empty if name not in unproven]
            in_doubt += elements.columns_losing_values(db, plan, proven, staged=staged.table, current=context.current)
        elements.check_fields_exist(db, plan, select, columns=in_doubt)

    # Set the rejects apart.
    rejected = NewRejects(None, {})
    if staged.counts.rejected:
        reads_again = not scope.full and (context.progress.revisits or scope.reads is Reads.RANGE)
        known = context.rejects.table if reads_again and context.rejects.fields else None
        rejected = set_apart(db, plan, staged.table, known=known)

    # Decide what each key's newest version does to Silver.
    run.report_progress(f"{wording.count(staged.counts.winners, 'key')} to compare with Silver")
    current = None if change.rekeys else context.current
    if staged.counts.without_list:
        elements.check_no_children_erased(db, plan, staged.table, current=current)
    snapshots: Snapshots | None
    if delivered:
        snapshots = _settle_deliveries(context, delivered, staged.table, rejected=rejected, current=current)
    elif plan.silver.is_child:
        snapshots = find_parents(
            db,
            plan,
            staged.table,
            scope=scope,
            withdrawn=withdrawn,
            stored=context.output(ParentsOutput).stored(change),
            stored_rejects=context.rejects.as_read,
        )
    else:
        stored = context.output(TruncatesOutput).stored(change)
        snapshots = find_truncates(db, plan, staged.table, stored=stored, withdrawn=withdrawn, full=scope.full)
    patched = patches.apply(context, staged, snapshots if isinstance(snapshots, Truncates) else None)
    staged = patched.staged
    decision = Decision(
        plan=plan,
        change=change,
        scope=scope,
        staged=staged.table,
        now=context.now,
        watermark=context.watermark,
        current=current,
        tombstones=context.output(TombstonesOutput).stored() if current else None,
        snapshots=snapshots,
        withdrawn=withdrawn,
        reread=_reread_times(context) if withdrawn and scope.full else None,
        reranked=patched.reread,
        computes_hash=bool(change.fields) and not change.replaces and db.computes(plan.table, names.ROW_HASH),
    )
    decided = decide(db, decision, staged.counts.winners)

    # Stop before anything wrong is written, or too much is lost.
    outcomes = decided.counts
    if context.current and change.rekeys:  # all the old rows go
        missing = db.count(decision.rows_missing_from_bronze(context.current))
        actions = outcomes.actions | {"deleted": db.count(plan.table)}
        outcomes = replace(outcomes, missing_from_bronze=missing, actions=actions)
    guard.check_bronze(context, decision, decided=decided.relation, counts=outcomes, staged=staged)
    by_snapshots = snapshot_guard.check(context, snapshots, staged=staged.table, rejected=rejected, outcomes=outcomes)
    guard.check_deletes(context, outcomes, by_snapshots=by_snapshots)

    # Account for every row.
    result = report.of_rows(context, staged.counts, rejected=rejected, outcomes=outcomes, repeated=decided.repeated)
    if isinstance(snapshots, Truncates):
        result = report.with_truncates(result, snapshots.read)
    result = report.with_samples(context, result, decided=decided, rejected=rejected)

    revision = None
    if plan.silver.history:
        revision = _revise_history(context, decision, decided.relation, irregular=staged.irregular)
    return _JudgedRows(
        staged=staged,
        patched=patched,
        rejected=rejected,
        decision=decision,
        decided=decided,
        revision=revision,
        result=result,
    )


def _settle_deliveries(
    context: MergeContext, snapshots: DeliveredSnapshots, staged: Table, *, rejected: NewRejects, current: str | None
) -> DeliveredSnapshots:
    """Return the snapshots with what their rows show: their scopes, and the keys that they hold as rejects."""
    db = context.db
    snapshots = snapshots.with_scopes(db, staged, current=current)
    snapshots = snapshots.confirming(db, snapshot_guard.check_malformed(context, snapshots, staged=staged))
    stored = context.rejects.as_read() if snapshots.any_merged else None
    return snapshots.sparing_rejects(db, staged, any_rejected=bool(rejected.table), stored=stored, current=current)


def _reread_times(context: MergeContext) -> str | None:
    """Return a relation of the update timestamps whose lost rows have all been read again, if there are any."""
    times = context.losses.reread_times()
    if not times:
        return None
    return context.db.stage_rows("reread", {names.UPDATED: TIMESTAMP}, [(time,) for time in times])


def _revise_history(context: MergeContext, decision: Decision, decided: str, *, irregular: Sequence[str]) -> Revision:
    """Work out the versions of the keys that the merge touches."""
    layout = HistoryLayout(context.plan)
    if context.details.history_outdated:
        stored = StoredEvents(layout, history=None, superseded=None)
    else:
        history = context.output(HistoryOutput).fields
        stored = StoredEvents.of(layout, history=history, superseded=context.output(SupersededOutput).fields)
    reviser = Reviser(db=context.db, stored=stored, decision=decision, decided=decided)
    if context.scope.full:
        return reviser.after_full_merge(context.run)
    if decision.delivered and not decision.delivered.only_follow:
        until = [context.progress.watermark()]
        confirmed = decision.delivered.confirmed
        bronze = stage_all_of_bronze(context.run, context.plan, until=until, irregular=irregular, confirmed=confirmed)
        return reviser.after_late_snapshot(bronze)
    revisits = context.progress.revisits or context.scope.reads is not Reads.NEW or decision.reranked
    return reviser.after_increment(revisits=revisits)


def _close_rejects(context: MergeContext, rows: _JudgedRows | None) -> OpenRejects:
    """Hold the open rejects and the new ones against what may close them. Raises if a rule stops the merge."""
    unjudged = context.rejects_are_unjudged
    dismiss = context.run.options.mode == "dismiss_rejects"
    were_open = Counter(context.details.open_reasons)
    some_may_close = unjudged or (bool(were_open) and (rows is not None or dismiss))
    new = rows.rejected.table if rows else None
    rejudged = context.rejects.rejudged(context.scope, context.change, rows.staged.table) if rows else None
    stored = context.rejects if some_may_close else None
    candidates = closing.candidates(context.plan, stored=stored, rejudged=rejudged, new=new)
    if not candidates:
        return OpenRejects(Counter() if some_may_close else were_open)
    snapshot_guard.check_no_truncate_rejected(context, candidates, dismiss=dismiss)

    snapshots = rows.decision.snapshots if rows else None
    if unjudged and context.plan.extent is Extent.TABLE:  # then the exports that were merged before count too
        snapshots = context.find_snapshots(MergeScope(Reads.RANGE), known=rows.decision.delivered if rows else None)
    stored_versions = []
    if not context.scope.rebuild and (unjudged or new):  # the other rejects have been held against those before
        # A patched row of Silver may still have values from before a reject.
        current = None if context.plan.silver.when_absent == "keep" else context.current
        stored_versions = [select for select in (current, context.output(TombstonesOutput).stored()) if select]
    evidence = Evidence(
        staged=rows.staged.table if rows else None,
        stored_versions=stored_versions,
        snapshots=snapshots,
        rejudged=context.rejects if rejudged else None,
        dismiss=dismiss,
        now=context.now,
    )
    irregular = rows.staged.irregular if rows else context.irregular
    verdicts = closing.judge(context.db, context.plan, candidates, evidence=evidence, irregular=irregular)
    find_rows = partial(closing.find_new, context.db, context.plan, verdicts)
    rules.check_none_fatal(context.plan, verdicts.open_new, find_rows=find_rows)
    return OpenRejects(verdicts.open_new + verdicts.open_stored, verdicts)


def _next_details(context: MergeContext, rows: _JudgedRows | None, open_rejects: OpenRejects) -> SilverDetails:
    """Return what the next merge must know, as far as that shows before anything is written."""
    last = context.details
    scope = context.scope
    plan = context.plan
    watermark = rows.result.watermark if rows else context.progress.watermark()
    snapshots = rows.decision.delivered if rows else None
    warning_rules = rules.warning_rules(plan.silver)
    return SilverDetails(
        signature=context.signature,
        last_plan=last_plan_of(plan, merged_until=context.progress.merged_after(watermark)),
        irregular=rows.staged.irregular if rows else context.irregular,
        adopted=context.change.adopted,
        incomplete=snapshots.incomplete if snapshots else last.incomplete,
        confirmed=snapshots.confirmed if snapshots else last.confirmed,
        open_reasons=open_rejects.by_reason,
        history_outdated=not plan.silver.history and (scope.rebuild or last.history_outdated),
        has_patches=rows.patched.has_patches if rows else last.has_patches,
        lacks_keys=False,
        failing_rows={rule: failing for rule, failing in last.failing_rows.items() if rule in warning_rules},
        repeated_keys=0 if scope.rebuild else last.repeated_keys,  # a rebuild leaves each key with one row
        invalid_history_keys=0 if scope.full else last.invalid_history_keys,  # a full merge checks every key again
    )


def _batch_for_outputs(context: MergeContext, rows: _JudgedRows, open_rejects: OpenRejects) -> Judged:
    return Judged(
        plan=context.plan,
        change=context.change,
        scope=context.scope,
        now=context.now,
        batch_id=context.run.batch_id,
        revision=context.run.state.revision,
        current=context.current,
        computes_hash=rows.decision.computes_hash,
        edited=context.edited,
        reranked=rows.decision.reranked,
        staged=rows.staged.table,
        decided=rows.decided.relation,
        counts=rows.decided.counts,
        repeated=rows.decided.repeated,
        snapshots=rows.decision.snapshots,
        rejected=rows.rejected.table,
        verdicts=open_rejects.verdicts,
        revised=rows.revision,
    )


# Committing


@dataclass(frozen=True, kw_only=True)
class _Written:
    """What a merge has left in its tables, inside the transaction."""

    result: SilverResult
    details: SilverDetails
    sizes: Mapping[str, Count]  # by suffix


def commit(prepared: Sequence[PreparedMerge]) -> list[SilverResult]:
    """Write some merges in one transaction, and return their results. Their runs must be performed together."""
    ddl = {each.run: sum((script for _, script in each.scripts), each.progress_script).ddl for each in prepared}
    with transaction(list(ddl), ddl):
        written = []
        for each in prepared:
            with blaming(each.run):
                written.append(_write(each))
        # Every record follows every write, since on Snowflake it locks the table of states for everyone.
        return [_record(each, its_writes) for each, its_writes in zip(prepared, written, strict=True)]


def _write(prepared: PreparedMerge) -> _Written:
    """Run a merge's scripts, and look at what they have written."""
    run = prepared.run
    context = prepared.context
    batch = prepared.batch
    result = prepared.result
    if context is None:
        return _Written(result=result, details=prepared.details, sizes={"": Count(rows=run.state.row_count)})

    run.write(prepared.progress_script.statements)
    written = [run.write(script.statements) for _, script in prepared.scripts]

    sizes = {suffix: counted.found for suffix, counted in context.recounts.items() if counted.found}
    sizes[""] = sizes.get("", Count(rows=run.state.row_count)).after(result.inserted_rows, result.deleted_rows)
    failing_rows = prepared.details.failing_rows
    if batch and not run.options.dry_run:
        result = _verify(context, batch, result)
        if context.scope.reads is not Reads.NEW:  # increments trust the kept count
            sizes[""] = Count(rows=run.db.count(run.table), removals=sizes[""].removals)
        for (output, script), rows in zip(prepared.scripts, written, strict=True):
            size = output.size_after(script, rows, before=sizes.get(output.suffix)) if output.suffix else None
            if size:
                sizes[output.suffix] = size
    if not run.options.dry_run:
        failing_rows = _count_failing_rows(context, batch, result, before=failing_rows)

    invalid_keys = 0
    if context.plan.silver.history:
        invalid_keys = max(result.invalid_history_keys, prepared.details.invalid_history_keys)
    repeated_keys = max(result.duplicate_keys, prepared.details.repeated_keys)
    found = {"failing_rows": failing_rows, "repeated_keys": repeated_keys, "invalid_history_keys": invalid_keys}
    by_rule = result.standing_rule_failures | failing_rows
    return _Written(
        result=replace(
            result, standing_rule_failures=by_rule, duplicate_keys=repeated_keys, invalid_history_keys=invalid_keys
        ),
        details=prepared.details.model_copy(update=found),
        sizes=sizes,
    )


def _verify(context: MergeContext, batch: Judged, result: SilverResult) -> SilverResult:
    """Return the result with what is wrong among the keys that the batch has touched."""
    db = context.db
    plan = context.plan
    if context.change.adopted and batch.current and batch.counts.upserts:
        upserted = batch.select(plan.stored, batch.written(deletes=False))
        check_values_kept(db, plan, context.change.fields, written=upserted, stored=batch.current)
    if batch.revised:
        invalid_keys = check.count_invalid_keys(db, plan.table, context.signature, revision=batch.revised)
        result = replace(result, invalid_history_keys=invalid_keys)
    # If deciding met no key twice in Silver, one row is written for each. Then only a full merge looks again.
    if batch.current and not db.enforces_keys and (batch.repeated or context.scope.full):
        repeated = count.count_repeated_keys(db, plan.table, plan.key, among=batch.staged)
        result = replace(result, duplicate_keys=max(repeated, result.duplicate_keys))
    return result


def _count_failing_rows(
    context: MergeContext, batch: Judged | None, result: SilverResult, *, before: Mapping[str, int]
) -> dict[str, int]:
    """Return how many of Silver's rows fail each rule that only warns. They are read only if that can have changed."""
    plan = context.plan
    failing = dict(before)
    for rule in rules.warning_rules(plan.silver):
        is_touched = batch is not None and (context.scope.full or rule in before or rule in result.rule_failures)
        if is_touched or rule in context.change.edited_rules:
            failing[rule] = rules.count_failing_rows(context.db, plan.silver, plan.table, rule=rule)
    return {rule: rows for rule, rows in failing.items() if rows}


def _record(prepared: PreparedMerge, written: _Written) -> SilverResult:
    """Write a merge's counts and state, and return its full result."""
    context = prepared.context
    result = written.result
    row_count = written.sizes[""].rows
    if context is None:
        return prepared.run.record(result, row_count=row_count, details=[written.details])
    return prepared.run.record(
        result,
        row_count=row_count,
        changed=bool(result.affected_rows or result.added_versions or context.change.reshapes),
        written_at=context.now if prepared.batch else None,
        details=[
            written.details,
            context.progress.details(result.watermark),
            Notices(notices=()),  # each has been put right, or confirmed
            CountDetails(counts=dict(written.sizes)),
        ],
        window=(result.max_update_timestamp, result.watermark),
    )
