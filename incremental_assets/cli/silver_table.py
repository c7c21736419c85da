"""Proposing a Silver table for a sample of files: its columns, its key and the order of a key's versions.

The types are guessed first. The sample is then cast to them, so that a key is tried on values as Silver sees them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from incremental_assets.cli import column_types, debezium_types, roles
from incremental_assets.cli.change_feeds import STEP, Feed
from incremental_assets.cli.column_types import Guess
from incremental_assets.cli.overlap import Deliveries
from incremental_assets.cli.proposal import Line
from incremental_assets.cli.questions import Questions
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.engines import Warehouse
from incremental_assets.sql import casts

_FIRST_UNNAMED = "column_1"
_GUESSED = Line(True, "from a sample, so data that contradicts it is held; remove once checked")
_NO_PARTITION = Line({"type": "text", "default": "-"}, "a part of the key, which not every folder gives")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What a table's files say beside their rows."""

    partitions: Mapping[str, bool]  # the folders' columns that belong in the key, and whether every path has a value
    captured_at: str | None  # the pattern by which the paths order the files
    is_headerless: bool  # so that the columns' names are made up
    deliveries: Deliveries
    is_one_per_time: bool  # the paths have times, and each time has one file, in each partition
    of_one_time: Deliveries  # the files of the last time that has several, if one has

    @property
    def file_column(self) -> tuple[str, Line]:
        """The name and the declaration of a column that tells one file's rows from another's."""
        if self.captured_at is None:
            return "file_path", Line({"type": "text", "source_column": names.SOURCE_FILE})
        if "%H" in self.captured_at:
            return "file_time", Line({"type": "timestamp", "source_column": names.INGESTED}, "from the file's path")
        return "file_date", Line({"type": "date", "source_column": names.INGESTED}, "from the file's path")


def propose(db: Warehouse, name: str, feed: Feed, *, layout: Layout, questions: Questions) -> dict[str, Any]:
    """Return the block of a Silver table. The user is asked for a key that is not evident."""
    guesses = column_types.propose(db, feed.rows, list(feed.required))
    if feed.is_debezium:
        guesses = debezium_types.refine(db, feed, guesses)
    sample = _TypedSample(db, name, feed, guesses=guesses, layout=layout)

    key = []
    given = questions.given(roles.KEY_OPTION, name)
    if given is None:
        key = sample.evident_key()
    key_is_guessed = bool(key)
    if key_is_guessed:
        key_line = Line(key, _key_comment(db.count(feed.rows), layout))
    else:
        nameable = [*dict.fromkeys([*sample.required, *layout.partitions]), sample.file_column]
        answer = given or questions.ask(roles.key_question(name, sample.key_choices(), nameable))
        if answer != roles.NO_KEY:
            key = roles.resolve(roles.KEY_OPTION, answer.split(","), nameable)
        elif feed.deleted_when:
            raise DeclarationError(f"The files of {name} hold changes to rows, which need a key. Name its columns.")
        key_line = Line(key, "as given" if key else "as given: every record is kept")

    silver: dict[str, Any] = {"source": name, "key": key_line}
    if sample.file_column in key and layout.captured_at and not feed.deleted_when:
        silver |= _replacing_lines(sample, key, layout)
    order_by = sample.order_by(key) if key else []
    if order_by:
        silver["order_by"] = Line(order_by, "so an old version that comes late changes nothing")
    if feed.deleted_when:
        silver["deleted_when"] = feed.deleted_when
    if feed.truncated_when:
        silver["truncated_when"] = feed.truncated_when
        silver["max_delete_ratio"] = Line(1, "so a truncate is applied; at 0.5 it would wait for `confirm`")
    texts = [column for column, guess in guesses.items() if guess.cast.target.kind == "text"]
    if key_is_guessed or len(texts) < len(guesses):
        silver["guessed"] = _GUESSED
    if feed.is_debezium:
        silver["when_absent"] = Line("clear", "an event is a whole row; only Debezium's unavailable value is kept")
    if feed.needs_position:
        has_position = Line(f"{order_by[0]} IS NOT NULL", "nothing else orders the events; add.fields=ts_ms would")
        silver.setdefault("rules", {})["has_position"] = has_position
    if feed.source_time:
        silver["history"] = Line(
            {"valid_from": feed.source_time}, "to keep versions, by the source's time", active=False
        )
    silver["columns"] = _column_lines(feed, guesses, key)
    for column in key:
        if column == sample.file_column:
            silver["columns"][column] = layout.file_column[1]
        elif column in layout.partitions and not layout.partitions[column]:
            silver["columns"][column] = _NO_PARTITION
    return silver


