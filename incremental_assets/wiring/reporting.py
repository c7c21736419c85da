"""Telling Dagster about the tables of one run, so that each asset's colour and checks say how it stands.

A table is reported as it ends, with all of its checks, whichever of them the run has selected. The tables that did not
run are reported from what the warehouse remembers of them.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import dagster as dg

from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.redaction import message_of
from incremental_assets.core.results import PurgeResult, ReconcileResult, Result
from incremental_assets.pipeline import health, summary
from incremental_assets.pipeline.privacy import publishable
from incremental_assets.state.session import Session
from incremental_assets.wiring import checks, metadata
from incremental_assets.wiring.display import Display, evaluation, lag_observation
from incremental_assets.wiring.naming import Naming

Event = (
    dg.MaterializeResult[None]
    | dg.AssetMaterialization
    | dg.AssetObservation
    | dg.AssetCheckEvaluation
    | dg.Output[None]
)

_DATA_VERSION_TAG = "dagster/data_version"
_CAME_ALONG = "Committed together with a selected table of the same log."


def purge_observation(
    naming: Naming, context: dg.OpExecutionContext, key: TableKey, *, result: Result
) -> dg.AssetObservation:
    """Log a purge, and return its event. That is no materialization, so it leaves the last load on show."""
    context.log.info(summary.text(key, result))
    shown = metadata.pick(metadata.of(result), "purged_rows", "kept_rows", "warnings", "dagster/row_count")
    return dg.AssetObservation(naming.asset(key), "Purged by retention.", shown)


class Reporter:
    """Turns outcomes into events. `errors` gathers what must fail the run, by table."""

    def __init__(
        self, naming: Naming, context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext, session: Session
    ) -> None:
        self._naming = naming
        self._context = context
        self._session = session
        self.errors: dict[TableKey, Exception] = {}
        self._results: dict[TableKey, Result] = {}  # how the tables stand, as far as this run has found out
        self._ended: set[TableKey] = set()  # the tables that this run has worked on
        self._reported: set[TableKey] = set()  # those whose checks have all been evaluated
        self._materialized: set[TableKey] = set()
        step = context.op_execution_context
        self._selected_assets = step.selected_asset_keys
        # The outputs of the checks that the run has selected, for which later steps may wait
        self._outputs: dict[TableKey, dict[str, str]] = {}
        selected_checks = step.selected_asset_check_keys
        for output, spec in step.assets_def.check_specs_by_output_name.items():
            if spec.key in selected_checks:
                self._outputs.setdefault(naming.tables[spec.asset_key], {})[spec.name] = output

    def report(self, key: TableKey, outcome: Result | Exception) -> Iterator[Event]:
        """Yield the events of a table that was loaded, merged, purged, observed or compared, or that has failed."""
        self._ended.add(key)
        if isinstance(outcome, Exception):
            self.errors[key] = outcome
            yield from self._unless_unreadable(self._report_failure(key, outcome))
        elif isinstance(outcome, PurgeResult):
            yield purge_observation(self._naming, self._context.op_execution_context, key, result=outcome)
        elif isinstance(outcome, ReconcileResult):
            self._results[key] = outcome
            entries = self._metadata(key)
            if outcome.loaded_rows:
                yield dg.AssetObservation(self._naming.asset(key), "Repaired from the source.", entries)
            yield from self._checks(key, entries, among=[checks.MATCHES_SOURCE])
        else:
            self._results[key] = outcome
            self._note_failed_checks(key)
            entries = self._metadata(key)
            yield self._event_of(key, entries)
            yield from self._unless_unreadable(self._checks(key, entries))

    def _event_of(self, key: TableKey, entries: metadata.Metadata) -> Event:
        asset = self._naming.asset(key)
        result = self._results[key]
        if key in self._naming.observed or not self._selected_assets:
            # Without a data version: Dagster notes a step's inputs as it starts, and would find Silver outdated.
            return dg.AssetObservation(asset, metadata=entries)
        has_output = asset in self._selected_assets and key not in self._materialized
        self._materialized.add(key)
        if has_output:
            version = dg.DataVersion(result.data_version)
            return dg.MaterializeResult(asset_key=asset, metadata=entries, data_version=version)
        return dg.AssetMaterialization(asset, _CAME_ALONG, entries, tags={_DATA_VERSION_TAG: result.data_version})

    def _report_failure(self, key: TableKey, error: Exception) -> Iterator[Event]:
        has_result = key in self._reported
        result = self._results[key] if has_result else self._look(key)
        # Not every failure can be recorded, as when another run holds the table.
        self._results[key] = replace(result, error=result.error or message_of(error))
        if not has_result:
            yield lag_observation(self._naming, key, self._results[key])
        yield from self._checks(key, self._metadata(key))

    def report_others(self, selected: Collection[TableKey], *, keep_green: bool = False) -> Iterator[Event]:
        """Yield the events of the tables that have not run: selected ones, and those that read one that has.

        When a run fails, Dagster turns every selected asset red that it has not materialized. With `keep_green`, for a
        run that fails without having tried to write, the healthy ones are materialized as they stand.
        """
        yield from self._unless_unreadable(self._report_others(selected, keep_green=keep_green))

    def _report_others(self, selected: Collection[TableKey], *, keep_green: bool) -> Iterator[Event]:
        pipeline = self._naming.pipeline
        for key in pipeline.tables:
            if key not in selected or key in self._reported:
                continue
            self._results[key] = self._look(key)
            entries = self._metadata(key)
            if keep_green and self._is_healthy(key):
                yield self._event_of(key, metadata.of_table(entries))
            elif not self.errors.keys().isdisjoint(pipeline.upstream(key)):
                yield lag_observation(self._naming, key, self._results[key])
            yield from self._checks(key, entries)

        affected = [
            key
            for key in pipeline.tables
            if key not in self._reported and not self._ended.isdisjoint([key, *pipeline.upstream(key)])
        ]
        standings = health.standings(self._session, affected)
        display = Display(self._naming, self._context.instance, affected)
        for key in affected:
            if key not in self._ended and standings[key].synced_until:
                yield lag_observation(self._naming, key, standings[key])
            if not self._outputs.get(key):  # or else `report_checks_alone` follows
                yield from display.corrections(key, standings)

    def report_checks_alone(self, *, thorough: bool) -> Iterator[Event]:
        """Evaluate the selected checks that are left. If `thorough`, they look at every row, and can fail the run."""
        for key in [key for key in self._naming.pipeline.tables if self._outputs.get(key)]:
            try:
                self._results[key] = self._look(key, thorough=thorough)
            except IncrementalError as error:
                self.errors[key] = error
                continue
            wanted = set(self._outputs[key])
            if thorough:
                self._note_failed_checks(key, among=wanted)
            yield from self._checks(key, self._metadata(key), among=wanted)

    def _unless_unreadable(self, events: Iterator[Event]) -> Iterator[Event]:
        """Yield events that need the warehouse. If it cannot be read, the sensor makes up for them later."""
        try:
            yield from events
        except IncrementalError as error:
            self._context.log.debug(f"Some checks are left out: {error}")

    def _look(self, key: TableKey, *, thorough: bool = False) -> Result:
        """Read how a table stands, as Dagster may store it."""
        return publishable(self._naming.pipeline, key, health.look(self._session, key, thorough=thorough))

    def _note_failed_checks(self, key: TableKey, *, among: Collection[str] | None = None) -> None:
        """Add to `errors` what a table's checks find that must fail the run."""
        found = health.errors(self._results[key])
        failures = [error for check, error in found.items() if among is None or check in among]
        if failures:
            self.errors[key] = IncrementalError(" ".join(failures))

    def _is_healthy(self, key: TableKey) -> bool:
        """Return whether a table has been loaded, and neither it nor one of its sources has failed."""
        results = self._with_sources(key)
        return bool(results[key].data_version) and not any(map(checks.has_failed, results.values()))

    def _with_sources(self, key: TableKey) -> dict[TableKey, Result]:
        sources = self._naming.pipeline.upstream(key)
        self._results |= health.standings(self._session, [each for each in sources if each not in self._results])
        return {each: self._results[each] for each in (*sources, key)}

    def _checks(
        self, key: TableKey, entries: metadata.Metadata, *, among: Collection[str] | None = None
    ) -> Iterator[Event]:
        """Yield the verdicts of a table's checks, or of those `among` some. A second time, only those that fail."""
        is_repeat = key in self._reported and among is None
        if among is None:
            self._reported.add(key)
        results = self._with_sources(key)
        target = None
        if key not in self._materialized:
            target = Display(self._naming, self._context.instance, [key]).target(key)
        is_unfinished = not self.errors.keys().isdisjoint(results)
        for verdict in checks.verdicts(self._naming, key, results):
            if (is_repeat and not verdict.fault) or (among is not None and verdict.name not in among):
                continue
            output = self._outputs.get(key, {}).pop(verdict.name, None)
            if output:
                yield dg.Output(None, output)
            yield evaluation(self._naming.asset(key), verdict, entries, target=target, calls_for_a_run=is_unfinished)

    def _metadata(self, key: TableKey) -> metadata.Metadata:
        sources = {source.name: self._naming.asset(source) for source in self._naming.pipeline.upstream(key)}
        return metadata.of(self._results[key], sources, self._context.log)
