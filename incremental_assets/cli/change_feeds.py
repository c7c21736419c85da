"""Recognising files whose rows are changes to a table, as Debezium and AWS DMS write them.

`recognise` turns a sample into a `Feed`: the rows of the table that the files describe, and the settings that Silver
needs to apply them. Ordinary files give a `Feed` in which every row is an insert. The envelopes of other tools
stop `init`, since they would pass for ordinary rows.

Debezium's events are ordered by the time at which the connector read them, since it emits them in the right order.
Nothing else will do alone. A position is missing in an incremental snapshot, and starts again after a failover.
The source's time is that of a statement's start in MySQL, and in a snapshot later than the first changes to its rows.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from incremental_assets.cli.column_types import Guess
from incremental_assets.cli.proposal import Line
from incremental_assets.cli.sampling import SampledFile
from incremental_assets.core import dates, names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.types import BIGINT, TEXT, TIMESTAMP, Type
from incremental_assets.engines import Warehouse
from incremental_assets.sources.files.reading.json.debezium import TABLE_FIELDS
from incremental_assets.sql import casts
from incremental_assets.sql.casts import Cast

OP = "op"  # the column that says what kind of change a row is
OPERATIONS = frozenset("IUD")  # its values, as DMS writes them
FULL_LOAD = "LOAD*"
CHANGE_FILES = "%Y%m%d-%H%M%S%f*"  # as DMS names them
STEP = "audit__step"  # what a row does to the number of rows with its key: 1, 0 or -1

_ROW_CHANGES = "('r', 'c', 'u', 'd')"  # the operations of Debezium's events that have a row
_OPERATION = "audit__operation"

_TEXT = Cast(TEXT, TEXT)
_BIGINT = Cast(TEXT, BIGINT)
_FILE_NUMBER = Cast(TEXT, BIGINT, [dates.TRAILING_NUMBER])
_TIMES = {"ts_us": Cast(TEXT, TIMESTAMP, ["epoch_us"]), "ts_ms": Cast(TEXT, TIMESTAMP, ["epoch_ms"])}
# By connector, the fields of `source` that give an event's place in the log.
_POSITIONS: list[dict[str, Cast]] = [
    {"commit_lsn": _TEXT, "change_lsn": _TEXT, "event_serial_no": _BIGINT},  # SQL Server: hex of a fixed width
    {"commit_lsn": _TEXT, "change_lsn": _TEXT},  # Db2
    {"lsn": _BIGINT},  # PostgreSQL
    {"file": _FILE_NUMBER, "pos": _BIGINT, "row": _BIGINT},  # MySQL and MariaDB
    {"file": _FILE_NUMBER, "pos": _BIGINT},
    {"scn": Cast(TEXT, Type("decimal", 38, 0))},  # Oracle
]
_ADDED = "__"  # before the fields that Debezium adds to a row which it has unwrapped
_DELETED = "deleted"  # one of those

# The columns by which the envelopes are known that no settings apply rightly
_FOREIGN_ENVELOPES = {
    "Canal": {"data", "database", "table", "type", "is_ddl"},
    "Maxwell": {"data", "database", "table", "type", "ts"},
    "GoldenGate": {"table", "op_type", "op_ts"},
    "wal2json": {"action", "schema", "table", "columns"},
    "Datastream": {"read_method", "source_metadata", "payload"},
    "DynamoDB Streams": {"event_name", "dynamodb"},
    "MongoDB's change streams": {"operation_type", "document_key"},
    "Debezium's connector for MongoDB": {"op", "after", "source_collection"},
}


@dataclass(frozen=True, kw_only=True)
class Feed:
    """A sample as the rows of the table that it describes."""

    rows: str  # a relation, with STEP, the file, and a row number that follows the order of that file's changes
    required: dict[str, bool]  # by column, whether every file has it
    deleted_when: Line | None = None
    truncated_when: Line | None = None
    sources: Mapping[str, list[str]] = field(default_factory=dict)  # a column's name in Bronze, and in a delete
    position: Mapping[str, Line] = field(default_factory=dict)  # further columns, which order the changes
    source_time: str | None = None  # the one of those that says when the source made a change
    is_debezium: bool = False
    fractions: Collection[str] = ()  # the columns in which JSON has had a number with a fraction, and not a string
    needs_position: bool = False  # the events have no time, so that one without a position has no place
    notes: list[str] = field(default_factory=list)
    stated_types: Mapping[str, Guess] = field(default_factory=dict)  # by the events' schema


def is_full_load(path: str) -> bool:
    """Return whether a file is named as DMS names the files of its first copy."""
    file_name = path.rpartition("/")[2]
    return bool(re.fullmatch(r"LOAD[0-9A-F]{8}\..*", file_name))


def row_columns(columns: Collection[str]) -> list[str]:
    """Return the columns of the table that flattened Debezium events describe. Any other file has none."""
    if OP not in columns or not any(name.startswith("source_") for name in columns):
        return []
    found = []
    for side in ("after", "before"):
        for name in columns:
            if match := re.fullmatch(f"{side}_(.+)", name):
                found.append(match[1])
    return list(dict.fromkeys(found))


def table_of(file: SampledFile) -> str | None:
    """Return the name of the table that a file's first event is of, or None if it has no events of Debezium's."""
    fields = _table_fields(_event_fields([file]))
    if not fields:
        return None
    parts = [next((value for value in file.values(column) if value), "") for column in fields]
    if not parts[-1]:
        return None
    return ".".join(part for part in parts if part)


def recognise(
    db: Warehouse, sample: str, required: dict[str, bool], *, files: Sequence[SampledFile], paths: Collection[str]
) -> Feed:
    """Return a sample of some `files` as a feed: Debezium's, that of DMS, or one of plain inserts.

    `paths` are those of all the table's files.
    """
    _check_envelope(files)
    fields = _event_fields(files)
    if fields:
        _check_one_table(db, sample, fields)
        stated = {column: guess for file in files for column, guess in file.stated_types.items()}
        feed = _debezium_feed(db, sample, required, fields=fields, stated=stated)
        return replace(feed, fractions=_fractions(feed, files))
    inserts = f"(SELECT *, 1 AS {STEP} FROM {sample})"
    operations = set()
    if OP in required:
        operations = {value for (value,) in db.rows(f"SELECT DISTINCT {OP} FROM {sample}") if value}
    if not _is_from_dms(operations, paths):
        return Feed(rows=inserts, required=required)

    deletes = Line({"column": OP, "values": ["D"], "optional": True}, "I, U and D are changes; a full load has none")
    if OP not in required:
        return Feed(rows=inserts, required=required, deleted_when=deletes)
    return Feed(
        rows=f"(SELECT *, CASE {OP} WHEN 'U' THEN 0 WHEN 'D' THEN -1 ELSE 1 END AS {STEP} FROM {sample})",
        required={name: in_every_file for name, in_every_file in required.items() if name != OP},
        deleted_when=deletes,
    )


def _is_from_dms(operations: set[str], paths: Collection[str]) -> bool:
    if operations:
        return operations <= OPERATIONS
    return all(is_full_load(path) for path in paths)


def _check_envelope(files: Sequence[SampledFile]) -> None:
    """Raise if the files hold the change events of a tool that `init` has no settings for."""
    for file in files:
        columns = set(file.parsed.columns)
        for tool, signature in _FOREIGN_ENVELOPES.items():
            if signature <= columns:
                raise DeclarationError(
                    f"{file.path} holds change events in the envelope of {tool}. Loaded as rows, its deletes would "
                    "stay, and its key would be the message's. Have each change written as one row, with a column "
                    "that marks a delete, and name that in `deleted_when`. Or leave these files out with --pattern."
                )


def _event_fields(files: Sequence[SampledFile]) -> dict[str, str]:
    """Return the columns that describe Debezium's events, by their names in its envelope. Other files have none."""
    columns = [column for file in files for column in file.parsed.columns]
    if row_columns(columns):
        return {column: column for column in columns if not column.startswith(("before", "after"))}
    added = {}
    for file in files:
        for header, column in zip(file.parsed.header, file.parsed.own_columns, strict=True):
            if header.startswith(_ADDED):
                added[names.snake(header)] = column
    if OP not in added and _DELETED not in added:
        return {}
    # A field that only `source` has may be named without it.
    own = (OP, _DELETED, *_TIMES)
    return {
        name if name in own or name.startswith("source_") else f"source_{name}": column
        for name, column in added.items()
    }


