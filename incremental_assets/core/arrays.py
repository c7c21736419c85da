"""Arrow arrays from Python's values.

They are built from buffers, because `pyarrow.array` and `pyarrow.scalar` import pandas, which takes longer than a
small load does. NumPy and Arrow are imported on first use, so that a run with no file to read pays for neither.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, cast

from incremental_assets.core.types import utc

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def text_array(texts: Sequence[str | None], max_bytes: int | None = None) -> pa.Array:
    """Return some texts, at least one, as an array.

    Raises:
        ValueError: If a text holds NUL or half of a surrogate pair, or has more than `max_bytes`.
    """
    import numpy as np
    import pyarrow as pa

    validity = None
    try:
        joined = "\0".join(cast(Sequence[str], texts))
    except TypeError:  # some are None
        joined = "\0".join([text or "" for text in texts])
        validity = pa.py_buffer(np.packbits([text is not None for text in texts], bitorder="little"))

    # With a NUL before each text and after the last, the NULs' places give the offsets without a loop in Python.
    content = f"\0{joined}\0".encode()
    separators = np.flatnonzero(np.frombuffer(content, np.uint8) == 0)
    if len(separators) != len(texts) + 1:
        raise ValueError("A text holds NUL")
    offsets = (separators - np.arange(len(separators))).astype(np.int32)
    if max_bytes and np.diff(offsets).max() > max_bytes:
        raise ValueError("A text is too long")
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(content.replace(b"\0", b""))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def integer_array(numbers: Sequence[int]) -> pa.Array:
    """Return some integers as an array of int64."""
    import numpy as np

    if isinstance(numbers, range):  # NumPy would take its items one by one
        values = np.arange(numbers.start, numbers.stop, numbers.step, dtype=np.int64)
    else:
        values = np.array(numbers, dtype=np.int64)
    return from_numpy(values)


def from_numpy(values: NDArray[Any], *, valid: NDArray[Any] | None = None) -> pa.Array:
    """Return a vector of numbers as an array, which is NULL where they are not `valid`."""
    import numpy as np
    import pyarrow as pa

    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    content = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, content])


def text_bytes(texts: pa.Array) -> int:
    """Return the size of an array's texts. `nbytes` would start Arrow's default pool: see `memory_pool`."""
    import pyarrow as pa

    return int(texts.view(pa.binary()).total_values_length)


def may_have_blank(texts: pa.Array) -> bool:
    """Return False if every text of an unsliced array starts with a character that can be seen."""
    import numpy as np

    _, offset_buffer, content = texts.buffers()
    if texts.null_count or len(texts) == 0:
        return True
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1)
    if (offsets[1:] == offsets[:-1]).any():
        return True
    return bool((np.frombuffer(content, np.uint8)[offsets[:-1]] <= ord(" ")).any())


def matches(text: str, pattern: str) -> bool:
    """Return whether a text holds a match of a regular expression, which is in the syntax of RE2."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute

    content = text.encode()
    offsets = np.array([0, len(content)], np.int32)
    array = pa.Array.from_buffers(pa.string(), 1, [None, pa.py_buffer(offsets), pa.py_buffer(content)])
    return bool(pyarrow.compute.match_substring_regex(array, pattern, memory_pool=memory_pool()).true_count)


def repeated(value: object, arrow_type: pa.DataType, count: int) -> pa.Array:
    """Return an array that holds one value, or NULL, `count` times. A time with a zone is stored as UTC."""
    import pyarrow as pa

    if value is None:
        return pa.nulls(count, arrow_type, memory_pool=memory_pool())
    if isinstance(value, str):
        one = text_array([value])[0]
    elif isinstance(value, datetime):
        one = integer_array([(utc(value) - _EPOCH) // timedelta(microseconds=1)]).view(arrow_type)[0]
    else:
        one = pa.scalar(value, arrow_type)
    return pa.repeat(one, count, memory_pool=memory_pool())


def repeated_text(text: str | None, count: int) -> pa.Array:
    """Return an array that holds one text, or NULL, `count` times."""
    import pyarrow as pa

    return repeated(text, pa.string(), count)


def record_batch(columns: dict[str, pa.Array]) -> pa.RecordBatch:
    """Return a batch of named arrays."""
    import pyarrow as pa

    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def memory_pool() -> pa.MemoryPool:
    """Return the system's pool. Arrow's default one reserves a gigabyte, which counts against a `ulimit`."""
    import pyarrow as pa

    return pa.system_memory_pool()
