"""Cuts many JSON objects into their keys and values at once. Nothing is parsed, so nothing is respelled.

DuckDB's reader would make 1.5 of 1.50, and Arrow's cannot give a number as text.
"""

import json
from functools import cache
from typing import NamedTuple

import numpy as np

from incremental_assets.sources.files.reading import arrays
from incremental_assets.sources.files.reading.arrays import Bytes, Mask, Positions, Texts

_DEPTH = 3  # of lists and objects within a record. Each level makes the pattern four times as long.
_HEX = "[0-9a-fA-F]"
# Any character but NUL and half of a surrogate pair, which no warehouse stores.
_CODE = (
    f"[1-9a-cefA-CEF]{_HEX}{{3}}|0(?:[1-9a-fA-F]{_HEX}{{2}}|0(?:[1-9a-fA-F]{_HEX}|0[1-9a-fA-F]))"
    rf"|[dD](?:[0-7]|[89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]){_HEX}{{2}}"
)
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrtu])*"'
_SOUND_ESCAPES = rf"^(?:[^\\]|\\[^u]|\\u(?:{_CODE}))*$"
_SCALAR = rf"{_STRING}|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null"


class Members(NamedTuple):
    """The members of some objects, as they are written."""

    owners: Positions  # of each, its object's place
    keys: Texts  # without their quotes
    values: Texts

    def names(self) -> tuple[list[str], Positions]:
        """The keys' texts, one for each spelling, and which of them each member has."""
        spellings, spelling = arrays.distinct(self.keys)
        return [json.loads(b'"%s"' % key) for key in spellings], spelling


def plain_objects(lines: Texts) -> Mask:
    """Which lines can be cut: valid objects, with no white space but one blank after a comma or a colon."""
    plain = arrays.matching(lines, rf"^{_object(0)}\r?\n$")
    if len(others := np.flatnonzero(~plain)):  # the long pattern is slow to compile
        plain[others] = arrays.matching(arrays.take(lines, others), rf"^{_object(_DEPTH)}\r?\n$")
    if len(escaped := holding_escapes(lines)):
        plain[escaped] &= arrays.matching(arrays.take(lines, escaped), _SOUND_ESCAPES)
    return plain


@cache
def _object(depth: int) -> str:
    member = f"{_STRING}: ?{_value(depth)}"
    return rf"\{{(?:{member}(?:, ?{member})*)?\}}"


def _value(depth: int) -> str:
    if not depth:
        return f"(?:{_SCALAR})"
    item = _value(depth - 1)
    return rf"(?:{_SCALAR}|{_object(depth - 1)}|\[(?:{item}(?:, ?{item})*)?\])"


def members(objects: Texts) -> Members:
    """The members of plain objects."""
    data, offsets = arrays.buffers(objects)
    quotes = _quotes(data)
    keys = np.flatnonzero(data[1:][quotes[1::2]] == ord(":"))  # the strings that a colon follows
    opening, closing = quotes[::2][keys], quotes[1::2][keys]
    folded = data | 0x20  # makes braces of square brackets
    if np.count_nonzero(opens := folded == ord("{")) > len(objects):
        brackets = _outside_strings(opens | (folded == ord("}")), quotes)
        depth = np.cumsum(np.where(opens[brackets], 1, -1))
        outermost = depth[np.searchsorted(brackets, opening) - 1] == 1
        opening, closing = opening[outermost], closing[outermost]

    firsts = np.searchsorted(opening, offsets)
    counts = np.diff(firsts)
    # A value starts after its colon, and stops at the comma before the next key or else at its object's brace.
    starts, stops = closing + 2, np.roll(opening, -1) - 1
    starts += data[starts] == ord(" ")
    stops -= data[stops] == ord(" ")
    stops[firsts[1:][counts > 0] - 1] = offsets[1:][counts > 0] - 1
    owners = np.repeat(np.arange(len(objects)), counts)
    return Members(owners, arrays.between(data, opening + 1, closing), arrays.between(data, starts, stops))


def under(key: str, objects: Texts) -> tuple[Positions, Texts]:
    """The places of the objects that have a key once, with an object under it, and those inner objects."""
    found = members(objects)
    names, spelling = found.names()
    named = np.array([name == key for name in names], np.bool_)[spelling]
    once = np.bincount(found.owners[named], minlength=len(objects)) == 1
    chosen = np.flatnonzero(named & once[found.owners] & (first_bytes(found.values) == ord("{")))
    return found.owners[chosen], arrays.take(found.values, chosen)


def flattened(outer: Members) -> Members:
    """The members, with those of nested objects under keys such as `after.id`, in no order."""
    is_object = first_bytes(outer.values) == ord("{")
    if not is_object.any():
        return outer
    objects, others = np.flatnonzero(is_object), np.flatnonzero(~is_object)
    inner = flattened(members(arrays.take(outer.values, objects)))
    parents = objects[inner.owners]
    keys = arrays.concatenated(arrays.take(outer.keys, parents), b".", inner.keys)
    return Members(
        outer.owners[np.concatenate([others, parents])],
        arrays.chained(arrays.take(outer.keys, others), keys),
        arrays.chained(arrays.take(outer.values, others), inner.values),
    )


def compact(values: Texts) -> Texts:
    """Values without the blanks after their commas and colons."""
    data, offsets = arrays.buffers(values)
    blanks = _outside_strings(data == ord(" "), _quotes(data))
    return arrays.cut(np.delete(data, blanks), offsets - np.searchsorted(blanks, offsets))


def first_bytes(values: Texts) -> Bytes:
    """What tells the kind of each value."""
    data, offsets = arrays.buffers(values)
    return data.take(offsets[:-1])


def holding_escapes(texts: Texts) -> Positions:
    data, offsets = arrays.buffers(texts)
    return np.unique(np.searchsorted(offsets, np.flatnonzero(data == ord("\\")), side="right") - 1)


def _quotes(data: Bytes) -> Positions:
    """Where the quotes are that open and close strings."""
    if b"\\" in (text := data.tobytes()):
        data = np.frombuffer(text.replace(b"\\\\", b"..").replace(b'\\"', b".."), np.uint8)
    return np.flatnonzero(data == ord('"'))


def _outside_strings(marked: Mask, quotes: Positions) -> Positions:
    positions = np.flatnonzero(marked)
    return positions.compress(np.searchsorted(quotes, positions) % 2 == 0)
