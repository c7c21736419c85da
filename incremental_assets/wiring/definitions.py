"""Gathering all the definitions of a pipeline."""

import dagster as dg

from incremental_assets.pipeline import Pipeline
from incremental_assets.wiring import jobs, load, reconcile, schedules, sensor, specs
from incremental_assets.wiring.naming import Naming
from incremental_assets.wiring.resource import WarehouseResource


def build(pipeline: Pipeline) -> dg.Definitions:
    """Build the definitions of a pipeline. They set nothing that is global to a code location, so they merge."""
    naming = Naming(pipeline)
    assets: list[dg.AssetsDefinition | dg.AssetSpec] = []
    asset_checks = []
    all_jobs = []

    tables = load.assets(naming)
    if tables:
        assets.append(tables)
        written = [naming.tables[asset] for asset in tables.keys]
        description = "Loads what is new into Bronze, and merges it into Silver."
        all_jobs += [load.job(naming, naming.load_job, written, description=description), jobs.preview(naming)]
    assets += specs.external(naming)
    comparisons = reconcile.checks(naming)
    if comparisons:
        asset_checks.append(comparisons)
        all_jobs.append(reconcile.job(naming, comparisons))
    all_jobs.append(jobs.status(naming))
    if pipeline.silver:
        all_jobs.append(jobs.erase(naming))
    if pipeline.retained:
        all_jobs.append(jobs.retention(naming))

    return dg.Definitions(
        assets=assets,
        asset_checks=asset_checks or None,
        jobs=all_jobs,
        sensors=[sensor.build(naming, has_job=tables is not None)],
        schedules=schedules.build(naming),
        resources={naming.resource: WarehouseResource.of(pipeline)},
    )
