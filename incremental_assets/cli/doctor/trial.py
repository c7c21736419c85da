"""A tiny pipeline, run as any other is: two files, with a row for each outcome that a merge knows."""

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

BRONZE, SILVER = TableKey("bronze", "loaded"), TableKey("silver", "merged")  # the two may share a schema

_REMEDY = f"See first to any failure above. {REPORT_IT}"
_OUTCOMES = ("rejected", "duplicate", "stale", "unchanged", "inserted", "updated", "deleted")
_HEADER = "id,version,amount,deleted"
# `a` and `A` are two keys, unless a collation takes them for one.
_FIRST = ["a,1,10,no", "A,1,20,no", "b,1,29,no", "b,3,30,no", "c,1,40,no", "x,1,n/a,no"]
_SECOND = ["a,2,11,no", "A,1,20,no", "b,2,31,no", "c,2,,yes", "é,1,50,no"]

_ROW: Schema = {"id": TEXT, "version": BIGINT, "amount": BIGINT}
_AFTER_FIRST = [("A", 1, 20), ("a", 1, 10), ("b", 3, 30), ("c", 1, 40)]
_AFTER_SECOND = [("A", 1, 20), ("a", 2, 11), ("b", 3, 30), ("é", 1, 50)]

_VERSION: Schema = {"id": TEXT, names.VALID_FROM: BIGINT, names.VALID_TO: BIGINT, "amount": BIGINT}
_VERSIONS = [
    ("A", 1, None, 20),
    *[("a", 1, 2, 10), ("a", 2, None, 11)],
    *[("b", 1, 2, 29), ("b", 2, 3, 31), ("b", 3, None, 30)],  # the one in the middle came late
    ("c", 1, 2, 40),
    ("é", 1, None, 50),
]


def declare(pipeline: Declaration, landing: Path) -> Pipeline:
    """The trial, in a pipeline's warehouse and schemas. Only a `Scratch` session may run it."""
    silver = {
        "source": BRONZE.name,
        "key": "id",
        "order_by": "version",
        "columns": {name: str(type) for name, type in _ROW.items()},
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
    _deliver(session, "1.csv", _FIRST)
    return _merge(session, {"rejected": 1, "duplicate": 1, "inserted": 4}, _AFTER_FIRST)


@check(_REMEDY)
def increment(session: Session) -> Finding:
    """A second file is merged alone."""
    _deliver(session, "2.csv", _SECOND)
    counts = {"stale": 1, "unchanged": 1, "inserted": 1, "updated": 1, "deleted": 1}
    return _merge(session, counts, _AFTER_SECOND)


@check(_REMEDY)
def history(session: Session) -> Finding:
    """The two merges have left every version, a late one in its place."""
    if (versions := _rows(session, _VERSION, "__history")) != _VERSIONS:
        return failed(f"The versions are {versions!a}, not {_VERSIONS!a}.", _REMEDY)
    return passed(f"{len(versions)} versions, with a late row in its place.")


@check(_REMEDY)
def rebuild(session: Session) -> Finding:
    """Silver, made again from Bronze after it was damaged, is what the increments gave."""
    d = session.db.dialect
    session.db.execute(f"UPDATE {session.table(SILVER)} SET {d.quote('amount')} = 0")
    run_table(session, SILVER, Options("rebuild"))
    if (rows := _rows(session, _ROW)) != _AFTER_SECOND:
        return failed(f"Silver holds {rows!a}, not {_AFTER_SECOND!a}.", _REMEDY)
    return passed("It gave the same Silver as the increments.")


def _deliver(session: Session, name: str, lines: Sequence[str]) -> None:
    files = session.declaration.bronze[BRONZE.name].files
    assert files
    Path(files.path, name).write_text("\n".join([_HEADER, *lines, ""]), encoding="utf-8")
    run_table(session, BRONZE, Options())


def _merge(session: Session, counts: Mapping[str, int], rows: Sequence[object]) -> Finding:
    result, _ = run_table(session, SILVER, Options())
    counted = {name: count for name in _OUTCOMES if (count := getattr(result, f"{name}_rows"))}
    if counted != counts:
        return failed(f"The merge counted {_said(counted)}, not {_said(counts)}.", _REMEDY)
    if (found := _rows(session, _ROW)) != rows:
        return failed(f"Silver holds {found!a}, not {rows!a}.", _REMEDY)
    return passed(f"{_said(counted)}.")


def _rows(session: Session, schema: Schema, suffix: str = "") -> list[tuple[Any, ...]]:
    d = session.db.dialect
    rows = session.db.rows(f"SELECT {d.listed(schema)} FROM {d.companion(session.table(SILVER), suffix)}")
    typed = [tuple(type.python(value) for type, value in zip(schema.values(), row, strict=True)) for row in rows]
    return sorted(typed, key=str)


def _said(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items()) or "nothing"
