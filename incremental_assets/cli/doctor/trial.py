"""The checks that run a tiny pipeline as any other is run: two files, with a row for each outcome of a merge."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from incremental_assets.cli.doctor.checks import REPORT_IT, Finding, check, failed, passed
from incremental_assets.core import names
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.types import BIGINT, TEXT, Schema
from incremental_assets.declaration import Declaration
from incremental_assets.pipeline import Pipeline
from incremental_assets.pipeline.table import run_table
from incremental_assets.state.session import Session

# Their names differ, since the two may share a schema.
BRONZE = TableKey("bronze", "loaded")
SILVER = TableKey("silver", "merged")

_REMEDY = f"See first to any failure above. {REPORT_IT}"
_OUTCOMES = ("rejected", "duplicate", "stale", "unchanged", "inserted", "updated", "deleted")
_HEADER = "id,version,amount,deleted"
# `a` and `A` are two keys, unless a collation takes them for one.
_FIRST_FILE = ["a,1,10,no", "A,1,20,no", "b,1,29,no", "b,3,30,no", "c,1,40,no", "x,1,n/a,no"]
_SECOND_FILE = ["a,2,11,no", "A,1,20,no", "b,2,31,no", "c,2,,yes", "é,1,50,no"]

_SILVER_COLUMNS: Schema = {"id": TEXT, "version": BIGINT, "amount": BIGINT}
_AFTER_FIRST = [("A", 1, 20), ("a", 1, 10), ("b", 3, 30), ("c", 1, 40)]
_AFTER_SECOND = [("A", 1, 20), ("a", 2, 11), ("b", 3, 30), ("é", 1, 50)]

_HISTORY_COLUMNS: Schema = {"id": TEXT, names.VALID_FROM: BIGINT, names.VALID_TO: BIGINT, "amount": BIGINT}
_VERSIONS = [
    ("A", 1, None, 20),
    ("a", 1, 2, 10),
    ("a", 2, None, 11),
    ("b", 1, 2, 29),
    ("b", 2, 3, 31),  # which came late
    ("b", 3, None, 30),
    ("c", 1, 2, 40),
    ("é", 1, None, 50),
]


def declare(pipeline: Declaration, landing: Path) -> Pipeline:
    """Return the trial pipeline, in a pipeline's warehouse and schemas. Only a `Scratch` session may run it."""
    silver = {
        "source": BRONZE.name,
        "key": "id",
        "order_by": "version",
        "columns": {name: str(column_type) for name, column_type in _SILVER_COLUMNS.items()},
        "deleted_when": {"column": "deleted"},
        "history": True,
    }
    # A pipeline that names each of a layer's tables itself needs no grant on that layer's schema.
    used = {key.layer for key, table in pipeline.tables.items() if not table.named_table()}
    schemas = {layer: name if layer in used else pipeline.schemas.incremental for layer, name in pipeline.schemas}
    content = {
        "warehouse": pipeline.warehouse,
        "schemas": schemas,
        "bronze": {BRONZE.name: {"files": {"path": str(landing), "pattern": "*.csv"}}},
        "silver": {SILVER.name: silver},
    }
    return Pipeline.from_content(content, pipeline.root, "the trial")


@check(_REMEDY)
def load(session: Session) -> Finding:
    """A first file makes the state, Bronze and Silver."""
    _deliver(session, "1.csv", _FIRST_FILE)
    return _merge(session, {"rejected": 1, "duplicate": 1, "inserted": 4}, _AFTER_FIRST)


@check(_REMEDY)
def increment(session: Session) -> Finding:
    """A second file is merged alone."""
    _deliver(session, "2.csv", _SECOND_FILE)
    counts = {"stale": 1, "unchanged": 1, "inserted": 1, "updated": 1, "deleted": 1}
    return _merge(session, counts, _AFTER_SECOND)


@check(_REMEDY)
def history(session: Session) -> Finding:
    """The two merges have left every version, a late one in its place."""
    versions = _rows(session, _HISTORY_COLUMNS, suffix="__history")
    if versions != _VERSIONS:
        return failed(f"The versions are {versions!a}, not {_VERSIONS!a}.", _REMEDY)
    return passed(f"{len(versions)} versions, with a late row in its place.")


@check(_REMEDY)
def rebuild(session: Session) -> Finding:
    """Silver, made again from Bronze after it was damaged, is what the increments gave."""
    session.db.execute(f"UPDATE {session.table(SILVER)} SET {session.db.dialect.quote('amount')} = 0")
    run_table(session, SILVER, Options("rebuild"))
    rows = _rows(session, _SILVER_COLUMNS)
    if rows != _AFTER_SECOND:
        return failed(f"Silver holds {rows!a}, not {_AFTER_SECOND!a}.", _REMEDY)
    return passed("It gave the same Silver as the increments.")


def _deliver(session: Session, name: str, lines: Sequence[str]) -> None:
    """Write a file into the landing folder, and load it into Bronze."""
    files = session.declaration.bronze[BRONZE.name].files
    assert files
    Path(files.path, name).write_text("\n".join([_HEADER, *lines, ""]), encoding="utf-8")
    run_table(session, BRONZE, Options())


def _merge(session: Session, expected_counts: Mapping[str, int], expected_rows: Sequence[object]) -> Finding:
    """Merge what Bronze has gained, and judge the counts and Silver's rows."""
    result, _ = run_table(session, SILVER, Options())
    all_counts = {outcome: getattr(result, f"{outcome}_rows") for outcome in _OUTCOMES}
    counts = {outcome: count for outcome, count in all_counts.items() if count}
    if counts != expected_counts:
        return failed(f"The merge counted {_counts_text(counts)}, not {_counts_text(expected_counts)}.", _REMEDY)
    rows = _rows(session, _SILVER_COLUMNS)
    if rows != expected_rows:
        return failed(f"Silver holds {rows!a}, not {expected_rows!a}.", _REMEDY)
    return passed(f"{_counts_text(counts)}.")


def _rows(session: Session, columns: Schema, suffix: str = "") -> list[tuple[Any, ...]]:
    """Return the sorted rows of Silver, or of its companion table with a `suffix`."""
    dialect = session.db.dialect
    table = dialect.companion(session.table(SILVER), suffix)
    rows = []
    for row in session.db.rows(f"SELECT {dialect.listed(columns)} FROM {table}"):
        rows.append(tuple(column_type.python(value) for column_type, value in zip(columns.values(), row, strict=True)))
    return sorted(rows, key=str)


def _counts_text(counts: Mapping[str, int]) -> str:
    if not counts:
        return "nothing"
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
