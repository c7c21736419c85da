"""The counts of a merge as its result."""

from collections.abc import Mapping
from dataclasses import replace

from incremental_assets.core.results import SilverResult
from incremental_assets.silver.columns import POSITION
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.count import Decided, Staged


def of_rows(
    result: SilverResult, plan: Plan, staged: Staged, decided: Decided, reasons: Mapping[str, int]
) -> SilverResult:
    """A result in which every row that was read is accounted for."""
    actions, rejected = decided.actions, sum(reasons.values())
    rows_read = rejected + staged.duplicates + sum(actions.values())
    # A replay reads rows that were rejected before, so those that still are say nothing of a delivery.
    judged_afresh = (rejected - staged.rejected_again, rows_read - staged.replayed)
    return replace(
        result,
        status="SUCCESS" if rows_read else "NO_DATA_TO_MERGE",
        min_ingest_timestamp=staged.first_captured,
        rows_read=rows_read,
        rejected_rows=rejected,
        duplicate_rows=staged.duplicates,
        inserted_rows=actions["inserted"],
        updated_rows=actions["updated"],
        deleted_rows=actions["deleted"],
        unchanged_rows=actions["unchanged"],
        stale_rows=actions["stale"],
        recovered_rows=decided.recovered,
        nulled_values=staged.nulled,
        too_many_rejects=judged_afresh[0] > plan.silver.max_reject_ratio * judged_afresh[1],
        updates_per_column=decided.per_column,
        reject_reasons=dict(reasons),
        rule_failures=staged.rule_failures,
    )


def order_warnings(plan: Plan, staged: Staged) -> list[str]:
    """A warning if rows of one file had to be ranked without their positions."""
    if (
        not staged.duplicates
        or plan.position == list(POSITION)
        or not any(f.bronze.source.traits.parsed_text for f in plan.feeds)
    ):
        return []
    return [
        f"`sql` does not return {' and '.join(POSITION)}, so of a key's rows in one file the last need not win. "
        "Select them, and rebuild."
    ]
