"""The jobs `preview`, `status`, `retention` and `erase`. They have no assets, so they touch no asset's status."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import dagster as dg
from pydantic import Field

from incremental_assets.core.errors import DeclarationError, IncrementalError
from incremental_assets.core.keys import TableKey
from incremental_assets.core.options import Options
from incremental_assets.core.results import Result
from incremental_assets.pipeline import overview, summary
from incremental_assets.pipeline.erasure import removal
from incremental_assets.pipeline.erasure.people import People
from incremental_assets.sources.records import read_records
from incremental_assets.wiring import execution, markdown
from incremental_assets.wiring.load import LoadConfig
from incremental_assets.wiring.naming import Naming
from incremental_assets.wiring.reporting import purge_observation


class PreviewConfig(LoadConfig):
    """The options of the run that is previewed."""

    select: list[str] | None = Field(default=None, description="Keys such as silver/orders. Default: every table.")


class RetentionConfig(dg.Config):
    """The options of a purge, as `Pipeline.purge` takes them."""

    select: list[str] | None = Field(
        default=None, description="Keys such as bronze/orders. Default: all that have one."
    )
    dry_run: bool = Field(default=False, description="Log the counts and SQL, and change nothing.")


class EraseConfig(dg.Config):
    """Whom to erase, as `Pipeline.erase` takes them."""

    table: str = Field(description="A Silver table, such as silver/customers.")
    people: list[dict[str, Any]] = Field(
        default=[], description="A record for each person, such as {id: 2}. Dagster keeps these with the run."
    )
    file: str | None = Field(default=None, description="A file with a header, and a row for each person.")
    dry_run: bool = Field(default=False, description="Log the counts, and change nothing.")


def preview(naming: Naming) -> dg.JobDefinition:
    """Build the job that makes a dry run of the load job."""

    @dg.op(name=naming.prefixed("preview_tables"), required_resource_keys={naming.resource})
    def preview_tables(context: dg.OpExecutionContext, config: PreviewConfig) -> None:
        try:
            keys = naming.pipeline.choose(config.select, naming.pipeline.tables)
            options = config.options(dry_run=True)
        except DeclarationError as error:
            raise execution.failure(str(error)) from None
        with closing(execution.results(naming, context, keys, options=options)) as results:
            for key, result in results:
                _log_dry_run(context, key, result)

    # Under the name of the step that it previews, so that the two jobs take the same config.
    step = preview_tables.alias(naming.prefixed("load_tables"))
    return _job(naming.prefixed("preview"), f"Logs what {naming.load_job} would do, and changes nothing.", step)


def status(naming: Naming) -> dg.JobDefinition:
    """Build the job that shows how every table stands."""

    @dg.op(name=naming.prefixed("show_tables"), required_resource_keys={naming.resource})
    def show_tables(context: dg.OpExecutionContext) -> None:
        try:
            with execution.open_session(naming, context) as session:
                tables = overview.worst_first(overview.read(session))
        except IncrementalError as error:
            raise execution.failure(str(error)) from None
        page = markdown.table(overview.HEADER, [table.cells() for table in tables], most_rows=len(tables))
        notes = map(markdown.sentences, overview.notes(tables))
        context.add_output_metadata({"tables": dg.MetadataValue.md("\n\n".join([page, *notes]))})
        context.log.info(markdown.plain(overview.text(tables)))

    return _job(naming.prefixed("status"), "Shows how far behind each table is, the worst first.", show_tables)


def retention(naming: Naming) -> dg.JobDefinition:
    """Build the job that purges the Bronze tables that have a `retention`, whether or not that is due."""

    @dg.op(name=naming.prefixed("purge_tables"), required_resource_keys={naming.resource})
    def purge_tables(context: dg.OpExecutionContext, config: RetentionConfig) -> None:
        try:
            keys = naming.pipeline.choose(config.select, naming.pipeline.retained)
        except DeclarationError as error:
            raise execution.failure(str(error)) from None
        options = Options("retention", dry_run=config.dry_run)
        with closing(execution.results(naming, context, keys, options=options)) as results:
            for key, result in results:
                if result.dry_run:
                    _log_dry_run(context, key, result)
                else:
                    context.log_event(purge_observation(naming, context, key, result=result))

    return _job(naming.retention_job, "Removes the old rows of Bronze that no table would miss.", purge_tables)


def erase(naming: Naming) -> dg.JobDefinition:
    """Build the job that erases people."""

    @dg.op(name=naming.prefixed("erase_people"), required_resource_keys={naming.resource})
    def erase_people(context: dg.OpExecutionContext, config: EraseConfig) -> None:
        pipeline = naming.pipeline
        try:
            (key,) = pipeline.choose(config.table, pipeline.silvers)
            in_file = read_records(pipeline.root / config.file) if config.file else []
            people = People.of([*config.people, *in_file])
            with execution.open_session(naming, context) as session:
                result = removal.erase(session, key, people, dry_run=config.dry_run)
        except (IncrementalError, OSError) as error:
            raise execution.failure(str(error)) from None
        if config.people:
            in_config = "this run's config, until the run is deleted. A `file` keeps the values out of Dagster"
            result = replace(result, beyond_reach=(*result.beyond_reach, in_config))
        context.log.info(markdown.plain(summary.of_erasure(result)))
        for table in pipeline.tables if not result.dry_run else ():
            removed = {name: rows for name, rows in result.removed_rows.items() if name.split("__")[0] == str(table)}
            if removed:
                counts = {"removed_rows": dg.MetadataValue.json(removed)}
                context.log_event(dg.AssetObservation(naming.asset(table), "People were erased.", counts))

    return _job(naming.prefixed("erase"), "Removes people from all the tables that have them.", erase_people)


def _job(name: str, description: str, step: Any) -> dg.JobDefinition:
    @dg.job(name=name, description=description, executor_def=dg.in_process_executor)
    def job() -> None:
        step()

    return job


def _log_dry_run(context: dg.OpExecutionContext, key: TableKey, result: Result) -> None:
    """Log what a dry run found, and at the level DEBUG its SQL."""
    context.log.info(markdown.plain(summary.text(key, result)))
    statements = "".join(f"{sql};\n" for sql in result.sql)
    context.log.debug(f"{key}: the SQL of this dry run\n{statements}")
