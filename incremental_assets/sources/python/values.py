"""Python's values as JSON. What JSON lacks gets the text that it has when it comes from Parquet.

The lines are hashed into stored state, so their bytes must never change.
"""

import json
import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from json.encoder import encode_basestring as _json_string
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from incremental_assets.sources.files.reading.json.values import Number, Value, as_json, as_text, object_of
from incremental_assets.sources.files.reading.limits import MAX_DEPTH

_plain_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
# The commonest values are spelled at once, as `_value` would have them.
_USUAL_TYPES: dict[type, Callable[[Any], str]] = {
    str: _json_string,
    NoneType: lambda _: "null",
    bool: lambda value: "true" if value else "false",
    date: lambda value: f'"{value}"',
}
_TRAILING_ZEROS = re.compile(r"(\.\d*[1-9])0+\b")


class Unstorable(Exception):
    """The function gave something that cannot be stored. The message says what, and the remedy."""


def json_line(record: Mapping[Any, object]) -> str:
    """Return a row as one line of JSON."""
    try:
        return _plain_json(record)  # several times as fast, where it is enough
    except (TypeError, ValueError, RecursionError):
        pass
    try:
        if all(type(key) is str for key in record):
            members = [f"{_json_string(key)}:{_field_json(key, value)}" for key, value in record.items()]
            return "{" + ",".join(members) + "}"
        return str(as_text(object_of([(_key(key), _field(key, value)) for key, value in record.items()])))
    except RecursionError:
        raise Unstorable(f"a value that holds itself, or is nested more than {MAX_DEPTH} deep. Flatten it.") from None


def _field_json(column: str, value: object) -> str:
    """Return the JSON of a column's value."""
    spell = _USUAL_TYPES.get(type(value))
    if spell:
        return spell(value)
    return as_json(_field(column, value))


def _field(column: object, value: object) -> Value:
    """Return a column's value as a value of JSON, or raise Unstorable with the column's name."""
    try:
        return _value(value)
    except TypeError as error:
        raise Unstorable(f"{error} in the column {column!r}. Convert it to text, a number, a list or a dict.") from None
    except (OverflowError, ValueError):
        raise Unstorable(f"a value out of range in the column {column!r}. Convert it to text.") from None


def _key(key: object) -> str:
    text = as_text(_field(key, key))
    return "null" if text is None else text


def _value(value: Any) -> Value:
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    match value:
        case Enum():
            return _value(value.value)
        case str() | bool():
            return value
        case int():
            return Number(str(int(value)))
        case Decimal() if value.is_finite():
            return Number(f"{value:f}")
        case datetime() if value.utcoffset() is not None:
            return _time_text(value.astimezone(UTC).replace(tzinfo=None)) + "+00"
        case datetime() | time():
            return _time_text(value)
        case np.datetime64():
            return _value(pd.Timestamp(value))
        case np.timedelta64():  # before NumPy's integers, of which it is one
            return _value(pd.Timedelta(value))
        case np.integer():
            return Number(str(int(value)))
        case float() | np.floating() if math.isfinite(value):
            # By way of its own shortest text, or a float32 of 0.1 would become 0.10000000149.
            return Number(str(float(str(value))))
        case Decimal() if value.is_nan():  # `float` refuses a signalling one
            return None
        case float() | np.floating() | Decimal():
            return None if math.isnan(value) else str(float(value))
        case np.bool_():
            return bool(value)
        case timedelta():
            return pd.Timedelta(value).isoformat()
        case date() | UUID() | pd.Period() | pd.Interval():
            return str(value)
        case bytes() | bytearray() | memoryview():
            return value.hex().upper()
        case Mapping():
            return object_of([(_key(key), _value(item)) for key, item in value.items()])
        case list() | tuple() | np.ndarray():
            return [_value(item) for item in value]
    raise TypeError(f"a value of type {type(value).__name__}")


def _time_text(value: datetime | time) -> str:
    text = value.isoformat().replace("T", " ")
    return _TRAILING_ZEROS.sub(r"\1", text) if "." in text else text
