"""Tables and bookkeeping as DataFrames."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from incremental_assets.core.errors import MissingObject
from incremental_assets.core.types import DOUBLE, TEXT, TIMESTAMP, TIMESTAMPTZ, Schema, Type
from incremental_assets.sql import ddl as layout
from incremental_assets.state.session import Session
from incremental_assets.state.store import COUNTS, JOB_STATE, RUNS, State

if TYPE_CHECKING:
    import pandas as pd

_DTYPES = {"integer": "Int64", "bigint": "Int64", "boolean": "boolean", "double": "float64"}
_DTYPES |= {"timestamp": "datetime64[us]", "timestamptz": "datetime64[us, UTC]"}
_SHOWN = ["table_name", "status", "watermark", "row_count"]
_SHOWN += ["last_started_at", "last_finished_at", "last_error", "owner"]


def read(session: Session, key: str, companion: str) -> pd.DataFrame:
    """A whole table. Silver comes in key order, and decimals keep every digit."""
    db, d, table = session.db, session.db.dialect, session.table(key)
    signature = session.books.state(table).details.get("signature", {})
    table = d.beside(table, companion) if companion else table
    fields = db.find(table)
    if fields is None:
        raise MissingObject(f"{table.label} does not exist yet. Run the pipeline first.")
    # Not every engine has a boolean or a pure date, so Silver's types come from its declaration.
    declared = {name: Type(*parts) for name, parts in signature.get("columns", {}).items() if companion != "__rejects"}
    # But a wider column, of an adopted table or an older feed, may hold values that the declared type would cut.
    schema = {
        name: declared[name] if name in declared and d.stored(declared[name]).holds(field.type) else field.type
        for name, field in fields.items()
    }
    columns = ", ".join(
        d.to_text(field.sql, field.type)  # such as an interval, which the driver may not read
        if field.type.kind == "other" and field.carried_as == TEXT
        else layout.readable(d, d.value(field), field.type)
        for field in fields.values()
    )
    order = f" ORDER BY {d.listed(signature['identity']['key'], 't')}" if signature and not companion else ""
    return _frame(schema, db.rows(f"SELECT {columns} FROM {table} t{order}"))


def runs(session: Session) -> pd.DataFrame:
    """This pipeline's runs, oldest first."""
    keys = _keys(session)
    order = f"ORDER BY {session.db.dialect.listed(['finished_at', 'batch_id'])}"
    found = session.books.read(session.books.runs, RUNS, "1 = 1", order)
    rows = [(keys[run["table_name"]], *run.values()) for run in found if run["table_name"] in keys]
    return _frame({"asset": TEXT} | _zoned(RUNS), rows)


def status(session: Session) -> pd.DataFrame:
    """Each table's state, with the counts of its last commit."""
    books, batch = session.books, session.db.dialect.quote("batch_id")
    states = books.states()
    last = {
        run["batch_id"]: run
        for run in books.read(books.runs, RUNS, f"{batch} IN (SELECT {batch} FROM {books.job_state})")
    }
    schema = {"asset": TEXT} | {name: JOB_STATE[name] for name in _SHOWN} | {"lag_seconds": DOUBLE}
    schema |= {name: RUNS[name] for name in COUNTS}
    rows = []
    for label, key in _keys(session).items():
        state = states.get(label, State(label))
        lag = state.watermark and max((state.read_at - state.watermark).total_seconds(), 0)
        row = last.get(state.batch_id, {}) | asdict(state) | {"asset": key, "lag_seconds": lag}
        rows.append([row.get(name) for name in schema])
    return _frame(_zoned(schema), rows)


def _keys(session: Session) -> dict[str, str]:
    return {session.table(key).label: key for key in session.declaration.keys}


def _zoned(schema: Schema) -> Schema:
    return {name: TIMESTAMPTZ if type == TIMESTAMP else type for name, type in schema.items()}


def _frame(schema: Schema, rows: Sequence[Iterable[Any]]) -> pd.DataFrame:
    import pandas as pd

    def series(type: Type, values: Sequence[Any]) -> pd.Series:
        first = next((value for value in values if value is not None), None)
        # Converting is slow, and only among decimals does a driver mix types.
        if type.kind == "decimal" or repr(type.python(first)) != repr(first):
            values = [type.python(value) for value in values]
        return pd.Series(values, dtype=_DTYPES.get(type.kind, object))

    columns = zip(*rows, strict=True) if rows else [()] * len(schema)
    return pd.DataFrame({name: series(schema[name], values) for name, values in zip(schema, columns, strict=True)})
