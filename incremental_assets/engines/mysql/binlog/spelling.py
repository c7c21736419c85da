"""The server's text for the decimals, dates, times and JSON that the binlog holds in binary."""

from __future__ import annotations

import base64
import json
import struct
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache

from incremental_assets.engines.mysql.binlog.rows import Code, decimal_bytes

ZERO_DATE = "0000-00-00"
_EPOCH = date(1970, 1, 1)

# The types of MySQL's JSON values.
_SMALL_OBJECT = 0
_LARGE_OBJECT = 1
_LARGE_ARRAY = 3
_LITERAL = 4
_DOUBLE = 11
_STRING = 12
_INTEGERS = {5: "<h", 6: "<H", 7: "<i", 8: "<I", 9: "<q", 10: "<Q"}
_LITERALS = ("null", "true", "false")
_JSON_TIME = 11  # among the SQL types that a JSON can hold
_JSON_MOMENTS = (7, 12)
_JSON_TEXT = 253
_PLAIN_DIGITS = 15  # a double further than this from the point has an exponent


def decimal_text(raw: bytes, digits: int, scale: int) -> str:
    """Return a decimal with all the digits of its scale. It is stored in groups of nine, outward from the point."""
    bits = 8 * len(raw)
    packed = int.from_bytes(raw) ^ 1 << bits - 1
    is_negative = packed >> bits - 1
    if is_negative:
        packed ^= (1 << bits) - 1
    number = 0
    for group_digits, group_bits in _groups(digits, scale):
        bits -= group_bits
        number = number * 10**group_digits + (packed >> bits & (1 << group_bits) - 1)
    text = str(number).zfill(scale + 1)
    sign = "-" if is_negative else ""
    return f"{sign}{text[:-scale]}.{text[-scale:]}" if scale else sign + text


