"""Reading the source's rows, as they were delivered."""

from __future__ import annotations

from collections.abc import Mapping

from incremental_assets.core import names
from incremental_assets.silver.columns import (
    COUNTED,
    OUTRANKED,
    REPLAYED,
    TIMESTAMPS,
)
from incremental_assets.silver.plan import Feed, Plan
from incremental_assets.silver.progress import Overall, Progress
from incremental_assets.silver.scope import Reads
from incremental_assets.sql.expressions import in_utc, select_list


def due_rows(plan: Plan, overall: Overall) -> list[str]:
    """A SELECT of each feed's rows that this run merges, as delivered."""
    # Those with columns of their own come first, since a UNION takes its types from there.
    feeds = sorted(zip(plan.feeds, overall.each, strict=True), key=lambda pair: not pair[1].columns)
    blank = {name: "0" if name in (OUTRANKED, REPLAYED) else "NULL" for name in carried(overall)}
    return [
        source_rows(plan, _choice(plan, progress), blank | progress.columns | {COUNTED: "1"}, feed)
        for feed, progress in feeds
        if _is_read(progress)
    ]


def _choice(plan: Plan, progress: Progress) -> str:
    """The joins and the WHERE that choose a feed's rows."""
    d, scope = plan.dialect, progress.scope
    conditions = [progress.due] if progress.due else []
    if scope.reads is Reads.RANGE:
        for field in (plan.fields[name] for name in TIMESTAMPS):
            bounds = ((">=", scope.since), ("<", scope.until))
            conditions.append(" AND ".join(f"b.{field.sql} {op} {d.bound(time, field)}" for op, time in bounds if time))
    either = " OR ".join(f"({condition})" for condition in conditions)
    return f"{progress.joins} WHERE {progress.visible} AND ({either})"


def carried(overall: Overall) -> list[str]:
    """The columns that the rows have beside the source's and COUNTED."""
    own = dict.fromkeys(name for progress in overall.each if _is_read(progress) for name in progress.columns)
    return [*own, *[OUTRANKED, REPLAYED] * (overall.scope.reads is Reads.REJECTS)]


def _is_read(progress: Progress) -> bool:
    return bool(progress.due or progress.scope.reads is Reads.RANGE)


def source_rows(plan: Plan, tail: str, extra: Mapping[str, str], only: Feed | None = None) -> str:
    """A SELECT from every feed, or `only` one, under the work tables' names. `tail` holds its joins and WHERE."""
    d, selects = plan.dialect, []
    columns = {
        plan.raw(name): in_utc(d, field, "b") if name in TIMESTAMPS else d.value(field, "b")
        for name, field in plan.fields.items()
    }
    texts = [plan.raw(name) for name, field in plan.fields.items() if field.type.kind == "text"]
    for feed in [only] if only else plan.feeds:
        # Under someone else's collation, two keys could pass for one.
        plain = (
            {} if feed.bronze.source.traits.binary_collation else {name: d.uncollated(columns[name]) for name in texts}
        )
        selects.append(f"SELECT {select_list(d, columns | plain | dict(extra))} FROM {feed.relation} b {tail.strip()}")
    return " UNION ALL ".join(selects)


def load_times(plan: Plan) -> tuple[str, tuple[str, ...]]:
    """A SELECT of those timestamps of Bronze's rows that reach Silver as they are, and their names."""
    times: tuple[str, ...] = TIMESTAMPS
    if plan.silver.sql:
        from incremental_assets.declaration import queries

        times = (names.UPDATED,) if queries.computes(plan.silver.sql, plan.engine, names.INGESTED) else times
    d, selects = plan.dialect, []
    for feed in plan.feeds:
        columns = {name: in_utc(d, feed.bronze_fields[name], "b") for name in times}
        selects.append(f"SELECT {select_list(d, columns)} FROM {feed.bronze.table} b")
    return " UNION ALL ".join(selects), times
