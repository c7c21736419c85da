"""Stopping a merge that would lose rows that the user may not have meant to lose."""

from __future__ import annotations

from incremental_assets.core.errors import ConfirmationNeeded
from incremental_assets.engines import Warehouse
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import Scope
from incremental_assets.silver.steps.count import Decided


def check(db: Warehouse, plan: Plan, scope: Scope, counts: Decided, snapshot: str | None) -> None:
    """Raise ConfirmationNeeded unless the decisions are safe. `snapshot` is the newest new one."""
    if counts.unbacked:
        raise ConfirmationNeeded(
            f"Bronze no longer holds what {counts.unbacked} rows of {plan.table.label} were built from, so a "
            "rebuild would drop them or set them back. Nothing was written. Restore Bronze, or run with "
            "`confirm: true`."
        )
    if not counts.inferred or (scope.rebuild and not snapshot):
        return
    rows = db.count(plan.table)
    if counts.inferred <= plan.silver.max_delete_ratio * rows:
        return
    cause, remedy = "Merging Bronze again as it is now declared", "A dry run with `confirm` shows the rejects."
    if snapshot:
        cause = f"The snapshot {snapshot}"
        remedy = f'If it is truncated, pass over it with `skip_snapshots: ["{snapshot}"]`.'
    raise ConfirmationNeeded(
        f"{cause} would delete {counts.inferred} of the {rows} rows of {plan.table.label}, which is past "
        f"`max_delete_ratio`. Nothing was written. {remedy} If it is right, run with `confirm: true`."
    )
