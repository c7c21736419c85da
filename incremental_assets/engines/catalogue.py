"""What a source database's catalogue says of its tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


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


def listed(schema: str, tables: Iterable[tuple[Any, ...]], columns: Iterable[tuple[Any, ...]]) -> list[Listed]:
    """The catalogue from two queries' rows: each table's name, and each column of each key, in order.

    Of a column they give the table, the index, whether that is primary, the column's name, which is NULL for an
    expression, and whether it is certain.
    """
    indexes: dict[str, dict[str, list[tuple[Any, ...]]]] = {name: {} for (name,) in tables}
    for table, index, *column in columns:
        indexes.get(table, {}).setdefault(index, []).append(tuple(column))

    def keys(table: str) -> tuple[Key, ...]:
        parts = (tuple(zip(*rows, strict=True)) for rows in indexes[table].values())
        found = [Key(names, any(primary), all(certain)) for primary, names, certain in parts if all(names)]
        return tuple(sorted(found, key=lambda key: (not key.primary, not key.certain, len(key.columns), key.columns)))

    return [Listed(schema, name, keys(name)) for name in sorted(indexes)]
