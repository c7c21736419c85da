"""Step one of a merge: read the rows, cast them, and rank each key's versions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from incremental_assets.core import names
from incremental_assets.core.types import TEXT
from incremental_assets.silver.plan import TIMESTAMPS, Plan
from incremental_assets.silver.progress import Progress
from incremental_assets.sources.external import in_utc
from incremental_assets.sql import casts
from incremental_assets.sql import ddl as layout
from incremental_assets.state.run import Run

COUNTED = "audit__counted"  # 0 for a row that is read only so that others rank rightly
FAULT = "audit__column"  # the column for which a row is rejected
IS_DELETE = "audit__is_delete"
NULLED = "audit__nulled"
RANK = "audit__rank"  # 1 for a key's newest version, NULL for a row that takes no part
SNAPSHOT = "audit__snapshot"  # its number in order of capture
DELETE_HASH = "f" * 64  # where nothing else orders two versions, the delete is the later


def read(run: Run, plan: Plan, progress: Progress) -> str | None:
    """A SELECT of the source's rows that this run merges, as delivered. None if there are none."""
    d, options = plan.dialect, run.options
    conditions = [progress.due] if progress.due else []
    if options.mode == "backfill":
        for field in (plan.fields[name] for name in TIMESTAMPS):
            bounds = ((">=", options.since), ("<", options.until))
            conditions.append(" AND ".join(f"b.{field.sql} {op} {d.bound(time, field)}" for op, time in bounds if time))
    if not conditions:
        return None
    either = " OR ".join(f"({condition})" for condition in conditions)
    return source_rows(
        plan, f"{progress.joins} WHERE {progress.visible} AND ({either})", progress.columns | {COUNTED: "1"}
    )


def source_rows(plan: Plan, tail: str, extra: Mapping[str, str]) -> str:
    """A SELECT from the source, under the work tables' names. `tail` holds its joins and WHERE."""
    d = plan.dialect
    columns = {
        plan.raw(name): in_utc(d, field, "b") if name in TIMESTAMPS else d.value(field, "b")
        for name, field in plan.fields.items()
    }
    if plan.bronze.external:  # under its collation, two keys could pass for one
        texts = [plan.raw(name) for name, field in plan.fields.items() if field.type.kind == "text"]
        columns |= {name: d.uncollated(columns[name]) for name in texts}
    return f"SELECT {layout.select_list(d, columns | dict(extra))} FROM {plan.relation} b {tail.strip()}"


