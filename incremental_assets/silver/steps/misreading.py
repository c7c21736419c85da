"""Stopping a merge whose rows each look good, but together show that the declaration may read them wrongly.

Only an edit of the declaration can settle these, so `confirm` does not pass them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.engines import Warehouse
from incremental_assets.silver import absence
from incremental_assets.silver.columns import RANK, SNAPSHOT
from incremental_assets.silver.plan import Plan
from incremental_assets.sql import casts
from incremental_assets.sql.dialect import Dialect, Table
from incremental_assets.sql.expressions import same_key

_DECIMAL_COMMA = " has a decimal comma"  # after a column's name, among the irregular spellings that a table remembers


# A key that was guessed


def check_guessed_key(db: Warehouse, plan: Plan, staged: Table) -> None:
    """Raise if one delivery has differing rows of a key, with nothing to order them: they may be different things."""
    # In a log of changes a key is meant to repeat, in the order of the rows.
    if not plan.silver.guessed or plan.silver.deleted_when:
        return
    dialect = plan.dialect
    quote = dialect.quote
    if plan.from_snapshots:
        tied = [*plan.key, SNAPSHOT]
    else:
        tied = [*plan.key, *plan.order, *(name for name in plan.position if name == names.SOURCE_FILE)]
    takes_part = f"m.{quote(RANK)} IS NOT NULL"
    if plan.silver.when_absent == "keep" and absence.open_columns(plan):  # a patch is meant to follow another record
        takes_part += f" AND NOT ({absence.keeps_any(plan, 'm')})"
    group = dialect.listed(tied, "m")
    # Hashing is the larger cost, so it is kept to the keys that repeat.
    repeated = (
        f"SELECT DISTINCT {dialect.listed(plan.key, 'm')} FROM {staged} m WHERE {takes_part} "
        f"GROUP BY {group} HAVING COUNT(*) > 1"
    )
    origin = [name for name in plan.position if name in (names.SOURCE_FILE, names.ROW_NUMBER)]
    row_hash = plan.version_hash("m")
    items = [
        "COUNT(*) OVER ()",
        *(f"{aggregate}(m.{quote(name)})" for name in origin for aggregate in ("MIN", "MAX")),
    ]
    differing = (
        f"SELECT {', '.join(items)} FROM {staged} m "
        f"JOIN ({repeated}) k ON {same_key(dialect, plan.key, left='k', right='m')} WHERE {takes_part} "
        f"GROUP BY {group} HAVING MIN({row_hash}) <> MAX({row_hash}) ORDER BY {len(items)}"
    )
    found = db.rows(dialect.limit(differing, 1))
    if not found:
        return
    keys, *bounds = found[0]
    where = ""
    if len(origin) == 2 and all(bounds):
        first_file, last_file, first_row, last_row = bounds
        where = f", as in {first_file} and {last_file}"
        if first_file == last_file:
            where = f", as in rows {first_row} and {last_row} of {first_file}"
    raise DeclarationError(
        f"The key ({', '.join(plan.key)}) was guessed, and for {keys} of its values one delivery has rows that differ"
        f"{where}. Nothing was written to {plan.table.label}. If they are different things, add the column that tells "
        "them apart to `key`. If they are versions of one, set `order_by`, or remove `guessed` to let the last win."
    )


# A point that may mark thousands


def check_separators(db: Warehouse, plan: Plan, rows: str, *, irregular: Sequence[str]) -> list[str]:
    """Raise if a column has both a decimal comma and a point that could then mark thousands, in any deliveries.

    `rows` is a SELECT of those that the merge reads. Returns `irregular` with a note of each column that has shown a
    decimal comma, so that all of Bronze is searched only once. A column of plain numbers costs nothing.
    """
    undecided = [
        name
        for name, cast in plan.casts.items()
        if name in irregular and cast.target.is_number and cast.source.kind == "text" and not cast.decimal_separator
    ]
    known = [name for name in undecided if name + _DECIMAL_COMMA in irregular]
    unknown = [name for name in undecided if name not in known]
    shown = _columns_with(db, plan, rows, columns=unknown, spelling=casts.has_decimal_comma)
    mixed = _columns_with(db, plan, rows, columns=[*known, *shown], spelling=casts.has_doubtful_point)
    if shown and not mixed:
        bronze = plan.select_all_inputs("", {})
        mixed = _columns_with(db, plan, bronze, columns=shown, spelling=casts.has_doubtful_point)
    if mixed:
        raise DeclarationError(
            f"Some numbers in {' and '.join(mixed)} have a decimal comma, and others a point before three digits, "
            f"which could mark thousands or decimals. Nothing was written to {plan.table.label}. Set "
            '`decimal_separator` to "," or ".".'
        )
    return [*irregular, *(name + _DECIMAL_COMMA for name in shown)]


def _columns_with(
    db: Warehouse, plan: Plan, rows: str, *, columns: Sequence[str], spelling: Callable[[Dialect, str], str]
) -> list[str]:
    """Return the `columns` in which any of a SELECT's rows has a spelling."""
    if not columns:
        return []
    found = [f"MAX({spelling(plan.dialect, plan.value(name))})" for name in columns]
    flags = db.row(f"SELECT {', '.join(found)} FROM ({rows}) r")
    return [name for name, is_found in zip(columns, flags, strict=True) if is_found]
