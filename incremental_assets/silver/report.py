"""What a merge tells its user: the counts, samples and warnings of its result.

Each function turns something that `merge` has found into a part of the result, and none decides anything.
"""

from __future__ import annotations

from dataclasses import replace

from incremental_assets.core.results import SilverResult
from incremental_assets.silver.context import MergeContext
from incremental_assets.silver.history import check
from incremental_assets.silver.history.layout import HISTORY
from incremental_assets.silver.history.revision import Revision
from incremental_assets.silver.rejects.closing import OpenRejects
from incremental_assets.silver.rejects.new import NewRejects, sample_rejects
from incremental_assets.silver.rejects.stored import CLOSED_BY
from incremental_assets.silver.steps import rules
from incremental_assets.silver.steps.count import DecisionCounts, StagedCounts, sample_changes
from incremental_assets.silver.steps.decide import Decided


def of_no_rows(context: MergeContext) -> SilverResult:
    """Return the result of a merge that reads no row."""
    plan = context.plan
    return SilverResult(
        status="NO_DATA_TO_MERGE",
        watermark=context.progress.watermark(),
        max_update_timestamp=context.watermark,
        columns={name: str(column_type) for name, column_type in plan.stored.items()},
        column_lineage=plan.lineage(),
        lineage_by_source=plan.lineage_by_source(),
    )


def of_rows(
    context: MergeContext, staged: StagedCounts, *, rejected: NewRejects, outcomes: DecisionCounts, repeated: int
) -> SilverResult:
    """Return a result in which every row that was read is accounted for."""
    actions = outcomes.actions
    rows_read = rejected.total + staged.duplicates + staged.skipped + sum(actions.values())
    # A replay reads rows that were rejected before, so those that still are say nothing of a delivery.
    newly_rejected = rejected.total - staged.rejected_again
    newly_read = rows_read - staged.replayed
    return replace(
        of_no_rows(context),
        status="SUCCESS" if rows_read else "NO_DATA_TO_MERGE",
        watermark=context.progress.watermark(staged.last_written),
        min_ingest_timestamp=staged.first_captured,
        rows_read=rows_read,
        rejected_rows=rejected.total,
        duplicate_rows=staged.duplicates,
        inserted_rows=actions["inserted"],
        updated_rows=actions["updated"],
        deleted_rows=actions["deleted"],
        unchanged_rows=actions["unchanged"] + staged.without_elements,
        stale_rows=actions["stale"] + staged.skipped - staged.without_elements,
        recovered_rows=outcomes.recovered,
        nulled_values=staged.nulled,
        duplicate_keys=0 if context.scope.rebuild else repeated,  # a rebuild removes them
        too_many_rejects=newly_rejected > context.plan.silver.max_reject_ratio * newly_read,
        updates_per_column=outcomes.per_column,
        reject_reasons={f"{column}: {reason}": rows for (column, reason), rows in rejected.counts.items()},
        rule_failures=staged.rule_failures,
    )


def with_truncates(result: SilverResult, truncates: int) -> SilverResult:
    """Return the result with some rows as truncates. Each counts as unchanged, beside the rows that it deletes."""
    return replace(result, stale_rows=result.stale_rows - truncates, unchanged_rows=result.unchanged_rows + truncates)


def with_samples(
    context: MergeContext, result: SilverResult, *, decided: Decided, rejected: NewRejects
) -> SilverResult:
    """Return the result with a few of the changes and of the new rejects, unless the pipeline shows no values."""
    limit = context.samples
    if not limit:
        return result
    changes = sample_changes(context.db, context.plan, decided.relation, counts=decided.counts, limit=limit)
    result = replace(result, sample_changes=changes)
    if rejected.table:
        rejects = sample_rejects(context.db, rejected.table, position=context.plan.position, limit=limit)
        result = replace(result, sample_rejects=rejects)
    return result


def with_open_rejects(context: MergeContext, result: SilverResult, open_rejects: OpenRejects) -> SilverResult:
    """Return the result with the rejects that are open once the merge has committed."""
    verdicts = open_rejects.verdicts
    if open_rejects.by_reason and context.samples:
        if verdicts:
            rows = f"{verdicts.table} WHERE {context.db.dialect.quote(CLOSED_BY)} IS NULL"
        else:
            rows = f"({context.rejects.select(context.rejects.is_open)}) r"
        samples = sample_rejects(context.db, rows, position=context.plan.position, limit=context.samples)
        result = replace(result, sample_open_rejects=samples)
    if verdicts and context.run.options.mode == "dismiss_rejects":
        result = replace(result, dismissed_rejects=verdicts.closed_stored)
    if verdicts and result.too_many_rejects and context.scope.full and context.run.state.watermark:
        # Reading all of Bronze again meets the rejects that were sent again or dismissed, which fail nothing.
        most = context.plan.silver.max_reject_ratio * result.rows_read
        result = replace(result, too_many_rejects=verdicts.open_new.total() > most)
    return replace(
        result,
        open_rejects=open_rejects.by_reason.total(),
        standing_rule_failures=rules.rejects_by_rule(context.plan.silver, open_rejects.by_reason),
    )


def with_versions(context: MergeContext, result: SilverResult, revision: Revision | None) -> SilverResult:
    """Return the result with the size of the history, and with the versions that a revision adds to it."""
    counted = context.recounts.get(HISTORY)
    before = counted.found.rows if counted and counted.found else 0
    if revision is None:
        return replace(result, history_rows=before)
    versions = check.count_versions(context.db, revision)
    untouched = before - versions.removed if revision.keys else 0
    return replace(
        result, history_rows=untouched + versions.written, added_versions=versions.added, late_versions=versions.late
    )


def with_lasting_warnings(context: MergeContext, result: SilverResult) -> SilverResult:
    """Return the result with the plan's warnings, and with word of the tables that the merge makes again."""
    repairs = [f"{counted}, and has been made again." for counted in context.remade.values()]
    return replace(result, warnings=(*context.plan.warnings, *repairs, *result.warnings))
