"""Staging: putting the rows that a merge reads into a work table, typed, held against the rules and ranked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.errors import DatabaseError, TransientError
from incremental_assets.silver.columns import COUNTED, REPLAYED, SNAPSHOT
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import MergeScope, Reads
from incremental_assets.silver.steps import cast, count, rank, read, rules
from incremental_assets.silver.steps.snapshots import Snapshots, find_snapshots
from incremental_assets.sql.dialect import Table
from incremental_assets.state.run import Run


@dataclass(frozen=True, kw_only=True)
class RowsToStage:
    """The rows that a merge reads, and what puts some of them out of the running."""

    select: str
    carried: Sequence[str] = ()  # their columns besides the inputs' own
    snapshots: Snapshots | None
    withdrawn: str | None  # a relation of the loads that have been read again
    few_repeats: bool = False  # it will cost less to find the keys that repeat than to sort all the rows


@dataclass(frozen=True)
class StagedRows:
    """The rows that were read, cast and ranked."""

    table: Table
    counts: count.StagedCounts
    irregular: list[str]  # the columns that need the whole cast


def stage(run: Run, plan: Plan, rows: RowsToStage, *, irregular: Sequence[str]) -> StagedRows:
    """Cast and rank the rows.

    The SQL for every spelling of a number or date is long, and slow to plan. So a column gets the fast cast until
    it shows an irregular value. The rows are then staged again, and the table remembers that column.
    """
    db = run.db
    fast = cast.fast_columns(plan, irregular)
    typed = rules.apply(plan, cast.cast_rows(plan, rows.select, carried=rows.carried, fast=fast))
    ranked = rank.ranked_rows(
        plan, typed, snapshots=rows.snapshots, withdrawn=rows.withdrawn, sort=not rows.few_repeats
    )
    try:
        table = db.work("staged", ranked)
    except DatabaseError as error:
        if plan.silver.rules and not isinstance(error, TransientError):
            unchecked = stage(run, rules.without_rules(plan), rows, irregular=irregular)
            rules.check_each(db, plan, unchecked.table)
        raise
    counts = count.count_staged(db, plan, table, fast=fast, now=run.now())
    if counts.irregular:
        return stage(run, plan, rows, irregular=[*irregular, *counts.irregular])

    if rows.few_repeats:
        repeated_keys = db.work("repeats", rank.repeated_keys(plan, table))
        if db.count(repeated_keys):
            columns = [*typed.columns, SNAPSHOT] if plan.from_snapshots else typed.columns
            table = db.work("ranked", rank.rank_repeats(plan, table, columns=columns, keys=repeated_keys))
            counts = count.count_staged(db, plan, table, fast=fast, now=run.now())
    if REPLAYED in rows.carried:
        counts = count.with_replayed(db, table, counts)
    return StagedRows(table, counts, list(irregular))


@dataclass(frozen=True)
class AllOfBronze:
    """All of Bronze up to some loads, staged as a rebuild would."""

    staged: Table
    snapshots: Snapshots | None
    withdrawn: str | None


def stage_all_of_bronze(
    run: Run, plan: Plan, *, until: Sequence[datetime | None], irregular: Sequence[str]
) -> AllOfBronze:
    """Stage the rows of each input that were loaded `until` a time, or all where loads commit in no order."""
    updated = plan.fields[names.UPDATED]
    selects = []
    for each, time in zip(plan.inputs, until, strict=True):
        if not each.bronze.source.traits.commits_in_order:
            where = ""
        elif time:
            where = f"WHERE b.{updated.sql} <= {plan.dialect.bound(time, updated)}"
        else:
            where = "WHERE 1 = 0"
        selects.append(plan.select_input(each, where, {COUNTED: "1"}))
    snapshots = find_snapshots(run.store, plan, MergeScope(Reads.REBUILD), merged_until=until[0], loaded_until=until[0])
    withdrawn = read.withdrawn_loads(run.store, plan)
    rows = RowsToStage(select=" UNION ALL ".join(selects), snapshots=snapshots, withdrawn=withdrawn)
    return AllOfBronze(stage(run, plan, rows, irregular=irregular).table, snapshots, withdrawn)
