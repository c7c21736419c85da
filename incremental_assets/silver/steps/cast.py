"""Giving the rows their types, and marking the deletes and the rows that must be rejected.

In the SQL, `c` is a row with its typed columns.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from incremental_assets.core import names
from incremental_assets.core.types import INTEGER
from incremental_assets.silver import absence
from incremental_assets.silver.columns import COUNTED, FAULT, IS_DELETE, IS_TRUNCATE, NULLED, UNKNOWN_FLAG
from incremental_assets.silver.plan import Plan
from incremental_assets.silver.unnesting import NOT_A_LIST
from incremental_assets.sql import casts
from incremental_assets.sql.deletes import delete_flag
from incremental_assets.sql.expressions import flag, is_any_of, select_list

_IRREGULAR = "audit__irregular_"
_DELETE_FLAG = "audit__delete_flag"  # what the column of `deleted_when` says: 1, 0, or NULL if that is unknown


@dataclass(frozen=True)
class TypedRows:
    """A SELECT of rows with Silver's columns, the delivered ones, and the marks."""

    select: str
    columns: list[str]


def fast_columns(plan: Plan, irregular: Sequence[str]) -> list[str]:
    """Return the columns to cast in their plain spelling only: all that have one, but for the `irregular` ones."""
    return [
        name for name, cast in plan.casts.items() if casts.has_fast_path(plan.dialect, cast) and name not in irregular
    ]


def without_irregular_flags(columns: Sequence[str]) -> list[str]:
    """Return the columns of some typed rows that do not depend on which casts were fast."""
    return [name for name in columns if not name.startswith(_IRREGULAR)]


def irregular_flag(position: int) -> str:
    """Return the name of the flag which says that the value of the nth fast column is not plainly spelled."""
    return f"{_IRREGULAR}{position}"


def cast_rows(plan: Plan, rows: str, *, carried: Sequence[str], fast: Sequence[str]) -> TypedRows:
    """Cast a SELECT of `rows`, and keep their `carried` columns. Each `fast` column gets an `irregular_flag`."""
    dialect = plan.dialect
    silver = plan.silver
    kept = [*map(plan.raw, plan.fields), *carried, COUNTED]
    to_cast = plan.values_to_cast(list(plan.casts))
    if open_columns := absence.open_columns(plan):
        rows = f"SELECT r.*, {absence.lacks(plan)} AS {dialect.quote(absence.LACKS)} FROM ({rows}) r"
        kept.append(absence.LACKS)
        to_cast |= {name: (absence.available_value(plan, name), plan.casts[name]) for name in open_columns}
    if plan.marker:  # among the casts, it is computed once
        to_cast[_DELETE_FLAG] = (_delete_flag(plan), casts.Cast(INTEGER, INTEGER))
    if silver.truncated_when:
        to_cast[IS_TRUNCATE] = (_truncate_flag(plan), casts.Cast(INTEGER, INTEGER))
    typed, failed = casts.apply(
        dialect,
        f"({rows})",
        kept=[dialect.quote(name) for name in kept],
        casts=to_cast,
        fast=fast,
        inputs=plan.raw_identifiers,
    )

    def blame(conditions: Mapping[str, str]) -> list[str]:
        return [f"WHEN {condition} THEN {dialect.literal(name)}" for name, condition in conditions.items()]

    is_delete = _is_delete(plan)
    # A delete need carry nothing but its key and order.
    failed_order = {name: failure for name, failure in failed.items() if name in silver.order_by}
    placing = [*plan.key_and_scope, *silver.order_by]
    failed_others = {name: failure for name, failure in failed.items() if name not in placing}
    faults = blame({name: _is_empty(plan, name) for name in plan.key_and_scope})
    if silver.truncated_when:  # a truncate has no key, and `snapshot_guard` sees to its order
        kept.append(IS_TRUNCATE)
        faults.insert(0, f"WHEN c.{dialect.quote(IS_TRUNCATE)} = 1 THEN NULL")
    unknown_flag = []
    if plan.marker:
        unknown_flag = blame({UNKNOWN_FLAG: f"c.{dialect.quote(_DELETE_FLAG)} IS NULL AND {flag(is_delete)} = 0"})
    faults += unknown_flag
    of_list = {}
    if silver.unnest:  # what is wrong with a record comes before what is wrong with its elements
        of_record = []
        if silver.is_child:
            of_record = blame({name: _is_empty(plan, name) for name in silver.replace_by}) + unknown_flag
            if silver.on_bad_value == "reject":
                of_record += blame(failed_order)
        no_element = _has_no_element(plan, is_delete=is_delete)
        not_a_list = blame({NOT_A_LIST: f"c.{dialect.quote(names.INDEX)} = 0"})
        faults = [*of_record, f"WHEN {no_element} THEN NULL", *not_a_list, *faults]
        if silver.is_child:
            of_list[absence.LACKS_LIST] = (
                f"CASE WHEN {is_delete} THEN '{absence.SUPPLIED}' ELSE {absence.lacks_list(plan)} END"
            )
        of_list[IS_TRUNCATE] = flag(no_element)
        is_delete += f" OR {no_element}"
    if silver.on_bad_value == "reject":
        faults += [*blame(failed_order), f"WHEN {is_delete} THEN NULL", *blame(failed_others)]
        nulled = "0"
    else:
        nulled = f"{_how_many(failed_order)} + CASE WHEN {is_delete} THEN 0 ELSE {_how_many(failed_others)} END"

    columns = {name: f"c.{dialect.quote(name)}" for name in [*plan.schema, *kept]}
    columns[FAULT] = f"CASE {' '.join(faults)} END"
    columns[IS_DELETE] = flag(is_delete)
    columns |= of_list
    columns[NULLED] = nulled
    for position, name in enumerate(fast):
        columns[irregular_flag(position)] = flag(failed[name])
    return TypedRows(f"SELECT {select_list(dialect, columns)} FROM {typed} c", list(columns))


