"""Counting what will happen to each row, before anything is written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from incremental_assets.core import names
from incremental_assets.core.results import Change
from incremental_assets.core.types import TEXT, TIMESTAMP, TIMESTAMPTZ
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import (
    ACTION,
    COUNTED,
    DIFFERS,
    FAULT,
    INFERRED,
    IS_DELETE,
    NULLED,
    RANK,
    REPLAYED,
    UNBACKED,
    WRITE,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.cast import irregular
from incremental_assets.silver.steps.decide import before
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, readable, select_list

CHANGES = ("inserted", "updated", "deleted")
ACTIONS = (*CHANGES, "unchanged", "stale")


@dataclass(frozen=True)
class Staged:
    """The staged rows, counted."""

    rejected: int
    skipped: int  # of a snapshot that is passed over
    winners: int
    duplicates: int
    nulled: int
    first_captured: datetime | None
    last_written: datetime | None  # but not in the future
    irregular: list[str]  # the fast columns that have values in another spelling
    rule_failures: dict[str, int]
    replayed: int = 0  # read from the rejects
    rejected_again: int = 0  # of those


@dataclass(frozen=True)
class Decided:
    """The decisions, counted."""

    actions: dict[str, int]
    per_column: dict[str, int]
    upserts: int  # rows to write to Silver
    tombstones: int  # deletes to remember
    inferred: int
    unbacked: int
    recovered: int


def _sums(db: Warehouse, relation: str | Table, conditions: list[str], *others: str) -> list[Any]:
    sums = [f"COALESCE(SUM({flag(condition)}), 0)" for condition in conditions]
    row = db.row(f"SELECT {', '.join([*sums, *others])} FROM {relation}")
    return [*map(int, row[: len(sums)]), *row[len(sums) :]]


def staged(db: Warehouse, table: Table, now: datetime, fast: Sequence[str], rules: Mapping[str, str]) -> Staged:
    """Count the staged rows. `rules` give the name of each one's flag."""
    d, q = db.dialect, db.dialect.quote
    rank, fault, updated = q(RANK), q(FAULT), q(names.UPDATED)
    rejected, skipped, winners, duplicates, *odd, nulled, first, last = _sums(
        db,
        f"{table} WHERE {q(COUNTED)} = 1",
        [f"{fault} IS NOT NULL", f"{fault} IS NULL AND {rank} IS NULL", f"{rank} = 1", f"{rank} > 1"]
        + [f"{q(irregular(position))} = 1" for position in range(len(fast))]
        + [f"{q(mark)} = 1 AND ({fault} IS NOT NULL OR {rank} IS NOT NULL)" for mark in rules.values()],
        f"SUM(CASE WHEN {fault} IS NULL THEN {q(NULLED)} END)",
        readable(d, f"MIN({q(names.INGESTED)})", TIMESTAMP),
        readable(d, f"MAX(CASE WHEN {updated} <= {d.literal(now)} THEN {updated} END)", TIMESTAMP),
    )
    first, last = TIMESTAMPTZ.python(first), TIMESTAMPTZ.python(last)
    columns = [name for name, count in zip(fast, odd, strict=False) if count]
    failures = {name: count for name, count in zip(rules, odd[len(fast) :], strict=True) if count}
    return Staged(rejected, skipped, winners, duplicates, int(nulled or 0), first, last, columns, failures)


def decided(db: Warehouse, plan: Plan, relation: str, watermark: datetime | None) -> Decided:
    """Count the decisions."""
    d, q = db.dialect, db.dialect.quote
    behind = f"{q(names.UPDATED)} <= {d.literal(watermark)}" if watermark else "1 = 0"
    conditions = [
        f"{q(WRITE)} = 1 AND {q(IS_DELETE)} = 0",
        f"{q(WRITE)} = 1 AND {q(IS_DELETE)} = 1 AND {q(INFERRED)} = 0",
        f"{q(INFERRED)} = 1",
        f"{q(UNBACKED)} = 1",
        f"{changes(plan)} AND {q(INFERRED)} = 0 AND {behind}",
        *(f"{q(ACTION)} = '{action}'" for action in ACTIONS),
        *(
            f"{q(ACTION)} = 'updated' AND SUBSTR({q(DIFFERS)}, {position}, 1) = '1'"
            for position, _ in enumerate(plan.hashed, 1)
        ),
    ]
    upserts, tombstones, inferred, unbacked, recovered, *counts = _sums(db, f"{relation} x", conditions)
    actions = dict(zip(ACTIONS, counts, strict=False))
    per_column = {name: count for name, count in zip(plan.hashed, counts[len(ACTIONS) :], strict=True) if count}
    return Decided(actions, per_column, upserts, tombstones, inferred, unbacked, recovered)


def changes(plan: Plan) -> str:
    """The condition of the decisions that change what a reader sees."""
    return f"{plan.dialect.quote(ACTION)} IN ({', '.join(map(plan.dialect.literal, CHANGES))})"


def samples(db: Warehouse, plan: Plan, relation: str, counts: Decided, limit: int) -> tuple[Change, ...]:
    """A few changes of each kind."""
    d = db.dialect
    types = plan.schema | {before(plan, name): type for name, type in plan.hashed.items()}
    # A value that the driver cannot read must not fail the merge.
    shown = {
        name: d.cast(d.to_text(d.quote(name), type), TEXT) if type.kind == "other" else readable(d, d.quote(name), type)
        for name, type in types.items()
    }
    columns = f"{d.listed([ACTION, DIFFERS])}, {select_list(d, shown)}"
    selects = [
        d.limit(f"SELECT {columns} FROM {relation} x WHERE {d.quote(ACTION)} = '{action}'", limit)
        for action in CHANGES
        if counts.actions[action]
    ]
    found = []
    union = " UNION ALL ".join(f"SELECT * FROM ({select}) s" for select in selects)
    for action, differs, *values in db.rows(union) if selects else ():
        row = {name: type.python(value) for (name, type), value in zip(types.items(), values, strict=True)}
        new = {name: row[name] for name in plan.hashed}
        old = {
            name: row[before(plan, name)] for name, mark in zip(plan.hashed, differs or "", strict=False) if mark == "1"
        }
        sides = {"inserted": ({}, new), "deleted": (new, {}), "updated": (old, {name: new[name] for name in old})}
        found.append(Change(action, {name: row[name] for name in plan.key}, *sides[action]))
    return tuple(sorted(found, key=lambda change: (CHANGES.index(change.action), *change.key.values())))


def repeated_keys(db: Warehouse, columns: Sequence[str], table: Table, among: Table | None) -> int:
    """How many keys Silver holds more than once, of those in a work table or of all."""
    key = db.dialect.listed(columns)
    touched = f" WHERE ({key}) IN (SELECT {key} FROM {among})" if among else ""
    return db.count(f"(SELECT {key} FROM {table}{touched} GROUP BY {key} HAVING COUNT(*) > 1) k")


def replayed(db: Warehouse, table: Table, counts: Staged) -> Staged:
    """The counts of a replay's staged rows, with those of the rows that it took from the rejects."""
    q = db.dialect.quote
    rows, again = _sums(db, table, [f"{q(REPLAYED)} = 1", f"{q(REPLAYED)} = 1 AND {q(FAULT)} IS NOT NULL"])
    return replace(counts, replayed=rows, rejected_again=again)
