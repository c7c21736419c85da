"""Asking for a run, and reading from Dagster's storage which tables are in a run or were left red by one."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta

import dagster as dg

from incremental_assets.core.keys import TableKey
from incremental_assets.wiring import checks
from incremental_assets.wiring.naming import Naming

# A killed run stays STARTED for good. Past this age, only a table's lock in the warehouse says that one is alive.
PRESUMED_DEAD = timedelta(minutes=15)

_Status = dg.DagsterRunStatus
_UNFINISHED = [_Status.QUEUED, _Status.NOT_STARTED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]


def load(
    naming: Naming, keys: Collection[TableKey], *, run_key: str | None = None, tags: Mapping[str, str] | None = None
) -> dg.RunRequest:
    """Request a run of the load job for some tables, with their checks."""
    assets = [naming.asset(key) for key in keys]
    return dg.RunRequest(run_key, tags=tags, asset_selection=assets, asset_check_keys=checks.keys(naming, keys))


def left_red(naming: Naming, instance: dg.DagsterInstance) -> set[TableKey]:
    """Return the tables that their last run was to materialize, and did not, because it failed or was cancelled."""
    assets = [naming.asset(key) for key in naming.pipeline.tables if key not in naming.observed]
    fruitless_runs: dict[TableKey, str] = {}  # the id of a table's last run, if that has not materialized it
    for record in instance.get_asset_records(assets):
        entry = record.asset_entry
        materialized_by = entry.last_materialization.run_id if entry.last_materialization else None
        if entry.last_run_id and entry.last_run_id != materialized_by:
            fruitless_runs[naming.tables[entry.asset_key]] = entry.last_run_id
    if not fruitless_runs:
        return set()
    ended_badly = dg.RunsFilter(
        run_ids=sorted(set(fruitless_runs.values())), statuses=[_Status.FAILURE, _Status.CANCELED]
    )
    failed_runs = {run.run_id for run in instance.get_runs(ended_badly)}
    return {key for key, run_id in fruitless_runs.items() if run_id in failed_runs}


def busy(naming: Naming, instance: dg.DagsterInstance) -> set[TableKey]:
    """Return the tables that have an unfinished run."""
    keys: set[TableKey] = set()
    oldest = datetime.now(UTC) - PRESUMED_DEAD
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run = record.dagster_run
        if run.status == _Status.QUEUED or record.update_timestamp >= oldest:
            keys.update(_tables_of(naming, run))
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