def _how_many(conditions: Mapping[str, str]) -> str:
    """Return SQL for the number of conditions that hold."""
    return " + ".join(map(flag, conditions.values())) or "0"


def _delete_flag(plan: Plan) -> str:
    """Return SQL for _DELETE_FLAG. Where the marker is a column of Silver too, that column's spellings count."""
    silver = plan.silver
    assert silver.deleted_when
    null_values = list(silver.null_values)
    formats: list[str] = []
    for name, column in silver.columns.items():
        if plan.marker in plan.sources[name]:
            null_values += column.null_values or ()
            formats += column.format
    text = plan.dialect.trim(plan.marker_text(), casts.WHITE_SPACE)
    return delete_flag(plan.dialect, text, silver.deleted_when, null_values=null_values, formats=formats)


def _truncate_flag(plan: Plan) -> str:
    """Return SQL for IS_TRUNCATE."""
    assert plan.silver.truncated_when
    if not plan.truncate_marker:  # Bronze has had no delivery yet
        return "0"
    text = plan.dialect.trim(plan.field_text(plan.truncate_marker), casts.WHITE_SPACE)
    return flag(is_any_of(plan.dialect, text, plan.silver.truncated_when.values))


def _is_delete(plan: Plan) -> str:
    dialect = plan.dialect
    deletes = []
    if names.DELETED in plan.fields:
        deletes.append(f"{dialect.quote(names.DELETED)} = {dialect.literal(True)}")
    if plan.marker:
        deletes.append(f"c.{dialect.quote(_DELETE_FLAG)} = 1")
    if plan.silver.truncated_when:
        deletes.append(f"c.{dialect.quote(IS_TRUNCATE)} = 1")
    return " OR ".join(deletes) or "1 = 0"


def _has_no_element(plan: Plan, *, is_delete: str) -> str:
    """Return the condition that a row only stands for its record, under `unnest`."""
    is_empty = f"COALESCE(c.{plan.dialect.quote(names.INDEX)}, -1) < 0"
    if plan.silver.is_child:  # a deleted parent has no child, whatever its record lists
        return f"({is_empty} OR {is_delete})"
    return f"({is_empty} AND {flag(is_delete)} = 0)"  # a delete that names no element is rejected for its key


def _is_empty(plan: Plan, name: str) -> str:
    """Return the condition that a column of the key has no value."""
    column = f"c.{plan.dialect.quote(name)}"
    if plan.casts[name].empty_is_null:
        return f"({column} IS NULL OR {column} = '')"
    return f"{column} IS NULL"