def _replacing_lines(sample: _TypedSample, key: Sequence[str], layout: Layout) -> dict[str, Line]:
    """Return the lines for reports, whose `key` has the file's date. Where that is all it has, no key is needed."""
    scope = [column for column in key if column == sample.file_column or column in layout.partitions]
    if not sample.can_replace(key):
        return {"replace_by": Line(scope, "if a later file of a date replaces the earlier one", active=False)}
    lines = {"replace_by": Line(scope, "a later file of a date replaces the earlier one")}
    if scope == key and not sample.has_one_row_per_file:
        lines["key"] = Line([], "every record of a date's file is kept")
    return lines


def _key_comment(rows: int, layout: Layout) -> str:
    comment = f"fits the {rows:,} rows that were read"
    if layout.partitions:
        comment += f"; if a row can move between folders, remove {', '.join(layout.partitions)}"
    return comment


def _column_lines(feed: Feed, guesses: Mapping[str, Guess], key: Sequence[str]) -> dict[str, Line]:
    lines = {}
    for column, guess in guesses.items():
        sources = feed.sources.get(column, [])
        if column not in key:
            # Only the key may come from the row as it was: any other column would get its old value in place of NULL.
            sources = sources[:1]
        lines[column] = guess.line(optional=not feed.required[column], sources=sources)
    return lines | dict(feed.position)


