"""Counting and sampling what will happen to each row, before anything is written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from incremental_assets.core import names
from incremental_assets.core.results import Change
from incremental_assets.core.types import TIMESTAMP, TIMESTAMPTZ
from incremental_assets.engines import Warehouse
from incremental_assets.silver import absence
from incremental_assets.silver.columns import (
    ACTION,
    COUNTED,
    DIFFERS,
    FAULT,
    INFERRED,
    IS_DELETE,
    IS_TRUNCATE,
    MISSING_FROM_BRONZE,
    NULLED,
    RANK,
    REPLAYED,
    WRITE,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps import cast, elements, rules
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, readable, select_list

CHANGES = ("inserted", "updated", "deleted")
ACTIONS = (*CHANGES, "unchanged", "stale")


def _count_where(condition: str) -> str:
    return f"COALESCE(SUM({flag(condition)}), 0)"


def _aggregate(db: Warehouse, relation: str | Table, *groups: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """Evaluate groups of named aggregates in one scan, and yield each group's values by name."""
    aggregates = [sql for group in groups for sql in group.values()]
    values = iter(db.row(f"SELECT {', '.join(aggregates)} FROM {relation}"))
    for group in groups:
        yield {name: next(values) for name in group}


def _not_zero(counts: Mapping[str, Any]) -> dict[str, int]:
    return {name: int(count) for name, count in counts.items() if count}


# The staged rows


@dataclass(frozen=True, kw_only=True)
class StagedCounts:
    """The staged rows, counted."""

    rejected: int
    skipped: int  # of a snapshot that is passed over, or of a load that is withdrawn
    without_elements: int  # of the skipped rows, those that stand for a record under `unnest`
    without_list: int  # the records of a child table that lack the list, with no setting for that
    empty_members: list[str]  # the `required_members` in which no row has a value
    winners: int
    duplicates: int
    nulled: int
    incomplete: int  # the rows that do not supply every column, where that matters
    first_captured: datetime | None
    last_written: datetime | None  # but not in the future
    irregular: list[str]  # the fast columns that have values in another spelling
    rule_failures: dict[str, int]
    replayed: int = 0  # read from the rejects
    rejected_again: int = 0  # of the replayed rows


def count_staged(db: Warehouse, plan: Plan, staged: Table, *, fast: Sequence[str], now: datetime) -> StagedCounts:
    """Count the staged rows, which were cast with some `fast` columns."""
    dialect = db.dialect
    quote = dialect.quote
    rank = quote(RANK)
    fault = quote(FAULT)
    updated = quote(names.UPDATED)
    of_lists = {}
    if plan.silver.unnest:
        of_lists["empty"] = _count_where(f"{fault} IS NULL AND {quote(IS_TRUNCATE)} = 1")
    if plan.silver.is_child:
        of_lists["unsettled"] = _count_where(f"{quote(absence.LACKS_LIST)} = '{absence.UNSETTLED}'")
    incomplete = {}
    if open_columns := absence.open_columns(plan):
        whole = dialect.literal(absence.SUPPLIED * len(open_columns))
        incomplete["incomplete"] = _count_where(f"{quote(absence.LACKS)} <> {whole} AND {quote(IS_DELETE)} = 0")
    rows, irregular, member_values, rule_failures, others = _aggregate(
        db,
        f"{staged} WHERE {quote(COUNTED)} = 1",
        {
            "rejected": _count_where(f"{fault} IS NOT NULL"),
            "skipped": _count_where(f"{fault} IS NULL AND {rank} IS NULL"),
            "winners": _count_where(f"{rank} = 1"),
            "duplicates": _count_where(f"{rank} > 1"),
            **of_lists,
            **incomplete,
        },
        {name: _count_where(f"{quote(cast.irregular_flag(position))} = 1") for position, name in enumerate(fast)},
        {name: _count_where(f"{quote(name)} IS NOT NULL") for name in elements.required_members(plan)},
        {
            rule: _count_where(f"{quote(column)} = 1 AND ({fault} IS NOT NULL OR {rank} IS NOT NULL)")
            for rule, column in rules.flag_columns(plan).items()
        },
        {
            "nulled": f"SUM(CASE WHEN {fault} IS NULL THEN {quote(NULLED)} END)",
            "first": readable(dialect, f"MIN({quote(names.INGESTED)})", TIMESTAMP),
            "last": readable(
                dialect, f"MAX(CASE WHEN {updated} <= {dialect.literal(now)} THEN {updated} END)", TIMESTAMP
            ),
        },
    )
    return StagedCounts(
        rejected=int(rows["rejected"]),
        skipped=int(rows["skipped"]),
        without_elements=int(rows.get("empty", 0)),
        without_list=int(rows.get("unsettled", 0)),
        empty_members=[name for name, values in member_values.items() if not values],
        winners=int(rows["winners"]),
        duplicates=int(rows["duplicates"]),
        nulled=int(others["nulled"] or 0),
        incomplete=int(rows.get("incomplete", 0)),
        first_captured=TIMESTAMPTZ.python(others["first"]),
        last_written=TIMESTAMPTZ.python(others["last"]),
        irregular=list(_not_zero(irregular)),
        rule_failures=_not_zero(rule_failures),
    )


