"""Looking at the tables once they are written, and before that is committed."""

from collections.abc import Mapping
from dataclasses import replace

from incremental_assets.core.results import SilverResult
from incremental_assets.engines import Warehouse
from incremental_assets.silver import adoption
from incremental_assets.silver.change import Change
from incremental_assets.silver.history import check
from incremental_assets.silver.outputs import Judged
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.state import RULE, signature
from incremental_assets.silver.steps import count, rules


def written(db: Warehouse, batch: Judged, result: SilverResult) -> SilverResult:
    """A result with what is wrong among the keys that the batch touched."""
    plan = batch.plan
    if batch.change.foreign and batch.current and batch.counts.upserts:
        rows = batch.select(plan.stored, batch.written(deletes=False))
        adoption.check_stored(db, plan, batch.change.fields, batch.current, rows)
    if batch.revised:
        result = replace(
            result, invalid_history_keys=check.invalid_keys(db, plan.table, signature(plan), batch.revised)
        )
    # Deciding met no key twice in Silver, and one row is written for each. Only a merge of all of Bronze looks again.
    if db.enforces_keys or not (batch.current and (batch.repeated or batch.scope.whole)):
        return result
    repeated = count.repeated_keys(db, plan.key, plan.table, batch.staged)
    return replace(result, duplicate_keys=max(repeated, result.duplicate_keys))


def failing_rows(
    db: Warehouse, plan: Plan, change: Change, batch: Judged | None, result: SilverResult, before: Mapping[str, int]
) -> dict[str, int]:
    """How many of Silver's rows fail each rule that only warns. It is read only where that can have changed."""
    counts = dict(before)
    for name in rules.warning(plan.silver):
        if f"{RULE}{name}" in change.recast or (
            batch and (batch.scope.whole or name in (*before, *result.rule_failures))
        ):
            counts[name] = rules.failing_rows(db, plan.silver, name, plan.table)
    return {name: rows for name, rows in counts.items() if rows}
