"""Asking for a run, and reading from Dagster's storage which tables are in a run."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta

import dagster as dg

from incremental_assets.core.keys import TableKey
from incremental_assets.wiring.display import Display
from incremental_assets.wiring.naming import Naming

# A killed run stays STARTED for good. Past this age, only a table's lock in the warehouse says that one is alive.
PRESUMED_DEAD = timedelta(minutes=15)

_Status = dg.DagsterRunStatus
_UNFINISHED = [_Status.QUEUED, _Status.NOT_STARTED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]


def load(
    naming: Naming, keys: Collection[TableKey], *, run_key: str | None = None, tags: Mapping[str, str] | None = None
) -> dg.RunRequest:
    """Request a run of some tables. Like the load job, it plans no check."""
    return dg.RunRequest(run_key, tags=tags, asset_selection=[naming.asset(key) for key in keys], asset_check_keys=[])


def busy(naming: Naming, instance: dg.DagsterInstance, display: Display) -> set[TableKey]:
    """Return the tables that an unfinished run has yet to materialize."""
    keys: set[TableKey] = set()
    oldest = datetime.now(UTC) - PRESUMED_DEAD
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run = record.dagster_run
        if run.status == _Status.QUEUED or record.update_timestamp >= oldest:
            keys.update(key for key in _tables_of(naming, run) if display.materialized_by(key) != run.run_id)
    return keys


def _tables_of(naming: Naming, run: dg.DagsterRun) -> Collection[TableKey]:
    """Return the tables of this pipeline that a run has selected, or else all those of its job."""
    assets = set(run.asset_selection or ())
    assets.update(check.asset_key for check in run.asset_check_selection or ())
    if assets:
        return [naming.tables[asset] for asset in assets if asset in naming.tables]
    if run.job_name == naming.load_job:
        return naming.pipeline.tables
    if run.job_name == naming.reconcile_job:
        return naming.compared
    if run.job_name == naming.retention_job:
        return naming.pipeline.retained
    return ()
