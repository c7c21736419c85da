"""Which of Silver's columns a record does not supply, as SQL on its delivered fields.

A field is absent if it is NULL, and the row's `audit__nulls` does not name it. A row without that mark is whole, but
for the columns that its Bronze gained later. A field that holds Debezium's unavailable value supplies nothing either.

A staged row has the answer in LACKS, one character for each of the `open_columns`. `silver.patches` acts on it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from incremental_assets.bronze.table import GainedColumns
from incremental_assets.core import names, unavailable
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import TEXT
from incremental_assets.silver.columns import BRONZE
from incremental_assets.silver.inputs import Input
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.unnesting import NO_VALUE, UNAVAILABLE
from incremental_assets.sql.expressions import concatenated
from incremental_assets.state.store import Store

LACKS = "audit__lacks"
LACKS_LIST = "audit__lacks_list"  # in a child table, one such character for the list of a record that is no delete
SUPPLIED = "0"  # or absent, where that means NULL or the default
KEPT = "1"  # the column keeps the value that it had
UNSETTLED = "2"  # absent, and nothing says what that means
_IN_LIST = 5  # DuckDB makes a join of a longer one


def with_gained_columns(store: Store, plan: Plan) -> Plan:
    """Return the plan with the times at which its Bronze tables gained columns, if it keeps what is absent."""
    if plan.silver.when_absent != "keep":
        return plan
    _check_absence_shows(plan)
    return replace(plan, lacked_until={each.name: _lacked_until(store, each) for each in plan.inputs})


def _lacked_until(store: Store, source: Input) -> dict[str, datetime]:
    bronze = source.bronze
    if not bronze.source.traits.parsed_text:  # a table's row is whole, whichever columns the table had
        return {}
    state = store.state(bronze.table)
    times = dict(state.load(GainedColumns).lacked_until)
    if bronze.preview and state.last_written_at:
        stored = store.db.find(bronze.table) or {}
        times |= {name: state.last_written_at for name in bronze.preview.schema if name not in stored}
    return times


def open_columns(plan: Plan) -> list[str]:
    """Return the columns whose absence from a record matters. A table with none of them has no LACKS."""
    if not plan.silver.key:
        return []
    if not (names.NULLS in plan.fields or _reads_unavailable(plan)):
        return []
    placing = {*plan.key, *plan.silver.order_by}
    return [name for name in plan.schema if name not in placing and _cases(plan, name)]


def lacks(plan: Plan) -> str:
    """Return SQL for LACKS, on the delivered fields of a work table."""
    marks = [f"CASE {' '.join(_cases(plan, name))} ELSE '{SUPPLIED}' END" for name in open_columns(plan)]
    return plan.dialect.cast(concatenated(marks), TEXT)


def marked(plan: Plan, mark: str, alias: str = "") -> dict[str, str]:
    """Return, for each of the `open_columns`, the condition that a staged row's LACKS has a mark for it."""
    column = plan.dialect.listed([LACKS], alias)
    return {name: f"SUBSTR({column}, {place}, 1) = '{mark}'" for place, name in enumerate(open_columns(plan), 1)}


def keeps_any(plan: Plan, alias: str = "") -> str:
    """Return the condition that a staged row leaves some column as it was."""
    return f"{plan.dialect.listed([LACKS], alias)} LIKE '%{KEPT}%'"


def available_value(plan: Plan, name: str) -> str:
    """Return SQL for the delivered value of one of the `open_columns`, with NULL for Debezium's unavailable value."""
    is_unavailable = _is_unavailable(plan, name)
    if is_unavailable is None:
        return plan.value(name)
    return f"CASE WHEN {is_unavailable} THEN NULL ELSE {plan.value(name)} END"


def lacks_list(plan: Plan) -> str:
    """Return SQL for the mark of a record's list under `unnest`, on the delivered fields of a work table."""
    assert plan.unnesting
    index = plan.dialect.quote(names.INDEX)
    cases = f"WHEN {index} = {UNAVAILABLE} THEN '{KEPT}'"
    is_absent = _is_absent(plan, plan.unnesting.list_field)
    if not plan.silver.sql and plan.unnesting.list_field not in plan.inputs[0].bronze_fields:
        is_absent = "1 = 1"
    if is_absent and plan.silver.when_absent != "clear":
        cases += f" WHEN {index} = {NO_VALUE} AND {is_absent} THEN '{KEPT if plan.silver.when_absent else UNSETTLED}'"
    return f"CASE {cases} ELSE '{SUPPLIED}' END"


