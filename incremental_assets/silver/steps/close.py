"""Finding which rejects are still open: those that no newer good version of their key has made moot.

In the SQL, `c` is a reject that was open, and `g` a good row of its key.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from incremental_assets.core import names
from incremental_assets.core.types import TEXT, TIMESTAMP, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import FAULT, OUTRANKED, SNAPSHOT, TIMESTAMPS
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.reject import ADDED_COLUMNS, REJECT_ID
from incremental_assets.silver.steps.snapshots import FRESH, Snapshots
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_list

CLOSED_BY = "audit__closed_by"
CLOSURE: Schema = {names.CLOSED: TIMESTAMP, CLOSED_BY: TEXT}
SUPERSEDED, DISMISSED = "a newer version", "dismiss_rejects"
IS_NEW = "audit__is_new"  # 1 for a reject that this merge inserts


@dataclass(frozen=True)
class Verdicts:
    """The rejects that were open or are new. In `table`, those that are closed now have a CLOSURE."""

    table: Table
    closed_by: str  # what closes the stored ones
    now: datetime
    open_new: Counter[str]  # by reason
    open_stored: Counter[str]
    closed_stored: int


@dataclass(frozen=True)
class Evidence:
    """What may close a reject."""

    versions: Sequence[str]  # SELECTs of good rows and deletes, each with the key, the order and a position
    snapshots: Snapshots | None
    old_snapshots: bool  # the stored rejects have not been held against the snapshots that were merged before
    closed: str | None  # a SELECT of the CLOSURE that a REJECT_ID had before it was judged again
    dismiss: bool


def judge(
    db: Warehouse, plan: Plan, rejects: str, irregular: Sequence[str], evidence: Evidence, now: datetime
) -> Verdicts:
    """Judge a SELECT of `rejects`, which has the work tables' names, ADDED_COLUMNS and IS_NEW."""
    d, q = plan.dialect, plan.dialect.quote
    kept = [*ADDED_COLUMNS, *TIMESTAMPS, *plan.position, IS_NEW]
    wanted = {name: (plan.value(name), plan.casts[name]) for name in (*plan.key, *plan.silver.order_by)}
    fast = [name for name, (_, cast) in wanted.items() if casts.has_fast_path(d, cast) and name not in irregular]
    typed, _ = casts.apply(d, f"({rejects})", [*map(q, kept)], wanted, fast, plan.inputs)
    candidates = db.work("open", f"SELECT {d.listed([*kept, *wanted])} FROM {typed} c")

    moot = [_outdated(plan, candidates, versions) for versions in evidence.versions]
    moot += [_passed_over(plan, candidates, evidence.snapshots, evidence.old_snapshots)] if evidence.snapshots else []
    closes = f"c.{q(REJECT_ID)} IN ({' UNION ALL '.join(moot)})" if moot else "1 = 0"
    by = f"CASE WHEN {closes} THEN {d.literal(SUPERSEDED)} END"
    if evidence.dismiss:
        by = f"CASE WHEN c.{q(IS_NEW)} = 0 THEN {d.literal(DISMISSED)} ELSE {by} END"
    judged = f"SELECT {d.listed(kept, 'c')}, {d.cast(by, TEXT)} AS {q(CLOSED_BY)} FROM {candidates} c"
    closure = {
        names.CLOSED: f"CASE WHEN j.{q(CLOSED_BY)} IS NOT NULL THEN {d.literal(now)} END",
        CLOSED_BY: f"j.{q(CLOSED_BY)}",
    }
    join = ""
    if evidence.closed:
        closure = {name: f"COALESCE(k.{q(name)}, {sql})" for name, sql in closure.items()}
        join = f" LEFT JOIN ({evidence.closed}) k ON {same_key(d, [REJECT_ID], 'k', 'j')} AND j.{q(IS_NEW)} = 1"
    table = db.work("verdicts", f"SELECT {d.listed(kept, 'j')}, {select_list(d, closure)} FROM ({judged}) j{join}")

    group = d.listed([IS_NEW, names.REASON])
    counts = db.rows(f"SELECT {group}, COUNT(*), COUNT({q(CLOSED_BY)}) FROM {table} GROUP BY {group}")
    open_stored, open_new = (
        Counter(
            {reason: int(rows - closed) for is_new, reason, rows, closed in counts if is_new == new and rows > closed}
        )
        for new in (0, 1)
    )
    closed_stored = sum(int(closed) for is_new, _, _, closed in counts if not is_new)
    return Verdicts(table, DISMISSED if evidence.dismiss else SUPERSEDED, now, open_new, open_stored, closed_stored)


def _outdated(plan: Plan, candidates: Table, versions: str) -> str:
    """A SELECT of the rejects that one of some `versions` comes after, or that is one of them by now."""
    d, q = plan.dialect, plan.dialect.quote
    # A reject whose order cannot be read, or is what a rule faults, goes by its time of delivery.
    blamed = f"', ' || c.{q(FAULT)} || ','"
    ordered = " AND ".join(
        f"c.{q(name)} IS NOT NULL AND {blamed} NOT LIKE {d.literal(f'%, {name},%')}" for name in plan.silver.order_by
    )
    cases = []
    for name, type in plan.order.items():
        good, bad = f"g.{q(name)}", f"c.{q(name)}"
        differs = d.differs(good, bad, type) + (f" AND {ordered}" if name in plan.silver.order_by else "")
        cases.append(f"WHEN {differs} THEN {flag(f'{d.ordered(good, type)} > {d.ordered(bad, type)}')}")
    tie = f"c.{q(OUTRANKED)} = 1"
    if names.ROW_NUMBER in plan.position:
        same = [f"NOT {d.differs(f'g.{q(name)}', f'c.{q(name)}', plan.delivered[name])}" for name in plan.position]
        tie += f" OR ({' AND '.join(same)})"
    return (
        f"SELECT c.{q(REJECT_ID)} FROM {candidates} c JOIN ({versions}) g ON {same_key(d, plan.key, 'g', 'c')} "
        f"WHERE CASE {' '.join(cases)} ELSE {flag(tie)} END = 1"
    )


def _passed_over(plan: Plan, candidates: Table, snapshots: Snapshots, old_snapshots: bool) -> str:
    """A SELECT of the rejects that a later snapshot does not repeat. It is the whole table, so it has the last word."""
    d, q, number = plan.dialect, plan.dialect.quote, plan.dialect.quote(SNAPSHOT)
    numbered = (
        f"SELECT {d.listed([*plan.key, REJECT_ID, IS_NEW], 'r')}, COALESCE(s.{number}, 0) AS {number} "
        f"FROM {candidates} r LEFT JOIN {snapshots.relation} s ON {snapshots.holds('r', 's')}"
    )
    unseen = "1 = 1" if old_snapshots else f"n.{q(FRESH)} = 1 OR c.{q(IS_NEW)} = 1"
    return (
        f"SELECT c.{q(REJECT_ID)} FROM ({numbered}) c CROSS JOIN {snapshots.whole_ones()} n "
        f"LEFT JOIN ({numbered}) h ON {same_key(d, plan.key, 'h', 'c')} AND h.{number} = n.{number} "
        f"WHERE n.{number} > c.{number} AND ({unseen}) AND h.{number} IS NULL"
    )
