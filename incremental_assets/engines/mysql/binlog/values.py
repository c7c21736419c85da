"""A column of values from the binlog, exactly as a plain read of the table would give them."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar
from uuid import UUID

import pyarrow as pa

from incremental_assets.core import dates
from incremental_assets.core.types import NUMBER, Type
from incremental_assets.engines.mysql.binlog import spelling
from incremental_assets.engines.mysql.binlog.rows import INTEGER_BYTES, Code, Column, Unreadable
from incremental_assets.engines.mysql.binlog.server import Server
from incremental_assets.sql.dialect import Field

T = TypeVar("T")
Raw = Sequence[bytes | None]

_UTF8 = ("utf8", "utf8mb3", "utf8mb4")
# MySQL's latin1 is Windows-1252, and keeps the five bytes which that leaves out.
_LATIN1 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)}
_GEOMETRY = Type("other", native="geometry")
_RENDERED_VALUES = 500  # in one statement
_RENDERED_BYTES = 256 << 10
_STATEMENT_BYTES = 1024  # without its values


def read_column(server: Server, column: Column, raw: Raw, *, field: Field, declared: str) -> pa.Array:
    """Return a column as numbers, as texts or as bytes. `field` and `declared`, a SQL type, are its present ones."""
    match column.code:
        case code if code in INTEGER_BYTES:
            signed = not column.unsigned
            numbers = _each(raw, lambda value: int.from_bytes(value, "little", signed=signed))
            return pa.array(numbers, pa.int64() if signed else pa.uint64())
        case Code.BIT:
            return pa.array(_each(raw, int.from_bytes), pa.uint64())
        case Code.YEAR:
            years = _each(raw, lambda value: 1900 + value[0] if value[0] else 0)
            if declared == "year(2)":
                years = _each(years, lambda year: year % 100)
            return pa.array(years, pa.int64())
        case Code.FLOAT | Code.DOUBLE:
            unpack = struct.Struct("<f" if column.code is Code.FLOAT else "<d").unpack
            return pa.array(_each(raw, lambda value: unpack(value)[0] + 0.0), pa.float64())  # the sum makes -0 into 0
        case Code.DECIMAL:
            texts = _each(raw, lambda value: spelling.decimal_text(value, column.length, column.scale))
            if field.type == NUMBER:
                texts = _each(texts, lambda text: _wide_decimal(text, column, declared))
            return pa.array(texts, pa.string())
        case Code.DATE:
            return pa.array(_each(raw, spelling.date_text), pa.string())
        case Code.DATETIME:
            return pa.array(_each(raw, lambda value: spelling.datetime_text(value, column.scale)), pa.string())
        case Code.TIMESTAMP:
            return pa.array(_each(raw, lambda value: spelling.timestamp_text(value, column.scale)), pa.string())
        case Code.TIME:
            return pa.array(_each(raw, lambda value: spelling.time_text(value, column.scale)), pa.string())
        case Code.JSON:
            return pa.array(_each(raw, spelling.json_text), pa.binary())
        case Code.GEOMETRY:
            return pa.array(_rendered(server, raw, server.reader.dialect.to_text("v", _GEOMETRY)), pa.binary())
        case Code.ENUM | Code.SET:
            return pa.array(_labelled(server, column, raw), pa.binary())
    return pa.array(_strings(server, column, raw, declared=declared), pa.binary())


def set_dates_apart(values: pa.Array, *, is_key: bool) -> tuple[pa.Array, pa.Array]:
    """Return the dates that the calendar has, and the texts of the others. Outside a key, the zero date is NULL."""
    real: list[str | None] = []
    others: list[str | None] = []
    for text in values.cast(pa.string()).to_pylist():
        is_real = text is None or _is_real(text[:10])
        is_null = not (is_real or is_key) and text.startswith(spelling.ZERO_DATE)
        real.append(text if is_real else None)
        others.append(None if is_real or is_null else text)
    return pa.array(real, pa.string()), pa.array(others, pa.string())


def as_sent(values: pa.Array, field: Field, sent: Type) -> pa.Array:
    """Return a column in the type in which it travels, or still as bytes if they are not all UTF-8."""
    if field.type.kind == "binary" and pa.types.is_binary(values.type):
        if sent.kind == "binary":
            return values.cast(sent.arrow())
        return pa.array(_each(values.to_pylist(), bytes.hex), sent.arrow())
    if values.type == sent.arrow() or (pa.types.is_integer(values.type) and pa.types.is_integer(sent.arrow())):
        return values.cast(sent.arrow())
    try:
        texts = values.cast(pa.string())
    except pa.ArrowInvalid:  # the server takes half of a surrogate pair for a character
        if sent.kind == "text":
            return values
        raise
    return texts.cast(sent.arrow())


def _each(values: Sequence[Any], convert: Callable[[Any], T]) -> list[T | None]:
    return [None if value is None else convert(value) for value in values]


@lru_cache(maxsize=4096)
def _is_real(day: str) -> bool:
    return bool(re.fullmatch(dates.REAL_DATE, day))


def _wide_decimal(text: str, column: Column, declared: str) -> str:
    """Return a decimal of over 38 digits, which travels as text, without the zeros at its end."""
    if "zerofill" in declared:
        text = text.zfill(column.length + bool(column.scale))
    return text.rstrip("0").rstrip(".") if column.scale else text


def _labelled(server: Server, column: Column, raw: Raw) -> Raw:
    labels = [label or b"" for label in _in_utf8(server, column, column.labels)]
    numbers = _each(raw, lambda value: int.from_bytes(value, "little"))
    if column.code is Code.ENUM:
        return _each(numbers, [b"", *labels].__getitem__)  # an invalid value is stored as 0

    def members(bits: int) -> bytes:
        chosen = b",".join(label for index, label in enumerate(labels) if bits >> index & 1)
        return chosen.removeprefix(b",")  # the server writes no comma after an empty first member

    return _each(numbers, members)


def _strings(server: Server, column: Column, raw: Raw, *, declared: str) -> Raw:
    if column.code is not Code.CHAR or server.character_set(column.collation) != "binary":
        return _in_utf8(server, column, raw)
    padded = _each(raw, lambda value: value.ljust(column.length, b"\0"))  # the log leaves the padding out
    # MariaDB logs these types as BINARY.
    if (declared, column.length) == ("uuid", 16):
        return _each(padded, lambda value: str(UUID(bytes=value)).encode())
    if (declared, column.length) in (("inet4", 4), ("inet6", 16)):
        return _rendered(server, padded, f"CAST(v AS {declared})")
    return padded


def _in_utf8(server: Server, column: Column, raw: Raw) -> Raw:
    character_set = server.character_set(column.collation)
    if character_set in (*_UTF8, "binary"):
        return raw
    if character_set == "latin1":
        return _each(raw, lambda value: value.decode("latin-1").translate(_LATIN1).encode())
    if character_set == "ascii" and all(value.isascii() for value in raw if value):
        return raw
    return _rendered(server, raw, f"CONVERT(v USING {character_set})")  # Python's tables differ from the server's


def _rendered(server: Server, raw: Raw, expression: str) -> Raw:
    """Return the server's text for an expression of each value `v`. No table is read."""
    texts = {}
    for chunk in _chunks(server, [value for value in dict.fromkeys(raw) if value is not None]):
        literals = " UNION ALL ".join(
            f"SELECT {index} AS n, x'{value.hex()}' AS v" for index, value in enumerate(chunk)
        )
        select = f"SELECT n, CAST(CONVERT({expression} USING utf8mb4) AS BINARY) FROM ({literals}) given"
        for index, text in server.rows(select):
            if text is None:
                raise Unreadable("the source could not spell one of its values")
            texts[chunk[index]] = text
    return _each(raw, texts.__getitem__)


def _chunks(server: Server, values: list[bytes]) -> Iterator[list[bytes]]:
    """Yield as many values at a time as one statement takes."""
    chunk: list[bytes] = []
    size = 0
    for value in values:
        if 2 * len(value) + _STATEMENT_BYTES > server.largest_statement:
            raise Unreadable("one of its values is too large for max_allowed_packet")
        if chunk and (len(chunk) == _RENDERED_VALUES or size + len(value) > _RENDERED_BYTES):
            yield chunk
            chunk = []
            size = 0
        chunk.append(value)
        size += len(value)
    if chunk:
        yield chunk
