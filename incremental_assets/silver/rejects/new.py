"""Setting a merge's rejected rows apart, each with its column, value and reason."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from incremental_assets.core import names
from incremental_assets.core.results import Reject
from incremental_assets.core.types import BIGINT, INTEGER, TEXT, Schema
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import COUNTED, FAULT, OUTRANKED, TIMESTAMPS, UNKNOWN_FLAG
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.steps import rules
from incremental_assets.silver.unnesting import NOT_A_LIST
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Table
from incremental_assets.sql.expressions import flag, same_key, select_list

VALUE = "audit__value"
REJECT_ID = "audit__reject_id"
# A reject has these after its delivered columns.
ADDED_COLUMNS: Schema = {FAULT: TEXT, VALUE: TEXT, names.REASON: TEXT, REJECT_ID: TEXT, OUTRANKED: INTEGER}
_VALUE_LENGTH = 200  # the whole value stands in its own column
_UNKNOWN_FLAG_REASON = "neither a flag nor a time: list the values that mark a delete in `deleted_when.values`"


@dataclass(frozen=True)
class NewRejects:
    """The rows that one merge has rejected."""

    table: Table | None  # a work table, if there are any
    counts: Mapping[tuple[str, str], int]  # by column and reason, the commonest first

    @property
    def total(self) -> int:
        """The number of rejects."""
        return sum(self.counts.values())

    def of_columns(self, columns: Sequence[str]) -> int:
        """Return how many rows were rejected for one of some columns."""
        return sum(rows for (column, _), rows in self.counts.items() if column in columns)


def set_apart(db: Warehouse, plan: Plan, staged: Table, *, known: Table | None) -> NewRejects:
    """Put the staged rejects into a work table, but for those that the table `known` has already, and count them."""
    dialect = db.dialect
    rows = _rejected_rows(plan, staged)
    if known:
        on = same_key(dialect, [REJECT_ID], left="k", right="r")
        rows = f"SELECT r.* FROM ({rows}) r LEFT JOIN {known} k ON {on} WHERE k.{dialect.quote(REJECT_ID)} IS NULL"
    table = db.work("rejected", rows)
    group = dialect.listed([FAULT, names.REASON])
    counts = db.rows(f"SELECT {group}, COUNT(*) FROM {table} GROUP BY {group} ORDER BY 3 DESC, 1, 2")
    return NewRejects(table, {(column, reason): int(count) for column, reason, count in counts})


def _rejected_rows(plan: Plan, staged: Table) -> str:
    """Return a SELECT of the staged rejects, with their delivered columns and ADDED_COLUMNS."""
    dialect = plan.dialect
    quote = dialect.quote

    def by_fault(cases: Mapping[str, str], otherwise: str | None = None) -> str:
        whens = [f"WHEN {dialect.literal(fault)} THEN {sql}" for fault, sql in cases.items()]
        if otherwise:
            whens.append(f"ELSE {otherwise}")
        return f"CASE {quote(FAULT)} {' '.join(whens)} END"

    texts = {name: dialect.to_text(plan.value(name), cast.source) for name, cast in plan.casts.items()}
    reasons = _reasons(plan)
    blamed = {}  # the names to store for the faults that are not named after a column of Silver
    if plan.marker:
        texts[UNKNOWN_FLAG] = plan.marker_text()
        reasons[UNKNOWN_FLAG] = dialect.literal(_UNKNOWN_FLAG_REASON)
        blamed[UNKNOWN_FLAG] = dialect.literal(plan.marker)
    if plan.unnesting:
        texts[NOT_A_LIST] = plan.field_text(plan.unnesting.list_field)
        reasons[NOT_A_LIST] = dialect.literal("not a JSON list")
        blamed[NOT_A_LIST] = dialect.literal(plan.unnesting.list_field)
    values = {name: dialect.cast(f"SUBSTR({texts[name]}, 1, {_VALUE_LENGTH})", TEXT) for name in reasons}
    by_rule = rules.explain(plan)
    if by_rule:
        blamed |= by_rule.columns
    columns = {name: quote(plan.raw(name)) for name in plan.fields}
    columns[FAULT] = by_fault(blamed, otherwise=quote(FAULT)) if blamed else quote(FAULT)
    if by_rule:
        columns[VALUE] = by_fault(by_rule.values | values)
        columns[names.REASON] = by_fault(reasons, otherwise=by_rule.reason)
        also_read = [*plan.schema, *rules.flag_columns(plan).values()]
    else:
        columns[VALUE] = by_fault(values)
        columns[names.REASON] = by_fault(reasons)
        also_read = []
    # The values that a rule reads are no part of a reject's id, which must outlast an edit of that rule.
    origin = [dialect.to_text(quote(name), plan.delivered[name]) for name in (*TIMESTAMPS, *plan.position)]
    key = [texts[name] for name in plan.key]
    columns[REJECT_ID] = dialect.digest([*origin, *key, f"o.{quote(FAULT)}", by_fault(values)])
    columns[OUTRANKED] = quote(OUTRANKED)
    rows = (
        f"SELECT {select_list(dialect, columns)} FROM {_with_outranked(plan, staged, also_read)} o "
        f"WHERE o.{quote(FAULT)} IS NOT NULL AND {quote(COUNTED)} = 1"
    )

    # Someone else's Bronze may hold the same row twice.
    copy = dialect.to_text(f"ROW_NUMBER() OVER (PARTITION BY {quote(REJECT_ID)} ORDER BY {quote(FAULT)})", BIGINT)
    numbered = {name: quote(name) for name in columns}
    numbered[REJECT_ID] = f"{quote(REJECT_ID)} || '-' || {copy}"
    return f"SELECT {select_list(dialect, numbered)} FROM {dialect.fence(rows)} r"


def _reasons(plan: Plan) -> dict[str, str]:
    """Return SQL for why a row is rejected, by the column that is at fault."""
    dialect = plan.dialect
    reasons = {
        name: casts.reason(dialect, plan.value(name), cast)
        for name, cast in plan.casts.items()
        if cast.target.kind != "text" or cast.formats
    }
    for name in plan.key_and_scope:
        # Where no cast can fail, the only fault is to be empty.
        text = casts.to_sql(dialect, plan.value(name), plan.casts[name]).text or "NULL"
        empty = "the key is empty" if name in plan.key else "it is empty, and `replace_by` needs it"
        reasons[name] = f"CASE WHEN {text} IS NULL THEN '{empty}' ELSE {reasons.get(name, 'NULL')} END"
    return reasons


# A reject is outranked if a good row of its key came later in its load


def _with_outranked(plan: Plan, staged: Table, also_read: Sequence[str]) -> str:
    """Return a relation that holds the staged rejects, with OUTRANKED and the columns that are `also_read`."""
    quote = plan.dialect.quote
    columns = plan.dialect.listed([*map(plan.raw, plan.fields), FAULT, COUNTED, *also_read])
    if not plan.position:
        return f"(SELECT {columns}, 0 AS {quote(OUTRANKED)} FROM {staged} s)"
    outranked = f"MAX({flag(f'{quote(FAULT)} IS NULL')}) OVER ({_within_load(plan, 'DESC')})"
    return f"(SELECT {columns}, {outranked} AS {quote(OUTRANKED)} FROM ({_rows_of_rejected_keys(plan, staged)}) s)"


def outranking_rows(plan: Plan, staged: Table, columns: Sequence[str]) -> str:
    """Return a relation of the rows that show a reject to be outranked: the last good one of its key in its load."""
    listed = plan.dialect.listed(columns)
    is_good = flag(f"{plan.dialect.quote(FAULT)} IS NULL")
    rows = (
        f"SELECT {listed}, {is_good} AS good, "
        f"SUM({is_good}) OVER ({_within_load(plan, 'DESC')}) AS good_from_here, "
        f"MIN({is_good}) OVER ({_within_load(plan, 'ASC')}) AS all_good_so_far "
        f"FROM ({_rows_of_rejected_keys(plan, staged)}) s"
    )
    return f"(SELECT {listed} FROM ({rows}) o WHERE good = 1 AND good_from_here = 1 AND all_good_so_far = 0)"


def _within_load(plan: Plan, direction: str) -> str:
    """Return a window over the rows that a key has in one load, by their position."""
    dialect = plan.dialect
    terms = [f"{dialect.ordered(dialect.quote(name), plan.fields[name].type)} {direction}" for name in plan.position]
    return f"PARTITION BY {dialect.listed(plan.key)}, {dialect.listed(TIMESTAMPS)} ORDER BY {', '.join(terms)}"


def _rows_of_rejected_keys(plan: Plan, staged: Table) -> str:
    """Return a SELECT of the staged rejects, and of the other rows of their keys."""
    dialect = plan.dialect
    fault = dialect.quote(FAULT)
    rejected_keys = f"SELECT DISTINCT {dialect.listed(plan.key)} FROM {staged} WHERE {fault} IS NOT NULL"
    on = same_key(dialect, plan.key, left="k", right="s")
    return (
        f"SELECT s.* FROM {staged} s LEFT JOIN ({rejected_keys}) k ON {on} "
        f"WHERE s.{fault} IS NOT NULL OR k.{dialect.quote(plan.key[0])} IS NOT NULL"
    )


def sample_rejects(db: Warehouse, rejects: Table | str, *, position: Sequence[str], limit: int) -> tuple[Reject, ...]:
    """Return the first few of some rejects, which are given as a FROM clause that has the `position` columns."""
    dialect = db.dialect
    origin = [names.UPDATED, *position]
    columns = dialect.listed([FAULT, VALUE, names.REASON, *origin])
    select = dialect.limit(f"SELECT {columns} FROM {rejects} ORDER BY {dialect.listed(origin)}", limit)
    samples = []
    for column, value, reason, *origin_values in db.rows(select):
        found = dict(zip(origin, origin_values, strict=True))
        place = str(found.get(names.SOURCE_FILE) or found[names.UPDATED])
        if found.get(names.ROW_NUMBER):
            place += f", row {found[names.ROW_NUMBER]}"
        samples.append(Reject(origin=place, column=column, value=value, reason=reason))
    return tuple(samples)
