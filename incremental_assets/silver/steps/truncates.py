"""The snapshots that are rows: a truncate says that the table is empty, as of its own place among the versions.

A reload is one too, placed just before the first row of its files, which `full_load` names.

Any later merge may bring a row from before one, so <table>__truncates keeps them all.
"""

from __future__ import annotations

from dataclasses import dataclass

from incremental_assets.core import names
from incremental_assets.core.types import TEXT
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import COUNTED, IS_TRUNCATE, SNAPSHOT, TIMESTAMPS
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.snapshots import (
    CAN_DECIDE,
    CAPTURED,
    FRESH,
    INTACT,
    LOADED,
    PATH,
    RowSnapshots,
    place_columns,
    place_order,
)
from incremental_assets.sources.loads import FIRST_FULL_LOAD
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_list

_PART = "audit__part"
_IS_STORED = "audit__is_stored"
_IS_READ = "audit__is_read"  # 1 if it is among the rows that this merge counts


def find_truncates(
    db: Warehouse, plan: Plan, staged: Table, *, stored: str | None, withdrawn: str | None, full: bool
) -> Truncates | None:
    """Return the truncates among the `staged` rows and in a SELECT of the `stored` ones, or None if there are none.

    `withdrawn` is a relation of the loads that no longer count. A `full` merge has staged all that Bronze has.
    """
    if not plan.silver.truncated_when and not plan.full_load_paths:
        return None
    dialect = plan.dialect
    quote = dialect.quote
    kept = dialect.listed(place_columns(plan))
    is_stored = quote(_IS_STORED)
    is_read = quote(_IS_READ)
    loaded = quote(names.UPDATED)

    if plan.full_load_paths:
        rows = _select_reloads(plan, staged)
    else:
        rows = f"SELECT {kept}, 0 AS {is_stored}, {quote(COUNTED)} AS {is_read} FROM {staged}"
        rows += f" WHERE {quote(IS_TRUNCATE)} = 1"
    if stored:
        rows += f" UNION ALL SELECT {kept}, 1, 0 FROM ({stored}) t"
    if withdrawn:
        on = same_key(dialect, [names.SOURCE_FILE, names.UPDATED], left="x", right="r")
        rows = f"SELECT r.* FROM ({rows}) r LEFT JOIN {withdrawn} x ON {on} WHERE x.{loaded} IS NULL"
    rows = (
        f"SELECT {kept}, 1 - MAX({is_stored}) AS {quote(FRESH)}, SUM({is_read}) AS {is_read} "
        f"FROM ({rows}) u GROUP BY {kept}"
    )
    if stored and full:  # a load that is read again may give its truncate another place
        rows = (
            f"SELECT a.* FROM ({rows}) a LEFT JOIN (SELECT DISTINCT {loaded} FROM {staged}) l "
            f"ON l.{loaded} = a.{loaded} WHERE a.{is_read} > 0 OR l.{loaded} IS NULL"
        )

    if plan.full_load_paths:  # the parts of one share a capture time, and only the first one truncates
        by_load = f"{loaded}, {dialect.ordered(quote(names.SOURCE_FILE), TEXT)}"
        part = f"ROW_NUMBER() OVER (PARTITION BY {quote(names.INGESTED)} ORDER BY {by_load})"
        rows = (
            f"SELECT {kept}, {quote(FRESH)}, 0 AS {is_read} "
            f"FROM (SELECT r.*, {part} AS {quote(_PART)} FROM ({rows}) r) p WHERE {quote(_PART)} = 1"
        )

    terms = [f"{dialect.ordered(quote(name), kind)} NULLS FIRST" for name, kind in place_order(plan).items()]
    columns = {
        SNAPSHOT: f"ROW_NUMBER() OVER (ORDER BY {', '.join(terms)})",
        CAPTURED: quote(names.INGESTED),
        LOADED: loaded,
        PATH: quote(names.SOURCE_FILE) if names.SOURCE_FILE in plan.position else dialect.cast("NULL", TEXT),
        CAN_DECIDE: "1",
        INTACT: "1",
    }
    table = db.work("truncates", f"SELECT m.*, {select_list(dialect, columns)} FROM ({rows}) m")
    is_fresh = f"{quote(FRESH)} = 1"
    is_unordered = f"{is_fresh} AND {quote(next(iter(plan.order)))} IS NULL"
    count, fresh, read, unordered, path = db.row(
        f"SELECT COUNT(*), SUM({quote(FRESH)}), SUM({is_read}), SUM({flag(is_unordered)}), "
        f"MAX(CASE WHEN {is_fresh} THEN {quote(PATH)} END) FROM {table}"
    )
    if not count:
        return None
    return Truncates(
        plan=plan, table=table, count=int(count), fresh=int(fresh), read=int(read), unordered=int(unordered), path=path
    )


def is_reloaded(plan: Plan, row: str) -> str:
    """Return the condition that a staged row, given by its alias, is of a full load that is not the first."""
    assert plan.full_load_paths
    dialect = plan.dialect
    is_part = dialect.matches(f"{row}.{dialect.quote(names.SOURCE_FILE)}", plan.full_load_paths)
    return f"{row}.{dialect.quote(names.INGESTED)} > {dialect.literal(FIRST_FULL_LOAD)} AND {is_part}"


def _select_reloads(plan: Plan, staged: Table) -> str:
    """Return a SELECT of the place before the rows of each part of a reload, with the columns of a truncate."""
    dialect = plan.dialect
    origin = [*TIMESTAMPS, names.SOURCE_FILE]
    columns = {name: dialect.cast("NULL", column_type) for name, column_type in place_columns(plan).items()}
    columns |= {name: dialect.quote(name) for name in origin}
    columns |= {_IS_STORED: "0", _IS_READ: "1"}
    loads = f"SELECT DISTINCT {dialect.listed(origin)} FROM {staged}"
    return f"SELECT {select_list(dialect, columns)} FROM ({loads}) l WHERE {is_reloaded(plan, 'l')}"


@dataclass(frozen=True, kw_only=True)
class Truncates(RowSnapshots):
    """All the truncates of a table, once a merge has committed."""

    count: int
    read: int  # how many of the merge's rows are truncates
    unordered: int  # how many fresh ones have no value in the first column of the order
    path: str | None  # of a file that has a fresh one

    @property
    def newest_decider(self) -> int:
        return self.count
