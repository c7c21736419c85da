"""Telling whether an edit of the way that the key is read makes a difference."""

from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import TIMESTAMPS
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.state import Signature
from incremental_assets.silver.steps import read
from incremental_assets.sql import casts
from incremental_assets.sql.expressions import same_key, select_as


def would_change(db: Warehouse, plan: Plan, old: Signature, new: Signature) -> bool:
    """Whether a new way to read the key changes any that Silver has.

    Often it does not, as when `decimal_separator` is set for the sake of another column.
    """
    if any(not {*old.source_columns.get(name, ())} <= {*new.source_columns.get(name, ())} for name in plan.key):
        return True
    d, q = plan.dialect, plan.dialect.quote
    times, keys = [*map(q, TIMESTAMPS)], {name: (plan.value(name), plan.casts[name]) for name in plan.key}
    typed, _ = casts.apply(d, f"({read.source_rows(plan, '', {})})", times, keys, inputs=plan.inputs)
    versions = db.work("keys", f"SELECT DISTINCT {d.listed([*TIMESTAMPS, *plan.key])} FROM {typed} c")
    stored = select_as(d, plan.table, db.describe(plan.table), plan.version)
    # Rows of a load that Bronze no longer has cannot be judged.
    loads = f"(SELECT DISTINCT {d.listed(TIMESTAMPS)} FROM {versions}) l ON {same_key(d, TIMESTAMPS, 'l', 't')}"
    same = f"{versions} v ON {same_key(d, [*TIMESTAMPS, *plan.key], 'v', 't')}"
    return db.count(f"({stored}) t JOIN {loads} LEFT JOIN {same} WHERE v.{q(plan.key[0])} IS NULL") > 0
