"""What a purge must leave in Bronze. After one by hand it may lack keys that Silver has, so comparing asks Silver."""

from collections.abc import Sequence
from typing import NamedTuple

from incremental_assets.bronze.table import BronzeTable
from incremental_assets.core import names
from incremental_assets.core.keys import TableKey
from incremental_assets.core.wording import count
from incremental_assets.declaration import Silver
from incremental_assets.sources.base import ReadContext
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.versions import Versions
from incremental_assets.sql.dialect import Dialect, Fields, Table
from incremental_assets.sql.expressions import any_null, same_key, select_list


def needed_rows(dialect: Dialect, table: Table, fields: Fields, *, key: Sequence[str]) -> str:
    """Return a relation of the rows that the source is compared with: each key's newest, and all that have no key."""
    columns = [names.find(name, fields) or "" for name in key]
    if not all(columns):  # `key` was edited, and no load has brought its column yet
        return str(table)
    rank = dialect.quote("audit__rank")
    by_age = f"RANK() OVER (PARTITION BY {dialect.listed(columns)} ORDER BY {dialect.quote(names.INGESTED)} DESC)"
    ranked = f"SELECT b.*, {by_age} AS {rank} FROM {table} b"
    return f"(SELECT * FROM ({ranked}) n WHERE {rank} = 1 OR {any_null(dialect, columns)})"


class Forgotten(NamedTuple):
    """What the Silver tables have of the rows that Bronze has lost."""

    selects: Sequence[str] = ()  # of their keys
    untraceable: Sequence[str] = ()  # a message for each Silver that no delete of such a row could reach


def forgotten_keys(context: ReadContext, extract: Extract, versions: Versions) -> Forgotten:
    """Find the keys that a Silver has and Bronze has lost."""
    bronze = versions.table
    if not _was_purged(context, bronze):
        return Forgotten()
    db = context.db
    dialect = db.dialect
    loaded = dialect.quote(names.UPDATED)
    selects = []
    untraceable = []
    for name, silver in context.session.declaration.readers(bronze.key.name).items():
        key = TableKey("silver", name)
        table = context.session.table(key)
        fields = db.find(table) or {}
        if names.UPDATED not in fields or len(silver.sources) > 1:  # not merged yet, or it has others' keys
            continue
        merged = f"{table} t WHERE t.{loaded} IS NOT NULL"  # an adopted row never was in Bronze
        columns = _key_in_silver(silver, fields, extract)
        if columns:
            same = same_key(dialect, extract.key, left="b", right="t")
            in_bronze = f"SELECT 1 FROM ({versions.stored_keys()}) b WHERE {same}"
            in_silver = f"SELECT {select_list(dialect, columns)} FROM {merged}"
            selects.append(f"SELECT t.* FROM ({in_silver}) t WHERE NOT EXISTS ({in_bronze})")
            continue
        rows = db.count(f"{merged} AND NOT EXISTS (SELECT 1 FROM {bronze.name} b WHERE b.{loaded} = t.{loaded})")
        if rows:
            untraceable.append(
                f"Bronze no longer holds what {count(rows, 'row')} of {key} came from, so a delete of one of them in "
                f"the source cannot reach it. Rebuild {key}, together with its Bronze."
            )
    return Forgotten(selects, untraceable)


def _was_purged(context: ReadContext, bronze: BronzeTable) -> bool:
    db = context.db
    store = context.session.store
    loaded = db.dialect.quote("loaded_rows")
    (ever_loaded,) = db.row(f"SELECT SUM({loaded}) FROM {store.runs} WHERE {store.rows_of(bronze.name)}")
    return db.count(bronze.name) < max(ever_loaded or 0, bronze.state.row_count)


def _key_in_silver(silver: Silver, fields: Fields, extract: Extract) -> dict[str, str] | None:
    """Return Bronze's key as SQL on a Silver table, if that keeps it with the same values."""
    if silver.sql:
        return None
    dialect = extract.db.dialect
    found = {}
    for name in silver.key:
        column = silver.columns.get(name)
        source_names = column.source_column if column and column.source_column else (name,)
        source = names.find(source_names[0], extract.schema)
        stored = names.find(name, fields)
        if len(source_names) > 1 or not stored or source is None or source not in extract.key:
            continue
        field = fields[stored]
        in_bronze = extract.schema[source]
        if field.type.exact and in_bronze.exact:
            found[source] = dialect.convert(field.sql, field.type, in_bronze)
        elif field.type == dialect.stored(in_bronze) and not (silver.trim and in_bronze.kind == "text"):
            found[source] = field.sql
    if len(found) != len(extract.key):
        return None
    return {name: found[name] for name in extract.key}
