"""Setting the rejected rows apart, each with its column, value and reason."""

from __future__ import annotations

from collections.abc import Sequence

from incremental_assets.core import names
from incremental_assets.core.results import Reject
from incremental_assets.core.types import BIGINT, INTEGER, TEXT, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import (
    COUNTED,
    FAULT,
    OUTRANKED,
    TIMESTAMPS,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps import rules
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_list

VALUE, REJECT_ID = "audit__value", "audit__reject_id"
ADDED_COLUMNS: Schema = {
    FAULT: TEXT,
    VALUE: TEXT,
    names.REASON: TEXT,
    REJECT_ID: TEXT,
    OUTRANKED: INTEGER,
}  # after the delivered ones
SAMPLES = 5
_VALUE_LENGTH = 200  # the whole value stands in its own column


def rejected_rows(plan: Plan, staged: Table, known: Table | None) -> str:
    """A SELECT of the staged rejects, but for those that the table `known` has already."""
    d, q = plan.dialect, plan.dialect.quote
    texts = {name: d.to_text(plan.value(name), cast.source) for name, cast in plan.casts.items()}
    reasons, (read, values, rule_reason) = _reasons(plan), rules.explain(plan)
    # Only these are part of a reject's id, which must outlast an edit of its rule.
    uncast = {name: d.cast(f"SUBSTR({texts[name]}, 1, {_VALUE_LENGTH})", TEXT) for name in reasons if name in texts}

    def by_fault(cases: dict[str, str], otherwise: str = "") -> str:
        whens = " ".join(f"WHEN {d.literal(name)} THEN {sql}" for name, sql in cases.items())
        return f"CASE {q(FAULT)} {whens}{f' ELSE {otherwise}' if otherwise else ''} END"

    origin = [d.to_text(q(name), plan.delivered[name]) for name in (*TIMESTAMPS, *plan.position)]
    columns = {name: q(plan.raw(name)) for name in plan.fields} | {
        FAULT: by_fault(read, q(FAULT)) if read else q(FAULT),
        VALUE: by_fault(values | uncast),
        names.REASON: by_fault(reasons, rule_reason if read else ""),
        REJECT_ID: d.digest([*origin, *(texts[name] for name in plan.key), f"o.{q(FAULT)}", by_fault(uncast)]),
        OUTRANKED: q(OUTRANKED),
    }
    marked = _with_outranked(plan, staged, [*plan.schema, *rules.flags(plan).values()] if read else [])
    rows = f"SELECT {select_list(d, columns)} FROM {marked} WHERE o.{q(FAULT)} IS NOT NULL AND {q(COUNTED)} = 1"
    # An external Bronze may hold the same row twice.
    copy = d.to_text(f"ROW_NUMBER() OVER (PARTITION BY {q(REJECT_ID)} ORDER BY {q(FAULT)})", BIGINT)
    numbered = {name: q(name) for name in columns} | {REJECT_ID: f"{q(REJECT_ID)} || '-' || {copy}"}
    rows = f"SELECT {select_list(d, numbered)} FROM {d.fence(rows)} r"
    if not known:
        return rows
    on = same_key(d, [REJECT_ID], "k", "r")
    return f"SELECT r.* FROM ({rows}) r LEFT JOIN {known} k ON {on} WHERE k.{q(REJECT_ID)} IS NULL"


def _reasons(plan: Plan) -> dict[str, str]:
    """SQL for why a row is rejected, by the column that is at fault."""
    d, clock = plan.dialect, plan.silver.clock
    reasons = {
        name: casts.reason(d, plan.value(name), cast) for name, cast in plan.casts.items() if cast.target.kind != "text"
    }
    required = dict.fromkeys(plan.key, "the key is empty") | (
        {clock: "it is empty, and history is dated by it"} if clock else {}
    )
    for name, reason in required.items():
        present = (name in plan.casts and casts.to_sql(d, plan.value(name), plan.casts[name]).text) or "NULL"
        reasons[name] = f"CASE WHEN {present} IS NULL THEN '{reason}' ELSE {reasons.get(name, 'NULL')} END"
    return reasons


def _with_outranked(plan: Plan, staged: Table, more: Sequence[str]) -> str:
    """The staged rows of the rejects' keys, each marked by whether a good row of its key came later in its load."""
    d, q = plan.dialect, plan.dialect.quote
    columns = d.listed([*map(plan.raw, plan.fields), FAULT, COUNTED, *more])
    if not plan.position:
        return f"(SELECT {columns}, 0 AS {q(OUTRANKED)} FROM {staged} s) o"
    later = f"MAX({flag(f'{q(FAULT)} IS NULL')}) OVER ({_within_load(plan, 'DESC')})"
    return f"(SELECT {columns}, {later} AS {q(OUTRANKED)} FROM ({_of_rejected_keys(plan, staged)}) s) o"


def outranking(plan: Plan, staged: Table, columns: Sequence[str]) -> str:
    """A relation of the rows that show a reject to be outranked: the last good one of its key, later in its load."""
    d, q = plan.dialect, plan.dialect.quote
    good = flag(f"{q(FAULT)} IS NULL")
    rows = (
        f"SELECT {d.listed(columns)}, {good} AS good, "
        f"SUM({good}) OVER ({_within_load(plan, 'DESC')}) AS good_from_here, "
        f"MIN({good}) OVER ({_within_load(plan, 'ASC')}) AS all_good_so_far FROM ({_of_rejected_keys(plan, staged)}) s"
    )
    return f"(SELECT {d.listed(columns)} FROM ({rows}) o WHERE good = 1 AND good_from_here = 1 AND all_good_so_far = 0)"


def _within_load(plan: Plan, direction: str) -> str:
    """A window over the rows that a key has in one load, by their position."""
    d = plan.dialect
    order = ", ".join(f"{d.ordered(d.quote(name), plan.fields[name].type)} {direction}" for name in plan.position)
    return f"PARTITION BY {d.listed(plan.key)}, {d.listed(TIMESTAMPS)} ORDER BY {order}"


def _of_rejected_keys(plan: Plan, staged: Table) -> str:
    d, q = plan.dialect, plan.dialect.quote
    rejected_keys = f"(SELECT DISTINCT {d.listed(plan.key)} FROM {staged} WHERE {q(FAULT)} IS NOT NULL) k"
    rows = f"SELECT s.* FROM {staged} s LEFT JOIN {rejected_keys} ON {same_key(d, plan.key, 'k', 's')}"
    return f"{rows} WHERE s.{q(FAULT)} IS NOT NULL OR k.{q(plan.key[0])} IS NOT NULL"


def count_reasons(db: Warehouse, rejected: Table) -> dict[str, int]:
    """The rejects by column and reason, the commonest first."""
    group = db.dialect.listed([FAULT, names.REASON])
    counts = db.rows(f"SELECT {group}, COUNT(*) FROM {rejected} GROUP BY {group} ORDER BY 3 DESC, 1, 2")
    return {f"{column}: {reason}": int(count) for column, reason, count in counts}


def samples(db: Warehouse, position: Sequence[str], rejects: Table | str, limit: int) -> tuple[Reject, ...]:
    """The first few of some rejects, which are given as a FROM clause."""
    d, origin = db.dialect, [names.UPDATED, *position]
    select = f"SELECT {d.listed([FAULT, VALUE, names.REASON, *origin])} FROM {rejects} ORDER BY {d.listed(origin)}"
    samples = []
    for column, value, reason, *place in db.rows(d.limit(select, limit)):
        found = dict(zip(origin, place, strict=True))
        where = found.get(names.SOURCE_FILE) or found[names.UPDATED]
        row = f", row {found[names.ROW_NUMBER]}" if found.get(names.ROW_NUMBER) else ""
        samples.append(Reject(f"{where}{row}", column, value, reason))
    return tuple(samples)
