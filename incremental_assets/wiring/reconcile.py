"""The checks that compare database sources with their Bronze tables, and the job `reconcile`."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import dagster as dg
from pydantic import Field

from incremental_assets.core.options import Options
from incremental_assets.core.results import ReconcileResult
from incremental_assets.wiring import execution, metadata
from incremental_assets.wiring.naming import Naming

CHECK = "matches_source"
_EARLIER = "At the last comparison: "
_LOOK_BACK = 25  # executions of a check, for one that was evaluated


class ReconcileConfig(dg.Config):
    """The options of a comparison, as `Pipeline.reconcile` takes them."""

    repair: bool | None = Field(default=None, description="Append the corrections to Bronze. Default: as declared.")
    confirm: bool = Field(default=False, description="Go ahead with a stop that an earlier run has reported.")


def checks(naming: Naming) -> dg.AssetChecksDefinition | None:
    """Build the step with a check for each source that is compared, or return None if none is."""
    if not naming.compared:
        return None
    description = f"Compares the whole source with this table. The job `{naming.reconcile_job}` runs it."

    @dg.multi_asset_check(
        name=naming.prefixed("compare_sources"),
        description="Compares each selected source with its Bronze table, by key and by values.",
        specs=[dg.AssetCheckSpec(CHECK, asset=naming.asset(key), description=description) for key in naming.compared],
        can_subset=True,
        required_resource_keys={naming.resource},
    )
    def compare_sources(context: dg.AssetCheckExecutionContext, config: ReconcileConfig) -> Iterator[Any]:
        # Materializing an asset selects all of its checks, and this one reads the whole source.
        run = context.run
        checks_only = run.asset_check_selection and not run.asset_selection
        if not (checks_only or run.job_name == naming.reconcile_job):
            context.log.info(f"Not compared: that is left to the job {naming.reconcile_job}.")
            yield from _last_verdicts(context)
            return
        keys = [naming.tables[check.asset_key] for check in context.selected_asset_check_keys]
        options = Options("reconcile", repair=config.repair, confirm=config.confirm)
        with closing(execution.results(naming, context, keys, options=options)) as results:
            for key, result in results:
                if not isinstance(result, ReconcileResult):  # a table of the same log, which was read up to one point
                    yield dg.AssetObservation(naming.asset(key), metadata=metadata.of(result))
                elif naming.sources[key].traits.materialized:
                    yield from _report_differences(naming.asset(key), result)
                else:  # a table that is only observed is its own source, so all that can be wrong is a late row
                    yield _report_late_rows(naming.asset(key), result)

    return compare_sources


def job(naming: Naming, comparisons: dg.AssetChecksDefinition) -> Any:
    """Build the job of all the comparisons."""
    return dg.define_asset_job(
        naming.reconcile_job,
        dg.AssetSelection.checks(comparisons),
        description="Compares the database sources with their Bronze tables, and repairs them on request.",
        executor_def=dg.in_process_executor,
    )


def _last_verdicts(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
    """Repeat each selected check's last verdict, which it would lose by being planned and then not evaluated."""
    for check in context.selected_asset_check_keys:
        records = context.instance.event_log_storage.get_asset_check_execution_history(check, limit=_LOOK_BACK)
        evaluations = [record.evaluation for record in records if record.status.value != "PLANNED"]
        last = evaluations[0] if evaluations else None
        if not last:
            continue
        verdict = (last.description or "").removeprefix(_EARLIER)
        yield dg.AssetCheckResult(
            asset_key=check.asset_key,
            check_name=CHECK,
            passed=last.passed,
            severity=last.severity,
            description=_EARLIER + verdict,
            metadata=last.metadata,
        )


def _report_differences(
    asset: dg.AssetKey, result: ReconcileResult
) -> Iterator[dg.AssetObservation | dg.AssetCheckResult]:
    entries = metadata.of(result)
    verdict = f"Keys missing: {result.missing_keys}, different: {result.different_keys}, gone: {result.vanished_keys}."
    if result.loaded_rows:
        verdict += f" Corrections appended to Bronze: {result.loaded_rows}."
        yield dg.AssetObservation(asset, "Repaired from the source.", entries)
    counts = ["missing_keys", "different_keys", "vanished_keys", "pending_keys", "unrepaired_keys"]
    yield dg.AssetCheckResult(
        asset_key=asset,
        check_name=CHECK,
        passed=not result.unrepaired_keys,
        severity=dg.AssetCheckSeverity.WARN,
        description=verdict,
        metadata=metadata.pick(entries, "source_rows", *counts, "loaded_rows", "sample_keys", "duration_seconds"),
    )


def _report_late_rows(asset: dg.AssetKey, result: ReconcileResult) -> dg.AssetCheckResult:
    verdict = f"Rows that came later than `late_within`: {result.late_rows}."
    if result.late_rows and result.status == "SUCCESS":
        verdict += " Silver's next run merges them. If this recurs, lengthen `late_within`."
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=CHECK,
        passed=not result.late_rows,
        severity=dg.AssetCheckSeverity.WARN,
        description=verdict,
        metadata=metadata.pick(metadata.of(result), "source_rows", "late_rows", "duration_seconds"),
    )
