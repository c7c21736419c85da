"""The sensor that starts a run for whatever is due, which `sensing` decides, and that keeps the checks true."""

from __future__ import annotations

from collections.abc import Iterator

import dagster as dg

from incremental_assets.sensing import pace
from incremental_assets.sensing.shown import Shown
from incremental_assets.sensing.tick import Request, Tick, sense
from incremental_assets.wiring import markdown, metadata, requests
from incremental_assets.wiring.display import Display, lag_observation
from incremental_assets.wiring.naming import Naming

ATTEMPT_TAG = "incremental_assets/attempt"
CONNECTION_TAG = "incremental_assets/connection"
UNSETTLED_TAG = "incremental_assets/unsettled"
_MOST_UNSETTLED = 100  # marks in a tag, which Dagster's storage must be able to index
_MOST_LINES = 30  # of a skip reason


def build(naming: Naming, *, has_job: bool) -> dg.SensorDefinition:
    """Build one sensor for all the tables, since two would find each other holding a DuckDB file."""

    def evaluate(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        display = Display(naming, context.instance, naming.pipeline.tables)
        shown = Shown(
            busy=requests.busy(naming, context.instance, display),
            red=display.red(),
            aging=display.aging(),
            unchecked=display.unchecked(),
        )
        tick = sense(naming.pipeline, context.cursor, shown)
        for name, error in tick.broken.items():
            context.log.warning(f"bronze/{name} cannot be checked: {error}")
        for key, reason in tick.wanted.items():
            context.log.info(f"Requesting {key}: {reason}")
        return dg.SensorResult(
            run_requests=[_request(naming, tick, request) for request in tick.requests],
            skip_reason=None if tick.requests else _skip_reason(tick),
            cursor=tick.cursor,
            asset_events=list(_events(naming, tick, display)),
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
    """Return a run's `Options.unsettled`. That is None unless the sensor asked for it: a person means all files."""
    # A re-execution has its parent's tags.
    is_reexecuted_by_hand = run.parent_run_id and "dagster/retry_number" not in run.tags
    if ATTEMPT_TAG not in run.tags or is_reexecuted_by_hand:
        return None
    return frozenset(run.tags.get(UNSETTLED_TAG, "").split())


def _request(naming: Naming, tick: Tick, request: Request) -> dg.RunRequest:
    tags = {ATTEMPT_TAG: str(request.attempt)}
    if request.connection:
        tags[CONNECTION_TAG] = request.connection
    elif tick.unsettled:
        tags[UNSETTLED_TAG] = " ".join(tick.unsettled[:_MOST_UNSETTLED])
    return requests.load(naming, request.keys, run_key=request.run_key, tags=tags)


def _events(naming: Naming, tick: Tick, display: Display) -> Iterator[dg.AssetObservation | dg.AssetCheckEvaluation]:
    """Yield what has changed in the external tables, and correct the display of those that no run will report on."""
    for key, result in tick.observed.items():
        yield dg.AssetObservation(naming.asset(key), metadata=metadata.of(result))
    for key in sorted(tick.idle):
        result = tick.standings[key]
        if result.data_version or result.error:  # it has run
            yield from display.corrections(key, tick.standings)
        is_falling_behind = any(tick.standings[each].error for each in (key, *naming.pipeline.upstream(key)))
        if is_falling_behind and display.lag_is_outdated(key, result):
            yield lag_observation(naming, key, result)


def _skip_reason(tick: Tick) -> str:
    lines = [f"bronze/{name} cannot be checked: {error}" for name, error in tick.broken.items()]
    lines += [f"bronze/{name}: {seen}." for name, seen in tick.seen.items() if name not in tick.broken]
    if len(lines) > _MOST_LINES:
        lines = [*lines[:_MOST_LINES], f"And {len(lines) - _MOST_LINES} more tables."]
    return markdown.plain("\n".join(lines))
