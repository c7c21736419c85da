"""Proposing a Silver table for a sample of files: its columns, its key and the order of a key's versions.

The types are guessed first. The sample is then cast to them, so that a key is tried on values as Silver sees them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from incremental_assets.cli import change_feeds, column_types, debezium_types, roles
from incremental_assets.cli.change_feeds import STEP, Feed
from incremental_assets.cli.column_types import Guess
from incremental_assets.cli.proposal import Line
from incremental_assets.core import names
from incremental_assets.core.types import Schema
from incremental_assets.engines import Warehouse
from incremental_assets.sql import casts


@dataclass(frozen=True, kw_only=True)
class _TypedSample:
    """A feed's rows, cast to the types that were guessed."""

    db: Warehouse
    feed: Feed
    table: str  # a work table of the different rows
    required: Schema  # the columns that every file has


def propose(
    db: Warehouse, name: str, feed: Feed, key: list[str], partitions: Sequence[str], *, dated: bool
) -> dict[str, Any]:
    """Return the block of a Silver table.

    A `key` is proposed if none is given, and may then include `partitions`. If `dated`, the paths order the files.
    """
    guesses = column_types.propose(db, feed.rows, list(feed.required))
    if feed.sources:
        guesses = debezium_types.refine(db, feed.rows, guesses, logical=feed.logical_types)
    required = {column: guess.cast.target for column, guess in guesses.items() if feed.required[column]}
    given_key = roles.resolve("--key", key, required)
    sample = _TypedSample(db=db, feed=feed, table=_cast_rows(db, feed.rows, guesses), required=required)

    order_by = _propose_order(sample, given_key, dated=dated)
    if given_key:
        key_line = Line(given_key, "as given")
    elif feed.deleted_when:  # changes are filed by their time, so no partition is part of their key
        key_line = _propose_key(sample, name, order_by)
    else:
        key_line = _with_partitions(sample, _propose_key(sample, name, order_by), partitions)

    silver: dict[str, Any] = {"source": name, "key": key_line}
    if order_by:
        silver["order_by"] = Line(order_by, "so an old version that comes late changes nothing")
    if feed.deleted_when:
        silver["deleted_when"] = feed.deleted_when
    texts = [
        column for column in guesses if guesses[column].cast.target.kind == "text" and column not in key_line.value
    ]
    if feed.sources and texts:
        silver["rules"] = {"no_unavailable_values": change_feeds.unavailable_rule(db, texts)}
    silver["columns"] = _column_lines(feed, guesses, key_line.value)
    return silver


def _column_lines(feed: Feed, guesses: Mapping[str, Guess], key: Sequence[str]) -> dict[str, Line]:
    lines = {}
    for column, guess in guesses.items():
        sources = feed.sources.get(column, [])
        if column not in key:
            # Only the key may come from the row as it was: any other column would get its old value in place of NULL.
            sources = sources[:1]
        lines[column] = guess.line(optional=not feed.required[column], sources=sources)
    return lines | dict(feed.position)


def _propose_order(sample: _TypedSample, key: Sequence[str], *, dated: bool) -> list[str]:
    """Return the columns for `order_by`. There may be none."""
    feed = sample.feed
    if feed.position:
        return list(feed.position)
    candidates = [column for column in roles.time_columns(sample.required, roles.CHANGED) if column not in key]
    if not candidates:
        return []
    column = candidates[0]
    if feed.deleted_when:  # a delete may have only its key, and would then lose to the row that it deletes
        has_gaps = sample.db.count(f"(FROM {sample.table} WHERE {sample.db.dialect.quote(column)} IS NULL)")
        if dated or has_gaps:
            return []
    return [column]


def _propose_key(sample: _TypedSample, table_name: str, order_by: Sequence[str]) -> Line:
    db = sample.db
    quote = db.dialect.quote

    def identifies_rows(columns: list[str]) -> bool:
        """Return whether the columns tell the rows of each file apart."""
        identity = [names.SOURCE_FILE, *map(quote, columns)]
        # A key may repeat in a file with different `order_by` values, but only if its name marks it as the id.
        if order_by and len(columns) == 1 and roles.is_own_id(columns[0], table_name):
            identity.append(f"COALESCE({quote(order_by[0])}, '-infinity')")
        return roles.identifies(db, sample.table, identity)

    def identifies_changes(columns: list[str]) -> bool:
        """Return whether every change has the columns, and no file inserts a key twice without a delete in between."""
        has_null = " OR ".join(f"{quote(column)} IS NULL" for column in columns)
        window = f"PARTITION BY {names.SOURCE_FILE}, {db.dialect.listed(columns)} ORDER BY {names.ROW_NUMBER}"
        twice = f"{STEP} = 1 AND LAG({STEP}) OVER ({window}) = 1"
        return not db.count(f"(FROM {sample.table} WHERE {STEP} <> 0 OR {has_null} QUALIFY {has_null} OR ({twice}))")

    eligible = {column: column_type for column, column_type in sample.required.items() if column not in order_by}
    if sample.feed.deleted_when:
        # DMS can put the time of the change before the row's own columns.
        timestamps_last = sorted(eligible, key=lambda column: eligible[column].kind.startswith("timestamp"))
        key = roles.propose_key(
            table_name, {column: eligible[column] for column in timestamps_last}, identifies_changes
        )
    else:
        key = roles.propose_key(table_name, eligible, identifies_rows)
    return Line(key, f"fits the {db.count(sample.feed.rows):,} rows that were read")


def _with_partitions(sample: _TypedSample, key: Line, partitions: Sequence[str]) -> Line:
    """Add to a key each partition column under whose values it repeats: those rows may well be different things."""
    dialect = sample.db.dialect
    added: list[str] = []
    for column in partitions:
        if column not in sample.required:
            continue
        repeating = (
            f"SELECT 1 FROM {sample.table} GROUP BY {dialect.listed([*key.value, *added])} "
            f"HAVING COUNT(DISTINCT {dialect.quote(column)}) > 1"
        )
        if sample.db.count(f"({repeating})"):
            added.append(column)
    if not added:
        return key
    comment = f"it repeats in other folders; if those are versions of one row, remove {', '.join(added)}"
    return Line([*key.value, *added], comment)


def _cast_rows(db: Warehouse, rows: str, guesses: Mapping[str, Guess]) -> str:
    """Make a work table of the different rows as Silver would see them, with empty text as NULL, since it is no key."""
    dialect = db.dialect
    kept = [names.SOURCE_FILE, STEP, names.ROW_NUMBER]
    wanted = {name: (dialect.quote(name), guess.cast) for name, guess in guesses.items()}
    relation, _ = casts.apply(dialect, rows, kept=kept, casts=wanted)
    values = [f"NULLIF(CAST({dialect.quote(name)} AS TEXT), '') AS {dialect.quote(name)}" for name in guesses]
    # Stored before they are grouped: grouping straight over the casts takes DuckDB's planner all the memory there is.
    cast_rows = db.work("cast", f"SELECT {', '.join([*kept, *values])} FROM {relation} c")

    columns = f"{names.SOURCE_FILE}, {STEP}, {dialect.listed(guesses)}"
    first_row = f"MIN({names.ROW_NUMBER}) AS {names.ROW_NUMBER}"
    # Each delete stays: a key that comes and goes leaves several that are alike.
    each_delete = f"if({STEP} < 0, {names.ROW_NUMBER}, 0)"
    return str(db.work("typed", f"SELECT {columns}, {first_row} FROM {cast_rows} GROUP BY {columns}, {each_delete}"))