class _TypedSample:
    """The rows of the table `name`, cast to the types that were guessed, on which keys are tried."""

    def __init__(self, db: Warehouse, name: str, feed: Feed, *, guesses: Mapping[str, Guess], layout: Layout) -> None:
        self._db = db
        self._name = name
        self._feed = feed
        self._layout = layout
        self._table = _cast_rows(db, feed.rows, guesses)
        self.required = {column: guess.cast.target for column, guess in guesses.items() if feed.required[column]}
        self.file_column = names.distinct([*guesses, layout.file_column[0]])[-1]
        self._likely_order = self.order_by(key=())
        others = {*self._likely_order, *layout.partitions}
        self._eligible = {column: kind for column, kind in self.required.items() if column not in others}
        if feed.deleted_when:  # DMS can put the time of the change before the row's own columns
            self._eligible = dict(sorted(self._eligible.items(), key=lambda item: item[1].kind.startswith("timestamp")))

    def order_by(self, key: Sequence[str]) -> list[str]:
        """Return the columns for `order_by`. There may be none."""
        feed = self._feed
        if feed.is_debezium:
            return list(feed.position)
        if self.file_column in key and self.can_replace(key):
            return []
        candidates = [column for column in roles.time_columns(self.required, roles.CHANGED) if column not in key]
        if not candidates:
            return []
        column = candidates[0]
        if feed.deleted_when:  # a delete may have only its key, and would then lose to the row that it deletes
            has_gaps = self._db.count(f"(FROM {self._table} WHERE {self._db.dialect.quote(column)} IS NULL)")
            if self._layout.captured_at or has_gaps:
                return []
        return [column]

    def evident_key(self) -> list[str]:
        """Return the key if the names and the rows leave no doubt of it, and otherwise no column."""
        if self._layout.is_headerless:
            key = self._leading_id()
        else:
            key = roles.evident_key(self._name, self._eligible, self._is_key)
        if not key:
            return []
        key = [*key, *self._layout.partitions]
        holds_versions = self._likely_order or self._feed.deleted_when
        if not holds_versions and self._layout.deliveries.overlap(key).suggests_reports:
            return []
        return key

    def key_choices(self) -> dict[str, str]:
        """Return the keys that the rows allow, as the option takes them, each with what it means."""
        keys = roles.possible_keys(self._name, self._eligible, self._is_key)
        if self._layout.is_headerless and _FIRST_UNNAMED in self._eligible and self._is_key([_FIRST_UNNAMED]):
            keys.insert(0, [_FIRST_UNNAMED])
        keys = [[*key, *self._layout.partitions] for key in keys]
        choices = {",".join(key): "a later file's row replaces an earlier one's" for key in keys}
        if self._feed.deleted_when:
            return choices
        per_file = keys[:2]
        whole_file = list(self._layout.partitions)
        if self.has_one_row_per_file:
            per_file.insert(0, whole_file)
        meaning = "each file's rows are kept"
        if self._layout.is_one_per_time:
            meaning += ", until a later file of that date replaces them"
        choices |= {",".join([self.file_column, *key]): meaning for key in per_file}
        if self._layout.is_one_per_time:
            choices.setdefault(",".join([self.file_column, *whole_file]), f"no key: {meaning}")
        return choices | {roles.NO_KEY: "no key: every record is kept, and a file that is rewritten replaces its own"}

    @cached_property
    def has_one_row_per_file(self) -> bool:
        """Whether each file has one row."""
        return roles.identifies(self._db, self._feed.rows, [names.SOURCE_FILE])

    def can_replace(self, key: Sequence[str]) -> bool:
        """Return whether a file is all that there is for its date, and for the partitions in a key."""
        layout = self._layout
        if self._feed.deleted_when or not set(layout.partitions) <= set(key):
            return False
        if layout.is_one_per_time:
            return True
        # A correction repeats most of the file that it corrects, and the parts of one report do not.
        own_columns = [column for column in key if column != self.file_column]
        return layout.of_one_time.overlap(own_columns).shares_most_keys

    def _leading_id(self) -> list[str]:
        """Return the first of columns that have no names, if it holds ids. Otherwise return no column."""
        first = next(iter(self._eligible), None)
        if first is None or not self._is_key([first]):
            return []
        if self._feed.deleted_when:  # a copy of a database's table, whose key comes first
            return [first]
        if not roles.is_whole_number(self._eligible[first]):
            return []
        is_pandas_index = self._db.count(f"(FROM {self._table} WHERE {self._db.dialect.quote(first)} = '0')")
        return [] if is_pandas_index else [first]

    def _is_key(self, columns: list[str]) -> bool:
        if self._feed.deleted_when:
            return self._identifies_changes(columns)
        return self._identifies_rows(columns)

    def _identifies_rows(self, columns: list[str]) -> bool:
        """Return whether the columns tell the rows of each file apart."""
        quote = self._db.dialect.quote
        identity = [names.SOURCE_FILE, *map(quote, columns)]
        # A key may repeat in a file with different `order_by` values, but only if its name marks it as the id.
        if self._likely_order and len(columns) == 1 and roles.is_own_id(columns[0], self._name):
            identity.append(f"COALESCE({quote(self._likely_order[0])}, '-infinity')")
        return roles.identifies(self._db, self._table, identity)

    def _identifies_changes(self, columns: list[str]) -> bool:
        """Return whether every change has the columns, and no file inserts a key twice without a delete in between."""
        dialect = self._db.dialect
        has_null = " OR ".join(f"{dialect.quote(column)} IS NULL" for column in columns)
        window = f"PARTITION BY {names.SOURCE_FILE}, {dialect.listed(columns)} ORDER BY {names.ROW_NUMBER}"
        twice = f"{STEP} = 1 AND LAG({STEP}) OVER ({window}) = 1"
        faults = f"FROM {self._table} WHERE {STEP} <> 0 OR {has_null} QUALIFY {has_null} OR ({twice})"
        return not self._db.count(f"({faults})")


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
