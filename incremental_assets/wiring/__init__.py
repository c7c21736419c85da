"""A pipeline as Dagster definitions. The only part of the package that imports Dagster.

`definitions` gathers them. `load` has the one step that runs the tables, and `reporting` turns its results into events,
with `metadata` and `checks`. `display` corrects what Dagster shows of a table that has not run. `jobs`, `reconcile`,
`sensor` and `schedules` have the other jobs, and what starts them.
"""

from incremental_assets.wiring.component import PipelineComponent
from incremental_assets.wiring.definitions import build
from incremental_assets.wiring.resource import WarehouseResource

__all__ = ["PipelineComponent", "WarehouseResource", "build"]
