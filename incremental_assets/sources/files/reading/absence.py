"""Telling a field that a record lacks from one that it gives as null. Bronze stores NULL for both.

Where a delivery's records may lack fields, each row gets `audit__nulls`, which names the fields that it did give as
null. Its other NULLs are absent, also in the columns that Bronze gains later. A row without that mark is whole.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from incremental_assets.core import arrays, names, unavailable

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

Mask: TypeAlias = "np.ndarray[Any, Any]"  # a boolean for each row


def _offsets(texts: pa.Array) -> np.ndarray[Any, Any]:
    import numpy as np

    return np.frombuffer(texts.buffers()[1], np.int32, texts.offset + len(texts) + 1)[texts.offset :]


def may_hold_unavailable(texts: pa.Array) -> bool:
    """Return False if none of some texts is Debezium's unavailable value."""
    import numpy as np

    if np.diff(_offsets(texts)).max() < unavailable.SHORTEST:
        return False
    content = texts.buffers()[2].to_pybytes()
    return any(trace in content for trace in unavailable.TRACES)


def pack(mask: Mask) -> pa.Array:
    """Return a mask as an array, which can be stored with its rows."""
    import pyarrow as pa

    return pa.Array.from_buffers(pa.uint8(), len(mask), [None, pa.py_buffer(mask.view("uint8"))])


def given_as_null(texts: pa.Array, absent: pa.Array | None) -> Mask:
    """Return which rows give a field without a value, where some are `absent`. Oracle stores empty text as NULL too."""
    import numpy as np

    is_null: Mask = np.diff(_offsets(texts)) == 0
    if texts.null_count:
        bits = np.unpackbits(np.frombuffer(texts.buffers()[0], np.uint8), bitorder="little")
        is_null |= bits[texts.offset : texts.offset + len(texts)] == 0
    if absent is not None:
        is_null &= np.frombuffer(absent.buffers()[1], np.uint8, len(absent)) == 0
    return is_null


def marks(nulls: Mapping[str, Iterable[Mask]], row_count: int) -> pa.Array:
    """Return `audit__nulls`: between commas, the letters of each column that any of its masks marks in a row."""
    import numpy as np

    marked = [(name, mask) for name, masks in nulls.items() for mask in masks if mask.any()]
    if not marked:
        return arrays.repeated_text(",", row_count)
    bits = np.ascontiguousarray(np.packbits([mask for _, mask in marked], axis=0).T)
    patterns = bits.view(f"V{bits.shape[1]}").ravel()
    _, first_rows, pattern_of_row = np.unique(patterns, return_index=True, return_inverse=True)
    entries = np.array([f"{names.letters(name)}," for name, _ in marked], dtype=object)
    distinct = np.unpackbits(bits[first_rows], axis=1, count=len(marked)).astype(bool)
    texts = ["," + "".join(entries[pattern]) for pattern in distinct]
    return arrays.text_array([texts[number] for number in pattern_of_row.tolist()])
