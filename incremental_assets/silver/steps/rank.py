"""Putting each key's versions in order."""

from __future__ import annotations

from collections.abc import Iterable

from incremental_assets.core import names
from incremental_assets.core.types import BIGINT, TEXT
from incremental_assets.silver.columns import (
    COUNTED,
    FAULT,
    RANK,
    SNAPSHOT,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps.cast import Typed
from incremental_assets.silver.steps.snapshots import Snapshots
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_list

_WITHDRAWN = "audit__withdrawn"


def rank(plan: Plan, typed: Typed, snapshots: Snapshots | None, withdrawn: str | None, sort: bool) -> str:
    """A SELECT of the typed rows with their rank. A row that is rejected, withdrawn or skipped has none.

    Without `sort` every other row ranks first, which `among_repeats` corrects.
    """
    d, q = plan.dialect, plan.dialect.quote
    rows, out, kept = typed.select, f"{q(FAULT)} IS NOT NULL", typed.columns
    if withdrawn:  # such a row is no reject either
        gone = f"x.{q(names.UPDATED)} IS NOT NULL"
        values = {name: f"r.{q(name)}" for name in kept}
        values |= {FAULT: f"CASE WHEN {gone} THEN NULL ELSE {values[FAULT]} END", _WITHDRAWN: flag(gone)}
        join = f"LEFT JOIN {withdrawn} x ON {same_key(d, [names.SOURCE_FILE, names.UPDATED], 'x', 'r')}"
        rows, out = f"SELECT {select_list(d, values)} FROM ({rows}) r {join}", f"{out} OR {q(_WITHDRAWN)} = 1"
    if snapshots:
        join = f"LEFT JOIN {snapshots.relation} n ON {snapshots.holds('r', 'n')}"
        rows = f"SELECT r.*, n.{q(SNAPSHOT)} FROM ({rows}) r {join}"
        out, kept = f"{out} OR {q(SNAPSHOT)} IS NULL", [*kept, SNAPSHOT]
    # Only a rejected row needs its delivered values from here on, and narrow rows sort faster.
    delivered = [plan.raw(name) for name in plan.fields if not name.startswith(names.AUDIT)]
    columns = {name: q(name) for name in kept}
    columns |= {name: f"CASE WHEN {q(FAULT)} IS NOT NULL THEN {q(name)} END" for name in delivered}

    columns |= {RANK: f"CASE WHEN {out} THEN NULL ELSE {_number(plan, out) if sort else d.cast('1', BIGINT)} END"}
    return f"SELECT {select_list(d, columns)} FROM {d.fence(rows)} m"


def repeats(plan: Plan, staged: Table) -> str:
    """A SELECT of the keys that have several rows with a rank."""
    d, key = plan.dialect, plan.dialect.listed(plan.key)
    return f"SELECT {key} FROM {staged} WHERE {d.quote(RANK)} IS NOT NULL GROUP BY {key} HAVING COUNT(*) > 1"


def among_repeats(plan: Plan, staged: Table, columns: Iterable[str], keys: Table) -> str:
    """A SELECT of rows that were staged without sorting, in which those of some `keys` have their true ranks."""
    d, q = plan.dialect, plan.dialect.quote
    on, out, kept = same_key(d, plan.key, "k", "s"), f"{q(RANK)} IS NULL", [name for name in columns if name != RANK]
    return (
        f"SELECT {d.listed([*kept, RANK], 's')} FROM {staged} s LEFT JOIN {keys} k ON {on} WHERE k.{q(plan.key[0])} IS "
        f"NULL UNION ALL SELECT {d.listed(kept)}, CASE WHEN {out} THEN NULL ELSE {_number(plan, out)} END "
        f"FROM (SELECT s.* FROM {staged} s JOIN {keys} k ON {on}) m"
    )


def _number(plan: Plan, out: str) -> str:
    d, q = plan.dialect, plan.dialect.quote
    terms = [*([q(SNAPSHOT)] if plan.from_snapshots else []), *order(plan), q(COUNTED)]
    newest_first = ", ".join([flag(out), *(f"{term} DESC NULLS LAST" for term in terms)])
    return f"ROW_NUMBER() OVER (PARTITION BY {d.listed(plan.key)} ORDER BY {newest_first})"


def order(plan: Plan) -> list[str]:
    """The terms that order a key's versions, from oldest to newest."""
    d, q = plan.dialect, plan.dialect.quote
    terms = [d.ordered(q(name), type) for name, type in plan.order.items()]
    terms += [d.ordered(q(name), plan.fields[name].type) for name in plan.position]
    ours = all(feed.bronze.source.traits.numbers_rows for feed in plan.feeds)
    if not (ours and names.ROW_NUMBER in plan.fields):  # only our own row numbers never tie
        terms.append(d.ordered(plan.version_hash("m"), TEXT))
        if ignored := [d.to_text(q(name), plan.schema[name]) for name in sorted(plan.silver.ignore_changes)]:
            terms.append(d.ordered(d.digest(ignored), TEXT))
    return terms
