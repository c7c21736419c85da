"""Oracle's types as ours, and how their values cross the driver without being rounded or relabelled."""

from __future__ import annotations

from decimal import Decimal
from typing import TYPE_CHECKING, Any

import oracledb

from incremental_assets.core import types
from incremental_assets.core.types import Type
from incremental_assets.engines.oracle.dialect import RAW
from incremental_assets.sql.dialect import Field, Table, quoted

if TYPE_CHECKING:
    import pyarrow as pa

_TYPES = {
    **dict.fromkeys(("VARCHAR", "NVARCHAR", "CHAR", "NCHAR"), types.TEXT),
    **dict.fromkeys(("CLOB", "NCLOB"), types.LARGE_TEXT),
    **dict.fromkeys(("DATE", "TIMESTAMP"), types.TIMESTAMP),
    **dict.fromkeys(("TIMESTAMP_TZ", "TIMESTAMP_LTZ"), types.TIMESTAMPTZ),
    "BLOB": types.BINARY,
    "BINARY_DOUBLE": types.DOUBLE,
    "BOOLEAN": types.BOOLEAN,
}
_VARIANTS = ("NVARCHAR", "NCHAR", "NCLOB", "DATE", "TIMESTAMP_TZ", "TIMESTAMP_LTZ", "BOOLEAN")
_CARRIED = {  # the name in DDL, and the type in another system
    "RAW": (RAW, types.BINARY),  # often a key, which a BLOB cannot be
    "BINARY_FLOAT": ("BINARY_FLOAT", types.DOUBLE),
    "INTERVAL_DS": ("INTERVAL DAY(9) TO SECOND(9)", types.TEXT),
    "INTERVAL_YM": ("INTERVAL YEAR(9) TO MONTH", types.TEXT),
    "ROWID": ("ROWID", types.TEXT),
    "UROWID": ("UROWID", types.TEXT),
    "JSON": ("JSON", types.LARGE_TEXT),
    "VECTOR": ("VECTOR", types.LARGE_TEXT),
    "XMLTYPE": ("XMLTYPE", types.LARGE_TEXT),
    "LONG": ("LONG", types.LARGE_TEXT),
    "LONG_NVARCHAR": ("LONG", types.LARGE_TEXT),
    "LONG_RAW": ("LONG RAW", types.BINARY),
    "BFILE": ("BFILE", types.BINARY),
}
_BINDS = {  # left to itself the driver binds a datetime as a DATE, which drops the microseconds
    "text": None,  # sized by its values: at the type's default size it would be sent as a LONG
    "double": oracledb.DB_TYPE_BINARY_DOUBLE,
    "date": oracledb.DB_TYPE_DATE,
    "timestamp": oracledb.DB_TYPE_TIMESTAMP,
    "timestamptz": oracledb.DB_TYPE_TIMESTAMP,
    "binary": oracledb.DB_TYPE_LONG_RAW,  # sent inline, where a LOB would take round trips of its own
}


def field(column: oracledb.FetchInfo) -> Field:
    """Return the Field of a result's column."""
    name = column.type_code.name.removeprefix("DB_TYPE_")
    sql = quoted(column.name)
    precision = column.precision
    scale = column.scale or 0
    if name == "NUMBER":  # a FLOAT too, with a scale of -127
        fits = precision and precision <= 38 and 0 <= scale <= precision
        return Field(sql, Type("decimal", precision, scale) if fits else types.NUMBER)
    if name in _TYPES:
        variant = name in _VARIANTS or (name == "TIMESTAMP" and scale > 6)
        return Field(sql, _TYPES[name], whole_seconds=name == "DATE", variant=variant)
    native, carried = _CARRIED.get(name, (name.replace("_", " "), types.TEXT))
    return Field(sql, Type("other", native=native), carried_as=carried)


def object_field(name: str, object_type: oracledb.DbObjectType) -> Field:
    """Return the Field of a column of objects or collections. DDL knows their type only by its own name."""
    native = str(Table((object_type.schema, object_type.name)))
    return Field(quoted(name), Type("other", native=native), carried_as=types.LARGE_TEXT)


def exact_numbers(cursor: oracledb.Cursor, column: oracledb.FetchInfo) -> oracledb.Var | None:
    """Fetch a NUMBER as an int or a Decimal, never as a float. This is an output type handler for the driver."""
    if column.type_code is not oracledb.DB_TYPE_NUMBER:
        return None
    return cursor.var(Decimal, arraysize=cursor.arraysize, outconverter=_int_if_whole)


def _int_if_whole(number: Decimal) -> int | Decimal:
    return int(number) if int(number) == number else number


def bind_type(column_type: Type) -> oracledb.DbType | None:
    """Return the type that `setinputsizes` is told for a column."""
    return oracledb.DB_TYPE_LONG if column_type.large else _BINDS.get(column_type.kind, oracledb.DB_TYPE_NUMBER)


def bindable(column: pa.Array, column_type: Type) -> list[Any]:
    """Return a column's values as the driver takes them: it ignores a datetime's zone, and 19c has no boolean."""
    if column_type.kind == "boolean":
        column = column.cast(types.INTEGER.arrow())
    elif column_type.kind == "timestamptz":
        column = column.cast(types.TIMESTAMP.arrow())
    return list(column.to_pylist())


def wire_type(field: Field, wanted: Type) -> pa.DataType:
    """Return the Arrow type to ask the driver for. Unasked, it fetches a NUMBER as a double."""
    if field.type.exact and wanted.kind in ("integer", "bigint", "boolean"):
        return types.BIGINT.arrow()
    if wanted.kind in ("date", "timestamptz"):
        return types.TIMESTAMP.arrow()
    return wanted.arrow()
