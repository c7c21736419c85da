"""What Dagster shows of some tables, and the events that bring it in line with how they stand.

Dagster shows a check only for an asset's latest materialization, and wipes it when a run plans it. Nor does it know
of runs outside it. So whoever has read how a table stands compares that with the display, and corrects what differs.
"""

import time
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData as Target,
)

from incremental_assets.core.keys import TableKey
from incremental_assets.core.results import Result
from incremental_assets.wiring import checks, metadata
from incremental_assets.wiring.checks import Verdict
from incremental_assets.wiring.naming import Naming

_LAG_EVERY = 60.0  # the least seconds between two observations of a failed table


def evaluation(
    asset: dg.AssetKey,
    verdict: Verdict,
    entries: metadata.Metadata,
    *,
    target: Target | None = None,
    calls_for_a_run: bool = False,
) -> dg.AssetCheckEvaluation:
    """Return a verdict as an event. `entries` are the metadata of its table.

    Without a `target` it is about the materialization of its own run. "From asset failure" runs a table again if a
    failed check `calls_for_a_run`.
    """
    return dg.AssetCheckEvaluation(
        asset_key=asset,
        check_name=verdict.name,
        passed=not verdict.fault,
        metadata={**metadata.pick(entries, *verdict.entries), **(verdict.counts or {})},
        target_materialization_data=target,
        severity=verdict.severity,
        description=verdict.fault or verdict.all_clear,
        blocking=calls_for_a_run,
    )


def lag_observation(naming: Naming, key: TableKey, result: Result) -> dg.AssetObservation:
    """Return the event that says how far behind a table is, for one that is not being materialized."""
    return dg.AssetObservation(naming.asset(key), metadata=metadata.of_lag(result))


class Display:
    """Reads Dagster's storage for some tables, once."""

    def __init__(self, naming: Naming, instance: dg.DagsterInstance, keys: Collection[TableKey]) -> None:
        self._naming = naming
        self._instance = instance
        self._keys = keys

    @cached_property
    def _assets(self) -> dict[TableKey, Any]:
        records = self._instance.get_asset_records([self._naming.asset(key) for key in self._keys])
        return {self._naming.tables[record.asset_entry.asset_key]: record.asset_entry for record in records}

    @cached_property
    def _checks(self) -> dict[tuple[TableKey, str], Any]:
        naming = self._naming
        wanted = [dg.AssetCheckKey(naming.asset(key), name) for key in self._keys for name in checks.names(naming, key)]
        latest = self._instance.event_log_storage.get_latest_asset_check_execution_by_key(wanted)
        return {(naming.tables[check.asset_key], check.name): record for check, record in latest.items()}

    def target(self, key: TableKey) -> Target | None:
        """Return a table's latest materialization, as a check refers to it."""
        record = self._assets[key].last_materialization_record if key in self._assets else None
        if record is None:
            return None
        return Target(storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp)

    def materialized_by(self, key: TableKey) -> str | None:
        """Return the id of the run that has materialized a table last."""
        target = self.target(key)
        return target.run_id if target else None

    def red(self) -> set[TableKey]:
        """Return the tables that their last run was to materialize, and did not, because it failed."""
        fruitless_runs = {
            key: entry.last_run_id
            for key, entry in self._assets.items()
            if entry.last_run_id and entry.last_run_id != self.materialized_by(key)
        }
        if not fruitless_runs:
            return set()
        failed = dg.RunsFilter(run_ids=sorted(set(fruitless_runs.values())), statuses=[dg.DagsterRunStatus.FAILURE])
        failed_runs = set(self._instance.get_run_ids(failed))
        return {key for key, run_id in fruitless_runs.items() if run_id in failed_runs}

    def aging(self) -> set[TableKey]:
        """Return the tables that have a freshness policy, and have not been materialized for half of its time."""
        aging = set()
        for key in self._keys:
            freshness = self._naming.pipeline.table(key).freshness
            if freshness and key not in self._naming.observed:
                target = self.target(key)
                if not target or time.time() - target.timestamp >= freshness.total_seconds() / 2:
                    aging.add(key)
        return aging

    def unchecked(self) -> set[TableKey]:
        """Return the tables of which a run has planned a check, and has not evaluated it."""
        return {key for (key, _), record in self._checks.items() if record.status.value == "PLANNED"}

    def corrections(self, key: TableKey, results: Mapping[TableKey, Result]) -> Iterator[dg.AssetCheckEvaluation]:
        """Yield the verdicts on a table that are not those on show. `results` has it and its sources."""
        for verdict in checks.verdicts(self._naming, key, results):
            if not self._shows(key, verdict):
                yield evaluation(self._naming.asset(key), verdict, metadata.of(results[key]), target=self.target(key))

    def _shows(self, key: TableKey, verdict: Verdict) -> bool:
        record = self._checks.get((key, verdict.name))
        if record is None or record.status.value == "PLANNED":
            return False
        shown = record.evaluation
        target = self.target(key)
        if target and target.run_id != record.run_id and target != shown.target_materialization_data:
            return False
        if not verdict.fault:
            return bool(shown.passed)
        # The other checks have said more when their run evaluated them, such as a sample.
        has_other_cause = verdict.name == checks.NO_WARNINGS and shown.description != verdict.fault
        return not shown.passed and shown.severity == verdict.severity and not has_other_cause

    def lag_is_outdated(self, key: TableKey, result: Result) -> bool:
        """Return whether the lag of a table that is falling behind has grown by a tenth since it was last shown."""
        observations = self._instance.fetch_observations(self._naming.asset(key), limit=1).records
        age = time.time() - observations[0].timestamp if observations else result.lag_seconds
        return bool(result.synced_until) and age >= max(_LAG_EVERY, result.lag_seconds / 10)
