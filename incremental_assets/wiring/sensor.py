"""The sensor that starts a run for whatever is due. `sensing` decides what that is."""

from __future__ import annotations

import dagster as dg

from incremental_assets.sensing import pace
from incremental_assets.sensing.tick import Tick, sense
from incremental_assets.wiring import metadata, requests
from incremental_assets.wiring.naming import Naming

ATTEMPT_TAG = "incremental_assets/attempt"
UNSETTLED_TAG = "incremental_assets/unsettled"
_MOST_UNSETTLED = 100  # marks in a tag, which Dagster's storage must be able to index
_MOST_LINES = 30  # of a skip reason


def build(naming: Naming, *, has_job: bool) -> dg.SensorDefinition:
    """Build one sensor for all the tables, since two would find each other holding a DuckDB file."""

    def evaluate(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        busy = requests.busy(naming, context.instance)
        red = requests.left_red(naming, context.instance)
        tick = sense(naming.pipeline, context.cursor, busy=busy, red=red)
        for name, error in tick.broken.items():
            context.log.warning(f"bronze/{name} cannot be checked: {error}")
        for key, reason in tick.wanted.items():
            context.log.info(f"Requesting {key}: {reason}")
        observations = [
            dg.AssetObservation(naming.asset(key), metadata=metadata.of(result))
            for key, result in tick.observed.items()
        ]
        if tick.wanted:
            return dg.SensorResult(run_requests=[_request(naming, tick)], cursor=tick.cursor, asset_events=observations)
        return dg.SensorResult(skip_reason=_skip_reason(tick), cursor=tick.cursor, asset_events=observations)

    return dg.SensorDefinition(
        name=naming.prefixed("incremental_sensor"),
        description="Loads new files, polls database sources, and merges each Silver that is behind its Bronze.",
        evaluation_fn=evaluate,
        job_name=naming.load_job if has_job else None,
        minimum_interval_seconds=pace.tick_seconds(naming.pipeline),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )


def unsettled(run: dg.DagsterRun) -> frozenset[str] | None:
    """Return a run's `Options.unsettled`. That is None unless the sensor asked for it: a person means all files."""
    # A re-execution has its parent's tags.
    is_reexecuted_by_hand = run.parent_run_id and "dagster/retry_number" not in run.tags
    if ATTEMPT_TAG not in run.tags or is_reexecuted_by_hand:
        return None
    return frozenset(run.tags.get(UNSETTLED_TAG, "").split())


def _request(naming: Naming, tick: Tick) -> dg.RunRequest:
    tags = {ATTEMPT_TAG: str(tick.attempt)}
    if tick.unsettled:
        tags[UNSETTLED_TAG] = " ".join(tick.unsettled[:_MOST_UNSETTLED])
    return requests.load(naming, tick.wanted, run_key=tick.run_key, tags=tags)


def _skip_reason(tick: Tick) -> str:
    lines = [f"bronze/{name} cannot be checked: {error}" for name, error in tick.broken.items()]
    lines += [f"bronze/{name}: {seen}." for name, seen in tick.seen.items() if name not in tick.broken]
    if len(lines) > _MOST_LINES:
        lines = [*lines[:_MOST_LINES], f"And {len(lines) - _MOST_LINES} more tables."]
    return "\n".join(lines)
