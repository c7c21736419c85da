"""Reading the inputs' rows, as they were delivered."""

from __future__ import annotations

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import TEXT, TIMESTAMP
from incremental_assets.silver.columns import COUNTED, OUTRANKED, REPLAYED, TIMESTAMPS
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.progress import InputProgress, MergeProgress
from incremental_assets.silver.scope import Reads
from incremental_assets.sql.expressions import in_utc, select_list
from incremental_assets.state.store import Store


def due_rows(plan: Plan, progress: MergeProgress) -> list[str]:
    """Return a SELECT of the rows to merge for each input that has any."""
    blank = {name: "0" if name in (OUTRANKED, REPLAYED) else "NULL" for name in carried_columns(progress)}
    # The inputs with columns of their own come first, since a UNION takes its types from there.
    ordered = sorted(zip(plan.inputs, progress.by_input, strict=True), key=lambda pair: not pair[1].columns)
    return [
        plan.select_input(each, _clauses(plan, its_progress), blank | its_progress.columns | {COUNTED: "1"})
        for each, its_progress in ordered
        if _is_read(its_progress)
    ]


def carried_columns(progress: MergeProgress) -> list[str]:
    """Return the columns that the rows have besides the inputs' own and COUNTED."""
    carried = list(dict.fromkeys(name for each in progress.by_input if _is_read(each) for name in each.columns))
    if progress.scope.reads is Reads.REJECTS:
        carried += [OUTRANKED, REPLAYED]
    return carried


def _is_read(progress: InputProgress) -> bool:
    return progress.due is not None or progress.scope.reads is Reads.RANGE


def _clauses(plan: Plan, progress: InputProgress) -> str:
    """Return the joins and the WHERE that choose an input's rows: the due ones, and those of a backfill's range."""
    scope = progress.scope
    conditions = [progress.due] if progress.due else []
    if scope.reads is Reads.RANGE:
        for name in TIMESTAMPS:
            field = plan.fields[name]
            bounds = []
            if scope.since:
                bounds.append(f"b.{field.sql} >= {plan.dialect.bound(scope.since, field)}")
            if scope.until:
                bounds.append(f"b.{field.sql} < {plan.dialect.bound(scope.until, field)}")
            conditions.append(" AND ".join(bounds))
    either = " OR ".join(f"({condition})" for condition in conditions)
    return f"{progress.joins} WHERE {progress.visible} AND ({either})"


def load_times(plan: Plan) -> tuple[str, tuple[str, ...]]:
    """Return a SELECT of the timestamps of Bronze's rows that reach Silver as they are, and their names."""
    times: tuple[str, ...] = TIMESTAMPS
    if plan.silver.sql:
        from incremental_assets.declaration import queries

        if queries.computes(plan.silver.sql, plan.engine, names.INGESTED):
            times = (names.UPDATED,)
    selects = []
    for each in plan.inputs:
        columns = {name: in_utc(plan.dialect, each.bronze_fields[name], "b") for name in times}
        selects.append(f"SELECT {select_list(plan.dialect, columns)} FROM {each.bronze.table} b")
    return " UNION ALL ".join(selects), times


def withdrawn_loads(store: Store, plan: Plan) -> str | None:
    """Return a relation of the loads that no longer count since their files were read again, if there are any."""
    bronzes = [each.bronze for each in plan.inputs]
    loads = [load for bronze in bronzes for load in bronze.source.withdrawn(store, bronze.table, bronze.preview)]
    if not loads:
        return None
    if names.SOURCE_FILE not in plan.fields:
        raise DeclarationError(
            f"A file has been read again, and its old rows are known by {names.SOURCE_FILE}. Select it in `sql`."
        )
    return store.db.stage_rows("withdrawn", {names.SOURCE_FILE: TEXT, names.UPDATED: TIMESTAMP}, loads)
