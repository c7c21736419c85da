"""Each source of a Silver as a relation: its Bronze, or the user's `sql` on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError, MissingObject
from incremental_assets.core.types import TEXT, TIMESTAMP
from incremental_assets.declaration import Silver
from incremental_assets.engines import Warehouse
from incremental_assets.silver.columns import BRONZE, POSITION, TIMESTAMPS
from incremental_assets.silver.needs import reads_decimal_comma
from incremental_assets.silver.plan import Feed, Input, Plan
from incremental_assets.sql.dialect import Field, Fields, Table
from incremental_assets.sql.expressions import select_as
from incremental_assets.state.store import Store

AUDIT_INPUTS = (*TIMESTAMPS, *POSITION, names.DELETED, names.NUMBERS, BRONZE)  # the audit columns that a merge reads


def find(
    db: Warehouse, silver: Silver, bronzes: Sequence[Input], tables: Mapping[str, Table], need_all: bool
) -> tuple[list[Feed], list[str]]:
    """The feeds that can be read, and warnings. `tables` are the pipeline's Bronze tables, by name.

    One that cannot be read is left out, unless this run will `need_all`, or Silver takes its columns from them.
    """
    feeds, warnings = list[Feed](), list[str]()
    for bronze in bronzes:
        try:
            relation, found = _bronze(db, bronze)
        except (DeclarationError, MissingObject) as error:
            if len(bronzes) == 1 or need_all or not silver.columns:
                raise
            warnings.append(f"The rows of {bronze.source.key} are held up: {error}")
            continue
        if found:
            feeds.append(Feed(bronze, found, relation, found))
    # Before its first delivery a table has no columns to learn from, or for `sql` to select.
    delivered = [feed for feed in feeds if is_delivered(feed)]
    if silver.sql and len(delivered) < len(bronzes):
        if delivered:
            waiting = ", ".join(f"bronze/{name}" for name in silver.sources if name not in [f.name for f in delivered])
            warnings.append(f"Nothing is merged until {waiting} has had a delivery, since `sql` reads it.")
        return [], warnings
    feeds = delivered or (feeds if silver.columns else [])
    if silver.sql:
        warnings += _check_tables(db, silver.sql, silver.sources, tables)
        feeds = [
            _query(db, silver, silver.sql, feed, [other for other in feeds if other is not feed]) for feed in feeds
        ]
    return [replace(feed, fields=_usable(silver, feed.fields)) for feed in feeds], warnings


def is_delivered(feed: Feed) -> bool:
    """Whether its Bronze has any column but ours."""
    return not all(name.startswith(names.AUDIT) for name in feed.bronze_fields)


def _bronze(db: Warehouse, bronze: Input) -> tuple[str, dict[str, Field]]:
    """Bronze as a relation, with a dry run's rows, and its columns."""
    found, preview = bronze.source.columns(db, bronze.table), bronze.preview
    if not preview:
        return str(bronze.table), found or {}
    selects = [select_as(db.dialect, bronze.table, found, preview.schema)] if found else []
    return f"({' UNION ALL '.join([*selects, f'SELECT * FROM {preview.table}'])})", db.describe(preview.table)


def _usable(silver: Silver, fields: Fields) -> dict[str, Field]:
    """The delivered columns, and the audit columns that a merge reads."""
    usable = {name: field for name, field in fields.items() if name in AUDIT_INPUTS or not name.startswith(names.AUDIT)}
    # In someone else's table, a column that serves as an audit timestamp can be declared under its own name too.
    wanted = {names.fold(n) for name, column in silver.columns.items() for n in column.source_column or (name,)}
    theirs = {names.fold(fields[name].sql.strip('"')): fields[name] for name in TIMESTAMPS}
    return usable | {name: field for name, field in theirs.items() if name in wanted and name not in AUDIT_INPUTS}


def _check_tables(db: Warehouse, sql: str, sources: Sequence[str], tables: Mapping[str, Table]) -> list[str]:
    """Refuse a SELECT that leaves out a source, and warn of one that reads another Bronze too."""
    from incremental_assets.declaration import queries

    read = queries.tables_read(sql, db.name, {name: table.parts for name, table in tables.items()})
    if (read or len(sources) > 1) and set(sources) - set(read):
        found = " and ".join(f"bronze/{name}" for name in read) or "no Bronze table by its name"
        raise DeclarationError(f"`sql` reads {found}, but `source` is {' and '.join(sources)}. Make them agree.")
    return [
        f"`sql` also reads bronze/{name}, whose loads start no merge, so its rows and changes may be missing here. For "
        "a UNION ALL, list it in `source`. For a join, give it a Silver of its own, and join the two downstream."
        for name in read
        if name not in sources
    ]


def _query(db: Warehouse, silver: Silver, sql: str, feed: Feed, others: Sequence[Feed]) -> Feed:
    """The user's SELECT of one feed's rows, as it would be if the `others` had none."""
    from incremental_assets.declaration import queries

    table, source, found = feed.bronze.table, feed.bronze.source, feed.bronze_fields

    def relation(text: str) -> str:
        if feed.bronze.preview:
            text = queries.replace_table(text, db.name, table.parts, f"SELECT * FROM {feed.relation} p")
        for other in others:
            empty = f"SELECT * FROM {other.relation} p WHERE 1 = 0"
            text = queries.replace_table(text, db.name, other.bronze.table.parts, empty)
        return f"({text}\n)"  # the line break ends any comment

    fields = db.describe(relation(sql))
    if source.traits.commits_in_order and queries.computes(sql, db.name, names.UPDATED):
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
    return replace(feed, relation=relation(sql), fields=source.with_timestamps(fields, "The result of `sql`"))


def withdrawn(store: Store, plan: Plan) -> str | None:
    """A relation of the loads that have been read again, if there are any."""
    bronzes = [feed.bronze for feed in plan.feeds]
    if not (loads := [load for b in bronzes for load in b.source.withdrawn(store, b.table, b.preview)]):
        return None
    if names.SOURCE_FILE not in plan.fields:
        raise DeclarationError(
            f"A file has been read again, and its old rows are known by {names.SOURCE_FILE}. Select it in `sql`."
        )
    return store.db.stage_rows("withdrawn", {names.SOURCE_FILE: TEXT, names.UPDATED: TIMESTAMP}, loads)