@lru_cache
def _groups(digits: int, scale: int) -> list[tuple[int, int]]:
    whole = digits - scale
    sizes = [whole % 9, *[9] * (whole // 9 + scale // 9), scale % 9]
    return [(size, 8 * decimal_bytes(size)) for size in sizes if size]


def date_text(raw: bytes) -> str:
    """Return a DATE, which need not be in the calendar."""
    packed = int.from_bytes(raw, "little")
    return f"{packed >> 9:04}-{packed >> 5 & 15:02}-{packed & 31:02}"


def datetime_text(raw: bytes, scale: int) -> str:
    """Return a DATETIME, which need not be in the calendar."""
    packed = int.from_bytes(raw[:5]) - (1 << 39)
    return f"{_day(packed >> 17)} {_clock(packed & 0x1FFFF)}{_fraction(int.from_bytes(raw[5:]), scale)}"


def timestamp_text(raw: bytes, scale: int) -> str:
    """Return a TIMESTAMP in UTC."""
    days, seconds = divmod(int.from_bytes(raw[:4]), 86400)
    day = _EPOCH + timedelta(days) if any(raw) else ZERO_DATE
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{day} {clock}{_fraction(int.from_bytes(raw[4:]), scale)}"


def time_text(raw: bytes, scale: int) -> str:
    """Return a TIME."""
    packed = int.from_bytes(raw) - (1 << 8 * len(raw) - 1)
    clock, fraction = divmod(abs(packed), 1 << 8 * (len(raw) - 3))
    return f"{'-' if packed < 0 else ''}{_clock(clock)}{_fraction(fraction, scale)}"


@lru_cache(maxsize=4096)
def _day(packed: int) -> str:
    year, month = divmod(packed >> 5, 13)
    return f"{year:04}-{month:02}-{packed & 31:02}"


def _clock(packed: int) -> str:
    return f"{packed >> 12:02}:{packed >> 6 & 63:02}:{packed & 63:02}"


def _fraction(number: int, scale: int) -> str:
    """Return the point and the digits after it. They are stored in pairs."""
    return "." + str(number).zfill(scale + scale % 2)[:scale] if scale else ""


def json_text(raw: bytes) -> bytes:
    """Return a value of MySQL's JSON type."""
    text = _json(raw, raw[0], 1) if raw else "null"
    return text.encode(errors="surrogateescape")


def _json(data: bytes, kind: int, offset: int) -> str:
    if kind <= _LARGE_ARRAY:
        return _container(data, kind, offset)
    if kind == _LITERAL:
        return _LITERALS[data[offset]]
    if kind in _INTEGERS:
        return str(struct.unpack_from(_INTEGERS[kind], data, offset)[0])
    if kind == _DOUBLE:
        return _double(struct.unpack_from("<d", data, offset)[0])
    if kind == _STRING:
        return _quoted(_counted(data, offset))
    return _sql_value(data[offset], _counted(data, offset + 1))


def _container(data: bytes, kind: int, start: int) -> str:
    """Return an object or an array. It has a count, a size, where each key is, and where or what each value is."""
    width = 4 if kind in (_LARGE_OBJECT, _LARGE_ARRAY) else 2
    is_object = kind in (_SMALL_OBJECT, _LARGE_OBJECT)

    def number(offset: int, size: int = width) -> int:
        return int.from_bytes(data[offset : offset + size], "little")

    count = number(start)
    entry = start + 2 * width
    keys = []
    for _ in range(count if is_object else 0):
        key = start + number(entry)
        keys.append(_quoted(data[key : key + number(entry + width, 2)]))
        entry += width + 2
    values = []
    for _ in range(count):
        inner = data[entry]
        is_inline = inner == _LITERAL or (inner in _INTEGERS and struct.calcsize(_INTEGERS[inner]) <= width)
        values.append(_json(data, inner, entry + 1 if is_inline else start + number(entry + 1)))
        entry += width + 1
    if is_object:
        return "{" + ", ".join(f"{key}: {value}" for key, value in zip(keys, values, strict=True)) + "}"
    return "[" + ", ".join(values) + "]"


def _counted(data: bytes, offset: int) -> bytes:
    """Return the bytes that follow their length, which has seven bits to a byte."""
    length = 0
    for shift in range(0, 35, 7):
        length |= (data[offset] & 0x7F) << shift
        offset += 1
        if data[offset - 1] < 0x80:
            break
    return data[offset : offset + length]


def _quoted(text: bytes) -> str:
    return json.dumps(text.decode(errors="surrogateescape"), ensure_ascii=False)


def _double(value: float) -> str:
    shortest = Decimal(repr(value))
    sign = "-" if shortest.is_signed() else ""
    digits = "".join(map(str, shortest.as_tuple().digits)).rstrip("0")
    point = shortest.adjusted() + 1
    if not digits or (point > -_PLAIN_DIGITS and (point <= _PLAIN_DIGITS or len(digits) > point)):
        return f"{shortest:f}"
    return f"{sign}{digits[0]}.{digits[1:]}".rstrip(".") + f"e{point - 1}"


def _sql_value(code: int, raw: bytes) -> str:
    """Return a value that keeps its SQL type inside a JSON."""
    if code == Code.DECIMAL:
        return decimal_text(raw[2:], raw[0], raw[1])
    if code == _JSON_TEXT:
        return _quoted(raw)
    if code not in (Code.DATE, _JSON_TIME, *_JSON_MOMENTS):
        return _quoted(b"base64:type%d:%b" % (code, base64.encodebytes(raw).rstrip()))
    packed = int.from_bytes(raw, "little", signed=True)
    whole, microseconds = divmod(abs(packed), 1 << 24)
    if code == _JSON_TIME:
        return f'"{"-" if packed < 0 else ""}{_clock(whole)}.{microseconds:06}"'
    if code == Code.DATE:
        return f'"{_day(whole >> 17)}"'
    return f'"{_day(whole >> 17)} {_clock(whole & 0x1FFFF)}.{microseconds:06}"'
