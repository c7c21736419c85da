"""`incremental-assets status`: how each table stands, as text."""

from datetime import timedelta
from pathlib import Path

from incremental_assets import example
from incremental_assets.cli.remedies import as_flags
from incremental_assets.core.errors import Held, LockError
from incremental_assets.pipeline import Pipeline, overview
from incremental_assets.state.session import Session

_PATIENCE = timedelta(seconds=5)  # with a run that holds the whole warehouse, as one on DuckDB does


def status(*, path: Path | None, environment: str | None) -> str:
    """Return a line for each table, the worst first, and below them why one failed and who holds one."""
    pipeline = find_pipeline(path, environment)
    lock_timeout = min(pipeline.lock_timeout, _PATIENCE)
    try:
        with Session(pipeline, "status", lock_timeout=lock_timeout, only_reads=True) as session:
            tables = overview.read(session)
    except Held as error:  # whose remedy does not apply, since this command never waits longer
        raise LockError(f"{error.cause}. Run again when it is done.") from None
    return as_flags(overview.text(overview.worst_first(tables)))


def find_pipeline(path: Path | None, environment: str | None) -> Pipeline:
    """Load the pipeline in a file, or else the one that Dagster would load."""
    return Pipeline.from_yaml(path or example.default_pipeline(), environment)
