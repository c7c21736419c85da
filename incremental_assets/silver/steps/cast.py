"""Giving the rows their types, and marking the deletes and the rows that must be rejected."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from incremental_assets.core import names
from incremental_assets.silver.columns import (
    COUNTED,
    FAULT,
    IS_DELETE,
    NULLED,
)
from incremental_assets.silver.plan import Plan
from incremental_assets.sql import casts
from incremental_assets.sql.expressions import flag, is_any_of, select_list


@dataclass(frozen=True)
class Typed:
    """A SELECT of rows with Silver's columns, the delivered ones, and the marks."""

    select: str
    columns: list[str]


def cast(plan: Plan, rows: str, carried: Sequence[str], fast: Sequence[str]) -> Typed:
    """Cast `rows`, and keep their `carried` columns.

    The `fast` columns are cast in their plain spelling only, and `irregular` marks where that was not enough.
    """
    d, q, silver = plan.dialect, plan.dialect.quote, plan.silver
    kept = [*map(plan.raw, plan.fields), *carried, COUNTED]
    wanted = {name: (plan.value(name), cast) for name, cast in plan.casts.items()}
    typed, failed = casts.apply(d, f"({rows})", [*map(q, kept)], wanted, fast, plan.inputs)
    is_delete = _is_delete(plan)
    # A delete need carry nothing but its key and order.
    ordering = {name: fault for name, fault in failed.items() if name in silver.order_by}
    others = {name: fault for name, fault in failed.items() if name not in (*plan.key, *silver.order_by)}

    def blame(faults: Mapping[str, str]) -> list[str]:
        return [f"WHEN {fault} THEN {d.literal(name)}" for name, fault in faults.items()]

    def count(faults: Mapping[str, str]) -> str:
        return " + ".join(map(flag, faults.values())) or "0"

    cases, nulled = blame({name: _no_key(plan, name) for name in plan.key}), "0"
    if silver.clock:
        cases += blame({silver.clock: _no_clock(plan, silver.clock)})
    if silver.on_bad_value == "reject":
        cases += [*blame(ordering), f"WHEN {is_delete} THEN NULL", *blame(others)]
    else:
        nulled = f"{count(ordering)} + CASE WHEN {is_delete} THEN 0 ELSE {count(others)} END"
    marks = {FAULT: f"CASE {' '.join(cases)} END", IS_DELETE: flag(is_delete), NULLED: nulled}
    marks |= {irregular(position): flag(failed[name]) for position, name in enumerate(fast)}
    columns = {name: f"c.{q(name)}" for name in [*plan.schema, *kept]} | marks
    return Typed(f"SELECT {select_list(d, columns)} FROM {typed} c", list(columns))


def irregular(position: int) -> str:
    """The name of the flag that says that a fast column's value is not plainly spelled."""
    return f"audit__irregular_{position}"


def _is_delete(plan: Plan) -> str:
    d, q, silver = plan.dialect, plan.dialect.quote, plan.silver
    deletes = [f"{q(names.DELETED)} = {d.literal(True)}"] if names.DELETED in plan.fields else []
    if silver.deleted_when and plan.marker:
        type = plan.fields[plan.marker].type
        marker = d.trim(d.to_text(q(plan.raw(plan.marker)), type), casts.WHITE_SPACE)
        deletes.append(is_any_of(d, marker, silver.deleted_when.values))
    return " OR ".join(deletes) or "1 = 0"


def _no_clock(plan: Plan, name: str) -> str:
    """The marker of a key that is gone from its source is dated by its capture time."""
    d, missing = plan.dialect, _no_key(plan, name) if name in plan.schema else f"c.{plan.dialect.quote(name)} IS NULL"
    if names.DELETED not in plan.fields or name not in plan.schema:
        return missing
    return f"{missing} AND {flag(f'{d.quote(names.DELETED)} = {d.literal(True)}')} = 0"


def _no_key(plan: Plan, name: str) -> str:
    """Empty text is no key, since Oracle could not tell it from NULL."""
    column = f"c.{plan.dialect.quote(name)}"
    return f"({column} IS NULL OR {column} = '')" if plan.schema[name].kind == "text" else f"{column} IS NULL"
