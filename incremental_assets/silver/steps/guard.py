"""Stopping a merge that would lose rows which the user may not have meant to lose."""

from __future__ import annotations

from incremental_assets.core import names
from incremental_assets.silver.columns import FAULT, IS_DELETE
from incremental_assets.silver.steps.count import DecisionCounts
from incremental_assets.silver.steps.decide import Decision
from incremental_assets.state.run import Run


def check_deletes_are_dated(run: Run, decision: Decision) -> None:
    """Stop if another `valid_from` than the table was built with rejects deletes, which have been applied."""
    plan = decision.plan
    dialect = plan.dialect
    valid_from = plan.silver.clock
    built_from = decision.change.before
    if built_from is None or valid_from in (None, built_from.clock):
        return
    is_undated_delete = f"{dialect.quote(IS_DELETE)} = 1 AND {dialect.quote(FAULT)} = {dialect.literal(valid_from)}"
    undated = run.db.count(f"{decision.staged} WHERE {is_undated_delete}")
    if undated:
        run.stop(
            "undated deletes",
            f"{undated} deletes have no {valid_from}, so history would reject them, and their keys could come back to "
            f"{plan.table.label}. Nothing was written. Name a column that deletes have too in `history.valid_from`, "
            f"such as {names.INGESTED}, or run with `confirm: true`.",
            size=undated,
        )


def check_losses(run: Run, decision: Decision, counts: DecisionCounts) -> None:
    """Stop if the decisions override rows that Bronze has lost, or delete more than `max_delete_ratio` allows."""
    plan = decision.plan
    if counts.missing_from_bronze:
        run.stop(
            "missing from Bronze",
            f"Bronze no longer holds what {counts.missing_from_bronze} rows of {plan.table.label} were built from, so "
            "a rebuild would drop them or set them back. Nothing was written. Restore Bronze, or run with "
            "`confirm: true`.",
            size=counts.missing_from_bronze,
        )

    if not decision.scope.rebuild:  # a delete that has a row is what the source says, unless a rebuild reads it anew
        removed = counts.inferred
    elif decision.change.same_keys:
        removed = counts.actions["deleted"]
    else:
        removed = counts.actions["deleted"] - counts.actions["inserted"]
    if removed <= 0:
        return
    rows = run.db.count(plan.table)
    if removed <= plan.silver.max_delete_ratio * rows:
        return

    snapshot = decision.snapshots.newest_fresh if decision.snapshots else None
    if snapshot and not decision.change.redefined:
        cause = f"The snapshot {snapshot}"
        remedy = f'If it is truncated, pass over it with `skip_snapshots: ["{snapshot}"]`.'
    else:
        cause = "Merging Bronze again as it is now declared"
        remedy = "A dry run shows what would go."
    run.stop(
        f"deletes: {cause}",
        f"{cause} would delete {removed} of the {rows} rows of {plan.table.label}, which is past "
        f"`max_delete_ratio`. Nothing was written. {remedy} If it is right, run with `confirm: true`.",
        size=removed,
    )
