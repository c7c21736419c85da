"""A Silver table for a sample of files: its columns, its key and the order of a key's versions."""

from collections.abc import Mapping, Sequence
from typing import Any

from incremental_assets.cli import change_feeds, column_types, debezium_types, roles
from incremental_assets.cli.change_feeds import STEP, Feed
from incremental_assets.cli.proposal import Line
from incremental_assets.core import names
from incremental_assets.core.types import Schema
from incremental_assets.engines import Warehouse
from incremental_assets.sql import casts


def propose(
    db: Warehouse, name: str, feed: Feed, key: list[str], partitions: Sequence[str], dated: bool
) -> dict[str, Any]:
    """`key` is proposed if empty. `partitions` are columns that may be part of it, and `dated` paths give an order."""
    guesses = column_types.propose(db, feed.rows, list(feed.required))
    if feed.sources:
        guesses = debezium_types.refine(db, feed.rows, guesses, feed.logical_types)
    required = {column: guess.cast.target for column, guess in guesses.items() if feed.required[column]}
    key, typed = roles.resolve("--key", key, required), _typed(db, feed.rows, guesses)
    order_by = [column for column in roles.moments(required, roles.CHANGED) if column not in key][:1]
    if feed.deleted_when:  # a delete may have only its key, and would then lose to the row that it deletes
        gaps = order_by and db.count(f"(FROM {typed} WHERE {db.dialect.quote(order_by[0])} IS NULL)")
        order_by = list(feed.position) or ([] if dated or gaps else order_by)
    chosen = Line(key, "as given")
    if not key:
        chosen = _key(db, name, feed, typed, {c: t for c, t in required.items() if c not in order_by}, order_by)
        if not feed.deleted_when:  # changes are filed by their time, not by their key
            chosen = _within_partitions(db, typed, chosen, [column for column in partitions if column in required])

    silver: dict[str, Any] = {"source": name, "key": chosen}
    if order_by:
        silver["order_by"] = Line(order_by, "so an old version that comes late changes nothing")
    if feed.deleted_when:
        silver["deleted_when"] = feed.deleted_when
    # Only the key may come from the row as it was: any other column would get its old value back in place of NULL.
    columns = {
        column: guess.line(not feed.required[column], feed.sources.get(column, [])[: 1 + (column in chosen.value)])
        for column, guess in guesses.items()
    }
    if feed.sources and (
        texts := [c for c, guess in guesses.items() if guess.cast.target.kind == "text" and c not in chosen.value]
    ):
        silver["rules"] = {"no_unavailable_values": change_feeds.unavailable_rule(db, texts)}
    return silver | {"columns": columns | dict(feed.position)}


def _key(db: Warehouse, name: str, feed: Feed, typed: str, eligible: Schema, order_by: Sequence[str]) -> Line:
    q = db.dialect.quote

    def identifies_rows(columns: list[str]) -> bool:
        # A key may repeat in a file with different `order_by` values, but only if its name marks it as the id.
        versioned = order_by and len(columns) == 1 and roles.is_own_id(columns[0], name)
        versions = [f"COALESCE({q(order_by[0])}, '-infinity')"] if versioned else []
        return roles.identifies(db, typed, [names.SOURCE_FILE, *map(q, columns), *versions])

    def identifies_changes(columns: list[str]) -> bool:
        """Every change has it, and no file inserts two rows under it without a delete between them."""
        empty = " OR ".join(f"{q(column)} IS NULL" for column in columns)
        window = f"PARTITION BY {names.SOURCE_FILE}, {db.dialect.listed(columns)} ORDER BY {names.ROW_NUMBER}"
        twice = f"{STEP} = 1 AND LAG({STEP}) OVER ({window}) = 1"
        return not db.count(f"(FROM {typed} WHERE {STEP} <> 0 OR {empty} QUALIFY {empty} OR ({twice}))")

    if feed.deleted_when:  # DMS can put the time of the change before the row's own columns
        eligible = dict(sorted(eligible.items(), key=lambda column: column[1].kind.startswith("timestamp")))
    key = roles.propose_key(name, eligible, identifies_changes if feed.deleted_when else identifies_rows)
    return Line(key, f"fits the {db.count(feed.rows):,} rows that were read")


def _within_partitions(db: Warehouse, typed: str, key: Line, partitions: Sequence[str]) -> Line:
    """The key, with each partition column under whose values it repeats: those rows may well be different things."""
    d, columns = db.dialect, list(key.value)
    for column in partitions:
        values = f"COUNT(DISTINCT {d.quote(column)})"
        if db.count(f"(SELECT 1 FROM {typed} GROUP BY {d.listed(columns)} HAVING {values} > 1)"):
            columns.append(column)
    if not (added := columns[len(key.value) :]):
        return key
    return Line(columns, f"it repeats in other folders; if those are versions of one row, remove {', '.join(added)}")


def _typed(db: Warehouse, sample: str, guesses: Mapping[str, column_types.Guess]) -> str:
    """The sample's different rows as Silver would see them, with empty text as NULL, since it is no key."""
    d, kept = db.dialect, [names.SOURCE_FILE, STEP]
    wanted = {name: (d.quote(name), guess.cast) for name, guess in guesses.items()}
    relation, _ = casts.apply(d, sample, [*kept, names.ROW_NUMBER], wanted)
    columns = [f"NULLIF(CAST({d.quote(name)} AS TEXT), '') AS {d.quote(name)}" for name in guesses]
    # Stored before they are grouped: grouping straight over the casts takes DuckDB's planner all the memory there is.
    rows = db.work("cast", f"SELECT {', '.join([*kept, names.ROW_NUMBER, *columns])} FROM {relation} c")
    # Each delete stays: a key that comes and goes leaves several that are alike.
    alike = f"{', '.join(kept)}, {d.listed(guesses)}, if({STEP} < 0, {names.ROW_NUMBER}, 0)"
    first = f"MIN({names.ROW_NUMBER}) AS {names.ROW_NUMBER}"
    return str(db.work("typed", f"SELECT {', '.join(kept)}, {d.listed(guesses)}, {first} FROM {rows} GROUP BY {alike}"))
