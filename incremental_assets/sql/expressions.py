"""Pieces of queries that many statements share."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime

from incremental_assets.core.types import DATE, TEXT, TIMESTAMP, Schema, Type
from incremental_assets.sql.ddl import can_widen
from incremental_assets.sql.dialect import MOMENTS, Dialect, Field, Fields, Table

_LONGEST_COMPARED = 1000  # characters of a LOB, which surely fit Oracle's 4,000 bytes


def select_as(
    dialect: Dialect, table: Table | str, fields: Fields, schema: Schema, more: Mapping[str, str] | None = None
) -> str:
    """Return a SELECT of a table with the columns of `schema`, and of `more` expressions under their names.

    A column that the table lacks, or has in a type that does not convert, is NULL.
    """
    columns = {name: _value_as(dialect, fields.get(name), wanted) for name, wanted in schema.items()}
    columns.update(more or {})
    listed = ", ".join(f"{sql} AS {dialect.quote(name)}" for name, sql in columns.items())
    return f"SELECT {listed} FROM {table}"


def _value_as(dialect: Dialect, field: Field | None, wanted: Type) -> str:
    """Return a stored column as a value of the wanted type, or a NULL of that type."""
    if field is None:
        return dialect.cast("NULL", wanted)
    if field.type.kind == "timestamptz" and wanted.kind == "timestamp":
        return dialect.to_utc(field.sql)
    is_unwanted_lob = field.type.large and not wanted.large
    if field.type.kind == wanted.kind and (wanted.kind == "timestamptz" or is_unwanted_lob):
        return dialect.convert(field.sql, field.type, wanted)  # their kind of zone, or a LOB, would not mix with ours
    if field.type.holds(dialect.stored(wanted)):
        return field.sql if wanted.kind == "date" else dialect.value(field)
    if can_widen(dialect, field, wanted):
        return dialect.convert(field.sql, field.type, wanted)
    return dialect.cast("NULL", wanted)


def readable(dialect: Dialect, value: str, column_type: Type) -> str:
    """Return a value that Python can read: in UTC if it is zoned, and infinity as Python's first or last moment."""
    if column_type.kind not in MOMENTS:
        return value
    if column_type.kind == "timestamptz":
        value = dialect.to_utc(value)
    is_date = column_type.kind == "date"
    first = dialect.literal(date.min if is_date else datetime.min)
    last = dialect.literal(date.max if is_date else datetime.max)
    kept = dialect.cast(value, DATE if is_date else TIMESTAMP)  # Oracle's CASE takes one type
    return f"CASE WHEN {value} < {first} THEN {first} WHEN {value} > {last} THEN {last} ELSE {kept} END"


def same_key(dialect: Dialect, key: Sequence[str], left: str, right: str) -> str:
    """Return the condition that joins two aliases on a key."""
    return " AND ".join(f"{left}.{name} = {right}.{name}" for name in map(dialect.quote, key))


def flag(condition: str) -> str:
    """Return a condition as 1 or 0, since Oracle has no boolean values."""
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


def select_list(dialect: Dialect, columns: Mapping[str, str]) -> str:
    """Return the select list that gives expressions their names. A column that has its name needs no AS."""
    items = []
    for name, sql in columns.items():
        identifier = dialect.quote(name)
        if sql.endswith(identifier) and " " not in sql:
            items.append(sql)
        else:
            items.append(f"{sql} AS {identifier}")
    return ", ".join(items)


def any_null(dialect: Dialect, columns: Iterable[str]) -> str:
    """Return the condition that any of some columns is NULL."""
    return " OR ".join(f"{dialect.quote(name)} IS NULL" for name in columns)


def in_utc(dialect: Dialect, field: Field, alias: str) -> str:
    """Return a date or timestamp column of anyone's table as a timestamp in UTC, to the microsecond."""
    value = dialect.value(field, alias)
    if field.type.kind == "timestamptz":
        value = dialect.to_utc(value)
    return dialect.cast(value, TIMESTAMP)


def is_any_of(dialect: Dialect, text: str, values: Sequence[str]) -> str:
    """Return the condition that a flag is one of `values`, in any case. A whole number may be written as 1.0 too."""
    spellings = ", ".join(dialect.literal(value.lower()) for value in values)
    condition = f"LOWER({text}) IN ({spellings})"
    whole_numbers = [value for value in values if value.removeprefix("-").isdigit()]
    if whole_numbers:
        with_points = ", ".join(dialect.literal(number + point) for number in whole_numbers for point in ".,")
        condition += f" OR RTRIM({text}, '0') IN ({with_points})"
    return f"({condition})"


def concatenated(texts: Sequence[str]) -> str:
    """Return some texts as one, joined by halves, since a long chain is slow to plan and copies its start often."""
    if len(texts) <= 8:
        return " || ".join(texts)
    half = len(texts) // 2
    return f"({concatenated(texts[:half])}) || ({concatenated(texts[half:])})"


def any_of(conditions: Sequence[str]) -> str:
    """Return the condition that any of some holds, as a balanced tree, since engines limit an expression's depth."""
    while len(conditions) > 1:
        conditions = [f"({' OR '.join(conditions[start : start + 10])})" for start in range(0, len(conditions), 10)]
    return conditions[0]


def compared_text(dialect: Dialect, value: str, column_type: Type) -> str:
    """Return SQL for the text by which a value is compared."""
    if column_type.large:
        return dialect.cast(f"SUBSTR({value}, 1, {_LONGEST_COMPARED})", TEXT)
    return dialect.to_text(value, column_type)
