"""The quick way for JSON Lines that are flat objects with known keys and no escapes, as most exports are.

In such lines a value's text is what is written, less its quotes. So msgspec only finds where each value lies, and no
Python string or number is made. Any other lines are decoded in full.
"""

from __future__ import annotations

from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

if TYPE_CHECKING:
    import pyarrow as pa

    from incremental_assets.sources.files.reading.absence import Mask

_ABSENT = msgspec.Raw(b"")


class Column(NamedTuple):
    """One key's values."""

    texts: pa.Array
    absent: Mask | None  # the lines that lack the key, if any do


def columns(text: str, keys: tuple[str, ...]) -> list[Column] | None:
    """Return a column of texts for each key, from lines that each end with LF, or None unless all of them are flat."""
    import numpy as np

    content = text.encode(errors="surrogatepass")
    if any(mark in content for mark in (b"\\", b"[", b"\0")):
        return None
    characters = np.frombuffer(content, np.uint8)
    line_ends = np.flatnonzero(characters == ord("\n"))
    rows = len(line_ends)
    has_one_object_a_line = (
        np.count_nonzero(characters == ord("{")) == rows
        and np.count_nonzero(characters == ord("}")) == rows
        and (characters[line_ends - 1] == ord("}")).all()
    )
    if not has_one_object_a_line or rows * len(keys) > len(content):  # very sparse columns would take too much memory
        return None
    try:
        records = _decoder(keys).decode_lines(content)
    except (msgspec.DecodeError, ValueError):  # ValueError: a key that msgspec cannot look for
        return None

    found = [_column(b"\0".join(map(attrgetter(f"f{position}"), records))) for position in range(len(keys))]
    # A key that came twice has been dropped, and has taken its quotes with it.
    is_whole = sum(quotes for _, quotes in found) == np.count_nonzero(characters == ord('"'))
    return [column for column, _ in found] if is_whole and len(records) == rows else None


@lru_cache(maxsize=1)
def _decoder(keys: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    """Return a decoder of objects that have no other keys. Their values are left as written, in f0, f1 and so on."""
    names = {f"f{position}": key for position, key in enumerate(keys)}
    fields = [(name, msgspec.Raw, _ABSENT) for name in names]
    return msgspec.json.Decoder(msgspec.defstruct("Line", fields, rename=names, forbid_unknown_fields=True, gc=False))


def _column(written: bytes) -> tuple[Column, int]:
    """Return one key's values, which are `written` between NULs, and how many quotes they and their keys had."""
    import numpy as np
    import pyarrow as pa

    characters = np.frombuffer(b"\0" + written + b"\0", np.uint8)
    separators = np.flatnonzero(characters == 0)
    first_characters = characters[separators[:-1] + 1]
    is_present = first_characters != 0
    is_string = first_characters == ord('"')
    has_value = is_present & (first_characters != ord("n"))  # of null

    lengths = np.diff(separators) - np.where(is_string, 3, 1)
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    validity = np.packbits(has_value, bitorder="little")
    buffers = [pa.py_buffer(buffer) for buffer in (validity, offsets, written.translate(None, b'"\0'))]
    quotes = 2 * (np.count_nonzero(is_present) + np.count_nonzero(is_string))
    texts = pa.Array.from_buffers(pa.string(), len(lengths), buffers)
    return Column(texts, None if is_present.all() else ~is_present), int(quotes)
