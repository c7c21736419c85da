"""Many short texts in one Arrow array, with NumPy for the positions in it.

Arrays are built from buffers and read as buffers, because pyarrow's own conversions copy, and import pandas.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Texts: TypeAlias = pa.BinaryArray
Positions: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]

# Arrow's default pool reserves a gigabyte on first use, which counts against a `ulimit`.
_POOL = pa.system_memory_pool()


def cut(data: bytes | Bytes, offsets: Positions) -> Texts:
    """The texts between each offset and the next."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def of(texts: Sequence[bytes]) -> Texts:
    return cut(b"".join(texts), np.cumsum([0, *map(len, texts)]))


def buffers(texts: Texts) -> tuple[Bytes, Positions]:
    """What `cut` was given."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1)
    return np.frombuffer(data, np.uint8, bounds[-1]), bounds


def between(data: Bytes, starts: Positions, stops: Positions) -> Texts:
    """Some stretches of the data, which are in order and do not overlap."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[1::2], offsets[2::2] = starts, stops
    return take(cut(data, offsets), np.arange(1, len(offsets), 2, dtype=np.int32))


def take(texts: Texts, positions: Positions) -> Texts:
    return pc.take(texts, _integers(positions), memory_pool=_POOL)


def chained(*parts: Texts) -> Texts:
    return pa.concat_arrays(parts, memory_pool=_POOL)


def replaced(texts: Texts, old: bytes, new: bytes) -> Texts:
    return pc.replace_substring(texts, old, new, memory_pool=_POOL)


def without_line_ends(lines: Texts) -> Texts:
    return pc.ascii_rtrim(lines.view(pa.string()), "\r\n", memory_pool=_POOL).view(pa.binary())


def matching(texts: Texts, pattern: str) -> Mask:
    """Which texts hold a match. The pattern is RE2's, and sees bytes."""
    bits = np.frombuffer(pc.match_substring_regex(texts, pattern, memory_pool=_POOL).buffers()[1], np.uint8)
    return np.unpackbits(bits, count=len(texts), bitorder="little").view(np.bool_)


def distinct(texts: Texts) -> tuple[list[bytes], Positions]:
    """The distinct texts, and the place of each text among them."""
    encoded = pc.dictionary_encode(texts, memory_pool=_POOL)
    return encoded.dictionary.to_pylist(), np.frombuffer(encoded.indices.buffers()[1], np.int32, len(texts))


def concatenated(*parts: Texts | bytes) -> Texts:
    """For each position, the parts one after another."""
    arguments = [of([part])[0] if isinstance(part, bytes) else part for part in (*parts, b"")]  # last, the separator
    return pc.binary_join_element_wise(*arguments, memory_pool=_POOL)


def joined(texts: Texts, count: int, separator: bytes) -> Texts:
    """Every `count` texts as one."""
    groups = pa.ListArray.from_arrays(_integers(np.arange(0, len(texts) + 1, count)), texts, pool=_POOL)
    return pc.binary_join(groups, of([separator])[0], memory_pool=_POOL)


def _integers(values: Positions) -> pa.Int32Array:
    return pa.Array.from_buffers(pa.int32(), len(values), [None, pa.py_buffer(values.astype(np.int32, copy=False))])
