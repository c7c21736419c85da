"""Recording the runs of many tables that have nothing to do, together and without claims.

A record is written only if the table's state is still the one that was found to have no work. So whoever has claimed
the table in between is not disturbed.
"""

from collections.abc import Mapping
from typing import Any

from incremental_assets.state.run import Record, Run
from incremental_assets.state.store import Store
from incremental_assets.state.tables import JOB_STATE, RUNS


class _StateMovedOn(Exception):
    """Rolls the transaction back."""


def record_together(store: Store, records: Mapping[Run, Record[Any]]) -> bool:
    """Commit the records of a few runs. Return False, and commit none, if any table's state has moved on."""
    db = store.db
    logged = db.stage_rows("runs", RUNS, [[record.logged[name] for name in RUNS] for record in records.values()])
    as_seen = " OR ".join(_is_as_seen(store, run) for run in records)
    try:
        with db.transaction():
            db.execute(db.dialect.insert(store.runs, RUNS, f"SELECT * FROM {logged} r"))
            if store.update_all(as_seen, _new_values(store, records)) != len(records):
                raise _StateMovedOn
    except _StateMovedOn:
        return False
    return True


def _is_as_seen(store: Store, run: Run) -> str:
    quote = store.db.dialect.quote
    return (
        f"({store.rows_of(run.table)} AND {quote('revision')} = {run.state.revision} AND {quote('status')} = 'IDLE' "
        f"AND {quote('updated_at')} = {store.db.dialect.literal(run.state.updated_at)})"
    )


def _new_values(store: Store, records: Mapping[Run, Record[Any]]) -> dict[str, str]:
    """Return, for each column of `job_state` that any record changes, SQL for every table's value."""
    dialect = store.db.dialect
    cases: dict[str, list[str]] = {}
    for run, record in records.items():
        for name, value in (record.values | {"last_started_at": run.state.read_at}).items():
            if value != getattr(run.state, name):
                typed = dialect.cast(dialect.literal(value), JOB_STATE[name])
                cases.setdefault(name, []).append(f"WHEN {store.rows_of(run.table)} THEN {typed}")
    return {name: f"CASE {' '.join(whens)} ELSE {dialect.quote(name)} END" for name, whens in cases.items()}