def with_replayed(db: Warehouse, staged: Table, counts: StagedCounts) -> StagedCounts:
    """Return the counts of a replay's staged rows, with those of the rows that it took from the rejects."""
    is_replayed = f"{db.dialect.quote(REPLAYED)} = 1"
    is_rejected_again = f"{is_replayed} AND {db.dialect.quote(FAULT)} IS NOT NULL"
    replayed, again = db.row(f"SELECT {_count_where(is_replayed)}, {_count_where(is_rejected_again)} FROM {staged}")
    return replace(counts, replayed=int(replayed), rejected_again=int(again))


# The decisions


@dataclass(frozen=True, kw_only=True)
class DecisionCounts:
    """The decisions, counted."""

    actions: dict[str, int]  # for each of ACTIONS
    per_column: dict[str, int]  # the updates that change each column
    upserts: int  # rows to write to Silver
    tombstones: int  # deletes to remember
    inferred: int  # deletes that have no row
    missing_from_bronze: int  # versions that are overridden, and that Bronze no longer has
    recovered: int  # changes made by rows that stood behind the watermark


def is_change(plan: Plan) -> str:
    """Return the condition of the decisions that change what a reader sees."""
    return f"{plan.dialect.quote(ACTION)} IN ({', '.join(map(plan.dialect.literal, CHANGES))})"


def count_decisions(db: Warehouse, plan: Plan, decided: str, *, watermark: datetime | None) -> DecisionCounts:
    """Count a relation of decisions."""
    quote = db.dialect.quote
    is_behind = f"{quote(names.UPDATED)} <= {db.dialect.literal(watermark)}" if watermark else "1 = 0"
    rows, actions, per_column = _aggregate(
        db,
        f"{decided} x",
        {
            "upserts": _count_where(f"{quote(WRITE)} = 1 AND {quote(IS_DELETE)} = 0"),
            "tombstones": _count_where(f"{quote(WRITE)} = 1 AND {quote(IS_DELETE)} = 1 AND {quote(INFERRED)} = 0"),
            "inferred": _count_where(f"{quote(INFERRED)} = 1"),
            "missing": _count_where(f"{quote(MISSING_FROM_BRONZE)} = 1"),
            "recovered": _count_where(f"{is_change(plan)} AND {quote(INFERRED)} = 0 AND {is_behind}"),
        },
        {action: _count_where(f"{quote(ACTION)} = '{action}'") for action in ACTIONS},
        {
            name: _count_where(f"{quote(ACTION)} = 'updated' AND SUBSTR({quote(DIFFERS)}, {position}, 1) = '1'")
            for position, name in enumerate(plan.hashed, 1)
        },
    )
    return DecisionCounts(
        actions={action: int(count) for action, count in actions.items()},
        per_column=_not_zero(per_column),
        upserts=int(rows["upserts"]),
        tombstones=int(rows["tombstones"]),
        inferred=int(rows["inferred"]),
        missing_from_bronze=int(rows["missing"]),
        recovered=int(rows["recovered"]),
    )


def sample_changes(
    db: Warehouse, plan: Plan, decided: str, *, counts: DecisionCounts, limit: int
) -> tuple[Change, ...]:
    """Return up to `limit` changes of each kind, from a relation of decisions."""
    dialect = db.dialect
    actions = [action for action in CHANGES if counts.actions[action]]
    if not actions:
        return ()
    types = plan.schema | {plan.before(name): column_type for name, column_type in plan.hashed.items()}
    shown = {}
    for name, column_type in types.items():  # a value that the driver cannot read must not fail the merge
        if column_type.kind == "other":
            shown[name] = dialect.to_text(dialect.quote(name), column_type)
        else:
            shown[name] = readable(dialect, dialect.quote(name), column_type)
    rows = f"SELECT {dialect.listed([ACTION, DIFFERS])}, {select_list(dialect, shown)} FROM {decided} x"
    selects = [dialect.limit(f"{rows} WHERE {dialect.quote(ACTION)} = '{action}'", limit) for action in actions]

    changes = []
    for action, differs, *values in db.rows(" UNION ALL ".join(f"SELECT * FROM ({select}) s" for select in selects)):
        row = {name: types[name].python(value) for name, value in zip(types, values, strict=True)}
        changes.append(_change(plan, row, action=action, differs=differs or ""))
    return tuple(sorted(changes, key=lambda change: (CHANGES.index(change.action), *change.key.values())))


def _change(plan: Plan, row: Mapping[str, Any], *, action: str, differs: str) -> Change:
    key = {name: row[name] for name in plan.key}
    values = {name: row[name] for name in plan.hashed}
    if action == "inserted":
        return Change(action, key, before={}, after=values)
    if action == "deleted":
        return Change(action, key, before=values, after={})
    changed = [name for name, mark in zip(plan.hashed, differs, strict=False) if mark == "1"]
    before = {name: row[plan.before(name)] for name in changed}
    return Change(action, key, before=before, after={name: row[name] for name in changed})


# Silver


def count_repeated_keys(db: Warehouse, table: Table, key: Sequence[str], *, among: Table | None = None) -> int:
    """Return how many keys Silver holds more than once, of those in a work table or of all."""
    columns = db.dialect.listed(key)
    touched = f" WHERE ({columns}) IN (SELECT {columns} FROM {among})" if among else ""
    return db.count(f"(SELECT {columns} FROM {table}{touched} GROUP BY {columns} HAVING COUNT(*) > 1) k")
