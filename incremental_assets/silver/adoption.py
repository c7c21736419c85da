"""Taking over a table whose columns someone else defined."""

from __future__ import annotations

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import AUDIT_COLUMNS, OWN_COLUMNS, TIMESTAMPS
from incremental_assets.silver.plan import Plan
from incremental_assets.sql import ddl
from incremental_assets.sql.dialect import Dialect, Fields
from incremental_assets.sql.expressions import any_null, flag, same_key


def check_adoptable(db: Warehouse, plan: Plan, fields: Fields) -> None:
    """Raise unless a table of which there is no state may be taken over, and fits the declaration."""
    d, label = plan.dialect, plan.table.label
    # With our columns it is ours: its state was lost, or its first run ended between DDL and COMMIT.
    if not (plan.silver.adopt or OWN_COLUMNS.keys() <= fields.keys()):
        raise DeclarationError(
            f"{label} exists, and was not made by this pipeline. Set `adopt: true` to take it over with its rows, "
            "or set another `target_table`."
        )
    reasons = misfits(d, fields, plan.schema | {n: t for n, t in AUDIT_COLUMNS.items() if n in fields})
    if not reasons:
        key, keyless = d.listed(plan.key), any_null(d, plan.key)
        if bad := db.count(f"(SELECT {key} FROM {plan.table} GROUP BY {key} HAVING COUNT(*) > 1 OR {keyless}) k"):
            reasons.append(f"{bad} of its keys are repeated or NULL")
    if reasons:
        raise DeclarationError(
            f"{label} cannot be adopted, and was not touched: {'; '.join(reasons)}. "
            "Change the table or the declaration so that they agree."
        )


def misfits(d: Dialect, fields: Fields, schema: Schema) -> list[str]:
    """Why someone else's columns cannot take rows of `schema`."""
    reasons = []
    for name, type in schema.items():
        field = fields.get(name)
        if field is None or field.sql != d.quote(name):
            reasons.append(f"it has no column {d.quote(name)}")
        elif not (ddl.fits(d, field, type) or (name in AUDIT_COLUMNS and field.type.kind == "timestamptz")):
            reasons.append(f"its {name} is {field.type}, which cannot hold every {type}")
        elif field.type.large and not type.large:
            reasons.append(f"its {name} is a LOB, which cannot be compared as plain text")
    return reasons


def check_stored(db: Warehouse, plan: Plan, fields: Fields, stored: str, written: str) -> None:
    """Compare the `written` rows with those `stored`, since its types or triggers may round, cut or pad them."""
    d, q = plan.dialect, plan.dialect.quote
    # The columns that this run has added or widened are of our own types.
    schema = {n: t for n, t in (plan.schema | plan.order).items() if n in fields and ddl.fits(d, fields[n], t)}
    schema |= {name: type for name, type in plan.order.items() if name in fields and name in TIMESTAMPS}
    schema |= {name: plan.schema[name] for name in plan.key}
    sums = [f"SUM({flag(d.differs(f'w.{q(name)}', f't.{q(name)}', type))})" for name, type in schema.items()]
    on = same_key(d, plan.key, "t", "w")
    counts = db.row(f"SELECT {', '.join(sums)} FROM ({written}) w LEFT JOIN ({stored}) t ON {on}")
    if changed := [name for name, count in zip(schema, counts, strict=True) if count]:
        raise DeclarationError(
            f"{plan.table.label} changes values of {', '.join(changed)} as it stores them. No row was written. "
            "Give the column a type that keeps every digit and character, or remove the trigger that sets it."
        )
