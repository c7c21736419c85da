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
from incremental_assets.core.results import Result
from incremental_assets.wiring import checks, execution, metadata, sensor, specs
from incremental_assets.wiring.naming import Naming


class LoadConfig(dg.Config):
    """The options of a run, as `Pipeline.run` takes them."""

    mode: Mode = Field(
        default="incremental",
        description="`backfill` reads a range again, `replay_rejects` retries the rejected rows, "
        "and `rebuild` makes Silver anew from Bronze.",
    )
    since: str | None = Field(default=None, description="A backfill's start, such as 2026-10-01T09:30. UTC by default.")
    until: str | None = Field(default=None, description="A backfill's end, which is not included.")
    dry_run: bool = Field(default=False, description="Log the counts, samples and SQL, and change nothing.")
    confirm: bool = Field(default=False, description="Go ahead where a run would stop rather than remove rows.")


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
        keys = _selected(naming, context)
        if not keys:
            context.log.warning("These checks judge a load or a merge. Materialize their asset to evaluate them.")
            return
        warehouse, options = getattr(context.resources, naming.resource), _options(naming, context, config)
        with closing(execution.results(warehouse, keys, options, context.run.run_id, context.log)) as results:
            for key, result in results:
                yield _report(naming, context, key, result)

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


def _options(naming: Naming, context: dg.AssetExecutionContext, config: LoadConfig) -> Options:
    try:
        options = Options.parse(config.mode, config.since, config.until, config.dry_run, config.confirm)
    except DeclarationError as error:
        raise execution.failure(str(error)) from None
    return replace(options, unsettled=sensor.unsettled(context.run))


def _report(
    naming: Naming, context: dg.AssetExecutionContext, key: TableKey, result: Result
) -> dg.MaterializeResult[Any] | dg.AssetObservation:
    asset, sources = naming.asset(key), {source.name: naming.asset(source) for source in naming.pipeline.upstream(key)}
    entries = metadata.of(result, sources, context.log)
    if result.dry_run:
        entries = metadata.preview(entries)
        context.log.info(f"{key}: a real run would give\n" + "\n\n".join(str(e.value) for e in entries.values()))
        context.log.info(f"{key}: the SQL of this dry run\n" + "".join(f"{sql};\n" for sql in result.sql))
        return dg.AssetObservation(asset, "A dry run. Nothing was written.", entries)
    if key in naming.observed:
        # Without a data version: Dagster notes a step's inputs as it starts, and would find Silver outdated.
        return dg.AssetObservation(asset, metadata=entries)
    selected = {name for checked, name in context.selected_asset_check_keys if checked == asset}
    return dg.MaterializeResult(
        asset_key=asset,
        metadata=entries,
        data_version=dg.DataVersion(result.data_version),
        check_results=[check for check in checks.results(asset, result, entries) if check.check_name in selected],
    )
