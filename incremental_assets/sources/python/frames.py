"""DataFrames as Arrow, where that changes no value, and otherwise as dicts.

`Table.from_pandas` alone will not do. It guesses one type for a column of objects, so it refuses mixed values and
integers past 64 bits, cuts a datetime among dates to its day, and fills nested dicts with each other's keys.
"""

from collections.abc import Iterator
from datetime import date
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from incremental_assets.core import names

Columns: TypeAlias = "dict[str, pd.Series[Any]]"

_EXACT_OBJECTS = ({str}, {bool}, {date}, {bytes}, set[type]())


def columns_of(frame: pd.DataFrame) -> Columns:
    """Its columns, and then its index unless that only numbers the rows or repeats a column."""
    found = [(_label(label), column) for label, column in frame.items()]
    for level, label in enumerate(frame.index.names):
        values = pd.Series(frame.index.get_level_values(level), index=frame.index)
        name = "index" if label is None else _label(label)
        numbers_rows = label is None and (frame.index.empty or pd.api.types.is_integer_dtype(values))
        if not (numbers_rows or any(name == other and values.equals(column) for other, column in found)):
            found.append((name, values))
    return dict(zip(names.distinct(name for name, _ in found), (column for _, column in found), strict=True))


def as_arrow(columns: Columns) -> pa.Table | None:
    """The table, if Arrow can hold each value as it is."""
    arrays = {}
    for name, column in columns.items():
        if (array := _array(column)) is None:
            return None
        arrays[name] = array
    return pa.table(arrays)


def as_dicts(columns: Columns) -> Iterator[dict[str, object]]:
    """The rows. Unlike `to_dict`, this leaves each value its own type."""
    for row in zip(*(column.array for column in columns.values()), strict=True):
        yield dict(zip(columns, row, strict=True))


def _label(label: object) -> str:
    return "_".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _array(column: "pd.Series[Any]") -> Any:
    kind = column.dtype
    if isinstance(kind, pd.CategoricalDtype):
        categories, codes = _array(pd.Series(kind.categories)), column.cat.codes.to_numpy()
        return None if categories is None else categories.take(pa.array(codes, mask=codes < 0))
    if not _is_exact(column):
        return None
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, UnicodeEncodeError):  # such as half of a surrogate pair, which rejects only its row
        return None
    # A nullable column can hold NaN beside NA.
    return pc.if_else(pc.is_nan(array), None, array) if pa.types.is_floating(array.type) else array


def _is_exact(column: "pd.Series[Any]") -> bool:
    kind = column.dtype
    if kind == np.dtype(object):
        return set(map(type, column.to_numpy()[column.notna()])) in _EXACT_OBJECTS
    if isinstance(kind, pd.SparseDtype) or kind == np.dtype("float16"):
        return False
    # Not durations: Parquet would keep a number without its unit.
    return kind.kind in "biufM" or (isinstance(kind, pd.StringDtype | pd.ArrowDtype) and kind.kind != "m")
