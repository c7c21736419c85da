"""Bronze's rows once some columns have types that do not hold all the values of their present ones.

Each stored value is cast strictly, so an old version keeps its meaning wherever it can. Where a cast fails, or parses
a text, the column as it was stays too, as `audit__former_<name>`. So no value is lost.
"""

from collections.abc import Collection
from dataclasses import dataclass

from incremental_assets.core import names
from incremental_assets.core.types import TEXT, Schema, Type
from incremental_assets.engines import Warehouse
from incremental_assets.sql import casts, ddl
from incremental_assets.sql.dialect import Dialect, Field, Fields, Table
from incremental_assets.sql.expressions import flag, select_as, select_list


@dataclass(frozen=True)
class Retyped:
    """All of a Bronze table's rows, in a work table."""

    table: Table
    fields: Fields
    schema: Schema  # of the columns that have another type, and of their former selves that are kept
    failed: Collection[str]  # the columns in which some value has become NULL

    def select(self, dialect: Dialect, schema: Schema) -> str:
        """Return a SELECT of the rows with the columns of `schema`."""
        return select_as(dialect, self.table, self.fields, schema=schema)


def retype(db: Warehouse, table: Table, fields: Fields, *, new_types: Schema) -> Retyped:
    """Copy a table into a work table, in which some columns have `new_types`."""
    dialect = db.dialect
    free_names = names.distinct([*fields, *map(ddl.former, new_types)])[len(fields) :]
    former = dict(zip(new_types, free_names, strict=True))
    renamed = {former.get(name, name): field.sql for name, field in fields.items()}
    to_cast = {
        name: _cast(dialect, dialect.quote(former[name]), old=fields[name], new=new_type)
        for name, new_type in new_types.items()
    }
    kept = [dialect.quote(name) for name in renamed]
    relation, _ = casts.apply(
        dialect, f"(SELECT {select_list(dialect, renamed)} FROM {table})", kept=kept, casts=to_cast, inputs=kept
    )
    work = db.work("retyped", f"SELECT {dialect.listed([*renamed, *new_types])} FROM {relation} c")

    is_lost = [f"{dialect.quote(name)} IS NULL AND {dialect.quote(former[name])} IS NOT NULL" for name in new_types]
    any_lost = db.row(f"SELECT {', '.join(f'MAX({flag(condition)})' for condition in is_lost)} FROM {work}")
    failed = [name for name, lost in zip(new_types, any_lost, strict=True) if lost]
    schema = dict(new_types)
    for name in new_types:
        if name in failed or fields[name].type.kind == "text":
            schema[former[name]] = fields[name].type
    return Retyped(table=work, fields=db.describe(work), schema=schema, failed=failed)


def _cast(dialect: Dialect, value: str, *, old: Field, new: Type) -> tuple[str, casts.Cast]:
    """Return a stored value and its cast, as `casts.apply` takes them."""
    if new.kind == "other":  # only the engine itself could read one, and would fail the statement where it cannot
        return dialect.cast("NULL", new), casts.Cast(new, new)
    if old.type.large:  # a LOB cannot be matched with a pattern
        return dialect.cast(f"SUBSTR({value}, 1, {casts.LONGEST_SPELLING})", TEXT), casts.Cast(TEXT, new)
    return value, casts.Cast(old.type, new)
