"""Tables and state as DataFrames."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from incremental_assets.core import names
from incremental_assets.core.errors import DeclarationError, MissingObject
from incremental_assets.core.keys import TableKey
from incremental_assets.core.types import BOOLEAN, DOUBLE, TEXT, TIMESTAMP, TIMESTAMPTZ, Schema, Type
from incremental_assets.declaration.clocks import TIMES
from incremental_assets.silver.history.layout import HISTORY
from incremental_assets.silver.state import Signature, SilverDetails
from incremental_assets.sql.dialect import Field
from incremental_assets.sql.expressions import readable
from incremental_assets.state.model import State
from incremental_assets.state.session import Session
from incremental_assets.state.tables import COUNTS, JOB_STATE, RUNS

if TYPE_CHECKING:
    import pandas as pd

_DTYPES = {"integer": "Int64", "bigint": "Int64", "boolean": "boolean", "double": "float64"}
_DTYPES |= {"timestamp": "datetime64[us]", "timestamptz": "datetime64[us, UTC]"}
_SHOWN = ["table_name", "status", "watermark", "row_count"]
_SHOWN += ["last_started_at", "last_finished_at", "last_error", "owner"]


def read(session: Session, key: TableKey, companion: str) -> pd.DataFrame:
    """A whole table. Silver and its history come in key order, and decimals keep every digit."""
    signature = session.store.state(session.table(key)).load(SilverDetails).signature
    return _read(session, key, companion, signature)


def as_of(session: Session, key: TableKey, moment: object) -> pd.DataFrame:
    """The declared columns of the versions that were valid at a value of the history's clock."""
    d, signature = session.db.dialect, session.store.state(session.table(key)).load(SilverDetails).signature
    if not (signature and signature.clock):
        raise MissingObject(f"{key} has no history yet. Run the pipeline first.")
    type = signature.types.get(signature.clock, TIMESTAMP)
    try:
        value = TIMESTAMPTZ.read(str(moment)) if type.kind in TIMES else type.read(str(moment))
    except (ValueError, ZeroDivisionError):
        example = "; write it like 2026-10-01T09:30" * (type.kind in TIMES)
        raise DeclarationError(f"`as_of`: {moment!r} is no {type}, as {signature.clock} is{example}.") from None
    at = d.bound(value, Field("", type)) if type.kind in TIMES else d.literal(value)
    start, end = (d.ordered(d.quote(name), type) for name in (names.VALID_FROM, names.VALID_TO))
    valid = f"{start} <= {at} AND ({end} IS NULL OR {end} > {at})"
    return _read(session, key, HISTORY, signature, valid)[list(signature.types)]


def _read(
    session: Session, key: TableKey, companion: str, signature: Signature | None, where: str = ""
) -> pd.DataFrame:
    db, d, table = session.db, session.db.dialect, session.table(key)
    table = d.companion(table, companion) if companion else table
    fields = db.find(table)
    if fields is None:
        raise MissingObject(f"{table.label} does not exist yet. Run the pipeline first.")
    # Not every engine has a boolean or a pure date, so Silver's types come from its declaration.
    declared = signature.types if signature and companion != "__rejects" else {}
    order = list(signature.identity.key) if signature and not companion else []
    if signature and signature.clock and companion == HISTORY:
        declared |= dict.fromkeys((names.VALID_FROM, names.VALID_TO), declared.get(signature.clock, TIMESTAMP))
        order = [*signature.identity.key, names.VALID_FROM]
    declared |= {names.IS_CURRENT: BOOLEAN}
    # But a wider column, of an adopted table or an older feed, may hold values that the declared type would cut.
    schema = {
        name: declared[name] if name in declared and d.stored(declared[name]).holds(field.type) else field.type
        for name, field in fields.items()
    }
    columns = ", ".join(
        d.to_text(field.sql, field.type)  # such as an interval, which the driver may not read
        if field.type.kind == "other" and field.carried_as == TEXT
        else readable(d, d.value(field), field.type)
        for field in fields.values()
    )
    tail = f" WHERE {where}" * bool(where) + f" ORDER BY {d.listed(order, 't')}" * bool(order)
    return _frame(schema, db.rows(f"SELECT {columns} FROM {table} t{tail}"))


def runs(session: Session) -> pd.DataFrame:
    """This pipeline's runs, oldest first."""
    keys = _keys(session)
    order = session.db.dialect.listed(["finished_at", "batch_id"])
    found = session.store.read(session.store.runs, RUNS, "1 = 1", order=order)
    rows = [
        (str(key), *(run | {"table_name": session.table(key).label}).values())
        for run in found
        if (key := keys.get(session.store.identity(run["table_name"])))
    ]
    return _frame({"asset": TEXT} | _zoned(RUNS), rows)


def status(session: Session) -> pd.DataFrame:
    """Each table's state, with the counts of its last commit."""
    store, batch = session.store, session.db.dialect.quote("batch_id")
    states = store.states()
    last = {
        run["batch_id"]: run
        for run in store.read(store.runs, RUNS, f"{batch} IN (SELECT {batch} FROM {store.job_state})")
    }
    schema = {"asset": TEXT} | {name: JOB_STATE[name] for name in _SHOWN} | {"lag_seconds": DOUBLE}
    schema |= {name: RUNS[name] for name in COUNTS}
    rows = []
    for identity, key in _keys(session).items():
        state = states.get(identity, State(identity))
        lag = state.watermark and max((state.read_at - state.watermark).total_seconds(), 0)
        row = (
            last.get(state.batch_id, {})
            | asdict(state)
            | {"asset": str(key), "table_name": session.table(key).label, "lag_seconds": lag}
        )
        rows.append([row.get(name) for name in schema])
    return _frame(_zoned(schema), rows)


def _keys(session: Session) -> dict[str, TableKey]:
    """The pipeline's tables by identity."""
    return {session.db.dialect.identity(session.table(key)): key for key in session.declaration.tables}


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
