"""Running and reading a declared pipeline."""

from incremental_assets.pipeline.api import Pipeline

__all__ = ["Pipeline"]
