"""Stopping a merge that would lose rows that the user may not have meant to lose."""

from __future__ import annotations

from incremental_assets.core import names
from incremental_assets.core.errors import ConfirmationNeeded
from incremental_assets.engines import Warehouse
from incremental_assets.silver.change import Change
from incremental_assets.silver.columns import FAULT, IS_DELETE
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import Scope
from incremental_assets.silver.steps.count import Decided
from incremental_assets.sql.dialect import Table


def check_undated_deletes(db: Warehouse, plan: Plan, staged: Table) -> None:
    """Raise ConfirmationNeeded if a new clock rejects deletes that have been applied."""
    d, clock = plan.dialect, plan.silver.clock
    if undone := db.count(f"{staged} WHERE {d.quote(IS_DELETE)} = 1 AND {d.quote(FAULT)} = {d.literal(clock)}"):
        raise ConfirmationNeeded(
            f"{undone} deletes have no {clock}, so history would reject them, and their keys could come back to "
            f"{plan.table.label}. Nothing was written. Name a column that deletes have too in `history.valid_from`, "
            f"such as {names.INGESTED}, or run with `confirm: true`."
        )


def check(db: Warehouse, plan: Plan, change: Change, scope: Scope, counts: Decided, snapshot: str | None) -> None:
    """Raise ConfirmationNeeded unless the decisions are safe. `snapshot` is the newest new one."""
    if counts.unbacked:
        raise ConfirmationNeeded(
            f"Bronze no longer holds what {counts.unbacked} rows of {plan.table.label} were built from, so a "
            "rebuild would drop them or set them back. Nothing was written. Restore Bronze, or run with "
            "`confirm: true`."
        )
    removed = counts.inferred  # a delete that has a row is what the source says, unless a rebuild reads it anew
    if scope.rebuild:
        removed = counts.actions["deleted"] - (0 if change.same_keys else counts.actions["inserted"])
    if removed <= 0 or removed <= plan.silver.max_delete_ratio * (rows := db.count(plan.table)):
        return
    cause, remedy = "Merging Bronze again as it is now declared", "A dry run with `confirm` shows what would go."
    if snapshot and not change.redefined:
        cause = f"The snapshot {snapshot}"
        remedy = f'If it is truncated, pass over it with `skip_snapshots: ["{snapshot}"]`.'
    raise ConfirmationNeeded(
        f"{cause} would delete {removed} of the {rows} rows of {plan.table.label}, which is past "
        f"`max_delete_ratio`. Nothing was written. {remedy} If it is right, run with `confirm: true`."
    )
