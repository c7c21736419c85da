"""DataFrames as Arrow, where that changes no value, and otherwise as dicts.

`Table.from_pandas` alone will not do. It guesses one type for a column of objects, so it refuses mixed values and
integers past 64 bits, cuts a datetime among dates to its day, and fills nested dicts with each other's keys.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from incremental_assets.core import names

Columns: TypeAlias = "dict[str, pd.Series[Any]]"

_MOST_DIGITS = 38  # of a decimal that Parquet's reader takes as it is
_EXACT_OBJECTS = (str, bool, date, bytes)  # Arrow keeps a column of objects that are all of one of these types


def columns_of(frame: pd.DataFrame) -> Columns:
    """Return a frame's columns, and then its index unless that only numbers the rows or repeats a column."""
    found = [(_label(label), column) for label, column in frame.items()]
    for level, label in enumerate(frame.index.names):
        values = pd.Series(frame.index.get_level_values(level), index=frame.index)
        name = "index" if label is None else _label(label)
        numbers_rows = label is None and (frame.index.empty or pd.api.types.is_integer_dtype(values))
        if numbers_rows or any(name == other and values.equals(column) for other, column in found):
            continue
        found.append((name, values))
    distinct_names = names.distinct(name for name, _ in found)
    return dict(zip(distinct_names, (column for _, column in found), strict=True))


def as_arrow(columns: Columns) -> pa.Table | None:
    """Return the columns as a table, or None unless Arrow can hold each value as it is."""
    arrays = {}
    for name, column in columns.items():
        array = _array(column)
        if array is None:
            return None
        arrays[name] = array
    return pa.table(arrays)


def as_dicts(columns: Columns) -> Iterator[dict[str, object]]:
    """Yield the rows. Unlike `to_dict`, this leaves each value its own type."""
    for row in zip(*(column.array for column in columns.values()), strict=True):
        yield dict(zip(columns, row, strict=True))


def _label(label: object) -> str:
    return "_".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _array(column: "pd.Series[Any]") -> Any:
    """Return a column as an Arrow array, or None if that would change a value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = _array(pd.Series(column.dtype.categories))
        if categories is None:
            return None
        codes = column.cat.codes.to_numpy()
        return categories.take(pa.array(codes, mask=codes < 0))
    if not _is_exact(column):
        return None
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, UnicodeEncodeError):  # such as half of a surrogate pair, which rejects only its row
        return None
    if pa.types.is_decimal128(array.type) and column.dtype == np.dtype(object):
        return array.cast(pa.decimal128(_MOST_DIGITS, array.type.scale))  # or 0.5 could become .5
    if pa.types.is_floating(array.type):  # a nullable column can hold NaN beside NA
        return pc.if_else(pc.is_nan(array), None, array)
    return array


def _have_one_scale(numbers: Sequence[Decimal]) -> bool:
    """Return whether some decimals all have as many decimal places, as a database's column gives them.

    Otherwise Arrow would pad the shorter ones with zeros.
    """
    first = numbers[0]
    exponent = first.as_tuple().exponent
    return isinstance(exponent, int) and -_MOST_DIGITS < exponent <= 0 and all(map(first.same_quantum, numbers))


def _is_exact(column: "pd.Series[Any]") -> bool:
    """Return whether Arrow and Parquet keep every value of a column of this type."""
    dtype = column.dtype
    if dtype == np.dtype(object):
        values = column.to_numpy()[column.notna()]
        types = set(map(type, values))
        if types == {Decimal}:
            numbers = values.tolist()
            return _have_one_scale(numbers) and not any(number.is_zero() and number.is_signed() for number in numbers)
        return len(types) <= 1 and types.issubset(_EXACT_OBJECTS)
    if isinstance(dtype, pd.SparseDtype) or dtype == np.dtype("float16"):
        return False
    if dtype.kind == "m":  # of a duration, Parquet would keep a number without its unit
        return False
    is_boolean_number_or_time = dtype.kind in "biufM"
    return is_boolean_number_or_time or isinstance(dtype, pd.StringDtype | pd.ArrowDtype)