def rank(plan: Plan, rows: str, carried: list[str], snapshots: str | None, plain: Sequence[str]) -> str:
    """A SELECT of `rows` with their typed values and rank, or the column for which they are rejected.

    The `plain` columns are cast in their plain spelling only, and `irregular` marks where that was not enough.
    """
    d, q, silver = plan.dialect, plan.dialect.quote, plan.silver
    raw = [plan.raw(name) for name in plan.fields]
    carried = [*carried, COUNTED]
    wanted = {name: (plan.value(name), cast) for name, cast in plan.casts.items()}
    typed, failed = casts.apply(d, f"({rows})", [*map(q, raw + carried)], wanted, plain)

    deletes = [f"{q(names.DELETED)} = {d.literal(True)}"] if names.DELETED in plan.fields else []
    if silver.deleted_when and plan.marker:
        type = plan.fields[plan.marker].type
        marker = f"LOWER({d.trim(d.to_text(q(plan.raw(plan.marker)), type), casts.WHITE_SPACE)})"
        deletes.append(f"{marker} IN ({', '.join(d.literal(value.lower()) for value in silver.deleted_when.values)})")
    is_delete = " OR ".join(deletes) or "1 = 0"
    # A delete need carry nothing but its key and order.
    ordering = {name: fault for name, fault in failed.items() if name in silver.order_by}
    others = {name: fault for name, fault in failed.items() if name not in (*plan.key, *silver.order_by)}

    def blame(faults: Mapping[str, str]) -> list[str]:
        return [f"WHEN {fault} THEN {d.literal(name)}" for name, fault in faults.items()]

    def count(faults: Mapping[str, str]) -> str:
        return " + ".join(map(layout.flag, faults.values())) or "0"

    cases, nulled = blame({name: _no_key(plan, name) for name in plan.key}), "0"
    if silver.on_bad_value == "reject":
        cases += [*blame(ordering), f"WHEN {is_delete} THEN NULL", *blame(others)]
    else:
        nulled = f"{count(ordering)} + CASE WHEN {is_delete} THEN 0 ELSE {count(others)} END"
    marks = {FAULT: f"CASE {' '.join(cases)} END", IS_DELETE: layout.flag(is_delete), NULLED: nulled}
    marks |= {irregular(position): layout.flag(failed[name]) for position, name in enumerate(plain)}
    joins, out = "", f"{q(FAULT)} IS NOT NULL"
    if snapshots:
        marks[SNAPSHOT], out = f"n.{q(SNAPSHOT)}", f"{out} OR {q(SNAPSHOT)} IS NULL"
        joins = f" LEFT JOIN {snapshots} n ON {from_snapshot(plan, 'c', 'n')}"
    # Only a rejected row needs its delivered values from here on, and narrow rows sort faster.
    columns = {name: f"c.{q(name)}" for name in [*plan.schema, *raw, *carried]}
    marked = f"SELECT {layout.select_list(d, columns | marks)} FROM {typed} c{joins}"
    columns = {name: q(name) for name in [*columns, *marks]} | {
        name: f"CASE WHEN {q(FAULT)} IS NOT NULL THEN {q(name)} END" for name in raw if name not in plan.fields
    }

    order = [d.ordered(q(name), type) for name, type in plan.order.items()]
    order += [d.ordered(q(name), plan.fields[name].type) for name in plan.position]
    if plan.bronze.external or names.ROW_NUMBER not in plan.fields:  # only our own row numbers never tie
        order.append(d.ordered(version_hash(plan, "m"), TEXT))
        if ignored := [d.to_text(q(name), plan.schema[name]) for name in sorted(silver.ignore_changes)]:
            order.append(d.ordered(d.digest(ignored), TEXT))
    newest_first = ", ".join([layout.flag(out), *(f"{term} DESC NULLS LAST" for term in [*order, q(COUNTED)])])
    number = f"ROW_NUMBER() OVER (PARTITION BY {d.listed(plan.key)} ORDER BY {newest_first})"
    columns |= {RANK: f"CASE WHEN {out} THEN NULL ELSE {number} END"}
    return f"SELECT {layout.select_list(d, columns)} FROM {d.fence(marked)} m"


def irregular(position: int) -> str:
    """The name of the flag that says that a plain column's value is not plainly spelled."""
    return f"audit__irregular_{position}"


def version_hash(plan: Plan, alias: str) -> str:
    """SQL for a staged row's hash."""
    d = plan.dialect
    row_hash = plan.row_hash(alias)
    if plan.marks_deletes:
        return f"CASE WHEN {alias}.{d.quote(IS_DELETE)} = 1 THEN {d.literal(DELETE_HASH)} ELSE {row_hash} END"
    return row_hash


def from_snapshot(plan: Plan, row: str, snapshot: str) -> str:
    """The condition that a row came in a snapshot."""
    q = plan.dialect.quote
    return (
        f"{snapshot}.{q('audit__loaded_at')} = {row}.{q(names.UPDATED)} "
        f"AND {snapshot}.{q('audit__path')} = {row}.{q(names.SOURCE_FILE)}"
    )


def _no_key(plan: Plan, name: str) -> str:
    """Empty text is no key, since Oracle could not tell it from NULL."""
    column = f"c.{plan.dialect.quote(name)}"
    return f"({column} IS NULL OR {column} = '')" if plan.schema[name].kind == "text" else f"{column} IS NULL"
