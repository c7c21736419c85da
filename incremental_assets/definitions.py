"""Dagster's entry point: `dagster dev -m incremental_assets.definitions`.

Loads the file that INCREMENTAL_ASSETS_PIPELINE names, else ./pipeline.yaml, else in the root of a clone the example.
"""

from incremental_assets import Pipeline, build_definitions, example

defs = build_definitions(Pipeline.from_yaml(example.default_pipeline()))
