"""Which columns could be a table's key, and which say when a row changed. Names suggest them, and rows prove a key."""

import re
from collections.abc import Callable, Collection, Sequence

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import Schema, Type
from incremental_assets.engines import Reader
from incremental_assets.sql.dialect import MOMENTS

CHANGED = re.compile("updat|modif|changed|last_?(edit|change)|更新")
CREATED = re.compile("creat|insert|作成|登録")
_IDENTIFIER = re.compile("(.*_)?(id|uuid|guid|key|code|number|num|no|nr|sku)|.*(番号|コード|id)(?<![a-z]id)")
_MOST_PAIRS = 5  # of columns that are tried as a key. Each costs a scan.


def time_columns(schema: Schema, named: re.Pattern[str]) -> list[str]:
    """Return the date and timestamp columns whose names match a pattern."""
    return [name for name, column_type in schema.items() if is_time(column_type) and named.search(name)]


def is_time(column_type: Type) -> bool:
    """Return whether a type is a date or a timestamp."""
    return column_type.kind in MOMENTS


def is_whole_number(column_type: Type) -> bool:
    """Return whether a type is an exact number without decimals."""
    return column_type.exact and not column_type.scale


def resolve(option: str, given: Sequence[str], known: Collection[str]) -> list[str]:
    """Return the columns that an option names, in whatever case or word style."""
    columns = []
    for name in given:
        column = names.find(name, known)
        if column is None:
            raise DeclarationError(f"{option} names {name}, which is not a column. There are {', '.join(known)}.")
        if column not in columns:
            columns.append(column)
    return columns


def identifies(db: Reader, relation: str, columns: Sequence[str]) -> bool:
    """Return whether some columns, given as SQL, are never NULL and tell all rows apart."""
    has_null = " OR ".join(f"{column} IS NULL" for column in columns)
    faults = f"SELECT 1 FROM {relation} s GROUP BY {', '.join(columns)} HAVING COUNT(*) > 1 OR {has_null}"
    return not db.rows(db.dialect.limit(faults, rows=1))


def is_own_id(column: str, table: str) -> bool:
    """Return whether a column is named as the table's own identifier: `id`, or `order_id` in `orders`."""
    owners = {"", table, table.removesuffix("s"), table.removesuffix("es"), re.sub("ies$", "y", table)}
    return column.replace("_", "") in {f"{owner}id".replace("_", "") for owner in owners}


def propose_key(table: str, schema: Schema, is_key: Callable[[list[str]], bool]) -> list[str]:
    """Return the likeliest columns that pass the test `is_key`."""
    eligible = [name for name, column_type in schema.items() if _suits_a_key(column_type)]
    for key in _candidates(table, eligible):
        if is_key(list(key)):
            return list(key)
    raise DeclarationError(
        f"No likely columns tell the rows of {table} apart. Name its key with --key, among {', '.join(schema)}."
    )


def _suits_a_key(column_type: Type) -> bool:
    return column_type.kind == "text" or is_whole_number(column_type) or is_time(column_type)


def _candidates(table: str, columns: Sequence[str]) -> list[tuple[str, ...]]:
    """List the keys to try, in order. Names count most, since in a few rows any column may be unique by chance."""
    if not columns:
        return []
    likeliest, *others = sorted(columns, key=lambda name: (not is_own_id(name, table), not _IDENTIFIER.fullmatch(name)))
    candidates: list[tuple[str, ...]] = [(likeliest,), (columns[0],)]
    for other in others[:_MOST_PAIRS]:
        candidates.append(tuple(sorted((likeliest, other), key=columns.index)))
    candidates.append(tuple(columns[:3]))
    candidates.append(tuple(columns[:4]))
    return list(dict.fromkeys(candidates))
