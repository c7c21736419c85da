"""What a pipeline's parts are called in Dagster. Its `name` prefixes them all."""

import dagster as dg

from incremental_assets.core.keys import TableKey
from incremental_assets.pipeline import Pipeline
from incremental_assets.sources import source_of


class Naming:
    """Translates between table keys, such as silver/orders, and Dagster's names, and holds each Bronze's source."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.load_job = self.prefixed("incremental_load")
        self.reconcile_job = self.prefixed("reconcile")
        self.retention_job = self.prefixed("retention")
        self.resource = self.prefixed("incremental_warehouse")
        self.tables = {self.asset(key): key for key in pipeline.tables}
        sources = [source_of(pipeline, name) for name in pipeline.bronze]
        self.sources = {source.key: source for source in sources}
        self.observed = [source.key for source in sources if not source.traits.materialized]  # no run writes these
        self.compared = {source.key: source for source in sources if source.is_compared}  # by the job `reconcile`

    def prefixed(self, name: str) -> str:
        """Return the name of a job, op, sensor, schedule, group or resource."""
        return f"{self.pipeline.name}_{name}" if self.pipeline.name else name

    def asset(self, key: TableKey) -> dg.AssetKey:
        """Return a table's asset key."""
        if self.pipeline.name:
            return dg.AssetKey([self.pipeline.name, key.layer, key.name])
        return dg.AssetKey([key.layer, key.name])
