"""Rows that are changes to a table, as Debezium and AWS DMS write them, and what Silver needs to apply them."""

import base64
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from incremental_assets.cli.proposal import Line
from incremental_assets.core import names
from incremental_assets.engines import Warehouse

OP = "op"
OPERATIONS = frozenset("IUD")
FULL_LOAD = "LOAD*"
UNAVAILABLE = "__debezium_unavailable_value"
STEP = "audit__step"  # what a row does to the number of rows with its key: 1, 0 or -1

# By connector, the fields of `source` that give an event's place in the log.
_POSITIONS: list[dict[str, str]] = [
    {"commit_lsn": "text", "change_lsn": "text", "event_serial_no": "bigint"},  # SQL Server: hex of a fixed width
    {"commit_lsn": "text", "change_lsn": "text"},  # Db2
    {"lsn": "bigint"},  # PostgreSQL
    {"file": "text", "pos": "bigint", "row": "bigint"},  # MySQL and MariaDB
    {"file": "text", "pos": "bigint"},
    {"scn": "decimal(38,0)"},  # Oracle
]


@dataclass(frozen=True)
class Feed:
    """A sample as the rows of the table that it describes."""

    rows: str  # a relation, with STEP, the file, and a row number that follows the order of that file's changes
    required: dict[str, bool]  # by column, whether every file has it
    deleted_when: Line | None = None
    sources: Mapping[str, list[str]] = field(default_factory=dict)  # a column's name in Bronze, and in a delete
    position: Mapping[str, Line] = field(default_factory=dict)  # further columns, which order the changes
    warnings: list[str] = field(default_factory=list)
    logical_types: Mapping[str, str] = field(default_factory=dict)


def is_full_load(path: str) -> bool:
    """Whether a file is named as DMS names those of its first copy."""
    return bool(re.fullmatch(r"LOAD[0-9A-F]{8}\..*", path.rpartition("/")[2]))


def row_columns(columns: Collection[str]) -> list[str]:
    """The columns of the table that flattened Debezium events describe. There are none in any other file."""
    if OP not in columns or not any(name.startswith("source_") for name in columns):
        return []
    found = [
        match[1] for side in ("after", "before") for name in columns if (match := re.fullmatch(f"{side}_(.+)", name))
    ]
    return list(dict.fromkeys(found))


def recognise(db: Warehouse, sample: str, required: dict[str, bool], paths: Collection[str]) -> Feed:
    """What a sample of the files at some paths is."""
    if own := row_columns(required):
        return _debezium(db, sample, required, own)
    plain = Feed(f"(SELECT *, 1 AS {STEP} FROM {sample})", required)
    seen = {value for (value,) in db.rows(f"SELECT DISTINCT {OP} FROM {sample}") if value} if OP in required else set()
    if not (seen <= OPERATIONS and (seen or all(map(is_full_load, paths)))):
        return plain
    deletes = Line({"column": OP, "values": ["D"], "optional": True}, "I, U and D are changes; a full load has none")
    if OP not in required:
        return replace(plain, deleted_when=deletes)
    rows = f"(SELECT *, CASE {OP} WHEN 'U' THEN 0 WHEN 'D' THEN -1 ELSE 1 END AS {STEP} FROM {sample})"
    return Feed(rows, {name: always for name, always in required.items() if name != OP}, deletes)


def unavailable_rule(db: Warehouse, columns: Sequence[str]) -> Line:
    """A rule against what Debezium sends in place of a large value that did not change, in some text columns."""
    reserved = {
        word for (word,) in db.rows("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'")
    }
    # Quoted only where they must be, since other warehouses fold names to upper case.
    named = [n if re.fullmatch(r"[a-z_][a-z0-9_]*", n) and n not in reserved else db.dialect.quote(n) for n in columns]
    # It is also sent inside an array, and for binary in Base64.
    binary = base64.b64encode(UNAVAILABLE.encode()).decode()
    tests = [f"{name} NOT IN ('{UNAVAILABLE}', '[\"{UNAVAILABLE}\"]', '{binary}')" for name in named]
    return Line(" AND ".join(tests), "or it would overwrite the real value; REPLICA IDENTITY FULL has that sent")


def _debezium(db: Warehouse, sample: str, delivered: Collection[str], own: list[str]) -> Feed:
    q, warnings = db.dialect.quote, []
    sources = {name: [f"after_{name}", f"before_{name}"] for name in own}

    def value(column: str) -> str:
        return q(column) if column in delivered else "NULL::VARCHAR"

    values = "".join(f"if({OP} = 'd', {value(old)}, {value(new)}) AS {q(n)}, " for n, (new, old) in sources.items())
    step, changes = f"CASE {OP} WHEN 'u' THEN 0 WHEN 'd' THEN -1 ELSE 1 END", f"{OP} IN ('r', 'c', 'u', 'd')"
    if others := db.count(f"(FROM {sample} WHERE NOT {changes})"):
        warnings.append(
            f"Events that change no single row, such as a truncate: {others:,}. They have no key, so Silver rejects "
            "them, and keeps the rows that a truncate removed."
        )
    if "source_table" in delivered and len(tables := db.rows(f"SELECT DISTINCT source_table FROM {sample}")) > 1:
        warnings.append(f"The files hold the events of {len(tables)} tables. Give each table files of its own.")

    def filled(fields: Collection[str]) -> bool:
        return all(f"source_{n}" in delivered for n in fields)

    if not (fields := next(filter(filled, _POSITIONS), None)):
        fields = {"ts_ms": "bigint"} if filled(["ts_ms"]) else {}
        warnings.append("No log position was found in the events, so check `order_by`.")
    columns = names.distinct([*own, *(f"source_{name}" for name in fields)])[len(own) :]
    position = {
        column: Line(type if column == f"source_{name}" else {"type": type, "source_column": f"source_{name}"})
        for column, (name, type) in zip(columns, fields.items(), strict=True)
    }
    order = "".join(f"TRY_CAST(source_{name} AS {type}), " for name, type in fields.items()) + names.ROW_NUMBER
    place = f"{names.SOURCE_FILE}, row_number() OVER (ORDER BY {order}) AS {names.ROW_NUMBER}"
    rows = f"(SELECT {values}{place}, {step} AS {STEP} FROM {sample} WHERE {changes})"
    deletes = Line({"column": OP, "values": ["d"]})
    return Feed(rows, dict.fromkeys(own, True), deletes, sources, position, warnings)
