"""A Silver declaration, resolved against the columns that its source really has."""

from __future__ import annotations

from dataclasses import dataclass, replace

from incremental_assets.bronze.table import Preview
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import TEXT, TIMESTAMP, Schema
from incremental_assets.declaration import Bronze, Column, Silver
from incremental_assets.declaration.silver import IDEMPOTENCY_KEY
from incremental_assets.engines import Dialect, Field, Table
from incremental_assets.sources import external
from incremental_assets.sql import ddl as layout
from incremental_assets.sql.casts import Cast
from incremental_assets.state.run import Run

TIMESTAMPS = (names.INGESTED, names.UPDATED)
POSITION = (names.SOURCE_FILE, names.ROW_NUMBER)


@dataclass(frozen=True)
class Plan:
    """What to read, and which columns to make of it."""

    dialect: Dialect
    silver: Silver
    bronze: Bronze
    bronze_table: Table
    bronze_fields: dict[str, Field]
    preview: Preview | None
    relation: str  # Bronze, or the user's SELECT from it
    fields: dict[str, Field]  # the relation's: delivered columns, and those audit columns that we use
    sources: dict[str, list[str]]  # for each of Silver's columns, the fields that it is taken from
    casts: dict[str, Cast]
    marker: str | None  # the field of `deleted_when`

    @property
    def schema(self) -> Schema:
        """Silver's columns, without the audit columns."""
        return {name: cast.target for name, cast in self.casts.items()}

    @property
    def key(self) -> tuple[str, ...]:
        """Silver's key."""
        return self.silver.key

    @property
    def order(self) -> Schema:
        """The columns that order a key's versions and that Silver keeps."""
        return {name: self.schema[name] for name in self.silver.order_by} | dict.fromkeys(TIMESTAMPS, TIMESTAMP)

    @property
    def position(self) -> list[str]:
        """The columns that order the rows of one load, where the source has them."""
        return [name for name in POSITION if name in self.fields]

    @property
    def hashed(self) -> Schema:
        """The columns whose changes are updates. Sorted, so that their order in the declaration is free."""
        apart = {*self.key, *self.silver.order_by, *self.silver.ignore_changes}
        return {name: type for name, type in sorted(self.schema.items()) if name not in apart}

    @property
    def marks_deletes(self) -> bool:
        """Whether a row of the source can be a delete."""
        return bool(self.silver.deleted_when or names.DELETED in self.fields)

    @property
    def delivered(self) -> Schema:
        """The source's columns as a rejected row keeps them."""
        return {name: TIMESTAMP if name in TIMESTAMPS else field.type for name, field in self.fields.items()}

    def raw(self, name: str) -> str:
        """The work tables' name for a source column, which no column of Silver can have."""
        return name if name.startswith(names.AUDIT) else f"audit__raw_{list(self.fields).index(name)}"

    def value(self, name: str) -> str:
        """SQL for the delivered value of one of Silver's columns, in a work table."""
        d, type = self.dialect, self.casts[name].source
        values = [d.convert(d.quote(self.raw(source)), self.fields[source].type, type) for source in self.sources[name]]
        return f"COALESCE({', '.join(values)})" if len(values) > 1 else values[0] if values else d.cast("NULL", type)

    def row_hash(self, alias: str = "") -> str:
        """SQL for the hash of a row of typed columns."""
        d = self.dialect
        return d.digest([d.to_text(d.listed([name], alias), type) for name, type in self.hashed.items()])


