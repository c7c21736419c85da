"""What a purge must leave in Bronze. After one by hand it may lack keys that Silver has, so comparing asks Silver."""

from collections.abc import Sequence

from incremental_assets.core import names
from incremental_assets.core.keys import TableKey
from incremental_assets.declaration import Silver
from incremental_assets.sources.database.extract import Extract
from incremental_assets.sources.database.versions import select_kept
from incremental_assets.sql.dialect import Dialect, Fields, Table
from incremental_assets.sql.expressions import any_null, same_key, select_list
from incremental_assets.state.run import Run


def needed_rows(d: Dialect, table: Table, fields: Fields, key: Sequence[str]) -> str:
    """A relation of the rows that the source is compared with: each key's newest, and all that have no key."""
    columns = [names.find(name, fields) or "" for name in key]
    if not all(columns):  # `key` was edited, and no load has brought its column yet
        return str(table)
    rank = f"RANK() OVER (PARTITION BY {d.listed(columns)} ORDER BY {d.quote(names.INGESTED)} DESC)"
    ranked = f"SELECT b.*, {rank} AS {d.quote('audit__rank')} FROM {table} b"
    return f"(SELECT * FROM ({ranked}) n WHERE {d.quote('audit__rank')} = 1 OR {any_null(d, columns)})"


def forgotten_keys(run: Run, extract: Extract, bronze: Fields) -> tuple[list[str], list[str]]:
    """SELECTs of the keys that a Silver has and Bronze has lost, and warnings where they cannot be told."""
    db, d, selects, warnings = run.db, run.db.dialect, list[str](), list[str]()
    if not _was_purged(run):
        return selects, warnings
    kept = select_kept(d, run.table, bronze, {name: extract.schema[name] for name in extract.key})
    for name, silver in run.session.declaration.readers(run.key.name).items():
        table = run.session.table(key := TableKey("silver", name))
        if not (fields := db.find(table)):
            continue
        if columns := _key_in(silver, fields, extract):
            selects.append(
                f"SELECT t.* FROM (SELECT {select_list(d, columns)} FROM {table}) t "
                f"WHERE NOT EXISTS (SELECT 1 FROM ({kept}) b WHERE {same_key(d, extract.key, 'b', 't')})"
            )
            continue
        loaded = d.quote(names.UPDATED)
        if rows := db.count(f"{table} t WHERE NOT EXISTS (SELECT 1 FROM {run.table} b WHERE b.{loaded} = t.{loaded})"):
            warnings.append(
                f"Bronze no longer holds what {rows} rows of {key} were built from, and their keys cannot be traced "
                "back to the source, so a delete there goes unseen. Run `reconcile` with `repair`, and then rebuild "
                f"{key} with `confirm: true`."
            )
    return selects, warnings


def _was_purged(run: Run) -> bool:
    store, loaded = run.store, run.db.dialect.quote("loaded_rows")
    (ever,) = run.db.row(f"SELECT SUM({loaded}) FROM {store.runs} WHERE {store.rows_of(run.table)}")
    return run.db.count(run.table) < max(ever or 0, run.state.row_count)


def _key_in(silver: Silver, fields: Fields, extract: Extract) -> dict[str, str] | None:
    """Bronze's key as SQL on a Silver table, if that keeps it with the same values."""
    if silver.sql:
        return None
    d, found = extract.db.dialect, {}
    for name in silver.key:
        column, stored = silver.columns.get(name), names.find(name, fields)
        first, *others = (column and column.source_column) or (name,)
        source = names.find(first, extract.schema)
        if others or not stored or source is None or source not in extract.key:
            continue
        field, type = fields[stored], extract.schema[source]
        if field.type.exact and type.exact:
            found[source] = d.convert(field.sql, field.type, type)
        elif field.type == d.stored(type) and not (silver.trim and type.kind == "text"):
            found[source] = field.sql
    return {name: found[name] for name in extract.key} if len(found) == len(extract.key) else None
