"""The DuckDB SQL that every format shares. A file's columns are c0, c1 and so on until they are named."""

import glob
from collections.abc import Iterable
from pathlib import Path

from incremental_assets.core.names import ROW_NUMBER
from incremental_assets.sources.files.reading.limits import MIB

BUFFER = 4 * MIB


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path(location: Path) -> str:
    return literal(glob.escape(str(location.absolute())))


def file(location: Path) -> str:
    """The arguments that make a table function read this very file, and see no columns in its path."""
    return f"{path(location)}, hive_partitioning = false"


def positions(count: int) -> list[str]:
    return [f"c{position}" for position in range(count)]


def select(values: Iterable[str], columns: Iterable[str], row_number: str, source: str) -> str:
    """Name the values. Column names are folded, so they hold no quotes."""
    named = "".join(f'{value} AS "{column}", ' for value, column in zip(values, columns, strict=True))
    return f"SELECT {named}{row_number} AS {ROW_NUMBER} FROM {source}"


def read_csv(location: Path, types: dict[str, str], *, size: int, longest_row: int, options: str) -> str:
    """A strict read that detects nothing."""
    columns = ", ".join(f"'{name}': '{kind}'" for name, kind in types.items())
    # By default each file takes buffers of 32 MB, and one statement may read hundreds of files.
    line = min(longest_row, size) + 64
    buffer = min(size + 64, max(BUFFER, 2 * line))
    # Row numbers make the scan serial anyway, and a serial one need not guess where rows start.
    return (
        f"read_csv({file(location)}, {options}, columns = {{{columns}}}, auto_detect = false, "
        "quote = '\"', escape = '\"', strict_mode = true, allow_quoted_nulls = false, "
        f"compression = 'none', parallel = false, max_line_size = {line}, buffer_size = {buffer})"
    )


def unless(problem: str, keep: str = "true") -> str:
    """A condition that fails the statement on a row with the problem."""
    return f"CASE WHEN {problem} THEN error('A file holds a malformed row') ELSE {keep} END"


def longer_than(limit: int, values: Iterable[str]) -> str:
    return f"greatest({', '.join(f'strlen({value})' for value in values)}) > {limit}"
