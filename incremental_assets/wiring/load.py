"""The assets that load and merge, and the job `incremental_load`."""

from collections.abc import Iterator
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


class ModeConfig(dg.Config):
    """The options of a run, as `Pipeline.run` takes them."""

    mode: Mode = Field(
        default="incremental",
        description="`backfill` reads a range again, `replay_rejects` retries the rejected rows, `dismiss_rejects` "
        "closes those that are open, and `rebuild` makes Silver anew from Bronze.",
    )
    since: str | None = Field(default=None, description="A backfill's start, such as 2026-10-01T09:30. UTC by default.")
    until: str | None = Field(default=None, description="A backfill's end, which is not included.")
    confirm: bool = Field(default=False, description="Go ahead where a run would stop rather than remove rows.")

    def options(self, dry_run: bool) -> Options:
        """The same, checked."""
        return Options.parse(self.mode, self.since, self.until, dry_run, self.confirm)


class LoadConfig(ModeConfig):
    """The options of a run, as `Pipeline.run` takes them."""

    dry_run: bool = Field(default=False, description="Log the counts, samples and SQL, and change nothing.")


def assets(naming: Naming) -> dg.AssetsDefinition | None:
    """All the tables as one step, with one config and one connection. None if the pipeline writes no table."""
    if not (tables := specs.loaded(naming)):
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
        warehouse, keys = getattr(context.resources, naming.resource), _selected(naming, context)
        options, mistake = Options(dry_run=True), None
        try:
            options = replace(config.options(config.dry_run), unsettled=sensor.unsettled(context.run))
        except DeclarationError as error:
            mistake = str(error)
        with execution.session(warehouse, context.run.run_id, context.log) as session:
            reporter = Reporter(naming, context, session)
            with closing(execution.each_result(session, [] if mistake else keys, options, reporter.errors)) as results:
                for key, result in results:
                    yield from reporter.ran(key, result)
            yield from reporter.the_rest(keys, in_vain=bool(mistake or (options.dry_run and reporter.errors)))
        if mistake:
            raise execution.failure(mistake)
        execution.fail_for(reporter.errors)

    return load_tables


def job(naming: Naming, tables: dg.AssetsDefinition) -> Any:
    """The job of all the tables, with the checks that they evaluate themselves."""
    selection = dg.AssetSelection.assets(*tables.keys).without_checks()
    return dg.define_asset_job(
        naming.load_job,
        selection | dg.AssetSelection.checks(*tables.check_keys) if tables.check_keys else selection,
        description="Loads what is new into Bronze, and merges it into Silver.",
        executor_def=dg.in_process_executor,  # there is one step, and a process for it would cost seconds
    )


def _selected(naming: Naming, context: dg.AssetExecutionContext) -> list[TableKey]:
    """The selected tables, and the external ones that they read."""
    keys = [naming.tables[asset] for asset in context.selected_asset_keys]
    return keys + [source for key in keys for source in naming.pipeline.upstream(key) if source in naming.observed]
