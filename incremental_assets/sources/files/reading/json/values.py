"""Decoding JSON, and turning its values into text. A number never becomes a float, so it keeps every digit.

msgspec decodes JSON Lines. It refuses NaN, raw tabs, half of a surrogate pair and an integer of thousands of digits,
and would silently drop a repeated key and the sign of -0. Lines with any of those go to the standard library's
decoder, which is slower but keeps them all.

The order of an object's keys means nothing, so a column's text has them sorted: the same object is the same text.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from types import NoneType
from typing import TypeAlias, cast

import msgspec

from incremental_assets.sources.files.reading.limits import MAX_DEPTH

Number = msgspec.Raw
"""A number as it was written."""


class RepeatedKeys:
    """An object that has some key twice, which a dict could not hold. It is no dataclass, so msgspec refuses it."""

    def __init__(self, members: list[tuple[str, "Value"]]) -> None:
        self._members = members

    def items(self) -> list[tuple[str, "Value"]]:
        return self._members


@dataclass(frozen=True)
class Malformed:
    """Stands in the place of a record that could not be decoded or found."""

    reason: str


Object: TypeAlias = "dict[str, Value] | RepeatedKeys"
Value: TypeAlias = "str | bool | int | Number | Object | list[Value] | None"
OBJECTS = (dict, RepeatedKeys)


def object_of(members: list[tuple[str, Value]]) -> Object:
    """Return an object that has all of some members, in their order."""
    by_key = dict(members)
    return by_key if len(by_key) == len(members) else RepeatedKeys(members)


# NaN and Infinity are not JSON. They are read as strings, so that a nested value is written as valid JSON.
EXACT_DECODER = json.JSONDecoder(
    object_pairs_hook=object_of, parse_int=Number, parse_float=Number, parse_constant=str, strict=False
)
_FAST_DECODER = msgspec.json.Decoder(float_hook=Number)
_ENCODER = msgspec.json.Encoder()
_SORTING_ENCODER = msgspec.json.Encoder(order="sorted")
_NEGATIVE_ZERO = re.compile(r"-0(?=[\s,\]}]|$)")
_encode_scalar = json.JSONEncoder(ensure_ascii=False).encode


def decode_lines(lines: Sequence[str]) -> list["Value | Malformed"]:
    """Return the value in each of some lines. One that msgspec cannot keep sends them all to the exact decoder."""
    with suppress(msgspec.DecodeError):
        values = list(map(_FAST_DECODER.decode, lines))
        if _nothing_lost("\n".join(lines), values):
            return values
    return [decode_exactly(line) for line in lines]


def _nothing_lost(text: str, values: Sequence[Value]) -> bool:
    """Return whether msgspec has kept all that some lines hold, by writing their values again."""
    written = _ENCODER.encode_lines(values).decode()
    if written == text + "\n":
        return True
    # The blanks or the escapes differ. But a key that was dropped has taken its quotes with it.
    quotes = text.count('"') + text.count("\\u0022")  # which is written as \"
    return written.count('"') == quotes and not _NEGATIVE_ZERO.search(text)


def decode_exactly(line: str) -> "Value | Malformed":
    """Return the value in a line, by the standard library's decoder."""
    try:
        return cast(Value, EXACT_DECODER.decode(line))
    except json.JSONDecodeError as error:
        return Malformed(f"is not valid JSON ({cause_of(error)} at character {error.pos + 1})")


def cause_of(error: json.JSONDecodeError) -> str:
    """Return what a syntax error is, without its place."""
    return error.msg.removesuffix(" at").lower()


def as_text(value: Value, *, sort_keys: bool = False) -> str | None:
    """Return a field's text: a string or number itself, and anything else as JSON without blanks.

    Raises:
        RecursionError: If a record that holds the value is nested more than MAX_DEPTH deep.
    """
    if value is None or isinstance(value, str):
        return value
    return _as_json(value, depth=2, sort_keys=sort_keys)


def as_texts(values: Sequence[Value], *, sort_keys: bool) -> Sequence[str | None]:
    """Return `as_text` of each value in a column, by msgspec where it can encode them."""
    kinds = set(map(type, values))
    if kinds <= {str, NoneType}:
        return cast(Sequence[str | None], values)
    encoder = _SORTING_ENCODER if sort_keys else _ENCODER
    try:
        encoded = encoder.encode_lines(values).decode().split("\n")[:-1]
    except (TypeError, UnicodeEncodeError):  # a repeated key, or half of a surrogate pair
        return [as_text(value, sort_keys=sort_keys) for value in values]
    if dict in kinds or list in kinds:
        for value, text in zip(values, encoded, strict=True):
            if len(text) >= 2 * MAX_DEPTH and text.count("[") + text.count("{") >= MAX_DEPTH:
                as_text(value)  # which raises if those brackets are all within one another
    if str not in kinds and NoneType not in kinds:
        return encoded
    return [
        value if value is None or isinstance(value, str) else text for value, text in zip(values, encoded, strict=True)
    ]


def as_json(value: Value) -> str:
    """Return a field as JSON, in which a string has its quotes. Raises as `as_text` does."""
    return _as_json(value, depth=2, sort_keys=False)


def _as_json(value: Value, depth: int, *, sort_keys: bool) -> str:
    if isinstance(value, Number):
        return bytes(value).decode()
    if not isinstance(value, (list, *OBJECTS)):
        return _encode_scalar(value)
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        return "[" + ",".join([_as_json(item, depth + 1, sort_keys=sort_keys) for item in value]) + "]"
    members = sorted(value.items(), key=itemgetter(0)) if sort_keys else value.items()
    texts = [f"{_encode_scalar(key)}:{_as_json(item, depth + 1, sort_keys=sort_keys)}" for key, item in members]
    return "{" + ",".join(texts) + "}"
