"""All the definitions of a pipeline."""

import dagster as dg

from incremental_assets.pipeline import Pipeline
from incremental_assets.wiring import jobs, load, reconcile, schedules, sensor, specs
from incremental_assets.wiring.naming import Naming
from incremental_assets.wiring.resource import WarehouseResource


def build(pipeline: Pipeline) -> dg.Definitions:
    """The definitions of a pipeline. They set nothing that is global to a code location, so they merge."""
    naming = Naming(pipeline)
    tables, comparisons = load.assets(naming), reconcile.checks(naming)
    runs = [load.job(naming, tables), jobs.preview(naming)] if tables else []
    runs += [reconcile.job(naming, comparisons)] if comparisons else []
    runs += [jobs.retention(naming)] if pipeline.retained else []
    return dg.Definitions(
        assets=[*filter(None, [tables]), *specs.external(naming)],
        asset_checks=[comparisons] if comparisons else None,
        jobs=runs,
        sensors=[sensor.build(naming, has_job=tables is not None)],
        schedules=schedules.build(naming),
        resources={naming.resource: WarehouseResource.of(pipeline)},
    )
