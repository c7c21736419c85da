"""Putting each key's versions in order, so that the newest has the rank 1.

In the SQL, `m` is a row that is being ranked.
"""

from __future__ import annotations

from collections.abc import Iterable

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, TEXT
from incremental_assets.silver.columns import COUNTED, FAULT, IS_TRUNCATE, RANK, SNAPSHOT
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.cast import TypedRows
from incremental_assets.silver.steps.delivered import DeliveredSnapshots
from incremental_assets.silver.steps.parents import is_superseded_in_export
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_list

_WITHDRAWN = "audit__withdrawn"
_SUPERSEDED = "audit__superseded"


def ranked_rows(
    plan: Plan, typed: TypedRows, *, snapshots: DeliveredSnapshots | None, withdrawn: str | None, sort: bool
) -> str:
    """Return a SELECT of the typed rows with their rank. A row that is rejected, withdrawn or skipped has none.

    Without `sort` every other row ranks first, which `rank_repeats` corrects.
    """
    dialect = plan.dialect
    quote = dialect.quote
    rows = typed.select
    unranked = f"{quote(FAULT)} IS NOT NULL"
    columns = {name: quote(name) for name in typed.columns}
    if IS_TRUNCATE in typed.columns:
        unranked += f" OR {quote(IS_TRUNCATE)} = 1"
    if withdrawn:
        rows = _with_withdrawn(plan, typed, withdrawn)
        unranked += f" OR {quote(_WITHDRAWN)} = 1"
    if snapshots:
        join = f"LEFT JOIN {snapshots.relation} n ON {snapshots.holds('r', 'n')}"
        rows = f"SELECT r.*, n.{quote(SNAPSHOT)} FROM ({rows}) r {join}"
        unranked += f" OR {quote(SNAPSHOT)} IS NULL"
        columns[SNAPSHOT] = quote(SNAPSHOT)
        if plan.silver.is_child:
            rows = f"SELECT r.*, {is_superseded_in_export(plan)} AS {quote(_SUPERSEDED)} FROM ({rows}) r"
            unranked += f" OR {quote(_SUPERSEDED)} = 1"

    # Only a rejected row needs its delivered values from here on, and narrow rows sort faster.
    for name in plan.fields:
        if not name.startswith(names.AUDIT):
            columns[plan.raw(name)] = f"CASE WHEN {quote(FAULT)} IS NOT NULL THEN {quote(plan.raw(name))} END"
    number = _row_number(plan, unranked) if sort else dialect.cast("1", BIGINT)
    columns[RANK] = f"CASE WHEN {unranked} THEN NULL ELSE {number} END"
    return f"SELECT {select_list(dialect, columns)} FROM {dialect.fence(rows)} m"


def _with_withdrawn(plan: Plan, typed: TypedRows, withdrawn: str) -> str:
    """Return a SELECT of the typed rows, which marks those of the `withdrawn` loads. Such a row is no reject either."""
    dialect = plan.dialect
    is_withdrawn = f"x.{dialect.quote(names.UPDATED)} IS NOT NULL"
    columns = {name: f"r.{dialect.quote(name)}" for name in typed.columns}
    columns[FAULT] = f"CASE WHEN {is_withdrawn} THEN NULL ELSE {columns[FAULT]} END"
    columns[_WITHDRAWN] = flag(is_withdrawn)
    on = same_key(dialect, [names.SOURCE_FILE, names.UPDATED], left="x", right="r")
    return f"SELECT {select_list(dialect, columns)} FROM ({typed.select}) r LEFT JOIN {withdrawn} x ON {on}"


def with_rank(plan: Plan, staged: Table) -> str:
    """Return a relation of the staged rows that have a rank."""
    return f"{staged} WHERE {plan.dialect.quote(RANK)} IS NOT NULL"


def repeated_keys(plan: Plan, staged: Table) -> str:
    """Return a SELECT of the keys that have several rows with a rank."""
    key = plan.dialect.listed(plan.key)
    return f"SELECT {key} FROM {with_rank(plan, staged)} GROUP BY {key} HAVING COUNT(*) > 1"


def rank_repeats(plan: Plan, staged: Table, *, columns: Iterable[str], keys: Table) -> str:
    """Return a SELECT of rows that were staged without sorting, in which those of some `keys` have their true ranks."""
    dialect = plan.dialect
    on = same_key(dialect, plan.key, left="k", right="s")
    unranked = f"{dialect.quote(RANK)} IS NULL"
    kept = [name for name in columns if name != RANK]
    single = (
        f"SELECT {dialect.listed([*kept, RANK], 's')} FROM {staged} s LEFT JOIN {keys} k ON {on} "
        f"WHERE k.{dialect.quote(plan.key[0])} IS NULL"
    )
    repeated = (
        f"SELECT {dialect.listed(kept)}, CASE WHEN {unranked} THEN NULL ELSE {_row_number(plan, unranked)} END "
        f"FROM (SELECT s.* FROM {staged} s JOIN {keys} k ON {on}) m"
    )
    return f"{single} UNION ALL {repeated}"


def _row_number(plan: Plan, unranked: str) -> str:
    """Return SQL that numbers a key's rows from the newest, with the rows that are `unranked` last."""
    dialect = plan.dialect
    terms = [*version_order(plan), dialect.quote(COUNTED)]
    if plan.from_snapshots:
        terms.insert(0, dialect.quote(SNAPSHOT))
    newest_first = ", ".join([flag(unranked), *(f"{term} DESC NULLS LAST" for term in terms)])
    return f"ROW_NUMBER() OVER (PARTITION BY {dialect.listed(plan.key)} ORDER BY {newest_first})"


def version_order(plan: Plan) -> list[str]:
    """Return the terms that order a key's versions, from oldest to newest."""
    dialect = plan.dialect
    quote = dialect.quote
    terms = [dialect.ordered(quote(name), column_type) for name, column_type in plan.order.items()]
    terms += [dialect.ordered(quote(name), plan.fields[name].type) for name in plan.position]
    if plan.numbers_rows:  # then no two rows tie
        return terms
    terms.append(dialect.ordered(plan.version_hash("m"), TEXT))
    ignored = [dialect.to_text(quote(name), plan.schema[name]) for name in sorted(plan.silver.ignore_changes)]
    if ignored:
        terms.append(dialect.ordered(dialect.digest(ignored), TEXT))
    return terms
