"""Pieces of queries that many statements share."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime

from incremental_assets.core.types import DATE, TIMESTAMP, Schema, Type
from incremental_assets.sql.ddl import can_widen
from incremental_assets.sql.dialect import Dialect, Field, Fields, Table


def select_as(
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


def any_null(d: Dialect, columns: Iterable[str]) -> str:
    """The condition that any of some columns is NULL."""
    return " OR ".join(f"{d.quote(name)} IS NULL" for name in columns)


def in_utc(d: Dialect, field: Field, alias: str) -> str:
    """Anyone's date or timestamp column as a timestamp in UTC, to the microsecond."""
    value = d.value(field, alias)
    return d.cast(d.to_utc(value) if field.type.kind == "timestamptz" else value, TIMESTAMP)


def is_any_of(d: Dialect, text: str, values: Sequence[str]) -> str:
    """The condition that a flag is one of `values`, in any case. A whole number may be written as 1.0 too."""
    condition = f"LOWER({text}) IN ({', '.join(d.literal(value.lower()) for value in values)})"
    if pointed := [f"{value}{point}" for value in values if value.removeprefix("-").isdigit() for point in ".,"]:
        condition += f" OR RTRIM({text}, '0') IN ({', '.join(map(d.literal, pointed))})"
    return f"({condition})"


def concatenated(texts: Sequence[str]) -> str:
    """Some texts as one. They are joined by halves, since a long chain is slow to plan and copies its start often."""
    if len(texts) <= 8:
        return " || ".join(texts)
    half = len(texts) // 2
    return f"({concatenated(texts[:half])}) || ({concatenated(texts[half:])})"
