"""The jobs `preview` and `retention`. They have no assets, so they touch no asset's status."""

from contextlib import closing
from typing import Any

import dagster as dg
from pydantic import Field

from incremental_assets.core.errors import DeclarationError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.pipeline import summary
from incremental_assets.wiring import execution, metadata
from incremental_assets.wiring.load import ModeConfig
from incremental_assets.wiring.naming import Naming
from incremental_assets.wiring.reporting import log_preview


class PreviewConfig(ModeConfig):
    """The options of the run that is previewed."""

    select: list[str] | None = Field(default=None, description="Keys such as silver/orders. Default: every table.")


class RetentionConfig(dg.Config):
    """The options of a purge, as `Pipeline.purge` takes them."""

    select: list[str] | None = Field(
        default=None, description="Keys such as bronze/orders. Default: all that have one."
    )
    dry_run: bool = Field(default=False, description="Log the counts and SQL, and change nothing.")


def preview(naming: Naming) -> dg.JobDefinition:
    """A dry run."""

    @dg.op(name=naming.prefixed("preview_tables"), required_resource_keys={naming.resource})
    def preview_tables(context: dg.OpExecutionContext, config: PreviewConfig) -> None:
        try:
            keys, options = naming.pipeline.choose(config.select, naming.pipeline.tables), config.options(dry_run=True)
        except DeclarationError as error:
            raise execution.failure(str(error)) from None
        _run(naming, context, keys, options)

    # Under the name of the step that it previews, so that the two jobs take the same config.
    step = preview_tables.alias(naming.prefixed("load_tables"))
    return _job(naming.prefixed("preview"), f"Logs what {naming.load_job} would do, and changes nothing.", step)


def retention(naming: Naming) -> dg.JobDefinition:
    """The purge of the Bronze tables that have a `retention`."""

    @dg.op(name=naming.prefixed("purge_tables"), required_resource_keys={naming.resource})
    def purge_tables(context: dg.OpExecutionContext, config: RetentionConfig) -> None:
        try:
            keys = naming.pipeline.choose(config.select, naming.pipeline.retained)
        except DeclarationError as error:
            raise execution.failure(str(error)) from None
        _run(naming, context, keys, Options("retention", dry_run=config.dry_run))

    return _job(naming.retention_job, "Removes the old rows of Bronze that no table would miss.", purge_tables)


def _job(name: str, description: str, step: Any) -> dg.JobDefinition:
    @dg.job(name=name, description=description, executor_def=dg.in_process_executor)
    def job() -> None:
        step()

    return job


def _run(naming: Naming, context: dg.OpExecutionContext, keys: list[TableKey], options: Options) -> None:
    warehouse = getattr(context.resources, naming.resource)
    with closing(execution.results(warehouse, keys, options, context.run.run_id, context.log)) as results:
        for key, result in results:
            if result.dry_run:
                log_preview(context.log, key, result)
                continue
            context.log.info(summary.text(key, result))
            shown = metadata.pick(metadata.of(result), "purged_rows", "kept_rows", "warnings", "dagster/row_count")
            context.log_event(dg.AssetObservation(naming.asset(key), "Purged by retention.", shown))
