"""Replacing protected values in Arrow arrays, by their hashes or by nothing.

Empty text, Debezium's placeholder and the declared `null_values` say that there is no value, so they stay as they are.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, cast

import msgspec

from incremental_assets.core import arrays, unavailable
from incremental_assets.core.hashing import HashKey, text_of
from incremental_assets.declaration.protection import Place, spelling

if TYPE_CHECKING:
    import pyarrow as pa

_NO_VALUES = {None: None, b"": ""} | {text.encode(): text for text in unavailable.SPELLINGS}
_Number = msgspec.Raw  # as it was written
_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=str, strict=False)


def contents_of(values: pa.Array, *, is_text: bool) -> list[bytes | None]:
    """Return the UTF-8 of each value's text."""
    import pyarrow as pa

    if is_text:  # which a source may have sent as binary, if it is not all UTF-8
        is_large = pa.types.is_large_string(values.type) or pa.types.is_large_binary(values.type)
        return list(values.view(pa.large_binary() if is_large else pa.binary()).to_pylist())
    return [None if value is None else text_of(value).encode() for value in values.to_pylist()]


def hashed(contents: Sequence[bytes | None], key: HashKey, *, null_values: Collection[str]) -> pa.Array:
    """Return the hashes of some contents, at least one."""
    kept = _NO_VALUES | {text.encode(): text for text in null_values}
    if kept.keys().isdisjoint(contents):
        return arrays.text_array(key.hash_each(cast(Sequence[bytes], contents)))
    remaining = iter(key.hash_each([content for content in contents if content and content not in kept]))
    return arrays.text_array([kept[each] if each in kept else next(remaining) for each in contents])


class FieldMask:
    """Protects some fields inside one column's JSON, and notes what it has met.

    A text that stands where an object should may hold the field in any form, so it is protected whole.
    """

    def __init__(self, places: Sequence[Place], key: HashKey | None) -> None:
        self._places = places
        self._key = key
        self._spellings: dict[str, str] = {}
        self.found: set[Place] = set()
        self.beside: dict[Place, set[str]] = defaultdict(set)  # the other fields, where it or its path could be

    def applied(self, contents: Sequence[bytes | None]) -> list[bytes | None]:
        """Return each JSON text with its fields protected."""
        return [
            content if content is None or content in _NO_VALUES else self._document(content) for content in contents
        ]

    def _document(self, content: bytes) -> bytes | None:
        text = content.decode(errors="surrogateescape")
        try:
            document = _DECODER.decode(text)
            for place in self._places:
                document = self._within(document, place, depth=0)
            return None if document is None else _as_text(document).encode()
        except (ValueError, RecursionError):  # it is no JSON, or no Unicode
            whole = self._protected(text, min(self._places, key=lambda place: place.action))
            return whole.encode() if whole else None

    def _within(self, value: Any, place: Place, *, depth: int) -> Any:
        """Return a value that lies `depth` fields along a place's path, with what is at the path's end protected."""
        if depth == len(place.path) or isinstance(value, str):
            return self._protected(value, place)
        if isinstance(value, list):
            return [self._within(item, place, depth=depth) for item in value]
        if not isinstance(value, dict):
            return value
        is_last = depth + 1 == len(place.path)
        members = {}
        for field, member in value.items():
            if field not in self._spellings:
                self._spellings[field] = spelling(field)
            if self._spellings[field] != place.path[depth]:
                self.beside[place].add(self._spellings[field])
                members[field] = member
                continue
            if is_last:
                self.found.add(place)
            if not (is_last and place.action == "drop"):
                members[field] = self._within(member, place, depth=depth + 1)
        return members

    def _protected(self, value: Any, place: Place) -> str | None:
        if value is None or place.action == "drop":
            return None
        assert self._key
        text = _as_text(value)
        return text if text == "" or text in unavailable.SPELLINGS else self._key.hash(text)


def _as_text(value: Any) -> str:
    """Return a value as Bronze would store it: a string itself, and anything else as JSON without blanks."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
