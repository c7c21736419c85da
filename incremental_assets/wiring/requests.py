"""Asking for a run, and seeing which tables have one already."""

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
    naming: Naming, keys: Collection[TableKey], run_key: str | None = None, tags: Mapping[str, str] | None = None
) -> dg.RunRequest:
    """A run of the load job for some tables, with their checks."""
    assets = [naming.asset(key) for key in keys]
    return dg.RunRequest(run_key, tags=tags, asset_selection=assets, asset_check_keys=checks.keys(naming, keys))


def left_red(naming: Naming, instance: dg.DagsterInstance) -> set[TableKey]:
    """The tables that their last run was to materialize, and did not, because it failed or was cancelled."""
    last_runs: dict[TableKey, str] = {}
    for record in instance.get_asset_records(
        [naming.asset(key) for key in naming.pipeline.tables if key not in naming.observed]
    ):
        entry = record.asset_entry
        if entry.last_run_id and not (
            entry.last_materialization and entry.last_materialization.run_id == entry.last_run_id
        ):
            last_runs[naming.tables[entry.asset_key]] = entry.last_run_id
    ended = (
        dg.RunsFilter(run_ids=sorted({*last_runs.values()}), statuses=[_Status.FAILURE, _Status.CANCELED])
        if last_runs
        else None
    )
    failed = {run.run_id for run in instance.get_runs(ended)} if ended else set()
    return {key for key, run_id in last_runs.items() if run_id in failed}


def busy(naming: Naming, instance: dg.DagsterInstance) -> set[TableKey]:
    """The keys of the tables that have an unfinished run."""
    keys: set[TableKey] = set()
    oldest = datetime.now(UTC) - PRESUMED_DEAD
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run = record.dagster_run
        if run.status != _Status.QUEUED and record.update_timestamp < oldest:
            continue
        assets = {*(run.asset_selection or ()), *(check.asset_key for check in run.asset_check_selection or ())}
        if assets:
            keys.update(naming.tables[asset] for asset in assets if asset in naming.tables)
        elif run.job_name == naming.load_job:
            keys.update(naming.pipeline.tables)
        elif run.job_name == naming.reconcile_job:
            keys.update(naming.compared)
        elif run.job_name == naming.retention_job:
            keys.update(naming.pipeline.retained)
    return keys
