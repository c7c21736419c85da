"""JSON values as text. Numbers never become floats, so they keep every digit."""

import json
from typing import TypeAlias

from incremental_assets.sources.files.reading.limits import MAX_DEPTH
from incremental_assets.sources.files.reading.scratch import Number


class Object(list[tuple[str, "Value"]]):
    """An object's members in order, repeated keys included."""


Value: TypeAlias = "str | bool | Object | list[Value] | None"

# NaN and Infinity are not JSON. They are read as strings, so that a nested value is written as valid JSON.
DECODER = json.JSONDecoder(
    object_pairs_hook=Object, parse_int=Number, parse_float=Number, parse_constant=str, strict=False
)
_quote = json.JSONEncoder(ensure_ascii=False).encode


def as_text(value: Value) -> str | None:
    """A field's text: a string or number itself, anything else as JSON. RecursionError if it is too deep."""
    return value if value is None or isinstance(value, str) else _as_json(value, 2)


def _as_json(value: Value, depth: int) -> str:
    if isinstance(value, Number):
        return value
    if not isinstance(value, list):
        return _quote(value)
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, Object):
        return "{" + ",".join([f"{_quote(key)}:{_as_json(item, depth + 1)}" for key, item in value]) + "}"
    return "[" + ",".join([_as_json(item, depth + 1) for item in value]) + "]"
