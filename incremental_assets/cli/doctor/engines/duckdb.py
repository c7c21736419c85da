"""DuckDB. It has no settings to get wrong, but connecting creates its file."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from incremental_assets.cli.doctor.engines.base import Engine, first_column
from incremental_assets.core.errors import DeclarationError
from incremental_assets.pipeline import Pipeline


@contextmanager
def _without_creating(pipeline: Pipeline, scratch_name: str) -> Iterator[Pipeline]:
    """Where there is no file yet, use one in a scratch folder on the same disk, which needs the same permission."""
    folder = None
    with suppress(DeclarationError, OSError):  # the login meets the same error, and reports it
        declared = Path(pipeline.warehouse.resolved()["path"]).expanduser()
        path = (pipeline.root / declared).resolve()
        if not path.exists():
            nearest_folder = next(parent for parent in path.parents if parent.exists())
            folder = nearest_folder / scratch_name
            scratch = pipeline.warehouse.model_copy(update={"path": str(folder / path.name)})
            pipeline = pipeline.model_copy(update={"warehouse": scratch})
    try:
        yield pipeline
    finally:
        if folder and folder.exists():
            shutil.rmtree(folder)


ENGINE = Engine(
    "DuckDB",
    version=lambda db: str(db.row("SELECT version()")[0]).removeprefix("v"),
    schemas=first_column("SELECT lower(schema_name) FROM duckdb_schemas() WHERE database_name = current_database()"),
    without_creating=_without_creating,
    one_session=True,
)