def _cases(plan: Plan, name: str) -> list[str]:
    """Return the branches of a CASE that gives a column's mark, unless that is SUPPLIED."""
    sources = plan.sources[name]
    if not sources or any(source.startswith(names.AUDIT) for source in sources):
        return []
    if plan.unnesting and plan.unnesting.list_field in plan.record_columns(sources):  # an element is whole
        return []
    cases = []
    setting = plan.silver.when_absent
    if setting == "keep" or (setting is None and plan.casts[name].default is None):
        absences = [_is_absent(plan, source) for source in sources]
        if all(absences):
            mark = KEPT if setting else UNSETTLED
            cases.append(f"WHEN {' AND '.join(map(str, absences))} THEN '{mark}'")
    if is_unavailable := _is_unavailable(plan, name):
        cases.append(f"WHEN {is_unavailable} THEN '{KEPT}'")
    return cases


# Absent fields


def _is_absent(plan: Plan, field: str) -> str | None:
    """Return the condition that a record lacks a field, or None if none does."""
    dialect = plan.dialect
    is_marked = names.NULLS in plan.fields
    if not (is_marked or plan.lacked_until):
        return None
    if field in plan.computed_fields:  # the NULL of an expression says nothing of the record
        return None
    reasons = _came_without(plan, field)
    if is_marked:
        nulls = dialect.quote(names.NULLS)
        if reasons:
            reasons = [f"({nulls} IS NULL AND ({' OR '.join(reasons)}))"]
        patterns = [dialect.literal(f"%,{names.letters(name)},%") for name in (field, *_objects_around(plan, field))]
        reasons.append("(" + " AND ".join(f"{nulls} NOT LIKE {pattern}" for pattern in patterns) + ")")
    if not reasons:
        return None
    return f"{dialect.quote(plan.raw(field))} IS NULL AND ({' OR '.join(reasons)})"


def _came_without(plan: Plan, field: str) -> list[str]:
    """Return the conditions of the rows that were loaded while their Bronze had no such column."""
    dialect = plan.dialect
    if plan.lacked_until is None:
        return []
    conditions = []
    for each in plan.inputs:
        terms = []
        if plan.several:
            terms.append(f"{dialect.quote(BRONZE)} = {dialect.literal(each.name)}")
        column = names.find(field, each.bronze_fields)
        if column:
            until = plan.lacked_until[each.name].get(column)
            if until is None:
                continue
            terms.append(f"{dialect.quote(names.UPDATED)} <= {dialect.literal(until)}")
        if terms:
            conditions.append(f"({' AND '.join(terms)})")
    return conditions


def _objects_around(plan: Plan, field: str) -> Iterable[str]:
    """Return the names of the objects that a field may have been flattened from. A null object clears its fields."""
    if not any(each.source.bronze.files and each.source.bronze.files.flatten for each in plan.bronzes):
        return []
    words = field.split("_")
    prefixes = ["_".join(words[:length]) for length in range(1, len(words))]
    used = plan.used_fields
    return [prefix for prefix in prefixes if prefix not in used]


def _check_absence_shows(plan: Plan) -> None:
    """Raise if the table's `sql` hides which fields a record lacks."""
    if not plan.silver.sql:
        return
    if names.NULLS not in plan.fields and any(names.NULLS in each.bronze_fields for each in plan.inputs):
        raise DeclarationError(f"`when_absent` tells an absent field from null by {names.NULLS}. Select it in `sql`.")
    placing = {*plan.key, *plan.silver.order_by}
    for name, sources in plan.sources.items():
        if name not in placing and not plan.computed_fields.isdisjoint(sources):
            raise DeclarationError(
                f"`sql` computes {name}, so `when_absent: keep` cannot tell whether a record supplies it. Select the "
                "field as it is, rename it with `source_column`, and compute downstream of Silver."
            )


# Debezium's unavailable value


def _reads_unavailable(plan: Plan) -> bool:
    """Return whether the rows may hold the value. A Bronze of ours that has been given one has `audit__nulls`."""
    if plan.extent is not None:
        return False
    if plan.silver.when_absent:
        return True
    for each in plan.inputs:
        is_external_feed = plan.silver.deleted_when and not each.bronze.source.traits.materialized
        if is_external_feed or names.NULLS in each.bronze_fields:
            return True
    return False


def _is_unavailable(plan: Plan, name: str) -> str | None:
    """Return the condition that a column is given the value, or None if it cannot be."""
    cast = plan.casts[name]
    if cast.source.kind != "text" or cast.target.kind not in ("text", "binary") or not _reads_unavailable(plan):
        return None
    dialect = plan.dialect
    text = plan.value(name)
    if cast.source.large:  # a LOB cannot be compared
        text = dialect.cast(f"SUBSTR({text}, 1, {max(map(len, unavailable.SPELLINGS)) + 1})", TEXT)
    spellings = [dialect.literal(spelling) for spelling in unavailable.SPELLINGS]
    lists = [", ".join(spellings[start : start + _IN_LIST]) for start in range(0, len(spellings), _IN_LIST)]
    is_any = " OR ".join(f"{text} IN ({listed})" for listed in lists)
    return f"LENGTH({text}) >= {unavailable.SHORTEST} AND ({is_any})"
