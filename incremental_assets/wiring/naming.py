"""What a pipeline's parts are called in Dagster. Its `name` prefixes them all."""

import dagster as dg

from incremental_assets.core.keys import TableKey
from incremental_assets.pipeline import Pipeline
from incremental_assets.sources import source_of


class Naming:
    """Translates between table keys, such as silver/orders, and Dagster's names."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.load_job = self.prefixed("incremental_load")
        self.reconcile_job = self.prefixed("reconcile")
        self.retention_job = self.prefixed("retention")
        self.resource = self.prefixed("incremental_warehouse")
        self.tables = {self.asset(key): key for key in pipeline.tables}
        self.sources = {source.key: source for source in (source_of(pipeline, name) for name in pipeline.bronze)}
        self.observed = [
            key for key, source in self.sources.items() if not source.traits.materialized
        ]  # never materialized
        self.compared = {key: source for key, source in self.sources.items() if source.is_compared}

    def prefixed(self, name: str) -> str:
        """The name of a job, op, sensor, schedule, group or resource."""
        return f"{self.pipeline.name}_{name}" if self.pipeline.name else name

    def asset(self, key: TableKey) -> dg.AssetKey:
        """A table's asset key."""
        return dg.AssetKey([*filter(None, [self.pipeline.name]), *key])
