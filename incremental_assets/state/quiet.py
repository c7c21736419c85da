"""Runs that find nothing to do, which need no claim and are recorded together.

Such a run is the table's ordinary step on a connection that only reads. If the step would write anything but its
record, it is given up, and the table gets an ordinary run. The record is written only if the table's state is still
the one that the step saw, so whoever has claimed the table in between is not disturbed.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from incremental_assets.core.errors import HasWork
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.state.model import State
from incremental_assets.state.run import R, Run
from incremental_assets.state.session import Session
from incremental_assets.state.store import Store
from incremental_assets.state.tables import JOB_STATE, RUNS

_KEPT = ("status", "watermark", "row_count", "data_version", "last_written_at", "last_error", "owner", "lease_until")


class QuietRun(Run):
    """One table's run, from a `state` that was read when the monotonic clock stood at `read_at`."""

    def __init__(self, session: Session, key: TableKey, options: Options, state: State, read_at: float) -> None:
        super().__init__(session, key, options)
        self.table = session.table(key)
        self.state = replace(state, read_at=state.read_at + timedelta(seconds=time.monotonic() - read_at))
        self.logged: dict[str, Any] = {}  # its row in `runs`
        self.changes: dict[str, Any] = {}  # to its row in `job_state`

    def perform(self, step: Callable[[], R]) -> R:
        return step()

    def found_work(self) -> None:
        raise HasWork

    @contextmanager
    def transaction(self, ddl: Sequence[str] = ()) -> Iterator[None]:
        if ddl:
            raise HasWork
        yield

    def _store_record(self, logged: Mapping[str, Any], values: Mapping[str, Any]) -> None:
        changes = {name: value for name, value in values.items() if value != getattr(self.state, name)}
        if changes.keys() & _KEPT:
            raise HasWork
        self.logged, self.changes = dict(logged), changes | {"last_started_at": self.state.read_at}


def record_together(store: Store, runs: Sequence[QuietRun]) -> None:
    """Commit the records of a few runs. Raises HasWork, and commits none, if any table's state has moved on."""
    db, d, q = store.db, store.db.dialect, store.db.dialect.quote

    def new_value(name: str) -> str:
        cases = [
            f"WHEN {store.rows_of(run.table)} THEN {d.cast(d.literal(run.changes[name]), JOB_STATE[name])}"
            for run in runs
            if name in run.changes
        ]
        return f"CASE {' '.join(cases)} ELSE {q(name)} END"

    changed = {name: new_value(name) for name in JOB_STATE if any(name in run.changes for run in runs)}
    as_seen = " OR ".join(
        f"({store.rows_of(run.table)} AND {q('revision')} = {run.state.revision} AND {q('status')} = 'IDLE' "
        f"AND {q('updated_at')} = {d.literal(run.state.updated_at)})"
        for run in runs
    )
    logged = db.stage_rows("runs", RUNS, [[run.logged[name] for name in RUNS] for run in runs])
    with db.transaction():
        db.execute(d.insert(store.runs, RUNS, f"SELECT * FROM {logged} r"))
        if store.update_all(as_seen, changed) != len(runs):
            raise HasWork
