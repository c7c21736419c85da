"""A Parquet file's schema as it was written. DuckDB's types lose some of it, such as the exact names."""

from __future__ import annotations

import glob
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

WIDEST_DECIMAL = 38  # DuckDB reads a wider one as a double


@dataclass(frozen=True, slots=True)
class Node:
    """A column, or a part of a nested one."""

    name: str
    physical_type: str | None
    annotated: bool
    """True if the node has a logical type, such as string or UUID."""
    precision: int | None
    children: tuple[Node, ...]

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


def read_columns(connection: duckdb.DuckDBPyConnection, path: Path) -> tuple[Node, ...]:
    """Return the nodes of a file's columns."""
    depth_first = iter(
        connection.execute(
            "SELECT name, type, coalesce(converted_type, logical_type) IS NOT NULL, precision, num_children "
            f"FROM parquet_schema({path_literal(path)})"
        ).fetchall()
    )

    def next_node() -> Node:
        name, physical_type, annotated, precision, child_count = next(depth_first)
        children = tuple(next_node() for _ in range(child_count or 0))
        return Node(name, physical_type, annotated=annotated, precision=precision, children=children)

    return next_node().children


def literal(text: str) -> str:
    """Return a text as a literal of DuckDB's SQL."""
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """Return the literal that makes DuckDB read this very file."""
    return literal(glob.escape(str(path.absolute())))
