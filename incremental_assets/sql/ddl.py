"""Bringing a table to the columns that a run needs."""

import re
from collections.abc import Sequence

from incremental_assets.core import names
from incremental_assets.core.types import Schema, Type
from incremental_assets.sql.dialect import Dialect, Field, Fields, Table


def fits(dialect: Dialect, field: Field, column_type: Type) -> bool:
    """Return whether an existing column can take every value of a type."""
    if field.whole_seconds and column_type.kind != "date":
        return False
    return field.type.holds(dialect.stored(column_type))


def can_widen(dialect: Dialect, field: Field, column_type: Type) -> bool:
    """Return whether an existing column can be given a type without losing a value."""
    return dialect.stored(column_type).holds(field.type)


def conform(
    dialect: Dialect, table: Table, fields: Fields | None, schema: Schema, index: Sequence[str] = ()
) -> list[str]:
    """Return the DDL that creates a table, or adds and widens columns, so that it can take rows of `schema`.

    A column that can be neither kept nor widened is set aside under another name, with its values.
    """
    if fields is None:
        ddl = dialect.create_table(table, schema)
        if index:
            ddl += dialect.create_index(table, "key", index)
        return ddl

    ddl = []
    too_narrow = _too_narrow(dialect, fields, schema)
    wider = {name: schema[name] for name in too_narrow if can_widen(dialect, fields[name], schema[name])}
    if wider:
        ddl += dialect.widen(table, fields, wider)
    aside = set_aside(dialect, fields, schema)
    for name, new_name in aside.items():
        ddl += dialect.rename_column(table, name, new_name)
    added = {name: schema[name] for name in schema if name not in fields or name in aside}
    if added:
        ddl += dialect.add_columns(table, added)
    return ddl


def _too_narrow(dialect: Dialect, fields: Fields, schema: Schema) -> list[str]:
    """Return the existing columns that cannot take every value of their type in `schema`."""
    return [name for name in schema if name in fields and not fits(dialect, fields[name], schema[name])]


def set_aside(dialect: Dialect, fields: Fields, schema: Schema) -> dict[str, str]:
    """Return the new names of the columns that `conform` can neither keep nor widen."""
    too_narrow = _too_narrow(dialect, fields, schema)
    aside = [name for name in too_narrow if not can_widen(dialect, fields[name], schema[name])]
    all_names = names.distinct([*fields, *map(former, aside)])
    return dict(zip(aside, all_names[len(fields) :], strict=True))


def former(name: str) -> str:
    """Return the name under which a column is set aside. A second one is numbered."""
    return names.shorten(f"audit__former_{name}")


def former_fields(name: str, fields: Fields) -> dict[str, Field]:
    """Return the columns in which a column's values of earlier types were set aside."""
    pattern = rf"{re.escape(former(name))}(_\d+)?"
    return {other: field for other, field in fields.items() if re.fullmatch(pattern, other)}
