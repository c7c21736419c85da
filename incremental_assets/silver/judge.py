"""The steps that take several statements: staging rows, and deciding what they do to Silver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.errors import DatabaseError, TransientError
from incremental_assets.engines import Warehouse
from incremental_assets.silver import feeds
from incremental_assets.silver.change import Alteration, Change
from incremental_assets.silver.columns import (
    COUNTED,
    INFERRED,
    REPLAYED,
    SNAPSHOT,
    TIMESTAMPS,
    WRITE,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.silver.steps import cast, count, rank, read, rules
from incremental_assets.silver.steps.decide import Decision
from incremental_assets.silver.steps.snapshots import Snapshots, loaded
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.state.run import Run


@dataclass(frozen=True)
class Reading:
    """The rows that a merge reads, and what puts some of them out of the running."""

    rows: str  # a SELECT
    carried: Sequence[str]  # its columns beside the source's
    snapshots: Snapshots | None
    withdrawn: str | None  # a relation of the loads that have been read again
    few_repeats: bool = False  # it will cost less to find the keys that repeat than to sort all the rows


@dataclass(frozen=True)
class Staging:
    """The rows that were read, cast and ranked."""

    table: Table
    counts: count.Staged
    irregular: list[str]  # the columns that need the whole cast


def stage(
    db: Warehouse,
    plan: Plan,
    reading: Reading,
    irregular: Sequence[str],
    now: Callable[[], datetime],
) -> Staging:
    """Cast and rank the rows.

    The SQL for every spelling of a number or date is long, and slow to plan. So a column gets the fast cast until
    it shows an irregular value. The rows are then staged again, and the table remembers that column.
    """
    irregular = list(irregular)
    while True:
        fast = [n for n, c in plan.casts.items() if casts.has_fast_path(plan.dialect, c) and n not in irregular]
        typed = rules.apply(plan, cast.cast(plan, reading.rows, reading.carried, fast))
        try:
            table = db.work(
                "staged", rank.rank(plan, typed, reading.snapshots, reading.withdrawn, not reading.few_repeats)
            )
        except DatabaseError as error:
            if plan.silver.rules and not isinstance(error, TransientError):
                rules.blame(db, plan, stage(db, rules.without_rules(plan), reading, irregular, now).table)
            raise
        counts = count.staged(db, table, now(), fast, rules.flags(plan))
        if (
            not counts.irregular
            and reading.few_repeats
            and db.count(keys := db.work("repeats", rank.repeats(plan, table)))
        ):
            columns = [*typed.columns, *[SNAPSHOT] * plan.from_snapshots]
            table = db.work("ranked", rank.among_repeats(plan, table, columns, keys))
            counts = count.staged(db, table, now(), fast, rules.flags(plan))
        if not counts.irregular:
            return Staging(
                table, count.replayed(db, table, counts) if REPLAYED in reading.carried else counts, irregular
            )
        irregular += counts.irregular


@dataclass(frozen=True)
class Everything:
    """All of Bronze up to some loads, staged as a rebuild would."""

    staged: Table
    snapshots: Snapshots | None
    withdrawn: str | None


def stage_everything(run: Run, plan: Plan, until: Sequence[datetime | None], irregular: Sequence[str]) -> Everything:
    """Stage the rows of each feed that were loaded `until` a time. Someone else's table has no such order."""
    d, updated, selects = plan.dialect, plan.fields[names.UPDATED], []
    for feed, time in zip(plan.feeds, until, strict=True):
        visible = f"b.{updated.sql} <= {d.bound(time, updated)}" if time else "1 = 0"
        selects.append(
            read.source_rows(
                plan, f"WHERE {visible}" * feed.bronze.source.traits.commits_in_order, {COUNTED: "1"}, feed
            )
        )
    snapshots = None
    if plan.from_snapshots:
        snapshots = Snapshots(run.db, plan, loaded(run.store, plan, until[0]), until[0], Scope(Reads.REBUILD), ())
    reading = Reading(" UNION ALL ".join(selects), [], snapshots, feeds.withdrawn(run.store, plan))
    return Everything(stage(run.db, plan, reading, irregular, run.now).table, snapshots, reading.withdrawn)


def bronze_versions(plan: Plan, change: Change, scope: Scope, staged: Table) -> tuple[str, tuple[str, ...]] | None:
    """For `Decision.versions`. An adopted table's rows are not Bronze's, so only a rebuild looks for them there."""
    if not (scope.whole and change.fields) or (change.alteration is Alteration.ADOPT and not scope.rebuild):
        return None
    select, times = (f"SELECT * FROM {staged}", TIMESTAMPS) if change.same_keys else read.load_times(plan)
    return select, () if "timestamps" in change.redefined else times  # Silver's rows have those of other columns


def decide(db: Warehouse, decision: Decision, winners: int) -> tuple[str, count.Decided, int]:
    """The decisions as a relation, their counts, and the rows by which Silver repeats the keys."""
    d, plan = db.dialect, decision.plan

    def evaluate(select: str) -> tuple[str, count.Decided]:
        # With nothing to compare with, the decisions cost less to repeat than to store.
        relation = str(db.work("decided", select)) if decision.current else f"({select})"
        return relation, count.decided(db, plan, relation, decision.watermark)

    relation, counts = evaluate(decision.select())
    repeated = sum(counts.actions.values()) - counts.inferred - winners
    if repeated:  # someone else wrote to Silver, and the join has multiplied those keys
        group = d.listed([*plan.key, INFERRED])
        number = f"ROW_NUMBER() OVER (PARTITION BY {group} ORDER BY {d.quote(WRITE)} DESC)"
        copy = d.quote("audit__copy")
        relation, counts = evaluate(
            f"SELECT * FROM (SELECT x.*, {number} AS {copy} FROM {relation} x) y WHERE {copy} = 1"
        )
    return relation, counts, repeated


def left_as_read(
    db: Warehouse, decision: Decision, decided: str, withdrawn: str | None, recast: bool
) -> tuple[int, int]:
    """How many of Silver's rows a merge of all of Bronze cannot read anew, and how many came with a withdrawn load."""
    if decision.scope.rebuild or not (decision.current and decision.versions and (withdrawn or recast)):
        return 0, 0
    rows, loaded = decision.untouched_rows(decision.current, decided), db.dialect.quote(names.UPDATED)
    if not (untouched := db.count(rows)) or not withdrawn:
        return untouched, 0
    return untouched, db.count(f"{rows} AND t.{loaded} IN (SELECT {loaded} FROM {withdrawn} x)")
