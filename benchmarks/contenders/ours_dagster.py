"""This project under Dagster, on an instance with files."""

from functools import cache

import dagster as dg

from incremental_assets import Pipeline, build_definitions


@cache  # as a code server keeps them
def _definitions(path: str) -> dg.Definitions:
    return build_definitions(Pipeline.from_yaml(path))


def execute(path: str, home: str) -> None:
    with dg.DagsterInstance.from_config(home) as instance:
        _definitions(path).resolve_job_def("incremental_load").execute_in_process(instance=instance)


def tick(path: str, home: str) -> None:
    """A tick with no cursor, which can skip nothing."""
    defs = _definitions(path)
    with (
        dg.DagsterInstance.from_config(home) as instance,
        dg.build_sensor_context(instance, definitions=defs) as context,
    ):
        result = defs.resolve_sensor_def("incremental_sensor").evaluate_tick(context)
    if result.run_requests or result.asset_events or "cannot" in str(result.skip_message):
        raise RuntimeError(result)
