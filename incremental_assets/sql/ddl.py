"""Bringing a table to the columns that a run needs."""

from collections.abc import Sequence

from incremental_assets.core import names
from incremental_assets.core.types import Schema, Type
from incremental_assets.sql.dialect import Dialect, Field, Fields, Table


def fits(d: Dialect, field: Field, type: Type) -> bool:
    """Whether an existing column can take every value of a type."""
    return field.type.holds(d.stored(type)) and not (field.whole_seconds and type.kind != "date")


def can_widen(d: Dialect, field: Field, type: Type) -> bool:
    """Whether an existing column can be given a type without losing a value."""
    return d.stored(type).holds(field.type)


def conform(d: Dialect, table: Table, fields: Fields | None, schema: Schema, index: Sequence[str] = ()) -> list[str]:
    """The DDL that creates a table, or adds and widens columns, so that it can take rows of `schema`.

    A column that can be neither kept nor widened is set aside under another name, with its values.
    """
    if fields is None:
        return [*d.create_table(table, schema), *(d.create_index(table, "key", index) if index else [])]
    narrow = {name: type for name, type in schema.items() if name in fields and not fits(d, fields[name], type)}
    wider = {name: type for name, type in narrow.items() if can_widen(d, fields[name], type)}
    ddl = d.widen(table, fields, wider) if wider else []
    aside = set_aside(d, fields, schema)
    for name, new_name in aside.items():
        ddl += d.rename_column(table, name, new_name)
    added = {name: type for name, type in schema.items() if name not in fields or name in aside}
    return ddl + (d.add_columns(table, added) if added else [])


def set_aside(d: Dialect, fields: Fields, schema: Schema) -> dict[str, str]:
    """The new names of the columns that `conform` can neither keep nor widen."""
    aside = [n for n, t in schema.items() if n in fields and not (fits(d, fields[n], t) or can_widen(d, fields[n], t))]
    return dict(zip(aside, names.distinct([*fields, *map(former, aside)])[len(fields) :], strict=True))


def former(name: str) -> str:
    """The name under which a column is set aside. A second one is numbered."""
    return names.shorten(f"audit__former_{name}")
