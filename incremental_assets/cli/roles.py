"""Which columns could be a table's key, and which says when a row changed."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import Schema
from incremental_assets.engines import Reader
from incremental_assets.sql.dialect import MOMENTS as MOMENTS

CHANGED = re.compile("updat|modif|changed|last_?(edit|change)|更新")
CREATED = re.compile("creat|insert|作成|登録")
_IDENTIFIER = re.compile("(.*_)?(id|uuid|guid|key|code|number|num|no|nr|sku)|.*(番号|コード|id)(?<![a-z]id)")
_PARTNERS = 5  # each one tried costs a scan


def moments(schema: Schema, named: re.Pattern[str]) -> list[str]:
    """The date and timestamp columns with such a name."""
    return [name for name, type in schema.items() if type.kind in MOMENTS and named.search(name)]


def resolve(option: str, given: Sequence[str], known: Collection[str]) -> list[str]:
    """The columns that an option names, in whatever case or word style."""
    found = {name: names.find(name, known) for name in given}
    if unknown := [name for name, column in found.items() if column is None]:
        raise DeclarationError(f"{option} names {unknown[0]}, which is not a column. There are {', '.join(known)}.")
    return list(dict.fromkeys(filter(None, found.values())))


def identifies(db: Reader, relation: str, columns: Sequence[str]) -> bool:
    """Whether some columns, given as SQL, are never NULL and tell all rows apart."""
    key, empty = ", ".join(columns), " OR ".join(f"{column} IS NULL" for column in columns)
    return not db.rows(
        db.dialect.limit(f"SELECT 1 FROM {relation} s GROUP BY {key} HAVING COUNT(*) > 1 OR {empty}", rows=1)
    )


def is_own_id(column: str, table: str) -> bool:
    """Whether a column is named as the table's own identifier: `id`, or `order_id` in `orders`."""
    owners = {"", table, table.removesuffix("s"), table.removesuffix("es"), re.sub("ies$", "y", table)}
    return column.replace("_", "") in {f"{owner}id".replace("_", "") for owner in owners}


def propose_key(table: str, schema: Schema, passes: Callable[[list[str]], bool]) -> list[str]:
    """The likeliest columns that pass the test of a key."""
    eligible = [
        name
        for name, type in schema.items()
        if type.kind in ("text", "integer", "bigint", *MOMENTS) or (type.exact and not type.scale)
    ]
    for key in dict.fromkeys(_candidates(table, eligible) if eligible else ()):
        if passes(list(key)):
            return list(key)
    raise DeclarationError(
        f"No likely columns tell the rows of {table} apart. Name its key with --key, among {', '.join(schema)}."
    )


def _candidates(table: str, columns: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Names come first, since in a few rows any column may be unique by chance."""
    lead, *others = sorted(columns, key=lambda name: (not is_own_id(name, table), not _IDENTIFIER.fullmatch(name)))
    yield (lead,)
    yield (columns[0],)
    for other in others[:_PARTNERS]:
        yield tuple(sorted((lead, other), key=columns.index))
    yield tuple(columns[:3])
    yield tuple(columns[:4])