def _debezium_feed(
    db: Warehouse, sample: str, required: dict[str, bool], *, fields: Mapping[str, str], stated: Mapping[str, Guess]
) -> Feed:
    """Return the feed of Debezium's events, be they flattened envelopes or unwrapped rows.

    In an envelope, a delete has its row in `before`, and any other change in `after`.
    """
    quote = db.dialect.quote
    sources = {name: [f"after_{name}", f"before_{name}"] for name in row_columns(required)}
    if OP in fields:
        operation = quote(fields[OP])
        deleted_when = Line({"column": fields[OP], "values": ["d"]})
    else:
        operation = f"if(lower({quote(fields[_DELETED])}) = 'true', 'd', 'u')"
        deleted_when = Line({"column": fields[_DELETED]})

    def value(column: str) -> str:
        return quote(column) if column in required else "NULL::VARCHAR"

    if sources:
        values = {name: f"if({OP} = 'd', {value(old)}, {value(new)})" for name, (new, old) in sources.items()}
    else:
        values = {name: quote(name) for name in required if name not in fields.values()}
    order = _order(fields, required)
    typed, _ = casts.apply(
        db.dialect,
        f"(SELECT *, {operation} AS {_OPERATION} FROM {sample})",
        kept=[*map(quote, required), names.SOURCE_FILE, names.ROW_NUMBER, _OPERATION],
        casts={f"audit__order_{name}": (quote(fields[name]), cast) for name, cast in order.items()},
    )
    terms = [*(f"audit__order_{name} NULLS FIRST" for name in order), names.ROW_NUMBER]
    selected = [
        *(f"{sql} AS {quote(name)}" for name, sql in values.items()),
        names.SOURCE_FILE,
        f"row_number() OVER (ORDER BY {', '.join(terms)}) AS {names.ROW_NUMBER}",
        f"CASE {_OPERATION} WHEN 'u' THEN 0 WHEN 'd' THEN -1 ELSE 1 END AS {STEP}",
    ]
    rows = db.work("changes", f"SELECT {', '.join(selected)} FROM {typed} c WHERE {_OPERATION} IN {_ROW_CHANGES}")

    # In Silver they take names that the table's own columns do not have.
    wanted = [re.sub("ts_[mu]s", "time", name if name.startswith("source_") else f"event_{name}") for name in order]
    silver_names = dict(zip(order, names.distinct([*values, *wanted])[len(values) :], strict=True))
    position = {}
    for name, silver_name in silver_names.items():
        renamed = [] if silver_name == fields[name] else [fields[name]]
        position[silver_name] = Guess(order[name]).line(optional=not required[fields[name]], sources=renamed)
    notes = _rejected_events(db, sample, operation)
    if not stated:
        notes.append("The events have no schema, so check the types: a date may be a number, and a decimal Base64.")
    return Feed(
        rows=str(rows),
        required={name: name in sources or required[name] for name in values},
        deleted_when=deleted_when,
        truncated_when=Line({"column": OP, "values": ["t"]}) if sources else None,  # unwrapping drops the truncates
        sources=sources,
        position=position,
        source_time=next((silver_names[name] for name in order if name.startswith("source_ts_")), None),
        is_debezium=True,
        needs_position=bool(order) and not any(cast.target == TIMESTAMP for cast in order.values()),
        notes=notes,
        stated_types=stated,
    )


