"""Staging: putting the rows that a merge reads into a work table, typed, held against the rules and ranked.

`stage` also stops the merge where the rows together leave in doubt what a value means, or which version is the later.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.errors import DatabaseError
from incremental_assets.silver.columns import COUNTED, REPLAYED, SNAPSHOT
from incremental_assets.silver.inputs import Input
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import MergeScope, Reads
from incremental_assets.silver.steps import cast, count, file_order, misreading, rank, read, rules, survivors
from incremental_assets.silver.steps.delivered import DeliveredSnapshots, find_snapshots
from incremental_assets.silver.steps.parents import find_parents
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.silver.steps.truncates import find_truncates
from incremental_assets.sources.loads import Extent
from incremental_assets.sql.dialect import Table
from incremental_assets.state.run import Run


@dataclass(frozen=True, kw_only=True)
class RowsToStage:
    """The rows that a merge reads, and what puts some of them out of the running."""

    select: str
    carried: Sequence[str] = ()  # their columns besides the inputs' own
    snapshots: DeliveredSnapshots | None
    withdrawn: str | None  # a relation of the loads that have been read again
    few_repeats: bool = False  # it will cost less to find the keys that repeat than to sort all the rows
    may_tie: bool = False  # some may have the capture time of a file that another run has loaded


@dataclass(frozen=True)
class StagedRows:
    """The rows that were read, cast and ranked."""

    table: Table
    counts: count.StagedCounts
    irregular: list[str]  # the columns that need the whole cast, and the notes of `misreading.check_separators`
    columns: list[str]  # of the table, but for the rank, the snapshot, and those that only the counts needed


def stage(run: Run, plan: Plan, rows: RowsToStage, *, irregular: Sequence[str]) -> StagedRows:
    """Cast and rank the rows of a merge. Raises if they leave a value or an order in doubt."""
    staged = cast_and_rank(run, plan, rows, irregular=irregular)
    irregular = misreading.check_separators(run.db, plan, rows.select, irregular=staged.irregular)
    if staged.counts.duplicates or staged.counts.replayed:  # a replayed row's rivals are not counted
        misreading.check_guessed_key(run.db, plan, staged.table)
    for each in plan.inputs:
        _check_order_of_files(run, plan, each, staged=staged, may_tie=rows.may_tie)
    return replace(staged, irregular=irregular)


def _check_order_of_files(run: Run, plan: Plan, source: Input, *, staged: StagedRows, may_tie: bool) -> None:
    """Stop if an input's files give a key one version by their times, and another by their names."""
    deliveries = file_order.find_deliveries(run, plan, source, may_tie=may_tie)
    suspects = file_order.find_suspects(deliveries)
    if not suspects:
        return
    if plan.extent is Extent.TABLE:
        file_order.check_snapshots(run, plan, suspects, newest=deliveries[-1])
        return

    since = min(suspect.delivery.captured_at for suspect in suspects)
    if plan.extent is None and all(delivery.is_new for delivery in deliveries if delivery.captured_at >= since):
        if staged.counts.duplicates:
            file_order.check_versions(run, plan, suspects, staged=staged.table)
        return
    # Silver does not say which file a row is from, so the files that it has merged are read again.
    captured = plan.fields[names.INGESTED]
    select = plan.select_input(
        source, f"WHERE b.{captured.sql} >= {plan.dialect.bound(since, captured)}", {COUNTED: "1"}
    )
    if plan.extent is Extent.VALUES:
        file_order.check_scopes(run, plan, suspects, rows=select)
        return
    rows = RowsToStage(select=select, snapshots=None, withdrawn=read.withdrawn_loads(run.store, plan))
    with_merged = cast_and_rank(run, plan, rows, irregular=staged.irregular)
    if with_merged.counts.duplicates:
        file_order.check_versions(run, plan, suspects, staged=with_merged.table)


def cast_and_rank(run: Run, plan: Plan, rows: RowsToStage, *, irregular: Sequence[str]) -> StagedRows:
    """Put the rows into a work table, cast and ranked.

    The SQL for every spelling of a number or date is long, and slow to plan. So a column gets the fast cast until
    it shows an irregular value. The rows are then staged again, and the table remembers that column.
    """
    db = run.db
    fast = cast.fast_columns(plan, irregular)
    select = survivors.in_place_of_markers(plan, rows.select, rows.carried)
    typed = rules.apply(plan, cast.cast_rows(plan, select, carried=rows.carried, fast=fast))
    ranked = rank.ranked_rows(
        plan, typed, snapshots=rows.snapshots, withdrawn=rows.withdrawn, sort=not rows.few_repeats
    )
    table = rules.attempt(lambda: db.work("staged", ranked))
    if isinstance(table, DatabaseError):
        if plan.silver.rules:
            unchecked = cast_and_rank(run, rules.without_rules(plan), rows, irregular=irregular)
            rules.check_each(db, plan, unchecked.table)
        raise table
    counts = count.count_staged(db, plan, table, fast=fast, now=run.now())
    if counts.irregular:
        return cast_and_rank(run, plan, rows, irregular=[*irregular, *counts.irregular])

    if rows.few_repeats and not db.ascends(rank.with_rank(plan, table), plan.key):
        repeated_keys = db.work("repeats", rank.repeated_keys(plan, table))
        if db.count(repeated_keys):
            columns = [*typed.columns, SNAPSHOT] if plan.from_snapshots else typed.columns
            table = db.work("ranked", rank.rank_repeats(plan, table, columns=columns, keys=repeated_keys))
            counts = count.count_staged(db, plan, table, fast=fast, now=run.now())
    if REPLAYED in rows.carried:
        counts = count.with_replayed(db, table, counts)
    return StagedRows(table, counts, list(irregular), columns=cast.without_irregular_flags(typed.columns))


@dataclass(frozen=True)
class AllOfBronze:
    """All of Bronze up to some loads, staged as a rebuild would."""

    staged: Table
    snapshots: Snapshots | None
    withdrawn: str | None


def stage_all_of_bronze(
    run: Run, plan: Plan, *, until: Sequence[datetime | None], irregular: Sequence[str], confirmed: Sequence[str]
) -> AllOfBronze:
    """Stage the rows of each input that were loaded `until` a time, or all where loads commit in no order.

    The `confirmed` snapshots decide in spite of their malformed rows.
    """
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
    delivered = find_snapshots(
        run.store, plan, MergeScope(Reads.REBUILD), merged_until=until[0], loaded_until=until[0], confirmed=confirmed
    )
    withdrawn = read.withdrawn_loads(run.store, plan)
    rows = RowsToStage(select=" UNION ALL ".join(selects), snapshots=delivered, withdrawn=withdrawn)
    staged = cast_and_rank(run, plan, rows, irregular=irregular).table
    if delivered:
        return AllOfBronze(staged, delivered.with_scopes(run.db, staged), withdrawn)
    if plan.silver.is_child:
        parents = find_parents(run.db, plan, staged, scope=MergeScope(Reads.REBUILD), withdrawn=withdrawn)
        return AllOfBronze(staged, parents, withdrawn)
    truncates = find_truncates(run.db, plan, staged, stored=None, withdrawn=withdrawn, full=True)
    return AllOfBronze(staged, truncates, withdrawn)
