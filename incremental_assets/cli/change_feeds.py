"""Recognising files whose rows are changes to a table, as Debezium and AWS DMS write them.

`recognise` turns a sample into a `Feed`: the rows of the table that the files describe, and the settings that Silver
needs to apply them. Ordinary files give a `Feed` in which every row is an insert.
"""

import base64
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from incremental_assets.cli.proposal import Line
from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError
from incremental_assets.engines import Warehouse

OP = "op"  # the column that says what kind of change a row is
OPERATIONS = frozenset("IUD")  # its values, as DMS writes them
FULL_LOAD = "LOAD*"
UNAVAILABLE = "__debezium_unavailable_value"
STEP = "audit__step"  # what a row does to the number of rows with its key: 1, 0 or -1

_CHANGES_A_ROW = f"{OP} IN ('r', 'c', 'u', 'd')"  # of Debezium's events

# By connector, the fields of `source` that give an event's place in the log, with their types.
_POSITIONS: list[dict[str, str]] = [
    {"commit_lsn": "text", "change_lsn": "text", "event_serial_no": "bigint"},  # SQL Server: hex of a fixed width
    {"commit_lsn": "text", "change_lsn": "text"},  # Db2
    {"lsn": "bigint"},  # PostgreSQL
    {"file": "text", "pos": "bigint", "row": "bigint"},  # MySQL and MariaDB
    {"file": "text", "pos": "bigint"},
    {"scn": "decimal(38,0)"},  # Oracle
    {"ts_ms": "bigint"},  # any other: the time of the change. In a tie, the order of the files and their lines counts.
]


@dataclass(frozen=True, kw_only=True)
class Feed:
    """A sample as the rows of the table that it describes."""

    rows: str  # a relation, with STEP, the file, and a row number that follows the order of that file's changes
    required: dict[str, bool]  # by column, whether every file has it
    deleted_when: Line | None = None
    truncated_when: Line | None = None
    sources: Mapping[str, list[str]] = field(default_factory=dict)  # a column's name in Bronze, and in a delete
    position: Mapping[str, Line] = field(default_factory=dict)  # further columns, which order the changes
    notes: list[str] = field(default_factory=list)
    logical_types: Mapping[str, str] = field(default_factory=dict)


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


def recognise(db: Warehouse, sample: str, required: dict[str, bool], paths: Collection[str]) -> Feed:
    """Return a sample of the files at `paths` as a feed: Debezium's, that of DMS, or one of plain inserts."""
    if row_columns(required):
        return _debezium_feed(db, sample, delivered=required)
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


def unavailable_rule(db: Warehouse, columns: Sequence[str]) -> Line:
    """Return a rule on some text columns, against what Debezium sends for a large value that did not change."""
    keywords = db.rows("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'")
    reserved = {word for (word,) in keywords}
    # It is also sent inside an array, and for binary in Base64.
    binary = base64.b64encode(UNAVAILABLE.encode()).decode()
    conditions = []
    for column in columns:
        # Quoted only where it must be, since other warehouses fold names to upper case.
        is_plain = re.fullmatch(r"[a-z_][a-z0-9_]*", column) and column not in reserved
        name = column if is_plain else db.dialect.quote(column)
        conditions.append(f"{name} NOT IN ('{UNAVAILABLE}', '[\"{UNAVAILABLE}\"]', '{binary}')")
    return Line(" AND ".join(conditions), "or it would overwrite the real value; REPLICA IDENTITY FULL has that sent")


def _is_from_dms(operations: set[str], paths: Collection[str]) -> bool:
    if operations:
        return operations <= OPERATIONS
    return all(is_full_load(path) for path in paths)


def _debezium_feed(db: Warehouse, sample: str, delivered: Collection[str]) -> Feed:
    """Return the feed of flattened Debezium events. A delete has its row in `before`, any other change in `after`."""
    quote = db.dialect.quote
    columns = row_columns(delivered)
    sources = {name: [f"after_{name}", f"before_{name}"] for name in columns}
    _check_one_table(db, sample, delivered)
    position = _log_position(delivered)

    def value(column: str) -> str:
        return quote(column) if column in delivered else "NULL::VARCHAR"

    selected = []
    for name, (after, before) in sources.items():
        selected.append(f"if({OP} = 'd', {value(before)}, {value(after)}) AS {quote(name)}")
    order = [f"TRY_CAST({name} AS {type_name})" for name, type_name in position.items()]
    selected += [
        names.SOURCE_FILE,
        f"row_number() OVER (ORDER BY {', '.join([*order, names.ROW_NUMBER])}) AS {names.ROW_NUMBER}",
        f"CASE {OP} WHEN 'u' THEN 0 WHEN 'd' THEN -1 ELSE 1 END AS {STEP}",
    ]
    return Feed(
        rows=f"(SELECT {', '.join(selected)} FROM {sample} WHERE {_CHANGES_A_ROW})",
        required=dict.fromkeys(columns, True),
        deleted_when=Line({"column": OP, "values": ["d"]}),
        truncated_when=Line({"column": OP, "values": ["t"]}),
        sources=sources,
        position=_position_lines(position, taken=columns),
        notes=_rejected_events(db, sample),
    )


def _rejected_events(db: Warehouse, sample: str) -> list[str]:
    """Return a note on the events that Silver will reject, if there are any."""
    count = db.count(f"(FROM {sample} WHERE NOT {_CHANGES_A_ROW} AND {OP} <> 't')")
    if not count:
        return []
    return [f"Events that change no row, such as a message: {count:,}. They have no key, so Silver rejects them."]


def _check_one_table(db: Warehouse, sample: str, delivered: Collection[str]) -> None:
    """Raise if the events are of several tables, whose keys would overwrite each other."""
    if "source_table" not in delivered:
        return
    tables = db.count(f"(SELECT DISTINCT source_table FROM {sample} WHERE {_CHANGES_A_ROW} OR {OP} = 't')")
    if tables > 1:
        raise DeclarationError(
            f"The files hold the events of {tables} tables, whose keys would overwrite each other. "
            "Give each table files of its own, or choose one table's files with --pattern."
        )


def _log_position(delivered: Collection[str]) -> dict[str, str]:
    """Return the delivered columns that give an event's place in the log, with their types. There may be none."""
    for fields in _POSITIONS:
        columns = {f"source_{name}": type_name for name, type_name in fields.items()}
        if all(column in delivered for column in columns):
            return columns
    return {}


def _position_lines(position: Mapping[str, str], taken: Sequence[str]) -> dict[str, Line]:
    """Declare the columns of a log position in Silver, under names that the table's own columns have not `taken`."""
    silver_names = names.distinct([*taken, *position])[len(taken) :]
    lines = {}
    for name, (source_column, type_name) in zip(silver_names, position.items(), strict=True):
        if name == source_column:
            lines[name] = Line(type_name)
        else:
            lines[name] = Line({"type": type_name, "source_column": source_column})
    return lines
