"""Dagster's entry point: `dagster dev -m incremental_assets.definitions`.

Loads the file that INCREMENTAL_ASSETS_PIPELINE names, else ./pipeline.yaml, else in the root of a clone the example.
"""

import gc

from incremental_assets import Pipeline, build_definitions, example

# What has been imported stays for good. Left to the garbage collector, it is searched again and again, and at exit.
gc.freeze()

defs = build_definitions(Pipeline.from_yaml(example.default_pipeline()))
