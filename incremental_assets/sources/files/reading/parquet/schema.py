"""A Parquet file's schema as it was written. DuckDB's types lose some of it, such as the exact names."""

from __future__ import annotations

import base64
import glob
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa

WIDEST_DECIMAL = 38  # DuckDB reads a wider one as a double
_NESTED_VALUE_BYTES = 8  # what an item of a list or a map counts for, since one row's items are all in memory at once


@dataclass(frozen=True, slots=True)
class Node:
    """A column, or a part of a nested one."""

    name: str
    physical_type: str | None
    annotated: bool
    """True if the node has a logical type, such as string or UUID."""
    precision: int | None
    children: tuple[Node, ...]
    duration_unit: str | None = None
    """For a duration, `s`, `ms`, `us` or `ns`. Parquet stores a bare integer, and only Arrow's schema has the unit."""

    @property
    def is_bare_binary(self) -> bool:
        return self.physical_type in ("BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY") and not self.annotated

    @property
    def has_wide_decimal(self) -> bool:
        return any((node.precision or 0) > WIDEST_DECIMAL for node in self.walk())

    def walk(self) -> Iterator[Node]:
        """Yield this node and all below it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def unwrapped(self) -> Node:
        """Return the first node, from this one down, that has no child or several.

        Writers differ in how many groups they put around the items of a list or a map.
        """
        return self.children[0].unwrapped() if len(self.children) == 1 else self


class Footer(NamedTuple):
    """What a file says of itself."""

    columns: tuple[Node, ...]
    unpacked_size: int
    """The bytes of its pages, and some for each value: a few bytes of a page can stand for millions of values."""


def read_footer(connection: duckdb.DuckDBPyConnection, path: Path) -> Footer:
    """Return a file's columns and its size when unpacked."""
    file = path_literal(path)
    value_bytes = f"if(num_values > row_group_num_rows, {_NESTED_VALUE_BYTES}, 1)"
    [(elements, unpacked_size, arrow_schema)] = connection.execute(
        "SELECT (SELECT list((name, type, coalesce(converted_type, logical_type) IS NOT NULL, precision, num_children))"
        f" FROM parquet_schema({file})), "
        f"(SELECT sum(total_uncompressed_size + num_values::HUGEINT * {value_bytes}) FROM parquet_metadata({file})), "
        f"(SELECT first(value) FROM parquet_kv_metadata({file}) WHERE key = 'ARROW:schema'::BLOB)"
    ).fetchall()
    leaf_count = len([name for name, _, _, _, child_count in elements[1:] if not child_count])
    units = iter(_duration_units(arrow_schema, leaf_count))
    depth_first = iter(elements)

    def next_node() -> Node:
        name, physical_type, annotated, precision, child_count = next(depth_first)
        children = tuple(next_node() for _ in range(child_count or 0))
        unit = None if children else next(units, None)
        return Node(
            name, physical_type, annotated=annotated, precision=precision, children=children, duration_unit=unit
        )

    return Footer(next_node().children, unpacked_size or 0)


def _duration_units(arrow_schema: bytes | None, leaf_count: int) -> list[str | None]:
    """Return the unit of each leaf that is a duration. Without a schema of Arrow's that fits the file, none is one."""
    if not arrow_schema:
        return []
    try:
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(arrow_schema)))
    except (ValueError, OSError, pa.ArrowException):
        return []
    leaves = [leaf for kind in schema.types for leaf in _leaves(kind)]
    if len(leaves) != leaf_count:
        return []
    return [leaf.unit if pa.types.is_duration(leaf) else None for leaf in leaves]


def _leaves(kind: pa.DataType) -> Iterator[pa.DataType]:
    """Yield the types without parts within one of Arrow's types, in the order of their columns in Parquet."""
    if isinstance(kind, pa.BaseExtensionType):
        yield from _leaves(kind.storage_type)
    elif pa.types.is_dictionary(kind):
        yield from _leaves(kind.value_type)
    elif kind.num_fields:
        for position in range(kind.num_fields):
            yield from _leaves(kind.field(position).type)
    else:
        yield kind


def literal(text: str) -> str:
    """Return a text as a literal of DuckDB's SQL."""
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """Return the literal that makes DuckDB read this very file."""
    return literal(glob.escape(str(path.absolute())))