def _fractions(feed: Feed, files: Sequence[SampledFile]) -> list[str]:
    marks = {mark for file in files if file.parsed.marks_numbers for mark in file.values(names.NUMBERS) if mark}
    marked = {letters for mark in marks for letters in mark.split(",")}
    return [name for name in feed.required if names.letters(feed.sources.get(name, [name])[0]) in marked]


def _order(fields: Mapping[str, str], required: Mapping[str, bool]) -> dict[str, Cast]:
    """Return the fields that order the events. Without any, the order of the files and of their lines counts."""

    def finest_time(prefix: str) -> dict[str, Cast]:
        for name, cast in _TIMES.items():
            if prefix + name in fields and required[fields[prefix + name]]:
                return {prefix + name: cast}
        return {}

    read_at = finest_time("")
    changed_at = finest_time("source_")
    position = _log_position(fields)
    if "source_file" not in position:
        return read_at | changed_at | position
    if read_at:  # a statement that has waited for a lock started before the one that it follows
        return read_at | position | changed_at
    return changed_at | position if changed_at else {}


def _log_position(fields: Collection[str]) -> dict[str, Cast]:
    """Return the fields that give an event's place in the log. There may be none."""
    for of_connector in _POSITIONS:
        position = {f"source_{name}": cast for name, cast in of_connector.items()}
        if all(name in fields for name in position):
            return position
    return {}


def _rejected_events(db: Warehouse, sample: str, operation: str) -> list[str]:
    """Return a note on the events that Silver will reject, if there are any."""
    count = db.count(f"(FROM {sample} WHERE {operation} NOT IN {_ROW_CHANGES} AND {operation} <> 't')")
    if not count:
        return []
    return [f"Events that change no row, such as a message: {count:,}. They have no key, so Silver rejects them."]


def _table_fields(fields: Mapping[str, str]) -> list[str]:
    """Return the columns that name an event's table, if the events say it."""
    if "source_table" not in fields:
        return []
    return [fields[f"source_{name}"] for name in TABLE_FIELDS if f"source_{name}" in fields]


def _check_one_table(db: Warehouse, sample: str, fields: Mapping[str, str]) -> None:
    """Raise if the events are of several tables, whose keys would overwrite each other."""
    columns = _table_fields(fields)
    if not columns:
        return
    has_table = f"{db.dialect.quote(columns[-1])} <> ''"
    tables = db.count(f"(SELECT DISTINCT {db.dialect.listed(columns)} FROM {sample} WHERE {has_table})")
    if tables > 1:
        raise DeclarationError(
            f"The files hold the events of {tables} tables, whose keys would overwrite each other. "
            "Give each table files of its own, or choose one table's files with --pattern."
        )
