"""Bringing a table to the columns that a run needs, and reading it as if it had them already."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime

from incremental_assets.core import names
from incremental_assets.core.types import DATE, TIMESTAMP, Schema, Type
from incremental_assets.engines import Dialect, Engine, Field, Table

Fields = Mapping[str, Field]


def fits(d: Dialect, field: Field, type: Type) -> bool:
    """Whether an existing column can take every value of a type."""
    return field.type.holds(d.stored(type)) and not (field.whole_seconds and type.kind != "date")


def can_widen(d: Dialect, field: Field, type: Type) -> bool:
    """Whether an existing column can be given a type without losing a value."""
    return d.stored(type).holds(field.type)


def conform(db: Engine, table: Table, fields: Fields | None, schema: Schema, index: Sequence[str] = ()) -> list[str]:
    """The DDL that creates a table, or adds and widens columns, so that it can take rows of `schema`.

    A column that can be neither kept nor widened is set aside under another name, with its values.
    """
    d = db.dialect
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


def viewed(
    d: Dialect, table: Table | str, fields: Fields, schema: Schema, more: Mapping[str, str] | None = None
) -> str:
    """A SELECT of a table with the columns of `schema`. Those that it lacks, or has in another type, are NULL.

    `more` are further expressions, by name.
    """

    def column(name: str, type: Type) -> str:
        field = fields.get(name)
        if field and field.type.kind == "timestamptz" and type.kind == "timestamp":
            return d.to_utc(field.sql)
        if field and field.type.kind == type.kind and (type.kind == "timestamptz" or field.type.large > type.large):
            return d.convert(field.sql, field.type, type)  # their kind of zone, or a LOB, would not mix with ours
        if field and field.type.holds(d.stored(type)):
            return field.sql if type.kind == "date" else d.value(field)
        return d.convert(field.sql, field.type, type) if field and can_widen(d, field, type) else d.cast("NULL", type)

    columns = {name: column(name, type) for name, type in schema.items()} | dict(more or {})
    return f"SELECT {', '.join(f'{sql} AS {d.quote(name)}' for name, sql in columns.items())} FROM {table}"


def readable(d: Dialect, value: str, type: Type) -> str:
    """A value for Python, in UTC if it is zoned. Infinity becomes the first or last moment that Python has."""
    if type.kind not in ("date", "timestamp", "timestamptz"):
        return value
    value = d.to_utc(value) if type.kind == "timestamptz" else value
    kept = d.cast(value, DATE if type.kind == "date" else TIMESTAMP)  # Oracle's CASE takes one type
    first, last = map(d.literal, (date.min, date.max) if type.kind == "date" else (datetime.min, datetime.max))
    return f"CASE WHEN {value} < {first} THEN {first} WHEN {value} > {last} THEN {last} ELSE {kept} END"


def same_key(d: Dialect, key: Sequence[str], left: str, right: str) -> str:
    """The condition that joins two aliases on a key."""
    return " AND ".join(f"{left}.{name} = {right}.{name}" for name in map(d.quote, key))


def flag(condition: str) -> str:
    """A condition as 1 or 0, since Oracle has no boolean values."""
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


def select_list(d: Dialect, columns: Mapping[str, str]) -> str:
    """Expressions, by the names that they are to have."""
    return ", ".join(
        sql if sql.endswith(d.quote(name)) and " " not in sql else f"{sql} AS {d.quote(name)}"
        for name, sql in columns.items()
    )
