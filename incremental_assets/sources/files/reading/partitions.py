"""The columns that folders such as `region=eu` give to the files in them."""

from dataclasses import replace
from urllib.parse import unquote

from incremental_assets.core import names
from incremental_assets.sources.files.reading import sql
from incremental_assets.sources.files.reading.limits import Unreadable, check_columns
from incremental_assets.sources.files.reading.parsed import Offer, Parsed

_NULL = "__HIVE_DEFAULT_PARTITION__"


def values(path: str) -> dict[str, str | None]:
    """A path's partition values by column. Of two folders with one name, the inner counts."""
    found: dict[str, str | None] = {}
    for folder in path.split("/")[:-1]:
        name, equals, value = folder.partition("=")
        if equals and (column := names.snake(_decoded(name))):
            found[column] = None if value in ("", _NULL) else _decoded(value)
    return found


def apply(parsed: Parsed, path: str, wanted: bool) -> Parsed:
    """The file with the columns that only its folders have, if they are `wanted`, and else with an offer of them."""
    added = {name: value for name, value in values(path).items() if not names.find(name, parsed.columns)}
    if not (added and parsed.columns):
        return parsed
    if not wanted:
        return replace(parsed, offers=(Offer("partitions", True, tuple(added)), *parsed.offers))
    check_columns(len(parsed.columns) + len(added))
    if any("\0" in value for value in added.values() if value):
        raise Unreadable("the name of one of its folders stands for NUL, which cannot be stored. Rename the folder.")
    own = {name: f'f."{name}"' for name in parsed.columns}
    given = {name: "NULL::VARCHAR" if value is None else sql.literal(value) for name, value in added.items()}
    columns = own | given | ({names.NUMBERS: names.NUMBERS} if parsed.marks_numbers else {})
    select = sql.select(columns.values(), columns, names.ROW_NUMBER, f"({parsed.select}) f")
    return replace(parsed, columns=(*own, *given), select=select)


def _decoded(text: str) -> str:
    """Writers percent-encode these names. One that only looks encoded, as `50%de` does, stays as it is."""
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        return text
