"""Making a merge's plan: matching the declared columns with those of Bronze, or of the user's `sql`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import TEXT, Type
from incremental_assets.declaration import Column, Silver
from incremental_assets.declaration.silver import IDEMPOTENCY_KEY
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import POSITION, TIMESTAMPS
from incremental_assets.silver.needs import reads_decimal_comma
from incremental_assets.silver.plan import Input, Plan
from incremental_assets.sql.casts import Cast
from incremental_assets.sql.dialect import Field, Fields, Table
from incremental_assets.sql.expressions import select_as

_AUDIT_INPUTS = (
    *TIMESTAMPS,
    *POSITION,
    names.DELETED,
    names.NUMBERS,
)  # those of Bronze's audit columns that a merge reads


def resolve(db: Warehouse, silver: Silver, table: Table, bronze: Input, others: Mapping[str, Table]) -> Plan | None:
    """The plan of a merge. None while Bronze has had no delivery from which to learn the columns.

    `others` are the pipeline's Bronze tables, by name.
    """
    relation, found = _bronze(db, bronze)
    undelivered = all(name.startswith(names.AUDIT) for name in found)
    if not found or (undelivered and (silver.sql or not silver.columns)):
        return None
    fields, where, warnings = found, bronze.table.label, tuple[str, ...]()
    if silver.sql:
        warnings = _check_tables(db, silver.sql, silver.source, others)
        (relation, fields), where = _query(db, silver, silver.sql, bronze, found, relation), "the result of `sql`"
    fields = _usable(silver, fields)
    delivered = [name for name in fields if name not in _AUDIT_INPUTS]

    def locate(wanted: Sequence[str], optional: bool) -> list[str]:
        matches = list(dict.fromkeys(filter(None, (names.find(name, delivered) for name in wanted))))
        if not (matches or optional or undelivered):
            raise DeclarationError(
                f"There is no column {' or '.join(wanted)} in {where}, which has {', '.join(delivered)}. "
                f"{'Select it, correct' if silver.sql else 'Correct'} the name, give it in `source_column`, "
                "or mark the column `optional: true`."
            )
        return matches

    columns = silver.columns or {name: Column.model_construct(type=fields[name].type) for name in delivered}
    for name in (*silver.key, *silver.order_by, *silver.ignore_changes):
        if name not in columns:
            raise DeclarationError(
                f"There is no column {name} in {where}, which has {', '.join(delivered)}. Use one of those."
            )
    if silver.changes and IDEMPOTENCY_KEY in columns:
        raise DeclarationError(
            f"The change feed has its own {IDEMPOTENCY_KEY}. Declare `columns`, and rename the source's."
        )
    sources = {name: locate(column.source_column or (name,), column.optional) for name, column in columns.items()}
    trim = bronze.source.parses if silver.trim is None else silver.trim
    typed = {
        name: _cast(silver, name, column, {fields[source].type for source in sources[name]}, trim)
        for name, column in columns.items()
    }
    when = silver.deleted_when
    marker = next(iter(locate([when.column], when.optional)), None) if when else None
    return Plan(db.dialect, db.name, silver, table, bronze, found, relation, fields, sources, typed, marker, warnings)


def _bronze(db: Warehouse, bronze: Input) -> tuple[str, dict[str, Field]]:
    """Bronze as a relation, with a dry run's rows, and its columns."""
    found, preview = bronze.source.columns(db, bronze.table), bronze.preview
    if not preview:
        return str(bronze.table), found or {}
    selects = [select_as(db.dialect, bronze.table, found, preview.schema)] if found else []
    return f"({' UNION ALL '.join([*selects, f'SELECT * FROM {preview.table}'])})", db.describe(preview.table)


def _usable(silver: Silver, fields: Fields) -> dict[str, Field]:
    """The delivered columns, and the audit columns that a merge reads."""
    usable = {
        name: field for name, field in fields.items() if name in _AUDIT_INPUTS or not name.startswith(names.AUDIT)
    }
    # In someone else's table, a column that serves as an audit timestamp can be declared under its own name too.
    wanted = {names.fold(n) for name, column in silver.columns.items() for n in column.source_column or (name,)}
    theirs = {names.fold(fields[name].sql.strip('"')): fields[name] for name in TIMESTAMPS}
    return usable | {name: field for name, field in theirs.items() if name in wanted and name not in _AUDIT_INPUTS}


def _cast(silver: Silver, name: str, column: Column, found: set[Type], trim: bool) -> Cast:
    """How a column is made of source columns of the types `found`."""
    source, target = next(iter(found)) if len(found) == 1 else TEXT, column.type
    if source.large:  # a LOB stays one, unless it must be parsed, matched or sorted
        whole = target.kind == "text" and name not in (*silver.key, *silver.order_by)
        source, target = (source, source) if whole else (TEXT, replace(target, large=False))
    return Cast(
        source=source,
        target=target,
        formats=column.format,
        null_values=silver.null_values if column.null_values is None else column.null_values,
        decimal_separator=column.decimal_separator or silver.decimal_separator,
        trim=trim,
    )


def _check_tables(db: Warehouse, sql: str, source: str, tables: Mapping[str, Table]) -> tuple[str, ...]:
    """Refuse a SELECT from another Bronze, and warn of one that reads another too: new rows are looked for in one."""
    from incremental_assets.declaration import queries

    read = queries.tables_read(sql, db.name, {name: table.parts for name, table in tables.items()})
    if read and source not in read:
        raise DeclarationError(f"`sql` reads bronze/{read[0]}, but `source` is {source}. Make them agree.")
    return tuple(
        f"`sql` also reads bronze/{name}, but only loads of bronze/{source} start a merge, so its rows and changes may "
        "be missing here. Give it a Silver of its own, and combine the two in an asset downstream."
        for name in read
        if name != source
    )


def _query(
    db: Warehouse, silver: Silver, sql: str, bronze: Input, found: Fields, rows: str
) -> tuple[str, dict[str, Field]]:
    """The user's SELECT as a relation, and its columns. `rows` is Bronze, with the columns `found`."""
    from incremental_assets.declaration import queries

    table, source = bronze.table, bronze.source

    def relation(text: str) -> str:
        if bronze.preview:
            text = queries.replace_table(text, db.name, table.parts, f"SELECT * FROM {rows} p")
        return f"({text}\n)"  # the line break ends any comment

    fields = db.describe(relation(sql))
    if source.managed and queries.computes(sql, db.name, names.UPDATED):
        raise DeclarationError(
            f"`sql` computes {names.UPDATED}, by which new rows are found, so some would be missed. Select it as "
            "it is, and order the versions with `order_by`."
        )
    # Without its position, the later of two rows in one file would not win.
    if lacking := [name for name in (*POSITION, names.DELETED, names.NUMBERS) if name in found and name not in fields]:
        sql = queries.also_select(sql, db.name, table.parts, ", ".join(found[name].sql for name in lacking))
        fields = db.describe(relation(sql))
    for name, needed in ((names.SOURCE_FILE, source.bronze.snapshot), (names.DELETED, names.DELETED in found)):
        if needed and name not in fields:
            raise DeclarationError(f"Deletes are inferred by {name}, which `sql` does not return. Select it.")
    if names.NUMBERS in found and names.NUMBERS not in fields and reads_decimal_comma(silver):
        raise DeclarationError(f"`decimal_separator` tells numbers from text by {names.NUMBERS}. Select it in `sql`.")
    return relation(sql), source.with_timestamps(fields, "The result of `sql`")
