"""Telling Dagster about the tables of one run, so that each asset's colour and checks say how it stands.

A table that has run is reported from its result. Dagster wipes a check that was selected and is not evaluated, so the
other tables are reported too, from what the warehouse remembers of them.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import dagster as dg

from incremental_assets.core.errors import IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import BronzeResult, PurgeResult, Result
from incremental_assets.pipeline import health, summary
from incremental_assets.pipeline.health import Health
from incremental_assets.pipeline.privacy import publishable
from incremental_assets.state.session import Session
from incremental_assets.wiring import checks, metadata
from incremental_assets.wiring.naming import Naming

Event = dg.MaterializeResult[None] | dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckResult

_DATA_VERSION_TAG = "dagster/data_version"
_CAME_ALONG = "Committed together with a selected table of the same log."


def purge_observation(
    naming: Naming, context: dg.OpExecutionContext | dg.AssetExecutionContext, key: TableKey, *, result: Result
) -> dg.AssetObservation:
    """Log a purge, and return its event. That is no materialization, so it leaves the last load on show."""
    context.log.info(summary.text(key, result))
    shown = metadata.pick(metadata.of(result), "purged_rows", "kept_rows", "warnings", "dagster/row_count")
    return dg.AssetObservation(naming.asset(key), "Purged by retention.", shown)


class Reporter:
    """Turns results into events. `errors` gathers what must fail the run, by table."""

    def __init__(self, naming: Naming, context: dg.AssetExecutionContext, session: Session) -> None:
        self._naming = naming
        self._context = context
        self._session = session
        self.errors: dict[TableKey, Exception] = {}
        self._health: dict[TableKey, Health] = {}  # how the tables stand, as far as this run has found out
        self._materialized: set[TableKey] = set()
        self._selected_checks: dict[TableKey, set[str]] = {}
        for asset, name in context.selected_asset_check_keys:
            self._selected_checks.setdefault(naming.tables[asset], set()).add(name)

    def report_result(self, key: TableKey, result: Result) -> Iterator[Event]:
        """Yield the events of a table that was loaded, merged, purged or observed."""
        if isinstance(result, PurgeResult):
            yield purge_observation(self._naming, self._context, key, result=result)
            return
        if key in self._naming.observed:
            # Without a data version: Dagster notes a step's inputs as it starts, and would find Silver outdated.
            yield dg.AssetObservation(self._naming.asset(key), metadata=self._metadata(key, result))
            return
        self._health[key] = Health(result)
        asset = self._naming.asset(key)
        if asset not in self._context.selected_asset_keys or key in self._materialized:
            # It has committed together with a table that was selected, and has no output of this step to show that.
            tags = {_DATA_VERSION_TAG: result.data_version}
            yield dg.AssetMaterialization(asset, _CAME_ALONG, self._metadata(key, result), tags=tags)
            return
        self._materialized.add(key)
        self._note_failed_checks(key, result)
        yield from self._events(key, materialize=True, of_this_run=True)

    def report_others(self, selected: Collection[TableKey], *, keep_green: bool) -> Iterator[Event]:
        """Yield the events of the tables that this run has not materialized.

        When a run fails, Dagster turns every such asset red. With `keep_green`, for a run that fails without having
        tried to write, the healthy ones are materialized as they stand.
        """
        for key in self._naming.pipeline.tables:
            if key in self._materialized or key in self._naming.observed:
                continue
            if key in selected:
                try:
                    self._health[key] = self._look(key)
                except IncrementalError as error:
                    self._context.log.warning(f"The checks of the tables that did not run are left out: {error}")
                    return
                yield from self._events(key, materialize=keep_green and self._is_healthy(key), of_this_run=False)
            elif key in self._selected_checks:
                yield from self._report_checks_alone(key)

    def _report_checks_alone(self, key: TableKey) -> Iterator[Event]:
        """Evaluate the checks that were asked for without their table. Those look at every row."""
        try:
            self._health[key] = self._look(key, thorough=True)
        except IncrementalError as error:
            self.errors[key] = error
            return
        self._note_failed_checks(key, self._health[key].result)
        yield from self._events(key, materialize=False, of_this_run=key in self.errors)

    def _look(self, key: TableKey, *, thorough: bool = False) -> Health:
        """Read how a table stands, as Dagster may store it."""
        found = health.look(self._session, key, thorough=thorough)
        return replace(found, result=publishable(self._naming.pipeline, key, found.result))

    def _note_failed_checks(self, key: TableKey, result: Result) -> None:
        """Add to `errors` what the table's selected checks find that must fail the run."""
        selected = self._selected_checks.get(key, set())
        failures = [error for check, error in health.errors(result).items() if check in selected]
        if failures:
            self.errors[key] = IncrementalError(" ".join(failures))

    def _is_healthy(self, key: TableKey) -> bool:
        """Return whether a table has been loaded, and neither it nor one of its sources has failed."""
        if key in self.errors or not self._health[key].result.data_version:
            return False
        tables = [key, *self._naming.pipeline.upstream(key)]
        return not any(_has_failed(self._health[table]) for table in tables if table in self._health)

    def _events(self, key: TableKey, *, materialize: bool, of_this_run: bool) -> Iterator[Event]:
        """Yield a table's materialization if it is wanted, and the results of its selected checks."""
        asset = self._naming.asset(key)
        inherited_warnings, held_up = self._inherit_from_sources(key)
        own = self._health[key]
        result = replace(own.result, warnings=(*own.result.warnings, *inherited_warnings))
        entries = self._metadata(key, result)
        if materialize:
            shown = entries if of_this_run else metadata.of_table(entries)
            yield dg.MaterializeResult(
                asset_key=asset, metadata=shown, data_version=dg.DataVersion(result.data_version)
            )
        verdicts = checks.verdicts(self._naming, key, replace(own, result=result), metadata=entries, held_up=held_up)
        for verdict in verdicts:
            if verdict.name in self._selected_checks.get(key, set()):
                yield checks.result(asset, verdict, of_this_run=of_this_run)

    def _inherit_from_sources(self, key: TableKey) -> tuple[list[str], bool]:
        """Return the warnings that a Silver has from its sources, and whether one of them has failed in this run."""
        warnings = []
        held_up = False
        for source in self._naming.pipeline.upstream(key):
            if source in self._naming.observed:
                continue
            if source not in self._health:
                self._health[source] = self._look(source)
            found = self._health[source]
            if found.error or _has_refused_files(found.result):
                warnings.append(f"Rows may be missing, since {source} could not load all that was delivered.")
                if source in self.errors:
                    held_up = True
            warnings += [f"{source}: {warning}" for warning in found.result.warnings]
        return warnings, held_up

    def _metadata(self, key: TableKey, result: Result) -> metadata.Metadata:
        sources = {source.name: self._naming.asset(source) for source in self._naming.pipeline.upstream(key)}
        return metadata.of(result, sources, self._context.log)


def _has_failed(found: Health) -> bool:
    """Return whether a table's last run failed. A refused file does not count, since a check shows that."""
    return bool(found.error) and not _has_refused_files(found.result)


def _has_refused_files(result: Result) -> bool:
    return isinstance(result, BronzeResult) and bool(result.refused_files)
