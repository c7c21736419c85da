"""A source database's tables and keys, as its catalogue lists them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Key:
    """A primary key, or a unique index over whole columns and all rows. Names are as the source spells them."""

    columns: tuple[str, ...]
    primary: bool
    certain: bool  # the source sees to it that they are unique and never NULL


@dataclass(frozen=True)
class Listed:
    """A table. A partitioned one is listed once, without its partitions."""

    schema: str
    name: str
    keys: tuple[Key, ...] = ()  # the best first


class KeyColumn(NamedTuple):
    """One column of one key, as each engine's query of its catalogue gives it."""

    table: str
    key_id: object  # anything that tells the table's keys apart
    primary: bool
    name: str  # None for an expression
    certain: bool


def listed(schema: str, tables: Iterable[tuple[Any, ...]], columns: Iterable[tuple[Any, ...]]) -> list[Listed]:
    """Return a schema's tables from two queries' rows: each table's name, and each `KeyColumn`, in its key's order."""
    keys_by_table: dict[str, dict[object, list[KeyColumn]]] = {name: {} for (name,) in tables}
    for row in columns:
        column = KeyColumn(*row)
        if column.table in keys_by_table:
            keys_by_table[column.table].setdefault(column.key_id, []).append(column)
    return [Listed(schema, name, _best_first(keys_by_table[name].values())) for name in sorted(keys_by_table)]


def _best_first(candidates: Iterable[list[KeyColumn]]) -> tuple[Key, ...]:
    """Return the keys that have no expression: the primary one, then the certain ones, and the shorter ones first."""
    keys = [
        Key(
            columns=tuple(column.name for column in columns),
            primary=any(column.primary for column in columns),
            certain=all(column.certain for column in columns),
        )
        for columns in candidates
        if all(column.name for column in columns)
    ]
    return tuple(sorted(keys, key=lambda key: (not key.primary, not key.certain, len(key.columns), key.columns)))