def resolve(run: Run, silver: Silver) -> Plan | None:
    """The plan of a run. None while Bronze has had no delivery from which to learn the columns."""
    db, d, session = run.db, run.db.dialect, run.session
    bronze, table = session.declaration.bronze[silver.source], session.table(f"bronze/{silver.source}")
    relation, preview = str(table), session.previews.get(table)
    found = external.describe(db, table, bronze.external) if bronze.external else db.find(table)
    if preview:
        selects = [layout.viewed(d, table, found, preview.schema)] if found else []
        relation = f"({' UNION ALL '.join([*selects, f'SELECT * FROM {preview.table}'])})"
        found = db.describe(preview.table)
    empty = all(name.startswith(names.AUDIT) for name in found or ())
    if not found or (empty and (silver.sql or not silver.columns)):
        return None

    fields, where = found, table.label
    if silver.sql:
        _check_source(run, silver.sql, silver.source)
        relation, fields = _query(run, silver.sql, bronze, table, found, relation if preview else None)
        where = "the result of `sql`"
    used = (*TIMESTAMPS, *POSITION, names.DELETED)
    fields = {name: field for name, field in fields.items() if name in used or not name.startswith(names.AUDIT)}
    if bronze.external and silver.columns:  # a column that serves as an audit timestamp can be declared too
        wanted = {names.fold(n) for name, column in silver.columns.items() for n in column.source_column or (name,)}
        theirs = {names.fold(fields[name].sql.strip('"')): fields[name] for name in TIMESTAMPS}
        fields |= {name: field for name, field in theirs.items() if name in wanted and name not in used}
    delivered = [name for name in fields if name not in used]

    def locate(spellings: tuple[str, ...], optional: bool) -> list[str]:
        matches = list(dict.fromkeys(filter(None, (names.find(name, delivered) for name in spellings))))
        if not (matches or optional or empty):
            raise DeclarationError(
                f"There is no column {' or '.join(spellings)} in {where}, which has {', '.join(delivered)}. "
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
    trim = silver.trim if silver.trim is not None else bronze.files is not None
    casts = {}
    for name, column in columns.items():
        types = {fields[source].type for source in sources[name]}
        source, target = types.pop() if len(types) == 1 else TEXT, column.type
        if source.large:  # a LOB stays one, unless it must be parsed, matched or sorted
            whole = target.kind == "text" and name not in (*silver.key, *silver.order_by)
            source, target = (source, source) if whole else (TEXT, replace(target, large=False))
        casts[name] = Cast(
            source=source,
            target=target,
            formats=column.format,
            null_values=silver.null_values if column.null_values is None else column.null_values,
            decimal_separator=column.decimal_separator or silver.decimal_separator,
            trim=trim,
        )
    when = silver.deleted_when
    marker = next(iter(locate((when.column,), when.optional)), None) if when else None
    return Plan(d, silver, bronze, table, found, preview, relation, fields, sources, casts, marker)


def _check_source(run: Run, sql: str, source: str) -> None:
    """Refuse a SELECT from another Bronze, whose rows would be looked for by the wrong watermark."""
    from incremental_assets.declaration import queries

    tables = {name: run.session.table(f"bronze/{name}").parts for name in run.session.declaration.bronze}
    if (read := queries.tables_read(sql, run.db.name, tables)) and source not in read:
        raise DeclarationError(f"`sql` reads bronze/{read[0]}, but `source` is {source}. Make them agree.")


def _query(
    run: Run, sql: str, bronze: Bronze, table: Table, found: dict[str, Field], preview: str | None
) -> tuple[str, dict[str, Field]]:
    """The user's SELECT as a relation, and its columns."""
    from incremental_assets.declaration import queries

    db = run.db

    def relation(text: str) -> str:
        if preview:
            text = queries.replace_table(text, db.name, table.parts, f"SELECT * FROM {preview} p")
        return f"({text}\n)"  # the line break ends any comment

    fields = db.describe(relation(sql))
    if not bronze.external and queries.computes(sql, db.name, names.UPDATED):
        raise DeclarationError(
            f"`sql` computes {names.UPDATED}, by which new rows are found, so some would be missed. Select it as "
            "it is, and order the versions with `order_by`."
        )
    # Without its position, the later of two rows in one file would not win.
    if lacking := [name for name in (*POSITION, names.DELETED) if name in found and name not in fields]:
        sql = queries.also_select(sql, db.name, table.parts, ", ".join(found[name].sql for name in lacking))
        fields = db.describe(relation(sql))
    for name, needed in ((names.SOURCE_FILE, bronze.snapshot), (names.DELETED, names.DELETED in found)):
        if needed and name not in fields:
            raise DeclarationError(f"Deletes are inferred by {name}, which `sql` does not return. Select it.")
    return relation(sql), external.with_timestamps(fields, bronze.external, "The result of `sql`")


def loads(plan: Plan, engine: str) -> tuple[str, tuple[str, ...]]:
    """A SELECT of those timestamps of Bronze's rows that reach Silver as they are, and their names."""
    times: tuple[str, ...] = TIMESTAMPS
    if plan.silver.sql:
        from incremental_assets.declaration import queries

        times = (names.UPDATED,) if queries.computes(plan.silver.sql, engine, names.INGESTED) else times
    columns = {name: external.in_utc(plan.dialect, plan.bronze_fields[name], "b") for name in times}
    return f"SELECT {layout.select_list(plan.dialect, columns)} FROM {plan.bronze_table} b", times


def lineage(plan: Plan, engine: str) -> dict[str, list[str]]:
    """For each of Silver's columns, the Bronze columns that it is made of."""
    if not plan.silver.sql:
        return plan.sources
    from incremental_assets.declaration import queries

    traced = queries.column_sources(
        plan.silver.sql, engine, {name for names in plan.sources.values() for name in names}
    )
    return {
        name: sorted({c for source in sources for c in traced.get(source, ())})
        for name, sources in plan.sources.items()
    }
