"""The checks that compare database sources with their Bronze tables, and the job `reconcile`."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import dagster as dg
from pydantic import Field

from incremental_assets.core.options import Options
from incremental_assets.wiring import execution
from incremental_assets.wiring.checks import MATCHES_SOURCE
from incremental_assets.wiring.naming import Naming
from incremental_assets.wiring.reporting import Reporter


class ReconcileConfig(dg.Config):
    """The options of a comparison, as `Pipeline.reconcile` takes them."""

    repair: bool | None = Field(default=None, description="Append the corrections to Bronze. Default: as declared.")
    confirm: bool = Field(default=False, description="Go ahead with a stop that an earlier run has reported.")


def checks(naming: Naming) -> dg.AssetChecksDefinition | None:
    """Build the step with a check for each source that is compared, or return None if none is."""
    if not naming.compared:
        return None
    assets = map(naming.asset, naming.compared)
    description = f"Compares the whole source with this table. The job {naming.reconcile_job} runs it."

    @dg.multi_asset_check(
        name=naming.prefixed("compare_sources"),
        description="Compares each selected source with its Bronze table, by key and by values.",
        specs=[dg.AssetCheckSpec(MATCHES_SOURCE, asset=asset, description=description) for asset in assets],
        can_subset=True,
        required_resource_keys={naming.resource},
    )
    def compare_sources(context: dg.AssetCheckExecutionContext, config: ReconcileConfig) -> Iterator[Any]:
        # Materializing an asset selects all of its checks, and this one reads the whole source.
        run = context.run
        checks_only = run.asset_check_selection and not run.asset_selection
        keys = [naming.tables[check.asset_key] for check in context.selected_asset_check_keys]
        options = Options("reconcile", repair=config.repair, confirm=config.confirm)
        with execution.open_session(naming, context) as session:
            reporter = Reporter(naming, context, session)
            if checks_only or run.job_name == naming.reconcile_job:
                with closing(execution.outcomes(session, keys, options)) as outcomes:
                    for key, outcome in outcomes:
                        yield from reporter.report(key, outcome)
                yield from reporter.report_others([])
            else:
                context.log.info(f"Not compared: that is left to the job {naming.reconcile_job}.")
                yield from reporter.report_checks_alone(thorough=False)
        execution.fail_for(reporter.errors)

    return compare_sources


def job(naming: Naming, comparisons: dg.AssetChecksDefinition) -> Any:
    """Build the job of all the comparisons."""
    return dg.define_asset_job(
        naming.reconcile_job,
        dg.AssetSelection.checks(comparisons),
        description="Compares the database sources with their Bronze tables, and repairs them on request.",
        executor_def=dg.in_process_executor,
    )
