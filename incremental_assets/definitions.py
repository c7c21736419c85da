"""Dagster's entry point: `dagster dev -m incremental_assets.definitions`.

Loads the file that INCREMENTAL_ASSETS_PIPELINE names, else ./pipeline.yaml, else the bundled example.
"""

from incremental_assets import Pipeline, build_definitions, example
from incremental_assets.declaration.yaml_file import own_file

defs = build_definitions(Pipeline.from_yaml(own_file() or example.install()))
