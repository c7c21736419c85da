"""The columns that folders such as `region=eu` give to the files in them."""

from dataclasses import replace
from urllib.parse import unquote

from incremental_assets.core import names
from incremental_assets.sources.files.reading.limits import Unreadable, check_columns
from incremental_assets.sources.files.reading.parsed import Offer, Parsed

_NULLS = ("", "__HIVE_DEFAULT_PARTITION__")


def values(path: str) -> dict[str, str | None]:
    """Return a path's partition values by column. Of two folders with one name, the inner counts."""
    found: dict[str, str | None] = {}
    for folder in path.split("/")[:-1]:
        if "=" not in folder:
            continue
        name, _, value = folder.partition("=")
        column = names.snake(_decoded(name))
        if column:
            found[column] = None if value in _NULLS else _decoded(value)
    return found


def apply(parsed: Parsed, path: str, *, wanted: bool) -> Parsed:
    """Return the file with the columns that only its folders have if they are `wanted`, and else with their offer."""
    added = {name: value for name, value in values(path).items() if not names.find(name, parsed.columns)}
    if not added or not parsed.columns:
        return parsed
    if not wanted:
        offer = Offer("partitions", value=True, columns=tuple(added))
        return replace(parsed, offers=(offer, *parsed.offers))
    check_columns(len(parsed.columns) + len(added))
    if any("\0" in value for value in added.values() if value):
        raise Unreadable("the name of one of its folders stands for NUL, which cannot be stored. Rename the folder.")
    return replace(parsed, constants=added)


def _decoded(text: str) -> str:
    """Undo the percent-encoding that writers give these names. One that only looks encoded, as `50%de`, stays."""
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        return text
