"""A Parquet file's schema as it was written. DuckDB's types lose some of it, such as the exact names."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from incremental_assets.sources.files.reading import sql

WIDEST_DECIMAL = 38  # DuckDB reads a wider one as a double


@dataclass(frozen=True, slots=True)
class Node:
    """A column, or a part of a nested one."""

    name: str
    physical_type: str | None
    annotated: bool
    """Whether it has a logical type, such as string or UUID."""
    precision: int | None
    children: tuple[Node, ...]

    @property
    def is_bare_binary(self) -> bool:
        return self.physical_type in ("BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY") and not self.annotated

    @property
    def has_wide_decimal(self) -> bool:
        return any((node.precision or 0) > WIDEST_DECIMAL for node in self.walk())

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def unwrapped(self) -> Node:
        """The first node, from this one down, that has no child or several.

        Writers differ in how many groups they put around the items of a list or a map.
        """
        return self.children[0].unwrapped() if len(self.children) == 1 else self


def read_columns(connection: duckdb.DuckDBPyConnection, path: Path) -> tuple[Node, ...]:
    """The file's columns."""
    depth_first = iter(
        connection.execute(
            "SELECT name, type, coalesce(converted_type, logical_type) IS NOT NULL, precision, num_children "
            f"FROM parquet_schema({sql.path(path)})"
        ).fetchall()
    )

    def node() -> Node:
        name, physical_type, annotated, precision, children = next(depth_first)
        return Node(name, physical_type, annotated, precision, tuple(node() for _ in range(children or 0)))

    return node().children
