"""A file lacks a column that Silver reads: whether that refuses it, and which setting would give the column."""

from collections.abc import Collection, Sequence

from incremental_assets.core import names
from incremental_assets.engines.duckdb.dialect import DuckDBDialect
from incremental_assets.engines.local import local_duckdb
from incremental_assets.sources.files.reading.csv.structure import is_numeric
from incremental_assets.sources.files.reading.parsed import Parsed
from incremental_assets.sources.needs import Need
from incremental_assets.sql.expressions import is_any_of

SPARSE = ("jsonl", "json")  # the formats in which a row leaves out what is NULL

_READER = DuckDBDialect()


def refuses(lacking: Sequence[Need], parsed: Parsed, format: str | None, ever: Collection[str]) -> bool:
    """Whether a file is refused for what it lacks. `ever` are the columns that any file has had."""
    if format not in SPARSE:
        return not only_deletes(parsed, lacking)
    # Rows without a key are rejected. Only where all would be, for want of a setting, is the file kept for later.
    keys = [need for need in lacking if need.key]
    return bool(advice(keys, parsed, format)) or not all(need.is_met(ever) for need in keys)


def advice(lacking: Sequence[Need], parsed: Parsed, format: str | None) -> str:
    """The setting under which the file would have some of these columns, if there is one."""
    for setting, value, columns, _ in parsed.offers:
        if given := [need.names[0] for need in lacking if need.is_met(columns)]:
            return f"Set `{setting}: {'true' if value is True else value}`, which gives {', '.join(given)}."
    if format in ("csv", "xlsx") and (any(need.key for need in lacking) or any(map(is_numeric, parsed.header))):
        return "If its first row is data, and no header, set `column_names`."
    return ""


def never_delivered(need: Need, remedy: str) -> str:
    """The warning for a column that is NULL in every row so far."""
    return (
        f"No file has had {' or '.join(need.names)}, which silver/{need.silver} reads, so it is NULL. "
        + (remedy or "Check the name, and `flatten`, `records` and `partitions`.")
        + " If it is only rare, mark the column `optional: true`."
    )


def only_deletes(parsed: Parsed, lacking: Sequence[Need]) -> bool:
    """Whether the columns that a file lacks are ones that none of its rows needs."""
    kept = []
    for marker in (need.unless for need in lacking):
        if not marker or not (column := names.find(marker.column, parsed.columns)):
            return False
        text = f"COALESCE(TRIM({_READER.quote(column)}), '')"
        kept.append(f"NOT {is_any_of(_READER, text, marker.values)}")
    with local_duckdb() as reader:
        return not reader.execute(f"FROM ({parsed.select}) WHERE {' OR '.join(kept)} LIMIT 1").fetchall()
