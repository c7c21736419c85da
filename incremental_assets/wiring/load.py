"""The assets that load and merge, and the jobs of them.

All the tables are one step, with one config and one connection. It runs the selected tables, reports on each, and only
then fails for those that went wrong.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import dagster as dg
from pydantic import Field

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Mode, Options
from incremental_assets.wiring import checks, execution, sensor, specs
from incremental_assets.wiring.naming import Naming
from incremental_assets.wiring.reporting import Reporter


class LoadConfig(dg.Config):
    """The options of a run, as `Pipeline.run` takes them."""

    mode: Mode = Field(
        default="incremental",
        description="`backfill` reads a range again, `replay_rejects` retries the rejected rows, `dismiss_rejects` "
        "closes those that are open, and `rebuild` makes Silver anew from Bronze.",
    )
    since: str | None = Field(default=None, description="A backfill's start, such as 2026-10-01T09:30. UTC by default.")
    until: str | None = Field(default=None, description="A backfill's end, which is not included.")
    confirm: bool = Field(default=False, description="Go ahead with a stop that an earlier run has reported.")

    def options(self, *, dry_run: bool) -> Options:
        """Check the config, and return it as a run's options."""
        return Options.parse(self.mode, self.since, self.until, dry_run=dry_run, confirm=self.confirm)


def assets(naming: Naming) -> dg.AssetsDefinition | None:
    """Build the step of all the tables, or return None if the pipeline writes no table."""
    tables = specs.loaded(naming)
    if not tables:
        return None

    @dg.multi_asset(
        name=naming.prefixed("load_tables"),
        description="Loads the selected Bronze tables, then merges the selected Silver tables.",
        specs=tables,
        check_specs=checks.specs(naming),
        can_subset=True,
        required_resource_keys={naming.resource},
    )
    def load_tables(context: dg.AssetExecutionContext, config: LoadConfig) -> Iterator[Any]:
        keys = _selected(naming, context)
        try:
            options = replace(config.options(dry_run=False), unsettled=sensor.unsettled(context.run))
        except DeclarationError as mistake:
            # A mistake in the launchpad fails the run, but must not turn healthy tables red.
            with execution.open_session(naming, context) as session:
                yield from Reporter(naming, context, session).report_others(keys, keep_green=True)
            raise execution.failure(str(mistake)) from None

        with execution.open_session(naming, context) as session:
            reporter = Reporter(naming, context, session)
            try:
                with closing(execution.outcomes(session, keys, options)) as outcomes:
                    for key, outcome in outcomes:
                        yield from reporter.report(key, outcome)
            except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
                yield from reporter.report_others(keys)
                raise
            yield from reporter.report_others(keys)
            yield from reporter.report_checks_alone(thorough=True)
        execution.fail_for(reporter.errors)

    return load_tables


def job(naming: Naming, name: str, keys: Iterable[TableKey], *, description: str) -> Any:
    """Build a job of some tables. It plans no check, since Dagster would wipe those if it were cancelled early."""
    return dg.define_asset_job(
        name,
        dg.AssetSelection.assets(*map(naming.asset, keys)).without_checks(),
        description=description,
        executor_def=dg.in_process_executor,  # there is one step, and a process for it would cost seconds
    )


def _selected(naming: Naming, context: dg.AssetExecutionContext) -> list[TableKey]:
    """Return the selected tables, and the external ones that they read."""
    keys = [naming.tables[asset] for asset in context.selected_asset_keys]
    sources = [source for key in keys for source in naming.pipeline.upstream(key)]
    return keys + [source for source in sources if source in naming.observed]
