"""The sensor that starts a run for whatever is due."""

from __future__ import annotations

import dagster as dg

from incremental_assets.sensing import pace
from incremental_assets.sensing.tick import Tick, sense
from incremental_assets.wiring import metadata, requests
from incremental_assets.wiring.naming import Naming

ATTEMPT_TAG, UNSETTLED_TAG = "incremental_assets/attempt", "incremental_assets/unsettled"
_MOST_UNSETTLED = 100  # marks in a tag, which Dagster's storage must be able to index
_MOST_LINES = 30  # of a skip reason


def build(naming: Naming, has_job: bool) -> dg.SensorDefinition:
    """One sensor for all the tables, since two would find each other holding a DuckDB file."""

    def evaluate(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        busy, red = requests.busy(naming, context.instance), requests.left_red(naming, context.instance)
        tick = sense(naming.pipeline, context.cursor, busy, red)
        for name, error in tick.broken.items():
            context.log.warning(f"bronze/{name} cannot be checked: {error}")
        for key, reason in tick.wanted.items():
            context.log.info(f"Requesting {key}: {reason}")
        return dg.SensorResult(
            run_requests=[_request(naming, tick)] if tick.wanted else None,
            skip_reason=None if tick.wanted else _skip_reason(tick),
            cursor=tick.cursor,
            asset_events=[
                dg.AssetObservation(naming.asset(key), metadata=metadata.of(result))
                for key, result in tick.observed.items()
            ],
        )

    return dg.SensorDefinition(
        name=naming.prefixed("incremental_sensor"),
        description="Loads new files, polls database sources, and merges each Silver that is behind its Bronze.",
        evaluation_fn=evaluate,
        job_name=naming.load_job if has_job else None,
        minimum_interval_seconds=pace.tick_seconds(naming.pipeline),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )


def unsettled(run: dg.DagsterRun) -> frozenset[str] | None:
    """For `Options.unsettled`. None unless the sensor asked for the run: a person means all the files."""
    by_hand = run.parent_run_id and "dagster/retry_number" not in run.tags  # a re-execution has its parent's tags
    return frozenset(run.tags.get(UNSETTLED_TAG, "").split()) if ATTEMPT_TAG in run.tags and not by_hand else None


def _request(naming: Naming, tick: Tick) -> dg.RunRequest:
    tags = {ATTEMPT_TAG: str(tick.attempt)}
    if tick.unsettled:
        tags[UNSETTLED_TAG] = " ".join(tick.unsettled[:_MOST_UNSETTLED])
    return requests.load(naming, tick.wanted, tick.run_key, tags)


def _skip_reason(tick: Tick) -> str:
    lines = [f"bronze/{name} cannot be checked: {error}" for name, error in tick.broken.items()]
    lines += [f"bronze/{name}: {seen}." for name, seen in tick.seen.items() if name not in tick.broken]
    more = [f"And {len(lines) - _MOST_LINES} more tables."] if len(lines) > _MOST_LINES else []
    return "\n".join(lines[:_MOST_LINES] + more)
