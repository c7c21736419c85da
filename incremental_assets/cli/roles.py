"""Which columns could be a table's key, and which say when a row changed.

In a few rows any column may be unique by chance. So a key is proposed only if its name marks it as one and the rows
bear that out. Columns that merely tell the rows apart are offered to the user.
"""

import re
from collections.abc import Callable, Collection, Sequence

from incremental_assets.cli.questions import Question
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import Schema, Type
from incremental_assets.engines import Reader
from incremental_assets.sql.dialect import MOMENTS

KeyTest = Callable[[list[str]], bool]  # says whether some columns tell the rows apart

KEY_OPTION = "--key"
NO_KEY = "none"  # as the option takes it
CHANGED = re.compile("updat|modif|changed|last_?(edit|change)|更新")
CREATED = re.compile("creat|insert|作成|登録")
# As pandas, R and spreadsheets name the numbers that they give to the rows of one file.
ROW_COUNTER = re.compile(r"column_1|unnamed_0(_\d+)?|(index_)?level_0|index|idx|(row_?)?(number|num|no|nr)|row")
_IDENTIFIER = re.compile(
    "(.*_)?(id|uuid|guid|key|code|number|num|no|nr|sku|symbol|ticker|isin|isbn)|.*(番号|コード|id)(?<![a-z]id)"
)
_OWN_WORDS = ("id", "uuid", "guid", "key", "number", "no")  # after the table's name, as in order_no
_BARE_IDENTIFIERS = ("uuid", "guid", "key", "code", "sku", "symbol", "ticker", "isin", "isbn")
_LINE = re.compile("(.*_)?(line|item|position|pos|seq|sequence)(_(id|no|nr|num|number))?|sku")
_MOST_TRIED = 5  # of the columns that are tried alone, and of the pairs. Each costs a scan.
_MOST_OFFERED = 4


def time_columns(schema: Schema, named: re.Pattern[str]) -> list[str]:
    """Return the date and timestamp columns whose names match a pattern."""
    return [name for name, column_type in schema.items() if is_time(column_type) and named.search(name)]


def is_time(column_type: Type) -> bool:
    """Return whether a type is a date or a timestamp."""
    return column_type.kind in MOMENTS


def is_whole_number(column_type: Type) -> bool:
    """Return whether a type is an exact number without decimals."""
    return column_type.exact and not column_type.scale


def is_identifier(column: str) -> bool:
    """Return whether a column is named as the identifier of something."""
    return bool(_IDENTIFIER.fullmatch(column))


def is_own_id(column: str, table: str, words: Sequence[str] = ("id",)) -> bool:
    """Return whether a column is named as the table's own identifier: `id`, or `order_id` in `orders`."""
    owners = {table, table.removesuffix("s"), table.removesuffix("es"), re.sub("ies$", "y", table)}
    spellings = {f"{owner}{word}".replace("_", "") for owner in owners for word in words}
    return column.replace("_", "") in {"id", *spellings}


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


def evident_key(table: str, schema: Schema, is_key: KeyTest) -> list[str]:
    """Return the id, alone or with the number of a line, if that passes the test. Otherwise return no column."""
    columns = [name for name in schema if not ROW_COUNTER.fullmatch(name)]
    identifier = _id_column(table, columns)
    if identifier is None or not _suits_a_key(schema[identifier]):
        return []
    lines = [name for name in _eligible(schema) if name != identifier and _LINE.fullmatch(name)]
    for key in [[identifier], *([identifier, line] for line in lines[:_MOST_TRIED])]:
        if is_key(key):
            return key
    return []


def possible_keys(table: str, schema: Schema, is_key: KeyTest) -> list[list[str]]:
    """Return some sets of columns that pass the test, the likeliest first. None of them holds another."""
    keys: list[list[str]] = []
    for candidate in _candidates(table, _eligible(schema)):
        holds_a_key = any(set(key) <= set(candidate) for key in keys)
        if len(keys) < _MOST_OFFERED and not holds_a_key and is_key(candidate):
            keys.append(candidate)
    return keys


def key_question(table: str, choices: dict[str, str], columns: Collection[str]) -> Question:
    """Return the question for a table's key. `choices` are keys, as the option takes them, with their meanings."""
    return Question(
        option=KEY_OPTION,
        subject=table,
        text=f"Which columns say that two rows are versions of one thing? There are {', '.join(columns)}.",
        choices=choices,
        is_open=True,
    )


def _id_column(table: str, columns: Sequence[str]) -> str | None:
    """Return the column whose name, or whose name and place, mark it as the id of the table's own rows."""
    own = [name for name in columns if is_own_id(name, table, _OWN_WORDS)]
    if own:
        return min(own, key=lambda name: not is_own_id(name, table))
    identifiers = [name for name in columns if is_identifier(name)]
    if not identifiers:
        return None
    # Further on, a name such as customer_id most likely points to another table.
    is_first = identifiers[0] == columns[0]
    is_only_one = len(identifiers) == 1 and identifiers[0] in _BARE_IDENTIFIERS
    return identifiers[0] if is_first or is_only_one else None


def _suits_a_key(column_type: Type) -> bool:
    return column_type.kind == "text" or is_whole_number(column_type) or is_time(column_type)


def _eligible(schema: Schema) -> list[str]:
    return [name for name, kind in schema.items() if _suits_a_key(kind) and not ROW_COUNTER.fullmatch(name)]


def _candidates(table: str, columns: Sequence[str]) -> list[list[str]]:
    """List the keys to try, in order."""
    if not columns:
        return []
    by_name = sorted(columns, key=lambda name: (not is_own_id(name, table), not is_identifier(name)))
    likeliest, *others = by_name
    singles = [[name] for name in by_name[:_MOST_TRIED]]
    pairs = [sorted([likeliest, other], key=columns.index) for other in others[:_MOST_TRIED]]
    leading = [list(columns[:count]) for count in (3, 4) if count <= len(columns)]
    return [singles[0], *pairs, *singles[1:], *leading]
