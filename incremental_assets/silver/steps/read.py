"""Reading the source's rows, as they were delivered."""

from __future__ import annotations

from collections.abc import Mapping

from incremental_assets.core import names
from incremental_assets.silver.columns import (
    COUNTED,
    OUTRANKED,
    TIMESTAMPS,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.progress import Progress
from incremental_assets.silver.scope import Reads, Scope
from incremental_assets.sql.expressions import in_utc, select_list


def due_rows(plan: Plan, progress: Progress, scope: Scope) -> str | None:
    """A SELECT of the source's rows that this run merges, as delivered. None if there are none."""
    d = plan.dialect
    conditions = [progress.due] if progress.due else []
    if scope.reads is Reads.RANGE:
        for field in (plan.fields[name] for name in TIMESTAMPS):
            bounds = ((">=", scope.since), ("<", scope.until))
            conditions.append(" AND ".join(f"b.{field.sql} {op} {d.bound(time, field)}" for op, time in bounds if time))
    if not conditions:
        return None
    either = " OR ".join(f"({condition})" for condition in conditions)
    extra = dict.fromkeys(carried(progress, scope), "0") | progress.columns | {COUNTED: "1"}
    return source_rows(plan, f"{progress.joins} WHERE {progress.visible} AND ({either})", extra)


def carried(progress: Progress, scope: Scope) -> list[str]:
    """The columns that the rows have beside the source's and COUNTED."""
    return [*progress.columns, *[OUTRANKED] * (scope.reads is Reads.REJECTS)]


def source_rows(plan: Plan, tail: str, extra: Mapping[str, str]) -> str:
    """A SELECT from the source, under the work tables' names. `tail` holds its joins and WHERE."""
    d = plan.dialect
    columns = {
        plan.raw(name): in_utc(d, field, "b") if name in TIMESTAMPS else d.value(field, "b")
        for name, field in plan.fields.items()
    }
    if not plan.bronze.source.managed:  # under its collation, two keys could pass for one
        texts = [plan.raw(name) for name, field in plan.fields.items() if field.type.kind == "text"]
        columns |= {name: d.uncollated(columns[name]) for name in texts}
    return f"SELECT {select_list(d, columns | dict(extra))} FROM {plan.relation} b {tail.strip()}"


def load_times(plan: Plan) -> tuple[str, tuple[str, ...]]:
    """A SELECT of those timestamps of Bronze's rows that reach Silver as they are, and their names."""
    times: tuple[str, ...] = TIMESTAMPS
    if plan.silver.sql:
        from incremental_assets.declaration import queries

        times = (names.UPDATED,) if queries.computes(plan.silver.sql, plan.engine, names.INGESTED) else times
    columns = {name: in_utc(plan.dialect, plan.bronze_fields[name], "b") for name in times}
    return f"SELECT {select_list(plan.dialect, columns)} FROM {plan.bronze.table} b", times
