"""Making a merge's plan: matching the declared columns with those of Bronze, or of the user's `sql`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import TEXT, TIMESTAMP, Type
from incremental_assets.declaration import Column, Silver
from incremental_assets.declaration.clocks import clock_fault
from incremental_assets.declaration.silver import IDEMPOTENCY_KEY
from incremental_assets.engines import Warehouse
from incremental_assets.silver import alignment, feeds
from incremental_assets.silver.columns import ORIGIN, TIMESTAMPS
from incremental_assets.silver.needs import reads_decimal_comma
from incremental_assets.silver.plan import Feed, Input, Plan
from incremental_assets.sql.casts import Cast
from incremental_assets.sql.dialect import Table


def resolve(db: Warehouse, silver: Silver, table: Table, bronzes: list[Input], found: list[Feed]) -> Plan:
    """The plan of a merge from the feeds that were `found`."""
    if len(bronzes) > 1:
        deciding = dict.fromkeys((*silver.key, *silver.order_by), Column.model_construct(type=TEXT))
        for feed in found:  # a column that one of them lacks must not pass for NULL
            _locate_columns(silver, silver.columns or deciding, feed, _where(silver, [feed]))
        found = alignment.align(db.dialect, found, reads_decimal_comma(silver))
    feed, where = found[0], _where(silver, found)
    fields, delivered = feed.fields, _delivered(feed)
    columns = silver.columns or {name: Column.model_construct(type=fields[name].type) for name in delivered}
    for name in (*silver.key, *silver.order_by, *silver.ignore_changes, silver.clock):
        if name not in (*columns, None, names.INGESTED):
            raise DeclarationError(
                f"There is no column {name} in {where}, which has {', '.join(delivered)}. Use one of those."
            )
    if silver.changes and IDEMPOTENCY_KEY in columns:
        raise DeclarationError(
            f"The change feed has its own {IDEMPOTENCY_KEY}. Declare `columns`, and rename the source's."
        )
    sources, marker = _locate_columns(silver, columns, feed, where)
    trim = any(bronze.source.traits.parsed_text for bronze in bronzes) if silver.trim is None else silver.trim
    types = {name: TIMESTAMP if name in TIMESTAMPS else field.type for name, field in fields.items()}
    typed = {name: _cast(silver, name, c, {types[s] for s in sources[name]}, trim) for name, c in columns.items()}
    warnings = tuple(
        f"No delivery has had the key column {name}, so every row has its `default`. Check its name."
        for name in silver.key
        if feeds.is_delivered(feed) and not sources[name]
    )
    plan = Plan(db.dialect, db.name, silver, table, bronzes, found, sources, typed, marker, warnings)
    clock = silver.clock or ""
    if clock in plan.schema and (fault := clock_fault(clock, plan.schema[clock], plan.infers_deletes)):
        raise DeclarationError(f"In {table.label}, {fault}.")
    return plan


def _where(silver: Silver, found: Sequence[Feed]) -> str:
    return "the result of `sql`" if silver.sql else " or ".join(feed.bronze.table.label for feed in found)


def _delivered(feed: Feed) -> list[str]:
    return [name for name in feed.fields if name not in feeds.AUDIT_INPUTS]


def _locate_columns(
    silver: Silver, columns: Mapping[str, Column], feed: Feed, where: str
) -> tuple[dict[str, list[str]], str | None]:
    """The fields that each column is taken from, and that of `deleted_when`."""
    delivered, origin = _delivered(feed), {name: name for name in ORIGIN if name in feed.fields}

    def locate(wanted: Sequence[str], optional: bool) -> list[str]:
        matches = list(dict.fromkeys(filter(None, (names.find(n, delivered) or origin.get(n) for n in wanted))))
        if feeds.is_delivered(feed) and not (matches or optional):
            raise DeclarationError(
                f"There is no column {' or '.join(wanted)} in {where}, which has {', '.join(delivered)}. "
                f"{'Select it, correct' if silver.sql else 'Correct'} the name, give it in `source_column`, "
                "or mark the column `optional: true`."
            )
        return matches

    sources = {name: locate(column.source_column or (name,), column.may_be_absent) for name, column in columns.items()}
    when = silver.deleted_when
    return sources, next(iter(locate([when.column], when.optional)), None) if when else None


def _cast(silver: Silver, name: str, column: Column, found: set[Type], trim: bool) -> Cast:
    """How a column is made of source columns of the types `found`."""
    source, target = next(iter(found)) if len(found) == 1 else TEXT, column.type
    if source.large:  # a LOB stays one, unless it must be parsed, matched or sorted
        whole = target.kind == "text" and name not in (*silver.key, *silver.order_by, silver.clock)
        source, target = (source, source) if whole else (TEXT, replace(target, large=False))
    return Cast(
        source=source,
        target=target,
        formats=column.format,
        null_values=silver.null_values if column.null_values is None else column.null_values,
        decimal_separator=column.decimal_separator or silver.decimal_separator,
        trim=trim,
        default=column.default,
        empty_is_null=name in silver.key and target.kind == "text",
    )
