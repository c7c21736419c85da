"""A pipeline as Dagster definitions. The only part of the package that imports Dagster."""

from incremental_assets.wiring.component import PipelineComponent
from incremental_assets.wiring.definitions import build
from incremental_assets.wiring.resource import WarehouseResource

__all__ = ["PipelineComponent", "WarehouseResource", "build"]
