"""With several sources, a key that is gone from one of them lives on if another still has it.

So a marker of a delete gives way to the newest row that the other sources had of its key by then. That row takes the
marker's place in time, so that increments and a rebuild agree, and history shows no gap. In the SQL, `m` is a marker,
`o` another source's row, and `r` any row that is read.
"""

from collections.abc import Sequence

from incremental_assets.core import names
from incremental_assets.silver.columns import BRONZE, COUNTED, POSITION, TIMESTAMPS
from incremental_assets.silver.plan import Plan
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import same_key, select_list

_MARKED_IN = "audit__marked_in"  # the source and the capture time of the marker that a row may replace
_MARKED_AT = "audit__marked_at"
_NEWEST = "audit__newest"
_SURVIVES = "audit__survives"


def may_give_way(plan: Plan) -> bool:
    """Return whether a table has several sources, of which some marks its deletes."""
    return plan.several and names.DELETED in plan.fields


def newest_of_each_source(plan: Plan, staged: Table) -> str:
    """Return a relation of the staged rows that may yet take a marker's place, which a purge must keep."""
    dialect = plan.dialect
    number = f"ROW_NUMBER() OVER (PARTITION BY {dialect.listed([*plan.key, BRONZE])} ORDER BY {_newest_first(plan)})"
    newest = dialect.quote(_NEWEST)
    return f"(SELECT * FROM (SELECT o.*, {number} AS {newest} FROM {staged} o) n WHERE {newest} = 1)"


def in_place_of_markers(plan: Plan, rows: str, carried: Sequence[str]) -> str:
    """Return a SELECT of some `rows` and their `carried` columns, in which the markers have given way."""
    if not may_give_way(plan):
        return rows
    dialect = plan.dialect
    quote = dialect.quote
    rows = _with_keys(plan, rows, [*carried, COUNTED])
    survives = f"o.{quote(_SURVIVES)} = 1"
    columns = {name: f"r.{quote(name)}" for name in [*map(plan.raw, plan.fields), *carried, COUNTED]}
    for name in plan.fields:
        if name not in (*TIMESTAMPS, *POSITION, BRONZE):
            column = quote(plan.raw(name))
            columns[plan.raw(name)] = f"CASE WHEN {survives} THEN o.{column} ELSE r.{column} END"
    on = [
        f"r.{quote(names.DELETED)} IS NOT NULL",
        f"o.{quote(_MARKED_IN)} = r.{quote(BRONZE)}",
        f"o.{quote(_MARKED_AT)} = r.{quote(names.INGESTED)}",
        survives,
        same_key(dialect, plan.key, left="r", right="o"),
    ]
    survivors = _survivors(plan, rows)
    return f"SELECT {select_list(dialect, columns)} FROM ({rows}) r LEFT JOIN ({survivors}) o ON {' AND '.join(on)}"


def _survivors(plan: Plan, rows: str) -> str:
    """Return a SELECT of the other sources' live rows for each marker among `rows`. The newest of them _SURVIVES."""
    dialect = plan.dialect
    quote = dialect.quote
    bronze = quote(BRONZE)
    deleted = quote(names.DELETED)
    newest_first = _newest_first(plan)
    key = dialect.listed(plan.key, "o")
    all_rows = _with_keys(plan, plan.select_all_inputs("", {}), ())
    # By either clock, since two sources may be read in one order and commit in the other.
    came_before = " OR ".join(f"o.{quote(name)} <= m.{quote(name)}" for name in TIMESTAMPS)
    per_source = f"PARTITION BY m.{bronze}, m.{quote(names.INGESTED)}, {key}, o.{bronze}"
    earlier_rows = (
        f"SELECT o.*, m.{bronze} AS {quote(_MARKED_IN)}, m.{quote(names.INGESTED)} AS {quote(_MARKED_AT)}, "
        f"ROW_NUMBER() OVER ({per_source} ORDER BY {newest_first}) AS {quote(_NEWEST)} "
        f"FROM ({rows}) m JOIN ({all_rows}) o ON {same_key(dialect, plan.key, left='m', right='o')} "
        f"WHERE m.{deleted} IS NOT NULL AND o.{bronze} <> m.{bronze} AND ({came_before})"
    )
    per_marker = f"PARTITION BY {dialect.listed([_MARKED_IN, _MARKED_AT])}, {key}"
    return (
        f"SELECT o.*, ROW_NUMBER() OVER ({per_marker} ORDER BY {newest_first}) AS {quote(_SURVIVES)} "
        f"FROM ({earlier_rows}) o WHERE o.{quote(_NEWEST)} = 1 AND o.{deleted} IS NULL"
    )


def _newest_first(plan: Plan) -> str:
    return ", ".join(f"o.{plan.dialect.quote(name)} DESC NULLS LAST" for name in (*TIMESTAMPS, *plan.position))


def _with_keys(plan: Plan, rows: str, more: Sequence[str]) -> str:
    """Return a SELECT of some rows, with `more` of their columns, and their keys as Silver has them."""
    dialect = plan.dialect
    typed, _ = casts.apply(
        dialect,
        f"({rows})",
        kept=[*plan.raw_identifiers, *map(dialect.quote, more)],
        casts=plan.values_to_cast(plan.key),
        inputs=plan.raw_identifiers,
    )
    return f"SELECT * FROM {typed} k"
