"""Tables and state as DataFrames, for `Pipeline.read`, `status` and `runs`."""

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
from incremental_assets.silver.rejects.stored import REJECTS
from incremental_assets.silver.state import Signature, SilverDetails
from incremental_assets.sql.dialect import Dialect, Field
from incremental_assets.sql.expressions import readable
from incremental_assets.state.model import State
from incremental_assets.state.session import Session
from incremental_assets.state.tables import COUNTS, JOB_STATE, RUNS

if TYPE_CHECKING:
    import pandas as pd

_DTYPES = {
    "integer": "Int64",
    "bigint": "Int64",
    "boolean": "boolean",
    "double": "float64",
    "timestamp": "datetime64[us]",
    "timestamptz": "datetime64[us, UTC]",
}
_STATUS_COLUMNS = (
    "table_name",
    "status",
    "watermark",
    "row_count",
    "last_started_at",
    "last_finished_at",
    "last_error",
    "owner",
)


# Tables


def read(session: Session, key: TableKey, companion: str) -> pd.DataFrame:
    """Return a whole table, or its companion of a suffix.

    Silver and its history come in key order, and decimals keep every digit.
    """
    return _read(session, key, suffix=companion, signature=_signature(session, key))


def as_of(session: Session, key: TableKey, moment: object) -> pd.DataFrame:
    """Return the declared columns of the versions that were valid at a value of the history's `valid_from`."""
    dialect = session.db.dialect
    signature = _signature(session, key)
    if not signature or not signature.clock:
        raise MissingObject(f"{key} has no history yet. Run the pipeline first.")
    time_type = signature.types.get(signature.clock, TIMESTAMP)
    is_time = time_type.kind in TIMES
    try:
        value = TIMESTAMPTZ.read(str(moment)) if is_time else time_type.read(str(moment))
    except (ValueError, ZeroDivisionError):
        example = "; write it like 2026-10-01T09:30" if is_time else ""
        raise DeclarationError(f"`as_of`: {moment!r} is no {time_type}, as {signature.clock} is{example}.") from None
    at = dialect.bound(value, Field("", time_type)) if is_time else dialect.literal(value)
    start = dialect.ordered(dialect.quote(names.VALID_FROM), time_type)
    end = dialect.ordered(dialect.quote(names.VALID_TO), time_type)
    is_valid = f"{start} <= {at} AND ({end} IS NULL OR {end} > {at})"
    return _read(session, key, suffix=HISTORY, signature=signature, condition=is_valid)[list(signature.types)]


def _signature(session: Session, key: TableKey) -> Signature | None:
    """Return the declaration that built a Silver. A Bronze has none."""
    return session.store.state(session.table(key)).load(SilverDetails).signature


def _read(
    session: Session, key: TableKey, *, suffix: str, signature: Signature | None, condition: str | None = None
) -> pd.DataFrame:
    db = session.db
    dialect = db.dialect
    table = session.table(key)
    if suffix:
        table = dialect.companion(table, suffix)
    fields = db.find(table)
    if fields is None:
        raise MissingObject(f"{table.label} does not exist yet. Run the pipeline first.")

    # Not every engine has a boolean or a pure date, so Silver's types come from its declaration.
    declared: Schema = {names.IS_CURRENT: BOOLEAN}
    order: list[str] = []
    if signature and suffix != REJECTS:
        declared |= signature.types
    if signature and not suffix:
        order = signature.identity.key
    elif signature and signature.clock and suffix == HISTORY:
        declared |= dict.fromkeys((names.VALID_FROM, names.VALID_TO), signature.types.get(signature.clock, TIMESTAMP))
        order = [*signature.identity.key, names.VALID_FROM]
    schema = {}
    for name, field in fields.items():
        # But a wider column, of an adopted table or an older feed, may hold values that the declared type would cut.
        fits_declared = name in declared and dialect.stored(declared[name]).holds(field.type)
        schema[name] = declared[name] if fits_declared else field.type

    select = f"SELECT {', '.join(_value_for_python(dialect, field) for field in fields.values())} FROM {table} t"
    if condition:
        select += f" WHERE {condition}"
    if order:
        select += f" ORDER BY {dialect.listed(order, 't')}"
    return _frame(schema, db.rows(select))


def _value_for_python(dialect: Dialect, field: Field) -> str:
    if field.type.kind == "other" and field.carried_as == TEXT:  # such as an interval, which the driver may not read
        return dialect.to_text(field.sql, field.type)
    return readable(dialect, dialect.value(field), field.type)


# State


def runs(session: Session) -> pd.DataFrame:
    """Return this pipeline's runs, oldest first."""
    store = session.store
    keys = _keys_by_identity(session)
    rows = []
    for run in store.read(store.runs, RUNS, "1 = 1", order=session.db.dialect.listed(["finished_at", "batch_id"])):
        key = keys.get(store.identity(run["table_name"]))
        if key:
            run["table_name"] = session.table(key).label
            rows.append((str(key), *run.values()))
    return _frame({"asset": TEXT} | _zoned(RUNS), rows)


def status(session: Session) -> pd.DataFrame:
    """Return each table's state, with the counts of its last commit."""
    store = session.store
    states = store.states()
    batch_id = session.db.dialect.quote("batch_id")
    last_commits = store.read(store.runs, RUNS, f"{batch_id} IN (SELECT {batch_id} FROM {store.job_state})")
    commits_by_batch = {run["batch_id"]: run for run in last_commits}

    schema = {"asset": TEXT}
    schema |= {name: JOB_STATE[name] for name in _STATUS_COLUMNS}
    schema |= {"lag_seconds": DOUBLE}
    schema |= {name: RUNS[name] for name in COUNTS}
    rows = []
    for identity, key in _keys_by_identity(session).items():
        state = states.get(identity, State(identity))
        row = commits_by_batch.get(state.batch_id, {}) | asdict(state)
        row["asset"] = str(key)
        row["table_name"] = session.table(key).label
        if state.watermark:
            row["lag_seconds"] = max((state.read_at - state.watermark).total_seconds(), 0)
        rows.append([row.get(name) for name in schema])
    return _frame(_zoned(schema), rows)


def _keys_by_identity(session: Session) -> dict[str, TableKey]:
    return {session.db.dialect.identity(session.table(key)): key for key in session.declaration.tables}


def _zoned(schema: Schema) -> Schema:
    """Return a schema in which the timestamps say that they are in UTC."""
    return {name: TIMESTAMPTZ if column_type == TIMESTAMP else column_type for name, column_type in schema.items()}


def _frame(schema: Schema, rows: Sequence[Iterable[Any]]) -> pd.DataFrame:
    import pandas as pd

    def series(column_type: Type, values: Sequence[Any]) -> pd.Series:
        first = next((value for value in values if value is not None), None)
        # Converting is slow, and only among decimals does a driver mix types.
        if column_type.kind == "decimal" or repr(column_type.python(first)) != repr(first):
            values = [column_type.python(value) for value in values]
        return pd.Series(values, dtype=_DTYPES.get(column_type.kind, object))

    columns = zip(*rows, strict=True) if rows else [() for _ in schema]
    return pd.DataFrame({name: series(schema[name], values) for name, values in zip(schema, columns, strict=True)})
