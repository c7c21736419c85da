"""The cron schedules that tables declare."""

import dagster as dg

from incremental_assets.core.keys import TableKey
from incremental_assets.wiring import load, requests
from incremental_assets.wiring.checks import MATCHES_SOURCE
from incremental_assets.wiring.display import Display
from incremental_assets.wiring.naming import Naming


def build(naming: Naming) -> list[dg.ScheduleDefinition]:
    """Build a schedule for each `schedule`. A Bronze's also runs its Silvers."""
    pipeline = naming.pipeline
    schedules = []
    for name, bronze in pipeline.bronze.items():
        keys = [key for key in pipeline.with_readers(name) if key not in naming.observed]
        if bronze.schedule and keys:
            schedules.append(_load(naming, f"bronze_{name}", cron=bronze.schedule, keys=keys))
        source = naming.compared.get(TableKey("bronze", name))
        compare_cron = source.compare_schedule() if source else None
        if compare_cron:
            schedules.append(_reconcile(naming, TableKey("bronze", name), compare_cron))
    for name, silver in pipeline.silver.items():
        if silver.schedule:
            schedules.append(_load(naming, f"silver_{name}", cron=silver.schedule, keys=[TableKey("silver", name)]))
    return schedules


def _load(naming: Naming, name: str, *, cron: str, keys: list[TableKey]) -> dg.ScheduleDefinition:
    listed = ", ".join(map(str, keys))

    def evaluate(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        # A run of only some of the tables is no reason to leave the others until next time.
        if requests.busy(naming, context.instance, Display(naming, context.instance, keys)).issuperset(keys):
            return dg.SkipReason(f"A run of {listed} is under way.")
        return requests.load(naming, keys)

    return dg.ScheduleDefinition(
        naming.prefixed(f"{name}_schedule"),
        description=f"Runs {listed}.",
        cron_schedule=cron,
        execution_timezone="UTC",
        execution_fn=evaluate,
        # A job of its own, since Dagster lists a schedule on every asset of its job.
        job=load.job(naming, naming.prefixed(f"load_{name}"), keys, description=f"Runs {listed}."),
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def _reconcile(naming: Naming, key: TableKey, cron: str) -> dg.ScheduleDefinition:
    check = dg.AssetCheckKey(naming.asset(key), MATCHES_SOURCE)
    return dg.ScheduleDefinition(
        naming.prefixed(f"reconcile_{key.name}_schedule"),
        description=f"Compares {key} with its source.",
        cron_schedule=cron,
        execution_timezone="UTC",
        execution_fn=lambda _: dg.RunRequest(asset_selection=[], asset_check_keys=[check]),
        job_name=naming.reconcile_job,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
