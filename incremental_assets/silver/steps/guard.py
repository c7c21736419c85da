"""Stopping a merge that would lose rows or digits that the user may not have meant to lose."""

from incremental_assets.core.errors import ConfirmationNeeded, DeclarationError
from incremental_assets.declaration import Silver
from incremental_assets.silver.change import Shape, current
from incremental_assets.silver.plan import TIMESTAMPS, Plan
from incremental_assets.silver.steps.count import Decided
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import Run


def check(run: Run, silver: Silver, counts: Decided, snapshot: str | None) -> None:
    """Raise ConfirmationNeeded unless the decisions are safe or confirmed. `snapshot` is the newest new one."""
    if run.options.confirm:
        return
    if counts.unbacked:
        raise ConfirmationNeeded(
            f"Bronze no longer holds what {counts.unbacked} rows of {run.table.label} were built from, so a "
            "rebuild would drop them or set them back. Nothing was written. Restore Bronze, or run with "
            "`confirm: true`."
        )
    if not counts.inferred or (run.options.mode == "rebuild" and not snapshot):
        return
    rows = run.db.count(run.table)
    if counts.inferred <= silver.max_delete_ratio * rows:
        return
    cause, remedy = "Merging Bronze again as it is now declared", "A dry run with `confirm` shows the rejects."
    if snapshot:
        cause = f"The snapshot {snapshot}"
        remedy = f'If it is truncated, pass over it with `skip_snapshots: ["{snapshot}"]`.'
    raise ConfirmationNeeded(
        f"{cause} would delete {counts.inferred} of the {rows} rows of {run.table.label}, which is past "
        f"`max_delete_ratio`. Nothing was written. {remedy} If it is right, run with `confirm: true`."
    )


def check_stored(run: Run, plan: Plan, shape: Shape, written: str) -> None:
    """Read the `written` rows back from an adopted table, whose types or triggers may round, cut or pad them."""
    d, q, fields = plan.dialect, plan.dialect.quote, shape.fields or {}
    # The columns that this run has added or widened are of our own types.
    schema = {n: t for n, t in (plan.schema | plan.order).items() if n in fields and layout.fits(d, fields[n], t)}
    schema |= {name: type for name, type in plan.order.items() if name in fields and name in TIMESTAMPS}
    schema |= {name: plan.schema[name] for name in plan.key}
    stored = current(run, plan, shape)
    sums = [f"SUM({layout.flag(d.differs(f'w.{q(name)}', f't.{q(name)}', type))})" for name, type in schema.items()]
    on = layout.same_key(d, plan.key, "t", "w")
    counts = run.db.row(f"SELECT {', '.join(sums)} FROM ({written}) w LEFT JOIN ({stored}) t ON {on}")
    if changed := [name for name, count in zip(schema, counts, strict=True) if count]:
        raise DeclarationError(
            f"{run.table.label} changes values of {', '.join(changed)} as it stores them. No row was written. "
            "Give the column a type that keeps every digit and character, or remove the trigger that sets it."
        )
