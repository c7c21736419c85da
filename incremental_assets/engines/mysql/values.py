"""MySQL's types as ours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pymysql.constants import FIELD_TYPE, FLAG

from incremental_assets.core import types
from incremental_assets.core.types import Schema, Type
from incremental_assets.engines.mysql.dialect import backticked
from incremental_assets.sql.dialect import Field

if TYPE_CHECKING:
    import pyarrow as pa

_UNSIGNED_BIGINT = Type("decimal", 20, 0)
_NO_CHARACTER_SET = 63
_SHORT_TEXT_BYTES = 4000  # as the server counts them, at four to a character

_TYPES = {
    # A BOOLEAN is a TINYINT, which may hold 2.
    **dict.fromkeys((FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.YEAR), types.INTEGER),
    FIELD_TYPE.LONG: types.INTEGER,
    FIELD_TYPE.LONGLONG: types.BIGINT,
    FIELD_TYPE.FLOAT: types.DOUBLE,
    FIELD_TYPE.DOUBLE: types.DOUBLE,
    FIELD_TYPE.DATE: types.DATE,
    FIELD_TYPE.DATETIME: types.TIMESTAMP,
    FIELD_TYPE.TIMESTAMP: types.TIMESTAMPTZ,
    FIELD_TYPE.NULL: types.TEXT,
}
_UNSIGNED = {FIELD_TYPE.LONG: types.BIGINT, FIELD_TYPE.LONGLONG: _UNSIGNED_BIGINT}
_CARRIED = {  # our name for it, and the type in another system
    FIELD_TYPE.TIME: ("time", types.TEXT),  # a span of up to 838 hours either way
    FIELD_TYPE.BIT: ("bit", _UNSIGNED_BIGINT),
    FIELD_TYPE.JSON: ("json", types.LARGE_TEXT),
    FIELD_TYPE.GEOMETRY: ("geometry", types.LARGE_TEXT),
}


def field(column: Any) -> Field:
    """Return the Field of a result's column, from the packet that describes it."""
    sql = backticked(column.name)
    code = column.type_code
    unsigned = bool(column.flags & FLAG.UNSIGNED)
    if code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        precision = column.length  # which counts the point and the sign too
        if column.scale:
            precision -= 1
        if not unsigned:
            precision -= 1
        return Field(sql, Type("decimal", precision, column.scale) if precision <= 38 else types.NUMBER)
    if unsigned and code in _UNSIGNED:
        return Field(sql, _UNSIGNED[code])
    if code in _TYPES:
        return Field(sql, _TYPES[code])
    if code in _CARRIED:
        native, carried = _CARRIED[code]
        return Field(sql, Type("other", native=native), carried_as=carried)
    if column.charsetnr == _NO_CHARACTER_SET:
        return Field(sql, types.BINARY)
    return Field(sql, types.TEXT, carried_as=types.LARGE_TEXT if column.length > _SHORT_TEXT_BYTES else None)


def parse(schema: Schema, rows: Sequence[Sequence[bytes | None]]) -> pa.RecordBatch:
    """Read rows as the server spelled them. Arrow reads a column far faster than the driver reads its values."""
    import pyarrow as pa

    arrays = [
        _typed(pa.array(values, pa.binary()), column_type)
        for values, column_type in zip(zip(*rows, strict=True), schema.values(), strict=False)
    ]
    return pa.record_batch(arrays, names=list(schema))


def _typed(raw: pa.Array, column_type: Type) -> pa.Array:
    """Return a column of bytes in its type, or still as bytes if they are not all UTF-8."""
    import pyarrow as pa

    try:
        texts = raw if column_type.kind == "binary" else raw.cast(pa.string())
    except pa.ArrowInvalid:  # the server takes half of a surrogate pair for a character
        return raw
    return texts.cast(column_type.arrow())
